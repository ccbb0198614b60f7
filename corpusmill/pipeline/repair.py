"""Repairs the store and the stages' folders before a build."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import orjson

from corpusmill.core import fingerprint
from corpusmill.core.files import copy, is_local, link, md5_of, write_bytes
from corpusmill.core.shards import Shard
from corpusmill.pipeline.gc_roots import claim, task_results
from corpusmill.pipeline.graph import ancestors
from corpusmill.pipeline.manifest import Manifest, read_manifest
from corpusmill.pipeline.outputs import FOREACH_STAGES, link_into_cache
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.plan import Plan
from corpusmill.pipeline.store import Store
from corpusmill.pipeline.user_files import DamagedManifestError, keep_if_edited, promised_files

# DVC clones or copies what it stores and checks out. It also accepts a hard link that we made, as for shards.
CACHE_TYPE = "reflink,copy,hardlink"


def plan_files(workspace: Workspace, plans: Mapping[str, Plan]) -> dict[Path, object]:
    """What `preflight` writes. `upstream` has the plans behind the verdicts, so `diff` can explain a change."""
    written = {name: plan.as_json() for name, plan in plans.items()}
    earlier = ancestors({name: plan.node for name, plan in plans.items()}, "retention")
    upstream = {name: plan for name, plan in written.items() if name in earlier}
    # The mark makes these stages run when the raw files arrive. It is not upstream, since it changes no result.
    marked = {name: {**written[name], "pulled": plan.pulled} for name, plan in plans.items() if plan.pulled}
    return {workspace.plan(name): plan for name, plan in {**written, **marked, "upstream": upstream}.items()}


def discard(workspace: Workspace, store: Store, damaged: list[Path]) -> None:
    """Remove files, and the damaged files that they came from: DVC trusts its cache, and would restore the damage."""
    if sizes := {path.stat().st_size for path in filter(is_local, damaged)}:
        for path in filter(is_local, store.objects()):
            if path.stat().st_size in sizes and fingerprint.of_file(path) != path.name:
                path.unlink()
        for path in workspace.dvc_cache.glob("files/md5/*/*"):
            if not path.suffix and path.stat().st_size in sizes and md5_of(path) != path.parent.name + path.name:
                path.unlink()
    for path in damaged:
        if is_local(path) and path.is_relative_to(workspace.data) and path.exists():
            keep_if_edited(workspace, path)
        path.unlink(missing_ok=True)


def match_store(workspace: Workspace, store: Store, stages: Iterable[str]) -> Iterator[str]:
    """Add pulled shards to the store, and yield the stages that must run because their shards are gone.

    DVC deletes a stage's folder before running it, so the next change would otherwise compute every shard again.
    """
    stored = {path.name for path in store.objects()}
    for stage in stages:
        if not (path := workspace.manifest(stage)).exists():
            continue
        manifest = Manifest.parse(read_manifest(path), path.with_name)
        lacking = [item for item in manifest.contents().values() if item.digest not in stored]
        if not all(item.path.exists() for item in lacking):
            workspace.cached(md5_of(path)).unlink(missing_ok=True)
            _remove_output(workspace, path.parent)
            yield stage
            continue
        if not store.is_shared:
            link_into_cache(workspace, (item.path for item in lacking if isinstance(item, Shard)))
        for item in lacking:
            (link if isinstance(item, Shard) else copy)(item.path, store.object(item.digest))
            stored.add(item.digest)
        for key, result in task_results(workspace, stage).items() if lacking else []:
            store.remember(key, result)
        if lacking or store.is_shared:  # so that `gc` also keeps what a clone pulled
            claim(workspace, store, stage, manifest)
        if not store.is_shared:
            link_into_cache(workspace, (store.object(item.digest) for item in lacking))
            _link_shards(store, (item for item in manifest.contents().values() if isinstance(item, Shard)))


def _link_shards(store: Store, shards: Iterable[Shard]) -> None:
    """Free the copies that DVC made when it checked them out."""
    for shard in shards:
        with suppress(FileNotFoundError):
            if (own := shard.path.stat()).st_nlink == 1:
                status = (stored := store.object(shard.digest)).stat()
                if status.st_nlink > 1 and status.st_dev == own.st_dev and fingerprint.of_file(stored) == shard.digest:
                    link(stored, shard.path)


def prepare_dvc_cache(workspace: Workspace) -> None:
    """Under `hardlink,copy`, a write to the dataset would change the file in the cache too."""
    if workspace.dvc_config.exists():  # the trial of `estimate` runs without DVC
        if (safe := re.sub(rb"hardlink, ?copy", CACHE_TYPE.encode(), now := workspace.dvc_config.read_bytes())) != now:
            write_bytes(workspace.dvc_config, safe)
        write_bytes(workspace.dvc_cache_note, os.fsencode(workspace.dvc_cache))


def damaged_locks(workspace: Workspace) -> Iterator[Path]:
    """DVC writes its two lock files in place, so a kill or a full disk can truncate them. It can recreate both."""
    from dvc.exceptions import DvcException
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA
    from dvc.utils import strictyaml

    readers: dict[Path, Callable[[Path], object]] = {
        workspace.lock: lambda path: strictyaml.load(str(path), COMPILED_LOCKFILE_SCHEMA),
        workspace.dvc_rwlock: lambda path: orjson.loads(path.read_bytes()),
    }
    for path in filter(Path.exists, readers):
        try:
            readers[path](path)
        except (DvcException, ValueError):
            yield path


def remove_old_outputs(workspace: Workspace, stages: Iterable[str]) -> None:
    """DVC leaves on disk the output of a source or set that was removed. Paid replies lie elsewhere, and stay."""
    current = set(map(workspace.output, stages := list(stages)))
    for stage in FOREACH_STAGES:
        for folder in {path.parent for path in workspace.output(stage).glob("*/manifest.json")} - current:
            with suppress(DamagedManifestError):  # then the folder is someone else's
                _remove_output(workspace, folder)
    for path in set(workspace.plans.glob("*@*.json")) - set(map(workspace.plan, stages)):
        path.unlink()


def _remove_output(workspace: Workspace, folder: Path) -> None:
    """Removes only the files that its manifest lists."""
    for name in [*promised_files(workspace, folder / "manifest.json"), "keys.json", "manifest.json"]:
        (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
