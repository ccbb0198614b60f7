"""A result is stored under the hashes of its input files, so each must still be the file that was hashed."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import is_local, stamp
from corpusmill.core.shards import Block, HashedFile, Shard


@dataclass(frozen=True)
class StampedFile(HashedFile):
    """A file with its size and times from before it was hashed. Even rewriting the same bytes changes those."""

    stamp: str = field(compare=False)


def files_in(value: object) -> Iterator[HashedFile]:
    """The files among a task's arguments, at any depth."""
    if isinstance(value, HashedFile):
        yield value
    if isinstance(value, dict):
        value = list(value.values())
    elif dataclasses.is_dataclass(value) and not isinstance(value, Shard | Block):  # a shard is hashed as it is read
        value = [getattr(value, member.name) for member in dataclasses.fields(value)]
    if isinstance(value, tuple | list | set | frozenset):
        for item in value:
            if not isinstance(item, str | int | float):
                yield from files_in(item)


def check_unchanged(files: Iterable[HashedFile]) -> None:
    for file in filter(_needs_check, files):
        _checked_stamp(file)


@contextmanager
def unchanged(files: Sequence[HashedFile]) -> Iterator[None]:
    """Fails if a file differs from its hash at any time inside the block, even if the block itself raised."""
    files = list(filter(_needs_check, files))
    before = [file.stamp if isinstance(file, StampedFile) else _checked_stamp(file) for file in files]
    try:
        yield
    finally:
        for file, earlier in zip(files, before, strict=True):
            if _checked_stamp(file) != earlier:
                raise changed(file)


def steady(path: Path) -> AbstractContextManager[None]:
    """As `unchanged`, for a file that was just written or verified, and so needs no hash."""
    return unchanged([StampedFile(path.name, 0, "", path, stamp(path.stat()))])


def changed(file: HashedFile) -> BuildError:
    return BuildError(
        f"{file.path} was changed or removed while the build was using it, so nothing made from it was stored. "
        "Run `dvc repro` again once nothing is writing to it."
    )


def _needs_check(file: HashedFile) -> bool:
    """False for a download (checked as it is fetched), an S3 object (written atomically) or an unreadable file."""
    return is_local(file.path) and not hasattr(file, "url") and not getattr(file, "error", None)


def _checked_stamp(file: HashedFile) -> str:
    try:
        status = file.path.stat()
        if isinstance(file, StampedFile):
            # Without the inode, which a worker on another machine may number differently.
            if stamp(status).partition(" ")[2] == file.stamp.partition(" ")[2]:
                return file.stamp
        elif _digest(file.path, now := stamp(status, linked=True)) == file.digest:
            return now
    except (FileNotFoundError, NotADirectoryError):
        pass
    raise changed(file)


@lru_cache(maxsize=256)
def _digest(path: Path, _stamp: str) -> str:
    return fingerprint.of_file(path)
