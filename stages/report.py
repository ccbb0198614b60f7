"""The finished build -> the HTML report, the dataset card, the mixture as DVC metrics, and the closing tables."""

from collections import defaultdict
from typing import cast

import polars as pl

from corpusmill.core.blocks import part_count
from corpusmill.core.files import write_json
from corpusmill.core.final_text import FinalTexts
from corpusmill.core.metadata import (
    DedupMetadata,
    MeasureMetadata,
    MixMetadata,
    OverlapMetadata,
    RetentionMetadata,
    RulesMetadata,
    StagePlan,
)
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.cleaned import KINDS, REDACTIONS, TEXTS
from corpusmill.core.tables.contamination import FOUND_ITEMS, HITS
from corpusmill.core.tables.duplicates import CLUSTERS
from corpusmill.core.tables.records import CATALOG
from corpusmill.core.tables.rewrites import REMOVED, REWRITTEN
from corpusmill.core.tables.scores import SCORES
from corpusmill.core.tables.tokens import ORDER
from corpusmill.core.tables.verdicts import EXCERPTS, KEPT, LEDGER
from corpusmill.pipeline.manifest import read_manifest
from corpusmill.pipeline.stage import Stage
from corpusmill.review import committed, instruct_report
from corpusmill.review.display import Notes, show
from corpusmill.review.excerpts import Contamination, read_excerpts
from corpusmill.review.funnel import groups_of
from corpusmill.review.histograms import Judged, signal_histograms
from corpusmill.review.instruct_report import SetReport
from corpusmill.review.report.card import dataset_card
from corpusmill.review.report.census import DatasetManifest, Description, take_census
from corpusmill.review.report.page import BINS, render_page, sections, signal_charts
from corpusmill.review.summaries import mixture_alerts, mixture_grid, retention_alerts, source_grid
from corpusmill.review.thresholds import Threshold, judged_shards, signal_names, thresholds
from corpusmill.scoring.rules.policy import Policy


def run(stage: Stage) -> None:
    sets = instruction_sets(stage)
    set_blocks = [
        [*instruct_report.blocks(name, one), instruct_report.files_written(one.get("files", {}))]
        for name, one in sets.items()
    ]
    if not stage.config.sources:
        page = render_page({"instruction_sets": set_blocks}, "sets.jinja")
        stage.publish(files=[stage.store.put_file("report.html", page.encode())])
        show(
            Notes(
                "Reports",
                [str(stage.workspace.output(stage.name).relative_to(stage.workspace.outputs) / "report.html")],
            )
        )
        return
    dataset = cast(DatasetManifest, read_manifest(stage.workspace.dataset_manifest))
    ledger = stage.input("retention", LEDGER)
    retention = stage.manifest("retention").metadata_as(RetentionMetadata)["retention"]
    phases = stage.manifest("mix").metadata_as(MixMetadata)["phases"]
    plans = {name: cast(StagePlan, read_manifest(stage.workspace.plan(name))) for name in ("mix", "pack")}
    parameters = committed.provenance(read_manifest(stage.workspace.plan("upstream")) | plans)["parameters"]
    with Shuffle.of(stage) as shuffle:
        further = stage.input("rewrite", CLUSTERS), stage.input("score", SCORES), stage.input("clean", REDACTIONS)
        catalog, order, hits = stage.input("clean", CATALOG), stage.input("mix", ORDER), stage.input("overlap", HITS)
        census = take_census(shuffle, ledger, catalog, further, order, hits, stage.config.report)
        bounds, keys, unlimited = limits_in_force(stage, census.counts)
        histograms = signal_histograms(shuffle, ledger, judged_shards(stage.manifest), bounds, BINS, True, unlimited)

    benchmarks = stage.manifest("overlap").metadata_as(OverlapMetadata)["benchmarks"]
    ablations = {
        name: cast(committed.Ablation, read_manifest(stage.workspace.reports / "proxy" / f"{name}.json"))
        for name, proxy in sorted(stage.config.proxies.items())
        if proxy.method in ("ablation", "command")
    }
    dedup = stage.manifest("dedup").metadata_as(DedupMetadata)
    described = Description(census, retention, dataset, dedup, benchmarks, ablations, parameters, sets)

    signals = signal_charts(histograms, described, bounds, keys)
    applied = {name: bounds[name] for name in histograms}  # the others have no values
    alerts = [*retention_alerts(retention, parameters), *mixture_alerts(phases, parameters["mix"])]
    variables = sections(described, with_text(stage, census.to_read), stage.config.budgets)
    page = render_page(variables | {"signals": signals, "alerts": alerts, "instruction_sets": set_blocks})
    written = {"report.html": page, "dataset-card.md": dataset_card(described, applied)}
    stage.publish(files=[stage.store.put_file(name, text.encode()) for name, text in written.items()])

    record: committed.DatasetRecord = {
        "retention": stage.manifest("retention").digest,
        "inputs": {"pack": stage.manifest("pack").digest},
        "parameters": {name: plan["parameters"][name] for name, plan in plans.items()},
        "code": {name: plan["code"] for name, plan in plans.items()},
        "collisions": dataset["audit"]["collisions"],
        "ablations": ablations,
    }
    write_json(stage.workspace.reports / committed.MIXTURE, phases)
    write_json(stage.workspace.reports / committed.DATASET, [record])
    folder = stage.workspace.output(stage.name).relative_to(stage.workspace.outputs)
    show(
        source_grid(retention),
        mixture_grid(phases),
        Notes("Warning", alerts, warning=True),
        Notes("Reports", [str(folder / name) for name in written]),
    )


