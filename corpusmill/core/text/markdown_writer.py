"""Helpers for the readers that write Markdown: tables, lists, code, formulas, superscripts and placeholders."""

import re
from typing import NamedTuple

_MAX_COLUMNS = 256
_LONGEST_REPEAT, _MOST_REPEATS = 100, 12  # characters of a cell that spans rows, and such cells in a row


class Cell(NamedTuple):
    text: str
    columns: int = 1
    rows: int = 1


def format_table(rows: list[list[str]]) -> str:
    """The first row is the header."""
    width = min(max(map(len, rows), default=0), _MAX_COLUMNS)
    lines = []
    for row in rows:
        cells = [" ".join(cell.split()).replace("|", "\\|") for cell in row]
        if any(cells):
            cells[width - 1 :] = [" ".join(cells[width - 1 :])] if len(cells) > width else cells[width - 1 :]
            lines.append(f"| {' | '.join(cells + [''] * (width - len(cells)))} |")
    return "\n".join([lines[0], "|" + " --- |" * width, *lines[1:]]) if lines else ""


def lay_out(rows: list[list[Cell]]) -> list[list[str]]:
    """A merged cell's text goes in the first column that it covers, in each of its rows, since an empty cell would say
    that the row has no value. Empty columns are left out, whatever the spans.
    """
    covered_until = [0] * _MAX_COLUMNS
    placed: list[dict[int, str]] = []
    carried: dict[int, str] = {}
    for number, row in enumerate(rows):
        column, texts = 0, {}
        carried = {place: text for place, text in carried.items() if covered_until[place] > number}
        for text, columns, height in row:
            while column < _MAX_COLUMNS and covered_until[column] > number:
                column += 1
            if text:
                texts[column] = text
            if height > 1 and column < _MAX_COLUMNS:
                for spanned in range(column, min(column + columns, _MAX_COLUMNS)):
                    covered_until[spanned] = number + height
                if 0 < len(text) <= _LONGEST_REPEAT and len(carried) < _MOST_REPEATS:
                    carried[column] = text
            column += columns
        placed.append(carried | texts if texts else texts)
    used = sorted({column for texts in placed for column in texts})
    if len(used) > _MAX_COLUMNS:
        return [[texts[column] for column in sorted(texts)] for texts in placed]
    return [[texts.get(column, "") for column in used] for texts in placed]


_MARK = re.compile("\x03(\\d+)\x03")


class Stash:
    def __init__(self) -> None:
        self._kept: list[str] = []

    def keep(self, markdown: str) -> str:
        self._kept.append(self.restore(markdown))
        return f"\x03{len(self._kept) - 1}\x03"

    def block(self, markdown: str) -> str:
        return f"\n\n{self.keep(markdown)}\n\n" if markdown.strip() else ""

    def restore(self, text: str) -> str:
        return _MARK.sub(lambda mark: self._kept[int(mark[1])], text)


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return "\n".join([fence + (language if language.isalnum() else ""), code.strip("\n").rstrip(), fence])


def without_controls(text: str) -> str:
    """Remove the control characters that the readers use as placeholders."""
    return re.sub("[\x00-\x08\x0e-\x10]", "", text)


def formula(latex: str, is_display: bool = False) -> str:
    latex = " ".join(re.sub(r"(?<!\\)%.*", " ", latex).split())  # a comment would swallow the joined lines
    return "" if not latex else f"$${latex}$$" if is_display else f"${latex}$"


_ROMAN = {
    "m": 1000,
    "cm": 900,
    "d": 500,
    "cd": 400,
    "c": 100,
    "xc": 90,
    "l": 50,
    "xl": 40,
    "x": 10,
    "ix": 9,
    "v": 5,
    "iv": 4,
    "i": 1,
}


