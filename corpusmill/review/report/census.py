"""What the report and the dataset card describe: the build's results, sums over its documents and a random sample."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.pages import JUNK
from corpusmill.config.report import Report
from corpusmill.core.blocks import AlignedBlock, Frames, aligned_blocks, fold, part_count, rows_by_block, sums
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
from corpusmill.review.committed import Ablation
from corpusmill.review.display import Cell, Grid
from corpusmill.review.funnel import UNITS, tally, training_tokens
from corpusmill.review.instruct_report import SetReport
from corpusmill.review.report.sample import ORIGINS, candidates, finished_sample, sample_reducers

_HOSTS = 10
_HOST = r"^(?:[^/?#]*//)?(?:[^/?#]*@)?(?:www\.)?([^/?#:\s]+)"
_ONE = pl.lit(1, pl.Int64).alias("documents")


@dataclass(frozen=True)
class Hosts:
    largest: list[tuple[str, int]]  # with their training tokens
    count: int
    tokens: int


@dataclass(frozen=True)
class Census:
    """All but the first three describe the documents that are trained on. `tokens` count once for each use."""

    counts: pl.DataFrame  # the ledger's `tally`
    omissions: pl.DataFrame  # of each `source`, the `documents` that lost sentences or blocks, and the number `omitted`
    to_read: pl.DataFrame  # records, each with the `part` of the sample that it is in
    shares: pl.DataFrame  # the `tokens` of each `source`, stated `licence`, `language` and `topic`
    months: pl.DataFrame  # the `documents` of each `month` since the year 0: when published, or else fetched
    lengths: pl.DataFrame  # the `documents` of each number of `tokens`
    qualities: pl.DataFrame  # the `documents` of each `quality`, in hundredths
    totals: pl.DataFrame  # one row: `documents`, those `scored` for junk, those that are likely `junk`, `redactions`
    hosts: Hosts


@dataclass(frozen=True)
class _MixedBlock:
    """A block of records, each with its tokens that are `trained` on."""

    records: AlignedBlock
    uses: Partitions

    def read(self) -> pl.DataFrame:
        uses = self.uses.block("uses", self.records.first).group_by("row").agg(pl.sum("trained"))
        records = self.records.read().join(uses, "row", "left", maintain_order="left")
        return records.with_columns(pl.col("trained").fill_null(0))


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
    instruction_sets: Mapping[str, SetReport]

    @property
    def training_tokens(self) -> int:
        return training_tokens(self.dataset["phases"])

    @cached_property
    def languages(self) -> list[tuple[str, int]]:
        """With their training tokens, as are the next two."""
        return self._shares("language")

    @cached_property
    def topics(self) -> list[tuple[str, int]]:
        return self._shares("topic")

    @cached_property
    def licences(self) -> list[tuple[str, int]]:
        sizes, sources = Counter[str](), self.parameters["sources"]
        for source, licence, tokens in self.census.shares.select("source", "licence", "tokens").iter_rows():
            sizes[licence or sources[source]["licence"] or "unknown"] += tokens
        return _largest_first(sizes)

    def _shares(self, column: str) -> list[tuple[str, int]]:
        return _largest_first(dict(self.census.shares.group_by(column).agg(pl.sum("tokens")).drop_nulls().iter_rows()))

    @property
    def trained_documents(self) -> int:
        return int(self.census.totals["documents"].item())

    @property
    def unredacted(self) -> list[str]:
        """The kinds of personal data that the dataset keeps."""
        return [kind for kind, is_on in sorted(self.parameters["redact"].items()) if is_on is False]

    @property
    def finds_copies(self) -> bool:
        dedup = self.parameters["dedup"]
        return bool(dedup["exact"] or dedup["threshold"] is not None)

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


def take_census(
    shuffle: Shuffle,
    ledger: Shards,
    catalog: Shards,
    further: Sequence[Shards],
    order: Shards,
    hits: Shards,
    settings: Report,
) -> Census:
    """`further` are the CLUSTERS, SCORES and REDACTIONS tables."""
    clusters, scores, redactions = further
    uses = shuffle.spread(_send_uses, order.only("phase", "row", "tokens"))
    origins = catalog.only(*ORIGINS, "date", "published", "licence", "omitted")
    tables = ledger, origins, clusters, scores.only("topic", "quality", *JUNK), redactions.only("redactions")
    totals = {
        "counts": sums(*UNITS),
        "omissions": sums("documents", "omitted"),
        "shares": sums("tokens"),
        **dict.fromkeys(("months", "lengths", "qualities"), sums("documents")),
        "totals": sums("documents", "scored", "junk", "redactions"),
    }
    blocks = [_MixedBlock(block, uses) for block in aligned_blocks(*tables)]
    matched = rows_by_block(hits.only("row"), ledger.firsts())
    found = fold(
        shuffle, _describe, blocks, matched, reducers={**sample_reducers(settings), **totals}, seed=settings.seed
    )
    to_read = finished_sample(found, ledger, catalog, settings)
    hosts = _hosts(shuffle, [_MixedBlock(block, uses) for block in aligned_blocks(catalog.only("url"))])
    return Census(**{name: found[name] for name in totals}, hosts=hosts, to_read=to_read)


def _send_uses(spill: PartitionWriter, order: pl.DataFrame) -> None:
    spill.send("uses", order.filter(pl.col("phase") != "val").group_by("row").agg(trained=pl.sum("tokens")))


def _describe(records: pl.DataFrame, hits: pl.DataFrame, seed: int) -> Frames:
    trained, day = records.filter(pl.col("trained") > 0), pl.coalesce("published", pl.col("date").dt.date())
    junk = pl.max_horizontal(JUNK)
    totals = trained.select(_ONE, "redactions", scored=junk.is_not_null(), junk=(junk > 0.5).fill_null(False))
    return {
        "counts": tally(records),
        "omissions": records.filter(pl.col("omitted") > 0).select("source", _ONE, pl.col("omitted").cast(pl.Int64)),
        "shares": trained.select("source", "licence", "language", "topic", tokens="trained"),
        "months": trained.select(_ONE, month=day.dt.year() * 12 + day.dt.month() - 1).drop_nulls(),
        "lengths": trained.select(_ONE, "tokens"),
        "qualities": trained.select(_ONE, (pl.col("quality") * 100).round().cast(pl.Int64)).drop_nulls(),
        "totals": totals.cast(pl.Int64),
        **candidates(records, hits, seed),
    }


def _hosts(shuffle: Shuffle, blocks: Sequence[_MixedBlock]) -> Hosts:
    """There can be as many hosts as documents, so they are added up in partitions."""
    parts = part_count(len(blocks))
    found = shuffle.collect(_rank_hosts, range(parts), partitions=shuffle.spread(_find_hosts, blocks, parts=parts))
    largest = sorted((host for part in found for host in part.largest), key=lambda host: (-host[1], host[0]))
    return Hosts(largest[:_HOSTS], sum(part.count for part in found), sum(part.tokens for part in found))


def _find_hosts(spill: PartitionWriter, block: _MixedBlock, parts: int) -> None:
    # The pattern is slow, so it sees each distinct start of a URL once.
    trained = block.read().filter(pl.col("trained") > 0)
    starts = trained.group_by(pl.col("url").str.split_exact("/", 2)).agg(tokens=pl.sum("trained"))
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
