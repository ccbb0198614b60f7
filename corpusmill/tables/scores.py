"""What models and block lists say about each document. Null is not scored."""

import polars as pl

from corpusmill.tables.contract import Column, Table

_PROBABILITY = Column(pl.Float64, nullable=True, least=0, most=1)
_LISTED = Column(pl.UInt8, nullable=True, most=1)

SCORES = Table(
    "scores",
    {
        "quality": _PROBABILITY,
        "perplexity": Column(pl.Float64, nullable=True, least=0),
        "perplexity_bucket": Column(pl.String, nullable=True, one_of=("head", "middle", "tail")),
        "blocked_domain": _LISTED,
        "blocked_url": _LISTED,
        "nsfw": _PROBABILITY,
        "toxic": _PROBABILITY,
    },
)

# What one task makes, on its way into SCORES.
SCORE = Table("score", {"score": Column(pl.Float64, nullable=True)})
LISTED = Table("listed", {"blocked_domain": _LISTED, "blocked_url": _LISTED})

# Of the transformer models, for the documents that reached them.
SCREEN_SCORES = Table(
    "screen_scores", {f"screen_{name}": Column(pl.Float64, nullable=True) for name in ("quality", "nsfw", "toxic")}
)
SCORED_TEXTS = Table("scored_texts", {"hash": Column(pl.UInt64), "score": Column(pl.Float64)}, per_document=False)
