"""Workspaces that earlier releases made and built, with edited values and a stage of their own, under today's code."""

import json
import subprocess

import polars as pl
import pytest
import requests

from corpusmill.config.load import load_config
from corpusmill.loader import TokenDataset
from tests import prose
from tests.workspace import REPOSITORY, Workspace, stages_run

MENU = "Home and garden"  # a line that C4's rules take out
OWN_STAGE = """\
import polars as pl

from corpusmill.build.stage import Stage
from corpusmill.tables.cleaned import TEXTS
from corpusmill.tables.contract import Column, Table

LENGTHS = Table("lengths", {"length": Column(pl.UInt32)})


def measure(texts):
    return texts.select(length=pl.col("text").str.len_chars())


def run(stage: Stage) -> None:
    lengths = stage.write(LENGTHS, measure(stage.input("clean", TEXTS).only("text").read()))
    stage.publish(lengths)
"""
OWN_SIGNAL = """\
from corpusmill.errors import BuildError


def shouting(text):
    if not text:
        raise BuildError("no text")
    return sum(map(str.isupper, text)) / len(text)
"""

pytestmark = pytest.mark.heavy


@pytest.fixture(params=["3d7a02d", "1bd2ebe"])
def released(request, tmp_path, monkeypatch):
    archive = subprocess.run(["git", "archive", request.param], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks the commit {request.param}")
    (tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x"], cwd=tmp_path / "release", input=archive.stdout, check=True)
    with monkeypatch.context() as patched:
        patched.setenv("PYTHONPATH", str(tmp_path / "release"))
        workspace = Workspace.init(tmp_path / "workspace", "--recipe", "c4", drop_junk=True)  # it has no such keys
        texts = [f"{MENU}\n{text}" for text in prose.documents(40, 1)]
        records = [
            {"text": text, "url": f"https://example.org/{n}"} for n, text in enumerate([*texts, texts[0], "No."])
        ]
        workspace.write_jsonl("raw/web.jsonl", records)
        workspace.corpusmill("add", "web", "raw/web.jsonl", "--profile", "web")
        workspace.set({"engine.workers": 1, "filter.alpha_ratio": 0.3, "signals.custom": {"shouting": "mine.py"}})
        params = workspace.root / "params.yaml"
        params.write_text(params.read_text().replace("alpha_ratio: 0.3", "alpha_ratio: 0.3  # for tables"))
        (workspace.root / "mine.py").write_text(OWN_SIGNAL)
        (workspace.root / "stages").mkdir()
        (workspace.root / "stages/lengths.py").write_text(OWN_STAGE)
        paths = "-d", "data/plan/lengths.json", "-d", "data/clean/manifest.json"
        workspace.dvc("stage", "add", "-n", "lengths", *paths, "-o", "data/lengths", "python -m corpusmill.run lengths")
        workspace.dvc("repro")
    workspace.commit()
    return workspace


def test_a_released_build_opens_upgrades_and_is_built_again_to_the_same_data(released):
    def told(*arguments):
        return json.loads(released.corpusmill(*arguments, "--json"))

    def lengths():
        return pl.read_parquet(released.root / "data/lengths/*.parquet")

    before, tokens, own = released.documents(), (released.root / "data/dataset/train.bin").read_bytes(), lengths()
    assert (before.height, before["kept"].sum()) == (42, 40)
    assert "decodes to 40 documents" in released.corpusmill("verify")
    assert "corpusmill upgrade" in released.dvc("repro", fails=True)
    assert "corpusmill upgrade" in released.corpusmill("add", "more", "raw/web.jsonl", fails=True)
    assert released.documents().equals(before)
    assert told("explain", "https://example.org/3")["records"][0]["removed_lines"] == [MENU]
    same, stricter = told("preview", "filter.min_sentences=5,12")["trials"]
    assert same["documents"] == 41 > stricter["documents"] > 0
    with released.browsing() as address:
        pages = ["", "?q=the", f"record/{before['id'][3]}?tab=edits", "threshold", "compare", "grade"]
        assert [requests.get(f"{address}/{page}").status_code for page in pages] == [200] * len(pages)
    rows = TokenDataset(released.root / "data/dataset", length=64).take([0])
    assert rows.inputs.astype("<u2").tobytes() == tokens[:128]

    said = released.corpusmill("upgrade")
    assert "recipe=c4" in said and "stages/lengths.py" in said and "mine.py" in said
    assert "no longer exists" not in said and not list(released.root.rglob("*.new"))
    assert "alpha_ratio: 0.3  # for tables" in (released.root / "params.yaml").read_text()
    assert load_config(released.root / "params.yaml").filter.min_sentences == 5
    assert "up to date" in released.corpusmill("upgrade")

    assert {"clean", "lengths"} <= stages_run(released.dvc("repro"))
    released.commit()
    columns = "id", "url", "text", "tokens", "stage", "reason", "duplicate_of", "shouting"
    assert released.documents().select(columns).equals(before.select(columns))
    assert (released.root / "data/dataset/train.bin").read_bytes() == tokens
    assert lengths().equals(own)
    difference = told("diff", "HEAD~", "HEAD")
    assert [difference["documents"][kind] for kind in ("added", "removed", "edited", "swapped")] == [0] * 4
