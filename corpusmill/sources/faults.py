"""Tells the user which records of a source could not be read."""

import polars as pl

from corpusmill.errors import BuildError

_ADVICE = {
    "invalid_encoding": "if the files are not UTF-8, set the source's `encoding`",
    "too_large": "a document may have 64 MB",
    "unknown_format": "the source's `kind` overrides file endings",
}


def describe_faults(source: str, records: pl.LazyFrame) -> list[str]:
    """A line for each kind of fault, with its first place. Raises if the source has nothing else."""
    groups = records.group_by("error").agg(pl.len(), pl.first("file", "position")).sort("len", "error").collect()
    lines = [
        f"{source}: {count:,} of {groups['len'].sum():,} records gave no text: {error}, first in {file}"
        + (f" at {position}" if position else "")
        + (f" ({_ADVICE[error]})" if error in _ADVICE else "")
        for error, count, file, position in groups.drop_nulls("error").reverse().iter_rows()
    ]
    if not groups["error"].has_nulls():
        raise BuildError("\n  ".join([f"Source '{source}' holds no readable document.", *lines]))
    return lines
