"""Trains a proxy model on each mixture of a search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from corpusmill.config.proxy import Proxy
from corpusmill.core.executor import Executor
from corpusmill.core.shards import HashedFile, Shard, Shards
from corpusmill.core.tables.tokens import CURVES, TASK_SCORES
from corpusmill.dataset.proxy.mixture_fit import Floats
from corpusmill.dataset.proxy.runs import save_rows, train_all, train_side
from corpusmill.dataset.proxy.sampling import Draw, draw_rows
from corpusmill.dataset.proxy.search import row_counts
from corpusmill.dataset.proxy.vocabulary import Tokens, count_bytes

_MEASURED_ROWS = 256
_TOKENS_ON_DISK = 2_000_000_000


@dataclass(frozen=True)
class Trials:
    executor: Executor
    texts: Shards
    groups: Sequence[pl.DataFrame]  # the documents of each, as for a `Draw`, with their `tokens`
    tasks: Shard
    proxy: Proxy
    device: str
    scratch: Path

    def train(self, runs: Sequence[tuple[int, Floats]]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Each run is a seed and shares. Returns their CURVES, and a row of bits per byte by task for each."""
        curves, losses, step = [], [], _TOKENS_ON_DISK // self.proxy.tokens
        for first in range(0, len(runs), step):
            batch = [(seed, "mixture", self._rows(seed, shares)) for seed, shares in runs[first : first + step]]
            found, scores = train_all(
                self.executor, train_side, batch, [CURVES, TASK_SCORES], self.proxy, self.device, tasks=self.tasks
            )
            curves.append(found.read())
            losses += [dict(shard.read().select("task", "bits_per_byte").rows()) for shard in scores]
            for _, _, rows in batch:
                rows.path.unlink()
        return pl.concat(curves), pl.DataFrame(losses)

    def _rows(self, seed: int, shares: Floats) -> HashedFile:
        rows = np.concatenate(self._draw(row_counts(shares, self._costs, self.proxy.steps * self.proxy.rows), seed))
        np.random.default_rng(seed).shuffle(rows)
        return save_rows(self.scratch, rows)

    def _draw(self, counts: Sequence[int], seed: int) -> list[Tokens]:
        draws = [Draw(documents, count) for documents, count in zip(self.groups, counts, strict=True) if count]
        return draw_rows(self.texts, draws, self.proxy.length, seed, self.executor.engine.run)

    @cached_property
    def _costs(self) -> Floats:
        """In each group, the proxy's tokens for one of the dataset's."""
        samples = self._draw([_MEASURED_ROWS] * len(self.groups), 0)
        sizes = np.array([documents.select(pl.sum("bytes", "tokens")).row(0) for documents in self.groups])
        return np.asarray(sizes[:, 0] / sizes[:, 1] * [rows.size / count_bytes(rows) for rows in samples])
