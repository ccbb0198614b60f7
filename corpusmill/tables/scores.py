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
