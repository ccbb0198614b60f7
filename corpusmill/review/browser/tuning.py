"""Moves one threshold. The other rules are decided once, as `preview` decides them; a move is then one comparison."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import floor, log10
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.filter import Filter
from corpusmill.config.rules import SCOPES, declared_rules
from corpusmill.config.screen import Screen
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.review.browser.records import Mask, Records
from corpusmill.review.browser.view import View
from corpusmill.review.display import Cell, Grid, coloured_change, setting, signed
from corpusmill.review.histograms import Histogram
from corpusmill.review.html.charts import columns
from corpusmill.review.preview import Narrowed, passing, policies_with
from corpusmill.review.settings import as_argument, shadow_line, shadows
from corpusmill.review.thresholds import policies_of
from corpusmill.scoring.rules.cutoffs import Ranks, cutoffs_for, rule_cutoffs
from corpusmill.scoring.rules.policy import Policy

NEAREST = 4  # documents on each side
_STOPS = 200
_ANY_LIMIT = 1  # that every rule accepts
_KEY = re.compile(rf"(filter|screen)\.(?:(?:{'|'.join(SCOPES)})\.[^.]+\.|custom\.)?([^.]+)")


@dataclass(frozen=True)
class Trial:
    policies: dict[str, Policy]
    limits: dict[tuple[str, str], float]  # by source and language
    margins: NDArray[np.floating]  # negative for a record that fails; NaN for one that is not judged
    passes: Mask


class Tunable(NamedTuple):
    column: str
    is_on: bool  # for any document


def rules_of(records: Records) -> dict[str, Tunable]:
    """By key, each threshold on a number that the build has."""
    found = {}
    for policy in policies_of(records.build.record["parameters"], records.build.record["file_limits"]).values():
        in_use = policy.rules_in_use()
        for name, rule in policy.settings.rules.items():
            if rule.test != "one_of" and rule.column in records.measures and policy.sources_judged_by(rule.column):
                found[policy.settings.global_limit(name)[1]] = Tunable(rule.column, name in in_use)
    return found


class Tuner:
    """One key: a rule, or an override of it such as `filter.by_source.web.alpha_ratio`."""

    def __init__(self, records: Records, key: str) -> None:
        self.records, self.key, self.rules = records, key, rules_of(records)
        parts = _KEY.fullmatch(key)
        self.stage, self.name = parts.groups("") if parts else ("", "")
        self.plain_key = next(
            (own for own in self.rules if re.fullmatch(rf"{self.stage}\.(custom\.)?{re.escape(self.name)}", own)), ""
        )
        if not self.plain_key:
            raise BuildError(f"'{key}' is not a threshold on a number that this build has. {suggest(key, self.rules)}")
        self.built = policies_of(records.build.record["parameters"], records.build.record["file_limits"])[self.stage]
        self.rule = self.built.settings.rules[self.name]
        self.stages = list(dict.fromkeys(["filter", self.stage]))
        self.groups = records.cells.select("source", "language").rows()
        policies = policies_with(records.build, {key: _ANY_LIMIT})
        self.others_pass: Mask = passing(records.build, policies, self.stages, without=self.name).to_numpy()
        self._survivors = passing(records.build, policies, ["filter"]) if self.stage == "screen" else None
        self.passed: Mask = records.of_cells(KEPT | ~pl.col("stage").is_in(["extract", *self.stages]))
        origins = {own: policies[self.stage].origins(own[1], own[0]).get(self.name) for own in set(self.groups)}
        self.governed = {group for group, origin in origins.items() if origin and origin[1] == key}
        self.judged: Mask = records.of_cells([own in self.governed for own in self.groups]) & records.judged
        self.trial, self._sorted = lru_cache(1)(self._trial), lru_cache(1)(self._sort)

    @property
    def meaning(self) -> str:
        field = type(self.built.settings).model_fields.get(self.name)
        return ((field and field.description) or "A limit on a signal of your own.").replace("`", "")

    @cached_property
    def built_value(self) -> float | None:
        """The limit that most of the documents under this key have."""
        counts = Counter[float | None]()
        for source, language, documents in self.records.build.groups:
            if (source, language) in self.governed:
                counts[self.built.limits(language, source).get(self.name)] += documents
        return max(counts, key=counts.__getitem__, default=None)

    def value_in(self, view: View) -> float | None:
        if view.one("value", "null") == "null":
            return None if view.one("value") else self.built_value
        number = view.number("value")
        return int(number) if number is not None and number.is_integer() else number

    def _trial(self, value: float | None) -> Trial:
        policies = policies_with(self.records.build, {self.key: value})
        policy, limits = policies[self.stage], {}
        alone = Narrowed.of(policy, [self.name])
        pairs = {(language, source) for source, language in self.groups}
        cutoffs = [] if self.rule.unit == "value" else rule_cutoffs(self._ranking, self.name, policy, pairs)
        for source, language in set(self.groups):
            limit = alone.limits(language, source).get(self.name)
            if self.rule.unit != "value":
                limit = next(iter(cutoffs_for(cutoffs, policy, self.name, language, source)), None)
            if limit is not None:
                limits[source, language] = limit
        values = self.records.column(self.rule.column)
        # As in the rule engine, a Float32 is held against the nearest Float32 to the limit.
        kind = np.float32 if values.dtype == np.float32 else np.float64
        bounds = self.records.of_cells(np.array([limits.get(group, np.nan) for group in self.groups], kind))
        margins = np.subtract(*((values, bounds) if self.rule.test == "least" else (bounds, values)), out=bounds)
        return Trial(policies, limits, margins, self.others_pass & ~(margins < 0))

    def _ranking(self, group_of: Mapping[str, str], ranks: Ranks) -> dict[str, list[float]]:
        groups = self._sorted(tuple(group_of.get(f"{language} {source}") for source, language in self.groups))
        return {name: [values[rank] for rank in ranks(name, len(values))] for name, values in groups.items()}

    def _sort(self, group_of_cells: tuple[str | None, ...]) -> dict[str, pl.Series]:
        """The values that a share or a percentile is taken over, by group."""
        names = list(dict.fromkeys(group_of_cells))
        groups = self.records.of_cells(np.array(list(map(names.index, group_of_cells)), np.uint16))
        values = pl.Series(self.records.column(self.rule.column), nan_to_null=True)
        ranked = self.records.judged if self._survivors is None else self.records.judged & self._survivors.to_numpy()
        known = pl.DataFrame({"group": groups, "value": values}).filter(ranked).drop_nulls()
        parts = known.partition_by("group", as_dict=True).items()
        return {name: own["value"].sort() for (place,), own in parts if (name := names[place])}

    @cached_property
    def histogram(self) -> Histogram | None:
        showing = [self.built_value] if self.built_value is not None and self.rule.unit == "value" else []
        binned = self.records.in_bins(self.rule.column, self.judged, showing)
        return binned.histogram(self.judged) if binned else None

    @cached_property
    def stops(self) -> list[float]:
        """The key's value at evenly spaced places on the histogram's axis."""
        if not (histogram := self.histogram):
            return []
        if histogram.whole:  # the line for a maximum stands after its number
            return [
                max(edge - (self.rule.test == "most"), 0) for edge in range(int(histogram.low), int(histogram.high) + 1)
            ]
        edges = [histogram.value(stop / _STOPS) for stop in range(_STOPS + 1)]
        if self.rule.unit == "value":
            digits = -floor(log10((histogram.high - histogram.low) / _STOPS))
            rounded = [float(f"{edge:.3g}") if histogram.logarithmic else round(edge, digits) for edge in edges]
            return list(map(round, rounded)) if self.records.is_whole(self.rule.column) else rounded
        values = self.records.column(self.rule.column)[self.judged]
        below = np.searchsorted(values := np.sort(values[np.isfinite(values)]), edges) / len(values)
        shares = below * 100 if self.rule.unit == "percentile" else 1 - below if self.rule.test == "least" else below
        return list(shares.round(3).tolist())


tuner_of = lru_cache(1)(Tuner)


def is_threshold(key: str) -> bool:
    parts = _KEY.fullmatch(key)
    rule = parts and (declared_rules(Filter) | declared_rules(Screen)).get(parts[2])
    return rule.test != "one_of" and rule.column != "listed_share" if rule else key.startswith("filter.custom.")


def changed_by(records: Records, view: View) -> Mask:
    """The records that a trial has `lost`, or else those that it has gained."""
    tuner = tuner_of(records, view.one("key"))
    passes = tuner.trial(tuner.value_in(view)).passes
    return tuner.passed & ~passes if view.one("effect") == "lost" else passes & ~tuner.passed


def threshold_page(records: Records, view: View) -> tuple[dict[str, object], str, list[list[int]]]:
    """Also the rule's column, and the rows nearest to the threshold: those that fail it alone, and those that pass."""
    if records.name:
        raise BuildError("Thresholds can be moved for documents. For conversations, use `corpusmill preview`.")
    retention = records.build.retention
    failures = {f"filter.{rule}": counts["fail"] for rule, counts in retention["failures"].items()}
    failures |= {f"screen.{rule}": sums["documents"] for rule, sums in retention["rules"].get("screen", {}).items()}
    tuner = tuner_of(records, view.one("key") or max(rules_of(records), key=lambda key: failures.get(key, 0)))
    value = tuner.value_in(view)
    trial = tuner.trial(value)
    lost, gained = tuner.passed & ~trial.passes, trial.passes & ~tuner.passed
    tallies = {
        name: records.tally(own) for name, own in (("passing", trial.passes), ("lost", lost), ("gained", gained))
    }
    groups = sorted(records.build.groups, key=lambda group: -group[2])
    governed = (own for source, language, _ in groups if (own := (source, language)) in tuner.governed)
    limits = {own[1]: trial.limits[own] for own in governed if own in trial.limits}  # by language, the largest first
    bounds = [(tuner.rule.test, limit) for limit in dict.fromkeys(limits.values())]
    written = "null" if value is None else setting(value)
    stops, is_off = tuner.stops, value is None
    variables = {
        "tuner": tuner,
        "failures": failures,
        "rule_groups": _rule_groups(tuner, failures),
        "cutoffs": trial.limits,
        "scopes": dict(_scopes(tuner)),
        "value": written,
        "argument": as_argument(records.build.declared, tuner.key, written),
        "limits": limits,
        "chart": tuner.histogram and columns(tuner.histogram, bounds, roots=True),
        "stop": (len(stops) - 1) * (tuner.rule.test == "most") if is_off or not stops else _nearest(stops, value),
        "sums": {name: cells.select("documents", "tokens").sum().row(0, named=True) for name, cells in tallies.items()},
        "lost_of_kept": tallies["lost"].filter(KEPT)["documents"].sum(),
        "grids": [_by(kind, tallies) for kind in ("source", "language")],
        "shadows": [shadow_line(tuner.key, own) for own in shadows(tuner.key, trial.policies, records.build.groups)],
    }
    candidates = tuner.judged & tuner.others_pass
    nearest = [_closest(trial.margins, candidates & side) for side in (trial.margins < 0, trial.margins >= 0)]
    return variables, tuner.rule.column, nearest


