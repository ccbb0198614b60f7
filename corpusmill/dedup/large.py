"""Resolves a component that is too large to hold, such as the millions of copies of one error page.

It is stored in slices, each with all snapshots of its URLs. One worker sorts those on disk by rank, and then takes the
documents in batches from the best down. Between batches it holds only the documents that stay.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl

from corpusmill.core.shuffle import PartitionWriter
from corpusmill.dedup import candidates

_MARKS_PER_BATCH = 64  # of the sorted sample that the batches' bounds are taken from
_LATEST = 1 << 62


def rank_key(*order: pl.Expr) -> pl.Expr:
    """A string that sorts as the numbers in `order` do, then newest first, then by id."""
    age = (_LATEST - pl.col("date").dt.epoch("ms")).fill_null(2 * _LATEST - 1)
    return pl.concat_str(*(part.cast(pl.Int64).cast(pl.String).str.zfill(19) for part in (*order, age)), "id")


def ranked_batches(slices: Callable[[], Iterable[pl.DataFrame]], scratch: Path | None) -> Iterator[pl.DataFrame]:
    """The rows of all slices in the order of their `key`, about as many at a time as a slice has."""
    step = max(candidates.SLICE_ROWS // _MARKS_PER_BATCH, 1)
    marks = [mark for part in slices() for mark in part["key"].sort().gather_every(step)]
    bounds = pl.Series(sorted(marks)[_MARKS_PER_BATCH::_MARKS_PER_BATCH], dtype=pl.String)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        spill = PartitionWriter(Path(folder))
        for part in slices():
            spill.split("ranked", part.with_columns(part=bounds.search_sorted(part["key"], side="right")))
        for number in range(len(bounds) + 1):
            if frames := list(spill.values(f"ranked-{number}")):
                yield pl.concat(frames).sort("key")
