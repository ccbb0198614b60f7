"""Cleans one shard of records."""

import polars as pl

from corpusmill.config.base import Profile


def clean(records: pl.DataFrame, profile: Profile) -> tuple[pl.DataFrame, pl.DataFrame]:
    texts = records.select(pl.col("text").str.replace_all("\r\n", "\n", literal=True))
    return texts, texts.select(bytes=pl.col("text").str.len_bytes().cast(pl.Int64))
