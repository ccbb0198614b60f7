"""Caches a costly model's scores by model and text, so that no text is scored twice."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import polars as pl

from corpusmill.core import fingerprint, shards
from corpusmill.core.blocks import AlignedBlock, part_count
from corpusmill.core.code import code_of
from corpusmill.core.engine import LocalEngine
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor, ObjectStore
from corpusmill.core.fingerprint import PACKAGE
from corpusmill.core.shards import Shard, Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.scores import SCREEN_SCORES, TEXT_SCORES
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.scoring import transformer
from corpusmill.scoring.shard import Scorer
from corpusmill.scoring.transformer import TransformerScorer, device

_JOB_ROWS = 1024  # a few minutes on a CPU, which is the most that a killed build loses
# The scorer imports these only for messages, settings and type names, and to pass values in and out.
_PLUMBING = ("config/screen.py", "core/errors.py", "core/shards.py", "core/text/columns.py")
_CARRIERS = ("orjson", "polars")


@dataclass(frozen=True)
class Wanted:
    """The survivors that one model scores."""

    sources: Sequence[str]
    languages: Sequence[str]  # empty is all


@dataclass(frozen=True)
class Job:
    """The rows from `start` up to `stop`, which lie in one shard of texts and in one block."""

    start: int
    stop: int
    texts: Shard
    first: int  # of the shard
    block: AlignedBlock
    wanted: Wanted
    known: Partitions = field(compare=False)  # scores of earlier builds save work, and cannot change the result


def score_key(scorer: TransformerScorer) -> str:
    """A hash of all that decides a text's score: the model, its settings, and the code and libraries that run it."""
    code = code_of(Path(transformer.__file__), skip=[PACKAGE / name for name in _PLUMBING])
    versions = {name: version for name, version in code.versions.items() if name not in _CARRIERS}
    return fingerprint.of_value([replace(scorer, key=""), code.digest, versions, str(TEXT_SCORES.schema["score"])])


def score_once(
    executor: Executor, texts: Shards, blocks: list[AlignedBlock], wanted: Wanted, scorer: TransformerScorer
) -> Shards:
    """A score for each wanted row, as TEXT_SCORES. The model reads only the texts that it has never scored."""
    key = score_key(scorer)
    earlier = executor.recall([key, "older"]) + executor.recall([key, "latest"])
    with Shuffle.of(executor) as shuffle:
        known = look_up(blocks, wanted, earlier, executor.store, shuffle)
        executor.remember([key, "older"], known.values("memory"))
        unscored, documents = sum(known.values("unscored")), sum(known.values("wanted"))
        print(f"{scorer.key}: {unscored:,} of {documents:,} documents have not been scored before")
        if unscored and isinstance(executor.engine, LocalEngine) and device() != "cpu":
            executor.engine = LocalEngine(1)  # one copy of the model on the GPU, and not one for each core
        [scores] = executor.map(score_job, cut_jobs(texts, blocks, wanted, known), into=[TEXT_SCORES], scorer=scorer)
    executor.remember([key, "latest"], scores)
    return scores


def join_scores(*scores: pl.DataFrame, models: Sequence[str]) -> pl.DataFrame:
    """One block of SCREEN_SCORES, from the `score` of each of the models."""
    named = pl.DataFrame({f"screen_{name}": frame["score"] for name, frame in zip(models, scores, strict=True)})
    return pl.concat([SCREEN_SCORES.empty(), named], how="diagonal")


def look_up(
    blocks: list[AlignedBlock], wanted: Wanted, earlier: list[Shard], store: ObjectStore, shuffle: Shuffle
) -> Partitions:
    """Joins the wanted documents with the `earlier` scores of their texts, for `cut_jobs`.

    Each part also leaves the counts `wanted` and `unscored`, and as `memory` one shard of all the scores that it met.
    """
    groups = [earlier[start : start + 16] for start in range(0, len(earlier) or 1, 16)]
    parts = part_count(max(len(blocks), sum(shard.rows for shard in earlier) // shards.BLOCK_ROWS))
    asked = shuffle.spread(_ask, blocks, wanted=wanted, parts=parts)
    scores = shuffle.spread(_recall, groups, parts=parts)
    return shuffle.spread(_answer, range(parts), asked=asked, scores=scores, store=store)


def _ask(spill: PartitionWriter, block: AlignedBlock, wanted: Wanted, parts: int) -> None:
    documents = block.read().filter(KEPT, pl.col("source").is_in(pl.Series(wanted.sources, dtype=pl.String).implode()))
    if wanted.languages:
        documents = documents.filter(pl.col("language").is_in(wanted.languages))
    spill.scatter("asked", documents.select("row", "text_hash", part=pl.col("text_hash") % parts))


def _recall(spill: PartitionWriter, earlier: list[Shard], parts: int) -> None:
    frames = [TEXT_SCORES.empty()]
    for shard in earlier:
        with suppress(BuildError):  # a damaged shard only means scoring its texts again
            frames.append(shard.read().drop_nulls())
    spill.scatter("scores", pl.concat(frames).with_columns(part=pl.col("text_hash") % parts))


def _answer(spill: PartitionWriter, part: int, asked: Partitions, scores: Partitions, store: ObjectStore) -> None:
    known = scores.part("scores", part).unique("text_hash").sort("text_hash")
    documents = asked.part("asked", part).join(known, on="text_hash", how="left")
    spill.send("known", documents)
    spill.add("wanted", documents.height)
    spill.add("unscored", documents["score"].null_count())
    spill.add("memory", store.put_table(known))


def cut_jobs(texts: Shards, blocks: list[AlignedBlock], wanted: Wanted, known: Partitions) -> Iterator[Job]:
    step = math.gcd(_JOB_ROWS, shards.BLOCK_ROWS)
    for shard, first in texts.spans():
        inner = range(first - first % step + step, first + shard.rows, step)
        for start, stop in pairwise([first, *inner, first + shard.rows] if shard.rows else []):
            yield Job(start, stop, shard, first, blocks[start // shards.BLOCK_ROWS], wanted, known)


def score_job(job: Job, scorer: Scorer) -> pl.DataFrame:
    """Scores the texts of the job that have no known score, as TEXT_SCORES."""
    rows = pl.select(row=pl.int_range(job.start, job.stop))
    found = rows.join(job.known.block("known", job.block.first), on="row", how="left", maintain_order="left")
    scores = found["score"]
    if (missing := (found["text_hash"].is_not_null() & scores.is_null()).arg_true()).len():
        scores.scatter(missing, scorer(job.texts.read()["text"].gather(missing + (job.start - job.first))))
    return found.select("text_hash", scores)
