"""Retries a download or a model call after a transient failure.

tenacity has one counter of attempts, so the same policy takes more code with it than `retry` does alone.
"""

import email.utils
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

from corpusmill.core.errors import BuildError

Value = TypeVar("Value")

LONGEST_PAUSE = 900  # seconds that a service may ask for
_SILENT_SECONDS = 20  # of waiting, after which the user is told why


class Backoff(NamedTuple):
    """The pause starts at `first` seconds and doubles up to `longest`."""

    tries: int
    first: float
    longest: float
    resets: bool = True  # whether progress resets the count of tries

    def pause(self, failures: int) -> float:
        return min(self.first * 2.0 ** min(failures - 1, 30), self.longest) * random.uniform(1, 1.25)


class TransientError(Exception):
    """A failure that may not recur on a retry. `pause` is the wait that the service asked for, in seconds."""

    def __init__(self, cause: str, pause: float = 0, backoff: Backoff | None = None) -> None:
        super().__init__(cause)
        self.pause, self.backoff = pause, backoff


def retry(
    subject: str,
    attempt: Callable[[], Value],
    usual: Backoff,
    progress: Callable[[], int] = int,
    sleep: Callable[[float], object] | None = None,
) -> Value:
    """Raises the last failure. Each back-off counts its own tries, so a rate limit uses up none of the `usual` ones."""
    failures, reached, waited = Counter[tuple[Backoff, int]](), progress(), 0.0
    while True:
        try:
            return attempt()
        except TransientError as error:
            if error.pause > LONGEST_PAUSE:
                raise BuildError(
                    f"{subject}: the host asks for a pause of {error.pause:,.0f} s. Run again after that."
                ) from None
            backoff, reached = error.backoff or usual, max(reached, progress())
            failures[kind := (backoff, reached if backoff.resets else 0)] += 1
            if failures[kind] >= backoff.tries:
                raise
            pause = max(error.pause, backoff.pause(failures[kind]))
            if waited < _SILENT_SECONDS <= waited + pause:
                print(f"{subject}: {error}. Waiting to try again.", file=sys.stderr, flush=True)
            waited += pause
            (sleep or time.sleep)(pause)


def pause_asked(headers: Mapping[str, str]) -> float:
    """`Retry-After` holds seconds or a date. The Hub sends `RateLimit` instead, with the seconds as `t`."""
    if spent := re.search(r"\br=0\s*;\s*t=(\d{1,9})", headers.get("RateLimit", "")):
        return int(spent[1])
    with suppress(ValueError):
        return max(0, float(headers.get("Retry-After", "")))
    with suppress(ValueError, OverflowError):
        return max(0, email.utils.parsedate_to_datetime(headers.get("Retry-After", "")).timestamp() - time.time())
    return 0
