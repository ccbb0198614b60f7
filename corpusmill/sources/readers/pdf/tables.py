"""Finds the tables in a column: rows of runs that leave the same gaps open."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median_high

from corpusmill.core.text.holes import HOLE
from corpusmill.sources.joining import join_lines
from corpusmill.sources.readers.pdf.runs import CAPTION, FIGURE, Grid, Rows, Rule, Run, merged

_PREFIX = re.compile(r"[$€£¥•◦▪■●·*–-]|\[\w{1,8}\]|\(?\w{1,2}\)|\d{1,2}\.")  # belongs to the run after it
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3} \d{3}(?!\d|,\d{3})")  # may be one figure
_FORMULA = re.compile("[=∑∫∈≤≥⊆⊂→⇒⇔∀∃∩∪∂\ufffd\uf8e0-\uf8ff]|√.")


def find_tables(rows: Rows, rules: list[Rule]) -> Iterator[Run | Grid]:
    """Each row as a line of text, or several as a table."""
    for is_boxed, group in groupby(rows, lambda row: any(run.grid for run in row)):
        if is_boxed:
            yield from (run.grid or run for row in group for run in row)
        else:
            yield from _open_tables([_attach_prefixes(row) for row in group], rules)


def _open_tables(rows: Rows, rules: list[Rule]) -> Iterator[Run | Grid]:
    start = 0
    while start < len(rows):
        first = start + _is_spanning_header(rows[start], rows[start + 1 : start + 2])
        end = _table_end(rows, first) if len(rows[first]) > 1 else start + 1
        if end - start > 1 and (grid := _grid(rows[start:end], rules)):
            yield grid
        else:
            yield from map(merged, rows[start:end])
        start = end


def _attach_prefixes(row: list[Run]) -> list[Run]:
    runs = row[:1]
    for run in row[1:]:
        last = runs[-1]
        is_prefix = last.text in "$€£¥" or (len(row) == 2 and _PREFIX.fullmatch(last.text))
        runs[-1:] = [merged([last, run])] if is_prefix or run.left - last.right < 0.5 * run.size else [last, run]
    return runs


def _is_spanning_header(row: list[Run], below: Rows) -> bool:
    """One short run that stands over a table's later columns, and is not centred like a caption."""
    if len(row) > 1 or not below or len(below[0]) < 2 or CAPTION.match(row[0].text) or row[0].text == HOLE:
        return False
    [run], [cells] = row, below
    is_close = cells[0].baseline - run.baseline < 2.2 * run.size or (
        cells[-1].baseline - run.baseline < 6 * run.size and run.bold
    )
    return is_close and cells[0].right < run.left and run.right < cells[-1].right and len(run.text) < 40


def _table_end(rows: Rows, start: int) -> int:
    """A table continues across a few rows of one short run, such as a subheading or the second line of a cell."""
    left, right, end = rows[start][0].left, rows[start][-1].right, start + 1
    for place in range(start + 1, len(rows)):
        first = rows[place][0]
        if (
            first.baseline - rows[place - 1][0].baseline > 4.5 * first.size
            or place - end > 4
            or CAPTION.match(first.text)
            or first.text == HOLE
        ):
            break
        if len(rows[place]) > 1:
            left, right, end = min(left, first.left), max(right, rows[place][-1].right), place + 1
        elif first.width > 0.7 * (right - left):
            break
    return end


def _grid(rows: Rows, rules: list[Rule]) -> Grid | None:
    full = [row for row in rows if len(row) > 1]
    cells = [run for row in full for run in row]
    if len(cells) < 6 or sum(bool(_FORMULA.search(run.text)) for run in cells) > len(cells) / 5:
        return None
    if all(run.is_code for run in cells) or not _line_up(full):
        return None
    usual = median_high(map(len, full))
    columns = _columns([row for row in full if len(row) >= usual])
    if len(columns) < max(2, 0.7 * usual):
        return None
    borders = [(before[1] + after[0]) / 2 for before, after in pairwise(columns)]

    def column_of(run: Run) -> int:
        """The first that it overlaps, or else the nearest."""
        first = bisect(borders, run.left)
        is_past = first + 1 < len(columns) and run.left > columns[first][1] and run.right > columns[first + 1][0]
        return first + is_past

    grid = []
    for group in _logical_rows(rows, rules):
        texts: list[list[str]] = [[] for _ in columns]
        for run in (run for row in group for run in row):
            for place, cell in enumerate(_cells(run, columns), column_of(run)):
                texts[place].append(cell)
        grid.append([join_lines(lines) for lines in texts])
    if len(rows[0]) <= len(columns) / 2 and len(grid) > 2:
        _spread_header(grid[0], rows[0], columns)
    return grid


