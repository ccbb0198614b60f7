"""Stored columns and a policy -> verdicts. A pure function, so `preview` and `explain` can call it too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from corpusmill.config.filter import METADATA
from corpusmill.config.licences import allows, spdx_id
from corpusmill.config.rules import Rule
from corpusmill.errors import BuildError, suggest
from corpusmill.filtering.metadata import failed_fields
from corpusmill.filtering.policy import Policy
from corpusmill.tables.failures import FAILURES
from corpusmill.tables.verdicts import VERDICTS, add_verdicts

EMPTY = "empty"  # the reason for a document of which cleaning left nothing; no key turns it off

_JOINED_LATER = ("row", "text", "tokens", "kept")
_RANKS = ("language", "second_language", "third_language")


@dataclass(frozen=True)
class Decision:
    verdicts: pl.DataFrame
    failures: pl.DataFrame
    cutoffs: list[dict[str, Any]]  # for each percentile or share in use: `rule`, `language`, `setting` and `cutoff`


def join_columns(tables: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """The catalog and the per-document tables of `clean`, `measure` and `score`, side by side."""
    names = [*(name for table in tables for name in table.collect_schema()), *VERDICTS.columns, *_JOINED_LATER]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise BuildError(f"signals.custom.{twice[0]}: a built-in column has this name. Rename your function.")
    return pl.concat(tables, how="horizontal")


def decide(columns: pl.DataFrame | pl.LazyFrame, policy: Policy) -> Decision:
    """Only the columns that a rule in use needs are read, and only one at a time."""
    stored = columns.lazy()
    documents = stored.select("language", "source", "error", "bytes").with_row_index("row").collect()
    # Documents of one language and source share their limits.
    groups = documents.select("language", "source").unique().sort(pl.all()).with_row_index("group")
    limits = [policy.limits(language, source) for _, language, source in groups.iter_rows()]
    documents = documents.join(groups, on=["language", "source"], maintain_order="left")
    readable = pl.col("error").is_null()

    failures = [documents.filter(readable, pl.col("bytes") == 0).select("row", rule=pl.lit(EMPTY))]
    cutoffs: list[dict[str, Any]] = []
    for key, rule in policy.settings.rules.items():
        settings = [group.get(key) for group in limits]
        if all(setting is None for setting in settings):
            continue
        if key.startswith(METADATA):
            failures.append(failed_fields(stored, key, policy.settings.global_limit(key)[0]))
            continue
        if rule.column == "listed_share":
            values = _listed_share(stored, documents["group"], [group.get("languages") for group in limits])
        else:
            values = _read(stored, key, rule, policy)
        judged = documents.with_columns(value=values).filter(readable, pl.col("bytes") > 0)
        if rule.needs and judged.height and judged["value"].is_null().all():
            raise BuildError(f"filter.{key} is set, but no document has a `{rule.column}`. {rule.needs}")
        if rule.unit != "value":
            settings = _to_cutoffs(key, rule, judged, groups["language"], settings, cutoffs)
        failures.append(_failures(rule, judged, settings).with_columns(rule=pl.lit(key)))

    failed = pl.concat([FAILURES.empty(), *failures], how="diagonal_relaxed").sort("row", maintain_order=True)
    verdicts = VERDICTS.empty().clear(documents.height)
    verdicts = add_verdicts(verdicts, "extract", documents.filter(~readable).select("row", reason="error"))
    verdicts = add_verdicts(verdicts, "filter", failed.rename({"rule": "reason"}))
    return Decision(verdicts, failed, cutoffs)


def _read(stored: pl.LazyFrame, key: str, rule: Rule, policy: Policy) -> pl.Series:
    schema, value = stored.collect_schema(), pl.col(rule.column)
    if rule.column not in schema or (rule.test != "one_of" and schema[rule.column] == pl.String):
        advice = rule.needs or suggest(rule.column, (name for name, kind in schema.items() if kind.is_numeric()))
        raise BuildError(f"The rule {key} is set, but there is no signal '{rule.column}'. {advice}")
    if rule.column == "licence":
        of_source = {name: source.licence for name, source in policy.sources.items()}
        value = value.fill_null(pl.col("source").replace_strict(of_source, return_dtype=pl.String))
    return stored.select(value).collect().to_series()


def _listed_share(stored: pl.LazyFrame, group: pl.Series, listed: list[list[str] | None]) -> pl.Series:
    languages = pl.lit(pl.Series(listed, dtype=pl.List(pl.String)).gather(group))
    joint = pl.sum_horizontal(pl.when(languages.list.contains(pl.col(rank))).then(f"{rank}_share") for rank in _RANKS)
    share = pl.when(languages.is_null()).then("language_share").otherwise(joint.cast(pl.Float64).round(4))
    return stored.select(share.cast(pl.Float32)).collect().to_series()


def _to_cutoffs(
    key: str, rule: Rule, judged: pl.DataFrame, languages: pl.Series, settings: list[Any], found: list[dict[str, Any]]
) -> list[float | None]:
    """Each group's percentile or share as a value that some document of its language has. Adds them to `found`."""
    scored = judged.select("language", "value").drop_nulls().sort("value", descending=rule.test == "least")
    best_first = scored.partition_by("language", as_dict=True)
    cutoffs: dict[tuple[str, float], float] = {}
    for language, setting in zip(languages, settings, strict=True):
        if setting is not None and (language,) in best_first:
            share = setting if rule.unit == "share" else setting / 100 if rule.test == "most" else 1 - setting / 100
            values = best_first[language,]["value"]
            passing = math.ceil(round(share * len(values), 6))
            # Where none may pass, the cutoff lies beyond the best value.
            beyond = values[0] + (abs(values[0]) + 1) * (1 if rule.test == "least" else -1)
            cutoffs[language, setting] = values[passing - 1] if passing else beyond
    found += (
        {"rule": key, "language": language, "setting": setting, "cutoff": cutoff}
        for (language, setting), cutoff in sorted(cutoffs.items())
    )
    return [cutoffs.get(pair) for pair in zip(languages, settings, strict=True)]


def _failures(rule: Rule, judged: pl.DataFrame, settings: list[Any]) -> pl.DataFrame:
    value, limit = pl.col("value"), pl.col("limit")
    if rule.test == "one_of":
        judged = judged.with_columns(value.cast(pl.String).fill_null("unknown"))
        pairs = judged.select("group", "value").unique()
        refused = [not _is_allowed(rule, given, settings[group]) for group, given in pairs.iter_rows()]
        refusals = pairs.filter(pl.Series(refused, dtype=pl.Boolean))
        return judged.join(refusals, on=["group", "value"], how="semi", maintain_order="left").select("row")
    judged = judged.with_columns(limit=pl.Series(settings, dtype=pl.Float64).gather(judged["group"]))
    # A stored 0.3 is the nearest Float32, which must equal a limit of 0.3 and be shown as 0.3.
    narrow = judged["value"].dtype == pl.Float32
    bound = limit.cast(pl.Float32) if narrow else limit
    failed = judged.filter(value < bound if rule.test == "least" else value > bound)
    return failed.select("row", (value.cast(pl.String) if narrow else value).cast(pl.Float64), limit)


def _is_allowed(rule: Rule, value: str, allowed: list[str] | None) -> bool:
    if allowed is None:
        return True
    return allows(spdx_id(value) or "unknown", allowed) if rule.column == "licence" else value in allowed
