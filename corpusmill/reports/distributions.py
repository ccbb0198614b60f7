"""Histograms of the signals, for the kept and the dropped documents."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.rules import Rule
from corpusmill.filtering.policy import Policy

_TAIL = 0.005  # the share at each end that goes into the outer bins
_WIDE = 50  # the ratio of highest to lowest from which the scale is logarithmic

Groups = Sequence[tuple[str, str, int]]  # source, language, documents


@dataclass(frozen=True)
class Threshold:
    rule: str
    test: str
    limit: float
    documents: int  # that it judges
    sources: frozenset[str]


@dataclass(frozen=True)
class Histogram:
    """Equal bins from `low` to `high`. With `logarithmic`, these two are powers of ten."""

    low: float
    high: float
    logarithmic: bool
    whole: bool  # each bin holds the same number of whole numbers
    kept: list[int]
    dropped: list[int]

    def position(self, value: float) -> float:
        """From 0 at `low` to 1 at `high`."""
        scaled = np.log10(max(value, 1)) if self.logarithmic else value
        return float(np.clip((scaled - self.low) / (self.high - self.low), 0, 1))

    def value(self, position: float) -> float:
        scaled = self.low + position * (self.high - self.low)
        return 10**scaled if self.logarithmic else scaled


def thresholds(policy: Policy, groups: Groups, cutoffs: Sequence[Mapping[str, Any]]) -> dict[str, list[Threshold]]:
    """The bounds in force on each column, those that judge most documents first."""
    rules = policy.settings.rules
    cutoff = {(found["rule"], found["language"], found["setting"]): found["cutoff"] for found in cutoffs}
    documents, sources = Counter[tuple[str, float]](), defaultdict(set)
    for source, language, count in groups:
        for key, setting in policy.limits(language, source).items():
            if rules[key].test != "one_of":
                limit = setting if rules[key].unit == "value" else cutoff.get((key, language, setting))
                if limit is not None:
                    documents[key, limit] += count
                    sources[key, limit].add(source)
    by_column = defaultdict(list)
    for (key, limit), count in sorted(documents.items(), key=lambda item: (-item[1], item[0])):
        by_column[rules[key].column].append(
            Threshold(key, rules[key].test, limit, count, frozenset(sources[key, limit]))
        )
    return dict(by_column)


def screen_thresholds(ledger: pl.DataFrame, scores: pl.LazyFrame) -> dict[str, list[Threshold]]:
    """Those of `screen` that dropped something, each on the column that holds the values in its verdicts."""
    judged = ledger.select("stage", "reason", "value", "limit").hstack(scores.collect())
    found = {}
    for name in scores.collect_schema():
        drops = judged.filter(pl.col("value") == pl.col(name), stage="screen")
        limits = drops.select("reason", "limit", low=pl.col("value") < pl.col("limit")).unique().sort(pl.all())
        found[name] = [
            Threshold(f"screen.{rule}", "least" if low else "most", limit, judged[name].count(), frozenset())
            for rule, limit, low in limits.iter_rows()
        ]
    return found


def signal_names(rules: Mapping[str, Rule]) -> list[str]:
    return list(dict.fromkeys(rule.column for rule in rules.values() if rule.test != "one_of"))


def signal_values(
    tables: Sequence[pl.LazyFrame], names: Sequence[str], ledger: pl.DataFrame, bounds: Mapping[str, list[Threshold]]
) -> Iterator[tuple[str, NDArray[Any], NDArray[np.bool_]]]:
    """Each named signal that is stored: its values in the sources that its rules judge, and which of those are kept."""
    kept, has_text = ledger["stage"].is_null().to_numpy(), (ledger["bytes"] > 0).to_numpy()
    judged = {frozenset[str](): has_text}
    for table in tables:
        for column in table.select(name for name in table.collect_schema() if name in names).collect():
            sources = frozenset(source for bound in bounds.get(column.name, []) for source in bound.sources)
            if sources not in judged:
                judged[sources] = has_text & ledger["source"].is_in(list(sources)).to_numpy()
            if column.null_count() < len(column):
                values = column.cast(pl.Float64 if column.dtype.is_float() else pl.Int64).fill_null(0).to_numpy()
                if (chosen := judged[sources] & np.isfinite(values) & column.is_not_null().to_numpy()).any():
                    yield column.name, values[chosen], kept[chosen]


def histogram(values: NDArray[Any], kept: NDArray[np.bool_], bins: int, showing: Sequence[float] = ()) -> Histogram:
    """The range leaves out both tails, and is widened to hold the limits of `showing`. No verdict moves it."""
    tail = int(len(values) * _TAIL)
    ordered = np.sort(values)
    # Some room past each limit shows what fails it.
    room = [float(np.clip(limit * factor, ordered[0], ordered[-1])) for limit in showing for factor in (0.75, 1.3)]
    low, high = min([ordered[tail], *showing, *room]), max([ordered[-1 - tail], *showing, *room])
    whole = bool(values.dtype.kind in "iu" and high - low < bins * 4)
    if logarithmic := bool(low >= 0 and high > _WIDE * max(low, 1) and not whole):
        values = np.log10(np.maximum(values, 1))
        low, high = np.floor(np.log10(max(low, 1)) * 2) / 2, np.ceil(np.log10(high) * 2) / 2
    elif whole:
        step = int((high - low) // bins + 1)  # so that every bin holds as many whole numbers
        low = np.floor(low)
        bins = max(int((high - low) // step + 1), 4)
        high = low + bins * step
    else:
        step = 10 ** np.floor(np.log10((high - low) / 2 or 1))
        low, high = np.floor(low / step) * step, (np.floor(high / step - 1e-9) + 1) * step
        high = max(high, low + step)
    places = np.clip((values - low) * (bins / (high - low)) + 1e-6, 0, bins - 1).astype(np.intp)
    counts = np.bincount(places * 2 + kept, minlength=bins * 2).reshape(bins, 2)
    return Histogram(round(float(low), 9), round(float(high), 9), logarithmic, whole, *counts.T[::-1].tolist())


def plot_rows(name: str, counts: Histogram) -> Iterator[dict[str, Any]]:
    """The corners of a step line, for `dvc plots`."""
    heights = [*counts.kept, counts.kept[-1]]
    for index, height in enumerate(heights):
        if index in (0, len(counts.kept)) or height != heights[index - 1]:
            value = counts.low + (counts.high - counts.low) * index / len(counts.kept)
            yield {
                "signal": f"{name} (log10)" if counts.logarithmic else name,
                "value": round(value, 6),
                "kept": height,
            }
