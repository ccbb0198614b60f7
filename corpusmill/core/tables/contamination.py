"""What is looked for in each evaluation set, and where it was found."""

import polars as pl

from corpusmill.core.tables.contract import NAME, ROW, TEXT, Column, Table

SPAN = {"start": Column(pl.Int64, least=0), "end": Column(pl.Int64, least=0)}  # in UTF-8 bytes of the text
NOT_EMPTY = {"not empty": pl.col("start") < pl.col("end")}

# A shard for each set. An item's name is its file and its number there, from 1.
ITEMS = Table("items", {"item": Column(pl.String), "matchable": Column(pl.Boolean)}, per_document=False)

OWN = 1 << 16  # the evidence needed to say that a document contains the item, and not just a shared passage

# The runs of letters that identify an item: a hash of each run's start, its length, and a hash of all of it.
# Each set's are sorted.
PATTERNS = Table(
    "patterns",
    {
        "anchor": Column(pl.UInt64),
        "length": Column(pl.UInt32),
        "digest": Column(pl.UInt64),
        "number": Column(pl.UInt32),  # a position in the set's items
        "evidence": Column(pl.UInt32, most=OWN),
    },
    per_document=False,
)

# A hit is a stretch of text that the patterns of one item cover. It is `own` if its document holds that item itself.
_HIT = {"benchmark": NAME, "item": TEXT, **SPAN, "matches": Column(pl.UInt32, least=1), "own": Column(pl.Boolean)}

# `document` counts from the start of its shard, so that the result is valid at any position in the corpus.
SHARD_HITS = Table("shard_hits", {"document": Column(pl.UInt32), **_HIT}, per_document=False)

HITS = Table("hits", {"row": ROW, **_HIT}, per_document=False, invariants=NOT_EMPTY)  # sorted by row and start

# The items that some document holds, for people to read beside it. Builds of 0.2.0 lack this table.
FOUND_ITEMS = Table("found_items", {"benchmark": NAME, "item": Column(pl.String), "text": TEXT}, per_document=False)

# The passages that `rewrite` must take out, margins included.
CUTS = Table("cuts", {"row": ROW, **SPAN}, per_document=False, invariants=NOT_EMPTY)
