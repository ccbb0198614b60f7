"""The tokens of every proxy model. They are fixed, so that no dataset has a vocabulary that was fitted to it.

`scripts/proxy_vocabulary.py` made them. A language other than English and Chinese is cut finely, at worst into bytes.
"""

from base64 import b64decode
from functools import cache
from pathlib import Path

import numpy as np
import tiktoken
from numpy.typing import NDArray

Tokens = NDArray[np.uint16]

FILE = Path(__file__).with_name("vocabulary.txt")  # each token's bytes in Base64, from token 1 on
PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}{1,3}| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
SEPARATOR = 0  # opens each passage
COMMON = 2047  # the separator, the bytes and English; Chinese follows
SIZE = COMMON + 2048


def encode(text: str) -> Tokens:
    return _encoding().encode_to_numpy(text, disallowed_special=()).astype(np.uint16)


def count_bytes(tokens: Tokens) -> int:
    """The size of the text that they spell."""
    sizes = np.array([0, *map(len, _spellings())])
    rows = np.atleast_2d(tokens)  # in parts, since indexing widens the tokens to 64 bits
    return sum(int(sizes[rows[first : first + 4096]].sum()) for first in range(0, len(rows), 4096))


@cache
def _spellings() -> list[bytes]:
    return [b64decode(token) for token in FILE.read_bytes().split()]


@cache
def _encoding() -> tiktoken.Encoding:
    ranks = {token: number for number, token in enumerate(_spellings(), 1)}
    return tiktoken.Encoding("proxy", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})
