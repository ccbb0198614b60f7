"""Remake ../web/crawl.warc.gz from pages/HOST.toml and templates/HOST.html.

A page's body is a series of blocks with blank lines between them: raw HTML if the
block starts with "<", a heading if it starts with "## ", and otherwise a paragraph.
"""

import gzip
import html
import tomllib
import uuid
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from string import Template

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

ORIGIN = Path(__file__).parent
CRAWL_DATE = datetime(2024, 6, 10, 12, tzinfo=UTC)


@dataclass(frozen=True)
class Page:
    """One [[page]] table; the host is the name of its file."""

    host: str
    path: str
    title: str = ""
    body: str = ""
    note: str = ""  # what is planted here, for the reader only
    language: str = "en"
    date: datetime = CRAWL_DATE
    status: str = "200 OK"
    location: str = ""
    content_type: str = "text/html"
    charset: str = "utf-8"
    template: str = ""  # by default, the host's
    hex: str = ""  # a binary payload, in place of a body
    repeat: int = 1  # how many times the body appears
    copy_of: str = ""  # the URL whose title and body this page takes
    edits: list[list[str]] = field(default_factory=list)  # [old, new] changes to the copy

    @property
    def url(self) -> str:
        return f"https://{self.host}{self.path}"


def load_pages() -> list[Page]:
    pages = [
        Page(host=file.stem, **table)
        for file in sorted(ORIGIN.glob("pages/*.toml"))
        for table in tomllib.loads(file.read_text("utf-8"))["page"]
    ]
    by_url = {page.url: page for page in pages}
    return [copy(page, by_url[page.copy_of]) if page.copy_of else page for page in pages]


def copy(page: Page, original: Page) -> Page:
    body = original.body
    for old, new in page.edits:
        body = body.replace(old, new)
    return replace(page, title=original.title, body=body)


def markup(block: str) -> str:
    if block.startswith("<"):
        return block
    if block.startswith("## "):
        return f"<h2>{html.escape(block[3:])}</h2>"
    return f"<p>{html.escape(block, quote=False)}</p>"


def payload(page: Page) -> bytes:
    if page.hex:
        return bytes.fromhex(page.hex)
    template = ORIGIN / "templates" / f"{page.template or page.host}.html"
    blocks = page.body.strip().split("\n\n") * page.repeat
    document = Template(template.read_text("utf-8")).substitute(
        title=html.escape(page.title),
        body="\n".join(map(markup, blocks)),
        language=page.language,
        charset=page.charset,
    )
    return document.encode(page.charset)


def member(kind: str, url: str, date: datetime, content: bytes, http: StatusAndHeaders | None = None) -> bytes:
    """One WARC record as a gzip member, with nothing in it that varies between runs."""
    stamp = date.strftime("%Y-%m-%dT%H:%M:%SZ")
    record_id = uuid.uuid5(uuid.NAMESPACE_URL, f"{url} {stamp}")
    buffer = BytesIO()
    writer = WARCWriter(buffer, gzip=False)
    record = writer.create_warc_record(
        url,
        kind,
        payload=BytesIO(content),
        length=len(content),
        http_headers=http,
        warc_headers_dict={"WARC-Date": stamp, "WARC-Record-ID": f"<{record_id.urn}>"},
    )
    writer.write_record(record)
    return gzip.compress(buffer.getvalue(), mtime=0)


def response(page: Page) -> bytes:
    content = payload(page)
    content_type = page.content_type + ("" if page.hex else f"; charset={page.charset}")
    headers = [("Content-Type", content_type), ("Content-Length", str(len(content)))]
    if page.location:
        headers.append(("Location", page.location))
    http = StatusAndHeaders(page.status, headers, protocol="HTTP/1.1")
    return member("response", page.url, page.date, content, http)


def main() -> None:
    info = b"description: Model-written sample pages\r\nformat: WARC File Format 1.0\r\n"
    members = [member("warcinfo", "", CRAWL_DATE, info), *map(response, load_pages())]
    (ORIGIN.parent / "web" / "crawl.warc.gz").write_bytes(b"".join(members))


if __name__ == "__main__":
    main()
