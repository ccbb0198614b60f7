"""What the report and the dataset card describe: the build's results, sums over its documents and a random sample."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypedDict

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.report import Report
from corpusmill.core.blocks import AlignedBlock, Frames, Reducers, aligned_blocks, fold, part_count, sums
from corpusmill.core.metadata import (
    AuditMetadata,
    BenchmarkCounts,
    CleanMetadata,
    DedupMetadata,
    Parameters,
    Phase,
    Retention,
)
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.dataset.mixing.randomness import id_hash, uniform
from corpusmill.review.committed import Ablation
from corpusmill.review.display import Cell, Grid
from corpusmill.review.funnel import UNITS, tally, training_tokens

_CLUSTERS, _HOSTS = 8, 10
_HOST = r"^(?:[^/?#]*//)?(?:[^/?#]*@)?(?:www\.)?([^/?#:\s]+)"
_ONE = pl.lit(1, pl.Int64).alias("documents")


@dataclass(frozen=True)
class Hosts:
    largest: list[tuple[str, int]]  # with their tokens
    count: int
    tokens: int


@dataclass(frozen=True)
class Census:
    counts: pl.DataFrame  # the ledger's `tally`
    licences: pl.DataFrame  # the kept `tokens` of each `source` and stated `licence`
    months: pl.DataFrame  # the kept `documents` of each `month` since the year 0: when published, or else fetched
    lengths: pl.DataFrame  # the kept `documents` of each number of `tokens`
    omissions: pl.DataFrame  # of each `source`, the `documents` that lost sentences or blocks, and the number `omitted`
    hosts: Hosts
    to_read: pl.DataFrame  # records, each with its `part`: `kept`, `dropped` or `cluster`


class DatasetFile(TypedDict):
    bytes: int
    sha256: str


class DatasetManifest(TypedDict):
    """What the report reads of data/dataset/manifest.json."""

    dtype: str
    tokenizer: Mapping[str, object]
    phases: dict[str, Phase]
    files: dict[str, DatasetFile]
    inputs: CleanMetadata
    audit: AuditMetadata


@dataclass(frozen=True)
class Description:
    """A finished dataset, for the HTML report and the dataset card."""

    census: Census
    retention: Retention
    dataset: DatasetManifest
    dedup: DedupMetadata
    benchmarks: Mapping[str, BenchmarkCounts]
    ablations: Mapping[str, Ablation]
    parameters: Parameters

    @property
    def training_tokens(self) -> int:
        return training_tokens(self.dataset["phases"])

    @cached_property
    def languages(self) -> list[tuple[str, int]]:
        return _largest_first({name: part["kept"]["tokens"] for name, part in self.retention["languages"].items()})

    @cached_property
    def licences(self) -> list[tuple[str, int]]:
        sizes, sources = Counter[str](), self.parameters["sources"]
        for source, licence, tokens in self.census.licences.iter_rows():
            sizes[licence or sources[source]["licence"] or "unknown"] += tokens
        return _largest_first(sizes)

    @property
    def dated_documents(self) -> int:
        return int(self.census.months["documents"].sum())

    def omission_grid(self) -> Grid:
        rows: list[list[Cell]] = [
            [source, self.retention["sources"][source]["read"]["documents"], documents, omitted]
            for source, documents, omitted in self.census.omissions.sort("source").iter_rows()
        ]
        caption = "A reader leaves out a sentence or block that it cannot write in full. See filter.max_omitted."
        return Grid("Left out by readers", caption, ["Source", "Records", "With a loss", "Sentences or blocks"], rows)

    def benchmark_grid(self) -> Grid:
        dropped = self.retention["rules"].get("decontaminate", {})
        rows: list[list[Cell]] = []
        for name, found in sorted(self.benchmarks.items()):
            counts = found["items"], found["too_short"], found["items_found"], found["documents"]
            rows.append([name, *counts, dropped[name]["documents"] if name in dropped else 0])
        header = ["Benchmark", "Items", "Too short to match", "Items found", "Documents matched", "Dropped"]
        caption = "The other matched documents were dropped for another reason, or had the matching passage cut."
        if self.parameters["decontaminate"]["action"] is None:
            caption = "Decontamination is off, so matches are only counted."
        return Grid("Contamination", caption, header, rows)


def take_census(shuffle: Shuffle, ledger: Shards, catalog: Shards, clusters: Shards, settings: Report) -> Census:
    origins = catalog.only("file", "position", "date", "published", "licence", "omitted")
    blocks = aligned_blocks(ledger, origins, clusters)
    shown: Reducers = {
        "kept": partial(_first_drawn, settings.kept_documents),
        "dropped": partial(_first_of_each_reason, settings.dropped_documents),
        "cluster": _largest_clusters,
    }
    totals = {
        "counts": sums(*UNITS),
        "licences": sums("tokens"),
        "omissions": sums("documents", "omitted"),
        **dict.fromkeys(("months", "lengths"), sums("documents")),
    }
    found = fold(shuffle, _describe, blocks, reducers={**shown, **totals}, seed=settings.seed)
    to_read = pl.concat(found[name].with_columns(part=pl.lit(name)) for name in shown).drop("draw")
    return Census(**{name: found[name] for name in totals}, hosts=_hosts(shuffle, ledger, catalog), to_read=to_read)


def _describe(records: pl.DataFrame, seed: int) -> Frames:
    records = records.with_columns(draw=uniform(records.select(id_hash()).to_series(), f"report {seed}"))
    kept, day = records.filter(KEPT), pl.coalesce("published", pl.col("date").dt.date())
    return {
        "counts": tally(records),
        "licences": kept.select("source", "licence", "tokens"),
        "months": kept.select(_ONE, month=day.dt.year() * 12 + day.dt.month() - 1).drop_nulls(),
        "lengths": kept.select(_ONE, "tokens"),
        "omissions": records.filter(pl.col("omitted") > 0).select("source", _ONE, pl.col("omitted").cast(pl.Int64)),
        "kept": kept,
        "dropped": records.filter(~KEPT),
        "cluster": records.filter(pl.col("cluster_size") > 1),
    }


def _first_drawn(count: int, records: pl.DataFrame) -> pl.DataFrame:
    return records.filter(pl.col("draw") <= pl.col("draw").bottom_k(count).max()).sort("draw", "id").head(count)


def _first_of_each_reason(count: int, records: pl.DataFrame) -> pl.DataFrame:
    by_reason = records.partition_by("stage", "reason") or [records]
    return pl.concat(_first_drawn(count, part) for part in by_reason).sort("stage", "reason", maintain_order=True)


def _largest_clusters(records: pl.DataFrame) -> pl.DataFrame:
    return records.sort("cluster_size", "id", descending=[True, False]).head(_CLUSTERS)


def _hosts(shuffle: Shuffle, ledger: Shards, catalog: Shards) -> Hosts:
    """There can be as many hosts as documents, so they are added up in partitions."""
    blocks = aligned_blocks(ledger.only("stage", "tokens"), catalog.only("url"))
    parts = part_count(len(blocks))
    found = shuffle.collect(_rank_hosts, range(parts), partitions=shuffle.spread(_find_hosts, blocks, parts=parts))
    largest = sorted((host for part in found for host in part.largest), key=lambda host: (-host[1], host[0]))
    return Hosts(largest[:_HOSTS], sum(part.count for part in found), sum(part.tokens for part in found))


def _find_hosts(spill: PartitionWriter, block: AlignedBlock, parts: int) -> None:
    # The pattern is slow, so it sees each distinct start of a URL once.
    starts = block.read().filter(KEPT).group_by(pl.col("url").str.split_exact("/", 2)).agg(pl.sum("tokens"))
    start = pl.concat_str(pl.col("url").struct.unnest(), separator="/", ignore_nulls=True)
    hosts = starts.select("tokens", host=start.str.to_lowercase().str.extract(_HOST)).drop_nulls()
    # Polars' own hash may differ from one worker's processor to another's.
    hashes = pl.Series(list(map(xxh3_64_intdigest, hosts["host"].cast(pl.Binary).to_list())), dtype=pl.UInt64)
    spill.scatter("hosts", hosts.with_columns(part=hashes % parts))


def _rank_hosts(part: int, partitions: Partitions) -> Hosts:
    hosts = partitions.part("hosts", part).group_by("host").agg(pl.sum("tokens"))
    largest = hosts.bottom_k(_HOSTS, by=[-pl.col("tokens"), "host"])
    return Hosts(largest.rows(), hosts.height, int(hosts["tokens"].sum()))


def _largest_first(tokens: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(((name, size) for name, size in tokens.items() if size), key=lambda item: (-item[1], item[0]))
