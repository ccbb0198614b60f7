"""Runs calls in a child process, so that a crash in a library's native code ends only that process."""

import faulthandler
import gc
import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe
from multiprocessing.util import Finalize
from typing import NoReturn, TypeVar

Value = TypeVar("Value")

_KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGXCPU)

_idle: dict[bool, list["Child"]] = {}  # by `is_fresh`
os.register_at_fork(after_in_child=_idle.clear)


class CrashError(Exception):
    """The process died of its own work."""


class KilledError(Exception):
    """The process was ended from outside, which says nothing of its input."""

    def __init__(self, ending: int) -> None:
        super().__init__(ending)
        self.ending = ending


class Child:
    """It is a fork, in which Polars would hang, unless it `is_fresh`: then it is a new interpreter."""

    def __init__(self, is_fresh: bool = False) -> None:
        self._is_fresh, self._process = is_fresh, 0

    @property
    def is_running(self) -> bool:
        return bool(self._process)

    def run(self, work: Callable[[], Value]) -> Value:
        """`work` and its result must pickle."""
        if not self._process:
            self._start()
        try:
            self._pipe.send(work)
            result: Value | BaseException = self._pipe.recv()
        except (EOFError, OSError):
            raise KilledError(ending) if (ending := self.end()) in _KILLS else CrashError() from None
        if isinstance(result, BaseException):
            self.end()
            raise result
        return result

    def _start(self) -> None:
        self._pipe, other_end = Pipe()
        sys.stdout.flush()  # or the child would print it again
        if not (process := os.fork()):
            _become_server(other_end.fileno(), self._is_fresh)
        self._process = process
        other_end.close()

    def end(self) -> int:
        """The signal that ended it."""
        process, self._process = self._process, 0
        if not process:
            return 0
        os.kill(process, signal.SIGKILL)  # does not change the status of one that is dying already
        self._pipe.close()
        return -os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


@contextmanager
def kept_child(is_fresh: bool = False) -> Iterator[Child]:
    """A child that stays for later calls, since a new one must load its libraries and kernels."""
    if not _idle:
        Finalize(None, end_kept_children, exitpriority=0)  # unlike `atexit`, it also runs in a pool's worker
    idle = _idle.setdefault(is_fresh, [])
    child = idle.pop() if idle else Child(is_fresh)
    try:
        yield child
    except BaseException:
        child.end()
        raise
    idle.append(child)


def end_kept_children() -> None:
    """A child's CPU time counts as its parent's only if the parent waits for it."""
    for idle in _idle.values():
        while idle:
            idle.pop().end()


def _become_server(pipe: int, is_fresh: bool) -> NoReturn:
    """It holds none of its parent's files, which would keep their locks and pipes open."""
    try:
        gc.freeze()
        os.closerange(3, pipe)
        os.closerange(pipe + 1, max(map(int, os.listdir("/dev/fd"))) + 1)  # noqa: PTH208
        if is_fresh:
            os.set_inheritable(pipe, True)
            program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve({pipe})"
            os.execv(sys.executable, [sys.executable, "-c", program])
        serve(pipe)
    finally:
        os._exit(1)


def serve(descriptor: int) -> NoReturn:
    """Ends when the pipe does."""
    try:
        gc.set_threshold(20_000)  # a page makes thousands of tuples, and few cycles
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        pipe = Connection(descriptor)
        while True:
            pipe.send_bytes(_outcome(pipe.recv_bytes()))
    finally:
        os._exit(1)


def _outcome(work: bytes) -> bytes:
    """Every error in Python must reach the parent, or it would pass for a crash."""
    try:
        return pickle.dumps(pickle.loads(work)())
    except BaseException as error:
        error.add_note(trace := traceback.format_exc())
        try:
            pickle.loads(content := pickle.dumps(error))
        except Exception:
            return pickle.dumps(RuntimeError(trace))
        return content
    finally:
        sys.stdout.flush()
