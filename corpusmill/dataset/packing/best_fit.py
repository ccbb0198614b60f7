"""Best-fit-decreasing packing (Ding et al., "Fewer Truncations Improve Language Modeling", arXiv 2404.10830).

Pieces go from longest to shortest, each into the open row with the least free space that still holds it. That happens
in windows of the mix, so the mixture stays even along the file and a document's repeats stay in different rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.tokens import PHASES
from corpusmill.core.text.buffers import Positions
from corpusmill.core.text.jit import inline, kernel
from corpusmill.dataset.mixing.randomness import uniform
from corpusmill.dataset.packing.layouts import cut

_MAX_ROWS = 50_000  # of a window
_MIN_ROWS = 1000
_WINDOW_TOKENS = 1 << 29  # so that a window of long rows also fits in memory


@dataclass(frozen=True)
class Packed:
    """Packed windows. Each piece has a `line`, which is its row in the window, and a `column` in that row."""

    partitions: Partitions
    windows: Sequence[tuple[int, int, int]]  # each one's number, its first row in the phase, and its rows
    length: int

    def read(self) -> pl.DataFrame:
        windows: list[pl.DataFrame] = []
        for number, first, rows in self.windows:
            [pieces] = self.partitions.values(f"packed-{number}")
            # Packing leaves the rows sorted by their longest piece, so shuffle them.
            draws = uniform(pl.Series(np.arange(first, first + rows, dtype=np.uint64)), "rows")
            row = first + np.argsort(draws, kind="stable")[pieces["line"]]
            windows.append(pieces.with_columns(offset=pl.col("column") + row * self.length).sort("offset"))
        return pl.concat(windows).drop("line", "column")


def best_fit(shuffle: Shuffle, order: Shards, length: int, mixture: Mapping[str, Any]) -> list[Packed]:
    sizes: dict[str, int] = {}  # the tokens in each phase's windows
    firsts: dict[str, int] = {}  # the number of each phase's first window
    count = 0
    largest = min(_MAX_ROWS, max(_WINDOW_TOKENS // length, _MIN_ROWS)) * length
    for phase in (phase for phase in PHASES if phase in mixture["phases"]):
        tokens = mixture["phases"][phase]["tokens"]
        sizes[phase] = min(largest, -(-tokens // mixture["most_uses"][phase]))
        firsts[phase] = count
        count += -(-tokens // sizes[phase])
    blocks = order.blocks()
    pieces = shuffle.spread(_cut_into_windows, blocks, length=length, sizes=sizes, firsts=firsts)
    groups = [group.tolist() for group in np.array_split(np.arange(count), min(count, len(blocks)))]
    packed = shuffle.spread(_pack_windows, groups, pieces=pieces, length=length)
    windows, rows_so_far = {}, dict.fromkeys(PHASES, 0)
    for number, phase, rows in packed.values("rows"):
        windows[number] = (number, rows_so_far[phase], rows)
        rows_so_far[phase] += rows
    found = ([windows[number] for number in group if number in windows] for group in groups)
    return [Packed(packed, own, length) for own in found if own]


def _cut_into_windows(
    spill: PartitionWriter, uses: pl.DataFrame, length: int, sizes: Mapping[str, int], firsts: Mapping[str, int]
) -> None:
    pieces, phase = cut(uses.with_columns(start=pl.lit(0, pl.Int64)), pl.lit(0), length), pl.col("phase")
    window = phase.replace_strict(firsts) + pl.col("offset") // phase.replace_strict(sizes)
    spill.scatter("windows", pieces.with_columns(part=window))


def _pack_windows(spill: PartitionWriter, numbers: Sequence[int], pieces: Partitions, length: int) -> None:
    for number in numbers:
        if (window := pieces.part("windows", number).sort("tokens", descending=True, maintain_order=True)).height:
            line, column = (np.empty(window.height, np.int64) for _ in range(2))
            rows = _place(window["tokens"].to_numpy(writable=True), length, line, column)
            spill.add(f"packed-{number}", window.with_columns(line=line, column=column))
            spill.add("rows", (number, window["phase"][0], rows))


@inline
def _mark(tree: Positions, space: int, present: bool) -> None:
    node = len(tree) // 2 + space
    tree[node] = space if present else 0
    while node > 1:
        node //= 2
        tree[node] = max(tree[2 * node], tree[2 * node + 1])


@kernel
def _place(sizes: Positions, length: int, rows: Positions, columns: Positions) -> int:
    """Fills in the row and column of each piece, and returns the number of rows."""
    leaves = 2
    while leaves <= length:
        leaves *= 2
    tree = np.zeros(2 * leaves, np.int64)  # the largest free space that some row has, below each node
    top = np.full(length + 1, -1, np.int64)  # a stack of rows for each amount of free space
    below = np.empty(len(sizes), np.int64)
    count = 0
    for piece in range(len(sizes)):
        if tree[1] < sizes[piece]:
            row, space = count, length
            count += 1
        else:
            node = 1
            while node < leaves:
                node = 2 * node if tree[2 * node] >= sizes[piece] else 2 * node + 1
            space = node - leaves
            row = top[space]
            top[space] = below[row]
            _mark(tree, space, top[space] >= 0)
        rows[piece], columns[piece] = row, length - space
        space -= sizes[piece]
        below[row], top[space] = top[space], row
        _mark(tree, space, True)
    return count
