"""Parses HTML into a tree and then blocks, within size and depth limits that keep time and memory linear."""

import re
from typing import NamedTuple

import numpy as np
from selectolax.lexbor import LexborHTMLParser

from corpusmill.core.errors import BuildError
from corpusmill.core.text.holes import drop_holes
from corpusmill.sources.readers.html.appearance import write_looks
from corpusmill.sources.readers.html.blocks import Outline, outline_of
from corpusmill.sources.readers.html.formulas import write_formulas
from corpusmill.sources.readers.html.markdown import write_markdown
from corpusmill.sources.readers.html.slimming import MAX_TAGS, Slim, slim_page

MAX_PAGE_BYTES = 16 << 20
_MATHML_PREFIX = re.compile(rb"(</?)(?:m|mml):")  # as in XHTML, which the parser does not know


class UnreadablePage(BuildError):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"The page cannot be read: {detail}.")
        self.reason = reason


class Parsed(NamedTuple):
    slim: Slim
    tree: LexborHTMLParser


def parse_page(html: bytes) -> Parsed:
    """`html` is valid UTF-8."""
    if len(html) > MAX_PAGE_BYTES or (slim := slim_page(html)).tags > MAX_TAGS:
        raise UnreadablePage("page_too_large", f"it has more than 16 MB or {MAX_TAGS:,} tags; cut it into parts")
    if slim.has_formulas and b":math" in slim.html:
        slim = slim_page(_MATHML_PREFIX.sub(rb"\1", html))
    return Parsed(slim, LexborHTMLParser(slim.html))


def cut_page(page: Parsed) -> Outline:
    if page.slim.has_formulas:
        write_formulas(page.tree)
    if page.slim.has_looks:
        write_looks(page.tree)
    body = page.tree.body
    return outline_of(((body and body.html) or "").encode())


def html_to_markdown(html: str) -> str:
    return convert_html(html)[0]


def convert_html(html: str) -> tuple[str, int]:
    """All of a document or fragment, and the count of sentences left out. Raises `UnreadablePage` past the limits."""
    outline = cut_page(parse_page(html.encode(errors="replace")))
    return drop_holes(write_markdown(outline, np.ones(len(outline.blocks), np.bool_)))
