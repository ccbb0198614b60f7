"""Tokens, the order in which the trainer sees them, and the results of proxy models trained on them."""

import polars as pl

from corpusmill.core.tables.contract import NAME, ROW, Column, Table

PHASES = ("train", "anneal", "val")

# Little-endian ids of the tokenizer's `dtype`, as they go into the token file: the end-of-text token is included.
TOKEN_IDS = Table("token_ids", {"ids": Column(pl.Binary)})

TOKEN_COUNTS = Table("token_counts", {"tokens": Column(pl.Int64, least=0)})

# One row for each use of a document, in the order of training.
ORDER = Table(
    "order",
    {
        "phase": Column(pl.String, one_of=PHASES),
        "row": ROW,
        "offset": Column(pl.Int64, least=0),  # in tokens, from the start of the phase
        "tokens": Column(pl.Int64, least=1),
    },
    per_document=False,
)

# One row for each piece of a document in the dataset, by file and offset. Only a layout of rows cuts documents.
PLACES = Table(
    "places",
    {
        "phase": Column(pl.String, one_of=PHASES),
        "file": NAME,
        "offset": Column(pl.Int64, least=0),  # in tokens, from the end of the file's header
        "row": ROW,
        "start": Column(pl.Int64, least=0),  # in the document's own tokens
        "tokens": Column(pl.Int64, least=1),
    },
    per_document=False,
)


# For each step: the training loss of an ablation's side, or the weight of each domain.
CURVES = Table(
    "curves",
    {
        "seed": Column(pl.Int64, least=0),
        "series": NAME,
        "step": Column(pl.Int64, least=1),
        "value": Column(pl.Float64, least=0),
    },
    per_document=False,
)

TASK_SCORES = Table(
    "task_scores",
    {"seed": Column(pl.Int64, least=0), "side": NAME, "task": NAME, "bits_per_byte": Column(pl.Float64, least=0)},
    per_document=False,
)

# What a user's own trainer reports. It is plotted as CURVES are, with one step for each seed.
TRAINER_METRICS = Table(
    "trainer_metrics",
    {**CURVES.columns, "value": Column(pl.Float64)},
    per_document=False,
)
