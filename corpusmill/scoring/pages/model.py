"""Scores web pages for junk, quality, topic and format. docs/page-models.md is the model card.

A linear layer turns a text's terms into a few dozen scores, and another does so for its URL. Four small networks read
those and the text's layout. Every sum runs in a fixed order, so a page's scores do not depend on its batch.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.pages import FORMATS, JUNK, LANGUAGES, TOP_GRADE, TOPICS
from corpusmill.core.text.buffers import Hashes, Texts, to_texts
from corpusmill.core.text.elision import restore
from corpusmill.core.text.jit import lean_kernel
from corpusmill.plugins import built_in, returns_columns
from corpusmill.scoring.pages.features import LAYOUT, Floats, Scratch, describe, fill_sketch, new_scratch
from corpusmill.scoring.pages.linear import OUTPUTS, Linear, Projection, add_scaled, new_projection, project

MODEL_FILE = Path(__file__).with_name("model.npz")
TEXT_SLOTS, URL_SLOTS = 1 << 20, 1 << 18
_BATCH = 1024  # pages, so that their inputs stay in the processor's cache

# The outputs of the linear layers. Those of a URL end with the formats.
CLASSES = slice(0, len(TOPICS) + len(FORMATS))
GRADES = slice(CLASSES.stop, CLASSES.stop + 2)  # learnt from FineWeb-Edu's grades, and from ours
VERDICTS = slice(GRADES.stop, GRADES.stop + 12)  # the 8 of the rubric, and 4 sums of terms that only junk uses
GRADE_SHARES = np.array([0.7, 0.3])
_USED = np.r_[: VERDICTS.stop, OUTPUTS, OUTPUTS + 1]

# The inputs of the networks. Those that a page lacks are 0.
OF_LAYOUT = slice(0, len(LAYOUT) + 1)  # and the share of the whole page that is left
OF_TERMS = slice(OF_LAYOUT.stop, OF_LAYOUT.stop + len(_USED))
OF_WHOLE_PAGE = slice(OF_TERMS.stop, OF_TERMS.stop + VERDICTS.stop - VERDICTS.start)
OF_LANGUAGE = slice(OF_WHOLE_PAGE.stop, OF_WHOLE_PAGE.stop + len(LANGUAGES))
OF_URL = slice(OF_LANGUAGE.stop, OF_LANGUAGE.stop + CLASSES.stop)


class Network(NamedTuple):
    """One hidden layer of ReLUs, beside a linear path. `first` has the columns of both, the linear path's last."""

    first: Floats
    first_bias: Floats
    second: Floats


class Layers(NamedTuple):
    """What the linear layers need."""

    simplified: NDArray[np.uint16]
    text: Linear
    url: Linear


class Model(NamedTuple):
    layers: Layers
    means: Floats
    deviations: Floats
    junk: Network
    quality: Network
    topic: Network
    format: Network


@cache
def load_model() -> Model:
    with np.load(MODEL_FILE) as saved:
        text, url = (
            Linear.of(saved[f"{name}_terms"], saved[f"{name}_rows"], saved[f"{name}_scales"], slots)
            for name, slots in (("text", TEXT_SLOTS), ("url", URL_SLOTS))
        )
        networks = (Network(*(saved[f"{name}_{part}"] for part in Network._fields)) for name in Model._fields[3:])
        return Model(Layers(saved["simplified"], text, url), saved["means"], saved["deviations"], *networks)


def score_pages_of_shard(texts: pl.DataFrame, languages: pl.DataFrame, urls: pl.DataFrame) -> pl.DataFrame:
    """PAGE_SCORES, from the columns of a build."""
    pages = pl.DataFrame([texts["text"], whole_pages(texts), *languages, *urls])
    return built_in("signals", "page_models").apply(pages)


def whole_pages(texts: pl.DataFrame) -> pl.Series:
    """Each page of TEXTS from before its menus were removed. Null if none were."""
    restored = restore(texts["whole_page"], texts["text"])
    return texts.select(whole_page=pl.when(pl.col("whole_page").is_not_null()).then(restored)).to_series()


@returns_columns(*JUNK, "quality", "topic", "format")
def score_pages(pages: pl.DataFrame) -> pl.DataFrame:
    """The scores of pages that have `text`, `language`, `url` and `whole_page`: the text before it lost its menus.

    The last two may be null. In a language that the models do not know, only `no_prose` is scored.
    """
    model, parts = load_model(), []
    for batch in list(pages.iter_slices(_BATCH)) or [pages]:
        raw = raw_inputs(batch, model.layers)
        inputs = standardised(raw, model.means, model.deviations)
        outputs = (forward(network, inputs) for network in (model.junk, model.quality, model.topic, model.format))
        parts.append(scores_of(raw, *outputs))
    return pl.concat(parts).select(pl.when(pages["text"] != "").then(pl.all()).name.keep())


def address_words(urls: pl.Series) -> pl.Series:
    return urls.str.replace(r"^(?i:https?://(?:www\.)?)", "").str.head(200)


def raw_inputs(pages: pl.DataFrame, layers: Layers) -> Floats:
    layout, outputs = first_layer(pages["text"], layers.simplified, layers.text)
    whole_page = outputs[:, VERDICTS].copy()
    trimmed = pages["whole_page"].is_not_null()
    _, untrimmed = first_layer(pages["whole_page"].filter(trimmed), layers.simplified, layers.text)
    whole_page[trimmed.to_numpy()] = untrimmed[:, VERDICTS]
    left = (pages["text"].str.len_bytes() / pages["whole_page"].str.len_bytes()).fill_null(1).clip(0, 1)
    languages = [(pages["language"] == language).to_numpy() for language in LANGUAGES]
    url = first_layer(address_words(pages["url"]), layers.simplified, layers.url)[1][:, CLASSES]
    columns = [layout, left.to_numpy(), outputs[:, _USED], whole_page, *languages, url]
    return np.column_stack([column.astype(np.float32, copy=False) for column in columns])


