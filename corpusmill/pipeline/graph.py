"""The stages that dvc.yaml declares, each with the parameters and files that it may read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from corpusmill.pipeline.paths import Workspace

if TYPE_CHECKING:
    from corpusmill.config.model import Config

LAUNCHER = "corpusmill.run"


@dataclass(frozen=True)
class Node:
    name: str
    parameters: tuple[str, ...]
    dependencies: tuple[str, ...]
    outputs: tuple[str, ...]
    metrics: tuple[str, ...]
    is_pushed: bool = True
    is_frozen: bool = False


def read_graph(workspace: Workspace, config: "Config") -> dict[str, Node]:
    """Our stages by name. A user's own stages that do not go through the launcher are DVC's business alone."""
    import yaml

    nodes = []
    for name, body in yaml.load(workspace.graph.read_bytes(), yaml.CSafeLoader)["stages"].items():
        declared = body.get("do", body)
        if LAUNCHER not in declared["cmd"]:
            continue
        for key in getattr(config, body["foreach"].strip("${}")) if "foreach" in body else [""]:
            listed = (_paths(declared.get(part, []), key) for part in ("params", "deps", "outs", "metrics"))
            parameters, dependencies, outputs, metrics = listed
            if isinstance(meta := declared.get("meta"), dict):  # DVC allows any value there
                parameters += _paths(meta.get("reads", []), key)
            is_pushed = any(map(_is_pushed, declared.get("outs", [])))
            whole_name, is_frozen = f"{name}@{key}" if key else name, bool(declared.get("frozen"))
            nodes.append(Node(whole_name, parameters, dependencies, outputs, metrics, is_pushed, is_frozen))
    return {node.name: node for node in nodes}


def ancestors(graph: Mapping[str, Node], stage: str) -> set[str]:
    """The stages whose outputs this one depends on, directly or not."""
    found: set[str] = set()
    waiting = [stage] if stage in graph else []
    while waiting:
        needed = [f"{path}/" for path in graph[waiting.pop()].dependencies]
        for name, node in graph.items():
            made = [f"{path}/" for path in (*node.outputs, *node.metrics)]
            if name not in found and any(a.startswith(b) or b.startswith(a) for a in needed for b in made):
                found.add(name)
                waiting.append(name)
    return found


def _is_pushed(output: str | dict[str, dict[str, object]]) -> bool:
    return isinstance(output, str) or all(options.get("push", True) for options in output.values())


def _paths(items: list[str | dict[str, object]], key: str) -> tuple[str, ...]:
    """An item is a path, or a map from one to its options."""
    return tuple((item if isinstance(item, str) else next(iter(item))).replace("${key}", key) for item in items)
