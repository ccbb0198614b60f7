"""The trained and given models, block lists, licences and personal data, through `dvc repro`."""

import json
import re
import shutil

import polars as pl
import pytest

from corpusmill.config.load import parse_config
from corpusmill.core.errors import BuildError
from tests import prose
from tests.workspace import REPOSITORY, Workspace, stages_run

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def built(tmp_path_factory, spam_model, junk):
    workspace = Workspace.init(tmp_path_factory.mktemp("scoring") / "workspace")
    for folder in ("encyclopedia", "training"):
        shutil.copytree(REPOSITORY / "sample" / folder, workspace.root / folder)
    paper = r"\documentclass{article}\begin{document}The river is crossed by the ferryboat \input{rest}\end{document}"
    (workspace.root / "encyclopedia/paper.tex").write_text(paper)
    (workspace.root / "encyclopedia/rest.tex").write_text("Marigold, which leaves in the morning and is back by night.")
    texts = prose.documents(25)
    records = [{"url": f"https://fine.example/{number}", "text": text} for number, text in enumerate(texts[:20])]
    records += [
        {"url": "https://www.bad.example/", "text": texts[20]},
        {"url": "https://fine.example/private/1", "text": texts[21]},
        {"url": "https://fine.example/contact", "text": f"{texts[22]} Write to jo@corp.example."},
        {"url": "https://fine.example/closed", "text": texts[23], "license": "cc by-nc 4.0"},
        {"url": "https://fine.example/spam", "text": junk[1]},
    ]
    workspace.write_jsonl("web/first.jsonl", records)
    (workspace.root / "blocked.txt").write_text("bad.example\nfine.example/private\n")
    workspace.set(
        {
            "sources.web": {"path": "web", "licence": "CC-BY-4.0"},
            "classifier.positive": "encyclopedia",
            "classifier.negative": ["training/*.jsonl"],
            "perplexity.text": "encyclopedia",
            "harm.block_lists": ["blocked.txt"],
            "harm.toxic": {"model": str(spam_model), "label": "spam", "languages": "en"},
            "filter.max_redactions": 0,
            "filter.licences": ["cc by 4.0"],
            "filter.top_quality": 0.8,
            "filter.perplexity_buckets": ["head", "middle"],
        }
    )
    workspace.dvc("repro", "retention")
    return workspace


def test_each_rule_drops_what_it_should(built):
    documents = built.documents()
    planted = ["blocked_domain", "blocked_url", "max_redactions", "licences"]
    assert documents["reason"][20:24].to_list() == planted
    assert (documents["toxic"] > 0.5).arg_true().to_list() == [24]
    ranked = pl.col("quality").rank(descending=True) <= 20, pl.col("perplexity").rank() <= 15
    assert documents.select(pl.all_horizontal(*ranked, pl.row_index() < 20)).to_series().equals(documents["kept"])
    assert 0 < documents["kept"].sum() < 20


def test_the_models_are_reported_and_exported(built):
    metrics = json.loads((built.root / "data/train/manifest.json").read_text())["facts"]["metrics"]["classifier"]
    assert list(metrics) == ["en", "zh"]
    assert all(language["auc"] > 0.9 for language in metrics.values())
    assert (built.root / "data/train/zh.arpa").read_text("utf-8").startswith("\\data\\\nngram 1=")


def test_a_paper_is_learnt_from_with_its_includes_in_place(built):
    assert "ferryboat marigold" in (built.root / "data/train/en.arpa").read_text()


def test_new_data_trains_nothing_and_changes_no_score(built):
    before = built.documents().select("id", "quality", "perplexity")
    built.write_jsonl("web/second.jsonl", prose.documents(3, seed=9))
    assert "train" not in stages_run(built.dvc("repro", "retention"))
    assert built.documents().select(before.columns)[:25].equals(before)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"classifier": {"positive": "a"}}, "needs both"),
        ({"classifier": {"positive": "a", "negative": "b", "model": "c"}}, "remove either"),
        ({"classifier": {"labels": "a", "model": "c"}}, "remove either"),
        ({"screen": {"min_quality": 2.5}}, "no `quality.model`"),
        ({"perplexity": {"models": {"zh-CN": {"model": "a"}}}}, "should be a language code"),
    ],
)
def test_half_a_setting_is_refused(values, message):
    with pytest.raises(BuildError, match=re.escape(message)):
        parse_config(values)
