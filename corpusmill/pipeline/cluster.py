"""Runs tasks on a Dask cluster. Only paths and hashes are sent: each worker reads and writes shards itself.

With a store on S3, the workers need no disk in common with the driver: see `shipping`.
"""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpusmill.core import fingerprint
from corpusmill.core.engine import WORKER_KILLED, Engine, LocalEngine, Value, use_one_thread_per_process
from corpusmill.core.errors import BuildError, require
from corpusmill.core.files import keep_to_named_hosts
from corpusmill.core.inputs import files_in
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.plan import Plan
from corpusmill.pipeline.store import Store

if TYPE_CHECKING:
    from corpusmill.config import engine

# Tasks are submitted a few at a time, since millions would fill the scheduler's memory and the driver's.
_QUEUED_PER_WORKER = 4
_MIN_WORKERS = 500  # assumed at least, since workers may still be starting
_PARTS_PER_DOWNLOAD = 64  # a gigabyte of text, or four of WARC


def start_engine(settings: "engine.Engine", workspace: Workspace, plan: Plan | None = None) -> Engine:
    """Without a `plan` it is for hashing raw files, which only workers that see the workspace can help with."""
    is_on_s3 = (settings.store or "").startswith("s3://")
    if not settings.scheduler or (is_on_s3 and not plan):
        return LocalEngine(settings.workers)
    libraries = plan.libraries if plan else {}
    if not (plan and is_on_s3):
        return ClusterEngine(settings.scheduler, Setup(workspace.params, _package_digest(), libraries, {}))
    from corpusmill.pipeline.shipping import code_to_send

    setup = Setup(None, _package_digest(), libraries, code_to_send(plan.own_code, workspace.root))
    return ClusterEngine(settings.scheduler, setup, Store.of(workspace, settings.store, check=False))


@dataclass(frozen=True)
class Setup:
    """What a worker must have in common with the driver to compute the same results."""

    shared_file: Path | None  # of the workspace, unless all files go through the store
    package: str
    libraries: dict[str, str | None]
    own_code: dict[str, bytes]


class ClusterEngine(Engine):
    workers = 64  # a guess, as they come and go

    def __init__(self, address: str, setup: Setup, store: Store | None = None) -> None:
        """Files go through the `store`, if one is given."""
        from corpusmill.pipeline.shipping import Shipper

        self._address, self._setup = address, setup
        self._pack: Callable[[object], object] = Shipper(store).pack if store else pickle.dumps
        self.scratch = store.scratch if store else None
        self._client: Any = None

    def _finish(self, tasks: Sequence[Callable[[], Value]]) -> Iterator[tuple[int, Value]]:
        client = self._client = self._client or self._connect()
        from distributed import KilledWorker, as_completed
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        from corpusmill.pipeline.shipping import DriverPathError

        gone = BuildError(f"The Dask scheduler at {self._address} went away. Finished shards are kept.")
        waiting = _by_file(tasks) if self.scratch else ([index] for index in range(len(tasks)))
        running = as_completed(with_results=True, loop=client.loop)
        indexes, here = {}, list[int]()

        def submit(count: int) -> None:
            while count and (group := next(waiting, None)):
                try:
                    packed = self._pack([tasks[index] for index in group])
                except DriverPathError:
                    here.extend(group)
                    continue
                running.add(future := client.submit(_run, pickle.dumps(packed), self._setup, pure=False))
                indexes[future.key], count = group, count - 1

        try:
            submit(_QUEUED_PER_WORKER * max(len(client.nthreads()), _MIN_WORKERS))
            for future, results in running:
                if future.status == "cancelled":
                    raise gone
                submit(1)
                yield from zip(indexes.pop(future.key), pickle.loads(results), strict=True)
        except KilledWorker:
            raise BuildError(WORKER_KILLED) from None
        except (ClosedClientError, CommClosedError):
            raise gone from None
        yield from ((index, tasks[index]()) for index in here)

    def _connect(self) -> Any:
        require("engine.scheduler", "dask", "distributed")
        from distributed import Client

        try:
            client = Client(self._address, timeout=10)
        except (OSError, ValueError) as error:
            raise BuildError(f"engine.scheduler: no Dask scheduler answers at {self._address}: {error}") from None
        if not client.nthreads():
            print(f"Waiting for the first worker of {self._address}", file=sys.stderr)
        return client

    def close(self) -> None:
        if self._client:
            self._client.close()


def _by_file(tasks: Sequence[object]) -> Iterator[list[int]]:
    """Groups the tasks that read parts of one raw file, since a worker downloads all of it."""

    def files_of(index: int) -> object:
        return list(files_in(getattr(tasks[index], "inputs", ())[:1])) or index

    for _, indexes in groupby(range(len(tasks)), files_of):
        while group := list(islice(indexes, _PARTS_PER_DOWNLOAD)):
            yield group


def _run(packed: bytes, setup: Setup) -> bytes:
    """The tasks stay pickled until the worker is set up, since unpickling them imports Polars."""
    from distributed import get_worker

    use_one_thread_per_process()
    keep_to_named_hosts()
    import polars as pl

    worker = get_worker()
    if worker.state.nthreads != 1 or pl.thread_pool_size() != 1:
        raise BuildError(f"Worker {worker.address} has several threads. Start dedicated workers with `--nthreads 1`.")
    if setup.shared_file and not setup.shared_file.exists():
        raise BuildError(
            f"Worker {worker.address} does not see {setup.shared_file}. "
            "Set `engine.store` to an s3:// URL, or mount the workspace there, at that path."
        )
    differing = [name for name, version in setup.libraries.items() if fingerprint.version_of(name) != version]
    if _package_digest() != setup.package:
        differing.insert(0, "corpusmill")
    if differing:
        raise BuildError(f"Worker {worker.address} has another version of {', '.join(differing)}. Install and restart.")
    from corpusmill.pipeline.shipping import unpack

    sent = pickle.loads(packed)
    tasks = pickle.loads(sent) if setup.shared_file else unpack(sent, setup.own_code, Path(worker.local_directory))
    return pickle.dumps([task() for task in tasks])


@cache
def _package_digest() -> str:
    return fingerprint.of_value(sorted(map(fingerprint.of_file, fingerprint.PACKAGE.rglob("*.py"))))
