"""The documents of a build, or the conversations of one set, as the browser reads them.

Memory holds about 30 bytes for each record, and the few columns that were used last. Text is read when it is shown.
"""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.final_text import FinalTexts
from corpusmill.core.shards import Shards
from corpusmill.core.tables.contamination import FOUND_ITEMS
from corpusmill.core.tables.scores import SCORES, SCREEN_SCORES
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.instruct.turns import instruction, said_by
from corpusmill.review.builds import Build
from corpusmill.review.excerpts import Contamination
from corpusmill.review.histograms import Histogram, empty_histogram, spread
from corpusmill.review.thresholds import judged_shards

Mask = NDArray[np.bool_]
Rows = NDArray[np.integer]
Record = dict[str, Any]

READERS = 4  # threads, each with a shard of text in memory
_BINS = 50
_FACETS = ("source", "language", "topic", "format", "task", "domain", "difficulty", "split")
_NO_MEASURE = ("text_hash", "prompt_hash", "instruction_hash", "pair", "position", "value", "limit")
_ID_DIGITS = 15


class Records:
    """`name` is that of an instruction set, or empty for the documents."""

    def __init__(self, build: Build, name: str) -> None:
        self.build, self.name, self.noun = build, name, "conversation" if name else "document"
        if not name:
            self.ledger = build.require().table("retention", "ledger")
            tables = [self.ledger, *judged_shards(build.manifest)]
            self._models = [table for table in tables if table.table in (SCORES.name, SCREEN_SCORES.name)]
            self.texts = FinalTexts(build.table("clean", "texts"), build.table("rewrite", "rewritten"))
            self.tables = build.manifest("overlap").tables | {"removed": build.table("rewrite", "removed")}
        elif report := build.instruction_sets.get(name):
            self.manifest = build.stage_manifest(f"instruct@{name}", report["manifest"])
            self.tables, self.ledger = self.manifest.tables, self.manifest.tables["ledger"]
            self._models = [self.ledger.only("score")]
            tables = [self.ledger, self.tables["traits"], self.tables["catalog"].only("file", "position", "url")]
            tables += [self.tables["signals"]] if "signals" in self.tables else []  # 0.2.0 stored none
        else:
            raise BuildError(
                f"{build.name} has no built instruction set '{name}'. {suggest(name, build.instruction_sets)}"
            )
        self.count = self.ledger.rows
        self._holders: dict[str, Shards] = {}
        self._types: dict[str, pl.DataType] = {}
        for table in tables:
            for column, dtype in table.parts[0].empty().schema.items():
                self._holders.setdefault(column, table)
                self._types.setdefault(column, dtype)
        self.column = lru_cache(6)(self._read_column)
        self.ordered = lru_cache(3)(self._ordered)
        self.opening = lru_cache(1)(self._opening)

    def scan(self, *columns: str) -> pl.LazyFrame:
        return pl.concat([self._holders[name].scan().select(name) for name in columns], how="horizontal")

    def _read_column(self, name: str) -> NDArray[Any]:
        """A null is NaN."""
        if name not in self.measures:
            raise BuildError(f"There is no score or signal '{name}'. {suggest(name, self.measures)}")
        return self.scan(name).collect().to_series().to_numpy()

    @cached_property
    def scores(self) -> list[str]:
        """Those that some model gave."""
        numbers = [name for table in self._models for name in table.parts[0].empty().columns if name in self._numbers]
        counts = self.scan(*numbers).count().collect(engine="streaming").row(0, named=True)
        return sorted((name for name, count in counts.items() if count), key=lambda name: name != "quality")

    @cached_property
    def measures(self) -> list[str]:
        """The scores, and then every other number that is stored for each record."""
        of_models = {name for table in self._models for name in table.parts[0].empty().columns}
        return [*self.scores, *sorted(self._numbers - of_models)]

    @cached_property
    def _numbers(self) -> set[str]:
        return {name for name, dtype in self._types.items() if dtype.is_numeric() and name not in _NO_MEASURE}

    def is_whole(self, name: str) -> bool:
        return self._types[name].is_integer()

    @cached_property
    def _grouped(self) -> tuple[pl.DataFrame, Rows]:
        names = [*(name for name in _FACETS if name in self._types), "stage", "reason"]
        records = self.scan(*names).cast(pl.Categorical).collect(engine="streaming")
        cells = records.unique().with_row_index("cell")
        of_each = records.join(cells, names, "left", nulls_equal=True, maintain_order="left")["cell"].to_numpy()
        named = cells.drop("cell").cast(pl.String).with_columns(pl.all().replace("", None))
        verdict = pl.when(KEPT).then(pl.lit("kept")).otherwise(pl.lit("dropped"))
        return named.with_columns(verdict=verdict, rule=pl.format("{}.{}", "stage", "reason")), of_each

    @property
    def cells(self) -> pl.DataFrame:
        """Each combination of source, language, verdict and so on that occurs. Filters and counts work on these."""
        return self._grouped[0]

    def of_cells(self, values: pl.Expr | ArrayLike) -> NDArray[Any]:
        """A value for each cell, as one for each record."""
        own = self.cells.with_columns(own=values)["own"].to_numpy() if isinstance(values, pl.Expr) else values
        return np.asarray(own)[self._grouped[1]]

    def tally(self, chosen: Mask) -> pl.DataFrame:
        """The cells, with the `documents` and `tokens` of the chosen records."""
        cells, count = self._grouped[1][chosen], self.cells.height
        tokens = np.bincount(cells, self._tokens[chosen], count).astype(np.int64)
        return self.cells.with_columns(documents=np.bincount(cells, minlength=count), tokens=tokens)

    @cached_property
    def _tokens(self) -> NDArray[np.uint32]:
        return self.scan("tokens").cast(pl.UInt32).collect().to_series().to_numpy()

    @cached_property
    def kept(self) -> Mask:
        return self.of_cells(KEPT)

    @cached_property
    def harmful(self) -> Mask:
        return self.scan("harmful").collect().to_series().to_numpy()

    @cached_property
    def _draws(self) -> NDArray[np.int64]:
        """The start of each id. It is a hash, so it gives a random order that every build shares."""
        starts = pl.col("id").str.head(_ID_DIGITS).str.to_integer(base=16)
        return self.scan("id").select(starts).collect(engine="streaming").to_series().to_numpy()

    def _ordered(self, score: str = "", descending: bool = False) -> Rows:
        """Every row: at random, or by a score with the unscored last."""
        if not score:
            return pl.Series(self._draws).arg_sort().to_numpy()
        rows = self.ordered()
        values = pl.Series(self.column(score)[rows], nan_to_null=True).to_frame("value").with_columns(row=rows)
        return values.sort("value", descending=descending, nulls_last=True, maintain_order=True)["row"].to_numpy()

    def with_ids(self, ids: Sequence[str]) -> Mask:
        starts = [int(own[:_ID_DIGITS], 16) for own in ids if re.fullmatch("[0-9a-f]{20}", own)]
        return pl.Series(self._draws).is_in(pl.Series(starts, dtype=pl.Int64).implode()).to_numpy()

    def row_of(self, own_id: str) -> int | None:
        rows = np.flatnonzero(self.with_ids([own_id])).tolist()
        return next((record["row"] for record in self.take(rows) if record["id"] == own_id), None)

    def take(self, rows: Sequence[int], *columns: str) -> list[Record]:
        """Each record's ledger and origin, and these columns."""
        found = self.ledger.take(rows).with_columns(row=pl.Series(rows, dtype=pl.Int64))
        names = [name for name in dict.fromkeys(("url", "file", "position", *columns)) if name in self._holders]
        by_table: dict[str, list[str]] = {}
        for name in (name for name in names if name not in found):
            by_table.setdefault(self._holders[name].table, []).append(name)
        for own in by_table.values():
            found = found.hstack(self._holders[own[0]].only(*own).take(rows))
        return found.to_dicts()

    def _opening(self, rows: tuple[int, ...]) -> list[tuple[str, str]]:
        """The text of each record, after a conversation's first question."""
        if self.name:
            turns = self.tables["conversations"].take(rows)
            return turns.select(question=instruction(), text=said_by()).fill_null("").rows()
        stacked, places = self.texts.stacked(), self.texts.positions(pl.Series(rows, dtype=pl.UInt32)).to_list()
        step = len(rows) // READERS + 1
        with ThreadPoolExecutor(READERS) as readers:
            order = np.argsort(places)  # so that one thread reads a shard's rows together
            parts = readers.map(stacked.take, [sorted(places)[n : n + step] for n in range(0, len(rows), step)])
        texts = [text for part in parts for text in part["text"]]
        return [("", texts[place]) for place in np.argsort(order)]

    @property
    def contamination(self) -> Contamination:
        return Contamination(self.tables["hits"], self.tables.get(FOUND_ITEMS.name), self.tables.get("removed"))

    def histogram(
        self, name: str, chosen: Mask, showing: Sequence[float] = (), axis: Mask | None = None
    ) -> Histogram | None:
        """Of the chosen records that have a value. The axis suits those of `axis`, and includes `showing`."""
        values = self.column(name)
        known = np.isfinite(values)
        if not (on_axis := known & (chosen if axis is None else axis)).any():
            return None
        empty = empty_histogram(spread(values[on_axis]), self.is_whole(name), _BINS, showing)
        return empty.filled(empty.count(values[known & chosen], self.kept[known & chosen]))
