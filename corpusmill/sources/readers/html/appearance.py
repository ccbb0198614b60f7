"""Writes what a person sees where an element's plain text says something else: 10⁶ is not 106.

Slimming has given these elements a `look`. Some are replaced in the tree. Others get marks, which pass through the
cutting into blocks and are written out with each block. Nodes are only unlinked, since a list may still refer to them.
"""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode

from corpusmill.core.text.holes import HOLE
from corpusmill.core.text.markdown_writer import END_SCRIPT, LOWER, RAISE, note_mark, write_scripts
from corpusmill.sources.readers.html import looks
from corpusmill.sources.readers.html.formulas import FORMULA_NAME, latex_of_picture, replace_with_formula, stated_latex
from corpusmill.sources.readers.html.layout import own_texts, write_layout
from corpusmill.sources.readers.html.listings import (
    remove_line_numbers,
    write_code_box,
    write_code_lines,
    write_code_table,
)
from corpusmill.sources.readers.html.sheets import give_looks_from_sheets
from corpusmill.sources.symbol_font import decode_symbols

# Noncharacters, which Unicode sets aside for such use.
_RAISE, _LOWER, _NOTE, _END, _STRIKE, _END_STRIKE, _GAP, _POINT, _HOLE = map(chr, range(0xFDD0, 0xFDD9))
MARK_BYTES = _RAISE.encode()[:2]  # how each begins
_ANY_MARK = re.compile(f"[{_RAISE}-{_HOLE}]")
_TRANSLATION = str.maketrans({_RAISE: RAISE, _NOTE: RAISE, _LOWER: LOWER, _END: END_SCRIPT, _HOLE: HOLE})
_NOTE_MARK = re.compile(rf"{_RAISE}?{_NOTE}+ ?(\d{{1,3}}(?: ?[-–,] ?\d{{1,3}})*|[a-z]|[ivx]+)( ?){_END}")
_AFTER_WHOLE_NUMBER, _BEFORE_CENTS = re.compile(rf"(?<=\d){_GAP}"), re.compile(rf"(?<=\d){_POINT}(?=\d\d(?!\d))")
_NOTE_NAME = re.compile("note|ref|cit|fn|verse", re.I)
_STRUCK = re.compile(f"{_STRIKE}( ?)([^{_STRIKE}{_END_STRIKE}]*?)( ?){_END_STRIKE}")
_MASK = re.compile(r"\[email protected\]|This e-?mail address is being protected from spam ?bots\.[^.]*\.?")
_DECORATION = re.compile(r"smil|emot|emoji|face|align|float|left|right|spacer|blank", re.I)
_ENDS_MID_SENTENCE = re.compile(r"(?:[^\W\d_]|[,=＝≤≥])\s*\Z")
_CONTINUES_SENTENCE = re.compile(r"\s*[a-zß-ÿа-я\u3400-\u9fff,，]")
_ONE_TERM = re.compile(r"[\d.,]+|\w")
_BLANK = re.compile(r"(?=.*[\xa0\u3000])\s{2,}")  # underlined, as in an exercise
_QUOTES = tuple("\"'“„‘«»「『")
_LOOKS = {chr(look): look for look in looks.LOOKS}


def write_looks(tree: LexborHTMLParser) -> None:
    give_looks_from_sheets(tree)
    done: set[int] = set()  # what lies inside an element that has been dealt with
    boxes: set[int] = set()  # the same for boxes of code, whose content may need more
    for node in tree.css("[look]"):
        look = _LOOKS.get(node.attrs.get("look") or "", 0)
        if look in (looks.RAISED, looks.LOWERED):
            _mark_script(node, look)
        elif look == looks.PICTURE:
            _write_picture(tree, node)
        elif look in _WRITERS:
            _WRITERS[look](node)
        elif look == looks.FRACTION:
            _write_fraction(tree, node)
        elif look in looks.LAYOUTS:
            write_layout(tree, node, look, in_listing=node.mem_id in done)
        elif look == looks.CODE_BOX:
            write_code_box(tree, node, boxes)
        elif look == looks.INDENT:
            write_code_lines(tree, node, done)
        elif look not in (0, looks.UNSELECTABLE) and node.mem_id not in done:
            inside = list(node.traverse(include_text=look == looks.STRUCK))
            done.update(inner.mem_id for inner in inside if look != looks.CODE_CELL or inner.tag == "td")
            if look == looks.STRUCK:
                _mark_struck(inside)
            elif look == looks.TYPESET:
                _write_typeset(tree, node)
            elif look == looks.LISTING:
                remove_line_numbers(tree, node)
            elif look == looks.CODE_CELL:
                done.update(write_code_table(tree, node))


