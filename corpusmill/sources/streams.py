"""Opening a raw file, whatever its compression."""

import lzma
import zlib
from pathlib import Path
from typing import BinaryIO

from isal.igzip_lib import IsalError
from xopen import xopen, zstd  # type: ignore[attr-defined]

from corpusmill.sources.kinds import COMPRESSIONS

# What reading a truncated or corrupt stream raises.
DAMAGE: tuple[type[Exception], ...] = (EOFError, OSError, IsalError, lzma.LZMAError, zlib.error, zstd.ZstdError)  # type: ignore[assignment]


def open_stream(path: Path) -> BinaryIO:
    return xopen(path, "rb", threads=0)


def is_compressed(path: Path) -> bool:
    return path.suffix[1:].lower() in COMPRESSIONS