def list_marker(number: int, style: str = "1") -> str:
    """Of a numbered item. `style` is 1, a, A, i or I, as in HTML: the text may refer to "item (b)"."""
    label = ""
    if style in ("a", "A") and 0 < number <= 26:
        label = chr(ord("a") + number - 1)
    elif style in ("i", "I") and 0 < number < 4000:
        for letters, value in _ROMAN.items():
            label, number = label + letters * (number // value), number % value
    return f"{(label.upper() if style.isupper() else label) or number}. "


# How a superscript is written depends on its neighbours. So a reader marks it, and calls `write_scripts` at the end.
RAISE, LOWER, END_SCRIPT = "\x0e", "\x0f", "\x10"
_SCRIPT = re.compile("([\x0e\x0f])([^\x0e-\x10\n]*)\x10")
_SCRIPT_MARKS = re.compile("[\x0e-\x10]")
_FRACTION = re.compile("\x0e(\\w{1,4})\x10 ?[/⁄∕] ?\x0f(\\w{1,4})\x10|\x0e(\\d{1,4})\x10[⁄∕](\\d)")
_ORDINAL = re.compile("st|nd|rd|th|ST|ND|RD|TH|i?[eè]mes?|[eè]?res?|ers?|nde|[ºª]")
_ABBREVIATION = re.compile(r"(?:(?:\b[IVX]+|\d)\x0ee|\b(?:[Nn]\x0eos?|M\x0e(?:me|lle|gr)|D\x0er))$")  # XVIIe, No, Mme
_ELEMENT = re.compile(r"(?:[A-Z]|[A-Z][a-z]|[A-Z][a-z]?\d*[)\]])$")
_NOTE_NUMBERS = re.compile(r"\d{1,3}(?: ?[-–,，] ?\d{1,3})*")
_ONE_TERM = re.compile(r"[-−+]?\d+|[^\W\d_]+")
_PRICE = re.compile(r"(?<![\w$])[$£€¥]\d[\d,]*$")  # before raised cents
_ISOTOPE = re.compile(r"[A-Z](?![a-z])(?! [a-z])|[HCNOF]\b")
_DEEPEST_SCRIPT = 4


def raised(text: str) -> str:
    return f"{RAISE}{text}{END_SCRIPT}"


def lowered(text: str) -> str:
    return f"{LOWER}{text}{END_SCRIPT}"


def note_mark(text: str) -> str:
    """A reference to a note. In brackets, it is neither a digit nor an exponent of the number before it."""
    text = text.strip()
    return f"[{text}]" if text[:1].isalnum() else text


def write_scripts(text: str) -> str:
    """Write what `raised` and `lowered` marked: 10^6, 2^{n+1}, x_i, log_{2}8, H2O, 1st, 1 1/2, "as shown.[3]"."""
    if not _SCRIPT_MARKS.search(text):
        return text
    text = _FRACTION.sub(_fraction, text)
    for _ in range(_DEEPEST_SCRIPT):  # innermost first
        text = _SCRIPT.sub(_script, text)
    return re.sub("(?<=\\d)[\x0e-\x10]+(?=\\d)", " ", text).translate({0x0E: None, 0x0F: None, 0x10: None})


def _fraction(found: re.Match[str]) -> str:
    gap = " " if found.string[max(found.start() - 1, 0) : found.start()].isdigit() else ""
    return f"{gap}{found[1] or found[3]}/{found[2] or found[4]}"


def _script(found: re.Match[str]) -> str:
    is_raised, text = found[1] == RAISE, found[2].strip()
    before = found.string[max(found.start() - 8, 0) : found.start()]
    gap = " " if found[2][-1:].isspace() else ""
    last, following = before[-1:], gap or found.string[found.end() : found.end() + 1]
    is_attached = bool(last.strip())
    is_word = text.isalpha() and not text.isascii() and len(text) > 1
    if text[:1] == "[" or not (any(map(str.isalnum, text)) or text in ("+", "-", "−")):  # such as [1], ® or †
        return found[2]
    if is_raised and not before and _NOTE_NUMBERS.fullmatch(text) and not _ISOTOPE.match(found.string, found.end()):
        return f"{note_mark(text)}{' ' * following.isalnum()}{gap}"  # it opens a note or a verse
    is_term = len(text) <= 12 and not is_word and (not text[0].isalpha() or len(text) < 3)
    if not (is_attached or is_term) or text.count(" ") > 6:  # small print
        return f"{' ' * is_attached}{found[2]}"
    if is_raised:
        if _PRICE.search(before) and re.fullmatch(r"[.,]?\d\d", text):
            return f"{'.' * text.isdigit()}{text}{gap}"
        is_ordinal = _ORDINAL.fullmatch(text) and (last.isdigit() or last in "IVX")
        if is_ordinal or text in ("TM", "SM") or _ABBREVIATION.search(f"{before}{RAISE}{text}"):
            return text + gap
        follows_prose = last in '.,;:!?”"»。，；：！？、' or last >= "\u2e80"
        if is_attached and follows_prose and _NOTE_NUMBERS.fullmatch(text):
            return note_mark(text) + gap
    elif text.isdigit() and _ELEMENT.search(before) and not following.isdigit():
        return text + gap
    runs_on = following.isalnum() and following < "\u2e80"
    return ("^" if is_raised else "_") + (text if _ONE_TERM.fullmatch(text) and not runs_on else f"{{{text}}}") + gap
