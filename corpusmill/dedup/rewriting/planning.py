"""Plans the spans to remove from kept documents: benchmark passages, and repeated lines or paragraphs.

A repeated line stays in the best-ranked documents that have it, and is removed from the others.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping

import polars as pl

from corpusmill.config.dedup import Rewrite
from corpusmill.config.sources import Source
from corpusmill.core.blocks import AlignedBlock, RowRange, aligned_blocks, rows_by_block
from corpusmill.core.executor import Executor
from corpusmill.core.shards import Shard, Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.contract import row_from
from corpusmill.core.tables.rewrites import PLANNED, UNITS
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.dedup.ranking import Ranking, newest_first

PART_UNITS = 2_000_000


def plan_edits(
    executor: Executor,
    texts: Shards,
    catalog: Shards,
    verdicts: Shards,
    clusters: Shards,
    cuts: Shards,
    ranking: Ranking,
    settings: Rewrite,
    sources: Mapping[str, Source],
) -> Shards:
    """Returns the PLANNED spans, with a shard for each of `texts`."""
    starts = [first for _, first in texts.spans()]
    stages = verdicts.only("stage")
    passages = rows_by_block(cuts, verdicts.firsts())
    repeats = None
    with Shuffle.of(executor) as shuffle:
        if settings.repeated:
            [units] = executor.map(
                split_units, texts, into=[UNITS], unit=settings.repeated, min_bytes=settings.min_bytes
            )
            chosen = sorted(name for name, source in sources.items() if source.profile in settings.profiles)
            blocks = aligned_blocks(stages, catalog)
            repeats = find_repeats(units, starts, blocks, passages, chosen, ranking, settings.max_documents, shuffle)
        spans = shuffle.spread(_send_spans, aligned_blocks(stages, clusters), passages, repeats=repeats, starts=starts)
        return executor.map(_sorted_spans, range(len(texts)), into=[PLANNED], spans=spans)[0]


def _send_spans(
    spill: PartitionWriter, block: AlignedBlock, cuts: RowRange, repeats: Partitions | None, starts: list[int]
) -> None:
    spans = cuts.read().with_columns(reason=pl.lit("benchmark"))
    if repeats:
        spans = pl.concat([spans, repeats.block("repeats", block.first)])
    spans = spans.join(block.read().filter(KEPT).select("row", has_copies=pl.col("cluster_size") > 1), on="row")
    parts = pl.Series(starts, dtype=pl.Int64).search_sorted(spans["row"], side="right") - 1
    spill.scatter("spans", spans.with_columns(part=parts))


def _sorted_spans(shard: int, spans: Partitions) -> pl.DataFrame:
    return spans.part("spans", shard).sort("row", "start", "end", "reason")


def split_units(texts: pl.DataFrame, unit: str, min_bytes: int) -> pl.DataFrame:
    from corpusmill.dedup.rewriting.units import find_units  # loads Numba, which is not needed while this is off

    return find_units(texts["text"], unit == "line", min_bytes)


def find_repeats(
    units: Shards,
    starts: list[int],
    blocks: list[AlignedBlock],
    cuts: list[RowRange],
    sources: list[str],
    ranking: Ranking,
    max_documents: int,
    shuffle: Shuffle,
) -> Partitions:
    """Sends each block its `repeats`, as rows of REMOVED. `starts` is the first document of each shard of `units`."""
    placed = list(zip(units, starts, strict=True))
    parts = units.rows // PART_UNITS + 1
    ends = [*(bisect_left(starts, block.first) for block in blocks[1:]), len(starts)]
    own = [placed[bisect_right(starts, block.first) - 1 : end] for block, end in zip(blocks, ends, strict=True)]
    partitions = shuffle.spread(_group_units, blocks, cuts, own, sources=sources, ranking=ranking, parts=parts)
    return shuffle.spread(_find_later_copies, range(parts), partitions=partitions, max_documents=max_documents)


def _group_units(
    spill: PartitionWriter,
    block: AlignedBlock,
    cuts: RowRange,
    units: list[tuple[Shard, int]],
    sources: list[str],
    ranking: Ranking,
    parts: int,
) -> None:
    editable = block.read().filter(KEPT, pl.col("source").is_in(pl.Series(sources, dtype=pl.String).implode()))
    ranked = editable.select(
        "row", "date", "id", place=ranking.place, to_cut=pl.col("row").is_in(cuts.read()["row"].implode())
    )
    found = pl.concat(shard.read().with_columns(row_from(start, "document")) for shard, start in units)
    found = found.drop("document").join(ranked, on="row")
    spill.scatter("units", found.with_columns(part=pl.col("hash") % parts))


def _find_later_copies(spill: PartitionWriter, part: int, partitions: Partitions, max_documents: int) -> None:
    repeated = partitions.part("units", part).filter(pl.col("hash").is_duplicated())
    ranked = newest_first(repeated, "hash", "place", "to_cut")
    documents = pl.col("row").ne_missing(pl.col("row").shift()).cum_sum()  # a running count, over all hashes
    later = ranked.with_columns(rank=documents).filter(pl.col("rank") - pl.first("rank").over("hash") >= max_documents)
    spill.send("repeats", later.select("row", "start", "end", reason=pl.lit("repeated")))