def write_marks(text: str, is_listing: bool) -> str:
    """The final text of a block."""
    if " protected" in text:
        text = _MASK.sub(HOLE, text)
    if not _ANY_MARK.search(text):
        return text
    text = _BEFORE_CENTS.sub(".", _AFTER_WHOLE_NUMBER.sub(" ", text))
    text = _NOTE_MARK.sub(lambda note: note_mark(note[1]) + note[2], text)
    if _STRIKE in text and not is_listing:
        text = re.sub(f"{_END_STRIKE}( ?){_STRIKE}", r"\1", text)
        text = _STRUCK.sub(lambda run: f"{run[1]}~~{run[2]}~~{run[3]}" if run[2].strip() else " ", text)
    text = write_scripts(_ANY_MARK.sub("", text.translate(_TRANSLATION)))
    return text if is_listing else " ".join(text.split())


def _mark_script(node: LexborNode, look: int) -> None:
    first, last, parent = node.first_child, node.last_child, node.parent
    if first and last and parent:
        is_note = "a" in (first.tag, node.tag, parent.tag) and not (parent.tag == "a" and node.prev)
        is_note = is_note or bool(_NOTE_NAME.search(node.attrs.get("class") or ""))
        is_note = is_note or (parent.attrs.get("look") == chr(looks.SIDENOTE) and not node.prev)
        first.insert_before(_LOWER if look == looks.LOWERED else _NOTE if is_note else _RAISE)
        last.insert_after(_END)


def _enclose(node: LexborNode, opening: str, closing: str) -> None:
    first, last = node.first_child, node.last_child
    if first and last and node.text().strip():
        first.insert_before(opening)
        last.insert_after(closing)


def _quote(node: LexborNode) -> None:
    """A browser adds the marks, unless the page has its own and turns the browser's off."""
    before = (node.prev and node.prev.text_content) or ""
    if node.parent and not (node.text().lstrip().startswith(_QUOTES) or before.endswith(_QUOTES)):
        _enclose(node, *(("‘", "’") if node.parent.tag == "q" else ("“", "”")))


def _write_note(node: LexborNode) -> None:
    """The element is a note's mark, or the note itself, which a style sheet moves out of the sentence."""
    text = node.text().strip()
    if text.isdigit() and len(node.css("[look]")) == 1:
        _enclose(node, _NOTE, _END)
    elif " " in text and not text.startswith(("[", "(")) and node.prev:
        _enclose(node, " (", ")")


def _write_fraction(tree: LexborHTMLParser, node: LexborNode) -> None:
    """Only a style sheet sets its parts apart, as on Wikipedia, where the slash may be for screen readers alone."""
    for table in node.css("table"):  # as on Chinese exam sites, which draw roots and matrices in the same way
        if len(cells := table.css("td")) != 2 or len(table.css("tr")) != 2 or table.css_first("img, [look]"):
            _replace(node, _HOLE)
            return
        above, below = (cell.text().strip() for cell in cells)
        replace_with_formula(tree, table, rf"\frac{{{above}}}{{{below}}}", is_display=False)
    top, between = node.css_first(".num, .numerator"), []
    bottom = top and top.next
    while bottom and not (bottom.is_element_node and bottom.attrs.get("class") in ("den", "denominator")):
        between.append(bottom)
        bottom = bottom.next
    if top and bottom:
        for slash in between:
            slash.decompose(recursive=False)
        top.insert_before(_GAP)
        bottom.insert_before("/")
        for part in (top, bottom):
            if not _ONE_TERM.fullmatch(part.text().strip()):
                _enclose(part, "(", ")")


def _mark_struck(inside: list[LexborNode]) -> None:
    for node in inside:
        if node.is_text_node and (node.text_content or "").strip():
            node.insert_before(_STRIKE)
            node.insert_after(_END_STRIKE)


