"""Stages that are run before DVC asks for them must give what they would have given, or not be used."""

import marshal
import os
import subprocess
import sys
from pathlib import Path

import pytest

from corpusmill.pipeline.adopt import FOLDER, adopt, inputs_of, record_of
from corpusmill.pipeline.ahead import _targets
from corpusmill.pipeline.graph import Node, ancestors
from tests.prose import documents
from tests.workspace import Workspace, stages_run

TEXTS = [" ".join(text.split()[: 20 + 3 * number]) for number, text in enumerate(documents(20, sentences=20))]


@pytest.mark.parametrize(
    ("command", "targets"),
    [
        ("repro", set()),
        ("repro -q retention mix", {"retention", "mix"}),
        ("exp run -S filter.min_words=3 --name=short retention", {"retention"}),
        ("repro --single-item filter", None),
        ("repro --dry", None),
        ("repro -f", None),
        ("exp run --queue", None),
        ("status", None),
    ],
)
def test_only_a_plain_build_is_anticipated(command, targets):
    assert _targets(command.split()) == targets


def test_a_stage_waits_for_one_whose_metrics_it_reads():
    proxy = Node("proxy@small", (), (), ("data/proxy/small",), ("reports/proxy/small.json",))
    report = Node("report", (), ("reports/proxy",), ("data/report",), ())
    assert ancestors({node.name: node for node in (proxy, report)}, "report") == {"proxy@small"}


@pytest.fixture
def ran_ahead(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"data/clean/manifest.json": "in", f"{FOLDER}/data/filter/manifest.json": "out"}.items():
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(text)
    record = os.getpid(), ("data/clean",), inputs_of(".", ("data/clean",)), ("data/filter",), b"said\n"
    Path(record_of("filter")).write_bytes(marshal.dumps(record))


@pytest.mark.usefixtures("ran_ahead")
def test_a_result_is_adopted_once_with_what_it_printed(capfd):
    assert adopt("filter")
    assert Path("data/filter/manifest.json").read_text() == "out"
    assert capfd.readouterr().out == "said\n"
    assert not adopt("filter")


@pytest.mark.usefixtures("ran_ahead")
@pytest.mark.parametrize(
    "name", ["data/clean/manifest.json", "data/clean/new.json", "params.yaml", "data/filter/notes"]
)
def test_a_result_is_not_adopted_after_its_input_changed_or_over_a_file_of_the_users(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("other")
    assert not adopt("filter")
    assert Path(name).read_text() == "other"


@pytest.mark.usefixtures("ran_ahead")
def test_what_a_killed_build_left_is_not_adopted():
    (ended := subprocess.Popen(["true"])).wait()
    path = Path(record_of("filter"))
    path.write_bytes(marshal.dumps((ended.pid, *marshal.loads(path.read_bytes())[1:])))
    assert not adopt("filter")


def test_a_fork_that_is_interrupted_before_it_can_close_its_workers_ends():
    script = (
        "from corpusmill.core.engine import LocalEngine\n"
        "from corpusmill.pipeline.ahead import _forked\n"
        "def start():\n"
        "    global engine\n"
        "    engine = LocalEngine(2)\n"
        "    raise KeyboardInterrupt\n"
        "raise SystemExit(_forked(start))"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 130


def workspace_with_texts(root):
    workspace = Workspace.init(root)
    workspace.corpusmill("add", "web", workspace.write_jsonl("raw/web.jsonl", TEXTS).relative_to(root))
    workspace.set({"filter.min_words": 30})
    return workspace


@pytest.mark.heavy
@pytest.mark.thorough
def test_a_build_is_the_same_with_a_process_for_each_stage(tmp_path, monkeypatch):
    ahead, plain = (workspace_with_texts(tmp_path / name) for name in ("ahead", "plain"))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    for words in (30, 60):
        for workspace in (ahead, plain):
            workspace.set({"filter.min_words": words})
        fast, slow = ahead.dvc("repro"), plain.dvc("repro", "--pipeline", "report")
        assert stages_run(fast) == stages_run(slow)
        assert (ahead.root / "dvc.lock").read_text() == (plain.root / "dvc.lock").read_text()
        starts = [output.count(" corpusmill.pipeline.running\n") for output in (fast, slow)]
        assert starts[0] <= 3 < len(stages_run(slow)) == starts[1]
        assert FOLDER not in fast
        assert not any(files for _, _, files in os.walk(ahead.root / FOLDER / "data"))


@pytest.mark.heavy
def test_a_stage_that_fails_ahead_reports_it_once_under_its_own_name(tmp_path):
    workspace = workspace_with_texts(tmp_path / "workspace")
    workspace.set({"mix.tokens": 10**9})
    before, after = workspace.dvc("repro", fails=True).split("Running stage 'mix'")
    assert "mix.tokens" in after
    assert "mix.tokens" not in before
    workspace.set({"mix.tokens": None})
    assert stages_run(workspace.dvc("repro")) == {"preflight", "mix", "pack", "report"}
