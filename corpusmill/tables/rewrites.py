"""The few documents whose text `rewrite` changed. These rows stand in for those of `clean` and `tokenize`."""

import polars as pl

from corpusmill.tables.contract import ROW, Column, Table

# Sorted by row, and empty when the stage is off.
REWRITTEN = Table(
    "rewritten",
    {
        "row": ROW,
        "text": Column(pl.String),
        "bytes": Column(pl.Int64, least=0),
        "ids": Column(pl.Binary),
        "tokens": Column(pl.Int64, least=0),
    },
    per_document=False,
)
