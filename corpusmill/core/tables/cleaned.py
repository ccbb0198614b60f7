"""The cleaned text, with counts of its edits and redactions."""

import polars as pl

from corpusmill.core.tables.contract import TEXT, Column, Table

TEXTS = Table(
    "texts",
    {
        "text": TEXT,  # empty for a record that could not be read
        # Redacted, but before `clean.lines`; as text/elision.py stores it.
        "unedited": Column(pl.Binary, nullable=True),
        # Redacted, but before `clean.menus`; also elided against `text`. Null where that step removed nothing.
        "whole_page": Column(pl.Binary, nullable=True),
    },
)

# The columns that count edits, and what each counts.
EDIT_COUNTS = {
    "mojibake_lines": "lines of mojibake repaired",
    "unicode_normalised": "changed by Unicode normalisation",
    "control_characters": "control characters removed",
    "white_space_bytes": "bytes of white space removed",
    "boilerplate_lines": "lines of boilerplate removed",
    "custom_edits": "changes by `clean.custom`",
    "menu_lines": "lines of menus and footers removed",
    "citations": "citation marks removed",
    "removed_lines": "lines removed by `clean.lines`",
}

EDITS = Table(
    "edits",
    {
        "bytes": Column(pl.Int64, least=0),  # of the cleaned text
        "text_hash": Column(pl.UInt64),  # of the same bytes
        "title": Column(pl.String, nullable=True),
        **{name: Column(pl.Int32, least=0) for name in EDIT_COUNTS},
    },
    more_columns=Column(pl.Float64, nullable=True),  # those of the user's cleaners
)


KINDS = ("email", "phone", "ip", "card", "iban", "resident_id", "ssn", "api_key", "private_key")
COUNTS = tuple(f"redacted_{kind}" for kind in KINDS)

REDACTIONS = Table(
    "redactions",
    {name: Column(pl.UInt32) for name in ("redactions", *COUNTS)},
    invariants={"the kinds add up": pl.sum_horizontal(COUNTS) == pl.col("redactions")},
)
