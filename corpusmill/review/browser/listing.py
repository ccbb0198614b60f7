"""The list of records: which ones a view selects, in what order, and the counts beside each filter."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
import polars as pl

from corpusmill.review.browser.records import Mask, Record, Records, Rows
from corpusmill.review.browser.search import patterns_of
from corpusmill.review.browser.session import Session
from corpusmill.review.browser.tuning import changed_by
from corpusmill.review.browser.view import View
from corpusmill.review.display import shortened
from corpusmill.review.html.charts import columns
from corpusmill.review.html.marking import Marked, marked

PAGE = 15
_TITLES = {"verdict": "Verdict", "rule": "Dropped by", "fails": "Fails, first or not"}
_SNIPPET, _LEAD, _TITLE = 420, 70, 110  # characters; the lead before a match is in bytes, so that Chinese fits
_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)


@dataclass(frozen=True)
class Selection:
    chosen: Mask
    measured: Mask  # by every filter but the ranges
    before_facets: Mask
    progress: float  # of the search


@dataclass(frozen=True)
class Facet:
    name: str
    title: str
    counts: list[tuple[str, int]]  # with every other filter applied

    @classmethod
    def of(cls, name: str, title: str, counts: pl.DataFrame, view: View) -> Self:
        """`counts` has a column of values, and one of their records. A chosen value is listed even if it has none."""
        found = dict.fromkeys(view.all(name), 0) | {value: count for value, count in counts.rows() if value and count}
        return cls(name, title, sorted(found.items(), key=lambda item: (-item[1], item[0])))


def select(session: Session, records: Records, view: View, searching: bool = False) -> Selection:
    """Without `searching`, a search gives what it has found so far."""
    in_facets, in_ranges = records.of_cells(_facet_test(records, view)), np.ones(records.count, bool)
    for name, side, bound in ranges(view):
        values = records.column(name)
        in_ranges &= values >= bound if side == "min" else values <= bound
    others, progress = np.ones(records.count, bool), 1.0
    if rules := view.all("fails"):
        others = np.zeros(records.count, bool)
        others[records.failures.filter(pl.col("fails").cast(pl.String).is_in(rules))["row"].to_numpy()] = True
    if part := view.one("url"):
        others &= session.at_site(records, part)
    if view.one("effect"):
        others &= changed_by(records, view)
    if query := view.one("q"):
        search = session.search(records, query)
        if searching or not search.progress:
            search.advance(in_facets & in_ranges & others)
        others, progress = others & search.found, search.progress
    return Selection(in_facets & in_ranges & others, in_facets & others, in_ranges & others, progress)


def ranges(view: View) -> Iterator[tuple[str, str, float]]:
    """Each is written as `min.quality=0.3`."""
    for key in view.values:
        side, _, name = key.partition(".")
        if side in ("min", "max") and (bound := view.number(key)) is not None:
            yield name, side, bound


def in_order(records: Records, view: View, chosen: Mask) -> Rows:
    """A search goes in corpus order, so that its first results stay in place while more are found."""
    order = view.one("order", "corpus" if view.one("q") else "random")
    if order == "corpus":
        return np.flatnonzero(chosen)
    rows = records.ordered(score_of(records, view), order == "high") if order in ("low", "high") else records.ordered()
    return rows[chosen[rows]]


def score_of(records: Records, view: View) -> str:
    return view.one("score", next((name for name, _, _ in ranges(view)), [*records.scores, "tokens"][0]))


def list_page(session: Session, records: Records, view: View) -> dict[str, object]:
    selection, score = select(session, records, view, searching=True), score_of(records, view)
    rows, cells = in_order(records, view, selection.chosen), records.tally(selection.before_facets)
    pages = ceil(len(rows) / PAGE)
    page = view.place("page", pages)
    histogram = (binned := records.binned(score)) and binned.histogram(selection.measured)
    bounds = {side: bound for name, side, bound in ranges(view) if name == score}
    tests = {"min": "least", "max": "most"}
    return {
        "count": len(rows),
        "tokens": cells.filter(_facet_test(records, view))["tokens"].sum(),
        "page": page,
        "pages": pages,
        "progress": selection.progress,
        "cards": cards(records, rows[(page - 1) * PAGE :][:PAGE].tolist(), view, score),
        "facets": _facets(records, view, cells, selection.chosen),
        "chips": list(_chips(records, view)),
        "score": score,
        "chart": histogram and columns(histogram, [(tests[side], at) for side, at in bounds.items()], roots=True),
    }


def _facet_names(records: Records) -> list[str]:
    return ["verdict", "rule", *(name for name in records.cells.columns[:-2] if name not in ("stage", "reason"))]


def _facet_test(records: Records, view: View, without: str = "") -> pl.Expr:
    names = (name for name in _facet_names(records) if name != without and view.all(name))
    return pl.all_horizontal(True, *(pl.col(name).is_in(view.all(name)).fill_null(False) for name in names))


def _facets(records: Records, view: View, cells: pl.DataFrame, chosen: Mask) -> list[Facet]:
    counts = {
        name: cells.filter(_facet_test(records, view, name)).group_by(name).agg(pl.sum("documents"))
        for name in _facet_names(records)
    }
    failures = records.failures
    counts["fails"] = failures.filter(chosen[failures["row"].to_numpy()]).group_by("fails").len()
    facets = (Facet.of(name, _TITLES.get(name, name.title()), own, view) for name, own in counts.items())
    return [facet for facet in facets if facet.counts]


def _chips(records: Records, view: View) -> Iterator[tuple[str, View]]:
    """Each filter in force, with the view that lacks it."""
    for name in (*_facet_names(records), "fails", "url"):
        for value in view.all(name):
            yield value if name == "verdict" else f"{name}: {value}", view.toggled(name, value)
    for name, side, bound in ranges(view):
        yield f"{name} {'≥' if side == 'min' else '≤'} {bound:g}", view.but(None, **{f"{side}.{name}": None})
    if effect := view.one("effect"):
        without = view.but(effect=None, key=None, value=None)
        yield f"{effect} by {view.one('key')}={view.one('value')}", without


def cards(records: Records, rows: Sequence[int], view: View, score: str = "") -> list[Record]:
    """Each record with a title and a snippet, in which the search's matches are marked. Harmful ones have neither."""
    found, pattern = records.take(rows, "title", "topic", "task", score), "|".join(patterns_of(view.one("q")))
    readable = [record for record in found if view.shows_harm or not record["harmful"]]
    for record, (title, text) in zip(readable, records.opening(tuple(r["row"] for r in readable)), strict=True):
        title = title or record.get("title") or text.lstrip("# \n")[:2000].partition("\n")[0]
        record["heading"] = _marked(shortened(" ".join(title[:2000].split()), _TITLE), pattern)
        record["snippet"] = _snippet(text, title, pattern)
    return found


def _snippet(text: str, title: str, pattern: str) -> Marked:
    first_line = text[: len(title) + 20].partition("\n")[0]
    start = len(first_line) if first_line.strip("# ") == title and len(title) <= _TITLE else 0
    found = re.compile(pattern, re.IGNORECASE).search(text, start) if pattern else None
    lead = text[start : found.start() if found else start][-_LEAD:].encode()[-_LEAD:].decode(errors="ignore")
    if is_later := bool(found and found.start() - len(lead) > start):
        start = (found.start() if found else 0) - len(lead) + lead.find(" ", 0, 15) + 1
    snippet = shortened(" ".join(_HEADING.sub("", text[start : start + 4 * _SNIPPET]).split()), _SNIPPET)
    return _marked("…" * is_later + snippet, pattern)


def _marked(text: str, pattern: str) -> Marked:
    return marked(text, (match.span() for match in re.finditer(pattern, text, re.IGNORECASE)) if pattern else ())
