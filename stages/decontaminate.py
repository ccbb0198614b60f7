"""Hits -> verdicts, and the passages that `rewrite` will cut from long documents."""

import polars as pl

from corpusmill.build.stage import Stage
from corpusmill.contamination.decisions import decide
from corpusmill.tables.cleaned import EDITS
from corpusmill.tables.contamination import CUTS, HITS
from corpusmill.tables.verdicts import KEPT, VERDICTS, add_verdicts


def run(stage: Stage) -> None:
    settings = stage.config.decontaminate
    earlier, found = stage.input("screen", VERDICTS), stage.input("overlap", HITS)
    if settings.action is None or not found.rows:
        stage.publish(earlier, stage.write(CUTS, CUTS.empty()))
        return
    verdicts, hits = earlier.read(), found.read()
    hits = hits.filter(verdicts[hits["row"]].select(KEPT).to_series())
    sizes = stage.input("clean", EDITS).read("bytes")[hits["row"]].to_series() if settings.action == "cut" else None
    drops, cuts = decide(hits.with_columns(bytes=pl.lit(sizes)), settings)
    stage.publish(stage.write(VERDICTS, add_verdicts(verdicts, "decontaminate", drops)), stage.write(CUTS, cuts))
