"""The sections `evals`, `overlap` and `decontaminate`: keeping benchmarks out of the dataset."""

from typing import Annotated, Literal

from pydantic import Field

from corpusmill.config.base import Count, Section
from corpusmill.config.sources import Encoding, HeaderRow, RecordFiles


class EvalSet(Section):
    """A benchmark to keep out of the dataset. `corpusmill add --kind eval` writes these."""

    path: Annotated[str, RecordFiles(download=True)]
    """A file, archive, folder, glob or URL, or `hf://datasets/OWNER/NAME[/FOLDER]`."""
    fields: Annotated[list[str], Field(min_length=1)] | None = None
    """The fields to match, the question first. Columns without a header are `column1`, `column2` and so on. Null
    finds the question and choices by their names, and matches every other field that holds text too."""
    encoding: Encoding = "utf-8"
    """The encoding of files that have no byte-order mark."""
    header_row: HeaderRow = None
    """The line of a CSV file that names its columns, or 0 if none does: they are then `column1`, `column2` and so on.
    Null finds it."""
    exclude: tuple[str, ...] = ()
    """Patterns of files that hold no items, such as `paper.pdf` or `train/*`. They also apply inside archives."""


class Overlap(Section):
    """What counts as a match with an evaluation set. Lengths are in words; five Chinese characters count as three."""

    ngram: Annotated[int, Field(ge=6, le=100)] = 13
    """The number of consecutive words that a document must share with an item."""
    min_words: Annotated[int, Field(ge=5, le=100)] = 8
    """The shortest question, alone or with its choices, that is matched whole. Shorter items are counted in the report,
    but not matched."""
    max_items: Annotated[int, Field(ge=1)] = 10
    """An n-gram that occurs in more of a set's items than this is treated as a template, and is not matched."""


class Decontaminate(Section):
    """What to do with a document that contains a benchmark item. If it only shares a quotation with an item, just that
    passage is removed."""

    action: Literal["drop", "cut"] | None = "drop"
    """`drop` drops the document. `cut` removes the item from a long document, and drops a short one. Null only reports
    the hits."""
    min_bytes: Count = 5000
    """With `cut`, documents shorter than this are dropped."""
    margin_bytes: Count = 200
    """Extra bytes to remove on each side of an item, since the answer is often there."""
    max_passages: Annotated[int, Field(ge=1)] = 10
    """A document with items in more places than this, or that would lose over half of its text, is dropped."""
