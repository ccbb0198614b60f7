"""The stages that dvc.yaml declares, each with the parameters and files that it may read."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import yaml

from corpusmill.build.paths import Workspace

if TYPE_CHECKING:
    from corpusmill.config.model import Config

LAUNCHER = "corpusmill.run"


@dataclass(frozen=True)
class Node:
    name: str
    parameters: tuple[str, ...]
    dependencies: tuple[str, ...]


def read_graph(workspace: Workspace, config: "Config") -> dict[str, Node]:
    """Our stages by name. A user's own stages that do not go through the launcher are DVC's business alone."""
    nodes = []
    for name, body in yaml.load(workspace.graph.read_bytes(), yaml.CSafeLoader)["stages"].items():
        declared = body.get("do", body)
        if LAUNCHER not in declared["cmd"]:
            continue
        for key in getattr(config, body["foreach"].strip("${}")) if "foreach" in body else [""]:
            parameters, dependencies = (
                tuple(item.replace("${key}", key) for item in declared.get(part, [])) for part in ("params", "deps")
            )
            nodes.append(Node(f"{name}@{key}" if key else name, parameters, dependencies))
    return {node.name: node for node in nodes}
