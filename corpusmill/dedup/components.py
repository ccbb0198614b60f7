"""The connected components of a graph of rows, with no process holding all of it (Kiveris et al., 2014).

Two steps alternate until each component is a star around its first row. Neither adds to the number of edges. Copies of
one text are a star from the start, and the rounds that a chain needs grow with the logarithm of its length.

An edge is one number: its row's place within its partition, then its neighbour. A partition is read in batches, since
the centre of a star has an edge for every copy.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core import shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.duplicates import ROW_BITS

Rows = NDArray[np.uint64]

_BATCH_EDGES = 1 << 22
_BITS, _NEIGHBOUR = np.uint64(ROW_BITS), np.uint64((1 << ROW_BITS) - 1)


def add_edges(spill: PartitionWriter, rows: Rows, neighbours: Rows, parts: int) -> None:
    """Send each edge to the partition of its first row. Partitions take the blocks of rows in turn."""
    block, offset = np.divmod(rows, shards.BLOCK_ROWS)
    turn, part = np.divmod(block, parts)
    part = part.astype(np.min_scalar_type(parts))  # NumPy sorts small numbers by their digits
    edges = ((turn * shards.BLOCK_ROWS + offset) << _BITS | neighbours)[np.argsort(part, kind="stable")]
    own = list(map(_distinct, np.split(edges, np.cumsum(np.bincount(part))[:-1])))
    numbers = np.repeat(np.arange(len(own)), list(map(len, own)))
    spill.scatter("edges", pl.DataFrame({"edge": np.concatenate(own), "part": numbers}))


def find_components(edges: Partitions, parts: int, shuffle: Shuffle) -> Partitions:
    """Every edge must point to an earlier row. Pass the result to `members_of`."""
    while True:
        stars = shuffle.spread(_link_earlier_neighbours, range(parts), edges=edges, parts=parts)
        edges = shuffle.spread(_link_later_neighbours, range(parts), edges=stars, parts=parts)
        if all(edges.values("were stars")):
            return stars


def members_of(first: int, stars: Partitions, parts: int) -> pl.DataFrame:
    """The frame of MEMBERS for the block that starts at `first`."""
    part, none = first // shards.BLOCK_ROWS % parts, np.iinfo(np.uint64).max
    components = np.full(shards.BLOCK_ROWS, none, np.uint64)
    for edges in _batches(stars, part):
        rows, neighbours = _rows(edges >> _BITS, part, parts), edges & _NEIGHBOUR
        inside = rows - first < shards.BLOCK_ROWS
        np.minimum.at(components, (rows[inside] - first).astype(np.intp), np.minimum(rows, neighbours)[inside])
    found = np.flatnonzero(components != none)
    return (
        pl.DataFrame({"row": found + first, "component": components[found]})
        .cast(pl.Int64)
        .with_columns(slice=pl.lit(0, pl.Int64))
    )


def _link_earlier_neighbours(spill: PartitionWriter, part: int, edges: Partitions, parts: int) -> None:
    """A row and its earlier neighbours all link to the earliest. The next step needs each edge from both ends."""
    for rows, neighbours, earliest in _neighbourhoods(edges, part, parts):
        later = np.where(neighbours == earliest, rows, neighbours)
        add_edges(spill, np.append(later, earliest), np.append(earliest, later), parts)


def _link_later_neighbours(spill: PartitionWriter, part: int, edges: Partitions, parts: int) -> None:
    """A row's later neighbours link to the earliest of its neighbours and itself."""
    for rows, neighbours, earliest in _neighbourhoods(edges, part, parts):
        is_later = neighbours > rows
        add_edges(spill, neighbours[is_later], earliest[is_later], parts)
        # In a star, a row with an earlier neighbour has no other.
        spill.add("were stars", not np.any((earliest < rows) & (neighbours != earliest)))


def _neighbourhoods(edges: Partitions, part: int, parts: int) -> Iterator[tuple[Rows, Rows, Rows]]:
    """For each edge of a batch: its row, its neighbour, and the minimum of the row and all its neighbours."""
    least, count, batch = np.zeros(0, np.uint64), 0, np.zeros(0, np.uint64)
    for count, unsorted in enumerate(_batches(edges, part), 1):
        batch = _distinct(unsorted)
        both = np.sort(np.append(least, _first_edges(batch))) if count > 1 else batch
        least = _first_edges(both)
    for own in map(_distinct, _batches(edges, part)) if count > 1 else [batch]:
        places = own >> _BITS
        rows, is_new = _rows(places, part, parts), _is_new(places)
        nearest = least[np.searchsorted(least, places[is_new] << _BITS)] & _NEIGHBOUR
        yield rows, own & _NEIGHBOUR, np.minimum(rows, nearest[np.cumsum(is_new) - 1])


def _batches(edges: Partitions, part: int) -> Iterator[Rows]:
    return (batch["edge"].to_numpy() for batch in edges.batches("edges", part, _BATCH_EDGES))


def _first_edges(ordered: Rows) -> Rows:
    return ordered[_is_new(ordered >> _BITS)]


def _rows(places: Rows, part: int, parts: int) -> Rows:
    turn, offset = np.divmod(places, shards.BLOCK_ROWS)
    rows: Rows = (turn * parts + part) * shards.BLOCK_ROWS + offset
    return rows


def _distinct(numbers: Rows) -> Rows:
    """Several times as fast as `np.unique`, which hashes."""
    numbers = np.sort(numbers)
    return numbers[_is_new(numbers)]


def _is_new(ordered: Rows) -> NDArray[np.bool_]:
    return np.diff(ordered, prepend=~ordered[:1]).astype(np.bool_)
