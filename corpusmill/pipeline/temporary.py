"""Runs the real stages, without DVC, in a temporary workspace that reads the raw data of another."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from corpusmill.config.load import format_params
from corpusmill.core.files import copy
from corpusmill.pipeline.graph import LAUNCHER
from corpusmill.pipeline.paths import Workspace


def temporary_workspace(real: Workspace, folder: Path, params: dict[str, Any], code: Iterable[Path] = ()) -> Workspace:
    """Like the checkout of a queued experiment. `code` is the user's files that their stages and plugins import."""
    shutil.copy(real.graph, folder)
    for kept in filter(Path.is_dir, (real.presets, real.own_stages, real.pin("any").parent)):
        shutil.copytree(kept, folder / kept.name)
    for path in code:
        if path.is_relative_to(real.root):
            copy(path, folder / path.relative_to(real.root))
    workspace = Workspace(folder, real.home)
    workspace.params.write_text(format_params(params), encoding="utf-8")
    return workspace


def run_stage_in(workspace: Workspace, stage: str, **streams: Any) -> "subprocess.CompletedProcess[str]":
    environment = os.environ | {"DVC_ROOT": str(workspace.home)}
    environment.pop("DVC_EXP_BASELINE_REV", None)  # these parameters are not the experiment's
    command = [sys.executable, "-m", LAUNCHER, stage]
    return subprocess.run(command, cwd=workspace.root, env=environment, text=True, check=False, **streams)
