"""Finds the records in JSON that wraps them: exports such as `{"data": [...]}`, objects by id, and pandas' layouts."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from corpusmill.sources.record import Record, Role, Row, Wanted, name_cells
from corpusmill.sources.streams import DAMAGE

_WRAPPERS = ("data", "rows", "records", "items", "documents", "docs", "results", "articles", "examples", "questions")


def unwrap(rows: Iterator[Row], wanted: Wanted, is_whole_file: bool) -> Iterator[Row]:
    """A file's only value is searched throughout. Where there are many, each is a record or a page of records."""
    head: list[Row] = []
    try:
        for row in rows:
            head.append(row)
            if len(head) == 2:
                break
    except DAMAGE:
        yield from head
        raise
    if is_whole_file and len(head) == 1 and not isinstance(head[0], Record):
        try:
            found = _records_in(head[0][1], wanted)
        except RecursionError:
            found = []
        yield from enumerate(found, 1) if found else head
    else:
        yield from chain(head, rows) if wanted.every_field else _without_pages(chain(head, rows), wanted)


def _without_pages(rows: Iterator[Row], wanted: Wanted) -> Iterator[Row]:
    main = None  # remembered, so that an ordinary record costs one lookup
    for row in rows:
        value = None if isinstance(row, Record) else row[1]
        if isinstance(value, dict):
            if main in value or (main := next((name for name in value if wanted.role_of(name) == Role.MAIN), None)):
                yield row
                continue
            lists = [part for name, part in value.items() if name.lower() in _WRAPPERS]
        else:
            lists = [value]
        pages = [part for part in lists if _is_list_of_records(part, wanted)]
        yield from ((row[0], record) for record in chain(*pages)) if pages else [row]


def _records_in(value: Any, wanted: Wanted, is_expected: bool = True) -> list[Any]:
    """Records are expected at the top of a file and under a wrapper's name. Elsewhere, bare strings are not records."""
    if not isinstance(value, dict):
        return value if _is_list_of_records(value, wanted) else []
    if table := _as_table(value, wanted):
        return table

    # A list under the main field's own name is that field: the parts of a text, or the turns of a conversation.
    wrappers = [name for name in value if name.lower() in _WRAPPERS]
    others = [name for name in value if name not in wrappers and not wanted.role_of(name)]
    held = {name: found for name in wrappers if (found := _records_in(value[name], wanted))}
    role = _best_role(value, wanted)
    if held or not role:
        held |= {name: found for name in others if (found := _records_in(value[name], wanted, False))}
    if held or role < Role.FALLBACK:  # these lack the main field, and are counted as such
        for name in wrappers:
            if isinstance(part := value[name], list) and part and (wanted.every_field or isinstance(part[0], dict)):
                held.setdefault(name, part)
    if not held:
        if wanted.every_field and is_expected and not role:
            return _unnamed_items(value)
        return [value] if role >= Role.FALLBACK else []
    if all(isinstance(part, dict) for part in value.values()) and 2 * len(held) > len(value):  # records by their ids
        held = {name: [part] for name, part in value.items()} | held

    records = [record for name in value for record in held.get(name, ())]
    rest = {name: part for name, part in value.items() if name not in held}
    if _best_role(rest, wanted) == Role.MAIN:
        return [rest, *records]
    first = {"text": records[0]} if isinstance(records[0], str) else records[0]
    if wanted.every_field and isinstance(first, dict):  # the rest may be the passage that they ask about
        return [first | {name: part for name, part in rest.items() if name not in first}, *records[1:]]
    return records


def _unnamed_items(value: dict[str, Any]) -> list[Any]:
    """The items of an object with no known key: objects or texts by their ids, or lists of texts."""
    parts = list(value.values())
    if all(isinstance(part, list) for part in parts):
        return list(chain(*parts))
    is_by_id = all(isinstance(part, dict) for part in parts) or all(name[-1:].isdigit() for name in value)
    return parts if is_by_id else []


def _as_table(value: dict[str, Any], wanted: Wanted) -> list[Any]:
    """The rows of pandas' `split` and `columns` layouts, and of an object with a list for each column."""
    names, rows, parts = value.get("columns"), value.get("data"), list(value.values())
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [name_cells(row, names) for row in rows]
    if len(parts) > 1 and all(isinstance(part, list) and len(part) == len(parts[0]) > 1 for part in parts):
        is_table = any(wanted.role_of(name) == Role.MAIN and isinstance(value[name][0], str) for name in value)
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)] if is_table else []
    if parts and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        labels = parts[0]
        if _best_role(value, wanted) or _best_role(labels, wanted):
            is_table = not _best_role(labels, wanted)
        else:  # rows are usually numbered, and outnumber the columns
            is_table = (all(map(str.isdigit, labels)), len(labels)) > (all(map(str.isdigit, value)), len(value))
            is_table = is_table and not any(name.lower() in _WRAPPERS for name in value)
            is_table = is_table and not _is_list_of_records(list(labels.values()), wanted, by_name=True)
        return [{name: part[label] for name, part in value.items()} for label in labels] if is_table else []
    return []


def _is_list_of_records(value: Any, wanted: Wanted, by_name: bool = False) -> bool:
    if not isinstance(value, list):
        return False
    objects = (part for part in value if isinstance(part, dict))
    return any((wanted.every_field and not by_name) or _best_role(part, wanted) >= Role.FALLBACK for part in objects)


def _best_role(value: dict[str, Any], wanted: Wanted) -> Role:
    return max(map(wanted.role_of, value), default=Role.NONE)
