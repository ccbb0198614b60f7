"""A Word file is one document, with tracked changes accepted. Headers, footers, comments and contents are left out.

mammoth is not used because it drops every formula: "The number of pairs is , which is 66."
"""

import re
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from corpusmill.core.shards import HashedFile
from corpusmill.core.text.holes import HOLE, drop_holes
from corpusmill.core.text.markdown_writer import (
    END_SCRIPT,
    LOWER,
    RAISE,
    Cell,
    fenced,
    format_table,
    formula,
    lay_out,
    lowered,
    raised,
    write_scripts,
)
from corpusmill.sources.readers.docx.elements import children_by, is_on, name_of, number_of, value_of
from corpusmill.sources.readers.docx.formulas import to_latex
from corpusmill.sources.readers.docx.numbering import Numbering
from corpusmill.sources.record import MAX_DOCUMENT_BYTES, Reading, Record, Span
from corpusmill.sources.symbol_font import decode_symbols, is_symbol_font
from corpusmill.sources.unpacking import members
from corpusmill.sources.xml_trees import UnreadableXml, parse_xml

_PART = re.compile(r"word/(document|styles|numbering|footnotes|endnotes)\d*\.xml")
_OLE = b"\xd0\xcf\x11\xe0"  # the container that Word puts around a file with a password
# Deleted text, the old place of moved text, fallback copies for older programs, ruby text and text boxes.
_SKIPPED = ("del", "moveFrom", "Fallback", "rt", "txbxContent")
_MARKS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_CODE_STYLE = re.compile(r"(?:source )?code(?: ?block)?|html preformatted|preformatted text|代码")
_PRIVATE = re.compile("[\uf020-\uf0ff]")
# Word cuts text into runs anywhere, also inside an exponent.
_CUT_SCRIPT = re.compile(f"([{RAISE}{LOWER}])[^{END_SCRIPT}]*{END_SCRIPT}(?:\\1[^{END_SCRIPT}]*{END_SCRIPT})+")
# Fields that Word draws from their code, and so stores no text for.
_DRAWN_FIELD = re.compile(r'\s*(?:EQ\b|SYMBOL\b(?: +(\d{2,3}) +\\f +"(\w+)")?)', re.IGNORECASE)
_SHIFT = re.compile(r"(-?)(?:[5-9]|[1-9]\d)")  # in half points; less only evens out a line
_EXPONENT = re.compile(r"[-−+]?\d{1,3} ?")
_PICTURE = "\x01"
_PICTURE_AS_WORD = re.compile(f"(?<=[\\w,，]) ?{_PICTURE}+(?= ?[\\w,.，。])")


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    record = Record(0, raw=file.digest.encode())
    try:
        writer = _Writer(parts := _parts(file, reading))
        text, omitted = drop_holes("\n\n".join(writer.blocks(parts["document"])))
    except UnreadableXml as fault:
        yield record._replace(error=str(fault))
    except RecursionError:
        yield record._replace(error="invalid_xml")
    else:
        yield record._replace(text=text, omitted=omitted)


def _parts(file: HashedFile, reading: Reading) -> dict[str, Any]:
    with file.path.open("rb") as stream:
        if stream.read(4) == _OLE:
            raise UnreadableXml("encrypted")
    parts = {}
    with tempfile.TemporaryDirectory(dir=reading.scratch) as folder:
        for part in members(file, Path(folder)):
            name = _PART.fullmatch(part.name.removeprefix(f"{file.name}/"))
            if (fault := getattr(part, "error", None)) and (name or part.name == file.name):
                raise UnreadableXml(fault)
            if name and part.size > MAX_DOCUMENT_BYTES:
                raise UnreadableXml("too_large")
            if name and name[1] not in parts:
                parts[name[1]] = parse_xml(part.path.read_bytes())
    if "document" not in parts:
        raise UnreadableXml("damaged_file")
    return parts


