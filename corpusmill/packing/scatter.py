"""The global shuffle, in two passes that both spread over the workers.

Every piece's place is known beforehand. The first pass reads each shard once and sets its pieces aside by the block of
the output that they fall in; the second puts each block together in memory and writes it. So the disk is read and
written in order, no two workers write one page, and memory follows the shard and the block, not the dataset.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from corpusmill.build.shards import Shard, Shards
from corpusmill.build.spill import Exchange, Piles, Spill

BLOCK_BYTES = 64 << 20


@dataclass(frozen=True)
class Copying:
    column: str  # of the shards
    padding: bytes = b"\0"  # fills what no piece covers, and is as long as one step of `start`, `offset` or `size`
    header: int = 0  # bytes before offset 0
    last_first: bool = False  # move each document's last step to its front


@dataclass(frozen=True)
class Target:
    path: Path
    size: int  # in bytes, header included
    header: bytes = b""


def shuffle(
    places: pl.DataFrame,
    shards: Shards,
    rewritten: Shards,
    targets: Mapping[str, Target],
    how: Copying,
    exchange: Exchange,
) -> None:
    """`places` have `row`, `file`, `start`, `offset` and `size`. A document that `rewrite` edited comes from there."""
    step = len(how.padding)
    places = places.select("row", "file", pl.col("start", "size") * step, offset=pl.col("offset") * step + how.header)
    piles = exchange.scatter("shuffle", partial(_set_aside, how=how), list(_by_shard(places, shards, rewritten)))
    for target in targets.values():
        target.path.touch()
    blocks = [(target, start) for target in targets.values() for start in range(0, target.size, BLOCK_BYTES)]
    exchange.gather("write", partial(_write_block, piles=piles, padding=how.padding), blocks)


def _by_shard(places: pl.DataFrame, shards: Shards, rewritten: Shards) -> Iterator[tuple[Shard, pl.DataFrame]]:
    for shard in rewritten if rewritten.rows else []:
        rows = shard.scan().select("row").with_row_index("index").collect()
        yield shard, places.join(rows, on="row")
        places = places.join(rows, on="row", how="anti")
    places = places.sort("row")
    for shard, first in shards.spans():
        begin, end = (places["row"].search_sorted(row, side="left") for row in (first, first + shard.rows))
        if end > begin:
            yield shard, places[begin:end].with_columns(index=pl.col("row") - first)


def _set_aside(item: tuple[Shard, pl.DataFrame], spill: Spill, how: Copying) -> None:
    shard, places = item
    documents = shard.only(how.column).read().to_series().cast(pl.Binary).to_list()
    if how.last_first:
        documents = [content[-len(how.padding) :] + content[: -len(how.padding)] for content in documents]
    piles = defaultdict(list)
    for index, name, start, size, offset in places.select("index", "file", "start", "size", "offset").iter_rows():
        piece = documents[index][start : start + size]
        block, at = divmod(offset, BLOCK_BYTES)
        while piece:  # more than once only where it crosses the end of a block
            piles[name, block].append((at, piece[: BLOCK_BYTES - at]))
            piece, block, at = piece[BLOCK_BYTES - at :], block + 1, 0
    for (name, block), pieces in piles.items():
        spill.add(f"{name}-{block}", pieces)


def _write_block(item: tuple[Target, int], piles: Piles, padding: bytes) -> None:
    target, start = item
    block = memoryview(bytearray(padding) * (min(BLOCK_BYTES, target.size - start) // len(padding)))
    if start == 0:
        block[: len(target.header)] = target.header
    for pieces in piles.values(f"{target.path.name}-{start // BLOCK_BYTES}"):
        for at, piece in pieces:
            block[at : at + len(piece)] = piece
    with target.path.open("r+b") as file:
        file.seek(start)
        file.write(block)
