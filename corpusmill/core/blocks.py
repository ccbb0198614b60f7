"""Processes narrow columns in blocks of rows on the workers, so that no process holds a column of all documents."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, update_wrapper
from math import ceil
from typing import Protocol

import polars as pl

from corpusmill.core import shards
from corpusmill.core.shards import Block, Shard, Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.contract import row_from

Frames = dict[str, pl.DataFrame]
Reducers = Mapping[str, Callable[[pl.DataFrame], pl.DataFrame]]

_MAX_SUMMARIES = 512  # that the driver holds at once
_MIN_PARTS = 8
_BLOCKS_PER_PART = 16
_BLOCKS_PER_SCAN = 1 << 15  # Polars counts a query's rows in 32 bits

ShardGroup = list[tuple[Shard, int]]  # each shard with its first row


class Readable(Protocol):
    def read(self) -> pl.DataFrame: ...


@dataclass(frozen=True)
class AlignedBlock:
    """One block of several per-document tables."""

    first: int
    blocks: tuple[Block, ...]

    def read(self) -> pl.DataFrame:
        columns = pl.concat([block.read() for block in self.blocks], how="horizontal")
        return columns.with_row_index("row").with_columns(row_from(self.first))


def aligned_blocks(*tables: Shards) -> list[AlignedBlock]:
    blocks = zip(*(table.blocks() for table in tables), strict=True)
    return list(map(AlignedBlock, tables[0].firsts(), blocks))


@dataclass(frozen=True)
class RowRange:
    """The rows of a table, sorted by `row`, that belong to the documents from `first` up to `end`."""

    parts: tuple[Shard, ...]
    first: int
    end: int | None

    def read(self) -> pl.DataFrame:
        if self.first == self.end:
            return self.parts[0].empty()
        found = pl.concat(shard.read() for shard in self.parts).filter(pl.col("row") >= self.first)
        return found if self.end is None else found.filter(pl.col("row") < self.end)


def rows_by_block(table: Shards, firsts: Sequence[int]) -> list[RowRange]:
    """Split a table that is sorted by `row` into ranges, one starting at each of `firsts`."""
    starts = pl.Series(firsts, dtype=pl.Int64)
    parts: list[list[Shard]] = [[] for _ in firsts]
    for shard in (shard for shard in table if shard.rows):
        ends = shard.scan().select(low=pl.min("row"), high=pl.max("row")).collect().row(0)
        low, high = (starts.search_sorted(row, side="right") - 1 for row in ends)
        for own in parts[low : high + 1]:
            own.append(shard)
    return [
        RowRange(tuple(own), first, end) if own else RowRange((table.parts[0],), first, first)
        for own, first, end in zip(parts, firsts, [*firsts[1:], None], strict=True)
    ]


def part_count(blocks: int) -> int:
    """How many partitions to use: few, since each block writes to all, but enough that each fits in memory."""
    return max(min(blocks, _MIN_PARTS), ceil(blocks / _BLOCKS_PER_PART))


def fold(
    shuffle: Shuffle,
    function: Callable[..., Frames],
    *inputs: Iterable[Readable],
    reducers: Reducers,
    **arguments: object,
) -> Frames:
    """Map and reduce. Each call returns frames by name, and those of one name are combined by its reducer.

    A reducer must keep the columns and be associative, as sums and minima are.
    """
    items = list(zip(*inputs, strict=True))
    step = ceil(len(items) / _MAX_SUMMARIES)
    groups = [items[start : start + step] for start in range(0, len(items), step)]
    summaries = shuffle.collect(update_wrapper(partial(_summary, function, reducers), function), groups, **arguments)
    return _reduced(summaries, reducers) if len(summaries) > 1 else summaries[0]


def _summary(
    function: Callable[..., Frames], reducers: Reducers, group: Iterable[Iterable[Readable]], **arguments: object
) -> Frames:
    summaries: list[Frames] = []
    for items in group:
        summaries = [_reduced([*summaries, function(*(item.read() for item in items), **arguments)], reducers)]
    return summaries[0]


def _reduced(summaries: Sequence[Frames], reducers: Reducers) -> Frames:
    return {
        name: reducers[name](pl.concat((summary[name] for summary in summaries), how="vertical_relaxed"))
        for name in summaries[0]
    }


def sums(*amounts: str) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """A reducer that sums these columns, grouped and sorted by all the others."""
    return partial(_sums, amounts)


def _sums(amounts: tuple[str, ...], frame: pl.DataFrame) -> pl.DataFrame:
    keys = [name for name in frame.columns if name not in amounts]
    totals = [
        pl.col(name).cast(pl.Int64 if frame[name].dtype == pl.UInt32 else frame[name].dtype).sum() for name in amounts
    ]
    return frame.group_by(keys).agg(totals).sort(keys).select(frame.columns) if keys else frame.select(totals)


def numbered_scans(table: Shards) -> list[pl.LazyFrame]:
    """The table with its `row`, in as few scans as Polars can count the rows of."""
    return [
        Shards(table.table, [shard for shard, _ in group])
        .scan()
        .with_row_index("row")
        .with_columns(row_from(group[0][1]))
        for group in shard_groups(table, _BLOCKS_PER_SCAN)
    ]


def shard_groups(table: Shards, blocks: float = 1) -> list[ShardGroup]:
    """Group whole shards into tasks of about `blocks` blocks each. This is for wide tables.

    Reading those by block would read the shards at each boundary twice. One task for each shard would write many tiny
    files in a shuffle.
    """
    groups: dict[float, ShardGroup] = {}
    for shard, first in table.spans():
        groups.setdefault(first // (shards.BLOCK_ROWS * blocks), []).append((shard, first))
    return list(groups.values())
