"""Checks a build, and its change from an earlier one, against the `budgets` in its params.yaml."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from corpusmill.config.load import parse_config
from corpusmill.config.report import Budgets
from corpusmill.core.errors import suggest
from corpusmill.core.metadata import Balance, Funnel, Parameters
from corpusmill.review.builds import Build
from corpusmill.review.display import counted, growth, measure, percent

if TYPE_CHECKING:  # importing it would load NumPy
    from corpusmill.review.instruct_report import SetReport

_Part = tuple[str, str, Balance | None]  # a source or language: its name, the words for it, and its balance


@dataclass(frozen=True)
class BudgetCheck:
    key: str
    passed: bool
    found: str  # a sentence for the user


def check_budgets(before: Build, after: Build) -> list[BudgetCheck]:
    """`after` may have only instruction data."""
    budgets, sets = parse_config({"budgets": after.declared.get("budgets", {})}).budgets, after.instruction_sets
    funnel, sources = (after.retention, after.record["parameters"]["sources"]) if after.exists else (None, {})
    return [
        *retention_checks(budgets, funnel, sources, sets),
        *_tokens(budgets, before, after),
        *_contamination(budgets, after),
        *audit_checks(budgets, sets),
    ]


def retention_checks(
    budgets: Budgets, retention: Funnel | None, sources: Parameters, sets: "Mapping[str, SetReport]"
) -> Iterator[BudgetCheck]:
    by_source: list[_Part]
    by_language: list[_Part]
    by_source = [(name, name, retention["sources"].get(name) if retention else None) for name in sources]
    references = {name for name in sources if sources[name]["reference"]}
    by_source += _in_sets(sets, "sources")
    by_language = [(name, name, own) for name, own in (retention["languages"] if retention else {}).items()]
    by_language += _in_sets(sets, "languages")
    if budgets.min_retention is not None:
        judged = [one for one in by_source if not (one[1] in references or one[0] in budgets.min_source_retention)]
        judged.sort(key=lambda one: _share(one[2]))
        checks = [_at_least("min_retention", label, own, budgets.min_retention) for _, label, own in judged]
        yield from [check for check in checks if not check.passed] or checks[:1]
    for name, minimum in budgets.min_source_retention.items():
        key, names = f"min_source_retention.{name}", [one[0] for one in by_source]
        if minimum is not None and name not in names:
            yield BudgetCheck(f"budgets.{key}", False, f"No source has this name. {suggest(name, names)}")
        elif minimum is not None:
            yield from (_at_least(key, label, own, minimum) for found, label, own in by_source if found == name)
    for name, minimum in budgets.min_language_retention.items():
        if minimum is not None:
            for _, label, own in [one for one in by_language if one[0] == name] or [(name, name, None)]:
                yield _at_least(f"min_language_retention.{name}", label, own, minimum)


def _in_sets(sets: "Mapping[str, SetReport]", kind: str) -> Iterator[_Part]:
    for set_name, report in sets.items():
        for name, balance in report.get("passing", {}).get(kind, {}).items():
            yield name, f"{name} in the set {set_name}", balance


def audit_checks(budgets: Budgets, sets: "Mapping[str, SetReport]") -> Iterator[BudgetCheck]:
    for name, report in sets.items():
        if budgets.no_contamination and (audit := report.get("audit")) and audit["benchmarks"]:
            found = f"A benchmark item is in {counted(audit['collisions'], 'exported conversation')} of {name}."
            yield BudgetCheck("budgets.no_contamination", not audit["collisions"], found)


def _share(balance: Balance | None) -> float:
    return balance["kept"]["documents"] / balance["read"]["documents"] if balance else 0


def _at_least(key: str, name: str, balance: Balance | None, minimum: float) -> BudgetCheck:
    share = _share(balance)
    found = f"keeps {measure(share * 100, minimum * 100)}%" if balance else "has no documents"
    return BudgetCheck(f"budgets.{key}", share >= minimum, f"{name} {found}, and the minimum is {minimum * 100:g}%.")


def _tokens(budgets: Budgets, before: Build, after: Build) -> Iterator[BudgetCheck]:
    maximum = budgets.max_token_change
    if maximum is None:
        return
    amounts, builds = {}, (before, after)
    if before.exists and after.exists:
        amounts["Kept"] = [build.retention["total"]["kept"]["tokens"] for build in builds]
    if before.dataset and after.dataset:
        amounts["Training"] = [build.training_tokens for build in builds]
    for name in sorted(before.instruction_sets.keys() & after.instruction_sets.keys()):
        amounts[f"The set {name}'s"] = [build.instruction_sets[name]["total"]["kept"]["tokens"] for build in builds]
    for name, (old, new) in amounts.items():
        found = f"{name} tokens change by {growth(old, new)}, and the maximum is {percent(maximum)}."
        yield BudgetCheck("budgets.max_token_change", abs(new - old) / old <= maximum, found)


def _contamination(budgets: Budgets, build: Build) -> Iterator[BudgetCheck]:
    if budgets.no_contamination and build.exists and build.record["parameters"]["evals"]:
        # A build that stopped at `retention` has no audit, but has counted its matches.
        count = build.dataset["collisions"] if build.dataset else build.record["kept_with_hits"]
        found = f"A benchmark item is in {counted(count, 'kept document')}."
        yield BudgetCheck(
            "budgets.no_contamination", not count, found if count else "No kept document holds a benchmark item."
        )
