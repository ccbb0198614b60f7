"""Kept documents -> the order in which each phase uses them."""

import polars as pl

from corpusmill.build.stage import Stage
from corpusmill.config.sources import domains_of
from corpusmill.errors import BuildError, suggest
from corpusmill.mixing.order import mix_documents
from corpusmill.tables.duplicates import HASHES
from corpusmill.tables.ledger import LEDGER
from corpusmill.tables.rewrites import REWRITTEN
from corpusmill.tables.tokens import ORDER
from corpusmill.tables.verdicts import KEPT


def run(stage: Stage) -> None:
    mix = stage.config.mix
    documents = stage.input("retention", LEDGER).read("id", "source", "language", "tokens", "stage")
    documents = documents.hstack(stage.input("sign", HASHES).read()).with_row_index("row")
    if (rewritten := stage.input("rewrite", REWRITTEN)).rows:
        documents = documents.update(rewritten.read("row", "content_hash"), on="row")
    documents = documents.with_columns(
        *(stored_number(stage, name, key, documents.height) for name, key in mix.columns.items() if name != "tokens"),
        domain=pl.col("source").replace_strict(domains_of(stage.config.sources), default=None),
    )
    order, phases = mix_documents(documents.filter(KEPT), mix)
    stage.publish(stage.write(ORDER, order), facts={"phases": phases})


def stored_number(stage: Stage, name: str, key: str, rows: int) -> pl.Series:
    """A signal, score or cluster size, from whichever table has it."""
    holders = {
        column: shards
        for upstream in ("measure", "score", "screen", "rewrite")
        for shards in stage.manifest(upstream).tables.values()
        for column, dtype in shards.scan().collect_schema().items()
        if shards.rows == rows and shards.table not in ("verdicts", "rewritten", "removed") and dtype.is_numeric()
    }
    if name not in holders:
        raise BuildError(f"{key}: there is no score or signal '{name}'. {suggest(name, holders)}")
    values = holders[name].read(name)[name]
    if values.null_count() == rows:
        raise BuildError(f"{key}: no document has a value for '{name}'. Turn on the model that gives it.")
    return values
