"""Restores the build that dvc.lock records from DVC's cache, and tells whether building again would give its bytes."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import orjson
import yaml

from corpusmill.core.files import copy, json_bytes, md5_of
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.plan import Plan
from corpusmill.pipeline.repair import plan_files


@dataclass(frozen=True)
class RecordedBuild:
    workspace: Workspace
    stages: dict[str, Any]  # as in dvc.lock

    @classmethod
    def read(cls, workspace: Workspace, stages: Iterable[str] | None = None) -> Self:
        lock = yaml.load(workspace.lock.read_bytes(), yaml.CSafeLoader) if workspace.lock.exists() else {}
        locked = lock.get("stages", {})
        names = locked if stages is None else stages
        return cls(workspace, {name: locked[name] for name in names if name in locked and name != "preflight"})

    def files(self) -> dict[Path, str]:
        """The MD5 of each file of each output folder whose listing is in the cache."""
        found: dict[Path, str] = {}
        for output in (output for stage in self.stages.values() for output in stage.get("outs", [])):
            if (md5 := output.get("md5", "")).endswith(".dir"):
                with suppress(FileNotFoundError, orjson.JSONDecodeError):
                    listing = orjson.loads(self.workspace.cached(md5).read_bytes())
                    found |= {self.workspace.root / output["path"] / file["relpath"]: file["md5"] for file in listing}
        return found

    def changes(self, plans: Mapping[str, Plan]) -> Iterator[str]:
        """The files that `dvc repro` would find changed since the recorded build."""
        now = {path: json_bytes(plan) for path, plan in plan_files(self.workspace, plans).items()}
        then = [
            (self.workspace.root / file["path"], file["md5"])
            for stage in self.stages.values()
            for file in stage.get("deps", [])
            if not file["md5"].endswith(".dir")
        ]
        recorded = {path for path, _ in then}
        for path in now.keys() - recorded:  # dvc.lock is lost, or a stage is new
            then.append((path, md5_of(path) if path.exists() else ""))
        for path, md5 in then:
            content = now.get(path) or (path.exists() and path.read_bytes())
            if content and hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
                yield str(path.relative_to(self.workspace.root))


def restore(source: Path, target: Path, md5: str) -> bool:
    """Copy a file if it exists and has this MD5."""
    if is_intact := source.exists() and md5_of(source) == md5:
        copy(source, target)
    return is_intact


def run_dvc(workspace: Workspace, *arguments: str) -> bool:
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    command = [sys.executable, "-P", "-m", "dvc", *arguments]
    return subprocess.run(command, cwd=workspace.root, env=environment).returncode == 0
