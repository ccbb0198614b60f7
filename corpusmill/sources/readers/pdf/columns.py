"""Reading order: cuts a page into columns wherever text runs on both sides of an empty gutter."""

from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from corpusmill.sources.joining import WIDE
from corpusmill.sources.readers.pdf.runs import Rows, Run, rows_of

_LONG = 10  # font sizes; a line of a column is wider, and most cells of a table are narrower
_MAX_DEPTH = 4


def columns_of(runs: list[Run], depth: int = 0) -> Iterator[Rows]:
    """The parts of a page in reading order, each a single column."""
    rows = rows_of(runs)
    cuts = [(gutter, _bands(rows, gutter)) for gutter in _distinct(runs, _gutters(runs))] if depth < _MAX_DEPTH else []
    gutter, bands = max(cuts, key=lambda cut: sum(len(band) for is_cut, band in cut[1] if is_cut), default=(0, []))
    if not any(is_cut for is_cut, _ in bands):
        yield from [rows] if rows else []
        return
    for is_cut, group in groupby(bands, lambda band: band[0]):
        members = [run for _, band in group for row in band for run in row]
        for side in _sides(members, gutter) if is_cut else [members]:
            yield from columns_of(side, depth + 1)


def _gutters(runs: list[Run]) -> list[int]:
    """Just left of where long lines start (a quotation mark may hang out), and just right of where they end."""
    if not (long := [run for run in runs if run.width > _LONG * run.size]):
        return []
    first_end, last_start = min(run.right for run in runs), max(run.left for run in runs)
    edges = Counter(round(run.left) - 5 for run in long) + Counter(round(run.right) + 3 for run in long)
    return [edge for edge, _ in edges.most_common() if first_end < edge < last_start][:8]


def _distinct(runs: list[Run], gutters: list[int]) -> list[int]:
    """One of those that have the same runs on each side."""
    lefts, rights = sorted(run.left for run in runs), sorted(run.right for run in runs)
    first: dict[tuple[int, int], int] = {}
    for gutter in gutters:
        first.setdefault((bisect_left(lefts, gutter), bisect(rights, gutter)), gutter)
    return list(first.values())


def _sides(runs: list[Run], gutter: float) -> tuple[list[Run], list[Run]]:
    return [run for run in runs if run.left < gutter], [run for run in runs if run.left >= gutter]


def _bands(rows: Rows, gutter: float) -> list[tuple[bool, Rows]]:
    """Ranges of rows, each with whether the gutter splits it into two columns."""
    bands = []
    crossed = {id(row) for row in rows for run in row if run.left < gutter < run.right}
    for is_crossed, group in groupby(rows, lambda row: id(row) in crossed):
        band = list(group)
        may_be_cut = not is_crossed and len(band) > 1
        bands.append((may_be_cut and _are_columns(*_sides([run for row in band for run in row], gutter)), band))
    return bands


def _are_columns(left: list[Run], right: list[Run]) -> bool:
    """Tell columns of text from the cells of a table, which are also side by side."""
    if not left or not right or sum(run.right - run.left > _LONG * run.size / 2 for run in left + right) < 2:
        return False
    flowing = sorted([_flow(left), _flow(right)])
    if flowing[0] >= 1 and flowing[1] >= 2:
        return True
    if all(sum(run.width > 1.5 * _LONG * run.size for run in side) >= max(4, len(side) / 2) for side in (left, right)):
        return True
    fewer, more = sorted([{round(run.baseline / 2) for run in side} for side in (left, right)], key=len)
    return flowing[1] >= 3 and len(fewer & more) < 0.7 * len(fewer)


def _flow(side: list[Run]) -> int:
    """How many lines fill the side and go on in the next one."""
    width = max([run.right for run in side]) - min([run.left for run in side])
    if width < _LONG * min([run.size for run in side]):
        return 0
    return sum(
        line[-1].right - line[0].left > max(0.7 * width, _LONG * line[0].size)
        and len(line) <= 2
        and following[0].baseline - line[0].baseline < 2.2 * line[0].size
        and (following[0].text[0].islower() or bool(WIDE.match(following[0].text) and WIDE.match(line[-1].text[-1])))
        for line, following in pairwise(rows_of(side))
    )
