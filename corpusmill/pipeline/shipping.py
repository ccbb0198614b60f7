"""Sends tasks to workers that share no disk with the driver.

The driver copies each file that a task names to `inputs/` in the store, and pickles the task with paths that lie in the
worker's own folder. The worker fills that folder before it unpickles the task, and keeps only what the task needs.
"""

import dataclasses
import fcntl
import importlib
import io
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import copy, is_local, write_bytes
from corpusmill.core.inputs import StampedFile, unchanged
from corpusmill.core.shards import HashedFile, Shard
from corpusmill.pipeline.hashing import LocalFiles
from corpusmill.pipeline.store import Store
from corpusmill.sources.fetching.listing import Unread
from corpusmill.sources.fetching.transfer import RemoteFile
from corpusmill.sources.record import Reading

_THREADS = 16  # a store answers each request slowly
_SHARED_BYTES = 64 << 20  # a larger file is downloaded once for all workers of a machine
_CHECKED_BY_HOST = ("etag:", "commit:")  # no copy can be checked against these


class DriverPathError(Exception):
    """The task names a folder of the driver's, and so can run only there."""


class Download(NamedTuple):
    stored: Path
    size: int
    digest: str


@dataclass(frozen=True)
class Shipment:
    content: bytes
    # By their place in the worker's folder. A remote file has none, since its reader fetches it.
    files: dict[str, Download | None]


class Shipper:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._uploaded: set[Path] = set()

    def pack(self, value: object) -> Shipment:
        pickler = _Pickler(content := io.BytesIO(), self._store)
        pickler.dump(value)
        waiting = {stored: file for stored, file in pickler.uploads.items() if stored not in self._uploaded}
        with ThreadPoolExecutor(_THREADS) as threads:
            list(threads.map(_upload, waiting.values(), waiting))
        self._uploaded.update(waiting)
        return Shipment(content.getvalue(), pickler.files)


def _upload(file: HashedFile, stored: Path) -> None:
    if not stored.exists():
        try:
            with unchanged([file]):
                copy(file.path, stored)
        except BuildError:
            stored.unlink(missing_ok=True)
            raise


class _Pickler(pickle.Pickler):
    def __init__(self, output: io.BytesIO, store: Store) -> None:
        super().__init__(output)
        self._store = store
        self.files: dict[str, Download | None] = {}
        self.uploads: dict[Path, HashedFile] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, HashedFile):
            return self._file(value)
        if isinstance(value, LocalFiles):
            return tuple, (tuple(value),)
        if isinstance(value, Shard) and is_local(value.path):  # `preflight` has copied it to the store
            return replace(value, path=self._store.object(value.digest)).__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        if isinstance(value, Reading):
            return replace(value, scratch=None).__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        if isinstance(value, Path) and is_local(value):
            raise DriverPathError(value)
        return NotImplemented

    def _file(self, file: HashedFile) -> Any:
        kind = HashedFile if isinstance(file, StampedFile) else type(file)  # a copy has other times
        values = {field.name: getattr(file, field.name) for field in dataclasses.fields(kind) if field.name != "path"}
        # Some readers go by a file's own name, or by its folder's.
        key = fingerprint.of_value(file.digest)
        place = f"{key}/{file.path.parent.name or '_'}/{file.path.name}"
        stored = self._store.input(key) if is_local(file.path) else file.path
        if isinstance(file, RemoteFile):
            self.files[place] = None
            if file.path.exists() and not file.digest.startswith(_CHECKED_BY_HOST):
                self.uploads[stored], values["url"] = file, str(stored)
        elif not isinstance(file, Unread):
            self.files[place] = Download(stored, file.size, file.digest)
            if is_local(file.path):
                self.uploads[stored] = file
        return _received_file, (kind, place, values)


def _received_file(kind: type[HashedFile], place: str, values: dict[str, Any]) -> HashedFile:
    return kind(path=Path(tempfile.gettempdir(), "inputs", place), **values)


def unpack(shipment: Shipment, code: Mapping[str, bytes], folder: Path) -> Any:
    """Runs on a worker, whose own `folder` lies beside those of the machine's other workers."""
    tempfile.tempdir = str(folder)
    inputs, shared = folder / "inputs", folder.parent / "corpusmill-inputs"
    for path in set(inputs.glob("*")) - {inputs / place.partition("/")[0] for place in shipment.files}:
        shutil.rmtree(path)
    for path in shared.glob("*.file"):
        with suppress(FileNotFoundError):
            if path.stat().st_nlink == 1:  # no worker uses it
                path.unlink()
    waiting = {inputs / place: file for place, file in shipment.files.items() if file and not (inputs / place).exists()}
    with ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(lambda target: _obtain(waiting[target], target, shared), waiting))
    _use_code(code, folder / "code")
    return pickle.loads(shipment.content)


def _obtain(file: Download, target: Path, shared: Path) -> None:
    if file.size < _SHARED_BYTES:
        _download(file, target)
        return
    shared.mkdir(exist_ok=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    with (shared / f"{file.digest}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            os.link(common := shared / f"{file.digest}.file", target)
        except FileNotFoundError:
            _download(file, target)
            os.link(target, common)


def _download(file: Download, target: Path) -> None:
    with suppress(FileNotFoundError):
        copy(file.stored, target)
        if fingerprint.of_file(target) == file.digest:
            return
        target.unlink()
        file.stored.unlink()
    raise BuildError(f"The store's copy of {target.name} was damaged or missing. Run `dvc repro` to send it again.")


def code_to_send(files: Iterable[HashedFile], root: Path) -> dict[str, bytes]:
    """The user's modules, by their paths within the folder that Python imports them from."""
    folders = sorted({root, *map(Path, filter(None, sys.path))}, key=lambda folder: -len(folder.parts))
    found = ((file.path, next(filter(file.path.is_relative_to, folders), None)) for file in files)
    return {str(path.relative_to(folder)): path.read_bytes() for path, folder in found if folder}


def _use_code(code: Mapping[str, bytes], versions: Path) -> None:
    """A worker outlives a build, so it must forget the modules of an earlier one."""
    folder = versions / fingerprint.of_value({name: fingerprint.of_bytes(source) for name, source in code.items()})
    if str(folder) in sys.path:
        return
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(f"{versions}/"):
            del sys.modules[name]
    for name, source in code.items():
        write_bytes(folder / name, source)
    sys.path[:] = [*(entry for entry in sys.path if not entry.startswith(f"{versions}/")), str(folder)]
    importlib.invalidate_caches()
