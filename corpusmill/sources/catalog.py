"""Gives every record its id."""

import polars as pl
from xxhash import xxh3_128_hexdigest

from corpusmill.tables.records import CATALOG, RECORDS

CATALOG_INPUT = tuple(name for name in RECORDS.columns if name not in ("file_digest", "title", "text"))


def make_catalog(source: str, records: pl.DataFrame) -> pl.DataFrame:
    """An id hashes the source's name and the record's key.

    Records that share a key add their raw text, and those that share that too add a count. So no id depends on a file's
    name or a line's number, except among records with the same key and text.
    """
    order = pl.int_range(pl.len()).sort_by("date", "url", "licence", "metadata", "error", maintain_order=True)
    count = order.arg_sort().over("key", "raw_hash")
    name = pl.concat_str(
        pl.lit(source),
        "key",
        pl.when(pl.col("key").is_duplicated() & (pl.col("key") != pl.col("raw_hash"))).then("raw_hash"),
        pl.when(pl.col("count") > 0).then("count"),
        separator=" ",
        ignore_nulls=True,
    )
    records = records.with_columns(count=count if records["key"].is_duplicated().any() else 0)
    # 80 bits: among ten billion records, the chance of any collision is 1 in 24,000.
    ids = [xxh3_128_hexdigest(value)[:20] for value in records.select(name.cast(pl.Binary)).to_series()]
    return records.with_columns(id=pl.Series(ids, dtype=pl.String), source=pl.lit(source)).select(list(CATALOG.columns))
