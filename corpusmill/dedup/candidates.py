"""Gathers the documents that could be copies of each other, whatever their verdicts, in parts of bounded size.

All members of a connected component go to one part. The driver holds nine bytes a document, and a worker one part.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.build.shards import Shards
from corpusmill.build.spill import Exchange, Piles, Spill
from corpusmill.config.minhash import MinHash
from corpusmill.dedup.bands import Banding
from corpusmill.dedup.blocks import Block, blocks_of
from corpusmill.dedup.components import find_components
from corpusmill.dedup.ranking import newest_first
from corpusmill.tables.duplicates import CANDIDATES

PART_BYTES = 64 << 20  # a larger component makes a larger part
_UNIT = 64  # bytes; counting in these, a component's size fits 32 bits
_TEXTS_PER_BLOCK = 1 << 13

Numbers = NDArray[np.uint32]


@dataclass(frozen=True)
class Shingling:
    """What an exact check needs."""

    texts: Shards
    sizes: Shards
    settings: MinHash


@dataclass(frozen=True)
class Corpus:
    catalog: Shards
    hashes: Shards
    signatures: Shards
    shingling: Shingling | None = None


def scatter_candidates(corpus: Corpus, banding: Banding, exchange: Exchange) -> tuple[range, Piles]:
    """The numbers of the parts, and the piles that `assemble` makes each from."""
    snapshots = corpus.catalog.read("snapshot").to_series()
    components = find_components(snapshots, corpus.hashes, corpus.signatures, banding, exchange)
    parts = _parts(components, corpus, banding)

    spills: list[Spill] = []

    def scatter(name: str, blocks: list[Block], reduce: Callable[[pl.DataFrame], pl.Series] | None = None) -> None:
        items = [(block, parts[block.rows], components[block.rows]) for block in blocks if parts[block.rows].any()]
        spills.extend(exchange.scatter(name, partial(_set_aside, name=name, reduce=reduce), items).spills)

    scatter("catalog", list(blocks_of(corpus.catalog.only("id", "source", "date", "snapshot"))))
    scatter("hashes", list(blocks_of(corpus.hashes)))
    scatter("sketch", list(blocks_of(corpus.signatures)), partial(_sketches, banding=banding))
    if shingling := corpus.shingling:
        texts = list(blocks_of(shingling.texts.only("text"), _TEXTS_PER_BLOCK))
        scatter("shingles", texts, partial(_shingles, settings=shingling.settings))
    return range(1, int(parts.max(initial=0)) + 1), Piles(tuple(spills))


def assemble(part: int, piles: Piles, corpus: Corpus, banding: Banding) -> pl.DataFrame:
    """One shard of CANDIDATES. The corpus and the banding decide what is in the piles, and so are its cache key."""
    frame = piles.frame(f"catalog-{part}").hstack(piles.frame(f"hashes-{part}")).hstack(piles.frame(f"sketch-{part}"))
    frame = frame.with_columns(
        url_group=pl.when("snapshot").then("url_hash").rank("dense").fill_null(0),
        content_group=pl.col("content_hash").rank("dense").fill_null(0),
        shingles=piles.frame(f"shingles-{part}").to_series() if corpus.shingling else pl.lit(b""),
    )
    return newest_first(frame, "component").select(list(CANDIDATES.columns))


def _parts(components: Numbers, corpus: Corpus, banding: Banding) -> Numbers:
    """For each document its part, counted from 1 without gaps, or 0 if it is alone in its component."""
    from corpusmill.dedup.buckets import divide

    sizes = np.full(len(components), 2 * banding.permutations // _UNIT + 1, np.uint32)
    if corpus.shingling:  # 8 bytes a shingle, and a word has some four bytes
        factor = 2 if corpus.shingling.settings.unit == "word" else 8
        for shard, first in corpus.shingling.sizes.only("bytes").spans():
            sizes[first : first + shard.rows] += (factor * shard.read()["bytes"] // _UNIT).cast(pl.UInt32).to_numpy()
    divide(components, sizes, np.zeros(len(components), np.bool_), PART_BYTES // _UNIT)
    return sizes


def _set_aside(
    item: tuple[Block, Numbers, Numbers], spill: Spill, name: str, reduce: Callable[[pl.DataFrame], pl.Series] | None
) -> None:
    block, parts, components = item
    members = ((shard, np.flatnonzero(parts[first : first + shard.rows])) for shard, first in block.shards.spans())
    frames = (shard.read()[rows] for shard, rows in members if len(rows))
    frame = pl.concat(reduce(frame).to_frame(name) if reduce else frame for frame in frames).rechunk()
    rows = np.flatnonzero(parts).astype(np.uint32)
    if name == "catalog":
        frame = frame.with_columns(row=rows + block.first, component=components[rows])
    spill.scatter(name, frame.with_columns(part=parts[rows]))


def _sketches(frame: pl.DataFrame, banding: Banding) -> pl.Series:
    from corpusmill.dedup.arrays import to_binary
    from corpusmill.dedup.buckets import to_sketches

    return to_binary(to_sketches(frame["signature"], banding.permutations))


def _shingles(frame: pl.DataFrame, settings: MinHash) -> pl.Series:
    from corpusmill.dedup.minhash import shingle_sets

    return pl.Series([hashes.tobytes() for hashes in shingle_sets(frame["text"], settings)], dtype=pl.Binary)
