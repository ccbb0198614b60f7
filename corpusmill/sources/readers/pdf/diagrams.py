"""Finds the labels of diagrams and charts, which say nothing without the drawing."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from corpusmill.sources.readers.pdf.runs import CAPTION, Rows, Run, Shape, count_words, runs_on
from corpusmill.sources.readers.pdf.tables import find_tables

_CAPTION = re.compile(rf"{CAPTION.pattern}|\w{{3,}}\.? \d+(?:\.\d+)*: |\([a-z]\) \S")
_NEAR = 12  # points between a drawing and its labels
_FIGURE_CAPTION = re.compile(r"(?:Fig|FIG|Abb|[图圖図]|Рис)\w*\.? ?\d")
_PROSE = 6  # words in a run


def strip_labels(rows: Rows, shapes: list[Shape]) -> tuple[Rows, int]:
    """The rows of a column without those that only label a drawing, and the number of such drawings."""
    left, right = min(row[0].left for row in rows), max(row[-1].right for row in rows)
    shapes = [shape for shape in shapes if left - _NEAR < shape.right and shape.left < right + _NEAR]
    if not shapes or not (_drawings(shapes) or any(_FIGURE_CAPTION.match(row[0].text) for row in rows)):
        return rows, 0
    prose, count = _prose(rows), 0
    shapes = [shape for shape in shapes if not _is_frame(shape, prose)]
    figures = list(_figures(prose, shapes))
    kept = {id(run) for run in prose if not (run.grid and any(_is_near(run, figure) for figure in figures))}
    for drawing in figures + _drawings(shapes):
        inside = [row for row in rows if all(_is_near(run, drawing) for run in row)]
        labels = [row for row in inside if kept.isdisjoint(map(id, row))]
        if len(labels) > 0.6 * len(inside) and (drawing in figures or _are_scattered(labels)):
            # Two or three runs beside one of prose may be the rest of its line.
            taken = {id(run) for row in labels + [row for row in inside if len(row) > 3] for run in row} - kept
            rows = [rest for row in rows if (rest := [run for run in row if id(run) not in taken])]
            count += 1
    return rows, count


def has_prose(runs: list[Run]) -> bool:
    return any(count_words(run.text) >= _PROSE or CAPTION.match(run.text) for run in runs)


def _drawings(shapes: list[Shape]) -> list[Shape]:
    """The bounds of each group of shapes at about one height. One shape alone is an ornament."""
    groups: list[Shape] = []
    for shape in sorted(shape for shape in shapes if shape.parts):
        if groups and shape.top < (last := groups[-1]).bottom + _NEAR:
            sides = min(last.left, shape.left), max(last.right, shape.right)
            groups[-1] = Shape(last.top, max(last.bottom, shape.bottom), *sides, last.parts + shape.parts)
        else:
            groups.append(shape)
    return [group for group in groups if group.parts > 1]


def _figures(prose: list[Run], shapes: list[Shape]) -> Iterator[Shape]:
    """All from a figure's caption up to its highest shape, but below any prose. Even a table there is a picture."""
    for caption in (run for run in prose if _FIGURE_CAPTION.match(run.text)):
        bottom = caption.baseline - caption.size
        top = max((run.baseline for run in prose if run.baseline < bottom and not run.grid), default=0)
        if inside := [shape for shape in shapes if top < (shape.top + shape.bottom) / 2 < bottom]:
            yield Shape(max(top + _NEAR, min(inside).top - 2 * _NEAR), bottom - _NEAR, -math.inf, math.inf, 1)


def _is_near(run: Run, drawing: Shape) -> bool:
    return (
        drawing.top - _NEAR < run.baseline < drawing.bottom + _NEAR + run.size / 2
        and drawing.left - 2 * _NEAR < run.right
        and run.left < drawing.right + 2 * _NEAR
    )


def _prose(rows: Rows) -> list[Run]:
    """Sentences, captions and boxed tables, and the headings at their margin."""
    prose: list[Run] = []
    above: list[Run] = []
    for row in rows:
        above = [
            run
            for run in row
            if run.grid
            or (words := count_words(run.text)) >= _PROSE
            or (words and run.width > 20 * run.size)
            or (words > 1 and run.text.endswith((".", ":", "。", "：")))
            or _CAPTION.match(run.text)
            or any(runs_on(line, run) for line in above)
        ]
        prose += above
    margin = min((run.left for run in prose), default=0)
    return prose + [row[0] for row in rows if len(row) == 1 and row[0].left < margin + 2 and count_words(row[0].text)]


def _is_frame(shape: Shape, prose: list[Run]) -> bool:
    return shape.parts <= 1 and any(
        shape.top < run.baseline < shape.bottom and shape.left < run.left and run.right < shape.right for run in prose
    )


def _are_scattered(rows: Rows) -> bool:
    """The rows of a list start at one margin, and a table has most of its cells filled."""
    if sum(map(len, rows)) < 3:
        return False
    margins = Counter(round(row[0].left / 3) for row in rows if count_words(row[0].text))
    if max(margins.values(), default=0) > max(1, 0.5 * len(rows)):
        return False
    grids = [[cell for row in grid for cell in row] for grid in find_tables(rows, []) if not isinstance(grid, Run)]
    return not any(sum(map(bool, cells)) > 0.7 * len(cells) for cells in grids)
