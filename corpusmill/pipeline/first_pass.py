"""Builds the documents that a prompt reads. The real build shares its store, and so repeats no work on text."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.pipeline.manifest import read_manifest
from corpusmill.pipeline.plan import FirstPass
from corpusmill.pipeline.stage import Stage
from corpusmill.pipeline.temporary import run_stage_in, temporary_workspace


@contextmanager
def built(stage: Stage, first_pass: FirstPass) -> Iterator[Path]:
    """A workspace that is built as far as `retention`, and is deleted when the block ends."""
    print(f"{stage.name}: building the documents that it reads", flush=True)
    with stage.scratch() as folder:
        workspace = temporary_workspace(stage.workspace, folder, first_pass.params, first_pass.own_code)

        def run(name: str) -> None:
            # Progress and errors are on stderr. Of the summaries, only a cost must be seen before the real build.
            if run_stage_in(workspace, name, stdout=None if "synthesize@" in name else subprocess.DEVNULL).returncode:
                raise BuildError(f"Stage {name} failed, while building the documents that {stage.name} reads.")

        run("preflight")
        if fingerprint.of_value([read_manifest(workspace.plan(one)) for one in first_pass.stages]) != first_pass.digest:
            raise BuildError(f"The code or files that {stage.name} reads changed after `preflight`. Run `dvc repro`.")
        for name in first_pass.stages:
            run(name)
        yield folder
