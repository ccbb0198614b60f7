"""An EPUB is one document: its chapters in the order of its spine."""

import posixpath
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from corpusmill.core.shards import HashedFile
from corpusmill.sources.books import strip_gutenberg
from corpusmill.sources.readers.html.charsets import to_utf8
from corpusmill.sources.readers.html.parsing import MAX_PAGE_BYTES, UnreadablePage, convert_html
from corpusmill.sources.readers.html.sheets import script_rules
from corpusmill.sources.record import MAX_DOCUMENT_BYTES, Reading, Record, Span
from corpusmill.sources.unpacking import members
from corpusmill.sources.xml_trees import UnreadableXml, parse_xml

# XHTML may close any element in place, which an HTML parser would take for an opening.
_SELF_CLOSED = re.compile(r"<(?!br\b)([\w:-]++)([^<>]*)/>")
_SHEET_NAME = re.compile(r"""[/"']([^/"'<>]{1,200}\.css)["']""")


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    record = Record(0, raw=file.digest.encode())
    with tempfile.TemporaryDirectory(dir=reading.scratch) as folder:
        parts = {part.name.removeprefix(f"{file.name}/"): part for part in members(file, Path(folder))}
        try:
            record = _book(record, parts)
        except UnreadablePage as fault:
            record = record._replace(error=fault.reason)
        except UnreadableXml as fault:
            record = record._replace(error=str(fault))
        except (KeyError, IndexError):  # a part that the book names is missing or broken
            faults = (getattr(part, "error", None) for part in parts.values())
            record = record._replace(error=next(filter(None, faults), "damaged_file"))
    yield record


def _with_its_sheets(page: str, sheets: dict[str, str]) -> str:
    linked = dict.fromkeys(map(unquote, _SHEET_NAME.findall(page))) if sheets else ()
    rules = "".join(sheets.get(name, "") for name in linked).replace("<", "")
    return f"{page}<style>{rules}</style>" if rules else page


def _book(record: Record, parts: dict[str, HashedFile]) -> Record:
    def content(name: str) -> bytes:
        if getattr(parts[name], "error", None):
            raise KeyError(name)
        with parts[name].path.open("rb") as stream:
            return stream.read(MAX_PAGE_BYTES + 1)

    place = unquote(parse_xml(content("META-INF/container.xml")).findall(".//{*}rootfile")[0].attrib["full-path"])
    package = parse_xml(content(place))
    items = {item.get("id"): item for item in package.iterfind("{*}manifest/{*}item")}
    spine = (items[entry.get("idref")] for entry in package.iterfind("{*}spine/{*}itemref"))
    chapters = dict.fromkeys(
        posixpath.normpath(posixpath.join(posixpath.dirname(place), unquote(item.attrib["href"])))
        for item in spine
        if "html" in item.get("media-type", "html") and "nav" not in item.get("properties", "").split()
    )
    if "META-INF/encryption.xml" in parts:  # which is harmless if it lists only fonts
        locked = parse_xml(content("META-INF/encryption.xml")).iterfind(".//{*}CipherReference")
        if any(unquote(entry.get("URI", "")) in chapters for entry in locked):
            return record._replace(error="encrypted")
    if sum(parts[name].size for name in chapters) > 4 * MAX_DOCUMENT_BYTES:
        return record._replace(error="too_large")
    pages = (_SELF_CLOSED.sub(r"<\1\2></\1>", to_utf8(content(name), None).decode()) for name in chapters)
    sheets = {
        posixpath.basename(name): rules
        for name, part in parts.items()
        if name.endswith(".css") and not getattr(part, "error", None)
        if (rules := script_rules(to_utf8(content(name), None).decode()))
    }
    converted = [convert_html(_with_its_sheets(page, sheets)) for page in pages]
    text, _ = strip_gutenberg("\n\n".join(chapter for chapter, _ in converted if chapter))
    record = record._replace(omitted=sum(omitted for _, omitted in converted))
    return record._replace(text=text, title=" ".join(package.findtext("{*}metadata//{*}title", "").split()) or None)
