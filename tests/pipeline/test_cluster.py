"""A real Dask scheduler with two worker processes, and a store in a folder, all on loopback."""

import subprocess
import time
from contextlib import ExitStack

import pytest

from tests import prose
from tests.pipeline.outputs import clone, outputs, shards
from tests.servers import free_port, running
from tests.workspace import stages_run


def without_shards(workspace):
    return {name: content for name, content in outputs(workspace).items() if not name.endswith(".parquet")}


def digests(store):
    return {f"{path.name}.parquet" for path in store.glob("objects/*/*")}


@pytest.mark.heavy
@pytest.mark.thorough
def test_two_builds_share_a_store_at_once_and_gc_spares_what_the_other_needs(original, tmp_path):
    store, clones = tmp_path / "store", [clone(original, tmp_path / name) for name in ("ours", "theirs")]
    for workspace in clones:
        workspace.set({"engine.store": str(store), "engine.workers": 1})
    builds = [subprocess.Popen(["dvc", "repro", "--quiet"], cwd=workspace.root) for workspace in clones]
    assert [build.wait() for build in builds] == [0, 0]
    ours, theirs = clones
    assert outputs(ours) == outputs(theirs) == without_shards(original)
    assert ours.documents().equals(original.documents())

    def build_with(workspace, seed):
        workspace.write_jsonl("raw/notes.jsonl", prose.documents(30, seed))
        workspace.dvc("repro", "clean")
        return shards(workspace, "clean", "texts")

    first, abandoned, current = shards(ours, "clean", "texts"), build_with(ours, 20), build_with(ours, 21)
    others = build_with(theirs, 22)
    ours.corpusmill("gc", "--yes")
    assert (first | abandoned | current | others) - digests(store) == abandoned - current != set()

    (lost,) = store.glob(f"objects/*/{min(current - others).removesuffix('.parquet')}")
    lost.unlink()
    assert stages_run(ours.dvc("repro", "clean")) == {"preflight", "clean"}
    assert lost.exists()


@pytest.mark.heavy
@pytest.mark.thorough
def test_a_cluster_on_a_shared_disk_gives_the_same_bytes_though_a_worker_is_killed(original, opened, tmp_path):
    workspace, store, port = clone(original, tmp_path / "cluster"), tmp_path / "store", free_port()
    address, local = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    # The first worker to clean a shard is killed in the middle of it. The function changes no text.
    fuse = tmp_path / "fuse"
    (tmp_path / "trap.py").write_text(
        "import os, pathlib, sys\n"
        "def dask_setup(worker):\n"
        "    def trip(event, info):\n"
        f"        if event == 'import' and info[0] == 'corpusmill.prepare.cleaning.shard'"
        f" and os.path.exists({str(fuse)!r}):\n"
        f"            os.rename({str(fuse)!r}, {str(fuse)!r} + '.blown')\n"
        "            os.kill(os.getpid(), 9)\n"
        "    sys.addaudithook(trip)\n"
    )
    fuse.touch()
    with ExitStack() as stack:
        scheduler = ("dask", "scheduler", *local, "--port", port, "--dashboard-address", "127.0.0.1:0")
        stack.enter_context(running(*scheduler, port=port))
        worker = ("dask", "worker", address, *local, "--nthreads", 1, "--no-nanny", "--preload", tmp_path / "trap.py")
        workers = [stack.enter_context(running(*worker, "--dashboard-address", "127.0.0.1:0")) for _ in range(2)]
        time.sleep(3)
        workspace.dvc(
            "exp", "run", "-S", "engine=dask", "-S", f"engine.scheduler={address}", "-S", f"engine.store='{store}'"
        )
        assert sorted(worker.poll() or 0 for worker in workers) == [-9, 0]

    assert outputs(workspace) == without_shards(original)
    with_text = {name.removesuffix(".parquet") for name in shards(original, "extract/web", "records")}
    with_text |= {name.removesuffix(".parquet") for name in shards(original, "tokenize", "token_ids")}
    assert not {name for name in opened() if name.endswith(".jsonl") or name in with_text}
    assert "match their hashes" in workspace.corpusmill("verify")
    assert "filter" in workspace.corpusmill("explain", original.documents().filter(kept=False)["id"][0])


@pytest.mark.heavy
def test_a_scheduler_that_does_not_answer_is_named(built):
    built.set({"engine.scheduler": f"tcp://127.0.0.1:{free_port()}"})
    built.write_jsonl("raw/notes.jsonl", prose.documents(3, 30))
    assert "no Dask scheduler answers at tcp://127.0.0.1" in built.dvc("repro", fails=True)
