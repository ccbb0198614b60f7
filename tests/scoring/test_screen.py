import json
import re
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from huggingface_hub import snapshot_download

from benchmarks.dedup import bare_stage
from corpusmill.config.screen import Screen, Transformer
from corpusmill.config.sources import Source
from corpusmill.core import shards
from corpusmill.core.blocks import aligned_blocks
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.scores import TEXT_SCORES
from corpusmill.pipeline.hashing import hash_files
from corpusmill.scoring.rules.decide import decide
from corpusmill.scoring.rules.policy import Policy
from corpusmill.scoring.score_cache import Wanted, cut_jobs, look_up, score_job
from corpusmill.scoring.transformer import TransformerScorer, embed
from tests import prose

RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"  # a small BERT with one output, like FineWeb-Edu's
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"  # has no tokenizer.json
TEXTS = ["The café was fine, I suppose. 你好", "Water boils at a lower temperature on a mountain. " * 90]


def scorer(folder, memo, harm=False, **settings):
    files = hash_files(folder, sorted(path.name for path in folder.iterdir() if path.is_file()), memo / "hashes")
    return TransformerScorer.of("screen.toxic", Transformer(model="m", **settings), lambda _: files, harm)


def from_hub(name):
    return Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors", "tok*.json", "vocab.txt"]))


def screened(**settings):
    """The reason and limit of each dropped document, by row."""
    documents = pl.DataFrame(
        {
            "language": ["en"] * 5 + ["zh"] * 2 + ["en"],
            "source": ["web"] * 7 + ["git"],
            "screen_quality": [5.0, 1, 4, 3, 2, 0.2, 0.1, 0],
            "screen_toxic": [0.0, 0.9, 0, 0, 0, 0.2, 0.1, 0],
        }
    ).with_columns(error=pl.lit(None, pl.String), bytes=1, screen_nsfw=pl.lit(None, pl.Float64))
    sources = {"web": Source(path="web"), "git": Source(path="git", profile="code")}
    verdicts = decide(documents, Policy(Screen(quality={"model": "m"}, **settings), sources)).verdicts
    dropped = verdicts.with_row_index().filter(stage="screen").select("index", "reason", "limit")
    return {row: (reason, limit) for row, reason, limit in dropped.rows()}


def test_the_top_share_is_taken_in_each_language_and_harm_is_the_first_reason():
    top = ("top_quality", 4)
    assert screened(min_quality=0.15, top_quality=0.4) == {
        1: ("max_toxic", 0.5),
        3: top,
        4: top,
        6: ("min_quality", 0.15),
    }
    assert len(screened(top_quality=0)) == 7


def test_limits_are_overridden_as_those_of_the_filter_are():
    overrides = {"by_language": {"zh": {"min_quality": None}}, "by_source": {"git": {"min_quality": 1}}}
    assert screened(min_quality=2.5, by_profile={"web": {"max_toxic": None}}, **overrides) == {
        1: ("min_quality", 2.5),
        4: ("min_quality", 2.5),
        7: ("min_quality", 1),
    }
    with pytest.raises(ValueError, match=r"by_language\.zh\.min_words is not a rule"):
        screened(by_language={"zh": {"min_words": 3}})


