"""Gathers the documents that could be copies of each other, whatever their verdicts, in parts of bounded size.

All members of a connected component go to one part, and a worker holds one part. A large component is cut into
slices, which are parts of their own: see `large`.
"""

from dataclasses import dataclass

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.dedup import MinHash
from corpusmill.core import shards
from corpusmill.core.blocks import (
    AlignedBlock,
    RowRange,
    ShardGroup,
    aligned_blocks,
    part_count,
    rows_by_block,
    shard_groups,
)
from corpusmill.core.executor import Executor
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.duplicates import CANDIDATES, LARGE_COMPONENTS, MEMBERS
from corpusmill.dedup.arrays import to_binary, to_sketches
from corpusmill.dedup.bands import Banding
from corpusmill.dedup.buckets import link_documents, partition_count
from corpusmill.dedup.components import find_components, members_of
from corpusmill.dedup.ranking import newest_first

PART_BYTES = 64 << 20  # on average
SLICE_ROWS = 40_000  # a component with more is large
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
    """The part of each of the MEMBERS, where `parts` does not count the slices."""
    return pl.when(pl.col("slice") > 0).then("slice").otherwise(_spread(parts))


def _spread(parts: int) -> pl.Expr:
    """A multiplicative hash, since the first rows of components may be evenly spaced."""
    return (pl.col("component").cast(pl.UInt64) % 2**32 * 2654435761 % 2**32 * parts // 2**32).cast(pl.Int64)


def gather_candidates(executor: Executor, corpus: Corpus, banding: Banding) -> list[Shards]:
    """Returns MEMBERS, with a shard for each block, CANDIDATES, with one for each part, and LARGE_COMPONENTS."""
    with Shuffle.of(executor) as shuffle:
        edges = link_documents(corpus.catalog, corpus.hashes, corpus.signatures, banding, shuffle)
        parts = partition_count(corpus.hashes, banding)
        stars = find_components(edges, parts, shuffle)
        [members] = executor.map(members_of, corpus.hashes.firsts(), into=[MEMBERS], stars=stars, parts=parts)
        if not members.rows:
            return [members, executor.empty(CANDIDATES), executor.empty(LARGE_COMPONENTS)]

        parts = _candidate_bytes(members, corpus, shuffle) // PART_BYTES + 1
        blocks = aligned_blocks(corpus.catalog.only("id", "source", "date", "snapshot"), corpus.hashes)
        large = executor.write(LARGE_COMPONENTS, _find_large(members, parts, shuffle))
        if large.rows:
            [members] = executor.map(_with_slices, members, blocks, into=[MEMBERS], large=large)
        partitions = [shuffle.spread(_send_columns, members, blocks, parts=parts)]
        wide = [shard_groups(corpus.signatures, 1 / 2)]
        wide += [shard_groups(corpus.shingling.texts.only("text"), 1 / 8)] if corpus.shingling else []
        for groups in wide:
            own = rows_by_block(members, [group[0][1] for group in groups])
            partitions.append(shuffle.spread(_send_signatures, own, groups, settings=corpus.minhash, parts=parts))
        parts += int(large.read()["count"].sum())
        return [members, *executor.map(_assemble, range(parts), into=[CANDIDATES], partitions=partitions), large]


def _find_large(members: Shards, first: int, shuffle: Shuffle) -> pl.DataFrame:
    if members.rows <= SLICE_ROWS:
        return LARGE_COMPONENTS.empty()
    parts = part_count(members.rows // shards.BLOCK_ROWS + 1)
    sizes = shuffle.spread(_send_sizes, members, parts=parts)
    large = pl.concat(shuffle.collect(_large_ones, range(parts), sizes=sizes)).sort("component")
    count = (pl.col("size") - 1) // SLICE_ROWS + 1
    return large.select("component", first=count.cum_sum() - count + first, count=count)


def _send_sizes(spill: PartitionWriter, members: pl.DataFrame, parts: int) -> None:
    spill.scatter(
        "sizes", members.group_by("component").agg(size=pl.len().cast(pl.Int64)).with_columns(part=_spread(parts))
    )


def _large_ones(part: int, sizes: Partitions) -> pl.DataFrame:
    return sizes.part("sizes", part).group_by("component").sum().filter(pl.col("size") > SLICE_ROWS)


def _with_slices(members: pl.DataFrame, block: AlignedBlock, large: Shards) -> pl.DataFrame:
    """By the hash of a snapshot's URL or else of the id, so that the order of files plays no part."""
    documents = block.read()[members["row"] - block.first].with_columns(members["component"])
    documents = documents.join(large.read(), on="component", how="left", maintain_order="left")
    ids = pl.Series(map(xxh3_64_intdigest, documents["id"].cast(pl.Binary)), dtype=pl.UInt64)
    place = pl.coalesce(pl.when("snapshot").then("url_hash"), ids) % pl.col("count").cast(pl.UInt64)
    return documents.select("row", "component", slice=(pl.col("first") + place.cast(pl.Int64)).fill_null(0))


def _candidate_bytes(members: Shards, corpus: Corpus, shuffle: Shuffle) -> int:
    total = members.rows * (2 * corpus.minhash.permutations + 64 + _BIN_BYTES)
    if corpus.shingling:  # 8 bytes a shingle, and a word has some four bytes
        sizes = shuffle.collect(_text_bytes, members, aligned_blocks(corpus.shingling.sizes.only("bytes")))
        total += sum(sizes) * (2 if corpus.minhash.unit == "word" else 8)
    return total


def _text_bytes(members: pl.DataFrame, sizes: AlignedBlock) -> int:
    return int(sizes.read()["bytes"].gather(members["row"] - sizes.first).sum())


def _send_columns(spill: PartitionWriter, members: pl.DataFrame, block: AlignedBlock, parts: int) -> None:
    documents = block.read()[members["row"] - block.first].hstack(members.select("component", "slice"))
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
        url_hash=pl.when("snapshot").then("url_hash"),
        shingles=pl.col("shingles") if "shingles" in frame else pl.lit(b""),
    )
    return newest_first(frame, "component").select(list(CANDIDATES.columns))
