"""Best-fit-decreasing packing (Ding et al., "Fewer Truncations Improve Language Modeling", arXiv 2404.10830).

Pieces go from longest to shortest, each into the open row with the least free space that still holds it. That happens
in windows of the mix, so the mixture stays even along the file and a document's repeats stay in different rows.
"""

import numpy as np
import polars as pl

from corpusmill.mixing.randomness import uniform
from corpusmill.text.buffers import Positions
from corpusmill.text.jit import inline, kernel

_WINDOW_ROWS = 50_000


def best_fit(pieces: pl.DataFrame, length: int) -> pl.DataFrame:
    """Gives new offsets to `pieces` of at most `length` tokens, and sorts them by those."""
    most_uses = int(pieces.filter(start=0).group_by("row").len().select(pl.max("len")).item())
    window = min(_WINDOW_ROWS * length, -(-int(pieces["tokens"].sum()) // most_uses))
    packed, rows = [], 0
    for part in pieces.with_columns(window=pl.col("offset") // window).partition_by("window", include_key=False):
        part = part.sort("tokens", descending=True, maintain_order=True)
        row, column = (np.empty(part.height, np.int64) for _ in range(2))
        count = _place(part["tokens"].to_numpy(writable=True), length, row, column)
        # Rows are opened by ever shorter pieces, so they are shuffled.
        place = np.argsort(uniform(pl.Series(np.arange(rows, rows + count, dtype=np.uint64)), "rows"), kind="stable")
        packed.append(part.with_columns(offset=(rows + place[row]) * length + column))
        rows += count
    return pl.concat(packed).sort("offset")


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
