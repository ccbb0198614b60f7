"""A page's main text and metadata, by the extractor that `extract.html` names."""

import json
import re
import warnings
from contextlib import suppress

from corpusmill.config.sources import Extract
from corpusmill.core.text.holes import drop_holes
from corpusmill.sources.readers.html.charsets import to_utf8
from corpusmill.sources.readers.html.choosing import choose_blocks
from corpusmill.sources.readers.html.markdown import write_markdown
from corpusmill.sources.readers.html.metadata import Metadata, read_metadata
from corpusmill.sources.readers.html.model import Model, load_model
from corpusmill.sources.readers.html.parsing import Parsed, UnreadablePage, convert_html, cut_page, parse_page
from corpusmill.sources.readers.html.slimming import MAX_DEPTH

_DEFAULTS = Extract()
_SHORTEST_ARTICLE = 100  # characters
_ARTICLE_BODY = re.compile(r'"articleBody"\s*:\s*("(?:[^"\\]++|\\.)*+")')


def extract_html(html: bytes | str, url: str | None = None) -> str:
    """A page's main text as Markdown. The encoding of `bytes` is worked out from the page."""
    content = html.encode(errors="replace") if isinstance(html, str) else to_utf8(html)
    return extract_page(content, url, _DEFAULTS)[0]


def extract_page(html: bytes, url: str | None, settings: Extract) -> tuple[str, Metadata, int]:
    """The text, the metadata, and the count of sentences and blocks left out. `html` is valid UTF-8."""
    page = parse_page(html)
    metadata = read_metadata(page.tree, url)
    if settings.html == "corpusmill":
        text, omitted = main_text(page, metadata, load_model())
        return text, metadata, omitted
    if page.slim.too_deep:  # the others parse the page as it came, in quadratic time
        raise UnreadablePage("page_too_deep", f"its tags are nested more than {MAX_DEPTH} deep")
    return _by_library(html.decode(), settings), metadata, 0


def main_text(page: Parsed, metadata: Metadata, model: Model) -> tuple[str, int]:
    outline = cut_page(page)
    text, omitted = drop_holes(write_markdown(outline, choose_blocks(model, outline, metadata)))
    if len(text) < _SHORTEST_ARTICLE and len(stated := _stated_article(page)) > 2 * _SHORTEST_ARTICLE:
        return convert_html(stated)
    return text, omitted


def _stated_article(page: Parsed) -> str:
    """As HTML. A page that a script fills in often gives its text to search engines as JSON-LD."""
    for script in page.tree.css('script[type*="ld+json"]'):
        if found := _ARTICLE_BODY.search(script.text()):
            with suppress(ValueError):
                body: str = json.loads(found[1], strict=False)
                return body if "</" in body else body.replace("<", "&lt;").replace("\n", "<p>")
    return ""


def _by_library(html: str, settings: Extract) -> str:
    if settings.html != "trafilatura":
        from resiliparse.extract.html2text import extract_plain_text

        if settings.html == "everything":
            return extract_plain_text(html, list_bullets=False, alt_texts=False)
        return extract_plain_text(html, main_content=True)
    with warnings.catch_warnings(action="ignore"):  # of a proxy library for its downloader, which we never use
        from trafilatura import extract

    is_fineweb = settings.trafilatura == "fineweb"
    output = "txt" if is_fineweb else "markdown"
    return extract(html, include_comments=False, favor_precision=is_fineweb, output_format=output) or ""
