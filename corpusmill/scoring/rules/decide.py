"""Stored columns and a policy -> verdicts. Pure functions, so `preview` and `explain` can call them too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from corpusmill.config.filter import METADATA
from corpusmill.config.licences import allows, spdx_id
from corpusmill.config.rules import Rule
from corpusmill.core.blocks import AlignedBlock
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.judging import judge
from corpusmill.core.shards import Shards
from corpusmill.core.tables.contract import row_from
from corpusmill.core.tables.records import field_among, metadata_field
from corpusmill.core.tables.scores import SCORES
from corpusmill.core.tables.signals import MEASURE_COLUMNS
from corpusmill.core.tables.verdicts import FAILURES, VERDICTS
from corpusmill.plugins import built_in, returns_drops
from corpusmill.scoring.rules.cutoffs import BUCKETS, JUDGED, Cutoffs, cutoffs_for, find_cutoffs
from corpusmill.scoring.rules.policy import Policy

EMPTY = "empty"  # the reason for a document of which cleaning left nothing; no key turns it off

_JOINED_LATER = ("row", "text", "tokens", "kept")
_RANKS = ("language", "second_language", "third_language")


@dataclass(frozen=True)
class Decision:
    verdicts: pl.DataFrame
    failures: pl.DataFrame
    cutoffs: Cutoffs


def join_columns(tables: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """The catalog and the per-document tables of `clean`, `measure` and `score`, side by side."""
    names = [*(name for table in tables for name in table.collect_schema()), *VERDICTS.columns, *_JOINED_LATER]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise BuildError(f"There is already a column '{twice[0]}'. Rename the plugin that gives it.")
    return pl.concat(tables, how="horizontal")


def columns_read(rules: Mapping[str, Rule], schema: pl.Schema) -> list[str]:
    """The columns of `schema` that these rules read."""
    names = {"language", "source", "error", "bytes"}
    for key, rule in rules.items():
        if key.startswith(METADATA):
            names.add("metadata")
        elif rule.column == "listed_share":
            names.update(_RANKS, (f"{rank}_share" for rank in _RANKS))
        elif rule.column in schema and (rule.test == "one_of" or schema[rule.column] != pl.String):
            names.add(rule.column)
        elif rule.column in MEASURE_COLUMNS or rule.column in SCORES.columns:
            raise BuildError(f"The rule {key} is set, but the build is older than it. Run `dvc repro`.")
        else:
            advice = rule.needs or suggest(rule.column, (name for name, kind in schema.items() if kind.is_numeric()))
            raise BuildError(f"The rule {key} is set, but there is no signal '{rule.column}'. {advice}")
    return sorted(names)


def columns_for(rules: Mapping[str, Rule], tables: Sequence[Shards]) -> list[Shards]:
    """The tables, narrowed to the columns that these rules read."""
    heads = [table.parts[0].scan() for table in tables]
    wanted = columns_read(rules, join_columns(heads).collect_schema())
    columns = ([name for name in head.collect_schema() if name in wanted] for head in heads)
    return [table.only(*names) for table, names in zip(tables, columns, strict=True) if names]


def decide(columns: pl.DataFrame | pl.LazyFrame, policy: Policy) -> Decision:
    """Judge all documents at once, in this process."""
    stored = columns.lazy()
    documents = stored.select(columns_read(policy.rules_in_use(), stored.collect_schema())).collect()
    cutoffs = find_cutoffs(lambda function: [function(documents)], policy)
    verdicts, failures = _judge(documents.with_row_index("row").with_columns(row_from(0)), policy, cutoffs)
    return Decision(verdicts, failures, cutoffs)


def decide_block(block: AlignedBlock, policy: Policy, cutoffs: Cutoffs) -> tuple[pl.DataFrame, ...]:
    """Judge one block. Returns its VERDICTS and FAILURES."""
    return _judge(block.read(), policy, cutoffs)


def _judge(documents: pl.DataFrame, policy: Policy, cutoffs: Cutoffs) -> tuple[pl.DataFrame, ...]:
    """`documents` have the verdicts so far, unless these are the first rules that they meet."""
    if "stage" not in documents:
        stage = pl.when(pl.col("error").is_not_null()).then(pl.lit("extract"))
        documents = pl.concat([VERDICTS.empty(), documents.with_columns(stage=stage, reason="error")], how="diagonal")
    return judge(documents, built_in("stages", policy.settings.stage, policy=policy, cutoffs=cutoffs))


@returns_drops
def failed_rules(documents: pl.DataFrame, policy: Policy, cutoffs: Cutoffs) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The drops, and the same rows as FAILURES."""
    empty = documents.filter(~JUDGED).select("row", rule=pl.lit(EMPTY))
    failed = pl.concat([FAILURES.empty(), empty, _failed_rules(documents, policy, cutoffs)], how="diagonal_relaxed")
    failed = failed.sort("row", maintain_order=True)
    return failed.rename({"rule": "reason"}), failed


