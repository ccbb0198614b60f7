"""A seeded history of edits, faults and upkeep. Each build gives a clean build's bytes or an error."""

import json
import os
import random
import shutil
import signal
import subprocess

import pytest

from tests import prose
from tests.pipeline.outputs import clone, outputs
from tests.workspace import Workspace

# Runs in every Python that the build starts, and strikes once, when the chosen stage opens a file.
FAULT = """
import json, os, random, signal, sys
from pathlib import Path

kind, stage, skip, marker = json.loads(os.environ["FAULT"])

def strike(event, details):
    global skip
    if event != "open" or isinstance(details[0], int | bytes) or details[0] == marker:
        return
    if os.environ["DVC_STAGE"] != stage:  # it changes in the fork of a stage that runs ahead
        return
    path, writes = Path(details[0]), details[2] & (os.O_WRONLY | os.O_RDWR)
    is_moment = {
        "kill": writes and path.suffix == ".tmp",
        "cut raw file": path.name == "a.jsonl",
        "lose scratch": "scratch" in path.parts and not writes and path.is_file(),
    }
    if not is_moment[kind] or (skip := skip - 1) >= 0 or os.path.exists(marker):
        return
    open(marker, "w").close()
    if kind == "kill":
        os.killpg(0, signal.SIGKILL)
    elif kind == "cut raw file":
        os.truncate(path, path.stat().st_size // 2)
    else:
        piles = sorted(path.parent.glob("[!.]*"))
        os.unlink(max(piles, key=os.path.getsize) if piles else path)

if "DVC_STAGE" in os.environ:
    sys.addaudithook(strike)
"""
# In the order in which they run, so that one build after another meets its fault.
STAGES = ["extract@web", "clean", "tokenize", "filter", "dedup", "retention", "audit", "mix", "pack"]
SPILLING = ["clean", "dedup", "audit", "mix", "pack"]


def build_with(fault, workspace, folder):
    """Builds up to the fault's stage, and says whether the fault struck. A wrong result would stay in the cache."""
    marker, raw = folder / "struck", workspace.root / "raw/web/a.jsonl"
    marker.unlink(missing_ok=True)
    (folder / "sitecustomize.py").write_text(FAULT)
    environment = {"FAULT": json.dumps([*fault, str(marker)]), "PYTHONPATH": f"{folder}:{os.environ['PYTHONPATH']}"}
    whole = raw.read_bytes()
    done = subprocess.run(
        ["dvc", "repro", fault[1]],
        cwd=workspace.root,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        start_new_session=True,  # the kill ends this build's processes and no others
    )
    if raw.read_bytes() != whole:
        raw.write_bytes(whole)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode in (0, -signal.SIGKILL) or (marker.exists() and "corpusmill: " in done.stderr), done.stderr
    return marker.exists()


def edit(workspace, draw):
    texts = prose.documents(50, draw.randrange(100, 10**6))
    copies = draw.sample(texts, 10) + [f"{text} And more." for text in draw.sample(texts, 5)]
    workspace.write_jsonl("raw/web/a.jsonl", texts + copies)
    workspace.set(draw.choice([{"mix.seed": draw.randrange(9)}, {"filter.min_words": draw.randrange(90, 130)}]))


def clean_build(workspace, folder):
    fresh = clone(workspace, folder)
    shutil.copy(workspace.root / "params.yaml", folder)
    (folder / "dvc.lock").unlink()
    fresh.dvc("repro")
    return outputs(fresh)


def differing(workspace, expected):
    found = outputs(workspace)
    return [name for name in sorted(found | expected) if found.get(name) != expected.get(name)]


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(int(os.environ.get("CORPUSMILL_TEST_HISTORIES", "1"))))
def test_every_build_of_a_history_is_the_clean_one_or_an_error(built, tmp_path, seed):
    draw, workspace, struck, states = random.Random(seed), built, set(), []
    spilling, upkeep = draw.sample(SPILLING, len(SPILLING)), ["commit", "copy", "gc"]
    for number in range(2):
        edit(workspace, draw)
        expected = clean_build(workspace, tmp_path / f"clean-{number}")
        states.append((tmp_path / f"clean-{number}", expected))
        faults = [("cut raw file", "extract@web", 0), ("kill", draw.choice(STAGES), draw.randrange(2))]
        faults += [("lose scratch", stage, draw.randrange(3)) for stage in spilling[number::2]]
        chores = dict(zip(draw.sample(range(len(faults)), 3), upkeep, strict=True))
        for step, fault in enumerate(sorted(faults, key=lambda fault: STAGES.index(fault[1]))):
            if build_with(fault, workspace, tmp_path):
                struck.add(fault[0])
            if chores.get(step) == "commit":
                workspace.commit()
            elif chores.get(step) == "copy":
                workspace.run("cp", "-a", workspace.root, copy := tmp_path / f"copy-{number}")
                workspace = Workspace(copy)
            elif chores.get(step) == "gc":
                workspace.corpusmill("gc", "--yes")
        workspace.dvc("repro")
        assert not differing(workspace, expected), faults
    assert struck == {"cut raw file", "kill", "lose scratch"}

    # Back to an earlier state, of which the store and DVC's run cache may still hold parts.
    workspace.corpusmill("gc", "--yes")
    earlier, expected = states[0]
    for name in ("params.yaml", "raw/web/a.jsonl"):
        shutil.copy(earlier / name, workspace.root / name)
    workspace.dvc("repro")
    assert not differing(workspace, expected)