def test_jobs_across_shards_and_blocks_score_only_what_is_wanted_and_new(monkeypatch):
    monkeypatch.setattr(shards, "BLOCK_ROWS", 4)
    frame = pl.select(text_hash=pl.int_range(14, dtype=pl.UInt64)).with_columns(
        text=pl.col("text_hash").cast(pl.String),
        stage=pl.when(pl.col("text_hash") == 2).then(pl.lit("filter")),
        source=pl.Series(["web"] * 13 + ["code"]),
        language=pl.Series(["zh"] + ["en"] * 13),
    )
    wanted = Wanted(["web"], ["en"])
    with bare_stage() as stage, Shuffle.of(stage) as shuffle:
        table = Shards("", [stage.store.put_table(frame[start:end]) for start, end in pairwise([0, 5, 5, 6, 14])])
        earlier = stage.store.put_table(
            pl.DataFrame([(9, -1), (99, -2), (None, None)], TEXT_SCORES.schema, orient="row")
        )
        known = look_up(blocks := aligned_blocks(table), wanted, [earlier], stage.store, shuffle)
        jobs = cut_jobs(table, blocks, wanted, known)
        scores = pl.concat(score_job(job, lambda texts: texts.cast(pl.Float64)) for job in jobs)["score"]
        assert scores.to_list() == [None, 1, None, *range(3, 9), -1, 10, 11, 12, None]
        assert (sum(known.values("unscored")), sum(known.values("wanted"))) == (10, 11)
        assert sorted(row for shard in known.values("memory") for row in shard.read().rows()) == [(9, -1), (99, -2)]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "deberta-v2"}, "These can be run: bert"),
        ({"architectures": ["BertForMaskedLM"]}, "is a BertForMaskedLM"),
        ({"position_embedding_type": "relative_key"}, "uses 'relative_key'"),
        ({"id2label": {"0": "safe", "1": "toxic"}}, "Choose from: safe, toxic"),
    ],
)
def test_a_model_that_would_be_misread_is_refused(tmp_path, config, message):
    usual = {"model_type": "bert", "architectures": ["BertForSequenceClassification"]}
    (tmp_path / "config.json").write_text(json.dumps(usual | config))
    with pytest.raises(BuildError, match=r"has no model\.safetensors"):
        scorer(tmp_path, tmp_path)
    for name in ("model.safetensors", "vocab.txt"):
        (tmp_path / name).touch()
    with pytest.raises(BuildError, match=message):
        scorer(tmp_path, tmp_path)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "label", "expected"), [(RANKER, None, [-7.07392, 5.83275]), (SENTIMENT, "NEGATIVE", [0.00086, 0.9897])]
)
def test_scores_are_those_of_transformers(tmp_path, name, label, expected):
    """The expected values come from `transformers` 5.27, with truncation at 512 tokens."""
    scores = scorer(from_hub(name), tmp_path, label=label)(pl.Series(TEXTS))
    assert scores.to_list() == pytest.approx(expected, abs=1e-4)


@pytest.mark.heavy
def test_embeddings_are_those_of_transformers(tmp_path):
    folder = from_hub("sentence-transformers/all-MiniLM-L6-v2")
    files = hash_files(folder, ["config.json", "model.safetensors", "tokenizer.json"], tmp_path / "hashes")
    assert embed("key", tuple(files), pl.Series(TEXTS))[:, 0].tolist() == pytest.approx([0.16859, -0.21468], abs=1e-4)


@pytest.mark.heavy
def test_more_windows_find_what_is_late_in_a_document(tmp_path):
    text = pl.Series(["What a lovely, warm and clever film. " * 200 + "A dull, stupid and hateful mess. " * 250])
    first, spread = (scorer(from_hub(SENTIMENT), tmp_path, True, label="NEGATIVE", windows=n)(text) for n in (1, 2))
    assert first.item() < 0.5 < spread.item()


@pytest.mark.heavy
@pytest.mark.thorough
def test_only_survivors_are_scored_and_each_only_once(workspace):
    texts = sorted(prose.documents(12, sentences=6), key=len)
    workspace.write_jsonl("web.jsonl", texts)
    workspace.set({"sources.web": {"path": "web.jsonl"}, "screen.quality.model": RANKER, "screen.top_quality": 0.5})

    def newly_scored(shortest):
        workspace.set({"filter.min_characters": len(texts[shortest])})
        printed = workspace.dvc("repro", "screen")
        return tuple(map(int, re.search(r"(\d+) of (\d+) documents have not", printed).groups()))

    assert [newly_scored(4), newly_scored(8), newly_scored(2)] == [(8, 8), (0, 4), (2, 10)]
    workspace.dvc("repro", "retention")
    assert workspace.documents()["stage"].value_counts().sort("stage").rows() == [
        (None, 5),
        ("filter", 2),
        ("screen", 5),
    ]

    tried = json.loads(workspace.corpusmill("preview", "screen.top_quality=0.2", "--json"))
    assert (tried["built"]["documents"], tried["trials"][0]["documents"]) == (5, 2)
    dropped = workspace.documents().filter(stage="screen")["id"][0]
    assert "screen.top_quality" in workspace.corpusmill("explain", dropped)

    built = {path.name: path.read_bytes() for path in (workspace.root / "data/screen").iterdir()}
    workspace.run("rm", "-r", ".corpusmill/store/keys")
    assert "10 of 10 documents" in workspace.dvc("repro", "--force", "--single-item", "screen")
    assert {path.name: path.read_bytes() for path in (workspace.root / "data/screen").iterdir()} == built
