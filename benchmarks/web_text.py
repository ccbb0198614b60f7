"""Any amount of English web text, by seeded recombination of the sentences of real pages.

Each document keeps the lines of a real one, and each sentence in it is swapped for another of the same kind and about
the same length. Neither a cache nor deduplication spares any work, and the rules see realistic shapes.
"""

import gzip
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import orjson

from benchmarks.harness import DATA

_SENTENCE_GAP = re.compile(r"(?<=[.!?]) +")


def _kind(sentence: str) -> tuple[bool, int]:
    return sentence.endswith((".", "!", "?")), len(sentence).bit_length()


def documents(seed: int) -> Iterator[str]:
    with gzip.open(DATA / "webtext/dclm-pool.jsonl.gz") as lines:
        pages = [[_SENTENCE_GAP.split(line) for line in orjson.loads(row)["text"].split("\n")] for row in lines]
    pools = defaultdict(list)
    for sentence in dict.fromkeys(sentence for page in pages for line in page for sentence in line):
        pools[_kind(sentence)].append(sentence)
    shapes = [[[pools[_kind(sentence)] for sentence in line] for line in page] for page in pages]
    choose = random.Random(seed).choice
    while True:
        yield "\n".join(" ".join(map(choose, line)) for line in choose(shapes))


def write_jsonl(path: Path, megabytes: float, seed: int = 0, texts: Iterator[str] | None = None) -> int:
    """Writes `texts`, or else those of `documents`. Returns the bytes of text written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = 0
    with path.open("wb") as file:
        for number, text in enumerate(texts or documents(seed)):
            record = {"id": f"{seed}-{number}", "url": f"https://site{number % 5000}.example/{number}", "text": text}
            file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
            size += len(text.encode())
            if size >= megabytes * 1e6:
                break
    return size
