"""Stores frames as tables of several small blocks, so that a few rows take the path of a large corpus."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from corpusmill.core.engine import LocalEngine
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.pipeline.store import Store


@contextmanager
def in_blocks(rows, *frames):
    """A shuffle, then each frame's table."""
    with (
        TemporaryDirectory() as folder,
        patch("corpusmill.core.shards.BLOCK_ROWS", rows),
        patch("corpusmill.core.shuffle.FAN_OUT", 3),
    ):
        store = Store(Path(folder))
        tables = [Shards("", list(map(store.put_table, list(f.iter_slices(rows + 1)) or [f]))) for f in frames]
        yield Shuffle(LocalEngine(1), store.folder), *tables
