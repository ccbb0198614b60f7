"""The mix and the stored tokens -> data/dataset. Its manifest is written last, so a dataset that has one is whole."""

import shutil
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from corpusmill.build.files import write_json
from corpusmill.build.manifest import FORMAT, read_manifest
from corpusmill.build.spill import Exchange
from corpusmill.build.stage import Stage
from corpusmill.packing.files import FORMATS, checksums, convert_text_file, place_documents, start_token_file
from corpusmill.packing.formats.base import TextFormat, TokenFormat
from corpusmill.packing.scatter import Copying, Target, shuffle
from corpusmill.reports.committed import provenance
from corpusmill.tables.cleaned import TEXTS
from corpusmill.tables.ledger import LEDGER
from corpusmill.tables.rewrites import REWRITTEN
from corpusmill.tables.tokens import ORDER, PLACES, TOKEN_IDS


def run(stage: Stage) -> None:
    folder, pack = stage.workspace.dataset, stage.config.pack
    plan = provenance(read_manifest(stage.workspace.plan("upstream")) | {stage.name: stage.plan.as_json()})
    tokenizer = {"name": plan["parameters"]["tokenizer"]["name"], **stage.manifest("tokenize").facts}
    places = place_documents(stage.input("mix", ORDER).read(), pack)

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    kind = FORMATS[pack.format]
    files = (
        write_text(stage, places, kind)
        if isinstance(kind, TextFormat)
        else write_tokens(stage, places, kind, tokenizer)
    )

    phases, paths = stage.manifest("mix").facts["phases"], sorted(folder.iterdir())
    for phase, name in places.select("phase", "file").unique(maintain_order=True).iter_rows():
        phases[phase].setdefault("files", []).append({"name": name, **files.get(name, {})})
    hashes = stage.engine.run("checksums", [partial(checksums, path) for path in paths])
    named_files = {key: files for key, files in plan["files"].items() if not key.startswith("sources.")}
    manifest = {
        "format": FORMAT,
        "dtype": tokenizer["dtype"],
        "tokenizer": tokenizer,
        "phases": phases,
        "files": {path.name: found for path, found in zip(paths, hashes, strict=True)},
        "inputs": {"sources": stage.manifest("clean").facts["sources"], **named_files},
        "audit": stage.manifest("audit").facts,
        "parameters": plan["parameters"],
    }
    stage.publish(stage.write(PLACES, places))
    write_json(stage.workspace.dataset_manifest, manifest)


def write_tokens(stage: Stage, places: pl.DataFrame, kind: TokenFormat, tokenizer: dict[str, Any]) -> dict[str, Any]:
    targets, entries = {}, {}
    for (name,), part in places.partition_by("file", as_dict=True).items():
        path = stage.workspace.dataset / name
        targets[name], entries[name] = start_token_file(path, part, kind, stage.config.pack, tokenizer)
    padding = np.array(tokenizer["end_token"], tokenizer["dtype"]).tobytes()
    how = Copying("ids", padding, entries[name]["header_bytes"], kind.end_token_first)
    tokens, rewritten = stage.input("tokenize", TOKEN_IDS), stage.input("rewrite", REWRITTEN)
    with stage.scratch() as scratch:
        shuffle(places.rename({"tokens": "size"}), tokens, rewritten, targets, how, Exchange(stage.engine, scratch))
    return entries


def write_text(stage: Stage, places: pl.DataFrame, kind: TextFormat) -> dict[str, Any]:
    """Shuffles the texts' bytes into scratch files as tokens are shuffled, then converts those in order."""
    places = places.hstack(stage.input("retention", LEDGER).read("id", "source", "language", "bytes")[places["row"]])
    places = places.with_columns(size="bytes", offset=pl.col("bytes").cum_sum().over("file") - pl.col("bytes"))
    files = {name: part for (name,), part in places.partition_by("file", as_dict=True).items()}
    texts, rewritten = stage.input("clean", TEXTS), stage.input("rewrite", REWRITTEN)
    with stage.scratch() as scratch:
        targets = {name: Target(scratch / name, int(part["size"].sum())) for name, part in files.items()}
        shuffle(places, texts, rewritten, targets, Copying("text"), Exchange(stage.engine, scratch))
        folder = stage.workspace.dataset
        tasks = [partial(convert_text_file, scratch / name, part, kind, folder / name) for name, part in files.items()]
        stage.engine.run("convert", tasks)
    return {name: {"documents": part.height} for name, part in files.items()}
