"""Quality and speed of the extractors on the real pages.

usage: python -m benchmarks.extraction [quality] [speed]

Quality is cross-validated: each page is extracted by a model that was trained without any page of its site.
"""

import runpy
import sys
import time
from collections.abc import Callable

from resiliparse.extract.html2text import extract_plain_text

from benchmarks.harness import DATA
from benchmarks.pages import GOLD_SETS, real_pages
from corpusmill.sources.readers.html.charsets import to_utf8
from corpusmill.sources.readers.html.extraction import extract_html, main_text
from corpusmill.sources.readers.html.parsing import parse_page
from scripts.boosting import fold_of
from scripts.label_pages import label_page
from scripts.train_extractor import peer_text, train

_FOLDS = 5
_BATCH = 50  # the extractors take turns, so that all meet the same load
_PEERS: dict[str, Callable[[bytes], str]] = {
    "trafilatura": peer_text,
    "resiliparse": lambda content: extract_plain_text(to_utf8(content).decode(), main_content=True),
}


def quality() -> None:
    pages = list(real_pages(GOLD_SETS))
    texts = {name: [extract(page.content) for page in pages] for name, extract in _PEERS.items()}
    examples = list(map(label_page, pages, texts["trafilatura"]))
    texts["corpusmill"] = [""] * len(pages)
    for fold in range(_FOLDS):
        model = train([example for example in examples if fold_of(example.site, _FOLDS, 0) != fold])
        for index, example in enumerate(examples):
            if fold_of(example.site, _FOLDS, 0) == fold:
                parsed = parse_page(to_utf8(pages[index].content))
                texts["corpusmill"][index] = main_text(parsed, example.metadata, model)[0]

    score = runpy.run_path(str(DATA.parent / "tools" / "score_extraction.py"))["score"]
    groups = {name: [page for page in pages if page.collection == name] for name in GOLD_SETS}
    full = [page for page in pages if page.gold.get("text")]
    groups |= {kind: [p for p in full if p.gold["page_type"] == kind] for kind in ("article", "forum", "documentation")}
    groups["Chinese"] = [
        p for p in full if sum("\u4e00" <= c <= "\u9fff" for c in p.gold["text"]) > len(p.gold["text"]) / 4
    ]
    print(f"{'F1':14}{'pages':>6}", *(f"{name:>12}" for name in texts))
    scores = {}
    for group, members in groups.items():
        collections = {page.collection for page in members}
        scores[group] = [
            score(
                [page.gold for page in members],
                {page.url: text for page, text in zip(pages, found, strict=True) if page.collection in collections},
            )
            for found in texts.values()
        ]
        print(f"{group:14}{len(members):6}", *(f"{value:12.4f}" for value in scores[group]))
    means = (sum(values) / len(values) for values in zip(*map(scores.get, GOLD_SETS), strict=True))
    print(f"{'mean of the sets':20}", *(f"{value:12.4f}" for value in means))


def speed() -> None:
    contents = [page.content for page in real_pages()]
    extractors = {"corpusmill": extract_html, **_PEERS}
    seconds = dict.fromkeys(extractors, 0.0)
    for extract in extractors.values():
        extract(contents[0])  # loads the code
    for first in range(0, len(contents), _BATCH):
        for name, extract in extractors.items():
            started = time.process_time()
            for content in contents[first : first + _BATCH]:
                extract(content)
            seconds[name] += time.process_time() - started
    print(f"{len(contents):,} pages of {sum(map(len, contents)) / len(contents) / 1000:.0f} kB on average")
    for name, spent in seconds.items():
        print(f"{name:12}{len(contents) / spent:6.0f} pages/s {seconds['trafilatura'] / spent:5.1f} times trafilatura")


if __name__ == "__main__":
    for measure in (quality, speed):
        if measure.__name__ in sys.argv or len(sys.argv) == 1:
            measure()
