"""Fetches the waiting links batch by batch, breadth first, within the limits and each site's wishes."""

import gzip
import io
import time
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import urlsplit

import scrapy
from protego import Protego
from scrapy.crawler import CrawlerProcess
from scrapy.exceptions import CloseSpider, DontCloseSpider, DownloadCancelledError, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import IGNORED_EXTENSIONS, LinkExtractor
from tqdm import tqdm
from twisted.internet._resolver import GAIResolver

from corpusmill.core.retries import pause_asked
from corpusmill.sources.crawling.addresses import Guard, normal_url, origin_of, place_of
from corpusmill.sources.crawling.journal import Journal, Link
from corpusmill.sources.fetching import hosts
from corpusmill.sources.opt_out import AGENT, HEADERS, signals_no_training, wishes_of
from corpusmill.sources.takedowns import Takedowns
from corpusmill.sources.xml_trees import UnreadableXml, parse_xml

_BATCH, _TRIES, _MOST_SITEMAPS, _MOST_REDIRECTS = 200, 3, 1000, 5
_PAGE_BYTES, _SITEMAP_BYTES = 16 << 20, 50 << 20
_LONGEST_DELAY = 600  # seconds; a site that asks for more is left alone
_LONGEST_BACK_OFF = 10  # seconds, where a busy site does not say how long to wait
_ROBOTS_BYTES, _ROBOTS_SECONDS = 512 << 10, 24 * 3600  # read, and trusted; RFC 9309 sets both
# Scrapy takes these endings for files, but they also end the names of pages: /wiki/Node.js, /wiki/Character.ai.
_UNCERTAIN = (".js", ".py", ".rb", ".sh", ".bat", ".bin", ".ai", ".au", ".ps", ".ra", ".rm", ".qt", ".mid", ".doc")
_NOT_PAGES = tuple({f".{ending}" for ending in IGNORED_EXTENSIONS} - {*_UNCERTAIN})


@dataclass(frozen=True)
class Limits:
    scope: tuple[str, ...]  # prefixes, as `place_of` gives them
    depth: int
    pages: int
    megabytes: float
    delay: float  # seconds between two requests to one host
    takedowns: Takedowns


def crawl(journal: Journal, limits: Limits, guard: Guard, contact: str | None) -> None:
    class Resolver:
        def __init__(self, reactor: Any) -> None:
            self._reactor = reactor

        def install_on_reactor(self) -> None:
            self._reactor.installNameResolver(GAIResolver(self._reactor, getaddrinfo=cast(Any, guard)))

    # The spider itself handles robots.txt, redirects and retries. A proxy would resolve names past the guard.
    unused = "COOKIES HTTPPROXY METAREFRESH REDIRECT REFERER REMOTE_CONTROL RETRY TELNETCONSOLE"
    settings = {f"{part}_ENABLED": False for part in unused.split()} | {
        "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        "DOWNLOAD_DELAY": limits.delay,
        "DOWNLOAD_DELAY_JITTER": 0,
        "DOWNLOAD_MAXSIZE": _PAGE_BYTES,
        "DOWNLOAD_TIMEOUT": 60,
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "HTTPERROR_ALLOW_ALL": True,
        "LOG_LEVEL": "ERROR",
        "TWISTED_DNS_RESOLVER": Resolver,
        "USER_AGENT": hosts.user_agent(contact or hosts.contact()),
    }
    process = CrawlerProcess(settings)
    with tqdm(initial=journal.pages, unit="page", disable=None) as bar:
        process.crawl(Spider, journal=journal, limits=limits, guard=guard, bar=bar)
        process.start()


