"""The text of a page as runs: words on one baseline with no wide gap between them."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

CAPTION = re.compile(r"(?:Table|Tab\.|Figure|Fig\.|表|图)\s*\d")

FIGURE = re.compile(r"[-+−$(]?\d[\d.,:]*[%)]?")

# Not a name in a formula, such as `softmax(`, `x_max` or `sin`. Two Chinese characters count as a word.
_WORD = re.compile(
    r"(?<![^\s(“\"])(?!(?:sin|cos|tan|log|exp|lim|max|min|det|mod)\b)[^\W\d_][^\W\d_A-Z]{2,}(?![\w(^])"
    r"|[\u3040-\u9fff]{2}"
)

Grid = list[list[str]]


@dataclass(slots=True)
class Run:
    """In points from the top left of the page, turned so that most text is upright."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool = False
    is_code: bool = False  # set in a typewriter face
    grid: Grid | None = None  # if it stands for a whole table
    font: bytes = b""
    has_space_after: bool = False  # in the file, at the end of its line

    @property
    def width(self) -> float:
        return self.right - self.left


Rows = list[list[Run]]


class Frame(NamedTuple):
    """The visible part of a page, and the quarter turns of its text."""

    box: tuple[float, float, float, float]
    turns: int

    def place(self, x: float, y: float) -> tuple[float, float]:
        left, bottom, right, top = self.box
        return [(x - left, top - y), (y - bottom, x - left), (right - x, y - bottom), (top - y, right - x)][self.turns]

    @property
    def height(self) -> float:
        left, bottom, right, top = self.box
        return right - left if self.turns % 2 else top - bottom


class Rule(NamedTuple):
    """A ruled line: from where to where it runs, and its place on the other axis."""

    start: float
    end: float
    place: float


class Shape(NamedTuple):
    """The bounds of a path or an embedded drawing, and the number of objects in it.

    A rectangle counts as none, since it may as well shade a cell.
    """

    top: float
    bottom: float
    left: float
    right: float
    parts: int


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def runs_on(line: Run, following: Run) -> bool:
    """Whether `following` is the next line of a paragraph of prose."""
    return (
        -3 * line.size < following.left - line.left < 2 * line.size
        and abs(following.size - line.size) < 0.1 * line.size
        and following.baseline - line.baseline < 1.6 * line.size
        and count_words(line.text) > 3
    )


def is_ruled(down: Sequence[Rule], left: float, right: float, baseline: float, size: float) -> bool:
    """Whether a line runs down through this stretch of text. `down` is sorted by place."""
    first, end = (bisect(down, side, key=attrgetter("place")) for side in (left, right))
    return any(rule.start < baseline - 0.6 * size and baseline < rule.end for rule in down[first:end])


def rows_of(runs: Iterable[Run]) -> Rows:
    """Runs on about one baseline, from the top down and from left to right."""
    rows: Rows = []
    main = None
    for run in sorted(runs, key=attrgetter("baseline")):
        if main and (drop := run.baseline - main.baseline) < main.size and (drop < 0.5 or drop < _reach(run, main)):
            rows[-1].append(run)
            main = run if run.right - run.left > main.right - main.left else main
        else:
            rows.append([main := run])
    return [sorted(row, key=attrgetter("left")) if len(row) > 1 else row for row in rows]


def _reach(run: Run, other: Run) -> float:
    return 0.55 * min(max(run.size, other.size), 1.5 * min(run.size, other.size))


def pitch_of(code: Run) -> float:
    return min(max(code.width / len(code.text), 0.45 * code.size), 0.65 * code.size)


def merged(row: list[Run]) -> Run:
    if len(row) == 1:
        return row[0]
    main = max(row, key=lambda run: run.width)
    text, right = " ".join(run.text for run in row), max(run.right for run in row)
    is_bold, is_code = main.bold and row[-1].bold, all(run.is_code for run in row)
    if is_code:  # its spaces are as wide as its letters
        gaps = [min(80, max(1, round((b.left - a.right) / pitch_of(main)))) for a, b in pairwise(row)]
        text = "".join(run.text + " " * gap for run, gap in zip(row, [*gaps, 0], strict=True))
    return Run(
        text, row[0].left, right, main.baseline, main.size, is_bold, is_code, has_space_after=row[-1].has_space_after
    )
