"""Converts between a frame of CONVERSATIONS and its texts or messages."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from corpusmill.core.tables.conversations import CONVERSATIONS
from corpusmill.instruct.formats import Conversation, Message
from corpusmill.instruct.reasoning import with_inline_reasoning

_ROLE, _CONTENT, _EXTRA = (pl.element().struct.field(name) for name in ("role", "content", "extra"))
_ESCAPES = {r"\\": "\\", r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\"": '"'}


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def to_frame(conversations: Sequence[Conversation]) -> pl.DataFrame:
    import pyarrow as pa  # builds nested values several times as fast as Polars

    def stored(turn: Message) -> dict[str, str | None]:
        extra = {key: value for key, value in turn.items() if key not in ("role", "content")}
        return {"role": turn["role"], "content": turn["content"], "extra": as_json(extra) if extra else None}

    kind = pa.list_(pa.struct(dict.fromkeys(("role", "content", "extra"), pa.large_string())))
    messages = pa.array([list(map(stored, one["messages"])) for one in conversations], kind)
    tools = [as_json(one["tools"]) for one in conversations]
    return pl.DataFrame({"messages": pl.Series(messages), "tools": tools}, CONVERSATIONS.schema)


def from_frame(frame: pl.DataFrame) -> Iterator[Conversation]:
    for turns, tools in frame.select("messages", "tools").iter_rows():
        messages = [{"role": t["role"], "content": t["content"], **json.loads(t["extra"] or "{}")} for t in turns]
        yield {"messages": messages, "tools": json.loads(tools)}


def said_by(*roles: str, calls_and_reasoning: bool = True) -> pl.Expr:
    """The turns of these roles, or of all, as one text."""
    extra = _EXTRA.str.replace_many(_ESCAPES)  # or the word after a line break would start with its `n`
    text = pl.concat_str(_CONTENT, extra, separator="\n", ignore_nulls=True) if calls_and_reasoning else _CONTENT
    return pl.col("messages").list.eval(text.filter(_ROLE.is_in(roles)) if roles else text).list.join("\n\n")


def instruction() -> pl.Expr:
    """The first thing that the user says."""
    return pl.col("messages").list.eval(_CONTENT.filter(_ROLE == "user")).list.first().fill_null("")


def has_reasoning() -> pl.Expr:
    return pl.col("messages").list.eval(_EXTRA.str.contains('"reasoning_content": ', literal=True)).list.any()


def transcript(messages: Sequence[Message]) -> str:
    """Format a conversation for people to read."""

    def calls(turn: Message) -> list[str]:
        return [as_json(call["function"]) for call in turn.get("tool_calls", [])]

    return "\n\n".join(
        f"{turn['role']}: " + "\n".join([turn["content"], *calls(turn)]).strip("\n")
        for turn in map(with_inline_reasoning, messages)
    )
