"""The sample, built as a fresh clone builds it, against its key of right verdicts."""

import hashlib
import json
import shutil
from collections import Counter

import numpy as np
import polars as pl
import pytest
from huggingface_hub import hf_hub_download
from polars.testing import assert_frame_equal
from tokenizers import Tokenizer

import corpusmill
from corpusmill.config.load import load_config
from tests.workspace import REPOSITORY, Workspace

KEY = json.loads((REPOSITORY / "sample/key.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    workspace = Workspace.init(tmp_path_factory.mktemp("sample") / "clone")
    shutil.copytree(REPOSITORY / "sample", workspace.root / "sample")
    shutil.copy(REPOSITORY / "params.yaml", workspace.root)
    workspace.printed = workspace.dvc("repro")
    return workspace


@pytest.fixture(scope="module")
def pairs(sample):
    """Each entry of the key with its record."""
    documents = sample.documents().with_columns(date=pl.col("date").dt.strftime("%FT%TZ"))
    assert documents.height == len(KEY)

    def record(entry):
        known = {name: entry[name] for name in ("source", "file", "url", "date") if name in entry}
        [found] = documents.filter(**known, **({"position": entry["line"]} if "line" in entry else {})).rows(named=True)
        return found

    return [(entry, record(entry)) for entry in KEY]


def test_every_record_has_the_right_verdict(pairs):
    decided = [(entry, record) for entry, record in pairs if entry["kept"] is not None]
    wrong = [
        (entry, record["stage"], record["reason"]) for entry, record in decided if record["stage"] != entry["stage"]
    ]
    assert wrong == []


def test_exactly_one_of_each_group_of_copies_stays(pairs):
    grouped = [(entry, record) for entry, record in pairs if entry.get("group")]
    stays = {entry["group"]: record["id"] for entry, record in grouped if record["kept"]}
    assert Counter(entry["group"] for entry, record in grouped if record["kept"]) == {e["group"]: 1 for e, _ in grouped}
    for entry, record in grouped:
        if not record["kept"]:
            assert (record["reason"], record["duplicate_of"]) == (entry["planted"], stays[entry["group"]])


def test_languages_are_identified(pairs):
    assert all(
        record["language"] == entry["language"] for entry, record in pairs if entry["language"] and record["kept"]
    )


def test_personal_data_is_gone_and_its_look_alikes_are_not(pairs):
    for name, present in (("redacted", False), ("unchanged", True)):
        found = {text: text in record["text"] for entry, record in pairs for text in entry.get(name, [])}
        assert found
        assert found == dict.fromkeys(found, present)


def test_the_token_files_decode_to_exactly_the_kept_documents(sample):
    gpt2 = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json")).compile()
    folder, texts = sample.root / "data/dataset", []
    manifest = json.loads((folder / "manifest.json").read_text())
    for phase, sizes in manifest["phases"].items():
        tokens = np.fromfile(folder / f"{phase}.bin", manifest["dtype"])
        pieces = np.split(tokens, np.flatnonzero(tokens == 50256) + 1)[:-1]
        texts += (gpt2.decode(piece[:-1].tolist()) for piece in pieces)
        assert (sizes["tokens"], sizes["documents"]) == (len(tokens), len(pieces))
        assert manifest["files"][f"{phase}.bin"]["sha256"] == hashlib.sha256(tokens).hexdigest()
    assert sorted(texts) == sorted(sample.documents().filter(kept=True)["text"])
    assert manifest["parameters"]["filter"]["alpha_ratio"] == 0.6


def test_the_funnel_adds_up_and_is_printed(sample):
    retention, documents = json.loads((sample.root / "reports/retention.json").read_text()), sample.documents()
    for (source,), part in documents.group_by("source"):
        counts = retention["sources"][source]
        assert counts["kept"]["tokens"] == part.filter(kept=True)["tokens"].sum()
        assert counts["kept"]["bytes"] == part.filter(kept=True)["text"].str.len_bytes().sum()
        assert counts["kept"]["documents"] + counts["dropped"]["documents"] == part.height
    assert "decontaminate" in sample.printed.partition("stage 'retention'")[2].partition("Running stage")[0]


def test_the_python_interface_gives_the_same_ids_texts_signals_and_verdicts(sample):
    sources = sorted(load_config(sample.root / "params.yaml").sources.items())
    parts = [corpusmill.read(sample.root / s.path, name=name, kind=s.kind, profile=s.profile) for name, s in sources]
    documents = corpusmill.filter(corpusmill.score(corpusmill.measure(corpusmill.clean(pl.concat(parts)))))
    documents = corpusmill.deduplicate(corpusmill.decontaminate(documents, {"quiz": sample.root / "sample/evals"}))

    built = sample.documents().drop("quality", "perplexity")  # by models that the workspace trains
    shared = [name for name in documents.columns if name in built]
    assert {"id", "text", "language", "words", "redactions", "reason", "value", "duplicate_of"} <= set(shared)
    assert_frame_equal(documents.select(shared), built.select(shared), check_exact=True)
