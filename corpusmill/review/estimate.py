"""Estimates a large build's cost and size: samples each source, and runs the real stages on the sample."""

import resource
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from corpusmill.config.generation import synthesis_of
from corpusmill.config.load import read_params
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile, Shards
from corpusmill.core.tables.records import RECORDS, SPANS
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.store import Store
from corpusmill.pipeline.temporary import run_stage_in, temporary_workspace
from corpusmill.sources.pieces import Piece, cut_pieces
from corpusmill.sources.reading import gather, read_piece, split_file
from corpusmill.sources.record import SPAN_BYTES, Reading, Span

_PIECES = 6

_SHARD_BYTES = 16 << 20


@dataclass(frozen=True)
class SourceSample:
    records: pl.DataFrame
    # Estimates for the whole source.
    all_records: float
    text_bytes: float
    reading_seconds: float


def sample_source(name: str, files: Sequence[HashedFile], reading: Reading, text_bytes: float) -> SourceSample:
    """Sample about `text_bytes` of text. Each piece contributes in proportion to the input that it represents."""
    parts, totals = [], np.zeros(3)
    chosen = list(_choose(name, files, reading))
    for piece, scale, share in chosen:
        started, kept, room = time.process_time(), [RECORDS.empty()], text_bytes * share
        for frame in read_piece(piece, reading):
            size = int(frame["raw_bytes"].sum())
            totals[:2] += scale * frame.height, scale * size
            if room > 0:
                kept.append(frame.gather_every(max(1, round(size / room))))
            room -= size
        totals[2] += scale * (time.process_time() - started)
        parts += kept
    return SourceSample(pl.concat(parts), *totals.tolist())


def _choose(name: str, files: Sequence[HashedFile], reading: Reading) -> Iterator[tuple[Piece, float, float]]:
    """Pieces at evenly spaced byte offsets, each with the factor that scales it up and its share of the sample."""
    whole = list(cut_pieces(name, gather(files, reading), SPANS.empty(), []))
    sizes = np.array([max(1, sum(file.size for file in piece.files)) for piece in whole])
    if len(whole) <= _PIECES and sizes.max() <= SPAN_BYTES:
        yield from ((piece, 1, size / sizes.sum()) for piece, size in zip(whole, sizes, strict=True))
        return
    points = (np.arange(_PIECES) + 0.5) * sizes.sum() / _PIECES
    indexes = np.searchsorted(sizes.cumsum(), points)
    for index in np.unique(indexes):
        piece, size = whole[index], sizes[index]
        can_split = size > SPAN_BYTES and getattr(piece.files[0], "keep", True)
        spans = split_file(piece.files[0], reading).select(Span._fields).rows() if can_split else []
        count = len(spans) or 1
        inside = (points[indexes == index] - sizes[:index].sum()) / size
        for place, hits in zip(*np.unique((inside * count).astype(int), return_counts=True), strict=True):
            share = hits / _PIECES
            span = spans[min(place, count - 1)] if spans else None
            yield replace(piece, span=span), share * sizes.sum() * count / size, share


class Trial:
    """A temporary workspace with its own store."""

    def __init__(self, real: Workspace, folder: Path, stages: Sequence[str]) -> None:
        self._stages = stages
        self.store = Store(folder / "store", is_shared=True)
        # A sample cannot meet the real budget, and one worker pays for loading each library once.
        values: dict[str, Any] = read_params(real.params)
        values |= {"mix": {}, "engine": {"workers": 1, "store": str(self.store.folder)}}
        if labels := values.get("classifier", {}).get("labels"):  # an estimate pays for none
            given = [labels] if isinstance(labels, str) else labels
            values["classifier"]["labels"] = [path for path in given if not synthesis_of(path)]
        self.workspace = temporary_workspace(real, folder, values)
        self._run("preflight")
        self._no_records = dict.fromkeys(values["sources"], RECORDS.empty())

    def build(self, records: Mapping[str, pl.DataFrame], until: str) -> dict[str, float]:
        """The CPU seconds of each stage."""
        for name, frame in (self._no_records | dict(records)).items():
            parts = frame.with_columns(shard=pl.col("raw_bytes").cum_sum() // _SHARD_BYTES)
            shards = [self.store.put_table(part) for part in parts.partition_by("shard", include_key=False) or [frame]]
            manifest = Manifest({RECORDS.name: Shards(RECORDS.name, shards)}, {}, {"records": frame.height})
            manifest.write(self.workspace.manifest(f"extract@{name}"))
        return {stage: self._run(stage) for stage in self._stages[: self._stages.index(until) + 1]}

    def stored_bytes(self) -> int:
        dataset = list(filter(Path.is_file, self.workspace.dataset.rglob("*")))
        files = [*self.store.objects(), *dataset, *dataset]  # DVC's cache holds a copy of the dataset
        return sum(path.stat().st_size for path in files)

    def _run(self, stage: str) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = run_stage_in(self.workspace, stage, capture_output=True)
        if done.returncode:
            raise BuildError(f"On the sample, stage {stage} failed: {done.stderr.strip().removeprefix('corpusmill: ')}")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
