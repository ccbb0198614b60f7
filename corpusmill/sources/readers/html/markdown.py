"""Writes the chosen blocks of a page as Markdown."""

import re
from bisect import bisect_left
from functools import cached_property
from html import unescape
from itertools import groupby
from textwrap import dedent

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.markdown_writer import Cell, format_table, lay_out, list_marker
from corpusmill.sources.readers.html.appearance import MARK_BYTES, write_marks
from corpusmill.sources.readers.html.blocks import PREFORMATTED, Outline
from corpusmill.sources.readers.html.names import TAG

_CELLS = (TAG["td"], TAG["th"])
_LI, _OL, _QUOTE, _TABLE = (TAG[name] for name in ("li", "ol", "blockquote", "table"))
_DEEPEST = 10  # lists and quotations nested further are not indented further
_LONGEST_CELL = 1500  # bytes; a table with more in a cell lays out the page
_LOOKS_LIKE_A_MARK = re.compile(r"#{1,6}(?: |$)|>|```|~~~|<[A-Za-z/!]")
_LANGUAGE = re.compile(rb"""[" ](?:language|lang|highlight-source|highlight|brush)(?:-|: ?)([\w+#]{1,20})[ ;"]""")
_NUMBERS = {
    name: re.compile(rb' %s=" *(\d{1,12})' % name.encode()) for name in ("colspan", "rowspan", "start", "value")
}
_BREAK_AND_NEWLINE = re.compile(rb"<br> *\n|\n<br>")
_MARKDOWN_BLOCK = re.compile(r"\n```|\n\n#{1,6} |\A#{1,6} .*\n")
_MARKDOWN_LINK = re.compile(r"(!?)\[([^\[\]\n]*)\]\((?:https?:)?/[^()\s]*\)")
_LIST_STYLE = re.compile(rb' type="([aAiI])"')


def write_markdown(outline: Outline, chosen: NDArray[np.bool_]) -> str:
    """With a `HOLE` wherever the page shows something that has no text."""
    return _Writer(outline, chosen).write()


