"""From the lines and tables of a document's columns to paragraphs and headings in Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from corpusmill.core.text.holes import HOLE
from corpusmill.core.text.markdown_writer import fenced, format_table
from corpusmill.sources.joining import WIDE
from corpusmill.sources.readers.pdf.line_ends import LineJoiner, splits_url
from corpusmill.sources.readers.pdf.runs import CAPTION, Grid, Run, pitch_of

_BULLET = re.compile(r"[•◦▪■●○►➢✓◆]\s*")
_ITEM = re.compile(
    r"(?:[–*-]|\[\d{1,3}\]|\(?(?:\d{1,2}|[a-z]|[ivx]{1,4})\)|\d{1,2}\.) |[（(]?[\d一二三四五六七八九十]{1,3}[）、]"
)
_CLOSED = re.compile(r"[.!?:。！？：；][\"'”’)\]）]*(?:\[[\d,–-]+\]|\^.|\d{,2})$")
_NUMBERED = re.compile(r"\d{1,2}((?:\.\d{1,2})*)\.? ")
_NOT_HEADING = re.compile(CAPTION.pattern + r"|.*(?:[,，。]$|[=@]|(?:\. ?){4})")
_OPENS_CAPTION = re.compile(CAPTION.pattern + r"[\d.]*(?::|\. [A-Z])")
_FLOATS = 20  # blocks that may stand between the two parts of a paragraph: footnotes, captions, tables
_LEADERS = re.compile(r" ?[.·…](?: ?[.·…]){4,} ?")


@dataclass
class Paragraph:
    lines: list[Run]
    opens_column: bool

    @property
    def size(self) -> float:
        return self.lines[-1].size

    @property
    def is_code(self) -> bool:
        """One word in a typewriter face is more often an address."""
        return all(line.is_code for line in self.lines) and (len(self.lines) > 1 or " " in self.lines[0].text)

    @property
    def is_open(self) -> bool:
        last = self.lines[-1]
        return last.width > 10 * last.size and not _CLOSED.search(last.text[-8:])


def write_markdown(columns: list[list[Run | Grid]], body_size: float) -> str:
    blocks = _join_across_columns(block for column in columns for block in _blocks(column))
    paragraphs = [block for block in blocks if isinstance(block, Paragraph)]
    joiner = LineJoiner([one.lines for one in paragraphs])
    sizes = sorted({round(one.size) for one in paragraphs if _is_heading(one, body_size)}, reverse=True)

    def written(block: Paragraph | Grid) -> str:
        if not isinstance(block, Paragraph):
            return format_table([[_LEADERS.sub(" … ", cell) for cell in row] for row in block])
        if block.is_code:
            return _code(block.lines)
        text = _LEADERS.sub(" … ", joiner.join(block.lines))
        if not re.search(rf"[\w{HOLE}]", text):
            return ""
        if _is_heading(block, body_size):
            number = _NUMBERED.match(text)
            level = 2 + number[1].count(".") if number else 1 + min(3, sizes.index(round(block.size)))
            return f"{'#' * min(level, 6)} {text}"
        return f"- {text[bullet.end() :]}" if (bullet := _BULLET.match(text)) else text

    return "\n\n".join(filter(None, map(written, blocks)))


def _blocks(column: list[Run | Grid]) -> Iterator[Paragraph | Grid]:
    lines = [line for line in column if isinstance(line, Run)]
    steps = [
        (b.baseline - a.baseline) / a.size for a, b in pairwise(lines) if a.size == b.size and a.width > 10 * a.size
    ]
    spacing = min(median_low(steps), 2.4) if len(steps) > 2 else 1.3
    margin = sorted(line.right for line in lines)[len(lines) * 9 // 10] if lines else 0.0
    current = None
    for place, item in enumerate(column):
        if isinstance(item, Run) and current and _continues(current.lines, item, spacing, margin):
            current.lines.append(item)
            continue
        yield from [current] if current else []
        if isinstance(item, Run):
            current = Paragraph([item], opens_column=place == 0 or not isinstance(column[place - 1], Run))
        else:
            current = None
            yield item
    yield from [current] if current else []


def _continues(lines: list[Run], line: Run, spacing: float, margin: float) -> bool:
    last = lines[-1]
    if any(one.text == HOLE and not one.width for one in (last, line)):  # a displayed formula is a block of its own
        return False
    if lines[0].is_code and last.is_code:
        return line.is_code and line.baseline - last.baseline < 4 * last.size
    size, is_closed = last.size, bool(_CLOSED.search(last.text[-8:]))
    extra = (line.baseline - last.baseline) / max(size, line.size) - max(spacing, 1.2)
    if extra < 0.3 and splits_url(last.text, line.text):
        return True
    is_full = not is_closed and last.right > margin - size and last.width > 10 * size
    if line.text[0].islower() and not is_closed and abs(line.size - size) < (0.4 if is_full else 0.2) * size:
        return extra < (0.8 if is_full else 0.3) and not _ITEM.match(line.text)
    if extra > 0.3 or _BULLET.match(line.text):
        return False
    if is_full and abs(line.size - size) < 0.2 * size and line.text[0].isdigit() and last.text[-1].islower():
        return not (_ITEM.match(line.text) and (line.bold or _ITEM.match(lines[0].text) or line.left > last.left + 1))
    if abs(line.size - size) > 0.08 * size or (
        line.bold != last.bold and (is_closed or last.right < margin - 2 * size)
    ):
        return False
    is_centred = abs(line.left + line.right - last.left - last.right) < size and abs(line.left - last.left) > 2.5 * size
    follows_indent = len(lines) == 1 and size < last.left - line.left < 3 * size and not _ITEM.match(line.text)
    if (is_centred or follows_indent) and not is_closed and last.width > 12 * size:
        return True
    # A line ends its paragraph if the next word would have fitted on it.
    word = size if WIDE.match(line.text) else line.width * len(line.text.partition(" ")[0]) / len(line.text)
    right = min(margin, max(other.right for other in [*lines[-3:], line])) if len(lines) > 1 else margin
    if last.right + word + (1.5 if is_closed else 4) * size < right or _LEADERS.search(last.text):
        return False
    is_indented = line.left > last.left + 0.7 * size
    if is_indented and is_closed and not _ITEM.match(lines[0].text):
        return False
    return not (_ITEM.match(line.text) and (is_closed or line.left < last.left - 0.5 * size))


def _join_across_columns(blocks: Iterator[Paragraph | Grid]) -> list[Paragraph | Grid]:
    joined: list[Paragraph | Grid] = []
    for block in blocks:
        if isinstance(block, Paragraph) and (start := _start_of(block, joined)):
            start.lines += block.lines
        else:
            joined.append(block)
    return joined


def _start_of(block: Paragraph, before: list[Paragraph | Grid]) -> Paragraph | None:
    """The unfinished paragraph that `block` continues."""
    first = block.lines[0]
    is_lower = first.text[0].islower() and not _ITEM.match(first.text)
    if (first.text == HOLE and not first.width) or block.is_code or _OPENS_CAPTION.match(first.text):
        return None
    if not is_lower and not (block.opens_column and not first.bold and not _ITEM.match(first.text)):
        return None
    for distance, earlier in enumerate(reversed(before[-_FLOATS:] if is_lower else before[-1:])):
        if isinstance(earlier, Paragraph) and (earlier.lines[0].text == HOLE or earlier.is_code):
            if distance and block.opens_column and not earlier.is_code:  # the rest of a lost formula's sentence
                first.text = HOLE + first.text
            return None
        if isinstance(earlier, Paragraph) and abs(earlier.size - first.size) < 0.3:
            last = earlier.lines[-1]
            is_full = len(earlier.lines) > 1 and last.width > 0.9 * earlier.lines[-2].width
            is_elsewhere = block.opens_column or distance > 0 or last.baseline > first.baseline
            if earlier.is_open and is_elsewhere and (is_full or (is_lower and block.opens_column)):
                return earlier
            if not (distance or block.opens_column or CAPTION.match(earlier.lines[0].text)):
                return None  # it follows a formula or a quotation, and no float
    return None


def _is_heading(paragraph: Paragraph, body_size: float) -> bool:
    text = " ".join(line.text for line in paragraph.lines[:4])
    if len(paragraph.lines) > 3 or len(text) > 200 or _NOT_HEADING.match(text) or not re.search(r"[^\W\d_]{2}", text):
        return False
    is_bold = all(line.bold for line in paragraph.lines) and paragraph.size > 0.9 * body_size
    is_capitals = (
        text.isupper() and paragraph.size > 0.9 * body_size and bool(re.fullmatch(r"[\d. ]*[A-Z :&-]{8,}", text))
    )
    is_short = len(text) < 90 and not text.endswith(".") and not text[0].islower()
    return paragraph.size > 1.3 * body_size or (
        is_short and (is_bold or is_capitals or paragraph.size > 1.12 * body_size)
    )


def _code(lines: list[Run]) -> str:
    left, pitch = min(line.left for line in lines), pitch_of(max(lines, key=lambda line: line.width))
    return fenced("\n".join(" " * min(80, round((line.left - left) / pitch)) + line.text for line in lines))
