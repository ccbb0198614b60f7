"""A clone that has pulled a build and has no raw files."""

import shutil

import pytest

from tests import prose
from tests.pipeline.outputs import outputs
from tests.workspace import Workspace, stages_run


def results(workspace):
    """All outputs but those that tell a pulled text from an extracted one."""
    own = ("data/extract/", "data/plan/extract@", "data/plan/clean.json")
    return {name: content for name, content in outputs(workspace).items() if not name.startswith(own)}


@pytest.mark.heavy
def test_a_colleague_without_raw_data_changes_thresholds_and_the_mixture_and_gets_the_owners_bytes(built, tmp_path):
    built.write_jsonl("raw/quiz.jsonl", [{"question": prose.documents(60, 3)[0][:300]}])
    built.corpusmill("add", "quiz", "raw/quiz.jsonl", "--kind", "eval")
    built.dvc("remote", "add", "--default", "team", tmp_path / "remote")
    built.dvc("repro")
    built.commit()
    built.dvc("push")
    built.run("git", "clone", "--quiet", ".", tmp_path / "colleague")
    fresh, before = Workspace(tmp_path / "colleague"), results(built)
    assert not (fresh.root / "raw").exists()

    def refusal(workspace):
        return workspace.run("python", "-m", "corpusmill.run", "preflight", fails=True)

    assert "first run `dvc pull --allow-missing`" in refusal(fresh)
    fresh.dvc("pull", "--allow-missing")
    changes = {"filter.alpha_ratio": 0.83, "mix.weights.notes": 0.2, "sources.notes.priority": 1}
    output = fresh.dvc("exp", "run", *(f"--set-param={key}={value}" for key, value in changes.items()))
    assert "Building from the text that was pulled" in output
    assert stages_run(output).isdisjoint({"measure", "tokenize", "overlap"})
    built.set(changes)
    built.dvc("repro")
    assert results(fresh) == results(built)
    assert results(fresh)["data/dataset/train.bin"] != before["data/dataset/train.bin"]

    params = (fresh.root / "params.yaml").read_bytes()
    for key, value, cause in [
        ("sources.web.profile", "prose", "`sources.web.profile` has changed"),
        ("sources.web.path", "raw/wbe", "'raw/wbe' matches no file"),
    ]:
        fresh.set({key: value})
        assert cause in refusal(fresh)
        (fresh.root / "params.yaml").write_bytes(params)
    fresh.write_jsonl("raw/notes.jsonl", prose.documents(3, 8))
    assert "the files of `sources.notes.path` have changed" in refusal(fresh)

    # Files that went missing are an error, and files that arrive are read.
    shutil.rmtree(fresh.root / "raw")
    shutil.move(built.root / "raw", fresh.root / "raw")
    assert "matches no file" in refusal(built)
    assert {"extract@web", "clean"} <= stages_run(fresh.dvc("repro", "clean"))
    assert outputs(fresh) == outputs(built)
