"""Where a crawl may go: its scope, and no private address that the user did not name."""

import ipaddress
import socket
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

from w3lib.url import safe_url_string

_WEB_PORTS = {"http": 80, "https": 443}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_LONGEST_URL = 2000


def normal_url(url: str) -> str | None:
    """The URL without its fragment. None if it is not a web address, or holds a login."""
    with suppress(ValueError):
        parts = urlsplit(safe_url_string(url.strip()))
        if parts.scheme in _WEB_PORTS and parts.hostname and "@" not in parts.netloc and len(url) <= _LONGEST_URL:
            host = parts.netloc.lower().removesuffix(f":{_WEB_PORTS[parts.scheme]}") if parts.port != 0 else ""
            path = urljoin("/", "/" + parts.path.lstrip("/").replace("%2E", ".").replace("%2e", "."))
            return parts._replace(netloc=host, path=path, fragment="").geturl() if host else None
    return None


def origin_of(url: str) -> str:
    return "/".join(url.split("/")[:3])


def place_of(url: str) -> str:
    """The form of a URL that is compared with the scope. It ignores `https` and `www`."""
    return url.partition("://")[2].removeprefix("www.")


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):  # which has several ways to carry an IPv4 address
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip)
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or getattr(ip, "is_site_local", False))


class Guard:
    """Stands in for `getaddrinfo`, so that it judges the very address that a connection then uses.

    A named host may be private at the addresses and port it had when the crawl began. A public one cannot turn private.
    """

    def __init__(self, named: Iterable[str]) -> None:
        self.refused: set[tuple[str, int]] = set()
        self._allowed = set()
        for parts in map(urlsplit, {origin_of(url) for url in named}):
            with suppress(OSError):  # the crawl reports a host that cannot be found
                for *_, (address, *_) in socket.getaddrinfo(parts.hostname, None, type=socket.SOCK_STREAM):
                    ports = [parts.port] if parts.port else _WEB_PORTS.values()
                    self._allowed |= {(parts.hostname, address, port) for port in ports}

    def __call__(self, host: str, port: int, *options: int) -> list[Any]:
        found = socket.getaddrinfo(host, port, *options)
        kept = [one for one in found if is_public(str(one[4][0])) or (host, one[4][0], port) in self._allowed]
        if not kept:
            self.refused.add((host, port))
        return kept

    def has_refused(self, url: str) -> bool:
        parts = urlsplit(url)
        return (parts.hostname, parts.port or _WEB_PORTS[parts.scheme]) in self.refused
