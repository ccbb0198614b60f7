"""The survivors of `filter` -> verdicts from models too costly for every document. Off by default."""

from contextlib import suppress

import polars as pl

from corpusmill import fingerprint
from corpusmill.build.engine import LocalEngine
from corpusmill.build.shards import Shard
from corpusmill.build.stage import Stage
from corpusmill.errors import BuildError
from corpusmill.scoring.screening import cut_jobs, drops_by, score_job
from corpusmill.scoring.transformer import TransformerScorer, device
from corpusmill.tables.cleaned import EDITS, TEXTS
from corpusmill.tables.records import CATALOG
from corpusmill.tables.scores import SCORED_TEXTS, SCREEN_SCORES
from corpusmill.tables.signals import SIGNALS
from corpusmill.tables.verdicts import KEPT, VERDICTS, add_verdicts


def run(stage: Stage) -> None:
    settings, earlier = stage.config.screen, stage.input("filter", VERDICTS)
    # Harm comes first, so that it is the stated reason wherever it applies.
    models = {name: getattr(settings, name) for name in ("nsfw", "toxic", "quality") if getattr(settings, name).model}
    if not models:
        stage.publish(earlier)
        return
    scorers = {
        name: TransformerScorer.of(f"screen.{name}", models[name], stage.files, name != "quality") for name in models
    }

    verdicts = earlier.read()
    columns = [
        verdicts.select("stage"),
        stage.input("clean", CATALOG).read("source"),
        stage.input("clean", EDITS).read("text_hash").rename({"text_hash": "hash"}),
        stage.input("measure", SIGNALS).read("language"),
    ]
    survivors = pl.concat(columns, how="horizontal").with_row_index("row").filter(KEPT)
    prose = [name for name, source in stage.config.sources.items() if source.profile in ("web", "prose")]
    scores = SCREEN_SCORES.empty().clear(len(verdicts))
    for name, model in models.items():
        wanted = survivors.filter(pl.col("language").is_in(model.languages)) if model.languages else survivors
        wanted = wanted.filter(pl.col("source").is_in(prose)) if name == "quality" else wanted
        scored = wanted.with_columns(score(stage, wanted, scorers[name]))
        scores = scores.with_columns(scores[f"screen_{name}"].scatter(scored["row"], scored["score"]))
        verdicts = add_verdicts(verdicts, "screen", drops_by(name, scored, settings))
    stage.publish(stage.write(VERDICTS, verdicts), stage.write(SCREEN_SCORES, scores))


def score(stage: Stage, wanted: pl.DataFrame, scorer: TransformerScorer) -> pl.Series:
    wanted = wanted.join(remembered(stage, scorer), on="hash", how="left", maintain_order="left")
    unscored = wanted["score"].null_count()
    print(f"{scorer.key}: {unscored:,} of {len(wanted):,} documents have not been scored before")
    if unscored and isinstance(stage.engine, LocalEngine) and device() != "cpu":
        stage.engine = LocalEngine(1)  # one copy of the model on the GPU, and not one for each core
    jobs = cut_jobs(stage.input("clean", TEXTS).only("text"), wanted)
    [scored] = stage.map(score_job, jobs, into=[SCORED_TEXTS], scorer=scorer)
    return scored.read()["score"]


def remembered(stage: Stage, scorer: TransformerScorer) -> pl.DataFrame:
    """The scores of every earlier build by this model: those of the last are added to the store's table of them."""
    key = fingerprint.of_value([stage.name, stage.plan.code, scorer])
    stored = (stage.store.recall(key) or {}).get(SCORED_TEXTS.name, [])
    parts = [Shard(digest, rows, stage.store.object(digest)) for digest, rows in stored]
    frames = [SCORED_TEXTS.empty()]
    for part in [*parts, *stage.earlier(score_job, SCORED_TEXTS, scorer=scorer)]:
        with suppress(BuildError):  # a damaged shard only means scoring its texts again
            frames.append(part.read())
    known = pl.concat(frames).unique("hash").sort("hash")
    table = stage.store.put_table(known)
    stage.store.remember(key, {SCORED_TEXTS.name: [(table.digest, table.rows)]})
    return known
