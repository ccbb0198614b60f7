"""Gives the fields that a source names in params.yaml the names that formats.py knows."""

from typing import Any

from corpusmill.config.instruct import ConversationFields
from corpusmill.instruct.values import lowered, structured

_USUAL = {"system_field": "system", "input_field": "input", "reasoning_field": "reasoning_content"}
_USUAL |= {"rejected_field": "rejected", "label_field": "kto_tag"}
NAMED = ("prompt_field", "response_field", "score_field", *_USUAL)


def field_at(record: dict[str, Any], name: str) -> Any:
    """`a.b` is the field `b` of the field `a`, and `a.0` is its first item. None if there is no such field."""
    if (name := name.strip().lower()) in record:
        return record[name]
    value: Any = record
    for step in name.split("."):
        if isinstance(value := structured(value), list):
            value = dict(enumerate(value))
        value = lowered(value).get(step) if isinstance(value, dict) else None
    return value


def mapped(record: dict[str, Any], fields: ConversationFields) -> dict[str, Any]:
    named = {setting: name for setting in NAMED if (name := getattr(fields, setting))}
    found = {_USUAL.get(setting, name): field_at(record, name) for setting, name in named.items()}
    record = lowered(record | found) if found else record
    if fields.role_field or fields.content_field or fields.roles:
        return {name: _with_usual_turns(value, fields) for name, value in record.items()}
    return record


def _with_usual_turns(value: Any, fields: ConversationFields) -> Any:
    turns = structured(value)
    if not isinstance(turns, list) or not turns or not all(isinstance(turn, dict) for turn in turns):
        return value
    roles = {name.strip().lower(): role for name, role in fields.roles.items()}
    renamed = []
    for turn in map(lowered, turns):
        speaker = field_at(turn, fields.role_field) if fields.role_field else turn.get("role", turn.get("from"))
        if speaker is None:
            return value
        turn["role"] = roles.get(str(speaker).strip().lower(), speaker)
        renamed.append(turn | {"content": field_at(turn, fields.content_field)} if fields.content_field else turn)
    return renamed
