"""Finds what no commit, experiment or current build needs, in the store and in DVC's cache.

The two hold the same files by hard links, so neither `dvc gc` nor emptying the store frees any disk by itself. Only
files that our stages made are considered: a user's own DVC data is never touched.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import orjson
import yaml

from corpusmill.build.files import identity
from corpusmill.build.graph import LAUNCHER
from corpusmill.build.paths import Workspace
from corpusmill.build.store import Store
from corpusmill.build.upkeep import task_results


def find_garbage(workspace: Workspace, stages: Iterable[str]) -> list[Path]:
    store, cache = Store(workspace.store), workspace.dvc_cache
    used = {path for path in (_cached(cache, digest) for digest in _used_by_dvc(workspace)) if path.exists()}
    needed = set(map(identity, [*used, *filter(Path.is_file, workspace.data.rglob("*"))]))
    for stage in stages:  # results that a stage keeps for itself, and does not publish
        digests = (
            d for result in task_results(workspace, stage).values() for parts in result.values() for d, _ in parts
        )
        needed.update(identity(path) for path in map(store.object, digests) if path.exists())
    candidates = {*store.objects(), *_made_by_our_stages(cache)}
    leftovers = (store.folder / "scratch").rglob("*")  # of builds that were killed
    return sorted({path for path in candidates if identity(path) not in needed} | set(filter(Path.is_file, leftovers)))


def _cached(cache: Path, digest: str) -> Path:
    return cache / "files" / "md5" / digest[:2] / digest[2:]


def _used_by_dvc(workspace: Workspace) -> set[str]:
    from dvc.repo import Repo

    with Repo(str(workspace.root)) as repo:
        used = repo.used_objs(all_commits=True, all_branches=True, all_tags=True, all_experiments=True, force=True)
    return {info.value for infos in used.values() for info in infos}


def _made_by_our_stages(cache: Path) -> Iterator[Path]:
    for entry in cache.glob("runs/*/*/*"):
        run = yaml.load(entry.read_bytes(), yaml.CSafeLoader)
        for output in run["outs"] if LAUNCHER in run["cmd"] else []:
            with suppress(FileNotFoundError):
                folder = _cached(cache, output["md5"])
                inside = orjson.loads(folder.read_bytes()) if folder.suffix == ".dir" else []
                yield from filter(Path.exists, [folder, *(_cached(cache, file["md5"]) for file in inside)])
