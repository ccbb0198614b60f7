"""`add`, `refresh` and the `extract` stage, through the real commands."""

import json

import polars as pl
import pytest

from corpusmill.config.load import load_config
from corpusmill.config.sources import Extract, Layout
from corpusmill.core.tables.records import SPANS
from corpusmill.pipeline.store import Store
from corpusmill.sources import reading
from corpusmill.sources.pieces import cut_pieces
from corpusmill.sources.record import Reading
from tests.sources.reader import jsonl, pinned, write
from tests.sources.server import serving
from tests.sources.test_reddit import FILES as REDDIT_FILES
from tests.workspace import Workspace


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return Workspace.init(tmp_path_factory.mktemp("sources") / "workspace")


def extract(workspace, name, fails=False):
    """The stage's manifest, or what it printed if it `fails`."""
    output = workspace.dvc("repro", f"extract@{name}", fails=fails)
    return output if fails else json.loads((workspace.root / f"data/extract/{name}/manifest.json").read_bytes())


def texts(workspace, name):
    return sorted(pl.read_parquet(workspace.root / f"data/extract/{name}/*.parquet")["text"])


def test_add_finds_the_kind_and_profile_and_shows_documents(shared):
    write(shared.root / "raw/table/a.csv", "Export\nText;Stars\nA \x1b[2Jshort page, with a comma.;5\n")
    output = shared.corpusmill("add", "table", "raw/table", "--metadata", "stars", "--licence", "cc by 4.0")
    assert "a.csv at 3\n    A [2Jshort page, with a comma." in output and "1 file (csv)" in output
    write(shared.root / "raw/tool/main.py", "print(1)\n"), write(shared.root / "raw/tool/package.json", '{"a": 1}')
    shared.corpusmill("add", "tool", "raw/tool")
    sources = load_config(shared.root / "params.yaml").sources
    assert (sources["table"].profile, sources["table"].licence) == ("web", "CC-BY-4.0")
    assert (sources["tool"].kind, sources["tool"].profile) == ("code", "code")


def test_add_recognises_a_reddit_dump(shared):
    for name, content in REDDIT_FILES.items():
        write(shared.root / "raw/talk" / name, content)
    output = shared.corpusmill("add", "talk", "raw/talk")
    assert "Tanks & taps" in output and "3 files (reddit)" in output and "profile web" in output
    assert extract(shared, "talk")["facts"]["records"] == 11


@pytest.mark.parametrize(
    ("where", "advice"),
    [
        ("raw/bad/a.7z", "7z x"),
        ("raw/bad/a.jsonl", "Its fields are: page.story"),
        ("finewbe", "none of the short names"),
        ("http://me:hunter2@127.0.0.1:9/a.jsonl", "~/.netrc"),
    ],
)
def test_add_says_what_to_do_and_changes_nothing(shared, where, advice):
    write(shared.root / "raw/bad/a.7z", b"7z"), write(shared.root / "raw/bad/a.jsonl", jsonl({"page": {"story": "x"}}))
    before = (shared.root / "params.yaml").read_bytes()
    assert advice in shared.corpusmill("add", "bad", where, fails=True)
    assert (shared.root / "params.yaml").read_bytes() == before


@pytest.mark.heavy
def test_a_remote_source_needs_no_network_once_built_and_changes_only_on_refresh(shared):
    with serving({"/a.jsonl": jsonl("First version").encode()}) as site:
        assert "First version" in shared.corpusmill("add", "far", f"{site.url}/a.jsonl", "--discard-downloads")
        site.files["/a.jsonl"] = jsonl("Later version").encode()
        assert "corpusmill refresh" in extract(shared, "far", fails=True)
        assert "0 new, 1 changed, 0 gone" in shared.corpusmill("refresh")
        extract(shared, "far")
        site.requests.clear()
        shared.set({"sources.far.priority": 1})  # runs the stage again
        extract(shared, "far")
        assert not site.requests
    assert texts(shared, "far") == ["Later version"]
    assert not any(path.is_file() for path in (shared.root / ".corpusmill/downloads").iterdir())


def test_a_new_small_file_is_the_only_one_read_and_the_shards_equal_a_clean_run(tmp_path, monkeypatch):
    def build(earlier):
        how = Reading(Layout(), Extract())
        pieces = cut_pieces("web", reading.gather(pinned(tmp_path / "raw"), how), SPANS.empty(), earlier)
        return [Store(tmp_path).put_table(frame) for piece in pieces for frame in reading.read_piece(piece, how)]

    monkeypatch.setattr("corpusmill.sources.pieces._PACK_BYTES", 16 << 10)
    for number in range(100):
        write(tmp_path / f"raw/{number}.jsonl", jsonl(f"One {number}", {"text": "Two", "date": "2020-01-01"}))
    write(tmp_path / "raw/code/a.py", "a = 1")
    first, opened, read_file = build([]), [], reading.read_file
    monkeypatch.setattr(reading, "read_file", lambda file, *rest: opened.append(file.name) or read_file(file, *rest))
    write(tmp_path / "raw/55a.jsonl", jsonl("New")), write(tmp_path / "raw/code/LICENSE", "Apache License Version 2.0")
    second = build(first)
    assert opened == ["55a.jsonl", "code/LICENSE", "code/a.py"]  # the licence is part of that document
    assert second == build([]) and len(first) > 4 and len(set(second) - set(first)) <= 3
