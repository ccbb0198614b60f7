"""Runs the right reader on each piece of a source, and gathers its records into shards."""

from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.build.shards import Pinned
from corpusmill.errors import BuildError
from corpusmill.sources import html, jsonl, parquet, text, warc
from corpusmill.sources.kinds import kind_of
from corpusmill.sources.pieces import Piece
from corpusmill.sources.record import MAX_DOCUMENT_BYTES, Reading, Record, Span
from corpusmill.sources.streams import DAMAGE
from corpusmill.tables.records import RECORDS, SPANS

_READERS: dict[str | None, ModuleType] = {"html": html, "jsonl": jsonl, "parquet": parquet, "text": text, "warc": warc}
_SHARD_BYTES = 17 << 20  # a little over a span, so that one span is one shard
_ROW_BYTES = 256  # what a row costs besides its text, so that tiny records do not make huge shards


def split_file(file: Pinned, reading: Reading) -> pl.DataFrame:
    split = getattr(_reader(file, reading), "split", None)
    spans = [(file.name, *span) for span in split(file, reading)] if split else []
    return pl.DataFrame(spans, schema=SPANS.schema, orient="row")


def read_piece(piece: Piece, reading: Reading) -> Iterator[pl.DataFrame]:
    known: dict[tuple[str, str], list[tuple[Any, ...]]] = {}
    with suppress(BuildError):  # a damaged shard only means reading its files again
        wanted = pl.col("file").is_in([file.name for file in piece.files])
        for frame in [shard.read().filter(wanted) for shard in piece.earlier]:
            for row, name, digest in zip(frame.iter_rows(), frame["file"], frame["file_digest"], strict=True):
                known.setdefault((name, digest), []).append(row)

    rows, size = [], 0
    span = Span(*piece.span) if piece.span else None
    for file in piece.files:
        for row in known.get((file.name, file.digest)) or (_row(file, r) for r in read_file(file, span, reading)):
            rows.append(row)
            size += max(row[_RAW_BYTES], _ROW_BYTES)
            if size >= _SHARD_BYTES:
                yield _frame(rows)
                rows, size = [], 0
    if rows:
        yield _frame(rows)


def read_file(file: Pinned, span: Span | None, reading: Reading) -> Iterator[Record]:
    """Damage to a file keeps the records before it, and is a record itself. So is a file that holds nothing."""
    reader = _reader(file, reading)
    if reader is None:
        yield Record(0, error="unknown_format", own_id=file.digest)
        return
    position = None
    try:
        for record in reader.read(file, span, reading):
            position = record.position
            yield record
    except DAMAGE as error:
        if getattr(error, "errno", None):  # a fault of the disk or of permissions must not be stored as a result
            raise
        yield Record(0 if position is None else position + 1, error="damaged_file", own_id=file.digest)
    else:
        if position is None and span is None:
            yield Record(0, error="no_text", own_id=file.digest)


def _reader(file: Pinned, reading: Reading) -> ModuleType | None:
    return _READERS.get(reading.layout.kind or kind_of(file.name))


def _row(file: Pinned, record: Record) -> tuple[Any, ...]:
    """In the order of the columns of RECORDS."""
    try:
        encoded = record.text.encode()
        labels = f"{record.own_id}{record.url}{record.title}{record.canonical_url}{record.licence}"
        labels.isascii() or labels.encode()
    except UnicodeEncodeError:
        return _row(file, Record(*(_mend_surrogates(value) if isinstance(value, str) else value for value in record)))  # type: ignore[arg-type]
    error = record.error
    if not error and len(encoded) > MAX_DOCUMENT_BYTES:
        error = "too_large"
    elif not error and (not encoded or record.text.isspace()):
        error = "no_text"
    raw_hash = xxh3_64_intdigest(encoded if record.raw is None else record.raw)
    name = record.own_id or record.url
    return (
        xxh3_64_intdigest(name.encode()) if name else raw_hash,
        raw_hash,
        file.digest,
        file.name,
        record.position,
        record.url,
        record.date,
        record.published,
        record.canonical_url,
        record.licence,
        record.snapshot,
        error,
        0 if error else len(encoded),
        record.title,
        "" if error else record.text,
    )


_RAW_BYTES = list(RECORDS.columns).index("raw_bytes")


def _mend_surrogates(value: str) -> str:
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _frame(rows: list[tuple[Any, ...]]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(RECORDS.columns, zip(*rows, strict=True), strict=True)), schema=RECORDS.schema)
