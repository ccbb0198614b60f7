"""From candidates and the verdicts so far to duplicates, and from those to verdicts, cluster sizes and counts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.build.shards import Shards
from corpusmill.config.dedup import Dedup
from corpusmill.dedup.bands import Banding
from corpusmill.dedup.ranking import Ranking
from corpusmill.tables.duplicates import DUPLICATES, REASONS
from corpusmill.tables.verdicts import KEPT, add_verdicts

CLEAN, TO_CUT, DROPPED = range(3)  # a document's standing before this stage, the best first


def standings(verdicts: Shards, cuts: pl.DataFrame) -> NDArray[np.uint8]:
    kept = np.concatenate([shard.read().select(KEPT).to_series().to_numpy() for shard in verdicts.only("stage")])
    result = np.where(kept, np.uint8(CLEAN), np.uint8(DROPPED))
    result[cuts["row"].to_numpy()] = TO_CUT
    return result


def find_duplicates(
    candidates: pl.DataFrame, standing: NDArray[np.uint8], ranking: Ranking, banding: Banding, settings: Dedup
) -> pl.DataFrame:
    """The copies to remove from one part of the candidates."""
    present = (
        candidates.with_columns(standing=standing, place=ranking.place, is_reference=ranking.is_reference)
        .filter(pl.col("is_reference") | (pl.col("standing") != DROPPED))
        .sort("component", "place", pl.col("standing") * ~pl.col("is_reference"), maintain_order=True)
    )
    if settings.scope == "all":
        scopes = iter([present])
    else:
        sources = present.filter(~pl.col("is_reference"))["source"].unique().sort()
        scopes = (present.filter(pl.col("is_reference") | (pl.col("source") == name)) for name in sources)
    return pl.concat([DUPLICATES.empty(), *(_resolve(scope, banding, settings) for scope in scopes if scope.height)])


def _resolve(ranked: pl.DataFrame, banding: Banding, settings: Dedup) -> pl.DataFrame:
    # Numba takes half a second to load, which a corpus without candidates need not pay.
    from corpusmill.dedup.arrays import to_matrix, to_ragged
    from corpusmill.dedup.greedy import STAYS, Candidates, resolve_greedily

    candidates = Candidates(
        np.append(0, ranked["component"].rle().struct.field("len").cum_sum().to_numpy()).astype(np.int64),
        ranked["is_reference"].to_numpy(writable=True),
        ranked["url_group"].to_numpy() * np.uint32(settings.url),
        ranked["content_group"].to_numpy() * np.uint32(settings.exact),
        to_matrix(ranked["sketch"], np.uint16, banding.permutations),
        *to_ragged(ranked["shingles"], np.uint64),
    )
    reasons, keepers, similarities = resolve_greedily(
        candidates, banding.bands, banding.rows, settings.threshold or 1.0
    )
    going = np.flatnonzero(reasons != STAYS)
    names = ranked.select("row", "id", "source")
    kept = names[keepers[going]]
    return names[going].select(
        "row",
        reason=pl.Series(REASONS).gather(reasons[going]),
        value=similarities[going],
        kept_row=kept["row"],
        duplicate_of=kept["id"],
        source="source",
        kept_source=kept["source"],
    )


def judge(
    duplicates: Shards, earlier: Shards, catalog: Shards, ranking: Ranking, threshold: float | None
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The verdicts and cluster sizes, a shard at a time."""
    drops = duplicates.read("row", "reason", "value", "duplicate_of")
    order = drops["row"].arg_sort()
    rows = drops["row"].gather(order)
    copies = np.bincount(duplicates.read("kept_row").to_series().to_numpy(), minlength=earlier.rows).astype(np.uint32)
    is_reference = pl.concat(shard.read().select(ranking.is_reference) for shard in catalog.only("source")).to_series()
    for shard, first in earlier.spans():
        begin, end = (rows.search_sorted(row, side="left") for row in (first, first + shard.rows))
        copied = drops[order[begin:end]].with_columns(
            pl.col("row") - first, limit=pl.when(pl.col("reason") == "near").then(pl.lit(threshold, pl.Float64))
        )
        references = is_reference.slice(first, shard.rows).arg_true().to_frame("row")
        found = pl.concat([copied, references.with_columns(reason=pl.lit("reference"))], how="diagonal")
        verdicts = add_verdicts(shard.read(), "dedup", found)
        sizes = pl.Series(copies[first : first + shard.rows] + 1)
        yield verdicts, verdicts.select(cluster_size=pl.when(KEPT).then(sizes).otherwise(0))


def source_overlap(duplicates: Shards) -> list[dict[str, Any]]:
    """How many documents each source lost to copies in each source, by reason."""
    pair = ("source", "kept_source")
    counts = ((pl.col("reason") == reason).sum().alias(reason) for reason in REASONS)
    return duplicates.scan().group_by(pair).agg(counts).sort(pair).collect(engine="streaming").to_dicts()
