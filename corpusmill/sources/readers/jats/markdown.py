"""Writes a JATS article as Markdown: its title, abstracts, body, appendices, figures' captions and tables."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborHTMLParser

from corpusmill.core.text.holes import HOLE, drop_holes
from corpusmill.core.text.markdown_writer import (
    Cell,
    Stash,
    fenced,
    format_table,
    formula,
    lay_out,
    list_marker,
    lowered,
    note_mark,
    raised,
    write_scripts,
)
from corpusmill.sources.readers.html.formulas import to_latex

UNKNOWN = "\ufdd0"  # stands for an entity that has no known character; XML cannot hold `HOLE`

_PARTS = "front/*/abstract | front/*/trans-abstract | body | back/app-group | floats-group | floats-wrap"
_SKIPPED = {
    *("ref-list", "ack", "object-id", "sec-meta", "permissions", "alt-text", "long-desc", "graphic", "media"),
    *("supplementary-material", "contrib-group", "kwd-group", "index-term", "target"),
}
_SECTIONS = {"sec", "app", "abstract", "trans-abstract", "boxed-text", "glossary", "notes"}
_FLOATS = {"fig", "fig-group", "table-wrap", "table-wrap-group", "fn", "boxed-text"}  # may interrupt a sentence
_CONTAINERS = {
    *("body", "app-group", "floats-group", "floats-wrap", "p", "title", "caption", "table-wrap-foot", "fn-group"),
    *("def", "def-list", "list-item", "attrib", "verse-group", "verse-line", "speech", "disp-formula-group"),
    "chem-struct-wrap",
}
_LABELLED = {"fig", "fig-group", "table-wrap", "table-wrap-group", "fn", "statement"}
_NOTES = ("bibr", "fn", "table-fn", "author-notes")
_LIST_STYLES = {"order": "1", "alpha-lower": "a", "alpha-upper": "A", "roman-lower": "i", "roman-upper": "I"}
_SPACES = re.compile("[ \t\r\n]+")
_BREAK = "\x04"  # between blocks; a line break in XML is only a space
_NOTE_RUN = re.compile("\x01[^\x02]*\x02(?: ?[-–,;] ?\x01[^\x02]*\x02|\x01[^\x02]*\x02)*")
_ONLY_NOTES = re.compile("[\\s\\[\\](),;–-]*(?:\x01[^\x02]*\x02[\\s\\[\\](),;–-]*)+")
_TEX_BODY = re.compile(r"\\begin\{document\}(?:\s*\}\{\})?(.*?)(?:\\end\{document\}|\Z)", re.DOTALL)
_TEX_DELIMITED = re.compile(r"\$\$(.*)\$\$|\$(.*)\$|\\\[(.*)\\\]|\\\((.*)\\\)", re.DOTALL)


def write_article(article: Any) -> tuple[str, str, int]:
    """The title, the text, and how many sentences or blocks were left out. An article with only a title has no text."""
    writer = _Writer(article)
    title = writer.line(article.find("front/article-meta/title-group/article-title"))
    subtitle = writer.line(article.find("front/article-meta/title-group/subtitle"))
    title = f"{title}: {subtitle}" if subtitle else title
    body = writer.blocks("".join(writer.write(part) for part in article.xpath(_PARTS)))
    text = writer.stash.restore(f"# {title}\n\n{body}" if title and body else body)
    text, omitted = drop_holes(text.replace(UNKNOWN, HOLE))
    return "" if HOLE in title or UNKNOWN in title else writer.stash.restore(title), text, omitted


class _Writer:
    """`write` gives running text, in which finished blocks are stashed between breaks."""

    def __init__(self, article: Any) -> None:
        self.stash, self._article, self._level = Stash(), article, 1
        self._labels: dict[str, str] | None = None

    def blocks(self, text: str, separator: str = "\n\n") -> str:
        lines = (_SPACES.sub(" ", part).strip() for part in text.split(_BREAK))
        return separator.join(write_scripts(_NOTE_RUN.sub(_notes, line)) for line in lines if line)

    def line(self, element: Any) -> str:
        return "" if element is None else self.blocks(self._inside(element), " ")

    def _block(self, markdown: str) -> str:
        return f"{_BREAK}{self.stash.keep(markdown)}{_BREAK}" if markdown else ""

    def _inside(self, element: Any, without: tuple[str, ...] = ()) -> str:
        if not len(element):
            return element.text or ""
        parts, floats = [element.text or ""], list[str]()
        for child in element:
            if child.tag not in without:
                (floats if element.tag == "p" and child.tag in _FLOATS else parts).append(self.write(child))
            parts.append(child.tail or "")
        return "".join(parts + floats)

    def write(self, element: Any) -> str:
        match tag := element.tag:
            case "sup" | "sub":
                text = self._inside(element)
                if _ONLY_NOTES.fullmatch(text) or (tag == "sup" and _is_note(element.getparent())):
                    return _bracketed(text)
                return "" if not text else raised(text) if tag == "sup" else lowered(text)
            case "xref":
                return self._reference(element)
            case "inline-formula" | "disp-formula" | "math" | "tex-math":
                return self._formula(element)
            case "inline-graphic" | "private-char" | "glyph-ref":
                return HOLE
            case "alternatives":
                forms = (self.write(child) for child in element if child.tag != "inline-graphic")
                return next(filter(None, forms), HOLE if element.find("inline-graphic") is not None else "")
            case "table" | "array":
                return self._table(element)
            case "list":
                return self._list(element)
            case "preformat" | "code" if not element.get("preformat-type", "").startswith("pmc-"):  # that is OCR
                return self._block(fenced("".join(element.itertext()), element.get("language", "").lower()))
            case "disp-quote":
                return self._block(re.sub("(?m)^", "> ", self.stash.restore(self.blocks(self._inside(element)))))
            case "def-item":
                return _BREAK + ": ".join(filter(None, map(self.line, element))) + _BREAK
            case "ext-link" | "uri":
                return self._inside(element) or "".join(element.xpath("@*[local-name()='href']"))
            case "strike":
                return f"~~{self._inside(element)}~~"
            case "break" | "hr":
                return " "
            case "label" | "speaker" | "surname":
                return f"{self._inside(element)} "
        if tag in _SKIPPED:
            return ""
        if tag in _SECTIONS:
            return self._section(element)
        if tag in _LABELLED:
            return self._labelled(element)
        return f"{_BREAK}{self._inside(element)}{_BREAK}" if tag in _CONTAINERS else self._inside(element)

    def _section(self, element: Any) -> str:
        title = " ".join(filter(None, (self.line(element.find("label")), self.line(element.find("title")))))
        title = title or ("Abstract" if element.tag.endswith("abstract") else "")
        self._level += bool(title)
        level, body = min(self._level, 6), self.blocks(self._inside(element, ("label", "title")))
        self._level -= bool(title)
        return self._block(f"{'#' * level} {title}\n\n{body}" if title and body else body)

    def _labelled(self, element: Any) -> str:
        label, caption = self.line(element.find("label")), self.line(element.find("caption"))
        rest = self.blocks(self._inside(element, ("label", "caption")))
        if element.tag == "table-wrap" and not element.xpath(".//table | .//array | .//list | preformat | def-list"):
            return self._block(HOLE)  # it is a picture
        if element.tag == "fn":
            return self._block(f"{note_mark(label)} {rest}".strip())
        label += "." if label[-1:].isalnum() else ""
        heading = f"{label} {caption}".strip() if caption or rest else ""
        return self._block("\n\n".join(filter(None, (heading, rest))))

    def _reference(self, element: Any) -> str:
        text = self._inside(element)
        if not text and not _is_inside_range(element):
            text = ", ".join(map(self._label_of, element.get("rid", "").split()))
        return (
            f"\x01{text}\x02"
            if _is_note(element) and re.fullmatch(r"[\d,–-]+[a-z]?|[a-z](?:,?[a-z]){0,2}", text)
            else text
        )

    def _label_of(self, target: str) -> str:
        """Some publishers leave a reference empty, for the reader's software to fill in."""
        if self._labels is None:
            numbers = {one.get("id"): str(place) for place, one in enumerate(self._article.iter("ref"), 1)}
            labels = {one.getparent().get("id"): "".join(one.itertext()) for one in self._article.iter("label")}
            self._labels = numbers | {name: label.strip(" .") for name, label in labels.items()}
        return self._labels.get(target, HOLE)

    def _formula(self, element: Any) -> str:
        is_display = element.tag == "disp-formula"
        sources = [_tex(source.text or "") for source in element.iter("tex-math")]
        latex = " ".join(filter(None, sources)) or " ".join(map(_from_mathml, element.iter("math")))
        has_own_text = any(text.strip() for text in element.xpath("text() | italic//text()"))
        if element.tag.endswith("formula") and (has_own_text or not latex.strip()):
            text = self.blocks(self._inside(element, ("label",)), " ") or HOLE
        else:
            text = self.stash.keep(formula(latex, is_display))
        if not is_display:
            return text
        label = self.line(element.find("label"))
        label = f"({label})" if label[:1].isalnum() else label
        return self._block(HOLE if text == HOLE else f"{text} {label}".strip())

    def _list(self, element: Any) -> str:
        style, items = _LIST_STYLES.get(element.get("list-type")), []
        for number, item in enumerate(element.iterfind("list-item"), 1):
            label = self.line(item.find("label"))
            marker = f"{label} " if any(map(str.isalnum, label)) else list_marker(number, style) if style else "- "
            if text := self.stash.restore(self.blocks(self._inside(item, ("label",)), "\n")):
                items.append(marker + text.replace("\n", "\n" + " " * len(marker)))
        return self._block(self.line(element.find("title"))) + self._block("\n".join(items))

    def _table(self, element: Any) -> str:
        rows = [list(self._cells(row)) for row in element.xpath("tr | */tr[not(parent::tfoot)] | tgroup/*/row")]
        rows += [list(self._cells(row)) for row in element.iterfind("tfoot/tr")]
        return self._block(format_table(lay_out(rows))) if rows else self._inside(element)

    def _cells(self, row: Any) -> Iterator[Cell]:
        """Of an XHTML or an OASIS table."""
        for cell in row:
            columns = _number(cell.get("colspan", "1"))
            if last := cell.get("nameend"):
                columns = _number(last) - _number(cell.get("namest", last)) + 1
            rows = _number(cell.get("rowspan", "1")) + _number(cell.get("morerows", ""))
            yield Cell(self.stash.restore(self.line(cell)), max(columns, 1), rows)


