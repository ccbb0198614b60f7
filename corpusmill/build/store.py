"""The shard store: immutable objects named by their content, and the result of each task under the task's key."""

import fcntl
import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from corpusmill import fingerprint
from corpusmill.build.files import write_bytes, write_json
from corpusmill.build.shards import Pinned, Shard
from corpusmill.errors import BuildError

if TYPE_CHECKING:
    import polars as pl

# What a task made: for each table, the digest and row count of each of its shards.
Result = dict[str, list[tuple[str, int]]]


@dataclass(frozen=True)
class Store:
    folder: Path

    def object(self, digest: str) -> Path:
        return self.folder / "objects" / digest[:2] / digest

    def objects(self) -> Iterator[Path]:
        return self.folder.glob("objects/*/*")

    def entry(self, key: str) -> Path:
        return self.folder / "keys" / key[:2] / key

    def put_file(self, name: str, content: bytes | memoryview) -> Pinned:
        digest = fingerprint.of_bytes(content)
        path = self.object(digest)
        # Leave a sound object untouched, or DVC hashes it again and keeps a second copy.
        if not path.exists() or fingerprint.of_file(path) != digest:
            write_bytes(path, content)
        return Pinned(name, len(content), digest, path)

    def put_table(self, frame: "pl.DataFrame") -> Shard:
        content = io.BytesIO()
        # One chunk and one row group, so that the bytes do not depend on how the frame was put together.
        frame.rechunk().write_parquet(content, compression_level=1, statistics=False, row_group_size=frame.height or 1)
        file = self.put_file("", content.getbuffer())
        return Shard(file.digest, frame.height, file.path)

    def remember(self, key: str, result: Result) -> None:
        write_json(self.entry(key), result)

    def recall(self, key: str) -> Result | None:
        """The result stored under `key`, if all of its shards are still there."""
        try:
            result: Result = orjson.loads(self.entry(key).read_bytes())
        except (FileNotFoundError, orjson.JSONDecodeError):
            return None
        whole = all(self.object(digest).exists() for parts in result.values() for digest, _ in parts)
        return result if whole else None

    def forget_broken(self) -> None:
        for entry in self.folder.glob("keys/*/*"):
            if self.recall(entry.name) is None:
                entry.unlink()

    def shared(self) -> AbstractContextManager[None]:
        """Held by every running stage."""
        return self._locked(fcntl.LOCK_SH)

    def alone(self) -> AbstractContextManager[None]:
        return self._locked(fcntl.LOCK_EX | fcntl.LOCK_NB)

    @contextmanager
    def _locked(self, mode: int) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("a+") as file:
            try:
                fcntl.flock(file, mode)
            except BlockingIOError:
                raise BuildError("A build is using the store. Try again when it has finished.") from None
            yield
