"""The `rt64` extra: with Polars' 64-bit row numbers, a build and its review give the same results."""

import os
import sys

import pytest
import requests

from tests.workspace import REPOSITORY, Workspace

RUNTIME = REPOSITORY / ".venv-rt64"


def build_and_review(root):
    workspace = Workspace.init(root, drop_junk=True)
    workspace.corpusmill("add", "web", REPOSITORY / "sample/web/*.warc.gz")
    workspace.corpusmill("add", "wiki", REPOSITORY / "sample/encyclopedia")
    workspace.corpusmill("add", "quiz", REPOSITORY / "sample/evals", "--kind", "eval")
    workspace.set({"pack.format": "huggingface", "mix.anneal.share": 0.2})
    workspace.dvc("repro")
    workspace.commit()
    workspace.corpusmill("takedown", workspace.documents().filter("kept")["id"][0])
    workspace.dvc("exp", "run", "-S", "filter.top_quality=0.8")
    with workspace.browsing() as address:
        page = requests.get(f"{address}/?verdict=kept")
        page.raise_for_status()
    return {
        "bits": workspace.run(sys.executable, "-c", "import polars; print(polars.get_index_type())").strip(),
        "dataset": [path.read_bytes() for path in sorted(root.glob("data/dataset/*.parquet"))],
        "diff": workspace.corpusmill("diff").split("\n")[1:],  # the first line names the commit
        "preview": workspace.corpusmill("preview", "filter.alpha_ratio=0.7,0.8"),
        "page": page.text,
    }


@pytest.mark.heavy
@pytest.mark.thorough
def test_results_do_not_depend_on_the_width_of_row_numbers(tmp_path, monkeypatch):
    narrow = build_and_review(tmp_path / "narrow/corpus")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([os.environ["PYTHONPATH"], str(RUNTIME)]))
    wide = build_and_review(tmp_path / "wide/corpus")
    assert (narrow.pop("bits"), wide.pop("bits")) == ("UInt32", "UInt64")
    assert len(narrow["dataset"]) == 3
    assert wide == narrow
