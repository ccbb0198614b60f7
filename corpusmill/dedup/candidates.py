"""Gathers the documents that could be copies of each other, whatever their verdicts, in parts of bounded size.

Two passes over the signatures: the first spills each band's keys and links the documents that share one, the second
sends the members of each connected component to one part. Memory is some 50 bytes a document, and one part.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.build.shards import Shards
from corpusmill.config.minhash import MinHash
from corpusmill.dedup.bands import Banding
from corpusmill.dedup.ranking import newest_first
from corpusmill.dedup.spill import Spill
from corpusmill.tables.duplicates import CANDIDATES

PART_BYTES = 64 << 20  # a larger component makes a larger part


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


def find_candidates(corpus: Corpus, banding: Banding, spill: Spill) -> Iterator[pl.DataFrame]:
    from corpusmill.dedup.arrays import to_binary  # a build that finds its candidates in the store needs no Arrow

    components = _components(corpus, banding, spill)
    parts = _parts(components, corpus, banding)

    def members(table: Shards) -> Iterator[pl.DataFrame]:
        for shard, first in table.spans():
            rows = np.flatnonzero(parts[first : first + shard.rows] >= 0).astype(np.uint32)
            if len(rows):
                yield shard.read()[rows].with_columns(row=rows + first, part=parts[rows + first])

    def sketched(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select("part", sketch=to_binary(_sketches(frame, banding)))

    spill.scatter("catalog", members(corpus.catalog.only("id", "source", "date", "snapshot")))
    spill.scatter("hashes", (frame.drop("row") for frame in members(corpus.hashes)))
    spill.scatter("sketches", map(sketched, members(corpus.signatures)))
    if shingling := corpus.shingling:
        spill.scatter("shingles", (_shingled(frame, shingling) for frame in members(shingling.texts.only("text"))))

    for part in range(parts.max(initial=-1) + 1):
        frame = (
            spill.take(f"catalog-{part}").hstack(spill.take(f"hashes-{part}")).hstack(spill.take(f"sketches-{part}"))
        )
        frame = frame.with_columns(
            component=components[frame["row"].to_numpy()],
            url_group=pl.when("snapshot").then("url_hash").rank("dense").fill_null(0),
            content_group=pl.col("content_hash").rank("dense").fill_null(0),
            shingles=spill.take(f"shingles-{part}").to_series() if shingling else pl.lit(b""),
        )
        yield newest_first(frame, "component").select(list(CANDIDATES.columns))


def _sketches(frame: pl.DataFrame, banding: Banding) -> NDArray[np.uint16]:
    from corpusmill.dedup.arrays import to_matrix
    from corpusmill.dedup.buckets import to_sketches

    return to_sketches(to_matrix(frame["signature"], np.uint32, banding.permutations))


def _shingled(frame: pl.DataFrame, shingling: Shingling) -> pl.DataFrame:
    from corpusmill.dedup.minhash import shingle_sets

    sets = [hashes.tobytes() for hashes in shingle_sets(frame["text"], shingling.settings)]
    return frame.select("part", shingles=pl.Series(sets, dtype=pl.Binary))


def _components(corpus: Corpus, banding: Banding, spill: Spill) -> NDArray[np.uint32]:
    """For each document, the first row of its component."""
    from corpusmill.dedup.buckets import fill_band_keys, flatten, link

    for shard in corpus.signatures if banding.bands else []:
        keys = np.empty((banding.bands, shard.rows), np.uint64)
        fill_band_keys(_sketches(shard.read(), banding), banding.rows, keys)
        for band in range(banding.bands):
            spill.add(f"band-{band}", pl.DataFrame({"key": keys[band]}))
    snapshots = corpus.catalog.read("snapshot").to_series()
    has_text = pl.col("content_hash").is_not_null()  # millions of failed fetches must not form one component
    for shard, first in corpus.hashes.spans():
        frame = shard.read().with_columns(snapshots.slice(first, shard.rows))
        spill.add("url", frame.select(pl.when(has_text & pl.col("snapshot")).then("url_hash")))
        spill.add("content", frame.select(pl.col("content_hash").bin.head(8).bin.reinterpret(dtype=pl.UInt64)))

    parents = np.arange(corpus.hashes.rows, dtype=np.uint32)
    for name in ("url", "content", *(f"band-{band}" for band in range(banding.bands))):
        link(parents, spill.take(name).to_series().fill_null(0).to_numpy())
    flatten(parents)
    return parents


def _parts(components: NDArray[np.uint32], corpus: Corpus, banding: Banding) -> NDArray[np.int32]:
    """For each document its part, counted from 0 without gaps, or -1 if it is alone in its component."""
    weights = np.bincount(components, minlength=len(components))
    shared = weights > 1
    weights *= 2 * banding.permutations + 64
    if corpus.shingling:  # at most 8 bytes a character, and about 2 a byte of text where shingles are words
        factor = 2 if corpus.shingling.settings.unit == "word" else 8
        np.add.at(weights, components, factor * corpus.shingling.sizes.read("bytes").to_series().to_numpy())
    filled = np.cumsum(weights[shared]) // PART_BYTES
    parts = np.full(len(components), -1, np.int32)
    parts[shared] = np.cumsum(np.diff(filled, prepend=filled[:1]) > 0)
    return parts[components]
