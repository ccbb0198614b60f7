"""Numbers, tables and notes as people read them, on a terminal or in Markdown.

Rounding never turns a small share into 0% or a large one into 100%. Users' text is always escaped.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from rich.table import Table
    from rich.text import Text

# Control characters could drive a terminal, and these others reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {"code": "cyan", "quote": "", "strong": "bold", "up": "green", "down": "red", "faint": "dim"}

_COUNTS = ("", "k", "M", "B", "T")
_BYTES = (" B", " kB", " MB", " GB", " TB")


@dataclass(frozen=True)
class Span:
    """Use `quote` for documents' text and `code` for other user text. GitHub makes no links or mentions in either."""

    text: str
    style: Literal["code", "quote", "strong", "up", "down", "faint"]


Cell = str | int | Span | list[str | Span]


@dataclass(frozen=True)
class Grid:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1  # the leading columns that are names; the rest are figures, aligned right
    folded: bool = False  # in Markdown, until the reader opens it


@dataclass(frozen=True)
class Notes:
    title: Cell
    lines: Sequence[Cell]
    warning: bool = False

    def __bool__(self) -> bool:
        return bool(self.lines)


def coloured_change(text: str, direction: float) -> Span:
    return Span(text, "up" if direction > 0 else "down")


def capped(lines: Sequence[Cell], most: int = 15) -> list[Cell]:
    more = Span(f"and {len(lines) - most:,} more; --json has them all", "faint")
    return [*lines[:most], more] if len(lines) > most else list(lines)


def show(*blocks: Grid | Notes) -> None:
    from rich.console import Console
    from rich.padding import Padding

    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 160  # logs need not wrap
    with console.capture() as drawn:
        for block in filter(None, blocks):
            warning = isinstance(block, Notes) and block.warning
            console.print(_rich_text(block.title), style="bold yellow" if warning else "bold")
            console.print(Padding(_rich_table(block), (0, 0, 1, 2), expand=False))
    print(re.sub(r"(?m) +$", "", drawn.get()), end="")


def to_markdown(block: Grid | Notes, level: int = 4) -> str:
    title = _markdown_cell(block.title)
    if isinstance(block, Notes):
        lines = "".join(f"{'> ' if block.warning else ''}- {_markdown_cell(line)}\n" for line in block.lines)
        return f"> [!WARNING]\n> **{title}**\n{lines}" if block.warning else f"{'#' * level} {title}\n\n{lines}"
    caption = f"{_markdown_cell(block.caption)}\n\n" if block.caption else ""
    body = caption + "".join(f"{row}\n" for row in _markdown_rows(block))
    if block.folded:
        return f"<details><summary>{title}</summary>\n\n{body}\n</details>\n"
    return f"{'#' * level} {title}\n\n{body}"


def to_metric_markdown(grid: Grid) -> str:
    """Markdown that is also valid YAML, because the table is indented under a bullet.

    DVC restores a committed file from its run cache only if it is declared as a metric, and it parses those.
    """
    rows = (row.replace(": ", "&#58; ") for row in _markdown_rows(grid))
    return f"## {grid.title}\n\n- {grid.caption}\n\n" + "".join(f"  {row}\n" for row in rows)


def plain(cell: Cell) -> str:
    return "".join(printable(span if isinstance(span, str) else span.text) for span in spans(cell))


def visible(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    return visible(re.sub(r"\s+", " ", text))


def spans(cell: Cell) -> Sequence[str | Span]:
    return [f"{cell:,}"] if isinstance(cell, int) else cell if isinstance(cell, list) else [cell]


def _rich_text(cell: Cell) -> "Text":
    from rich.text import Text

    parts = (printable(s) if isinstance(s, str) else (printable(s.text), _COLOURS[s.style]) for s in spans(cell))
    return Text.assemble(*parts)


def _rich_table(block: Grid | Notes) -> "Table":
    from rich import box
    from rich.table import Column, Table

    if isinstance(block, Notes):
        table = Table(Column(overflow="fold"), box=None, show_header=False, pad_edge=False)
    else:
        columns = (
            Column(_rich_text(name), justify="left" if index < block.labels else "right", overflow="fold")
            for index, name in enumerate(block.header)
        )
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in block.rows if isinstance(block, Grid) else ([line] for line in block.lines):
        table.add_row(*map(_rich_text, row))
    return table


def _markdown_rows(grid: Grid) -> list[str]:
    rule = ["---" if index < grid.labels else "--:" for index in range(len(grid.header))]
    header, *rows = ([_markdown_cell(cell).replace("|", "\\|") for cell in row] for row in (grid.header, *grid.rows))
    return [f"| {' | '.join(header)} |", f"|{'|'.join(rule)}|", *(f"| {' | '.join(row)} |" for row in rows)]


def _markdown_cell(cell: Cell) -> str:
    return "".join(_escaped(span) if isinstance(span, str) else _styled(span) for span in spans(cell)).strip()


def _styled(span: Span) -> str:
    if span.style in ("code", "quote") and (text := printable(span.text).strip()):
        fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
        return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
    return f"**{_escaped(span.text)}**" if span.style in ("strong", "up", "down") else _escaped(span.text)


def _escaped(text: str) -> str:
    marks = r"[\\`*\[\]~&#@$]|<(?!\d)|^>|:(?=\S)|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, lambda mark: f"&#{ord(mark[0])};", printable(text))


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) < 100_000 else _scaled(value, _COUNTS)


def size(value: float) -> str:
    return f"{value:.0f} B" if value < 1000 else _scaled(value, _BYTES)


def percent(part: float, whole: float = 1) -> str:
    share = part / whole if whole else 0
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def signed(value: int) -> str:
    return f"{value:+,}".replace("-", "−")


def growth(before: float, after: float) -> str:
    if not before:
        return "new" if after else ""
    change = abs(after - before) / before
    digits = 1 if change >= 0.001 or not change else 2 if change >= 0.0001 else 4
    return f"{'−' if after < before else '+'}{max(change, 1e-6 if change else 0):.{digits}%}"


def measure(value: float, limit: float | None = None) -> str:
    """A signal's value, with enough digits to tell it from the `limit`."""
    if abs(value) >= 1000 and (limit is None or round(value) != round(limit)):
        return f"{value:,.0f}"
    digits = next((n for n in range(3, 10) if limit in (None, value) or f"{value:.{n}g}" != f"{limit:.{n}g}"), 10)
    return f"{float(f'{value:.{digits}g}'):,.12g}"


def setting(value: object) -> str:
    """A parameter's value, as it is written on a command line."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return shortened(text.removesuffix(".0") if isinstance(value, float) else text, 80)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _scaled(value: float, units: tuple[str, ...]) -> str:
    step = next((step for step in range(len(units)) if abs(value) < 999.5 * 1000**step), len(units) - 1)
    return f"{value / 1000**step:#.3g}".rstrip(".") + units[step]
