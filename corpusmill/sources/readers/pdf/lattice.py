"""Tables whose cells are boxed in by ruled lines, as word processors draw them."""

from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter

from corpusmill.sources.joining import join_lines
from corpusmill.sources.readers.pdf.runs import FIGURE, Grid, Rule, Run, merged, rows_of

_PLACE = attrgetter("place")
_NEAR = 3  # points
_MAX_LINES = 15  # in a cell; a box with more holds a column of text


def box_tables(runs: list[Run], across: list[Rule], down: list[Rule]) -> list[Run]:
    """The runs, with those of each such table replaced by one that holds its grid."""
    for sides in _touching(down):
        top, bottom = sides[0].start, max(side.end for side in sides)
        xs = _distinct(side.place for side in sides)
        floors = [
            rule
            for rule in across
            if top - _NEAR < rule.place < bottom + _NEAR and rule.start < xs[-1] and rule.end > xs[0]
        ]
        if not floors:
            continue
        left, right = min(xs[0], *(rule.start for rule in floors)), max(xs[-1], *(rule.end for rule in floors))
        inside = [
            run
            for run in runs
            if top < run.baseline < bottom + _NEAR and left < run.left + _NEAR and run.right < right + _NEAR
        ]
        if grid := _grid(inside, floors, sides, _distinct([left, *xs, right])):
            taken = set(map(id, inside))
            runs = [*(run for run in runs if id(run) not in taken), Run("|", left, right, top + 5, 5, grid=grid)]
    return runs


def _touching(rules: list[Rule]) -> Iterator[list[Rule]]:
    group: list[Rule] = []
    end = 0.0
    for rule in sorted(rules):
        if group and rule.start > end + _NEAR:
            yield group
            group = []
        end = max(end, rule.end) if group else rule.end
        group.append(rule)
    yield from [group] if group else []


def _distinct(places: Iterable[float]) -> list[float]:
    kept: list[float] = []
    for place in sorted(places):
        kept += [place] if not kept or place > kept[-1] + _NEAR else []
    return kept


def _last_before(rules: list[Rule], place: float, along: float, default: float) -> float:
    """The place of the nearest line before a point that passes it. `rules` is sorted by place."""
    for index in reversed(range(bisect_left(rules, place, key=_PLACE))):
        if rules[index].start <= along <= rules[index].end:
            return rules[index].place
    return default


def _grid(runs: list[Run], floors: list[Rule], sides: list[Rule], xs: list[float]) -> Grid | None:
    ys = _distinct([sides[0].start, *(rule.place for rule in floors)])
    if len(xs) < 3 or len(ys) < 3 or len(runs) < 4:
        return None
    cells = defaultdict(list)
    floors, sides = sorted(floors, key=_PLACE), sorted(sides, key=_PLACE)
    for run in runs:  # a cell that spans several is known by the lines that really pass it
        x, y = (run.left + run.right) / 2, run.baseline - run.size / 3
        above, beside = _last_before(floors, y, x, ys[0]), _last_before(sides, x, y, xs[0])
        cells[bisect(ys, above), bisect(xs, beside)].append(run)
    lines = {place: [merged(row).text for row in rows_of(held)] for place, held in cells.items()}
    rows, columns = (sorted({place[axis] for place in cells}) for axis in (0, 1))
    # Several figures in a box are rows or columns that have no line between them; a sparse grid is a chart.
    crowded = sum(sum(bool(FIGURE.fullmatch(run.text)) for run in held) > 1 for held in cells.values())
    if min(len(rows), len(columns)) < 2 or crowded > (len(rows) > 3) or len(cells) < 0.4 * len(rows) * len(columns):
        return None
    if max(map(len, lines.values())) > _MAX_LINES:
        return None
    return [[join_lines(lines.get((row, column), [])) for column in columns] for row in rows]
