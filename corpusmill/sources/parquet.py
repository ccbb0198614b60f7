"""Parquet, read in batches and only in the columns that matter."""

from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from corpusmill.build.shards import Pinned
from corpusmill.sources.fields import find_fields, missing_text, to_records
from corpusmill.sources.record import SPAN_BYTES, Reading, Record, Span


def split(file: Pinned, reading: Reading) -> Iterator[Span]:
    """Spans of row groups."""
    try:
        metadata = pq.read_metadata(file.path)
    except pa.ArrowInvalid:
        return  # `read` reports it
    start = size = before = rows = 0
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        size, rows = size + group.total_byte_size, rows + group.num_rows
        if size >= SPAN_BYTES // 2 or index == metadata.num_row_groups - 1:
            yield Span(start, index + 1, before)
            start, size, before = index + 1, 0, rows


def read(file: Pinned, span: Span | None, reading: Reading) -> Iterator[Record]:
    try:
        with pq.ParquetFile(file.path, buffer_size=1 << 20, pre_buffer=False) as table:
            start, end, before = span or (0, table.num_row_groups, 0)
            fields = find_fields(table.schema_arrow.names, reading.layout)
            if not fields["text"]:
                raise missing_text(file.name, reading.layout, table.schema_arrow.names)
            columns = sorted({path[0] for paths in fields.values() for path in paths})
            batches = table.iter_batches(256, range(start, end), columns, use_threads=False) if end else []
            rows = chain.from_iterable(batch.to_pylist() for batch in batches)
            yield from to_records(enumerate(rows, before + 1), file.name, reading.layout)
    except (pa.ArrowInvalid, UnicodeError) as error:
        raise OSError(error) from error
