"""Fills the templates of a page. Jinja escapes every value, so no text can become markup."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import DictLoader, Environment, StrictUndefined
from markupsafe import Markup

from corpusmill.review.display import Grid, amount, counted, measure, percent, plain, setting, size, spans, visible
from corpusmill.review.html.charts import Lines
from corpusmill.review.html.markdown import as_html
from corpusmill.review.html.marking import shared_runs


def read_files(folder: Path, *names: str) -> dict[str, str]:
    """The shared files, and a page's own."""
    shared = ("charts.jinja", "reading.jinja", "shared.css", "marks.js")
    paths = [*map(Path(__file__).with_name, shared), *(folder / name for name in names)]
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def make_environment(files: Mapping[str, str]) -> Environment:
    environment = Environment(
        loader=DictLoader(files),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_without_controls,
    )
    formats = (amount, as_html, counted, measure, percent, plain, setting, shared_runs, size, spans)
    environment.filters |= {function.__name__: function for function in formats}
    environment.filters["number"] = "{:,}".format
    environment.tests["grid"] = lambda block: isinstance(block, Grid)
    environment.globals["address_of"] = lambda text: None  # the browser links ids and rules to their pages
    return environment


def render_lines(chart: Lines, title: str) -> str:
    source = '{% from "charts.jinja" import lines %}{{ lines(chart, title, 760, 300) }}'
    return make_environment(read_files(Path())).from_string(source).render(chart=chart, title=title).lstrip()


def _without_controls(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value