def _unmask(node: LexborNode) -> None:
    """Cloudflare masks whatever looks like an address, such as `package@1.2`. The first byte is the key."""
    with suppress(ValueError):
        key, *masked = bytes.fromhex(node.attrs.get("data-cfemail") or "")
        _replace(node, bytes(byte ^ key for byte in masked).decode())


def _write_picture(tree: LexborHTMLParser, picture: LexborNode) -> None:
    attributes, parent = picture.attributes, picture.parent
    if parent and parent.tag == "no-script" and parent.prev and parent.prev.tag in ("img", "tex"):
        return  # the second copy of a picture that is loaded late
    if attributes.get("type") in ("hidden", "checkbox", "radio"):  # of inputs, only a field stands for a word
        return
    alt, classes = (attributes.get("alt") or "").strip(), attributes.get("class") or ""
    if alt and not alt.isascii() and len(alt) < 12 and all(unicodedata.category(sign)[0] in "SMC" for sign in alt):
        picture.insert_before(alt)
    elif alt.lower() in ("yes", "no") and picture.tag == "img":
        picture.insert_before(f" {alt} ")
    elif latex := latex_of_picture(picture):
        replace_with_formula(tree, picture, latex, is_display=False)
    else:
        before, after = _texts_beside(picture)
        if FORMULA_NAME.search(classes) and (before.strip() or after.strip()):
            picture.insert_before(_HOLE)
        elif (_ENDS_MID_SENTENCE.search(before[-20:]) and _CONTINUES_SENTENCE.match(after)) or (
            before.rstrip()[-1:] + after.lstrip()[:1] in ("()", "（）")
        ):
            is_decoration = _DECORATION.search((picture.html or "")[:500]) or alt[:1] in (":", ";")
            picture.insert_before("" if is_decoration else _HOLE)


def _texts_beside(node: LexborNode) -> tuple[str, str]:
    """Before and after a picture, or a span or link that holds nothing else. One that follows a link is its icon."""
    while not (node.prev or node.next) and node.parent and node.parent.tag in ("a", "span"):
        node = node.parent
    before = node.prev
    if before and (before.text_content or "").isspace():
        before = before.prev
    is_text = before is not None and (before.is_text_node or before.tag == "mark")
    return before.text() if before and is_text else "", (node.next and node.next.text_content) or ""


def _remove_text(node: LexborNode) -> None:
    for text in own_texts(node):
        text.decompose(recursive=False)


def _write_symbols(node: LexborNode) -> None:
    for text in own_texts(node):
        if len(text.text().strip()) <= 3:  # a longer one has kept the font of a bullet
            _replace(text, decode_symbols(text.text(), "symbol", _HOLE))


def _write_blank(node: LexborNode) -> None:
    if _BLANK.fullmatch(node.text()):
        _replace(node, "____")


def _write_typeset(tree: LexborHTMLParser, node: LexborNode) -> None:
    """A formula with no MathML. Its glyphs are not in reading order once anything is stacked."""
    if node.css_first("tex, tex-block"):
        return
    parent = node.parent
    around = f"{node.attrs.get('class')} {parent and parent.attrs.get('class')}"
    if latex := stated_latex(node):
        if len(node.text()) < 10 * len(latex) + 100:  # more than a formula: the attribute means something else
            replace_with_formula(tree, node, latex, node.tag != "span" and node.tag != "img" and "inline" not in around)
    elif node.tag == "mjx-container" or not node.text().strip() or node.css_first(".vlist, .mfrac, .msubsup"):
        _replace(node, _HOLE)


def _replace(node: LexborNode, text: str) -> None:
    if node.parent:
        node.insert_before(text)
        node.decompose(recursive=False)


_WRITERS: dict[int, Callable[[LexborNode], None]] = {
    looks.MASKED: _unmask,
    looks.QUOTED: _quote,
    looks.CENTS: lambda node: node.insert_before(_POINT),
    looks.SIDENOTE: _write_note,
    looks.INKLESS: _remove_text,
    looks.SYMBOLS: _write_symbols,
    looks.BLANK: _write_blank,
}