class _Writer:
    def __init__(self, outline: Outline, chosen: NDArray[np.bool_]) -> None:
        self._outline, self._chosen, self._text = outline, chosen, outline.text.tobytes()
        self._elements = outline.elements
        self._has_marks = (MARK_BYTES[:1] in self._text and MARK_BYTES in self._text) or b" protected" in self._text
        self._may_hold_markdown = (b"`" in self._text and b"```" in self._text) or b"## " in self._text
        self._tags, self._parents, self._frames = (self._elements[name].item for name in ("tag", "parent", "frame"))
        self._indents: dict[int, str] = {}  # of the list items that have begun
        self._numbers: dict[int, tuple[int, int]] = {}  # the last item of each numbered list, and its number
        self._chains: dict[int, tuple[int, ...]] = {0: ()}
        self._seen_tables: set[int] = set()

    def write(self) -> str:
        places = np.flatnonzero(self._chosen)
        blocks = self._outline.blocks.take(places)
        owners = self._elements.take(blocks["element"])
        columns = (
            *(blocks[name] for name in ("start", "end", "breaks", "element")),
            *(owners[name] for name in ("heading", "style", "frame")),
        )
        parts: list[str] = []
        previous: tuple[int, ...] = ()
        previous_heading = written = 0
        for place, start, end, breaks, element, heading, style, frame in zip(
            places.tolist(), *(column.tolist() for column in columns), strict=True
        ):
            if place < written:
                continue
            if not (text := self._decode(start, end, style & PREFORMATTED)):
                continue
            if frame and self._tags(frame) in _CELLS and (table := self._table(frame)):
                text, written = table
            elif style & PREFORMATTED:
                text = self._listing(text, element)
            elif self._may_hold_markdown and (source := self._markdown_source(text, element)):
                text = source
            elif heading and heading == previous_heading and breaks:
                parts.append(f" {text}")
                continue
            elif heading:
                text = f"{'#' * heading} {text}"
            elif _LOOKS_LIKE_A_MARK.match(text):
                text = f"\\{text}"

            chain = self._chain(frame) if frame else ()
            if chain:
                parts += self._framed(text, chain, previous, breaks)
            else:
                parts += "\n" if breaks == 1 else "\n\n", text
            previous, previous_heading = chain, heading
        return "".join(parts[1:])

    def _decode(self, start: int, end: int, is_listing: int = 0) -> str:
        text = self._text[start:end].decode()
        return write_marks(text, bool(is_listing)) if self._has_marks else text

    def _markdown_source(self, text: str, element: int) -> str:
        """If the block is Markdown that a script would render, it keeps its lines and loses its links' targets."""
        if "```" not in text and "## " not in text:
            return ""
        start = self._html.find(b">", self._elements["source"].item(element)) + 1
        source = dedent(unescape(self._html[start : self._html.find(b"<", start)].decode())).strip()
        if not _MARKDOWN_BLOCK.search(source) or source.count("```") % 2 or source.split() != text.split():
            return ""
        return _MARKDOWN_LINK.sub(lambda link: "" if link[1] else link[2], source)

    def _framed(self, text: str, chain: tuple[int, ...], previous: tuple[int, ...], breaks: int) -> tuple[str, str]:
        """The gap before a block, and the block with the marks of the list items and quotations that it lies in."""
        first = rest = shared = ""
        starts_item = False
        for frame in chain:
            if self._tags(frame) == _QUOTE:
                mark = indent = "> "
            elif frame in self._indents:
                mark = indent = self._indents[frame]
            else:
                mark, starts_item = self._bullet(frame), True
                indent = self._indents[frame] = " " * len(mark)
            first, rest = first + mark, rest + indent
            shared += indent if frame in previous else ""
        same_list = bool(previous) and self._parents(previous[0]) == self._parents(chain[0])
        is_tight = breaks == 1 or (starts_item and same_list and self._tags(previous[-1]) == _LI)
        if "\n" in text:
            text = "\n".join((rest + line).rstrip() for line in text.split("\n"))[len(rest) :]
        return "\n" if is_tight else f"\n{shared.rstrip()}\n", first + text

    def _bullet(self, item: int) -> str:
        """Items that are left out count too, so that each keeps the number that the page gives it."""
        list_ = self._parents(item)
        if self._tags(list_) != _OL:
            return "- "
        tag = self._start_tag(list_)
        step = -1 if b" reversed=" in tag else 1
        if list_ not in self._numbers:
            end_block = self._elements["end_block"].item(list_)
            end = bisect_left(self._elements["first_block"], end_block) if step < 0 else 0
            self._numbers[list_] = list_, self._number(list_, "start", self._items(list_, list_, end) or 1) - step
        last, number = self._numbers[list_]
        number = self._number(item, "value", number + step * (self._items(list_, last + 1, item) + 1))
        self._numbers[list_] = item, number
        style = _LIST_STYLE.search(self._start_tag(item) + tag)
        return list_marker(number, style[1].decode() if style else "1")

    def _items(self, list_: int, start: int, end: int) -> int:
        return sum(self._parents(inner) == list_ and self._tags(inner) == _LI for inner in range(start, end))

    def _chain(self, frame: int) -> tuple[int, ...]:
        if frame not in self._chains:
            missing = [frame]
            while (outer := self._frames(self._parents(missing[-1]))) not in self._chains:
                missing.append(outer)
            chain = self._chains[outer]
            for inner in reversed(missing):
                # Forums wrap each post, with its name plate and buttons, in a list item.
                if self._tags(inner) not in _CELLS and self._left_out[inner] < 3 and len(chain) < _DEEPEST:
                    chain = (*chain, inner)
                self._chains[inner] = chain
        return self._chains[frame]

    @cached_property
    def _block_frames(self) -> NDArray[np.int32]:
        return self._elements["frame"][self._outline.blocks["element"]]  # type: ignore[no-any-return]

    @cached_property
    def _left_out(self) -> NDArray[np.int64]:
        return np.bincount(self._block_frames[~self._chosen], minlength=len(self._elements))

    def _listing(self, code: str, element: int) -> str:
        while self._elements["style"][self._parents(element)] & PREFORMATTED:
            element = self._parents(element)
        parent = self._parents(element)
        nearby = (min(element + 1, len(self._elements) - 1), element, parent, self._parents(parent))
        found = next(filter(None, (_LANGUAGE.search(self._start_tag(index)) for index in nearby)), None)
        language = found[1].decode() if found and found[1] not in (b"default", b"none") else ""
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
        code = code[code.rfind("\n", 0, len(code) - len(code.lstrip())) + 1 :]
        if self._start_tag(element).startswith(b"<samp"):  # outside `pre`, the newline beside a `br` is not shown
            start, lines = self._elements["source"].item(element), code.split("\n")
            source = self._html[start : self._html.find(b"</samp>", start)]
            if _BREAK_AND_NEWLINE.search(source) and not "".join(lines[1::2]).strip():
                code = "\n".join(lines[::2])
        return f"{fence}{language}\n{code}\n{fence}"

    def _table(self, cell: int) -> tuple[str, int] | None:
        """All of the table that `cell` is in, and the end of its blocks, if it holds data and is mostly chosen."""
        table = self._parents(self._parents(self._parents(cell)))
        if table in self._seen_tables or self._tags(table) != _TABLE:
            return None
        self._seen_tables.add(table)
        first, end = self._elements["first_block"].item(table), self._elements["end_block"].item(table)
        blocks, chosen = self._outline.blocks[first:end], self._chosen[first:end]
        sizes = blocks["end"] - blocks["start"]
        if sizes[chosen].sum() * 2 < sizes.sum() or (self._elements["style"][blocks["element"]] & PREFORMATTED).any():
            return None

        last = int(blocks["element"][-1])
        inside = self._elements[table + 1 : last + 1]
        if (inside["tag"] == _TABLE).any():
            return None
        is_header = inside["tag"] == _CELLS[1]
        has_headers = np.count_nonzero(is_header) > 3  # a forum's "Author" and "Message" do not make it data
        cells = np.flatnonzero((inside["tag"] == _CELLS[0]) | is_header) + table + 1
        texts = [self._decode(start, stop) for start, stop in blocks[["start", "end"]].tolist()]
        rows: dict[int, list[Cell]] = {}
        spans = self._elements[["parent", "first_block", "end_block"]][cells].tolist()
        for index, (row, start, stop) in zip(cells.tolist(), spans, strict=True):
            text = " ".join(texts[start - first : stop - first])
            if len(text) > _LONGEST_CELL or (stop - start > 20 and not has_headers):
                return None
            has_spans = b"span=" in self._start_tag(index)
            extent = (max(self._number(index, name), 1) for name in ("colspan", "rowspan")) if has_spans else ()
            rows.setdefault(row, []).append(Cell(text, *extent))
        if len(rows) * max(map(len, rows.values()), default=0) > 20 * len(cells):  # it would be nearly all padding
            return None
        grid = [row for row in lay_out(self._within_groups(rows)) if any(row)]
        return (format_table(grid), end) if len(grid) > 1 and len(grid[0]) > 1 else None

    def _within_groups(self, rows: dict[int, list[Cell]]) -> list[list[Cell]]:
        """A cell's rows end with its `thead` or `tbody`."""
        groups = [list(group) for _, group in groupby(rows, self._parents)]
        for group in groups[:-1]:
            for place, row in enumerate(group):
                rows[row] = [cell._replace(rows=min(cell.rows, len(group) - place)) for cell in rows[row]]
        return list(rows.values())

    @cached_property
    def _html(self) -> bytes:
        return self._outline.html.tobytes()

    def _start_tag(self, element: int) -> bytes:
        start = self._elements["source"].item(element)
        return self._html[start : self._html.find(b">", start, start + 500) + 1]

    def _number(self, element: int, attribute: str, default: int = 1) -> int:
        found = _NUMBERS[attribute].search(self._start_tag(element))
        return int(found[1]) if found else default
