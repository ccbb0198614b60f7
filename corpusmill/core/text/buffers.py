"""Converts between Polars columns and the flat arrays that kernels read and write."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

WIDTH = 64  # of a window: see windows.py

Bytes = NDArray[np.uint8]
Positions = NDArray[np.int64]
Hashes = NDArray[np.uint64]


class Texts(NamedTuple):
    """Text `i` is the UTF-8 in `data[offsets[i] : offsets[i + 1]]`."""

    data: Bytes
    offsets: Positions


def to_texts(column: pl.Series) -> Texts:
    """A column of strings or bytes as read-only buffers; null is the empty text."""
    array = column.cast(pl.Binary).fill_null(b"").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, data = array.buffers()
    return Texts(
        _read_only(np.frombuffer(data or b"", np.uint8)),
        _read_only(np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]),
    )


def room_for_texts(count: int, size: int) -> tuple[Bytes, Positions]:
    """Output buffers for texts of up to `size` bytes in total, padded so a kernel can write a window past the end."""
    return np.empty(size + WIDTH, np.uint8), np.zeros(count + 1, np.int64)


def aligned_zeros(rows: int, columns: int, dtype: DTypeLike) -> NDArray[Any]:
    """They start on a cache line, so that a row of 64 bytes takes one."""
    size = rows * columns * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(rows, columns)


def shortened_by(kernel: Callable[[Texts, Bytes, Positions], None], column: pl.Series) -> pl.Series:
    texts = to_texts(column)
    kernel(texts, *(room := room_for_texts(len(column), len(texts.data))))
    return from_texts(*room).alias(column.name)


def from_texts(data: Bytes, offsets: Positions) -> pl.Series:
    return _column(pa.large_string(), data, offsets)


def from_bytes(data: Bytes, offsets: Positions) -> pl.Series:
    return _column(pa.large_binary(), data, offsets)


def _column(kind: pa.DataType, data: Bytes, offsets: Positions) -> pl.Series:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data[: offsets[-1]])]
    return pl.Series(pa.Array.from_buffers(kind, len(offsets) - 1, buffers))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Numba compiles a kernel once for writable arrays and again for read-only ones, so always give it one kind."""
    array.flags.writeable = False
    return array
