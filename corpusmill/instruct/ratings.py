"""Sheets on which people rate conversations, and reading them back from whatever a spreadsheet saved."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.tables.conversations import GRADED, RATED, RATINGS
from corpusmill.instruct.turns import from_frame, transcript
from corpusmill.sources.kinds import kind_of
from corpusmill.sources.record import Role, Wanted
from corpusmill.sources.rows import read_rows, refuse_faults, unpacked

# A rating is for one wording. The slash also keeps a spreadsheet from reading the id as a number.
TAG = pl.format("{}/{}", "id", pl.col("text_hash") % 1_000_000).alias("tag")

_RATING = re.compile(r"([1-5])(?:[.,]0+)?")
_CELL = 32_000  # characters; a spreadsheet's cell holds few more


def make_sheet(sample: pl.DataFrame) -> bytes:
    """`sample` has `tag` and CONVERSATIONS. Each text opens with a role, so no cell can be taken for a formula."""
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["id", "conversation", *(f"{name} (1-5)" for name in RATED), "comment"])
    for tag, conversation in zip(sample["tag"], from_frame(sample), strict=True):
        text = transcript(conversation["messages"])
        writer.writerow([tag, text if len(text) <= _CELL else f"{text[:_CELL]} [...]", *[""] * (len(RATED) + 1)])
    return sheet.getvalue().encode("utf-8-sig")  # Excel needs the mark to show Chinese


def read_ratings(files: Sequence[HashedFile], documents: pl.DataFrame, key: str) -> tuple[pl.DataFrame, int]:
    """Return the RATINGS table, and how many ratings are for conversations that have since changed or gone."""
    try:
        rows = [row for file in unpacked(files) for row in _rated(file)]
    except BuildError as error:
        raise BuildError(f"{key}: {error}") from None
    given = pl.DataFrame(rows, {"tag": pl.String, **dict.fromkeys(GRADED, pl.Int64)}, orient="row")
    current = given.join(documents.select("row", TAG), on="tag")
    means = current.group_by("row").agg(pl.mean(*GRADED)).sort("row")
    return means.cast(RATINGS.schema), given.height - current.height


def _rated(file: HashedFile) -> Iterator[tuple[Any, ...]]:
    # Only ids and digits are read, and they are the same in any encoding that a spreadsheet may have saved in.
    rows = read_rows(file, Wanted(_role_of, "iso-8859-2"))
    columns: set[str] = set()
    for line, row in refuse_faults(file.name, rows) if kind_of(file.name) == "csv" else ():
        cells = {_bare(name): cell.strip() for name, cell in row.items()}
        columns.update(cells)
        if "id" in cells and any(written := [cells.get(name, "") for name in GRADED]):
            yield _checked(f"{file.name}, line {line}", cells["id"].lower(), written)
    if not (columns >= {"id", *RATED} or columns >= {"id", "overall"}):
        raise BuildError(
            f"{file.name} is not a CSV file with the columns id, {', '.join(RATED)}. Save the sheet as CSV."
        )


def _bare(name: str) -> str:
    return name.lower().partition("(")[0].strip()


def _role_of(name: str) -> Role:
    return Role.MAIN if _bare(name) == "id" else Role.KNOWN if _bare(name) in GRADED else Role.NONE


def _checked(place: str, tag: str, written: list[str]) -> tuple[Any, ...]:
    if not re.fullmatch(r"[\da-f]{20}/\d+", tag):
        raise BuildError(f"{place}: {tag[:40]!r} is not an id that `corpusmill rate` wrote. Put it back.")
    for name, cell in zip(GRADED, written, strict=True):
        if cell and not _RATING.fullmatch(cell):
            raise BuildError(f"{place}: {name} is {cell[:40]!r}. Write a whole number from 1 to 5, or nothing.")
    return tag, *(int(cell[0]) if cell else None for cell in written)
