"""Runs tasks on a pool of processes, with a progress bar."""

import multiprocessing
import os
import signal
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TypeVar

from corpusmill.core.child import end_kept_children
from corpusmill.core.errors import BuildError

Value = TypeVar("Value")

_MIN_PARALLEL_BYTES = 256 << 10  # of shards; with less, loading Numba in each worker would be most of the work

WORKER_KILLED = (
    "A worker ended: it crashed, if a report above says so, or else was killed, most often for lack of memory. "
    "Finished shards are kept: run `dvc repro` again, with fewer workers if it recurs."
)


def use_one_thread_per_process() -> None:
    """The pool does the parallel work, and no output may depend on a thread count. Call before importing Polars."""
    for library in ("POLARS_MAX", "RAYON_NUM", "OMP_NUM", "OPENBLAS_NUM", "NUMBA_NUM"):
        os.environ[f"{library}_THREADS"] = "1"
    os.environ["TOKENIZERS_PARALLELISM"] = "false"


class Engine(ABC):
    """Runs tasks. After a failure, a task may be started again while its first attempt is still running."""

    workers: int  # how many to plan for
    scratch: Path | None = None  # a folder in an object store, if the workers share no disk with this process

    def run(self, title: str, tasks: Sequence[Callable[[], Value]]) -> list[Value]:
        """The results of `tasks`, in their order."""
        results = dict(self.finish(title, tasks))
        return [results[index] for index in range(len(tasks))]

    def finish(self, title: str, tasks: Sequence[Callable[[], Value]]) -> Iterable[tuple[int, Value]]:
        """Each task's index and result, as soon as it is done."""
        if len(tasks) < 2:
            return self._finish(tasks) if tasks else []
        from tqdm import tqdm

        # Write an occasional line to a log file, and a live bar to a terminal.
        interval = 0.2 if sys.stderr.isatty() else 10
        return iter(tqdm(self._finish(tasks), title, len(tasks), unit="shard", mininterval=interval, delay=1))

    @abstractmethod
    def _finish(self, tasks: Sequence[Callable[[], Value]]) -> Iterator[tuple[int, Value]]: ...

    @abstractmethod
    def close(self) -> None: ...


class SerialEngine(Engine):
    """Runs each task in the calling process, with no progress bar."""

    workers = 1

    def finish(self, title: str, tasks: Sequence[Callable[[], Value]]) -> Iterable[tuple[int, Value]]:
        return self._finish(tasks)

    def _finish(self, tasks: Sequence[Callable[[], Value]]) -> Iterator[tuple[int, Value]]:
        return ((index, task()) for index, task in enumerate(tasks))

    def close(self) -> None:
        pass


def _init_worker() -> None:
    """Leave Ctrl-C to the parent, and exit when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


class LocalEngine(Engine):
    def __init__(self, workers: int | None) -> None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        self.workers = workers = workers or cores or 1
        self._pool: ProcessPoolExecutor | None = None
        self._is_busy = False
        if workers > 1:
            # A forked worker has the stage's imports for free. Forking is safe only until Polars first runs
            # and starts its threads, so it happens now and not when the first task comes.
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            self._pool = ProcessPoolExecutor(workers, context, initializer=_init_worker)
            self._pool.submit(int)

    def _finish(self, tasks: Sequence[Callable[[], Value]]) -> Iterator[tuple[int, Value]]:
        is_small = sum(getattr(task, "input_bytes", _MIN_PARALLEL_BYTES) for task in tasks) < _MIN_PARALLEL_BYTES
        if self._pool is None or len(tasks) == 1 or is_small:
            yield from ((index, task()) for index, task in enumerate(tasks))
            return
        self._is_busy = True
        try:
            indexes = {self._pool.submit(task): index for index, task in enumerate(tasks)}
            yield from ((indexes[future], future.result()) for future in as_completed(indexes))
        except BrokenProcessPool:
            raise BuildError(WORKER_KILLED) from None
        self._is_busy = False

    def close(self) -> None:
        end_kept_children()
        if self._pool:
            for worker in multiprocessing.active_children() if self._is_busy else ():
                worker.kill()
            self._pool.shutdown(cancel_futures=True)
