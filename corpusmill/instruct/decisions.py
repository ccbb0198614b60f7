"""From judgements, ratings and embeddings to the last two kinds of verdict."""

from typing import get_args

import polars as pl

from corpusmill.config.instruct import InstructionSet, Label, Select
from corpusmill.core.shards import Shards
from corpusmill.core.tables.conversations import CRITERIA, GRADED, SET_LEDGER
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.instruct.agreement import OUTCOME, SCORE
from corpusmill.instruct.diversity import vectors_of
from corpusmill.instruct.selection import select

_SAFE = 6  # with no limit set, reports still hide text that scores lower


def with_scores(documents: pl.DataFrame, judgements: pl.DataFrame, ratings: pl.DataFrame) -> pl.DataFrame:
    """Adds the judges' mean `score` and CRITERIA, and people's mean `rating` and `lowest_rating`."""
    means = judgements.group_by("row").agg(pl.mean(*CRITERIA), score=SCORE.mean())
    rated = ratings.select("row", rating=pl.mean_horizontal(GRADED), lowest_rating=pl.min_horizontal(GRADED))
    scores = documents.select("row")  # joining the whole would copy it
    for part in (means, rated):
        scores = scores.join(part, "row", "left", maintain_order="left")
    return documents.hstack(scores.drop("row"))


def judged_out(documents: pl.DataFrame, comparisons: pl.DataFrame, settings: InstructionSet) -> pl.DataFrame:
    judge = settings.judge
    kept = documents.select("row", "stage", "lowest_rating", "score", *CRITERIA).filter(KEPT)

    def below(column: str, reason: str, limit: float | None) -> pl.DataFrame:
        low = kept.filter(pl.col(column) < pl.lit(limit, pl.Float64))
        return low.select("row", reason=pl.lit(reason), value=column, limit=pl.lit(limit, pl.Float64))

    limits = {name: getattr(judge, f"min_{name}") for name in ("safety", "score", *CRITERIA)}
    needs_score = bool(judge.llms) and any(limits.values())
    drops = [
        below("lowest_rating", "min_rating", settings.ratings.min_rating),
        pl.concat(below(name, f"min_{name}", limit) for name, limit in limits.items()).unique(
            "row", keep="first", maintain_order=True
        ),
        kept.filter(pl.col("score").is_null() & needs_score).select("row", reason=pl.lit("not_scored")),
    ]
    # Losing to an answer that is dropped anyway does not count.
    gone = pl.concat(part["row"] for part in drops).implode()
    matches = comparisons.filter(
        pl.col("row") != pl.col("other"), ~pl.col("row").is_in(gone), ~pl.col("other").is_in(gone)
    )
    sides = [matches.select("row", wins=OUTCOME), matches.select(row="other", wins=-OUTCOME)]
    losers = pl.concat(sides).group_by("row").agg(value=pl.sum("wins")).filter(pl.col("value") < 0)
    return pl.concat([*drops, losers.with_columns(reason=pl.lit("outranked"))], how="diagonal_relaxed")


def not_selected(documents: pl.DataFrame, embeddings: Shards, settings: Select, key: str) -> pl.DataFrame:
    """Quality is people's rating where there is one, else the judges' score, else the records' own score."""
    if settings.count is None:
        return pl.DataFrame(schema={"row": pl.UInt32, "reason": pl.String})
    given = pl.col("given_score")
    own = ((given - given.min()) / (given.max() - given.min())).over("source").fill_nan(None)
    known = pl.coalesce((pl.col("rating") - 1) / 4, (pl.col("score") - 1) / 9, own)
    # What nobody has assessed counts as ordinary, so that rating a few does not favour them.
    candidates = (
        documents.lazy()
        .filter(KEPT, split="train")
        .select("row", "id", *get_args(Label), quality=known)
        .sort("id")
        .collect()
    )
    candidates = candidates.with_columns(pl.col("quality").fill_null(pl.col("quality").median()).fill_null(0))
    chosen = select(candidates, vectors_of(embeddings, candidates["row"]), settings, key)
    left_out = candidates.filter(~pl.int_range(pl.len()).is_in(chosen))
    return left_out.select("row", reason=pl.lit("not_selected"), limit=pl.lit(settings.count, pl.Float64))


def make_ledger(documents: pl.DataFrame, failed: pl.DataFrame, settings: InstructionSet) -> pl.DataFrame:
    is_unsafe = pl.col("safety") < (settings.judge.min_safety or _SAFE)
    about_harm = [key for key, rule in settings.filter.rules.items() if rule.harmful]
    is_flagged = pl.col("row").is_in(failed.filter(pl.col("reason").is_in(about_harm))["row"].implode())
    ledger = documents.with_columns(harmful=is_unsafe.fill_null(False) | is_flagged, split=pl.when(KEPT).then("split"))
    return ledger.select(list(SET_LEDGER.columns))
