"""The cells of the mixture: the groups of documents that each get their own number of tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import polars as pl

from corpusmill.config.mix import Mix
from corpusmill.config.sources import Source, domains_of
from corpusmill.core.blocks import Frames, fold
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.records import metadata_field

OTHER = "(other)"  # the documents whose value of a weighted column has no weight, or is null
FIELD = "metadata."  # before the name of one of its fields
_MAX_CELLS = 1_000_000


def label_of(column: str) -> str:
    """The name of a weighted column in the table of cells."""
    return f"by.{column}"


@dataclass(frozen=True)
class Cells:
    """Numbers each domain, divided by language and by other columns where those are weighted too."""

    domains: Mapping[str, str]  # by source
    languages: Sequence[str]  # none where they are not weighted
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)  # those that have a weight, by column
    licences: Mapping[str, str | None] = field(default_factory=dict)  # by source, for documents that state none

    def _axes(self) -> dict[str, Sequence[str]]:
        labels = {label_of(column): [OTHER, *values] for column, values in self.values.items()}
        return {"domain": sorted(set(self.domains.values())), "language": self.languages or [""], **labels}

    def table(self) -> pl.DataFrame:
        axes = self._axes()
        if (count := prod(map(len, axes.values()))) > _MAX_CELLS:
            raise BuildError(
                f"The weights of mix divide the corpus into {count:,} groups, and the limit is {_MAX_CELLS:,}. "
                "Give fewer values a weight in mix.weights_by."
            )
        table, *others = (pl.Series(name, labels, pl.String).to_frame() for name, labels in axes.items())
        for other in others:
            table = table.join(other, how="cross", maintain_order="left_right")
        return table.with_row_index("cell")

    def number(self) -> pl.Expr:
        domains = self._axes()["domain"]
        of_source = {source: domains.index(domain) for source, domain in self.domains.items()}
        cell = pl.col("source").replace_strict(of_source, return_dtype=pl.UInt32)
        if self.languages:
            cell = cell * len(self.languages) + pl.col("language").cast(pl.Enum(self.languages)).to_physical()
        for column, values in self.values.items():
            value = self._value(column).cast(pl.String)
            numbers = range(1, len(values) + 1)
            cell = cell * (len(values) + 1) + value.replace_strict(values, numbers, default=0, return_dtype=pl.UInt32)
        return cell

    def _value(self, column: str) -> pl.Expr:
        if column == "licence":
            return pl.coalesce(column, pl.col("source").replace_strict(self.licences, return_dtype=pl.String))
        return metadata_field(column.removeprefix(FIELD)) if column.startswith(FIELD) else pl.col(column)


def cells_of(shuffle: Shuffle, ledger: Shards, mix: Mix, sources: dict[str, Source]) -> Cells:
    """The languages are those of all records, kept or not, so that no threshold changes the numbers of the cells."""
    languages = []
    if mix.by_language:
        found = fold(shuffle, _languages, ledger.blocks("language"), reducers={"languages": pl.DataFrame.unique})
        languages = sorted(found["languages"]["language"])
    licences = {name: source.licence for name, source in sources.items()}
    values = {column: sorted(weights) for column, weights in mix.column_weights.items()}
    return Cells(domains_of(sources), languages, values, licences)


def _languages(block: pl.DataFrame) -> Frames:
    return {"languages": block}
