"""Finds the parameters that name files."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, get_args

from pydantic import BaseModel

from corpusmill.config.base import Files

_UNMARKED = ("path", "pdf_converter")  # keys of a source, whose files are pinned separately


def file_references(value: object, key: str, marker: Files | None = None) -> Iterator[tuple[str, str, Files]]:
    """The dotted key, value and marker of each string in `value` that is declared with `Files`."""
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            yield from file_references(
                getattr(value, name), f"{key}.{name}", _marker(field.annotation, *field.metadata)
            )
    elif isinstance(value, dict | list | tuple):
        for place, item in (value if isinstance(value, dict) else dict(enumerate(value))).items():
            yield from file_references(item, f"{key}.{place}", marker)
    elif isinstance(value, str) and marker:
        yield key, value, marker


def _marker(*annotations: object) -> Files | None:
    found = (part if isinstance(part, Files) else _marker(*get_args(part)) for part in annotations)
    return next(filter(None, found), None)


def portable(value: Any) -> Any:
    """Plain values in which a file's absolute path is cut to its last part, since no output may hold one."""
    return _cut(value, "", {reference for _, reference, _ in file_references(value, "")})


def _cut(value: Any, key: str, references: set[str]) -> Any:
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json")
    if isinstance(value, dict):
        return {name: _cut(item, name, references) for name, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, "", references) for item in value]
    names_file = isinstance(value, str) and (value in references or key in _UNMARKED)
    return PurePath(value).name if names_file and PurePath(value).is_absolute() else value
