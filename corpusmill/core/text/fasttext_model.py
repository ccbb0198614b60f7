"""fastText's inference (Joulin et al. 2016, arXiv 1607.01759) over a batch of texts.

A text's vector is the mean of those of its words, their character n-grams, and its n-grams of words. Most of the work
is in the character n-grams, so their sum is cached for each word. The library is the reference in the tests: labels are
the same, and probabilities differ by rounding.
"""

import threading
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.text.buffers import WIDTH, Bytes, Hashes, Positions, Texts, aligned_zeros, to_texts
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.windows import (
    ONE,
    below,
    between,
    count_of,
    eight_at,
    equal,
    first_of,
    prefetch,
    rest_of,
    window_at,
)
from corpusmill.core.text.words import combine

Floats = NDArray[np.float32]

_HIERARCHICAL_SOFTMAX, _SOFTMAX = 1, 3  # of the four losses; the others give each label a sigmoid
_EPSILON = 1e-5  # fastText adds it to every probability, and searches its tree no lower
_END_WORD, _LABEL_PREFIX = b"</s>", np.frombuffer(b"__label__", np.uint8)
_END = np.uint64(int.from_bytes(_END_WORD, "little"))
_FNV_BASIS, _FNV_PRIME, _GRAM_MULTIPLIER = np.uint32(2166136261), np.uint32(16777619), np.uint64(116049371)
_OPENING, _CLOSING = map(ord, "<>")  # around a word, for its character n-grams
_CACHE_SLOTS, _CACHE_FLOATS = 1 << 19, 1 << 22
_GROUP = 64  # words whose slots in the cache are fetched together
_BATCH = 256  # buckets that are looked up together, so that their cache misses overlap
# `hash` is fastText's own. `count` is of the vectors in the word's sum; -1 for a label, which is no part of a text.
_ENTRY = np.dtype([("key", np.uint64), ("hash", np.int32), ("count", np.int32)], align=True)


class Matrix(NamedTuple):
    """Plain, or quantised: then row `r` has `norms[r] * values[codes[r, parts[c]], c]` in column `c`."""

    values: Floats
    codes: Bytes
    parts: Positions
    norms: Floats

    @classmethod
    def plain(cls, values: Floats) -> Self:
        return cls.quantised(values, np.empty((0, 0), np.uint8), np.empty(0, np.int64), np.empty(0, np.float32))

    @classmethod
    def quantised(cls, values: Floats, codes: Bytes, parts: Positions, norms: Floats) -> Self:
        values.flags.writeable = codes.flags.writeable = False  # as in a mapped file, so that one kernel serves both
        return cls(values, codes, parts, norms)

    def expanded(self) -> Floats:
        if not len(self.codes):
            return self.values.copy()
        rows = self.values[self.codes[:, self.parts], np.arange(len(self.parts))]
        np.multiply(self.norms[:, None], rows, out=(plain := aligned_zeros(len(rows), len(self.parts), np.float32)))
        return plain


