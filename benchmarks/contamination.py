"""`python -m benchmarks.contamination [planted] [untouched] [speed]`"""

import argparse
import gzip
import random
import re
import textwrap

from corpusmill.core.engine import use_one_thread_per_process

if __name__ == "__main__":
    use_one_thread_per_process()

import polars as pl

from benchmarks.dedup import CHINESE, ENGLISH, read_texts
from benchmarks.harness import DATA, cpu_seconds
from corpusmill.config.contamination import Decontaminate, Overlap
from corpusmill.config.redact import Redact
from corpusmill.contamination.decisions import decide
from corpusmill.contamination.items import Benchmark, describe, read_items
from corpusmill.contamination.scan import index_benchmark
from corpusmill.contamination.search import Index, find_hits, make_index
from corpusmill.core import fingerprint
from corpusmill.core.shards import HashedFile
from corpusmill.prepare.privacy.redaction import redact

DISGUISES = {
    "upper case, wrapped": lambda text: textwrap.fill(text.upper(), 37),
    "punctuation deleted": lambda text: re.sub(r"[^\w\s]", "", text),
    "other quotes and marks": lambda text: text.title().translate(str.maketrans("'\",?，？（）", "’“;!,?[]")),
}


def build_index(benchmarks: list[Benchmark], settings: Overlap, redaction: Redact) -> Index:
    """Straight from the sets' files, with nothing stored."""
    tables = [index_benchmark(benchmark, settings, redaction) for benchmark in benchmarks]
    return make_index([one.name for one in benchmarks], [pair[0] for pair in tables], [pair[1] for pair in tables])


def benchmark_at(path, **options):
    pinned = HashedFile(path.name, path.stat().st_size, fingerprint.of_file(path), path)
    return Benchmark(path.name.partition(".")[0], (pinned,), **options)


def plant(benchmark, pages, disguise, every=1):
    """The items that can be matched, each with its choices inside a real page, and those not found as items."""
    items, _ = read_items(benchmark)
    table, _ = index_benchmark(benchmark, Overlap(), Redact())
    items = [item for item, matchable in zip(items, table["matchable"], strict=True) if matchable][::every]
    rng, texts = random.Random(0), []
    for item in items:
        page = rng.choice(pages)
        choices = (f"({label}) {choice}" for label, choice in zip("ABCD", item.choices, strict=False))
        texts.append("\n".join([page[:300], disguise("\n".join([*item.questions, *choices])), page[300:600]]))
    hits = find_hits(redact(pl.Series(texts), Redact())[0], build_index([benchmark], Overlap(), Redact()))
    found = set(hits.filter("own")["document"])
    return items, [item for number, item in enumerate(items) if number not in found]


def planted(benchmarks):
    index = build_index(benchmarks, Overlap(), Redact())
    for benchmark in benchmarks:
        pages = pl.Series(read_texts(DATA / (CHINESE if "cmmlu" in benchmark.name else ENGLISH)))
        clean = pages.filter(~pl.Series(range(len(pages))).is_in(find_hits(pages, index)["document"].implode()))
        print(f"{benchmark.name}: {describe(benchmark)}")
        for name, disguise in DISGUISES.items():
            items, missed = plant(benchmark, clean.to_list(), disguise)
            print(f"  {name}: {len(items) - len(missed):,} of {len(items):,} matchable items found")
            for item in missed[:5]:
                print(f"    missed {item.name}: {item.questions[0][:100]!r}")


def verdicts_on(texts, index, **settings):
    """The drops and the cuts."""
    hits = find_hits(texts, index).rename({"document": "row"})
    sizes = texts.str.len_bytes().cast(pl.Int64).gather(hits["row"])
    return decide(hits.with_columns(bytes=sizes), Decontaminate(**settings))


def untouched(benchmarks):
    """Prints each passage to cut, to be read. A plain text file is one document."""
    index = build_index(benchmarks, Overlap(), Redact())
    for path in sorted(path for kind in ("webtext/*", "wikipedia/*.gz", "books/*") for path in DATA.glob(kind)):
        is_plain = ".txt" in path.suffixes
        texts = pl.Series([gzip.decompress(path.read_bytes()).decode()] if is_plain else read_texts(path))
        drops, cuts = verdicts_on(texts, index)
        print(f"{path.name}: of {len(texts):,} documents, {drops.height} dropped and {cuts['row'].n_unique()} cut")
        for row, start, end in cuts.rows():
            print(f"  {row}: {texts[row].encode()[start:end].decode()[:160]!r}")


def speed(benchmarks):
    index = build_index(benchmarks, Overlap(), Redact())
    seconds = cpu_seconds(lambda: build_index(benchmarks, Overlap(), Redact()), 1)
    print(f"{len(index.lookup.anchors):,} patterns of {index.items.height:,} items, made in {seconds:.1f} CPU s")
    for language, texts in (("English", read_texts(DATA / ENGLISH)), ("Chinese", read_texts(DATA / CHINESE))):
        column = pl.Series(texts)
        seconds = cpu_seconds(lambda column=column: find_hits(column, index))
        print(f"{language}: {column.str.len_bytes().sum() / 1e6 / seconds:.0f} MB/s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planted, untouched, speed)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]([benchmark_at(path) for path in sorted(DATA.glob("evals/*"))])
