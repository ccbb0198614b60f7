"""Buckets of documents that share a key, and the connected components that they form."""

import numpy as np
from numpy.typing import NDArray

from corpusmill.text.buffers import Hashes
from corpusmill.text.jit import inline, kernel
from corpusmill.text.words import combine

Sketches = NDArray[np.uint16]
Rows = NDArray[np.uint32]


def to_sketches(signatures: NDArray[np.uint32]) -> Sketches:
    """Half the size, and two different values agree once in 65,536. A text without words gets all zeros."""
    halves = signatures.view(np.uint16)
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
def fill_band_keys(sketches: Sketches, rows: int, keys: Hashes) -> None:
    for document in range(len(sketches)):
        for band in range(len(keys)):
            keys[band, document] = band_key(sketches, document, band, rows) if has_words(sketches, document) else 0


def link(parents: Rows, keys: Hashes) -> None:
    """Join the components of documents with equal keys other than 0.

    A row's number takes the place of its key's low bits, because sorting plain numbers is several times faster than
    finding their order. That joins a few strangers, at no harm: a component only says which documents travel together.
    """
    bits = np.uint64(len(parents).bit_length())
    packed = keys >> bits << bits
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    _link_runs(parents, packed, bits)


@inline
def _root(parents: Rows, row: np.uint32) -> np.uint32:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def _link_runs(parents: Rows, packed: Hashes, bits: np.uint64) -> None:
    mask = (np.uint64(1) << bits) - np.uint64(1)
    for place in range(1, len(packed)):
        if packed[place] >> bits == packed[place - 1] >> bits != 0:
            one, other = np.uint32(packed[place - 1] & mask), np.uint32(packed[place] & mask)
            if parents[one] != parents[other]:
                one, other = _root(parents, one), _root(parents, other)
                parents[max(one, other)] = min(one, other)


@kernel
def flatten(parents: Rows) -> None:
    """Point every row at the first row of its component. A parent always comes before its child."""
    for row in range(len(parents)):
        parents[row] = parents[parents[row]]
