"""A record's values, from whatever form its file held them in."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

THOUGHTS = ("reasoning_content", "thinking", "reasoning")  # the keys of a turn, as in `transformers`
THOUGHT_COLUMNS = (*THOUGHTS, "thought", "reasoning_trace", "chain_of_thought", "complex_cot", "cot", "思考过程")

_REPR = re.compile(r"""\s*[\[{(]+(?:['"]|array\()""")
# NumPy leaves out the commas between items, and wraps an inner list in `array(..., dtype=...)`.
_ITEM = re.compile(
    r"""((?:'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\]})]))(\s++(?=['"{\[a]))?|array(?=\()|,\s*+dtype=[^)]{,20}"""
)


class Unreadable(Exception):
    """A record cannot be read as a conversation. The argument is the reason in its verdict."""


def lowered(record: Mapping[Any, Any]) -> dict[str, Any]:
    """Without a column that has no name, such as the index that pandas writes."""
    return {key: value for name, value in record.items() if value is not None and (key := str(name).strip().lower())}


def first_of(record: Mapping[str, Any], names: Iterable[str]) -> str | None:
    for name in names:  # a loop, since this is called twenty times for each record
        if (key := name.strip().lower()) in record:
            return key
    return None


def structured(value: Any) -> Any:
    """CSV files, and many others, hold lists and objects as text: in JSON, or as pandas saves them."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    with suppress(ValueError):
        return json.loads(value, strict=False)
    if _REPR.match(value):
        literal = _ITEM.sub(lambda item: (item[1] or "") + ("," if item[2] else ""), value.strip())
        with suppress(ValueError, SyntaxError, TypeError, MemoryError), warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(literal)))  # so that it holds only what JSON can
    return value


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "\n".join(value)
    if isinstance(value, list) and all(isinstance(part, dict) and "type" in part for part in value):
        texts = [part.get("text", part.get("value") if part["type"] == "text" else None) for part in value]
        if not all(isinstance(text, str) for text in texts):
            raise Unreadable("not_text")
        return "\n".join(texts)
    return "" if isinstance(value, float) and math.isnan(value) else json.dumps(value, ensure_ascii=False, default=str)
