"""The global shuffle: writes each piece of each document straight to its place in a file.

Every place is known beforehand, so each shard is read once and memory follows the shard, however large the dataset.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from corpusmill.build.shards import Shard, Shards
from corpusmill.errors import BuildError


@dataclass(frozen=True)
class Copying:
    column: str  # of the shards
    folder: Path
    unit: int = 1  # the bytes that one step of `start`, `offset` or `size` stands for
    header: int = 0  # bytes before offset 0
    last_first: bool = False  # move each document's last unit to its front


def copying_tasks(
    places: pl.DataFrame, shards: Shards, rewritten: Shards, how: Copying
) -> Iterator[Callable[[], None]]:
    """`places` have `row`, `file`, `start`, `offset` and `size`. A document that `rewrite` edited comes from there."""
    for shard in rewritten.only(how.column) if rewritten.rows else []:
        rows = pl.scan_parquet(shard.path, glob=False).select("row").with_row_index("index").collect()
        yield partial(_copy, shard, places.join(rows, on="row"), how)
        places = places.join(rows, on="row", how="anti")
    places = places.sort("row")
    for shard, first in shards.only(how.column).spans():
        begin, end = (places["row"].search_sorted(row, side="left") for row in (first, first + shard.rows))
        if end > begin:
            yield partial(_copy, shard, places[begin:end].with_columns(index=pl.col("row") - first), how)


def _copy(shard: Shard, places: pl.DataFrame, how: Copying) -> None:
    documents = shard.read()[how.column].cast(pl.Binary).to_list()
    if how.last_first:
        documents = [content[-how.unit :] + content[: -how.unit] for content in documents]
    for (name,), part in places.sort("offset").partition_by("file", as_dict=True).items():
        pieces = part.select("index", pl.col("start", "size", "offset") * how.unit)
        with (how.folder / name).open("r+b", buffering=0) as file:
            descriptor = file.fileno()
            for index, start, size, offset in pieces.iter_rows():
                if os.pwrite(descriptor, documents[index][start : start + size], how.header + offset) != size:
                    raise BuildError(f"{name} could not be written whole. Is the disk full?")
