"""The documents of a build, or the conversations of one set, as the browser reads them.

Memory holds a few numbers for each record, and the columns that were used last. Text is read when it is shown.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from corpusmill.core.blocks import aligned_blocks
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.final_text import FinalTexts
from corpusmill.core.shards import BLOCK_ROWS, Shards
from corpusmill.core.tables.contamination import FOUND_ITEMS
from corpusmill.core.tables.scores import SCORES, SCREEN_SCORES
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.instruct.turns import instruction, said_by
from corpusmill.review.builds import Build
from corpusmill.review.excerpts import Contamination
from corpusmill.review.histograms import Histogram, empty_histogram, spread
from corpusmill.review.thresholds import judged_shards
from corpusmill.scoring.rules.cutoffs import JUDGED

Mask = NDArray[np.bool_]
Rows = NDArray[np.integer]
Record = dict[str, Any]

READERS = 4  # threads, each with a shard of text in memory
_BINS, _NO_BAR = 50, 255
_FACETS = ("source", "language", "topic", "format", "task", "domain", "difficulty", "split")
_NO_MEASURE = ("text_hash", "prompt_hash", "instruction_hash", "pair", "position", "value", "limit")
_ID_DIGITS = 15


@dataclass(frozen=True)
class Binned:
    """Each record's bar in a histogram, so that any selection can be counted quickly."""

    empty: Histogram
    bars: NDArray[np.uint8]  # in the order of `Histogram.count`, or _NO_BAR

    def histogram(self, chosen: Mask) -> Histogram:
        counts = np.sum([np.bincount(self.bars[rows], None, _NO_BAR + 1) for rows in _rows_by_block(chosen)], 0)
        return self.empty.filled(counts[: 2 * len(self.empty.kept) + 4])


