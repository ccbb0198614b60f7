"""Finds the copies to remove among the documents that are still kept, and turns them into verdicts."""

from typing import cast

import numpy as np
import polars as pl

from corpusmill.config.dedup import Dedup
from corpusmill.core.blocks import AlignedBlock, RowRange, aligned_blocks, rows_by_block
from corpusmill.core.executor import Executor
from corpusmill.core.judging import judge
from corpusmill.core.metadata import SourceOverlap
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.duplicates import CANDIDATES, CLUSTERS, DUPLICATES, MEMBERS, REASONS
from corpusmill.core.tables.verdicts import KEPT, VERDICTS
from corpusmill.dedup.arrays import to_matrix, to_ragged
from corpusmill.dedup.bands import Banding, choose_bands
from corpusmill.dedup.candidates import Corpus, gather_candidates, part_of_component
from corpusmill.dedup.ranking import SIZE, Ranking, is_stub
from corpusmill.plugins import built_in, returns_drops

CLEAN, TO_CUT, DROPPED = range(3)  # a document's status before this stage, the best first

_PAIR = ("source", "kept_source")


def find_duplicates(
    executor: Executor, corpus: Corpus, earlier: Shards, ranking: Ranking, settings: Dedup, cuts: Shards | None = None
) -> Shards:
    """Returns the DUPLICATES, which can be passed to `add_verdicts`. `earlier` holds the verdicts so far."""
    banding = choose_bands(settings, corpus.minhash.permutations)

    def gather(corpus: Corpus, banding: Banding) -> list[Shards]:
        return gather_candidates(executor, corpus, banding)

    # This step does not depend on verdicts, so it stays cached when a filter changes.
    members, parts = executor.once(gather, into=[MEMBERS, CANDIDATES], corpus=corpus, banding=banding)
    blocks = aligned_blocks(earlier.only("stage"))
    cut = rows_by_block(cuts, earlier.firsts()) if cuts and cuts.rows else [None] * len(blocks)
    with Shuffle.of(executor) as shuffle:
        statuses = shuffle.spread(_send_statuses, members, blocks, cut, parts=len(parts))
        [duplicates] = executor.map(
            _resolve_part,
            parts,
            range(len(parts)),
            into=[DUPLICATES],
            statuses=statuses,
            ranking=ranking,
            banding=banding,
            settings=settings,
        )
    return duplicates


def _send_statuses(
    spill: PartitionWriter, members: pl.DataFrame, block: AlignedBlock, cuts: RowRange | None, parts: int
) -> None:
    to_cut = pl.col("row").is_in(cuts.read()["row"].implode()) if cuts else pl.lit(False)
    status = pl.when(~KEPT).then(DROPPED).when(to_cut).then(TO_CUT).otherwise(CLEAN).cast(pl.UInt8)
    members = members.join(block.read(), on="row").select("row", status=status, part=part_of_component(parts))
    spill.scatter("statuses", members.filter(pl.col("status") != CLEAN))


def _resolve_part(
    candidates: pl.DataFrame, part: int, statuses: Partitions, ranking: Ranking, banding: Banding, settings: Dedup
) -> pl.DataFrame:
    present = (
        candidates.join(statuses.part("statuses", part), on="row", how="left", maintain_order="left")
        .with_columns(pl.col("status").fill_null(CLEAN), place=ranking.place, is_reference=ranking.is_reference)
        .filter(pl.col("is_reference") | (pl.col("status") != DROPPED))
        .with_columns(size=SIZE)
    )
    if settings.scope == "all":
        scopes = iter([present])
    else:
        sources = present.filter(~pl.col("is_reference"))["source"].unique().sort()
        scopes = (present.filter(pl.col("is_reference") | (pl.col("source") == name)) for name in sources)
    return pl.concat([DUPLICATES.empty(), *(_resolve(scope, banding, settings) for scope in scopes if scope.height)])


