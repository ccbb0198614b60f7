"""Which documents of one cell meet its planned tokens, and how often each is used.

All allowed uses stand in a queue: every document once in a seeded order, then every one again. A favoured document
comes sooner and more often. Each phase takes from the front, so a small change of plan changes few documents.
"""

from math import ceil

import numpy as np
import polars as pl
from numpy.typing import NDArray

Integers = NDArray[np.int64]


def times_used(documents: pl.DataFrame, train: int, anneal: int, allowance: int) -> dict[str, Integers]:
    """The uses in each phase of the `documents`, which have `tokens`, `draw`, `favour` and `annealable`."""
    tokens, draw, favour, annealable = (
        documents[name].to_numpy() for name in ("tokens", "draw", "favour", "annealable")
    )
    pace = (train + anneal) / (tokens * favour).sum() + anneal / ((tokens * favour)[annealable].sum() or 1)
    most_uses = ceil(allowance / tokens.sum())
    # The queue need only be long enough for the plan, unless favoured documents reach their cap first.
    uses = np.minimum(np.ceil(pace * favour) + 1, most_uses).astype(np.int64)
    if (uses * tokens).sum() < train + anneal or (uses * tokens)[annealable].sum() < anneal:
        uses[:] = most_uses
    queue = np.repeat(np.arange(len(tokens)), uses)
    turn = np.arange(len(queue)) - (np.cumsum(uses) - uses)[queue]
    time = (turn + draw[queue]) / favour[queue]
    by_time = np.argsort(time, kind="stable")
    queue, rounds = queue[by_time], time[by_time].astype(np.int64)

    offered = np.flatnonzero(annealable[queue])
    annealed = offered[_nearest_subset(tokens[queue[offered]], rounds[offered], anneal, allowance)]
    rest, room = np.delete(np.arange(len(queue)), annealed), allowance - int(tokens[queue[annealed]].sum())
    # In a plan that takes all there is, what annealing missed by goes to training, and no document is left out.
    target = room if train and train + anneal == allowance else min(train, room)
    trained = rest[_nearest_subset(tokens[queue[rest]], rounds[rest], target, room)]
    chosen = {"train": queue[trained], "anneal": queue[annealed]}
    return {phase: np.bincount(indexes, minlength=len(tokens)) for phase, indexes in chosen.items()}


def _nearest_subset(tokens: Integers, rounds: Integers, target: int, most: int) -> Integers:
    """The places of each use that still fits when its turn comes; then one more, if that comes nearer within `most`.

    No use is taken from a later round while one of this round is left, so repeats stay even.
    """
    if (first_too_many := np.searchsorted(np.cumsum(tokens), target, side="right")) < len(tokens):
        tokens = tokens[rounds <= rounds[first_too_many]]
    chosen = np.zeros(len(tokens), bool)
    fitting, left = np.flatnonzero(tokens <= target), target
    while fitting.size:
        count = np.searchsorted(np.cumsum(tokens[fitting]), left, side="right")
        chosen[fitting[:count]] = True
        left -= int(tokens[fitting[:count]].sum())
        fitting = fitting[count:][tokens[fitting[count:]] <= left]
    if (others := np.flatnonzero(~chosen)).size:
        shortest = others[tokens[others].argmin()]
        chosen[shortest] = tokens[shortest] < 2 * left and target - left + tokens[shortest] <= most
    return np.flatnonzero(chosen)
