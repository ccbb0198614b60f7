"""Applies `anneal.at_least` and `favour` to each document's scores.

A document without a score is treated like the average scored document of its cell, so that a missing score neither
helps nor harms it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from corpusmill.config.mix import Mix
from corpusmill.core.blocks import Frames
from corpusmill.dataset.mixing.ranks import tokens_by_bin

_OF_PROSE = ("quality", "perplexity", "screen_quality")  # these models know nothing of code or maths
_LOWER_IS_BETTER = ("perplexity",)


@dataclass(frozen=True)
class Scores:
    mix: Mix
    exempt: Sequence[str] = ()  # the sources that are not web pages or prose

    def value(self, name: str) -> pl.Expr:
        is_exempt = pl.col("source").is_in(pl.Series(self.exempt, dtype=pl.String).implode())
        return pl.when(~is_exempt).then(name) if name in _OF_PROSE else pl.col(name)

    def ranking(self) -> pl.Expr:
        """The score that documents are ranked by, with the best highest."""
        if not (name := self.mix.ranked_by):
            return pl.lit(None, pl.Float32)
        return self.value(name).cast(pl.Float32).fill_nan(None) * self.sign

    def ranked(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Adds the `score` that ranks each document, and leaves the `topic` within which it is ranked.

        Aiming must be free to change the topics. In a language that has no examples, `quality` ranks as usual.
        """
        if self.mix.ranked_by != "likeness":
            return documents.with_columns(score=self.ranking())
        return documents.with_columns(
            score=pl.coalesce(self.ranking(), self.value("quality").cast(pl.Float32)),
            topic=pl.when(pl.col("likeness").is_null()).then("topic"),
        )

    @property
    def sign(self) -> int:
        return -1 if self.mix.ranked_by in _LOWER_IS_BETTER else 1

    def _gates(self) -> list[pl.Expr]:
        return [self.value(name) >= least for name, least in self.mix.anneal.at_least.items()]

    def step(self) -> pl.Expr:
        """The weight of the step of `favour` that a document reaches; null if it has no value."""
        if not (name := self.mix.favour.score) or not self.mix.favour.steps:
            return pl.lit(1.0)
        weight: pl.Expr = pl.when(self.value(name).is_not_null()).then(1.0)
        for step in sorted(self.mix.favour.steps, key=lambda step: step.least):
            weight = pl.when(self.value(name) >= step.least).then(step.weight).otherwise(weight)
        return weight

    def tally(self, documents: pl.DataFrame) -> Frames:
        """The tokens of each `cell`, in integers, so that their sums do not depend on how the corpus is cut."""
        tokens, gates = pl.col("tokens").cast(pl.Int64), self._gates()
        scored = pl.all_horizontal(True, *(gate.is_not_null() for gate in gates))
        passed = pl.all_horizontal(True, *gates).fill_null(False)
        ranked = {"bins": tokens_by_bin(self.ranked(documents))} if self.mix.ranked_by else {}
        if not (gates or self.mix.favour.steps):
            return ranked
        return ranked | {
            "gates": documents.select("cell", scored=tokens * scored, passed=tokens * passed),
            "steps": documents.select("cell", tokens, step=self.step()).drop_nulls(),
        }

    def annealable(self, pass_rate: pl.Expr, draw: pl.Series) -> pl.Expr:
        """A document that lacks a score must pass the other gates, and then its `draw` decides."""
        return pl.all_horizontal(True, *self._gates()).fill_null(pl.lit(draw) < pass_rate)


def averages(cells: pl.DataFrame, tallies: Frames) -> pl.DataFrame:
    """Adds to each cell the `pass_rate` and `mean_favour` of its scored documents, or 1 if it has none.

    Such a cell loses no document to the gates, so `anneal_scale` shrinks its natural share as they shrink the others'.
    """
    gates = tallies["gates"].filter(pl.col("scored") > 0)
    overall = int(gates["passed"].sum()) / int(gates["scored"].sum()) if gates.height else 1.0
    rates = gates.select("cell", pass_rate=pl.col("passed") / pl.col("scored"), anneal_scale=1.0)
    mean = (pl.col("step") * pl.col("tokens")).sum() / pl.sum("tokens")
    favours = tallies["steps"].sort("cell", "step").group_by("cell").agg(mean_favour=mean.round(6).fill_nan(None))
    joined = cells.join(rates, on="cell", how="left").join(favours, on="cell", how="left").sort("cell")
    return joined.with_columns(
        pl.col("pass_rate", "mean_favour").fill_null(1.0), pl.col("anneal_scale").fill_null(overall)
    )