def _rows_by_block(chosen: Mask) -> Iterator[Rows]:
    """NumPy widens what it counts, which for a whole corpus would take more memory than all the rest."""
    return (first + np.flatnonzero(chosen[first : first + BLOCK_ROWS]) for first in range(0, len(chosen), BLOCK_ROWS))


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
        self.binned = lru_cache(3)(lambda name: self.in_bins(name, np.ones(self.count, bool)))
        self.opening = lru_cache(1)(self._opening)

    def scan(self, *columns: str) -> pl.LazyFrame:
        return pl.concat([self._holders[name].scan().select(name) for name in columns], how="horizontal")

    def values(self, value: pl.Expr) -> NDArray[Any]:
        """For each record. The columns behind it are not held."""
        columns = self.scan(*dict.fromkeys(value.meta.root_names()))
        return columns.select(value).collect(engine="streaming").to_series().to_numpy()

    def _tables_of(self, columns: Iterable[str]) -> list[Shards]:
        by_table: dict[str, list[str]] = {}
        for name in columns:
            by_table.setdefault(self._holders[name].table, []).append(name)
        return [self._holders[own[0]].only(*own) for own in by_table.values()]

    def _read_column(self, name: str) -> NDArray[Any]:
        """A null is NaN."""
        if name not in self.measures:
            raise BuildError(f"There is no score or signal '{name}'. {suggest(name, self.measures)}")
        return self.values(pl.col(name))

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
        numbers, of_each = dict[tuple[object, ...], int](), np.empty(self.count, np.uint32)
        for block in aligned_blocks(*self._tables_of(names)):
            groups = block.read().group_by(names).agg("row")
            own = [numbers.setdefault(cell, len(numbers)) for cell in groups.select(names).rows()]
            of_each[groups["row"].explode().to_numpy()] = np.repeat(own, groups["row"].list.len().cast(pl.Int64))
        cells = pl.DataFrame(list(numbers), dict.fromkeys(names, pl.String), orient="row").select(
            pl.all().replace("", None)
        )
        verdict = pl.when(KEPT).then(pl.lit("kept")).otherwise(pl.lit("dropped"))
        cells = cells.with_columns(verdict=verdict, rule=pl.format("{}.{}", "stage", "reason"))
        return cells, of_each.astype(np.min_scalar_type(cells.height))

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
        cells, sums = self._grouped[1], np.zeros((2, self.cells.height), np.int64)
        for rows in _rows_by_block(chosen):
            own = cells[rows]
            sums[0] += np.bincount(own, None, self.cells.height)
            sums[1] += np.bincount(own, self._tokens[rows], self.cells.height).astype(np.int64)
        return self.cells.with_columns(documents=sums[0], tokens=sums[1])

    @cached_property
    def _tokens(self) -> NDArray[np.uint32]:
        return self.values(pl.col("tokens").cast(pl.UInt32))

    @cached_property
    def kept(self) -> Mask:
        return self.of_cells(KEPT)

    @cached_property
    def harmful(self) -> Mask:
        return self.values(pl.col("harmful"))

    @cached_property
    def judged(self) -> Mask:
        """The documents that reached the rules with some text."""
        columns = [self.scan("error"), self.build.table("clean", "edits").scan().select("bytes")]
        return pl.concat(columns, how="horizontal").select(JUDGED).collect(engine="streaming").to_series().to_numpy()

    @cached_property
    def failures(self) -> pl.DataFrame:
        """The `row` and the rule that it `fails`, whether or not it was dropped by that one."""
        if self.name:
            faults = self.scan("faults").with_row_index("row").select("row", fails="faults").explode("fails")
            found = faults.filter(~pl.col("fails").str.starts_with("not_"))
        else:
            found = self.build.table("filter", "failures").scan().select("row", fails="rule")
        return found.cast({"fails": pl.Categorical}).collect(engine="streaming")

    @cached_property
    def _draws(self) -> NDArray[np.int64]:
        """The start of each id. It is a hash, so it gives a random order that every build shares."""
        return self.values(pl.col("id").str.head(_ID_DIGITS).str.to_integer(base=16))

    def _ordered(self, score: str = "", descending: bool = False) -> Rows:
        """Every row: at random, or by a score with the unscored last."""
        if not score:
            keys = self._draws >> (4 * _ID_DIGITS - 31) << 32  # with the row in its low half: faster than `argsort`
            keys |= np.arange(self.count, dtype=np.uint32)
            keys.sort()
            return keys.astype(np.uint32)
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
        for table in self._tables_of(name for name in names if name not in found):
            found = found.hstack(table.take(rows))
        return found.to_dicts()

    def _opening(self, rows: tuple[int, ...]) -> list[tuple[str, str]]:
        """The text of each record, after a conversation's first question."""
        if self.name:
            turns = self.tables["conversations"].take(rows)
            return turns.select(question=instruction(), text=said_by()).fill_null("").rows()
        stacked, places = self.texts.stacked(), self.texts.positions(pl.Series(rows, dtype=pl.Int64)).to_list()
        step = len(rows) // READERS + 1
        with ThreadPoolExecutor(READERS) as readers:
            order = np.argsort(places)  # so that one thread reads a shard's rows together
            parts = readers.map(stacked.take, [sorted(places)[n : n + step] for n in range(0, len(rows), step)])
        texts = [text for part in parts for text in part["text"]]
        return [("", texts[place]) for place in np.argsort(order)]

    @property
    def contamination(self) -> Contamination:
        return Contamination(self.tables["hits"], self.tables.get(FOUND_ITEMS.name), self.tables.get("removed"))

    def in_bins(self, name: str, chosen: Mask, showing: Sequence[float] = ()) -> Binned | None:
        """Of the chosen records that have a value. The axis includes `showing`."""
        values = self.column(name)
        if not (known := chosen & np.isfinite(values)).any():
            return None
        empty = empty_histogram(spread(values[known]), self.is_whole(name), _BINS, showing)
        bars = np.full(self.count, _NO_BAR, np.uint8)
        for rows in _rows_by_block(known):
            bars[rows] = empty.places(values[rows]) * 2 + self.kept[rows]
        return Binned(empty, bars)
