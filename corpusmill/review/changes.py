"""Follows ids from one build to the next: which documents were added, removed, edited or swapped for a duplicate."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from os.path import commonprefix
from typing import Final, NotRequired, TypedDict, cast

import polars as pl

from corpusmill.core.final_text import FinalTexts
from corpusmill.core.metadata import Balance
from corpusmill.core.shards import Shards
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.review.builds import Build, TablesMissing
from corpusmill.review.committed import SAMPLE_COLUMNS
from corpusmill.review.display import Span, shortened
from corpusmill.review.excerpts import redacted

KINDS: Final = ("added", "removed", "edited", "swapped")

_WAS_KEPT = pl.col("read_before").is_not_null() & pl.col("stage_before").is_null()
_IS_KEPT = pl.col("read_after").is_not_null() & pl.col("stage_after").is_null()
_CHANGE = (
    pl.when(_IS_KEPT & ~_WAS_KEPT)
    .then(pl.lit("added"))
    .when(_WAS_KEPT & ~_IS_KEPT)
    .then(pl.lit("removed"))
    .when(_IS_KEPT & (pl.col("text_hash_before") != pl.col("text_hash_after")))
    .then(pl.lit("edited"))
)

_REASONS = 3  # of each kind of change
_LENGTH = 110
_CONTEXT = 40  # characters before an edit

IS_HARMFUL = pl.any_horizontal("harmful_before", "harmful_after").fill_null(False)
_EXAMPLE_COLUMNS: tuple[str | pl.Expr, ...] = (
    "change",
    "id",
    pl.coalesce("source_after", "source_before").alias("source"),
    *(  # an added document shows why it was dropped before
        pl.when(change="added").then(f"{name}_before").otherwise(f"{name}_after").alias(name)
        for name in ("stage", "reason", "value", "limit", "duplicate_of")
    ),
    "replaces",
    "harmful",
)


class Reason(TypedDict):
    """Why documents are dropped now, or were before. Null if they are missing from that build's input."""

    stage: str | None
    reason: str | None
    documents: int


class Changes(TypedDict):
    added: int
    removed: int
    edited: int
    swapped: int
    reasons: NotRequired[dict[str, list[Reason]]]  # for `removed` and `added`; an estimate has none


class Example(TypedDict):
    change: str
    id: str
    source: str
    stage: str | None
    reason: str | None
    value: float | None
    limit: float | None
    duplicate_of: str | None
    replaces: str | None
    harmful: bool
    text_before: NotRequired[str]
    text: NotRequired[str]


def sample_frame(rows: Sequence[Sequence[object]]) -> pl.DataFrame:
    schema = {name: pl.UInt64 if name == "text_hash" else pl.String for name in SAMPLE_COLUMNS}
    return pl.DataFrame(rows, schema, orient="row")


def changes_between(before: Shards, after: Shards, *columns: str) -> pl.DataFrame:
    """`find_changes` for two stored ledgers. Of a record that did not change, memory holds only a hash."""
    ledgers = [ledger.scan().select(columns).with_row_index("read") for ledger in (before, after)]
    state, own_id = pl.col("id").hash() ^ pl.col("text_hash"), pl.col("id").hash()

    def of_both(value: pl.Expr, *tests: pl.Expr) -> pl.Series:
        return pl.concat(own.filter(KEPT, *tests).select(value) for own in ledgers).collect(engine="streaming")[:, 0]

    states = of_both(state).sort()
    unpaired = states.filter(states.ne_missing(states.shift(1)) & states.ne_missing(states.shift(-1)))
    changed = of_both(own_id, state.is_in(unpaired.implode())).implode()
    return find_changes(*(own.filter(own_id.is_in(changed)).collect(engine="streaming") for own in ledgers))


