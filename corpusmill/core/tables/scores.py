"""Scoring models and block lists: their training data, their weights, and their scores. Null means not scored."""

import polars as pl

from corpusmill.config.pages import FORMATS, JUNK, TOPICS
from corpusmill.core.tables.contract import NAME, TEXT, Column, Table

FOLDS = 8  # of a trained classifier

# Cleaned and redacted like the corpus.
EXAMPLES = Table(
    "examples",
    {
        "hash": Column(pl.UInt64),
        "language": NAME,
        "text": TEXT,
        "grade": Column(pl.Float64, nullable=True),  # only labels have this and the next
        "site": Column(pl.UInt64, nullable=True),  # a hash of the registered domain
    },
    per_document=False,
)

# This table and the next two have one shard for each language that `train` lists in its metadata.
WEIGHTS = Table(
    "weights",
    {
        "term": Column(pl.UInt64, nullable=True),  # null in the last rows, which are for the other inputs
        "idf": Column(pl.Int8, nullable=True),
        "weights": Column(pl.Array(pl.Float32, FOLDS)),
    },
    per_document=False,
)

LIKENESS_WEIGHTS = Table(
    "likeness_weights", {"term": Column(pl.UInt64), "weight": Column(pl.Float32, least=0)}, per_document=False
)

NGRAMS = Table(
    "ngrams",
    {
        "order": Column(pl.UInt8, least=1),
        "key": Column(pl.UInt64),
        "probability": Column(pl.Float32, most=0),  # both are logarithms to base 10, as in an ARPA file
        "words": TEXT,
        "backoff": Column(pl.Float32),
    },
    per_document=False,
)

_FIGURES = ("spearman", "length_spearman", "built_in_spearman", "spearman_with_built_in", "auc")
_COUNTS = ("labels", "sites_held_out", "positives", "negatives")

# docs/scoring.md says which classifiers have each figure.
HELD_OUT = Table(
    "held_out",
    dict.fromkeys(_FIGURES, Column(pl.Float64, nullable=True, least=-1, most=1))
    | dict.fromkeys(_COUNTS, Column(pl.Int64, nullable=True)),
    per_document=False,
)

# Hashes of the domains and URLs of a block list, by UT1 category; a list of no category has "".
BLOCKED = Table("blocked", {"category": NAME, "key": Column(pl.UInt64)}, per_document=False)

# The keys of BLOCKED that some record has, for each block of records.
MATCHED = Table("matched", {"key": Column(pl.UInt64)}, per_document=False)


_PROBABILITY = Column(pl.Float64, nullable=True, least=0, most=1)
_LISTED = Column(pl.UInt8, nullable=True, most=1)

# The catalog's URLs, in the shards of the texts. A new file moves every later row of the catalog, but changes no other
# shard of this table, so no other text is scored again.
PAGE_URLS = Table("page_urls", {"url": Column(pl.String, nullable=True, holds="redacted")})

# The scores of the built-in page models, before they are merged into SCORES.
PAGE_SCORES = Table(
    "page_scores",
    {
        **dict.fromkeys(JUNK, _PROBABILITY),
        "quality": _PROBABILITY,
        "topic": Column(pl.String, nullable=True, one_of=TOPICS),
        "format": Column(pl.String, nullable=True, one_of=FORMATS),
    },
)

SCORES = Table(
    "scores",
    {
        **PAGE_SCORES.columns,
        "perplexity": Column(pl.Float64, nullable=True, least=0),
        "blocked_domain": _LISTED,
        "blocked_url": _LISTED,
        "nsfw": _PROBABILITY,
        "toxic": _PROBABILITY,
        "likeness": _PROBABILITY,
    },
)

# The results of the block lists, before they are merged into SCORES.
LISTED = Table("listed", {"blocked_domain": _LISTED, "blocked_url": _LISTED})

# The scores of the transformer models, for the documents that reached them.
SCREEN_SCORES = Table(
    "screen_scores", {f"screen_{name}": Column(pl.Float64, nullable=True) for name in ("quality", "nsfw", "toxic")}
)

# The scores of one such model, cached by text hash so that no text is scored twice.
TEXT_SCORES = Table(
    "text_scores", {"text_hash": Column(pl.UInt64, nullable=True), "score": Column(pl.Float64, nullable=True)}
)


def score_table(column: str) -> Table:
    """The scores of one model, before they are merged into SCORES."""
    return Table(column, {column: SCORES.columns[column]})
