"""The finished build -> the HTML report, the dataset card, the mixture as DVC metrics, and the closing tables."""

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
from corpusmill.core.tables.cleaned import KINDS, TEXTS
from corpusmill.core.tables.duplicates import CLUSTERS
from corpusmill.core.tables.records import CATALOG
from corpusmill.core.tables.rewrites import REWRITTEN
from corpusmill.core.tables.verdicts import EXCERPTS, KEPT, LEDGER
from corpusmill.pipeline.manifest import read_manifest
from corpusmill.pipeline.stage import Stage
from corpusmill.review import committed
from corpusmill.review.display import Notes, show
from corpusmill.review.excerpts import read_excerpts
from corpusmill.review.funnel import groups_of
from corpusmill.review.histograms import signal_histograms
from corpusmill.review.report.card import dataset_card
from corpusmill.review.report.census import DatasetManifest, Description, take_census
from corpusmill.review.report.drawing import render_page
from corpusmill.review.report.page import BINS, sections, signal_charts
from corpusmill.review.summaries import mixture_alerts, mixture_grid, retention_alerts, source_grid
from corpusmill.review.thresholds import Threshold, judged_shards, signal_names, thresholds
from corpusmill.scoring.rules.policy import Policy


def run(stage: Stage) -> None:
    dataset = cast(DatasetManifest, read_manifest(stage.workspace.dataset_manifest))
    ledger = stage.input("retention", LEDGER)
    retention = stage.manifest("retention").metadata_as(RetentionMetadata)["retention"]
    phases = stage.manifest("mix").metadata_as(MixMetadata)["phases"]
    plans = {name: cast(StagePlan, read_manifest(stage.workspace.plan(name))) for name in ("mix", "pack")}
    parameters = committed.provenance(read_manifest(stage.workspace.plan("upstream")) | plans)["parameters"]
    with Shuffle.of(stage) as shuffle:
        clusters = stage.input("rewrite", CLUSTERS)
        census = take_census(shuffle, ledger, stage.input("clean", CATALOG), clusters, stage.config.report)
        bounds = limits_in_force(stage, census.counts)
        histograms = signal_histograms(shuffle, ledger, judged_shards(stage.manifest), bounds, BINS, show_limits=True)

    benchmarks = stage.manifest("overlap").metadata_as(OverlapMetadata)["benchmarks"]
    ablations = {
        name: cast(committed.Ablation, read_manifest(stage.workspace.reports / "proxy" / f"{name}.json"))
        for name, proxy in sorted(stage.config.proxies.items())
        if proxy.method == "ablation"
    }
    dedup = stage.manifest("dedup").metadata_as(DedupMetadata)
    described = Description(census, retention, dataset, dedup, benchmarks, ablations, parameters)

    signals = signal_charts(histograms, described, bounds)
    applied = {name: bounds[name] for name in histograms}  # the others have no values
    alerts = [*retention_alerts(retention, parameters), *mixture_alerts(phases, parameters["mix"])]
    page = render_page(
        sections(described, with_text(stage, census.to_read), histograms) | {"signals": signals, "alerts": alerts}
    )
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
    folder = stage.workspace.output(stage.name).relative_to(stage.workspace.root)
    show(
        source_grid(retention),
        mixture_grid(phases),
        Notes("Warning", alerts, warning=True),
        Notes("Reports", [str(folder / name) for name in written]),
    )


def limits_in_force(stage: Stage, counts: pl.DataFrame) -> dict[str, list[Threshold]]:
    """By signal or score. One that no rule judges has an empty list."""
    config = stage.config
    bounds: dict[str, list[Threshold]] = {}
    screened = counts.filter(KEPT | (pl.col("stage") != "filter"))
    file_limits = stage.manifest("measure").metadata_as(MeasureMetadata)["file_limits"]
    for policy, judged in (
        (Policy(config.filter, config.sources, file_limits), counts),
        (Policy(config.screen, config.sources), screened),
    ):
        cutoffs = stage.manifest(policy.settings.stage).metadata_as(RulesMetadata).get("cutoffs", [])
        limits = thresholds(policy, groups_of(judged), cutoffs)
        bounds |= {name: limits.get(name, []) for name in signal_names(policy.settings.rules)}
    return bounds


def with_text(stage: Stage, chosen: pl.DataFrame) -> pl.DataFrame:
    """The records to show. The mixture has no part in choosing them, so changing it finds their text in the store."""
    settings = stage.config.report
    rows = chosen["row"].unique().sort().to_list() if settings.kept_documents or settings.dropped_documents else []
    texts = FinalTexts(stage.input("clean", TEXTS), stage.input("rewrite", REWRITTEN))
    step = len(rows) // part_count(len(texts.cleaned.firsts())) + 1  # a small corpus is one task
    [excerpts] = stage.map(
        read_excerpts,
        [rows[start : start + step] for start in range(0, len(rows), step)],
        into=[EXCERPTS],
        texts=texts,
        catalog=stage.input("clean", CATALOG),
        length=settings.characters,
        is_redacted=all(getattr(stage.config.redact, kind) for kind in KINDS),
    )
    return chosen.join(excerpts.read(), on="row", how="left", maintain_order="left")
