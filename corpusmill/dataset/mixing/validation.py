"""The validation split. A document's side depends on its own URL or id, so it stays there as the corpus changes."""

from dataclasses import dataclass
from math import nextafter

import polars as pl

from corpusmill.core.blocks import Frames, fold
from corpusmill.core.errors import BuildError
from corpusmill.dataset.mixing.curve import BANDS
from corpusmill.dataset.mixing.pool import Pool
from corpusmill.dataset.mixing.randomness import uniform

_ALIKE = ("cell", "held", "favour", "annealable", "band")


@dataclass(frozen=True)
class Split:
    """Holds out the documents whose draw from the column `by` lies in a range, and the copies of their texts."""

    by: str
    low: float
    high: float

    def marked(self, documents: pl.DataFrame) -> pl.DataFrame:
        documents = documents.with_columns(draw=uniform(documents[self.by], "validation"))
        drawn = documents.filter(pl.col("draw").is_between(self.low, self.high, "left"))["content"]
        return documents.with_columns(held=pl.col("content").is_in(drawn.implode()))


def hold_out(pool: Pool, share: float) -> tuple[Split, pl.DataFrame]:
    """The split, and the `documents`, `tokens` and `longest` of each group that the mixture treats alike.

    Passages of one URL go together. Neither side is ever empty: if `share` holds out nothing, the
    document with the lowest draw in the largest domain is held out.
    """

    def attempt(split: Split) -> tuple[Split, pl.DataFrame]:
        groups = fold(pool.shuffle, _group_documents, pool.parts, reducers={"groups": _merged}, split=split)["groups"]
        return split, groups.join(pool.cells, on="cell").sort(_ALIKE)

    def first_of(groups: pl.DataFrame, by: str) -> Split:
        draw = groups["draw"].sort()[0]
        return Split(by, draw, nextafter(draw, 1))

    for by in ("url_hash", "hash"):
        split, groups = attempt(Split(by, 0, share))
        if not groups["held"].any():
            largest = groups.group_by("domain").agg(pl.sum("documents")).sort("documents", "domain").item(-1, "domain")
            split, groups = attempt(first_of(groups.filter(domain=largest), by))
        if not groups["held"].all():
            return split, groups
    split, groups = attempt(first_of(groups, "hash"))
    if groups["held"].all():
        raise BuildError(
            "Only one distinct document is kept. A dataset needs two: one to train on and one to validate with."
        )
    return split, groups


def _group_documents(documents: pl.DataFrame, split: Split) -> Frames:
    marked = split.marked(documents).with_columns(band=(pl.col("rank") * BANDS).cast(pl.UInt8))
    return {"groups": marked.select(*_ALIKE, "tokens", "draw", documents=pl.lit(1, pl.Int64), longest="tokens")}


def _merged(groups: pl.DataFrame) -> pl.DataFrame:
    return groups.group_by(_ALIKE).agg(pl.sum("tokens"), pl.min("draw"), pl.sum("documents"), pl.max("longest"))
