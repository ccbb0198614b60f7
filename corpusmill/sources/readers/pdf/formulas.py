"""Finds displayed formulas that take more than one line: fractions, sums with limits, matrices and cases."""

import math
import re
from collections.abc import Iterator

from corpusmill.core.text.holes import HOLE
from corpusmill.sources.readers.pdf.characters import LARGE_FONT
from corpusmill.sources.readers.pdf.runs import Rows, Rule, Run, count_words, runs_on

_SIGN = re.compile("[=≈≠≡≤≥∝∈⊆⊂→↦⇒⇔∑∏∫∮⋃⋂∂]|√(?=.)")  # alone, √ is a tick
_LARGE_OPERATOR = re.compile(r"[∑∏∫∮⋃⋂]|\b(?:lim|max|min|sup|inf)\b")
_TALL_BRACKET = re.compile("[\u239b-\u23b3]")
_MAX_RUNS = 200  # in a formula


def mark_formulas(rows: Rows, rules: list[Rule]) -> Rows:
    """The rows of a column, with a row of one `HOLE` in place of each such formula."""
    marked = list(rows)
    for start, end in reversed(list(_displays(rows, rules))):
        runs = [run for row in rows[start:end] for run in row]
        if len(runs) < _MAX_RUNS and (any(HOLE in run.text for run in runs) or _is_stacked(rows[start:end])):
            marked[start:end] = [[Run(HOLE, runs[0].left, runs[0].left, runs[0].baseline, runs[0].size)]]
    return marked


def _displays(rows: Rows, rules: list[Rule]) -> Iterator[tuple[int, int]]:
    """Ranges of rows that stand close together, have no prose, and include a mathematical sign."""
    signed = [place for place, row in enumerate(rows) if any(_SIGN.search(run.text) for run in row)]
    margin = min(row[0].left for row in rows) if signed else 0

    def is_formula(place: int) -> bool:
        row = rows[place]
        if any(run.grid or run.is_code or (run.bold and count_words(run.text)) for run in row):
            return False
        words = sum(count_words(run.text) for run in row)
        if words > 2 or (words and row[0].left < margin + 3 * row[0].size and not _SIGN.search(row[0].text[-1])):
            return _is_in_fraction(row, rules, rows[max(0, place - 2) : place + 3])
        return not (place and runs_on(rows[place - 1][0], row[0]))

    end = 0
    for place in signed:
        if place >= end and is_formula(place):
            start, floor, end = place, end, place + 1
            while start > floor and _are_close(rows[start - 1], rows[start]) and is_formula(start - 1):
                start -= 1
            while end < len(rows) and _are_close(rows[end - 1], rows[end]) and is_formula(end):
                end += 1
            yield start, end


def _are_close(above: list[Run], below: list[Run]) -> bool:
    gap = min(run.baseline for run in below) - max(run.baseline for run in above)
    sizes = [max(run.size for run in row) for row in (above, below)]
    is_limit = min(sizes) < 0.8 * max(sizes)  # as under an integral
    return gap < (2.2 if is_limit or above[-1].text[-1] == "=" else 1.4) * max(sizes)


def _is_in_fraction(row: list[Run], rules: list[Rule], around: Rows) -> bool:
    """Words count as part of a formula if they are over, under or just before a bar that follows a sign."""
    return any(
        -1 < bar.start - sign.right < sign.size
        and 0 < sign.baseline - bar.place < 0.5 * sign.size
        and all(
            (run is sign and count_words(run.text) < 4)
            or not count_words(run.text)
            or (bar.start - 2 < run.left and run.right < bar.end + 2 and abs(run.baseline - bar.place) < 1.3 * run.size)
            for run in row
        )
        for near in around
        for sign in near
        if _SIGN.match(sign.text[-1])
        for bar in rules
    )


def _is_stacked(rows: Rows) -> bool:
    """Equations on consecutive lines are not: each is a whole line below the last, and complete."""
    runs = [run for row in rows for run in row]
    if len(rows) > 1 and any(_TALL_BRACKET.search(run.text) or LARGE_FONT.search(run.font) for run in runs):
        return True
    for run in runs:
        for other in runs:
            drop, size = abs(other.baseline - run.baseline), max(run.size, other.size)
            gap = max(other.left - run.right, run.left - other.right)
            if drop < 0.4 * size or drop > 1.6 * size or gap > 2 * size:
                continue
            is_limit = gap < 0 and other.size < 0.85 * run.size and _LARGE_OPERATOR.search(run.text)
            # A complete equation that stands apart is a table's label for several rows.
            is_term = gap < 0 or _SIGN.match(run.text[-1]) or (gap < 0.5 * size and _SIGN.search(run.text))
            if is_limit or (drop < 0.85 * size and is_term):
                return True
    return any(_opens_matrix(above, row, below) for above, row, below in zip(rows, rows[1:], rows[2:], strict=False))


def _opens_matrix(above: list[Run], row: list[Run], below: list[Run]) -> bool:
    """As in `A =` with entries to its right, both above and below it."""
    before, sign, _ = row[0].text.partition("=")
    place = row[0].left + row[0].width * len(before) / len(row[0].text)
    limit = math.inf if row[0].text.endswith("=") else row[0].right
    return bool(sign) and all(
        place < other[0].left < limit and "=" not in other[0].text[:2] for other in (above, below)
    )
