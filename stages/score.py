"""Cleaned text -> scores from models and block lists."""

import polars as pl

from corpusmill.build.stage import Stage
from corpusmill.tables.cleaned import TEXTS
from corpusmill.tables.scores import SCORES


def run(stage: Stage) -> None:
    scores = SCORES.empty().clear(stage.input("clean", TEXTS).rows)
    stage.publish(stage.write(SCORES, pl.DataFrame(scores)))
