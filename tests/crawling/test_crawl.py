import gzip
import socket
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import pytest

from tests.sources.reader import read
from tests.sources.server import serving

pytestmark = pytest.mark.heavy
pytest.importorskip("scrapy")

from warcio.archiveiterator import ArchiveIterator  # noqa: E402

from corpusmill.sources.crawling.addresses import Guard, is_public, normal_url  # noqa: E402

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
NO_PREVIEW = '<meta name="robots" content="follow, max-image-preview:none">'


class Timed(list):
    """Stands in for a site's list of requests, and holds when each came."""

    paths = ()

    def append(self, request):
        self.paths += (request[1],)
        super().append(time.monotonic())


def page(*links, head=""):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return f"<html><head>{head}</head><body><p>Some text.</p>{anchors}</body></html>".encode()


def command(folder, *arguments):
    return [sys.executable, "-m", "corpusmill", "crawl", str(folder), "--delay", "0", *map(str, arguments)]


def crawl(folder, *arguments, fails=False, cwd=None):
    done = subprocess.run(command(folder, *arguments), capture_output=True, text=True, timeout=120, cwd=cwd)
    assert bool(done.returncode) == fails and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def stored(folder):
    """The path and body of each response, as warcio reads and checks them."""
    found = []
    for path in sorted(folder.glob("*.warc.gz")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                if record.rec_type == "response":
                    url = record.rec_headers["WARC-Target-URI"]
                    found.append(("/" + url.split("/", 3)[3], record.content_stream().read()))
    return found


def asked(site):
    return [path for _, path, _ in site.requests]


def test_a_crawl_keeps_to_robots_noai_scope_and_depth(tmp_path):
    with serving() as site:
        sitemap = f'<urlset xmlns="x"><url><loc>{site.url}/d/unlinked.html</loc></url></urlset>'
        first = ("a.html#top", "secret.html", "noai.html", "header.html", "../outside.html", "moved", "file:///x.html")
        site.files |= {
            "/robots.txt": f"User-agent: *\nDisallow: /d/secret\nSitemap: {site.url}/map.xml.gz".encode(),
            "/map.xml.gz": gzip.compress(sitemap.encode()),
            "/d/": page(*first, "%2e%2e/outside.html", "huge.html"),
            "/d/a.html": (200, {"Content-Encoding": "gzip"}, gzip.compress(page("b.html", head=NO_PREVIEW))),
            "/d/b.html": page("too-deep.html"),
            "/d/noai.html": page(head='<META NAME="Robots" CONTENT="index, NoAI">'),
            "/d/header.html": (200, {"X-Robots-Tag": "noai"}, page()),
            "/d/moved": (301, {"Location": "/d/target.html"}, b""),
            "/d/huge.html": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(20 << 20))),
        } | dict.fromkeys(["/d/unlinked.html", "/d/target.html", "/d/secret.html", "/outside.html"], page())
        site.faults["/d/b.html"] = [503]
        output = crawl(tmp_path, f"{site.url}/d/", "--depth", 2)
    pages = dict(stored(tmp_path))
    assert set(pages) == {"/d/", "/d/a.html", "/d/b.html", "/d/moved", "/d/target.html", "/d/unlinked.html"}
    assert pages["/d/a.html"] == page("b.html", head=NO_PREVIEW)
    assert not {"/d/secret.html", "/outside.html", "/d/../outside.html", "/d/too-deep.html"} & set(asked(site))
    assert "2 marked noai" in output and "1 forbidden by robots.txt" in output and "1 too large" in output


def test_pages_that_are_named_like_scripts_are_stored_and_all_else_is_counted(tmp_path):
    html = {"Content-Type": "text/html"}
    with serving() as site:
        site.files |= {
            "/robots.txt": f"Sitemap: {site.url}/gone.xml".encode(),
            "/": page("Node.js", "Character.ai", "app.js", "logo.png", "closed.html", "paper.pdf"),
            "/Node.js": (200, html, page()),
            "/Character.ai": (200, html, page("later.html")),
            "/app.js": (200, {"Content-Type": "text/javascript"}, b"run()"),
            "/closed.html": page("barred.html", "later.html", head='<meta name="robots" content="nofollow">'),
            "/later.html": page(),
        }
        output = crawl(tmp_path, site.url)
    assert set(dict(stored(tmp_path))) == {"/", "/Node.js", "/Character.ai", "/closed.html", "/later.html"}
    assert not {"/logo.png", "/paper.pdf", "/barred.html"} & set(asked(site))
    assert "3 not a page" in output and "1 marked nofollow" in output and "1 answered 404 (sitemap)" in output


def test_the_delay_that_a_site_asks_for_is_kept(tmp_path):
    with serving({"/robots.txt": b"User-agent: corpusmill\nCrawl-delay: 0.5", "/": page("a.html", "b.html")}) as site:
        site.requests = Timed()
        crawl(tmp_path, site.url)
    assert len(site.requests) == 4 and site.requests[-1] - site.requests[0] > 1.2


