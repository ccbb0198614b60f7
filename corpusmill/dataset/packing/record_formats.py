"""The built-in formats that hold records: text or token ids in JSON Lines and Parquet."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from corpusmill.dataset.packing.format import File, RecordFormat

# Text as JSON Lines.


def _write_jsonl(batches: Iterator[pl.DataFrame], file: File, path: Path) -> None:
    with path.open("wb") as lines:
        for batch in batches:
            batch.drop("offset", "tokens").write_ndjson(lines)


def _read_jsonl(path: Path) -> Iterator[pl.Series]:
    with path.open("rb") as file:  # Polars would map all of it into memory
        while lines := file.readlines(16 << 20):
            yield pl.read_ndjson(b"".join(lines), schema={"text": pl.String})["text"]


JSONL = RecordFormat(ending=".jsonl", holds="text", write=_write_jsonl, read=_read_jsonl, takes_rows=False)


# Text as Parquet, for `datasets` and for trainers that tokenise as they go.


def _write_texts(batches: Iterator[pl.DataFrame], file: File, path: Path) -> None:
    tables = (batch.drop("offset", "tokens").to_arrow(compat_level=pl.CompatLevel.oldest()) for batch in batches)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, compression="zstd", write_statistics=False) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _batches_of(path: Path, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(path, pre_buffer=False) as file:  # or it holds on to every row group that it has read
        yield from file.iter_batches(1024, columns=columns)


def _read_texts(path: Path) -> Iterator[list[str]]:
    return (batch["text"].to_pylist() for batch in _batches_of(path, ["text"]))


PARQUET = RecordFormat(ending=".parquet", holds="text", write=_write_texts, read=_read_texts, takes_rows=False)


# Token ids as Parquet, which `datasets` loads and the trainers of transformers and TRL take as they are.
# A row is a document. In a layout of rows it is several with no padding, and their `seq_lengths` as TRL's own packing
# gives them (trl/data_utils.py). Whether attention then stays inside each is up to the trainer: see `_trl_advice`.

_NUMBERS = pa.list_(pa.int32())


def _write_ids(batches: Iterator[pl.DataFrame], file: File, path: Path) -> None:
    schema = pa.schema(dict.fromkeys(["input_ids", "seq_lengths"] if file.row else ["input_ids"], _NUMBERS))
    with pq.ParquetWriter(path, schema, compression="zstd", write_statistics=False) as writer:
        for pieces in batches:
            ids, lengths = np.frombuffer(b"".join(pieces["ids"]), file.dtype), pieces["tokens"].to_numpy()
            bounds = np.append((pieces["offset"] // (file.row or 1)).arg_unique().cast(pl.Int64), len(pieces))
            columns = {"input_ids": (np.append(0, lengths.cumsum())[bounds], ids), "seq_lengths": (bounds, lengths)}
            lists = [
                pa.ListArray.from_arrays(*(part.astype(np.int32) for part in columns[name])) for name in schema.names
            ]
            writer.write_table(pa.table(lists, schema=schema))


def _read_ids(path: Path) -> Iterator[list[NDArray[Any]]]:
    for rows in _batches_of(path):
        ids = rows["input_ids"]
        lengths = rows["seq_lengths"].flatten() if "seq_lengths" in rows.schema.names else ids.value_lengths()
        yield np.split(ids.flatten().to_numpy(), np.cumsum(lengths)[:-1])


def _trl_advice(file: File) -> str:
    if not file.row:
        return "A row is a whole document. TRL cuts it to 1,024 tokens unless it has SFTConfig(max_length=None)."
    return (
        "A row holds several documents. To keep attention inside each, give TRL "
        "SFTConfig(padding_free=True, max_length=None) and a model with FlashAttention. "
        "The Trainer of transformers ignores `seq_lengths`."
    )


HUGGINGFACE = RecordFormat(ending=".parquet", holds="ids", write=_write_ids, read=_read_ids, advice=_trl_advice)
