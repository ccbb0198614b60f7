"""Which documents of one cell meet its planned tokens, and how often each is used.

All allowed uses stand in a queue: every document once in a seeded order, then every one again. A favoured document
comes sooner and more often. Each phase takes from the front, so a small change of plan changes few documents.
"""

from math import ceil

import numpy as np
import polars as pl
from numpy.typing import NDArray


def times_used(documents: pl.DataFrame, train: int, anneal: int, allowance: int) -> dict[str, NDArray[np.int64]]:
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
    queue = queue[np.argsort((turn + draw[queue]) / favour[queue], kind="stable")]

    open_to_anneal = np.flatnonzero(annealable[queue])
    annealed = open_to_anneal[_nearest_subset(tokens[queue[open_to_anneal]], anneal, allowance)]
    rest, room = np.delete(queue, annealed), allowance - int(tokens[queue[annealed]].sum())
    # In a plan that takes all there is, what annealing missed by goes to training, and no document is left out.
    trained = rest[
        _nearest_subset(tokens[rest], room if train and train + anneal == allowance else min(train, room), room)
    ]
    chosen = {"train": trained, "anneal": queue[annealed]}
    return {phase: np.bincount(indexes, minlength=len(tokens)) for phase, indexes in chosen.items()}


def _nearest_subset(tokens: NDArray[np.int64], target: int, most: int) -> NDArray[np.bool_]:
    """Each document that still fits when its turn comes; then one more, if that comes nearer and is within `most`."""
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
    return chosen