def is_covered(raw: Floats) -> NDArray[np.bool_]:
    """Whether a page is in a language that the models know.

    A language model gives a rare language the name of a common one, so most words or many pairs must be known too.
    Chinese characters that form almost no known pair are not another language, but mojibake.
    """
    (words, pairs), languages = raw[:, OF_TERMS][:, -2:].T, raw[:, OF_LANGUAGE]
    is_mojibake = (languages[:, LANGUAGES.index("zh")] > 0) & (pairs < 0.1)
    covered: NDArray[np.bool_] = languages.any(axis=1) & ((words >= 0.8) | (pairs >= 0.3) | is_mojibake)
    return covered


def standardised(raw: Floats, means: Floats, deviations: Floats) -> Floats:
    inputs: Floats = np.clip((raw - means) / deviations, -8, 8)
    inputs[~is_covered(raw), OF_LAYOUT.stop :] = 0
    inputs[~raw[:, OF_URL].any(axis=1), OF_URL] = 0
    return inputs


def first_layer(
    texts: pl.Series, simplified: NDArray[np.uint16], linear: Linear, sketches: Hashes | None = None
) -> tuple[Floats, Floats]:
    """The layout of each text, and the outputs of `linear`. The same pass fills `sketches`, if given."""
    layout, outputs = np.empty((len(texts), len(LAYOUT)), np.float32), np.empty((len(texts), OUTPUTS + 2), np.float32)
    scratch = new_scratch()
    _project_texts(to_texts(texts), simplified, linear, scratch, new_projection(scratch), layout, outputs, sketches)
    return layout, outputs


@lean_kernel
def _project_texts(
    texts: Texts,
    simplified: NDArray[np.uint16],
    linear: Linear,
    scratch: Scratch,
    work: Projection,
    layout: Floats,
    outputs: Floats,
    sketches: Hashes | None,
) -> None:
    for index in range(len(outputs)):
        project(linear, scratch, describe(texts, index, simplified, scratch), work, outputs[index])
        if sketches is not None:
            fill_sketch(scratch.words.hashes[: scratch.word_count[0]], sketches[index])
        for column in range(len(LAYOUT)):
            layout[index, column] = scratch.layout[column]


def forward(network: Network, inputs: Floats) -> Floats:
    outputs = np.empty((len(inputs), network.second.shape[1]), np.float32)
    _forward(network, inputs, np.empty_like(network.first_bias), outputs)
    return outputs


@lean_kernel
def _forward(network: Network, inputs: Floats, units: Floats, outputs: Floats) -> None:
    first, first_bias, second = network
    for index in range(len(inputs)):
        for unit in range(len(units)):
            units[unit] = first_bias[unit]
        for column in range(len(first)):  # a network may leave out the last inputs
            add_scaled(units, inputs[index, column], first[column])
        for output in range(outputs.shape[1]):
            outputs[index, output] = units[len(second) + output]
        for unit in range(len(second)):
            add_scaled(outputs[index], max(units[unit], np.float32(0)), second[unit])


def scores_of(raw: Floats, junk: Floats, grades: Floats, topics: Floats, formats: Floats) -> pl.DataFrame:
    """The columns of scores, from the raw inputs and the outputs of the four networks."""
    is_known = is_covered(raw)
    kinds = junk_scores(junk, is_known)
    kinds = np.where(is_known[:, None], kinds, np.minimum(kinds, _layout_cap(raw)[:, None]))
    scores = pl.DataFrame(kinds, JUNK, orient="row").with_columns(
        quality=np.clip((grades * GRADE_SHARES).sum(axis=1) / TOP_GRADE, 0, 1),
        topic=pl.Series(TOPICS).gather(topics.argmax(axis=1)),
        format=pl.Series(FORMATS).gather(formats.argmax(axis=1)),
    )
    return scores.with_columns(pl.col(pl.Float64).round(5)).with_columns(
        pl.when(pl.Series(is_known)).then(pl.exclude("no_prose")).name.keep()
    )


def _layout_cap(raw: Floats) -> Floats:
    """The highest `no_prose` in a language that the models do not know: a half, at 220 words in long lines.

    Scripts differ in their marks and capitals, so the network can misread prose in one that it never saw.
    """
    layout = dict(zip(LAYOUT, raw[:, : len(LAYOUT)].T, strict=True))
    others = [f"words in lines of up to {length}" for length in (2, 4, 8, 16)] + [
        "words in lines that end in an ellipsis"
    ]
    in_long_lines = layout["words"] ** 8 * (1 - sum(layout[name] ** 2 for name in others))
    cap: Floats = 110 / np.maximum(in_long_lines, 110)
    return cap


def junk_scores(logits: Floats, is_known: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The probability of each kind in JUNK, from the logits of `not junk` and of those kinds.

    The likeliest kind gets the probability of all three. A page that is surely junk, but of an unsure kind, then fails
    one rule, and the right one. Layout alone cannot tell spam from prose, nor a wall from a menu.
    """
    odds = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    kinds: NDArray[np.float64] = odds[:, 1:] / odds.sum(axis=1, keepdims=True)
    kinds[~is_known, JUNK.index("spam")] = 0
    likeliest = np.where(is_known, kinds.argmax(axis=1), JUNK.index("no_prose"))
    kinds[np.arange(len(kinds)), likeliest] = kinds.sum(axis=1)
    return kinds
