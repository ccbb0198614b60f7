"""Kept documents -> the order in which each phase uses them."""

import polars as pl

from corpusmill.config.mix import Mix
from corpusmill.core.blocks import aligned_blocks
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.final_text import final_blocks
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.duplicates import CLUSTERS, HASHES
from corpusmill.core.tables.records import CATALOG
from corpusmill.core.tables.rewrites import REWRITTEN
from corpusmill.core.tables.scores import SCORES, SCREEN_SCORES
from corpusmill.core.tables.signals import SIGNALS
from corpusmill.core.tables.tokens import ORDER
from corpusmill.core.tables.verdicts import LEDGER
from corpusmill.dataset.mixing.cells import FIELD, cells_of
from corpusmill.dataset.mixing.order import mix_documents, put_in_order
from corpusmill.dataset.mixing.pool import Pool
from corpusmill.dataset.mixing.scores import Scores
from corpusmill.pipeline.stage import Stage

TABLES = (("measure", SIGNALS), ("score", SCORES), ("screen", SCREEN_SCORES), ("rewrite", CLUSTERS))
ALWAYS_READ = ("id", "source", "language", "tokens", "stage")


def run(stage: Stage) -> None:
    mix, ledger = stage.config.mix.aimed() if stage.config.aim else stage.config.mix, stage.input("retention", LEDGER)
    if stage.config.aim and not (mix.ranked_by or mix.favour.steps):
        print("aim changes nothing yet, since every document is used once. Set a budget in mix.tokens.")
    blocks = aligned_blocks(ledger.only(*ALWAYS_READ), stage.input("sign", HASHES), *further_columns(stage, mix))
    documents = final_blocks(blocks, stage.input("rewrite", REWRITTEN), "content_hash")
    sources = stage.config.sources
    exempt = sorted(name for name, source in sources.items() if source.profile not in ("web", "prose"))
    with Shuffle.of(stage) as shuffle:
        pool = Pool.of(shuffle, documents, cells_of(shuffle, ledger, mix, sources), Scores(mix, exempt))
        mixture = mix_documents(pool, mix)
        parts = range(len(mixture.offsets))
        [order] = stage.map(put_in_order, parts, mixture.offsets, into=[ORDER], partitions=mixture.partitions)
    stage.publish(order, metadata=mixture.metadata)


def further_columns(stage: Stage, mix: Mix) -> list[Shards]:
    """The columns that the settings name, each from whichever table has it."""
    catalog = stage.input("clean", CATALOG)
    holders, labels = {"licence": catalog, "metadata": catalog}, ["source", "licence"]
    numbers: list[str] = []
    for upstream, table in TABLES:
        if table.name in stage.manifest(upstream).tables:  # `screen` has no scores when it is off
            shards = stage.input(upstream, table)
            for name, dtype in shards.scan().collect_schema().items():
                holders[name] = shards
                (numbers if dtype.is_numeric() else labels).append(name)

    wanted = {*mix.columns, *([mix.ranked_by, "quality", "topic"] if mix.ranked_by else [])}
    for name, key in mix.columns.items():
        if name == "tokens":
            continue
        if name not in numbers:
            raise BuildError(f"{key}: there is no score or signal '{name}'. {suggest(name, numbers)}")
        if not any(shard.scan().select(pl.col(name).count()).collect().item() for shard in holders[name]):
            advice = (
                "Give `aim` examples in their language" if name == "likeness" else "Turn on the model that gives it"
            )
            raise BuildError(f"{key}: no document has a value for '{name}'. {advice}.")
    for name in mix.column_weights:
        if name not in labels and not name.startswith(FIELD):
            raise BuildError(f"mix.weights_by.{name}: there is no such column of names. {suggest(name, labels)}")
        wanted.add(name if name in labels else "metadata")
    return [holders[name].only(name) for name in sorted(wanted.difference(ALWAYS_READ))]
