"""Makes a crash in a parser's native code cost one record.

A piece is read in a child process. If that crashes, the piece is read again with care: each file, member of an archive
and page is then parsed in a process below its reader's, which survives to report it and to go on with the next.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from corpusmill.core.child import Child, CrashError, KilledError, kept_child
from corpusmill.core.errors import BuildError
from corpusmill.sources.record import Record

Item = TypeVar("Item", bound=tuple[Any, ...])

CRASHED = "parser_crashed"
_BATCH_BYTES = 1 << 20
_ITEM_BYTES = 256


class _State(threading.local):
    is_careful = False
    items: Iterator[Any]  # in a child, those that it has yet to send


_state = _State()


def despite_crashes(read: Callable[[], Iterable[Item]], is_fresh: bool) -> Iterator[Item]:
    """The rows of `read`, which must be the same each time. A row is empty, or ends with its text.

    `read` may use Polars only if the child `is_fresh`.
    """
    count = 0
    with suppress(CrashError):
        for item in _from_child(read, is_fresh, is_careful=False):
            yield item
            count += 1
        return
    _state.is_careful = True
    try:
        yield from islice(read(), count, None)
    finally:
        _state.is_careful = False


def records_apart(read: Callable[[], Iterable[Record]], is_fresh: bool) -> Iterable[Record]:
    """The records of one file. While reading with care, a crash raises `CrashError` after those before it."""
    return _from_child(read, is_fresh, is_careful=True) if _state.is_careful else read()


def parsed(parse: Callable[..., Record], record: Record, *arguments: object) -> Record:
    """`parse(record, *arguments)`, or the record with an error if that crashes."""
    if not _state.is_careful:
        return parse(record, *arguments)
    for _ in range(2):  # an earlier record may be to blame, so only a crash in a new process counts
        with suppress(CrashError), _child(is_fresh=False) as child:
            return child.run(partial(parse, record, *arguments))
    return record._replace(error=CRASHED)


def _from_child(read: Callable[[], Iterable[Item]], is_fresh: bool, is_careful: bool) -> Iterator[Item]:
    with _child(is_fresh) as child:
        child.run(partial(_begin, read, is_careful))
        while batch := child.run(_next_batch):
            yield from batch


@contextmanager
def _child(is_fresh: bool) -> Iterator[Child]:
    try:
        with kept_child(is_fresh) as child:
            yield child
    except KilledError:
        raise BuildError("A reader was killed, most often for lack of memory. Run `dvc repro` again.") from None


def _begin(read: Callable[[], Iterable[object]], is_careful: bool) -> None:
    _state.is_careful = is_careful
    _state.items = iter(read())


def _next_batch() -> list[Any]:
    """A crash loses the whole batch, so with care it is one item."""
    batch, size = [], 0
    for item in _state.items:
        batch.append(item)
        size += _ITEM_BYTES + (len(item[-1]) if item and not _state.is_careful else 0)
        if _state.is_careful or size >= _BATCH_BYTES:
            break
    return batch
