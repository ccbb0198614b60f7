"""Fits the linear layers by ridge regression on TF-IDF vectors."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from corpusmill.config.pages import FORMATS, LANGUAGES, TOPICS
from corpusmill.core.text.buffers import to_texts
from corpusmill.scoring.pages.features import KINDS, PAIR, describe, new_scratch, spell_term
from corpusmill.scoring.pages.linear import GAIN, IDF, OUTPUTS, ROW, slot_of
from corpusmill.scoring.pages.model import CLASSES, GRADES, TEXT_SLOTS, URL_SLOTS, VERDICTS, address_words
from scripts.page_models import examples
from scripts.page_models.word_vectors import word_vectors

_LEVELS_IN_A_DEVIATION = 4
_MARKED = (["SG"], ["SA"], ["SS", "SK"], ["W"])
MARKERS = slice(VERDICTS.stop - len(_MARKED), VERDICTS.stop)


class Head(NamedTuple):
    """Some outputs of a layer, and how they are fitted."""

    outputs: slice
    targets: np.ndarray  # NaN for a page without the label
    penalty: float
    kind_weights: tuple  # of words, pairs and title words
    idf_power: float = 0  # below 0, common terms count for more than their IDF says
    vector_weight: float = 0


class Problem(NamedTuple):
    vocabulary: pl.DataFrame
    matrix: sparse.csr_matrix
    vectors: np.ndarray
    heads: list
    marked: np.ndarray | None = None  # for each page and marker: 1 for that junk, 0 for a page to keep, else NaN


def one_hot(column, names):
    return np.column_stack([(column == name).cast(pl.Float32).to_numpy() for name in names])


def class_targets(pages):
    return np.hstack([one_hot(pages["topic"], TOPICS), one_hot(pages["format"], FORMATS)])


def teaching_rows(pages):
    """Variants would only count a page's terms twice, so the networks alone learn from them."""
    return ((pages["variant"] == "") & pages["language"].is_in(LANGUAGES)).to_numpy()


def text_problem(pages, simplified, cache):
    vocabulary, matrix = vectorise(pages["text"], teaching_rows(pages), simplified, (2, 5, 3), TEXT_SLOTS)
    is_pair_of_words = (pl.col("kind") == PAIR) & ~pl.col("spelling").str.contains(r"^\p{Han}{2}$")
    spellings = vocabulary.select(pl.when(~is_pair_of_words).then("spelling").fill_null("")).to_series()
    grades = [pages[name].to_numpy()[:, None] for name in ("edu_grade", "grade")]
    heads = [
        Head(slice(len(TOPICS)), one_hot(pages["topic"], TOPICS), 1.2, (1, 0.75, 0.25), 0.1, 0.25),
        Head(slice(len(TOPICS), CLASSES.stop), one_hot(pages["format"], FORMATS), 1.2, (0.8, 1.3, 0.25), 0, 0.1),
        Head(slice(GRADES.start, GRADES.start + 1), grades[0], 1, (1, 1, 0.2), -0.3, 0.05),
        Head(slice(GRADES.start + 1, GRADES.stop), grades[1], 1.5, (1, 1, 0.2), -0.3, 0.15),
        Head(
            slice(VERDICTS.start, MARKERS.start),
            one_hot(pages["verdict"], examples.VERDICTS),
            1.5,
            (1, 1, 0.3),
            0,
            0.12,
        ),
    ]
    marked = [
        pages["verdict"].replace_strict({"G": 0, "T": 0} | dict.fromkeys(junk, 1), default=None) for junk in _MARKED
    ]
    marked = np.column_stack([column.cast(pl.Float32).to_numpy() for column in marked])
    return Problem(vocabulary, matrix, word_vectors(spellings, cache), heads, marked)


def url_problem(pages, simplified):
    vocabulary, matrix = vectorise(
        address_words(pages["url"]), teaching_rows(pages), simplified, (2, 4, len(pages)), URL_SLOTS
    )
    targets = np.where(pages["url"].is_null().to_numpy()[:, None], np.nan, class_targets(pages))
    no_vectors = np.zeros((len(vocabulary), 0), np.float32)
    return Problem(vocabulary, matrix, no_vectors, [Head(CLASSES, targets, 1.5, (1, 0.5, 0))])


