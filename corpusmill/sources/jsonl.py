"""JSON Lines. A bad line costs that line alone. A file that is one JSON array or object is read too."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import orjson
import webencodings

from corpusmill.build.shards import Pinned
from corpusmill.errors import BuildError
from corpusmill.sources.fields import to_records
from corpusmill.sources.record import MAX_DOCUMENT_BYTES, SPAN_BYTES, Reading, Record, Span
from corpusmill.sources.streams import is_compressed, open_stream

_MAX_ARRAY_BYTES = 128 << 20  # an array is parsed whole


def split(file: Pinned, reading: Reading) -> Iterator[Span]:
    """Spans of bytes that end with a line, for a file in which one can seek."""
    if is_compressed(file.path):
        return
    with open_stream(file.path) as stream:
        head = _head(stream)
        if _encoding(head, reading) or _is_one_value(head):
            return
        start = lines = 0
        while block := stream.read(SPAN_BYTES):
            yield Span(start, end := start + len(block) + _skip_line(stream), lines)
            start, lines = end, lines + block.count(b"\n") + 1


def read(file: Pinned, span: Span | None, reading: Reading) -> Iterator[Record]:
    with open_stream(file.path) as stream:
        encoding = _encoding(_head(stream), reading)
        utf8: BinaryIO = io.BufferedReader(_Transcoded(stream, encoding)) if encoding else stream
        rows = _array_rows(utf8, file) if not span and _is_one_value(_head(utf8)) else _line_rows(utf8, span)
        yield from to_records(rows, file.name, reading.layout)


def _head(stream: Any) -> bytes:
    return bytes(stream.peek(256)[:256])


def _encoding(head: bytes, reading: Reading) -> str | None:
    """The file's encoding, unless that is UTF-8."""
    marked = json.detect_encoding(head)
    name = webencodings.lookup(reading.layout.encoding or marked).codec_info.name if marked == "utf-8" else marked
    return None if name.startswith("utf-8") else name


def _is_one_value(head: bytes) -> bool:
    """An array of objects, or an object spread over lines."""
    text = head.removeprefix(codecs.BOM_UTF8).strip()
    return b"".join(text.split()).startswith((b"[{", b"[]")) or text.partition(b"\n")[0].strip() in (b"{", b"[")


class _Transcoded(io.RawIOBase):
    """A stream as UTF-8. Bytes that were invalid stay invalid, so that their line is reported."""

    def __init__(self, stream: BinaryIO, encoding: str) -> None:
        codecs.register_error("lone-surrogate", lambda error: ("\udcff", getattr(error, "end", 0)))
        self._text = io.TextIOWrapper(stream, encoding, "lone-surrogate")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._text.read(max(1, len(buffer) // 4)).encode(errors="surrogateescape")
        buffer[: len(block)] = block
        return len(block)


def _skip_line(stream: BinaryIO) -> int:
    skipped = 0
    while part := stream.readline(1 << 20):
        skipped += len(part)
        if part.endswith(b"\n"):
            break
    return skipped


def _line_rows(stream: BinaryIO, span: Span | None) -> Iterator[tuple[int, Any] | Record]:
    offset, end, number = span or (0, float("inf"), 0)
    if offset:
        stream.seek(offset)
    while offset < end and (line := stream.readline(MAX_DOCUMENT_BYTES + 1)):
        offset, number = offset + len(line), number + 1
        if len(line) > MAX_DOCUMENT_BYTES:
            offset += 0 if line.endswith(b"\n") else _skip_line(stream)
            yield Record(number, error="too_large", raw=line[:1024])
            continue
        try:
            yield number, _parse(line)
        except UnicodeError:
            yield Record(number, error="invalid_encoding", raw=line)
        except (ValueError, RecursionError):
            if line.removeprefix(codecs.BOM_UTF8).strip():
                yield Record(number, error="invalid_json", raw=line)


def _array_rows(stream: BinaryIO, file: Pinned) -> Iterator[tuple[int, Any]]:
    content = stream.read(_MAX_ARRAY_BYTES + 1)
    if len(content) > _MAX_ARRAY_BYTES:
        raise BuildError(f"{file.name} is one JSON value of over 128 MB. Save it as JSON Lines: `jq -c '.[]'`.")
    try:
        value = _parse(content)
    except (ValueError, RecursionError) as error:
        raise BuildError(f"{file.name} opens as one JSON value, but is not valid: {error}") from None
    return enumerate(value if isinstance(value, list) else [value], 1)


def _parse(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        # What Python's own `json.dumps` writes is not always strict JSON: NaN, lone surrogates.
        return json.loads(content.decode("utf-8-sig"), strict=False)
