"""What documents are compared by, and which of them are copies."""

import polars as pl

from corpusmill.core.tables.contract import ROW, Column, Table

REASONS = ("url", "exact", "near")

# The first 16 bytes of the SHA-256 of the normalised text; null where there is no text.
CONTENT_HASHES = Table("content_hashes", {"content_hash": Column(pl.Binary, nullable=True)})

EDITED_HASHES = Table("edited_hashes", CONTENT_HASHES.columns, per_document=False)  # one for each rewritten row

# Of the canonical URL, before redaction.
URL_HASHES = Table("url_hashes", {"url_hash": Column(pl.UInt64, nullable=True)})

HASHES = Table("hashes", URL_HASHES.columns | CONTENT_HASHES.columns)

BINS = 2048  # of the finer signature

SIGNATURES = Table(
    "signatures",
    {
        "signature": Column(pl.Binary),  # little-endian uint32; all ones without a word
        "bins": Column(pl.Binary),  # uint16, as dedup/bins.py stores them
        "few_shingles": Column(pl.Binary),  # sorted uint32: all of a short text's, and none of a longer one's
    },
)

# The documents that share a URL, a text or a band with another, by row. A component is named by its first row.
# `slice` is 0, or in a large component the number of the document's shard of CANDIDATES.
MEMBERS = Table("members", {"row": ROW, "component": ROW, "slice": Column(pl.Int64)}, per_document=False)
ROW_BITS = 40  # a link between two rows is packed into 64 bits

# The components that are stored in `count` shards of CANDIDATES from `first` on, after all other shards.
LARGE_COMPONENTS = Table(
    "large_components", {"component": ROW, "first": Column(pl.Int64), "count": Column(pl.Int64)}, per_document=False
)

# The same documents. A shard holds whole components, sorted by component, or a slice of a large one.
CANDIDATES = Table(
    "candidates",
    {
        "row": ROW,
        "component": ROW,
        "id": Column(pl.String),
        "source": Column(pl.String),
        "date": Column(pl.Datetime("ms"), nullable=True),
        "url_hash": Column(pl.UInt64, nullable=True),  # of a snapshot
        "content_hash": Column(pl.Binary, nullable=True),
        "sketch": Column(pl.Binary),  # the signature at 16 bits a value
        "bins": Column(pl.Binary),
        "few_shingles": Column(pl.Binary),
        "shingles": Column(pl.Binary),  # sorted uint64; empty unless the check is exact
    },
    per_document=False,
)

DUPLICATES = Table(
    "duplicates",
    {
        "row": ROW,
        "reason": Column(pl.String, one_of=REASONS),
        "value": Column(pl.Float64, least=0, most=1),
        "limit": Column(pl.Float64, nullable=True),
        "kept_row": ROW,
        "duplicate_of": Column(pl.String),
        "source": Column(pl.String),
        "kept_source": Column(pl.String),
    },
    per_document=False,
    invariants={"no copy of itself": pl.col("row") != pl.col("kept_row")},
)

# For a kept document, 1 plus the number of its removed copies; 0 for any other.
CLUSTERS = Table("clusters", {"cluster_size": Column(pl.UInt32)})


def part_of_content(parts: int) -> pl.Expr:
    """Divides documents evenly by `content_hash`."""
    return pl.col("content_hash").bin.head(4).bin.reinterpret(dtype=pl.UInt32) % parts
