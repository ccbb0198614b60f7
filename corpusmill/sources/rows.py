"""The rows of JSON, CSV, Parquet and Arrow files, for callers that need fields and not documents.

Documents come from the same `rows` function of each reader, so all kinds of input follow the same rules.
"""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.sources import unpacking
from corpusmill.sources.faults import ADVICE
from corpusmill.sources.kinds import identify
from corpusmill.sources.readers import csv, jsonl
from corpusmill.sources.record import Record, Row, Wanted
from corpusmill.sources.streams import DAMAGE, reason_for_damage


def unpacked(files: Iterable[HashedFile]) -> Iterator[HashedFile]:
    """The files, with each archive replaced by its members. Read one before asking for the next."""
    for file in files:
        if not getattr(file, "error", None) and identify(file) == "archive":
            with tempfile.TemporaryDirectory() as folder:
                yield from unpacking.all_members(file, Path(folder))
        else:
            yield file


def read_rows(file: HashedFile, wanted: Wanted) -> Iterator[Row]:
    """What cannot be read is a `Record` with the reason, and so is a file that is not a table."""
    error = getattr(file, "error", None)
    try:
        kind = None if error else identify(file)
        if kind in ("jsonl", "csv"):
            yield from (jsonl if kind == "jsonl" else csv).rows(file, wanted)
        elif kind in ("arrow", "parquet"):
            from corpusmill.sources.readers import arrow, parquet

            yield from (arrow if kind == "arrow" else parquet).rows(file)
        else:
            yield Record(0, error=error or "not_a_table", own_id=file.digest)
    except DAMAGE as damage:
        yield Record(0, error=reason_for_damage(damage), own_id=file.digest)


def refuse_faults(file: str, rows: Iterable[Row]) -> Iterator[tuple[int, Any]]:
    """Raises at the first unreadable row, for input that must be read in full."""
    for row in rows:
        if isinstance(row, Record):
            place = f"{file}, line {row.position}" if row.position else file
            advice = f" ({ADVICE[row.error]})" if row.error in ADVICE else ""
            raise BuildError(f"{place}: {row.error}{advice}.")
        yield row
