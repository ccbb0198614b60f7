"""One record's page: its text in several forms, and all that `explain` knows of it."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from corpusmill.core.errors import BuildError
from corpusmill.instruct.matching import whole_text
from corpusmill.instruct.turns import as_json, from_frame
from corpusmill.review.browser.listing import PAGE, in_order, select
from corpusmill.review.browser.records import Record, Records
from corpusmill.review.browser.search import patterns_of
from corpusmill.review.browser.session import Session
from corpusmill.review.browser.view import View
from corpusmill.review.excerpts import matches_in
from corpusmill.review.html.marking import differences

_PART = 60_000  # characters of a long text on one page
_LONGEST_COMPARED = 2_000_000
_SHOWN_APART = ("Text", "Scores")  # these blocks of `explain` have a view of their own


def record_page(session: Session, records: Records, own_id: str, view: View) -> dict[str, object]:
    if (row := records.row_of(own_id)) is None:
        raise BuildError(f"No {records.noun} of {records.build.name} has the id '{own_id[:40]}'.")
    [record] = records.take([row], "title", "quality")
    others = dict(_to_compare(session, records, record, view))
    tab = view.one("tab", "before" if "before" in others else "read")
    is_hidden = not view.shows_harm and any(
        one["harmful"] for one in (record, others[tab][1] if tab in others else record)
    )
    page = {
        "record": record,
        "is_hidden": is_hidden,
        "tab": tab,
        "others": {name: other for name, (_, other) in others.items()},
        **_neighbours(session, records, row, view),
        **(_conversation_history if records.name else _document_history)(records, record, view.shows_harm),
    }
    if is_hidden:
        return page
    text = _whole_text(records, row)
    if tab in others or (tab == "edits" and not records.name):
        other = _whole_text(others[tab][0], others[tab][1]["row"]) if tab in others else _unedited(records, row)
        is_cut = max(len(other), len(text)) > _LONGEST_COMPARED
        return page | {
            "differences": differences(other[:_LONGEST_COMPARED], text[:_LONGEST_COMPARED]),
            "is_cut": is_cut,
        }
    hits = records.contamination.hits_of([row])
    if hits.is_empty():
        cleaned = ""
    elif records.name:
        cleaned = records.tables["conversations"].take([row]).select(whole_text()).item()
    else:
        cleaned = records.texts.cleaned.take([row])["text"].item()
    return page | content(records, record, view) | {"matches": matches_in(cleaned, cleaned, hits)}


def content(records: Records, record: Record, view: View) -> dict[str, object]:
    """The text as it is trained on, or the turns. A long text opens at the part that has the search's first match."""
    form = "verbatim" if view.one("tab") == "trained" else "markdown"
    if records.name:
        conversation = next(from_frame(records.tables["conversations"].take([record["row"]])))
        return {
            "form": form,
            "turns": list(map(_turn, conversation["messages"])),
            "tools": _json(conversation["tools"]),
        }
    if records.build.record["parameters"]["sources"][record["source"]]["profile"] == "code":
        form = "code"
    text, pattern = _whole_text(records, record["row"]), "|".join(patterns_of(view.one("q")))
    starts = [
        0,
        *(text.find("\n", at, at + _PART // 2) + 1 or at for at in range(_PART, len(text) - _PART // 2, _PART)),
    ]
    match = re.search(pattern, text, re.IGNORECASE)
    part = view.place("part", len(starts), sum(start <= (match.start() if match else 0) for start in starts))
    start, end = list(pairwise([*starts, len(text)]))[part - 1]
    return {"form": form, "text": text[start:end], "part": part, "parts": len(starts)}


def _turn(message: Mapping[str, Any]) -> dict[str, object]:
    rest = {key: value for key, value in message.items() if key not in ("role", "content")}
    reasoning, calls = rest.pop("reasoning_content", None), rest.pop("tool_calls", None) or []
    lines = [as_json(call.get("function", call)) for call in calls] + ([as_json(rest)] if rest else [])
    return {"role": message["role"], "content": message["content"], "reasoning": reasoning, "rest": "\n".join(lines)}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) if value else ""


def _whole_text(records: Records, row: int) -> str:
    return records.opening((row,))[0][1]


def _unedited(records: Records, row: int) -> str:
    from corpusmill.review.explain import before_edits

    return before_edits(records.texts.cleaned.take([row]))


def _to_compare(
    session: Session, records: Records, record: Record, view: View
) -> Iterator[tuple[str, tuple[Records, Record]]]:
    """By tab: a duplicate of the record, and the record in an earlier build."""
    ledger = records.ledger.scan().filter(duplicate_of=record["id"]).select(pl.min("id"))
    wanted = {"copy": (records, record["duplicate_of"] or ledger.collect().item())}
    if before := view.one("before"):
        wanted["before"] = session.records_of(session.build(before), records.name), view.one("replaces", record["id"])
    for tab, (place, own_id) in wanted.items():
        if own_id and (row := place.row_of(own_id)) is not None:
            yield tab, (place, place.take([row])[0])


def _neighbours(session: Session, records: Records, row: int, view: View) -> dict[str, object]:
    """In the list that the view describes."""
    rows = in_order(records, view, select(session, records, view).chosen)
    if view.one("before") or not len(places := np.flatnonzero(rows == row)):
        return {"place": None}
    place = int(places[0])
    previous, following = (
        records.take([int(rows[at])])[0]["id"] if 0 <= at < len(rows) else None for at in (place - 1, place + 1)
    )
    return {
        "place": place + 1,
        "count": len(rows),
        "page": place // PAGE + 1,
        "previous": previous,
        "following": following,
    }


def _document_history(records: Records, record: Record, show_harmful: bool) -> dict[str, object]:
    from corpusmill.review.explain import history  # loads Numba
    from corpusmill.review.explain_view import blocks

    found = history(records.build, record["row"], 0, show_harmful)
    origin, *others = (block for block in blocks(found, signals=True) if block.title not in _SHOWN_APART)
    return {"origin": origin, "facts": others, "scores": found["scores"]}


def _conversation_history(records: Records, record: Record, show_harmful: bool) -> dict[str, object]:
    from corpusmill.review.instruct_diff import conversation_history, explanation_blocks

    found = conversation_history(records.manifest, records.name, record["row"], show_harmful)
    origin, *others = (block for block in explanation_blocks(found) if block.title != "Turns")
    return {"origin": origin, "facts": others, "scores": {}}
