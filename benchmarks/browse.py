"""How soon `corpusmill browse` answers in a built workspace, and whether its counts are right.

Give it a default build of English text, such as the `ours` folder that `benchmarks.end_to_end text 1000 --work DIR`
leaves. Each answer is timed over HTTP, with the server's CPU seconds beside it. Each count is then made again by
`documents()` or `preview`, which are timed too.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import psutil
import requests

import corpusmill
from benchmarks.harness import ENVIRONMENT, run

CORPUSMILL = (sys.executable, "-m", "corpusmill")
FILTERS = {
    "verdict=dropped": ~pl.col("kept"),
    "topic=Health&verdict=kept": (pl.col("topic") == "Health") & pl.col("kept"),
    "rule=filter.max_no_prose": pl.col("reason") == "max_no_prose",
    "min.quality=0.3": pl.col("quality") >= 0.3,
    "min.words=500&max.words=900&order=high": pl.col("words").is_between(500, 900),
}
THRESHOLDS = {"filter.alpha_ratio": (0.7, 0.75, 0.8), "filter.top_quality": (0.2, 0.3, 0.5)}
SEARCHES = {"a common word": "history", "a rare word": "quasar", "a word that no document has": "zzqqxj"}


class Browser:
    def __init__(self, server: subprocess.Popen) -> None:
        self.process, self.times = psutil.Process(server.pid), dict[str, list[tuple[float, float]]]()
        self.address = ""

    def clock(self) -> tuple[float, float]:
        return time.perf_counter(), sum(self.process.cpu_times()[:2])

    def note(self, name: str, start: tuple[float, float]) -> None:
        wall, cpu = (now - then for now, then in zip(self.clock(), start, strict=True))
        self.times.setdefault(name, []).append((wall, cpu))

    def get(self, path: str, name: str = "") -> str:
        start, response = self.clock(), requests.get(self.address + path)
        response.raise_for_status()
        if name:
            self.note(name, start)
        return response.text


@contextmanager
def browsing(folder: Path) -> Iterator[Browser]:
    command, started = [*CORPUSMILL, "browse", "--port", "0"], time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as server:
        try:
            browser = Browser(server)
            browser.address = re.search(r"(http://\S+)/", server.stdout.readline())[1]
            browser.get("/")
            browser.note("the first page, from the command's start", (started, 0))
            yield browser
        finally:
            server.terminate()


def number(page: str, name: str) -> int:
    return int(re.search(rf'id="{name}"[^>]*>([\d,]+)', page)[1].replace(",", ""))


def search(browser: Browser, name: str, word: str) -> int:
    """Asks again while the page says that it is unfinished, as the page's script does."""
    start, is_first = browser.clock(), True
    while True:
        page = browser.get(f"/?q={word}")
        if is_first and number(page, "count"):
            browser.note(f"{name}: first results", start)
            is_first = False
        if "data-unfinished" not in page:
            browser.note(f"{name}: all the text", start)
            return number(page, "count")


def measure(folder: Path) -> None:
    with browsing(folder) as browser:
        counts = {query: number(page := browser.get(f"/?{query}", "a filter"), "count") for query in FILTERS}
        for place, own in enumerate(re.findall(r'id="open-(\w+)"', page)[:4]):
            browser.get(f"/record/{own}", "a document" if place else "the first document")
        for key, values in THRESHOLDS.items():
            browser.get(f"/threshold?key={key}", "opening a threshold")
            for value in values:
                page = browser.get(f"/threshold?key={key}&value={value}", f"moving {key}")
                counts[key, value] = number(page, "passing")
        counts |= {word: search(browser, name, word) for name, word in SEARCHES.items()}
        browser.get("/grade", "the next to grade")
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{browser.process.pid}/status").read_text())[1]) / 1024
    for name, times in browser.times.items():
        wall, cpu = zip(*times, strict=True)
        figures = (
            f"{statistics.median(own):.2f} {unit} (at most {max(own):.2f})"
            for own, unit in ((wall, "s"), (cpu, "CPU s"))
        )
        print(f"{name}: {', '.join(figures)}")
    print(f"most memory: {peak:.0f} MB; load average: {os.getloadavg()[0]:.1f}")

    documents, expected = corpusmill.documents(folder), {}
    words = {word: pl.col("text").str.contains(f"(?i){word}") for word in SEARCHES.values()}
    for name, tests in (("the filters", FILTERS), ("the searches", words)):
        started = time.process_time()
        sums = documents.select(**{query: test.sum() for query, test in tests.items()}).collect(engine="streaming")
        expected |= sums.row(0, named=True)
        print(f"documents(), for {name}: {time.process_time() - started:.2f} CPU s")
    for key, values in THRESHOLDS.items():
        cost = run(*CORPUSMILL, "preview", f"{key}={','.join(map(str, values))}", "--json", cwd=folder)
        expected |= {(key, own["values"][key]): own["documents"] for own in json.loads(cost.output)["trials"]}
        print(f"preview, of {len(values)} values of {key}: {cost.cpu_seconds:.2f} CPU s")
    if wrong := {name: (count, expected[name]) for name, count in counts.items() if count != expected[name]}:
        sys.exit(f"These counts differ: {wrong}")
    print(f"All {len(counts)} counts are the same.")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the workspace")
    measure(parser.parse_args().folder.resolve())
