"""Trains the classifier of one language by ridge regression, and measures it on text that it did not learn from."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.pages import LANGUAGES
from corpusmill.core.tables.scores import FOLDS, HELD_OUT, WEIGHTS
from corpusmill.core.text.buffers import Hashes, Positions, Texts, to_texts
from corpusmill.core.text.jit import lean_kernel
from corpusmill.scoring.agreement import auc, held_out_groups, rank_agreement
from corpusmill.scoring.classifier import Basis, classifier_of, folds_of, passages_of, score_quality, signals_of
from corpusmill.scoring.pages.features import LAYOUT, SKETCH_BINS, Floats, Scratch, describe, fill_sketch, new_scratch
from corpusmill.scoring.pages.linear import MAX_TERMS, slot_of
from corpusmill.scoring.pages.model import TEXT_SLOTS, load_model, score_pages
from corpusmill.scoring.ridge import Matrix, fit_ridge, multiply

LEAST_LABELS = 40  # users are asked for 50, of which some may be copies or be taken down
_AUC_PASSAGES = 4  # are scored together, so 128 words
_LEAST_TEXTS = 3  # that use a term

# How much each input counts, chosen on the sets of benchmarks/classifier.py.
_PENALTY, _SOURCES_PENALTY = 1.0, 3.0
_KIND_WEIGHTS = (1, 1, 0.2)
_LAYOUT_WEIGHT, _FIRST_LAYER_WEIGHT, _QUALITY_WEIGHT = 0.04, 0.05, 0.3


class Described(NamedTuple):
    uses: pl.DataFrame  # the `count` of each `term` in each `text`
    layout: Floats
    sketches: Hashes


def train_on_labels(labels: pl.DataFrame, from_scratch: bool, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """WEIGHTS and HELD_OUT, from EXAMPLES with grades from 0 to 1. Both are empty if there are too few."""
    described, grades = describe_texts(labels["text"]), labels["grade"].to_numpy()
    copies = held_out_groups(described.sketches)
    if len(set(copies)) < LEAST_LABELS or grades.min() == grades.max():
        return WEIGHTS.empty(), HELD_OUT.empty()
    folds = [folds_of(described.sketches)]
    left_out = np.zeros((len(labels), FOLDS), bool)
    left_out[copies, folds[0]] = True
    subsets = ~left_out[copies]

    # Those models score the corpus. A site spans their folds, so more are fitted to measure them on other sites.
    groups, sites = held_out_groups(described.sketches, labels["site"]), labels["site"].drop_nulls().n_unique()
    if sites and np.bincount(groups).max() <= len(groups) / 2:
        site_folds = _even_folds(groups, seed)
        folds, subsets = [*folds, FOLDS + site_folds], np.hstack([subsets, site_folds[:, None] != np.arange(FOLDS)])
    language = labels["language"][0]
    basis: Basis = "page" if from_scratch or language not in LANGUAGES else "built_in"
    signals = signals_of(labels["text"], described.layout, basis, language)
    weights, predicted = _fit(described.uses, _KIND_WEIGHTS, signals, grades, np.full(len(grades), _PENALTY), subsets)

    worst = min((predicted[np.arange(len(labels)), own] for own in folds), key=lambda own: rank_agreement(own, grades))
    return weights, _held_out(_against_labels(worst, labels) | {"sites_held_out": sites if folds[1:] else 0})


def train_on_sources(
    positive: pl.DataFrame, negative: pl.DataFrame, labels: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """WEIGHTS and HELD_OUT. Both are empty if a side has too few documents to hold any out. `labels` only measure it.

    Both sides are cut into passages of one length and weigh the same, so neither length nor amount tells them apart.
    """
    (good, good_folds), (bad, bad_folds) = (_passages(side["text"]) for side in (positive, negative))
    if any(len(folds) - np.bincount(folds, minlength=1).max() <= _AUC_PASSAGES for folds in (good_folds, bad_folds)):
        return WEIGHTS.empty(), HELD_OUT.empty()
    folds, is_good = np.append(good_folds, bad_folds), np.arange(len(good) + len(bad)) < len(good)
    penalties = _SOURCES_PENALTY * np.where(is_good, len(good), len(bad)) / min(len(good), len(bad))
    uses, constant = describe_texts(pl.concat([good, bad])).uses, np.ones((len(folds), 1), np.float32)
    weights, predicted = _fit(uses, (1, 1, 0), constant, is_good * 1.0, penalties, folds[:, None] != np.arange(FOLDS))

    own, language = predicted[np.arange(len(folds)), folds], positive["language"][0]
    sides = (np.add.reduceat(side, range(0, len(side), _AUC_PASSAGES))[:-1] for side in (own[is_good], own[~is_good]))
    figures = {"auc": auc(*sides), "positives": len(positive), "negatives": len(negative)}
    classifier = classifier_of(weights)
    if len(labels) >= LEAST_LABELS and labels["grade"].n_unique() > 1:
        figures |= _against_labels(score_quality(labels["text"], classifier, language).to_numpy(), labels)
    elif language in LANGUAGES and len(negative) >= LEAST_LABELS:
        # Its work is to rank web pages among themselves, and the built-in model is the only other judge of that.
        scores, quality = score_quality(negative["text"], classifier, language).to_numpy(), _built_in_quality(negative)
        figures["spearman_with_built_in"] = rank_agreement(scores, quality)
        figures["length_spearman"] = rank_agreement(negative["text"].str.len_bytes().to_numpy(), quality)
    return weights, _held_out(figures)


def _against_labels(scores: NDArray[np.floating], labels: pl.DataFrame) -> dict[str, float]:
    judges = {"spearman": scores, "length_spearman": labels["text"].str.len_bytes().to_numpy()}
    if labels["language"][0] in LANGUAGES:
        judges["built_in_spearman"] = _built_in_quality(labels)
    grades = labels["grade"].to_numpy()
    return {name: rank_agreement(values, grades) for name, values in judges.items()} | {"labels": len(labels)}


def _built_in_quality(examples: pl.DataFrame) -> NDArray[np.float64]:
    nothing = pl.lit(None, pl.String)
    return score_pages(examples.with_columns(url=nothing, whole_page=nothing))["quality"].fill_null(0).to_numpy()


def _held_out(figures: dict[str, float]) -> pl.DataFrame:
    return pl.DataFrame([{name: round(value, 4) for name, value in figures.items()}], schema=HELD_OUT.schema)


def _even_folds(groups: Positions, seed: int) -> Positions:
    """Each group, largest first, goes to the fold that has fewest rows."""
    sizes, filled = np.bincount(groups), np.zeros(FOLDS, np.int64)
    folds = np.zeros(len(sizes), np.int64)
    for group in np.lexsort([np.random.default_rng(seed).permutation(len(sizes)), -sizes]):
        folds[group] = filled.argmin()
        filled[folds[group]] += sizes[group]
    return folds[groups]


def _passages(texts: pl.Series) -> tuple[pl.Series, Positions]:
    """With the fold of each. The text of a fold is joined first, so that short texts fill passages too."""
    passages, _, folds = passages_of(texts)
    return passages_of(pl.concat(passages.filter(folds == fold).str.join(" ") for fold in range(FOLDS)))[:2]


def describe_texts(texts: pl.Series) -> Described:
    buffers, scratch, simplified = to_texts(texts), new_scratch(), load_model().layers.simplified
    layout, sketches = np.empty((len(texts), len(LAYOUT)), np.float32), np.empty((len(texts), SKETCH_BINS), np.uint64)
    terms, counts = [scratch.terms[:0]], [scratch.counts[:0]]
    for index in range(len(texts)):
        distinct = _describe_one(buffers, index, simplified, scratch, sketches[index])
        layout[index] = scratch.layout
        terms.append(scratch.terms[:distinct].copy())
        counts.append(scratch.counts[:distinct].copy())
    owners = np.repeat(np.arange(len(texts), dtype=np.uint32), list(map(len, terms[1:])))
    uses = pl.DataFrame({"text": owners, "term": np.concatenate(terms), "count": np.concatenate(counts)})
    return Described(uses, layout, sketches)


@lean_kernel
def _describe_one(texts: Texts, index: int, simplified: NDArray[np.uint16], scratch: Scratch, sketch: Hashes) -> int:
    distinct = describe(texts, index, simplified, scratch)
    fill_sketch(scratch.words.hashes[: scratch.word_count[0]], sketch)
    return distinct


def _fit(
    uses: pl.DataFrame,
    kind_weights: tuple[float, ...],
    signals: Floats,
    targets: NDArray[np.floating],
    penalties: NDArray[np.float64],
    subsets: NDArray[np.bool_],
) -> tuple[pl.DataFrame, Floats]:
    """WEIGHTS of the first FOLDS subsets, and what the model of each subset predicts for each row."""
    count = len(signals)
    vocabulary = _vocabulary(uses, count)
    term_weights = np.array(kind_weights, np.float32)[vocabulary["term"].to_numpy() % 4]
    uses = uses.join(vocabulary.with_row_index("column"), on="term", maintain_order="left")
    rows, columns = uses["text"].to_numpy(), uses["column"].to_numpy()
    values = np.sqrt(uses["count"].to_numpy(), dtype=np.float32) * uses["idf"].to_numpy()
    norm_of = rows * 4 + (uses["term"] % 4).cast(pl.UInt32).to_numpy()
    values *= term_weights[columns] / np.sqrt(np.bincount(norm_of, values**2)).astype(np.float32)[norm_of]

    means, signal_weights = signals.mean(axis=0), _signal_weights(signals)
    means[0] = 0
    ends = np.searchsorted(rows, np.arange(count + 1))
    places, width = np.repeat(ends[1:], signals.shape[1]), len(vocabulary) + signals.shape[1]
    matrix = Matrix(
        ends + np.arange(count + 1) * signals.shape[1],
        np.insert(columns, places, np.tile(np.arange(len(vocabulary), width), count)),
        np.insert(values, places, ((signals - means) * signal_weights).ravel()),
        width,
    )
    mean = np.float32(np.average(targets, weights=1 / penalties))
    fitted = fit_ridge(matrix, (targets - mean).astype(np.float32), penalties.astype(np.float32), subsets)

    weights = fitted[:, :FOLDS] * np.append(term_weights, signal_weights)[:, None]
    weights[len(vocabulary)] += mean - (weights[len(vocabulary) :] * means[:, None]).sum(axis=0)
    table = pl.concat([vocabulary, vocabulary.clear(signals.shape[1])]).with_columns(weights=weights)
    return table, multiply(matrix, fitted) + mean


def _vocabulary(uses: pl.DataFrame, texts: int) -> pl.DataFrame:
    """The `term` and `idf` of those that enough texts use. Of two that share a slot, the commoner stays."""
    terms = uses.group_by("term").len().filter(pl.col("len") >= _LEAST_TEXTS).sort("len", "term", descending=True)
    terms = terms.filter(pl.Series(slot_of(terms["term"].to_numpy(), TEXT_SLOTS)).is_first_distinct()).head(MAX_TERMS)
    return terms.select("term", idf=(8 * ((texts / pl.col("len")).log() + 1.5)).round().clip(1, 127).cast(pl.Int8))


def _signal_weights(signals: Floats) -> Floats:
    weights = np.full(signals.shape[1], _FIRST_LAYER_WEIGHT, np.float32)  # those come standardised
    layout = slice(1, 1 + len(LAYOUT))
    weights[-1], weights[0] = _QUALITY_WEIGHT, 1
    weights[layout] = _LAYOUT_WEIGHT / (signals[:, layout].std(axis=0) + 0.03)
    return weights
