"""From a file, folder or glob in `params.yaml` to a sorted list of files with their content hashes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from corpusmill.config.base import Files
from corpusmill.config.sources import RecordFiles, Source
from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.shards import HashedFile
from corpusmill.pipeline.downloads import Download
from corpusmill.pipeline.hashing import Workers, hash_files
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.pins import Pin, read_pin
from corpusmill.pipeline.plan import Listing
from corpusmill.sources.fetching.listing import Found, is_excluded, is_hidden, list_files, with_unread
from corpusmill.sources.fetching.transfer import RemoteFile, download_path
from corpusmill.sources.programs import pdf_programs

_MAY_HOLD_PDF = re.compile(r"\.(?:pdf|zip|tar|t[gx]z)\b|\d\d$", re.IGNORECASE)


class AbsentError(BuildError):
    """No file is there, and this workspace has never read one there. Files that went missing are a plain error."""


class _NoFilesError(BuildError):
    pass


def _kind_of(error: Exception, memo: Path) -> type[BuildError]:
    return AbsentError if isinstance(error, _NoFilesError) and not memo.with_suffix(".json").exists() else BuildError


def pin(workspace: Workspace, key: str, reference: str, marker: Files) -> Listing:
    """`key` is the parameter that holds `reference`, for messages."""
    if reference in marker.built_in:
        return Listing([])
    aliases = dict(marker.aliases)
    place = workspace.locate(reference)
    try:
        if download := Download.of(workspace, reference, marker):
            place = download.folder()
        folder, names, unread = found = list_files(place)
        if download:
            unread.update(dict.fromkeys(download.hidden_files(), "hidden"))
        if marker.hub_files and place.is_dir() and len(names) > 1:  # it also holds weights that we do not read
            names = [name for name in names if name in marker.hub_files]
            unread = {name: reason for name, reason in unread.items() if name in marker.hub_files}
        _check_outside_outputs(workspace, folder, names)
        has_records = isinstance(marker, RecordFiles)
        if not has_records and (lost := [name for name, reason in unread.items() if reason != "hidden"]):
            raise BuildError(f"{folder / lost[0]} cannot be read ({unread[lost[0]]}). Repair or remove it.")
        _check_not_empty(Found(folder, names, unread), reference, place)
        files = list(hash_files(folder, names, _memo(workspace, str(place))))
        return Listing(list(with_unread(files, found)) if has_records else files)
    except (BuildError, OSError) as error:
        names = [*marker.built_in, *aliases]
        is_misspelt = names and reference not in names and not place.exists() and "/" not in reference
        message = f"{key}: {error} {suggest(reference, names) if is_misspelt else ''}".rstrip()
        raise _kind_of(error, _memo(workspace, str(place)))(message) from None


def _memo(workspace: Workspace, key: object) -> Path:
    return workspace.known_hashes / fingerprint.of_value(key)


def pin_takedowns(workspace: Workspace) -> Listing:
    paths = sorted(path for path in workspace.takedowns.glob("*") if path.is_file() and not path.name.startswith("."))
    return Listing([HashedFile(path.name, path.stat().st_size, fingerprint.of_file(path), path) for path in paths])


def pin_source(workspace: Workspace, name: str, source: Source, workers: Workers | None = None) -> Listing:
    files: Sequence[HashedFile]
    memo = _memo(workspace, [listing_request(source), source.max_files])
    try:
        if source.is_remote:
            pinned = _read_pin(workspace, name, source)
            hidden = Found(workspace.downloads, [], dict.fromkeys(pinned.get("hidden", ()), "hidden"))
            files = with_unread(remote_files(workspace, source, pinned), hidden)
        else:
            found = list_source(workspace, source)
            files = with_unread(hash_files(found.folder, found.names, memo, workers=workers), found)
    except (BuildError, OSError) as error:
        raise _kind_of(error, memo)(f"sources.{name}.path: {error}") from None
    may_hold_pdf = source.kind == "pdf" or (not source.kind and any(_MAY_HOLD_PDF.search(f.name) for f in files))
    return Listing(files, pdf_programs(source, workspace.root) if may_hold_pdf else None)


def list_source(workspace: Workspace, source: Source) -> Found:
    """As `list_files`, for a local source."""
    if source.index:
        raise BuildError("`index` is for a list on a remote host. Put local files in one folder, or use a glob.")
    folder, names, unread = list_files(place := workspace.locate(source.path), is_code=source.kind == "code")
    _check_outside_outputs(workspace, folder, names)
    names = [name for name in names if not is_excluded(name, source.exclude)][: source.max_files]
    found = Found(
        folder, names, {name: reason for name, reason in unread.items() if not is_excluded(name, source.exclude)}
    )
    _check_not_empty(found, source.path, place)
    return found


def _check_outside_outputs(workspace: Workspace, folder: Path, names: list[str]) -> None:
    """`data/train` is a likely place for raw data, and DVC deletes it before the stage `train` runs."""
    folder = folder.resolve()
    for output in Workspace(workspace.home, workspace.home).replaced_folders():
        real = output.resolve()
        inside = f"{real.relative_to(folder)}/" if real.is_relative_to(folder) else None
        if (names and folder.is_relative_to(real)) or (inside and any(name.startswith(inside) for name in names)):
            raise BuildError(
                f"a build writes {output.relative_to(workspace.home)}, and deletes what is there. "
                "Move your files to another folder, such as raw."
            )


def _check_not_empty(found: Found, reference: str, place: Path) -> None:
    if not found.names:
        fault = "holds no files to read" if place.is_dir() else "matches no file"
        first = next((f"; {name}: {reason}" for name, reason in found.unread.items()), "")
        raise (BuildError if first else _NoFilesError)(f"'{reference}' {fault} (looked for {place}{first}).")


def listing_request(source: Source) -> dict[str, object]:
    """The keys that decide which files a source has to choose from."""
    return {"path": source.path, "index": source.index, "exclude": list(source.exclude)}


def make_pin(workspace: Workspace, source: Source) -> Pin:
    """List a remote source's files, with their sizes and checksums. A build only reads the result."""
    # A build does not need these, and they are slow to import.
    from corpusmill.sources.fetching.addresses import MANY_FILES, list_address, read_index
    from corpusmill.sources.fetching.checksums import with_checksums

    found = read_index(source.path) if source.index else sorted(list_address(source.path))
    entries = [entry for entry in found if not is_excluded(entry.name, source.exclude)]
    are_named = source.index or len(found) == 1
    hidden = [] if are_named else [entry.name for entry in entries if is_hidden(entry.name)]
    entries = [entry for entry in entries if are_named or not is_hidden(entry.name)]
    if not entries:
        raise BuildError(f"{source.path} matches no file.")
    if len(entries) > MANY_FILES and not source.max_files:
        raise BuildError(f"{source.path} has {len(entries):,} files. Say how many to take: --files N, or `max_files`.")
    files = with_checksums(workspace.downloads, entries[: source.max_files], source.keep_downloads)
    pinned: Pin = {"of": listing_request(source), "available": len(entries), "files": files}
    return pinned | {"hidden": hidden} if hidden else pinned


def _read_pin(workspace: Workspace, name: str, source: Source) -> Pin:
    # A queued experiment's checkout lacks a pin that is not committed yet.
    for place in (workspace, Workspace(workspace.home, workspace.home)):
        with suppress(FileNotFoundError, ValueError, KeyError):
            pin = read_pin(workspace, place.pin(name))
            wanted = min(source.max_files or pin["available"], pin["available"])
            if pin["of"] == listing_request(source) and len(pin["files"]) >= wanted:
                return pin
    raise BuildError(f"these files are not pinned. Run `corpusmill refresh {name}`, and commit pins/{name}.json.")


def remote_files(workspace: Workspace, source: Source, pin: Pin) -> list[HashedFile]:
    return [
        RemoteFile(
            file["name"],
            file["size"],
            file["checksum"],
            download_path(workspace.downloads, file["name"], file["checksum"]),
            file["url"],
            source.keep_downloads,
        )
        for file in pin["files"][: source.max_files]
    ]
