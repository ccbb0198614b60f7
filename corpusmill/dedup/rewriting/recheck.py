"""Checks edited documents again, and drops those that are now empty or an exact copy of another."""

import polars as pl

from corpusmill.config.dedup import Dedup
from corpusmill.core.blocks import AlignedBlock, RowRange, aligned_blocks, part_count, rows_by_block
from corpusmill.core.executor import Executor
from corpusmill.core.final_text import overlay
from corpusmill.core.judging import judge
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.duplicates import CLUSTERS, part_of_content
from corpusmill.core.tables.records import part_of_id
from corpusmill.core.tables.verdicts import KEPT, VERDICTS
from corpusmill.dedup.duplicates import grown_clusters
from corpusmill.dedup.ranking import Ranking, newest_first
from corpusmill.plugins import built_in, returns_drops


def recheck(
    executor: Executor,
    verdicts: Shards,
    clusters: Shards,
    documents: list[Shards],
    rewritten: Shards,
    ranking: Ranking,
    settings: Dedup,
) -> list[Shards]:
    """The final VERDICTS and CLUSTERS. The tables of `documents` have `id`, `source`, `date` and `content_hash`."""
    blocks = aligned_blocks(verdicts, clusters, *documents)
    edited = rows_by_block(rewritten.only("row", "content_hash"), verdicts.firsts())
    parts = part_count(len(blocks))
    with Shuffle.of(executor) as shuffle:
        grouped = shuffle.spread(_group_documents, blocks, edited, ranking=ranking, exact=settings.exact, parts=parts)
        copies = shuffle.spread(
            _find_copies, range(parts), grouped=grouped, ranking=ranking, scope=settings.scope, parts=parts
        )
        redirects = shuffle.spread(_redirect_duplicates, range(parts), grouped=grouped, copies=copies)
        blocks = aligned_blocks(verdicts, clusters)
        return executor.map(_judge, blocks, edited, into=[VERDICTS, CLUSTERS], copies=copies, redirects=redirects)


def _judge(
    block: AlignedBlock, edited: RowRange, copies: Partitions, redirects: Partitions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    earlier = block.read().update(redirects.block("redirects", block.first), on="row")
    plugin = built_in("stages", "rewrite", edited=edited.read(), copies=copies.block("drops", block.first))
    [verdicts] = judge(earlier, plugin)
    return verdicts, grown_clusters(earlier, copies.block("gains", block.first), verdicts)


@returns_drops
def empty_or_copied(documents: pl.DataFrame, edited: pl.DataFrame, copies: pl.DataFrame) -> pl.DataFrame:
    emptied = edited.filter(pl.col("content_hash").is_null()).select("row", reason=pl.lit("nothing_left"))
    return pl.concat([emptied, copies.with_columns(reason=pl.lit("exact"), value=1.0)], how="diagonal")


def _group_documents(
    spill: PartitionWriter, block: AlignedBlock, edited: RowRange, ranking: Ranking, exact: bool, parts: int
) -> None:
    documents, changed = block.read(), edited.read()
    duplicates = documents.select("row", "duplicate_of").drop_nulls()
    spill.scatter("duplicates", duplicates.with_columns(part=part_of_id("duplicate_of", parts)))

    present = overlay(documents.filter(KEPT | ranking.is_reference, exact), changed)
    present = present.drop_nulls("content_hash").select(
        *("row", "id", "source", "date", "content_hash", "cluster_size"),
        is_edited=pl.col("row").is_in(changed["row"].implode()),
        part=part_of_content(parts),
    )
    spill.scatter("present", present)


def _find_copies(
    spill: PartitionWriter, part: int, grouped: Partitions, ranking: Ranking, scope: str, parts: int
) -> None:
    content = pl.col("content_hash")
    alike = grouped.part("present", part).filter(content.is_in(content.filter("is_edited").implode()))
    alike = newest_first(alike, ranking.place, "is_edited")

    best = pl.struct(kept_row="row", duplicate_of="id").first()
    in_scope = best.over(content, *([] if scope == "all" else ["source"]))
    keeper = pl.when(ranking.is_reference.any().over(content)).then(best.over(content)).otherwise(in_scope)
    copies = alike.with_columns(keeper.alias("keeper")).unnest("keeper")
    copies = copies.filter(pl.col("row") != pl.col("kept_row"), ~ranking.is_reference)

    spill.send("drops", copies.select("row", "duplicate_of"))
    spill.send("gains", copies.select(row="kept_row", gain="cluster_size"))
    spill.scatter("redirects", copies.select("id", replacement="duplicate_of", part=part_of_id("id", parts)))


def _redirect_duplicates(spill: PartitionWriter, part: int, grouped: Partitions, copies: Partitions) -> None:
    """If a kept document is now dropped, point its duplicates at the one that replaces it."""
    affected = grouped.part("duplicates", part).join(
        copies.part("redirects", part), left_on="duplicate_of", right_on="id"
    )
    spill.send("redirects", affected.select("row", duplicate_of="replacement"))
