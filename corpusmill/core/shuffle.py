"""Shuffles rows into partitions on disk, so that workers share a step over the whole corpus in flat memory.

Each writer adds to every partition, so thousands of parts would mean millions of files. Only the first `FAN_OUT`
are written directly. The others are written in bundles of as many, which a second round of tasks splits.

Each writer records how much it added to each partition, and a reader that finds anything else fails.
Where workers share no disk, the folder is in an object store: see `stored_spills`.
"""

import os
import pickle
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Concatenate, Self, TypeVar, overload

import orjson
import polars as pl

from corpusmill.core import fingerprint, shards
from corpusmill.core.engine import Engine
from corpusmill.core.executor import Arguments, Executor, First, Items, Second, Third
from corpusmill.core.files import is_local
from corpusmill.core.stored_spills import missing_file_error, store_partitions, stored_values

Value = TypeVar("Value")

FAN_OUT = 128
_WRITERS_PER_WORKER = 32  # enough small tasks to keep all workers busy until the end
_BATCH_BYTES = 64 << 20  # of a bundle, split at once
_SIZES = ".sizes"


@dataclass(frozen=True)
class PartitionWriter:
    """Writes one task's rows and values to partition files."""

    folder: Path
    bundles: set[str] = field(default_factory=set)
    sizes: dict[str, int] = field(default_factory=dict)  # of each partition, in bytes

    @classmethod
    def finished(cls, folder: Path) -> Self:
        """The writer of a task that has finished, for reading."""
        try:
            return cls(folder, sizes=orjson.loads((folder / _SIZES).read_bytes()))
        except (FileNotFoundError, orjson.JSONDecodeError):
            raise missing_file_error(folder) from None

    def add(self, partition: str, value: object) -> None:
        with (self.folder / partition).open("ab") as file:
            if file.tell() != self.sizes.get(partition, 0):
                raise missing_file_error(self.folder / partition)
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
            self.sizes[partition] = file.tell()

    def values(self, partition: str) -> Iterator[Any]:
        if not (size := self.sizes.get(partition)):
            return
        try:
            with (self.folder / partition).open("rb") as file:
                if os.fstat(file.fileno()).st_size != size:
                    raise EOFError
                while file.tell() < size:
                    yield pickle.load(file)
        except (FileNotFoundError, EOFError, pickle.UnpicklingError):
            raise missing_file_error(self.folder / partition) from None

    def split(self, name: str, frame: pl.DataFrame) -> None:
        """Add each row to the partition `name-N`, where N is its `part`."""
        for (part,), rows in frame.partition_by("part", as_dict=True, include_key=False).items():
            self.add(f"{name}-{part}", _compact(rows))

    def scatter(self, name: str, frame: pl.DataFrame) -> None:
        """Send each row to the partition in its `part` column, a number or a name."""
        self.add(name, pl.DataFrame(schema=frame.schema).drop("part"))  # for a part that gets no rows
        if not frame["part"].dtype.is_integer() or (frame["part"] < FAN_OUT).all():
            self.split(name, frame)
            return
        numbered = frame.with_columns(bundle=pl.col("part") // FAN_OUT)
        for (number,), rows in numbered.partition_by("bundle", as_dict=True, include_key=False).items():
            if number:
                self.add(bundle := f"{name}@{number}", _compact(rows))
                self.bundles.add(bundle)
            else:
                self.split(name, rows)

    def send(self, name: str, frame: pl.DataFrame) -> None:
        """Send each row to the partition of the block that holds its `row`."""
        self.scatter(name, frame.with_columns(part=pl.col("row") // shards.BLOCK_ROWS))


def _compact(rows: pl.DataFrame) -> pl.DataFrame:
    """Strings in a list or struct are pickled with all the text of the frame that they were taken from."""
    return shards.compacted(rows) if any(dtype.is_nested() for dtype in rows.dtypes) else rows


@dataclass(frozen=True)
class Partitions:
    """The output of one shuffle: a folder for each writer, and one for each bundle."""

    folder: Path = field(compare=False)  # the layout on disk is not in the cache key
    writers: int = field(compare=False)
    inputs_hash: str  # of everything that determines their content
    bundles: frozenset[str] = field(default=frozenset(), compare=False)  # those that got rows

    def values(self, partition: str) -> Iterator[Any]:
        """The values added to a partition, in the order of the input items."""
        return self._values(self._written(), partition)

    def part(self, name: str, number: int | str) -> pl.DataFrame:
        """The rows that `scatter` sent to one part, in input order. There may be none."""
        frames: list[pl.DataFrame] = list(islice(self.values(name), 1))
        frames += self._values(self._holding(name, number), f"{name}-{number}")
        return pl.concat(frames, rechunk=True)

    def batches(self, name: str, number: int, rows: int) -> Iterator[pl.DataFrame]:
        """As `part`, about so many rows at a time, for a part that one common key can make very large."""
        schema = list[pl.DataFrame](islice(self.values(name), 1))
        frames, count = [*schema], 0
        for frame in self._values(self._holding(name, number), f"{name}-{number}"):
            if count >= rows:
                yield pl.concat(frames, rechunk=True)
                frames, count = [*schema], 0
            frames.append(frame)
            count += frame.height
        yield pl.concat(frames, rechunk=True)

    def block(self, name: str, first: int) -> pl.DataFrame:
        """The rows that `send` sent to the block that starts at `first`."""
        return self.part(name, first // shards.BLOCK_ROWS)

    def discard(self, name: str, number: int | None = None) -> None:
        """Delete the files of one part, or of a partition that has no parts. In a store, all stay until the end."""
        for writer in self._holding(name, number or 0) if is_local(self.folder) else ():
            (self.folder / writer / (name if number is None else f"{name}-{number}")).unlink(missing_ok=True)

    def _values(self, writers: list[str], partition: str) -> Iterator[Any]:
        if not is_local(self.folder):
            return stored_values(self.folder, writers, partition)
        return (value for one in writers for value in PartitionWriter.finished(self.folder / one).values(partition))

    def _written(self) -> list[str]:
        return list(map(str, range(self.writers)))

    def _holding(self, name: str, number: int | str) -> list[str]:
        if isinstance(number, str) or number < FAN_OUT:
            return self._written()
        return [bundle] if (bundle := f"{name}@{number // FAN_OUT}") in self.bundles else []


@dataclass(frozen=True)
class Shuffle:
    """Runs the rounds of a shuffle on an executor's workers, in a scratch folder."""

    engine: Engine
    folder: Path

    @classmethod
    @contextmanager
    def of(cls, executor: Executor) -> Iterator[Self]:
        if executor.engine.scratch is None:
            with executor.scratch() as folder:
                yield cls(executor.engine, folder)
            return
        stored: Any = executor.engine.scratch / uuid.uuid4().hex
        yield cls(executor.engine, stored)  # after a failure, which may be the store's, `gc` frees it
        with suppress(FileNotFoundError):
            stored.fs.rm(stored.path, recursive=True)

    @overload
    def collect(
        self,
        function: Callable[Concatenate[First, Arguments], Value],
        first: Items[First],
        /,
        *unused: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> list[Value]: ...

    @overload
    def collect(
        self,
        function: Callable[Concatenate[First, Second, Arguments], Value],
        first: Items[First],
        second: Items[Second],
        /,
        *unused: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> list[Value]: ...

    def collect(self, function: Callable[..., Value], /, *inputs: Any, **arguments: Any) -> list[Value]:
        """As `Executor.map`, for small results that are not stored."""
        tasks = [partial(_call, function, items, arguments) for items in zip(*inputs, strict=True)]
        return self.engine.run(_title(function), tasks)

    @overload
    def spread(
        self,
        function: Callable[Concatenate[PartitionWriter, First, Arguments], None],
        first: Items[First],
        /,
        *unused: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> Partitions: ...

    @overload
    def spread(
        self,
        function: Callable[Concatenate[PartitionWriter, First, Second, Arguments], None],
        first: Items[First],
        second: Items[Second],
        /,
        *unused: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> Partitions: ...

    @overload
    def spread(
        self,
        function: Callable[Concatenate[PartitionWriter, First, Second, Third, Arguments], None],
        first: Items[First],
        second: Items[Second],
        third: Items[Third],
        /,
        *unused: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> Partitions: ...

    def spread(self, function: Callable[..., None], /, *inputs: Any, **arguments: Any) -> Partitions:
        """As `Executor.map`, but the function gets a writer first. The result can be part of a cache key."""
        items = list(zip(*inputs, strict=True))
        folder = Path(tempfile.mkdtemp(dir=self.folder)) if is_local(self.folder) else self.folder / uuid.uuid4().hex
        step = len(items) // (_WRITERS_PER_WORKER * self.engine.workers) + 1
        writers = [
            partial(_write, function, items[start : start + step], arguments, folder / str(start // step))
            for start in range(0, len(items), step)
        ]
        partitions = Partitions(folder, len(writers), fingerprint.of_value([function.__qualname__, items, arguments]))
        bundles = sorted(set[str]().union(*self.engine.run(_title(function), writers)))
        for index, _ in self.engine.finish("split", [partial(_split, partitions, bundle) for bundle in bundles]):
            partitions.discard(bundles[index])  # a task may be run again, so it frees nothing itself
        return replace(partitions, bundles=frozenset(bundles))


def _title(function: Callable[..., object]) -> str:
    return function.__name__.strip("_").replace("_", " ")


def _call(function: Callable[..., Value], items: Iterable[object], arguments: dict[str, object]) -> Value:
    return function(*shards.opened(items), **arguments)


def _write(
    function: Callable[..., None], group: Sequence[Iterable[object]], arguments: dict[str, object], folder: Path
) -> set[str]:
    with _writing(folder) as spill:
        for items in group:
            _call(function, (spill, *items), arguments)
    return spill.bundles


def _split(partitions: Partitions, bundle: str) -> None:
    if (partitions.folder / bundle).exists():  # an earlier try finished, and its input may have been freed
        return
    name = bundle.rpartition("@")[0]
    batch, size = [], 0
    with _writing(partitions.folder / bundle) as spill:
        for rows in partitions.values(bundle):
            batch.append(rows)
            size += rows.estimated_size()
            if size >= _BATCH_BYTES:
                spill.split(name, pl.concat(batch))
                batch, size = [], 0
        if batch:
            spill.split(name, pl.concat(batch))


@contextmanager
def _writing(folder: Path) -> Iterator[PartitionWriter]:
    """A task may be run twice. The first to finish renames its folder, so partial output is never read."""
    if not is_local(folder):
        with tempfile.TemporaryDirectory() as own:
            yield (spill := PartitionWriter(Path(own)))
            store_partitions(spill.folder, spill.sizes, folder)
        return
    spill = PartitionWriter(Path(tempfile.mkdtemp(dir=folder.parent)))
    yield spill
    (spill.folder / _SIZES).write_bytes(orjson.dumps(spill.sizes))
    try:
        spill.folder.rename(folder)
    except OSError:
        if not folder.exists():
            raise
        shutil.rmtree(spill.folder)
