"""What became of an instruction set, as numbers for DVC and as tables for people."""

from collections.abc import Iterator, Mapping
from typing import NotRequired, TypedDict

import polars as pl

from corpusmill.core.metadata import AuditMetadata, Balance, Drops, SourceBalance, StagePlan
from corpusmill.core.shards import Shards
from corpusmill.core.tables.conversations import STAGES
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.instruct.agreement import Agreement, JudgesReport, RatingsReport
from corpusmill.instruct.diversity import coverage, marked_vectors, mean_distance
from corpusmill.review.display import Cell, Grid, Notes, Span, counted, percent, to_markdown
from corpusmill.review.funnel import funnel, tally

LABELS = ("task", "difficulty", "length", "language", "domain")
_USES = {
    "_dpo.jsonl": "pairs of a chosen and a rejected answer",
    "_kto.jsonl": "answers labelled good or bad",
    "_masked.jsonl": "the answers to train on, from conversations that also have one of weight 0",
    ".jsonl": "conversations",
    ".parquet": "conversations as tokens",
}


class SetCounts(TypedDict):
    total: Balance
    sources: dict[str, SourceBalance]
    rules: Drops
    # 0.2.0's reports lack the next two.
    validation: NotRequired[int]  # of the kept conversations
    # By `sources` and `languages`, for budgets. Neither selection nor a pair's rejected answer counts as a loss.
    passing: NotRequired[dict[str, dict[str, Balance]]]
    redactions: int
    diversity: dict[str, float | None]  # the mean distance between instructions, `before_selection` and of the `kept`
    coverage: dict[str, dict[str, int]]


class SetResults(SetCounts, JudgesReport):
    ratings: RatingsReport
    usage: Mapping[str, Mapping[str, object]]  # by judge
    audit: NotRequired[AuditMetadata]  # once the files are written


class SetReport(SetResults):
    """reports/instruct/NAME.json."""

    files: NotRequired[dict[str, int]]  # the records in each; not in 0.2.0's reports
    manifest: str  # the digest of the stage's manifest
    plan: StagePlan


def summarise(documents: pl.DataFrame, embeddings: Shards) -> SetCounts:
    tallied, is_trained = tally(documents), KEPT & (pl.col("split") == "train")
    counts, is_left_out = funnel(tallied), pl.col("stage").eq_missing("select")
    marks = documents.select(before_selection=is_trained | is_left_out, kept=is_trained)
    before = mean_distance(marked_vectors(embeddings, marks["before_selection"]))
    after = mean_distance(marked_vectors(embeddings, marks["kept"])) if "select" in counts["rules"] else before
    offered = tallied.filter(pl.col("reason").ne_missing("rejected_answer"))
    passing = funnel(offered.with_columns(pl.when(~is_left_out).then(pl.col("stage", "reason")).name.keep()))
    return {
        "total": counts["total"],
        "sources": counts["sources"],
        "rules": counts["rules"],
        "validation": documents.select((KEPT & ~is_trained).sum()).item(),
        "passing": {"sources": {**passing["sources"]}, "languages": passing["languages"]},
        "redactions": int(documents["redactions"].sum()),
        "diversity": {"before_selection": before and round(before, 6), "kept": after and round(after, 6)},
        "coverage": coverage(documents.select(LABELS).filter(marks["kept"]), LABELS),
    }


def drops_of(report: SetResults) -> dict[tuple[str, str], int]:
    rules, place = report["rules"], STAGES.index("filter") + 1
    stages = [*STAGES[:place], *sorted(rules.keys() - STAGES), *STAGES[place:]]  # the user's follow the filter
    return {(stage, rule): sums["documents"] for stage in stages for rule, sums in sorted(rules.get(stage, {}).items())}


def markdown(name: str, report: SetReport) -> str:
    parts = [*blocks(name, report), files_written(report.get("files", {}))]
    return "\n".join(to_markdown(block, level=2 if place else 1) for place, block in enumerate(parts))


def files_written(records: Mapping[str, int]) -> Grid:
    rows: list[list[Cell]] = [
        [name, next(use for ending, use in _USES.items() if name.endswith(ending)), count]
        for name, count in sorted(records.items())
    ]
    return Grid("Files", "", ["File", "Holds", "Records"], rows, labels=2)


def reasoning_warning(key: str) -> Notes:
    said = (
        "Reasoning is in each turn's `reasoning_content`, which many chat templates leave out. Name the model that you "
        f"will tune as `{key}.tokenizer`, and the files are written to suit its template."
    )
    return Notes("Warning", [said], warning=True)


