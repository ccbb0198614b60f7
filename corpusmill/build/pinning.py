"""From a file, folder or glob in `params.yaml` to a sorted list of files with their content hashes."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import orjson

from corpusmill import fingerprint
from corpusmill.build.downloads import download, is_remote
from corpusmill.build.files import write_json
from corpusmill.build.paths import Workspace
from corpusmill.build.shards import Pinned
from corpusmill.config.base import Files
from corpusmill.errors import BuildError


@dataclass(frozen=True)
class Listing:
    files: Sequence[Pinned]

    @property
    def summary(self) -> dict[str, object]:
        digest = fingerprint.of_value([(file.name, file.digest) for file in self.files])
        return {"files": len(self.files), "bytes": sum(file.size for file in self.files), "digest": digest}


def pin(workspace: Workspace, key: str, reference: str, marker: Files) -> Listing:
    """`key` is the parameter that holds `reference`, for messages."""
    if reference in marker.built_in:
        return Listing([])
    aliases = dict(marker.aliases)
    place = workspace.locate(reference)
    try:
        if marker.download and (reference in aliases or (is_remote(reference, marker) and not place.exists())):
            place = download(aliases.get(reference, reference), marker, workspace.downloads)
        folder, names = list_files(place)
        if marker.hub_files and place.is_dir():  # a model's folder also holds weights that we do not read
            names = [name for name in names if name in marker.hub_files]
        if not names:
            fault = "holds no files to read" if place.is_dir() else "matches no file"
            raise BuildError(f"'{reference}' {fault} (looked for {place}).")
        return Listing(hash_files(folder, names, workspace.known_hashes / fingerprint.of_value(str(place))))
    except (BuildError, OSError) as error:
        raise BuildError(f"{key}: {error}") from None


def list_files(place: Path) -> tuple[Path, list[str]]:
    """The folder that names are relative to, and the names. Hidden files count only where they are named."""
    if place.is_file():
        return place.parent, [place.name]
    if place.is_dir():
        return place, sorted(_walk(place, ""))
    folder = Path(*takewhile(lambda part: not glob.has_magic(part), place.parts))
    folder = next((parent for parent in place.parents if parent.is_dir() and parent.is_relative_to(folder)), folder)
    names: set[str] = set()
    for name in glob.iglob(str(place.relative_to(folder)), root_dir=folder, recursive=True):  # noqa: PTH207
        if (folder / name).is_dir():
            names.update(_walk(folder / name, f"{name.rstrip('/')}/"))
        elif (folder / name).is_file():
            names.add(name)
    return folder, sorted(names)


def _walk(folder: Path, prefix: str, above: tuple[Path, ...] = ()) -> Iterator[str]:
    if (real := folder.resolve()) in above:  # a link to a folder that holds it
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("__pycache__", "__MACOSX"):
                continue
            if entry.is_dir():
                yield from _walk(Path(entry), f"{prefix}{entry.name}/", (*above, real))
            elif entry.is_file():
                yield prefix + entry.name


def hash_files(folder: Path, names: Sequence[str], memo: Path, *, linked: bool = False) -> list[Pinned]:
    """Reads only the files that changed since `memo` was written.

    The change time catches an edit that restored the modification time, but also moves whenever a file is `linked`.
    """
    known: dict[str, list[str]] = {}
    with suppress(FileNotFoundError, orjson.JSONDecodeError):
        known = orjson.loads(memo.read_bytes())
    files, current = [], {}
    for name in names:
        path = folder / name
        name = os.fsencode(name).decode(errors="backslashreplace")
        status = path.stat()
        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {0 if linked else status.st_ctime_ns}"
        current[name] = known[name] if known.get(name, [None])[0] == stamp else [stamp, fingerprint.of_file(path)]
        files.append(Pinned(name, status.st_size, current[name][1], path))
    if current != known:
        write_json(memo, current)
    return files
