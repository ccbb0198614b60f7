"""An instruction set from import to export, and selection: `python -m benchmarks.conversations [COUNT] [FOLDER]`."""

import random
import re
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import psutil

from benchmarks.harness import DATA, cpu_seconds, run
from corpusmill.config.instruct import Select
from corpusmill.instruct.diversity import embed, mean_distance, to_vectors
from corpusmill.instruct.labels import length_class
from corpusmill.instruct.selection import select
from corpusmill.instruct.turns import instruction
from scripts.prompt_model.examples import all_examples, load
from tests.instruct.sets import imported

_COPIES = 0.05  # of exact ones, and as many near ones


def write_conversations(path, count):
    """Alpaca's prompts and sentences, recombined. Half are Chinese, and a fifth have two exchanges."""
    chance, pools, earlier = random.Random(1), [], []
    for language, sentence in (("en", r"[A-Z][^.\n]{20,}\. "), ("zh", r"[^。\n]{10,}。")):
        real = load(DATA / f"instruct/alpaca-{language}.json.gz")
        sentences = [found for one in real for found in re.findall(sentence, one["output"])]
        pools.append(([one["instruction"] for one in real], sentences))
    with path.open("wb") as file:
        for _ in range(count):
            prompts, sentences = chance.choice(pools)
            if earlier and (draw := chance.random()) < 2 * _COPIES:
                turns = chance.choice(earlier)
                turns = turns if draw < _COPIES else [*turns[:-1], turns[-1] + " OK."]
            else:
                turns = []
                for _ in range(1 + (chance.random() < 0.2)):
                    turns.append(f"{chance.choice(prompts)}\n\n{chance.choice(sentences)}")
                    turns.append("".join(chance.choices(sentences, k=chance.randint(2, 8))))
                earlier = [*earlier[-200:], turns]
            messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
            file.write(orjson.dumps({"messages": messages}) + b"\n")


def _peak_megabytes(ended):
    """Of all the processes that this one started, together. A page that they share counts once."""
    peak = 0
    while not ended.wait(0.25):
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_full_info().pss for one in psutil.Process().children(recursive=True)))
    return peak / 1e6


def build(folder, count):
    corpusmill, raw = (sys.executable, "-m", "corpusmill"), folder / "raw/chats.jsonl"
    run(*corpusmill, "init", folder)
    raw.parent.mkdir(exist_ok=True)
    write_conversations(raw, count)
    run(*corpusmill, "add", "chats", raw, "--kind", "instruct", cwd=folder)
    run(*corpusmill, "add", "gsm8k", DATA / "evals/gsm8k-test.jsonl.gz", "--kind", "eval", cwd=folder)
    ended = threading.Event()
    with ThreadPoolExecutor(1) as watcher:
        peak = watcher.submit(_peak_megabytes, ended)
        try:
            cost = run("dvc", "repro", "instruct@sft", cwd=folder)
        finally:
            ended.set()
    print((folder / "reports/instruct/sft.md").read_text("utf-8"))
    print(f"{count:,} conversations, {raw.stat().st_size / 1e6:,.0f} MB: {cost.cpu_seconds:.0f} CPU seconds")
    print(f"  {count / cost.cpu_seconds:,.0f} a CPU second; {cost.wall_seconds:.0f} s on the clock")
    print(f"  {peak.result():,.0f} MB in all processes together; {cost.peak_megabytes:,.0f} MB in the largest")


def selection():
    """Shares are by the labels that the model learnt from, and not by its own."""
    found = pl.concat(imported(DATA / f"instruct/{name}.json.gz") for name in ("alpaca-en", "alpaca-zh", "messages-en"))
    maths = imported(DATA / "evals/math500.jsonl.gz").head(100).with_columns(source=pl.lit("maths"))
    found = pl.concat([found, maths]).with_columns(maths=pl.col("source") == "maths")
    found = found.with_columns(text=instruction(), quality=0.0, length=length_class(pl.col("bytes") // 4))
    labels = all_examples(DATA).select("text", hard=pl.col("difficulty") == "hard", unclear=pl.col("task") == "other")
    found = found.join(labels, "text", "left", maintain_order="left")
    vectors, chance = to_vectors(embed(found, "", ())["embedding"]), np.random.default_rng(1)
    one_kind = found.with_columns(pl.lit("").alias(name) for name in ("task", "difficulty", "length"))
    chosen = {"all": np.arange(found.height), "random": chance.choice(found.height, 500, replace=False)}
    for name, candidates in (("by distance alone", one_kind), ("selected", found)):
        chosen[name] = select(candidates, vectors, Select(count=500), "")
    for name, rows in chosen.items():
        maths, hard, unclear = found[rows].select(pl.mean("maths", "hard", "unclear")).row(0)
        print(f"{name}: distance {mean_distance(vectors[rows]):.4f}; {maths:.1%} from MATH-500")
        print(f"  of the labelled others, {hard:.1%} hard and {unclear:.1%} with no request")
    rows = chance.choice(found.height, (2, 50_000))
    mixed, candidates = (vectors[rows].sum(axis=0) * 0.5**0.5).astype(np.int16), found[rows[0]]
    seconds = cpu_seconds(lambda: select(candidates, mixed, Select(count=5000), ""), 1)
    print(f"5,000 of {len(mixed):,}: {seconds:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        build(Path(sys.argv[2] if sys.argv[2:] else scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
    selection()
