"""Megatron's indexed dataset (megatron/core/datasets/indexed_dataset.py), with one sequence to a document."""

import struct

import numpy as np

from corpusmill.packing.formats.base import TokenFile, TokenFormat

_DTYPE_CODES = {2: 8, 4: 4}  # uint16, and int32: there is no code for uint32, and no vocabulary needs the last bit


def _index(file: TokenFile) -> dict[str, bytes]:
    starts, ends = file.spans.T
    count = len(starts)
    header = struct.pack("<9sQBQQ", b"MMIDIDX\0\0", 1, _DTYPE_CODES[file.dtype.itemsize], count, count + 1)
    columns = (
        (ends - starts).astype("<i4"),
        (starts * file.dtype.itemsize).astype("<i8"),
        np.arange(count + 1, dtype="<i8"),
    )
    return {".idx": header + b"".join(column.tobytes() for column in columns)}


FORMAT = TokenFormat(companions=_index)
