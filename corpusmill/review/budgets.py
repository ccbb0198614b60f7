"""Checks a build, and its change from an earlier one, against the `budgets` in its params.yaml."""

from collections.abc import Iterator
from dataclasses import dataclass

from corpusmill.config.load import parse_config
from corpusmill.config.report import Budgets
from corpusmill.core.errors import suggest
from corpusmill.core.metadata import Balance, Funnel, Parameters
from corpusmill.review.builds import Build
from corpusmill.review.display import counted, growth, measure, percent


@dataclass(frozen=True)
class BudgetCheck:
    key: str
    passed: bool
    found: str  # a sentence for the user


def check_budgets(before: Build, after: Build) -> list[BudgetCheck]:
    budgets = parse_config({"budgets": after.declared.get("budgets", {})}).budgets
    retention = retention_checks(budgets, after.retention, after.record["parameters"]["sources"])
    return [*retention, *_tokens(budgets, before, after), *_contamination(budgets, after)]


def retention_checks(budgets: Budgets, retention: Funnel, sources: Parameters) -> Iterator[BudgetCheck]:
    balances = retention["sources"]
    if budgets.min_retention is not None:
        names = [name for name in sources if not (sources[name]["reference"] or name in budgets.min_source_retention)]
        names.sort(key=lambda name: _share(balances.get(name)))
        checks = [_at_least("min_retention", name, balances.get(name), budgets.min_retention) for name in names]
        yield from [check for check in checks if not check.passed] or checks[:1]
    for name, minimum in budgets.min_source_retention.items():
        key = f"min_source_retention.{name}"
        if minimum is not None and name not in sources:
            yield BudgetCheck(f"budgets.{key}", False, f"No source has this name. {suggest(name, sources)}")
        elif minimum is not None:
            yield _at_least(key, name, balances.get(name), minimum)
    for name, minimum in budgets.min_language_retention.items():
        if minimum is not None:
            yield _at_least(f"min_language_retention.{name}", name, retention["languages"].get(name), minimum)


def _share(balance: Balance | None) -> float:
    return balance["kept"]["documents"] / balance["read"]["documents"] if balance else 0


def _at_least(key: str, name: str, balance: Balance | None, minimum: float) -> BudgetCheck:
    share = _share(balance)
    found = f"keeps {measure(share * 100, minimum * 100)}%" if balance else "has no documents"
    return BudgetCheck(f"budgets.{key}", share >= minimum, f"{name} {found}, and the minimum is {minimum * 100:g}%.")


def _tokens(budgets: Budgets, before: Build, after: Build) -> Iterator[BudgetCheck]:
    maximum = budgets.max_token_change
    if maximum is None or not before.exists:
        return
    amounts = {"Kept": [build.retention["total"]["kept"]["tokens"] for build in (before, after)]}
    if before.dataset and after.dataset:
        amounts["Training"] = [build.training_tokens for build in (before, after)]
    for name, (old, new) in amounts.items():
        found = f"{name} tokens change by {growth(old, new)}, and the maximum is {percent(maximum)}."
        yield BudgetCheck("budgets.max_token_change", abs(new - old) / old <= maximum, found)


def _contamination(budgets: Budgets, build: Build) -> Iterator[BudgetCheck]:
    if budgets.no_contamination and build.record["parameters"]["evals"]:
        # A build that stopped at `retention` has no audit, but has counted its matches.
        count = build.dataset["collisions"] if build.dataset else build.record["kept_with_hits"]
        found = f"A benchmark item is in {counted(count, 'kept document')}."
        yield BudgetCheck(
            "budgets.no_contamination", not count, found if count else "No kept document holds a benchmark item."
        )
