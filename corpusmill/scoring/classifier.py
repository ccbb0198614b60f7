"""Scores text by a classifier that `classifier_training` made, with the terms and the linear layer of the page models.

There is a model for each of eight folds, and text is scored by the one that did not learn from its fold. The fold comes
from the lowest hash among the text's 4-grams, so a lightly edited copy of a training document falls in the same one.
"""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.shards import Shard
from corpusmill.core.tables.scores import FOLDS
from corpusmill.core.text.buffers import Bytes, Hashes, Positions, Texts, from_texts, room_for_texts, to_texts
from corpusmill.core.text.characters import DIGIT
from corpusmill.core.text.jit import lean_kernel
from corpusmill.core.text.words import Words, room_for_words, split_words
from corpusmill.scoring.pages import model as built_in
from corpusmill.scoring.pages.features import (
    EMPTY_BIN,
    KINDS,
    LAYOUT,
    SKETCH_BINS,
    Floats,
    fill_sketch,
)
from corpusmill.scoring.pages.linear import GAIN, IDF, OUTPUTS, ROW, Linear

Basis = Literal["words", "page", "built_in"]  # what a model reads: words alone, layout too, or our model's outputs too

_PASSAGE_WORDS = 32
_SECTION_WORDS = 4096  # a book is spread over the folds
_MARGIN = 0.05

_MARKUP = "|".join(
    [
        r"</?[A-Za-z][^<>\n]*>",
        r"https?://[!-~]*",
        r"\{\{[^{}]*\}\}",  # a wiki template
        r"\\[A-Za-z]+",
        r"&[a-z]+;",
        r"\[(?:[A-Z_]+|edit|citation needed|编辑)\]",
    ]
)


class Classifier(NamedTuple):
    basis: Basis
    terms: Linear  # an output for each fold
    signals: Floats  # for each fold, the weights of `signals_of`


def classifier_of(weights: pl.DataFrame) -> Classifier:
    terms, signals = weights.filter(pl.col("term").is_not_null()), weights.filter(pl.col("term").is_null())
    exact, kinds = terms["weights"].to_numpy(), terms["term"].to_numpy() % 4
    rows, scales = np.zeros((len(terms), ROW), np.int8), np.full((KINDS, OUTPUTS), 1e-12, np.float32)
    for kind in range(KINDS):
        scales[kind] += np.abs(exact[kinds == kind]).max(initial=0) / 127**2
    steps = exact / scales[kinds, :FOLDS]
    gains = np.ceil(np.abs(steps).max(axis=1) / 127).clip(1, 127)
    rows[:, :FOLDS], rows[:, GAIN], rows[:, IDF] = np.rint(steps / gains[:, None]), gains, terms["idf"]
    basis: Basis = "words" if len(signals) == 1 else "page" if len(signals) == 1 + len(LAYOUT) else "built_in"
    linear = Linear.of(terms["term"].to_numpy(), rows, scales, built_in.TEXT_SLOTS)
    return Classifier(basis, linear, signals["weights"].to_numpy().T)


@lru_cache(4)
def load_classifier(weights: Shard) -> Classifier:
    return classifier_of(weights.read())


def score_quality(texts: pl.Series, classifier: Classifier, language: str) -> pl.Series:
    """From 0 to 1. A text with no words gets 0."""
    count, owners, sizes = len(texts), np.arange(len(texts)), np.ones(len(texts))
    if classifier.basis == "words":
        texts, owners, folds = passages_of(texts)  # as in training; whole texts would be scored by length
        sizes = texts.str.len_bytes().to_numpy()
    sketches = np.empty((len(texts), SKETCH_BINS), np.uint64)
    layout, outputs = built_in.first_layer(texts, built_in.load_model().layers.simplified, classifier.terms, sketches)
    if classifier.basis != "words":
        folds = folds_of(sketches)
    signals = signals_of(texts, layout, classifier.basis, language)
    grades = outputs[np.arange(len(texts)), folds] + (signals * classifier.signals[folds]).sum(axis=1, dtype=np.float64)

    sizes = sizes * (sketches != EMPTY_BIN).any(axis=1)
    totals = np.bincount(owners, sizes, count)
    grades = np.bincount(owners, sizes * grades, count) / np.maximum(totals, 1)
    # Grades past either end of the scale are squeezed and not clipped, so that they keep their order.
    inside = np.clip(grades, _MARGIN, 1 - _MARGIN)
    scores = inside + _MARGIN * (grades - inside) / (_MARGIN + np.abs(grades - inside))
    return pl.Series(np.where(totals > 0, scores, 0).round(6))


