"""Selection, weights by column and passages, in one build of real pages and books."""

import gzip
import json
from itertools import islice

import polars as pl
import pytest

from corpusmill.pipeline.manifest import Manifest
from tests.workspace import Workspace, stages_run

pytestmark = pytest.mark.heavy


@pytest.mark.thorough
def test_a_small_budget_meets_every_share_with_better_pages_and_passages_of_books(tmp_path, real_data):
    workspace = Workspace.init(tmp_path / "workspace")
    with gzip.open(real_data / "webtext/dclm-pool.jsonl.gz", "rt", encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in islice(lines, 1500)]
    workspace.write_jsonl("web.jsonl", [{"text": text, "shelf": number % 3} for number, text in enumerate(texts)])
    assert "split into passages" in workspace.corpusmill("add", "books", real_data / "books")
    workspace.set(
        {
            "sources.web": {"path": "web.jsonl", "metadata": ["shelf"], "licence": "MIT"},
            "mix.tokens": 400_000,
            "mix.weights": {"books": 0.039},
            "mix.anneal.share": 0.25,
            "engine.workers": 1,
        }
    )
    assert "Mean quality" in workspace.dvc("repro")

    def phases():
        mixture = json.loads((workspace.root / "reports/mixture.json").read_text())
        return mixture["train"], mixture["anneal"]

    for phase in phases():
        assert phase["domains"]["books"]["share"] == pytest.approx(0.039, abs=1e-3)
    train, anneal = (phase["domains"]["web"]["selection"] for phase in phases())
    assert anneal["mean_score"] > train["mean_score"] > train["mean_score_of_all"]
    assert "keep their contracts" in workspace.corpusmill("verify")
    passage = workspace.documents().filter(source="books", kept=True)["id"][5]
    assert "alice" in workspace.corpusmill("explain", passage)

    weights = {"topic": {"Health": 0.1}, "metadata.shelf": {"1": 0.4}, "licence": {"MIT": 0.961}}
    workspace.set({"mix.weights_by": weights})
    assert stages_run(workspace.dvc("repro")) == {"preflight", "mix", "pack", "report"}
    for phase in phases():
        for column, given in weights.items():
            for value, weight in given.items():
                assert phase["columns"][column][value]["share"] == pytest.approx(weight, abs=1e-3)

    with gzip.open(real_data / "evals/arc-easy.jsonl.gz", "rt", encoding="utf-8") as lines:
        workspace.write_jsonl("science.jsonl", map(json.loads, islice(lines, 300)))
    assert "300 items" in workspace.corpusmill("add", "science", "science.jsonl", "--kind", "aim")
    assert "Mean likeness" in workspace.dvc("repro")
    by_topic = workspace.documents().group_by("topic").agg(pl.mean("likeness")).sort("likeness")
    assert by_topic.drop_nulls()["topic"][-1] == "Science & Technology"
    workspace.corpusmill("add", "arc", real_data / "evals/arc-easy.jsonl.gz", "--kind", "eval")
    assert "are in an evaluation set" in workspace.dvc("repro", "train", fails=True)

    workspace.corpusmill("tokenizer", "first", "--megabytes", "1", "--vocabulary", "2000")
    workspace.corpusmill("tokenizer", "again", "--sample", "first/sample.json", "--vocabulary", "2000")
    assert len({(workspace.root / name / "tokenizer.json").read_bytes() for name in ("first", "again")}) == 1
    assert "is in use" in workspace.corpusmill("tokenizer", "first", fails=True)
    workspace.dvc("repro", "tokenize")
    assert Manifest.read(workspace.root / "data/tokenize/manifest.json").metadata["vocabulary"] == 2000
