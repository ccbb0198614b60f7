"""How often the excerpts that CLD2 first sees miss a foreign passage in an English page, and what they save."""

import gzip
import random
from collections import defaultdict
from functools import partial

import orjson
import polars as pl

from benchmarks.harness import DATA, cpu_seconds
from corpusmill.prepare.language.identify import LanguageModel, identify

LANGUAGES = ("da", "de", "es", "fr", "id", "it", "nl", "pl", "ru", "zh")
SAMPLED, WHOLE = LanguageModel(), LanguageModel(sample=False)


def records(name: str) -> list[dict[str, str]]:
    with gzip.open(DATA / name) as lines:
        return list(map(orjson.loads, lines))


def with_passage(page: str, share: float, sentences: list[str], rng: random.Random) -> str:
    passage = ""
    while len(passage.encode()) < len(page) * share / (1 - share):
        passage += f"{rng.choice(sentences)} "
    lines = page.split("\n")
    lines.insert(rng.randrange(len(lines) + 1), passage)
    return "\n".join(lines)


if __name__ == "__main__":
    rng, sentences = random.Random(1), defaultdict(list)
    for record in records("labelled/langid-sentences.jsonl.gz"):
        sentences[record["lang"]].append(record["text"])
    pages = pl.Series([record["text"] for record in records("webtext/dclm-pool.jsonl.gz")])
    for share in (0.05, 0.1, 0.2, 0.5):
        chosen = rng.sample([page for page in pages if len(page) > 900], 1000)
        mixed = pl.Series([with_passage(page, share, sentences[rng.choice(LANGUAGES)], rng) for page in chosen])
        sampled, whole = (identify(mixed, model)["language_share"] < 0.96 for model in (SAMPLED, WHOLE))
        print(f"A passage of {share:.0%}: found in {sampled.filter(whole).mean():.0%} of the pages where CLD2 finds it")
    for model in (SAMPLED, WHOLE):
        rate = pages.str.len_bytes().sum() / 1e6 / cpu_seconds(partial(identify, pages, model))
        print(f"langid.sample: {model.sample}: {rate:.0f} MB/s")