def instruction_sets(stage: Stage) -> dict[str, SetReport]:
    names = sorted(path.parent.name for path in stage.workspace.output("instruct").glob("*/manifest.json"))
    reports = {name: read_manifest(stage.workspace.reports / "instruct" / f"{name}.json") for name in names}
    return cast(dict[str, SetReport], reports)


def limits_in_force(
    stage: Stage, counts: pl.DataFrame
) -> tuple[dict[str, list[Threshold]], dict[str, list[str]], Judged]:
    """By signal or score: its thresholds, the keys of its rules, and if those are off, the sources they would judge."""
    config = stage.config
    bounds: dict[str, list[Threshold]] = {}
    keys, unlimited = defaultdict(list), {}
    screened = counts.filter(KEPT | (pl.col("stage") != "filter"))
    file_limits = stage.manifest("measure").metadata_as(MeasureMetadata)["file_limits"]
    for policy, judged in (
        (Policy(config.filter, config.sources, file_limits), counts),
        (Policy(config.screen, config.sources), screened),
    ):
        cutoffs = stage.manifest(policy.settings.stage).metadata_as(RulesMetadata).get("cutoffs", [])
        limits = thresholds(policy, groups_of(judged), cutoffs)
        bounds |= {name: limits.get(name, []) for name in signal_names(policy.settings.rules)}
        for name, rule in policy.settings.rules.items():
            keys[rule.column].append(policy.settings.global_limit(name)[1])
            if rule.test != "one_of" and rule.column not in limits:
                unlimited[rule.column] = frozenset(policy.sources_judged_by(rule.column))
    return bounds, keys, unlimited


def with_text(stage: Stage, chosen: pl.DataFrame) -> pl.DataFrame:
    """The records to show."""
    settings = stage.config.report
    rows = chosen["row"].unique().sort().to_list() if settings.kept_documents or settings.dropped_documents else []
    texts = FinalTexts(stage.input("clean", TEXTS), stage.input("rewrite", REWRITTEN))
    hits, items = stage.input("overlap", HITS), stage.input("overlap", FOUND_ITEMS)
    removed = stage.input("rewrite", REMOVED)
    step = len(rows) // part_count(len(texts.cleaned.firsts())) + 1  # a small corpus is one task
    [excerpts] = stage.map(
        read_excerpts,
        [rows[start : start + step] for start in range(0, len(rows), step)],
        into=[EXCERPTS],
        texts=texts,
        catalog=stage.input("clean", CATALOG),
        found=Contamination(hits, items, removed),
        length=settings.characters,
        is_redacted=all(getattr(stage.config.redact, kind) for kind in KINDS),
    )
    return chosen.join(excerpts.read(), on="row", how="left", maintain_order="left")
