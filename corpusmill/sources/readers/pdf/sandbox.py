"""Runs PDFium in a process of its own.

It has no limits of its own, and a few kilobytes of PDF can make it crash, loop or ask for any amount of memory. A new
process costs as much as three pages, mostly for its first touch of memory and fonts, so one reads all files of a task.
"""

import faulthandler
import gc
import os
import resource
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

from corpusmill.core.errors import BuildError

Value = TypeVar("Value")

_MAX_BYTES = 1 << 30  # besides what the process has already
_MOST_SECONDS = 600  # of CPU; Tesseract's are not among them

_kept = threading.local()


class CrashError(Exception):
    """The work ran out of its memory, or crashed. PDFium crashes when it runs out of memory."""


@contextmanager
def one_child() -> Iterator["_Child"]:
    """Inside it, `run_apart` uses the same process again."""
    if child := getattr(_kept, "child", None):
        yield child
        return
    child = _kept.child = _Child()
    try:
        yield child
    finally:
        _kept.child = None
        child.end()


def run_apart(name: str, work: Callable[[], Value]) -> Value:
    """`work` and its result must pickle."""
    with one_child() as child:
        if child.is_running:
            with suppress(CrashError):  # an earlier file may be to blame, so only a crash in a new process counts
                return child.run(name, work)
        return child.run(name, work)


class _Child:
    def __init__(self) -> None:
        self._process = 0

    @property
    def is_running(self) -> bool:
        return bool(self._process)

    def run(self, name: str, work: Callable[[], Value]) -> Value:
        if not self._process:
            self._pipe, other_end = Pipe()
            if not (process := os.fork()):
                _serve(other_end)
            self._process = process
            other_end.close()
        try:
            self._pipe.send(work)
            result: Value | BaseException = self._pipe.recv()
        except (EOFError, OSError):
            raise _fault(name, self.end()) from None
        if isinstance(result, BaseException):
            self.end()
            raise CrashError if isinstance(result, MemoryError) else result
        return result

    def end(self) -> int:
        """The signal that ended it."""
        process, self._process = self._process, 0
        if not process:
            return 0
        os.kill(process, signal.SIGKILL)  # does not change the status of one that is dying already
        self._pipe.close()
        return -os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


def _fault(name: str, ending: int) -> Exception:
    """Time-outs and kills are not cached as errors of the file, since they may not happen on another machine."""
    if ending == signal.SIGXCPU:
        return BuildError(f"{name} is not read after {_MOST_SECONDS} s of work. Add it to the source's `exclude`.")
    if ending in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT):
        return BuildError(f"The reader of {name} was killed, most often for lack of memory. Run `dvc repro` again.")
    return CrashError()


def _serve(pipe: Connection) -> NoReturn:
    """Ends when the pipe does. It holds none of its parent's files, which would keep their locks and pipes open."""
    try:
        gc.freeze()
        gc.set_threshold(20_000)  # a page makes thousands of tuples, and few cycles
        faulthandler.disable()
        os.closerange(3, pipe.fileno())
        os.closerange(pipe.fileno() + 1, max(map(int, os.listdir("/dev/fd"))) + 1)  # noqa: PTH208
        while True:
            pipe.send(_within_limits(pipe.recv()))
    finally:
        os._exit(1)


def _within_limits(work: Callable[[], Any]) -> Any:
    import psutil

    limits = {
        resource.RLIMIT_AS: psutil.Process().memory_info().vms + _MAX_BYTES,
        resource.RLIMIT_CPU: round(time.process_time()) + _MOST_SECONDS,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in limits.items():
        with suppress(ValueError):  # a lower limit is set already
            resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))
    try:
        return work()
    except BaseException as error:
        return error.with_traceback(None)
