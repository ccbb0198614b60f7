"""Runs tasks on a Dask cluster. Only paths and hashes are sent: each worker reads and writes shards itself."""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpusmill.core import fingerprint
from corpusmill.core.engine import WORKER_KILLED, Engine, LocalEngine, Value, use_one_thread_per_process
from corpusmill.core.errors import BuildError, require
from corpusmill.core.files import keep_to_named_hosts

if TYPE_CHECKING:
    from corpusmill.config import engine

# Tasks are submitted a few at a time, since millions would fill the scheduler's memory and the driver's.
_QUEUED_PER_WORKER = 4
_MIN_WORKERS = 500  # assumed at least, since workers may still be starting


def start_engine(settings: "engine.Engine", shared_file: Path, libraries: dict[str, str | None]) -> Engine:
    """A cluster's workers must see `shared_file`, and have these versions of the `libraries`."""
    if not settings.scheduler:
        return LocalEngine(settings.workers)
    return ClusterEngine(settings.scheduler, shared_file, libraries)


@dataclass(frozen=True)
class Setup:
    """What a worker must have in common with the driver to compute the same results."""

    plan: Path  # a file of the workspace
    package: str
    libraries: dict[str, str | None]


class ClusterEngine(Engine):
    workers = 64  # a guess, as they come and go

    def __init__(self, address: str, plan: Path, libraries: dict[str, str | None]) -> None:
        self._address = address
        self._setup = Setup(plan, _package_digest(), libraries)
        self._client: Any = None

    def _finish(self, tasks: Sequence[Callable[[], Value]]) -> Iterator[tuple[int, Value]]:
        client = self._client = self._client or self._connect()
        from distributed import KilledWorker, as_completed
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        gone = BuildError(f"The Dask scheduler at {self._address} went away. Finished shards are kept.")
        waiting = enumerate(tasks)
        running = as_completed(with_results=True, loop=client.loop)
        indexes = {}

        def submit(count: int) -> None:
            for index, task in islice(waiting, count):
                running.add(future := client.submit(_run, pickle.dumps(task), self._setup, pure=False))
                indexes[future.key] = index

        try:
            submit(_QUEUED_PER_WORKER * max(len(client.nthreads()), _MIN_WORKERS))
            for future, result in running:
                if future.status == "cancelled":
                    raise gone
                submit(1)
                yield indexes.pop(future.key), pickle.loads(result)
        except KilledWorker:
            raise BuildError(WORKER_KILLED) from None
        except (ClosedClientError, CommClosedError):
            raise gone from None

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


def _run(task: bytes, setup: Setup) -> bytes:
    """The task stays pickled until the worker is set up, since unpickling it imports Polars."""
    from distributed import get_worker

    use_one_thread_per_process()
    keep_to_named_hosts()
    import polars as pl

    worker = get_worker()
    if worker.state.nthreads != 1 or pl.thread_pool_size() != 1:
        raise BuildError(f"Worker {worker.address} has several threads. Start dedicated workers with `--nthreads 1`.")
    if not setup.plan.exists():
        raise BuildError(f"Worker {worker.address} does not see {setup.plan}. Mount the workspace there, at that path.")
    differing = [name for name, version in setup.libraries.items() if fingerprint.version_of(name) != version]
    if _package_digest() != setup.package:
        differing.insert(0, "corpusmill")
    if differing:
        raise BuildError(f"Worker {worker.address} has another version of {', '.join(differing)}. Install and restart.")
    return pickle.dumps(pickle.loads(task)())


@cache
def _package_digest() -> str:
    return fingerprint.of_value(sorted(map(fingerprint.of_file, fingerprint.PACKAGE.rglob("*.py"))))
