"""From a row of named fields, as in JSONL, CSV and Parquet, to a record."""

import datetime
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from dateutil import parser
from pydantic import TypeAdapter

from corpusmill.config.licences import find_spdx, spdx_id
from corpusmill.config.sources import Layout
from corpusmill.core.errors import BuildError
from corpusmill.sources.record import Record, Role, Row, Span, Wanted

_USUAL = {
    "text": ("text", "content", "raw_content", "contents", "body", "markdown", "正文", "内容"),
    "id": ("id", "doc_id", "uuid"),
    "url": ("url", "metadata.url", "meta.url"),
    "date": ("date", "timestamp", "date_download", "created"),
    "title": ("title", "标题"),
    "licence": ("license", "licence", "metadata.license", "meta.license"),
}
_LAST_RESORTS = ("document", "article", "code")  # beside a usual name of text, these hold a label or a status
_PART_TEXTS = (*_USUAL["text"], "value")
_ROWS_TO_FIND_TEXT = 1000
_DATES = TypeAdapter(datetime.datetime)

Paths = dict[str, list[list[str]]]


def find_fields(names: Iterable[str], layout: Layout) -> Paths:
    """For each role, then each metadata field, the paths of keys that may hold it.

    Letter case and spaces around a name do not matter.
    """
    names = list(names)
    actual = {name.strip().lower(): name for name in names} | {name: name for name in names}

    def paths(choices: Iterable[str]) -> list[list[str]]:
        ways = [way for name in choices for way in ([[name], name.split(".")] if "." in name else [[name]])]
        return [[key, *rest] for first, *rest in ways if (key := actual.get(first, actual.get(first.lower())))]

    named = {role: getattr(layout, f"{role}_field") for role in _USUAL}
    roles = {role: paths([named[role]] if named[role] else usual) for role, usual in _USUAL.items()}
    roles["text"] = roles["text"] or paths(() if layout.text_field else _LAST_RESORTS)
    return roles | {f"metadata.{name}": paths([name]) for name in layout.metadata}


@lru_cache(16)
def wanted_by(layout: Layout) -> Wanted:
    named = [*layout.metadata, *(getattr(layout, f"{role}_field") for role in _USUAL)]
    nested = {part.lower() for name in filter(None, named) for part in name.split(".")}

    @lru_cache(1024)
    def role_of(name: str) -> Role:
        name = name.strip().lower()
        fields = find_fields([name], layout)
        if fields["text"]:
            return Role.FALLBACK if name in _LAST_RESORTS and not layout.text_field else Role.MAIN
        return Role.KNOWN if name in nested or any(fields[role] == [[name]] for role in _USUAL) else Role.NONE

    return Wanted(role_of, layout.encoding, layout.header_row, bool(layout.text_field))


def to_records(rows: Iterable[Row], file: str, span: Span | None, layout: Layout) -> Iterator[Record]:
    """A row without the text field is one bad record, but a file whose rows all lack it is a mistake in the config."""
    fields_of = lru_cache(64)(lambda names: list(find_fields(names, layout).values()))
    lacking: dict[str, Any] = {}
    rows_lacking, found = 0, bool(span and span.before)  # only the first span checks for the text field
    for item in rows:
        if isinstance(item, Record):
            yield item
            continue
        position, row = item
        if not isinstance(row, dict):
            yield Record(position, error="not_an_object")
            continue
        paths = fields_of(tuple(row))
        text, own_id, url, date, title, licence, *chosen = [_first(row, ways) if ways else None for ways in paths]
        found = found or (text is None and any(len(path) == 1 for path in paths[0]))
        if not isinstance(text, str):
            try:
                text = _joined(text, "\n")
            except RecursionError:
                text = None
        found = found or text is not None
        if not found:
            lacking, rows_lacking = row, rows_lacking + 1
            if rows_lacking == _ROWS_TO_FIND_TEXT:
                break
        try:
            record = Record(
                position,
                text or "",
                "no_text_field" if text is None else None,
                None if own_id in (None, "") else str(own_id).strip().removesuffix(".0"),  # as pandas saves 12
                url=(url and _joined(url, " ", strip=True)) or None,
                date=parse_date(date),
                title=(title and _joined(title, " ", strip=True)) or None,
                licence=_licence(licence, text or ""),
                metadata=dict(zip(layout.metadata, chosen, strict=True)) if chosen else None,
            )
        except RecursionError:  # from spelling out an id or a date that nests a thousand deep
            record = Record(position, error="invalid_json")
        yield record
    if rows_lacking and not found:
        raise missing_text(file, layout, _dotted(lacking))


