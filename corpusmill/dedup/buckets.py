"""Buckets of documents that share a key, and the connected components that they form."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.dedup.arrays import to_matrix
from corpusmill.text.buffers import Hashes
from corpusmill.text.jit import inline, kernel
from corpusmill.text.words import combine

Sketches = NDArray[np.uint16]
Rows = NDArray[np.uint32]


def to_sketches(signatures: pl.Series, permutations: int) -> Sketches:
    """Half the size, and two different values agree once in 65,536. A text without words gets all zeros."""
    halves = to_matrix(signatures, np.uint16, 2 * permutations)
    sketches: Sketches = halves[:, 0::2] ^ halves[:, 1::2]
    sketches.flags.writeable = False
    return sketches


@inline
def has_words(sketches: Sketches, document: int) -> bool:
    seen = 0
    for place in range(8):
        seen |= sketches[document, place]
    return seen != 0


@inline
def band_key(sketches: Sketches, document: int, band: int, rows: int) -> np.uint64:
    """Never 0, which stands for no key."""
    key = np.uint64(band + 1) << np.uint64(40)
    for place in range(band * rows, (band + 1) * rows):
        key = combine(key, np.uint64(sketches[document, np.uint64(place)]))
    return max(key, np.uint64(1))


@kernel
def fill_band_keys(sketches: Sketches, rows: int, keys: Hashes, first: int) -> None:
    for document in range(len(sketches)):
        for band in range(len(keys)):
            key = band_key(sketches, document, band, rows)
            keys[band, first + document] = key if has_words(sketches, document) else np.uint64(0)


@inline
def _root(parents: Rows, row: np.uint32) -> np.uint32:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def link(parents: Rows, pairs: Rows) -> None:
    """Join the components of each pair of rows."""
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        if parents[one] != parents[other]:
            one, other = _root(parents, one), _root(parents, other)
            parents[max(one, other)] = min(one, other)


@kernel
def flatten(parents: Rows) -> None:
    """Point every row at the first row of its component. A parent always comes before its child."""
    for row in range(len(parents)):
        parents[row] = parents[parents[row]]


@kernel
def divide(components: Rows, sizes: Rows, shared: NDArray[np.bool_], most: int) -> None:
    """Replace each document's size by its part, from 1; by 0 if it is alone. A part ends before it passes `most`."""
    for row in range(len(components)):
        if components[row] != row:
            sizes[components[row]] += sizes[row]
            shared[components[row]] = True
    part, filled = 0, most
    for row in range(len(components)):
        if shared[row]:
            if filled + sizes[row] > most:
                part, filled = part + 1, 0
            filled += sizes[row]
            sizes[row] = part
        else:
            sizes[row] = 0 if components[row] == row else sizes[components[row]]
