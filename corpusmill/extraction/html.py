"""A page's main text and metadata, by the extractor that `extract.html` names."""

from selectolax.lexbor import LexborHTMLParser

from corpusmill.config.extract import Extract
from corpusmill.errors import BuildError
from corpusmill.extraction.charsets import to_utf8
from corpusmill.extraction.metadata import Metadata, read_metadata

MAX_PAGE_BYTES = 16 << 20


class UnreadablePage(BuildError):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"The page cannot be read: {detail}.")
        self.reason = reason


def extract_html(html: bytes | str, url: str | None = None) -> str:
    """A page's main text as Markdown. The encoding of `bytes` is worked out from the page."""
    content = html.encode(errors="replace") if isinstance(html, str) else to_utf8(html)
    return extract_page(content, url, Extract())[0]


def extract_page(html: bytes, url: str | None, settings: Extract) -> tuple[str, Metadata]:
    """`html` is valid UTF-8."""
    if len(html) > MAX_PAGE_BYTES:
        raise UnreadablePage("page_too_large", "it has more than 16 MB")
    metadata = read_metadata(LexborHTMLParser(html), url)
    if settings.html == "resiliparse":
        from resiliparse.extract.html2text import extract_plain_text

        return extract_plain_text(html.decode(), main_content=True), metadata
    from trafilatura import extract

    if settings.trafilatura == "fineweb":
        return extract(html.decode(), include_comments=False, favor_precision=True) or "", metadata
    return extract(html.decode(), include_comments=False, output_format="markdown") or "", metadata
