"""Piles on disk, so that a step over the whole corpus holds one part of it at a time and many workers can share it."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

if TYPE_CHECKING:
    from corpusmill.build.engine import Engine

Item = TypeVar("Item")

_ITEMS_PER_WRITER = 4  # at least: each writer keeps a file for every pile
_MOST_WRITERS = 2000


@dataclass(frozen=True)
class Spill:
    """What one task set aside."""

    folder: Path

    def add(self, pile: str, value: object) -> None:
        with (self.folder / pile).open("ab") as file:
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)

    def scatter(self, name: str, frame: pl.DataFrame) -> None:
        """Add each row to the pile `name-N` that its `part` says."""
        for (part,), rows in frame.partition_by("part", as_dict=True, include_key=False).items():
            self.add(f"{name}-{part}", rows)


@dataclass(frozen=True)
class Piles:
    """What all tasks of one step set aside."""

    spills: tuple[Spill, ...] = field(compare=False)  # where they lie cannot change a result

    def values(self, pile: str) -> Iterator[Any]:
        """In the order of the items that they came from."""
        for path in filter(Path.exists, (spill.folder / pile for spill in self.spills)):
            with path.open("rb") as file:
                while file.peek(1):
                    yield pickle.load(file)

    def frame(self, pile: str) -> pl.DataFrame:
        frames: list[pl.DataFrame] = list(self.values(pile))
        return pl.concat(frames)


@dataclass(frozen=True)
class Exchange:
    """Lets a subject spread the steps of a shuffle over the workers."""

    engine: "Engine" = field(compare=False)
    folder: Path = field(compare=False)

    def scatter(self, title: str, function: Callable[[Item, Spill], None], items: Sequence[Item]) -> Piles:
        """Call `function(item, spill)` for each item."""
        step = max(_ITEMS_PER_WRITER, -(-len(items) // _MOST_WRITERS))
        groups = (items[start : start + step] for start in range(0, len(items), step))
        return Piles(tuple(self.engine.run(title, [partial(_fill, function, group, self.folder) for group in groups])))

    def gather(self, title: str, function: Callable[[Item], Any], items: Sequence[Item]) -> list[Any]:
        return self.engine.run(title, [partial(function, item) for item in items])


def _fill(function: Callable[[Item, Spill], None], items: Sequence[Item], parent: Path) -> Spill:
    spill = Spill(Path(tempfile.mkdtemp(dir=parent)))  # new for each try, so a lost worker's half is never read
    for item in items:
        function(item, spill)
    return spill
