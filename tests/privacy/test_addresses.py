"""Paths and pins, which are committed, and tables that may not be pushed."""

import shutil
from types import SimpleNamespace

import pytest

from corpusmill.cli.params import masked_path
from corpusmill.config.model import Config
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.records import RECORDS
from corpusmill.pipeline.graph import read_graph
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.pins import read_pin, write_pin
from corpusmill.pipeline.stage import Stage
from corpusmill.pipeline.store import Store
from tests.workspace import REPOSITORY


def test_a_pin_withholds_a_private_address(tmp_path):
    workspace, path = Workspace(tmp_path, tmp_path), tmp_path / "pin.json"
    urls = [
        "https://a.example/jo@corp.example.txt",
        "https://a.example/b?token=q8Zr3LmT0vXw7KpB",
        "https://a.example/c",
    ]
    pin = {"files": [{"name": url.rpartition("/")[2], "url": url, "size": 1, "checksum": "md5:0"} for url in urls]}
    write_pin(workspace, path, pin)
    assert not any(value in path.read_text() for value in ("jo@", "q8Zr"))
    assert path.read_text().count("withheld") == 2
    assert read_pin(workspace, path) == pin
    shutil.rmtree(workspace.withheld)
    with pytest.raises(BuildError, match="Run `corpusmill refresh`"):
        read_pin(workspace, path)


def test_a_typed_path_is_masked_only_if_it_names_the_same_files(tmp_path):
    workspace = Workspace(tmp_path, tmp_path)
    (tmp_path / "jo@corp.com [1].txt").touch()
    assert masked_path(workspace, "jo@corp.com [1].txt") == "??????????? [[]1].txt"
    assert masked_path(workspace, "2305.03393.tar.gz") == "2305.03393.tar.gz"
    (tmp_path / "li@corp.com [1].txt").touch()
    for path in ("jo@corp.com [1].txt", "https://a.example/jo@corp.com/a.txt"):
        with pytest.raises(BuildError, match="holds personal data"):
            masked_path(workspace, path)


def test_a_pushed_stage_cannot_publish_raw_records(tmp_path):
    graph = read_graph(Workspace(REPOSITORY, REPOSITORY), Config(sources={"a": {"path": "a"}}))
    assert [name for name, node in graph.items() if not node.is_pushed] == ["extract@a"]
    workspace, plan = Workspace(tmp_path, tmp_path), SimpleNamespace(node=graph["clean"], files=list, task_code="")
    stage = Stage(workspace, plan, None, None, Store.of(workspace, None))
    with pytest.raises(BuildError, match="'records' is not redacted"):
        stage.publish(stage.empty(RECORDS))