def vectorise(texts, counted, simplified, least_pages, slot_count):
    """The terms that enough pages use, commonest first, and each text's TF-IDF vector over them."""
    buffers, scratch, hashes, counts = to_texts(texts), new_scratch(), [], []
    for index in range(len(texts)):
        distinct = describe(buffers, index, simplified, scratch)
        hashes.append(scratch.terms[:distinct].copy())
        counts.append(scratch.counts[:distinct].copy())
    pages = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, hashes)))
    places = np.concatenate([np.arange(len(part), dtype=np.uint16) for part in hashes])
    uses = pl.DataFrame(
        {"term": np.concatenate(hashes), "count": np.concatenate(counts), "page": pages, "place": places}
    )
    vocabulary = (
        uses.filter(counted[pages])
        .group_by("term")
        .agg(pl.col("page", "place").first(), pages=pl.len())
        .with_columns(kind=(pl.col("term") % 4).cast(pl.Int64))
        .filter(pl.col("pages") >= pl.lit(pl.Series(least_pages)).gather(pl.col("kind")))
        .sort("pages", "term", descending=True)
    )
    vocabulary = (
        vocabulary.filter(pl.Series(slot_of(vocabulary["term"].to_numpy(), slot_count)).is_first_distinct())
        .with_columns(idf=(10 * ((int(counted.sum()) / pl.col("pages")).log() + 0.5)).round().cast(pl.Int8))
        .with_row_index("column")
    )
    spellings = [""] * len(vocabulary)
    for (page,), terms in vocabulary.select("page", "column", "place").group_by("page"):
        describe(buffers, page, simplified, scratch)
        for _, column, place in terms.iter_rows():
            spellings[column] = spell_term(scratch, place)

    uses = uses.join(vocabulary.select("term", "column", "kind", "idf"), on="term", maintain_order="left")
    weight = pl.col("count").cast(pl.Float32).sqrt() * pl.col("idf")
    values = uses.select(weight / (weight**2).sum().over("page", "kind").sqrt()).to_series().cast(pl.Float32)
    starts = np.searchsorted(uses["page"], np.arange(len(texts) + 1))
    matrix = sparse.csr_matrix((values, uses["column"], starts), (len(texts), len(vocabulary)))
    return vocabulary.with_columns(spelling=pl.Series(spellings)), matrix


def fit_layer(problem, rows, languages):
    """The arrays that `Linear.of` takes, fitted to the chosen rows."""
    kinds, idf = problem.vocabulary["kind"].to_numpy(), problem.vocabulary["idf"].to_numpy()
    weights = np.zeros((len(kinds), OUTPUTS), np.float32)
    for head in problem.heads:
        labelled = ~np.isnan(head.targets[:, 0])
        targets = head.targets.copy()
        for language in np.unique(languages[labelled]):  # the networks add each language's mean back
            targets[languages == language] -= targets[labelled & (languages == language)].mean(axis=0)
        emphasis = (np.array(head.kind_weights)[kinds] * (idf / 40) ** head.idf_power).astype(np.float32)
        matrix = problem.matrix[rows & labelled]
        matrix.data *= emphasis[matrix.indices]
        fitted = _ridge(matrix, problem.vectors, head.vector_weight, targets[rows & labelled], head.penalty)
        weights[:, head.outputs] = fitted * emphasis[:, None]

    if problem.marked is not None:
        for language in LANGUAGES:
            own = rows & (languages == language)
            weights[:, MARKERS] = np.maximum(weights[:, MARKERS], _markers(problem.matrix[own], problem.marked[own]))
    return problem.vocabulary["term"].to_numpy(), *_quantised(weights, kinds, idf)


def _markers(matrix, marked):
    """How much likelier each term is in a kind of junk than in pages to keep, and 0 for all but clear cases.

    Spam is often a stolen article with a few keywords added, which a sum over all its terms would drown.
    """
    uses = (matrix > 0).T.astype(np.float32)
    in_junk, in_kept = uses @ (marked == 1), uses @ (marked == 0)
    ratio = ((in_junk - 1).clip(0.01) / (marked == 1).sum(axis=0)) / ((in_kept + 1) / (marked == 0).sum(axis=0))
    return (np.log(ratio) - 1.5).clip(0) * (in_junk >= 3) * (in_junk > 1.5 * in_kept)


def _quantised(weights, kinds, idf):
    """Rows of bytes and their scales. Most weights need only a few levels, so the file compresses well."""
    scales = np.full((KINDS, OUTPUTS), 1e-12, np.float32)
    for kind in set(kinds):
        scales[kind] += weights[kinds == kind].std(axis=0) / _LEVELS_IN_A_DEVIATION
    levels = weights / scales[kinds]
    gains = np.ceil(np.abs(levels).max(axis=1) / 127).clip(1, 127)
    rows = np.zeros((len(kinds), ROW), np.int8)
    rows[:, :OUTPUTS], rows[:, GAIN], rows[:, IDF] = np.rint(levels / gains[:, None]).clip(-127, 127), gains, idf
    return rows, scales


def _ridge(matrix, vectors, vector_weight, targets, penalty, steps=10):
    """The weights of terms, when a page is its TF-IDF vector and the weighted sum of its terms' vectors.

    Conjugate gradients on the dual problem. The dense part is the preconditioner, so few steps are needed.
    """
    dense = matrix @ vectors * np.float32(vector_weight)
    inverse = np.linalg.inv((penalty + 1) * np.eye(dense.shape[1]) + dense.T @ dense).astype(np.float32)
    duals, residual, direction, before = np.zeros_like(targets), targets.copy(), 0, np.inf
    for _ in range(steps if targets.shape[1] > 1 else 2 * steps):
        eased = residual - dense @ (inverse @ (dense.T @ residual))
        size = (residual * eased).sum(axis=0) + 1e-20
        direction, before = eased + size / before * direction, size
        product = matrix @ (matrix.T @ direction) + dense @ (dense.T @ direction) + penalty * direction
        step = size / ((direction * product).sum(axis=0) + 1e-20)
        duals, residual = duals + step * direction, residual - step * product
    return matrix.T @ duals + vectors @ (dense.T @ duals) * np.float32(vector_weight)
