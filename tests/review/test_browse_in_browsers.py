"""The real command in headless Chromium and Firefox. Screenshots go to $CORPUSMILL_SCREENSHOTS, if that is set."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import psutil
import pytest
import requests
from selectolax.lexbor import LexborHTMLParser
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import corpusmill
from tests import browsers, prose
from tests.instruct import chat_server
from tests.workspace import REPOSITORY, Workspace

pytestmark = pytest.mark.heavy

QUESTION = "How many copper lanterns did the ferryman hang along the northern pier before the great storm came?"
HOSTILE = """</script><img src="{0}/img" onerror="document.title='taken'"> ![picture]({0}/markdown) [link]({0}/link)

<iframe src="{0}/frame"></iframe><style>*{{background:url({0}/style)}}</style><link rel="prefetch" href="{0}/next">
<meta http-equiv="refresh" content="0;url={0}/refresh"> <{0}/auto> {{{{7*7}}}} $\\href{{{0}}}{{x}}$ \u202e {1}

```"><img src={0}/fence>
{1}
```"""


class Trap(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_error(404)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two builds of documents and conversations, a running browser, and a server that no page may contact."""
    workspace = Workspace.init(tmp_path_factory.mktemp("browse") / "workspace")
    shutil.copytree(REPOSITORY / "sample", workspace.root / "raw", ignore=shutil.ignore_patterns("origin"))
    with ExitStack() as running:
        trap = running.enter_context(HTTPServer(("127.0.0.1", 0), Trap))
        trap.asked, bait = [], f"http://localhost:{trap.server_port}"
        threading.Thread(target=trap.serve_forever, args=[0.05], daemon=True).start()
        running.callback(trap.shutdown)
        hostile, texts = HOSTILE.format(bait, "unbroken" * 40), prose.documents(120, 1)
        texts += [f"{texts[0]} And so it ends.", f"{QUESTION} {prose.documents(1, 2)[0]}", "frobnicate " * 30]
        pages = [{"id": number, "text": text} for number, text in enumerate(texts)]
        pages.append({"url": f'{bait}/"><img src={bait}/url>', "title": hostile[:90], "text": hostile})
        workspace.write_jsonl("raw/pages.jsonl", pages)
        chats = [(hostile, hostile), (QUESTION, "Nine lanterns.")]
        workspace.write_jsonl("raw/instruct/odd.jsonl", [{"instruction": q, "output": a} for q, a in chats])
        workspace.write_jsonl("raw/quiz.jsonl", [{"question": QUESTION, "answer": "Nine"}])
        (workspace.root / "raw/words.txt").write_text("frobnicate")
        judge = running.enter_context(chat_server.serving(chat_server.judge_by(lambda answer: 4 + len(answer) % 7)))
        sources = {"a_source_with_a_name_that_goes_on_and_on_and_on_and_on": {"path": "raw/pages.jsonl"}}
        sources |= {
            "wiki": {"path": "raw/encyclopedia", "profile": "prose"},
            "code": {"path": "raw/code", "profile": "code"},
        }
        workspace.set(
            {
                "sources": sources,
                "evals.quiz": {"path": "raw/quiz.jsonl"},
                "signals.bad_words": ["raw/words.txt"],
                "llms.judge": {"url": judge.url, "model": "qwen-judge"},
                "instruct.sft": {"sources": {"chats": {"path": "raw/instruct"}}, "judge": {"llms": ["judge"]}},
                "engine.workers": 1,
            }
        )
        workspace.dvc("repro", "retention", "instruct")
        workspace.commit()
        pages[1]["text"] += " One more sentence."
        workspace.write_jsonl("raw/pages.jsonl", pages)
        workspace.set({"mix.weights": {"wiki": 0}, "budgets.min_retention": 0.99})
        workspace.dvc("repro")
        documents, chats = workspace.documents(), corpusmill.conversations(workspace.root).collect()
        ids = {
            "hostile": documents.filter(pl.col("text").str.contains("onerror"))["id"].item(),
            "hostile_chat": chats.filter(pl.col("file") == "odd.jsonl", position=1)["id"].item(),
            "leaked_chat": chats.filter(stage="decontaminate")["id"].item(),
            "leak": documents.filter(stage="decontaminate")["id"].item(),
            "copy": documents.filter(stage="dedup")["id"][0],
            "chinese": documents.filter(language="zh")["id"][0],
            "code": documents.filter(source="code")["id"][0],
            "harmful": documents.filter("harmful")["id"].item(),
        }
        address = running.enter_context(workspace.browsing())
        yield SimpleNamespace(workspace=workspace, address=address, trap=trap, documents=documents, chats=chats, **ids)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def driver(request):
    with getattr(browsers, request.param)() as driver:
        yield driver


@pytest.fixture
def browser(driver):
    browsers.resize(driver, 1400)
    return driver


