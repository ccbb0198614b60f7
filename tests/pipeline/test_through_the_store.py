"""What workers without a shared disk send through a real S3 server, each part alone and in this process."""

import sys
import tempfile
from functools import partial
from importlib import import_module
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from corpusmill.core.engine import LocalEngine
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor
from corpusmill.core.shuffle import Shuffle
from corpusmill.dataset.packing.shuffle import shuffle_pieces
from corpusmill.dataset.packing.writing import write_files
from corpusmill.pipeline import shipping
from corpusmill.pipeline.store import Store
from tests.blocks import in_blocks
from tests.object_store import object_store
from tests.packing.test_layouts import order_of, placed
from tests.pipeline.test_spill import PARTS, Repeating, deal
from tests.sources.reader import pinned, write

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, object_store(tmp_path_factory.mktemp("s3") / "data", patch, "parts"):
        yield Store.of(None, "s3://parts/store")


def test_a_shuffle_whose_tasks_run_again_gives_each_row_once_and_leaves_nothing(store, tmp_path, monkeypatch):
    monkeypatch.setattr("corpusmill.core.shuffle.FAN_OUT", 3)
    engine = Repeating(1)
    engine.scratch = store.scratch
    with Shuffle.of(Executor(store, tmp_path, engine)) as shuffle:
        partitions = shuffle.spread(deal, range(0, 35, 7))
        for part in range(PARTS):
            assert partitions.part("rows", part)["row"].to_list() == [
                row for row in range(35) if row**2 % PARTS == part
            ]
        assert len(store.temporary_files()) > 10
        next(partitions.folder.glob("0.*")).write_bytes(b"cut")
        with pytest.raises(BuildError, match="went missing or was changed"):
            [partitions.part("rows", part) for part in range(PARTS)]
    assert not [path for path in store.temporary_files() if path.is_file()]


@pytest.mark.parametrize("name", ["llmc", "megatron", "nanotron", "huggingface"])
def test_the_datasets_files_are_the_same_as_on_a_shared_disk(store, tmp_path, name):
    lengths = [900, 40, 700, 1200, 5]
    ids = pl.DataFrame({"ids": [np.arange(size, dtype=np.uint16).tobytes() for size in lengths]})
    _, files, places = placed(order_of(lengths), format=name, file_tokens=1500)
    found = []
    with (
        in_blocks(4, places, ids, ids.with_row_index("row").clear()) as (local, places, *contents),
        patch("corpusmill.dataset.packing.shuffle._BLOCK_BYTES", 2048),
    ):
        for side, shuffle in (("local", local), ("stored", Shuffle(LocalEngine(1), store.folder / name))):
            written = write_files(shuffle, shuffle_pieces(shuffle, places, files, *contents), tmp_path / side, 7)
            found.append((written, {file: (tmp_path / side / file).read_bytes() for _, own in written for file in own}))
    assert found[0] == found[1] and len(found[0][0]) == 2


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda worker, shipment, code=None: shipping.unpack(shipment, code or {}, tmp_path / "machine" / worker)


def test_a_machine_downloads_a_large_file_once_and_keeps_it_only_while_it_is_needed(
    store, tmp_path, unpack, monkeypatch
):
    monkeypatch.setattr(shipping, "_SHARED_BYTES", 5)
    (tmp_path / "machine").mkdir()
    [large], [small] = (pinned(write(tmp_path / "raw" / name, name)) for name in ("large.txt", "s"))
    pack = shipping.Shipper(store).pack
    first, second = (unpack(worker, pack(large)).path for worker in "ab")
    assert first.read_text() == "large.txt" and first.samefile(second) and not first.samefile(large.path)
    for worker in "ab":
        unpack(worker, pack(small))
    assert sorted(
        path.name for path in (tmp_path / "machine").rglob("*") if path.is_file() and path.stat().st_size
    ) == ["s", "s"]

    [copy] = (shipment := pack(large)).files.values()
    copy.stored.write_bytes(b"other.txt")
    with pytest.raises(BuildError, match="damaged or missing"):
        unpack("a", shipment)
    assert unpack("a", shipping.Shipper(store).pack(large)).path.read_text() == "large.txt"
    with pytest.raises(shipping.DriverPathError):
        pack(partial(print, tmp_path))


def test_a_worker_runs_the_users_modules_as_they_are_now(store, tmp_path, unpack):
    for value in (1, 2):
        [module] = pinned(write(tmp_path / "workspace/own_steps/limits.py", f"MOST = {value}"))
        unpack("a", shipping.Shipper(store).pack(None), shipping.code_to_send([module], tmp_path / "workspace"))
        assert value == import_module("own_steps.limits").MOST
