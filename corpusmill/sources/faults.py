"""Tells the user which records of a source could not be read."""

import polars as pl

from corpusmill.config.sources import Layout
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.records import TAKEN_DOWN, metadata_field

ADVICE = {
    "broken_link": "the file that it points to is missing",
    "damaged_file": "it is cut short or malformed, and nothing after the damage was read",
    "expands_too_far": "it unpacks or nests past the limits in docs/limits.md; unpack a sound archive yourself",
    "hidden": "a name that starts with a dot is read only if `path` names it",
    "illegible_page": "Tesseract was unsure of it; name its language as the source's `ocr`",
    "invalid_encoding": "if the files are not UTF-8, set the source's `encoding`",
    "invalid_row": "it has an unclosed quote, or more cells than the header",
    "link": "links are not followed in an archive or a source tree, nor back to a folder above",
    "not_a_table": "only JSON, JSONL, CSV, TSV, Parquet and Arrow are read",
    "no_submission": "add the files of submissions too, or read each comment alone with `--kind jsonl`",
    "opted_out": "the page asks not to be trained on; `extract.drop_opted_out: false` keeps it",
    "page_too_large": "see docs/limits.md",
    "parser_crashed": "a library's native code crashed on it; please report the file",
    "scanned_page": "to read scans, install Tesseract: apt install tesseract-ocr",
    TAKEN_DOWN: "it is listed in takedowns/, or is a copy of one that is",
    "too_large": "a document may have 64 MB; a text file of many documents needs the source's `separator`",
    "unknown_compression": "unpack it first, with `7z x`",
    "unreadable": "check its permissions",
    "unknown_format": "the source's `kind` overrides file endings",
}


def describe_faults(source: str, *records: pl.LazyFrame) -> list[str]:
    """A line for each kind of fault, with its first place. Raises if the source has nothing else."""
    first = pl.first("file", "position")
    counts = pl.concat(scan.group_by("error").agg(pl.len().cast(pl.Int64), first).collect() for scan in records)
    groups = counts.group_by("error").agg(pl.sum("len"), first).sort("len", "error")
    lines = [
        f"{source}: {count:,} of {groups['len'].sum():,} records gave no text: {error}, first in {file}"
        + (f" at {position}" if position else "")
        + (f" ({ADVICE[error]})" if error in ADVICE else "")
        for error, count, file, position in groups.drop_nulls("error").reverse().iter_rows()
    ]
    if not (groups["error"].has_nulls() or TAKEN_DOWN in groups["error"]):
        raise BuildError("\n  ".join([f"Source '{source}' holds no readable document.", *lines]))
    return lines


def check_named_fields(source: str, layout: Layout, records: pl.LazyFrame) -> None:
    """A field that the config names and no record has is a typing error."""
    present = {role: pl.col(role).is_not_null() for role in ("url", "date", "title", "licence")}
    present["id"] = pl.col("key") != pl.col("raw_hash")
    wanted = {
        f"{role}_field: {name}": test for role, test in present.items() if (name := getattr(layout, f"{role}_field"))
    }
    wanted |= {f"metadata: {name}": metadata_field(name).is_not_null() for name in layout.metadata}
    for setting, test in wanted.items():
        may_have_it = (test & pl.col("error").is_null()) | (pl.col("error") == TAKEN_DOWN)
        if records.filter(may_have_it).select("position").head(1).collect().is_empty():
            raise BuildError(f"sources.{source}.{setting}: no record has a usable value in that field. Check its name.")