def blocks(name: str, report: SetResults) -> Iterator[Grid | Notes]:
    total, diversity = report["total"], report["diversity"]
    lines: list[Cell] = [
        f"{total['kept']['documents']:,} of {counted(total['read']['documents'], 'conversation')} kept, "
        f"with {counted(total['kept']['tokens'], 'token')}; {counted(report['redactions'], 'value')} redacted",
        f"Mean distance between instructions: {figure(diversity['kept'])} "
        f"({figure(diversity['before_selection'])} before selection)",
    ]
    if held := report.get("validation"):
        lines.insert(1, f"{held:,} of those held out for validation")
    if rejected := drops_of(report).get(("filter", "rejected_answer")):
        lines.insert(-1, f"{rejected:,} of those not kept are the rejected side of a preference pair")
    if audit := report.get("audit"):
        items = f"{audit['collisions']:,} with a benchmark item" if audit["benchmarks"] else "no evaluation set"
        records = counted(audit["documents"], "exported record")
        lines.append(f"Audit of {records}: {audit['duplicates']:,} repeated, {items}")
    yield Notes(["Instruction set ", Span(name, "code")], lines)
    if warnings := list(_warnings(report)):
        yield Notes("Warning", warnings, warning=True)
    yield from (grid for grid in _grids(report) if grid.rows)


def _warnings(report: SetResults) -> Iterator[str]:
    for name, source in sorted(report["sources"].items()):
        if not source["kept"]["documents"]:
            yield f"Nothing of {name} is kept."
    for name, judge in report["judges"].items():
        position, length = judge["position"], judge["length"]
        if position["biased"]:
            share = _share(position["first_wins"])
            yield f"Judge {name} has a position bias: the answer shown first gets {share} of its votes."
        if length["biased"]:
            yield (
                f"Judge {name} has a length bias: score and length correlate at {figure(length['correlation'])}, "
                f"and it prefers a padded copy in {_share(length['padded_wins'])} of its votes."
            )
        if unusable := sum(judge["unusable"].values()):
            yield f"{unusable:,} of judge {name}'s {unusable + judge['scored']:,} replies gave no score."
    if stale := report["ratings"].get("out_of_date"):
        yield f"{counted(stale, 'rating')} did not count: the conversation has changed or gone."


def _grids(report: SetResults) -> Iterator[Grid]:
    rows: list[list[Cell]] = [
        [name, source["read"]["documents"], source["kept"]["documents"], source["kept"]["tokens"]]
        for name, source in sorted(report["sources"].items())
    ]
    yield Grid("By source", "", ["Source", "Read", "Kept", "Tokens kept"], rows)
    rows = [[*rule, count] for rule, count in drops_of(report).items()]
    yield Grid("Dropped", "Each counts under its first reason.", ["Stage", "Reason", "Conversations"], rows, labels=2)
    kept = report["total"]["kept"]["documents"] - report.get("validation", 0)
    rows = [
        [label, ", ".join(f"{value} {percent(count, kept)}" for value, count in report["coverage"][label].items())]
        for label in LABELS
    ]
    yield Grid("Coverage", "Of the conversations to train on.", ["By", "Shares"], rows, labels=2)
    rows = [
        [
            name,
            judge["scored"],
            sum(judge["unusable"].values()),
            judge["pairs"],
            *map(_share, (judge["position"]["first_wins"], judge["position"]["changes_with_order"])),
            figure(judge["length"]["correlation"]),
            *map(_share, (judge["length"]["longer_wins"], judge["length"]["padded_wins"])),
            f"{report['usage'][name]['cost']:,.4f}",
        ]
        for name, judge in report["judges"].items()
    ]
    biases = ["First wins", "Order changes it", "Score vs length", "Longer wins", "Padded wins"]
    caption = "A fair judge gives the first answer half of its votes, and a padded copy none."
    yield Grid("Judges", caption, ["Judge", "Scored", "Unusable", "Pairs", *biases, "Cost"], rows)
    rows = [
        [pair, found["scored_by_both"], *_agreement(found), _share(found["same_winner"])]
        for pair, found in report["agreement"].items()
    ]
    header = ["Correlation", "Within a point"]
    yield Grid("Agreement between judges", "", ["Judges", "Scored by both", *header, "Same winner"], rows)
    rows = [
        [criterion, figure(found["mean"]), found["also_judged"], *_agreement(found)]
        for criterion, found in report["ratings"].get("criteria", {}).items()
    ]
    caption = "Their ratings from 1 to 5, against the judges' mean. Format is held against fluency."
    yield Grid("Agreement with people", caption, ["Criterion", "Mean rating", "Also judged", *header], rows)


def _agreement(found: Agreement) -> list[str]:
    return [figure(found["correlation"]), _share(found["within_one_point"])]


def figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _share(value: float | None) -> str:
    return "n/a" if value is None else percent(value)
