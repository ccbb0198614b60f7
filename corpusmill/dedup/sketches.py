"""Finds the copies of a few known texts, of which only hashes are at hand.

A sketch is the lowest 128 hashes of a text's shingles of five words. The hashes of another text that lie in the same
range are a sample drawn by the same rule, so the two samples estimate how much the texts share (Broder, 1997).
Takedown lists store sketches, so the hashes can never change.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.dedup import MinHash
from corpusmill.core.text.buffers import Bytes, Positions, to_texts
from corpusmill.core.text.jit import kernel
from corpusmill.core.text.words import Words, room_for_words
from corpusmill.dedup.minhash import Values, shingle, shingle_sets

SIZE = 128
_SHINGLES = MinHash(unit="word", ngram=5)
_SIMILARITY = 0.75  # two standard errors below the default of `dedup.threshold`, at most
# One text may also lie within the other, as an article does in a page with comments. A short text, or a small part of
# a long one, is more likely a notice or a quotation.
_WITHIN, _LEAST_SHINGLES, _MOST_RATIO = 0.9, 100, 5
_PROBES = 32  # of each sketch. A text is compared in full only if it has one
_MOST_PER_PROBE = 8  # sketches; thousands of a site's pages may share a footer
_FILTER_BITS = 26


def _hashes(texts: pl.Series) -> Iterator[Values]:
    return (np.unique((found >> np.uint64(32)).astype(np.uint32)) for found in shingle_sets(texts, _SHINGLES))


def sketches_of(texts: pl.Series) -> list[Values]:
    return [hashes[:SIZE] for hashes in _hashes(texts)]


def is_copy(hashes: Values, sketch: Values) -> bool:
    """`hashes` are all of a text's, sorted."""
    share = 1.0 if len(sketch) < SIZE else (int(sketch[-1]) + 1) / 2**32  # of all hashes, that the sample covers
    sample = hashes if len(sketch) < SIZE else hashes[: np.searchsorted(hashes, sketch[-1], "right")]
    shared = len(np.intersect1d(sample, sketch, assume_unique=True))
    smaller, larger = sorted((len(sample), len(sketch)))
    is_within = shared >= _WITHIN * smaller and smaller >= max(_LEAST_SHINGLES * share, larger / _MOST_RATIO)
    return shared > 0 and (is_within or shared >= _SIMILARITY * (smaller + larger - shared))


class Sketches:
    def __init__(self, sketches: Sequence[Values]) -> None:
        self._sketches = sketches
        numbers = np.repeat(np.arange(len(sketches), dtype=np.uint32), [len(sketch) for sketch in sketches])
        every = pl.DataFrame({"hash": np.concatenate([np.empty(0, np.uint32), *sketches]), "sketch": numbers})
        rarest = every.sort(pl.len().over("hash"), "hash", "sketch").filter(_place_in("sketch") < _PROBES)
        self._probes = rarest.filter(_place_in("hash") < _MOST_PER_PROBE)
        self._filter = np.zeros(1 << _FILTER_BITS - 3, np.uint8)
        low = self._probes["hash"].to_numpy() % (1 << _FILTER_BITS)
        np.bitwise_or.at(self._filter, low >> 3, (1 << (low & 7)).astype(np.uint8))

    def copies_among(self, texts: pl.Series) -> list[int]:
        """The places of the texts that are a copy of a sketched one."""
        if self._probes.is_empty():
            return []
        data, offsets = to_texts(texts)
        found = np.empty((2, len(data) + len(offsets)), np.uint32)  # pages that are not written to cost nothing
        count = _probe(data, offsets, _SHINGLES.length, room_for_words(offsets), self._filter, found)
        hits = pl.DataFrame({"place": found[0, :count], "hash": found[1, :count]}).unique()
        pairs = hits.join(self._probes, on="hash").group_by("place").agg(pl.col("sketch").unique()).sort("place")
        return [
            place
            for (place, numbers), hashes in zip(pairs.iter_rows(), _hashes(texts.gather(pairs["place"])), strict=True)
            if any(is_copy(hashes, self._sketches[number]) for number in numbers)
        ]


def _place_in(column: str) -> pl.Expr:
    return pl.int_range(pl.len()).over(column)


@kernel
def _probe(data: Bytes, offsets: Positions, length: int, words: Words, wanted: NDArray[np.uint8], found: Values) -> int:
    """Write the text's place and the hash for each shingle that passes the bit filter, and return how many do."""
    count = 0
    for text in range(len(offsets) - 1):
        for place in range(shingle(data, offsets[text], offsets[text + 1], True, length, words)):
            value = words.hashes[place] >> np.uint64(32)
            low = value & np.uint64((1 << _FILTER_BITS) - 1)
            if wanted[low >> np.uint64(3)] >> (low & np.uint64(7)) & 1:
                found[0, count], found[1, count] = text, value
                count += 1
    return count
