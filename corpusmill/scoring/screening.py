"""Which survivors a costly model must read, and the verdicts from its scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from corpusmill.build.shards import Shard, Shards
from corpusmill.config.screen import Screen
from corpusmill.scoring.shard import Scorer

_JOB_ROWS = 1024  # a few minutes on a CPU, which is the most that a killed build loses


@dataclass(frozen=True)
class Job:
    texts: Shard
    rows: tuple[int, ...]
    # `hash` and `score` for the rows. Scores of earlier builds save work, and cannot change the result.
    known: pl.DataFrame = field(compare=False)


def cut_jobs(texts: Shards, wanted: pl.DataFrame) -> Iterator[Job]:
    """`wanted` has `row`, in order, with `hash` and any `score` that is known."""
    for shard, first in texts.spans():
        for start in range(first, first + shard.rows, _JOB_ROWS):
            stop = min(start + _JOB_ROWS, first + shard.rows)
            begin, end = (wanted["row"].search_sorted(row, side="left") for row in (start, stop))
            if end > begin:
                part = wanted[begin:end]
                yield Job(shard, tuple(part["row"] - first), part.select("hash", "score"))


def score_job(job: Job, scorer: Scorer) -> pl.DataFrame:
    scores = job.known["score"].clone()
    if (missing := scores.is_null().arg_true()).len():
        scores.scatter(missing, scorer(job.texts.read()["text"].gather(pl.Series(job.rows).gather(missing))))
    return job.known.with_columns(scores)


def drops_by(name: str, scored: pl.DataFrame, settings: Screen) -> pl.DataFrame:
    """The rows of `scored` (`row`, `language`, `score`) that fail a limit on the model `name`, as verdicts."""
    score = pl.col("score")
    if name == "quality":
        limits = {"min_quality": pl.lit(settings.min_quality, pl.Float64)}
        if settings.top_quality is not None:
            count = (pl.len() * settings.top_quality).round(9).ceil().cast(pl.Int64)
            limits["top_quality"] = score.top_k(count).min().fill_null(score.max() + 1).over("language")
    else:
        limits = {f"max_{name}": pl.lit(getattr(settings, f"max_{name}"), pl.Float64)}
    fails = pl.col("value") < pl.col("limit") if name == "quality" else pl.col("value") > pl.col("limit")
    return pl.concat(
        scored.select("row", reason=pl.lit(key), value=score, limit=limit).filter(fails)
        for key, limit in limits.items()
    )
