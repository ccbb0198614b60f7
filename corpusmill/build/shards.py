"""Handles to immutable files that are known by their content. As cache keys, only that content counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from corpusmill import fingerprint
from corpusmill.errors import BuildError

if TYPE_CHECKING:  # `preflight` handles shards on every run, and must not wait for Polars to load
    import polars as pl


@dataclass(frozen=True)
class Pinned:
    """A file that is not a table: raw data, a word list, a model."""

    name: str  # relative to the folder or glob that was named
    size: int
    digest: str
    path: Path = field(compare=False)


@dataclass(frozen=True)
class Shard:
    """One Parquet file of a table."""

    digest: str
    rows: int
    path: Path = field(compare=False)
    source: str | None = field(default=None, compare=False)  # for a shard of one source's documents
    columns: tuple[str, ...] | None = None  # those to read

    def read(self) -> "pl.DataFrame":
        import polars as pl

        content = self.path.read_bytes() if self.path.exists() else b""
        if fingerprint.of_bytes(content) != self.digest:
            raise BuildError(f"The shard {self.path} is damaged or missing. Run `dvc repro` to rebuild it.")
        return pl.read_parquet(content, columns=list(self.columns) if self.columns else None)


@dataclass(frozen=True)
class Shards:
    """The files of one table, in order. There is always at least one."""

    table: str
    parts: Sequence[Shard]

    def __iter__(self) -> Iterator[Shard]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self)

    def only(self, *columns: str) -> Self:
        return replace(self, parts=[replace(shard, columns=columns) for shard in self])

    def spans(self) -> Iterator[tuple[Shard, int]]:
        """Each shard with the number of its first row."""
        first = 0
        for shard in self:
            yield shard, first
            first += shard.rows

    def read(self, *columns: str) -> "pl.DataFrame":
        """The whole table in memory, so for narrow columns only."""
        import polars as pl

        return pl.concat(shard.read() for shard in (self.only(*columns) if columns else self))

    def scan(self) -> "pl.LazyFrame":
        import polars as pl

        return pl.scan_parquet([shard.path for shard in self], glob=False, hive_partitioning=False)

    def take(self, rows: Sequence[int]) -> "pl.DataFrame":
        """The given rows in the given order, reading only the shards that hold them."""
        import polars as pl

        wanted = pl.Series("row", rows, pl.Int64).to_frame().with_row_index("place").sort("row")
        parts = []
        for shard, first in self.spans():
            begin, end = (wanted["row"].search_sorted(row, side="left") for row in (first, first + shard.rows))
            if end > begin:
                parts.append(shard.read()[wanted["row"][begin:end] - first])
        return pl.concat(parts)[wanted["place"].arg_sort()] if parts else self.parts[0].read().clear()
