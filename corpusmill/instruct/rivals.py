"""Splits a record with several answers to one prompt into a record for the chosen one and one for the rejected one."""

from contextlib import suppress
from typing import Any

from corpusmill.instruct.values import THOUGHT_COLUMNS, Unreadable, first_of, lowered, structured

Fields = dict[str, Any]

_NAMES = (
    ("chosen", "rejected"),
    ("chosen_response", "rejected_response"),
    ("response_chosen", "response_rejected"),
    ("chosen_messages", "rejected_messages"),
    ("preferred_output", "non_preferred_output"),  # OpenAI
    ("response_j", "response_k"),  # Stack Exchange
    ("pos_resp", "neg_resp"),  # CValues
)
_SIDES = ("chosen", "rejected")
_ABOUT = {"model": "model"} | dict.fromkeys(THOUGHT_COLUMNS, "reasoning_content")
_TEXTS = ("response", "answer", "text", "content")
# Two answers, the field that says which is better, and what its values mean: 1 for the first and -1 for the second.
_VOTES = (
    ("response_0", "response_1", "better_response_id", {"0": 1, "1": -1}),  # PKU-SafeRLHF
    ("human_ref_a", "human_ref_b", "labels", {"1": 1, "0": -1}),  # SHP
    ("conversation_a", "conversation_b", "winner", {"model_a": 1, "model_b": -1}),  # Chatbot Arena
    ("response_a", "response_b", "winner", {"model_a": 1, "model_b": -1, "a": 1, "b": -1}),
    ("response1", "response2", "overall_preference", {str(n): -n for n in range(-3, 4)}),  # HelpSteer3
    ("response_1", "response_2", "preference_strength", {str(n): -n for n in range(-3, 4)}),  # HelpSteer2
)


def sides_of(record: Fields, response_field: str | None) -> tuple[Fields, Fields] | None:
    """Each has its answer as `chosen`. None for a record with one answer."""
    if response_field:
        name = response_field.strip().lower()
        found = _named(record, name, "rejected") if name in record else None
    else:
        found = next(filter(None, (_named(record, *names) for names in _NAMES if names[0] in record)), None)
        found = found or _voted(record) or _ranked(record) or _beside_an_answer(record)
    if not found:
        return None
    if str(record.get("status")) == "tie":  # Argilla's Orca pairs
        raise Unreadable("no_preference")
    shared = record | _prompt_of(record)
    # What the record says of its answer, it says of the chosen one.
    own = ("model", "generator", "model_name", "model_family", *THOUGHT_COLUMNS)
    return shared | found[0], {name: value for name, value in shared.items() if name not in own} | found[1]


def _named(record: Fields, *names: str) -> list[Fields] | None:
    if isinstance(rejected := record.get(names[1]), bool) or rejected in (None, "", []):
        return None
    sides = [{"chosen": record[name]} for name in names]
    for side, own in zip(_SIDES, sides, strict=True):
        for part, usual in _ABOUT.items():
            if name := first_of(record, (f"{side}_{part}", f"{side}-{part}", f"{part}_{side}")):
                own[usual] = record[name]
    return sides


def _beside_an_answer(record: Fields) -> list[Fields] | None:
    """The chosen answer is a field of the usual name, or, as in ms-swift, the end of the conversation."""
    name = first_of(record, ("output", "response", "completion", "solution", "answer", "messages", "conversations"))
    worse = first_of(record, ("rejected", *(f"rejected_{one}" for one in ("output", "response", "answer", "messages"))))
    return _named(record, name, worse) if name and worse else None


def _voted(record: Fields) -> list[Fields] | None:
    for *names, vote, meanings in _VOTES:
        if vote in record and names[0] in record:
            if not (lead := meanings.get(str(record[vote]).strip().lower().removesuffix(".0"))):
                raise Unreadable("no_preference")
            sides = [
                {"chosen": record.get(name), "model": record.get(f"model_{name[-1]}", "")}
                | {"desirable": record.get(f"is_{name}_safe")}
                for name in (names if lead > 0 else names[::-1])
            ]
            return [lowered(side) for side in sides]
    return None


def _ranked(record: Fields) -> list[Fields] | None:
    """The best and the worst of a list of scored answers, as in UltraFeedback and Nectar."""
    listed = structured(record.get(first_of(record, ("completions", "answers", "responses")) or ""))
    scored = []
    for answer in listed if isinstance(listed, list) else ():
        own = lowered(answer) if isinstance(answer, dict) else {}
        # UltraFeedback's `overall_score` is 10 for some of its worst answers.
        merit, text = first_of(own, ("fine-grained_score", "overall_score", "score", "rank")), first_of(own, _TEXTS)
        with suppress(TypeError, ValueError):
            if merit and text:
                side = {"chosen": own[text]} | {usual: own[part] for part, usual in _ABOUT.items() if part in own}
                scored.append((float(own[merit]) * (-1 if merit == "rank" else 1), side))
    if not scored:
        return None
    (most, best), (least, worst) = (pick(scored, key=lambda one: one[0]) for pick in (max, min))
    if most == least:
        raise Unreadable("no_preference")
    return [best, worst]


def _prompt_of(record: Fields) -> Fields:
    """For the sets whose prompt is in a field that means something else in others."""
    if "human_ref_a" in record:
        return {"prompt": record.get("history", ""), "history": []}
    if "overall_preference" in record and "context" in record:
        return {"messages": record["context"]}
    if "preferred_output" in record and isinstance(given := structured(record.get("input")), dict):
        return lowered(given)
    return {}
