"""Two builds: the records that were added, removed, edited or swapped for a duplicate, as `diff` finds them."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import polars as pl

from corpusmill.core.errors import BuildError
from corpusmill.review.browser.listing import PAGE, Facet, cards
from corpusmill.review.browser.records import Record, Records
from corpusmill.review.browser.session import Session
from corpusmill.review.browser.view import View
from corpusmill.review.builds import WORKSPACE
from corpusmill.review.changes import IS_HARMFUL, KINDS, changes_between
from corpusmill.review.display import Cell, capped
from corpusmill.review.html.marking import Difference, first_difference
from corpusmill.review.revisions import branches, experiments
from corpusmill.review.settings import change_lines, changed_settings

_FOLLOWED = ("id", "source", "language", "text_hash", "stage", "reason", "duplicate_of", "harmful")
_FILTERS = {"source": "Source", "language": "Language", "why": "Why"}
_SHOWN = 300  # characters on each side of a difference, in the list


@dataclass(frozen=True)
class Change:
    card: Record
    address: View
    difference: Difference | None


@lru_cache(1)
def _changes(before: Records, after: Records) -> pl.DataFrame:
    changes = changes_between(before.ledger, after.ledger, *_FOLLOWED)
    was, now = (pl.format("{}.{}", f"stage_{side}", f"reason_{side}") for side in ("before", "after"))
    why = (
        pl.when(change="added")
        .then(was.fill_null("not in the input"))
        .when(change="removed")
        .then(now.fill_null("not in the input"))
    )
    latest = (pl.coalesce(f"{name}_after", f"{name}_before").alias(name) for name in ("source", "language"))
    return changes.select("id", "change", "replaces", "read_before", "read_after", *latest, why=why, harmful=IS_HARMFUL)


def compare_page(session: Session, after: Records, view: View) -> dict[str, object]:
    root = session.workspace.root
    names = [WORKSPACE, "HEAD", "HEAD~1", *branches(root), *(experiment.name for experiment in experiments(root))]
    page: dict[str, object] = {"names": list(dict.fromkeys(names)), "before": view.one("before", "HEAD"), "fault": None}
    try:
        before = session.records_of(session.build(view.one("before", "HEAD")), after.name)
    except BuildError as error:  # the page stays, so that another build can be named
        return page | {"fault": str(error)}
    changes = _changes(before, after)
    counts = {kind: changes.filter(_test(view), change=kind).height for kind in KINDS}
    kind = view.one("change", max(counts, key=counts.__getitem__))
    own = changes.filter(change=kind)
    chosen = own.filter(_test(view))
    number = view.place("page", pages := ceil(chosen.height / PAGE))
    causes: list[Cell] = [
        line
        for change in changed_settings(before.build.parameters, after.build.parameters)
        for line in change_lines(change)
    ]
    return page | {
        "causes": capped(causes),
        "counts": counts,
        "kind": kind,
        "page": number,
        "pages": pages,
        "facets": [facet for name in _FILTERS if (facet := _facet(own, name, view)).counts],
        "changes": _shown(before, after, chosen.slice((number - 1) * PAGE, PAGE), view),
    }


def _test(view: View, without: str = "") -> pl.Expr:
    names = (name for name in _FILTERS if name != without and view.all(name))
    return pl.all_horizontal(pl.col("id").is_not_null(), *(pl.col(name).is_in(view.all(name)) for name in names))


def _facet(changes: pl.DataFrame, name: str, view: View) -> Facet:
    return Facet.of(name, _FILTERS[name], changes.filter(_test(view, name)).group_by(name).len(), view)


def _shown(before: Records, after: Records, changes: pl.DataFrame, view: View) -> list[Change]:
    rows = {
        before: changes.filter(pl.col("read_after").is_null())["read_before"],
        after: changes["read_after"].drop_nulls(),
    }
    found = {card["id"]: card for records, own in rows.items() for card in cards(records, own.to_list(), view)}
    edited = changes.filter(view.shows_harm | ~pl.col("harmful"), change="edited")
    old, new = (
        records.opening(tuple(edited[f"read_{side}"])) for records, side in ((before, "before"), (after, "after"))
    )
    texts = zip(edited["id"], old, new, strict=True)
    edits = {own: first_difference(was, now, _SHOWN) for own, (_, was), (_, now) in texts if was != now}
    shown = []
    for change in changes.iter_rows(named=True):
        address = view.only(f"/record/{change['id']}")
        if change["read_after"] is None:
            address = address.but(build=before.build.name)
        elif change["change"] in ("edited", "swapped"):
            address = address.but(before=before.build.name, replaces=change["replaces"])
        note = f"was: {change['why']}" if change["change"] == "added" else ""
        if change["read_after"] is None:
            note = change["why"]
        shown.append(Change(found[change["id"]] | {"note": note}, address, edits.get(change["id"])))
    return shown
