"""Sends one request to an OpenAI-compatible endpoint, with rate limiting."""

import json
import os
import re
import threading
import time
import weakref
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import orjson
import requests
import urllib3

from corpusmill.config.llms import Llm
from corpusmill.core.errors import BuildError
from corpusmill.core.retries import LONGEST_PAUSE, Backoff, TransientError, pause_asked
from corpusmill.llm.replies import REJECTION, Reply

# Errors that affect one request only, and that a retry would not fix. Each service words them differently.
_REJECTED = re.compile(
    r"(?i)context[ _](?:length|size|window)|(?:prompt|input) is too long|prompt 超长|maximum prompt length"
    r"|range of input length|exceeded model token limit|input token count"
    r"|maximum model length|max_model_len|string_above_max_length|`inputs` tokens"
    r"|invalid_prompt|was flagged|censorship_blocked"
    r"|content[ _](?:filter|policy|management|exists risk)|data_?inspection_?failed|敏感内容"
)
# A reasoning model thought until it had no tokens left. OpenAI answers 400 where others send a cut-off reply.
_OUTPUT_LIMIT = re.compile(r"(?i)model output limit was reached|finish the message because max_tokens was reached")
# DashScope says `insufficient_quota` for its limit per minute, in OpenAI's words. Only the link tells them apart.
_NO_CREDIT = re.compile(
    r"(?is)openai\.com.*insufficient_quota|insufficient_quota.*openai\.com"
    r"|exceeded_current_quota|free allocated quota|余额不足"
)
_RATE_LIMIT = Backoff(tries=10, first=1, longest=60)  # over four minutes in which no request gets through
_FINISHES = {
    **dict.fromkeys(("", "stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "cut_off"),
    **dict.fromkeys(("content_filter", "sensitive", "refusal"), "rejected"),
}
_INTERRUPTED = re.compile("error|abort|insufficient_system_resource")  # the status is 200 all the same
_MAX_REPLY_BYTES = 16 << 20


class LostReply(TransientError):
    """The endpoint may have done the work, and may charge for it."""


class NotSent(TransientError):
    """No connection could be made."""


class Unreachable(BuildError):
    """There is no server, or no key for it."""


class Stopped(Exception):
    """Another request has failed permanently."""


def prompt_tokens(body: dict[str, Any]) -> int:
    """An overestimate: English takes about four bytes to a token, and Chinese three or more."""
    return len(json.dumps([body["messages"], body.get("response_format")], ensure_ascii=False).encode()) // 3 + 30


def longest_reply(body: dict[str, Any]) -> int:
    return int(body.get("max_completion_tokens") or body.get("max_tokens") or 32_768)


class Endpoint:
    def __init__(self, key: str, llm: Llm) -> None:
        self.stopped = threading.Event()
        self.answered = 0  # requests
        self.last_rejection = ""
        self._key, self._llm = key, llm
        self._secret = os.environ.get(llm.api_key_env or "", "").strip()
        if llm.api_key_env and not re.fullmatch(r"[!-~]+", self._secret):
            raise Unreachable(f"{key}.api_key_env: the environment variable {llm.api_key_env} holds no key. Export it.")
        parts = urlsplit(llm.url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self._url = parts._replace(path=f"{path}/chat/completions").geturl()
        self._lock = threading.Lock()
        # What a `Session` would work out again for each request, at twice the cost. This follows no redirect, which
        # would send the text to a host that the config does not name, and reads no login from ~/.netrc.
        self._adapter = requests.adapters.HTTPAdapter(pool_maxsize=llm.concurrency)
        weakref.finalize(self, self._adapter.close)
        with requests.Session() as session:
            session.trust_env = not llm.is_local  # a proxy would take the text off this machine
            self._settings: Mapping[str, Any] = session.merge_environment_settings(self._url, {}, True, None, None)
            headers = {**session.headers, "Content-Type": "application/json"}
        if self._secret:
            headers["Authorization"] = f"Bearer {self._secret}"
        self._request = requests.Request("POST", self._url, headers).prepare()
        self._next_start = 0.0
        self._renamed: dict[str, str] = {}  # fields that this endpoint takes under another name

    def wait_for_turn(self, body: dict[str, Any]) -> None:
        """Starts are evenly spaced, so no window of time holds more than its share."""
        limits = (
            (1, self._llm.requests_per_minute),
            (prompt_tokens(body) + longest_reply(body), self._llm.tokens_per_minute),
        )
        gap = max(60 * amount / limit if limit else 0 for amount, limit in limits)
        while not self.stopped.is_set():
            with self._lock:
                if (wait := self._next_start - time.monotonic()) <= 0:
                    self._next_start = time.monotonic() + gap
                    return
            self.stopped.wait(wait)
        raise Stopped

    def post(self, body: dict[str, Any]) -> Reply:
        sent = {self._renamed.get(name, name): value for name, value in body.items()}
        response, content = self._exchange(sent)
        status, said = response.status_code, content.decode(errors="replace")
        said = said.replace(self._secret, "[API_KEY]") if self._secret else said
        answer = f"it answers {status}: {' '.join(said[:1000].split())[:300]!r}"
        if status == 200:
            self.answered += 1
            return _reply(content, body, answer)
        if "max_tokens" in sent and re.search(r"(?i)unsupported.{,200}max_completion_tokens", said):
            self._renamed = {"max_tokens": "max_completion_tokens"}  # OpenAI's name, which many other servers ignore
            return self.post(body)
        if status == 400 and _OUTPUT_LIMIT.search(said):
            return Reply("", "cut_off", prompt_tokens(body), longest_reply(body))
        is_too_large = status == 413 or (status == 429 and "request too large" in said.lower())  # for a whole minute
        if is_too_large or (status in (400, 403, 422, 451) and _REJECTED.search(said)):
            self.last_rejection = answer
            return REJECTION
        if (status not in (408, 409, 429) and status < 500) or _NO_CREDIT.search(said):
            raise BuildError(f"{self._key}: {self._url} refuses the request: {answer}. {_advice(status, said)}")
        if (pause := pause_asked(response.headers)) > LONGEST_PAUSE:
            raise TransientError(answer, pause)  # which ends the stage
        with self._lock:  # the limit is on all of our requests, so all wait
            self._next_start = max(self._next_start, time.monotonic() + pause)
        if status == 429:
            raise TransientError(answer, backoff=_RATE_LIMIT)
        if status in (504, 524):  # a gateway gave up, but the model went on
            raise LostReply(answer)
        raise TransientError(answer)

    def _exchange(self, body: dict[str, Any]) -> tuple[requests.Response, bytes]:
        request = self._request.copy()
        request.prepare_body(orjson.dumps(body), None)
        timeout, content = self._llm.timeout, bytearray()
        deadline = time.monotonic() + timeout  # a busy service may send blank lines for as long as one listens
        try:
            with self._adapter.send(request, timeout=timeout, **self._settings) as response:
                while block := response.raw.read1(1 << 16, decode_content=True):
                    content += block
                    if len(content) > _MAX_REPLY_BYTES:
                        raise BuildError(f"{self._key}: {self._url} sends over 16 MB for one reply. Check `url`.")
                    if time.monotonic() > deadline:
                        raise requests.ReadTimeout
        except requests.exceptions.SSLError as error:
            raise BuildError(f"{self._key}: {self._url} cannot be trusted: {error}") from None
        except (requests.ReadTimeout, urllib3.exceptions.ReadTimeoutError):
            raise LostReply(f"no reply came in {timeout:g} s") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            if error.args and isinstance(error.args[0], urllib3.exceptions.MaxRetryError):  # nothing was sent
                raise NotSent("the connection failed") from None
            raise LostReply("the response broke off") from None
        return response, bytes(content)


def _advice(status: int, said: str) -> str:
    if status in (402, 429):
        return "The account has no credit left."
    if status in (401, 403):
        return "Check `api_key_env`."
    if "response_format" in said:
        return "Set `structured` to json_object, or else to prompt."
    if field := re.search(r"\b(?:temperature|seed)\b", said):
        return f"To leave that out, write `body: {{{field[0]}: null}}`."
    return "Check `url`, `model`, `structured` and `body`."


def _reply(content: bytes, body: dict[str, Any], answer: str) -> Reply:
    try:
        completion = json.loads(content)
        choice, usage = completion["choices"][0], completion.get("usage") or {}
        if _INTERRUPTED.search(finish := (choice.get("finish_reason") or "").lower()):
            raise LostReply(f"the reply was broken off ({finish[:40]})")
        if isinstance(text := choice["message"].get("content") or "", list):  # parts, among which is the thinking
            text = "".join(part["text"] for part in text if part["type"] == "text")
        thought = choice["message"].get("reasoning_content") or choice["message"].get("reasoning")
        if thought and isinstance(thought, str) and not text.lstrip().startswith("<think>"):  # it was paid for
            text = f"<think>{thought.replace('</think>', '')}</think>{text}"
        text = text.encode(errors="replace").decode()
        asked = int(usage.get("prompt_tokens") or prompt_tokens(body))
        # Some services charge for thinking, but count it only in the total.
        written = max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - asked)
        return Reply(text, _FINISHES.get(finish, finish[:40]), asked, written or len(text.encode()) // 3)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        raise LostReply(f"{answer}, which is no chat completion") from None
