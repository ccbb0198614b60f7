"""Text as JSON Lines."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from corpusmill.packing.formats.base import TextFormat


def _write(batches: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for batch in batches:
            batch.write_ndjson(file)


FORMAT = TextFormat(".jsonl", _write, pl.scan_ndjson)
