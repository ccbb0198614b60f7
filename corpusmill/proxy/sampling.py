"""Draws a model's training rows from a corpus of any size.

Documents are cut into passages, and every passage is equally likely. So a book weighs by its bytes, and a small sample
still meets many documents. Only the shards that hold a chosen passage are read.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.build.shards import Shard, Shards

SEPARATOR = 0xFF  # opens each passage; UTF-8 never uses it
_ROWS_PER_PASSAGE = 4
_SPARE = 1.1  # passages differ in size, so draw more than their mean size calls for


@dataclass(frozen=True)
class Draw:
    """A request for `rows` rows of the `documents`, which have `row`, `id`, `bytes`, and the `times` each counts."""

    documents: pl.DataFrame
    rows: int

    @property
    def supply(self) -> int:
        return int(self.documents["bytes"].dot(self.documents["times"]) or 0)


def choose_passages(draws: Sequence[Draw], length: int, seed: int) -> pl.DataFrame:
    """The `draw`, document `row`, `start` and `size` of each passage, in the order of use."""
    size, chosen = _ROWS_PER_PASSAGE * length, []
    for number, draw in enumerate(draws):
        generator = np.random.default_rng([seed, number])
        documents = draw.documents.sort("id")[generator.permutation(draw.documents.height)]
        passages = -(-documents["bytes"].to_numpy() // size)
        ends = np.cumsum(passages * documents["times"].to_numpy())
        epochs = draw.rows * (length + 1) / draw.supply
        count = min(ceil(ends[-1] * epochs * _SPARE) + 10, ends[-1] * ceil(epochs))
        # Evenly spaced, so that no passage comes twice before all have come once.
        points = generator.permutation((np.arange(count) + generator.random()) * ends[-1] / count).astype(np.int64)
        places = np.searchsorted(ends, points, side="right")
        starts = (points - ends[places]) % passages[places] * size
        chosen.append(documents[places].select("row", start=starts, size=size, draw=number))
    return pl.concat(chosen)


def cutting_tasks(texts: Shards, chosen: pl.DataFrame) -> Iterator["partial[pl.DataFrame]"]:
    by_row = chosen.with_row_index("place").sort("row")
    for shard, first in texts.spans():
        begin, end = (by_row["row"].search_sorted(row, side="left") for row in (first, first + shard.rows))
        if end > begin:
            yield partial(_cut, shard, by_row[begin:end].with_columns(pl.col("row") - first))


def _cut(shard: Shard, chosen: pl.DataFrame) -> pl.DataFrame:
    chosen = chosen.with_columns(text=shard.read()["text"].cast(pl.Binary).gather(chosen["row"]))
    passages = chosen.select(pl.col("text").bin.slice("start", "size")).to_series().to_list()
    return chosen.select("place", "draw", passage=pl.Series(passages, dtype=pl.Binary))  # a slice would hold its shard


def make_rows(cut: Iterable[pl.DataFrame], draws: Sequence[Draw], length: int, seed: int) -> list[NDArray[np.uint8]]:
    """The shuffled rows of each draw, from the results of its `cutting_tasks`."""
    passages, generator = pl.concat(cut).sort("place"), np.random.default_rng(seed)
    streams = (_joined(passages.filter(draw=number)["passage"]) for number in range(len(draws)))
    return [
        generator.permutation(np.resize(stream, (draw.rows, length + 1)))
        for stream, draw in zip(streams, draws, strict=True)
    ]


def scoring_rows(passages: pl.Series, length: int) -> NDArray[np.uint8]:
    """Rows in which each byte of the `passages` is a target exactly once."""
    stream = _joined(passages.cast(pl.Binary))
    padded = np.pad(stream, (0, -(len(stream) - 1) % length), constant_values=SEPARATOR)
    return np.lib.stride_tricks.sliding_window_view(padded, length + 1)[::length].copy()


def _joined(passages: Iterable[bytes]) -> NDArray[np.uint8]:
    return np.frombuffer(bytes([SEPARATOR]).join([b"", *passages]), np.uint8)
