"""Makes the proxy models' vocabulary from the test data: python -m scripts.proxy_vocabulary DATA_FOLDER

It is two byte-level BPE vocabularies, one after the other: English from FineWeb pages, and Chinese from Common Crawl.
"""

import sys
from base64 import b64encode
from pathlib import Path

import polars as pl
import rustbpe

from corpusmill.dataset.proxy.vocabulary import COMMON, FILE, PATTERN, SIZE


def learn(texts: pl.Series, size: int) -> list[bytes]:
    tokenizer = rustbpe.Tokenizer()
    tokenizer.train_from_iterator(iter(texts), size, pattern=PATTERN)
    return [bytes(token) for token, _ in sorted(tokenizer.get_mergeable_ranks(), key=lambda pair: pair[1])]


if __name__ == "__main__":
    labelled = Path(sys.argv[1]) / "labelled"
    english = learn(pl.read_ndjson(labelled / "edu-llama3-en.jsonl.gz")["text"], COMMON - 1)
    pages = pl.read_ndjson(labelled / "register-zh.jsonl.gz")["text"].str.head(4000)  # so that no page dominates
    chinese = learn(pages.str.extract_all(r"\p{Han}+|[，。、：；？！（）《》]").explode().drop_nulls(), SIZE)
    tokens = list(dict.fromkeys(english + chinese))[: SIZE - 1]  # the separator has no text
    FILE.write_bytes(b" ".join(map(b64encode, tokens)) + b"\n")
