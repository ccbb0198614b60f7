"""Writes the shuffled pieces into the dataset's files, with their companions and checksums."""

import hashlib
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import xxhash

from corpusmill.core.files import copy, is_local
from corpusmill.core.shuffle import Shuffle
from corpusmill.dataset.packing.format import SPANS_ENDING, File, FlatFormat, RecordFormat, Spans
from corpusmill.dataset.packing.shuffle import BlockPartition, Blocks, Shuffled, whole_rows

_BATCH_TOKENS = 4 << 20
_BUFFER_BYTES = 1 << 20
_ROUNDS = 4  # each round of blocks frees its partitions, so the disk never holds the dataset twice
_DOWNLOADS = 4  # files at once, each with a block in memory

_Block = tuple[Blocks, int, BlockPartition]  # with its number within its file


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
    if not is_local(shuffle.folder):
        return _write_through_store(shuffle, shuffled, folder, end_token)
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


def _write_through_store(shuffle: Shuffle, shuffled: Sequence[Shuffled], folder: Path, end_token: int) -> list[Written]:
    """Workers cannot reach `folder`. They store blocks, or whole files of records, and this process downloads them."""
    stored = shuffle.folder / "dataset"
    if isinstance(shuffled[0].blocks.file.format, RecordFormat):
        written = shuffle.collect(_store_file, shuffled, stored=stored)
        for one in shuffled:
            copy(stored / one.blocks.file.name, folder / one.blocks.file.name)
        return written

    def download(one: Shuffled) -> Written:
        with (folder / one.blocks.file.name).open("wb") as output:
            output.writelines((stored / str(number)).read_bytes() for number in one.blocks.numbers)
        return _finish(one, folder)

    blocks = [(one.blocks, number, partition) for one in shuffled for number, partition in enumerate(one.partitions)]
    headers = [owner.file.header for owner, _, _ in blocks]
    shuffle.collect(_store_block, blocks, headers, stored=stored, end_token=end_token)
    with ThreadPoolExecutor(_DOWNLOADS) as threads:
        return list(threads.map(download, shuffled))


def _store_file(shuffled: Shuffled, stored: Path) -> Written:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name := shuffled.blocks.file.name)).parent.mkdir(exist_ok=True)
        path.touch()
        written = _finish(shuffled, Path(folder))
        copy(path, stored / name)
    return written


def _store_block(block: _Block, header: bytes, stored: Path, end_token: int) -> None:
    (stored / str(block[2].number)).write_bytes(b"".join(_content(block, header, end_token)))


def _write_block(block: _Block, header: bytes, folder: Path, end_token: int) -> None:
    blocks, number, _ = block
    with (folder / blocks.file.name).open("r+b", _BUFFER_BYTES) as output:
        output.seek(number * blocks.size * blocks.file.token_bytes)
        output.writelines(_content(block, header, end_token))


def _content(block: _Block, header: bytes, end_token: int) -> Iterator[bytes]:
    blocks, number, partition = block
    file = blocks.file
    padding = np.array(end_token, file.dtype).tobytes()
    start, end = (
        max(number * blocks.size - blocks.header_tokens, 0),
        min((number + 1) * blocks.size - blocks.header_tokens, file.tokens),
    )
    pieces = partition.read()
    ends = pl.concat([pl.Series("offset", [start]), pieces["offset"] + pieces["tokens"]])
    if number == 0:
        yield header
    for gap, ids in zip(pieces["offset"] - ends[:-1], pieces["ids"], strict=True):
        yield padding * gap + ids
    yield padding * (end - ends[-1])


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
