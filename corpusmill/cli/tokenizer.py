"""`corpusmill tokenizer`"""

import json
import os
from argparse import ArgumentParser, Namespace
from hashlib import sha256
from pathlib import Path

import polars as pl

from corpusmill import documents
from corpusmill.cli.params import save_params
from corpusmill.config.load import read_params
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes, write_json
from corpusmill.pipeline.paths import Workspace
from corpusmill.prepare.tokens.training import END_TOKEN, draw_sample, sample_texts, train_tokenizer

_VOCABULARIES = range(512, 262_145)
_MOST_MEGABYTES = 2000


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a new folder for the tokenizer and the list of its sample")
    add("--vocabulary", type=int, default=32_768, metavar="TOKENS", help="its size (default: 32,768)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--megabytes", type=float, default=50, help="of text to draw from the kept documents (default: 50)")
    add("--sample", type=Path, metavar="FILE", help="learn from the same text as an earlier DIR/sample.json")


def run(arguments: Namespace) -> None:
    workspace, folder = Workspace.find(), arguments.folder
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise BuildError(f"{folder} is in use. Name a new folder: a model can only read the tokenizer it learnt with.")
    if arguments.vocabulary not in _VOCABULARIES:
        raise BuildError(f"--vocabulary should be from {_VOCABULARIES[0]} to {_VOCABULARIES[-1]:,}.")
    if not 0 < arguments.megabytes <= _MOST_MEGABYTES:
        raise BuildError(f"--megabytes should be above 0 and at most {_MOST_MEGABYTES:,}.")
    values = read_params(workspace.params, resolve=False)
    kept = documents(workspace.root).filter("kept")
    if arguments.sample:
        sample = _pinned_sample(kept, arguments.sample)
    else:
        sample = sample_texts(kept, draw_sample(kept, int(arguments.megabytes * 1e6)))
    tokenizer = train_tokenizer(sample["text"], arguments.vocabulary)

    write_json(folder / "sample.json", {"sha256": _digest(sample), "ids": sample["id"].to_list()})
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": END_TOKEN})
    write_bytes(folder / "tokenizer.json", json.dumps(tokenizer, ensure_ascii=False).encode())
    name = Path(os.path.relpath(folder.resolve(), workspace.root)).as_posix()
    save_params(workspace, values | {"tokenizer": {"name": f"./{name}", "end_token": None}})
    megabytes = int(sample["text"].str.len_bytes().sum()) / 1e6
    print(f"Learnt {arguments.vocabulary:,} tokens from {len(sample):,} documents ({megabytes:,.1f} MB).")
    print(f"tokenizer.name is now ./{name}. Commit that folder, and run `dvc repro`.")


def _pinned_sample(kept: pl.LazyFrame, path: Path) -> pl.DataFrame:
    try:
        pin = json.loads(path.read_bytes())
        ids, digest = pl.Series(pin["ids"], dtype=pl.String), pin["sha256"]
    except (OSError, ValueError, KeyError, TypeError):
        raise BuildError(f"--sample: {path} is not a sample.json that this command wrote.") from None
    sample = sample_texts(kept, ids)
    if _digest(sample) != digest:
        lost = len(ids) - len(sample)
        change = f"{lost:,} of its {len(ids):,} documents are no longer kept" if lost else "its text has changed"
        raise BuildError(f"--sample: {change}. Build the commit that added {path}, or draw a new sample.")
    return sample


def _digest(sample: pl.DataFrame) -> str:
    digest = sha256()
    for text in sample["text"]:
        digest.update(text.encode() + b"\xff")  # which is in no UTF-8
    return digest.hexdigest()
