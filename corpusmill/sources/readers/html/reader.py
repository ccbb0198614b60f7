"""An HTML file is one page."""

import re
from collections.abc import Iterator

from corpusmill.core.shards import HashedFile
from corpusmill.sources.crashes import parsed
from corpusmill.sources.opt_out import OPTED_OUT
from corpusmill.sources.readers.html.charsets import to_utf8
from corpusmill.sources.readers.html.extraction import extract_page
from corpusmill.sources.readers.html.parsing import MAX_PAGE_BYTES, UnreadablePage
from corpusmill.sources.record import Reading, Record, Span
from corpusmill.sources.streams import open_stream

# Servers often call these text/html. Parsed as a page, their dates, links and `]]>` would run into the text.
_FEED_OR_SITEMAP = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s++|<\?[^>]*+>|<!--.*?-->|<!doctype[^>]*+>)*+"
    rb"<(?:rss|feed|rdf:rdf|opml|urlset|sitemapindex)[\s>]",
    re.IGNORECASE | re.DOTALL,
)


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    with open_stream(file.path) as stream:
        content = stream.read(MAX_PAGE_BYTES + 1)
    yield with_page(Record(0), content, reading.layout.encoding, reading)


def with_page(record: Record, content: bytes, charset: str | None, reading: Reading) -> Record:
    """The record with the page's text and metadata, or with the reason why it has none."""
    record = record._replace(raw=content)
    if len(content) > MAX_PAGE_BYTES:
        return record._replace(error="page_too_large")
    if _FEED_OR_SITEMAP.match(content, 0, 4096):
        return record._replace(error="not_html")
    return parsed(_extracted, record, content, charset, reading)


def _extracted(record: Record, content: bytes, charset: str | None, reading: Reading) -> Record:
    try:
        text, metadata, omitted = extract_page(to_utf8(content, charset), record.url, reading.extract)
    except UnreadablePage as fault:
        return record._replace(error=fault.reason)
    except (ImportError, MemoryError, OSError):  # errors of the machine, which must not be cached as errors of the page
        raise
    except Exception:  # an extractor's error on one page must not stop a crawl
        return record._replace(error="extractor_failed")
    if metadata.opts_out and reading.extract.drop_opted_out:
        return record._replace(error=OPTED_OUT)
    title, published, canonical_url, licence, *_ = metadata
    record = record._replace(text=text, omitted=omitted)
    return record._replace(title=title, published=published, canonical_url=canonical_url, licence=licence)
