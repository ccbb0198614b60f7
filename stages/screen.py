"""The survivors of `filter` -> verdicts from models too costly for every document."""

from corpusmill.build.stage import Stage
from corpusmill.tables.verdicts import VERDICTS


def run(stage: Stage) -> None:
    stage.publish(stage.input("filter", VERDICTS))
