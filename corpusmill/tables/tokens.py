"""Tokens, and the order in which the trainer sees them."""

import polars as pl

from corpusmill.tables.contract import ROW, Column, Table

PHASES = ("train", "anneal", "val")

# Little-endian ids of the tokenizer's `dtype`, as they go into the token file: the end-of-text token is included.
TOKEN_IDS = Table("token_ids", {"ids": Column(pl.Binary)})

TOKEN_COUNTS = Table("token_counts", {"tokens": Column(pl.Int64, least=0)})

# One row for each use of a document, in the order of the token files.
ORDER = Table(
    "order",
    {
        "phase": Column(pl.String, one_of=PHASES),
        "row": ROW,
        "offset": Column(pl.Int64, least=0),  # in tokens, from the start of the phase's file
        "tokens": Column(pl.Int64, least=1),
    },
    per_document=False,
)
