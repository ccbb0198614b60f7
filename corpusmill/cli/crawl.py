"""`corpusmill crawl`"""

import shlex
from argparse import ArgumentParser, Namespace
from contextlib import closing, suppress
from pathlib import Path

import webencodings

from corpusmill.core.errors import BuildError, require
from corpusmill.core.shards import HashedFile
from corpusmill.pipeline.ignoring import add_lines
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.pinning import pin_takedowns
from corpusmill.sources.takedowns import Takedowns


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="for the WARC files; run the command again to resume")
    add(
        "seeds",
        metavar="URL",
        nargs="+",
        help="pages to start from, sitemaps (.xml, .xml.gz), or a file that lists them",
    )
    add("--sitemap", action="append", default=[], metavar="URL", help="a sitemap with another ending; may be repeated")
    add(
        "--scope", action="append", metavar="URL", help="fetch only URLs with this prefix (default: each seed's folder)"
    )
    add("--anywhere", action="store_true", help="follow links to any public host")
    add("--depth", type=int, default=10, help="the most links from a seed (default: 10)")
    add("--pages", type=int, default=10_000, help="the most pages, over all runs (default: 10,000)")
    add("--megabytes", type=float, default=1000, help="stop once the pages hold this much (default: 1,000)")
    add("--delay", type=float, default=1, metavar="SECONDS", help="between requests to a host, at least (default: 1)")
    add("--contact", metavar="URL", help="where a site's owner can reach you; sent in the User-Agent header")


def _listed(typed: str) -> list[str]:
    is_file = "://" not in typed and Path(typed).is_file()
    return webencodings.decode(Path(typed).read_bytes(), "utf-8")[0].split() if is_file else [typed]


def run(arguments: Namespace) -> None:
    require("`corpusmill crawl`", "crawl", "scrapy", "warcio")
    from corpusmill.sources.crawling.addresses import Guard, normal_url, place_of
    from corpusmill.sources.crawling.journal import Journal, Link
    from corpusmill.sources.crawling.spider import Limits, crawl

    def checked(typed: str) -> str:
        if not (url := normal_url(typed)):
            raise BuildError(
                "Each address should start with https:// or http://, and hold no login: " + typed.rpartition("@")[2]
            )
        return url

    listed = [url for typed in arguments.seeds for url in _listed(typed)]
    seeds = [Link(url, 0, url.endswith((".xml", ".xml.gz"))) for url in map(checked, listed)]
    seeds += [Link(url, 0, is_sitemap=True) for url in map(checked, arguments.sitemap)]
    if not seeds:
        raise BuildError("Name a page or sitemap to start from: corpusmill crawl DIR URL")
    if not min(arguments.depth, arguments.pages, arguments.megabytes, arguments.delay) >= 0:
        raise BuildError("--depth, --pages, --megabytes and --delay cannot be negative.")
    scope = [checked(url) for url in arguments.scope or ()]
    prefixes = (
        [*scope, *(seed.url for seed in seeds)]
        if scope
        else [seed.url.partition("?")[0].rpartition("/")[0] + "/" for seed in seeds]
    )
    places = ("",) if arguments.anywhere else tuple(map(place_of, prefixes))
    listed_files: tuple[HashedFile, ...] = ()
    with suppress(BuildError):  # a crawl needs no workspace
        listed_files = tuple(pin_takedowns(Workspace.find()).files)
    takedowns = Takedowns.read(listed_files)
    limits = Limits(places, arguments.depth, arguments.pages, arguments.megabytes, arguments.delay, takedowns)

    with closing(Journal(arguments.folder)) as journal:
        add_lines(arguments.folder / ".gitignore", ["/crawl-*.warc.gz", "/.crawl.sqlite*"])  # pages are not redacted
        journal.add(seeds)
        crawl(journal, limits, Guard(prefixes), arguments.contact)
        counts = journal.counts()
    others = ", ".join(f"{count:,} {state}" for state, count in counts.items() if state != "stored")
    summary = f"{journal.pages:,} pages ({journal.page_bytes / 1e6:,.1f} MB) are in {arguments.folder}."
    if others:
        summary += f" Other links: {others}."
    if not journal.pages:
        raise BuildError(f"{summary} A link fails if its host cannot be reached or cannot serve its robots.txt.")
    print(summary)
    if counts.get("waiting") or counts.get("failed"):
        print("To go on, run the command again, with higher limits if one was reached.")
    print(f"To build from them: corpusmill add NAME {shlex.quote(str(arguments.folder))}")
