"""The records of all sources -> one catalog, and the text that is trained on. Corpus order is set here."""

import polars as pl

from corpusmill.build.stage import Stage
from corpusmill.cleaning.shard import Cleaner, clean
from corpusmill.sources.catalog import CATALOG_INPUT, make_catalog
from corpusmill.tables.cleaned import EDITS, TEXTS
from corpusmill.tables.records import CATALOG, RECORDS
from corpusmill.tables.redactions import REDACTIONS


def run(stage: Stage) -> None:
    sources = stage.config.sources
    records = {name: stage.input(f"extract@{name}", RECORDS) for name in sorted(sources)}
    shards = [shard for part in records.values() for shard in part.only("title", "text")]
    profiles = [sources[name].profile for name, part in records.items() for _ in part]

    cleaner = Cleaner.of(stage.config.clean, stage.files)
    tables = stage.map(
        clean, shards, profiles, into=[TEXTS, EDITS, REDACTIONS], cleaner=cleaner, privacy=stage.config.redact
    )
    catalog = pl.concat(make_catalog(name, part.read(*CATALOG_INPUT)) for name, part in records.items())
    inputs = {name: stage.manifest(f"extract@{name}").facts for name in records}
    stage.publish(*tables, stage.write(CATALOG, catalog), facts={"sources": inputs})