class Pruning(NamedTuple):
    """The buckets that a pruned model kept. A row for every bucket would not fit in the processor's cache."""

    kept: Hashes  # a bit for each bucket; empty if the model is not pruned
    before: NDArray[np.uint32]  # the bits that are set before each 64
    rows: NDArray[np.uint32]  # of the kept buckets, in their order

    @classmethod
    def of(cls, buckets: int, kept: NDArray[np.uint32], rows: NDArray[np.uint32]) -> Self:
        bits = np.zeros(-(-buckets // 64), np.uint64)
        np.bitwise_or.at(bits, kept // 64, ONE << kept % 64)
        order = kept.argsort()
        return cls(bits, np.searchsorted(kept[order] // 64, np.arange(len(bits))).astype(np.uint32), rows[order])


class Input(NamedTuple):
    """From words to vectors."""

    keys: Hashes  # a hash table of the dictionary
    numbers: NDArray[np.int32]  # of its entries, by slot; -1 in an empty one. Words come first, then labels.
    words: int
    shortest: int  # character n-gram
    longest: int
    word_grams: int  # the longest n-gram of words
    buckets: int  # that n-grams are hashed into
    pruning: Pruning
    vectors: Matrix


class Output(NamedTuple):
    """From a text's vector to probabilities."""

    loss: int
    weights: Floats  # for each label, or each inner node of the tree
    children: Positions


class _Cache(NamedTuple):
    """Words that were seen last, by slot."""

    entries: NDArray[Any]
    sums: Floats


class _Group(NamedTuple):
    starts: Positions
    ends: Positions
    keys: Hashes


class _Grams(NamedTuple):
    """The n-grams of characters, or of words, that are being read."""

    hashes: Hashes  # of those that end here, shortest first
    buckets: Hashes  # of those whose vectors are still to be added

    @classmethod
    def up_to(cls, longest: int) -> Self:
        return cls(np.zeros(longest + 1, np.uint64), np.zeros(_BATCH + longest + 1, np.uint64))


class Classifier:
    def __init__(self, labels: list[str], input: Input, output: Output) -> None:
        self.labels, self.input, self.output = labels, input, output
        dimension = output.weights.shape[1]
        slots = min(_CACHE_SLOTS, 1 << (_CACHE_FLOATS // dimension).bit_length())
        self._cache = _Cache(np.zeros(slots, _ENTRY), aligned_zeros(slots, dimension, np.float32))
        self._lock = threading.Lock()

    def likeliest(self, texts: pl.Series, count: int) -> tuple[Positions, Floats]:
        """For each text, the numbers of `count` labels, likeliest first, and their probabilities. -1 is no label."""
        return self._predict(texts, count, -1)

    def probability(self, texts: pl.Series, label: int) -> Floats:
        return self._predict(texts, 1, label)[1][:, 0]

    def _predict(self, texts: pl.Series, count: int, only: int) -> tuple[Positions, Floats]:
        means = aligned_zeros(len(texts), self.output.weights.shape[1], np.float32)
        counts = np.zeros(len(texts), np.int64)
        # Every text ends with the word for the end of a line, and the spaces let a key be read past it.
        lines = to_texts(texts.fill_null("") + f" {_END_WORD.decode():20}")
        grams = _Grams.up_to(self.input.longest), _Grams.up_to(self.input.word_grams)
        starts, ends, keys = np.empty((3, _GROUP + WIDTH), np.int64)
        group = _Group(starts, ends, keys.view(np.uint64))
        with self._lock:
            _embed(lines, self.input, self._cache, group, *grams, means, counts)
        labels, probabilities = np.full((len(texts), count), -1), np.zeros((len(texts), count), np.float32)
        room = np.empty(len(self.labels) + 1, np.int64), np.empty(len(self.labels) + 1)
        _classify(means, counts, self.output, only, *room, labels, probabilities)
        return labels, probabilities


def index_words(data: Bytes, starts: Positions, ends: Positions) -> tuple[Hashes, NDArray[np.int32]]:
    """The `keys` and `numbers` of an `Input`. `data` goes on for 16 bytes after the last word."""
    slots = 2 << len(starts).bit_length()
    keys, numbers = np.zeros(slots, np.uint64), np.full(slots, -1, np.int32)
    _index_words(data, starts, ends, keys, numbers)
    return keys, numbers


@lean_kernel
def _index_words(data: Bytes, starts: Positions, ends: Positions, keys: Hashes, numbers: NDArray[np.int32]) -> None:
    for number in range(len(starts)):
        key = _key_of(data, starts[number], ends[number])
        slot = _find_slot(keys, key)
        keys[slot], numbers[slot] = key, number


@lean_inline
def _key_of(data: Bytes, start: int, end: int) -> np.uint64:
    """A 64-bit hash of a word's bytes, which is never 0. Up to 16 bytes take no branch."""
    key = combine(np.uint64(0), eight_at(data, start) & below(8 * (end - start)))
    for position in range(start + 8, max(end, start + 9), 8):
        key = combine(combine(np.uint64(1), key), eight_at(data, position) & below(8 * max(end - position, 0)))
    return key | np.uint64(key == 0)


@lean_inline
def _find_slot(keys: Hashes, key: np.uint64) -> np.uint64:
    mask = np.uint64(len(keys) - 1)
    slot = key & mask
    while keys[slot] and keys[slot] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@lean_kernel
def _embed(
    lines: Texts,
    model: Input,
    cache: _Cache,
    group: _Group,
    of_characters: _Grams,
    of_words: _Grams,
    means: Floats,
    counts: Positions,
) -> None:
    """Fill each text's mean vector, and the number of vectors in it."""
    data, offsets = lines
    for text in range(len(means)):
        sums, count, words, waiting, is_over = means[text], 0, 0, 0, False
        start = offsets[text]
        while not is_over:
            listed, start, is_over = _list_words(data, start, cache, group)
            for word in range(listed):
                key, is_end = group.keys[word], is_over & (word + np.uint64(1) == listed)
                slot = key & np.uint64(len(cache.entries) - 1)
                entry = cache.entries[slot]
                if entry["key"] != key:
                    entry["key"] = key
                    _cache_word(data, group.starts[word], group.ends[word], is_end, model, of_characters, cache, slot)
                if entry["count"] >= 0:
                    _add(sums, cache.sums[slot])
                    count += entry["count"]
                    if model.word_grams > 1:
                        waiting, words = _list_word_grams(entry["hash"], words, model, of_words, waiting), words + 1
                if waiting >= _BATCH or is_end:
                    count, waiting = count + _add_buckets(sums, of_words.buckets, waiting, model), 0
        counts[text] = count
        for column in range(len(sums)):
            sums[column] /= np.float32(max(count, 1))


@lean_inline
def _list_words(data: Bytes, start: int, cache: _Cache, group: _Group) -> tuple[np.uint64, int, bool]:
    """Fill `group` from `start` on. Returns its length, where the next starts, and whether the text ends with it."""
    listed, position, is_over = np.uint64(0), start, False
    while listed < _GROUP and not is_over:
        window = window_at(data, position, len(data))
        spaces = between(window, 9, 13) | equal(window, 32) | equal(window, 0)
        while spaces and not is_over:
            end, spaces = position + first_of(spaces), rest_of(spaces)
            if end > start:
                is_over = (end - start == len(_END_WORD)) & (eight_at(data, start) & below(32) == _END)
                key = _key_of(data, start, end)
                prefetch(cache.entries[key & np.uint64(len(cache.entries) - 1) :])
                prefetch(cache.sums[key & np.uint64(len(cache.entries) - 1)])
                group.starts[listed], group.ends[listed], group.keys[listed] = start, end, key
                listed += np.uint64(1)
            start = end + 1
        position += WIDTH
    return listed, start, is_over


@lean_inline
def _cache_word(
    data: Bytes, start: int, end: int, is_end: bool, model: Input, grams: _Grams, cache: _Cache, slot: np.uint64
) -> None:
    entry, sums = cache.entries[slot], cache.sums[slot]
    number = model.numbers[_find_slot(model.keys, entry["key"])]
    if number >= model.words or (number < 0 and _opens_label(data, start)):
        entry["count"] = -1
        return
    for column in range(len(sums)):
        sums[column] = 0
    entry["count"] = number >= 0
    if number >= 0:
        _add_row(sums, model.vectors, number)
    if model.longest and not is_end:
        entry["count"] += _add_character_grams(sums, data, start, end, model, grams)
    state = _FNV_BASIS
    for position in range(start, end if model.word_grams > 1 else start):
        state = _hashed(state, data[position])
    entry["hash"] = np.int32(state)


@lean_inline
def _opens_label(data: Bytes, start: int) -> bool:
    return bool(eight_at(data, start) == eight_at(_LABEL_PREFIX, 0) and data[start + 8] == _LABEL_PREFIX[8])


@lean_inline
def _hashed(state: np.uint32, byte: int) -> np.uint32:
    """FNV-1a, but with signed bytes."""
    return np.uint32((state ^ np.uint32(np.int8(byte))) * _FNV_PRIME)


@lean_inline
def _add_character_grams(sums: Floats, data: Bytes, start: int, end: int, model: Input, grams: _Grams) -> int:
    """Returns how many vectors were added. `grams.hashes[n]` is that of the last `n` characters."""
    hashes, added, waiting, characters = grams.hashes, 0, 0, 1
    hashes[0], hashes[1] = _FNV_BASIS, _hashed(_FNV_BASIS, _OPENING)
    for position in range(start, end + 1):
        byte = _CLOSING if position == end else data[np.uint64(position)]
        is_new = byte & 0xC0 != 0x80
        characters += is_new
        for length in range(model.longest, 0, -1):
            hashes[np.uint64(length)] = _hashed(np.uint32(hashes[np.uint64(length - is_new)]), byte)
        if position + 1 < end and data[np.uint64(position + 1)] & 0xC0 == 0x80:
            continue
        for length in range(max(model.shortest, 1 + (position == end)), model.longest + 1):
            grams.buckets[np.uint64(waiting)] = np.uint32(hashes[np.uint64(length)]) % np.uint32(model.buckets)
            waiting += length <= characters
        if waiting >= _BATCH or position == end:
            added, waiting = added + _add_buckets(sums, grams.buckets, waiting, model), 0
    return added


@lean_inline
def _list_word_grams(word: np.int32, earlier_words: int, model: Input, grams: _Grams, waiting: int) -> int:
    """Returns the new number of waiting buckets. `grams.hashes[n]` is that of this word with the `n` before it."""
    for before in range(min(earlier_words, model.word_grams - 1), 0, -1):
        grams.hashes[before] = grams.hashes[before - 1] * _GRAM_MULTIPLIER + np.uint64(np.int64(word))
        grams.buckets[waiting] = grams.hashes[before] % np.uint64(model.buckets)
        waiting += 1
    grams.hashes[0] = np.uint64(np.int64(word))
    return waiting


@lean_inline
def _add_buckets(sums: Floats, buckets: Hashes, count: int, model: Input) -> int:
    """Add the vectors of the first `count` buckets, and return how many have one."""
    kept, before, rows = model.pruning
    if len(kept):
        listed, count = count, 0
        for bucket in buckets[:listed]:
            bits, bit = kept[bucket // np.uint64(64)], ONE << bucket % np.uint64(64)
            buckets[np.uint64(count)] = before[bucket // np.uint64(64)] + count_of(bits & (bit - ONE))
            count += bits & bit != 0
    for bucket in buckets[:count]:
        _add_row(sums, model.vectors, np.uint64(model.words) + (rows[bucket] if len(kept) else bucket))
    return count


@lean_inline
def _add_row(sums: Floats, matrix: Matrix, row: int | np.uint64) -> None:
    if not len(matrix.codes):
        _add(sums, matrix.values[row])
        return
    codes, norm = matrix.codes[row], matrix.norms[row]
    for column in range(np.uint64(len(sums))):
        sums[column] += norm * matrix.values[codes[np.uint64(matrix.parts[column])], column]


@lean_inline
def _add(sums: Floats, vector: Floats) -> None:
    for column in range(np.uint64(len(sums))):
        sums[column] += vector[column]


@lean_kernel
def _classify(
    means: Floats,
    counts: Positions,
    model: Output,
    only: int,
    nodes: Positions,
    values: NDArray[np.float64],
    labels: Positions,
    probabilities: Floats,
) -> None:
    """If `only` is not -1, no other label is listed. `nodes` and `values` are room to work in."""
    for text in range(len(means)):
        if not counts[text]:
            continue
        if model.loss == _HIERARCHICAL_SOFTMAX:
            _search_tree(means[text], model, only, nodes, values, labels[text], probabilities[text])
            continue
        _score_labels(means[text], model, values)
        for label in range(len(model.weights)):
            if only in (-1, label):
                _insert(label, values[label] + _EPSILON, labels[text], probabilities[text])


@lean_inline
def _search_tree(
    mean: Floats,
    model: Output,
    only: int,
    nodes: Positions,
    reached: NDArray[np.float64],
    labels: Positions,
    best: Floats,
) -> None:
    """Depth first, and the likelier child first. `nodes` is the stack, and `reached` has their probabilities."""
    leaves = len(model.weights)
    nodes[0], reached[0], height = 2 * leaves - 2, 1.0, 1
    while height:
        height -= 1
        node, probability = nodes[height], reached[height]
        if probability < max(_EPSILON, best[-1]):
            continue
        if node >= leaves:
            right = 1 / (1 + np.exp(-_dot(mean, model.weights[node - leaves])))
            for side, share in enumerate((1 - right, right)):
                place = height + (side == (right > 0.5))
                nodes[place], reached[place] = model.children[node - leaves, side], probability * (share + _EPSILON)
            height += 2
        elif only in (-1, node):
            _insert(node, probability, labels, best)


@lean_inline
def _score_labels(mean: Floats, model: Output, values: NDArray[np.float64]) -> None:
    labels, highest, total = len(model.weights), -np.inf, 0.0
    for label in range(labels):
        values[label] = _dot(mean, model.weights[label])
        highest = max(highest, values[label])
    for label in range(labels):
        values[label] = np.exp(values[label] - highest) if model.loss == _SOFTMAX else _stepped_sigmoid(values[label])
        total += values[label]
    for label in range(labels if model.loss == _SOFTMAX else 0):
        values[label] /= total


@lean_inline
def _stepped_sigmoid(logit: float) -> float:
    """fastText looks it up in a table, with 32 steps to a unit."""
    return float(logit > 0 if abs(logit) > 8 else 1 / (1 + np.exp(-np.floor(32 * logit) / 32)))


@lean_inline
def _dot(one: Floats, other: Floats) -> float:
    total = np.float32(0)
    for column in range(np.uint64(len(one))):
        total += one[column] * other[column]
    return float(total)


@lean_inline
def _insert(label: int, probability: float, labels: Positions, best: Floats) -> None:
    place = len(best)
    while place and probability > best[place - 1]:
        place -= 1
        if place + 1 < len(best):
            labels[place + 1], best[place + 1] = labels[place], best[place]
        labels[place], best[place] = label, probability
