"""WARC, WET and ARC files. Every fetch is a record, with its text or with the reason why it has none."""

import datetime
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, starmap

from corpusmill.core.shards import HashedFile
from corpusmill.sources.opt_out import OPTED_OUT, ROBOTS_URL, signals_no_training
from corpusmill.sources.readers.html.charsets import to_utf8
from corpusmill.sources.readers.html.parsing import MAX_PAGE_BYTES
from corpusmill.sources.readers.html.reader import with_page
from corpusmill.sources.record import Reading, Record, Span
from corpusmill.sources.responses import Response, opts_out, parse_response
from corpusmill.sources.warc_entries import Archive, Entry

_NOT_FETCHES = ("warcinfo", "request", "metadata")
_LIMIT = MAX_PAGE_BYTES + 1
_CHARSET = re.compile(r"""charset\s*=[\s"']*([\w:.-]+)""")
_STARTS_AS_HTML = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|!--)", re.I)
_TEXT_BYTES = bytes(range(32, 256)) + b"\t\n\f\r\x1b"
# A page's text is a sixth of its gzipped HTML, and every later stage pays for each shard, however small.
SPAN_BYTES = 64 << 20


def split(file: HashedFile, reading: Reading) -> Iterator[Span]:
    if file.size > SPAN_BYTES and (archive := Archive(file.path)).can_seek:
        yield from starmap(Span, pairwise([0, *archive.cuts(SPAN_BYTES), file.size]))


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    start, end = span[:2] if span else (0, math.inf)
    for entry in Archive(file.path).entries(start, end, _LIMIT):
        record = Record(entry.position, own_id=entry.own_id, url=entry.url, date=_date(entry.date), snapshot=True)
        if entry.damaged:
            yield record._replace(error="damaged_record", raw=entry.block or file.digest.encode())
        elif entry.kind not in _NOT_FETCHES:
            yield _with_content(record._replace(raw=entry.block), entry, reading)


def _with_content(record: Record, entry: Entry, reading: Reading) -> Record:
    if entry.kind == "revisit":
        return record._replace(error="revisit")
    if entry.kind not in ("response", "resource", "conversion") or (entry.url or "").startswith(("dns:", "metadata:")):
        return record._replace(error="not_a_page")
    response = parse_response(entry.block, _LIMIT) if entry.kind == "response" else None
    status, content_type, body = response or Response(200, entry.content_type, entry.block)
    if not 200 <= status < 300:
        return record._replace(error="redirect" if 300 <= status < 400 else "http_error")
    if status == 206 or entry.is_segment:
        return record._replace(error="partial_content")
    if reading.extract.drop_opted_out and _opts_out(entry, body):
        return record._replace(error=OPTED_OUT)

    media_type = content_type.partition(";")[0].strip()
    charset = found[1] if (found := _CHARSET.search(content_type)) else reading.layout.encoding
    is_text = entry.kind == "conversion" and media_type in ("text/plain", "")
    is_pdf = body.startswith(b"%PDF-") or (media_type.endswith("pdf") and b"%PDF-" in body[:1024])
    if not (
        is_text
        or is_pdf
        or "html" in media_type
        or (not media_type.startswith("image/") and _STARTS_AS_HTML.match(body))
    ):
        return record._replace(error="not_html")
    if max(entry.length, len(body)) > MAX_PAGE_BYTES:
        return record._replace(error="page_too_large")
    if is_pdf:
        from corpusmill.sources.readers.pdf.reader import with_pdf  # PDFium is loaded only for a crawl that needs it

        return with_pdf(record, body)
    if _is_binary(body):
        return record._replace(error="binary_content")
    if is_text:
        return record._replace(text=to_utf8(body, charset).decode())
    return with_page(record, body, charset, reading)


def _opts_out(entry: Entry, body: bytes) -> bool:
    """A `robots.txt` speaks for its whole site, so only its own lines count. `opted_out_sites` applies them."""
    if re.search(ROBOTS_URL, entry.url or ""):
        return signals_no_training(body.decode(errors="replace"))
    return entry.kind == "response" and opts_out(entry.block)


def _is_binary(body: bytes) -> bool:
    """A mislabelled image, or a body that would not decompress."""
    head = body[:1024]
    return not head.startswith((b"\xff\xfe", b"\xfe\xff")) and len(head.translate(None, _TEXT_BYTES)) > len(head) / 25


def _date(value: str | None) -> datetime.datetime | None:
    if value and value.isdigit():  # as in ARC
        value = f"{value[:8]}T{value[8:]}"
    with suppress(ValueError, OverflowError):
        date = datetime.datetime.fromisoformat(value or "")
        return date.astimezone(datetime.UTC).replace(tzinfo=None) if date.tzinfo else date
    return None
