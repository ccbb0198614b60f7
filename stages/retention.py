"""Final verdicts -> the ledger, and the funnel for DVC and for people."""

import polars as pl
from corpusmill.tables.signals import SIGNALS

from corpusmill.build.files import write_bytes, write_json
from corpusmill.build.stage import Stage
from corpusmill.reports.funnel import check_accounts, funnel, tally
from corpusmill.reports.grids import show
from corpusmill.reports.retention import retention_markdown, stage_grid
from corpusmill.tables.cleaned import EDITS
from corpusmill.tables.ledger import LEDGER
from corpusmill.tables.records import CATALOG
from corpusmill.tables.rewrites import REWRITTEN
from corpusmill.tables.tokens import TOKEN_COUNTS
from corpusmill.tables.verdicts import VERDICTS


def run(stage: Stage) -> None:
    columns = [
        stage.input("clean", CATALOG).read("id", "source"),
        stage.input("measure", SIGNALS).read("language"),
        stage.input("clean", EDITS).read("bytes"),
        stage.input("tokenize", TOKEN_COUNTS).read(),
        stage.input("rewrite", VERDICTS).read(),
    ]
    rewritten = stage.input("rewrite", REWRITTEN).read("row", "bytes", "tokens")
    ledger = (
        pl.concat(columns, how="horizontal", strict=True).with_row_index("row").update(rewritten, on="row").drop("row")
    )

    retention = funnel(tally(ledger))
    if models := stage.manifest("train").facts.get("metrics"):
        retention["models"] = models
    show(stage_grid(retention))
    check_accounts(
        retention, {name: read["records"] for name, read in stage.manifest("clean").facts["sources"].items()}
    )
    write_json(stage.workspace.reports / "retention.json", retention)
    write_bytes(stage.workspace.reports / "retention.md", retention_markdown(retention).encode())
    inputs = {name: stage.manifest(name).digest for name in ("clean", "measure", "rewrite")}
    stage.publish(stage.write(LEDGER, ledger), facts={"inputs": inputs, "retention": retention})
