"""A text file is one document."""

from collections.abc import Iterator

import webencodings

from corpusmill.build.shards import Pinned
from corpusmill.sources.record import MAX_DOCUMENT_BYTES, Reading, Record, Span
from corpusmill.sources.streams import open_stream


def read(file: Pinned, span: Span | None, reading: Reading) -> Iterator[Record]:
    with open_stream(file.path) as stream:
        content = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        yield Record(0, error="too_large", own_id=file.digest)
        return
    try:
        text, _ = webencodings.decode(content, reading.layout.encoding or "utf-8", "strict")
    except UnicodeError:
        yield Record(0, error="invalid_encoding", raw=content)
    else:
        yield Record(0, text)
