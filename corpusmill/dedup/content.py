"""The hash that exact duplicates share: SHA-256 of the text without regard to case, width and white space."""

from hashlib import sha256
from itertools import pairwise

import numpy as np
import polars as pl

from corpusmill.text.buffers import Bytes, to_texts
from corpusmill.text.characters import INVISIBLE, SPACE, classes_of, decode, fold
from corpusmill.text.jit import kernel

HASH_BYTES = 16

_ASCII = np.array([32 if chr(code) in " \t\n\v\f\r" else ord(chr(code).lower()) for code in range(128)], np.uint8)


def content_hashes(texts: pl.Series) -> pl.Series:
    """Null for a text with nothing to see."""
    data, offsets = to_texts(texts)
    plain = np.empty(2 * int(np.diff(offsets).max(initial=0)) + 1, np.uint8)
    view = plain.data
    lengths = (_normalise(data, start, end, plain) for start, end in pairwise(offsets.tolist()))
    hashes = [sha256(view[:length]).digest()[:HASH_BYTES] if length else None for length in lengths]
    return pl.Series("content_hash", hashes, pl.Binary)


@kernel
def _normalise(data: Bytes, position: int, end: int, plain: Bytes) -> int:
    """Fold each character, pass over invisible ones, and make each run of white space one space. Return the length.

    A character outside ASCII is written as three bytes with the top bit set, which is quicker than UTF-8.
    """
    length, after_space = 0, True
    while position < end:
        code = np.int64(data[np.uint64(position)])
        if code < 0x80:
            position += 1
        else:
            wide, position = decode(data, position)
            if classes_of(wide) & INVISIBLE:
                continue
            code = np.int64(32 if classes_of(wide) & SPACE else fold(wide))
            if code >= 0x80:
                for shift in (0, 7, 14):
                    plain[np.uint64(length)] = 0x80 | (code >> shift) & 0x7F
                    length += 1
                after_space = False
                continue
        letter = _ASCII[np.uint64(code)]
        plain[np.uint64(length)] = letter
        length += 1 - (after_space & (letter == 32))  # no branch: where spaces fall cannot be predicted
        after_space = letter == 32
    return max(length - after_space, 0)
