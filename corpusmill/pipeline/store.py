"""The shard store: a folder, here or on S3, of

objects/   immutable files named by their content
keys/      the result of each task, under the task's key
claims/    for each workspace, the objects behind each manifest that it published, which `gc` keeps
inputs/    on S3, copies of raw files and models for the workers of a cluster
scratch/   on S3, what those workers pass to each other within one stage
"""

import fcntl
import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self, cast

import orjson

from corpusmill.core.errors import BuildError, require
from corpusmill.core.executor import ObjectStore
from corpusmill.core.files import is_local, keep_to_named_hosts, write_json
from corpusmill.pipeline.paths import Workspace

_DIGEST = re.compile("[0-9a-f]{32}")
# botocore's pauses double from under a second, so a request outlasts an outage of some four minutes. Its newer modes
# have a quota of retries, which a few threads soon spend.
_RETRIES = 9

# What a task made: for each table, the digest and row count of each of its shards.
Result = dict[str, list[tuple[str, int]]]


@dataclass(frozen=True)
class Store(ObjectStore):
    is_shared: bool = False  # then stages' folders hold no shards

    @classmethod
    def of(cls, workspace: Workspace, location: str | None, *, check: bool = True) -> Self:
        """`location` is `engine.store`. A stage does not `check` it, so as to wait for one that is failing."""
        if location is None:
            return cls(workspace.store)
        folder = _on_s3(location, check) if location.startswith("s3://") else Path(location).expanduser()
        return cls(folder, is_shared=True)

    def objects(self) -> list[Path]:
        return self._list("objects")

    def input(self, key: str) -> Path:
        return self.folder / "inputs" / key[:2] / key

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    def temporary_files(self) -> list[Path]:
        """What a cluster has left. A build sends or writes them again if it needs them."""
        spills = (
            path for path in self.scratch.glob("*/**/*") if _DIGEST.fullmatch(path.relative_to(self.scratch).parts[0])
        )
        return [*self._list("inputs"), *spills]

    def entry(self, key: str) -> Path:
        return self.folder / "keys" / key[:2] / key

    def remember(self, key: str, result: Result) -> None:
        write_json(self.entry(key), result)

    def recall(self, key: str) -> Result | None:
        """The result stored under `key`, if all of its shards are still there."""
        try:
            result: Result = orjson.loads(self.entry(key).read_bytes())
        except (FileNotFoundError, orjson.JSONDecodeError):
            return None
        return result if all(self.object(digest).exists() for digest in digests_of([result])) else None

    def recall_all(self, keys: list[str]) -> dict[str, Result]:
        with ThreadPoolExecutor(32) as threads:  # a shared store answers each request slowly
            found = (threads.map if self.is_shared else map)(self.recall, keys)
            return {key: result for key, result in zip(keys, found, strict=True) if result}

    def forget_broken(self) -> None:
        entries = self._list("keys")
        whole = self.recall_all([entry.name for entry in entries])
        for entry in entries:
            if entry.name not in whole:
                entry.unlink()

    def claim(self, owner: str, manifest: str, digests: Iterable[str]) -> None:
        write_json(self.folder / "claims" / owner / manifest, sorted(set(digests)))

    def claims(self) -> list[Path]:
        return self._list("claims")

    def _list(self, part: str) -> list[Path]:
        """Only files named by a hash, since `gc` deletes from this list and the folder may hold other things."""
        return [path for path in self.folder.glob(f"{part}/*/*") if _DIGEST.fullmatch(path.name)]

    def in_use(self) -> AbstractContextManager[None]:
        """Held by every running stage."""
        return self._locked(fcntl.LOCK_SH)

    def alone(self) -> AbstractContextManager[None]:
        return self._locked(fcntl.LOCK_EX | fcntl.LOCK_NB)

    @contextmanager
    def _locked(self, mode: int) -> Iterator[None]:
        if not is_local(self.folder):  # S3 has no locks; a build that loses a shard there fails, and a rerun repairs it
            with _store_errors(self.folder):
                yield
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("a+") as file:
            try:
                fcntl.flock(file, mode)
            except BlockingIOError:
                raise BuildError("A build is using the store. Try again when it has finished.") from None
            yield


@contextmanager
def _store_errors(folder: Path) -> Iterator[None]:
    from aiohttp import ClientError
    from botocore.exceptions import BotoCoreError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise BuildError(f"engine.store: {folder} keeps failing: {error}. Finished shards are kept.") from None


def digests_of(results: Iterable[Result]) -> Iterator[str]:
    return (digest for result in results for parts in result.values() for digest, _ in parts)


@cache
def configured_store(workspace: Workspace) -> Store:
    """For readers of a build, which have not loaded the config."""
    from omegaconf import OmegaConf

    location = OmegaConf.select(OmegaConf.load(workspace.params), "engine.store")
    return Store.of(workspace, location, check="DVC_STAGE" not in os.environ)


def _on_s3(url: str, check: bool) -> Path:
    keep_to_named_hosts()
    require("engine.store", "s3", "s3fs", "upath")
    from upath import UPath

    try:
        retries = {"max_attempts": _RETRIES, "mode": "legacy"}
        folder = UPath(url, use_listings_cache=False, config_kwargs={"retries": retries})
        if check:  # a mistyped address should fail at once
            UPath(url, use_listings_cache=False).fs.info(folder.drive)
    except Exception as error:  # s3fs, botocore and aiohttp each have their own families of errors
        raise BuildError(f"engine.store: the bucket of {url} cannot be reached: {error!r}") from None
    return cast(Path, folder)  # it has all of Path's methods that a store uses
