"""Our inference against the library's, for each kind of model."""

import gzip
import json
import random

import fasttext
import numpy as np
import polars as pl
import pytest

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.text import fasttext_file

ODD = [
    "",
    " ",
    "a",
    "é",
    "one\ttwo\vthree\0four\r\nfive",
    "中文" * 400,
    "x" * 64,
    "ab </s> cd",
    "__label__7 __label__x ab",
]
# Settings for training, and for quantising.
MODELS = {
    "softmax": ({}, None),
    "word pairs and triples": ({"wordNgrams": 3}, None),
    "tree, with characters": ({"loss": "hs", "minn": 1, "maxn": 4}, None),
    "one against all": ({"loss": "ova", "minn": 3, "maxn": 3}, None),
    "negative sampling": ({"loss": "ns"}, None),
    "quantised": ({"wordNgrams": 2}, {"dsub": 3}),
    "pruned": ({"loss": "hs", "minn": 2, "maxn": 5, "wordNgrams": 2}, {"cutoff": 400, "qnorm": True, "qout": True}),
}


def load(path):
    return fasttext_file.load_classifier("key", HashedFile(path.name, 0, "", path))


def sentences(seed, count):
    choose = random.Random(seed)
    letters = ["abcdefg", "éжß中文😀a", "<>_/s"]
    return [
        " ".join(
            "".join(choose.choices(own, k=choose.choice([1, 2, 3, 8, 9, 17]))) for _ in range(choose.randint(1, 9))
        )
        for own in choose.choices(letters, k=count)
    ]


def trained(folder, settings, quantising):
    labels = 260 if quantising and "qout" in quantising else 9  # it takes 256 rows to quantise a matrix
    lines = [
        f"__label__{n % labels if n % 2 else ord(s[0]) % 9} __label__{n % labels} {s}\n"
        for n, s in enumerate(sentences(0, 300))
    ]
    (folder / "train.txt").write_text("".join(lines), "utf-8")
    model = fasttext.train_supervised(str(folder / "train.txt"), dim=7, bucket=999, thread=1, verbose=0, **settings)
    # Random weights, under which every vector counts.
    weights = np.random.default_rng(0)
    model.set_matrices(*(weights.normal(0, 2, m.shape) for m in (model.get_input_matrix(), model.get_output_matrix())))
    if quantising:
        model.quantize(**quantising)
    model.save_model(str(folder / "model"))
    return folder / "model"


def assert_as_the_library(path, texts):
    ours, theirs = load(path), fasttext.load_model(str(path))
    assert ours.labels == theirs.get_labels()
    labels, probabilities = ours.likeliest(pl.Series(texts), 3)
    of_second = ours.probability(pl.Series(texts), 1)
    for row, text in enumerate(texts):
        expected = dict(zip(*theirs.predict(text.replace("\n", " "), k=-1), strict=True))
        best = [*expected.values(), 0, 0, 0][:3]
        assert probabilities[row] == pytest.approx(best, abs=1e-4), text
        assert [expected[ours.labels[label]] if label >= 0 else 0 for label in labels[row]] == pytest.approx(
            best, abs=1e-4
        )
        assert of_second[row] == pytest.approx(expected.get(ours.labels[1], 0), abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_labels_and_probabilities_are_the_librarys(tmp_path, monkeypatch, name):
    monkeypatch.setattr(fasttext_file, "_MAX_EXPANDED", 0)
    texts = [*ODD, *sentences(0, 30), *sentences(1, 30), " ".join(sentences(2, 200))]
    assert_as_the_library(trained(tmp_path, *MODELS[name]), texts)


def test_lid_176_gives_the_librarys_languages(real_data):
    records = gzip.decompress((real_data / "labelled/langid-sentences.jsonl.gz").read_bytes()).splitlines()
    assert_as_the_library(real_data / "models/lid.176.ftz", [*ODD, *(json.loads(r)["text"] for r in records[::40])])


def test_a_text_scores_the_same_in_any_batch(tmp_path):
    model, texts = load(trained(tmp_path, *MODELS["tree, with characters"])), pl.Series(sentences(3, 40_000))
    assert (model.probability(texts, 0) == model.probability(texts.reverse(), 0)[::-1]).all()


def test_a_file_that_is_cut_short_anywhere_is_refused(tmp_path):
    content = trained(tmp_path, *MODELS["pruned"]).read_bytes()
    for size in [*range(0, len(content), len(content) // 97), len(content) - 1]:
        (short := tmp_path / f"{size}.ftz").write_bytes(content[:size])
        with pytest.raises(BuildError, match="not a fastText classifier, or is damaged"):
            load(short)
