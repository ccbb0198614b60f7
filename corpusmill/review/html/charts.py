"""Lays out charts, in shares of their width and height. charts.jinja draws them as SVG and HTML."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, sqrt

from corpusmill.review.display import amount, percent
from corpusmill.review.histograms import Histogram

Tick = tuple[float, str]


@dataclass(frozen=True)
class Bar:
    label: str
    length: float
    figure: str
    detail: str = ""
    lost: float = 0  # a further length, in the colour of what was dropped
    mark: float | None = None
    address: str | None = None  # that its label links to


@dataclass(frozen=True)
class Column:
    covers: str  # the range of values
    kept: int
    dropped: int
    height: float


@dataclass(frozen=True)
class Columns:
    columns: Sequence[Column]  # the first and the last hold what lies beyond the axis
    ticks: Sequence[Tick]
    limits: Mapping[str, list[float]]  # their places by test; the first of each judges most documents


@dataclass(frozen=True)
class Lines:
    series: Sequence[tuple[str, Sequence[tuple[float, float]]]]
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    mark: float | None = None
    dots: bool = False


def ranking(
    sizes: Sequence[tuple[str, int]], total: int, most: int = 10, of: tuple[int, int] | None = None
) -> list[Bar]:
    """A bar for each of the first `sizes`, which are sorted from largest, and one line for the rest.

    If `sizes` is only the top of a longer list, `of` is the length and the sum of that list.
    """
    count, whole = of or (len(sizes), sum(size for _, size in sizes))
    longest = max((size for _, size in sizes), default=0) or 1
    bars = [Bar(name, size / longest, percent(size, total), amount(size)) for name, size in sizes[:most]]
    if rest := whole - sum(size for _, size in sizes[:most]):
        bars.append(Bar(f"{count - most:,} more", 0, percent(rest, total), amount(rest)))
    return bars


def columns(
    counts: Histogram,
    bounds: Sequence[tuple[str, float]] = (),
    label: Callable[[float], str] = "{:,.9g}".format,
    roots: bool = False,
) -> Columns:
    """With `roots`, heights are square roots: a threshold cuts a thin tail, which would otherwise not be seen."""
    edges, bins = counts.edges().tolist(), len(counts.kept)
    if counts.whole:
        ranges = [" to ".join(dict.fromkeys([label(low), label(high - 1)])) for low, high in pairwise(edges)]
    else:
        ranges = [f"{label(low)} to {'' if high == edges[-1] else '<'}{label(high)}" for low, high in pairwise(edges)]
    ranges = [f"under {label(edges[0])}", *ranges, f"over {label(edges[-1] - counts.whole)}"]
    sizes = [counts.below, *zip(counts.kept, counts.dropped, strict=True), counts.above]
    tallest, drawn = max(map(sum, sizes)) or 1, []
    for values, (kept, dropped) in zip(ranges, sizes, strict=True):
        height = (kept + dropped) / tallest
        drawn.append(Column(values, kept, dropped, height and max(sqrt(height) if roots else height, 0.015)))
    if counts.logarithmic:
        step = ceil((counts.high - counts.low) / 4)
        powers = range(ceil(counts.low), floor(counts.high) + 1, step)
        ticks = [(counts.position(10**power), amount(10**power)) for power in powers]
    elif counts.whole:
        ticks = [((index + 0.5) / bins, label(edges[index])) for index in range(0, bins, ceil(bins / 6))]
    else:
        ticks = [(place, label(round(counts.value(place), 9))) for place in (0, 0.5, 1)]
    # A whole number fills its bin, so the line for a maximum goes at the end of that bin.
    limits: dict[str, list[float]] = {}
    for test, limit in bounds:
        limits.setdefault(test, []).append(counts.position(limit + (counts.whole and test == "most")))
    return Columns(drawn, ticks, limits)
