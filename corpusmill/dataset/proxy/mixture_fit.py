"""The mathematics of a mixture search: draw mixtures, fit their losses, and find the best within limits.

It follows RegMix (arXiv 2407.01492) and Olmix (arXiv 2602.12237). The fit is a ridge regression on the square roots of
the shares: a group's first tokens help most, and a search has too few runs for trees. See benchmarks/mixture_search.py.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from corpusmill.dataset.proxy.noise import resolution

Floats = NDArray[np.float64]

_PENALTIES = np.geomspace(1e-4, 100, 13)
_STEPS = 1000


def draw_mixtures(natural: Floats, count: int) -> Floats:
    """A row of shares for each, spread widely around the `natural` ones. A larger `count` only adds rows."""
    generator, centre = np.random.default_rng(0), np.sqrt(natural) / np.sqrt(natural).sum()
    return np.array([generator.dirichlet(centre * len(centre) * generator.uniform(0.5, 2)) for _ in range(count)])


@dataclass(frozen=True)
class Fit:
    """Predicts the loss on each task from a mixture. What is optimised is their mean."""

    centre: Floats  # of the roots of the shares
    means: Floats  # by task
    slopes: Floats  # by group and task
    covariance: Floats  # of the slopes, for an error of 1
    errors: Floats  # of the mean loss of each run, when it is left out of the fit

    @classmethod
    def of(cls, mixtures: Floats, losses: Floats) -> Self:
        """Each has a row for each run. The penalty is the one that best predicts the runs left out, one at a time."""
        centre, means = np.sqrt(mixtures).mean(axis=0), losses.mean(axis=0)
        roots, fits = np.sqrt(mixtures) - centre, []
        for penalty in _PENALTIES:
            covariance = np.linalg.inv(roots.T @ roots + penalty * np.eye(len(centre)))
            slopes = covariance @ roots.T @ (losses - means)
            leverage = (roots @ covariance * roots).sum(axis=1) + 1 / len(roots)
            errors = (losses - means - roots @ slopes).mean(axis=1) / (1 - leverage)
            fits.append(cls(centre, means, slopes, covariance, errors))
        return min(fits, key=lambda fit: fit.error)

    @property
    def error(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2)))

    def predict(self, mixtures: Floats) -> Floats:
        return np.asarray((np.sqrt(mixtures) - self.centre) @ self.slopes + self.means)

    def uncertainty(self, first: Floats, second: Floats) -> float:
        """Half the 95% interval of the difference between one run on each mixture, around its prediction."""
        change, runs = np.sqrt(first) - np.sqrt(second), len(self.errors)
        return resolution((self.error * float(np.sqrt(runs * (2 + change @ self.covariance @ change))), runs))

    def best(self, natural: Floats, least: Floats, most: Floats) -> Floats:
        """The shares within these limits whose loss is lowest, by exponentiated gradient descent.

        Two standard errors are added to the loss, so it leaves the `natural` shares only as far as the runs justify.
        """
        slopes, shares, tried = self.slopes.mean(axis=1), within(natural, least, most), []
        for step in range(1, _STEPS):
            change = np.sqrt(shares) - np.sqrt(natural)
            length = np.sqrt(change @ self.covariance @ change) + 1e-12
            tried.append((float(change @ slopes + 2 * self.error * length), shares))
            gradient = (slopes + 2 * self.error * self.covariance @ change / length) / np.sqrt(shares)
            gradient -= gradient @ shares
            moves = gradient / (np.abs(gradient) @ shares + 1e-12) * 0.3 / np.sqrt(step)
            shares = within(shares * np.exp(-moves.clip(-1, 1)), least, most)
        return min(tried, key=lambda one: one[0])[1]


def within(weights: Floats, least: Floats, most: Floats) -> Floats:
    """Shares in proportion to the positive `weights`, but for those that meet a limit."""
    scales = np.sort(np.concatenate([least / weights, most / weights]))
    totals = np.clip(np.outer(scales, weights), least, most).sum(axis=1)  # which rise in straight lines between them
    return np.asarray(np.clip(np.interp(1, totals, scales) * weights, least, most))


def spearman(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first.argsort().argsort(), second.argsort().argsort())[0, 1])
