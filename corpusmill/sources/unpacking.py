"""Unpacks tar and zip files, one member at a time.

A member is written under a number and never under its own name, and links are not followed, so nothing can land
outside the given folder. One size limit covers all that a file unpacks to, at any depth.
"""

import errno
import os
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

from xxhash import xxh3_128

from corpusmill.core.shards import HashedFile
from corpusmill.sources.fetching.listing import is_hidden, is_litter
from corpusmill.sources.kinds import identify
from corpusmill.sources.record import SPAN_BYTES, Bundle, Span
from corpusmill.sources.streams import DAMAGE, Allowance, ExpansionError, is_compressed, open_stream

_MOST_DEPTH = 4
_MEMBER_BYTES = 512  # what an empty member costs
_BROKEN: tuple[type[Exception], ...] = (*DAMAGE, tarfile.TarError, zipfile.BadZipFile, NotImplementedError, ValueError)


class _Entry(NamedTuple):
    name: str
    size: int
    place: int  # a tar member's offset, or a zip member's number
    open: Callable[[], Any]
    error: str | None = None  # why it is not opened


def split(file: HashedFile, needs_others: Callable[[str], bool]) -> list[Span]:
    """Spans of members, if one can seek to them and each can be read alone."""
    spans, start, size = [], 0, 0
    try:
        for entry in () if is_compressed(file.path) else _entries(file.path, None, Allowance(file.path)):
            if not entry.error and needs_others(entry.name):
                return []
            if size >= SPAN_BYTES:
                spans.append(Span(start, entry.place))
                start, size = entry.place, 0
            size += entry.size + _MEMBER_BYTES
    except _BROKEN:
        return []  # `members` reports it
    # Each span has the whole file's allowance, so a file that would pass it stays in one piece.
    return [*spans, Span(start, file.size)] if spans and len(spans) * SPAN_BYTES < 20 * file.size else []


def members(file: HashedFile, folder: Path) -> Iterator[HashedFile]:
    """As `all_members`, without links and hidden files."""
    return (one for one in all_members(file, folder) if getattr(one, "error", None) not in ("hidden", "link"))


def all_members(
    file: HashedFile, folder: Path, declared: str | None = None, span: Span | None = None
) -> Iterator[HashedFile]:
    """Files in `folder`, which the caller may delete. What is not unpacked is a `Bundle` with an error."""
    allowance, paths = Allowance(file.path), (folder / str(number) for number in count())

    def save(name: str, stream: IO[bytes]) -> HashedFile:
        digest, size, path = xxh3_128(), 0, next(paths)
        with stream, path.open("wb") as target:
            while block := stream.read(1 << 14):  # for LZMA, `zipfile` unpacks all that it reads at once
                allowance.spend(len(block))
                digest.update(block)
                size += target.write(block)
        return HashedFile(name, size, digest.hexdigest(), path)

    def unpack(archive: HashedFile, span: Span | None, depth: int) -> Iterator[HashedFile]:
        try:
            for entry in _entries(archive.path, span, allowance):
                allowance.spend(_MEMBER_BYTES)
                name = f"{archive.name}/{entry.name}"
                failed = HashedFile(name, 0, archive.digest, next(paths))
                if entry.error:
                    yield Bundle.of(failed, error=entry.error)
                    continue
                try:
                    member = save(name, entry.open())
                    if is_compressed(packed := member.path):
                        member = save(name, open_stream(packed))
                        packed.unlink()
                except _BROKEN as error:
                    _raise_unless_damage(error)
                    fault = "unknown_compression" if isinstance(error, NotImplementedError) else "damaged_file"
                    yield Bundle.of(failed, error=fault)
                    continue
                if identify(member, declared) != "archive":
                    yield member
                    continue
                if depth == _MOST_DEPTH:
                    raise ExpansionError("its archives are nested too deeply")
                yield from unpack(member, None, depth + 1)
                member.path.unlink()
        except _BROKEN as error:
            _raise_unless_damage(error)
            yield Bundle.of(archive, error="damaged_file")

    try:
        yield from unpack(file, span, 1)
    except ExpansionError:
        yield Bundle.of(file, error="expands_too_far")


def _raise_unless_damage(error: Exception) -> None:
    if isinstance(error, ExpansionError) or getattr(error, "errno", None) not in (None, errno.EINVAL):
        raise error


def _entries(path: Path, span: Span | None, allowance: Allowance) -> Iterator[_Entry]:
    """All but folders and system files. As in a folder's listing, hidden files are counted and not read."""
    with open_stream(path) as stream:
        is_zip = stream.peek().startswith((b"PK\x03\x04", b"PK\x05\x06"))
    for entry in _zip_entries(path, span) if is_zip else _tar_entries(path, span, allowance):
        name = posixpath.normpath("/" + os.fsencode(entry.name).decode(errors="backslashreplace")).lstrip("/")
        if not any(map(is_litter, name.split("/"))):
            yield entry._replace(name=name, error="hidden" if is_hidden(name) else entry.error)


def _zip_entries(path: Path, span: Span | None) -> Iterator[_Entry]:
    with zipfile.ZipFile(path) as archive:
        for number, info in list(enumerate(archive.infolist()))[slice(*span[:2]) if span else slice(None)]:
            if not info.filename.endswith("/"):
                error = (
                    "link" if stat.S_ISLNK(info.external_attr >> 16) else "encrypted" if info.flag_bits & 1 else None
                )
                opener = partial(_open_zipped, archive, info)
                yield _Entry(_zipped_name(info).replace("\\", "/"), info.file_size, number, opener, error)


def _zipped_name(info: zipfile.ZipInfo) -> str:
    """EPUB demands UTF-8, but not the flag without which `zipfile` reads a name as DOS would."""
    with suppress(UnicodeError):
        return info.filename if info.flag_bits & 0x800 else info.filename.encode("cp437").decode()
    return info.filename


def _open_zipped(archive: zipfile.ZipFile, info: Any) -> IO[bytes]:
    """`zipfile` would unpack gigabytes of bzip2 in one step, so that is copied as it is, and unpacked like any file."""
    if info.compress_type == zipfile.ZIP_BZIP2:
        info.compress_type, info.file_size, info.CRC = zipfile.ZIP_STORED, info.compress_size, None
    return archive.open(info)


def _tar_entries(path: Path, span: Span | None, allowance: Allowance) -> Iterator[_Entry]:
    with open_stream(path, allowance) as stream:
        if span:
            stream.seek(span.start)
        archive: Any = tarfile.open(fileobj=stream, mode="r|" if is_compressed(path) else "r:")  # noqa: SIM115
        while (info := archive.next()) and not (span and info.offset >= span.end):
            archive.members.clear()  # or `tarfile` keeps every member in memory
            if not info.isdir():
                error = None if info.isreg() else "link" if info.issym() or info.islnk() else "not_a_file"
                yield _Entry(info.name, info.size, info.offset, partial(archive.extractfile, info), error)
        # `tarfile` takes a cut or garbled header for the end. A whole archive closes with blocks of zeros.
        is_cut = archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE
        if info is None and (is_cut or archive.fileobj.read(tarfile.BLOCKSIZE).strip(b"\0")):
            raise tarfile.ReadError("the archive does not end where its headers do")