def missing_text(file: str, layout: Layout, names: Iterable[str]) -> BuildError:
    listed = ", ".join(names)[:1000].encode(errors="replace").decode()
    return BuildError(
        f"{file} has no field '{layout.text_field or 'text'}' that holds text. Its fields are: {listed}. "
        "Name the right one as the source's `text_field` (--text-field), or `exclude` the file."
    )


def _dotted(row: dict[str, Any]) -> Iterator[str]:
    for name, value in row.items():
        inner = value[0] if isinstance(value, list) and value else value
        yield from (f"{name}.{key}" for key in inner) if isinstance(inner, dict) and inner else [name]


def _first(row: dict[str, Any], paths: list[list[str]]) -> Any:
    """A path that meets a list goes on into each of its items."""
    for path in paths:
        value: Any = row
        for key in path:
            if isinstance(value, dict):
                value = value.get(key)
            elif isinstance(value, list):
                value = [item.get(key) for item in value if isinstance(item, dict)]
            else:
                value = None
        if value is not None:
            return value
    return None


def _joined(value: object, separator: str, *, strip: bool = False) -> str | None:
    if isinstance(value, str):
        return value.strip() if strip else value
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            return value.decode()
    if not isinstance(value, list):
        return None
    parts = [_text_of_part(part, separator) for part in value if part is not None]
    texts = [part for part in parts if part is not None]
    return separator.join(texts) if texts and len(texts) == len(parts) - sum(map(_is_media, value)) else None


def _text_of_part(part: object, separator: str) -> str | None:
    """The text of a list's item: a string, number, list, or an object such as `{"type": "text", "text": ...}`."""
    if isinstance(part, dict):
        part = None if _is_media(part) else next((part[key] for key in _PART_TEXTS if part.get(key) is not None), None)
    return str(part) if isinstance(part, int | float) else "" if part == [] else _joined(part, separator)


def _is_media(part: object) -> bool:
    return isinstance(part, dict) and any(kind in str(part.get("type")) for kind in ("image", "audio", "video"))


_spdx_id = lru_cache(256)(spdx_id)


def _licence(field: object, text: str) -> str | None:
    if written := field and _joined(field, " AND "):
        return _spdx_id(str(written))
    return find_spdx(text) if text.find("SPDX", 0, 512) >= 0 else None


def parse_date(value: object) -> datetime.datetime | None:
    """In UTC. A date that could be read two ways, such as 01/02/2024, or that lacks a part, gives None."""
    if value is None or value == "":
        return None
    with suppress(ValueError, OverflowError):
        try:
            date = _DATES.validate_python(value)
            if date.year == 1970:  # a bare number such as 20240131, taken for seconds
                raise ValueError
        except ValueError:
            # By default, dateutil knows a name such as CET only if that is the machine's own time zone.
            parse = partial(parser.parse, str(value)[:80], tzinfos=lambda _, offset: offset)
            date = parse(default=datetime.datetime(2000, 1, 1))
            if date != parse(default=datetime.datetime(2004, 3, 3), dayfirst=not str(value)[:4].isdigit()):
                return None
        return date.astimezone(datetime.UTC).replace(tzinfo=None) if date.tzinfo else date
    return None
