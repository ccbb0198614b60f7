"""Maps functions over the shards of tables. Subjects take an executor wherever their work spans a whole corpus.

`Executor` runs in the calling process and caches nothing. The pipeline's `Stage` is an executor that adds the shard
cache, table validation, a progress bar and worker processes.
"""

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeAlias, TypeVar, overload

from corpusmill.core import fingerprint
from corpusmill.core.engine import Engine, SerialEngine
from corpusmill.core.files import copy, is_local, write_bytes
from corpusmill.core.shards import BLOCK_ROWS, HashedFile, Shard, Shards, Stored, opened

if TYPE_CHECKING:
    import polars as pl

    from corpusmill.core.tables.contract import Table

First = TypeVar("First")
Second = TypeVar("Second")
Third = TypeVar("Third")
Arguments = ParamSpec("Arguments")

# One frame for each output table.
Frames: TypeAlias = "pl.DataFrame | tuple[pl.DataFrame, ...]"
Returned: TypeAlias = "Frames | Iterator[Frames]"
# A shard or block reaches the function as a frame, and any other item as it is.
Items: TypeAlias = Iterable[Stored[First] | First]


@dataclass(frozen=True)
class ObjectStore:
    """A folder of immutable files, each named by the hash of its content."""

    folder: Path = field(compare=False)

    def object(self, digest: str) -> Path:
        return self.folder / "objects" / digest[:2] / digest

    def put_file(self, name: str, content: bytes | memoryview) -> HashedFile:
        if not self._has_intact(digest := fingerprint.of_bytes(content)):
            write_bytes(self.object(digest), content)
        return HashedFile(name, len(content), digest, self.object(digest))

    def put_path(self, path: Path) -> HashedFile:
        """As `put_file`, for one that may not fit in memory."""
        if not self._has_intact(digest := fingerprint.of_file(path)):
            copy(path, self.object(digest))
        return HashedFile(path.name, path.stat().st_size, digest, self.object(digest))

    def _has_intact(self, digest: str) -> bool:
        """An intact object is left untouched, or DVC hashes it again and keeps a second copy."""
        return is_local(path := self.object(digest)) and path.exists() and fingerprint.of_file(path) == digest

    def put_table(self, frame: "pl.DataFrame") -> Shard:
        content = io.BytesIO()
        # One chunk and one row group, so that the bytes do not depend on how the frame was put together.
        frame.rechunk().write_parquet(content, compression_level=1, statistics=False, row_group_size=frame.height or 1)
        file = self.put_file("", content.getbuffer())
        return Shard(file.digest, frame.height, file.path)


def outputs_of(returned: Returned, tables: "Sequence[Table]") -> "Iterator[tuple[Table, pl.DataFrame]]":
    """Each frame that a mapped function returned, with the table that it belongs to."""
    for frames in returned if isinstance(returned, Iterator) else [returned]:
        yield from zip(tables, frames if isinstance(frames, tuple) else [frames], strict=True)


class Executor:
    code = ""  # a hash of the code that it runs, if it caches

    def __init__(self, store: ObjectStore, scratch_folder: Path, engine: Engine | None = None) -> None:
        self.store = store
        self.engine = engine or SerialEngine()
        self._scratch_folder = scratch_folder

    @staticmethod
    @contextmanager
    def temporary() -> Iterator["Executor"]:
        """An executor whose shards are deleted when the block ends."""
        with tempfile.TemporaryDirectory(prefix="corpusmill-") as folder:
            yield Executor(ObjectStore(Path(folder)), Path(folder))

    @overload
    def map(
        self,
        function: Callable[Concatenate[First, Arguments], Returned],
        first: Items[First],
        /,
        into: "Sequence[Table]",
        *unused: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> list[Shards]: ...

    @overload
    def map(
        self,
        function: Callable[Concatenate[First, Second, Arguments], Returned],
        first: Items[First],
        second: Items[Second],
        /,
        into: "Sequence[Table]",
        *unused: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> list[Shards]: ...

    @overload
    def map(
        self,
        function: Callable[Concatenate[First, Second, Third, Arguments], Returned],
        first: Items[First],
        second: Items[Second],
        third: Items[Third],
        /,
        into: "Sequence[Table]",
        *unused: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> list[Shards]: ...

    def map(  # type: ignore[misc]  # `into` is a keyword here, which a signature with a ParamSpec cannot declare
        self, function: Callable[..., Returned], *inputs: Iterable[object], into: "Sequence[Table]", **arguments: object
    ) -> list[Shards]:
        """Call `function(*items, **arguments)` once for each group of items in `zip(*inputs)`.

        The function returns one frame for each table of `into`, or yields such results to make several shards. Its
        result may depend only on what it is passed (files as `HashedFile`), because a stage caches it on that basis.
        """
        return self.starmap(function, list(zip(*inputs, strict=True)), into, arguments)

    def starmap(
        self,
        function: Callable[..., Returned],
        calls: Sequence[tuple[object, ...]],
        into: "Sequence[Table]",
        arguments: dict[str, object],
    ) -> list[Shards]:
        """As `map`, with the items of each call already in a tuple. Their types are not checked."""
        parts: dict[str, list[Shard]] = {table.name: [] for table in into}
        for items in calls:
            for table, frame in outputs_of(function(*opened(items), **arguments), into):
                parts[table.name].append(self.store.put_table(table.ordered(frame)))
        return [Shards(table.name, parts[table.name]) if parts[table.name] else self.empty(table) for table in into]

    def once(self, function: Callable[..., list[Shards]], into: "Sequence[Table]", **arguments: object) -> list[Shards]:
        """Run a step that itself calls `map`. A stage skips it if it has the result for these arguments."""
        return function(**arguments)

    def earlier(self, function: Callable[..., Any], table: "Table", code: str = "", **arguments: object) -> list[Shard]:
        """The shards of the last `map` with this function and these arguments, on any inputs, if they are cached.

        With `code`, it is the last one in which some input listed that hash in its attribute `code`.
        """
        return []

    def remember(self, key: object, shards: Iterable[Shard]) -> None:
        """Cache shards under a key that the caller chooses, which must cover all that they depend on."""

    def recall(self, key: object) -> list[Shard]:
        return []

    def write(self, table: "Table", frame: "pl.DataFrame") -> Shards:
        """Store a narrow table that was made in one piece."""
        parts = list(table.ordered(frame).iter_slices(BLOCK_ROWS)) or [table.ordered(frame)]
        return Shards(table.name, [self.store.put_table(part) for part in parts])

    def empty(self, table: "Table") -> Shards:
        return Shards(table.name, [self.store.put_table(table.empty())])

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder that every worker can reach."""
        self._scratch_folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch_folder, ignore_cleanup_errors=True) as folder:
            yield Path(folder)
