"""Draws a model's training rows from a corpus of any size.

Documents are cut into passages, and every passage is equally likely. So a book weighs by its bytes, and a small sample
still meets many documents. Only the shards that hold a chosen passage are read.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
import polars as pl

from corpusmill.core.shards import Shard, Shards
from corpusmill.core.tables.tokens import PHASES
from corpusmill.dataset.proxy.vocabulary import SEPARATOR, Tokens, encode

Task = Callable[[], pl.DataFrame]
Runner = Callable[[str, Sequence[Task]], list[pl.DataFrame]]

_ROWS_PER_PASSAGE = 4
_BYTES_PER_TOKEN = 4  # more than most text has


@dataclass(frozen=True)
class Draw:
    """A request for `rows` rows of the `documents`, which have `row`, `id`, `bytes`, and the `times` each counts."""

    documents: pl.DataFrame
    rows: int

    @property
    def supply(self) -> int:
        return int(self.documents["bytes"].dot(self.documents["times"]) or 0)


def in_proportion(documents: pl.DataFrame, rows: int) -> list[Draw]:
    """Divide `rows` among the phases of the `documents`, which have a `phase`, as their bytes are divided."""
    whole = [Draw(part, 0) for phase in PHASES if (part := documents.filter(phase=phase)).height]
    supplies = np.array([draw.supply for draw in whole])
    counts = np.diff(np.round(supplies.cumsum() / supplies.sum() * rows), prepend=0)
    return [Draw(draw.documents, int(count)) for draw, count in zip(whole, counts, strict=True) if count]


def draw_rows(texts: Shards, draws: Sequence[Draw], length: int, seed: int, run: Runner) -> list[Tokens]:
    """The shuffled rows of each draw, whose text is repeated only if it runs short. `run` is the engine's."""
    generator = np.random.default_rng(seed)
    needed = [draw.rows * (length + 1) for draw in draws]
    shares = [tokens * _BYTES_PER_TOKEN / draw.supply for tokens, draw in zip(needed, draws, strict=True)]
    while True:
        parts = (_choose(draw.documents, share, length, generator) for draw, share in zip(draws, shares, strict=True))
        chosen = pl.concat(part.with_columns(draw=number) for number, part in enumerate(parts))
        passages = pl.concat(run("passages", list(_cutting_tasks(texts, chosen)))).sort("place")
        streams = [np.frombuffer(b"".join(passages.filter(draw=n)["tokens"]), np.uint16) for n in range(len(draws))]
        short = [n for n, stream in enumerate(streams) if len(stream) < needed[n] and shares[n] < 1]
        if not short:
            shapes = ((draw.rows, length + 1) for draw in draws)
            return [generator.permutation(np.resize(*pair)) for pair in zip(streams, shapes, strict=True)]
        shares = [2 * share if number in short else share for number, share in enumerate(shares)]


def _choose(documents: pl.DataFrame, share: float, length: int, generator: np.random.Generator) -> pl.DataFrame:
    """The document's `row`, and the `start` and `size` of each of a `share` of the passages, in the order of use."""
    size = _ROWS_PER_PASSAGE * length * _BYTES_PER_TOKEN
    documents = documents.sort("id")[generator.permutation(documents.height)]
    passages = -(-documents["bytes"].to_numpy() // size)
    ends = np.cumsum(passages * documents["times"].to_numpy())
    count = min(ceil(ends[-1] * share) + 10, ends[-1])
    # Evenly spaced, so that no use of a passage is drawn twice.
    points = generator.permutation((np.arange(count) + generator.random()) * ends[-1] / count).astype(np.int64)
    places = np.searchsorted(ends, points, side="right")
    return documents[places].select("row", start=(points - ends[places]) % passages[places] * size, size=size)


def _cutting_tasks(texts: Shards, chosen: pl.DataFrame) -> Iterator[Task]:
    by_row = chosen.with_row_index("place").sort("row")
    for shard, first in texts.spans():
        begin, end = (by_row["row"].search_sorted(row, side="left") for row in (first, first + shard.rows))
        if end > begin:
            yield partial(_cut, shard, by_row[begin:end].with_columns(pl.col("row") - first))


def _cut(shard: Shard, chosen: pl.DataFrame) -> pl.DataFrame:
    chosen = chosen.with_columns(text=shard.read()["text"].cast(pl.Binary).gather(chosen["row"]))
    passages = chosen.select(pl.col("text").bin.slice("start", "size")).to_series()
    opening = np.uint16(SEPARATOR).tobytes()
    tokens = [opening + encode(passage.decode(errors="ignore")).tobytes() for passage in passages]  # a cut character
    return chosen.select("place", "draw", tokens=pl.Series(tokens, dtype=pl.Binary))
