"""Redacts nested values. JSON inside a text, as in a tool's result, is redacted value by value and stays valid."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import orjson
import polars as pl

from corpusmill.config.redact import Redact

_PLAIN_KEY = re.compile(r"[^\W\d]{1,40}")
_LEAST_NUMBER = 1_000_000  # no shorter one is a phone or card number

Edit = Callable[[str, str], str]  # from a label and a text to the new text


def redact_values(values: Sequence[Any], settings: Redact) -> tuple[list[Any], list[int]]:
    """The values with placeholders, and how many each has."""
    from corpusmill.privacy.redaction import redact

    texts: list[str] = []
    owners: list[int] = []

    def collect(label: str, text: str) -> str:
        texts.append(label + text)
        return text

    for owner, value in enumerate(values):
        _edited(value, collect)
        owners += [owner] * (len(texts) - len(owners))
    redacted, found = redact(pl.Series(texts, dtype=pl.String), settings)
    counts, changes = [0] * len(values), {}
    for index in (found["redactions"] > 0).arg_true():
        counts[owners[index]] += found["redactions"][index]
        changes[texts[index]] = redacted[index]

    def replace(label: str, text: str) -> str:
        return str(changes.get(label + text, label + text)).removeprefix(label)

    return [_edited(value, replace) if count else value for value, count in zip(values, counts, strict=True)], counts


def _edited(value: Any, edit: Edit, label: str = "") -> Any:
    """A value is read after its key, since `phone` before a number is what makes it one."""
    if isinstance(value, dict):
        edited = {}
        for key, part in value.items():
            is_plain = _PLAIN_KEY.fullmatch(key)
            name = f"{key.replace('_', ' ')}: " if is_plain and key != "content" else ""
            edited[key if is_plain else edit("", key)] = _edited(part, edit, name)
        return edited
    if isinstance(value, list):
        return [_edited(part, edit, label) for part in value]
    if isinstance(value, int) and value >= _LEAST_NUMBER:
        return value if (text := edit(label, str(value))) == str(value) else text
    if not isinstance(value, str):
        return value
    if value.startswith(("{", "[")):
        with suppress(ValueError):
            if is_shallow(inner := orjson.loads(value)):
                return value if (new := _edited(inner, edit)) == inner else json.dumps(new, ensure_ascii=False)
    return edit(label, value)


def is_shallow(value: Any, levels: int = 50) -> bool:
    """Whether a value can be walked through without running out of stack."""
    if not isinstance(value, dict | list):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(is_shallow(part, levels - 1) for part in parts)
