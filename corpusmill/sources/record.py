"""What a reader is given and what it yields.

A built-in reader is a module with `read(file, span, reading)`, which yields a `Record` for every record, readable or
not. If its files can be large, it also has `split(file, reading)`, which cuts one into spans that can be read
independently. If a document takes several files, it has `gather(files)`, which puts them in a `Bundle`. For a reader
outside this package, see docs/extending.md.
"""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, Self

from corpusmill.config.sources import Extract, Layout
from corpusmill.core.shards import HashedFile
from corpusmill.plugins import Plugin

SPAN_BYTES = 16 << 20  # of a file, for one task
MAX_DOCUMENT_BYTES = 64 << 20  # the longest novels have about 10 MB


@dataclass(frozen=True)
class Reading:
    layout: Layout
    extract: Extract
    programs: str | None = None  # a hash of the installed programs that shape the result
    scratch: Path | None = field(default=None, compare=False)  # for unpacking; by default the system's temporary folder
    plugin: Plugin | None = None  # the reader that `layout.kind` names, if that is not built in
    takedowns: tuple[HashedFile, ...] = ()  # the files of the takedown list
    source: str = ""  # its name, where that list needs the ids of its records


@dataclass(frozen=True)
class Bundle(HashedFile):
    """A file with the others that its document depends on, or with the reason why it is not a document."""

    others: tuple[HashedFile, ...] = ()
    error: str | None = None

    @classmethod
    def of(cls, file: HashedFile, *others: HashedFile, error: str | None = None) -> Self:
        return cls(file.name, file.size, file.digest, file.path, others, error)


class Span(NamedTuple):
    """The records from `start` up to `end`, in a unit that the reader chooses. `before` counts those that precede."""

    start: int
    end: int
    before: int = 0


class Record(NamedTuple):
    """Fields are as in `tables.records`."""

    position: int
    text: str = ""
    error: str | None = None
    own_id: str | None = None
    raw: bytes | None = None  # what the text was extracted from, so that ids do not depend on the extractor
    url: str | None = None
    date: datetime.datetime | None = None  # in UTC, with no zone
    published: datetime.date | None = None
    canonical_url: str | None = None
    title: str | None = None
    licence: str | None = None
    snapshot: bool = False
    metadata: dict[str, Any] | None = None
    file: str | None = None  # for a member of an archive
    omitted: int = 0  # sentences or blocks left out because part of them could not be written; see core/text/holes.py


class Role(IntEnum):
    """How a field is used, judged by its name."""

    NONE = 0
    KNOWN = 1  # such as an id or an answer
    FALLBACK = 2  # it serves as the main field in a record that has none
    MAIN = 3  # a document's text, an item's question or a conversation's prompt


class Wanted(NamedTuple):
    """The fields that the caller wants. With them, a table reader tells a header from a title, and finds records."""

    role_of: Callable[[str], Role]
    encoding: str | None = None
    header_row: int | None = None
    is_named: bool = False  # the user has named the main field
    every_field: bool = False  # all text is used, so a record needs no known name and a table needs no header


def name_cells(cells: Sequence[Any], header: Sequence[Any] = ()) -> dict[str, Any]:
    """A column with no name, or with the name of an earlier one, is called `column1`, `column2` and so on."""
    row: dict[str, Any] = {}
    for place, cell in enumerate(cells):
        name = str(header[place]).strip() if place < len(header) else ""
        row[name if name and name not in row else f"column{place + 1}"] = cell
    return row


# What a reader of tables yields: a position with its value, or a record that already failed.
Row = tuple[int, Any] | Record
