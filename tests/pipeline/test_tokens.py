"""From awkward documents and tokenizers to token files, through real `dvc` commands."""

import json

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from tests import prose
from tests.tokens.vocabularies import write_word_tokenizer


def read_tokens(workspace):
    folder = workspace.root / "data/dataset"
    manifest = json.loads((folder / "manifest.json").read_text())
    return manifest, np.concatenate([np.fromfile(folder / f"{p}.bin", manifest["dtype"]) for p in ("train", "val")])


@pytest.mark.heavy
@pytest.mark.thorough
def test_awkward_documents_and_vocabularies(workspace):
    first, second, third = prose.documents(3)
    texts = [f"{first} <|endoftext|> w65536 is spelt out.", f"{second} \ud800 is alone.", third + " " * 2_000_000 + "a"]
    workspace.write_jsonl("awkward.jsonl", texts)
    workspace.corpusmill("add", "awkward", "awkward.jsonl", "--profile", "code")  # a profile that keeps white space
    workspace.dvc("exp", "run", "-S", "filter=none")
    kept = workspace.documents().filter(kept=True)["text"]
    assert len(kept) == 3
    assert kept.str.contains("<|endoftext|>", literal=True).any()

    manifest, tokens = read_tokens(workspace)
    assert (manifest["dtype"], manifest["tokenizer"]["end_token"]) == ("uint16", 50256)
    gpt2 = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json")).compile()
    pieces = np.split(tokens, np.flatnonzero(tokens == 50256) + 1)[:-1]
    assert sorted(gpt2.decode(piece[:-1].tolist()) for piece in pieces) == sorted(kept)

    write_word_tokenizer(workspace.root, 65_537, adds_start=True)
    workspace.set({"tokenizer.name": "tokenizer.json"})
    workspace.dvc("repro")
    manifest, tokens = read_tokens(workspace)
    assert (manifest["dtype"], manifest["tokenizer"]["end_token"]) == ("uint32", 2)
    assert (tokens[0], tokens[-1], tokens.max()) == (1, 2, 65_536)
    assert (tokens == 1).sum() == (tokens == 2).sum() == 3
