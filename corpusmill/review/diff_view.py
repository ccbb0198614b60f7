"""A comparison for people: the verdict first, then the cause, the documents, and the tables that changed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar, cast

from corpusmill.core.metadata import Sums
from corpusmill.review.changes import KINDS, Example, counts_line
from corpusmill.review.diff import (
    BuildName,
    Causes,
    Comparison,
    DocumentChanges,
    FileChange,
    Kept,
    MovedCutoff,
    Sides,
    Verdict,
)
from corpusmill.review.display import (
    Cell,
    Grid,
    Notes,
    Span,
    amount,
    capped,
    coloured_change,
    counted,
    growth,
    measure,
    percent,
    setting,
    signed,
    size,
)
from corpusmill.review.proxies import change_line, change_table
from corpusmill.review.settings import change_lines

Figures = TypeVar("Figures", bound=Mapping[str, object])

_MOST_ROWS = 15  # a comment on GitHub holds 65,536 characters, and --json has the rest
_MOST_MOVES = 3
_SIZES = ("Documents", "Change", "Bytes", "Tokens", "Change")


def title(comparison: Verdict) -> list[str | Span]:
    def side(build: BuildName) -> list[str | Span]:
        commit = (build["commit"] or "")[:7]
        return [Span(build["name"], "code"), f" ({commit})" if commit and not build["name"].startswith(commit) else ""]

    return ["Data diff: ", *side(comparison["before"]), " → ", *side(comparison["after"])]


def blocks(comparison: Comparison) -> Iterator[Grid | Notes]:
    yield Notes(title(comparison), list(_headline(comparison)))
    faults: list[Cell] = [[Span(b.key, "code"), f": {b.found}"] for b in comparison["budgets"] if not b.passed]
    if comparison["stale"]:
        faults.insert(0, [f"{comparison['stale']} These figures are out of date: run ", Span("dvc repro", "code"), "."])
    if faults:
        yield Notes("The check fails", capped(faults), warning=True)
    if comparison["warnings"]:
        yield Notes("Warning", capped(comparison["warnings"]), warning=True)
    if comparison["cause"] and (causes := list(_causes(comparison["cause"]))):
        yield Notes("Cause", causes)
    yield from _examples(comparison["documents"])
    yield from (grid for grid in _grids(comparison) if grid.rows)


def _headline(comparison: Comparison) -> Iterator[Cell]:
    total, documents = comparison["total"], comparison["documents"]
    names = {"documents": "Documents", "tokens": "Tokens", "training_tokens": "Training tokens"}
    for unit, name in names.items():
        if unit in total:
            old, new = total[unit]["before"] or 0, total[unit]["after"] or 0
            change = coloured_change(growth(old, new), new - old) if old != new else Span("unchanged", "faint")
            yield [f"{name}: ", _pair(old, new, "{:,}".format), " (", change, ")"]
    if any(documents[kind] for kind in KINDS):
        rough = documents["estimate"] and documents["sampled"] < documents["records"]
        yield [counts_line(documents, rough), Span(f" ({_basis(documents)})", "faint")]
    elif documents["estimate"]:
        yield f"No change among the documents ({_basis(documents)})"
    else:
        yield Span("The kept documents are the same.", "strong")
    for kind, table in (("Topics", comparison["topics"]), ("Formats", comparison["formats"])):
        if total["tokens"]["before"] and (moves := _largest_moves(table or {})):
            yield f"{kind}, in tokens: {moves}"
    for name, sides in comparison["proxies"].items():
        if sides["after"] and (line := change_line(name, sides["before"], sides["after"])):
            yield line
    if comparison["mixture"] is None:
        yield Span("The mixtures are not compared: a build stopped at the retention stage.", "faint")
    if comparison["budgets"] and comparison["passed"]:
        keys = dict.fromkeys(budget.key.split(".")[1] for budget in comparison["budgets"])
        yield [Span("Within the budgets", "up"), f": {', '.join(keys)}"]


def _largest_moves(classes: Mapping[str, Sides[Kept]]) -> str:
    """The classes that gain most and those that lose most."""
    sizes = [(name, *_values(sides, "tokens")) for name, sides in _changed(classes, "tokens")]
    gains, losses = [row for row in sizes if row[2] > row[1]], [row for row in sizes if row[2] < row[1]]
    return ", ".join(
        f"{name} {'+' if new > old else '−'}{amount(abs(new - old))} ({growth(old, new)})"
        for name, old, new in gains[:_MOST_MOVES] + losses[:_MOST_MOVES]
    )


def _basis(documents: DocumentChanges) -> str:
    if not documents["estimate"]:
        return "exact"
    if documents["sampled"] == documents["records"]:
        return "an estimate from the committed sample, which here holds every record"
    spacing = measure(documents["records"] / (documents["sampled"] or 1))
    return f"an estimate from the committed sample of 1 record in {spacing}"


def _causes(cause: Causes) -> Iterator[Cell]:
    yield from capped([line for change in cause["parameters"] for line in change_lines(change)], 2 * _MOST_ROWS)
    for name, changes in (("Input", cause["inputs"]), ("Model or list", cause["models"])):
        yield from capped([[f"{name} ", Span(c["key"], "code"), f": {_files(c)}"] for c in changes])
    if cause["trained"]:
        yield ["Models were trained again: ", Span(setting(", ".join(cause["trained"])), "code")]
    if cause["code"]:
        yield f"The code or libraries of these stages changed: {', '.join(cause['code'])}"
    yield from capped(list(map(_cutoff, cause["cutoffs"])))


def _cutoff(moved: MovedCutoff) -> Cell:
    old, new = measure(moved["before"], moved["after"]), measure(moved["after"], moved["before"])
    return ["The cutoff of ", Span(moved["rule"], "code"), f" for {moved['language']} moved: {old} → {new}"]


def _files(change: FileChange) -> str:
    old, new = (
        f"{counted(s['files'], 'file')}, {size(s['bytes'])}" if s else "none"
        for s in (change["before"], change["after"])
    )
    return f"{old} → {new}" if old != new else f"changed in content or name ({new})"


def _examples(documents: DocumentChanges) -> Iterator[Notes]:
    examples = documents.get("examples", [])
    for kind, reasons in documents.get("reasons", {}).items():
        for cause in reasons:
            key = (kind, cause["stage"], cause["reason"])
            if shown := [e for e in examples if (e["change"], e["stage"], e["reason"]) == key]:
                if cause["reason"]:
                    why = f"{'now' if kind == 'removed' else 'no longer'} dropped by {cause['stage']}.{cause['reason']}"
                else:
                    why = "no longer in the input" if kind == "removed" else "new in the input"
                yield Notes(f"{cause['documents']:,} {kind}, {why}", list(map(_example, shown)))
    titles = {
        "edited": f"{documents['edited']:,} edited",
        "swapped": f"{documents['swapped']:,} swapped for a duplicate",
    }
    for kind, heading in titles.items():
        if shown := [example for example in examples if example["change"] == kind]:
            yield Notes(heading, list(map(_example, shown)))


def _example(example: Example) -> Cell:
    line: list[str | Span] = [Span(example["id"][:10], "code"), f" {example['source']}"]
    if example["value"] is not None:
        line += [" ", Span(measure(example["value"], example["limit"]), "strong")]
    for words, other in ((" duplicate of ", example["duplicate_of"]), (" replaces ", example["replaces"])):
        if other:
            line += [words, Span(other[:10], "code")]
    if example["harmful"]:
        return [*line, Span(" (flagged as harmful, so not shown)", "faint")]
    if "text_before" in example:
        if example["text_before"] == example["text"]:
            return [*line, Span(" (differs only in personal data)", "faint")]
        line += [" ", Span(example["text_before"], "quote"), Span(" →", "down")]
    return [*line, " ", Span(example["text"], "quote")] if "text" in example else line


def _grids(comparison: Comparison) -> Iterator[Grid]:
    for name, runs in comparison["proxies"].items():
        if runs["after"]:
            yield change_table(name, runs["before"], runs["after"])
    rows: list[list[Cell]] = [
        [name, _counts(sides, "documents"), _difference(sides), _counts(sides, "fail"), _counts(sides, "only")]
        for name, sides in _changed(comparison["rules"], "documents")
    ]
    caption = "A document is dropped by the first rule that it fails, but may fail others too."
    yield _grid("By rule", ["Rule", "Dropped", "Change", "Fail it", "Fail only it"], rows, caption=caption)
    tables = comparison["sources"], comparison["languages"], comparison["topics"] or {}, comparison["formats"] or {}
    for kind, table in zip(("source", "language", "topic", "format"), tables, strict=True):
        rows = [[name, *_sizes(sides), _retention(sides)] for name, sides in _changed(table, "tokens")]
        yield _grid(f"By {kind}", [kind.title(), *_SIZES, "Retention"], rows, folded=kind != "source")
    if _changed(comparison["stages"], "tokens"):
        yield _grid("By stage", ["Left after", *_SIZES], list(_stage_rows(comparison["stages"])), folded=True)
    rows = [
        [kind, _pair(s["before"] or 0, s["after"] or 0)]
        for kind, s in comparison["redactions"].items()
        if s["before"] != s["after"]
    ]
    yield _grid("Redactions", ["Kind", "Values replaced"], rows, folded=True)
    rows = [
        [
            *name.split(".", 1),
            _pair(*_values(sides, "tokens")),
            _pair(*_values(sides, "share"), percent),
            _pair(*_values(sides, "epochs"), "{:.2f}".format) if not name.startswith("val.") else "",
        ]
        for name, sides in (comparison["mixture"] or {}).items()
        if sides["before"] != sides["after"]
    ]
    cause = comparison["cause"]
    asked = cause and any(change["key"].startswith("mix.") for change in cause["parameters"])
    yield _grid("Mixture", ["Phase", "Domain", "Tokens", "Share", "Epochs"], rows, labels=2, folded=not asked)


def _stage_rows(stages: Mapping[str, Sides[Sums]]) -> Iterator[list[Cell]]:
    """Stages that dropped nothing are left out, except `filter` and `dedup`."""
    previous = None
    for name, sides in stages.items():
        if sides != previous or name in ("filter", "dedup"):
            yield [name, *_sizes(sides)]
        previous = sides


def _grid(
    title: str,
    header: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    caption: str = "",
    labels: int = 1,
    folded: bool = False,
) -> Grid:
    more = f" (the first {_MOST_ROWS} of {len(rows)} that changed)" if len(rows) > _MOST_ROWS else ""
    return Grid(title + more, caption, header, rows[:_MOST_ROWS], labels, folded)


def _changed(table: Mapping[str, Sides[Figures]], unit: str) -> list[tuple[str, Sides[Figures]]]:
    def weight(sides: Sides[Figures]) -> float:
        old, new = _values(sides, unit)
        return abs(new - old)

    rows = [(name, sides) for name, sides in table.items() if sides["before"] != sides["after"]]
    return sorted(rows, key=lambda row: (-weight(row[1]), row[0]))


def _sizes(sides: Sides[Figures]) -> list[Cell]:
    old, new = _values(sides, "tokens")
    return [
        _pair(*_values(sides, "documents")),
        _difference(sides, coloured=True),
        _pair(*_values(sides, "bytes"), size),
        _pair(old, new),
        coloured_change(growth(old, new), new - old) if old != new else "",
    ]


def _retention(sides: Sides[Kept]) -> Cell:
    old, new = (percent(side["documents"], side["read"]) if side else "–" for side in (sides["before"], sides["after"]))
    return new if old == new else f"{old} → {new}"


def _counts(sides: Sides[Figures], unit: str) -> Cell:
    return (
        _pair(*_values(sides, unit)) if any(unit in (side or {}) for side in (sides["before"], sides["after"])) else ""
    )


def _difference(sides: Sides[Figures], coloured: bool = False) -> Cell:
    old, new = _values(sides, "documents")
    if old == new:
        return ""
    change = signed(round(new - old))
    return coloured_change(change, new - old) if coloured else Span(change, "strong")


def _values(sides: Sides[Figures], unit: str) -> tuple[float, float]:
    old, new = (cast(float, side.get(unit, 0)) if side else 0 for side in (sides["before"], sides["after"]))
    return old, new


def _pair(old: float, new: float, show: Callable[[float], str] = amount) -> str | Span:
    return Span(show(new), "faint") if show(old) == show(new) else f"{show(old)} → {show(new)}"
