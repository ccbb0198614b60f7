"""Opening a raw file, whatever its compression and encoding."""

import codecs
import io
import json
import lzma
import re
import zlib
from pathlib import Path
from typing import Any, Literal, cast

import webencodings
from isal.igzip_lib import IsalError
from xopen import xopen, zstd  # type: ignore[attr-defined]

# What reading a truncated or corrupt stream raises.
DAMAGE: tuple[type[Exception], ...] = (EOFError, OSError, IsalError, lzma.LZMAError, zlib.error, zstd.ZstdError)  # type: ignore[assignment]
HEAD_BYTES = 1 << 16

_Compression = Literal["gz", "bz2", "xz", "zst"]
_MAGIC = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<bz2>BZh\d(?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ)|(?P<zst>\x28\xb5\x2f\xfd|[P-_]\*M\x18)"
)
_FREE_BYTES = 256 << 20
_MAX_RATIO = 200  # text shrinks to a fifth, and a wiki's full history to a hundredth

codecs.register_error("lone-surrogate", lambda error: ("\udcff", getattr(error, "end", 0)))


class ExpansionError(OSError):
    """A file unpacks to more than real data does."""


def raise_unless_damage(error: Exception) -> None:
    """Disk and permission errors may be transient, so they must not be cached as damage to the file."""
    if getattr(error, "errno", None):
        raise error


def reason_for_damage(error: Exception) -> str:
    """The verdict for one of `DAMAGE`. An error of the machine is raised again."""
    raise_unless_damage(error)
    return "expands_too_far" if isinstance(error, ExpansionError) else "damaged_file"


class Allowance:
    """A limit on the bytes that one file may unpack to, nested archives included."""

    def __init__(self, path: Path) -> None:
        self._left = _FREE_BYTES + _MAX_RATIO * path.stat().st_size

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise ExpansionError("it unpacks to over 200 times its size")


class _Unpacked(io.RawIOBase):
    def __init__(self, file: io.BufferedReader, compression: _Compression, allowance: Allowance) -> None:
        self._file, self._allowance = file, allowance
        self._packed: Any = xopen(file, "rb", threads=0, format=compression)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._packed.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        self._allowance.spend(size := int(self._packed.readinto1(buffer)))
        return size

    def close(self) -> None:
        self._packed.close()
        self._file.close()


class _Transcoded(io.RawIOBase):
    def __init__(self, stream: io.BufferedReader, codec: str) -> None:
        self._text = io.TextIOWrapper(stream, codec, "lone-surrogate", newline="")
        self._waiting = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._waiting = self._waiting or self._text.read(HEAD_BYTES // 4).encode(errors="surrogateescape")
        block, self._waiting = self._waiting[: len(buffer)], self._waiting[len(buffer) :]
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self._text.close()


def compression_of(path: Path) -> _Compression | None:
    """By content, since a browser may unpack a download and leave its name."""
    with path.open("rb", buffering=0) as file:
        return _compression(file.read(16))


def _compression(head: bytes) -> _Compression | None:
    return cast("_Compression | None", (found := _MAGIC.match(head)) and found.lastgroup)


def is_compressed(path: Path) -> bool:
    return compression_of(path) is not None


def open_stream(path: Path, allowance: Allowance | None = None) -> io.BufferedReader:
    file: io.BufferedReader = io.BufferedReader(io.FileIO(path), HEAD_BYTES)
    if not (compression := _compression(file.peek())):
        return file
    return io.BufferedReader(_Unpacked(file, compression, allowance or Allowance(path)), HEAD_BYTES)


def open_utf8(path: Path, encoding: str | None) -> io.BufferedReader:
    """A text file as UTF-8, past its byte-order mark. Invalid bytes stay invalid, so that their record is reported."""
    stream = open_stream(path)
    codec = json.detect_encoding(stream.peek()[:4])  # reads the mark
    if codec == "utf-8-sig":
        stream.read(len(codecs.BOM_UTF8))
        return stream
    if codec == "utf-8" and encoding:
        codec = webencodings.lookup(encoding).codec_info.name
    if codec == "utf-8":
        return stream
    # Files that are labelled GBK or GB2312 hold characters of its superset.
    return io.BufferedReader(_Transcoded(stream, "gb18030" if codec == "gbk" else codec), HEAD_BYTES)


def as_text(stream: io.BufferedReader, newline: str | None = None) -> io.TextIOWrapper:
    """Each invalid byte becomes a lone surrogate, which `is_valid` notices."""
    return io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline)


def is_valid(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False
