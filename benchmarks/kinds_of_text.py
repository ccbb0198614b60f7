"""A default build of each kind of text, beside one of English web text in the same run.

The texts are real documents whose sentences are swapped for others of the same language, so that no cache spares any
work. Code is the Python of the installed libraries.
"""

import gzip
import random
import re
import shutil
import sysconfig
import tempfile
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import orjson

from benchmarks.end_to_end import prepare
from benchmarks.harness import DATA, run
from benchmarks.web_text import write_jsonl

_AFTER_A_SENTENCE = re.compile(r"(?<=[。！？])|(?<=\. )")


def recombined(*files: str) -> Iterator[str]:
    pages, pools = [], defaultdict(list)
    for file in files:
        with gzip.open(DATA / f"{file}.jsonl.gz") as lines:
            for record in map(orjson.loads, lines):
                pool = pools[file, record.get("lang")]
                page = [_AFTER_A_SENTENCE.split(line) for line in record["text"].split("\n")]
                pool += (sentence for line in page for sentence in line)
                pages.append((pool, page))
    choose = random.Random(0).choice
    while True:
        pool, page = choose(pages)
        yield "\n".join("".join(choose(pool) for _ in line) for line in page)


def texts_of(kind: str) -> Iterator[str]:
    english = recombined("labelled/edu-llama3-en", "labelled/edu-classifier-en")
    return {
        "English": english,
        "Chinese": recombined("webtext/hplt-zh", "webtext/ccnet-zh", "wikipedia/zhwiki-passages"),
        "other languages": recombined("labelled/edu-llama31-bg", "labelled/edu-human-da", "labelled/unnatural-hplt"),
        "whole Chinese pages": recombined("raw/ia-wide15-zh"),
        "short texts": (text[:400] for text in english),
        "long texts": iter(lambda: "\n\n".join(next(english) for _ in range(600)), None),
        "code": (path.read_text(errors="ignore") for path in sorted(Path(sysconfig.get_path("purelib")).rglob("*.py"))),
    }[kind]


PROFILES = dict.fromkeys(("English", "Chinese", "other languages", "whole Chinese pages", "short texts"), "web")
PROFILES |= {"long texts": "prose", "code": "code"}


def write(kind: str, path: Path, megabytes: float) -> float:
    """Returns the megabytes of text written."""
    return write_jsonl(path, megabytes, texts=texts_of(kind)) / 1e6


def seconds_for_a_megabyte(kind: str, folder: Path, megabytes: float) -> float:
    folder.mkdir()
    with ProcessPoolExecutor(1) as pool:
        size = pool.submit(write, kind, folder / "texts.jsonl", megabytes).result()
    prepare(folder / "build", folder / "texts.jsonl", profile=PROFILES[kind])
    seconds = run("dvc", "repro", cwd=folder / "build").cpu_seconds
    shutil.rmtree(folder)
    return seconds / size


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", type=float)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as temporary:
        seconds_for_a_megabyte("English", Path(temporary, "warm"), 1)
        costs = {}
        for kind in PROFILES:
            costs[kind] = cost = seconds_for_a_megabyte(kind, Path(temporary, "build"), megabytes)
            print(f"{kind}: {1 / cost:.1f} MB/s per core, {cost / costs['English']:.1f} times the cost", flush=True)
