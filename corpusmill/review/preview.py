"""What other thresholds would keep. It runs the build's own rule engine over the stored signals."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product
from math import prod
from typing import Any, Self, TypedDict

import polars as pl
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from corpusmill.config.load import parse_config
from corpusmill.config.presets import apply_presets
from corpusmill.config.rules import Limits
from corpusmill.core.blocks import AlignedBlock, aligned_blocks
from corpusmill.core.errors import BuildError
from corpusmill.core.metadata import Parameters
from corpusmill.core.shards import Shards
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.pipeline.paths import Workspace
from corpusmill.review.builds import Build
from corpusmill.review.display import Cell, Grid, Notes, Span, amount, coloured_change, percent, setting, signed
from corpusmill.review.settings import Shadow, changed_settings, shadow_line, shadows
from corpusmill.review.thresholds import judged_shards, policies_of
from corpusmill.scoring.rules.cutoffs import find_cutoffs
from corpusmill.scoring.rules.decide import columns_for, decide_block
from corpusmill.scoring.rules.policy import Policy

Trial = dict[str, object]  # a value for each overridden key

FOLLOWED = ("id", "source", "language", "tokens", "stage", "duplicate_of")  # of the ledger
_MOST_TRIALS = 200
_MOST_COLUMNS = 6
_HELD_BLOCKS = 16  # so that a small build is read once for all the passes that find a cutoff


@dataclass(frozen=True)
class Narrowed(Policy):
    """Only some of the rules. For the others, the failures that the build stored still hold."""

    keys: Sequence[str] = ()

    @classmethod
    def of(cls, policy: Policy, keys: Iterable[str]) -> Self:
        return cls(policy.settings, policy.sources, policy.file_limits, sorted(keys))

    def limits(self, language: str, source: str) -> Limits:
        return {key: limit for key, limit in super().limits(language, source).items() if key in self.keys}


class Passing(TypedDict):
    read: int
    documents: int


class Outcome(TypedDict):
    documents: int  # that pass the thresholds; exact
    tokens: int
    retention: float
    kept_estimate: int  # after the later stages
    sources: dict[str, Passing]
    languages: dict[str, Passing]


class TrialOutcome(Outcome):
    values: Trial
    shadowed_by: dict[str, list[Shadow]]


class Preview(TypedDict):
    records: int
    stages: list[str]  # whose thresholds were tried
    stale: str | None
    built: Outcome
    trials: list[TrialOutcome]


def trials(arguments: Sequence[str]) -> Iterator[Trial]:
    """Every combination of the values in arguments that have the syntax of `dvc exp run -S`."""
    choices: dict[str, list[object]] = {}
    for argument in arguments:
        try:
            override = OverridesParser.create().parse_override(argument)
            if override.is_delete():
                raise BuildError(f"'{argument}' would give the key its default. To turn a rule off, set it to null.")
            values = override.sweep_iterator() if override.is_sweep_override() else [override.value()]
            choices[override.key_or_group] = list(islice(values, _MOST_TRIALS + 1))
        except HydraException:
            raise BuildError(f"'{argument}' should be KEY=VALUE, such as filter.alpha_ratio=0.5,0.6,0.7.") from None
    if not 0 < prod(map(len, choices.values())) <= _MOST_TRIALS:
        raise BuildError(f"Give from 1 to {_MOST_TRIALS} combinations of values.")
    return (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def _overridden(workspace: Workspace, declared: Parameters, trial: Trial) -> dict[str, Any]:
    """A key without a dot selects a preset."""
    presets = {key: str(name) for key, name in trial.items() if "." not in key}
    for key in presets:
        if not (workspace.presets / key).is_dir():
            raise BuildError(f"'{key}' is not a group of presets. Write a parameter in full, such as filter.{key}.")
    values = apply_presets(workspace.root, workspace.presets, presets) if presets else deepcopy(dict(declared))
    for key in (key for key in trial if key not in presets):
        *sections, name = key.split(".")
        place = values
        for section in sections:
            if not isinstance(place := place.setdefault(section, {}), dict):
                raise BuildError(f"{key}: '{section}' is a value, and has no keys under it.")
        place[name] = trial[key]
    return values


def preview(build: Build, trials: Sequence[Trial]) -> Preview:
    """Each trial is applied over params.yaml. `built` has the same figures for the build as it is."""
    tried = [policies_with(build, trial) for trial in trials]
    stages = ["filter"]
    if any(key.startswith("screen.") for trial in trials for key in trial):
        stages.append("screen")
    references = [name for name, source in build.record["parameters"]["sources"].items() if source["reference"]]
    ledger = with_survival(build.table("retention", "ledger").read(*FOLLOWED), stages, references)
    results: list[TrialOutcome] = []
    for trial, policies in zip(trials, tried, strict=True):
        passes = passing(build, policies, stages)
        shadowed = {key: found for key in trial if (found := shadows(key, policies, build.groups))}
        results.append({"values": trial, **outcome_of(ledger.with_columns(passes=passes)), "shadowed_by": shadowed})
    built = outcome_of(ledger.with_columns(passes="passed"))
    return {"records": ledger.height, "stages": stages, "stale": build.staleness(), "built": built, "trials": results}


def passing(build: Build, policies: Mapping[str, Policy], stages: Sequence[str], without: str = "") -> pl.Series:
    """Whether each record passes these stages. `without` is a rule of the last one to leave out."""
    tables, screen = judged_shards(build.manifest), policies["screen"]
    changed, ignored = _affected(build, policies["filter"]), without if "screen" not in stages else ""
    failures = build.table("filter", "failures").scan().filter(~pl.col("rule").is_in([*changed, ignored]))
    passes = _passes(tables, Narrowed.of(policies["filter"], set(changed) - {ignored}))
    passes = passes.scatter(failures.select(pl.col("row").unique().sort()).collect()["row"], False)
    if "screen" not in stages:
        return passes
    # Only what passes the filter is screened, and counts towards a top share.
    return passes & _passes(tables, Narrowed.of(screen, screen.settings.rules.keys() - {without}), ranked=passes)


def _passes(tables: Sequence[Shards], policy: Policy, ranked: pl.Series | None = None) -> pl.Series:
    """Decides a block at a time, as a build does. Shares and percentiles are taken over the `ranked` records."""
    blocks = aligned_blocks(*columns_for(policy.rules_in_use(), tables))

    @lru_cache(_HELD_BLOCKS)
    def read(block: AlignedBlock) -> pl.DataFrame:
        records = block.read()
        return records if ranked is None else records.filter(ranked.slice(block.first, records.height))

    cutoffs = find_cutoffs(lambda look: [look(read(block)) for block in blocks], policy)
    return pl.concat([decide_block(block, policy, cutoffs)[0]["stage"].is_null() for block in blocks], rechunk=True)


def _affected(build: Build, policy: Policy) -> list[str]:
    """The rules whose limit changes for some document. A changed list, such as of languages, can affect any rule."""
    built = policies_of(build.record["parameters"], build.record["file_limits"])["filter"]
    rules = built.settings.rules | policy.settings.rules
    limits = [(built.limits(language, source), policy.limits(language, source)) for source, language, _ in build.groups]
    changed = {key for key in rules if any(old.get(key) != new.get(key) for old, new in limits)}
    lists = {key for key, rule in rules.items() if rule.test == "one_of"}
    return sorted(rules if changed & lists else changed | lists)


def with_limits(build: Build, trial: Trial, limits: str) -> dict[str, Any]:
    """All parameters under a trial, which may change only keys whose start matches the pattern `limits`."""
    now = parse_config(dict(build.declared)).model_dump(mode="json")
    tried = parse_config(_overridden(build.workspace, build.declared, trial), proposed=True).model_dump(mode="json")
    if others := [change["key"] for change in changed_settings(now, tried) if not re.match(limits, change["key"])]:
        flags = " ".join(f"-S {key}={setting(value)}" for key, value in trial.items())
        raise BuildError(f"Only limits can be previewed, and this changes {others[0]}. Build it: dvc exp run {flags}")
    return tried


def policies_with(build: Build, trial: Trial) -> dict[str, Policy]:
    return policies_of(_parameters(build, trial), build.record["file_limits"])


def _parameters(build: Build, trial: Trial) -> Parameters:
    tried = with_limits(build, trial, r"filter\.|screen\.(?!(nsfw|toxic|quality|custom)\b)")
    built = dict(build.record["parameters"])
    models = {name: built["screen"][name] for name in ("nsfw", "toxic", "quality")}
    if not any(key.startswith("screen.") for key in trial):
        return built | {"filter": tried["filter"]}
    if "screen_scores" not in build.manifest("screen").tables:
        raise BuildError("This build has no scores by the models of `screen`. Set one, and run `dvc repro` first.")
    return built | {"filter": tried["filter"], "screen": tried["screen"] | models}


def with_survival(ledger: pl.DataFrame, stages: Sequence[str], references: Sequence[str] = ()) -> pl.DataFrame:
    """The ledger, with what becomes of each record if it passes these stages.

    A `cluster` of duplicates keeps one document if any member passes. A document that the later stages never saw is
    kept with the same `probability` as those that they did see.
    """
    is_output, head = ~pl.col("source").is_in(references), pl.coalesce("duplicate_of", "id").hash()
    passed = KEPT | ~pl.col("stage").is_in(["extract", *stages])
    probability = KEPT.sum() / (passed & is_output).sum()
    return ledger.select(
        *("source", "language", "tokens"),
        passed=passed,
        cluster=pl.when(head.is_in(head.filter(KEPT).implode())).then(head),
        probability=pl.when(~passed & is_output).then(probability).otherwise(0),
    )


def outcome_of(records: pl.DataFrame) -> Outcome:
    passing = records.filter("passes")
    kept = passing.select(pl.col("cluster").drop_nulls().n_unique() + pl.sum("probability")).item()
    return {
        "documents": passing.height,
        "tokens": int(passing["tokens"].sum()),
        "retention": round(passing.height / records.height, 6),
        "kept_estimate": round(kept),
        "sources": _shares(records, "source"),
        "languages": _shares(records, "language"),
    }


def _shares(records: pl.DataFrame, key: str) -> dict[str, Passing]:
    counts = records.group_by(key).agg(pl.len().cast(pl.Int64), pl.sum("passes")).sort(-pl.col("len"), key)
    return {name: {"read": read, "documents": passing} for name, read, passing in counts.iter_rows()}


def blocks(result: Preview) -> Iterator[Grid | Notes]:
    built, trials = result["built"], result["trials"]
    keys = list(trials[0]["values"])
    outcomes: list[tuple[list[Cell], Outcome]] = [([Span("as built", "faint"), *[""] * len(keys[1:])], built)]
    outcomes += [([Span(setting(value), "code") for value in trial["values"].values()], trial) for trial in trials]
    rows: list[list[Cell]] = [
        [
            *labels,
            outcome["documents"],
            _change(outcome["documents"] - built["documents"]),
            percent(outcome["documents"], result["records"]),
            amount(outcome["tokens"]),
            f"{'' if outcome is built else '≈'}{outcome['kept_estimate']:,}",
        ]
        for labels, outcome in outcomes
    ]
    header = [*keys, "Pass", "Change", "Retention", "Tokens", "Kept (estimate)"]
    steps = " and ".join(f"the {stage}" for stage in result["stages"])
    yield Grid(f"What passes {steps}, of {result['records']:,} records", "", header, rows, labels=len(keys))
    for kind in ("source", "language"):
        yield from _retention_by(kind, keys, outcomes)

    shadowed = {(key, found["key"]): found for t in trials for key, own in t["shadowed_by"].items() for found in own}
    notes = [shadow_line(key, found) for (key, _), found in shadowed.items()]
    if result["stale"]:
        notes.append(f"{result['stale']} Of those changes, only the ones to limits count here.")
    yield Notes("Warning", notes, warning=True)


def _retention_by(kind: str, keys: list[str], outcomes: list[tuple[list[Cell], Outcome]]) -> Iterator[Grid]:
    tables = [outcome["sources"] if kind == "source" else outcome["languages"] for _, outcome in outcomes]
    passing = {name: [table[name]["documents"] for table in tables] for name in tables[0]}
    ranges = {name: max(counts) - min(counts) for name, counts in passing.items()}
    names = sorted(filter(ranges.get, ranges), key=lambda name: -ranges[name])[:_MOST_COLUMNS]
    rows: list[list[Cell]] = [
        [*labels, *(percent(table[name]["documents"], table[name]["read"]) for name in names)]
        for (labels, _), table in zip(outcomes, tables, strict=True)
    ]
    if names and len(ranges) > 1:
        yield Grid(f"Retention of the {kind}s that change most", "", [*keys, *names], rows, labels=len(keys))


def _change(difference: int) -> Cell:
    return coloured_change(signed(difference), difference) if difference else ""
