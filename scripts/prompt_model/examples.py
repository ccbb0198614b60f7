"""The labelled prompts. See rubric.md."""

import gzip
import hashlib
import json
from pathlib import Path

import polars as pl

HERE = Path(__file__).parent
FOLDS = 5
_MBPP_TRAINING = range(601, 701)


def load(path):
    text = gzip.decompress(path.read_bytes()).decode()
    return json.loads(text) if text[0] == "[" else list(map(json.loads, text.splitlines()))


def _joined(instruction, given):
    return f"{instruction}\n\n{given}" if given else instruction


def _public(data):
    for name in ("alpaca-en", "alpaca-zh"):
        yield from ((name, _joined(one["instruction"], one["input"])) for one in load(data / f"{name}.json.gz"))
    yield from (("messages-en", one["messages"][0]["content"]) for one in load(data / "messages-en.json.gz"))
    for one in load(data / "self-instruct-seeds.jsonl.gz"):
        yield "self-instruct", _joined(one["instruction"], one["instances"][0]["input"])
    yield from (("mt-bench", one["turns"][0]) for one in load(data / "mt-bench-questions.jsonl.gz"))


def _labelled_as_a_whole(data):
    for one in load(data / "evals/gsm8k-train.jsonl.gz")[:200]:
        yield "gsm8k", one["question"], "maths", "medium"
    for one in load(data / "evals/mbpp.jsonl.gz"):
        if one["task_id"] in _MBPP_TRAINING:
            yield "mbpp", one["text"], "code", "medium"
    for section in (HERE / "written.txt").read_text("utf-8").split("\n=== ")[1:]:
        heading, *lines = section.strip().splitlines()
        yield from (("written", line, *heading.split()) for line in lines)


def all_examples(data):
    """A row for each distinct prompt: `set`, `text`, `task`, `difficulty` and `fold`."""
    labels = pl.read_csv(HERE / "labels.tsv", separator="\t", infer_schema=False).rows_by_key("key", unique=True)
    rows = [(name, text, *labels[key]) for name, text in _public(data / "instruct") if (key := _key(text)) in labels]
    examples = pl.DataFrame([*rows, *_labelled_as_a_whole(data)], ["set", "text", "task", "difficulty"], orient="row")
    examples = examples.unique("text", keep="first", maintain_order=True)
    return examples.with_columns(fold=pl.Series([int(_key(text), 16) % FOLDS for text in examples["text"]]))


def _key(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]
