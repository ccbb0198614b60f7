"""corpusmill in the environment that has `transformers`, TRL and `datasets`, and so `tokenizers` 0.23."""

import json
import os
import shutil

import pytest
from huggingface_hub import hf_hub_download

from corpusmill.config.load import read_params
from corpusmill.prepare.tokens.byte_pairs import BYTE_OF, LLAMA3_PATTERN, QWEN_PATTERN
from tests.instruct.test_templates import MODEL, TRAINERS
from tests.workspace import REPOSITORY, Workspace

pytestmark = pytest.mark.heavy

# Prints a digest of each text's tokens. Where tiktoken stands in for the library, or the memo, it also compares them.
TOKENS = r"""
import json, pathlib, random, sys, unicodedata, zlib
import numpy as np, polars as pl
from corpusmill.prepare.tokens import memo
from corpusmill.prepare.tokens.codecs import TokenizerChoice, load_codec
from tests.tokens.vocabularies import pinned

draw = random.Random(0)
parts = [*" \n\t\r\xa0\u3000'1²٣aZé.-=中🙂\x04", "e\u0301", "  ", "'s", "'LL", " the", "ing", "2024"]
texts = ["".join(draw.choices([*parts, "<|endoftext|>", "</s>"], k=draw.randrange(1, 30))) for _ in range(3000)]
texts += [path.read_text() for path in sorted(pathlib.Path(sys.argv[1]).glob("*.md"))[:3]]
# The two versions of the library disagree on which of Unicode's newest characters are digits.
assigned = [point for point in range(0x10000, 0x1F000) if unicodedata.category(chr(point)) != "Cn"]
planes = [*range(0xD800), *range(0xE000, 0x10000), *assigned, *range(0x1F000, 0x20000)]
letters = ["".join(f" {chr(point)}'s" for point in planes[start : start + 64]) for start in range(0, len(planes), 64)]
found, memo._BATCH_BYTES = {}, 100
for path in pathlib.Path().glob("*.json"):
    codec = load_codec(TokenizerChoice(None, (pinned(path),), None))
    cases = texts + letters + [" " * 60_000 + "a"] if path.stem in ("gpt2", "smol") else texts
    tokens = [codec.encode(text).tolist() for text in cases]
    if codec._byte_pairs:
        differing = [text for text, ids in zip(cases, tokens) if ids != codec._tokenizer.encode(text).tolist()]
        assert not differing, (path, differing)
    remembered = 0
    for rows, batch in codec.memo.encode(pl.Series(cases), np.dtype("<u4")) if codec.memo else ():
        if batch is not None:
            framed = [[*codec.start, *ids, codec.end] for ids in tokens[rows]]
            assert [np.frombuffer(ids, "<u4").tolist() for ids in batch] == framed, (path, cases[rows])
            remembered += len(batch)
    digests = [zlib.crc32(repr((ids, codec.decode(ids))).encode()) for ids in tokens]
    found[path.stem] = {"tiktoken": bool(codec._byte_pairs), "tokens": [codec.start, codec.end, *digests]}
    found[path.stem]["memo"] = remembered > 100
print(json.dumps(found))
"""


def write_variants_of_gpt2(folder):
    gpt2 = json.loads((folder / "gpt2.json").read_bytes())
    model, ids = gpt2["model"] | {"type": "BPE"}, gpt2["model"]["vocab"]

    def split_by(pattern):
        split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        steps = [split, gpt2["pre_tokenizer"] | {"use_regex": False}]
        return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}

    cuts = ([token[:cut], token[cut:]] for token in sorted(ids, key=ids.get) for cut in range(1, len(token)))
    every_pair = [pair for pair in cuts if pair[0] in ids and pair[1] in ids]  # as in a converted tiktoken file
    # No text reaches "ing": "ng" is merged first, and "i" and "ng" are no listed pair.
    few = {token: number for number, token in enumerate([*BYTE_OF, "ng", "in", "ing", "</s>"])}
    unreachable = {"vocab": few, "merges": ["n g", "i n", "in g"]}
    variants = {
        "qwen": split_by(QWEN_PATTERN) | {"normalizer": {"type": "NFC"}},
        "llama3": split_by(LLAMA3_PATTERN) | {"model": model | {"merges": every_pair, "ignore_merges": True}},
        "unreachable": {"model": model | unreachable, "added_tokens": []},
        "reordered": {"model": model | {"merges": model["merges"][::-1]}},
    }
    for name, changes in variants.items():
        (folder / f"{name}.json").write_text(json.dumps(gpt2 | changes))


def test_each_kind_of_tokenizer_gives_the_same_tokens(tmp_path):
    published = {
        "gpt2": "openai-community/gpt2",
        "smol": MODEL,
        "neox": "EleutherAI/pythia-70m",
        "t5": "google-t5/t5-small",
        "bert": "sentence-transformers/all-MiniLM-L6-v2",
    }
    for name, model in published.items():
        shutil.copy(hf_hub_download(model, "tokenizer.json"), tmp_path / f"{name}.json")
    write_variants_of_gpt2(tmp_path)
    alone, beside = (
        json.loads(Workspace(tmp_path).run(python, "-c", TOKENS, REPOSITORY / "docs"))
        for python in ("python", TRAINERS / "bin/python")
    )
    assert not any(found["tiktoken"] or found["memo"] for found in alone.values())
    assert {name for name, found in beside.items() if not found["tiktoken"]} == {"t5", "bert", "reordered"}
    assert {name for name, found in beside.items() if not found["memo"]} == {"t5", "bert", "neox"}
    assert [name for name in alone if alone[name]["tokens"] != beside[name]["tokens"]] == []


@pytest.mark.thorough
def test_a_build_gives_the_same_files(tmp_path, monkeypatch):
    def build(name):
        workspace = Workspace.init(tmp_path / name)
        workspace.corpusmill("add", "wiki", REPOSITORY / "sample/encyclopedia")
        workspace.corpusmill("add", "chat", REPOSITORY / "sample/instruct/chats.jsonl", "--kind", "instruct")
        [chats] = read_params(workspace.root / "params.yaml")["instruct"]
        workspace.set({"engine.workers": 1, f"instruct.{chats}.export.tokenizer": MODEL})
        workspace.dvc("repro")
        files = "data/dataset/train.bin", "data/dataset/val.bin", f"data/instruct/{chats}/tokens.parquet"
        return workspace, [(workspace.root / file).read_bytes() for file in files]

    _, alone = build("alone")
    monkeypatch.setenv("PATH", f"{TRAINERS / 'bin'}{os.pathsep}{os.environ['PATH']}")
    workspace, beside = build("beside")
    script = "import corpusmill.loader, datasets, tokenizers, transformers, trl; print(tokenizers.__version__)"
    assert workspace.run("python", "-c", script).splitlines()[-1].startswith("0.")
    assert all(alone) and beside == alone
