"""Which copies of a repeated line or paragraph go: all but those in the best-ranked documents."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.build.shards import Shard, Shards
from corpusmill.config.rewrite import Rewrite
from corpusmill.dedup.ranking import Ranking, newest_first
from corpusmill.dedup.spill import Spill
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
    units: Shards, texts: Shards, ranks: NDArray[np.int64], settings: Rewrite, spill: Spill
) -> pl.DataFrame:
    """A frame of REMOVED."""
    parts = units.rows // _PART_UNITS + 1

    def ranked(shard: Shard, first: int) -> pl.DataFrame:
        frame = shard.read().with_columns(row=pl.col("document") + first, part=pl.col("hash") % parts)
        return frame.with_columns(rank=ranks[frame["row"].to_numpy()]).filter(pl.col("rank") >= 0)

    spill.scatter("units", map(ranked, units, (first for _, first in texts.spans())))
    repeats = [REMOVED.empty()]
    for name in filter(spill.holds, (f"units-{part}" for part in range(parts))):
        frame = spill.take(name).filter(pl.col("hash").is_duplicated())
        later = frame.filter(pl.col("rank").rank("dense").over("hash") > settings.max_documents)
        repeats.append(later.select("row", "start", "end", reason=pl.lit("repeated")))
    return pl.concat(repeats)
