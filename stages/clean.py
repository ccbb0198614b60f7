"""The records of all sources -> one catalog, and the text that is trained on. Corpus order is set here."""

from itertools import groupby
from operator import itemgetter

import polars as pl

from corpusmill.build.shards import Shards
from corpusmill.build.stage import Stage
from corpusmill.cleaning.shard import Cleaner, clean, origins_of
from corpusmill.sources.catalog import CATALOG_INPUT, make_catalog
from corpusmill.tables.cleaned import EDITS, TEXTS
from corpusmill.tables.contract import Table
from corpusmill.tables.records import CATALOG, RECORDS
from corpusmill.tables.redactions import REDACTIONS

ORIGINS = Table("origins", {name: RECORDS.columns[name] for name in CATALOG_INPUT})


def run(stage: Stage) -> None:
    sources = stage.config.sources
    records = {name: stage.input(f"extract@{name}", RECORDS) for name in sorted(sources)}
    names = [name for name, part in records.items() for _ in part]
    everything = Shards(RECORDS.name, [shard for part in records.values() for shard in part])

    tables = stage.map(
        clean,
        everything.only("title", "text"),
        [sources[name].profile for name in names],
        into=[TEXTS, EDITS, REDACTIONS],
        cleaner=Cleaner.of(stage.config.clean, stage.files),
        privacy=stage.config.redact,
    )
    # The workers copy out the narrow columns, so that no text passes through this process.
    [origins] = stage.map(origins_of, everything.only(*CATALOG_INPUT), into=[ORIGINS])
    catalog = pl.concat(
        make_catalog(name, pl.concat(shard.read() for _, shard in group))
        for name, group in groupby(zip(names, origins, strict=True), itemgetter(0))
    )
    inputs = {name: stage.manifest(f"extract@{name}").facts for name in records}
    stage.publish(*tables, stage.write(CATALOG, catalog), facts={"sources": inputs})
