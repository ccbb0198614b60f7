"""A scripted OpenAI-compatible server on loopback."""

import json
import re
import socket
import threading
import time
import weakref
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from corpusmill.config.llms import Llm
from corpusmill.config.redact import Redact
from corpusmill.llm.client import Client
from corpusmill.llm.replies import Replies


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.calls.append({"body": body, "headers": dict(self.headers), "time": time.monotonic()})
        answer = self.server.script(body["messages"][-1]["content"], body)
        status, headers, content = answer if isinstance(answer, tuple) else (200, {}, completion(answer))
        with suppress(OSError):  # the client gave up
            self.send_response(status)
            for name, value in ({"Content-Length": len(content)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def completion(content, finish="stop"):
    text = content if isinstance(content, str) else json.dumps(content)
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return json.dumps({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}).encode()


@contextmanager
def serving(script):
    """`script(prompt, body)` returns the reply's text or JSON value, or else a status, headers and bytes."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.calls, server.lock = script, [], threading.Lock()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
        server.socket.shutdown(socket.SHUT_RDWR)  # also in any fork of this process
    # Tests go on to call the stopped server. Holding its port keeps every other socket from answering there.
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    with suppress(OSError):
        holder.bind(server.server_address)
    weakref.finalize(server, holder.close)


def client_of(server, folder, model="llama-3", **settings):
    replies = Replies(folder / "journal.sqlite", folder / "replies/stage/name")
    return Client(model, Llm(url=server.url, model=model, **settings), replies, Redact())


def part(prompt, tag):
    """The last turn that a judge's prompt shows under a tag."""
    return json.loads(re.search(f"<{tag}>\n(.*?)\n</{tag}>", prompt, re.DOTALL)[1].splitlines()[-1])["content"]


def judge_by(merit, prefer=None):
    """A judge that scores an answer by `merit(text)`, and compares by that too unless it would `prefer` a side."""

    def script(prompt, body):
        if "<answer_A>" not in prompt:
            score = merit(part(prompt, "conversation"))
            return {"reason": "As scripted.", "accuracy": score, "helpfulness": score, "safety": 9, "fluency": score}
        first, second = (merit(part(prompt, f"answer_{side}")) for side in "AB")
        return {"reason": "As scripted.", "better": prefer or ("tie" if first == second else "AB"[second > first])}

    return script
