"""The memory of each stage's driver, without its workers, on very short documents.

python -m benchmarks.driver 200000 1000000
"""

import json
import random
import re
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.harness import run

# Linux's record of a process's own peak. `getrusage` would start from the parent's.
STAGE = """
import runpy
runpy.run_module("corpusmill.run", run_name="__main__")
print(open("/proc/self/status").read())
"""
WORDS = (
    "the of and to with that river stone market garden winter letter window bridge morning quiet old green walked "
    "carried found have be from village teacher bread island music harbour yellow slowly never opened small across"
)
QUESTION = "Which narrow stretch of water separates the southern tip of Spain from the northern coast of Morocco?"


def write_corpus(root, count):
    """A third are exact or near copies of an earlier text. Some are too short, unreadable or hold a benchmark item."""
    rng, words, texts = random.Random(0), WORDS.split(), []
    with (root / "web.jsonl").open("w") as web, (root / "books.jsonl").open("w") as books:
        for number in range(count):
            text = " ".join(rng.choices(words, k=rng.randint(18, 32))).capitalize() + "."
            if texts and rng.random() < 1 / 3:
                text = rng.choice(texts) + rng.choice(["", " Thanks."])
            texts.append(text)
            record = {"text": f"{text} {QUESTION}" if rng.random() < 0.001 else text}
            if rng.random() < 0.5:
                record |= {"url": f"https://site.example/{rng.randrange(count)}", "date": f"202{number % 5}-01-01"}
            rng.choice([web, web, books]).write("{\n" if rng.random() < 0.001 else f"{json.dumps(record)}\n")
    (root / "quiz.jsonl").write_text(json.dumps({"question": QUESTION}))


def prepare(root, count):
    write_corpus(root, count)
    sources = [["add", name, f"{name}.jsonl", "--profile", "web"] for name in ("web", "books")]
    for command in (["init", "."], *sources, ["add", "quiz", "quiz.jsonl", "--kind", "eval"]):
        run(sys.executable, "-m", "corpusmill", *command, cwd=root)


def measure(root, names):
    for name in names:
        cost = run(sys.executable, "-c", STAGE, name, cwd=root)
        megabytes = int(re.search(r"VmHWM:\s*(\d+)", cost.output)[1]) // 1024
        print(f"  {name}: driver {megabytes} MB, {cost.cpu_seconds:.2f} CPU s, {cost.wall_seconds:.2f} s", flush=True)


if __name__ == "__main__":
    for count in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            prepare(root := Path(folder), count)
            stages = yaml.safe_load((root / "dvc.yaml").read_text())["stages"]
            first, *others = (name for name, stage in stages.items() if "foreach" not in stage)
            print(f"{count:,} documents")
            measure(root, [first, "extract@books", "extract@web", *others])
