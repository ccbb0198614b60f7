"""Running headers, footers and page numbers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from corpusmill.sources.readers.pdf.runs import Run, merged, rows_of

_PAGE_NUMBER = re.compile(
    r"(?i)\W*(?:page |seite |第 ?)?(?:\d{1,4}|[ivx]{1,6})(?: ?(?:of|von|/|页\W*共) ?\d+)? ?页?\W*"
)
_IMPRINT = re.compile(r"(?i)\bdownload(?:ed (?:from|on)| date)|^©|^copyright\b|\bwww\.|https?://|\bdoi\b")
_FEW_PAGES = 3
_MAX_NUMBERS = 20  # in a row


class _Edge(NamedTuple):
    """A row near the top or bottom of a page."""

    row: list[Run]
    text: str
    distance: float  # from the edge, as a share of the page's height
    is_apart: bool  # with the rows outside it, it stands clear of the rest


def strip_margins(pages: Sequence[tuple[list[Run], float]], body_size: float) -> Iterator[list[Run]]:
    """Remove headers and footers from the pages, each of which is given with its height. They are recognised by
    repeating on other pages, apart from the page number. On a single page, position and size decide.
    """
    laid_out = ((rows_of(runs), height) for runs, height in pages)
    edges = [[list(_edges(rows, height, way)) for way in (1, -1)] for rows, height in laid_out]
    pages_with = Counter(
        key
        for page, sides in enumerate(edges)
        for key in {key for side in sides for edge in side for key in _keys(edge, page)}
    )
    numbered = Counter(
        round(edge.row[0].baseline / 4) for sides in edges for side in sides for edge in side[:1] if _has_number(edge)
    )

    def is_furniture(edge: _Edge, page: int) -> bool:
        size, repeats = max(run.size for run in edge.row), max(pages_with[key] for key in _keys(edge, page))
        if any(run.grid for run in edge.row):
            return False
        if _PAGE_NUMBER.fullmatch(edge.text):
            return (edge.is_apart or edge.distance < 0.1 or edge.text == str(page + 1)) and size < 1.5 * body_size
        if len(pages) > 1 and repeats >= min(3, len(pages)) and (edge.is_apart or edge.distance < 0.1):
            return size < 1.25 * body_size or repeats > len(pages) / 2
        if not edge.is_apart or size > max(1.1 * body_size, 10):
            return False
        if len(pages) >= _FEW_PAGES:
            return _has_number(edge) and numbered[round(edge.row[0].baseline / 4)] >= max(2, len(pages) / 4)
        return _has_number(edge) or bool(_IMPRINT.search(edge.text)) or (edge.distance < 0.06 and size < body_size)

    for page, ((runs, _), sides) in enumerate(zip(pages, edges, strict=True)):
        dropped = {id(run) for side in sides for edge in side if is_furniture(edge, page) for run in edge.row}
        yield [run for run in runs if id(run) not in dropped]


def _edges(rows: list[list[Run]], height: float, way: int) -> Iterator[_Edge]:
    lines = [(row, merged(row)) for row in (rows[:5] if way > 0 else rows[:-6:-1])]
    gaps = [way * (b.baseline - a.baseline) > 1.7 * min(a.size, b.size) for (_, a), (_, b) in pairwise(lines[:4])]
    for place, (row, line) in enumerate(lines[:3]):
        if _is_table(lines[place : place + 3]):
            return
        distance = line.baseline / height if way > 0 else 1 - line.baseline / height
        if distance < 0.13 or (not place and (distance < 0.2 or line.text.isdecimal())):
            is_apart = any(gaps[place : place + 1 + (distance < 0.06)])
            yield _Edge(row, line.text, distance, is_apart)


def _is_table(lines: list[tuple[list[Run], Run]]) -> bool:
    """Three evenly spaced rows of as many cells."""
    if len(lines) < 3 or not 1 < len(lines[0][0]) == len(lines[1][0]) == len(lines[2][0]):
        return False
    first, second, third = (line for _, line in lines)
    return abs(first.baseline - 2 * second.baseline + third.baseline) < 0.3 * second.size


def _keys(edge: _Edge, page: int) -> Iterator[tuple[str, int]]:
    """As it stands, and with each number taken for the page's. "Theorem 7" is then no repeat of "Theorem 2"."""
    text, height = edge.text, round(edge.distance * 50)
    numbers = islice(re.finditer(r"\d{1,9}", text), _MAX_NUMBERS)
    for form in (text, *(f"{text[: one.start()]}<{int(one[0]) - page}>{text[one.end() :]}" for one in numbers)):
        yield "".join(form.split()), height


def _has_number(edge: _Edge) -> bool:
    """At one end, and set apart from the rest of a row that is no row of figures."""
    ends = sum(run.text.isdecimal() and len(run.text) < 5 for run in (edge.row[0], edge.row[-1]))
    return len(edge.row) in (2, 3) and ends == 1 and edge.distance < 0.13
