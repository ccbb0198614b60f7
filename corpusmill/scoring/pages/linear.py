"""The first layer of the page models: a linear map from a text's TF-IDF vector to a few dozen scores.

A term weighs the square root of its count times its IDF. Words, pairs and title words are each normalised to length 1.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.buffers import Hashes, aligned_zeros
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.windows import prefetch
from corpusmill.scoring.pages.features import KINDS, PAIR, WORD, Floats, Scratch

ROW = 64  # bytes for each term, which is one cache line: its weights, then a factor for them, and its IDF
OUTPUTS = GAIN = ROW - 2
IDF = ROW - 1
_ROW_BITS, _CHECK_BITS = 19, 13
MAX_TERMS = (1 << _ROW_BITS) - 1


class Linear(NamedTuple):
    slots: NDArray[np.uint32]  # a hash table of terms: more bits of the hash, and the term's row. Row 0 is no term.
    rows: NDArray[np.int8]
    scales: Floats  # for each kind of term and each output, the weight that 1 in `rows` stands for at a gain of 1

    @classmethod
    def of(cls, terms: Hashes, rows: NDArray[np.int8], scales: Floats, slot_count: int) -> Self:
        """No two of `terms` may share a slot."""
        slots = np.zeros(slot_count, np.uint32)
        numbers = np.arange(1, len(terms) + 1, dtype=np.uint64)
        slots[slot_of(terms, slot_count)] = terms >> (64 - _CHECK_BITS) << _ROW_BITS | numbers
        aligned = aligned_zeros(len(rows) + 1, ROW, np.int8)
        aligned[1:] = rows
        return cls(slots, aligned, scales)


def slot_of(terms: Hashes, slot_count: int) -> Hashes:
    """`slot_count` is a power of two."""
    return (terms >> 8) % slot_count


class Projection(NamedTuple):
    """Buffers for one text, reused for each text."""

    rows: NDArray[np.uint32]  # of the terms that the model knows
    places: NDArray[np.uint16]  # of those terms in the scratch
    weights: Floats
    sums: Floats  # by kind of term, as are the next two
    norms: Floats
    known_uses: NDArray[np.int64]


def new_projection(scratch: Scratch) -> Projection:
    most = len(scratch.terms)
    return Projection(
        np.zeros(most, np.uint32),
        np.zeros(most, np.uint16),
        np.zeros(most, np.float32),
        np.zeros((KINDS, ROW), np.float32),
        np.zeros(KINDS, np.float32),
        np.zeros(KINDS, np.int64),
    )


@lean_inline
def add_scaled(sums: Floats, weight: np.float32, row: NDArray[np.int8] | Floats) -> None:
    for column in range(np.uint64(len(row))):
        sums[column] += weight * np.float32(row[column])


@lean_kernel
def project(linear: Linear, scratch: Scratch, distinct: int, work: Projection, out: Floats) -> int:
    """Fill `out` with the OUTPUTS of the text last described, then the shares of its words and pairs that are known.

    Returns the number of known terms. The table and the rows do not fit in the cache, so they are fetched ahead.
    """
    known, mask = np.uint64(0), np.uint64(len(linear.slots) - 1)
    for place in range(np.uint64(distinct)):
        prefetch(linear.slots[(scratch.terms[place] >> np.uint64(8)) & mask :])
    for place in range(np.uint64(distinct)):
        term = scratch.terms[place]
        entry = np.uint64(linear.slots[(term >> np.uint64(8)) & mask])
        work.rows[known], work.places[known] = entry & np.uint64(MAX_TERMS), place
        known += np.uint64((entry >> np.uint64(_ROW_BITS) == term >> np.uint64(64 - _CHECK_BITS)) & (entry != 0))
    for found in range(known):
        prefetch(linear.rows[work.rows[found]])
    for found in range(known):
        count = np.float32(scratch.counts[work.places[found]])
        work.weights[found] = np.sqrt(count) * np.float32(linear.rows[work.rows[found], IDF])

    work.sums[:], work.norms[:], work.known_uses[:] = 0, 0, 0
    for found in range(known):
        place, weight, row = work.places[found], work.weights[found], linear.rows[work.rows[found]]
        kind = scratch.terms[place] % np.uint64(4)
        add_scaled(work.sums[kind], weight * np.float32(row[GAIN]), row)
        work.norms[kind] += weight * weight
        work.known_uses[kind] += scratch.counts[place]
    out[:] = 0
    for kind in range(KINDS):
        work.norms[kind] = np.sqrt(max(work.norms[kind], np.float32(1)))
        for column in range(OUTPUTS):
            out[column] += work.sums[kind, column] * linear.scales[kind, column] / work.norms[kind]
    words = max(scratch.word_count[0], 1)
    out[OUTPUTS], out[OUTPUTS + 1] = work.known_uses[WORD] / words, work.known_uses[PAIR] / words
    return int(np.int64(known))
