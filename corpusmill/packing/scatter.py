"""Splits the writing of the token files into one task for each shard of tokens."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from corpusmill.build.shards import Shard, Shards
from corpusmill.packing.stream import write_documents


def writing_tasks(
    order: pl.DataFrame, tokens: Shards, rewritten: Shards, files: dict[str, Path], token_bytes: int
) -> Iterator[Callable[[], None]]:
    """A document that `rewrite` edited takes its tokens from there."""
    write = partial(_write_shard, files=files, token_bytes=token_bytes)
    for shard in rewritten:
        rows = pl.scan_parquet(shard.path, glob=False).select("row").with_row_index("index").collect()
        if rows.height:
            yield partial(write, shard, order.join(rows, on="row"))
            order = order.join(rows, on="row", how="anti")
    order = order.sort("row")
    for shard, first in tokens.spans():
        begin, end = (order["row"].search_sorted(row, side="left") for row in (first, first + shard.rows))
        if end > begin:
            yield partial(write, shard, order[begin:end].with_columns(index=pl.col("row") - first))


def _write_shard(shard: Shard, places: pl.DataFrame, files: dict[str, Path], token_bytes: int) -> None:
    write_documents(shard.read()["ids"], places, files, token_bytes)
