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
_VAGUE_KEYS = ("number", "no", "num", "value", "home", "work", "main", "primary")  # the key above says what they are
_MIN_NUMBER = 1_000_000  # phone and card numbers are at least this long

Edit = Callable[[str, str | int], str]  # from a key and its value to the new value


def redact_values(values: Sequence[Any], settings: Redact) -> tuple[list[Any], list[int]]:
    """The values with placeholders, and how many each has. Their strings are text, such as a conversation's turns."""
    from corpusmill.prepare.privacy.redaction import redact

    def label(key: str, _: object) -> str:
        return f"{key.replace('_', ' ')}: " if key not in ("", "content") else ""

    def replace(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        redacted, found = redact(texts, settings)
        return redacted, found["redactions"]

    return replace_leaves(values, label, replace)


def replace_leaves(
    values: Sequence[Any], label: Edit, replace: Callable[[pl.Series], tuple[pl.Series, pl.Series]]
) -> tuple[list[Any], list[int]]:
    """`replace` gets every key, string and long number at once, and returns them with a count of the changes to each.

    A value is read after the `label` of its key, since `phone` before a number is what makes it one.
    """
    texts: list[str] = []
    owners: list[int] = []

    def collect(key: str, leaf: str | int) -> str:
        texts.append(f"{label(key, leaf)}{leaf}")
        return str(leaf)

    for owner, value in enumerate(values):
        _edited(value, collect)
        owners += [owner] * (len(texts) - len(owners))
    redacted, found = replace(pl.Series(texts, dtype=pl.String))
    counts, changes = [0] * len(values), {}
    for index in (found > 0).arg_true():
        counts[owners[index]] += found[index]
        changes[texts[index]] = redacted[index]

    def change(key: str, leaf: str | int) -> str:
        before = label(key, leaf)
        return str(changes.get(f"{before}{leaf}", f"{before}{leaf}")).removeprefix(before)

    return [_edited(value, change) if count else value for value, count in zip(values, counts, strict=True)], counts


def _edited(value: Any, edit: Edit, key: str = "") -> Any:
    if isinstance(value, dict):
        edited: dict[str, Any] = {}
        for name, part in value.items():
            is_plain = _PLAIN_KEY.fullmatch(name)
            new = name if is_plain else edit("", name)
            if new != name and (new in edited or new in value):  # two keys with one placeholder keep both values
                new = f"{new} #{len(edited) + 1}"
            words = name if is_plain else re.sub(r"[\W\d]+", "_", name[-40:]).strip("_")
            edited[new] = _edited(part, edit, f"{key}_{words}" if key and words.lower() in _VAGUE_KEYS else words)
        return edited
    if isinstance(value, list):
        return [_edited(part, edit, key) for part in value]
    if isinstance(value, int | float) and value >= _MIN_NUMBER and value % 1 == 0:  # pandas saves 12 as 12.0
        return value if (text := edit(key, int(value))) == str(int(value)) else text
    if not isinstance(value, str):
        return value
    if value.startswith(("{", "[")):
        with suppress(ValueError):
            if is_shallow(inner := orjson.loads(value)):
                return value if (own := _edited(inner, edit, key)) == inner else json.dumps(own, ensure_ascii=False)
    return edit(key, value)


def is_shallow(value: Any, levels: int = 50) -> bool:
    """Whether a value can be walked through without running out of stack."""
    if not isinstance(value, dict | list):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(is_shallow(part, levels - 1) for part in parts)
