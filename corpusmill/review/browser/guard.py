"""Who may ask, and what a page may do."""

import os
from pathlib import Path

from flask import Response, abort, request

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-store",  # so that the browser keeps no text on disk
}
HOSTS = ["127.0.0.1", "localhost"]  # Flask refuses any other name, which a site could point at this machine


def refuse_strangers() -> None:
    """Another site may link to a page, since it cannot read the answer. It may do nothing else."""
    headers = request.headers
    is_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    if headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not is_link:
        abort(403, "Only its own page may ask.")
    if headers.get("Origin", request.host_url[:-1] if request.method != "POST" else "") != request.host_url[:-1]:
        abort(403, "Only its own page may ask.")
    if _account_of(request.environ.get("REMOTE_PORT", 0), request.environ["SERVER_PORT"]) not in (None, 0, os.getuid()):
        abort(403, "Only the account that started it may ask.")


def _account_of(port: int, own_port: str) -> int | None:
    """Every account of a shared machine can reach loopback. Linux lists the owner of each connection."""
    ends = [f":{int(number):04X}" for number in (port, own_port)]
    for table in filter(Path.exists, (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))):
        for _, local, remote, state, *_, owner in (line.split()[:8] for line in table.read_text().splitlines()):
            if [local[-5:], remote[-5:]] == ends and state != "06":  # a closed connection has no owner
                return int(owner)
    return None


def restrict(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response
