"""Which documents of one cell meet its planned tokens, and how often each is used.

All allowed uses stand in a queue: every document once in a seeded order, then every one again. A favoured document
comes sooner and more often. Each phase takes from the front, so a small change of plan changes few documents.
"""

from math import ceil

import numpy as np
import polars as pl
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_MOST_SWAPS = 4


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
    """The places of each use that still fits when its turn comes; then a few swaps, to come nearer within `most`.

    No use is taken from a later round while one of this round is left, so repeats stay even.
    """
    if (first_too_many := np.searchsorted(np.cumsum(tokens), target, side="right")) < len(tokens):
        tokens = tokens[rounds <= rounds[first_too_many]]
    open_round = rounds[: len(tokens)] == rounds[: len(tokens)].max(initial=0)
    chosen = np.zeros(len(tokens), bool)
    fitting, left = np.flatnonzero(tokens <= target), target
    while fitting.size:
        count = np.searchsorted(np.cumsum(tokens[fitting]), left, side="right")
        chosen[fitting[:count]] = True
        left -= int(tokens[fitting[:count]].sum())
        fitting = fitting[count:][tokens[fitting[count:]] <= left]
    for _ in range(_MOST_SWAPS):
        if not (left and (gain := _swap(tokens, chosen, open_round, left, most - target + left))):
            break
        left -= gain
    return np.flatnonzero(chosen)


def _swap(tokens: Integers, chosen: NDArray[np.bool_], allowed: NDArray[np.bool_], wanted: int, room: int) -> int:
    """Put in one document, for another or for none, if that gains nearer to `wanted` tokens. Returns the gain.

    Among books, this is what meets a share to a small part of one book.
    """
    given, others = np.flatnonzero(chosen & allowed), np.flatnonzero(~chosen)
    if not others.size:
        return 0
    others = others[np.argsort(tokens[others], kind="stable")]
    lost = np.append(tokens[given], 0)
    above = np.searchsorted(tokens[others], lost + wanted)
    taken = others[np.clip([above - 1, above], 0, len(others) - 1)]
    gains = tokens[taken] - lost
    misses = np.where(gains <= room, np.abs(wanted - gains), abs(wanted))
    side, place = np.unravel_index(misses.argmin(), misses.shape)
    if misses[side, place] >= abs(wanted):
        return 0
    chosen[taken[side, place]], chosen[given[place : place + 1]] = True, False
    return int(gains[side, place])
