"""The one definition of a word.

A word is a run of letters and digits. In a script written without spaces, each character with its marks is a word.
Invisible characters inside a word are passed over. A word's hash ignores case and width, but not accents or tones.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.text.buffers import Bytes, Hashes, Positions
from corpusmill.text.characters import DIGIT, IDEOGRAPH, INVISIBLE, LETTER, MARK, UNSPACED, classes_of, decode, fold
from corpusmill.text.jit import lean_inline, lean_kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Words(NamedTuple):
    """Room for the words of one text, used again for each. `classes` joins the classes of a word's characters."""

    starts: Positions
    ends: Positions
    hashes: Hashes
    classes: NDArray[np.uint16]


def room_for_words(offsets: Positions) -> Words:
    """Enough for the longest of the texts. Pages that no word reaches are never touched, so they cost no memory."""
    most = int(np.diff(offsets).max(initial=0)) // 2 + 2
    return Words(
        np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.uint64), np.empty(most, np.uint16)
    )


@lean_inline
def combine(state: np.uint64, value: np.uint64) -> np.uint64:
    """Add a value to a running hash. Order matters."""
    mixed = (state ^ value) * _MULTIPLIER
    return mixed ^ (mixed >> np.uint64(32))


@lean_kernel
def split_words(data: Bytes, start: int, end: int, words: Words) -> int:
    """Fill `words` from `data[start:end]`, and return how many there are."""
    starts, ends, hashes, word_classes = words
    count, position = 0, start
    while position < end:
        first = position
        code, position = decode(data, position)
        seen = classes_of(code)
        if not seen & (LETTER | DIGIT) or seen & INVISIBLE:
            continue
        continues = MARK if seen & (IDEOGRAPH | UNSPACED) else LETTER | DIGIT
        state, last = combine(_MULTIPLIER, np.uint64(fold(code))), position
        while position < end:
            code, following = decode(data, position)
            classes = classes_of(code)
            if classes & continues and not classes & (IDEOGRAPH | UNSPACED | INVISIBLE):
                state, last = combine(state, np.uint64(fold(code))), following
                seen |= classes
            elif not classes & INVISIBLE:
                break
            position = following
        starts[count], ends[count], hashes[count], word_classes[count] = first, last, state, seen
        count += 1
    return count
