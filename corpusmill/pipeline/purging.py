"""Finds what still holds a text that was taken down, in DVC's cache and remotes, and removes it.

Tables of text are searched. Token files and reports cannot be, so they go if they were made from a table that holds
the text, as the dvc.lock of any commit or experiment, or DVC's run cache, tells. A file that a clean build needs stays.
"""

import io
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import orjson
import polars as pl
import yaml

from corpusmill.core.errors import BuildError
from corpusmill.pipeline.gc_roots import opened_repository, run_cache
from corpusmill.pipeline.graph import LAUNCHER
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.store import Store
from corpusmill.sources.takedowns import Takedowns

_CLEAN, _EXTRACT, _REPLIES = "data/clean", "data/extract/", "data/replies/"
_WITHOUT_DOCUMENTS = ("data/plan", "data/instruct/", "data/proxy/", "reports/")
_SEARCHED = ("records", "texts", "catalog")


@dataclass(frozen=True)
class Run:
    """One stage as DVC recorded it, with the MD5 of each input and output."""

    is_ours: bool
    inputs: frozenset[str]
    outputs: frozenset[tuple[str, str]]  # path and MD5

    @classmethod
    def parse(cls, stage: Mapping[str, Any]) -> Self:
        inputs, outputs = ([one for one in stage.get(part, []) if "md5" in one] for part in ("deps", "outs"))
        paths = frozenset((output["path"], output["md5"]) for output in outputs)
        return cls(LAUNCHER in stage.get("cmd", ""), frozenset(one["md5"] for one in inputs), paths)


def runs_of(lock: bytes) -> frozenset[Run]:
    with suppress(yaml.YAMLError):  # a commit with the marks of a failed merge
        return frozenset(map(Run.parse, (yaml.load(lock, yaml.CSafeLoader) or {}).get("stages", {}).values()))
    return frozenset()


class Objects:
    """DVC's cache and every remote that the workspace names, as places of files by their MD5."""

    def __init__(self, repository: Any) -> None:
        self.places = {"DVC's cache": repository.cache.local}
        for name in repository.config["remote"]:
            self.places[f"the remote {name}"] = repository.cloud.get_remote_odb(name)
        self.held = {name: set(place.all()) for name, place in self.places.items()}
        self.listing = cache(self._listing)

    @classmethod
    @contextmanager
    def of(cls, workspace: Workspace) -> Iterator[Self]:
        from dvc.exceptions import DvcException

        try:
            with opened_repository(workspace) as repository:
                yield cls(repository)
        except (DvcException, OSError) as error:
            raise BuildError(f"The purge is not complete: {error}. Run it again when that is mended.") from None

    def read(self, md5: str) -> bytes | None:
        for name, place in self.places.items():
            if md5 in self.held[name]:
                return bytes(place.fs.read_bytes(place.oid_to_path(md5)))
        return None

    def _listing(self, md5: str) -> dict[str, str]:
        """The MD5 of each file of a folder. It is empty for a file, and for a folder that no place has."""
        content = self.read(md5) if md5.endswith(".dir") else None
        return {file["relpath"]: file["md5"] for file in orjson.loads(content or b"[]") if "md5" in file}

    def within(self, md5s: Iterable[str]) -> set[str]:
        return {part for md5 in md5s for part in (md5, *self.listing(md5).values())}

    def folders(self) -> set[str]:
        return {md5 for held in self.held.values() for md5 in held if md5.endswith(".dir")}

    def remove(self, md5s: Collection[str]) -> None:
        """Listings go last, so that a purge that is stopped can find its files again."""
        for are_listings in (False, True):
            for name, place in self.places.items():
                found = [md5 for md5 in md5s if md5 in self.held[name] and md5.endswith(".dir") == are_listings]
                if found:
                    place.fs.remove([place.oid_to_path(md5) for md5 in found])


@dataclass(frozen=True)
class Purge:
    files: set[str]  # by MD5
    builds: list[str]  # those of `locks` that held the text
    own_outputs: list[str]  # made from it by the user's own stages, which we leave alone
    strangers: int  # builds in a remote that hold it, and that no lock here records


