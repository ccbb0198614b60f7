"""Writing files so that a killed build leaves none half written."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import orjson


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name that becomes `path` on success. Writing in place would also change DVC's hard-linked copy."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def is_local(path: Path) -> bool:
    """A path in a store on S3 only acts like a `Path`."""
    return not getattr(path, "protocol", "")


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    if not is_local(path):  # S3 writes an object atomically
        path.write_bytes(bytes(content))
        return
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def json_bytes(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, json_bytes(value))


def copy(source: Path, target: Path) -> None:
    if not is_local(target):
        if is_local(source):
            cast(Any, target).fs.put_file(str(source), str(target))
        else:
            write_bytes(target, source.read_bytes())
        return
    with replacing(target) as temporary:
        if is_local(source):
            shutil.copyfile(source, temporary)
        else:
            cast(Any, source).fs.get_file(str(source), str(temporary))


def link(source: Path, target: Path) -> None:
    """A hard link, or a copy on a file system that has none."""
    if is_local(source) and is_local(target):
        with suppress(OSError), replacing(target) as temporary:
            os.link(source, temporary)
            return
    copy(source, target)


def md5_of(path: Path) -> str:
    """The name of a file in DVC's cache."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).hexdigest()


def stamp(status: os.stat_result, *, linked: bool = False) -> str:
    """Changes when the file does.

    The change time catches an edit that restored the modification time, but a new hard link changes it too.
    So it is left out for files that get `linked`.
    """
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {0 if linked else status.st_ctime_ns}"


def identity(path: Path) -> object:
    """The same for all hard links to one file."""
    if not is_local(path):
        return path
    status = path.stat()
    return status.st_dev, status.st_ino


def keep_to_named_hosts() -> None:
    """Stops botocore from looking for credentials at a cloud's metadata address."""
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
