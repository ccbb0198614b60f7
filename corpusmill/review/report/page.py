"""The figures and charts of each section of the HTML report."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlencode

import orjson
import polars as pl

from corpusmill.config.pages import JUNK
from corpusmill.config.report import Budgets
from corpusmill.core.metadata import Balance, DedupMetadata, Funnel, Phase, SourceBalance, SourceOverlap
from corpusmill.core.tables.duplicates import REASONS
from corpusmill.review.display import Cell, Grid, amount, measure, percent, signed
from corpusmill.review.funnel import duplicate_rate, stages_to_show
from corpusmill.review.histograms import Histogram, at_ranks, tallied_histogram
from corpusmill.review.html.charts import Bar, Columns, Lines, columns, ranking
from corpusmill.review.html.templates import make_environment, read_files
from corpusmill.review.proxies import proxy_table
from corpusmill.review.report.census import Description
from corpusmill.review.report.checklist import checklist
from corpusmill.review.report.content import class_bars, class_grids, classes_of
from corpusmill.review.summaries import bytes_per_token, mixture_grid, rule_counts, rule_grid, source_grid, stage_grid
from corpusmill.review.thresholds import Threshold, requirement

BINS = 40


@dataclass(frozen=True)
class SignalChart:
    name: str
    limits: Sequence[str]  # each with the key that sets it
    is_on: bool
    failing: int  # documents
    chart: Columns


def render_page(variables: Mapping[str, object], template: str = "report.jinja") -> str:
    """The page's security policy lets no other script run, and nothing load."""
    files = read_files(Path(__file__).parent, "report.jinja", "sets.jinja", "report.css", "report.js")
    style, script = files["shared.css"] + files["report.css"], files["marks.js"] + files["report.js"]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = make_environment(files).get_template(template)
    return page.render(variables, style=style, script=script, script_digest=digest)


