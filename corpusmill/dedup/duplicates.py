"""From candidates and the verdicts so far to duplicates, and from those to verdicts, cluster sizes and counts."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.build.shards import Shard, Shards
from corpusmill.build.spill import Exchange, Piles, Spill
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


def scatter_duplicates(duplicates: Shards, earlier: Shards, exchange: Exchange) -> Piles:
    """Each duplicate to the shard of the verdicts that holds it, and to the one that holds the copy that stays."""
    firsts = np.array([first for _, first in earlier.spans()])
    return exchange.scatter("duplicates", partial(_set_aside, firsts=firsts), list(duplicates))


def _set_aside(shard: Shard, spill: Spill, firsts: NDArray[np.int64]) -> None:
    duplicates = shard.read()
    drops, keepers = duplicates.select("row", "reason", "value", "duplicate_of"), duplicates.select(row="kept_row")
    for name, frame in (("drops", drops), ("keepers", keepers)):
        parts = np.searchsorted(firsts, frame["row"].to_numpy(), "right") - 1
        spill.scatter(name, frame.with_columns(pl.col("row") - firsts[parts], part=parts))


def references_by_shard(catalog: Shards, earlier: Shards, ranking: Ranking) -> list[NDArray[np.bool_]]:
    marks = np.zeros(earlier.rows, np.bool_)
    for shard, first in catalog.only("source").spans() if ranking.references else []:
        marks[first : first + shard.rows] = shard.read().select(ranking.is_reference).to_series()
    return [marks[first : first + shard.rows] for shard, first in earlier.spans()]


def judge(
    earlier: pl.DataFrame,
    part: int,
    is_reference: NDArray[np.bool_],
    piles: Piles,
    made_of: object,
    threshold: float | None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One shard's verdicts and cluster sizes. `made_of` decides what is in the piles, and so is their cache key."""
    references = pl.DataFrame({"row": np.flatnonzero(is_reference)}).with_columns(reason=pl.lit("reference"))
    drops = pl.concat([references, *piles.values(f"drops-{part}")], how="diagonal_relaxed")
    drops = drops.with_columns(limit=pl.when(pl.col("reason") == "near").then(pl.lit(threshold, pl.Float64)))
    verdicts = add_verdicts(earlier, "dedup", drops)
    sizes = np.ones(earlier.height, np.uint32)
    for keepers in piles.values(f"keepers-{part}"):
        np.add.at(sizes, keepers["row"].to_numpy(), np.uint32(1))
    return verdicts, verdicts.select(cluster_size=pl.when(KEPT).then(pl.Series(sizes)).otherwise(0))


def source_overlap(duplicates: Shards) -> list[dict[str, Any]]:
    """How many documents each source lost to copies in each source, by reason."""
    pair = ("source", "kept_source")
    counts = ((pl.col("reason") == reason).sum().alias(reason) for reason in REASONS)
    return duplicates.scan().group_by(pair).agg(counts).sort(pair).collect(engine="streaming").to_dicts()
