"""Caches the plan that `preflight` made for each stage, until a file behind it changes.

Otherwise each stage would load the config and parse its code again, which is about a quarter of its start-up time.
"""

import os
import pickle
import sysconfig
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from corpusmill.config.generation import synthesis_of
from corpusmill.core import fingerprint
from corpusmill.core.files import stamp, write_bytes
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.plan import Plan

if TYPE_CHECKING:
    from corpusmill.config.engine import Engine

_STARTED = time.time_ns()


@dataclass(frozen=True)
class CachedPlan:
    plan: Plan
    engine: "Engine"
    has_sources: bool

    def save(self, workspace: Workspace) -> None:
        plan, path = self.plan, workspace.cached_plan(self.plan.node.name)
        if any(map(synthesis_of, plan.references.values())):  # those files are yet to be written
            path.unlink(missing_ok=True)
            return
        code = list(map(str, plan.code_files))
        # Two pickles: the first tells whether the code has changed, in which case the second may not load.
        parts = (code, _code_state(workspace, plan.node.name, code)), (self, _files_state(plan))
        write_bytes(path, b"".join(map(pickle.dumps, parts)))


def load_plan(workspace: Workspace, stage: str) -> CachedPlan | None:
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError), workspace.cached_plan(stage).open("rb") as file:
        code, state = pickle.load(file)
        if state == _code_state(workspace, stage, code):
            cached, state = pickle.load(file)
            return cached if state == _files_state(cached.plan) else None
    return None


def _code_state(workspace: Workspace, stage: str, code: list[str]) -> str:
    libraries = sysconfig.get_path("purelib")  # an install changes this folder
    paths: list[str | Path] = [workspace.params, workspace.graph, workspace.script(stage), __file__, libraries, *code]
    return fingerprint.of_value([str(workspace.root), str(workspace.home), _state_of(paths)])


def _files_state(plan: Plan) -> str:
    files = (file for listing in plan.pinned.values() if not listing.is_absent for file in listing.files)
    return _state_of(file.path for file in files if not getattr(file, "error", None))


def _state_of(paths: Iterable[str | Path]) -> str:
    digest = xxhash.xxh3_128()
    for path in paths:
        with suppress(FileNotFoundError):
            status = os.stat(path)  # noqa: PTH116
            # A file that changed while `preflight` ran may have been read before that. Treat the plan as stale.
            digest.update(f"{stamp(status)} {status.st_ctime_ns >= _STARTED}".encode())
    return digest.hexdigest()
