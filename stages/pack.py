"""The mix and the stored tokens -> data/dataset. The folder appears whole, or not at all."""

from collections.abc import Sequence
from pathlib import Path

from corpusmill.core.files import write_json
from corpusmill.core.metadata import AuditMetadata, CleanMetadata, MixMetadata, TokenizeMetadata
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.cleaned import TEXTS
from corpusmill.core.tables.rewrites import REWRITTEN
from corpusmill.core.tables.tokens import ORDER, PLACES, TOKEN_IDS
from corpusmill.core.tables.verdicts import LEDGER
from corpusmill.dataset.packing.files import place_pieces, plan_files
from corpusmill.dataset.packing.format import RecordFormat, choose_format, load_format
from corpusmill.dataset.packing.layouts import lay_out
from corpusmill.dataset.packing.shuffle import shuffle_pieces
from corpusmill.dataset.packing.writing import write_files
from corpusmill.pipeline.manifest import FORMAT, read_manifest
from corpusmill.pipeline.outputs import filling
from corpusmill.pipeline.stage import Stage
from corpusmill.plugins import Plugin, plugin_of
from corpusmill.review.committed import provenance


def run(stage: Stage) -> None:
    with filling(stage.workspace, stage.workspace.dataset, stage.name) as folder:
        write_dataset(stage, folder)


def write_dataset(stage: Stage, folder: Path) -> None:
    pack, mixture = stage.config.pack, stage.manifest("mix").metadata_as(MixMetadata)
    plan = provenance(read_manifest(stage.workspace.plan("upstream")) | {stage.name: stage.plan.as_json()})
    tokenizer = {
        "name": plan["parameters"]["tokenizer"]["name"],
        **stage.manifest("tokenize").metadata_as(TokenizeMetadata),
    }
    plugin = choose_format(pack, plugin_of("pack", pack, stage.files))
    contents = contents_of(stage, plugin)

    with Shuffle.of(stage) as shuffle:
        batches = lay_out(shuffle, stage.input("mix", ORDER), pack, mixture)
        files = plan_files(shuffle, batches, pack, plugin, tokenizer)
        [places] = stage.map(place_pieces, batches, into=[PLACES], files=files)
        shuffled = shuffle_pieces(shuffle, places, files, *contents)
        written = write_files(shuffle, shuffled, folder, tokenizer["end_token"])

    for file, (entry, _) in zip(files, written, strict=True):
        mixture["phases"][file.phase].setdefault("files", []).append(entry)
    named_files = {key: found for key, found in plan["files"].items() if not key.startswith("sources.")}
    manifest = {
        "format": FORMAT,
        "dtype": tokenizer["dtype"],
        "tokenizer": tokenizer,
        "phases": mixture["phases"],
        "files": {name: found for _, checksums in written for name, found in checksums.items()},
        "inputs": {"sources": stage.manifest("clean").metadata_as(CleanMetadata)["sources"], **named_files},
        "audit": stage.manifest("audit").metadata_as(AuditMetadata),
        "parameters": plan["parameters"],
    }
    stage.publish(places)
    write_json(folder / stage.workspace.dataset_manifest.name, manifest)


def contents_of(stage: Stage, plugin: Plugin) -> Sequence[Shards]:
    """The table that the format writes (tokens or text), its rewritten rows, and any labels."""
    kind, rewritten = load_format(plugin), stage.input("rewrite", REWRITTEN)
    if isinstance(kind, RecordFormat) and kind.holds == "text":
        labels = stage.input("retention", LEDGER).only("id", "source", "language")
        return stage.input("clean", TEXTS).only("text"), rewritten.only("row", "text"), labels
    return stage.input("tokenize", TOKEN_IDS), rewritten.only("row", "ids")