def _failed_rules(readable: pl.DataFrame, policy: Policy, cutoffs: Cutoffs) -> pl.DataFrame:
    # Documents of one language and source share their limits.
    groups = readable.select("language", "source").unique().with_row_index("group")
    limits = [policy.limits(language, source) for _, language, source in groups.iter_rows()]
    judged = readable.filter(JUDGED).join(groups, on=["language", "source"]).rechunk()

    failures = [FAILURES.empty()]
    for key, rule in policy.settings.rules.items():
        settings = [group.get(key) for group in limits]
        if all(setting is None for setting in settings):
            continue
        if key.startswith(METADATA):
            failures.append(_failed_fields(readable, key, policy.settings.global_limit(key)[0]))
            continue
        value = pl.col(rule.column)
        if rule.unit != "value":
            ends = [cutoffs_for(cutoffs, policy, key, *pair) for pair in groups.select("language", "source").rows()]
            if rule.unit == "bucket":
                value = _bucket(value, judged["group"], ends)
            else:
                settings = [own[0] if own else None for own in ends]
        elif rule.column == "listed_share":
            value = _listed_share(judged["group"], [group.get("languages") for group in limits])
        elif rule.column == "licence":
            of_source = {name: source.licence for name, source in policy.sources.items()}
            value = value.fill_null(pl.col("source").replace_strict(of_source, return_dtype=pl.String))
        failed = _failures(rule, judged.select("row", "group", value=value), settings)
        failures.append(failed.with_columns(rule=pl.lit(key)))

    return pl.concat(failures, how="diagonal_relaxed")


def _bucket(value: pl.Expr, group: pl.Series, ends: list[list[float]]) -> pl.Expr:
    own = pl.lit(pl.Series(ends, dtype=pl.List(pl.Float64)).gather(group))
    passed = (value > own.list.get(end, null_on_oob=True) for end in range(len(BUCKETS) - 1))
    return pl.sum_horizontal(passed, ignore_nulls=False).replace_strict(
        dict(enumerate(BUCKETS)), return_dtype=pl.String
    )


def _listed_share(group: pl.Series, listed: list[list[str] | None]) -> pl.Expr:
    languages = pl.lit(pl.Series(listed, dtype=pl.List(pl.String)).gather(group))
    joint = pl.sum_horizontal(pl.when(languages.list.contains(pl.col(rank))).then(f"{rank}_share") for rank in _RANKS)
    share = pl.when(languages.is_null()).then("language_share").otherwise(joint.cast(pl.Float64).round(4))
    return share.cast(pl.Float32)


def _failures(rule: Rule, judged: pl.DataFrame, settings: list[Any]) -> pl.DataFrame:
    value, limit = pl.col("value"), pl.col("limit")
    if rule.test == "one_of":
        judged = judged.with_columns(value.cast(pl.String).fill_null("unknown"))
        pairs = judged.select("group", "value").unique()
        refused = [not _is_allowed(rule, given, settings[group]) for group, given in pairs.iter_rows()]
        refusals = pairs.filter(pl.Series(refused, dtype=pl.Boolean))
        return judged.join(refusals, on=["group", "value"], how="semi").select("row")
    judged = judged.with_columns(limit=pl.Series(settings, dtype=pl.Float64).gather(judged["group"]))
    # A stored 0.3 is the nearest Float32, which must equal a limit of 0.3 and be shown as 0.3.
    is_float32 = judged["value"].dtype == pl.Float32
    bound = limit.cast(pl.Float32) if is_float32 else limit
    failed = judged.filter(value < bound if rule.test == "least" else value > bound)
    return failed.select("row", (value.cast(pl.String) if is_float32 else value).cast(pl.Float64), limit)


def _is_allowed(rule: Rule, value: str, listed: list[str] | None) -> bool:
    if listed is None or (rule.passes_null and value == "unknown"):
        return True
    if rule.column == "licence":
        return allows(spdx_id(value) or "unknown", listed)
    return (value in listed) != rule.excludes


def _failed_fields(documents: pl.DataFrame, key: str, test: dict[str, Any]) -> pl.DataFrame:
    """The failures of the rule `metadata.NAME`, which tests a field that a source keeps beside its text.

    `test` holds the keys of a `FieldTest` that are set.
    """
    fields = documents.select("row", field=metadata_field(key.removeprefix(METADATA))).drop_nulls()
    field = pl.col("field")
    number = field.cast(pl.Float64, strict=False).fill_nan(None)
    passes, limit = pl.lit(True), pl.lit(None, pl.Float64)
    for bound, holds in (("least", number.ge), ("most", number.le)):
        if bound in test:
            within = holds(test[bound]).fill_null(False)
            passes, limit = passes & within, pl.when(within).then(limit).otherwise(test[bound])
    if "one_of" in test:
        passes &= field_among(field, test["one_of"])
    if "none_of" in test:
        passes &= ~field_among(field, test["none_of"])
    failed = fields.filter(~passes)
    return failed.with_columns(rule=pl.lit(key), value=number, limit=limit).select("row", "rule", "value", "limit")
