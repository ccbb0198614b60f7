"""Names the dataset's files, and writes all of them but the documents themselves."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xxhash

from corpusmill.config.pack import Pack
from corpusmill.packing.formats import jsonl, llmc, megatron, nanogpt, nanotron, parquet
from corpusmill.packing.formats.base import TextFormat, TokenFile, TokenFormat
from corpusmill.packing.layouts import lay_out
from corpusmill.packing.scatter import Target

FORMATS: dict[str, TokenFormat | TextFormat] = {
    module.__name__.rpartition(".")[2]: module.FORMAT for module in (jsonl, llmc, megatron, nanogpt, nanotron, parquet)
}
_BLOCK_BYTES = 16 << 20


def place_documents(order: pl.DataFrame, pack: Pack) -> pl.DataFrame:
    """The PLACES table. A phase is one file, `train.bin`, or numbered ones from `train-00000.bin`."""
    kind, places = FORMATS[pack.format], []
    file_tokens = min(filter(None, [pack.file_tokens, kind.file_tokens]), default=None)
    for (phase,), part in order.partition_by("phase", as_dict=True).items():
        pieces = lay_out(part, pack, file_tokens)
        numbered = pack.file_tokens or pieces["file"].max()
        number = "-" + pl.col("file").cast(pl.String).str.zfill(5) if numbered else pl.lit("")
        places.append(pieces.with_columns(phase=pl.lit(phase), file=phase + number + kind.ending))
    return pl.concat(places)


def start_token_file(
    path: Path, places: pl.DataFrame, kind: TokenFormat, pack: Pack, tokenizer: dict[str, Any]
) -> tuple[Target, dict[str, Any]]:
    """Write the companions of one token file. Returns what is left to write, and its entry in the manifest."""
    spans = places.select("offset", end=pl.col("offset") + pl.col("tokens")).to_numpy(order="c").astype("<i8")
    row = 1 if pack.layout == "stream" else pack.length
    file = TokenFile(-(-int(spans[-1, 1]) // row) * row, spans, np.dtype(tokenizer["dtype"]), tokenizer["name"])
    for ending, content in kind.companions(file).items():
        path.with_suffix(ending).write_bytes(content)
    np.save(spans_path := path.with_suffix(".spans.npy"), spans)
    header, padding = kind.header(file), file.tokens - int(places["tokens"].sum())
    entry = {"tokens": file.tokens, "padding": padding, "header_bytes": len(header), "spans": spans_path.name}
    return Target(path, len(header) + file.tokens * file.dtype.itemsize, header), entry


def convert_text_file(shuffled: Path, documents: pl.DataFrame, kind: TextFormat, path: Path) -> None:
    """`shuffled` holds the texts of the `documents` back to back; each has its `offset` and `size` there."""

    def batches() -> Iterator[pl.DataFrame]:
        with shuffled.open("rb") as stream:
            for batch in documents.with_columns(block=pl.col("offset") // _BLOCK_BYTES).partition_by("block"):
                texts = pl.Series([stream.read(size) for size in batch["size"]], dtype=pl.Binary).cast(pl.String)
                yield batch.select("id", "source", "language", text=texts)

    kind.write(batches(), path)


def checksums(path: Path) -> dict[str, object]:
    """SHA-256 for anyone to check, and the store's faster hash for `preflight`."""
    secure, fast = hashlib.sha256(), xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 20):
            secure.update(block)
            fast.update(block)
    return {"bytes": path.stat().st_size, "sha256": secure.hexdigest(), "xxh128": fast.hexdigest()}
