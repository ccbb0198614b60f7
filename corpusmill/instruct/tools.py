"""Checks tool calls against the tools that a conversation declares.

Public sets bend JSON Schema, with types such as `dict` or `List[int]`, so a schema is put in standard form first.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from corpusmill.core.json_schema import validator_of
from corpusmill.instruct.formats import Conversation, Message
from corpusmill.instruct.values import structured

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")}
_TYPES |= {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "dict": "object"}
_TYPES |= dict.fromkeys(("list", "tuple", "set"), "array")
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_CALL_IN_TEXT = re.compile(r"<tool_call>\s*(\{.*?)(?:</tool_call>|\Z)", re.DOTALL)  # as Hermes and Qwen write one


def call_faults(conversation: Conversation) -> Iterator[str]:
    """With no list of tools, the system prompt may describe them in any way, so there is nothing to check against."""
    declared = [tool["function"] for tool in conversation["tools"] if isinstance(tool["function"], dict)]
    schemas = {str(tool.get("name")): tool.get("parameters") for tool in declared}
    for turn in conversation["messages"] if schemas else ():
        for call in _calls(turn) if turn["role"] == "assistant" and turn.get("weight") != 0 else ():
            if not isinstance(call, dict):
                yield "invalid_arguments"
            elif (name := str(call.get("name"))) not in schemas:
                yield "undeclared_tool"
            elif not _fits(structured(call.get("arguments") or call.get("parameters") or {}), schemas[name]):
                yield "invalid_arguments"


def _calls(turn: Message) -> Iterator[Any]:
    yield from (call["function"] for call in turn.get("tool_calls", []))
    yield from map(structured, _CALL_IN_TEXT.findall(turn["content"]))


def _fits(arguments: Any, schema: Any) -> bool:
    try:
        return not isinstance(schema, dict) or _validator(json.dumps(schema)).is_valid(arguments)
    except Exception:  # the library raises anything on a malformed schema, which is no fault of the call
        return True


@lru_cache(1024)
def _validator(written: str) -> "Validator":
    schema = json.loads(written)
    if "properties" not in schema and all(isinstance(one, dict) and "type" in one for one in schema.values()):  # xLAM
        schema = {"properties": schema}
    return validator_of(_standard(schema))


def _standard(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return list(map(_standard, schema)) if isinstance(schema, list) else schema
    schema = {key: _standard(part) if key in _SUBSCHEMAS else part for key, part in schema.items() if part is not None}
    written = schema.pop("type", [])
    kinds = [_TYPES.get(re.split(r"[\[,]", str(one).lower())[0]) for one in _listed(written)]
    if kinds and all(kinds):
        schema["type"] = kinds
    if kinds == ["array"] and "enum" in schema:  # meant for the items
        schema["items"] = {"enum": schema.pop("enum")}
    if not isinstance(schema.get("required"), list):
        schema["required"] = []
    if isinstance(known := schema.get("properties"), dict) and known:
        # An optional argument may be null: Parquet fills in the arguments of every other call so.
        schema["properties"] = {
            name: _standard(part) if name in schema["required"] else _or_null(_standard(part))
            for name, part in known.items()
        }
        if "allOf" not in schema:  # a function takes no argument that it does not list
            schema.setdefault("additionalProperties", {"type": "null"})
    return _or_null(schema) if schema.get("nullable") else schema


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _or_null(schema: Any) -> dict[str, Any]:
    return {"anyOf": [{"type": "null"}, schema]}