class _Writer:
    def __init__(self, parts: dict[str, Any]) -> None:
        self._styles = children_by(parts.get("styles"), "style", "styleId")
        self._notes = {
            f"{kind}Reference": children_by(parts.get(f"{kind}s"), kind, "id") for kind in ("footnote", "endnote")
        }
        self._numbering = Numbering(parts.get("numbering"))

    def blocks(self, parent: Any) -> Iterator[str]:
        for is_code, elements in groupby(parent, self._is_code):
            if not is_code:
                yield from filter(None, (block for element in elements for block in self._blocks_of(element)))
            elif (code := "\n".join(map(self._line, elements))).strip():
                yield fenced(code)

    def _blocks_of(self, element: Any) -> Iterator[str]:
        if (name := name_of(element)) == "p":
            yield self._paragraph(element)
            for box in self._within(element, "txbxContent"):
                yield from self.blocks(box)
        elif name == "tbl":
            yield format_table(lay_out(self._rows(element)))
        elif name not in _SKIPPED:
            yield from self.blocks(element)

    def _within(self, parent: Any, name: str) -> Iterator[Any]:
        """The outermost elements of that name, which controls and tracked changes may wrap."""
        for child in parent:
            if name_of(child) == name:
                yield child
            elif name_of(child) not in _SKIPPED:
                yield from self._within(child, name)

    def _rows(self, table: Any) -> list[list[Cell]]:
        """Markdown has no nested tables, so a table inside a cell is reduced to its text."""
        rows: list[list[Cell]] = []
        merging: dict[int, tuple[list[Cell], int]] = {}  # by column, the row and place of the cell above
        for row in self._within(table, "tr"):
            column = min(number_of(value_of(row, "trPr/gridBefore"), 0), 63)
            rows.append(cells := [Cell("")] * column)
            above, merging = merging, {}
            for cell in self._within(row, "tc"):
                text = " ".join(map(self._paragraph, self._within(cell, "p")))
                width, merge = number_of(value_of(cell, "tcPr/gridSpan"), 1), cell.find("{*}tcPr/{*}vMerge")
                if merge is not None and value_of(merge, ".") != "restart" and column in above and not text.strip():
                    first, place = merging[column] = above[column]
                    first[place] = first[place]._replace(rows=first[place].rows + 1)
                else:
                    merging[column] = cells, len(cells)
                    cells.append(Cell(text, width))
                column += width
        return rows

    def _stated(self, element: Any, path: str, style: str = "pPr/pStyle") -> str | None:
        """A property of the element, or else of its style or of one that this is based on."""
        for _ in range(10):
            if (value := value_of(element, path)) is not None:
                return value
            if (element := self._styles.get(value_of(element, style) or "")) is None:
                break
            style = "basedOn"
        return None

    def _style_name(self, paragraph: Any) -> str:
        """A style's id is in the language of its author's Word, but the name of a built-in one is always English."""
        return (self._stated(paragraph, "name") or "").lower()

    def _is_code(self, element: Any) -> bool:
        return name_of(element) == "p" and bool(_CODE_STYLE.fullmatch(self._style_name(element)))

    def _line(self, paragraph: Any) -> str:
        text = _PICTURE_AS_WORD.sub(HOLE, self._text(paragraph)).replace(_PICTURE, "").replace("~~~~", "")
        return write_scripts(_CUT_SCRIPT.sub(lambda found: found[0].replace(END_SCRIPT + found[1], ""), text))

    def _paragraph(self, paragraph: Any) -> str:
        if (style := self._style_name(paragraph)).startswith("toc "):
            return ""
        text = self._line(paragraph).strip()
        if not text and value_of(paragraph, "pPr/rPr/del") is not None:  # any other empty paragraph takes a number
            return ""
        depth = min(number_of(self._stated(paragraph, "pPr/numPr/ilvl"), 0), 8)
        marker = self._numbering.next_marker(self._stated(paragraph, "pPr/numPr/numId"), depth)
        if not text:
            return ""
        heading = re.fullmatch("title|heading ([1-9])", style)
        level = int(heading[1] or 1) if heading else number_of(self._stated(paragraph, "pPr/outlineLvl"), 9) + 1
        if level < 10:
            return " ".join(["#" * min(level, 6), *marker.strip("-").split(), *text.split()])
        return f"{'   ' * depth}{marker} {text}" if marker else text

    def _text(self, element: Any) -> str:
        if (name := name_of(element)) in _SKIPPED or name.endswith("Pr"):
            return ""
        if name == "t" or name in _MARKS:
            return _MARKS.get(name) or element.text or ""
        if name in self._notes:  # popped, so that a note which cites itself does not recurse forever
            note = self._notes[name].pop(value_of(element, ".", "id"), ())
            return f" ({text})" if (text := " ".join(self.blocks(note))) else ""
        match name:
            case "r":
                return self._run(element)
            case "sym":
                code = value_of(element, ".", "char") or ""
                character = chr(max(32, int(code, 16))) if re.fullmatch("[0-9a-fA-F]{1,4}", code) else ""
                return _symbols(character, value_of(element, ".", "font") or "") or HOLE
            case "oMath":
                return formula(to_latex(element, self._text), is_display=name_of(element.getparent()) == "oMathPara")
            case "oMathPara":
                return "\n".join(filter(None, map(self._text, element)))
            case "object" if (value_of(element, "OLEObject", "ProgID") or "").startswith("Equation"):
                return HOLE  # of MathType or the old Equation Editor, stored as a picture
            case "object" | "inline":
                return _PICTURE
            case "imagedata" if "absolute" not in (element.getparent().get("style") or ""):  # as .doc files had them
                return _PICTURE
            case "instrText" | "fldSimple" if field := _DRAWN_FIELD.match(
                value_of(element, ".", "instr") or element.text or ""
            ):
                is_known = field[1] and is_symbol_font(field[2])
                return decode_symbols(chr(int(field[1])), field[2], HOLE) if is_known else HOLE
        return "".join(map(self._text, element))

    def _run(self, run: Any) -> str:
        text = "".join(map(self._text, run))
        if run.find("{*}rPr") is None:
            return _PRIVATE.sub(HOLE, text)
        if is_on(run, "rPr/vanish"):
            return ""
        if run.find("{*}t") is None:
            return text
        text = _symbols(text, value_of(run, "rPr/rFonts", "ascii") or "")
        if text.strip() and (is_on(run, "rPr/strike") or is_on(run, "rPr/dstrike")):
            return text.replace(text.strip(), f"~~{text.strip()}~~")
        if len(text) > 1 and text.isspace() and value_of(run, "rPr/u") not in (None, "none"):  # a gap to fill in
            return "____"
        position = self._stated(run, "rPr/vertAlign", "rPr/rStyle")
        if _EXPONENT.fullmatch(text) and (shift := _SHIFT.fullmatch(value_of(run, "rPr/position") or "")):
            position = "subscript" if shift[1] else "superscript"
        return raised(text) if position == "superscript" else lowered(text) if position == "subscript" else text


def _symbols(text: str, font: str) -> str:
    return decode_symbols(text, font, HOLE) if is_symbol_font(font) else _PRIVATE.sub(HOLE, text)
