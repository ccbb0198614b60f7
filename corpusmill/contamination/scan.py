"""Indexes evaluation sets, and scans shards of text for their items. Numba is loaded only when it is needed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import polars as pl

from corpusmill.config.contamination import Overlap
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import Benchmark, read_items
from corpusmill.core.blocks import Frames, ShardGroup, fold, shard_groups, sums
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor
from corpusmill.core.metadata import BenchmarkCounts
from corpusmill.core.shards import Shard, Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.contamination import FOUND_ITEMS, HITS, ITEMS, PATTERNS
from corpusmill.core.tables.contract import row_from

if TYPE_CHECKING:
    from corpusmill.contamination.search import Index

_ITEM_CHARACTERS = 3000


def index_benchmark(benchmark: Benchmark, settings: Overlap, redaction: Redact) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the set's frames of ITEMS and PATTERNS."""
    from corpusmill.contamination.patterns import make_patterns

    items, roles = read_items(benchmark)
    patterns, matchable = make_patterns(items, settings, redaction)
    if patterns.is_empty():
        raise BuildError(
            f"evals.{benchmark.name}: none of its {len(items)} items is long enough to match (the question was taken "
            f"from: {', '.join(roles.questions)}). Name its `fields`, or lower overlap.min_words."
        )
    frame = pl.DataFrame({"item": [item.name for item in items]})
    return frame.with_columns(matchable=pl.int_range(pl.len()).is_in(matchable.implode())), patterns


@dataclass(frozen=True)
class StoredIndex:
    """An index as it is sent to workers."""

    names: tuple[str, ...]
    items: tuple[Shard, ...]
    patterns: tuple[Shard, ...]

    @classmethod
    def of(cls, benchmarks: Sequence[Benchmark], items: Shards, patterns: Shards) -> "StoredIndex":
        count = len(benchmarks)  # a table has one shard even where there is no set
        return cls(tuple(one.name for one in benchmarks), tuple(items)[:count], tuple(patterns)[:count])

    def tables(self) -> list[Shards]:
        """For a stage to publish, so that a later one need not index the sets again."""
        return [Shards(ITEMS.name, self.items), Shards(PATTERNS.name, self.patterns)] if self.names else []

    @classmethod
    def published(cls, benchmarks: Iterable[str], tables: Mapping[str, Shards]) -> "StoredIndex":
        names = tuple(sorted(benchmarks))
        return cls(names, *(tuple(tables[table.name]) if names else () for table in (ITEMS, PATTERNS)))


def store_index(
    executor: Executor, benchmarks: Sequence[Benchmark], settings: Overlap, redaction: Redact
) -> StoredIndex:
    stored = executor.map(index_benchmark, benchmarks, into=[ITEMS, PATTERNS], settings=settings, redaction=redaction)
    return StoredIndex.of(benchmarks, *stored)


@lru_cache(1)
def _load(index: StoredIndex) -> "Index":
    from corpusmill.contamination.search import make_index

    return make_index(index.names, [shard.read() for shard in index.items], [shard.read() for shard in index.patterns])


def scan(texts: pl.DataFrame, index: StoredIndex) -> pl.DataFrame:
    from corpusmill.contamination.search import find_hits

    return find_hits(texts["text"], _load(index))


def hits_from(first: int, hits: pl.DataFrame) -> pl.DataFrame:
    """The HITS of a shard that starts at row `first`, from its SHARD_HITS."""
    return hits.select(row_from(first, "document"), pl.exclude("document"))


def gather_hits(found: Shards, documents: Shards) -> pl.DataFrame:
    """The hits of each shard of `documents`, as rows of the whole table, for a caller that holds that too."""
    frames = (
        hits_from(first, hits.read()) for hits, (_, first) in zip(found, documents.spans(), strict=False) if hits.rows
    )
    return pl.concat([HITS.empty(), *frames])


def store_hits(executor: Executor, found: Shards, documents: Shards) -> Shards:
    """As `gather_hits`, by the workers, with a shard for each group of `documents` that has a hit."""
    hits = iter(found if found.rows else ())
    groups = (
        [(own, first) for (_, first), own in zip(group, hits, strict=False) if own.rows]
        for group in shard_groups(documents)
    )
    return executor.map(_hits_of, filter(None, groups), into=[HITS])[0]


def _hits_of(group: ShardGroup) -> pl.DataFrame:
    return pl.concat(hits_from(first, shard.read()) for shard, first in group)


def tally_hits(executor: Executor, hits: Shards) -> Frames:
    """The distinct `items` that were found, and the number of `documents` for each benchmark."""
    with Shuffle.of(executor) as shuffle:
        reducers = {"items": pl.DataFrame.unique, "documents": sums("documents")}
        return fold(shuffle, _tally, hits.only("row", "benchmark", "item"), reducers=reducers)


def _tally(hits: pl.DataFrame) -> Frames:
    documents = hits.group_by("benchmark").agg(documents=pl.n_unique("row").cast(pl.Int64))
    return {"items": hits.select("benchmark", "item"), "documents": documents}


def store_found_items(
    executor: Executor, benchmarks: Sequence[Benchmark], index: StoredIndex, hits: pl.DataFrame
) -> Shards:
    """`hits` needs only `benchmark` and `item`. Only the sets that have one are read again."""
    found = {name: own["item"].unique().sort().to_list() for (name,), own in hits.group_by("benchmark")}
    sets = [(one, items) for one, items in zip(benchmarks, index.items, strict=True) if one.name in found]
    columns = [one for one, _ in sets], [items for _, items in sets], [found[one.name] for one, _ in sets]
    return executor.map(_found_items, *columns, into=[FOUND_ITEMS])[0]


def _found_items(benchmark: Benchmark, stored: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """`stored` is the set's ITEMS, whose names are redacted as those of the hits are."""
    from corpusmill.prepare.privacy.redaction import redact

    items, places = read_items(benchmark)[0], stored["item"].is_in(names).arg_true()
    parts = ([*item.questions, *item.choices, *item.others, *item.passages] for item in map(items.__getitem__, places))
    texts = redact(pl.Series(map("\n".join, parts), dtype=pl.String), Redact())[0].str.head(_ITEM_CHARACTERS)
    return stored[places].select(benchmark=pl.lit(benchmark.name), item="item", text=texts)


def count_hits(index: StoredIndex, tallies: Frames) -> dict[str, BenchmarkCounts]:
    counts: dict[str, BenchmarkCounts] = {}
    for name, items in zip(index.names, index.items, strict=True):
        counts[name] = {
            "items": items.rows,
            "too_short": items.rows - int(items.read()["matchable"].sum()),
            "items_found": tallies["items"].filter(benchmark=name).height,
            "documents": int(tallies["documents"].filter(benchmark=name)["documents"].sum()),
        }
    return counts
