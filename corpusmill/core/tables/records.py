"""What was read: the records of each source, and the catalog that gives them their ids."""

from collections.abc import Iterable

import polars as pl

from corpusmill.core.tables.contract import NAME, Column, Table, raw

_ORIGIN = {
    "file": Column(pl.String),  # relative to the source's folder; `a.zip/b.txt` for a member of an archive
    "position": Column(pl.Int64, least=0),  # the line or row from 1, or a WARC record's byte offset; 0 for a whole file
    "url": Column(pl.String, nullable=True),
    "date": Column(pl.Datetime("ms"), nullable=True),  # UTC; in a crawl, when the page was fetched
    "published": Column(pl.Date, nullable=True),  # as the page states
    "canonical_url": Column(pl.String, nullable=True),  # as the page states
    "licence": Column(pl.String, nullable=True),  # the document's own, as an SPDX identifier
    "snapshot": Column(pl.Boolean),  # a crawled page, which a later fetch of its URL replaces
    "error": Column(pl.String, nullable=True),  # why there is no text, as a short name such as `invalid_json`
    "raw_bytes": Column(pl.Int64, least=0),  # of the text as extracted
    "omitted": Column(pl.Int32, least=0),  # sentences or blocks that the reader left out; 0.2.0 lacks this column
    "metadata": Column(pl.String, nullable=True, holds="json"),  # the source's `metadata` fields, or its reader's
}

TAKEN_DOWN = "takedown"  # the `error` of a record that takedowns/ lists

RECORDS = Table(
    "records",
    raw(
        {
            "key": Column(pl.UInt64),  # hash of the record's own id, else of its URL, else of its raw text
            "raw_hash": Column(pl.UInt64),
            "file_digest": Column(pl.String),  # hash of the name and content of the file or archive that was read
            **_ORIGIN,
            "title": Column(pl.String, nullable=True),
            "text": Column(pl.String),  # not redacted; empty where there is an error
        }
    ),
    per_document=False,  # each source publishes its own part
    invariants={"text or an error": (pl.col("text") == "") == pl.col("error").is_not_null()},
)

# The parts of one large file, each read by its own task.
SPANS = Table(
    "spans",
    raw({"file": Column(pl.String), **{name: Column(pl.Int64, least=0) for name in ("start", "end", "before")}}),
    per_document=False,
    invariants={"not empty": pl.col("start") < pl.col("end")},
)

# The narrow columns of all sources' records, from which the catalog is built.
ORIGINS = Table("origins", raw({"source": NAME, "key": Column(pl.UInt64), "raw_hash": Column(pl.UInt64), **_ORIGIN}))

CATALOG = Table(
    "catalog",
    {"id": Column(pl.String, unique=True, holds="name"), "source": NAME, **_ORIGIN}
    | {"url": Column(pl.String, nullable=True, holds="redacted")},  # while URL_KEYS is made
)
PLUGIN_COLUMNS = ("id", "source", "url", "date", "metadata")  # what a batched plugin sees of the catalog

# What block lists would match a URL by, as it was read. Null where redaction left the URL as it is.
URL_KEYS = Table("url_keys", {"url_keys": Column(pl.List(pl.UInt64), nullable=True)})


def metadata_field(name: str) -> pl.Expr:
    """One field of the `metadata` column as text, or null for a document that lacks it."""
    return pl.col("metadata").str.json_path_match(f"$['{name}']")


def field_among(field: pl.Expr, values: Iterable[object]) -> pl.Expr:
    """Whether a field, or any item of a list in it, is one of these values in any letter case."""
    listed = field.str.extract_all(r'"[^"]*"|[^\[\],"]+').list.eval(pl.element().str.strip_chars('"'))
    items = pl.when(field.str.starts_with("[")).then(listed).otherwise(pl.concat_list(field))
    return items.list.eval(pl.element().str.to_lowercase().is_in([str(one).lower() for one in values])).list.any()


def part_of_id(column: str, parts: int) -> pl.Expr:
    """Divides a column of ids evenly. Polars' own hash may differ from one worker's processor to another's."""
    return pl.col(column).str.head(8).str.to_integer(base=16) % parts
