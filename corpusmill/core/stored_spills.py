"""A shuffle's partitions in an object store, which cannot append to a file or rename a folder.

A writer's partitions are joined into one object, and a small index, written last, says where each one lies. The object
has a random name, so the index of a task that ran twice always points to that attempt's own bytes.
"""

import io
import pickle
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from corpusmill.core.errors import BuildError

_THREADS = 32
_BATCH_BYTES = 32 << 20  # fetched at once
_REQUEST_BYTES = 1 << 18  # so that a batch has at most 128 requests


class _Range(NamedTuple):
    path: Any
    start: int
    size: int

    def read(self) -> bytes:
        try:
            content: bytes = self.path.fs.cat_file(self.path.path, start=self.start, end=self.start + self.size)
        except FileNotFoundError:
            content = b""
        if len(content) != self.size:
            raise missing_file_error(self.path)
        return content


def missing_file_error(path: Path) -> BuildError:
    return BuildError(f"The scratch file {path} went missing or was changed during the build. Run `dvc repro` again.")


def store_partitions(folder: Path, sizes: dict[str, int], index: Path) -> None:
    if index.exists():  # another attempt finished first, and may have been read
        return
    name, ranges = f"{index.name}.{uuid.uuid4().hex}", {}
    with index.with_name(name).open("wb") as joined:
        for partition, size in sizes.items():
            ranges[partition] = joined.tell(), size
            with (folder / partition).open("rb") as file:
                shutil.copyfileobj(file, joined)
    index.write_bytes(orjson.dumps([name, ranges]))


def stored_values(folder: Path, writers: Sequence[str], partition: str) -> Iterator[Any]:
    ranges = [_Range(path, *own[partition]) for path, own in _indexes(folder, tuple(writers)) if partition in own]
    with ThreadPoolExecutor(_THREADS) as threads:
        for batch in _batches(ranges):
            for content in threads.map(_Range.read, batch):
                stream = io.BytesIO(content)
                while stream.tell() < len(content):
                    yield pickle.load(stream)


def _batches(ranges: list[_Range]) -> Iterable[list[_Range]]:
    before = accumulate((one.size + _REQUEST_BYTES for one in ranges), initial=0)
    for _, batch in groupby(zip(ranges, before, strict=False), lambda pair: pair[1] // _BATCH_BYTES):
        yield [one for one, _ in batch]


@lru_cache(8)
def _indexes(folder: Path, writers: tuple[str, ...]) -> list[tuple[Path, dict[str, list[int]]]]:
    def read(writer: str) -> tuple[Path, dict[str, list[int]]]:
        try:
            name, ranges = orjson.loads((folder / writer).read_bytes())
        except (FileNotFoundError, orjson.JSONDecodeError):
            raise missing_file_error(folder / writer) from None
        return folder / name, ranges

    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(read, writers))