def _rule_groups(tuner: Tuner, failures: Mapping[str, int]) -> dict[str, list[str]]:
    scores, signals, off = list[str](), list[str](), list[str]()
    for key in sorted(tuner.rules, key=lambda key: -failures.get(key, 0)):
        column, is_on = tuner.rules[key]
        (scores if column in tuner.records.scores else signals if is_on else off).append(key)
    return {"Scores, and how many fail": scores, "Signals": signals, "Signals that are not used": off}


def _nearest(stops: list[float], value: float | None) -> int:
    return int(np.abs(np.array(stops) - value).argmin())


def _closest(margins: NDArray[np.floating], chosen: Mask) -> list[int]:
    distances, rows = np.where(chosen, np.abs(margins), np.inf), list[int]()
    while len(rows) < NEAREST and distances[row := int(distances.argmin())] < np.inf:
        rows.append(row)
        distances[row] = np.inf
    return rows


def _scopes(tuner: Tuner) -> Iterator[tuple[str, str]]:
    yield tuner.plain_key, "All documents"
    languages = tuner.records.build.retention["languages"]
    largest = sorted(languages, key=lambda name: -languages[name]["read"]["documents"])[:20]
    profiles = sorted({source.profile for source in tuner.built.sources.values()})
    for scope, names in (("source", sorted(tuner.built.sources)), ("language", largest), ("profile", profiles)):
        for name in names:
            yield f"{tuner.stage}.by_{scope}.{name}.{tuner.name}", f"{scope.title()} {name}"


def _by(kind: str, tallies: dict[str, pl.DataFrame]) -> Grid:
    """The groups that change most come first."""
    passing, lost, gained = (tallies[name] for name in ("passing", "lost", "gained"))
    changes = {f"{unit}_change": gained[unit] - lost[unit] for unit in ("documents", "tokens")}
    sums = passing.select(kind, "documents", **changes).group_by(kind).sum()
    ranked = sums.sort(-pl.col("documents_change").abs(), -pl.col("documents"), kind)
    rows: list[list[Cell]] = [
        [name, documents, *(coloured_change(signed(change), change) if change else "" for change in own)]
        for name, documents, *own in ranked.iter_rows()
        if documents or any(own)
    ]
    return Grid(f"By {kind}", "", [kind.title(), "Pass", "Documents", "Tokens"], rows)
