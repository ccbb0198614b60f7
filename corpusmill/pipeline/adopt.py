"""Puts the outputs of a stage that was run ahead (see ahead.py) in their place.

This is all that most stages of a small build do in their own process, so it imports nothing that takes time.
"""
# ruff: noqa: PTH103, PTH105, PTH107, PTH112, PTH113, PTH120, PTH123

import marshal
import os
import sys

FOLDER = "data/.unfinished/ahead"  # in the workspace, which is the current folder of every stage
PARAMS = "params.yaml"


def record_of(stage: str) -> str:
    return f"{FOLDER}/{stage}.done"


def inputs_of(root: str, dependencies: "tuple[str, ...]") -> dict[str, bytes]:
    """The content of each file. For a folder, its manifests and metrics, which name all that it holds."""
    found = {}
    for dependency in dependencies:
        names = [dependency] if os.path.isfile(f"{root}/{dependency}") else []
        for folder, _, files in os.walk(f"{root}/{dependency}", followlinks=True):
            names += (f"{os.path.relpath(folder, root)}/{name}" for name in files if name.endswith(".json"))
        for name in names:
            with open(f"{root}/{name}", "rb") as file:
                found[name] = file.read()
    return found


def adopt(stage: str) -> bool:
    """False unless the stage was run ahead in this build, on the very inputs that it has now."""
    try:
        with open(record_of(stage), "rb") as file:
            dvc, dependencies, inputs, outputs, printed = marshal.load(file)
    except (FileNotFoundError, NotADirectoryError):
        return False
    os.remove(record_of(stage))
    if not os.path.isdir(f"/proc/{dvc}") or inputs_of(".", (*dependencies, PARAMS)) != inputs:
        return False
    # DVC has removed the old outputs. If it left one, that holds a file of the user's, which the stage must refuse.
    if any(map(os.path.isdir, outputs)):
        return False
    for output in outputs:
        os.makedirs(os.path.dirname(output), exist_ok=True)
        try:
            os.replace(f"{FOLDER}/{output}", output)
        except OSError:  # data/ may be on another disk than reports/
            return False
    sys.stdout.buffer.write(printed)
    return True
