"""The rows of table files, for those who want fields and not documents."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corpusmill.build.shards import Pinned
from corpusmill.errors import BuildError
from corpusmill.sources import csv, jsonl, unpacking
from corpusmill.sources.kinds import TABLES, identify
from corpusmill.sources.record import Record, Row
from corpusmill.sources.streams import DAMAGE


def read_tables(file: Pinned, encoding: str | None = None) -> Iterator[tuple[str, Iterator[tuple[int, Any]]]]:
    """The name and rows of the file, or of each table in an archive. Read one's rows before asking for the next.

    A row is its line with a dict, or in CSV with a list of cells. Other files are skipped. Any fault raises.
    """
    if error := getattr(file, "error", None):
        raise BuildError(f"{file.name} cannot be read: {error}.")
    kind = identify(file)
    if kind == "archive":
        with tempfile.TemporaryDirectory() as folder:
            for member in unpacking.members(file, Path(folder)):
                yield from read_tables(member, encoding)
    elif kind in TABLES:
        yield file.name, _sound_rows(file, kind, encoding)


def _sound_rows(file: Pinned, kind: str | None, encoding: str | None) -> Iterator[tuple[int, Any]]:
    try:
        for row in _rows(file, kind, encoding):
            if isinstance(row, Record):
                raise BuildError(f"{file.name}, line {row.position}: {row.error}. Mend it, or name its `encoding`.")
            yield row
    except DAMAGE as error:
        raise BuildError(f"{file.name} is damaged: {error}") from None


def _rows(file: Pinned, kind: str | None, encoding: str | None) -> Iterator[Row]:
    if kind in ("jsonl", "csv"):
        return jsonl.rows(file, encoding) if kind == "jsonl" else csv.rows(file, encoding)
    from corpusmill.sources import arrow, parquet

    return arrow.rows(file) if kind == "arrow" else parquet.rows(file)
