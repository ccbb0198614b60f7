"""The global shuffle. Every piece's place is known beforehand.

The places are sent to the shards that hold their documents. Each shard is then read once, and its pieces are
partitioned by output block. So the disk is read and written in order, and memory depends on the size of a shard and a
block, not of the dataset.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.blocks import AlignedBlock
from corpusmill.core.final_text import FinalBlock, final_blocks
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.dataset.packing.format import File, FlatFormat
from corpusmill.dataset.packing.layouts import cut

_BLOCK_BYTES = 64 << 20
_BLOCK_TOKENS = 16 << 20  # of a record format, which may be 70 MB of text


@dataclass(frozen=True)
class Blocks:
    """How a file is cut up for the shuffle."""

    file: File
    first: int  # the number of its first block, counting over all files
    size: int  # in tokens
    header_tokens: int  # blocks count from the start of the header, so that no two workers write to one page

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + ceil((self.header_tokens + self.file.tokens) / self.size))


@dataclass(frozen=True)
class BlockPartition:
    """The pieces of one block, on disk."""

    contents: Partitions
    number: int

    def read(self) -> pl.DataFrame:
        return self.contents.part("contents", self.number).sort("offset")

    def discard(self) -> None:
        self.contents.discard("contents", self.number)


@dataclass(frozen=True)
class Shuffled:
    """One file's pieces."""

    blocks: Blocks
    partitions: Sequence[BlockPartition]
    places: Partitions

    def spans(self) -> Iterator[NDArray[np.int64]]:
        return self.places.values(f"spans-{self.blocks.first}")


def shuffle_pieces(
    shuffle: Shuffle,
    places: Shards,
    files: Sequence[File],
    documents: Shards,
    rewritten: Shards,
    labels: Shards | None = None,
) -> list[Shuffled]:
    """`documents` have `ids`, or else `text` and `labels` to go with it."""
    firsts, all_blocks = [first for _, first in documents.spans()], list(_blocks_of(files))
    wanted = shuffle.spread(_find_pieces, places, firsts=np.array(firsts), all_blocks=all_blocks)
    tables = [labels, documents] if labels else [documents]
    blocks = list(map(AlignedBlock, firsts, zip(*(table.cut(firsts) for table in tables), strict=True)))
    sources = final_blocks(blocks, rewritten, "text" if labels else "ids")
    contents = shuffle.spread(_shuffle, sources, range(len(documents)), wanted=wanted, file=files[0])
    return [Shuffled(blocks, [BlockPartition(contents, n) for n in blocks.numbers], wanted) for blocks in all_blocks]


def _blocks_of(files: Sequence[File]) -> Iterator[Blocks]:
    first = 0
    for file in files:
        if isinstance(file.format, FlatFormat):
            blocks = Blocks(file, first, _BLOCK_BYTES // file.token_bytes, len(file.header) // file.token_bytes)
        else:
            blocks = Blocks(file, first, whole_rows(_BLOCK_TOKENS, file), 0)
        yield blocks
        first = blocks.numbers.stop


def whole_rows(tokens: int, file: File) -> int:
    return max(tokens // file.row, 1) * file.row if file.row else tokens


def _find_pieces(
    spill: PartitionWriter, places: pl.DataFrame, firsts: NDArray[np.int64], all_blocks: Sequence[Blocks]
) -> None:
    by_name, wanted = {blocks.file.name: blocks for blocks in all_blocks}, []
    for (name,), pieces in places.drop("phase").partition_by("file", as_dict=True, include_key=False).items():
        blocks = by_name[name]
        place = pl.col("offset") + blocks.header_tokens
        if isinstance(blocks.file.format, FlatFormat):
            spans = pieces.select("offset", end=pl.col("offset") + pl.col("tokens"))
            spill.add(f"spans-{blocks.first}", spans.to_numpy(order="c"))
            pieces = cut(pieces, place, blocks.size)
        wanted.append(pieces.with_columns(block=place // blocks.size + blocks.first))
    pieces = pl.concat(wanted)
    spill.scatter("pieces", pieces.with_columns(part=np.searchsorted(firsts, pieces["row"], "right") - 1))


def _shuffle(spill: PartitionWriter, source: FinalBlock, number: int, wanted: Partitions, file: File) -> None:
    if (pieces := wanted.part("pieces", number)).is_empty():
        return
    documents = source.read().drop("row")
    step = file.token_bytes
    if isinstance(declared := file.format, FlatFormat) and declared.end_token_first:
        ids = pl.col("ids")
        documents = documents.select(ids.bin.tail(step) + ids.bin.head(-step))
    pieces = pieces.hstack(documents[pieces["row"] - source.first])
    if "ids" in pieces:
        pieces = pieces.with_columns(pl.col("ids").bin.slice(pl.col("start") * step, pl.col("tokens") * step))
    spill.scatter("contents", pieces.drop("row", "start").rename({"block": "part"}))