def _resolve(present: pl.DataFrame, banding: Banding, settings: Dedup) -> pl.DataFrame:
    # Numba takes half a second to load, which a corpus without candidates need not pay.
    from corpusmill.dedup.greedy import NEAR, STAYS, Candidates, resolve_greedily

    judged = ~pl.col("is_reference")
    stub = is_stub(pl.col("size"), pl.col("place")) & judged & settings.url
    ranked = present.sort("component", "place", stub, pl.col("status") * judged, maintain_order=True)
    candidates = Candidates(
        np.append(0, ranked["component"].rle().struct.field("len").cum_sum().to_numpy()).astype(np.int64),
        ranked["is_reference"].to_numpy(writable=True),
        ranked["url_group"].to_numpy() * np.uint32(settings.url),
        ranked["content_group"].to_numpy() * np.uint32(settings.exact),
        to_matrix(ranked["sketch"], np.uint16, banding.permutations),
        ranked["size"].to_numpy(writable=True),
        *to_ragged(ranked["bins"], np.uint16),
        *to_ragged(ranked["few_shingles"], np.uint32),
        *to_ragged(ranked["shingles"], np.uint64),
    )
    reasons, keepers, similarities = resolve_greedily(
        candidates, banding.bands, banding.rows, settings.threshold or 1.0
    )
    dropped = np.flatnonzero(reasons != STAYS)
    names = ranked.select("row", "id", "source")
    kept = names[keepers[dropped]]
    return names[dropped].select(
        "row",
        reason=pl.Series(REASONS).gather(reasons[dropped]),
        value=similarities[dropped],
        limit=pl.when(pl.Series(reasons[dropped] == NEAR)).then(pl.lit(settings.threshold, pl.Float64)),
        kept_row=kept["row"],
        duplicate_of=kept["id"],
        source="source",
        kept_source=kept["source"],
    )


def judge_duplicates(
    executor: Executor, duplicates: Shards, earlier: Shards, catalog: Shards, ranking: Ranking
) -> tuple[Shards, Shards, list[SourceOverlap]]:
    """The VERDICTS, the CLUSTERS, and how many documents each source lost to each source, by reason."""
    with Shuffle.of(executor) as shuffle:
        partitions = shuffle.spread(send_duplicates, duplicates)
        blocks = aligned_blocks(earlier, *([catalog.only("source")] if ranking.references else []))
        into = [VERDICTS, CLUSTERS]
        verdicts, clusters = executor.map(judge_block, blocks, into=into, partitions=partitions, ranking=ranking)
        return verdicts, clusters, source_overlap(partitions)


def send_duplicates(spill: PartitionWriter, duplicates: pl.DataFrame) -> None:
    spill.send("drops", duplicates.select("row", "reason", "value", "limit", "duplicate_of"))
    spill.send("gains", duplicates.select(row="kept_row", gain=pl.lit(1, pl.UInt32)))
    counts = ((pl.col("reason") == reason).sum().alias(reason) for reason in REASONS)
    spill.add("overlap", duplicates.group_by(_PAIR).agg(counts))


def judge_block(block: AlignedBlock, partitions: Partitions, ranking: Ranking) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The VERDICTS and CLUSTERS of a block, which has the earlier verdicts, and `source` if there are references."""
    earlier, duplicates = block.read(), partitions.block("drops", block.first)
    [verdicts] = judge(earlier, built_in("stages", "dedup", duplicates=duplicates, ranking=ranking))
    sizes = earlier.select("row", cluster_size=1)
    return verdicts, grown_clusters(sizes, partitions.block("gains", block.first), verdicts)


@returns_drops
def duplicates_and_references(documents: pl.DataFrame, duplicates: pl.DataFrame, ranking: Ranking) -> pl.DataFrame:
    if not ranking.references:
        return duplicates
    references = documents.filter(ranking.is_reference).select("row", reason=pl.lit("reference"))
    return pl.concat([references, duplicates], how="diagonal")


def grown_clusters(sizes: pl.DataFrame, gains: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
    """A frame of CLUSTERS: each row's `cluster_size` so far, plus the sum of its `gain`s."""
    sizes = sizes.select("row", "cluster_size").join(
        gains.group_by("row").sum(), on="row", how="left", maintain_order="left"
    )
    grown = (sizes["cluster_size"] + sizes["gain"].fill_null(0)).cast(pl.UInt32)
    return verdicts.select(cluster_size=pl.when(KEPT).then(grown).otherwise(0))


def source_overlap(partitions: Partitions) -> list[SourceOverlap]:
    pairs = pl.concat(list[pl.DataFrame](partitions.values("overlap"))).group_by(_PAIR).sum().sort(_PAIR)
    return cast(list[SourceOverlap], pairs.to_dicts())
