"""Pages of an imported WARC that opt out of training."""

import pytest

from corpusmill.config.sources import Extract, Layout
from corpusmill.core.executor import Executor
from corpusmill.sources.reading import read_file, read_source
from corpusmill.sources.record import Reading
from tests.rules.judging import configured
from tests.sources.reader import pinned, write

BODY = "<p>Some sites put noai in their X-Robots-Tag header, and this page only explains what that word asks for.</p>"
PAGES = {
    ("X-Robots-Tag: noindex\r\nx-robots-tag: NoAI, noimageai", ""): "opted_out",
    ("TDM-Reservation: 1", ""): "opted_out",
    ("Content-Signal: search=yes, ai-train=no", ""): "opted_out",
    ("Server: x", '<meta name="robots" content="index"><META CONTENT="noai" NAME="Robots">'): "opted_out",
    ("Server: x", "<meta name=tdm-reservation content=1>"): "opted_out",
    ("Server: x", '<meta http-equiv="X-Robots-Tag" content="noai">'): "opted_out",
    ("X-Robots-Tag: noimageai\r\nTDM-Reservation: 0", ""): None,
    ("Content-Signal: ai-input=no, ai-train=yes", ""): None,
    ("Server: x", '<!-- <meta name="robots" content="noai"> --><meta name="keywords" content="noai">'): None,
}


def fetch(url, body, headers="Server: x", kind="html"):
    block = f"HTTP/1.1 200 OK\r\nContent-Type: text/{kind}\r\n{headers}\r\n\r\n{body}"
    fields = f"WARC-Type: response\r\nWARC-Target-URI: {url}\r\nContent-Length: {len(block.encode())}"
    return f"WARC/1.0\r\n{fields}\r\n\r\n{block}\r\n\r\n"


@pytest.mark.parametrize("extract", [Extract(), Extract(html="resiliparse"), Extract(drop_opted_out=False)])
def test_they_are_dropped_unless_the_key_keeps_them(tmp_path, extract):
    archive = "".join(fetch("http://a.example/", f"<html><head>{head}</head>{BODY}", own) for own, head in PAGES)
    [file] = pinned(write(tmp_path / "a.warc", archive))
    errors = [record.error for record in read_file(file, None, Reading(Layout(), extract))]
    assert errors == [reason if extract.drop_opted_out else None for reason in PAGES.values()]


@pytest.mark.parametrize("drops", [True, False])
def test_a_robots_file_speaks_for_its_host_in_every_file_of_the_source(tmp_path, drops):
    signal = "\ufeffContent-Signal: search=yes,ai-train=no\r\nAllow: /"
    robots = {"a.example/robots.txt": signal, "b.example/robots.txt": f"# {signal}", "c.example/u/robots.txt": signal}
    pages = {"http://A.example:80/one": drops, "https://a.example?two": drops}
    pages |= {f"https://{host}/": False for host in ("b.example", "c.example", "sub.a.example", "a.example:8443")}
    write(tmp_path / "1.warc", "".join(fetch(url, BODY) for url in pages))
    write(tmp_path / "2.warc", "".join(fetch(f"https://{url}", own, kind="plain") for url, own in robots.items()))
    with Executor.temporary() as executor:
        records = read_source(executor, "web", pinned(tmp_path), Reading(Layout(), Extract(drop_opted_out=drops)))
        found = records.read("url", "error", "text").rows()[: len(pages)]
    assert found == [(url, *(("opted_out", "") if goes else (None, BODY[3:-4]))) for url, goes in pages.items()]


@pytest.mark.parametrize("recipe", ["c4", "ccnet", "dclm", "fineweb", "fineweb2"])
def test_published_recipes_keep_them(recipe):
    assert not configured(recipe=recipe).extract.drop_opted_out
