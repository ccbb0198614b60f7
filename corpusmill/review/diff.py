"""Compares two builds. The result is what `diff --json` prints, and `diff_view` shows it to people."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Generic, Literal, NotRequired, TypedDict, TypeVar, cast

from pydantic import ValidationError

from corpusmill.core.metadata import Balance, Cutoff, FileSummary, Share, Sums
from corpusmill.core.tables.tokens import PHASES
from corpusmill.review import committed
from corpusmill.review.budgets import BudgetCheck, check_budgets
from corpusmill.review.builds import Build, TablesMissing
from corpusmill.review.changes import (
    Changes,
    Example,
    changes_between,
    choose_examples,
    count_changes,
    estimate_changes,
    find_changes,
    sample_frame,
)
from corpusmill.review.committed import Ablation
from corpusmill.review.funnel import steps
from corpusmill.review.settings import SettingChange, changed_settings, shadows
from corpusmill.review.summaries import RuleCounts, mixture_alerts, retention_alerts, rule_counts
from corpusmill.review.thresholds import policies_of

_FOLLOWED = ("id", "source", "text_hash", "stage", "reason", "value", "limit", "duplicate_of", "harmful")

T = TypeVar("T")


class FileChange(TypedDict):
    key: str
    before: FileSummary | None
    after: FileSummary | None


class MovedCutoff(TypedDict):
    rule: str
    language: str
    before: float
    after: float


class Causes(TypedDict):
    """Why two builds differ."""

    parameters: list[SettingChange]
    inputs: list[FileChange]
    models: list[FileChange]
    trained: list[str]
    code: list[str]  # stages
    cutoffs: list[MovedCutoff]


class Sides(TypedDict, Generic[T]):
    before: T | None
    after: T | None


class BuildName(TypedDict):
    name: str
    commit: str | None


class Kept(Sums):
    read: int  # records


class DocumentChanges(Changes):
    basis: Literal["totals", "ledgers", "sample"]  # what the counts come from
    estimate: bool
    examples: NotRequired[list[Example]]
    sampled: NotRequired[int]  # of the `records` of both builds
    records: NotRequired[int]


class Verdict(TypedDict):
    """The part of a comparison that needs no documents."""

    before: BuildName
    after: BuildName
    passed: bool
    stale: str | None
    budgets: list[BudgetCheck]


class Comparison(Verdict):
    warnings: list[str]
    cause: Causes | None
    total: dict[str, Sides[int]]
    documents: DocumentChanges
    stages: dict[str, Sides[Sums]]
    sources: dict[str, Sides[Kept]]
    languages: dict[str, Sides[Kept]]
    topics: dict[str, Sides[Kept]] | None  # null if a build is from a release that had none
    formats: dict[str, Sides[Kept]] | None
    rules: dict[str, Sides[RuleCounts]]
    redactions: dict[str, Sides[int]]
    mixture: dict[str, Sides[Share]] | None
    proxies: dict[str, Sides[Ablation]]


def differing_keys(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [key for key in sorted({*before, *after}) if before.get(key) != after.get(key)]


def _causes(before: Build, after: Build) -> Causes:
    old, new = before.record, after.record
    changes = changed_settings(before.parameters, after.parameters)
    parameters = [change for change in changes if not change["key"].startswith("instruct.")]  # shown with their set
    with suppress(ValidationError):  # built by another release, with other rules
        policies = policies_of(new["parameters"], new["file_limits"])
        for change in parameters:
            change["shadowed_by"] = shadows(change["key"], policies, after.groups)
    files = [
        FileChange(key=key, before=old["files"].get(key), after=new["files"].get(key))
        for key in differing_keys(old["files"], new["files"])
    ]
    inputs = [change for change in files if change["key"].startswith(("sources.", "evals."))]
    old_code, new_code = (b.record["code"] | (b.dataset["code"] if b.dataset else {}) for b in (before, after))
    return Causes(
        parameters=parameters,
        inputs=inputs,
        models=[change for change in files if change not in inputs],
        trained=differing_keys(old["trained"], new["trained"]),
        code=[stage for stage in differing_keys(old_code, new_code) if stage in old_code and stage in new_code],
        cutoffs=list(_moved_cutoffs(old["cutoffs"], new["cutoffs"])),
    )


def _moved_cutoffs(before: Sequence[Cutoff], after: Sequence[Cutoff]) -> Iterator[MovedCutoff]:
    """Compare each cutoff with the earlier one of the same setting, or else of the same rule and language."""
    for new in after:
        same_rule = [old for old in before if (old["rule"], old["language"]) == (new["rule"], new["language"])]
        setting = new.get("key"), new["setting"]  # older builds stored no key
        same_setting = [old for old in same_rule if (old.get("key"), old["setting"]) == setting]
        for old in (same_setting or same_rule)[-1:]:
            if old["cutoff"] != new["cutoff"]:
                yield MovedCutoff(rule=new["rule"], language=new["language"], before=old["cutoff"], after=new["cutoff"])


def compare(before: Build, after: Build, examples: int, also_stale: Sequence[str] = ()) -> Comparison:
    """`before` may hold no build, as for a first pull request. Each figure is null on a side that lacks it."""
    after.require()

    def sides(read: Callable[[Build], Mapping[str, T]]) -> dict[str, Sides[T]]:
        old = read(before) if before.exists else {}
        new = read(after)
        return {name: {"before": old.get(name), "after": new.get(name)} for name in {**new, **old}}

    stages = [name for build in (before, after) if build.exists for name in build.retention["stages"]]
    mixed = bool(after.dataset and (before.dataset or not before.exists))
    classed = all("topics" in build.retention for build in (before, after) if build.exists)
    budgets = check_budgets(before, after)
    stale = " ".join(filter(None, [after.staleness(), *also_stale])) or None
    return {
        "before": name_of(before),
        "after": name_of(after),
        "passed": not stale and all(budget.passed for budget in budgets),
        "stale": stale,
        "warnings": list(_warnings(before, after)),
        "budgets": budgets,
        "cause": _causes(before, after) if before.exists else None,
        "total": sides(lambda build: _total(build, mixed)),
        "documents": _documents(before, after, examples),
        "stages": sides(lambda build: steps(build.retention, stages)),
        "sources": sides(lambda build: _balances(build.retention["sources"])),
        "languages": sides(lambda build: _balances(build.retention["languages"])),
        "topics": sides(lambda build: _balances(build.retention["topics"])) if classed else None,
        "formats": sides(lambda build: _balances(build.retention["formats"])) if classed else None,
        "rules": sides(lambda build: {".".join(key): counts for key, counts in rule_counts(build.retention).items()}),
        "redactions": sides(lambda build: build.retention["redactions"]),
        "mixture": sides(_mixture) if mixed else None,
        "proxies": sides(lambda build: build.dataset.get("ablations", {}) if build.dataset else {}),
    }


def name_of(build: Build) -> BuildName:
    return BuildName(name=build.name, commit=build.commit)


def _total(build: Build, mixed: bool) -> dict[str, int]:
    kept = build.retention["total"]["kept"]
    total = {"bytes": kept["bytes"], "documents": kept["documents"], "tokens": kept["tokens"]}
    return total | {"training_tokens": build.training_tokens} if mixed else total


def _warnings(before: Build, after: Build) -> Iterator[str]:
    if not before.exists:
        yield f"{before.name} holds no build, so every document counts as added."
    elif stale := before.staleness():
        yield f"{stale} Its figures are those of the older build."
    yield from retention_alerts(after.retention, after.record["parameters"])
    if after.dataset:
        yield from mixture_alerts(after.phases, after.dataset["parameters"]["mix"])


def _balances(balances: Mapping[str, Balance]) -> dict[str, Kept]:
    return {name: {**balance["kept"], "read": balance["read"]["documents"]} for name, balance in balances.items()}


def _mixture(build: Build) -> dict[str, Share]:
    phases = (phase for phase in PHASES if phase in build.phases)
    return {f"{phase}.{name}": share for phase in phases for name, share in build.phases[phase]["domains"].items()}


def _documents(before: Build, after: Build, examples: int) -> DocumentChanges:
    if not before.exists or before.record["retention"] == after.record["retention"]:
        added = 0 if before.exists else after.retention["total"]["kept"]["documents"]
        return {"basis": "totals", "estimate": False, "added": added, "removed": 0, "edited": 0, "swapped": 0}
    with suppress(TablesMissing):
        changes = changes_between(before.table("retention", "ledger"), after.table("retention", "ledger"), *_FOLLOWED)
        counts = count_changes(changes)
        shown = choose_examples(changes, counts["reasons"], before, after, examples)
        return cast(DocumentChanges, {"basis": "ledgers", "estimate": False, **counts, "examples": shown})

    old, new = (sample_frame(build.report(committed.SAMPLE) or []) for build in (before, after))
    records = [build.retention["total"]["read"]["documents"] for build in (before, after)]
    if [old.height, new.height] == records:
        counts = count_changes(find_changes(old, new))
    else:
        counts = estimate_changes(old, new, before.retention["sources"], after.retention["sources"])
    sizes = {"sampled": old.height + new.height, "records": sum(records)}
    return cast(DocumentChanges, {"basis": "sample", "estimate": True, **sizes, **counts})
