import random
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.pretrained import FastText
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.scores import EXAMPLES
from corpusmill.scoring.agreement import auc
from corpusmill.scoring.classifier import load_classifier, passages_of, score_quality
from corpusmill.scoring.classifier_training import train_on_sources
from corpusmill.scoring.examples import by_language, sample
from corpusmill.scoring.pretrained import PretrainedClassifier
from tests import prose


def side(texts):
    return pl.DataFrame({"text": texts, "language": "en"})


def train(store, positive, negative):
    weights, held_out = train_on_sources(side(positive), side(negative), EXAMPLES.empty())
    classifier = load_classifier(store.put_table(weights))
    return (lambda texts: score_quality(pl.Series(texts), classifier, "en").to_numpy()), held_out["auc"].item()


@pytest.mark.parametrize("english", [True, False])
def test_it_tells_unseen_articles_from_unseen_junk(store, articles, junk, english):
    good, bad = ([text for text in side if text[:40].isascii() == english] for side in (articles, junk))
    score, held_out = train(store, good[3:], bad[3:])
    assert held_out > 0.9
    assert score(good[:3]).min() > score(bad[:3]).max()
    assert score(["", "12 34 !"]).tolist() == [0, 0]


def test_training_is_reproducible(articles, junk):
    first, again = (train_on_sources(side(articles), side(junk), EXAMPLES.empty())[0] for _ in range(2))
    assert first.equals(again)


def test_labels_measure_it_and_teach_it_nothing(articles, junk):
    texts = prose.documents(60)
    labels = side(texts).with_columns(grade=pl.Series(map(len, texts), dtype=pl.Float64))
    plain, measured = (train_on_sources(side(articles), side(junk), some) for some in (EXAMPLES.empty(), labels))
    assert plain[0].equals(measured[0])
    assert plain[1]["spearman"].item() is None
    assert measured[1]["length_spearman"].item() > 0.99 > measured[1]["spearman"].item()


def test_it_cannot_win_by_markup_or_length(store):
    def marked_up(text):
        text = re.sub(r"\. ", ".<ref name=source> [12] {{cite web}} https://wiki.example/page\n\n## ", text.upper())
        return text.replace(" THE ", " **THE** <unk> @-@ &amp; ")

    long_and_marked = [marked_up(text) for text in prose.documents(40, 1, sentences=40)]
    score, held_out = train(store, long_and_marked, prose.documents(400, 2, sentences=4))
    assert abs(held_out - 0.5) < 0.1
    unseen = prose.documents(10, 3)
    assert score(unseen).tolist() == score([marked_up(text) for text in unseen]).tolist()


def test_training_documents_score_like_unseen_ones(store):
    """Each document repeats names of its own, which a model that had seen it would know."""
    draw = random.Random(0)

    def documents(seed):
        names = lambda: " ".join(["".join(draw.choices("abcdefgh", k=8)) for _ in range(3)] * 10)  # noqa: E731
        return [f"{text}\n{names()}" for text in prose.documents(150, seed)]

    positive, negative, unseen = documents(1), documents(2), documents(3)
    score, _ = train(store, positive, negative)
    assert abs(auc(score(positive), score(unseen)) - 0.5) < 0.1
    assert abs(auc(score(positive), score(negative)) - 0.5) < 0.1
    edited = [f"Posted by admin\n{text}" for text in positive]
    assert abs(auc(score(edited), score(unseen)) - 0.5) < 0.1


def test_one_document_cannot_be_held_out(articles, junk):
    weights, held_out = train_on_sources(side(articles[:1]), side(junk), EXAMPLES.empty())
    assert weights.is_empty()
    assert held_out.is_empty()


@given(st.lists(st.text("abA1 \n.你好", max_size=150), min_size=1, max_size=4))
def test_passages_are_32_words_without_numbers(texts):
    passages, owners, _ = passages_of(pl.Series(texts))
    words = [[word for word in re.findall("[abA1]+|[你好]", text) if "1" not in word] for text in texts]
    expected = [(at, some[first : first + 32]) for at, some in enumerate(words) for first in range(0, len(some), 32)]
    assert [(at, re.findall("[abA]+|[你好]", text)) for at, text in zip(owners, passages, strict=True)] == expected


def test_a_book_is_spread_over_the_folds():
    assert len(set(passages_of(pl.Series(["\n".join(prose.documents(300))]))[2])) > 1


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=9)] * 2)
def test_auc_counts_pairs(positives, negatives):
    wins = [(good > bad) + (good == bad) / 2 for good in positives for bad in negatives]
    assert auc(np.array(positives), np.array(negatives)) == pytest.approx(np.mean(wins))


def test_the_sample_of_examples_ignores_order_and_stray_languages():
    languages = ["de"] * 5 + ["en"] * 400
    frame = pl.DataFrame({"hash": pl.Series(range(405), dtype=pl.UInt64), "language": languages, "text": "x" * 1000})
    chosen = sample([frame], 150_500)
    assert sample([*frame.reverse().iter_slices(7), frame[:50]], 150_500).equals(chosen)
    assert list(by_language(chosen, 150_500, strays=True)) == ["de", "en"]
    [(language, part)] = by_language(chosen, 150_500, strays=False).items()
    assert (language, part["text"].str.len_bytes().sum()) == ("en", 150_500)


def given_classifier(store, content, **settings):
    return PretrainedClassifier.of(
        "harm.nsfw", FastText(model="m", **settings), lambda _: [store.put_file("m", content)]
    )


@pytest.mark.heavy
def test_a_given_model_scores_as_fasttext_does(store, spam_model, articles, junk):
    import fasttext

    texts = [articles[0], junk[1].replace(". ", ".\n")]
    scores = given_classifier(store, spam_model.read_bytes(), label="__label__spam")(pl.Series([*texts, " \n"]))
    labels, probabilities = fasttext.load_model(str(spam_model)).predict(junk[1])
    assert labels == ("__label__spam",)
    assert scores[0] < 0.5
    assert scores[1:].to_list() == [pytest.approx(min(probabilities[0], 1), abs=1e-5), None]


@pytest.mark.parametrize(("label", "message"), [("spm", "Did you mean 'spam'"), (None, "Choose from: clean, spam")])
def test_a_wrong_label_is_refused(store, spam_model, label, message):
    with pytest.raises(BuildError, match=f"harm.nsfw.label: .*{message}"):
        given_classifier(store, spam_model.read_bytes(), label=label)(pl.Series(["text"]))


@pytest.mark.parametrize("size", [0, 30, 5000, -9])
def test_a_damaged_model_is_refused(store, spam_model, size):
    with pytest.raises(BuildError, match="not a fastText classifier, or is damaged"):
        given_classifier(store, spam_model.read_bytes()[:size], label="spam")(pl.Series(["text"]))
