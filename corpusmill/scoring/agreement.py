"""Measures a classifier: which examples are held out together, how well scores agree with grades, and what to print."""

from collections.abc import Iterator, Mapping
from math import sqrt

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.text.buffers import Hashes, Positions
from corpusmill.scoring.pages.features import EMPTY_BIN


def held_out_groups(sketches: Hashes, sites: pl.Series | None = None) -> Positions:
    """For each text, the first of its group. Texts are linked if they share a site, or two bins of their sketches."""
    keys = [] if sites is None else [sites]
    for first, second in zip(sketches.T[::2], sketches.T[1::2], strict=True):
        keys.append(pl.Series(first ^ second).set(pl.Series((first == EMPTY_BIN) | (second == EMPTY_BIN)), None))
    keys.append(pl.Series(np.bitwise_xor.reduce(sketches, axis=1)))  # for copies too short to fill two bins
    groups = np.arange(len(sketches))
    lowest = pl.when(pl.col("key").is_null()).then("group").otherwise(pl.min("group").over("key"))
    while True:
        before = groups
        for key in keys:
            groups = pl.DataFrame({"key": key, "group": groups[groups]}).select(lowest).to_series().to_numpy()
        if (groups == before).all():
            return groups


def rank_agreement(first: NDArray[np.generic], second: NDArray[np.generic]) -> float:
    """Spearman's correlation, and 0 if either is constant."""
    one, other = (pl.Series(values).rank().to_numpy() - (len(values) + 1) / 2 for values in (first, second))
    return float((one * other).sum() / (sqrt((one**2).sum() * (other**2).sum()) or 1))


def auc(positives: NDArray[np.generic], negatives: NDArray[np.generic]) -> float:
    """The probability that a positive scores above a negative. A tie counts as half."""
    ranked = np.sort(negatives)
    beaten = np.searchsorted(ranked, positives, "left").sum() + np.searchsorted(ranked, positives, "right").sum()
    return float(beaten / (2 * len(positives) * len(negatives)))


def margin_of(spearman: float, count: float) -> float:
    """Half the width of a 95% interval (Bonett and Wright, 2000)."""
    return 1.96 * (1 - spearman**2) * sqrt((1 + spearman**2 / 2) / (count - 3))


def describe_figures(figures: Mapping[str, float]) -> Iterator[str]:
    """Sentences about a row of HELD_OUT, without its nulls."""
    if "spearman" in figures:
        found, count = figures["spearman"], figures["labels"]
        names = {"length_spearman": "length alone", "built_in_spearman": "the built-in quality"}
        baselines = {name: figures[key] for key, name in names.items() if key in figures}
        sites = f" from {figures['sites_held_out']:,} held-out sites" if figures.get("sites_held_out") else ""
        yield f"Spearman {found:.2f} ± {margin_of(found, count):.2f} with {count:,} held-out labels{sites}"
        yield from (f"{name} has {value:.2f}" for name, value in baselines.items())
        if found <= max(0, *baselines.values()):
            yield "WARNING: the classifier adds nothing to that"
    elif "spearman_with_built_in" in figures:
        yield f"among the negative pages, Spearman {figures['spearman_with_built_in']:.2f} with the built-in quality"
        yield f"length alone has {figures['length_spearman']:.2f}"
        yield "a grader would agree less, so to measure it by your own grades, set `classifier.labels`"
    else:
        yield "how well it ranks web pages is not known; to measure that, set `classifier.labels`"
