"""Stores the text from before an edit compactly: a marker byte replaces each line that the edited text still has."""

import numpy as np
import polars as pl

from corpusmill.core.text.buffers import Bytes, Positions, Texts, from_bytes, from_texts, room_for_texts, to_texts
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.lines import next_line
from corpusmill.core.text.windows import copy_bytes, find_byte

_MARK = 0xFF  # never occurs in UTF-8


def elide(before: pl.Series, after: pl.Series) -> pl.Series:
    """Binary, and null where the two are the same."""
    rows = (before != after).arg_true()
    old = to_texts(before.gather(rows))
    data, ends = room_for_texts(len(rows), len(old.data))
    if len(rows):
        _elide(old, to_texts(after.gather(rows)), data, ends)
    return pl.Series(dtype=pl.Binary).clear(len(before)).scatter(rows, from_bytes(data, ends))


def restore(elided: pl.Series, after: pl.Series) -> pl.Series:
    """The inverse of `elide`: the text from before the edit."""
    if (rows := elided.is_not_null().arg_true()).is_empty():
        return after
    marked, new = to_texts(elided.gather(rows)), to_texts(after.gather(rows))
    data, ends = room_for_texts(len(rows), len(marked.data) + len(new.data))
    _restore(marked, new, data, ends)
    return after.clone().scatter(rows, from_texts(data, ends))


@lean_inline
def _are_equal(one: Bytes, start: int, end: int, other: Bytes, other_start: int, other_end: int) -> bool:
    if end - start != other_end - other_start:
        return False
    differing = np.uint8(0)
    for step in range(np.uint64(end - start)):
        differing |= one[np.uint64(start) + step] ^ other[np.uint64(other_start) + step]
    return bool(differing == 0)


@lean_kernel
def _elide(before: Texts, after: Texts, out: Bytes, ends: Positions) -> None:
    """Markers refer to the lines of `after` in order, so all from the first changed line on is stored in full."""
    written = 0
    for text in range(len(ends) - 1):
        copied, end, after_end = before.offsets[text], before.offsets[text + 1], after.offsets[text + 1]
        first, last = next_line(before.data, copied, end)
        start, stop = next_line(after.data, after.offsets[text], after_end)
        while first < last:
            if _are_equal(before.data, first, last, after.data, start, stop):
                written = copy_bytes(before.data, copied, first, out, written)
                out[written] = _MARK
                written, copied = written + 1, last
                start, stop = next_line(after.data, stop, after_end)
            first, last = next_line(before.data, last, end)
        ends[text + 1] = written = copy_bytes(before.data, copied, end, out, written)


@lean_kernel
def _restore(elided: Texts, after: Texts, out: Bytes, ends: Positions) -> None:
    written = 0
    for text in range(len(ends) - 1):
        position, end, stop = elided.offsets[text], elided.offsets[text + 1], after.offsets[text]
        while position < end:
            mark = find_byte(elided.data, position, end, _MARK, _MARK)
            written, position = copy_bytes(elided.data, position, mark, out, written), mark + 1
            if mark < end:
                start, stop = next_line(after.data, stop, after.offsets[text + 1])
                written = copy_bytes(after.data, start, stop, out, written)
        ends[text + 1] = written
