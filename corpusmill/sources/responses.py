"""HTTP responses as crawlers store them. Some undo the encodings of a body and keep the headers that name them."""

import io
import re
import zlib
from contextlib import suppress
from typing import NamedTuple

from fastwarc.stream_io import BrotliReader, ZstdReader

from corpusmill.sources.opt_out import HEADERS, wishes_of

_STATUS = re.compile(rb"\s*HTTP/[\d.]+ +(\d{3})")
_END_OF_HEADERS = re.compile(rb"\r?\n\r?\n")
_HEADER = re.compile(rb"\n(content-type|content-encoding|transfer-encoding)[ \t]*:([^\r\n]*)", re.I)
_WISH = re.compile(rb"\n(%b)[ \t]*:([^\r\n]*)" % "|".join(HEADERS).encode(), re.I)
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,16})[ \t]*(?:;[^\r\n]*)?\r?\n")


class Response(NamedTuple):
    status: int
    content_type: str
    body: bytes


def parse_response(message: bytes, limit: int) -> Response | None:
    """None if this is not HTTP. A compressed body is unpacked to at most `limit` bytes."""
    if not (found := _head_of(message)):
        return None
    status, head, body = found[0], found[1], message[found[2] :]
    headers = {name.lower(): value.decode("latin-1").lower() for name, value in _HEADER.findall(head)}
    encodings = re.findall(r"\w+", f"{headers.get(b'content-encoding')} {headers.get(b'transfer-encoding')}")
    for encoding in reversed(encodings[-4:]):
        with suppress(OSError, zlib.error):  # then the crawler has decoded it already
            body = _decode(body, encoding, limit) or body
    return Response(status, headers.get(b"content-type", ""), body)


def opts_out(message: bytes) -> bool:
    """Whether the headers ask that the page is not trained on."""
    stated = _WISH.findall(found[1]) if (found := _head_of(message)) else []
    return "noai" in wishes_of((name.decode().lower(), value.decode("latin-1")) for name, value in stated)


def _head_of(message: bytes) -> tuple[int, bytes, int] | None:
    """The status, the headers, and where the body starts."""
    if not (status := _STATUS.match(message)):
        return None
    while gap := _END_OF_HEADERS.search(message, status.end()):  # past interim responses, such as `100 Continue`
        if not (status[1].startswith(b"1") and (following := _STATUS.match(message, gap.end()))):
            return int(status[1]), message[status.start() : gap.start()], gap.end()
        status = following
    return int(status[1]), message, len(message)


def _decode(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding == "chunked":
        return _join_chunks(body)
    if encoding in ("gzip", "deflate"):
        if body.startswith((b"\x1f\x8b", b"\x78")):
            return zlib.decompressobj(wbits=47).decompress(body, limit)
        bare = zlib.decompressobj(wbits=-15)  # what many servers mean by deflate
        unpacked = bare.decompress(body, limit)
        return unpacked if len(unpacked) == limit or (bare.eof and not bare.unused_data.strip()) else body
    if encoding in ("br", "zstd"):
        return (BrotliReader if encoding == "br" else ZstdReader)(io.BytesIO(body)).read(limit)
    return body


def _join_chunks(body: bytes) -> bytes:
    """Keeps a body that the crawler truncated, which FastWARC's own reader refuses."""
    chunks, position = [], 0
    while (chunk := _CHUNK.match(body, position)) and (size := int(chunk[1], 16)):
        position = min(chunk.end() + size, len(body))
        chunks.append(body[chunk.end() : position])
    return b"".join(chunks)
