"""Runs one stage from its plan."""

import ctypes
import gc
import os
import py_compile
import runpy
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib.util import cache_from_source
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import orjson

from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.files import json_bytes, write_json
from corpusmill.pipeline.ahead import run_with_later_stages
from corpusmill.pipeline.cluster import start_engine
from corpusmill.pipeline.graph import Node, read_graph
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.plan import Plan
from corpusmill.pipeline.plan_cache import CachedPlan, load_plan
from corpusmill.pipeline.stage import Stage
from corpusmill.pipeline.store import Store
from corpusmill.pipeline.version import require_this_release

if TYPE_CHECKING:
    from corpusmill.config.model import Config

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class _DeclaredSections:
    """The config as one stage may see it. Reading any other section would be a change that DVC does not track."""

    def __init__(self, plan: Plan) -> None:
        self._stage = plan.node.name
        for key, value in plan.parameters.items():
            section, _, name = key.partition(".")
            setattr(self, section, {name: value} if name else value)

    def __getattr__(self, section: str) -> Any:
        raise BuildError(f"Stage {self._stage} reads `{section}`, which dvc.yaml does not list for it.")


def run_stage(name: str) -> None:
    workspace = Workspace.of_running_stage()
    if name == "preflight":
        require_this_release(workspace.root)
        runpy.run_path(str(workspace.script(name)))["run"](workspace, *_load(workspace))
        return
    run_with_later_stages(workspace, name, partial(_prepared, workspace))


def _prepared(workspace: Workspace, name: str) -> Callable[[Workspace], None]:
    """Imports the stage. The result runs it, with its outputs in the workspace that it is given."""
    cached = load_plan(workspace, name) or _plan_afresh(workspace, name)
    plan = cached.plan
    is_idle = not cached.has_sources and "@" not in name
    if is_idle and name != "report":  # which shows instruction sets too
        return partial(_publish_nothing, node=plan.node)
    if pulled := _checked_plan(workspace, plan).get("pulled"):
        from corpusmill.pipeline.pulled import publish_pulled

        return lambda place: publish_pulled(place, plan, pulled)
    for file in plan.own_code:  # Python's own test of its bytecode misses an edit of equal size within one second
        if Path(cache_from_source(str(file.path))).exists():
            py_compile.compile(str(file.path), quiet=2, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)
    script = runpy.run_path(str(workspace.script(name)))
    gc.freeze()  # the garbage collector then skips what was imported, here and in the workers

    def run(place: Workspace) -> None:
        if is_idle:
            _publish_nothing(place, plan.node)
        gc.set_threshold(50_000)  # by default it would scan a task's rows after every 700 allocations
        gc.enable()
        with closing(start_engine(cached.engine, workspace, plan)) as engine:
            store = Store.of(workspace, cached.engine.store, check=False)
            with store.in_use():
                script["run"](Stage(place, plan, cast("Config", _DeclaredSections(plan)), engine, store))

    return run


def _load(workspace: Workspace) -> "tuple[Config, dict[str, Node]]":
    from corpusmill.config.load import load_config

    config = load_config(workspace.params)
    return config, read_graph(workspace, config)


def _plan_afresh(workspace: Workspace, name: str) -> CachedPlan:
    from corpusmill.pipeline.planning import make_plan

    config, graph = _load(workspace)
    if name not in graph:
        raise BuildError(f"dvc.yaml has no stage '{name}'. {suggest(name, graph)}")
    return CachedPlan(make_plan(workspace, graph[name], config), config.engine, bool(config.sources))


def _publish_nothing(workspace: Workspace, node: Node) -> None:
    """DVC has no conditional stage, so with instruction data alone the pretraining stages leave empty outputs."""
    for folder in node.outputs:
        Manifest({}, {}, {}).write(workspace.outputs / folder / "manifest.json")
    for file in node.metrics:
        write_json(workspace.outputs / file, [])


def _checked_plan(workspace: Workspace, plan: Plan) -> dict[str, Any]:
    """DVC files a result under the plan on disk, so that must describe the run."""
    path = workspace.plan(plan.node.name)
    written = orjson.loads(path.read_bytes()) if path.exists() else {}
    if (written.get("code"), written.get("files")) != (plan.code, plan.file_summaries):
        raise BuildError(f"The code or files of stage {plan.node.name} changed after `preflight`. Run `dvc repro`.")
    # A parameter has changed if `preflight` was skipped, as by `dvc repro --downstream`, or after an edit mid-build.
    if "DVC_STAGE" in os.environ and json_bytes(current := written | dict(plan.as_json())) != json_bytes(written):
        write_json(path, current)
    return written


def keep_freed_memory() -> None:
    """Both allocators would hand each shard's buffers back to the system at once, and fault them in again."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "oversize_threshold:0,dirty_decay_ms:10000")  # Polars' own
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # glibc's
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
