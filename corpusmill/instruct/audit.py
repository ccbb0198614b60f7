"""Reads a set's exported records back, and looks afresh for benchmark items and copies."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from corpusmill.contamination.scan import StoredIndex, scan
from corpusmill.core.errors import BuildError
from corpusmill.core.metadata import AuditMetadata
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.contamination import SHARD_HITS
from corpusmill.dedup.content import content_hashes

_PART_BYTES = 16 << 20
_TARGETS = ("train.jsonl", "val.jsonl")  # the other files repeat conversations on purpose
_REPORT = "This is a fault in corpusmill; please report it."


class _Part(NamedTuple):
    """The lines of a file that start from `start` up to `end`."""

    path: Path
    start: int
    end: int

    def lines(self) -> list[bytes]:
        with self.path.open("rb") as file:
            if self.start:
                file.seek(self.start - 1)
                file.readline()
            block = file.read(max(self.end - file.tell(), 0))
            return (block + file.readline() if block[-1:].strip(b"\n") else block).splitlines()


def audit(
    shuffle: Shuffle, paths: Sequence[Path], index: StoredIndex, no_items: bool, no_copies: bool
) -> AuditMetadata:
    """The counts, or an error if there are items or copies where there should be none."""
    parts = [
        _Part(path, start, start + _PART_BYTES)
        for path in paths
        if path.suffix == ".jsonl"
        for start in range(0, path.stat().st_size or 1, _PART_BYTES)
    ]
    counts, hashes, hits = zip(*shuffle.collect(_examine, parts, index=index), strict=True)
    found, copies = pl.concat(hits), pl.concat(hashes).filter(~pl.col("content_hash").is_first_distinct())
    if no_items and found.height:
        hit = found.row(0, named=True)
        raise BuildError(f"The audit found {hit['item']} of {hit['benchmark']} in the export of {hit['id']}. {_REPORT}")
    if no_copies and copies.height:
        raise BuildError(f"The audit found that the export of {copies['id'][0]} repeats another. {_REPORT}")
    return AuditMetadata(
        documents=sum(counts), collisions=found["id"].n_unique(), duplicates=copies.height, benchmarks=[*index.names]
    )


def _examine(part: _Part, index: StoredIndex) -> tuple[int, pl.DataFrame, pl.DataFrame]:
    halves = [line.rpartition(b', "id": "') for line in part.lines()]  # a record ends with its id, source and model
    ids = pl.Series("id", [tail.partition(b'"')[0] for _, _, tail in halves], pl.Binary).cast(pl.String)
    bodies = pl.Series([body for body, _, _ in halves], dtype=pl.Binary).cast(pl.String)
    compared = len(ids) if part.path.name in _TARGETS else 0
    hashes = pl.DataFrame([ids.head(compared), content_hashes(bodies.head(compared))])
    # Each text alone: the formats put turns in different orders, and what spans two may be in no conversation.
    pairs = zip(ids, bodies, strict=True) if index.names else ()
    rows = [(own, text) for own, body in pairs for text in _strings(json.loads(body + "}"))]
    texts = pl.DataFrame(rows, {"id": pl.String, "text": pl.String}, orient="row")
    hits = scan(texts, index) if rows else SHARD_HITS.empty()
    return len(ids), hashes, hits.select("benchmark", "item").with_columns(texts["id"].gather(hits["document"]))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
