"""The connected components of the documents that share a URL, a text or a band.

Workers set every key aside and sort each pile to find the pairs. Only the union of the pairs is done in one place.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.build.shards import Shards
from corpusmill.build.spill import Exchange, Piles, Spill
from corpusmill.dedup.bands import Banding
from corpusmill.dedup.blocks import Block, blocks_of

PILE_KEYS = 1 << 24


@dataclass(frozen=True)
class _Keys:
    """A row's number takes the place of its key's low bits, since plain numbers sort several times faster than pairs.

    That joins a few strangers, at no harm: a component only says which documents travel together.
    """

    documents: int

    @property
    def bits(self) -> np.uint64:
        return np.uint64(self.documents.bit_length())

    @property
    def piles(self) -> int:
        """Of each kind of key."""
        return self.documents // PILE_KEYS + 1

    def set_aside(self, kind: str, keys: NDArray[np.uint64], first: int, spill: Spill) -> None:
        """0 is no key."""
        packed = (keys >> self.bits << self.bits | np.arange(first, first + len(keys), dtype=np.uint64))[keys != 0]
        piles = (packed >> np.uint64(48)).astype(np.uint16) % np.uint16(self.piles)
        for pile in range(self.piles):
            spill.add(f"{kind}-{pile}", packed[piles == pile])


def find_components(
    snapshots: pl.Series, hashes: Shards, signatures: Shards, banding: Banding, exchange: Exchange
) -> NDArray[np.uint32]:
    """For each document, the first row of its component."""
    from corpusmill.dedup.buckets import flatten, link  # a build that finds its candidates stored needs no Numba here

    keys = _Keys(hashes.rows)
    hashed = [(block, snapshots[block.rows]) for block in blocks_of(hashes)]
    signed = list(blocks_of(signatures)) if banding.bands else []
    piles = Piles(
        exchange.scatter("hashes", partial(_hash_keys, keys=keys), hashed).spills
        + exchange.scatter("bands", partial(_band_keys, keys=keys, banding=banding), signed).spills
    )
    kinds = ("url", "content", *(f"band{band}" for band in range(banding.bands)))
    names = [f"{kind}-{pile}" for kind in kinds for pile in range(keys.piles)]
    parents = np.arange(hashes.rows, dtype=np.uint32)
    for pairs in exchange.scatter("buckets", partial(_pair_up, keys=keys, piles=piles), names).values("pairs"):
        link(parents, pairs)
    flatten(parents)
    return parents


def _hash_keys(item: tuple[Block, pl.Series], spill: Spill, keys: _Keys) -> None:
    block, snapshots = item
    has_text = pl.col("content_hash").is_not_null()  # millions of failed fetches must not form one component
    frame = block.shards.read().select(
        url=pl.when(has_text & snapshots).then("url_hash"),
        content=pl.col("content_hash").bin.head(8).bin.reinterpret(dtype=pl.UInt64),
    )
    for column in frame.fill_null(0):
        keys.set_aside(column.name, column.to_numpy(), block.first, spill)


def _band_keys(block: Block, spill: Spill, keys: _Keys, banding: Banding) -> None:
    from corpusmill.dedup.buckets import fill_band_keys, to_sketches

    found = np.empty((banding.bands, block.shards.rows), np.uint64)
    for shard, first in block.shards.spans():
        fill_band_keys(to_sketches(shard.read()["signature"], banding.permutations), banding.rows, found, first)
    for band in range(banding.bands):
        keys.set_aside(f"band{band}", found[band], block.first, spill)


def _pair_up(pile: str, spill: Spill, keys: _Keys, piles: Piles) -> None:
    """Each document with the one before it in its bucket."""
    packed = np.concatenate(list(piles.values(pile)))
    packed.sort()
    places = np.flatnonzero((packed[1:] ^ packed[:-1]) >> keys.bits == 0)
    mask = (np.uint64(1) << keys.bits) - np.uint64(1)
    spill.add("pairs", np.stack([(side[places] & mask).astype(np.uint32) for side in (packed, packed[1:])], 1))
