"""The dataset card, in the Hugging Face Hub's format: YAML metadata, then Markdown."""

import textwrap
from collections.abc import Mapping
from dataclasses import replace

import yaml

from corpusmill.config.redact import Redact
from corpusmill.prepare.privacy.fields import redact_nested
from corpusmill.review.display import Cell, Grid, Span, counted, measure, percent, size, to_markdown
from corpusmill.review.report.census import DatasetManifest, Description
from corpusmill.review.report.content import class_grids
from corpusmill.review.summaries import mixture_grid, stage_grid
from corpusmill.review.thresholds import Threshold

_MOST_LANGUAGES = 20


def dataset_card(described: Description, bounds: Mapping[str, list[Threshold]]) -> str:
    dataset, total = described.dataset, described.retention["total"]
    tokens = described.training_tokens
    languages = [name for name, count in described.languages if count >= tokens / 100 and name != "und"]
    metadata = {"language": languages, "license": _licence(described), "task_categories": ["text-generation"]}
    opening = (
        f"{described.training_tokens:,} training tokens, from {counted(total['kept']['documents'], 'document')} "
        f"({size(total['kept']['bytes'])} of text) that were kept of {total['read']['documents']:,} records. "
        f"Built with corpusmill.\n"
    )
    redactions = described.retention["redactions"]
    grids = [
        _sources(described),
        _shares("Licence", "A document's own licence, or else its source's.", described.licences, tokens),
        _shares("Language", "The main language of each document.", described.languages[:_MOST_LANGUAGES], tokens),
        *class_grids(described.retention),
        replace(stage_grid(described.retention), title="Processing"),
        _limits(bounds),
        Grid("Personal data", "Values replaced by placeholders.", ["Type", "Values"], sorted(redactions.items())),
        described.benchmark_grid(),
        replace(mixture_grid(dataset["phases"]), title="Mixture"),
        _files(dataset, described.parameters["pack"]["format"]),
    ]
    [parameters] = redact_nested([dict(described.parameters)], Redact())  # the card will be published
    recipe = textwrap.indent(yaml.safe_dump(parameters, allow_unicode=True), "    ")
    parts = [f"---\n{yaml.safe_dump(metadata)}---\n\n# Dataset card\n\n{opening}"]
    parts += [to_markdown(grid, level=2) for grid in grids if grid.rows]
    if not described.benchmarks:
        parts.append("## Contamination\n\nThe text was not checked against any benchmark.\n")
    parts.append(f"## Recipe\n\n<details><summary>Every parameter of the build</summary>\n\n{recipe}\n</details>\n")
    return "\n".join(parts)


def _licence(described: Description) -> str:
    """The Hub's licence identifier. For the common licences it is the SPDX identifier in lower case."""
    names = [name for name, _ in described.licences]
    plain = len(names) == 1 and names[0].lower().startswith(("cc", "mit", "apache", "unknown")) and " " not in names[0]
    return names[0].lower() if plain else "other"


def _sources(described: Description) -> Grid:
    rows: list[list[Cell]] = []
    for name, source in sorted(described.parameters["sources"].items()):
        read = described.dataset["inputs"]["sources"][name]
        balance = described.retention["sources"].get(name)
        kept = (balance["kept"]["documents"], balance["kept"]["tokens"]) if balance else (0, 0)
        use = "reference only" if source["reference"] else source["domain"] or name
        licence = Span(source["licence"], "code") if source["licence"] else "not stated"
        rows.append([name, use, licence, read["files"], size(read["bytes"]), read["records"], *kept])
    header = ["Source", "Domain", "Licence", "Files", "Raw size", "Records", "Kept", "Tokens"]
    return Grid("Sources", "", header, rows, labels=3)


def _shares(kind: str, caption: str, sizes: list[tuple[str, int]], total: int) -> Grid:
    rows: list[list[Cell]] = [[Span(name, "code"), tokens, percent(tokens, total)] for name, tokens in sizes]
    return Grid(f"{kind}s", caption, [kind, "Training tokens", "Share"], rows)


def _limits(bounds: Mapping[str, list[Threshold]]) -> Grid:
    rows: list[list[Cell]] = [
        [bound.rule, f"{column} {'≥' if bound.test == 'least' else '≤'} {measure(bound.limit)}", bound.documents]
        for column, own in sorted(bounds.items())
        for bound in own
    ]
    return Grid("Thresholds", "", ["Rule", "Requirement", "Documents tested"], rows, labels=2)


def _files(dataset: DatasetManifest, layout: str) -> Grid:
    rows: list[list[Cell]] = [
        [Span(name, "code"), Span(file["sha256"], "code"), file["bytes"]] for name, file in dataset["files"].items()
    ]
    caption = f"Format {layout}; tokenizer {dataset['tokenizer']['name']}; {dataset['dtype']}."
    return Grid("Files", caption, ["File", "SHA-256", "Bytes"], rows, labels=2)
