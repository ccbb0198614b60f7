"""Writes the shuffled pieces into the dataset's files, with their companions and checksums."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import xxhash

from corpusmill.core.shuffle import Shuffle
from corpusmill.dataset.packing.format import SPANS_ENDING, File, FlatFormat, RecordFormat, Spans
from corpusmill.dataset.packing.shuffle import BlockPartition, Blocks, Shuffled, whole_rows

_BATCH_TOKENS = 4 << 20
_BUFFER_BYTES = 1 << 20
_ROUNDS = 4  # each round of blocks frees its partitions, so the disk never holds the dataset twice


class Written(NamedTuple):
    """What the manifest says of one file of a phase."""

    entry: dict[str, Any]
    checksums: dict[str, Any]  # by name, for it and its companions


def write_files(shuffle: Shuffle, shuffled: Sequence[Shuffled], folder: Path, end_token: int) -> list[Written]:
    first_file = shuffled[0].blocks.file
    kind = first_file.format
    with first_file.plugin.reporting():
        if advice := kind.advice(first_file):
            print(advice)
    for path in (folder / one.blocks.file.name for one in shuffled):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    if isinstance(kind, FlatFormat):
        blocks = [
            (one.blocks, number, partition) for one in shuffled for number, partition in enumerate(one.partitions)
        ]
        step = max(ceil(len(blocks) / _ROUNDS), 2)
        for first in range(0, len(blocks), step):
            batch = blocks[first : first + step]
            headers, partitions = [owner.file.header for owner, _, _ in batch], [part for _, _, part in batch]
            shuffle.collect(_write_block, batch, headers, folder=folder, end_token=end_token)
            shuffle.collect(BlockPartition.discard, partitions)  # not by the task that reads it, which may be run again
    return shuffle.collect(_finish, shuffled, folder=folder)


def _write_block(block: tuple[Blocks, int, BlockPartition], header: bytes, folder: Path, end_token: int) -> None:
    blocks, number, partition = block
    file = blocks.file
    padding = np.array(end_token, file.dtype).tobytes()
    start, end = (
        max(number * blocks.size - blocks.header_tokens, 0),
        min((number + 1) * blocks.size - blocks.header_tokens, file.tokens),
    )
    pieces = partition.read()
    ends = pl.concat([pl.Series("offset", [start]), pieces["offset"] + pieces["tokens"]])
    with (folder / file.name).open("r+b", _BUFFER_BYTES) as output:
        output.seek(number * blocks.size * file.token_bytes)
        if number == 0:
            output.write(header)
        for gap, ids in zip(pieces["offset"] - ends[:-1], pieces["ids"], strict=True):
            output.write(padding * gap + ids)
        output.write(padding * (end - ends[-1]))


def _finish(shuffled: Shuffled, folder: Path) -> Written:
    file = shuffled.blocks.file
    kind = file.format
    names = [file.name]
    entry: dict[str, Any]
    if isinstance(kind, RecordFormat):
        with file.plugin.reporting():
            kind.write(_batches(shuffled), file, folder / file.name)
        entry = {"documents": file.pieces} if kind.holds == "text" else {"tokens": file.tokens - file.padding}
    else:
        for ending, content in {**kind.companions, SPANS_ENDING: _spans}.items():
            names.append(file.name.removesuffix(kind.ending) + ending)
            with (folder / names[-1]).open("wb") as output, file.plugin.reporting():
                output.writelines(content(file, shuffled.spans))
        entry = {
            "tokens": file.tokens,
            "padding": file.padding,
            "header_bytes": len(file.header),
            "spans": names[-1],
        }
    return Written({"name": file.name, **entry}, {name: _checksums(folder / name) for name in names})


def _batches(shuffled: Shuffled) -> Iterator[pl.DataFrame]:
    batch = pl.col("offset") // whole_rows(_BATCH_TOKENS, shuffled.blocks.file)
    for partition in shuffled.partitions:
        yield from partition.read().with_columns(batch=batch).partition_by("batch", include_key=False)


def _spans(file: File, spans: Spans) -> Iterable[bytes]:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<i8", "fortran_order": False, "shape": (file.pieces, 2)})
    yield header.getvalue()
    yield from (batch.astype("<i8").tobytes() for batch in spans())


def _checksums(path: Path) -> dict[str, object]:
    """SHA-256 for anyone to check, and the store's faster hash for `preflight`."""
    secure, fast = hashlib.sha256(), xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BUFFER_BYTES):
            secure.update(block)
            fast.update(block)
    return {"bytes": path.stat().st_size, "sha256": secure.hexdigest(), "xxh128": fast.hexdigest()}