def plan_purge(
    objects: Objects,
    workspace: Workspace,
    store: Store,
    locks: Mapping[str, frozenset[Run]],
    takedowns: Takedowns,
    ids: Collection[str],
) -> Purge:
    """`locks` has the build of each commit. The workspace's own was made with `takedowns`, and dropped the `ids`."""
    current = runs_of(workspace.lock.read_bytes())
    runs = {*current, *map(Run.parse, run_cache(workspace))}.union(*locks.values())
    outputs = {output for run in runs if run.is_ours for output in run.outputs}
    clean = objects.within(md5 for run in current for path, md5 in run.outputs if path == _CLEAN or _EXTRACT in path)
    holds = _searcher(objects, store, takedowns, clean)

    # A build whose text is nowhere to be had may still have its token files.
    held = {md5 for path, md5 in outputs if path == _CLEAN and holds(md5) is not False and md5 not in clean}
    made, from_them = _made_from(objects, runs, held)
    if any(run.is_ours for run in current & from_them):
        raise BuildError("A part of the workspace's build was made before the takedown. Run `dvc repro` first.")
    tainted = {name for name, lock in locks.items() if any(md5 in made for run in lock for _, md5 in run.outputs)}

    suspects = {md5 for path, md5 in outputs if path.startswith(_EXTRACT) and holds(md5)}
    for run in from_them.union(*(locks[name] for name in tainted)):  # a lock adds models and rephrased text
        spared = (*_WITHOUT_DOCUMENTS, _EXTRACT, _REPLIES)
        suspects |= {md5 for path, md5 in run.outputs if run.is_ours and not path.startswith(spared)}
    needed = current.union(*(lock for name, lock in locks.items() if name not in tainted))
    files = objects.within(suspects | held) - objects.within(md5 for run in needed for _, md5 in run.outputs)
    for md5 in objects.within(md5 for path, md5 in outputs if path.startswith(_REPLIES)):
        with suppress(pl.exceptions.PolarsError):  # a listing, a note, or replies that name no documents
            if pl.read_parquet(io.BytesIO(objects.read(md5) or b""), columns=["document"])["document"].is_in(ids).any():
                files.add(md5)

    strangers = [md5 for md5 in objects.folders() - {md5 for _, md5 in outputs} if holds(md5)]
    # DVC takes a listing in a remote as proof that its files are there.
    files |= {md5 for md5 in objects.folders() if not files.isdisjoint(objects.listing(md5).values())}
    own = sorted({path for run in from_them if not run.is_ours for path, _ in run.outputs})
    return Purge(files, [name for name in locks if name in tainted], own, len(strangers))


def _made_from(objects: Objects, runs: Collection[Run], outputs: set[str]) -> tuple[set[str], set[Run]]:
    """These outputs with all that were made from them, and the runs that made those."""
    found: set[Run] = set()
    outputs = set(outputs)
    while True:
        marks = outputs | {objects.listing(md5).get("manifest.json") for md5 in outputs}
        if not (new := {run for run in runs if run not in found and not marks.isdisjoint(run.inputs)}):
            return outputs, found
        found |= new
        # Any other output may be the same in a clean build, as an empty table of hits is.
        outputs |= {md5 for run in new for path, md5 in run.outputs if path == "data/dataset"}


def _searcher(objects: Objects, store: Store, takedowns: Takedowns, clean: set[str]) -> Callable[[str], bool | None]:
    """Tells whether an output's tables hold a listed record, or None if some of them are nowhere to be had."""

    @cache
    def in_shard(md5: str | None, digest: str) -> bool | None:
        if md5 in clean:
            return False
        stored: Path = store.object(digest)
        if not (content := stored.read_bytes() if stored.exists() else md5 and objects.read(md5)):
            return None
        rows = pl.read_parquet(content)
        rows = rows.filter(pl.col("error").is_null()) if "error" in rows else rows
        return ("url" in rows and takedowns.lists_address(rows).any()) or (
            "text" in rows and takedowns.lists_text(rows["text"])[1].any()
        )

    def holds(output: str) -> bool | None:
        files = objects.listing(output)
        if not (content := objects.read(files.get("manifest.json", ""))):
            return None
        with suppress(orjson.JSONDecodeError, KeyError, TypeError, AttributeError):  # then it is not one of ours
            tables = orjson.loads(content)["tables"]
            digests = [shard["digest"] for name in _SEARCHED for shard in tables.get(name, [])]
            answers = set()
            for digest in digests:
                if answer := in_shard(files.get(f"{digest}.parquet"), digest):
                    return True
                answers.add(answer)
            return None if None in answers else False
        return False

    return holds
