"""The ROUGE-L gate beside `rouge-score`: `python -m benchmarks.instruct`."""

import gzip
import json
import random
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DATA, cpu_seconds, peer_python, run
from corpusmill.llm.synthesis.rouge import gate

INSTRUCTIONS, SLICE = 50_000, 400

# As Self-Instruct calls it: each text is split into words once.
PEER = """
import json, sys, time
from rouge_score import rouge_scorer, tokenize
started, pool, kept, pairs = time.process_time(), [], [], 0
for text in json.load(open(sys.argv[1])):
    words = tokenize.tokenize(text, None)
    pairs += len(pool)
    kept.append(max((rouge_scorer._score_lcs(words, other).fmeasure for other in pool), default=0) <= 0.7 + 1e-12)
    if kept[-1]:
        pool.append(words)
print(json.dumps([time.process_time() - started, pairs, kept]))
"""


def load(name):
    text = gzip.decompress((DATA / name).read_bytes()).decode()
    return json.loads(text) if text[0] == "[" else list(map(json.loads, text.splitlines()))


def instructions(count):
    """Each joins the start of one of Alpaca's to the end of another, so the vocabulary is small and many are close."""
    chance = random.Random(1)
    real = [one["instruction"].split() for one in load("instruct/alpaca-en.json.gz") if one["instruction"].isascii()]
    pairs = (chance.sample(real, 2) for _ in range(count))
    return [" ".join(one[: len(one) // 2] + other[len(other) // 2 :]) for one, other in pairs]


def rouge():
    texts, nothing = pl.Series(instructions(INSTRUCTIONS)), pl.Series([], dtype=pl.String)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "texts.json").write_text(json.dumps(texts[:SLICE].to_list()))
        peer, peer_pairs, theirs = json.loads(run(peer_python(), "-c", PEER, Path(folder, "texts.json")).output)
    kept = gate(nothing, texts, 0.7).member < 0
    part = cpu_seconds(lambda: gate(nothing, texts[:SLICE], 0.7))
    whole = cpu_seconds(lambda: gate(nothing, texts, 0.7), 1)
    projected = peer * np.cumsum(kept)[:-1].sum() / peer_pairs
    print(f"ROUGE-L on {SLICE}: rouge-score {peer:.2f} s, ours {part:.4f} s, {peer / part:,.0f} times")
    print(f"  same verdicts: {sum(kept[:SLICE] == theirs)} of {SLICE}, of which {SLICE - sum(theirs)} turned away")
    print(f"ROUGE-L on {len(texts):,}: ours {whole:.2f} s, {kept.sum():,} kept")
    print(f"  rouge-score, projected from its time for a pair: {projected:,.0f} s, {projected / whole:,.0f} times")


if __name__ == "__main__":
    rouge()
