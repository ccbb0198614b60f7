"""Runs PDFium in a process of its own.

It has no limits of its own, and a few kilobytes of PDF can make it crash, loop or ask for any amount of memory. A new
process costs as much as three pages, mostly for its first touch of memory and fonts, so one reads all files of a task.
"""

import os
import resource
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from corpusmill.core.child import Child, CrashError, KilledError
from corpusmill.core.errors import BuildError

Value = TypeVar("Value")

_MAX_BYTES = 1 << 30  # besides what the process has already
_MOST_SECONDS = 600  # of CPU; Tesseract's are not among them

_kept = threading.local()
os.register_at_fork(after_in_child=lambda: vars(_kept).clear())


@contextmanager
def one_child() -> Iterator[Child]:
    """Inside it, `run_apart` uses the same process again."""
    if child := getattr(_kept, "child", None):
        yield child
        return
    child = _kept.child = Child()
    try:
        yield child
    finally:
        _kept.child = None
        child.end()


def run_apart(name: str, work: Callable[[], Value]) -> Value:
    """`work` and its result must pickle. Raises `CrashError` also if it runs out of memory, as PDFium does."""
    limited = partial(_within_limits, work, _MOST_SECONDS)
    try:
        with one_child() as child:
            if child.is_running:  # an earlier file may be to blame, so only a crash in a new process counts
                with suppress(CrashError, MemoryError):
                    return child.run(limited)
            return child.run(limited)
    except MemoryError:
        raise CrashError from None
    except KilledError as error:  # not cached as an error of the file, since it may not happen on another machine
        if error.ending == signal.SIGXCPU:
            fault = f"{name} is not read after {_MOST_SECONDS} s of work. Add it to the source's `exclude`."
        else:
            fault = f"The reader of {name} was killed, most often for lack of memory. Run `dvc repro` again."
        raise BuildError(fault) from None


def _within_limits(work: Callable[[], Value], seconds: int) -> Value:
    import psutil

    limits = {
        resource.RLIMIT_AS: psutil.Process().memory_info().vms + _MAX_BYTES,
        resource.RLIMIT_CPU: round(time.process_time()) + seconds,
    }
    for kind, most in limits.items():
        with suppress(ValueError):  # a lower limit is set already
            resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))
    return work()
