"""Remembers the tokens of each word, so that a byte-level BPE tokenizer sees only the words that are new.

The known patterns of such tokenizers never join a visible character to a space after it, so a text can be cut there,
and the parts encoded in any company. Here a word is such a part, with the space before it and any punctuation.
"""

import threading
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.text.buffers import (
    WIDTH,
    Bytes,
    Positions,
    Texts,
    aligned_zeros,
    from_bytes,
    from_texts,
    room_for_texts,
    to_texts,
)
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.windows import (
    below,
    between,
    copy_bytes,
    eight_at,
    equal,
    first_of,
    prefetch,
    rest_of,
    window_at,
)
from corpusmill.core.text.words import combine

Ids = NDArray[np.uint32]
Key = tuple[np.uint64, np.uint64, np.uint64]

_SLOTS = 1 << 19
_BATCH_BYTES = 1 << 19  # what one batch learns serves the next
_LONGEST, _MOST_IDS = 23, 9  # of a word that is remembered: with their counts, they fill a cache line
_COUNT, _FIRST_ID = 6, 7  # columns of `_Table.ids`
_GROUP = 64  # words whose slots are fetched together
_SPACE, _LINE_FEED = b" \n"


class _Table(NamedTuple):
    """Two views of the same rows. A new word replaces the one in its slot."""

    keys: NDArray[np.uint64]
    ids: Ids


class _Found(NamedTuple):
    """What a batch is made of: the ids that are known, and new words to go between them."""

    known: Ids
    new_words: Positions  # a row for each: its start and end, and its place in `known`
    rest: Bytes  # those words
    ends: Positions  # of each text in these three


