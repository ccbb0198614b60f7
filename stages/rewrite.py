"""Survivors -> the final verdicts, and the new text and tokens of those that lose a passage or a repeated paragraph."""

import polars as pl

from corpusmill.build.shards import Shards
from corpusmill.build.spill import Exchange
from corpusmill.build.stage import Stage
from corpusmill.contamination.items import benchmarks_of
from corpusmill.contamination.scan import StoredIndex, index_benchmark
from corpusmill.dedup.ranking import Ranking
from corpusmill.rewriting.edits import edit_shard, plan_edits
from corpusmill.rewriting.recheck import recheck
from corpusmill.rewriting.repeats import find_repeats, rank_documents, split_units
from corpusmill.tables.cleaned import TEXTS
from corpusmill.tables.contamination import CUTS, ITEMS, PATTERNS
from corpusmill.tables.duplicates import CLUSTERS, HASHES
from corpusmill.tables.records import CATALOG
from corpusmill.tables.rewrites import REMOVED, REWRITTEN, UNITS
from corpusmill.tables.verdicts import KEPT, VERDICTS
from corpusmill.tokens.codecs import TokenizerChoice


def run(stage: Stage) -> None:
    config = stage.config
    earlier, clusters = stage.input("dedup", VERDICTS), stage.input("dedup", CLUSTERS)
    if not config.rewrite.repeated and not stage.input("decontaminate", CUTS).rows:
        stage.publish(earlier, clusters, *stage.map(edit_shard, [], into=[REWRITTEN, REMOVED]))
        return

    texts, verdicts = stage.input("clean", TEXTS).only("text"), earlier.read()
    documents = stage.input("clean", CATALOG).read("id", "source", "date")
    documents = documents.hstack(stage.input("sign", HASHES).read("content_hash")).hstack(clusters.read())
    spans = _spans(stage, texts, documents, verdicts.select(KEPT).to_series())

    sets = benchmarks_of(config.evals, stage.files) if config.decontaminate.action else []
    stored = stage.map(index_benchmark, sets, into=[ITEMS, PATTERNS], settings=config.overlap, redaction=config.redact)
    rewritten, removed = stage.map(
        edit_shard,
        *plan_edits(spans, documents["cluster_size"], texts),
        into=[REWRITTEN, REMOVED],
        min_bytes=config.rewrite.min_bytes,
        tokenizer=TokenizerChoice.of(config.tokenizer, stage.files(config.tokenizer.name)),
        index=StoredIndex.of(sets, *stored),
    )
    edited = rewritten.read("row", "content_hash")
    verdicts, sizes = recheck(documents, verdicts, edited, Ranking.of(config.sources), config.dedup)
    facts = {"documents": edited.height, "spans": removed.rows}
    stage.publish(stage.write(VERDICTS, verdicts), stage.write(CLUSTERS, sizes), rewritten, removed, facts=facts)


def _spans(stage: Stage, texts: Shards, documents: pl.DataFrame, kept: pl.Series) -> pl.DataFrame:
    cuts = stage.input("decontaminate", CUTS).read().with_columns(reason=pl.lit("benchmark"))
    cuts, settings, sources = cuts.filter(kept.gather(cuts["row"])), stage.config.rewrite, stage.config.sources
    if not settings.repeated:
        return cuts
    [units] = stage.map(split_units, texts, into=[UNITS], unit=settings.repeated, min_bytes=settings.min_bytes)
    chosen = documents["source"].is_in([name for name in sources if sources[name].profile in settings.profiles])
    ranks = rank_documents(documents, kept & chosen, cuts["row"], Ranking.of(sources))
    with stage.scratch() as folder:
        return pl.concat([cuts, find_repeats(units, texts, ranks, settings, Exchange(stage.engine, folder))])
