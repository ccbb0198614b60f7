"""Seeded documents that pass the default rules and are no duplicates, made from the words of the sample."""

import json
import random
import re
from functools import cache

from tests.workspace import REPOSITORY


@cache
def _clauses():
    lines = (REPOSITORY / "sample/encyclopedia/articles.jsonl").read_text("utf-8").splitlines()
    english = " ".join(text for line in lines if (text := json.loads(line)["text"])[:80].isascii())
    words = re.findall(r"[a-z]+", english.lower())
    return sorted({" ".join(words[start : start + 3]) for start in range(0, len(words), 3)})


def documents(count, seed=0, sentences=8):
    draw = random.Random(seed)
    sentence = lambda: " ".join(draw.sample(_clauses(), 4)).capitalize() + "."  # noqa: E731
    return [" ".join(sentence() for _ in range(sentences + draw.randrange(sentences))) for _ in range(count)]
