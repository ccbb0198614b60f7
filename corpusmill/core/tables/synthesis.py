"""What a prompt reads, and what a model writes."""

import polars as pl

from corpusmill.core.tables.contract import OPTIONAL_NAME, TEXT, Column, Table

# The documents that were chosen. Each is a JSON object of the columns that the prompt and its records need.
CHOSEN = Table("chosen", {"document": TEXT}, per_document=False)

GENERATED = Table(
    "generated",
    {
        "seed": Column(pl.String),  # the instruction, topic or problem, or the opening of the document
        "text": TEXT,
        "reason": OPTIONAL_NAME,  # why it was dropped
        "value": Column(pl.Float64, nullable=True),
        "record": Column(pl.String, nullable=True, holds="redacted"),  # what is published, as JSON
        "document": OPTIONAL_NAME,  # the id of the one that it was made from; 0.2.0 lacks this column
    },
    per_document=False,
    invariants={"a record or a reason": pl.col("record").is_null() != pl.col("reason").is_null()},
)
