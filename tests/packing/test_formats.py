"""Each format and layout, written by a real build and read back."""

import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from corpusmill.loader import IGNORED, PADDING, TokenDataset
from tests import prose
from tests.workspace import REPOSITORY, Workspace

pytestmark = pytest.mark.heavy

END = 50256


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    workspace = Workspace.init(tmp_path_factory.mktemp("formats") / "workspace")
    workspace.write_jsonl("raw.jsonl", [*prose.documents(150, sentences=5), *prose.documents(5, 1, sentences=30)])
    workspace.corpusmill("add", "web", "raw.jsonl")
    workspace.dvc("repro", "pack")
    tokens = np.fromfile(workspace.root / "data/dataset/train.bin", "<u2")
    workspace.train = [piece.tolist() for piece in np.split(tokens, np.flatnonzero(tokens == END) + 1)[:-1]]
    return workspace


def packed(workspace, **settings):
    workspace.set({"pack": settings})
    workspace.run("python", "-m", "corpusmill.run", "pack")
    return workspace.root / "data/dataset"


def whole_pass(dataset):
    batches = [batch for _, batch in dataset.batches(4)]
    return type(batches[0])(*map(np.concatenate, zip(*batches, strict=True)))


@pytest.mark.parametrize("layout", ["stream", "blocks", "best_fit"])
def test_the_loader_gives_every_token_once_and_never_crosses_a_boundary(built, layout):
    folder = packed(built, layout=layout, length=512, file_tokens=5000)
    assert len(list(folder.glob("train-*.bin"))) > 3
    batch = whole_pass(TokenDataset(folder))
    real = batch.documents != PADDING
    assert (batch.inputs[~real] == END).all()
    assert sorted(batch.inputs[real]) == sorted(token for document in built.train for token in document)

    pieces = [piece.tolist() for piece in np.split(batch.inputs[real], np.flatnonzero(batch.positions[real] == 0)[1:])]
    assert all(END not in piece[:-1] for piece in pieces)
    if layout == "best_fit":
        assert all(document in pieces for document in built.train if len(document) <= 512)
    else:
        assert batch.inputs[real].tolist() == [token for document in built.train for token in document]

    assert (batch.targets[batch.inputs == END] == IGNORED).all()
    counted = batch.targets[:, :-1] != IGNORED
    assert (batch.targets[:, :-1][counted] == batch.inputs[:, 1:][counted]).all()
    assert counted.mean() > 0.8
    # A token sees itself and the earlier tokens of its piece, which are as many as its position says.
    assert (batch.attention_mask().sum(axis=-1)[:, 0] == batch.positions + 1).all()
    assert np.diff(batch.cumulative_lengths()).max() == batch.positions.max() + 1


def test_ranks_share_a_pass_and_resume_it(built):
    data = TokenDataset(packed(built), length=100)
    passes = [list(data.batches(3, rank=rank, ranks=4)) for rank in range(4)]
    assert len({len(steps) for steps in passes}) == 1
    rows = np.stack([np.concatenate([batch.inputs for _, batch in steps]) for steps in passes], axis=1).reshape(-1, 100)
    assert (rows[: len(data)] == data.take(range(len(data))).inputs).all()
    step, resumed = next(data.batches(3, rank=2, ranks=4, first_step=5))
    assert (step, resumed.inputs.tolist()) == (5, passes[2][5][1].inputs.tolist())
    assert all(row in rows.tolist() for row in data.random_batch(5, np.random.default_rng(0)).inputs.tolist())


def test_the_loader_needs_only_numpy(built):
    script = "import sys, corpusmill.loader; print({'polars', 'numba', 'pyarrow', 'pydantic'} & set(sys.modules))"
    assert built.run("python", "-c", script).strip() == "set()"


def test_llmc_has_its_header_and_the_end_token_first(built):
    content = (packed(built, format="llmc") / "train.bin").read_bytes()
    tokens = np.frombuffer(content, "<u2", offset=1024)
    assert struct.unpack("<256i", content[:1024]) == (20240520, 1, len(tokens), *[0] * 253)
    assert tokens.tolist() == [token for document in built.train for token in (END, *document[:-1])]


@pytest.mark.parametrize(("name", "read"), [("parquet", pl.read_parquet), ("jsonl", pl.read_ndjson)])
def test_text_formats_hold_the_documents_in_the_order_of_the_mix(built, name, read):
    folder = packed(built, format=name, file_tokens=10_000)
    written = pl.concat(map(read, sorted(folder.glob("train-*"))))
    documents = written.join(built.documents(), on=["id", "source", "language", "text"], maintain_order="left")
    assert documents["tokens"].to_list() == list(map(len, built.train))


