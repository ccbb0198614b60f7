"""A document's text, tokens and sizes as they are trained on.

`clean` and `tokenize` store a row for every document. `rewrite` stores a second row for the few that it edits, and
that row replaces the first. Everything that reads final values does so through this module.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from corpusmill.core.blocks import AlignedBlock, RowRange, rows_by_block
from corpusmill.core.shards import Shards
from corpusmill.core.tables.contract import ROW, row_from

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def overlay(documents: Frame, rewritten: Frame) -> Frame:
    """Join on `row`. Where `rewritten` has a row, its values replace those of the same columns."""
    if isinstance(rewritten, pl.DataFrame) and rewritten.is_empty():
        return documents
    return documents.update(rewritten, on="row", include_nulls=True, maintain_order="left")


@dataclass(frozen=True)
class FinalBlock:
    """Consecutive documents, with their `row` and their final values."""

    original: AlignedBlock
    rewritten: RowRange

    @property
    def first(self) -> int:
        return self.original.first

    def read(self) -> pl.DataFrame:
        return overlay(self.original.read(), self.rewritten.read())


def final_blocks(blocks: Sequence[AlignedBlock], rewritten: Shards, *columns: str) -> list[FinalBlock]:
    """`columns` are those of the blocks that an edit changes."""
    edits = rows_by_block(rewritten.only("row", *columns), [block.first for block in blocks])
    return list(map(FinalBlock, blocks, edits))


@dataclass(frozen=True)
class FinalTexts:
    """The text of each document as it is trained on, or as it was when it was dropped."""

    cleaned: Shards
    rewritten: Shards

    def scan(self) -> pl.LazyFrame:
        texts = self.cleaned.scan().select("text")
        if not self.rewritten.rows:
            return texts
        return overlay(texts.with_row_index("row"), self.rewritten.scan().select("row", "text")).drop("row")

    def stacked(self) -> Shards:
        """The cleaned texts, then the rewritten ones. `positions` says where a document's final text is."""
        return Shards(self.cleaned.table, [*self.cleaned, *self.rewritten]).only("text")

    def positions(self, rows: pl.Series) -> pl.Series:
        wanted = rows.cast(ROW.dtype).to_frame("row").with_columns(position="row")
        if not self.rewritten.rows:
            return wanted["position"]
        moved = self.rewritten.scan().select("row").with_row_index("position")
        moved = moved.with_columns(position=row_from(self.cleaned.rows, "position"))
        return overlay(wanted, moved.filter(pl.col("row").is_in(wanted["row"].implode())).collect())["position"]

    def take(self, rows: Sequence[int]) -> list[str]:
        return self.stacked().take(self.positions(pl.Series(rows, dtype=ROW.dtype)).to_list())["text"].to_list()
