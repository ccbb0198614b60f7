"""Wikimedia Enterprise's dumps: one JSON object for each page, with the HTML that Parsoid made of it.

See https://enterprise.wikimedia.com/docs/data-dictionary and https://www.mediawiki.org/wiki/Specs/HTML.
"""

import html
import re
from collections.abc import Iterator
from typing import Any

import orjson
from selectolax.lexbor import LexborHTMLParser

from corpusmill.config.licences import spdx_id
from corpusmill.core.shards import HashedFile
from corpusmill.sources.crashes import parsed
from corpusmill.sources.fields import parse_date
from corpusmill.sources.readers import jsonl
from corpusmill.sources.readers.html.parsing import UnreadablePage, convert_html, parse_page
from corpusmill.sources.readers.mediawiki.chinese import Script, choose_variant, favoured_script, in_script
from corpusmill.sources.readers.mediawiki.sections import Section, join_sections, without_apparatus
from corpusmill.sources.record import Reading, Record, Role, Span, Wanted

# What the reader of wikitext leaves out too: references, notices, boxes and pictures.
_NOT_TEXT = (
    ".mw-ref,.reference,.references,.mw-references-wrap,.reflist,.noprint,.metadata,.hatnote,.shortdescription,"
    ".navbox,.sidebar,.infobox,.infobox_v2,.infobox_v3,.ambox,.bandeau-container,.sistersitebox,.mw-editsection,.toc,"
    ".gallery,.thumb,figure,#coordinates,[role=navigation],[role=note]"
)
_OUTWARD = 'a[rel~="mw:ExtLink"], a.external, cite, .mw-magiclink-isbn'
# Parsoid leaves the element of -{ }- empty, and puts its text in an attribute.
_VARIANT = re.compile(r"""<(?:span|div)\b[^<>]*?\bdata-mw-variant=(?:'([^']*+)'|"([^"]*+)")[^<>]*+></(?:span|div)>""")
_HEADING = re.compile(r"^(?:(`{3,})(?s:.*?)(?:^\1$|\Z)|(#{1,6}) (.*))", re.M)
_WANTED = Wanted(lambda name: Role.MAIN if name == "article_body" else Role.NONE)


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    if reading.layout.text_field:
        yield from jsonl.read(file, span, reading)
        return
    for row in jsonl.rows(file, _WANTED, span):
        yield row if isinstance(row, Record) else _article(*row)


def _field(value: Any, *path: str) -> str:
    for name in path:
        value = value[0] if value and isinstance(value, list) else value
        value = value.get(name) if isinstance(value, dict) else None
    return str(value) if isinstance(value, str | int) else ""


def _article(position: int, page: Any) -> Record:
    source, title = _field(page, "article_body", "html"), _field(page, "name")
    record = Record(
        position,
        own_id=f"{_field(page, 'is_part_of', 'identifier')} {_field(page, 'identifier') or title}",
        raw=source.encode(errors="replace"),
        url=_field(page, "url") or None,
        date=parse_date(_field(page, "date_modified")),
        title=title or None,
        licence=spdx_id(_field(page, "license", "identifier")),
    )
    if _field(page, "namespace", "identifier") not in ("", "0"):
        return record._replace(error="not_an_article")
    if "mw:PageProp/redirect" in source:
        return record._replace(error="redirect")
    return parsed(_with_text, record, source, title, _field(page, "in_language", "identifier") == "zh")


def _with_text(record: Record, source: str, title: str, is_chinese: bool) -> Record:
    script = favoured_script(source) if is_chinese else "simplified"
    try:
        tree = parse_page(_with_variants(source, script).encode(errors="replace")).tree
        for node in reversed(tree.css(_NOT_TEXT)):
            node.decompose(recursive=False)
        _drop_closing_links(tree)
        markdown, omitted = convert_html(tree.html or "")
    except UnreadablePage as fault:
        return record._replace(error=fault.reason)
    text = join_sections(without_apparatus(_sections(markdown)))
    text = text and f"# {title}\n\n{text}"
    return record._replace(text=in_script(text, script) if is_chinese else text, omitted=omitted)


def _drop_closing_links(tree: LexborHTMLParser) -> None:
    """As `without_closing_links` does in wikitext."""
    for section in reversed(tree.css("body > section")[1:]):
        if any(node.text().strip() for node in section.css("p, table")):
            break
        items = section.css("li")
        if 4 * sum(bool(item.css_first(_OUTWARD)) for item in items) >= 3 * len(items) > 0:
            section.decompose(recursive=False)


def _with_variants(source: str, script: Script) -> str:
    def shown(element: re.Match[str]) -> str:
        try:
            rule = orjson.loads(html.unescape(element[1] or element[2] or ""))
            both = {own["l"]: own["t"] for own in rule.get("twoway") or rule.get("oneway") or ()}
            return str(choose_variant(both, script) or (rule.get("disabled") or rule.get("filter") or {}).get("t", ""))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UnreadablePage("invalid_wikitext", "a language variant is malformed") from None

    for _ in range(4):  # they nest
        source = _VARIANT.sub(shown, source) if "data-mw-variant=" in source else source
    return source


def _sections(markdown: str) -> Iterator[Section]:
    level, title, start = 0, "", 0
    for heading in (found for found in _HEADING.finditer(markdown) if found[2]):
        yield level, title, markdown[start : heading.start()].strip("\n")
        level, title, start = len(heading[2]), heading[3], heading.end()
    yield level, title, markdown[start:].strip("\n")
