"""Decides which copy of a document stays. File names and positions play no part.

A reference source comes first, then the source of highest priority, then one that no model wrote, then a snapshot that
is not a stub, then a copy with no benchmark passage to cut, then the newest, then the lowest id.

A stub is what a server sends in place of a page: a bot check, a login page or an error. No list of phrases finds those
in every language. But they are shorter than the page, share little of its text, and are the same at many URLs. A page's
size is the number of its distinct shingles, which is about the number of its words.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from corpusmill.config.generation import synthesis_of
from corpusmill.config.sources import Source
from corpusmill.core.tables.duplicates import BINS

STUB_SIZE = 400  # a larger snapshot is never a stub
SHORTENED = 1 / 4  # the minimum share of a page's size that a shortened version has
SHARED = 1 / 2  # the minimum share of a shortened version that comes from the page
REWRITTEN = 3 / 4  # the minimum share of a page's size that a version with other text has
GENERIC_COPIES = 2  # a text with this many copies at other URLs is generic, like an error page

# Estimated from how many bins are filled. It stops growing at about 17,000 words.
SIZE = -BINS * (1 - (pl.col("bins").bin.size() / 2).clip(None, BINS - 0.5) / BINS).log()


@dataclass(frozen=True)
class Ranking:
    places: dict[str, int]  # the rank of each source; references have 0
    references: tuple[str, ...]

    @classmethod
    def of(cls, sources: Mapping[str, Source]) -> "Ranking":
        ranks = {name: (-source.priority, bool(synthesis_of(source.path))) for name, source in sources.items()}
        order = sorted(set(ranks.values()))
        return cls(
            {name: 0 if source.reference else 1 + order.index(ranks[name]) for name, source in sources.items()},
            tuple(sorted(name for name, source in sources.items() if source.reference)),
        )

    @property
    def place(self) -> pl.Expr:
        return pl.col("source").replace_strict(self.places, return_dtype=pl.UInt32)

    @property
    def is_reference(self) -> pl.Expr:
        return pl.col("source").is_in(pl.Series(self.references, dtype=pl.String).implode())


def newest_first(documents: pl.DataFrame, *first: str | pl.Expr) -> pl.DataFrame:
    """Sorted by the keys in `first`, then newest first, then by id."""
    return documents.sort(*first, "date", "id", descending=[False] * len(first) + [True, False], nulls_last=True)


def is_stub(size: pl.Expr, rank: pl.Expr) -> pl.Expr:
    """Whether a snapshot is much smaller than another of its URL and `rank`. It then loses, even if it is newer."""
    return (pl.col("url_group") > 0) & (size < STUB_SIZE) & (size < SHORTENED * size.max().over("url_group", rank))
