"""The experiments of one commit side by side, from their committed reports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil, floor
from typing import TypedDict

from corpusmill.core.metadata import Funnel, Sums
from corpusmill.review.budgets import check_budgets
from corpusmill.review.builds import Build
from corpusmill.review.committed import Summary
from corpusmill.review.display import Cell, Grid, Span, amount, growth, percent, setting, shortened
from corpusmill.review.funnel import summary
from corpusmill.review.html.charts import Lines
from corpusmill.review.instruct_report import SetReport
from corpusmill.review.settings import UNSET, SettingChange, changed_settings

_MOST_KEYS = 4  # a preset changes dozens
_MOST_SOURCES = 7
_BAR = 16  # characters


class KeptConversations(Sums):
    diversity: float | None


class Kept(Summary):
    sources: dict[str, float]  # their retention


class SweepRow(Kept):
    name: str
    commit: str | None
    baseline: bool
    values: dict[str, object]
    training_tokens: int | None
    instruct: dict[str, KeptConversations]
    broken_budgets: list[str]


class Sweep(TypedDict):
    keys: list[str]  # the parameters that vary
    experiments: list[SweepRow]  # in the order of their values


def has_results(build: Build) -> bool:
    return build.exists or (bool(build.instruction_sets) and not build.declared.get("sources"))


def compare_experiments(baseline: Build, experiments: Sequence[Build]) -> Sweep:
    builds = [baseline, *experiments] if has_results(baseline) else list(experiments)
    changes = [list(changed_settings(builds[0].parameters, build.parameters)) for build in builds]
    first = {change["key"]: change["before"] for own in changes for change in own}
    first = {key: first[key] for key in _most_telling_first(changes)}
    rows: list[SweepRow] = [
        {
            "name": build.name,
            "commit": build.commit,
            "baseline": build is baseline,
            "values": first | {change["key"]: change["after"] for change in own},
            **_kept(build),
            "training_tokens": build.training_tokens if build.dataset else None,
            "instruct": {
                name: {**report["total"]["kept"], "diversity": report["diversity"]["kept"]}
                for name, report in build.instruction_sets.items()
            },
            "broken_budgets": [budget.key for budget in check_budgets(baseline, build) if not budget.passed],
        }
        for build, own in zip(builds, changes, strict=True)
    ]
    rows.sort(key=lambda row: ([_order(value) for value in row["values"].values()], not row["baseline"], row["name"]))
    return {"keys": list(first), "experiments": rows}


def _most_telling_first(changes: Sequence[Sequence[SettingChange]]) -> list[str]:
    """A swept key takes many values. After it come the keys that were set by themselves, and not by a preset."""
    values, company = defaultdict(set), dict[str, int]()
    for own in changes:
        for change in own:
            values[change["key"]].add(repr(change["after"]))
            company[change["key"]] = min(len(own), company.get(change["key"], len(own)))
    return sorted(values, key=lambda key: (-len(values[key]), company[key]))


def _kept(build: Build) -> Kept:
    """If there is only instruction data, its conversations count as the documents."""
    reports: Sequence[Funnel | SetReport] = [build.retention] if build.exists else list(build.instruction_sets.values())
    sources = {name: balance["retention"] for report in reports for name, balance in report["sources"].items()}
    if build.exists:
        return {**summary(build.retention), "sources": sources}
    documents = sum(report["total"]["kept"]["documents"] for report in reports)
    tokens = sum(report["total"]["kept"]["tokens"] for report in reports)
    read = sum(report["total"]["read"]["documents"] for report in reports)
    return Kept(documents=documents, tokens=tokens, retention=round(documents / read, 6), sources=sources)


def _order(value: object) -> tuple[float, str]:
    if isinstance(value, int | float):
        return value, ""
    return float("-inf"), "" if value in (None, UNSET) else setting(value)


def grids(sweep: Sweep) -> Iterator[Grid]:
    keys, rows = sweep["keys"][:_MOST_KEYS], sweep["experiments"]
    reference = next((row for row in rows if row["baseline"]), rows[0])

    def labels(row: SweepRow) -> list[Cell]:
        return [Span(row["name"], "code"), *(setting(row["values"][key]) for key in keys)]

    columns: dict[str, list[Cell]] = {
        "Documents": [row["documents"] for row in rows],
        "Tokens": [amount(row["tokens"]) for row in rows],
        "Change": [
            Span("baseline", "faint") if row["baseline"] else growth(reference["tokens"], row["tokens"]) for row in rows
        ],
    }
    if len({row["training_tokens"] for row in rows} - {None}) > 1:
        columns["Training"] = [amount(row["training_tokens"]) if row["training_tokens"] else "" for row in rows]
    columns["Retention"] = [f"{percent(row['retention'])} {_bar(row['retention'])}" for row in rows]
    if any(row["broken_budgets"] for row in rows):
        columns["Budgets"] = [Span("not met", "down") if row["broken_budgets"] else "met" for row in rows]
    header = ["Experiment", *keys, *columns]
    cells = [[*labels(row), *(column[index] for column in columns.values())] for index, row in enumerate(rows)]
    hidden = len(sweep["keys"]) - len(keys)
    more = f" ({hidden} more parameters differ)" if hidden else ""
    yield Grid(f"Experiments{more}", "", header, cells, labels=1 + len(keys))
    if len(sources := _sources(rows)) > 1:
        cells = [[*labels(row), *(percent(row["sources"].get(name, 0)) for name in sources)] for row in rows]
        yield Grid("Retention by source", "", ["Experiment", *keys, *sources], cells, labels=1 + len(keys))
    for name in reference["instruct"]:
        kept = [(row, row["instruct"][name]) for row in rows if name in row["instruct"]]
        if any(own != reference["instruct"][name] for _, own in kept):
            cells = [
                [*labels(row), own["documents"], own["tokens"], f"{own['diversity'] or 0:.3f}"] for row, own in kept
            ]
            header = ["Experiment", *keys, "Conversations", "Tokens", "Diversity"]
            yield Grid(f"Instruction set {name}", "", header, cells, labels=1 + len(keys))


def chart(sweep: Sweep) -> tuple[Lines, str]:
    """Retention, overall and by source, against the one number that varies, or else by experiment; and its title."""
    keys, rows = sweep["keys"], sweep["experiments"]
    values = [row["values"][keys[0]] if len(keys) == 1 else row["name"] for row in rows]
    numbers = [value for value in values if isinstance(value, int | float)]
    if len(numbers) < len(values):
        numbers = list(range(len(rows)))
    places = [(number - min(numbers)) / ((max(numbers) - min(numbers)) or 1) for number in numbers]
    series = {"all sources": [row["retention"] for row in rows]}
    if len(sources := _sources(rows)) > 1:
        series |= {name: [row["sources"].get(name, 0) for row in rows] for name in sources}
    shares = [share for line in series.values() for share in line]
    high = ceil(max(shares) * 25) / 25
    low = min(floor(min(shares) * 25) / 25, high - 0.04)
    lines = [
        (name, [(x, (share - low) / (high - low)) for x, share in zip(places, line, strict=True)])
        for name, line in series.items()
    ]
    x_ticks = list(dict(zip(places, (shortened(setting(value), 14) for value in values), strict=True)).items())
    y_ticks = [(step / 4, f"{low + (high - low) * step / 4:.0%}") for step in range(5)]
    title = f"Retention by {keys[0] if len(keys) == 1 else 'experiment'}"
    return Lines(lines, x_ticks[:: len(x_ticks) // 11 + 1], y_ticks, dots=True), title


def _sources(rows: Sequence[SweepRow]) -> list[str]:
    """The sources whose retention varies most."""
    shares = {name: [row["sources"].get(name, 0) for row in rows] for row in rows for name in row["sources"]}
    return sorted(shares, key=lambda name: (min(shares[name]) - max(shares[name]), name))[:_MOST_SOURCES]


def _bar(share: float) -> str:
    full = round(share * _BAR)
    return "█" * full + "░" * (_BAR - full)