def test_huggingface_has_a_row_of_ids_for_each_document(built):
    rows = pl.read_parquet(packed(built, format="huggingface") / "train.parquet")
    assert rows.to_dict(as_series=False) == {"input_ids": built.train}


def test_a_layout_that_the_format_cannot_take_is_refused_before_any_work(built):
    built.set({"pack": {"format": "megatron", "layout": "blocks"}})
    assert "set pack.layout to stream" in built.run("python", "-m", "corpusmill.run", "preflight", fails=True)


@pytest.mark.parametrize(
    ("name", "layout"), [("nanotron", "best_fit"), ("huggingface", "best_fit"), ("jsonl", "stream")]
)
def test_verify_decodes_the_packed_files(built, name, layout):
    built.set({"pack": {"format": name, "layout": layout, "length": 512}})
    built.dvc("repro", "pack")  # `verify` restores the build that dvc.lock records
    assert "decodes to 155 documents" in built.corpusmill("verify")
    assert not (built.root / "data/dataset/train.bin").exists()


def test_verify_fails_when_the_packed_files_hold_a_benchmark_item(built, tmp_path):
    subprocess.run(["cp", "-a", built.root, tmp_path / "copy"], check=True)
    copy = Workspace(tmp_path / "copy")
    copy.write_jsonl("quiz.jsonl", [{"question": prose.documents(1, 8)[0]}])
    copy.corpusmill("add", "quiz", "quiz.jsonl", "--kind", "eval")
    copy.dvc("repro", "pack")
    copy.write_jsonl("quiz.jsonl", [{"question": copy.documents()["text"][0]}])
    assert "found benchmark text" in copy.corpusmill("verify", fails=True)


def consume(script, folder):
    """Runs in the environment of trainers' own readers, which scripts/install_heavy.sh makes."""
    python = Path(os.environ.get("CORPUSMILL_TRAINERS", REPOSITORY / ".venv-trainers")) / "bin/python"
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_CACHE": str(folder.parent / "hf")}
    done = subprocess.run([python, "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_megatron_reads_its_format(built):
    script = """
from megatron.core.datasets.indexed_dataset import IndexedDataset
data = IndexedDataset("train")
assert data.document_indices.tolist() == list(range(len(data) + 1))
print([data[index].tolist() for index in range(len(data))])
"""
    assert consume(script, packed(built, format="megatron")) == built.train


def test_datatrove_reads_the_nanotron_format_with_its_boundaries(built):
    script = """
from datatrove.utils.dataset import DatatroveFolderDataset
data = DatatroveFolderDataset("train", seq_len=511, filename_pattern="*.ds", return_positions=True)
print([[data[index][key].tolist() for index in range(len(data))] for key in ("input_ids", "positions")])
"""
    folder = packed(built, format="nanotron", layout="best_fit", length=512, file_tokens=10_000)
    (inputs, positions), ours = map(np.array, consume(script, folder)), TokenDataset(folder)
    ours = ours.take(range(len(ours)))
    assert (inputs == ours.inputs).all()
    assert (positions == ours.positions)[ours.documents != PADDING].all()


def test_trl_trains_on_the_huggingface_format_with_its_boundaries(built):
    script = """
import datasets, tokenizers, transformers, trl
words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"end": 0}, "end"))
model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=8, n_head=1, n_layer=1))
trainer = trl.SFTTrainer(
    model,
    trl.SFTConfig("../trained", max_length=None, max_steps=1, per_device_train_batch_size=1, use_cpu=True, bf16=False),
    train_dataset=datasets.load_dataset("parquet", data_files="train*", split="train"),
    processing_class=transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="end"),
)
assert trainer.train().training_loss > 0
batch = trainer.data_collator(list(trainer.train_dataset))
print([batch[key].tolist() for key in ("input_ids", "position_ids")])
"""
    rows = {"layout": "best_fit", "length": 512, "file_tokens": 10_000}
    inputs, positions = map(np.array, consume(script, packed(built, format="huggingface", **rows)))
    ours = TokenDataset(packed(built, **rows))
    ours = ours.take(range(len(ours)))
    real = ours.documents != PADDING
    assert (inputs[real] == ours.inputs[real]).all()
    assert (positions[real] == ours.positions[real]).all()


@pytest.mark.parametrize("name", ["parquet", "jsonl"])
def test_datasets_loads_the_text_formats(built, name):
    script = f"""
import datasets, json
files = {{"train": "train*", "validation": "val*"}}
data = datasets.load_dataset("{name.removesuffix("l")}", data_files=files)
print(json.dumps([text for split in data.values() for text in split["text"]]))
"""
    texts = consume(script, packed(built, format=name, file_tokens=10_000))
    assert sorted(texts) == sorted(built.documents().filter(kept=True)["text"])
