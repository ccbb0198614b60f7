"""Finds the files in a stage's folder that a user saved or edited, so that no build deletes them."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

import orjson

from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import copy, link, md5_of
from corpusmill.pipeline.hashing import hash_files
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.outputs import FOREACH_STAGES, SHARD
from corpusmill.pipeline.paths import Workspace

# What a killed build, a killed DVC or a file manager leaves.
_LITTER = re.compile(r"\.[\w-]{22,32}\.tmp|\.DS_Store|Thumbs\.db")


def protect_user_files(workspace: Workspace, stages: list[str]) -> None:
    """Call this before the folders of these stages are replaced."""
    refuse_foreign_files(workspace, stages)
    for path in find_damage(workspace, stages):
        keep_if_edited(workspace, path)


def built_stages(workspace: Workspace) -> list[str]:
    """The stages that have an output on disk, whether or not they are still declared."""
    folders = [*workspace.data.glob("*/keys.json")]
    folders += (path for stage in FOREACH_STAGES for path in workspace.output(stage).glob("*/keys.json"))
    return ["@".join(path.parent.relative_to(workspace.data).parts) for path in sorted(folders)]


def keep_if_edited(workspace: Workspace, changed: Path) -> None:
    """Save an output that differs from its manifest. A shard is not saved: a change to it is damage, not an edit."""
    if not fnmatchcase(changed.name, SHARD):
        kept = workspace.changed_outputs / fingerprint.of_file(changed)[:8] / changed.relative_to(workspace.data)
        link(changed, kept)
        print(f"The changed {changed.name} is kept as {kept.relative_to(workspace.home)}.")


def _folders_of(workspace: Workspace, stages: Iterable[str]) -> list[Path]:
    folders = list(map(workspace.output, stages))
    return [*folders, workspace.dataset] if workspace.output("pack") in folders else folders


def refuse_foreign_files(workspace: Workspace, stages: Iterable[str]) -> None:
    """Stop if a stage's folder holds a file that no build wrote, since the folder is about to be replaced."""
    folders = _folders_of(workspace, stages)
    if found := list(islice((path for folder in folders for path in _foreign_files(workspace, folder)), 11)):
        names = [str(path.relative_to(workspace.root)) for path in found[:10]] + ["and more"] * len(found[10:])
        problem = "No build wrote these files, and a build deletes their folders. Move them out, such as to data/mine:"
        raise BuildError("\n  ".join([problem, *names]))


def _foreign_files(workspace: Workspace, folder: Path) -> Iterator[Path]:
    try:
        listed = {"manifest.json", "keys.json", *promised_files(workspace, folder / "manifest.json")}
    except BuildError:
        listed = set()
    for name in _files_in(folder):
        if name in listed or fnmatchcase(name, SHARD) or _LITTER.fullmatch(name.rpartition("/")[2]):
            continue
        # With no manifest to go by, a file is ours if DVC stored it. A damaged manifest is kept by `discard`.
        path = folder / name
        if listed or not (name == "manifest.json" or (path.is_file() and workspace.cached(md5_of(path)).exists())):
            yield path


def _files_in(folder: Path) -> Iterator[str]:
    """Relative paths. Symbolic links are listed, and not followed."""
    if folder.is_file():
        yield "."
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name) if folder.is_dir() else []:
        if entry.is_dir(follow_symlinks=False):
            yield from (f"{entry.name}/{name}" for name in _files_in(Path(entry)))
        else:
            yield entry.name


def find_damage(workspace: Workspace, stages: Iterable[str]) -> Iterator[Path]:
    """The published files that differ from their manifests. Only files that changed since the last check are read."""
    for manifest in filter(Path.exists, (folder / "manifest.json" for folder in _folders_of(workspace, stages))):
        try:
            expected = promised_files(workspace, manifest)
        except DamagedManifestError:
            yield manifest
            continue
        present = [name for name in expected if (manifest.parent / name).exists()]
        for path in [manifest, *(manifest.parent / name for name in present if not fnmatchcase(name, SHARD))]:
            if path.stat().st_nlink > 1:  # DVC linked it to its cache, under another `cache.type`
                copy(path, path)
        memo = workspace.known_hashes / fingerprint.of_value(str(manifest.relative_to(workspace.root)))
        files = hash_files(manifest.parent, present, memo, linked=True)
        yield from (file.path for file in files if file.digest != expected[file.name])


class DamagedManifestError(BuildError):
    pass


def promised_files(workspace: Workspace, manifest: Path) -> dict[str, str]:
    """The digest of each file that a manifest lists."""
    with suppress(KeyError, TypeError, ValueError, AttributeError, NotADirectoryError, FileNotFoundError):
        stored = orjson.loads(manifest.read_bytes())
        if manifest == workspace.dataset_manifest:
            return {name: file["xxh128"] for name, file in stored["files"].items()}
        return {name: item.digest for name, item in Manifest.parse(stored, manifest.with_name).contents().items()}
    raise DamagedManifestError(f"{manifest} is missing or damaged. Run `dvc repro` to build it, or `dvc pull`.")
