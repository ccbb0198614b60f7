"""Finds the copies to remove among the documents that are still kept, and turns them into verdicts."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np
import polars as pl

from corpusmill.config.dedup import Dedup
from corpusmill.core.blocks import AlignedBlock, RowRange, aligned_blocks, rows_by_block
from corpusmill.core.executor import Executor
from corpusmill.core.files import is_local
from corpusmill.core.judging import judge
from corpusmill.core.metadata import SourceOverlap
from corpusmill.core.shards import Shard, Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.duplicates import CANDIDATES, CLUSTERS, DUPLICATES, LARGE_COMPONENTS, MEMBERS, REASONS
from corpusmill.core.tables.verdicts import KEPT, VERDICTS
from corpusmill.dedup.arrays import to_matrix, to_ragged
from corpusmill.dedup.bands import Banding, choose_bands
from corpusmill.dedup.candidates import Corpus, gather_candidates, part_of_component
from corpusmill.dedup.large import rank_key, ranked_batches
from corpusmill.dedup.ranking import SIZE, Ranking, is_stub
from corpusmill.plugins import built_in, returns_drops

CLEAN, TO_CUT, DROPPED = range(3)  # a document's status before this stage, the best first

_PAIR = ("source", "kept_source")
_JUDGED = ~pl.col("is_reference")


def find_duplicates(
    executor: Executor, corpus: Corpus, earlier: Shards, ranking: Ranking, settings: Dedup, cuts: Shards | None = None
) -> Shards:
    """Returns the DUPLICATES, which can be passed to `judge_duplicates`. `earlier` holds the verdicts so far."""
    banding = choose_bands(settings, corpus.minhash.permutations)

    def gather(corpus: Corpus, banding: Banding) -> list[Shards]:
        return gather_candidates(executor, corpus, banding)

    # This step does not depend on verdicts, so it stays cached when a filter changes.
    into = [MEMBERS, CANDIDATES, LARGE_COMPONENTS]
    members, stored, large = executor.once(gather, into=into, corpus=corpus, banding=banding)
    numbered = list(enumerate(stored))
    slices = [numbered[first : first + count] for first, count in large.read("first", "count").rows()]
    parts = stored.parts[: len(stored) - sum(map(len, slices))]
    blocks = aligned_blocks(earlier.only("stage"))
    cut = rows_by_block(cuts, earlier.firsts()) if cuts and cuts.rows else [None] * len(blocks)
    with Shuffle.of(executor) as shuffle:
        statuses = shuffle.spread(_send_statuses, members, blocks, cut, parts=len(parts))
        common: dict[str, Any] = {"statuses": statuses, "ranking": ranking, "banding": banding, "settings": settings}
        found = executor.map(_resolve_part, parts, range(len(parts)), into=[DUPLICATES], **common)
        found += executor.map(_resolve_large, slices, into=[DUPLICATES], **common) if slices else []
    return Shards(DUPLICATES.name, [shard for table in found for shard in table])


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
    present = _present(candidates, part, statuses, ranking)
    found = [DUPLICATES.empty()]
    for scope in _scopes(present.filter(_JUDGED)["source"].unique(), settings):
        if (own := present.filter(scope)).height:
            ranked = own.sort("component", *_order(settings), maintain_order=True)
            found.append(_resolve(ranked, banding, settings)[0])
    return pl.concat(found)


def _resolve_large(
    slices: list[tuple[int, Shard]], statuses: Partitions, ranking: Ranking, banding: Banding, settings: Dedup
) -> Iterator[pl.DataFrame]:
    def read(scope: pl.Expr) -> Iterator[pl.DataFrame]:
        for part, shard in slices:
            present = _present(shard.read(), part, statuses, ranking).filter(scope)
            yield present.with_columns(key=rank_key(*_order(settings)))

    scratch = statuses.folder if is_local(statuses.folder) else None
    for scope in _scopes(ranking.places.keys() - ranking.references, settings):
        held: list[pl.DataFrame] = []  # those that stay so far, then those that wait
        for batch in chain(ranked_batches(partial(read, scope), scratch), [None]):
            held += [] if batch is None else [batch]
            # Those that stay are visited again each time, so as many others wait, and the work stays linear.
            if held and (batch is None or sum(map(len, held)) >= 2 * held[0]["is_settled"].sum()):
                duplicates, staying = _resolve(pl.concat(held), banding, settings)
                held = [staying.collect().with_columns(is_settled=True)]
                yield duplicates


def _present(candidates: pl.DataFrame, part: int, statuses: Partitions, ranking: Ranking) -> pl.DataFrame:
    return (
        candidates.join(statuses.part("statuses", part), on="row", how="left", maintain_order="left")
        .with_columns(pl.col("status").fill_null(CLEAN), place=ranking.place, is_reference=ranking.is_reference)
        .filter(pl.col("is_reference") | (pl.col("status") != DROPPED))
        .with_columns(size=SIZE, url_group=_group("url_hash"), is_settled="is_reference", copies=pl.lit(0, pl.Int32))
    )


def _group(column: str) -> pl.Expr:
    """Small numbers that are equal where the hashes are, and 0 for none."""
    return pl.col(column).rank("dense").fill_null(0)


def _scopes(sources: Iterable[str], settings: Dedup) -> list[pl.Expr]:
    if settings.scope == "all":
        return [pl.lit(True)]
    return [~_JUDGED | (pl.col("source") == name) for name in sorted(set(sources))]


def _order(settings: Dedup) -> list[pl.Expr]:
    stub = is_stub(pl.col("size"), pl.col("place")) & _JUDGED & settings.url
    return [pl.col("place"), stub, pl.col("status") * _JUDGED]


def _resolve(ranked: pl.DataFrame, banding: Banding, settings: Dedup) -> tuple[pl.DataFrame, pl.LazyFrame]:
    """The DUPLICATES, and the documents that stay. One that `is_settled` is never dropped."""
    # Numba takes half a second to load, which a corpus without candidates need not pay.
    from corpusmill.dedup.greedy import NEAR, STAYS, Candidates, resolve_greedily

    urls, contents = ranked.select(_group("url_hash"), _group("content_hash"))
    candidates = Candidates(
        np.append(0, ranked["component"].rle().struct.field("len").cum_sum().to_numpy()).astype(np.int64),
        ranked["is_settled"].to_numpy(writable=True),
        urls.to_numpy() * np.uint32(settings.url),
        contents.to_numpy() * np.uint32(settings.exact),
        to_matrix(ranked["sketch"], np.uint16, banding.permutations),
        ranked["size"].to_numpy(writable=True),
        *to_ragged(ranked["bins"], np.uint16),
        *to_ragged(ranked["few_shingles"], np.uint32),
        *to_ragged(ranked["shingles"], np.uint64),
        ranked["copies"].to_numpy().copy(),
    )
    reasons, keepers, similarities = resolve_greedily(
        candidates, banding.bands, banding.rows, settings.threshold or 1.0
    )
    dropped = np.flatnonzero(reasons != STAYS)
    names = ranked.select("row", "id", "source")
    kept = names[keepers[dropped]]
    duplicates = names[dropped].select(
        "row",
        reason=pl.Series(REASONS).gather(reasons[dropped]),
        value=similarities[dropped],
        limit=pl.when(pl.Series(reasons[dropped] == NEAR)).then(pl.lit(settings.threshold, pl.Float64)),
        kept_row=kept["row"],
        duplicate_of=kept["id"],
        source="source",
        kept_source=kept["source"],
    )
    return duplicates, ranked.lazy().with_columns(copies=candidates.copies).filter(pl.Series(reasons == STAYS))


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
    spill.send("gains", duplicates.group_by(row="kept_row", maintain_order=True).len("gain"))
    counts = ((pl.col("reason") == reason).sum().cast(pl.Int64).alias(reason) for reason in REASONS)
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
    return pl.concat([references, duplicates], how="diagonal_relaxed")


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
