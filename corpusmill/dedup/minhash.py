"""Shingles and their MinHash signatures (Broder, 1997).

Given the top 32 bits of each shingle's hash, datasketch's `affine32` scheme computes the same signature.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.dedup import MinHash
from corpusmill.core.tables.duplicates import BINS
from corpusmill.core.text.buffers import Bytes, Hashes, Positions, from_bytes, to_texts
from corpusmill.core.text.characters import DIGIT, INVISIBLE, LETTER, classes_of, decode, fold
from corpusmill.core.text.jit import inline, kernel
from corpusmill.core.text.words import Words, combine, room_for_words, split_words
from corpusmill.dedup.arrays import to_binary
from corpusmill.dedup.bins import EMPTY, Bins, add_to_bins, store_bins
from corpusmill.dedup.content import content_hashes

Values = NDArray[np.uint32]

_BASE = np.uint64(0xD6E8FEB86659FD93)
_BLOCK = 4096  # shingles; they stay in the first-level cache while every permutation passes over them
_LANES = 64  # pad to a multiple of this, so that the vector loop has no remainder
FEW = 100  # shingles. With so few, two in one bin can change a verdict, so they are all stored


def sign(texts: pl.DataFrame, settings: MinHash) -> tuple[pl.DataFrame, pl.DataFrame]:
    return content_hashes(texts["text"]).to_frame(), signatures(texts["text"], settings)


def signatures(texts: pl.Series, settings: MinHash) -> pl.DataFrame:
    """A frame of SIGNATURES."""
    random = np.random.RandomState(settings.seed)  # whose stream NumPy has frozen
    factors = random.randint(0, 1 << 31, settings.permutations, np.uint32) * np.uint32(2) + np.uint32(1)
    terms = random.randint(0, 1 << 32, settings.permutations, np.uint32)
    result = np.full((len(texts), settings.permutations), 0xFFFFFFFF, np.uint32)
    data, offsets = to_texts(texts)
    words, block = _room(offsets, settings), np.empty(_BLOCK, np.uint32)
    # A text has at most one shingle for each byte, plus one hash if it is short. Unused memory pages cost nothing.
    most, ends = np.diff(offsets) + 1, np.zeros((2, len(offsets)), np.int64)
    bins, few = np.empty(most.clip(0, BINS).sum(), np.uint16), np.empty(most.clip(0, FEW).sum(), np.uint32)
    by_word = settings.unit == "word"
    _sign(data, offsets, by_word, settings.length, words, factors, terms, block, result, bins, few, ends)
    return pl.DataFrame(
        {
            "signature": to_binary(result),
            "bins": from_bytes(bins.view(np.uint8), ends[0] * bins.itemsize),
            "few_shingles": from_bytes(few.view(np.uint8), ends[1] * few.itemsize),
        }
    )


def shingle_sets(texts: pl.Series, settings: MinHash) -> Iterator[Hashes]:
    """The sorted, distinct hashes of each text's shingles."""
    data, offsets = to_texts(texts)
    words = _room(offsets, settings)
    for start, end in pairwise(offsets.tolist()):
        hashes = np.sort(words.hashes[: shingle(data, start, end, settings.unit == "word", settings.length, words)])
        yield np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])


def _room(offsets: Positions, settings: MinHash) -> Words:
    return room_for_words(offsets if settings.unit == "word" else 2 * offsets)


@inline
def _split_letters(data: Bytes, position: int, end: int, hashes: Hashes) -> int:
    count = 0
    while position < end:
        code, position = decode(data, position)
        hashes[count] = fold(code)
        count += classes_of(code) & (LETTER | DIGIT) != 0 and not classes_of(code) & INVISIBLE
    return count


@kernel
def shingle(data: Bytes, start: int, end: int, by_word: bool, length: int, words: Words) -> int:
    """Leave the hash of each shingle in `words.hashes`, and return how many there are. A short text is one shingle."""
    hashes = words.hashes
    count = split_words(data, start, end, words) if by_word else _split_letters(data, start, end, hashes)
    if count == 0:
        return 0
    length = min(length, count)
    rolling, power = np.uint64(0), np.uint64(1)
    for unit in range(length - 1):
        rolling, power = rolling * _BASE + hashes[unit], power * _BASE
    for first in range(count - length + 1):
        whole = rolling * _BASE + hashes[np.uint64(first + length - 1)]
        rolling = whole - hashes[np.uint64(first)] * power
        hashes[np.uint64(first)] = combine(whole, whole >> np.uint64(29))
    if count > length:
        return count - length + 1
    # With only 32 bits to tell them apart, some of a million short texts would collide.
    hashes[1] = combine(hashes[0], _BASE)
    return 2


@inline
def _scramble(value: np.uint64) -> np.uint32:
    """MurmurHash3's finaliser on the top half, as datasketch applies it before permuting."""
    mixed = value >> np.uint64(32)
    mixed = (mixed ^ mixed >> np.uint64(16)) * np.uint64(0x85EBCA6B) & np.uint64(0xFFFFFFFF)
    mixed = (mixed ^ mixed >> np.uint64(13)) * np.uint64(0xC2B2AE35) & np.uint64(0xFFFFFFFF)
    return np.uint32(mixed ^ mixed >> np.uint64(16))


@inline
def _store_sorted(values: Values, stored: Values, start: int) -> int:
    """Write the distinct values in order from `start`, and return where they end."""
    end = start
    for value in values:
        place = end
        while place > start and stored[np.uint64(place - 1)] > value:
            place -= 1
        if place == start or stored[np.uint64(place - 1)] != value:
            for moved in range(end, place, -1):
                stored[np.uint64(moved)] = stored[np.uint64(moved - 1)]
            stored[np.uint64(place)], end = value, end + 1
    return end


@kernel
def _sign(
    data: Bytes,
    offsets: Positions,
    by_word: bool,
    length: int,
    words: Words,
    factors: Values,
    terms: Values,
    block: Values,
    result: Values,
    bins: Bins,
    few: Values,
    ends: Positions,  # of each text in `bins`, and in `few`
) -> None:
    least_of_bin, filled = np.full(BINS, EMPTY, np.uint32), np.zeros(BINS // 64, np.uint64)
    for text in range(len(offsets) - 1):
        count = shingle(data, offsets[text], offsets[text + 1], by_word, length, words)
        for first in range(0, count, _BLOCK):
            size = min(_BLOCK, count - first)
            padded = (size + _LANES - 1) // _LANES * _LANES
            for place in range(padded):
                block[place] = _scramble(words.hashes[np.uint64(first + min(place, size - 1))])
            add_to_bins(block[:size], least_of_bin, filled)
            for permutation in range(len(factors)):
                factor, term, least = factors[permutation], terms[permutation], result[text, permutation]
                for place in range(padded):
                    least = min(least, np.uint32(factor * block[place] + term))
                result[text, permutation] = least
        ends[0, text + 1] = store_bins(least_of_bin, filled, bins, ends[0, text])
        ends[1, text + 1] = _store_sorted(block[: count if count <= FEW else 0], few, ends[1, text])
