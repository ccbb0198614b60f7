"""The validation split. A conversation's side depends on its first prompt, so no prompt is on both."""

import polars as pl

from corpusmill.core.tables.verdicts import KEPT
from corpusmill.dataset.mixing.randomness import uniform

_FEW = 16  # conversations


def choose_split(documents: pl.DataFrame, share: float) -> pl.Series:
    """`train` or `validation` for each row, kept or not. `documents` has `stage` and `instruction_hash`.

    A prompt as common as "Hi" would be most of the split, so it is not held out. If `share` draws no other, the one
    with the lowest draw is.
    """
    total, draw = KEPT.sum(), pl.lit(pl.Series(uniform(documents["instruction_hash"], "validation")))
    most = pl.max_horizontal(total * share, pl.min_horizontal(_FEW, total / 2))
    may_be_held = (KEPT.sum().over("instruction_hash") <= most) & (total * share >= 1)
    is_drawn = (draw < share) | (draw == draw.filter(KEPT & may_be_held).min())
    is_held = may_be_held & is_drawn & (draw < draw.filter(KEPT).max())  # so that one is left to train on
    return documents.select(split=pl.when(is_held).then(pl.lit("validation")).otherwise(pl.lit("train"))).to_series()