def _number(written: str) -> int:
    return int(found[0]) if (found := re.search("[0-9]{1,4}", written)) else 0


def _is_note(element: Any) -> bool:
    return bool(element.tag == "xref" and element.get("ref-type") in _NOTES)


def _is_inside_range(reference: Any) -> bool:
    """In "3–6", the references 4 and 5 are there, empty, and touch a neighbour."""
    pairs = ((reference.getprevious(), reference), (reference, reference.getnext()))
    return any(a is not None and b is not None and a.tag == b.tag and not a.tail for a, b in pairs)


def _unmarked(text: str) -> str:
    return text.replace("\x02\x01", ",").replace("\x01", "").replace("\x02", "")


def _bracketed(text: str) -> str:
    return note_mark(_unmarked(text)) + (" " if text[-1:].isspace() else "")


def _notes(run: re.Match[str]) -> str:
    """Numbers of references get brackets, unless the text has its own or names them, as in "ref. 3"."""
    before = run.string[max(run.start() - 8, 0) : run.start()]
    is_plain = re.search(r"(?:[\[(（]|\b[Rr]efs?\.?|\b[Rr]eferences?|[,;] |\bal\.? ) ?\Z", before)
    is_year = re.fullmatch("\x01(?:19|20)\\d\\d[a-z]?\x02", run[0]) and before[-1:].isspace()
    return _unmarked(run[0]) if is_plain or is_year else _bracketed(run[0])


def _tex(source: str) -> str:
    """PubMed Central wraps each formula in a whole LaTeX document."""
    latex = (body[1] if (body := _TEX_BODY.search(source)) else source).strip()
    delimited = _TEX_DELIMITED.fullmatch(latex)
    return delimited[delimited.lastindex or 0].strip() if delimited else latex


def _from_mathml(math: Any) -> str:
    node = LexborHTMLParser(etree.tostring(math, encoding="unicode", with_tail=False)).css_first("math")
    return to_latex(node) if node else ""
