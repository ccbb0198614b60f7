"""Picks the blocks of a text that are most likely to be in another language than the rest.

Evenly spread blocks find a long passage, but miss a short one. So every block is also compared with the whole text, by
how common its pairs of letters are there, and the least typical ones are added.

In a text that is mostly English, common English words quickly rule out most blocks. One of those then stands for
them all, and the middles of the longest stretches without such words take the place of the evenly spread blocks.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.text.buffers import WIDTH, Bytes, Positions, Texts, from_texts, room_for_texts, to_texts
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.windows import Mask, below, count_of, equal, folded, window_at

Flags = NDArray[np.bool_]
Scores = NDArray[np.float64]

_BLOCK = 160  # bytes; CLD2 overlooks a shorter passage
_EVEN_BLOCKS, _STRETCHES, _UNUSUAL_BLOCKS, _BYTES_FOR_ONE_MORE, _MAX_BLOCKS = 3, 2, 2, 8_000, 40
_FEWEST_BLOCKS, _FEWEST_IN_ENGLISH = 7, 3  # a text with fewer is better read whole
_NEVER = 1e300

_ENGLISH = np.array(
    [list(b" %b " % word + bytes(4 - len(word))) for word in b"the and of to that with you for".split()]
)
_MIN_ENGLISH = 2  # of those words, in a block

# For each byte: 0 if it is not part of a letter, else one of 63 classes, ignoring case.
_KINDS = np.array([32 + b % 32 if b > 127 else b % 32 if chr(b).isalpha() else 0 for b in range(256)], np.uint64)


def unusual_excerpts(texts: pl.Series) -> pl.Series:
    """One excerpt to a line. Empty for a text that is to be read whole."""
    buffers = to_texts(texts)
    most = int(np.diff(buffers.offsets).max(initial=0)) // _BLOCK + 1
    room = np.empty(64 * 64, np.int32), np.empty(most), np.empty(most, np.bool_), np.empty(most, np.bool_)
    data, offsets = room_for_texts(len(texts), len(buffers.data) + len(buffers.data) // _BLOCK)
    _excerpts(buffers, *room, data, offsets)
    return from_texts(data, offsets)


@lean_kernel
def _excerpts(
    texts: Texts, pairs: NDArray[np.int32], scores: Scores, settled: Flags, chosen: Flags, out: Bytes, ends: Positions
) -> None:
    """A block is `settled` once it is chosen or known to be English."""
    data, offsets = texts
    written = 0
    for text in range(len(offsets) - 1):
        own = data[offsets[text] : offsets[text + 1]]
        blocks = len(own) // _BLOCK
        if _choose_spread(own, settled[:blocks], chosen[:blocks]):
            _choose_unusual(own, pairs, scores[:blocks], settled[:blocks], chosen[:blocks])
            for block in range(blocks):
                if chosen[block]:
                    written = _copy_characters(own, *_span(own, block), out, written)
        ends[text + 1] = written


@lean_inline
def _span(text: Bytes, block: int) -> tuple[int, int]:
    blocks = len(text) // _BLOCK
    return len(text) * block // blocks, len(text) * (block + 1) // blocks


@lean_inline
def _choose_spread(text: Bytes, settled: Flags, chosen: Flags) -> bool:
    """False if the text is too short for excerpts."""
    blocks, english, middle = len(chosen), 0, 0
    for block in range(blocks):
        settled[block], chosen[block] = _english_words(text, *_span(text, block)) >= _MIN_ENGLISH, False
        english += settled[block]
        middle = block if settled[block] and (english == 1 or 2 * block <= blocks) else middle
    if 2 * english >= blocks >= _FEWEST_IN_ENGLISH:
        chosen[middle] = True
        for _ in range(_STRETCHES):
            _choose_in_longest_stretch(settled, chosen)
        return True
    for turn in range(_EVEN_BLOCKS if blocks >= _FEWEST_BLOCKS else 0):
        chosen[blocks * (2 * turn + 1) // (2 * _EVEN_BLOCKS)] = True
    for block in range(blocks):
        settled[block] = chosen[block]
    return blocks >= _FEWEST_BLOCKS


@lean_inline
def _english_words(text: Bytes, start: int, end: int) -> int:
    count, step = 0, WIDTH - _ENGLISH.shape[1]
    for position in range(start, end, step):
        window, found = folded(window_at(text, position, len(text))), Mask(0)
        for word in range(_ENGLISH.shape[0]):
            spelt = below(min(step, end - position))
            for place in range(_ENGLISH.shape[1]):
                if _ENGLISH[word, place]:
                    spelt &= equal(window, _ENGLISH[word, place]) >> Mask(place)
            found |= spelt
        count += count_of(found)
    return count


@lean_inline
def _choose_in_longest_stretch(settled: Flags, chosen: Flags) -> None:
    length = longest = middle = 0
    for block in range(len(settled)):
        length = 0 if settled[block] else length + 1
        if length > longest:
            longest, middle = length, block - length // 2
    if longest:
        settled[middle] = chosen[middle] = True


@lean_inline
def _choose_unusual(text: Bytes, pairs: NDArray[np.int32], scores: Scores, settled: Flags, chosen: Flags) -> None:
    counted = False
    for block in range(len(scores)):
        if not (counted or settled[block]):
            _count_pairs(text, pairs)
            counted = True
        scores[block] = _NEVER if settled[block] else _commonness(text, *_span(text, block), pairs)
    for _ in range(min(_UNUSUAL_BLOCKS + len(text) // _BYTES_FOR_ONE_MORE, _MAX_BLOCKS)):
        lowest = 0
        for block in range(len(scores)):
            lowest = block if scores[block] < scores[lowest] else lowest
        chosen[lowest] |= scores[lowest] != _NEVER
        scores[lowest] = _NEVER


@lean_inline
def _count_pairs(text: Bytes, pairs: NDArray[np.int32]) -> None:
    for pair in range(len(pairs)):
        pairs[pair] = 0
    previous = np.uint64(0)
    for position in range(np.uint64(len(text))):
        kind = _KINDS[text[position]]
        pairs[previous << np.uint64(6) | kind] += 1
        previous = kind
    pairs[0] = 0
    for pair in range(len(pairs)):  # like a logarithm, so that rare pairs weigh, but exact on every processor
        pairs[pair] = 256 * np.sqrt(np.sqrt(np.float32(pairs[pair])))


@lean_inline
def _commonness(text: Bytes, start: int, end: int, pairs: NDArray[np.int32]) -> float:
    total, counted, previous = 0, 0, np.uint64(0)
    for position in range(np.uint64(start), np.uint64(end)):
        kind = _KINDS[text[position]]
        total += pairs[previous << np.uint64(6) | kind]
        counted += previous | kind != 0
        previous = kind
    return total / counted if 2 * counted > _BLOCK else _NEVER  # numbers are in no language


@lean_inline
def _copy_characters(text: Bytes, first: int, last: int, out: Bytes, written: int) -> int:
    while text[first] & 0xC0 == 0x80:
        first += 1
    while last < len(text) and text[last] & 0xC0 == 0x80:
        last += 1
    for position in range(first, last):
        out[written + position - first] = 32 if text[position] == 10 else text[position]
    out[written + last - first] = 10
    return written + last - first + 1
