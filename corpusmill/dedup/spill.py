"""Frames set aside on disk, so that a step over the whole corpus holds one part of it at a time."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

_BATCH_BYTES = 32 << 20


@dataclass(frozen=True)
class Spill:
    folder: Path = field(compare=False)  # where it is cannot change a result, so it is no part of a cache key

    def add(self, name: str, frame: pl.DataFrame) -> None:
        with (self.folder / name).open("ab") as file:
            pickle.dump(frame, file)

    def scatter(self, name: str, frames: Iterable[pl.DataFrame]) -> None:
        """Add each row to the pile `name-N` that its `part` says."""
        for batch in _batches(frames):
            for (part,), rows in batch.partition_by("part", as_dict=True, include_key=False).items():
                self.add(f"{name}-{part}", rows)

    def holds(self, name: str) -> bool:
        return (self.folder / name).exists()

    def take(self, name: str) -> pl.DataFrame:
        """All that was added under the name, in order. It is then gone."""
        frames: list[pl.DataFrame] = []
        with (self.folder / name).open("rb") as file:
            while file.peek(1):
                frames.append(pickle.load(file))
        (self.folder / name).unlink()
        return pl.concat(frames)


def _batches(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Scattering each shard alone would write shards times parts scraps, which grows with the corpus squared."""
    batch, size = [], 0.0
    for frame in frames:
        batch.append(frame)
        if (size := size + frame.estimated_size()) >= _BATCH_BYTES:
            yield pl.concat(batch).rechunk()
            batch, size = [], 0.0
    if batch:
        yield pl.concat(batch).rechunk()
