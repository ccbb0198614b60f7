"""Chooses the best N, one at a time: each has the highest weighted sum of its quality and its novelty.

Half of novelty is the distance to the nearest instruction chosen, which keeps out paraphrases. The other half is the
mean distance to all chosen, scaled from 0 to 1, which keeps the whole from crowding. That half is recomputed each time
the selection has grown by a twentieth. In between a sum can only fall, so a candidate is measured again only when it
comes to the top.

Novelty favours odd fragments over hard prompts, which share their fields' words. So each kind of prompt, by difficulty
and length, gets its share of the places, and competes only within that.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.instruct import Select
from corpusmill.core.errors import BuildError, suggest
from corpusmill.instruct.diversity import SCALE, Vectors

_BATCH = 1000
_REST = "(the rest)"
_KIND = pl.struct("difficulty", "length", pl.col("task") == "other").rank("dense")

Group = tuple[str, str]  # a label, and one of its values or the rest of them


def select(candidates: pl.DataFrame, vectors: Vectors, settings: Select, key: str) -> list[int]:
    """The indexes of the chosen candidates. `candidates` has `quality` from 0 to 1 and the labels; ties go to the
    first.
    """
    count = settings.count or candidates.height
    if count >= candidates.height and not settings.quotas:
        return list(range(candidates.height))
    room = dict(_quotas(settings, count))
    columns: list[list[Group]] = [
        [(label, value if value in shares else _REST) for value in candidates[label]]
        for label, shares in sorted(settings.quotas.items())
    ]
    groups: list[tuple[Group, ...]] = list(zip(*columns, strict=True)) or [()] * candidates.height
    supply = Counter(group for column in columns for group in column)
    for (label, value), wanted in room.items():
        if supply[label, value] < wanted:
            hint = "Lower `count` or the share." if supply[label, value] or value == _REST else ""
            raise BuildError(
                f"{key}.quotas.{label}: {wanted:,} conversations must be {value}, but {supply[label, value]:,} pass. "
                f"{hint or suggest(value, candidates[label].unique())}"
            )

    chooser = _Chooser(vectors, candidates["quality"].to_numpy(), settings.quality_weight, count)
    kinds = candidates.select(_KIND).to_series().to_numpy()

    def fill(members: NDArray[np.int64], places: int) -> None:
        if settings.quality_weight < 1:
            found, sizes = np.unique(kinds[members], return_counts=True)
            for size, kind in sorted(zip(sizes, found, strict=True)):
                share = round(places * size / len(members))
                chooser.choose(members[kinds[members] == kind], groups, room, share)
        chooser.choose(members, groups, room, places)

    # The scarcest group goes first, or others could use up the room that its members need under another label.
    for turn in sorted(filter(room.get, room), key=lambda group: (supply[group] / room[group], group)):
        fill(np.flatnonzero([turn in own for own in groups]), room[turn])
    if not room:
        fill(np.arange(candidates.height), count)
    if len(chooser.chosen) < count:
        short = ", ".join(f"{label} {value} lacks {left:,}" for (label, value), left in room.items() if left)
        raise BuildError(f"{key}.quotas were not met together: {short}. Lower `count`, or drop the quotas of a label.")
    return sorted(chooser.chosen)


def _quotas(settings: Select, count: int) -> Iterator[tuple[Group, int]]:
    """Whole numbers that add up to `count` for each label, by the largest remainders."""
    for label, shares in sorted(settings.quotas.items()):
        exact = {value: Fraction(str(share)) * count for value, share in sorted(shares.items())}
        exact[_REST] = count - sum(exact.values(), Fraction())
        raised = sorted(exact, key=lambda value: -(exact[value] % 1))[: count - sum(map(int, exact.values()))]
        yield from (((label, value), int(amount) + (value in raised)) for value, amount in exact.items())


class _Chooser:
    def __init__(self, vectors: Vectors, quality: NDArray[np.float64], weight: float, count: int) -> None:
        self.chosen: list[int] = []
        self._vectors, self._count = vectors, count
        self._merit, self._half = weight * quality, (1 - weight) / 2
        self._taken = np.empty((min(count, len(vectors)), vectors.shape[1]), np.float32)
        self._seen = np.zeros(len(vectors), np.int64)  # how many of the chosen each has been compared with
        self._distance = np.ones(len(vectors))  # to the nearest of those

    def choose(
        self, members: NDArray[np.int64], groups: list[tuple[Group, ...]], room: dict[Group, int], most: int
    ) -> None:
        is_open, end = np.ones(len(self._vectors), np.bool_), min(len(self.chosen) + most, self._count)
        is_open[self.chosen] = False
        while len(self.chosen) < end and len(members := members[is_open[members]]):
            goal = min(len(self.chosen) * 21 // 20 + 1, end)
            steady = self._merit + self._half * self._remoteness()
            bounds = steady[members] + self._half * self._distance[members]
            order = np.argsort(-bounds, kind="stable")
            waiting, heap = zip(-bounds[order], members[order], strict=True), list[tuple[float, int]]()
            while len(self.chosen) < goal:
                heapq.heappush(heap, next(waiting, (np.inf, -1)))
                if (place := heapq.heappop(heap)[1]) < 0:
                    break
                if not all(room[group] for group in groups[place]):
                    is_open[place] = False
                elif self._seen[place] < len(self.chosen):
                    heapq.heappush(heap, (-(steady[place] + self._half * self._measure(place)), place))
                else:
                    self._taken[len(self.chosen)], is_open[place] = self._vectors[place], False
                    self.chosen.append(int(place))
                    room.update((group, room[group] - 1) for group in groups[place])

    def _measure(self, place: int) -> float:
        unseen = self._taken[self._seen[place] : len(self.chosen)]
        nearest = float((unseen @ self._vectors[place].astype(np.float32)).max())
        self._seen[place] = len(self.chosen)
        self._distance[place] = distance = min(self._distance[place], 1 - nearest / SCALE**2)
        return float(distance)

    def _remoteness(self) -> NDArray[np.float64]:
        total = self._taken[: len(self.chosen)].sum(axis=0, dtype=np.float64)
        batches = range(0, len(self._vectors), _BATCH)
        likeness = np.concatenate([self._vectors[first : first + _BATCH] @ total for first in batches])
        return np.asarray((likeness.max() - likeness) / (np.ptp(likeness) or 1))
