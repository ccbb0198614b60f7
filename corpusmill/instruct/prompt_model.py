"""The built-in model of a prompt's task and difficulty, for English and Chinese. scripts/prompt_model trains it.

It has the page models' parts: a linear layer over the prompt's terms, and a network over that and the layout.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from corpusmill.config.pages import LANGUAGES
from corpusmill.instruct.labels import DIFFICULTIES, TASKS, UNKNOWN
from corpusmill.scoring.pages.features import Floats
from corpusmill.scoring.pages.linear import OUTPUTS, Linear
from corpusmill.scoring.pages.model import Network, first_layer, forward, load_model

MODEL_FILE = Path(__file__).with_name("prompt_model.npz")
SLOTS = 1 << 19
OF_TASK, OF_DIFFICULTY = slice(len(TASKS)), slice(len(TASKS), len(TASKS) + len(DIFFICULTIES))
_KNOWN_WORDS = 0.6  # the share at which a prompt is read, though its conversation is in another language


class PromptModel(NamedTuple):
    terms: Linear
    network: Network


@cache
def load_prompt_model() -> PromptModel:
    with np.load(MODEL_FILE) as saved:
        terms = Linear.of(saved["terms"], saved["rows"], saved["scales"], SLOTS)
        return PromptModel(terms, Network(*(saved[part] for part in Network._fields)))


def inputs_of(prompts: pl.Series, terms: Linear) -> Floats:
    """The layout, the linear layer's outputs, and last the share of words that it knows."""
    layout, outputs = first_layer(prompts, load_model().layers.simplified, terms)
    return np.column_stack([layout, outputs[:, : OF_DIFFICULTY.stop], outputs[:, OUTPUTS]])


def predict(prompts: pl.Series, languages: pl.Series) -> pl.DataFrame:
    """The `task` and `difficulty` of each prompt."""
    model = load_prompt_model()
    inputs = inputs_of(prompts, model.terms)
    is_read = languages.is_in(LANGUAGES) | pl.Series(inputs[:, -1] >= _KNOWN_WORDS)
    labels = labels_of(forward(model.network, inputs))
    return labels.select(pl.when(is_read).then(pl.all()).name.keep()).fill_null(UNKNOWN)


def labels_of(outputs: Floats) -> pl.DataFrame:
    task = pl.Series(list(TASKS)).gather(outputs[:, OF_TASK].argmax(axis=1))
    difficulty = pl.Series(list(DIFFICULTIES)).gather(outputs[:, OF_DIFFICULTY].argmax(axis=1))
    return pl.DataFrame({"task": task, "difficulty": difficulty})
