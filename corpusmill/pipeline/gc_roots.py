"""Records what each published manifest needs from the store, and finds the files that nothing needs.

The store and DVC's cache hold the same files by hard links, so neither `dvc gc` nor emptying the store frees any disk
by itself. Only files that our stages made are considered: a user's own DVC data is never touched.
"""

import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from corpusmill.core import fingerprint
from corpusmill.core.files import identity, md5_of, write_bytes, write_json
from corpusmill.pipeline.graph import LAUNCHER
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.store import Result, Store, digests_of


def claim(workspace: Workspace, store: Store, stage: str, manifest: Manifest) -> None:
    """Tell `gc` what a published manifest needs: its contents, and the results that the stage keeps for itself."""
    digests = [*digests_of(task_results(workspace, stage).values()), *(i.digest for i in manifest.contents().values())]
    store.claim(owner(workspace, store), md5_of(workspace.manifest(stage)), digests)


def owner(workspace: Workspace, store: Store) -> str:
    """The workspace's name in the store. A renamed folder keeps it; a copy gets another, with the same claims."""
    name = workspace.name
    if not store.is_shared:
        return name
    folder = workspace.name_file.parent.resolve()
    here = {"path": str(folder), "inode": folder.stat().st_ino}
    named_at = {}
    with suppress(FileNotFoundError, orjson.JSONDecodeError):
        named_at = orjson.loads(workspace.named_at.read_bytes())
    if named_at == here:
        return name
    if named_at.get("inode") != here["inode"] or Path(named_at["path"]).exists():  # a snapshot has the same inodes
        inherited = [path for path in store.claims() if path.parent.name == name]
        name = fingerprint.of_value([name, here])
        for path in inherited:
            store.claim(name, path.name, orjson.loads(path.read_bytes()))
        write_bytes(workspace.name_file, name.encode())
    write_json(workspace.named_at, here)
    return name


def task_results(workspace: Workspace, stage: str) -> dict[str, Result]:
    with suppress(FileNotFoundError, orjson.JSONDecodeError):
        return dict(orjson.loads(workspace.task_keys(stage).read_bytes()))
    return {}


def find_garbage(workspace: Workspace, store: Store, unwanted: Collection[str] = ()) -> list[Path]:
    """What other workspaces claim in a shared store stays, until they collect it themselves.

    The files with an MD5 in `unwanted` are garbage, whoever needs them.
    """
    name = owner(workspace, store)
    used = _used_by_dvc(workspace).difference(unwanted)
    claims = store.claims()
    ours = [claim for claim in claims if claim.parent.name == name or not store.is_shared]
    expired = {claim for claim in ours if claim.name not in used} | {one for one in claims if one.name in unwanted}
    needed = {digest for claim in set(claims) - expired for digest in orjson.loads(claim.read_bytes())}
    garbage = [*expired, *(path for path in store.objects() if path.name not in needed)]
    if workspace.dvc_cache.resolve().is_relative_to(workspace.root):  # elsewhere, other projects may need it
        garbage += map(workspace.cached, {*_made_by_our_stages(workspace), *_cached_links(workspace, garbage)} - used)
    garbage += store.temporary_files()
    # What killed builds left.
    garbage += [*workspace.scratch.rglob("*"), *workspace.unfinished.rglob("*"), *store.folder.glob("objects/*/.*.tmp")]
    return [path for path in garbage if path.is_file()]


def opened_repository(workspace: Workspace) -> Any:
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.ERROR)  # it warns of every stage that some commit had not built
    return Repo(str(workspace.root))


def _used_by_dvc(workspace: Workspace) -> set[str]:
    with opened_repository(workspace) as repo:
        used = repo.used_objs(all_commits=True, all_branches=True, all_tags=True, all_experiments=True, force=True)
    return {info.value for infos in used.values() for info in infos}


def run_cache(workspace: Workspace) -> Iterator[dict[str, Any]]:
    """Each stage that DVC ran here, as in dvc.lock, except those with a persistent output, such as paid replies."""
    import yaml

    return (yaml.load(entry.read_bytes(), yaml.CSafeLoader) for entry in workspace.dvc_cache.glob("runs/*/*/*"))


def _cached_links(workspace: Workspace, files: list[Path]) -> list[str]:
    """The MD5s under which DVC's cache links these files. If a build was stopped, DVC has no record of its shards."""
    wanted = set(map(identity, files))
    cached = workspace.dvc_cache.glob("files/md5/*/*")
    return [path.parent.name + path.name for path in cached if identity(path) in wanted]


def _made_by_our_stages(workspace: Workspace) -> Iterator[str]:
    for run in run_cache(workspace):
        for digest in (output["md5"] for output in run["outs"] if LAUNCHER in run["cmd"]):
            yield digest
            with suppress(FileNotFoundError):
                if digest.endswith(".dir"):
                    yield from (file["md5"] for file in orjson.loads(workspace.cached(digest).read_bytes()))
