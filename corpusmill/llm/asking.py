"""What is asked of a model, and how a reply in JSON is checked.

A reply is stored under the hash of its request, so a change to any wording or schema here pays for all replies again.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from corpusmill.config.llms import Llm
from corpusmill.core.errors import BuildError
from corpusmill.core.json_schema import validator_of
from corpusmill.llm.replies import Reply

# The fields of a JSON object. Each is a text (`str`), a list of texts (`list`), or one of some values.
Shape = Mapping[str, type | range | tuple[str, ...]]

# Many templates put the opening tag in the prompt. A text that only speaks of the tags has it later, or as code.
_THINKING = re.compile(r"\A(?:\s*<think>.*?|(?:(?!<think>).)*?(?<!`))</think>", re.DOTALL)


class Request(NamedTuple):
    prompt: str
    max_tokens: int
    temperature: float = 0
    seed: int = 1
    shape: Shape | None = None
    schema: dict[str, Any] | None = None  # a user's JSON Schema, in place of a shape
    earlier: Sequence[tuple[str, str]] = ()  # the role and content of each turn before the prompt
    document: str | None = None  # the id of the one whose text it holds; it is not sent


class Unusable(Exception):
    """A reply cannot be used. The argument is the reason."""


def to_body(request: Request, llm: Llm) -> dict[str, Any]:
    prompt = request.prompt
    if request.schema:  # many servers enforce a schema without showing it to the model
        prompt += f"\n\nReply with one JSON object of this schema:\n{json.dumps(request.schema, ensure_ascii=False)}"
    body: dict[str, Any] = {
        "model": llm.model,
        "messages": [{"role": role, "content": content} for role, content in (*request.earlier, ("user", prompt))],
        "max_tokens": request.max_tokens,
        "temperature": float(request.temperature),
        "seed": request.seed,
    }
    if (request.shape or request.schema) and llm.structured == "json_object":
        body["response_format"] = {"type": "json_object"}
    elif request.schema and llm.structured == "json_schema":  # not `strict`, under which OpenAI refuses most schemas
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
    elif request.shape and llm.structured == "json_schema":
        properties = {name: _schema(kind) for name, kind in request.shape.items()}
        schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
        body["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "reply", "strict": True, "schema": schema},
        }
    return {name: value for name, value in (body | llm.body).items() if value is not None}


def _schema(kind: type | range | tuple[str, ...]) -> dict[str, Any]:
    if isinstance(kind, type):
        return {"type": "array", "items": {"type": "string"}} if kind is list else {"type": "string"}
    return {"type": "integer" if isinstance(kind, range) else "string", "enum": list(kind)}


def text_of(reply: Reply) -> str:
    """What the model said, without its thinking."""
    if reply.finish != "stop":
        raise Unusable(reply.finish)
    if not (text := _THINKING.sub("", reply.text).strip()):
        raise Unusable("empty")
    if text.startswith("<think>"):  # and it never ends
        raise Unusable("cut_off")
    return text


def thinking_of(reply: Reply) -> str:
    found = _THINKING.match(reply.text)
    return found[0].strip().removeprefix("<think>").removesuffix("</think>").strip() if found else ""


def _json_in(reply: Reply) -> dict[str, Any]:
    text = text_of(reply)
    try:
        found: dict[str, Any] = json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False)
        json.dumps(found, ensure_ascii=False, allow_nan=False).encode()  # JSON can spell a lone surrogate
    except (ValueError, RecursionError):
        raise Unusable("unparsable") from None
    return found


def object_of(reply: Reply, schema: dict[str, Any]) -> dict[str, Any]:
    """The one JSON object in a reply, if it is valid under the schema."""
    from referencing.exceptions import Unresolvable

    try:
        if validator_of(schema).is_valid(found := _json_in(reply)):
            return found
    except Unresolvable as error:
        raise BuildError(f"`reply_schema` refers to '{error.ref}', which it does not hold.") from None
    raise Unusable("invalid")


def fields_of(reply: Reply, shape: Shape) -> dict[str, Any]:
    """The one JSON object in a reply. Nothing is repaired or guessed: a missing or wrong field makes the reply
    unusable.
    """
    found = _json_in(reply)
    if not all(_fits(found.get(name), kind) for name, kind in shape.items()):
        raise Unusable("invalid")
    return {name: found[name] for name in shape}


def fault_of(reply: Reply, request: Request) -> str | None:
    try:
        if request.schema:
            object_of(reply, request.schema)
        elif request.shape:
            fields_of(reply, request.shape)
        else:
            text_of(reply)
    except Unusable as fault:
        return str(fault)
    return None


def _fits(value: Any, kind: type | range | tuple[str, ...]) -> bool:
    if kind is list:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, str) if isinstance(kind, type) else type(value) in (int, str) and value in kind
