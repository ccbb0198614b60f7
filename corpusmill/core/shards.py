"""Handles to immutable files that are identified by a hash. In a cache key, only their content counts."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import is_local

if TYPE_CHECKING:  # `preflight` handles shards on every run, and must not wait for Polars to load
    import polars as pl

BLOCK_ROWS = 1 << 16  # of narrow columns, in one task or file
_FEW_ROWS = 8

Content = TypeVar("Content", covariant=True)


def compacted(rows: "pl.DataFrame") -> "pl.DataFrame":
    """A copy, since a few strings would keep the buffers of all their neighbours alive."""
    import polars as pl

    return pl.read_ipc(rows.write_ipc(None).getvalue())


class Stored(Generic[Content]):
    """An input of `Executor.map` that is read for the mapped function, which gets its content."""

    def read(self) -> Content:
        raise NotImplementedError


@dataclass(frozen=True)
class HashedFile:
    """A file that is not a table: raw data, a word list, a model."""

    name: str  # relative to the folder or glob that was named
    size: int
    digest: str
    path: Path = field(compare=False)


@dataclass(frozen=True)
class Shard(Stored["pl.DataFrame"]):
    """One Parquet file of a table."""

    digest: str
    rows: int
    path: Path = field(compare=False)
    source: str | None = field(default=None, compare=False)  # for a shard of one source's documents
    columns: tuple[str, ...] | None = None  # those to read
    call: int = field(default=0, compare=False)  # the number of the call that made it, where a stage's `map` did

    def only(self, *columns: str) -> Self:
        return replace(self, columns=columns)

    def scan(self) -> "pl.LazyFrame":
        return Shards("", [self]).scan()

    def read(self) -> "pl.DataFrame":
        import polars as pl

        return pl.read_parquet(self._content(), columns=list(self.columns) if self.columns else None)

    def take(self, indexes: Sequence[int]) -> "pl.DataFrame":
        import polars as pl

        if len(indexes) > _FEW_ROWS:
            found = self.read()[indexes]
        else:
            table = self.checked_scan()
            found = pl.concat(table.slice(index, 1).collect() for index in indexes)
        return compacted(found)

    def checked_scan(self) -> "pl.LazyFrame":
        """Check the file's hash and scan it. Taking a slice decompresses only the pages that hold it."""
        import polars as pl

        return pl.scan_parquet(self._content()).select(self.columns or pl.all())

    def _content(self) -> bytes:
        content = b""
        with suppress(FileNotFoundError):
            content = self.path.read_bytes()
        if fingerprint.of_bytes(content) != self.digest:
            raise BuildError(f"The shard {self.path} is damaged or missing. `corpusmill verify` rebuilds it.")
        return content

    def empty(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(schema=self.scan().select(self.columns or pl.all()).collect_schema())


@dataclass(frozen=True)
class Block(Stored["pl.DataFrame"]):
    """Consecutive rows of a table, whichever shards hold them."""

    parts: tuple[Shard, ...]
    skipped: int  # rows of the first part
    rows: int

    def read(self) -> "pl.DataFrame":
        import polars as pl

        frames, start, end = [], self.skipped, self.skipped + self.rows
        for shard in self.parts:
            is_whole = start == 0 and end >= shard.rows
            frames.append(shard.read() if is_whole else shard.checked_scan().slice(start, end - start).collect())
            start, end = 0, end - shard.rows
        return pl.concat(frames)


def opened(items: Iterable[object]) -> list[object]:
    """The inputs of a task, with a frame in the place of each shard or block."""
    return [item.read() if isinstance(item, Stored) else item for item in items]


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
        return replace(self, parts=[shard.only(*columns) for shard in self])

    def spans(self) -> Iterator[tuple[Shard, int]]:
        """Each shard with the number of its first row."""
        first = 0
        for shard in self:
            yield shard, first
            first += shard.rows

    def blocks(self, *columns: str) -> list[Block]:
        """Block N starts at row N * BLOCK_ROWS, so the blocks of all per-document tables line up."""
        return (self.only(*columns) if columns else self).cut(self.firsts())

    def cut(self, firsts: Sequence[int]) -> list[Block]:
        """Blocks that start at these rows, each ending where the next starts."""
        *starts, total = accumulate((shard.rows for shard in self), initial=0)
        blocks = []
        for first, after in pairwise([*firsts, total]):
            begin = bisect_right(starts, first) - 1
            end = max(bisect_left(starts, after), begin + 1)
            blocks.append(Block(tuple(self.parts[begin:end]), first - starts[begin], after - first))
        return blocks

    def firsts(self) -> range:
        """The number of each block's first row."""
        return range(0, self.rows or 1, BLOCK_ROWS)

    def read(self, *columns: str) -> "pl.DataFrame":
        """Loads the whole table into memory, so use it for narrow columns only."""
        import polars as pl

        return pl.concat(shard.read() for shard in (self.only(*columns) if columns else self))

    def scan(self) -> "pl.LazyFrame":
        """Reads only the columns that a query needs, and so cannot check the files' hashes."""
        import polars as pl

        paths: list[Any] = [shard.path for shard in self]
        if all(map(is_local, paths)):
            return pl.scan_parquet(paths, glob=False, hive_partitioning=False)
        from pyarrow import dataset

        # Through fsspec, so that one client and one set of credentials serve the whole store.
        runs = [list(run) for _, run in groupby(paths, is_local)]
        files = (
            dataset.dataset(run) if is_local(run[0]) else dataset.dataset([p.path for p in run], filesystem=run[0].fs)
            for run in runs
        )
        return pl.concat(pl.scan_pyarrow_dataset(part) for part in files)

    def take(self, rows: Sequence[int]) -> "pl.DataFrame":
        """The given rows in the given order, reading only the shards that hold them."""
        import polars as pl

        wanted = pl.Series("row", rows, pl.Int64).to_frame().with_row_index("place").sort("row")
        parts, ordered = [], wanted["row"].to_list()
        for shard, first in self.spans():
            begin, end = (bisect_left(ordered, row) for row in (first, first + shard.rows))
            if end > begin:
                parts.append(shard.take([row - first for row in ordered[begin:end]]))
        return pl.concat(parts)[wanted["place"].arg_sort()] if parts else self.parts[0].empty()
