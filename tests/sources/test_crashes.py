"""Real segmentation faults in the place of a parser's."""

import ctypes
import os
import signal
from importlib import import_module

import pytest

from corpusmill.config.sources import Extract, Layout
from corpusmill.core.child import end_kept_children
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor
from corpusmill.plugins import Plugin
from corpusmill.sources.reading import read_source
from corpusmill.sources.record import Reading
from tests.extraction.crawls import entry, page, response
from tests.sources.reader import pinned, read, tar, write

CRASHED = "parser_crashed"
ARTICLE = "<article><front><article-meta/></front><body><p>{}</p></body></article>"


def contained(path, reading=None):
    end_kept_children()  # a child has the code of the moment of its fork
    try:
        with Executor.temporary() as executor:
            return read_source(executor, "test", pinned(path), reading or Reading(Layout(), Extract())).read()
    finally:
        end_kept_children()


def poison(monkeypatch, module, name, effect=lambda: ctypes.string_at(0)):
    module = import_module(f"corpusmill.sources.readers.{module}")
    real = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *values: effect() if "poison" in repr(values[0]) else real(*values))


def test_a_crash_costs_that_record_alone_and_changes_no_other(tmp_path, monkeypatch):
    bodies = [page(f"<p>{word}</p>") for word in ("one", "poison", "two", "poison too", "three")]
    crawl = b"".join(entry(number, response(body)) for number, body in enumerate(bodies))
    wiki = "".join(
        f"<page><title>T{n}</title><id>{n}</id><revision><text>It is {word}.</text></revision></page>"
        for n, word in enumerate(("one", "poison", "two"), 1)
    )
    members = {"a.warc": crawl, "poison.nxml": ARTICLE.format("Lost."), "z.nxml": ARTICLE.format("Kept.")}
    files = {"a.warc": crawl, "b.html": bodies[1], "c.tar": tar(members), "d.xml": f"<mediawiki>{wiki}</mediawiki>"}
    for name, content in (files | {"e.txt": "After all those."}).items():
        write(tmp_path / name, content)
    whole = read(tmp_path)
    assert contained(tmp_path).equals(whole)

    monkeypatch.setattr("corpusmill.sources.crashes._BATCH_BYTES", 1)  # so that rows arrive before the crash
    poison(monkeypatch, "html.reader", "extract_page")
    poison(monkeypatch, "mediawiki.reader", "wikitext_to_markdown")
    poison(monkeypatch, "jats.reader", "read")
    found = contained(tmp_path)
    lost = found["error"].eq_missing(CRASHED)
    assert lost.arg_true().to_list() == [1, 3, 5, 7, 9, 11, 14]
    assert found.filter(~lost).equals(whole.filter(~lost))
    assert found.select("file", "url").equals(whole.select("file", "url"))


def test_a_kill_or_an_error_in_python_is_no_crash(tmp_path, monkeypatch):
    write(tmp_path / "poison.nxml", ARTICLE.format("Text."))
    with monkeypatch.context() as patch, pytest.raises(BuildError, match="was killed"):
        poison(patch, "jats.reader", "read", lambda: os.kill(os.getpid(), signal.SIGKILL))
        contained(tmp_path)
    poison(monkeypatch, "jats.reader", "read", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        contained(tmp_path)


@pytest.mark.heavy
def test_a_users_reader_may_use_polars_and_its_crash_costs_the_rest_of_that_file(tmp_path):
    source = (
        "import os, polars as pl\n"
        "from corpusmill.sources.record import Record\n"
        "def lines(file, reading):\n"
        "    for number, line in enumerate(pl.read_csv(file.path).sort('text')['text']):\n"
        "        yield os.abort() if line == 'poison' else Record(number, line)\n"
    )
    plugin = Plugin("sources.test.kind", "lines", "lines", *pinned(write(tmp_path / "own.py", source)))
    write(tmp_path / "raw/a.own", "text\none\npoison\ntwo\n")
    write(tmp_path / "raw/b.own", "text\nthree\n")
    layout = Layout.model_construct(kind="lines")
    found = contained(tmp_path / "raw", Reading(layout, Extract(), plugin=plugin))
    assert found.select("text", "error").rows() == [("one", None), ("", CRASHED), ("three", None)]
