"""Chooses the records that the report shows. A record's draw is a hash of its id, so the blocks do not matter."""

from functools import partial

import polars as pl

from corpusmill.config.report import Report
from corpusmill.core.blocks import Frames, Reducers, numbered_scans
from corpusmill.core.shards import Shards
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.dataset.mixing.randomness import id_hash, uniform

ORIGINS = ("file", "position")
_CLUSTERS = 8
_OF_EACH_SOURCE = 3
_MOST_EXTRA = 300  # records that are there only so that their source is seen


def candidates(records: pl.DataFrame, hits: pl.DataFrame, seed: int) -> Frames:
    """For each part of the sample, the records of a block that could be in it."""
    records = records.with_columns(draw=uniform(records.select(id_hash()).to_series(), f"report {seed}"))
    kept, dropped = records.filter(KEPT), records.filter(~KEPT)
    return {
        "kept": records.filter(pl.col("trained") > 0),
        "source": kept,
        "benchmark": kept.join(hits, "row", "semi"),
        "dropped": dropped,
        "dropped_of_source": dropped,
        "cluster": records.filter(pl.col("cluster_size") > 1),
    }


def sample_reducers(settings: Report) -> Reducers:
    kept, dropped = settings.kept_documents, settings.dropped_documents
    return {
        "kept": partial(_first_drawn, kept),
        "source": partial(_extra, min(kept, _OF_EACH_SOURCE), ("source",)),
        "benchmark": partial(_first_drawn, dropped),
        "dropped": partial(_first_of_each, dropped, ("stage", "reason")),
        "dropped_of_source": partial(_extra, min(dropped, 1), ("source", "stage", "reason")),
        "cluster": _largest_clusters,
    }


def finished_sample(found: Frames, ledger: Shards, catalog: Shards, settings: Report) -> pl.DataFrame:
    """Each record has a `part`.

    `kept` is a random sample of what is trained on, and `source` adds to it for small sources. `benchmark` are kept
    documents with a benchmark's passage. `dropped` has some for each reason, and one for each source and reason.
    An `original` stays in place of a copy, and a `cluster` is one of those with most copies.
    """
    dropped = pl.concat([found["dropped"], found["dropped_of_source"]]).unique("row")
    parts = {
        "kept": found["kept"],
        "source": found["source"].join(found["kept"], "row", "anti", maintain_order="left"),
        "benchmark": found["benchmark"],
        "dropped": dropped.sort("stage", "reason", "draw", "id"),
        "cluster": found["cluster"],
    }
    if settings.dropped_documents and (ids := [*dropped["duplicate_of"].drop_nulls(), *found["cluster"]["id"]]):
        places = pl.concat(scan.filter(pl.col("id").is_in(ids)).select("row") for scan in numbered_scans(ledger))
        rows = places.collect(engine="streaming").sort("row")
        taken = (table.take(rows["row"].to_list()) for table in (ledger, catalog.only(*ORIGINS)))
        parts["original"] = pl.concat([rows, *taken], how="horizontal")
    return pl.concat((part.with_columns(part=pl.lit(name)) for name, part in parts.items()), how="diagonal").drop(
        "draw"
    )


def _first_drawn(count: int, records: pl.DataFrame) -> pl.DataFrame:
    return records.filter(pl.col("draw") <= pl.col("draw").bottom_k(count).max()).sort("draw", "id").head(count)


def _first_of_each(count: int, keys: tuple[str, ...], records: pl.DataFrame) -> pl.DataFrame:
    first = records.filter(pl.col("draw") <= pl.col("draw").bottom_k(count).max().over(keys)).sort("draw", "id")
    return first.filter(pl.int_range(pl.len()).over(keys) < count)


def _extra(count: int, keys: tuple[str, ...], records: pl.DataFrame) -> pl.DataFrame:
    return _first_of_each(count, keys, records).head(_MOST_EXTRA)


def _largest_clusters(records: pl.DataFrame) -> pl.DataFrame:
    return records.sort("cluster_size", "id", descending=[True, False]).head(_CLUSTERS)
