"""A web server on loopback that can be told to fail."""

import re
import threading
from collections import defaultdict
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server, unquote(urlsplit(self.path).path)
        site.requests.append((self.command, path, dict(self.headers)))
        fault = site.faults[path].pop(0) if self.command == "GET" and site.faults[path] else None
        page = self.forwarded() if site.behind else site.files.get(path, self.index(path))
        status, headers, body = page if isinstance(page, tuple) else (200, {}, page)
        if isinstance(fault, int) or body is None:
            status, headers, body = fault or 404, {}, b""
        elif (
            (start := re.match(r"bytes=(\d+)-", self.headers.get("Range", "")))
            and fault != "no ranges"
            and not site.behind
        ):
            status, body = 206, body[int(start[1]) :]
        self.send_response(status)
        kind = {"Content-Type": "text/html"} if path.endswith(("/", ".html")) else {}
        for name, value in ({"Content-Length": len(body)} | kind | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if fault == "drop" else body)

    do_HEAD = do_POST = do_GET

    def forwarded(self):
        with closing(HTTPConnection("127.0.0.1", self.server.behind)) as connection:
            connection.request(self.command, self.path, headers=dict(self.headers))
            response = connection.getresponse()
            headers = {name: value for name, value in response.getheaders() if name not in ("Server", "Date")}
            return response.status, headers, response.read()

    def index(self, path):
        below = {re.match("[^/]*/?", name[len(path) :])[0] for name in self.server.files if name.startswith(path)}
        links = "".join(f'<a href="{quote(name)}">x</a>' for name in sorted(below))
        return f'<a href="?C=N">Name</a><a href="../">Up</a>{links}'.encode() if below and path[-1] == "/" else None

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(files=None, behind=None):
    """`files` maps a path to its bytes, or to a status, headers and bytes. `faults` are for its next requests.

    With `behind`, the port of another server on loopback, it passes on that one's answers instead.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.files, site.faults, site.requests = dict(files or {}), defaultdict(list), []
        site.behind = behind
        site.url = f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()
