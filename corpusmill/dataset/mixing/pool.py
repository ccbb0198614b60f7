"""The kept documents as numbers, in partitions on disk. Copies of one text are in the same partition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.blocks import Frames, fold, part_count, sums
from corpusmill.core.final_text import FinalBlock
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.dataset.mixing.cells import Cells
from corpusmill.dataset.mixing.randomness import id_hash, uniform
from corpusmill.dataset.mixing.ranks import Ranking
from corpusmill.dataset.mixing.scores import Scores, averages

BY_ID = ("hash", "tail")  # the first 64 and the last 16 bits of the id


@dataclass(frozen=True)
class Part:
    partitions: Partitions
    number: int

    def read(self) -> pl.DataFrame:
        return self.partitions.part("pool", self.number)


@dataclass(frozen=True)
class Pool:
    shuffle: Shuffle
    parts: Sequence[Part]
    cells: pl.DataFrame

    @classmethod
    def of(
        cls,
        shuffle: Shuffle,
        blocks: Sequence[FinalBlock],
        cells: Cells,
        scores: Scores,
    ) -> Self:
        """`blocks` have `id`, `source`, `language`, `tokens`, `stage`, the HASHES and the mix's own columns."""
        table = cells.table().with_columns(pass_rate=1.0, mean_favour=1.0, anneal_scale=1.0)
        ranking = None
        if scores.mix.anneal.at_least or scores.mix.favour.steps or scores.mix.ranked_by:
            reducers = {"gates": sums("scored", "passed"), "steps": sums("tokens"), "bins": sums("tokens")}
            tallies = fold(shuffle, _tally, blocks, reducers=reducers, cells=cells, scores=scores)
            table = averages(cells.table(), tallies) if "gates" in tallies else table
            ranking = Ranking.of(tallies["bins"]) if scores.mix.ranked_by else None
        parts, means = part_count(len(blocks)), table.select("pass_rate", "mean_favour").to_numpy(order="c")
        partitions = shuffle.spread(
            _pool, blocks, parts=parts, cells=cells, scores=scores, means=means, ranking=ranking
        )
        return cls(shuffle, [Part(partitions, number) for number in range(parts)], table)


def _tally(documents: pl.DataFrame, cells: Cells, scores: Scores) -> Frames:
    return scores.tally(documents.filter(KEPT).with_columns(cell=cells.number()))


def _pool(
    spill: PartitionWriter,
    block: FinalBlock,
    parts: int,
    cells: Cells,
    scores: Scores,
    means: NDArray[np.float64],
    ranking: Ranking | None,
) -> None:
    documents = block.read().filter(KEPT).with_columns(hash=id_hash(), cell=cells.number())
    rank = pl.lit(None, pl.Float32)
    if ranking:
        ties = pl.Series(uniform(documents["hash"], f"ties {scores.mix.seed}"))
        rank = pl.lit(ranking.ranks(scores.ranked(documents), ties))
    pass_rate, mean_favour = (pl.lit(pl.Series(column)) for column in means[documents["cell"].to_numpy()].T)
    pool = documents.select(
        "row",
        "tokens",
        "hash",
        "cell",
        tail=pl.col("id").str.tail(4).str.to_integer(base=16, dtype=pl.UInt16),
        url_hash=pl.coalesce("url_hash", "hash"),
        content=pl.coalesce(pl.col("content_hash").bin.head(8).bin.reinterpret(dtype=pl.UInt64), "hash"),
        annealable=scores.annealable(pass_rate, pl.Series(uniform(documents["hash"], "unscored"))),
        favour=pl.coalesce(scores.step(), mean_favour),
        rank=rank,
        score=scores.ranking() * scores.sign,
    )
    spill.scatter("pool", pool.with_columns(part=pl.col("content") % parts))