def views(site):
    return {
        "list": "/",
        "search": "/?q=的&verdict=kept&min.quality=0.01",
        "chinese": f"/record/{site.chinese}",
        "code": f"/record/{site.code}",
        "hostile": f"/record/{site.hostile}",
        "copy": f"/record/{site.copy}?tab=copy",
        "benchmark": f"/record/{site.leak}",
        "threshold": "/threshold?key=filter.alpha_ratio&value=0.8",
        "compare": "/compare?change=edited",
        "grade": "/grade",
        "conversations": "/?set=sft",
        "conversation": f"/record/{site.hostile_chat}?set=sft",
        "report": "/report",
    }


def text_of(browser, selector):
    return browser.execute_script("return document.querySelector(arguments[0])?.textContent", selector)


def press(browser, *keys, until=None):
    ActionChains(browser).send_keys(*keys).perform()
    if until:
        is_ready = "return document.readyState === 'complete' && document.body.ariaBusy !== 'true'"
        # A key may follow a link, and a script fails on a page that is being left or is only partly parsed.
        wait = WebDriverWait(browser, 60, 0.05, ignored_exceptions=[WebDriverException])
        wait.until(lambda _: until() and browser.execute_script(is_ready))


def test_every_view_fits_wide_and_narrow_in_light_and_dark(site, browser):
    background = "return getComputedStyle(document.body).backgroundColor"
    for scheme, width, colour in (("light", 1400, "rgb(245, 246, 248)"), ("dark", 360, "rgb(17, 20, 25)")):
        browsers.set_scheme(browser, scheme)
        for name, address in views(site).items():
            browsers.resize(browser, width)
            browser.get(site.address + address)
            assert not text_of(browser, "#message"), name
            assert browser.execute_script(background) == colour
            for size in (width, 1760 - width):
                browsers.resize(browser, size)
                assert browser.execute_script("return document.documentElement.scrollWidth") <= size, name
                if folder := os.environ.get("CORPUSMILL_SCREENSHOTS"):
                    browser.save_screenshot(Path(folder, f"{name}-{browser.name}-{scheme}-{size}.png"))


def test_a_hostile_document_is_only_text_and_fetches_nothing(site, browser):
    addresses = [f"/record/{site.hostile}?q=<img&tab={tab}" for tab in ("read", "trained")]
    addresses += [f"/record/{site.hostile_chat}?set=sft", "/?q=onerror", "/?set=sft&q=onerror", '/?q="><img onerror']
    for address in addresses:
        browser.get(site.address + address)
        if "/record/" in address:
            assert "</script><img src=" in text_of(browser, "#content")
            assert "{{7*7}}" in text_of(browser, "#content")
        assert "taken" not in browser.title
        assert not browser.find_elements(
            "css selector", "body :is(img, iframe, style, link, meta, script, [href*='//'])"
        )
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
        assert {name for name in loaded if not name.startswith("data:")} == {
            f"{site.address}/browser.{end}" for end in ("css", "js")
        }
    assert site.trap.asked == []


def test_searching_filtering_and_reading_by_keyboard_alone(site, browser):
    def count():
        return int(text_of(browser, "#count") or -1)

    found = site.documents.filter(pl.col("text").str.contains("的"))
    browser.get(site.address)
    press(browser, "/", "的", Keys.ENTER, until=lambda: count() == found.height)
    for _ in range(9):
        if browser.switch_to.active_element.get_attribute("id") != "verdict-kept":
            press(browser, Keys.TAB)
    press(browser, Keys.ENTER, until=lambda: "verdict=kept" in browser.current_url)
    assert browser.switch_to.active_element.get_attribute("id") == "verdict-kept"
    first, second, third = found.filter("kept")["id"][:3]
    press(browser, "j", "j", "k", Keys.ENTER, until=lambda: first in browser.current_url)
    assert text_of(browser, ".prose mark") == "的"
    press(browser, "j", until=lambda: second in browser.current_url)
    press(browser, "a", until=lambda: text_of(browser, ".searched .verbatim"))
    assert text_of(browser, ".searched .verbatim") == found.filter(id=second)["text"].item()
    press(browser, "u", until=lambda: count() == found["kept"].sum())
    press(browser, "j", Keys.ENTER, until=lambda: third in browser.current_url)
    browser.execute_script("history.go(-6)")
    press(browser, until=lambda: "verdict" not in browser.current_url and not text_of(browser, ".chip"))
    browser.back()
    press(browser, until=lambda: count() == site.documents.height)
    assert browser.find_element("id", "q").get_attribute("value") == ""

    browser.get(f"{site.address}/record/{site.harmful}")
    assert "frobnicate" not in browser.page_source
    press(browser, "h", until=lambda: "frobnicate" in browser.page_source)