class Memo:
    def __init__(
        self, encode: Callable[[str], NDArray[Any] | None], token_bytes: Texts, cuts_lines: bool, frame: list[int]
    ) -> None:
        """If it `cuts_lines`, a line feed starts a word as a space does. `frame` has the start ids, then the end id."""
        self._encode = encode
        rows = aligned_zeros(_SLOTS, 8, np.uint64)
        self._table, self._lock = _Table(rows, rows.view(np.uint32)), threading.Lock()
        self._sizes = np.diff(token_bytes.offsets)
        self._other_gap = _LINE_FEED if cuts_lines else _SPACE
        self._frame = np.array(frame, np.uint32)

    def encode(self, texts: pl.Series, dtype: np.dtype[Any]) -> Iterator[tuple[slice, pl.Series | None]]:
        """Batches of rows, with the framed ids of their texts. None if `encode` gives None, or loses bytes."""
        data, offsets = to_texts(texts)
        firsts = np.flatnonzero(np.diff(offsets[:-1] // _BATCH_BYTES, prepend=-1)).tolist()
        for first, end in pairwise([*firsts, len(texts)]):
            with self._lock:
                ids = self._encode_batch(Texts(data, offsets[first : end + 1]), dtype)
            yield slice(first, end), ids

    def _encode_batch(self, texts: Texts, dtype: np.dtype[Any]) -> pl.Series | None:
        count, size = len(texts.offsets) - 1, int(texts.offsets[-1] - texts.offsets[0])
        found = _Found(
            np.empty(size + count * len(self._frame) + _MOST_IDS, np.uint32),
            np.empty((size // 2 + count + 1, 3), np.int64),
            room_for_texts(count, size)[0],
            np.zeros((3, count + 1), np.int64),
        )
        _look_up(texts, self._other_gap, self._frame, self._table, np.empty((2, _GROUP + WIDTH), np.int64), found)
        known_ends, word_ends, rest_ends = found.ends
        parts = [np.empty(0, np.uint32)]
        for rest in filter(None, from_texts(found.rest, rest_ends).to_list()):
            if (part := self._encode(rest)) is None:
                return None
            parts.append(part)
        fresh, words = np.concatenate(parts, dtype=np.uint32, casting="unsafe"), found.new_words[: word_ends[-1]]
        cuts = np.zeros(len(words) + 1, np.int64)
        out = np.empty(known_ends[-1] + len(fresh), np.uint32)
        if not _merge(texts.data, found.known[: known_ends[-1]], words, fresh, self._sizes, self._table, cuts, out):
            return None
        return from_bytes(out.astype(dtype).view(np.uint8), (known_ends + cuts[word_ends]) * dtype.itemsize)


@lean_inline
def _fits(data: Bytes, start: int, end: int) -> bool:
    return (end - start <= _LONGEST) & (start + _LONGEST < len(data))


@lean_inline
def _key_of(data: Bytes, start: int, end: int) -> Key:
    """The word's own bytes, and last its length."""
    bits = 8 * (end - start)
    return (
        eight_at(data, start) & below(bits),
        eight_at(data, start + 8) & below(max(bits - 64, 0)),
        eight_at(data, start + 16) & below(max(bits - 128, 0)) | np.uint64(end - start) << np.uint64(56),
    )


@lean_inline
def _slot_of(key: Key) -> np.uint64:
    return combine(combine(np.uint64(1), key[0]) ^ key[2], key[1]) % np.uint64(_SLOTS)


@lean_kernel
def _look_up(texts: Texts, other_gap: int, frame: Ids, table: _Table, group: Positions, found: _Found) -> None:
    data, offsets = texts
    known, new_words, rest, ends = found
    stops, slots = group[0], group[1].view(np.uint64)
    count, words, size = np.uint64(0), 0, 0
    for text in range(len(offsets) - 1):
        start = position = offsets[text]
        end = offsets[text + 1]
        for token in frame[: len(frame) - 1 if start < end else 0]:
            known[count], count = token, count + np.uint64(1)
        while start < end:
            listed = np.uint64(0)
            while listed < _GROUP and position < end:
                window = window_at(data, position, end)
                gaps = (equal(window, _SPACE) | equal(window, other_gap)) & between(window, 33, 126) << np.uint64(1)
                while gaps:
                    stops[listed], listed, gaps = position + first_of(gaps), listed + np.uint64(1), rest_of(gaps)
                position += WIDTH - 1
            stops[listed], listed = end, listed + np.uint64(position >= end)
            first = start
            for word in range(listed):
                slots[word] = _slot_of(_key_of(data, first, stops[word])) if _fits(data, first, stops[word]) else 0
                prefetch(table.keys[slots[word]])
                first = stops[word]
            for word in range(listed):
                stop, keys, ids = stops[word], table.keys[slots[word]], table.ids[slots[word]]
                if _fits(data, start, stop) and _key_of(data, start, stop) == (keys[0], keys[1], keys[2]):
                    for place in range(_MOST_IDS):
                        known[count + np.uint64(place)] = ids[_FIRST_ID + place]
                    count += np.uint64(ids[_COUNT])
                else:
                    new_words[words, 0], new_words[words, 1], new_words[words, 2] = start, stop, count
                    words, size = words + 1, copy_bytes(data, start, stop, rest, size)
                start = stop
        known[count], count = frame[-1], count + np.uint64(offsets[text] < end)
        ends[0, text + 1], ends[1, text + 1], ends[2, text + 1] = count, words, size


@lean_inline
def _copy_ids(ids: Ids, start: int, end: int, out: Ids, position: int) -> None:
    for step in range(np.uint64(end - start)):
        out[np.uint64(position) + step] = ids[np.uint64(start) + step]


@lean_kernel
def _merge(
    data: Bytes, known: Ids, words: Positions, fresh: Ids, sizes: Positions, table: _Table, cuts: Positions, out: Ids
) -> bool:
    """Cut `fresh` into the ids of each new word, and put those into `out` and the table. False if they do not fit."""
    size = 0
    for token in fresh:
        size += sizes[token]
    for word in range(len(words)):
        size -= words[word, 1] - words[word, 0]
    if size:
        return False
    copied = 0
    for word in range(len(words)):
        start, end, place = words[word, 0], words[word, 1], words[word, 2]
        first = last = cuts[word]
        while size < end - start:
            size, last = size + sizes[fresh[last]], last + 1
        if size > end - start:
            return False
        _copy_ids(known, copied, place, out, copied + first)
        _copy_ids(fresh, first, last, out, place + first)
        cuts[word + 1], copied, size = last, place, 0
        if _fits(data, start, end) and last - first <= _MOST_IDS:
            key = _key_of(data, start, end)
            keys, ids = table.keys[_slot_of(key)], table.ids[_slot_of(key)]
            (keys[0], keys[1], keys[2]), ids[_COUNT] = key, last - first
            _copy_ids(fresh, first, last, ids, _FIRST_ID)
    _copy_ids(known, copied, len(known), out, copied + len(fresh))
    return True