def signals_of(texts: pl.Series, layout: Floats, basis: Basis, language: str) -> Floats:
    """What a model reads besides terms: a constant; the layout; the built-in first layer's outputs and `quality`."""
    parts = [np.ones((len(texts), 1), np.float32)] + ([] if basis == "words" else [layout])
    if basis == "built_in":
        nothing, model = pl.lit(None, pl.String), built_in.load_model()
        pages = texts.to_frame("text").with_columns(language=pl.lit(language), url=nothing, whole_page=nothing)
        inputs = built_in.standardised(built_in.raw_inputs(pages, model.layers), model.means, model.deviations)
        quality = (built_in.forward(model.quality, inputs) * built_in.GRADE_SHARES).sum(axis=1, keepdims=True)
        parts += [inputs[:, built_in.OF_TERMS], quality.astype(np.float32)]
    return np.hstack(parts)


def folds_of(sketches: Hashes) -> NDArray[np.int64]:
    folds: NDArray[np.int64] = (sketches.min(axis=1) // SKETCH_BINS % FOLDS).astype(np.int64)
    return folds


def passages_of(texts: pl.Series) -> tuple[pl.Series, Positions, Positions]:
    """The texts without markup, numbers, punctuation or layout, cut into passages; and the text and fold of each."""
    buffers = to_texts(texts.str.replace_all(_MARKUP, " "))
    most = len(texts) + len(buffers.data) // _PASSAGE_WORDS
    (data, offsets), owners = room_for_texts(most, len(buffers.data)), np.empty(most, np.int64)
    sketches = np.empty((most, SKETCH_BINS), np.uint64)
    count = _cut_passages(buffers, room_for_words(buffers.offsets), data, offsets, owners, sketches)
    return from_texts(data, offsets[: count + 1]), owners[:count], folds_of(sketches[:count])


@lean_kernel
def _cut_passages(
    texts: Texts, words: Words, out: Bytes, offsets: Positions, owners: Positions, sketches: Hashes
) -> int:
    """Every passage gets the sketch of its section."""
    (starts, ends, hashes, classes), count, filled = words, 0, np.uint64(0)
    for index in range(len(texts.offsets) - 1):
        kept = np.uint64(0)
        for word in range(np.uint64(split_words(texts.data, texts.offsets[index], texts.offsets[index + 1], words))):
            starts[kept], ends[kept], hashes[kept] = starts[word], ends[word], hashes[word]
            kept += np.uint64(not classes[word] & DIGIT)
        total = int(np.int64(kept))
        for first in range(0, total, _PASSAGE_WORDS):
            if first % _SECTION_WORDS == 0:
                fill_sketch(hashes[first : min(first + _SECTION_WORDS, total)], sketches[count])
            else:
                for place in range(SKETCH_BINS):
                    sketches[count, place] = sketches[count - 1, place]
            end = starts[first]
            for word in range(np.uint64(first), np.uint64(min(first + _PASSAGE_WORDS, total))):
                out[filled] = ord(" ")
                filled, end = filled + np.uint64(starts[word] > end), ends[word]
                for position in range(np.uint64(starts[word]), np.uint64(end)):
                    out[filled] = texts.data[position]
                    filled += np.uint64(1)
            owners[count], offsets[count + 1] = index, filled
            count += 1
    return count
