"""Gathers the documents that could be copies of each other, whatever their verdicts, in parts of bounded size.

All members of a connected component go to one part, and a worker holds one part.
"""

from dataclasses import dataclass

import polars as pl

from corpusmill.config.dedup import MinHash
from corpusmill.core.blocks import AlignedBlock, RowRange, ShardGroup, aligned_blocks, rows_by_block, shard_groups
from corpusmill.core.executor import Executor
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.duplicates import CANDIDATES, MEMBERS
from corpusmill.dedup.arrays import to_binary, to_sketches
from corpusmill.dedup.bands import Banding
from corpusmill.dedup.buckets import link_documents, partition_count
from corpusmill.dedup.components import find_components, members_of
from corpusmill.dedup.ranking import newest_first

PART_BYTES = 64 << 20  # on average; a larger component makes a larger part
_BIN_BYTES = 1200  # of a page of 700 words; a book has 4,096


@dataclass(frozen=True)
class Shingling:
    """The texts and their sizes, which `dedup.check: exact` needs."""

    texts: Shards
    sizes: Shards


@dataclass(frozen=True)
class Corpus:
    catalog: Shards
    hashes: Shards
    signatures: Shards
    minhash: MinHash
    shingling: Shingling | None = None


def part_of_component(parts: int) -> pl.Expr:
    """A multiplicative hash, since the first rows of components may be evenly spaced."""
    return pl.col("component").cast(pl.UInt64) * 2654435761 % 2**32 * parts // 2**32


def gather_candidates(executor: Executor, corpus: Corpus, banding: Banding) -> list[Shards]:
    """Returns MEMBERS, with a shard for each block, and CANDIDATES, with one for each part."""
    with Shuffle.of(executor) as shuffle:
        edges = link_documents(corpus.catalog, corpus.hashes, corpus.signatures, banding, shuffle)
        parts = partition_count(corpus.hashes, banding)
        stars = find_components(edges, parts, shuffle)
        [members] = executor.map(members_of, corpus.hashes.firsts(), into=[MEMBERS], stars=stars, parts=parts)
        if not members.rows:
            return [members, executor.empty(CANDIDATES)]

        parts = _candidate_bytes(members, corpus, shuffle) // PART_BYTES + 1
        blocks = aligned_blocks(corpus.catalog.only("id", "source", "date", "snapshot"), corpus.hashes)
        partitions = [shuffle.spread(_send_columns, members, blocks, parts=parts)]
        wide = [shard_groups(corpus.signatures, 1 / 2)]
        wide += [shard_groups(corpus.shingling.texts.only("text"), 1 / 8)] if corpus.shingling else []
        for groups in wide:
            own = rows_by_block(members, [group[0][1] for group in groups])
            partitions.append(shuffle.spread(_send_signatures, own, groups, settings=corpus.minhash, parts=parts))
        return [members, *executor.map(_assemble, range(parts), into=[CANDIDATES], partitions=partitions)]


def _candidate_bytes(members: Shards, corpus: Corpus, shuffle: Shuffle) -> int:
    total = members.rows * (2 * corpus.minhash.permutations + 64 + _BIN_BYTES)
    if corpus.shingling:  # 8 bytes a shingle, and a word has some four bytes
        sizes = shuffle.collect(_text_bytes, members, aligned_blocks(corpus.shingling.sizes.only("bytes")))
        total += sum(sizes) * (2 if corpus.minhash.unit == "word" else 8)
    return total


def _text_bytes(members: pl.DataFrame, sizes: AlignedBlock) -> int:
    return int(sizes.read()["bytes"].gather(members["row"] - sizes.first).sum())


def _send_columns(spill: PartitionWriter, members: pl.DataFrame, block: AlignedBlock, parts: int) -> None:
    documents = block.read()[members["row"] - block.first].with_columns(members["component"])
    spill.scatter("columns", documents.with_columns(part=part_of_component(parts)))


def _send_signatures(
    spill: PartitionWriter, members: RowRange, group: ShardGroup, settings: MinHash, parts: int
) -> None:
    own, columns = members.read(), []
    for shard, first in group:
        if (rows := own["row"].filter(own["row"].is_between(first, first + shard.rows, "left"))).len():
            found = shard.read()[rows - first]
            columns.append(_sketches(found, settings) if "signature" in found else _shingles(found["text"], settings))
    if columns:
        spill.scatter("columns", pl.concat(columns).hstack(own.select(part=part_of_component(parts))))


def _sketches(signatures: pl.DataFrame, settings: MinHash) -> pl.DataFrame:
    sketches = to_binary(to_sketches(signatures["signature"], settings.permutations))
    # A copy, since a few values would keep the buffers of all their neighbours alive.
    finer = {name: pl.Series(signatures[name].to_arrow()) for name in ("bins", "few_shingles")}
    return pl.DataFrame({"sketch": sketches, **finer})


def _shingles(texts: pl.Series, settings: MinHash) -> pl.DataFrame:
    from corpusmill.dedup.minhash import shingle_sets  # loads Numba

    return pl.Series("shingles", [hashes.tobytes() for hashes in shingle_sets(texts, settings)], pl.Binary).to_frame()


def _assemble(part: int, partitions: list[Partitions]) -> pl.DataFrame:
    """Each of `partitions` holds some columns of the same rows, in order."""
    frame = pl.concat([columns.part("columns", part) for columns in partitions], how="horizontal")
    frame = frame.with_columns(
        url_group=pl.when("snapshot").then("url_hash").rank("dense").fill_null(0),
        content_group=pl.col("content_hash").rank("dense").fill_null(0),
        shingles=pl.col("shingles") if "shingles" in frame else pl.lit(b""),
    )
    return newest_first(frame, "component").select(list(CANDIDATES.columns))
