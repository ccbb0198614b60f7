"""The verdicts on edited documents: one of which nothing is left goes, and so does one that became a copy."""

import numpy as np
import polars as pl

from corpusmill.config.dedup import Dedup
from corpusmill.dedup.ranking import Ranking, newest_first
from corpusmill.tables.verdicts import KEPT, add_verdicts


def recheck(
    documents: pl.DataFrame, verdicts: pl.DataFrame, edited: pl.DataFrame, ranking: Ranking, settings: Dedup
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`documents` has `id`, `source`, `date`, `content_hash` and `cluster_size`. Returns VERDICTS and CLUSTERS."""
    emptied = edited.filter(pl.col("content_hash").is_null()).select("row", reason=pl.lit("nothing_left"))
    documents = documents.with_row_index("row").with_columns(
        content_hash=documents["content_hash"].clone().scatter(edited["row"], edited["content_hash"]),
        is_edited=pl.col("row").is_in(edited["row"].implode()),
    )
    hashes = edited["content_hash"].drop_nulls().head(edited.height if settings.exact else 0)
    present = verdicts.select(KEPT).to_series() | documents.select(ranking.is_reference).to_series()
    alike = documents.filter(present, pl.col("content_hash").is_in(hashes.implode()))
    alike = newest_first(alike, ranking.place, "is_edited")

    best = pl.struct(kept_row="row", duplicate_of="id").first()
    in_scope = best.over("content_hash", *([] if settings.scope == "all" else ["source"]))
    keeper = (
        pl.when(ranking.is_reference.any().over("content_hash")).then(best.over("content_hash")).otherwise(in_scope)
    )
    copies = alike.with_columns(keeper.alias("keeper")).unnest("keeper")
    copies = copies.filter(pl.col("row") != pl.col("kept_row"), ~ranking.is_reference)

    drops = copies.select("row", "duplicate_of", reason=pl.lit("exact"), value=1.0)
    verdicts = add_verdicts(verdicts, "rewrite", pl.concat([emptied, drops], how="diagonal"))
    verdicts = verdicts.with_columns(pl.col("duplicate_of").replace(copies["id"], copies["duplicate_of"]))
    sizes = documents["cluster_size"].to_numpy(writable=True)
    np.add.at(sizes, copies["kept_row"].to_numpy(), copies["cluster_size"].to_numpy())
    return verdicts, verdicts.select(cluster_size=pl.when(KEPT).then(pl.Series(sizes)).otherwise(0))
