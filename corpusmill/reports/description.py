"""A finished dataset, as the HTML report and the dataset card see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from corpusmill.config.report import Report
from corpusmill.mixing.randomness import id_hash, uniform
from corpusmill.reports.grids import Grid
from corpusmill.tables.verdicts import KEPT

ORIGIN_COLUMNS = ("file", "position", "url", "date", "published", "licence")
_CLUSTERS = 8
_HOST = r"^(?:[^/?#]*//)?(?:[^/?#]*@)?(?:www\.)?([^/?#:\s]+)"


@dataclass(frozen=True)
class Description:
    records: pl.DataFrame  # the ledger, with `row`, `cluster_size` and the ORIGIN_COLUMNS
    retention: Mapping[str, Any]
    dataset: Mapping[str, Any]  # its manifest
    dedup: Mapping[str, Any]  # the facts of that stage
    benchmarks: Mapping[str, Any]
    ablations: Mapping[str, Any]  # the metrics of each such run of `proxies`

    @property
    def parameters(self) -> Mapping[str, Any]:
        return dict(self.dataset["parameters"])

    @cached_property
    def kept(self) -> pl.DataFrame:
        return self.records.filter(KEPT)

    @property
    def training_tokens(self) -> int:
        return sum(phase["tokens"] for name, phase in self.dataset["phases"].items() if name != "val")

    @cached_property
    def languages(self) -> list[tuple[str, int]]:
        return self._tokens_by(pl.col("language"))

    @cached_property
    def hosts(self) -> list[tuple[str, int]]:
        return self._tokens_by(pl.col("url").str.to_lowercase().str.extract(_HOST))

    @cached_property
    def licences(self) -> list[tuple[str, int]]:
        of_source = {name: source["licence"] for name, source in self.parameters["sources"].items()}
        stated = pl.col("licence").fill_null(pl.col("source").replace_strict(of_source, return_dtype=pl.String))
        return self._tokens_by(stated.fill_null("unknown"))

    @cached_property
    def dates(self) -> pl.Series:
        """Of the kept documents that have one: when each was published, or else fetched."""
        return self.kept.select(pl.coalesce("published", pl.col("date").dt.date())).to_series().drop_nulls()

    def _tokens_by(self, key: pl.Expr) -> list[tuple[str, int]]:
        sums = self.kept.group_by(name=key).agg(pl.sum("tokens")).drop_nulls()
        return sums.sort(-pl.col("tokens"), "name").rows()

    def to_read(self, settings: Report) -> pl.DataFrame:
        """The records that the report shows, each with its `part`: `kept`, `dropped` or `cluster`."""
        draws = uniform(self.records.select(id_hash()).to_series(), f"report {settings.seed}")
        drawn = self.records.with_columns(draw=draws)
        dropped = drawn.filter(~KEPT).sort("stage", "reason", "draw", "id")
        clusters = drawn.filter(pl.col("cluster_size") > 1).sort("cluster_size", "id", descending=[True, False])
        parts = {
            "kept": drawn.filter(KEPT).bottom_k(settings.kept_documents, by=["draw", "id"]).sort("draw", "id"),
            "dropped": dropped.filter(pl.int_range(pl.len()).over("stage", "reason") < settings.dropped_documents),
            "cluster": clusters.head(_CLUSTERS),
        }
        return pl.concat(part.with_columns(part=pl.lit(name)) for name, part in parts.items()).drop("url", "draw")

    def benchmark_grid(self) -> Grid:
        dropped = self.retention["rules"].get("decontaminate", {})
        rows = [
            [
                name,
                *(found[count] for count in ("items", "too_short", "items_found", "documents")),
                dropped.get(name, {}).get("documents", 0),
            ]
            for name, found in sorted(self.benchmarks.items())
        ]
        header = ["Benchmark", "Items", "Too short to match", "Items found", "Documents hit", "Dropped for it"]
        caption = (
            "A document that was hit and not dropped for it was dropped for another reason, or had the passage cut."
        )
        if self.parameters["decontaminate"]["action"] is None:
            caption = "Decontamination is off, so the hits are only counted."
        return Grid("Contamination", caption, header, rows)