def test_a_threshold_moves_by_key_and_by_dragging(site, browser):
    def is_settled():
        return text_of(browser, "#argument").endswith("=" + browser.find_element("id", "value").get_attribute("value"))

    def check():
        value = float(text_of(browser, "#argument").removeprefix("-S filter.alpha_ratio="))
        lost = site.documents.filter(
            pl.col("stage").ne_missing("filter"), pl.col("source") != "code", pl.col("alpha_ratio") < value
        )
        assert text_of(browser, "#lost") == f"−{lost.height}"
        assert browser.current_url.endswith(f"value={value}")
        return value

    browser.get(f"{site.address}/threshold?key=filter.alpha_ratio&value=0.82")
    press(browser, *[Keys.ARROW_RIGHT] * 3, until=is_settled)
    assert (first := check()) > 0.82
    slider = browser.find_element("id", "slider")
    ActionChains(browser).move_to_element(slider).click_and_hold().move_by_offset(
        int(slider.size["width"] * 0.45), 0
    ).release().perform()
    press(browser, until=is_settled)
    assert check() > first


def test_one_key_grades_and_brings_the_next(site, browser):
    def offered():
        return browser.execute_script("return document.querySelector('#content').dataset.id")

    for query, path, field in (("", "documents.jsonl", "grade"), ("?set=sft", "sft/grades.csv", "overall")):
        browser.get(f"{site.address}/grade{query}")
        skipped = offered()
        press(browser, "s", until=lambda own=skipped: offered() != own)
        graded = offered()
        press(browser, "4", until=lambda own=graded: offered() != own)
        path = site.workspace.root / "ratings" / path
        last = (pl.read_csv if query else pl.read_ndjson)(path).row(-1, named=True)
        assert (last["id"][:20], last[field], offered() == skipped) == (graded, 4, False)


def test_conversations_are_counted_and_show_their_benchmark_item(site):
    page = LexborHTMLParser(requests.get(f"{site.address}/?set=sft&verdict=kept").text)
    kept = site.chats.filter("kept")
    assert [page.css_first(name).text() for name in ("#count", "#tokens")] == [
        f"{n:,}" for n in (kept.height, kept["tokens"].sum())
    ]
    page = LexborHTMLParser(requests.get(f"{site.address}/record/{site.leaked_chat}?set=sft").text)
    assert [mark.text() for mark in page.css(".match mark")] == [QUESTION[:-1]] * 2


def test_the_reports_checklist_follows_the_mixture_and_the_budgets(site):
    page = LexborHTMLParser(requests.get(f"{site.address}/report").text)
    items = {item.css_first(".what").text(): item for item in page.css(".checklist li")}
    assert "zh" in site.documents.filter("kept")["language"]
    assert "zh" not in items["Languages"].text()
    assert items["Budgets"].attributes["class"] == "bad"
    assert "budgets.min_retention: a_source" in items["Budgets"].text()
    assert "not trained on" in page.css_first("article[data-source=wiki][data-part=source]").text()
    original = page.css_first("article[data-reason='dedup.near'] .about a").attributes["href"].rpartition("=")[2]
    assert any(original in article.text() for article in page.css("article[data-part=original]"))
    assert page.css_first("#conversations table")


def test_it_listens_on_loopback_and_answers_only_its_own_account(site):
    port = int(site.address.rpartition(":")[2])
    listening = [
        own.laddr for child in psutil.Process().children() for own in child.net_connections() if own.status == "LISTEN"
    ]
    assert [own.ip for own in listening if own.port == port] == ["127.0.0.1"]
    assert "Give another" in site.workspace.corpusmill("browse", "--port", port, fails=True)
    if os.geteuid() == 0:
        get = f"print(requests.get('{site.address}').status_code)"
        ask = f"import os, requests; {get}; os.setuid(65534); {get}"
        assert subprocess.check_output([sys.executable, "-c", ask], text=True).split() == ["200", "403"]


def test_a_build_reads_the_grades(site):
    arguments = []
    for query, records in (
        ("", site.documents.filter(language="en")[:70]),
        ("?set=sft", site.chats.drop_nulls("score")),
    ):
        for record in records.iter_rows(named=True):
            grade = round(1 + (record["score"] - 1) * 4 / 9) if query else 1 + record["tokens"] % 5
            given = {"id": record["id"], "grade": grade}
            requests.post(
                f"{site.address}/grade{query}", given, headers={"Origin": site.address}, allow_redirects=False
            )
        page = LexborHTMLParser(requests.get(f"{site.address}/grade{query}").text)
        arguments += shlex.split(page.css_first("#argument").text())
    assert "classifier, en: Spearman" in site.workspace.dvc("exp", "run", *arguments, "train", "instruct@sft")
    overall = json.loads((site.workspace.root / "reports/instruct/sft.json").read_text())["ratings"]["criteria"][
        "overall"
    ]
    assert overall["also_judged"] == site.chats["score"].count()
    assert overall["correlation"] > 0.9
    assert "reads them" in requests.get(f"{site.address}/grade?set=sft").text
