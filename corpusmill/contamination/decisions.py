"""Decides from the hits which documents to drop and which passages to cut."""

import polars as pl

from corpusmill.config.contamination import Decontaminate
from corpusmill.core.blocks import AlignedBlock, RowRange
from corpusmill.core.judging import judge
from corpusmill.core.tables.contamination import CUTS
from corpusmill.plugins import built_in, returns_drops


def decide_block(block: AlignedBlock, hits: RowRange, settings: Decontaminate) -> tuple[pl.DataFrame, ...]:
    """The VERDICTS and CUTS of a block, which has the earlier verdicts and `bytes`."""
    return judge(block.read(), built_in("stages", "decontaminate", hits=hits.read(), settings=settings))


def as_drops(hits: pl.DataFrame) -> pl.DataFrame:
    """Drop every document with a hit. The reason is the benchmark with most matches, and the value their count."""
    matches = hits.group_by("row", "benchmark").agg(pl.col("matches").sum(), pl.any("own"))
    ranked = matches.sort("row", "own", "matches", "benchmark", descending=[False, True, True, False])
    drops = ranked.unique("row", keep="first", maintain_order=True)
    return drops.select("row", reason="benchmark", value=pl.col("matches").cast(pl.Float64))


@returns_drops
def contaminated(
    documents: pl.DataFrame, hits: pl.DataFrame, settings: Decontaminate
) -> tuple[pl.DataFrame, pl.DataFrame]:
    return decide(hits.join(documents.select("row", "bytes"), on="row"), settings)


def decide(hits: pl.DataFrame, settings: Decontaminate) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The drops and the CUTS. `hits` has each document's `bytes`.

    A document that only shares passages with items loses those, and stays unless they are most of it.
    """
    start, end, margin = pl.col("start"), pl.col("end"), pl.col("own") * settings.margin_bytes
    widened = hits.with_columns((start - margin).clip(0), (end + margin).clip(None, "bytes")).sort("row", "start")
    starts_passage = (start > end.cum_max().shift().over("row")).fill_null(True)
    passages = widened.group_by(passage=starts_passage.cum_sum(), maintain_order=True).agg(
        pl.first("row", "start", "bytes"), end.max(), pl.any("own")
    )
    items = pl.sum("own").over("row")
    may_lose_items = (pl.col("bytes") >= settings.min_bytes) & (items <= settings.max_passages)
    cuts = passages.filter(
        (items == 0) | (may_lose_items & (settings.action == "cut")),
        2 * (end - start).sum().over("row") <= pl.col("bytes"),
    )
    return as_drops(hits).join(cuts, on="row", how="anti", maintain_order="left"), cuts.select(list(CUTS.columns))
