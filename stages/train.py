"""Files named in the config -> the quality classifier and the n-gram model."""

from corpusmill.build.stage import Stage


def run(stage: Stage) -> None:
    stage.publish(facts={"metrics": {}})