def sections(described: Description, shown: pl.DataFrame, budgets: Budgets) -> dict[str, object]:
    """The variables of report.jinja. `shown` is the sample of records, each with its EXCERPTS."""
    retention, lengths, hosts = described.retention, described.census.lengths, described.census.hosts
    documents, tokens = described.trained_documents, described.training_tokens
    redactions = sorted(retention["redactions"].items(), key=lambda item: (-item[1], item[0]))
    reasons = [
        (".".join(key), counts["documents"]) for key, counts in rule_counts(retention).items() if counts["documents"]
    ]
    middle = at_ranks(lengths["tokens"], lengths["documents"], (documents - 1) // 2, documents // 2)
    losses = sorted(reasons, key=lambda reason: -reason[1])
    kept_tokens, articles = retention["total"]["kept"]["tokens"], shown.filter(pl.col("part") != "cluster")
    return {
        "described": described,
        "total": retention["total"],
        "checklist": checklist(described, shown.filter(part="kept").height, budgets),
        "proxies": [proxy_table(name, run) for name, run in described.ablations.items()],
        "funnel": list(_funnel(retention)),
        "losses": ranking(losses, retention["total"]["read"]["documents"], most=4),
        "retentions": list(_retentions(retention["sources"])),
        "source_losses": dict(_source_losses(retention["sources"])),
        "omissions": described.omission_grid(),
        "funnel_tables": [grid(retention) for grid in (stage_grid, source_grid, rule_grid)],
        "page_scores": (*JUNK, "quality"),
        "classes": {kind: class_bars(balances, kept_tokens) for kind, balances in classes_of(retention).items()},
        "class_tables": class_grids(retention),
        "languages": [_with_token_size(bar, retention) for bar in ranking(described.languages, tokens)],
        "hosts": ranking(hosts.largest, tokens, of=(hosts.count, hosts.tokens)),
        "licences": ranking(described.licences, tokens),
        "lengths": columns(tallied_histogram(lengths["tokens"], lengths["documents"], BINS)),
        "median_length": sum(middle) / 2,
        "dates": _dates(described.census.months["month"], described.census.months["documents"]),
        "duplicate_rate": duplicate_rate(retention),
        "duplicates": _duplicates(described),
        "overlap": _overlap(described.dedup["overlap"]),
        "curve": _curve(described.dedup),
        "redactions": ranking(redactions, sum(count for _, count in redactions)),
        "benchmarks": described.benchmark_grid(),
        "models": Grid("Models", "", ["Metric", "Value"], list(_leaves(retention.get("models", {}), []))),
        "mixture": mixture_grid(described.dataset["phases"]),
        "shares": dict(_shares(described.dataset["phases"])),
        "clusters": shown.filter(part="cluster").to_dicts(),
        "documents": [record | {"matches": orjson.loads(record["matches"])} for record in articles.to_dicts()],
        "reasons": reasons,
    }


def signal_charts(
    histograms: Mapping[str, Histogram],
    described: Description,
    bounds: Mapping[str, list[Threshold]],
    keys: Mapping[str, list[str]],
) -> list[SignalChart]:
    """Signals whose rules most documents fail come first. `keys` are those of each signal's rules."""
    charts, failures = [], {rule: counts["fail"] for rule, counts in described.retention["failures"].items()}
    failures |= {f"screen.{rule}": s["documents"] for rule, s in described.retention["rules"].get("screen", {}).items()}
    for name, histogram in histograms.items():
        own = bounds[name]
        limits = [requirement(bound, name) for bound in own] or [f"{key} is off" for key in keys[name]]
        failing = sum(failures.get(rule, 0) for rule in {bound.rule for bound in own})
        chart = columns(histogram, [(bound.test, bound.limit) for bound in own], roots=True)
        charts.append(SignalChart(name, limits, bool(own), failing, chart))
    return sorted(charts, key=lambda chart: -chart.failing)


def _source_losses(sources: Mapping[str, SourceBalance]) -> Iterator[tuple[str, list[Bar]]]:
    """For each source that lost any, what each rule took of its records. The source that keeps least comes first."""
    for name, balance in sorted(sources.items(), key=lambda item: (item[1]["retention"], item[0])):
        read, bars = balance["read"], []
        drops = {f"{stage}.{rule}": sums for stage, rules in balance["rules"].items() for rule, sums in rules.items()}
        for rule, sums in sorted(drops.items(), key=lambda item: (-item[1]["documents"], item[0])):
            detail = f"{percent(sums['documents'], read['documents'])}; {percent(sums['tokens'], read['tokens'])}"
            length = sums["documents"] / balance["dropped"]["documents"]
            address = f"#{urlencode({'group': rule, 'source': name})}"
            bars.append(Bar(rule, length, f"{sums['documents']:,}", detail, address=address))
        if bars:
            yield name, bars


def _funnel(retention: Funnel) -> Iterator[Bar]:
    read = retention["total"]["read"]["documents"]
    yield Bar("read", 1.0, f"{read:,}")
    for name in stages_to_show(retention):
        lost, left = retention["stages"][name]["dropped"]["documents"], retention["stages"][name]["left"]["documents"]
        yield Bar(name, left / read, f"{left:,}", signed(-lost) if lost else "", lost / read)


def _with_token_size(language: Bar, retention: Funnel) -> Bar:
    if not (balance := retention["languages"].get(language.label)):
        return language
    return replace(language, detail=f"{language.detail} · {bytes_per_token(balance['kept'])} bytes each")


def _retentions(sources: Mapping[str, Balance]) -> Iterator[Bar]:
    for name, balance in sorted(sources.items(), key=lambda item: (-item[1]["kept"]["tokens"], item[0])):
        share = balance["retention"]
        detail = f"{amount(balance['kept']['documents'])} of {amount(balance['read']['documents'])}"
        yield Bar(name, share, percent(share), detail, lost=1 - share)


def _dates(months: pl.Series, documents: pl.Series) -> Columns | None:
    if months.is_empty():
        return None
    if len((by_year := tallied_histogram(months // 12, documents, BINS)).kept) > 4:
        return columns(by_year, label=lambda year: str(round(year)))
    by_month = tallied_histogram(months, documents, 48)
    return columns(by_month, label=lambda month: f"{round(month) // 12}-{round(month) % 12 + 1:02}")


def _duplicates(described: Description) -> Grid:
    rows: list[list[Cell]] = []
    for name, balance in sorted(described.retention["sources"].items()):
        dropped = balance["rules"].get("dedup", {})
        copies = [dropped[reason]["documents"] if reason in dropped else 0 for reason in REASONS]
        later = sum(sums["documents"] for sums in balance["rules"].get("rewrite", {}).values())
        if not described.parameters["sources"][name]["reference"]:
            rows.append([name, *copies, percent(sum(copies), sum(copies) + later + balance["kept"]["documents"])])
    return Grid("By source", "", ["Source", "Same URL", "Exact", "Near", "Rate"], rows)


def _overlap(pairs: Sequence[SourceOverlap]) -> Grid:
    counts = {(pair["source"], pair["kept_source"]): pair["url"] + pair["exact"] + pair["near"] for pair in pairs}
    losers, keepers = (sorted({pair[side] for pair in counts}) for side in (0, 1))
    rows: list[list[Cell]] = [[loser, *(counts.get((loser, keeper), "") for keeper in keepers)] for loser in losers]
    return Grid("Overlap of sources", "", ["Dropped from", *keepers], rows)


def _curve(dedup: DedupMetadata) -> Lines | None:
    if not dedup["curve"]:
        return None
    series = [
        ("compared", [(point["similarity"], point["compared"]) for point in dedup["curve"]]),
        ("removed", [(point["similarity"], point["removed"]) for point in dedup["curve"]]),
    ]
    x_ticks = [(step / 5, f"{step / 5:g}") for step in range(6)]
    return Lines(series, x_ticks, [(share, f"{share:.0%}") for share in (0, 0.5, 1)], dedup["threshold"])


def _shares(phases: Mapping[str, Phase]) -> Iterator[tuple[str, list[Bar]]]:
    for phase in (phase for phase in ("train", "anneal") if phase in phases):
        for kind, shares in (("domain", phases[phase]["domains"]), ("language", phases[phase].get("languages", {}))):
            sizes = sorted(shares.items(), key=lambda item: -item[1]["tokens"])
            bars = [
                Bar(name, size["share"], percent(size["share"]), amount(size["tokens"]), mark=size["planned_share"])
                for name, size in sizes[:20]
            ]
            if bars:
                yield f"{phase.title()}, by {kind}", bars


def _leaves(metrics: Mapping[str, object], path: list[str]) -> Iterator[list[str | int]]:
    for name, value in sorted(metrics.items()):
        if isinstance(value, dict):
            yield from _leaves(value, [*path, name])
        elif isinstance(value, int | float):
            yield [".".join([*path, name]), value if isinstance(value, int) else measure(value, 1)]
