"""Runs first, every time: refuses a bad config, repairs the store, and writes each stage's plan.

By now the launcher has checked params.yaml against the declarations in corpusmill/config.
"""

import os
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from corpusmill.config.editing import edit_params
from corpusmill.config.load import format_params, params_from
from corpusmill.config.presets import check_hydra_root
from corpusmill.core.errors import BuildError, require
from corpusmill.core.files import write_bytes, write_json
from corpusmill.pipeline.ahead import queue_stages
from corpusmill.pipeline.cluster import start_engine
from corpusmill.pipeline.compile_ahead import compile_ahead
from corpusmill.pipeline.ignoring import ignore_inputs, refuse_tracked_inputs, show_dvc_only_our_names
from corpusmill.pipeline.plan_cache import CachedPlan
from corpusmill.pipeline.planning import make_plan
from corpusmill.pipeline.pulled import with_pulled_text
from corpusmill.pipeline.repair import (
    discard,
    match_store,
    plan_files,
    prepare_dvc_cache,
    remove_old_outputs,
)
from corpusmill.pipeline.store import Store
from corpusmill.pipeline.user_files import find_damage, refuse_foreign_files
from corpusmill.plugins import plugin_of
from corpusmill.review.revisions import committed_file
from corpusmill.sources.kinds import check_readable

if TYPE_CHECKING:
    from corpusmill.config.model import Config
    from corpusmill.pipeline.graph import Node
    from corpusmill.pipeline.paths import Workspace


def run(workspace: "Workspace", config: "Config", graph: "dict[str, Node]") -> None:
    ignore_inputs(workspace, config)
    refuse_tracked_inputs(workspace, config)
    show_dvc_only_our_names(workspace, graph)
    prepare_dvc_cache(workspace)
    restore_comments(workspace)
    check_hydra_root(workspace.presets)
    if all(source.reference for source in config.sources.values()) and not (config.instruct or config.synthesis):
        raise BuildError("There is no source to build from. Declare one with `corpusmill add NAME PATH`.")
    compile_ahead()  # a clone has had no `init`
    workers = partial(start_engine, config.engine, workspace)
    plans = {name: make_plan(workspace, node, config, workers) for name, node in graph.items() if name != "preflight"}
    plans = with_pulled_text(workspace, plans)
    for name, source in config.sources.items():
        listing = plans[f"extract@{name}"].pinned[source.path]
        if not listing.is_absent and listing.files:  # generated ones may be yet to come
            check_readable(name, source, [file.name for file in listing.files])
    plugin = plugin_of("pack", config.pack, lambda reference: plans["pack"].pinned[reference].files)
    if config.pack.row or plugin:
        from corpusmill.dataset.packing.format import choose_format  # loads Polars

        choose_format(config.pack, plugin)
    for name, test in config.filter.metadata.items():
        if listed := test and [*(test.one_of or []), *(test.none_of or [])]:
            from corpusmill.prepare.privacy.fields import check_comparable  # loads Polars

            check_comparable(f"filter.metadata.{name}", list(map(str, listed)), config.redact)
    for name, proxy in config.proxies.items():
        proxy.check_tasks(f"proxies.{name}", config.evals)
        if not proxy.command:
            require(f"proxies.{name}", "torch", "torch")

    for folder in (*map(workspace.output, ("synthesize", "extract", "instruct")), workspace.reports / "proxy"):
        # Stages depend on these even if nothing writes there. DVC refuses a missing one and warns of an empty one.
        write_bytes(folder / ".gitignore", b"/.gitignore\n")
    refuse_foreign_files(workspace, plans)
    remove_old_outputs(workspace, plans)
    damaged = list(find_damage(workspace, plans))
    for path in damaged:
        print(f"{path.relative_to(workspace.root)} is damaged, and will be restored or built again.")
    store = Store.of(workspace, config.engine.store)
    discard(workspace, store, damaged)
    for name in match_store(workspace, store, plans):
        print(f"Shards of {name} are not in the store, and will be built again.")
    for path, content in plan_files(workspace, plans).items():
        write_json(path, content)
    for plan in plans.values():
        CachedPlan(plan, config.engine, bool(config.sources)).save(workspace)
    queue_stages(workspace, graph, is_local=not config.engine.scheduler)


def restore_comments(workspace: "Workspace") -> None:
    """`dvc exp run` has just written params.yaml without them. The commit that it started from still has them."""
    baseline = os.environ.get("DVC_EXP_BASELINE_REV")
    if baseline and b"#" in (committed := committed_file(workspace.root, baseline, workspace.params) or b""):
        values = params_from(written := workspace.params.read_bytes(), resolve=False)
        if written == format_params(values).encode():
            with suppress(BuildError):  # the experiment removed a key
                write_bytes(workspace.params, edit_params(committed, values))
