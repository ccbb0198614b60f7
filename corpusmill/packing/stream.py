"""Writes documents back to back in the order of the mix.

Every document's place is known beforehand, so each shard is read once and its documents are written straight to their
offsets. Memory follows the shard, however large the dataset.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
import xxhash

from corpusmill.errors import BuildError


def write_documents(ids: pl.Series, places: pl.DataFrame, files: dict[str, Path], token_bytes: int) -> None:
    """`places` has the `phase`, `offset` and `tokens` of each use of a document, and its `index` in `ids`."""
    for (phase,), part in places.sort("offset").partition_by("phase", as_dict=True).items():
        documents = ids.gather(part["index"])
        if not (documents.bin.size() == part["tokens"] * token_bytes).all():
            raise BuildError("The mix was planned for other tokens than those stored. Run `dvc repro`.")
        with files[phase].open("r+b", buffering=0) as file:
            for content, offset in zip(documents, part["offset"] * token_bytes, strict=True):
                if os.pwrite(file.fileno(), content, offset) != len(content):
                    raise BuildError(f"The disk filled up while writing {files[phase].name}.")


def boundaries(order: pl.DataFrame) -> bytes:
    """Where each document of one phase starts, in tokens, and where the last one ends."""
    return np.concatenate([[0], order["tokens"].cum_sum().to_numpy()]).astype("<u8").tobytes()


def checksums(files: Iterable[Path]) -> dict[str, dict[str, object]]:
    """SHA-256 for anyone to check, and the store's faster hash for `preflight`."""
    described: dict[str, dict[str, object]] = {}
    for path in files:
        secure, fast = hashlib.sha256(), xxhash.xxh3_128()
        with path.open("rb", buffering=0) as file:
            while block := file.read(1 << 20):
                secure.update(block)
                fast.update(block)
        described[path.name] = {"bytes": path.stat().st_size, "sha256": secure.hexdigest(), "xxh128": fast.hexdigest()}
    return described
