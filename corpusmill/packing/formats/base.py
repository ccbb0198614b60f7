"""What a format states about itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class TokenFile:
    tokens: int  # padding included
    spans: NDArray[np.int64]  # the start and end of each piece of a document
    dtype: np.dtype[Any]
    tokenizer: str


@dataclass(frozen=True)
class TokenFormat:
    ending: str = ".bin"
    header: Callable[[TokenFile], bytes] = lambda file: b""
    companions: Callable[[TokenFile], dict[str, bytes]] = lambda file: {}  # further files, by ending
    end_token_first: bool = False
    file_tokens: int | None = None  # the most that `pack.file_tokens` can be


@dataclass(frozen=True)
class TextFormat:
    ending: str
    write: Callable[[Iterator[pl.DataFrame], Path], None]
    scan: Callable[[Path], pl.LazyFrame]
    file_tokens: int | None = None
