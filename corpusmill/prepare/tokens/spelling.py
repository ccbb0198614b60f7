"""A decoding kernel for byte-level vocabularies such as GPT-2's. The library makes a Python object per token."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.text.buffers import WIDTH, Bytes, Positions, Texts, from_bytes, room_for_texts, to_texts
from corpusmill.core.text.jit import lean_kernel
from corpusmill.core.text.windows import copy_bytes, store, window_at
from corpusmill.prepare.tokens.byte_pairs import BYTE_OF

Frame = tuple[int, int]  # how many ids to leave out at the start of a document, and at its end


def token_bytes(vocabulary: Mapping[str, int]) -> Texts:
    """The bytes of each token, in the order of the ids."""
    table = [b""] * (max(vocabulary.values()) + 1)
    for token, number in vocabulary.items():
        try:
            table[number] = bytes(map(BYTE_OF.__getitem__, token))
        except KeyError:  # an added token may be plain text
            table[number] = token.encode()
    return to_texts(pl.Series(table, dtype=pl.Binary))


def spell_out(documents: pl.Series, dtype: np.dtype[Any], frame: Frame, table: Texts) -> pl.Series:
    """The text of each document's ids."""
    data, offsets = to_texts(documents)
    ids, offsets = data.view(dtype), offsets // dtype.itemsize
    if len(ids) and ids.max() >= len(table.offsets) - 1:
        raise ValueError(f"the vocabulary has no token {ids.max()}")
    out, ends = room_for_texts(len(documents), 6 * len(ids))
    while not _spell(ids, offsets, frame, table, out, ends):
        out, ends = room_for_texts(len(documents), 4 * len(out))
    spelt = from_bytes(out, ends)
    try:
        return spelt.cast(pl.String)
    except pl.exceptions.PolarsError:
        return pl.Series([text.decode(errors="replace") for text in spelt])


@lean_kernel
def _spell(ids: NDArray[Any], offsets: Positions, frame: Frame, table: Texts, out: Bytes, ends: Positions) -> bool:
    """False if `out` is too small."""
    written = 0
    for document in range(len(ends) - 1):
        for place in range(offsets[document] + frame[0], offsets[document + 1] - frame[1]):
            token = np.uint64(ids[np.uint64(place)])
            start, end = table.offsets[token], table.offsets[token + np.uint64(1)]
            if written + end - start + WIDTH > len(out):
                return False
            store(out, written, window_at(table.data, start, len(table.data)))
            if end - start > WIDTH:
                copy_bytes(table.data, start, end, out, written)
            written += end - start
        ends[document + 1] = written
    return True