def _cells(run: Run, columns: list[tuple[float, float]]) -> list[str]:
    """Wide figures can come as close as words. They go to the columns that they cover, or their row is left out."""
    words = run.text.split(" ")
    if len(words) < 2 or not all(map(FIGURE.fullmatch, words[-2:])):
        return [run.text]
    covered = sum(run.left < right and left < run.right for left, right in columns)
    if covered < 2:
        return [run.text]
    if covered == len(words) and not _THOUSANDS.search(run.text):
        return words
    return [HOLE] if all(map(FIGURE.fullmatch, words)) else [run.text]


def _line_up(rows: Rows) -> bool:
    """Cells share their left edge, middle or right edge with another row. The loose words of justified text do not."""

    def edges(run: Run, is_last: bool) -> list[tuple[int, int]]:
        places = [run.left, (run.left + run.right) / 2, *([] if is_last and run.text[0].islower() else [run.right])]
        return [(kind, round(place / 2)) for kind, place in enumerate(places)]

    cells = [edges(run, run is row[-1]) for row in rows for run in row[1:]]
    seen = Counter(edge for cell in cells for edge in cell)
    shared = sum(
        any(seen[kind, at - 1] + seen[kind, at] + seen[kind, at + 1] > 1 for kind, at in cell) for cell in cells
    )
    return shared > 0.6 * len(cells)


def _columns(rows: Rows) -> list[tuple[float, float]]:
    """The stretches that text covers. In a long table, a few runs may cross a gap."""
    edges = sorted(edge for row in rows for run in row for edge in ((run.left, 1), (run.right, -1)))
    columns, depth, start, crossing = [], 0, 0.0, len(rows) // 10
    for place, change in edges:
        depth += change
        if change > 0 and depth == crossing + 1:
            start = place
        elif change < 0 and depth == crossing:
            columns.append((start, place))
    return columns


def _logical_rows(rows: Rows, rules: list[Rule]) -> list[Rows]:
    """A cell may take several lines. Ruled lines tell which; without them, a line that starts in lower case does."""
    if len({len(row) for row in rows}) > 1:
        top, bottom, left = rows[0][0].baseline, rows[-1][0].baseline, min(row[0].left for row in rows)
        heights = sorted(rule.place for rule in rules if top < rule.place < bottom and rule.start < left + 5 < rule.end)
        groups = [list(group) for _, group in groupby(rows, lambda row: bisect(heights, row[0].baseline - 2))]
        # Lines that only set off the header or a section leave several full rows between them.
        usual = max(2, median_high(map(len, rows)))
        if len(groups) > 2 and all(sum(len(row) >= usual for row in group) <= 2 for group in groups[1:]):
            return [part for group in groups for part in _parted_at_figures(group)]
    groups = [rows[:1]]
    for before, row in pairwise(rows):
        is_close = row[0].baseline - before[0].baseline < 1.35 * row[0].size
        if is_close and len(row) < len(groups[-1][0]) and all(run.text[0].islower() for run in row):
            groups[-1].append(row)
        else:
            groups.append([row])
    return groups


def _parted_at_figures(rows: Rows) -> list[Rows]:
    """A figure below another is in a row of its own, though no line is ruled between them."""
    groups: list[Rows] = []
    above: list[Run] = []
    for row in rows:
        figures = [run for run in row if FIGURE.fullmatch(run.text)]
        is_stacked = any(run.left < other.right and other.left < run.right for run in figures for other in above)
        if not groups or (is_stacked and len(row) > 1):
            groups.append([])
            above = []
        groups[-1].append(row)
        above += figures
    return groups


def _spread_header(header: list[str], runs: list[Run], columns: list[tuple[float, float]]) -> None:
    """Markdown has no spans, so a heading that is centred over several columns is repeated in each."""
    centres = [(run.left + run.right) / 2 for run in runs]
    limits = [columns[0][1], *((first + second) / 2 for first, second in pairwise(centres)), float("inf")]
    for run, centre, (low, high) in zip(runs, centres, pairwise(limits), strict=True):
        inside = [place for place, (left, right) in enumerate(columns) if low < (left + right) / 2 < high]
        spans = [inside[start:end] for start in range(min(4, len(inside))) for end in range(start + 2, len(inside) + 1)]
        centred = [
            span for span in spans if abs((columns[span[0]][0] + columns[span[-1]][1]) / 2 - centre) < 1.2 * run.size
        ]
        for place in max(centred, key=len, default=[]):
            header[place] = header[place] or run.text
