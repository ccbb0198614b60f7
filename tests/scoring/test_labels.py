"""A classifier that learns from graded labels."""

import random

import numpy as np
import polars as pl
import pytest

from corpusmill.config.clean import Clean
from corpusmill.config.redact import Redact
from corpusmill.config.sources import Extract, Layout
from corpusmill.core.errors import BuildError
from corpusmill.prepare.cleaning.shard import Cleaner
from corpusmill.prepare.language.identify import LanguageModel
from corpusmill.scoring.agreement import describe_figures, rank_agreement
from corpusmill.scoring.classifier import load_classifier, score_quality
from corpusmill.scoring.classifier_training import train_on_labels
from corpusmill.scoring.examples import GRADE_FIELDS, Preparation, evenly_graded, read_examples
from corpusmill.scoring.ridge import Matrix, fit_ridge
from corpusmill.sources.record import Reading
from tests import prose


def train(store, texts, grades, sites=None, from_scratch=True):
    labels = pl.DataFrame({"text": texts, "grade": grades, "language": "en"})
    labels = evenly_graded(labels.with_columns(site=pl.Series(sites or [None] * len(texts), dtype=pl.UInt64)))
    weights, held_out = train_on_labels(labels, from_scratch, 0)
    classifier = load_classifier(store.put_table(weights))
    return (lambda some: score_quality(pl.Series(some), classifier, "en").to_numpy()), held_out.row(0, named=True)


def names(draw):
    return " ".join(["".join(draw.choices("abcdefgh", k=8)) for _ in range(6)] * 10)


@pytest.mark.parametrize("from_scratch", [True, False])
def test_the_printed_figure_is_delivered(store, from_scratch):
    draw = random.Random(0)
    uses = [draw.randrange(8) for _ in range(800)]
    texts = [text + " A telescope." * count for text, count in zip(prose.documents(800), uses, strict=True)]
    grades = np.array([100 * count + draw.gauss(0, 150) for count in uses])
    score, figures = train(store, texts[:400], grades[:400], from_scratch=from_scratch)
    assert figures["spearman"] > figures["length_spearman"] + 0.2
    assert rank_agreement(score(texts[400:]), grades[400:]) == pytest.approx(figures["spearman"], abs=0.1)
    assert score(texts[:1]) == score(texts)[0]
    assert score([""]) == 0


def test_sites_are_held_out_whole(store):
    """A grade belongs to a site, which has its own names, so nothing carries over to another site."""
    draw = random.Random(0)
    sites = [number // 5 for number in range(400)]
    marks, grades = zip(*((names(draw), draw.random()) for _ in range(80)), strict=True)
    texts = [f"{text}\n{marks[site]}" for text, site in zip(prose.documents(400), sites, strict=True)]
    known, unknown = (train(store, texts, [grades[site] for site in sites], told)[1] for told in (sites, None))
    assert known["spearman"] < 0.25 < 0.6 < unknown["spearman"]
    assert (known["sites_held_out"], unknown["sites_held_out"]) == (80, 0)


def test_neither_training_texts_nor_their_copies_gain(store):
    draw = random.Random(0)
    texts, grades = [f"{text}\n{names(draw)}" for text in prose.documents(200)], [draw.random() for _ in range(200)]
    copies = [f"{opening}\n{text}" for opening in ("", "Posted by admin", "Home page") for text in texts]
    score, figures = train(store, copies, grades * 3)
    assert figures["spearman"] < 0.2
    assert rank_agreement(score(copies), np.array(grades * 3)) < 0.2


def test_a_classifier_no_better_than_length_is_warned_of():
    for found, warns in ((0.3, True), (0.5, False)):
        lines = describe_figures({"spearman": found, "length_spearman": 0.4, "labels": 100})
        assert ("WARNING" in " ".join(lines)) == warns


@pytest.mark.parametrize(("count", "grades"), [(39, 5), (60, 1)])
def test_too_few_labels_or_one_grade_train_nothing(count, grades):
    labels = pl.DataFrame({"text": prose.documents(count), "grade": np.arange(count) % grades / grades})
    assert train_on_labels(labels, True, 0)[0].is_empty()


def test_ridge_solves_the_normal_equations():
    draw = np.random.default_rng(0)
    dense, targets, penalties = (draw.random(shape, np.float32) for shape in ((30, 12), 30, 30))
    subsets = draw.random((30, 2)) < 0.7
    matrix = Matrix(np.arange(31) * 12, np.tile(np.arange(12, dtype=np.uint32), 30), dense.ravel(), 12)
    for weights, rows in zip(fit_ridge(matrix, targets, penalties + 1, subsets).T, subsets.T, strict=True):
        scaled = dense[rows].T / (penalties[rows] + 1)
        assert weights == pytest.approx(
            np.linalg.solve(scaled @ dense[rows] + np.eye(12), scaled @ targets[rows]), abs=0.01
        )


def read(store, name, content, fields=GRADE_FIELDS):
    preparation = Preparation(Reading(Layout(metadata=fields), Extract()), Cleaner(Clean()), Redact(), LanguageModel())
    content = content.replace("TEXT", "The river is crossed by a ferry that leaves in the morning.")
    return read_examples([store.put_file(name, content.encode())], preparation, 10**6).sort("grade")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Text,Grade\nTEXT,1\nTEXT,\nTEXT,5\nTEXT,2\n"),
        ("a.csv", "Graded in May\n\nSCORE;content\n-0,5;TEXT\n\n 4,5 ;TEXT\nN/A;TEXT\n1;TEXT\n"),
        ("a.tsv", "内容\t评分\nTEXT\t10%\nTEXT\t90%\nTEXT\t20%\n"),
        ("a.jsonl", "\n".join(f'{{"text": "TEXT", "label": {grade}}}' for grade in ("false", "true", 0.2, "null"))),
    ],
)
def test_grades_are_found_on_any_scale(store, name, content):
    assert evenly_graded(read(store, name, content))["grade"].to_list() == [0, 0.5, 1]


def test_a_named_grade_wins_and_subdomains_are_one_site(store):
    content = "text,score,Mine,url\nTEXT,9,1,https://a.one.co.uk/\nTEXT,9,2,http://ONE.co.uk/b\nTEXT,9,3,two.co.uk/\n"
    labels = read(store, "a.csv", content, ("mine",))
    assert labels["grade"].to_list() == [1, 2, 3]
    assert labels["site"][0] == labels["site"][1] != labels["site"][2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,stars\nTEXT,1\n", "no grade in a field called grade or score"),
        ("text,score,label\nTEXT,1,2\n", "has label and score. Name the grade"),
        ("text,grade\nTEXT,1\nTEXT,good\n", "the grade 'good' is not a number"),
    ],
)
def test_unclear_grades_are_refused(store, content, message):
    with pytest.raises(BuildError, match=message):
        read(store, "a.csv", content)


def test_fifty_grades_still_train_after_a_few_are_taken_down():
    labels = pl.DataFrame({"text": prose.documents(45), "grade": np.arange(45) % 5 / 4, "language": "en"})
    assert not train_on_labels(labels.with_columns(site=pl.lit(None, pl.UInt64)), True, 0)[0].is_empty()
