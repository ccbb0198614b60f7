"""Scores how like a user's examples a text is, with the terms and the linear layer of the page models.

A word or pair weighs the logarithm of how much more often the examples use it than the web does, as in DSIR (arXiv
2302.03169). The web's rates are the page models' IDF, so it needs no negative examples, and no corpus.
A text's likeness is the mean weight of its terms. Examples are short questions and documents are long pages, so length,
layout, the commonest words and the wording of a question all count for nothing.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.shards import Shard
from corpusmill.core.text.buffers import Texts, to_texts
from corpusmill.core.text.jit import lean_kernel
from corpusmill.scoring.classifier_training import describe_texts
from corpusmill.scoring.pages.features import KINDS, PAIR, TITLE, WORD, Floats, Scratch, describe, new_scratch
from corpusmill.scoring.pages.linear import (
    GAIN,
    IDF,
    MAX_TERMS,
    OUTPUTS,
    ROW,
    Linear,
    Projection,
    new_projection,
    project,
    slot_of,
)
from corpusmill.scoring.pages.model import MODEL_FILE, TEXT_SLOTS, load_model

_COMMON = 0.3  # a term that more of a language's pages use says nothing of their subject
_SMOOTHING = 0.05  # added to a term's expected uses, so that one use of a rare term does not decide
_KIND_WEIGHTS = {WORD: 1.0, PAIR: 0.5}
_PRIOR_TERMS = 60  # of weight 0, added to every text, so that a few lucky words do not lift a very short one

_TERMS_OF_A_PAGE = 200  # distinct words, or pairs, that are not common
_UNKNOWN_IDF = 100  # just above that of the rarest term in the page models
_COMMONEST = {"en": "the", "zh": "的"}
_QUESTION_WORDING = (
    r"(?i)\b(questions?|answers?|(which|what|all|none|each) of (the following|these|the above)|statements?|"
    r"(best|most likely) (describes?|explains?)|true or false|what|why|how)\b"
    r"|[下以]列|以下|下面|哪[一个项些种]*|什么|为何|如何|[不]?正确|错误的|说法|叙述|选项|问题|题目|答案|属于|[?？]"
)


def train_likeness(goals: Sequence[pl.DataFrame], language: str) -> pl.DataFrame:
    """LIKENESS_WEIGHTS, from the EXAMPLES of each goal in one language. Every goal counts the same."""
    web = _web_shares(language)
    terms = pl.concat(_rates(goal["text"], web) for goal in goals)
    kind = pl.col("term") % 4
    terms = terms.group_by("term").agg(pl.col("ratio").sort().sum() / len(goals))
    terms = terms.select("term", weight=pl.col("ratio").log1p().round(3) * kind.replace_strict(_KIND_WEIGHTS))
    terms = terms.sort("weight", "term", descending=True)
    terms = terms.filter(pl.Series(slot_of(terms["term"].to_numpy(), TEXT_SLOTS)).is_first_distinct())
    return terms.head(MAX_TERMS).cast({"weight": pl.Float32})


def _web_shares(language: str) -> pl.DataFrame:
    """For each term of the page models, the `share` of the language's pages that use it; a null term is any other."""
    with np.load(MODEL_FILE) as saved:
        known = pl.DataFrame({"term": saved["text_terms"], "idf": saved["text_rows"][:, IDF]})
    commonest = describe_texts(pl.Series([_COMMONEST[language]])).uses.filter(pl.col("term") % 4 == WORD)
    least = known.join(commonest, on="term")["idf"].item()
    known = pl.concat([known, pl.DataFrame([(None, _UNKNOWN_IDF)], known.schema, orient="row")])
    return known.select("term", share=((least - pl.col("idf")) / 10).exp())


def _rates(examples: pl.Series, web: pl.DataFrame) -> pl.DataFrame:
    """For each term, the `ratio` of the examples that use it to those that would if they were web text."""
    uses = describe_texts(examples.str.replace_all(_QUESTION_WORDING, "\n")).uses
    terms = uses.filter(pl.col("term") % 4 != TITLE).group_by("term").len("examples").join(web, on="term", how="left")
    terms = terms.with_columns(pl.col("share").fill_null(web["share"][-1])).filter(pl.col("share") < _COMMON)
    expected = pl.col("share") * pl.sum("examples").over(pl.col("term") % 4) / _TERMS_OF_A_PAGE
    return terms.select("term", ratio=pl.col("examples") / (expected + _SMOOTHING))


def linear_of(weights: pl.DataFrame) -> Linear:
    scale = weights["weight"].to_numpy().max(initial=1) / 127
    rows = np.zeros((len(weights), ROW), np.int8)
    rows[:, 0], rows[:, GAIN], rows[:, IDF] = np.rint(weights["weight"].to_numpy() / scale), 1, 1
    return Linear.of(weights["term"].to_numpy(), rows, np.full((KINDS, OUTPUTS), scale, np.float32), TEXT_SLOTS)


@lru_cache(4)
def load_likeness(weights: Shard) -> Linear:
    return linear_of(weights.read())


def score_likeness(texts: pl.Series, linear: Linear) -> pl.Series:
    """From 0, for a text that shares no term with the examples, towards 1."""
    means, scratch = np.empty(len(texts), np.float64), new_scratch()
    room = new_projection(scratch), np.empty(OUTPUTS + 2, np.float32)
    _mean_weights(to_texts(texts), load_model().layers.simplified, linear, scratch, *room, means)
    return pl.Series((means / (1 + means)).round(6))


@lean_kernel
def _mean_weights(
    texts: Texts,
    simplified: NDArray[np.uint16],
    linear: Linear,
    scratch: Scratch,
    work: Projection,
    outputs: Floats,
    means: NDArray[np.float64],
) -> None:
    """A term counts by the square root of its uses, so repeating a word gains little."""
    for index in range(len(means)):
        distinct = describe(texts, index, simplified, scratch)
        project(linear, scratch, distinct, work, outputs)
        size = np.float32(_PRIOR_TERMS)
        for place in range(distinct):
            size += np.sqrt(np.float32(scratch.counts[place]))
        means[index] = 2 * (work.sums[WORD, 0] + work.sums[PAIR, 0]) * linear.scales[WORD, 0] / size