class Spider(scrapy.Spider):
    name = AGENT

    def __init__(self, journal: Journal, limits: Limits, guard: Guard, bar: Any) -> None:
        super().__init__()
        self._journal, self._limits, self._guard, self._bar = journal, limits, guard, bar
        self._robots: dict[str, Protego | str] = {}  # by origin: its rules, or why nothing may be fetched
        self._least_delays: dict[str, float] = {}  # by host, where robots.txt has been read
        self._links = LinkExtractor(deny_extensions=(), unique=False)
        self._sitemaps = 0
        self._robots_since = time.monotonic()

    async def start(self) -> AsyncIterator[scrapy.Request]:
        self.crawler.signals.connect(self._on_idle, scrapy.signals.spider_idle)
        self.crawler.signals.connect(self._set_pace, scrapy.signals.response_downloaded)
        for request in self._next_batch():
            yield request

    def _on_idle(self) -> None:
        if requests := self._next_batch():
            for request in requests:
                self.crawler.engine.crawl(request)
            raise DontCloseSpider

    def _next_batch(self) -> list[scrapy.Request]:
        if time.monotonic() - self._robots_since > _ROBOTS_SECONDS:
            self._robots, self._robots_since = {}, time.monotonic()
        room = min(_BATCH, self._limits.pages - self._journal.pages)
        while room > 0 and not self._is_full and (links := self._journal.waiting(self._limits.depth, room)):
            if unknown := {origin_of(link.url) for link in links if not self._refusal(link)} - self._robots.keys():
                return [self._ask_robots(origin, f"{origin}/robots.txt", 0) for origin in unknown]
            if requests := [request for link in links if (request := self._ask(link))]:
                return requests
        return []

    @property
    def _is_full(self) -> bool:
        return self._journal.page_bytes >= self._limits.megabytes * 1e6

    def _refusal(self, link: Link) -> str | None:
        if not self._in_scope(link):
            return "out of scope"
        return "taken down" if self._limits.takedowns.lists_url(link.url) else None

    def _in_scope(self, link: Link) -> bool:
        """A sitemap may lie anywhere on a host that is in scope."""
        scope = self._limits.scope
        return place_of(link.url).startswith(
            tuple("".join(one.partition("/")[:2]) for one in scope) if link.is_sitemap else scope
        )

    def _ask_robots(self, origin: str, url: str, redirects: int) -> scrapy.Request:
        self._robots[origin] = "failed"  # as RFC 9309 has it: a site that cannot state its rules is not crawled

        def on_error(failure: Any) -> None:
            self._robots[origin] = "private address" if self._guard.has_refused(url) else "failed"

        def on_rules(response: Response) -> Iterator[scrapy.Request]:
            if (target := _location(response)) and redirects < _MOST_REDIRECTS:
                yield self._ask_robots(origin, target, redirects + 1)
            elif response.status < 300 or (400 <= response.status < 500 and response.status != 429):
                rules = response.body[:_ROBOTS_BYTES] if response.status < 300 else b""
                self._obey(origin, rules.decode("utf-8-sig", "replace"))

        return scrapy.Request(url, on_rules, errback=on_error, dont_filter=True)

    def _obey(self, origin: str, robots: str) -> None:
        rules = Protego.parse(robots)
        rate = rules.request_rate(AGENT)
        delay = max(rules.crawl_delay(AGENT) or 0, rate.seconds / max(rate.requests, 1) if rate else 0)
        is_welcome = delay <= _LONGEST_DELAY and not signals_no_training(robots)
        self._robots[origin] = rules if is_welcome else "forbidden by robots.txt"
        host = urlsplit(origin).hostname or ""
        self._least_delays[host] = max(self._least_delays.get(host, 0), delay)
        self._set_delay(host, 0)
        self._add(rules.sitemaps, depth=1, is_sitemap=True)

    def _set_pace(self, response: Response, request: scrapy.Request) -> None:
        """Runs as a signal handler, since the host's next request starts before any callback runs."""
        host = urlsplit(request.url).hostname or ""
        delay = self.crawler.engine.downloader.slots[host].delay
        if response.status in (429, 503):
            asked = pause_asked({"Retry-After": (response.headers.get("Retry-After") or b"").decode("latin-1")})
            self._set_delay(host, asked or max(delay, min(2 * max(delay, 0.1), _LONGEST_BACK_OFF)))
        else:
            self._set_delay(host, delay / 2)

    def _set_delay(self, host: str, delay: float) -> None:
        delay = max(self._limits.delay, min(max(delay, self._least_delays.get(host, 0)), _LONGEST_DELAY))
        downloader = self.crawler.engine.downloader
        downloader.per_slot_settings[host] = {"delay": delay}
        if host in downloader.slots:
            downloader.slots[host].delay = delay

    def _ask(self, link: Link) -> scrapy.Request | None:
        rules = self._refusal(link) or self._robots[origin_of(link.url)]
        if isinstance(rules, str) or not rules.can_fetch(link.url, AGENT):
            self._journal.settle(link, rules if isinstance(rules, str) else "forbidden by robots.txt")
            return None
        meta = {"link": link, "download_maxsize": _SITEMAP_BYTES if link.is_sitemap else _PAGE_BYTES}
        return scrapy.Request(link.url, self._on_response, errback=self._on_error, meta=meta, dont_filter=True)

    def _on_error(self, failure: Any) -> None:
        link = failure.request.meta["link"]
        if self._guard.has_refused(link.url):
            self._journal.settle(link, "private address")
        elif failure.check(DownloadCancelledError, IgnoreRequest) and "size" in failure.getErrorMessage().lower():
            self._journal.settle(link, "too large")
        else:
            self._try_again(link)

    def _try_again(self, link: Link) -> None:
        self._journal.settle(link, "waiting" if link.tries + 1 < _TRIES else "failed")

    def _on_response(self, response: Response) -> None:
        link, state = response.meta["link"], "failed"
        if self._is_full:
            raise CloseSpider
        if response.status == 429 or response.status >= 500:
            self._try_again(link)
            return
        try:
            state = self._take(link, response)
        finally:  # or a page that cannot be parsed would be asked for without end
            self._journal.settle(link, state)
        self._bar.update(self._journal.pages - self._bar.n)

    def _take(self, link: Link, response: Response) -> str:
        target = _location(response)
        if target:
            self._add([target], link.depth, link.is_sitemap)
        if response.status >= 400:
            return f"answered {response.status}"
        if link.is_sitemap:
            self._read_sitemap(link, response.body if response.status == 200 else b"")
            return "read"
        if link.depth and not target and _ends_in(link.url, _UNCERTAIN) and not isinstance(response, HtmlResponse):
            return "not a page"
        wishes = _wishes(response)
        if isinstance(response, HtmlResponse) and not target:
            for found in self._links.extract_links(response):
                is_barred = found.nofollow or wishes & {"nofollow", "none"}
                state = "not a page" if _ends_in(found.url, _NOT_PAGES) else "waiting"
                self._add([found.url], link.depth + 1, state="marked nofollow" if is_barred else state)
        if "noai" in wishes:
            return "marked noai"
        headers = [
            (name.decode("latin-1"), value.decode("latin-1"))
            for name, values in response.headers.items()
            for value in values
        ]
        self._journal.write(link.url, response.status, headers, response.body)
        return "stored"

    def _read_sitemap(self, link: Link, content: bytes) -> None:
        with suppress(OSError, EOFError, zlib.error):
            content = gzip.open(io.BytesIO(content)).read(_SITEMAP_BYTES)  # noqa: SIM115
        try:
            root = parse_xml(content.strip())
        except UnreadableXml:  # the protocol also allows plain lines
            self._add(content.decode("utf-8-sig", "replace").split(), link.depth)
        else:
            self._add((place.text or "" for place in root.iterfind("{*}url/{*}loc")), link.depth)
            self._add((place.text or "" for place in root.iterfind("{*}sitemap/{*}loc")), link.depth, is_sitemap=True)

    def _add(self, urls: Iterable[str], depth: int, is_sitemap: bool = False, state: str = "waiting") -> None:
        links = [Link(url, depth, is_sitemap) for url in map(normal_url, urls) if url]
        room = max(0, _MOST_SITEMAPS - self._sitemaps) if is_sitemap else len(links)
        self._sitemaps += len(links) if is_sitemap else 0
        self._journal.add(links[:room], state)
        self._journal.add(links[room:], "past the limit")


def _ends_in(url: str, endings: tuple[str, ...]) -> bool:
    return urlsplit(url).path.lower().endswith(endings)


def _location(response: Response) -> str | None:
    target = response.headers.get("Location") if 300 <= response.status < 400 else None
    with suppress(ValueError):
        return normal_url(response.urljoin(target.decode(errors="replace"))) if target else None
    return None


def _wishes(response: Response) -> set[str]:
    stated = [(name, value.decode("latin-1")) for name in HEADERS for value in response.headers.getlist(name)]
    if isinstance(response, HtmlResponse):
        stated += [
            (tag.attrib["name"].strip().lower(), tag.attrib["content"])
            for tag in response.xpath("//meta[@name][@content]")
        ]
    return wishes_of(stated)