def test_a_site_whose_robots_file_fails_is_left_alone(tmp_path):
    with serving({"/": page()}) as site:
        site.faults["/robots.txt"] = [500]
        assert "1 failed" in crawl(tmp_path, site.url, fails=True)
    assert asked(site) == ["/robots.txt"]


def test_a_site_that_signals_against_training_is_left_alone(tmp_path):
    robots = b"User-agent: *\nContent-Signal: search=yes,ai-train=no\nAllow: /"
    with serving({"/robots.txt": robots, "/": page()}) as site:
        assert "1 forbidden by robots.txt" in crawl(tmp_path, site.url, fails=True)
    assert asked(site) == ["/robots.txt"]


def test_no_link_redirect_or_sitemap_leads_to_a_private_address_that_was_not_named(tmp_path):
    with serving() as site, serving({"/": page()}) as private, serving({"/": page()}) as second:
        site.files["/robots.txt"] = f"Sitemap: {private.url}/map.xml".encode()
        site.files["/"] = page(private.url, private.url.replace("127.0.0.1", "localhost"), "/away")
        site.files["/away"] = (302, {"Location": f"{private.url}/page"}, b"")
        second.files["/robots.txt"] = (302, {"Location": f"{private.url}/robots.txt"}, b"")
        output = crawl(tmp_path, site.url, second.url, "--anywhere")
    assert not private.requests and "4 private address" in output


def test_a_public_name_that_turns_private_is_refused(monkeypatch):
    addresses = {"site.example": "93.184.216.34", "intranet.example": "10.0.0.5", "other.example": "10.0.0.5"}
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, port, **_: [(0, 0, 0, "", (addresses[host], port))])
    guard = Guard(["https://site.example/", "http://intranet.example/"])
    assert guard("site.example", 443) and guard("intranet.example", 80)
    addresses["site.example"] = "10.0.0.5"
    assert not (guard("site.example", 443) or guard("other.example", 80) or guard("intranet.example", 6379))


def test_addresses():
    hidden = ["127.0.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fe80::1%eth0"]
    assert not any(map(is_public, [*hidden, "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::a00:1"]))
    assert is_public("93.184.216.34") and is_public("2606:2800:220:1::1")
    assert normal_url("HTTP://A.example:80/x/../é?q=1#top") == "http://a.example/%C3%A9?q=1"
    assert not any(map(normal_url, ["file:///etc/hosts", "http://me:pw@a.example/", "http://[", "mailto:a@b.example"]))


def test_limits_stop_a_crawl_and_a_killed_one_goes_on_without_loss_or_repeat(tmp_path):
    names = [f"/{number}.html" for number in range(40)]
    with serving({"/": page(*names)} | dict.fromkeys(names, page() + b" " * 10_000)) as site:
        crawl(tmp_path, site.url, "--pages", 5)
        assert len(stored(tmp_path)) == 5
        crawl(tmp_path, site.url, "--megabytes", 0.1)
        assert len(stored(tmp_path)) == 11
        before = len(site.requests)
        with subprocess.Popen(command(tmp_path, site.url, "--delay", 0.1)) as running:
            while len(site.requests) < before + 5 and running.poll() is None:
                time.sleep(0.05)
            running.kill()
        with max(tmp_path.glob("*.warc.gz")).open("ab") as file:
            file.write(b"\x1f\x8bhalf a record")
        crawl(tmp_path, site.url)
    assert sorted(path for path, _ in stored(tmp_path)) == sorted(["/", *names])


@pytest.mark.skipif(not PYTHON_DOCS.is_dir(), reason="python3.11-doc is not installed")
def test_the_python_tutorial_is_crawled_and_read(tmp_path):
    files = {f"/tutorial/{path.name}": path.read_bytes() for path in PYTHON_DOCS.glob("tutorial/*.html")}
    with serving(files) as site:
        crawl(tmp_path, f"{site.url}/tutorial/index.html")
    assert dict(stored(tmp_path)) == files
    assert read(tmp_path)["text"].str.contains("def fib(n)", literal=True).any()


def test_a_pause_that_a_site_asks_for_is_kept_and_wears_off(tmp_path):
    names = [f"/{number}.html" for number in range(8)]
    with serving({"/": page(*names)} | dict.fromkeys(names, page())) as site:
        site.requests = Timed()
        site.files[names[3]] = (429, {"Retry-After": "1"}, b"")
        crawl(tmp_path, site.url)
    gaps = [later - earlier for earlier, later in pairwise(site.requests)]
    place = site.requests.paths.index(names[3])
    assert gaps[place] > 0.9 and min(gaps[place + 1 :]) < 0.4


def test_a_page_that_is_taken_down_is_not_fetched(workspace):
    with serving() as site:
        site.files |= {"/": page("gone.html", "other.html"), "/gone.html": page(), "/other.html": page()}
        assert "matched nothing" in workspace.corpusmill("takedown", f"{site.url}/gone.html")
        assert "1 taken down" in crawl(workspace.root / "raw/site", f"{site.url}/", cwd=workspace.root)
        assert asked(site) == ["/robots.txt", "/", "/other.html"]
