"""The connected components of a graph of rows, with no process holding all of it (Kiveris et al., 2014).

Two steps alternate until each component is a star around its first row. Neither adds to the number of edges. Copies of
one text are a star from the start, and the rounds that a chain needs grow with the logarithm of its length.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core import shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle

Rows = NDArray[np.uint64]

_HALF = np.uint64(32)


def add_edges(spill: PartitionWriter, rows: Rows, neighbours: Rows, parts: int) -> None:
    """Pack each edge into one number, and send it to the partition of its first row."""
    edges = _distinct(rows << _HALF | neighbours)
    spill.scatter("edges", pl.DataFrame({"edge": edges, "part": (edges >> _HALF) // shards.BLOCK_ROWS % parts}))


def find_components(edges: Partitions, parts: int, shuffle: Shuffle) -> Partitions:
    """Every edge must point to an earlier row. Pass the result to `members_of`."""
    while True:
        stars = shuffle.spread(_link_earlier_neighbours, range(parts), edges=edges, parts=parts)
        edges = shuffle.spread(_link_later_neighbours, range(parts), edges=stars, parts=parts)
        if all(edges.values("were stars")):
            return stars


def members_of(first: int, stars: Partitions, parts: int) -> pl.DataFrame:
    """The frame of MEMBERS for the block that starts at `first`."""
    edges = stars.part("edges", first // shards.BLOCK_ROWS % parts)["edge"].to_numpy()
    rows, neighbours = _ends(edges[(edges >> _HALF) - first < shards.BLOCK_ROWS])
    rows, components = _ends(_distinct(rows << _HALF | np.minimum(rows, neighbours)))
    return pl.DataFrame({"row": rows, "component": components}).cast(pl.UInt32)


def _link_earlier_neighbours(spill: PartitionWriter, part: int, edges: Partitions, parts: int) -> None:
    """A row and its earlier neighbours all link to the earliest. The next step needs each edge from both ends."""
    rows, neighbours, earliest = _neighbourhoods(edges, part)
    later = np.where(neighbours == earliest, rows, neighbours)
    add_edges(spill, np.append(later, earliest), np.append(earliest, later), parts)


def _link_later_neighbours(spill: PartitionWriter, part: int, edges: Partitions, parts: int) -> None:
    """A row's later neighbours link to the earliest of its neighbours and itself."""
    rows, neighbours, earliest = _neighbourhoods(edges, part)
    is_later = neighbours > rows
    add_edges(spill, neighbours[is_later], earliest[is_later], parts)
    # In a star, a row with an earlier neighbour has no other.
    spill.add("were stars", not np.any(~is_later[:-1] & (rows[:-1] == rows[1:])))


def _neighbourhoods(edges: Partitions, part: int) -> tuple[Rows, Rows, Rows]:
    """For each edge, in sorted order: its row, its neighbour, and the minimum of the row and all its neighbours."""
    rows, neighbours = _ends(_distinct(edges.part("edges", part)["edge"].to_numpy()))
    firsts = np.maximum.accumulate(np.where(_is_new(rows), np.arange(len(rows)), 0))
    return rows, neighbours, np.minimum(rows, neighbours[firsts])


def _ends(edges: Rows) -> tuple[Rows, Rows]:
    return edges >> _HALF, edges & np.uint64(0xFFFFFFFF)


def _distinct(numbers: Rows) -> Rows:
    """Several times as fast as `np.unique`, which hashes."""
    numbers = np.sort(numbers)
    return numbers[_is_new(numbers)]


def _is_new(ordered: Rows) -> NDArray[np.bool_]:
    return np.diff(ordered, prepend=~ordered[:1]).astype(np.bool_)
