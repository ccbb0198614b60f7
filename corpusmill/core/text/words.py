"""The one definition of a word.

A word is a run of letters and digits. In a script written without spaces, each character with its marks is a word.
Invisible characters inside a word are ignored. A word's hash ignores case and width, but not accents or tones.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.buffers import WIDTH, Bytes, Hashes, Positions
from corpusmill.core.text.characters import (
    DIGIT,
    IDEOGRAPH,
    INVISIBLE,
    LETTER,
    MARK,
    UNSPACED,
    UPPER,
    classes_of,
    decode,
    fold,
)
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.windows import (
    ONE,
    Mask,
    Window,
    after_last,
    below,
    between,
    capitals_of,
    digits_of,
    eight_at,
    first_of,
    letters_of,
    rest_of,
    window_at,
)

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SMALL = np.uint64(0x2020202020202020)  # these bits make ASCII letters lower case, and digits have them
_UNHASHED = 1 << 15  # among a word's classes, while its hash is still its first eight letters


class Words(NamedTuple):
    """Buffers for the words of one text, reused for each text. `classes` joins the classes of a word's characters."""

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


@lean_inline
def ascii_words(window: Window) -> tuple[Mask, Mask, int]:
    """The starts and ends of the words in a window's leading ASCII, and the number of bytes that they cover.

    A word that reaches the window's end, or another character, may go on. The part ends before it.
    """
    inside, length = letters_of(window) | digits_of(window), first_of(between(window, 0x80, 0xFF))
    starts, ends = inside & ~(inside << ONE) & below(length), ~inside & (inside << ONE) & below(length)
    return starts, ends, after_last(~inside & below(length))


@lean_inline
def _hash_ascii(data: Bytes, words: Words, count: int) -> None:
    """Finish the words that `_split_ascii` left. The first loop has no branch, so it takes several words at once."""
    starts, ends, hashes, classes = words
    for word in range(np.uint64(count)):
        state, letters = _MULTIPLIER, hashes[word]
        for step in range(8):
            letter = letters >> np.uint64(8 * step) & np.uint64(0xFF)
            state = combine(state, letter) if letter else state
        hashes[word] = state if classes[word] & _UNHASHED else letters
    for word in range(np.uint64(count)):
        if (ends[word] - starts[word] > 8) & (classes[word] >= _UNHASHED):
            for position in range(np.uint64(starts[word] + 8), np.uint64(ends[word])):
                hashes[word] = combine(hashes[word], np.uint64(data[position] | 32))
        classes[word] &= _UNHASHED - 1


@lean_inline
def _split_ascii(data: Bytes, position: int, end: int, words: Words, count: int) -> tuple[int, int]:
    """The new count, and the bytes taken."""
    window = window_at(data, position, end)
    starts, ends, taken = ascii_words(window)
    letters, digits, capitals = letters_of(window), digits_of(window), capitals_of(window)
    while ends:
        first, last, place = first_of(starts), first_of(ends), np.uint64(count)
        span = (ONE << Mask(last)) - (ONE << Mask(first))
        words.starts[place], words.ends[place] = position + first, position + last
        words.hashes[place] = (eight_at(data, position + first) | _SMALL) & below(8 * (last - first))
        words.classes[place] = (
            _UNHASHED | LETTER * (letters & span != 0) | DIGIT * (digits & span != 0) | UPPER * (capitals & span != 0)
        )
        starts, ends, count = rest_of(starts), rest_of(ends), count + 1
    return count, taken


@lean_kernel
def split_words(data: Bytes, start: int, end: int, words: Words) -> int:
    """Fill `words` from `data[start:end]`, and return how many there are."""
    starts, ends, hashes, word_classes = words
    count, position = 0, start
    while position < end:
        if data[np.uint64(position)] < 0x80 and position + WIDTH + 8 <= len(data):
            count, taken = _split_ascii(data, position, end, words, count)
            position += taken
            if taken:
                continue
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
    _hash_ascii(data, words, count)
    return count
