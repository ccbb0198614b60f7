"""Text as Parquet, for `datasets` and for trainers that tokenise as they go."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from corpusmill.packing.formats.base import TextFormat


def _write(batches: Iterator[pl.DataFrame], path: Path) -> None:
    tables = (batch.to_arrow(compat_level=pl.CompatLevel.oldest()) for batch in batches)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, compression="zstd", write_statistics=False) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


FORMAT = TextFormat(".parquet", _write, pl.scan_parquet)
