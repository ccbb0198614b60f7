"""Stored columns and thresholds -> the first verdicts, and every rule that each document fails."""

from corpusmill.build.stage import Stage
from corpusmill.filtering.decide import decide, join_columns
from corpusmill.filtering.policy import Policy
from corpusmill.tables.cleaned import EDITS
from corpusmill.tables.failures import FAILURES
from corpusmill.tables.records import CATALOG
from corpusmill.tables.redactions import REDACTIONS
from corpusmill.tables.scores import SCORES
from corpusmill.tables.signals import SIGNALS
from corpusmill.tables.verdicts import VERDICTS

INPUTS = (("clean", CATALOG), ("clean", EDITS), ("clean", REDACTIONS), ("measure", SIGNALS), ("score", SCORES))


def run(stage: Stage) -> None:
    columns = join_columns([stage.input(name, table).scan() for name, table in INPUTS])
    policy = Policy(stage.config.filter, stage.config.sources, stage.manifest("measure").facts["file_limits"])
    decision = decide(columns, policy)
    stage.publish(
        stage.write(VERDICTS, decision.verdicts),
        stage.write(FAILURES, decision.failures),
        facts={"cutoffs": decision.cutoffs},
    )
