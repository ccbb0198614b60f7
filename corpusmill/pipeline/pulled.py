"""Builds in a clone that has pulled a build, and has never had its raw files.

A plan then repeats the hashes that dvc.lock's build recorded for those files, so a stage that read them does not run.
`extract` must run, since its output is never pushed. It leaves an empty one, and `clean` restores the pulled text.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import orjson

from corpusmill.core.errors import BuildError
from corpusmill.core.files import copy, json_bytes, link, write_json
from corpusmill.pipeline.manifest import Manifest, read_manifest
from corpusmill.pipeline.outputs import SHARD, filling
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.plan import AbsentFiles, Listing, Plan
from corpusmill.pipeline.restoring import RecordedBuild

_NOT_IN_TEXT = ("domain", "priority", "reference")  # keys of a source that only later stages read
_PULL = "To build from a colleague's text without the raw data, first run `dvc pull --allow-missing`."


def recorded_listing(workspace: Workspace, stage: str, key: str, reference: str, error: BuildError) -> Listing:
    """Stands in for the files of parameter `key`, if the recorded build had the same value. Otherwise it raises."""
    recorded = RecordedBuild.read(workspace)
    locked = [one.get("params") for one in recorded.stages.values()]  # a plan has no absolute path
    if orjson.dumps(reference) not in orjson.dumps(locked, default=str):
        raise error
    if not (summary := _recorded_plan(recorded, stage, stage).get("files", {}).get(key)):
        raise BuildError(f"{error} {_PULL}")
    message = f"{error} Stage {stage} differs from the pulled build's, and so needs these files."
    return Listing(AbsentFiles(summary, message))


def with_pulled_text(workspace: Workspace, plans: Mapping[str, Plan]) -> dict[str, Plan]:
    """The plans to run. Without some source's files, all that shapes the text must be as in the pulled build."""
    readers = {name: plan for name, plan in plans.items() if name.startswith("extract@")}
    absent = [name.partition("@")[2] for name, plan in readers.items() if _source_of(plan).is_absent]
    if not absent:
        return dict(plans)
    missing = f"The raw files of {', '.join(absent)} are not here"
    # What `retention` depended on ties one text to the plans that made it, even if a later build stopped halfway.
    recorded = RecordedBuild.read(workspace, ["clean", "retention"])
    files, earlier = recorded.files(), _recorded_plan(recorded, "retention", "upstream")
    md5 = files.get(manifest := workspace.manifest("clean"))
    is_cached = all(workspace.cached(one).exists() for path, one in files.items() if path.parent == manifest.parent)
    if not (earlier and md5 and is_cached and md5 == _dependency(recorded, "retention", "data/clean/manifest.json")):
        raise BuildError(f"{missing}, and neither is a build that reached `retention`. {_PULL}")
    for name, plan in (readers | {"clean": plans["clean"]}).items():
        if change := _change(name, earlier.get(name), orjson.loads(json_bytes(plan.as_json()))):
            raise BuildError(
                f"{missing}, so the pulled text cannot be made again, and {change}. "
                "Undo that, or put the raw files where params.yaml says."
            )
    print(f"{missing}. Building from the text that was pulled.")
    return {name: replace(plan, pulled=md5) if name in (*readers, "clean") else plan for name, plan in plans.items()}


def _source_of(plan: Plan) -> Listing:
    return plan.pinned[plan.references[f"sources.{plan.node.name.partition('@')[2]}.path"]]


def _change(stage: str, then: dict[str, Any] | None, now: dict[str, Any]) -> str | None:
    if then is None:
        return f"the source {stage.partition('@')[2]} is new"
    old, new = (dict(_leaves(plan["parameters"])) for plan in (then, now))
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key) and not any(fnmatchcase(key, f"sources.*.{own}") for own in _NOT_IN_TEXT):
            return f"`{key}` has changed"
    for key in sorted(then["files"].keys() | now["files"].keys()):
        if then["files"].get(key) != now["files"].get(key):
            return f"the files of `{key}` have changed"
    return None if then["code"] == now["code"] else "another version of corpusmill or of a library is installed here"


def _leaves(values: dict[str, Any], above: str = "") -> list[tuple[str, Any]]:
    return [
        leaf
        for key, value in values.items()
        for leaf in (_leaves(value, f"{above}{key}.") if isinstance(value, dict) else [(above + key, value)])
    ]


def _dependency(recorded: RecordedBuild, stage: str, path: str) -> str | None:
    return next((one["md5"] for one in recorded.stages.get(stage, {}).get("deps", []) if one["path"] == path), None)


def _recorded_plan(recorded: RecordedBuild, stage: str, name: str) -> dict[str, Any]:
    """The file of data/plan that a stage depended on, from DVC's cache."""
    workspace = recorded.workspace
    with suppress(BuildError):
        if md5 := _dependency(recorded, stage, str(workspace.plan(name).relative_to(workspace.root))):
            return read_manifest(workspace.cached(md5))
    return {}


def publish_pulled(workspace: Workspace, plan: Plan, md5: str) -> None:
    """Runs in the place of `extract` or `clean`. `md5` is that of the pulled text's manifest."""
    name, output = plan.node.name, workspace.output(plan.node.name)
    with filling(workspace, output, name) as folder:
        if name == "clean":
            for path, own in RecordedBuild.read(workspace, [name]).files().items():
                (link if fnmatchcase(path.name, SHARD) else copy)(workspace.cached(own), folder / path.name)
            return
        source = name.partition("@")[2]
        read = read_manifest(workspace.cached(md5))["facts"]["sources"][source]
        if _source_of(plan).summary["digest"] != read["digest"]:
            raise BuildError(f"The source {source} was generated anew. To add its text, a build needs all raw files.")
        write_json(folder / workspace.task_keys(name).name, {})
        Manifest({}, {}, {"pulled": md5}).write(folder / workspace.manifest(name).name)
