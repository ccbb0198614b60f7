"""Runs of shards, as the items of a scatter."""

from collections.abc import Iterator
from dataclasses import dataclass

from corpusmill.build.shards import Shard, Shards


@dataclass(frozen=True)
class Block:
    shards: Shards
    first: int

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + self.shards.rows)


def blocks_of(table: Shards, rows: int = 1 << 16) -> Iterator[Block]:
    """Scattering each shard alone would write shards times parts scraps, which grows with the corpus squared."""
    run: list[Shard] = []
    start = 0
    for shard, first in table.spans():
        run.append(shard)
        if first + shard.rows - start >= rows:
            yield Block(Shards(table.table, run), start)
            run, start = [], first + shard.rows
    if run:
        yield Block(Shards(table.table, run), start)
