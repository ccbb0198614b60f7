"""Sends the requests that have no stored reply, within a spending cap. Prompts and replies are redacted."""

import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

import polars as pl

from corpusmill.config.llms import Llm
from corpusmill.config.redact import Redact
from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.retries import Backoff, TransientError, retry
from corpusmill.llm.asking import Request, fault_of, to_body
from corpusmill.llm.endpoint import Endpoint, LostReply, NotSent, Stopped, Unreachable, longest_reply, prompt_tokens
from corpusmill.llm.replies import REJECTION, KeySet, Replies, Reply
from corpusmill.prepare.privacy.values import redact_values

_BATCH = 500
_TRIAL = 100  # requests

Body = dict[str, Any]
Item = TypeVar("Item")


class _Call(NamedTuple):
    key: str
    body: Body
    is_repeat: bool = False  # of a request that an earlier run had rejected


class Client:
    def __init__(self, name: str, llm: Llm, replies: Replies, redaction: Redact) -> None:
        self.name, self.llm = name, llm
        self._key, self._replies, self._redaction = f"llms.{name}", replies, redaction
        self._used, self._charged = KeySet(), KeySet()  # a rejection is only used, and a charged reply may replace it
        self._prompt_tokens = self._reply_tokens = 0
        self._committed = 0.0  # their cost, and the most that lost replies and those under way may cost
        self._lock, self._arriving, self._storing = threading.Lock(), threading.Lock(), threading.Lock()
        self._next_commit: tuple[list[tuple[_Call, Reply]], Future[None]] = [], Future()
        self._endpoint: Endpoint | None = None
        self._rejected: set[str] = set()  # in this run
        self._has_announced = self._has_worked = self._has_answered = self._is_offline = False

    @property
    def usage(self) -> dict[str, Any]:
        """Of the replies used, whenever they were paid for."""
        return {
            "model": self.llm.model,
            "replies": self._used.count,
            "prompt_tokens": self._prompt_tokens,
            "reply_tokens": self._reply_tokens,
            "cost": round(self._cost(self._prompt_tokens, self._reply_tokens), 6),
        }

    def estimate(self, requests: Iterable[Request], later: Iterable[tuple[Request, int]] = ()) -> int:
        """Print the maximum cost of `requests`, and stop if it exceeds the cap. Returns how many have no reply yet.

        `later` has an example, and the number, of the requests that can be written only once these are answered.
        """
        lacking, cost = 0, 0.0
        for call in self._unanswered(requests):
            lacking, cost = lacking + 1, cost + self._most(call.body)
        if not (calls := lacking):
            return 0
        for example, count in later:
            calls, cost = calls + count, cost + count * self._most(to_body(example, self.llm))
        said = f"{calls:,} calls may cost up to {cost:,.4f}"
        if self._used.count:
            said += f", after {self._committed:,.4f} for {self._used.count:,} stored replies"
        if self._committed + cost > self.llm.max_cost:
            raise BuildError(
                f"{self._key}: {said}. That exceeds `max_cost`, {self.llm.max_cost:g}, so they were not made. "
                "Raise it, or ask for less."
            )
        if not self._has_announced:
            print(f"{self._key}: {said}. The cap is {self.llm.max_cost:g}.", flush=True)
        self._has_announced = True
        return lacking

    def ask_all(self, pairs: Callable[[], Iterable[tuple[Item, Request]]]) -> Iterator[tuple[Item, Reply]]:
        """`estimate` and `ask` for more requests than fit in memory. `pairs` must give the same ones at each call.

        All replies are stored before any is read back, so that no request waits for the slowest of a batch.
        """

        def requests() -> Iterator[Request]:
            return (request for _, request in pairs())

        if (lacking := self.estimate(requests())) > _BATCH:
            used = self._used.count
            self.ask(list(islice(requests(), _BATCH)))  # stops if the first replies are useless
            self._fetch_all(self._unanswered(requests()), lacking - (self._used.count - used))
        for batch in _batches(pairs()):
            items, asked = zip(*batch, strict=True)
            yield from zip(items, self.ask(asked), strict=True)

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        keys, bodies = self._keyed(requests)
        found = self._find(bodies)
        has_all = len(found) == len(bodies)
        if not (has_all and self._is_offline):
            try:
                self._complete(dict(zip(keys, requests, strict=True)), bodies, found)
            except Unreachable as error:
                if not has_all:
                    raise
                print(f"{error} The requests that it rejected before stay rejected.", flush=True)
                self._endpoint, self._is_offline = None, True
        self._check_answered(found)
        texts, _ = redact_values([found[key].text for key in keys], self._redaction)  # it may have become stricter
        return [found[key]._replace(text=text) for key, text in zip(keys, texts, strict=True)]

    def _complete(self, requests: dict[str, Request], bodies: dict[str, Body], found: dict[str, Reply]) -> None:
        """Adds to `found` the replies that it lacks. What an earlier run had rejected is asked for once more."""

        def lacking(keys: Iterable[str]) -> dict[str, Body]:
            return {
                key: bodies[key] for key in keys if found.get(key, REJECTION) == REJECTION and key not in self._rejected
            }

        def fetch(keys: Iterable[str]) -> None:
            if wanted := lacking(keys):
                self._fetch_all((_Call(key, body, key in found) for key, body in wanted.items()), len(wanted))
                found.update(self._find(wanted))

        if len(lacking(bodies)) > _TRIAL and not self._has_worked:
            fetch(sorted(bodies)[:_TRIAL])
            self._check_trial(requests, found)
        fetch(bodies)

    def _check_answered(self, found: dict[str, Reply]) -> None:
        self._has_answered |= any(reply.finish != "rejected" for reply in found.values())
        if found and not self._has_answered:
            example = self._endpoint and self._endpoint.last_rejection
            raise BuildError(
                f"{self._key}: every request so far was rejected{f'; the last time, {example}' if example else ''}. "
                "If they are too long, lower `max_tokens` or give the server a longer context, and run again."
            )

    def _check_trial(self, requests: dict[str, Request], found: dict[str, Reply]) -> None:
        """Stop if none of the first replies is usable, before paying for the rest."""
        self._check_answered(found)
        faults = Counter(fault_of(reply, requests[key]) for key, reply in found.items())
        self._has_worked = None in faults
        if not self._has_worked:
            counts = ", ".join(f"{count:,} {fault}" for fault, count in faults.most_common())
            raise BuildError(
                f"{self._key}: no reply so far can be used ({counts}), so no more were asked for. "
                "Raise `max_tokens` if they are cut off; otherwise check `model` and `structured`."
            )

    def _keyed(self, requests: Sequence[Request]) -> tuple[list[str], dict[str, Body]]:
        from corpusmill.prepare.privacy.redaction import redact

        said = [text for one in requests for text in (one.prompt, *(content for _, content in one.earlier))]
        redacted = iter(redact(pl.Series(said, dtype=pl.String), self._redaction)[0].to_list())
        safe = (
            one._replace(prompt=next(redacted), earlier=[(role, next(redacted)) for role, _ in one.earlier])
            for one in requests
        )
        bodies = [to_body(one, self.llm) for one in safe]
        keys = list(map(fingerprint.of_value, bodies))
        self._replies.note_origins((key, one.document) for key, one in zip(keys, requests, strict=True) if one.document)
        return keys, dict(zip(keys, bodies, strict=True))

    def _unanswered(self, requests: Iterable[Request]) -> Iterator[_Call]:
        """Each distinct request that has no stored reply."""
        seen = KeySet()
        for batch in _batches(requests):
            _, bodies = self._keyed(batch)
            lacking = seen.add(bodies.keys() - self._find(bodies).keys())
            yield from (_Call(key, body) for key, body in bodies.items() if key in lacking)

    def _find(self, keys: Iterable[str]) -> dict[str, Reply]:
        found = self._replies.find(keys)
        self._count(found)
        return found

    def _count(self, replies: dict[str, Reply], reserved: float = 0) -> None:
        with self._lock:
            self._used.add(replies)
            new = [replies[key] for key in self._charged.add(key for key in replies if replies[key] != REJECTION)]
            prompts, written = sum(reply.prompt_tokens for reply in new), sum(reply.reply_tokens for reply in new)
            self._prompt_tokens += prompts
            self._reply_tokens += written
            self._committed += self._cost(prompts, written) - reserved

    def _cost(self, prompt: int, reply: int) -> float:
        return (prompt * (self.llm.input_price or 0) + reply * (self.llm.output_price or 0)) / 1e6

    def _most(self, body: Body) -> float:
        return self._cost(prompt_tokens(body), longest_reply(body))

    def _fetch_all(self, calls: Iterator[_Call], total: int) -> None:
        from tqdm import tqdm

        if not (first := list(islice(calls, 1))):
            return
        endpoint = self._endpoint = self._endpoint or Endpoint(self._key, self.llm)
        finished, unfinished = SimpleQueue[Future[None]](), 0
        progress = tqdm(None, self._key, total, unit="call", mininterval=0.2 if sys.stderr.isatty() else 10, delay=1)

        def wait_for_one() -> None:
            if not isinstance((call := finished.get()).exception(), Stopped):
                call.result()
            progress.update()

        # After a failure or a signal nothing new starts. The pool waits for the replies under way: they are paid for.
        with _termination_as_interrupt(), progress, ThreadPoolExecutor(self.llm.concurrency) as pool:
            try:
                for call in chain(first, calls):
                    pool.submit(self._fetch, endpoint, call).add_done_callback(finished.put)
                    if unfinished < self.llm.concurrency + _BATCH:  # the workers stay busy while a batch is prepared
                        unfinished += 1
                    else:
                        wait_for_one()
                for _ in range(unfinished):
                    wait_for_one()
            except BaseException:
                endpoint.stopped.set()
                raise

    def _fetch(self, endpoint: Endpoint, call: _Call) -> None:
        try:
            self._store(call, self._with_retries(endpoint, call.body, call.is_repeat))
        except Exception:
            endpoint.stopped.set()
            raise

    def _store(self, call: _Call, reply: Reply) -> None:
        """Returns once the reply is on disk. Replies that arrive during one commit share the next."""
        with self._arriving:
            arrived, stored = self._next_commit
            arrived.append((call, reply))
            is_first = len(arrived) == 1
        if is_first:
            with self._storing:
                with self._arriving:
                    self._next_commit = [], Future()
                try:
                    self._commit(arrived)
                    stored.set_result(None)
                except Exception as error:
                    stored.set_exception(error)
        stored.result()

    def _commit(self, batch: list[tuple[_Call, Reply]]) -> None:
        texts, _ = redact_values([reply.text for _, reply in batch], self._redaction)
        replies = {call.key: reply._replace(text=text) for (call, reply), text in zip(batch, texts, strict=True)}
        self._replies.add(replies)
        self._count(replies, reserved=sum(self._most(call.body) for call, _ in batch))
        self._rejected.update(key for key, reply in replies.items() if reply == REJECTION)

    def _with_retries(self, endpoint: Endpoint, body: Body, is_repeat: bool) -> Reply:
        def attempt() -> Reply:
            endpoint.wait_for_turn(body)
            self._reserve(self._most(body))
            try:
                return endpoint.post(body)
            except TransientError as error:
                if not isinstance(error, LostReply):
                    self._reserve(-self._most(body))
                if is_repeat and isinstance(error, NotSent) and not endpoint.answered:  # a clone may have no server
                    raise Unreachable(f"{self._key}: {self.llm.url} cannot be reached.") from None
                raise

        usual = Backoff(self.llm.retries + 1, first=0.5, longest=60, resets=False)
        try:
            return retry(self._key, attempt, usual, lambda: endpoint.answered, endpoint.stopped.wait)
        except TransientError as error:
            advice = " Check the account's credit and `requests_per_minute`." if error.backoff else ""
            raise BuildError(
                f"{self._key}: {self.llm.url} failed {(error.backoff or usual).tries} times; last error: {error}."
                f"{advice} The replies so far are kept, and `dvc repro` resumes from there."
            ) from None

    def _reserve(self, cost: float) -> None:
        with self._lock:
            if cost > 0 and self._committed + cost > self.llm.max_cost:
                raise BuildError(
                    f"{self._key}: one more call could exceed `max_cost`, {self.llm.max_cost:g}. "
                    "The replies so far are kept. Raise it to continue."
                )
            self._committed += cost


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    waiting = iter(items)
    while batch := list(islice(waiting, _BATCH)):
        yield batch


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """`kill` and job schedulers send SIGTERM, which would end the process at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
