"""Moves tokens from cells that run short to the others, while each domain, language and value keeps its share.

Weights on several columns multiply in a cell such as Chinese tutorials on health. Without this, a few documents there
would limit the whole dataset.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor

import numpy as np
from numpy.typing import NDArray

Shares = NDArray[np.float64]

_ROUNDS, _TOLERANCE = 300, 1e-6
_PRECISION = 1.001  # of the largest budget


@dataclass(frozen=True)
class Stretch:
    """Each array has a column for each cell, and a row for both phases together and for annealing."""

    demand: Shares  # of the budget
    supply: Shares  # in tokens
    axes: Sequence[NDArray[np.intp]]  # each numbers the cells by one label

    def demand_at(self, budget: int) -> Shares | None:
        """Iterative proportional fitting, with each cell cut back to its supply. None if the shares are not met."""
        phases, most = np.stack([self.demand[0] - self.demand[1], self.demand[1]]), self.supply / budget
        margins = [(phase, axis, np.bincount(axis, phase)) for phase in phases if phase.any() for axis in self.axes]
        for _ in range(_ROUNDS):
            np.minimum(phases[1], most[1], out=phases[1])
            phases *= np.minimum(most[0] / np.maximum(phases.sum(axis=0), 1e-300), 1)
            if all(np.abs(np.bincount(axis, phase) - goal).sum() < _TOLERANCE for phase, axis, goal in margins):
                return np.stack([phases.sum(axis=0), phases[1]])
            for phase, axis, goal in margins:
                phase *= (goal / np.maximum(np.bincount(axis, phase), 1e-300))[axis]
        return None

    def largest(self, works: int) -> tuple[int, Shares]:
        """The largest budget and its demand, by bisection from a budget that `works` as it is."""
        demand, fails = self.demand, floor(min(bounds(self.supply, self.demand, axis).min() for axis in self.axes))
        while fails > _PRECISION * works + 1:
            middle = (works + fails) // 2
            if (found := self.demand_at(middle)) is None:
                fails = middle
            else:
                works, demand = middle, found
        return works, demand


def summed(amounts: Shares, axis: NDArray[np.intp]) -> Shares:
    return np.stack([np.bincount(axis, row) for row in amounts]).astype(float)


def bounds(supply: Shares, demand: Shares, axis: NDArray[np.intp]) -> Shares:
    """The budget at which each group of cells runs short. A cell that is given no share supplies nothing."""
    supply, demand = summed(supply * (demand > 0), axis), summed(demand, axis)
    return np.divide(supply, demand, out=np.full_like(supply, np.inf), where=demand > 0)
