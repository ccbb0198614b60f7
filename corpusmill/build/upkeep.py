"""Keeps the store and the stages' folders sound, before any stage runs."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import orjson

from corpusmill import fingerprint
from corpusmill.build.files import link
from corpusmill.build.manifest import Manifest
from corpusmill.build.paths import Workspace
from corpusmill.build.pinning import hash_files
from corpusmill.build.store import Store
from corpusmill.errors import BuildError


def check_outputs(workspace: Workspace, stages: Iterable[str]) -> list[Path]:
    """Remove and return the damaged files of the stages' outputs, which DVC then rebuilds.

    Sound ones that the store lacks, as after `dvc pull`, are linked into it, since DVC deletes a stage's folder
    before running it and every shard would be computed again.
    """
    store, damaged = Store(workspace.store), []
    for stage in stages:
        folder = workspace.output(stage)
        try:
            contents = Manifest.read(workspace.manifest(stage)).contents()
        except BuildError:
            continue
        present = [name for name in contents if (folder / name).exists()]
        memo = workspace.known_hashes / fingerprint.of_value(stage)
        refilled = False
        for file in hash_files(folder, present, memo, linked=True):
            expected = contents[file.name].digest
            if file.digest != expected:
                discard(workspace, file.path, expected)
                damaged.append(file.path)
            elif not store.object(expected).exists():
                link(file.path, store.object(expected))
                refilled = True
        if refilled:
            with suppress(FileNotFoundError):
                for key, result in orjson.loads((folder / "keys.json").read_bytes()).items():
                    store.remember(key, result)
    return damaged


def discard(workspace: Workspace, path: Path, digest: str) -> None:
    """Remove a damaged file under all of its names. DVC trusts its cache, and would restore the damage from there."""
    status, stored = path.stat(), Store(workspace.store).object(digest)
    for twin in (stored, *workspace.dvc_cache.glob("files/md5/*/*")):
        with suppress(FileNotFoundError):
            if (twin.stat().st_ino, twin.stat().st_dev) == (status.st_ino, status.st_dev):
                twin.unlink()
    path.unlink(missing_ok=True)


def remove_old_sources(workspace: Workspace, sources: Iterable[str]) -> None:
    """DVC leaves the output of a removed source on disk, and it holds text that is not redacted."""
    current = {workspace.output(f"extract@{name}") for name in sources}
    for folder in set(workspace.output("extract").glob("*/")) - current:
        shutil.rmtree(folder)
