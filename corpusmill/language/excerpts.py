"""Picks the parts of a text that are most likely to be in another language than the rest.

A few evenly spread blocks find a long passage, but miss a short one. So every block is also compared with the whole
text, by how common its pairs of letters are there, and the least typical ones are added.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.text.buffers import Bytes, Positions, Texts, from_texts, to_texts
from corpusmill.text.jit import lean_inline, lean_kernel

_BLOCK = 160  # bytes; CLD2 overlooks a shorter passage
_EVEN_BLOCKS, _UNUSUAL_BLOCKS, _BYTES_FOR_ONE_MORE, _MOST_BLOCKS = 3, 2, 8_000, 40
_SHORTEST = 7 * _BLOCK
_TAKEN = 1e300

# Of each byte: 0 for all that is no letter, else one of 63 kinds, without case.
_KINDS = np.array([32 + b % 32 if b > 127 else b % 32 if chr(b).isalpha() else 0 for b in range(256)], np.uint64)


def unusual_excerpts(texts: pl.Series) -> pl.Series:
    """One excerpt to a line. Empty for a text so short that it is better read whole."""
    buffers = to_texts(texts)
    scores = np.empty(int(np.diff(buffers.offsets).max(initial=0)) // _BLOCK + 1)
    data, offsets = np.empty(len(buffers.data), np.uint8), np.zeros(len(texts) + 1, np.int64)
    _choose(buffers, np.empty(64 * 64, np.int32), scores, data, offsets)
    return from_texts(data[: offsets[-1]], offsets)


@lean_kernel
def _choose(texts: Texts, pairs: NDArray[np.int32], scores: NDArray[np.float64], out: Bytes, ends: Positions) -> None:
    data, offsets = texts
    written = 0
    for text in range(len(offsets) - 1):
        start, size = offsets[text], offsets[text + 1] - offsets[text]
        if size >= _SHORTEST:
            blocks = size // _BLOCK
            _score_blocks(data, start, size, blocks, pairs, scores)
            for turn in range(min(_EVEN_BLOCKS + _UNUSUAL_BLOCKS + size // _BYTES_FOR_ONE_MORE, _MOST_BLOCKS)):
                chosen = (
                    blocks * (2 * turn + 1) // (2 * _EVEN_BLOCKS) if turn < _EVEN_BLOCKS else _lowest(scores, blocks)
                )
                if scores[chosen] != _TAKEN:
                    scores[chosen] = _TAKEN
                    first, last = start + size * chosen // blocks, start + size * (chosen + 1) // blocks
                    written = _copy_characters(data, first, last, start + size, out, written)
        ends[text + 1] = written


@lean_inline
def _lowest(scores: NDArray[np.float64], count: int) -> int:
    lowest = 0
    for block in range(count):
        lowest = block if scores[block] < scores[lowest] else lowest
    return lowest


@lean_inline
def _score_blocks(
    data: Bytes, start: int, size: int, blocks: int, pairs: NDArray[np.int32], scores: NDArray[np.float64]
) -> None:
    for pair in range(len(pairs)):
        pairs[pair] = 0
    previous = np.uint64(0)
    for position in range(np.uint64(start), np.uint64(start + size)):
        kind = _KINDS[data[position]]
        pairs[previous << np.uint64(6) | kind] += 1
        previous = kind
    pairs[0] = 0
    for pair in range(len(pairs)):  # like a logarithm, so that rare pairs weigh, but exact on every processor
        pairs[pair] = 256 * np.sqrt(np.sqrt(np.float32(pairs[pair])))
    for block in range(blocks):
        total, counted, previous = 0, 0, np.uint64(0)
        for position in range(
            np.uint64(start + size * block // blocks), np.uint64(start + size * (block + 1) // blocks)
        ):
            kind = _KINDS[data[position]]
            total += pairs[previous << np.uint64(6) | kind]
            counted += previous | kind != 0
            previous = kind
        scores[block] = total / counted if 2 * counted > _BLOCK else _TAKEN  # numbers are in no language


@lean_inline
def _copy_characters(data: Bytes, first: int, last: int, end: int, out: Bytes, written: int) -> int:
    while data[first] & 0xC0 == 0x80:
        first += 1
    while last < end and data[last] & 0xC0 == 0x80:
        last += 1
    for position in range(first, last):
        out[written + position - first] = 32 if data[position] == 10 else data[position]
    out[written + last - first] = 10
    return written + last - first + 1
