"""A MediaWiki dump. Each article is a document. In XML, a record's position is its page id."""

import bz2
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import IO
from urllib.parse import quote
from xml.etree.ElementTree import Element

from corpusmill.core.shards import HashedFile
from corpusmill.sources.crashes import parsed
from corpusmill.sources.fields import parse_date
from corpusmill.sources.readers import jsonl
from corpusmill.sources.readers.mediawiki.expansion import TooDeepError
from corpusmill.sources.readers.mediawiki.wikitext import wikitext_to_markdown
from corpusmill.sources.record import SPAN_BYTES, Reading, Record, Span
from corpusmill.sources.streams import compression_of, open_utf8
from corpusmill.sources.xml_trees import elements

_STREAM = re.compile(rb"BZh\d1AY&SY")
_WIKIMEDIA = re.compile(r"https?://[\w.-]+\.wik(?:ipedia|tionary|ibooks|isource|iquote|ivoyage|iversity)\.org/")
_VERSION_4_SINCE = "2023-06-29"
_MAX_CHARACTERS = 4_000_000  # MediaWiki itself takes 2 MB for a page, unless it is told otherwise
_MAX_MARKS = 500_000  # each may become a cell or an item


def split(file: HashedFile, reading: Reading) -> Iterator[Span]:
    """At pages of a plain dump, or at those streams of a "multistream" dump that open with a page."""
    if _head(file).startswith("{"):
        yield from jsonl.split(file, reading)
        return
    if (compression := compression_of(file.path)) not in (None, "bz2"):
        return
    starts, step = [0], SPAN_BYTES // 4 if compression else SPAN_BYTES
    with file.path.open("rb") as stream:
        for offset in range(step, file.size, step):
            stream.seek(offset)
            block = stream.read(step // 2)
            found = _STREAM.search(block) if compression else re.search(b"<page>", block)
            if found and (not compression or _opens_with_page(block[found.start() :])):
                starts.append(offset + found.start())
    yield from (Span(*ends) for ends in pairwise([*starts, file.size]) if len(starts) > 1)


def _opens_with_page(packed: bytes) -> bool:
    with suppress(OSError):
        return bz2.BZ2Decompressor().decompress(packed, 64).lstrip().startswith(b"<page>")
    return False


class _Part(io.RawIOBase):
    def __init__(self, file: IO[bytes], end: int) -> None:
        self._file, self._end = file, end

    def read(self, size: int = -1) -> bytes:
        return self._file.read(min(size, self._end - self._file.tell()))


def _head(file: HashedFile) -> str:
    with open_utf8(file.path, None) as stream:
        return stream.read(1 << 16).partition(b"<page>")[0].decode(errors="replace").lstrip()


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    if (head := _head(file)).startswith("{"):
        from corpusmill.sources.readers.mediawiki import html_dump  # it loads the HTML kernels

        yield from html_dump.read(file, span, reading)
        return
    base = match[1] if (match := re.search("<base>([^<]*/)[^</]*</base>", head)) else None
    hidden = [name.lower() for name in re.findall('<namespace key="(?:6|14)"[^>]*>([^<]+)', head)]
    language = (
        match[1] if (match := re.search('xml:lang="([a-z]+)', head) or re.search(r"<base>\w+://(\w+)", head)) else "en"
    )
    position = 0
    for page in _pages(file, span):
        if isinstance(page, str):
            yield Record(position, error=page, own_id=file.digest)
            continue
        record = _article(page, base, language, hidden)
        position = record.position
        yield record


def _pages(file: HashedFile, span: Span | None) -> Iterator[Element | str]:
    is_packed = span and compression_of(file.path)
    with file.path.open("rb") if span else open_utf8(file.path, None) as stream:
        if span:
            stream.seek(span.start)
        size = span.end - span.start if span else math.inf
        if is_packed:
            yield from elements(bz2.BZ2File(_Part(stream, stream.tell() + int(size))), b"<page>", b"</page>", math.inf)
        else:
            yield from elements(stream, b"<page>", b"</page>", size)


def _article(page: Element, base: str | None, language: str, hidden: list[str]) -> Record:
    title, number = page.findtext("title", ""), page.findtext("id", "").strip()
    revision = ([page, *page.findall("revision")])[-1]
    source, time = revision.findtext("text", ""), revision.findtext("timestamp", "")
    record = Record(
        int(number) if number.isdecimal() and len(number) < 18 else 0,
        own_id=f"{base} {number or title}",
        raw=source.encode(),
        url=base and base + quote(title.replace(" ", "_"), "/:(),'"),
        date=parse_date(time),
        title=title,
        licence=f"CC-BY-SA-{3 if time < _VERSION_4_SINCE else 4}.0" if base and _WIKIMEDIA.match(base) else None,
    )
    if page.find("redirect") is not None or source[:20].lstrip().lower().startswith(("#redirect", "#重定向")):
        return record._replace(error="redirect")
    if page.findtext("ns", "0").strip() != "0" or revision.findtext("model", "wikitext") != "wikitext":
        return record._replace(error="not_an_article")
    if len(source) > _MAX_CHARACTERS or (
        len(source) > _MAX_MARKS and sum(map(source.count, "*#:;|!<[{&")) > _MAX_MARKS
    ):
        return record._replace(error="page_too_large")
    return parsed(_with_text, record, source, title, language, hidden)


def _with_text(record: Record, source: str, title: str, language: str, hidden: list[str]) -> Record:
    try:
        text, omitted = wikitext_to_markdown(source, title, language, hidden)
    except TooDeepError:
        return record._replace(error="invalid_wikitext")
    return record._replace(text=text, omitted=omitted)
