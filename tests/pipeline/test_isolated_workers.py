"""Dask workers in their own mount and network namespaces, which reach only the scheduler and an S3 server."""

import ctypes
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests import prose
from tests.object_store import SECRET, object_store
from tests.pipeline.outputs import outputs
from tests.servers import running
from tests.sources.reader import tar, write
from tests.workspace import Workspace

SITE = "10.77.0.1"  # the scheduler and the store, in a network that the test makes
NEW_NETWORK = 0x40000000

KILLED_WHILE_CLEANING = """
import os, sys
def trip(event, info):
    if event == "import" and info[0].endswith("cleaning.shard"):
        os.kill(os.getpid(), 9)
sys.addaudithook(trip)
"""
# It waits for the test to stop the store, and then goes on to upload what it has spilled.
PAUSES_AT_ITS_FIRST_SPILL = """
import os, sys
paused = []
def pause(event, info):
    if event == "open" and str(info[0]).endswith("/keys-0") and not paused:
        paused.append(True)
        os.write(1, b"spilling\\n")
        os.read(0, 1)
sys.addaudithook(pause)
"""


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture(scope="session")
def namespaces():
    """Tries all that the test needs, since a container may allow one part and not another."""
    pytest.importorskip("distributed")
    if missing := [program for program in ("unshare", "ip", "mount", "weed") if not shutil.which(program)]:
        pytest.skip(f"not installed: {', '.join(missing)}")
    script = 'ip link add name one type veth peer name other && mount -t tmpfs none "$PWD"'
    tried = subprocess.run(["unshare", "--net", "--mount", "sh", "-c", script], capture_output=True, text=True)
    if tried.returncode:
        pytest.skip(f"namespaces cannot be made here: {tried.stderr.strip()}")


@pytest.fixture
def private_network(namespaces):
    """Moves this thread, and so all that it starts, to a network with no way out."""
    library = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as outside:
        assert library.unshare(NEW_NETWORK) == 0, os.strerror(ctypes.get_errno())
        try:
            ip("link set lo up")
            ip(f"address add {SITE}/32 dev lo")
            yield
        finally:
            assert library.setns(outside.fileno(), NEW_NETWORK) == 0


@contextmanager
def isolated_worker(number, hidden, preload):
    """`hidden` is covered by an empty folder, which is also the worker's only scratch space."""
    script = f"""set -e
        echo apart; read linked
        ip link set lo up; ip address add 10.77.{number}.2/24 dev eth0; ip link set eth0 up
        ip route add {SITE} via 10.77.{number}.1
        mount -t tmpfs none "$1"; cd "$1"; export HOME="$1" TMPDIR="$1" HF_HOME="$1"
        exec dask worker tcp://{SITE}:8786 --host 10.77.{number}.2 --nthreads 1 --no-nanny --no-dashboard --preload "$2"
    """
    command = ("unshare", "--net", "--mount", "sh", "-c", script, "sh", hidden, preload)
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as worker:
        assert worker.stdout.readline() == b"apart\n"
        ip(f"link add name worker{number} type veth peer name eth0 netns {worker.pid}")
        ip(f"address add 10.77.{number}.1/24 dev worker{number}")
        ip(f"link set worker{number} up")
        worker.stdin.write(b"\n")
        yield worker


@pytest.fixture
def local(namespaces, built):
    """A local build with a plugin, a list, an evaluation set, an archive and duplicates."""
    texts = prose.documents(60, 3)
    write(built.root / "raw/web/c.tar.gz", tar({"copy.txt": texts[1], "near.txt": f"{texts[2]} More."}, "gz"))
    write(built.root / "own.py", "def commas(text):\n    return text.count(',')\n")
    write(built.root / "hosts.txt", "blocked.example\n")
    built.write_jsonl("raw/quiz.jsonl", [{"question": texts[0][:300]}])
    built.corpusmill("add", "quiz", "raw/quiz.jsonl", "--kind", "eval")
    built.set({"signals.custom": {"commas": {"file": "own.py"}}, "harm.block_lists": ["hosts.txt"]})
    built.dvc("repro")
    return built


@pytest.mark.heavy
def test_workers_that_see_no_workspace_give_the_local_bytes_though_one_is_killed_and_the_store_fails(
    local, private_network, tmp_path, tmp_path_factory, monkeypatch
):
    assert {"decontaminate", "dedup"} <= set(local.documents()["stage"])
    skipped = shutil.ignore_patterns("data", "reports", "dvc.lock", "cache", "store", "plans")
    workspace = Workspace(shutil.copytree(local.root, tmp_path / "cluster", ignore=skipped))
    workspace.set({"engine.scheduler": f"tcp://{SITE}:8786", "engine.store": "s3://shards/store"})

    with ExitStack() as stack:
        store = stack.enter_context(object_store(tmp_path / "s3", monkeypatch, "shards", SITE))
        stack.enter_context(running("dask", "scheduler", "--host", SITE, "--no-dashboard", port=8786, host=SITE))
        doomed, survivor = (
            stack.enter_context(isolated_worker(number, tmp_path_factory.getbasetemp(), preload))
            for number, preload in enumerate([KILLED_WHILE_CLEANING, PAUSES_AT_ITS_FIRST_SPILL], 1)
        )
        outages = []

        def fail_under_a_worker():
            if survivor.stdout.readline() == b"spilling\n":
                threading.Timer(1, survivor.stdin.close).start()
                store.fail_for(8)
                outages.append("worker")

        threading.Thread(target=fail_under_a_worker, daemon=True).start()
        with running("dvc", "repro", cwd=workspace.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as build:
            said = []
            for line in build.stdout:
                said.append(line.decode())
                if b"corpusmill.run pack" in line:
                    store.fail_for(15)
                    outages.append("driver")
            assert build.wait() == 0, "".join(said)
        assert outages == ["worker", "driver"]
        assert (doomed.poll(), survivor.poll()) == (-9, None)
        assert not Path(f"/proc/{survivor.pid}/root{workspace.root}").exists()

        expected = {name: content for name, content in outputs(local).items() if not name.endswith(".parquet")}
        assert outputs(workspace) == expected
        folders = {key.split("/")[1] for key in store.keys("shards")}
        assert folders == {"claims", "inputs", "keys", "objects"}
        workspace.corpusmill("gc", "--yes")
        assert {key.split("/")[1] for key in store.keys("shards")} == folders - {"inputs"}
        assert "match their hashes" in workspace.corpusmill("verify")
    assert not any(SECRET.encode() in path.read_bytes() for path in workspace.root.rglob("*") if path.is_file())
