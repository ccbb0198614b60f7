"""Which copies of a repeated line or paragraph go: all but those in the best-ranked documents."""

from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.build.shards import Shard, Shards
from corpusmill.build.spill import Exchange, Piles, Spill
from corpusmill.config.rewrite import Rewrite
from corpusmill.dedup.ranking import Ranking, newest_first
from corpusmill.tables.rewrites import REMOVED

_PART_UNITS = 4_000_000


def split_units(texts: pl.DataFrame, unit: str, min_bytes: int) -> pl.DataFrame:
    from corpusmill.rewriting.units import find_units  # loads Numba, which is not needed while this is off

    return find_units(texts["text"], unit == "line", min_bytes)


def rank_documents(catalog: pl.DataFrame, editable: pl.Series, cut: pl.Series, ranking: Ranking) -> NDArray[np.int64]:
    """Each editable document's place by the rule that ranks duplicates, and -1 for the others."""
    documents = catalog.with_row_index("row").filter(editable)
    rows = newest_first(documents, ranking.place, pl.col("row").is_in(cut.implode()))["row"].to_numpy()
    ranks = np.full(catalog.height, -1)
    ranks[rows] = np.arange(len(rows))
    return ranks


def find_repeats(
    units: Shards, texts: Shards, ranks: NDArray[np.int64], settings: Rewrite, exchange: Exchange
) -> pl.DataFrame:
    """A frame of REMOVED."""
    parts = units.rows // _PART_UNITS + 1
    spans = zip(units, texts.spans(), strict=True)
    items = [(shard, first, ranks[first : first + documents.rows]) for shard, (documents, first) in spans]
    piles = exchange.scatter("units", partial(_set_aside, parts=parts), items)
    find = partial(_later_copies, piles=piles, settings=settings)
    return pl.concat(list[pl.DataFrame](exchange.gather("repeats", find, range(parts))))


def _set_aside(item: tuple[Shard, int, NDArray[np.int64]], spill: Spill, parts: int) -> None:
    shard, first, ranks = item
    frame = shard.read().with_columns(row=pl.col("document") + first, part=pl.col("hash") % parts)
    spill.scatter("units", frame.with_columns(rank=ranks[frame["document"].to_numpy()]).filter(pl.col("rank") >= 0))


def _later_copies(part: int, piles: Piles, settings: Rewrite) -> pl.DataFrame:
    if not (frames := list[pl.DataFrame](piles.values(f"units-{part}"))):
        return REMOVED.empty()
    repeated = pl.concat(frames).filter(pl.col("hash").is_duplicated())
    later = repeated.filter(pl.col("rank").rank("dense").over("hash") > settings.max_documents)
    return later.select("row", "start", "end", reason=pl.lit("repeated"))
