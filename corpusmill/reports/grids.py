"""A small table of results, shown on a terminal or in Markdown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | int]]
    labels: int = 1  # the leading columns that are names; the rest are figures, aligned right

    def cells(self) -> list[list[str]]:
        return [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in self.rows]


def show(*grids: Grid) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(highlight=False)
    for grid in grids:
        columns = (
            Column(name, justify="left" if index < grid.labels else "right", overflow="fold")
            for index, name in enumerate(grid.header)
        )
        table = Table(*columns, title=grid.title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
        for row in grid.cells():
            table.add_row(*map(Text, row))
        console.print(table)


def to_markdown(grid: Grid) -> str:
    """The table hangs under a bullet, which makes the page valid YAML too.

    DVC restores a committed file from its run cache only if it is declared as a metric, and it parses those.
    """
    rule = ["---" if index < grid.labels else "--:" for index in range(len(grid.header))]
    rows = [grid.header, rule, *([escape(cell) for cell in row] for row in grid.cells())]
    return f"## {grid.title}\n\n- {grid.caption}\n\n" + "".join(f"  | {' | '.join(row)} |\n" for row in rows)


def escape(text: str) -> str:
    """Text that stays text in a Markdown table."""
    marks = r"[\\`*\[\]<>|~&#@$:!]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, lambda mark: f"&#{ord(mark[0])};", " ".join(text.split())).replace(" &#", "&#32;&#")
