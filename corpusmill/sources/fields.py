"""From a row of named fields, as in JSONL and Parquet, to a record."""

import datetime
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from dateutil import parser
from pydantic import TypeAdapter

from corpusmill.config.sources import Layout
from corpusmill.errors import BuildError
from corpusmill.sources.record import Record

_USUAL = {
    "text": ("text", "content", "raw_content", "contents", "body", "document", "markdown", "article", "code"),
    "id": ("id", "doc_id", "uuid"),
    "url": ("url", "metadata.url", "meta.url"),
    "date": ("date", "timestamp", "date_download", "created"),
    "title": ("title",),
    "licence": ("license", "licence"),
}
_ROWS_TO_FIND_TEXT = 1000
_DATES = TypeAdapter(datetime.datetime)

Paths = dict[str, list[list[str]]]


def find_fields(names: Iterable[str], layout: Layout) -> Paths:
    """For each role, the paths of keys that may hold it. Letter case and spaces around a name do not matter."""
    names = list(names)
    actual = {name.strip().lower(): name for name in names} | {name: name for name in names}
    paths: Paths = {}
    for role, usual in _USUAL.items():
        named = getattr(layout, f"{role}_field", None)
        choices = [[named], named.split(".")] if named else [name.split(".") for name in usual]
        paths[role] = [
            [key, *rest] for first, *rest in choices if (key := actual.get(first, actual.get(first.lower())))
        ]
    return paths


def to_records(rows: Iterable[tuple[int, Any] | Record], file: str, layout: Layout) -> Iterator[Record]:
    """`rows` are positions with their values, or records that already failed.

    A row without the text field is one bad record, but a file whose rows all lack it is a mistake in the config.
    """
    fields_of = lru_cache(64)(lambda names: find_fields(names, layout))
    lacking: list[str] = []
    rows_lacking, found = 0, False
    for item in rows:
        if isinstance(item, Record):
            yield item
            continue
        position, row = item
        if not isinstance(row, dict):
            yield Record(position, error="not_an_object")
            continue
        paths = fields_of(tuple(row))
        text, own_id, url, date, title, licence = (_first(row, choices) for choices in paths.values())
        found = found or isinstance(text, str) or (text is None and any(len(path) == 1 for path in paths["text"]))
        if not found:
            lacking, rows_lacking = list(row), rows_lacking + 1
            if rows_lacking == _ROWS_TO_FIND_TEXT:
                break
        yield Record(
            position,
            text if isinstance(text, str) else "",
            None if isinstance(text, str) else "no_text_field",
            None if own_id in (None, "") else str(own_id),
            url=_string(url),
            date=parse_date(date),
            title=_string(title),
            licence=_string(licence),
        )
    if rows_lacking and not found:
        raise missing_text(file, layout, lacking)


def missing_text(file: str, layout: Layout, names: Iterable[str]) -> BuildError:
    return BuildError(
        f"{file} has no field '{layout.text_field or 'text'}' that holds text. Its fields are: {', '.join(names)}. "
        "Name the right one as the source's `text_field`, or leave the file out of its `path`."
    )


def _first(row: dict[str, Any], paths: list[list[str]]) -> Any:
    for path in paths:
        value: Any = row
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def _string(value: object) -> str | None:
    return value if value and isinstance(value, str) else None


def parse_date(value: object) -> datetime.datetime | None:
    """In UTC. A date that could be read two ways, such as 01/02/2024, or that lacks a part, is no date."""
    if value is None:
        return None
    with suppress(ValueError, OverflowError):
        try:
            date = _DATES.validate_python(value)
            if date.year == 1970:  # a bare number such as 20240131, taken for seconds
                raise ValueError
        except ValueError:
            date = parser.parse(str(value)[:80], default=datetime.datetime(2000, 1, 1))
            dayfirst = not str(value)[:4].isdigit()
            if date != parser.parse(str(value)[:80], default=datetime.datetime(2004, 3, 3), dayfirst=dayfirst):
                return None
        return date.astimezone(datetime.UTC).replace(tzinfo=None) if date.tzinfo else date
    return None
