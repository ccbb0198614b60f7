"""The audit of a finished dataset, from its own files."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from corpusmill.config.dedup import Dedup
from corpusmill.contamination.scan import StoredIndex
from corpusmill.core.blocks import AlignedBlock, aligned_blocks, part_count
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.dataset.audit import check, examine, expected_of, tally
from corpusmill.dataset.packing.format import RecordFormat, load_format
from corpusmill.plugins import Plugin
from corpusmill.prepare.tokens.codecs import TokenizerChoice
from corpusmill.prepare.tokens.documents import decode

STRETCH_TOKENS = 1 << 25  # that one task reads
_BATCH_TOKENS = 4_000_000


def audit_dataset(
    folder: Path,
    manifest: dict[str, Any],
    plugin: Plugin,
    places: Shards,
    catalog: Shards,
    tokenizer: TokenizerChoice,
    index: StoredIndex,
    shuffle: Shuffle,
) -> dict[str, int]:
    """The counts of `check`, and how many documents are `held` out for validation."""
    parameters, blocks = manifest["parameters"], aligned_blocks(catalog.only("source"))
    # A file of records can only be read from its start.
    whole_files = isinstance(load_format(plugin), RecordFormat)
    placed = shuffle.spread(_cut_stretches, places, whole_files=whole_files)
    stretches = sorted(set().union(*placed.values("stretches")))
    seen = shuffle.spread(
        _decode_files,
        stretches,
        placed=placed,
        folder=str(folder),
        manifest=manifest,
        plugin=plugin,
        tokenizer=tokenizer,
        index=index,
    )

    parts = part_count(len(blocks))
    tallies = shuffle.spread(_tally_pieces, blocks, seen=seen, parts=parts)
    if any(tallies.values("leaks")) or any(shuffle.collect(_shares_a_text, range(parts), tallies=tallies)):
        raise BuildError("The validation and training files have a document in common.")
    decontaminated = bool(parameters["decontaminate"]["action"])
    dedup = expected_of(Dedup(**parameters["dedup"]), tokenizer)
    return check(tallies, parts, catalog, decontaminated, dedup, shuffle) | {"held": sum(tallies.values("held"))}


def _cut_stretches(spill: PartitionWriter, places: pl.DataFrame, whole_files: bool) -> None:
    number = pl.lit(0) if whole_files else pl.col("offset") // STRETCH_TOKENS
    places = places.with_columns(part=pl.concat_str(pl.col("file").str.replace_all("/", " "), number, separator=" "))
    spill.scatter("places", places)
    spill.add("stretches", places["part"].unique().to_list())


def _decode_files(
    spill: PartitionWriter,
    stretch: str,
    placed: Partitions,
    folder: str,
    manifest: dict[str, Any],
    plugin: Plugin,
    tokenizer: TokenizerChoice,
    index: StoredIndex,
) -> None:
    for batch in _read_back(Path(folder), manifest, plugin, placed.part("places", stretch), tokenizer):
        hashes, hits = examine(batch.select("text"), tokenizer, index)
        spill.send("pieces", batch.select("row", "start", held=pl.col("phase") == "val").hstack(hashes))
        spill.send("hits", hits.with_columns(batch["row"].gather(hits["document"])))


def _read_back(
    folder: Path, manifest: dict[str, Any], plugin: Plugin, places: pl.DataFrame, tokenizer: TokenizerChoice
) -> Iterator[pl.DataFrame]:
    """Batches of `places`, each piece with the `text` that its file holds. A `RecordFormat` needs all of a file's."""
    kind, dtype = load_format(plugin), manifest["dtype"]
    files = {file["name"]: file for phase in manifest["phases"].values() for file in phase["files"]}
    marks = [*manifest["tokenizer"]["start_tokens"], manifest["tokenizer"]["end_token"]]
    places = places.with_columns(batch=pl.col("offset") // _BATCH_TOKENS)
    for (name,), own in places.partition_by("file", as_dict=True).items():
        if isinstance(kind, RecordFormat):
            pieces: Iterator[Any] = chain.from_iterable(kind.read(folder / name))
        else:
            tokens = np.memmap(folder / name, dtype, "r", files[name]["header_bytes"])
            pieces = (tokens[offset : offset + size] for offset, size in own.select("offset", "tokens").iter_rows())
        for batch in own.partition_by("batch"):
            with plugin.reporting():
                if len(found := list(islice(pieces, len(batch)))) < len(batch):
                    raise BuildError(f"{name} holds fewer documents than were written to it.")
            if isinstance(kind, RecordFormat) and kind.holds == "text":
                yield batch.with_columns(text=pl.Series(found))
            else:
                ids = pl.Series([piece[~np.isin(piece, marks)].astype(dtype).tobytes() for piece in found])
                yield batch.with_columns(text=decode(ids, tokenizer, framed=False))


def _tally_pieces(spill: PartitionWriter, block: AlignedBlock, seen: Partitions, parts: int) -> None:
    """A document that a layout cut into several pieces has no hash."""
    whole = pl.when(pl.max("start") == 0).then(pl.first("content_hash"))
    pieces = seen.block("pieces", block.first).group_by("row")
    documents = pieces.agg(whole, held=pl.any("held"), trained=~pl.all("held")).join(block.read(), on="row")
    spill.add("held", documents["held"].sum())
    spill.add("leaks", (documents["held"] & documents["trained"]).any())
    tally(documents, seen.block("hits", block.first), parts, spill)


def _shares_a_text(part: int, tallies: Partitions) -> bool:
    documents = tallies.part("hashed", part)
    return not documents.filter("held").join(documents.filter("trained"), on="content_hash").is_empty()
