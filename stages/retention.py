"""Final verdicts -> the ledger, the funnel for DVC and for people, and what `diff` needs in git. Reads no text."""

from collections.abc import Sequence

import polars as pl

from corpusmill.build.files import write_bytes, write_json
from corpusmill.build.manifest import Manifest, read_manifest
from corpusmill.build.stage import Stage
from corpusmill.filtering.policy import Policy
from corpusmill.reports import committed
from corpusmill.reports.alerts import retention_alerts
from corpusmill.reports.columns import judged_tables, policy_of
from corpusmill.reports.distributions import Groups, histogram, plot_rows, signal_values, thresholds
from corpusmill.reports.funnel import (
    check_accounts,
    count_failures,
    funnel,
    groups_of,
    make_ledger,
    steps,
    summary,
    tally,
)
from corpusmill.reports.grids import Notes, show
from corpusmill.reports.retention import retention_markdown, stage_grid
from corpusmill.tables.cleaned import EDITS
from corpusmill.tables.contamination import HITS
from corpusmill.tables.failures import FAILURES
from corpusmill.tables.ledger import LEDGER
from corpusmill.tables.records import CATALOG
from corpusmill.tables.redactions import COUNTS, KINDS, REDACTIONS
from corpusmill.tables.rewrites import REWRITTEN
from corpusmill.tables.signals import SIGNALS
from corpusmill.tables.tokens import TOKEN_COUNTS
from corpusmill.tables.verdicts import KEPT, VERDICTS

INPUTS = ("clean", "measure", "overlap", "score", "filter", "screen", "rewrite")


def run(stage: Stage) -> None:
    origin = committed.provenance(read_manifest(stage.workspace.plan("upstream")))
    file_limits = stage.manifest("measure").facts["file_limits"]
    policy = policy_of(origin["parameters"], file_limits)
    columns = [
        stage.input("clean", CATALOG).read("id", "source"),
        stage.input("measure", SIGNALS).read("language"),
        stage.input("clean", EDITS).read("bytes", "text_hash"),
        stage.input("tokenize", TOKEN_COUNTS).read(),
        stage.input("rewrite", VERDICTS).read(),
    ]
    rewritten = stage.input("rewrite", REWRITTEN).read("row", "bytes", "tokens", "text_hash")
    failures = stage.input("filter", FAILURES).read("row", "rule")
    ledger = make_ledger(columns, rewritten, failures, [key for key, r in policy.settings.rules.items() if r.harmful])

    counts = tally(ledger)
    retention = funnel(counts) | {"failures": count_failures(failures)}
    redacted = stage.input("clean", REDACTIONS).scan().select(pl.col(COUNTS).cast(pl.Int64).sum()).collect().row(0)
    retention["redactions"] = {kind: count for kind, count in zip(KINDS, redacted, strict=True) if count}
    if models := stage.manifest("train").facts.get("metrics"):
        retention["models"] = models
    read = stage.manifest("clean").facts["sources"]
    check_accounts(retention, {name: source["records"] for name, source in read.items()})
    alerts = list(retention_alerts(retention, origin["parameters"]))
    show(stage_grid(retention), Notes("Warning", alerts, warning=True))

    inputs = {name: stage.manifest(name).digest for name in INPUTS}
    stage.publish(stage.write(LEDGER, ledger), facts={"inputs": inputs, "retention": retention})

    hit = stage.input("overlap", HITS).read("row").unique().join(rewritten, on="row", how="anti")["row"]
    cutoffs = [found for name in ("filter", "screen") for found in stage.manifest(name).facts.get("cutoffs", [])]
    build = origin | {
        "retention": Manifest.read(stage.workspace.manifest(stage.name)).digest,
        "trained": {name: file.digest for name, file in stage.manifest("train").files.items()},
        "cutoffs": [found | {"cutoff": float(f"{found['cutoff']:.5g}")} for found in cutoffs],
        "file_limits": file_limits,
        "groups": {f"{source} {language}": documents for source, language, documents in groups_of(counts)},
        "kept_with_hits": ledger[hit].filter(KEPT).height,
    }
    reports = stage.workspace.reports
    write_bytes(reports / committed.SUMMARY, committed.in_order(summary(retention)))
    write_json(reports / committed.RETENTION, retention)
    write_bytes(reports / committed.RETENTION_PAGE, retention_markdown(retention).encode())
    write_json(reports / committed.BUILD, [build])
    listed: dict[str, Sequence[object]] = {
        committed.SAMPLE: committed.sample(ledger),
        committed.FUNNEL_PLOT: [{"stage": name, **left} for name, left in steps(retention).items()],
        committed.SIGNALS_PLOT: signal_rows(stage, ledger, policy, groups_of(counts)),
    }
    for name, rows in listed.items():
        write_bytes(reports / name, committed.one_to_a_line(rows))


def signal_rows(stage: Stage, ledger: pl.DataFrame, policy: Policy, groups: Groups) -> list[dict[str, object]]:
    bounds = thresholds(policy, groups, stage.manifest("filter").facts["cutoffs"])
    signals = signal_values(judged_tables(stage.manifest), list(bounds), ledger, bounds)
    return [row for name, values, kept in signals for row in plot_rows(name, histogram(values, kept, bins=20))]
