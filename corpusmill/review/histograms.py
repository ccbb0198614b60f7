"""Histograms of stored signals, in two passes: the first finds each signal's range, and the second fills the bins.

Verdicts do not affect the range, so the plots of two builds can be compared.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.blocks import Frames, aligned_blocks, fold, sums
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.review.thresholds import Threshold

Numbers = NDArray[np.integer | np.floating]

_TAIL = 0.005  # the share at each end that may lie beyond the axis
_WIDE = 50  # the ratio of highest to lowest from which the scale is logarithmic
_FINEST_STEP = 1e-6

Judged = Mapping[str, frozenset[str]]  # for each signal, its sources


@dataclass(frozen=True)
class Histogram:
    """Equal bins from `low` to `high`. With `logarithmic`, these two are powers of ten."""

    low: float
    high: float
    logarithmic: bool
    whole: bool  # each bin holds the same number of whole numbers
    kept: list[int]
    dropped: list[int]
    below: tuple[int, int] = (0, 0)  # the kept and the dropped values that no bin holds
    above: tuple[int, int] = (0, 0)

    def position(self, value: float) -> float:
        """From 0 at `low` to 1 at `high`."""
        scaled = np.log10(max(value, 1)) if self.logarithmic else value
        return float(np.clip((scaled - self.low) / (self.high - self.low), 0, 1))

    def value(self, position: float) -> float:
        scaled = self.low + position * (self.high - self.low)
        return 10**scaled if self.logarithmic else scaled

    def edges(self) -> NDArray[np.float64]:
        """Where each bin starts, and where the last ends. They are rounded, so that they can be shown in full."""
        even = np.linspace(self.low, self.high, len(self.kept) + 1)
        if self.logarithmic:
            return np.array([float(f"{10**power:.3g}") if power else 0 for power in even])
        return even.round(9)

    def count(self, values: Numbers, kept: NDArray[np.bool_], times: Numbers | None = None) -> Numbers:
        """The dropped and the kept values: below the axis, in each bin in turn, and above it."""
        return np.bincount(self.places(values) * 2 + kept, times, len(self.kept) * 2 + 4).astype(np.int64)

    def places(self, values: Numbers) -> NDArray[np.intp]:
        """0 for a value below the axis, and then the number of its bin, from 1."""
        bins, scaled = len(self.kept), values.astype(np.float64)
        if self.logarithmic:
            scaled = np.log10(np.maximum(scaled, 1))
        # As in a rule, a stored 0.3 is the nearest Float32 and equals an edge of 0.3.
        edges: NDArray[np.floating] = self.edges().astype(np.float32) if values.dtype == np.float32 else self.edges()
        if not self.whole:
            edges[-1] = np.nextafter(edges[-1], edges.dtype.type(np.inf))
        nearest = np.clip((scaled - self.low) * (bins / (self.high - self.low)) + 0.5, 0, bins).astype(np.intp)
        return np.asarray(nearest + (values >= edges[nearest]))

    def filled(self, counts: Numbers) -> Self:
        kept, dropped = counts[1::2].tolist(), counts[::2].tolist()
        below, above = (kept[0], dropped[0]), (kept[-1], dropped[-1])
        return replace(self, kept=kept[1:-1], dropped=dropped[1:-1], below=below, above=above)


def spread(values: Numbers) -> pl.DataFrame:
    """The `low`, `high` and number of `documents` of each `group` of values that agree in their first eight bits."""
    ordered = np.sort(values)
    groups = ordered.astype(np.float32).view(np.int32) >> 16
    ends = np.append(np.flatnonzero(groups[1:] != groups[:-1]) + 1, len(groups))
    starts = np.append(0, ends[:-1])
    low, high = ordered[starts].astype(np.float64), ordered[ends - 1].astype(np.float64)
    return pl.DataFrame({"group": groups[starts], "low": low, "high": high, "documents": ends - starts})


def empty_histogram(groups: pl.DataFrame, integers: bool, bins: int, showing: Sequence[float] = ()) -> Histogram:
    """Choose bins from a `spread`. The range omits both tails, but includes the limits in `showing`."""
    groups = groups.sort("low")
    ends = groups["documents"].cum_sum()
    tail = int(ends[-1] * _TAIL)
    first, last = (ends.search_sorted(rank, side="right") for rank in (tail, ends[-1] - 1 - tail))
    # Some room past each limit shows what fails it.
    least, most = groups["low"][0], groups["high"][-1]
    room = [min(max(limit * factor, least), most) for limit in showing for factor in (0.75, 1.3)]
    low, high = min([groups["low"][first], *showing, *room]), max([groups["high"][last], *showing, *room])
    whole = integers and high - low < bins * 4
    if logarithmic := low >= 0 and high > _WIDE * max(low, 1) and not whole:
        low, high = np.floor(np.log10(max(low, 1)) * 2) / 2, np.ceil(np.log10(high) * 2) / 2
    elif whole:
        width = int((high - low) // bins + 1)  # so that every bin holds as many whole numbers
        low = np.floor(low)
        bins = max(int((high - low) // width + 1), 4)
        high = low + bins * width
    else:
        step = max(10 ** np.floor(np.log10((high - low) / 2 or 1)), _FINEST_STEP)
        low, high = np.floor(low / step) * step, (np.floor(high / step - 1e-9) + 1) * step
        high = max(high, low + step)
    return Histogram(round(float(low), 9), round(float(high), 9), logarithmic, whole, [0] * bins, [0] * bins)


def tallied_histogram(values: pl.Series, documents: pl.Series, bins: int) -> Histogram:
    """A histogram of whole numbers, where `documents` says how often each value occurs."""
    groups = pl.DataFrame({"low": values, "high": values, "documents": documents})
    empty = empty_histogram(groups, True, bins)
    return empty.filled(empty.count(values.to_numpy(), np.ones(len(values), bool), documents.to_numpy()))


def at_ranks(values: pl.Series, documents: pl.Series, *ranks: int) -> list[int]:
    """The values at these ranks, counted from 0. `values` is sorted, and `documents` says how often each occurs."""
    return [values[documents.cum_sum().search_sorted(rank, side="right")] for rank in ranks]


def plot_rows(name: str, counts: Histogram) -> Iterator[dict[str, object]]:
    """The corners of a step line, for `dvc plots`."""
    label = f"{name} (log10)" if counts.logarithmic else name
    heights = [*counts.kept, counts.kept[-1]]
    for index, height in enumerate(heights):
        if index in (0, len(counts.kept)) or height != heights[index - 1]:
            value = counts.low + (counts.high - counts.low) * index / len(counts.kept)
            yield {"signal": label, "value": round(value, 6), "kept": height}


def signal_histograms(
    shuffle: Shuffle,
    ledger: Shards,
    tables: Sequence[Shards],
    bounds: Mapping[str, Sequence[Threshold]],
    bins: int,
    show_limits: bool = False,
    unlimited: Judged | None = None,
) -> dict[str, Histogram]:
    """A histogram of each column that `bounds` names and that has values, over the sources that its rules apply to.

    `unlimited` has the sources of the columns whose rules are off.
    """
    types: dict[str, pl.DataType] = {}
    columns = [ledger.only("source", "bytes", "stage")]
    for table in tables:
        if own := {name: dtype for name, dtype in table.scan().collect_schema().items() if name in bounds}:
            types |= own
            columns.append(table.only(*own))
    judged = {name: frozenset(source for bound in bounds[name] for source in bound.sources) for name in types}
    judged |= {name: sources for name, sources in (unlimited or {}).items() if name in types}
    blocks = aligned_blocks(*columns)

    spreads = fold(shuffle, _find_ranges, blocks, reducers={"spreads": _merged}, judged=judged)["spreads"]
    by_signal = spreads.partition_by("signal", as_dict=True)
    empty = {
        name: empty_histogram(
            by_signal[name,], not dtype.is_float(), bins, [bound.limit for bound in bounds[name] if show_limits]
        )
        for name, dtype in types.items()
        if (name,) in by_signal
    }
    reducers = {"bins": sums("documents")}
    counts = fold(shuffle, _fill_bins, blocks, reducers=reducers, judged=judged, empty=empty)["bins"]
    return {name: found.filled(counts.filter(signal=name)["documents"].to_numpy()) for name, found in empty.items()}


def _values(block: pl.DataFrame, judged: Judged) -> Iterator[tuple[str, Numbers, NDArray[np.bool_]]]:
    """Each signal's values in a block, and which of those are kept."""
    kept, has_text = block["stage"].is_null().to_numpy(), (block["bytes"] > 0).to_numpy()
    of_sources = {
        sources: has_text & block["source"].is_in(list(sources)).to_numpy() for sources in set(judged.values())
    }
    for column in (column for column in map(block.get_column, judged) if column.null_count() < len(column)):
        values = column.to_numpy()  # a null becomes NaN
        if (chosen := of_sources[judged[column.name]] & np.isfinite(values)).all():
            yield column.name, values, kept
        elif chosen.any():
            yield column.name, values[chosen], kept[chosen]


def _find_ranges(block: pl.DataFrame, judged: Judged) -> Frames:
    found = {name: spread(values) for name, values, _ in _values(block, judged)}
    return {"spreads": _stacked(found, spread(np.zeros(1)))}


def _merged(spreads: pl.DataFrame) -> pl.DataFrame:
    return spreads.group_by("signal", "group").agg(pl.min("low"), pl.max("high"), pl.sum("documents"))


def _fill_bins(block: pl.DataFrame, judged: Judged, empty: Mapping[str, Histogram]) -> Frames:
    def numbered(counts: Numbers) -> pl.DataFrame:
        return pl.DataFrame({"place": np.arange(len(counts)), "documents": counts})

    found = {name: numbered(empty[name].count(values, kept)) for name, values, kept in _values(block, judged)}
    return {"bins": _stacked(found, numbered(np.zeros(0, np.int64)))}


def _stacked(by_signal: Mapping[str, pl.DataFrame], example: pl.DataFrame) -> pl.DataFrame:
    names = pl.Series("signal", list(by_signal), pl.String)
    places = np.repeat(np.arange(len(names)), [frame.height for frame in by_signal.values()])
    return pl.concat([example.clear(), *by_signal.values()]).insert_column(0, names[places])