def find_changes(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """A row for each changed document of two ledgers, with its `change`, and their columns as X_before and X_after.

    `read_before` and `read_after` are its rows there. Of a swapped pair, the row is that of the document that now
    stays, and `replaces` is the id of the other.
    """
    changed = _differences(before, after)
    gained, lost = changed.filter(change="added"), changed.filter(change="removed")
    links = (("duplicate_of_before", "id"), ("id", "duplicate_of_after"), ("text_hash_after", "text_hash_before"))
    pairs = pl.DataFrame(schema={"id": pl.String, "replaces": pl.String})
    for own, other in links:
        sides = gained.select("id", link=own), lost.select(replaces="id", link=other)
        # Number the rows of each link, so that a thousand copies make a thousand pairs and not a million.
        new, old = (side.drop_nulls().with_columns(turn=pl.int_range(pl.len()).over("link")) for side in sides)
        found = new.join(old, on=["link", "turn"]).select(pairs.columns)
        gained = gained.filter(~pl.col("id").is_in(found["id"].implode()))
        lost = lost.filter(~pl.col("id").is_in(found["replaces"].implode()))
        pairs = pl.concat([pairs, found])
    changed = changed.join(pairs, left_on="id", right_on="replaces", how="anti").join(pairs, on="id", how="left")
    return changed.with_columns(
        change=pl.when(pl.col("replaces").is_null()).then("change").otherwise(pl.lit("swapped"))
    )


def count_changes(changes: pl.DataFrame) -> Changes:
    reasons = {}
    for kind, side in (("removed", "after"), ("added", "before")):
        counts = changes.filter(change=kind).group_by(stage=f"stage_{side}", reason=f"reason_{side}").len("documents")
        counts = counts.sort("documents", "stage", "reason", descending=[True, False, False])
        reasons[kind] = cast(list[Reason], counts.to_dicts())
    added, removed, edited, swapped = (changes.filter(change=kind).height for kind in KINDS)
    return Changes(added=added, removed=removed, edited=edited, swapped=swapped, reasons=reasons)


def counts_line(counts: Changes, is_rough: bool = False) -> Span:
    parts = [f"{'≈' if is_rough and counts[kind] else ''}{counts[kind]:,} {kind}" for kind in KINDS]
    return Span(f"{', '.join(parts)} for a duplicate", "strong")


def estimate_changes(
    before: pl.DataFrame,
    after: pl.DataFrame,
    sources_before: Mapping[str, Balance],
    sources_after: Mapping[str, Balance],
) -> Changes:
    """Estimate from two committed samples and the exact counts of each source.

    Only the smaller of a source's gains and losses is estimated: the exact difference gives the other. The two halves
    of a swap are seldom both in a sample, so swaps are inferred from documents that became or ceased to be duplicates.
    """
    total = dict.fromkeys(("gained", "lost", "edited", "revived", "displaced"), 0.0)
    for source in {*sources_before, *sources_after}:
        samples = [before.filter(source=source), after.filter(source=source)]
        balances = sources_before.get(source), sources_after.get(source)
        read = [balance["read"]["documents"] if balance else 0 for balance in balances]
        kept = [balance["kept"]["documents"] if balance else 0 for balance in balances]
        # A sample holds every id up to its last, so both are complete below the lower of those.
        if ends := [part["id"][-1] for part, records in zip(samples, read, strict=True) if 0 < len(part) < records]:
            samples = [sample.filter(pl.col("id") <= min(ends)) for sample in samples]
        scale = sum(read) / (sum(map(len, samples)) or 1)
        changed = _differences(*samples)
        gained, lost = changed.filter(change="added"), changed.filter(change="removed")
        both_ways = min(min(gained.height, lost.height) * scale, *kept)
        total["gained"] += both_ways + max(kept[1] - kept[0], 0)
        total["lost"] += both_ways + max(kept[0] - kept[1], 0)
        total["edited"] += min(changed.filter(change="edited").height * scale, min(kept) - both_ways)
        total["revived"] += gained["duplicate_of_before"].count() * scale
        total["displaced"] += lost["duplicate_of_after"].count() * scale
    swapped = min(max(total["revived"], total["displaced"]), total["gained"], total["lost"])
    added, removed = total["gained"] - swapped, total["lost"] - swapped
    return Changes(added=round(added), removed=round(removed), edited=round(total["edited"]), swapped=round(swapped))


def _differences(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    old, new = (
        (ledger if "read" in ledger else ledger.with_row_index("read"))
        .lazy()
        .select("id", pl.exclude("id").name.suffix(f"_{side}"))
        for side, ledger in (("before", before), ("after", after))
    )
    both = old.join(new, on="id", how="full", coalesce=True).with_columns(change=_CHANGE)
    return both.drop_nulls("change").sort("id").collect()


def choose_examples(
    changes: pl.DataFrame, reasons: Mapping[str, Sequence[Reason]], before: Build, after: Build, each: int
) -> list[Example]:
    """Choose the best documents that a change loses and the worst that it lets in.

    The commonest reason of each kind of change gets `each` examples, and the next reasons get one.
    """
    if not each:
        return []
    parts = []
    for kind, side in (("removed", "after"), ("added", "before")):
        # Near the second build's limit: for an added document, that is far from the limit that it used to fail.
        distance = (pl.col(f"value_{side}") - pl.col(f"limit_{side}")).abs()
        ranked = changes.filter(change=kind).sort(distance, "id", descending=[kind == "added", False], nulls_last=True)
        for place, cause in enumerate(reasons[kind][:_REASONS]):
            same = (
                pl.col(f"stage_{side}").eq_missing(cause["stage"]),
                pl.col(f"reason_{side}").eq_missing(cause["reason"]),
            )
            parts.append(ranked.filter(same).head(1 if place else each))
    parts += [changes.filter(change=kind).sort("id").head(each) for kind in ("edited", "swapped")]
    chosen = pl.concat(parts).with_columns(harmful=IS_HARMFUL)

    kind_of_change, harmless = pl.col("change"), ~pl.col("harmful")
    old = _texts(
        before,
        chosen.select(pl.when(harmless, kind_of_change.is_in(["removed", "edited"])).then("read_before")).to_series(),
    )
    new = _texts(after, chosen.select(pl.when(harmless, kind_of_change != "removed").then("read_after")).to_series())
    examples = cast(list[Example], chosen.select(_EXAMPLE_COLUMNS).to_dicts())
    for example, was, now in zip(examples, old, new, strict=True):
        text = was if example["change"] == "removed" else now
        if was and now:
            example["text_before"], example["text"] = _around_the_edit(was, now)
        elif text:
            example["text"] = shortened(" ".join(text[: 20 * _LENGTH].split()), _LENGTH)
    return examples


def _texts(build: Build, rows: pl.Series) -> list[str | None]:
    """The redacted text of each row. None where the row is null, or the build's text is not on this machine."""
    found: dict[int, str] = {}
    if wanted := rows.drop_nulls().to_list():
        with suppress(TablesMissing):
            texts = FinalTexts(build.table("clean", "texts"), build.table("rewrite", "rewritten")).take(wanted)
            found = dict(zip(wanted, redacted(texts), strict=True))
    return [found.get(row) for row in rows]


def _around_the_edit(before: str, after: str) -> list[str]:
    start = max(len(commonprefix([before, after])) - _CONTEXT, 0) if before != after else 0  # noqa: RUF071
    ellipsis = "…" if start else ""
    return [shortened(ellipsis + text[start:].replace("\n", "↵"), _LENGTH) for text in (before, after)]
