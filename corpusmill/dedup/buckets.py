"""Links the documents that share a URL, a text or a band, by shuffling their keys and sorting each partition.

The row number's low 32 bits replace a key's, since plain numbers sort several times faster than pairs. This links a few
unrelated documents, which is harmless: a link only decides which documents go to the same worker for comparison.
"""

from math import ceil

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.blocks import AlignedBlock, ShardGroup, aligned_blocks, part_count, shard_groups
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.dedup.arrays import to_sketches
from corpusmill.dedup.bands import Banding
from corpusmill.dedup.components import add_edges

_KEYS_PER_PARTITION = 1 << 23
_PACKED_BITS = 32


def partition_count(hashes: Shards, banding: Banding) -> int:
    """How many partitions the keys need. The edges, which are fewer, use the same number."""
    return max(part_count(len(hashes.firsts())), ceil(hashes.rows * (banding.bands + 2) / _KEYS_PER_PARTITION))


def link_documents(
    catalog: Shards, hashes: Shards, signatures: Shards, banding: Banding, shuffle: Shuffle
) -> Partitions:
    """The edges that `find_components` takes."""
    bits = hashes.rows.bit_length()  # of a row
    partitions = partition_count(hashes, banding)
    blocks = aligned_blocks(catalog.only("snapshot"), hashes)
    keys = [shuffle.spread(_key_hashes, blocks, bits=bits, partitions=partitions)]
    if banding.bands:
        groups = shard_groups(signatures.only("signature"))
        keys.append(shuffle.spread(_key_bands, groups, banding=banding, bits=bits, partitions=partitions))
    return shuffle.spread(_pair_up, range(partitions), keys=keys, bits=bits, parts=partitions)


def _key_hashes(spill: PartitionWriter, block: AlignedBlock, bits: int, partitions: int) -> None:
    has_text = pl.col("content_hash").is_not_null()  # millions of failed fetches must not form one component
    hashes = block.read().select(
        pl.when(has_text, "snapshot").then("url_hash"),
        pl.col("content_hash").bin.head(8).bin.reinterpret(dtype=pl.UInt64),
    )
    spill.scatter("keys", _packed(hashes.fill_null(0).to_numpy(), block.first, bits, partitions))


def _key_bands(spill: PartitionWriter, group: ShardGroup, banding: Banding, bits: int, partitions: int) -> None:
    keys = ((_band_keys(shard.read()["signature"], banding), first) for shard, first in group)
    spill.scatter("keys", pl.concat((_packed(*found, bits, partitions) for found in keys), rechunk=True))


def _packed(keys: NDArray[np.uint64], first: int, bits: int, partitions: int) -> pl.DataFrame:
    """`keys` has a row for each document from `first` on. A key of 0 means that there is none."""
    present = keys != 0
    rows = np.arange(first, first + len(keys), dtype=np.uint64)
    # The low bits choose the partition before they are replaced, so they still tell keys apart.
    parts = keys.astype(np.uint32) % partitions
    low = min(bits, _PACKED_BITS)
    packed = (keys >> low << low) | (rows[:, None] & ((1 << low) - 1))
    columns = {"key": packed[present], "part": parts[present]}
    if bits > low:  # fewer bits of the key would link so many documents by chance that components merged
        columns["high"] = np.broadcast_to((rows >> low).astype(np.uint8)[:, None], keys.shape)[present]
    return pl.DataFrame(columns)


def _band_keys(signatures: pl.Series, banding: Banding) -> NDArray[np.uint64]:
    """A random weighted sum of each band's values, so 0 for a text without words."""
    weights = np.random.RandomState(0).randint(0, 1 << 64, (banding.bands, banding.rows), np.uint64) | 1
    bands = to_sketches(signatures, banding.permutations)[:, : weights.size].reshape(-1, *weights.shape)
    keys: NDArray[np.uint64] = np.einsum("dbr,br->db", bands, weights)
    return keys


def _pair_up(spill: PartitionWriter, partition: int, keys: list[Partitions], bits: int, parts: int) -> None:
    """Add an edge from each document to one document of its bucket. Between batches, only those are held."""
    low, carried = min(bits, _PACKED_BITS), list[pl.DataFrame]()
    batches = (batch for partitions in keys for batch in partitions.batches("keys", partition, _KEYS_PER_PARTITION))
    for batch in batches:
        if sum(frame.height for frame in carried[1:]) >= _KEYS_PER_PARTITION:
            carried = [_link(spill, pl.concat(carried), low, parts, keep=True)]
        carried.append(batch)
    _link(spill, pl.concat(carried), low, parts, keep=False)


def _link(spill: PartitionWriter, keys: pl.DataFrame, low: int, parts: int, keep: bool) -> pl.DataFrame:
    """With `keep`, returns the first key of each bucket."""
    keys = keys.sort("key", "high") if "high" in keys else pl.DataFrame({"key": np.sort(keys["key"].to_numpy())})
    packed = keys["key"].to_numpy()
    later = np.flatnonzero((packed[1:] ^ packed[:-1]) < (1 << low)) + 1
    firsts = np.maximum.accumulate(np.where(np.diff(later, prepend=-1) > 1, later - 1, 0))

    def rows_at(places: NDArray[np.intp]) -> NDArray[np.uint64]:
        rows: NDArray[np.uint64] = packed[places] & ((1 << low) - 1)
        return rows | keys["high"].to_numpy()[places].astype(np.uint64) << np.uint64(low) if "high" in keys else rows

    one, other = rows_at(later), rows_at(firsts)
    add_edges(spill, np.maximum(one, other)[one != other], np.minimum(one, other)[one != other], parts)
    return keys[np.delete(np.arange(len(keys)), later)] if keep else keys.clear()
