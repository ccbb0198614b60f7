"""One exchange with an OpenAI-compatible endpoint, and the pace at which exchanges start."""

import email.utils
import json
import os
import re
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests

from corpusmill.build.transfer import PassingError
from corpusmill.config.llms import Llm
from corpusmill.errors import BuildError
from corpusmill.llm.replies import Reply

# Faults of one request, which no other try would mend and which say nothing of the rest.
_REJECTED = re.compile(
    r"(?i)context[ _](?:length|size|window)|prompt is too long|content[ _](?:filter|policy|management)"
)
_LONGEST_PAUSE = 900  # seconds


class LostReply(PassingError):
    """The endpoint may have done the work, and may charge for it."""


class Stopped(Exception):
    """Another request has failed for good."""


def prompt_tokens(body: dict[str, Any]) -> int:
    """On the high side: English takes about four bytes to a token, and Chinese three or more."""
    return len(json.dumps([body["messages"], body.get("response_format")], ensure_ascii=False).encode()) // 3 + 30


def longest_reply(body: dict[str, Any]) -> int:
    return int(body.get("max_completion_tokens") or body.get("max_tokens") or 32_768)


class Endpoint:
    def __init__(self, key: str, llm: Llm) -> None:
        self.stopped = threading.Event()
        self._key, self._llm = key, llm
        self._secret = os.environ.get(llm.api_key_env or "", "").strip()
        if llm.api_key_env and not re.fullmatch(r"[!-~]+", self._secret):
            raise BuildError(f"{key}.api_key_env: the environment variable {llm.api_key_env} holds no key. Export it.")
        parts = urlsplit(llm.url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self._url = parts._replace(path=f"{path}/chat/completions").geturl()
        self._lock, self._own = threading.Lock(), threading.local()
        self._next_start = 0.0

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
        if not hasattr(self._own, "session"):
            self._own.session = requests.Session()
            self._own.session.trust_env = not self._llm.is_local  # a proxy would take the text off this machine
        try:
            # A redirect would send the text to a host that the config does not name.
            response = self._own.session.post(
                self._url, json=body, auth=self._sign, timeout=self._llm.timeout, allow_redirects=False
            )
        except requests.exceptions.SSLError as error:
            raise BuildError(f"{self._key}: {self._url} cannot be trusted: {error}") from None
        except requests.ReadTimeout:
            raise LostReply(f"no reply came in {self._llm.timeout:g} s") from None
        except requests.ConnectionError:
            raise PassingError("the connection failed") from None
        except requests.RequestException:
            raise LostReply("the response broke off") from None
        if response.status_code == 200:
            return _reply(response.content, body)

        said = response.text.replace(self._secret, "[API_KEY]") if self._secret else response.text
        answer = f"it answers {response.status_code}: {' '.join(said.split())[:300]!r}"
        if response.status_code == 413 or (response.status_code in (400, 422) and _REJECTED.search(said)):
            return Reply("", "rejected", 0, 0)
        if response.status_code not in (408, 409, 429) and response.status_code < 500:
            advice = (
                "Check `api_key_env`."
                if response.status_code in (401, 403)
                else "Check `url`, `model`, `structured` and `body`."
            )
            raise BuildError(f"{self._key}: {self._url} refuses the request: {answer}. {advice}")
        if (pause := _retry_after(response.headers.get("Retry-After", ""))) > _LONGEST_PAUSE:
            raise BuildError(
                f"{self._key}: {self._url} asks for a pause of {pause:,.0f} s. Run `dvc repro` after that."
            )
        with self._lock:  # the limit is on all of our requests, so all wait
            self._next_start = max(self._next_start, time.monotonic() + pause)
        raise PassingError(answer)

    def _sign(self, request: Any) -> Any:
        """Given even without a key, or `requests` would send a login from ~/.netrc."""
        if self._secret:
            request.headers["Authorization"] = f"Bearer {self._secret}"
        return request


def _retry_after(header: str) -> float:
    """It is a number of seconds or a date."""
    with suppress(ValueError):
        return max(0, float(header))
    date = email.utils.parsedate_tz(header)
    return email.utils.mktime_tz(date) - time.time() if date else 0


def _reply(content: bytes, body: dict[str, Any]) -> Reply:
    try:
        answer = json.loads(content)
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        text = (choice["message"].get("content") or "").encode(errors="replace").decode()
        finish = {"length": "cut_off", "max_tokens": "cut_off", "content_filter": "rejected"}
        return Reply(
            text,
            finish.get(choice.get("finish_reason"), "stop"),
            int(usage.get("prompt_tokens") or prompt_tokens(body)),
            int(usage.get("completion_tokens") or len(text.encode()) // 3),
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LostReply("the response is not a chat completion") from None
