"""Which documents of each cell meet its planned tokens, and how often each is used.

Each allowed use of a document has a priority, and the lowest goes first. The n-th use has (n + draw) / favour, where
the draw is uniform. So every document is used once before any is used again, unless it is favoured. A document
with a rank gets its priorities from the `Curve` instead. Each phase takes every use below a cutoff, annealing first, so
a small change of plan changes few documents.

The uses are never listed. A cell's sums give a window of priorities that should hold the cutoff, and a pass over the
pool checks that. The few thousand uses in the window are then chosen one by one, to meet the planned tokens.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.mix import Mix
from corpusmill.core.blocks import Frames, fold, sums
from corpusmill.dataset.mixing.curve import Curve, Floats, curve_up_to
from corpusmill.dataset.mixing.pool import BY_ID, Pool
from corpusmill.dataset.mixing.randomness import uniform
from corpusmill.dataset.mixing.validation import Split

Integers = NDArray[np.int64]

_MARGIN = 4096  # uses on each side of the expected cutoff, at the first try
_ALL_MARGINS = 1 << 17  # of all cells together, so that many cells take no more memory than a few
_MIN_MARGIN = 128
_MAX_SWAPS = 4
_NEAR = 32  # ranked uses on each side of the cutoff that may be picked by size


@dataclass(frozen=True)
class Cut:
    """What one phase takes."""

    cutoffs: Floats  # by cell
    tokens: Integers  # by cell
    later: Integers  # the sorted rows of its uses at or above the cutoff


@dataclass(frozen=True)
class Choice:
    split: Split
    seed: int
    ranks_anneal: bool  # or else `anneal.at_least` says which documents are good enough, and the draws choose
    most_uses: Integers  # by cell
    cuts: Mapping[str, Cut] = field(default_factory=dict)  # in the order in which the phases choose

    def queued(self, documents: pl.DataFrame) -> pl.DataFrame:
        """A part of the pool with each document's `draw`, and its uses in `val` and in each phase chosen so far."""
        documents = self.split.marked(documents)
        documents = documents.with_columns(
            draw=uniform(documents["hash"], f"choice {self.seed}"),
            most=self.most_uses[documents["cell"].to_numpy()] * ~documents["held"].to_numpy(),
            val=pl.col("held").cast(pl.Int64),
            used=pl.lit(0, pl.Int64),
        )
        for phase, cut in self.cuts.items():
            counts, rows = self.use_counts(documents, phase, cut.cutoffs), documents["row"].to_numpy()
            if cut.later.size:
                counts += np.searchsorted(cut.later, rows, "right") - np.searchsorted(cut.later, rows)
            documents = documents.with_columns((pl.Series(counts) - pl.col("used")).alias(phase), used=counts)
        return documents

    def use_counts(self, documents: pl.DataFrame, phase: str, cutoffs: Floats) -> Integers:
        """Each document's uses, those of an earlier phase included, if `phase` takes all below its cell's cutoff."""
        cells, favour, draw, used = (documents[name].to_numpy() for name in ("cell", "favour", "draw", "used"))
        most = documents["most"] * documents["annealable"] if phase == "anneal" else documents["most"]
        counts = np.ceil(cutoffs[cells] * favour - draw)
        for curve, own, ranks in self.by_curve(documents, phase):
            counts[own] = curve.uses(cutoffs[cells[own]], ranks, draw[own])
        return np.asarray(np.clip(counts, used, most.to_numpy()), np.int64)

    def by_curve(self, documents: pl.DataFrame, phase: str) -> Iterator[tuple[Curve, Integers, Floats]]:
        """The indexes and ranks of the documents that follow each curve."""
        if phase == "anneal" and not self.ranks_anneal:
            return
        most = documents["most"] * documents["rank"].is_not_null()
        for uses in most.filter(most > 0).unique():
            own = np.flatnonzero(most.to_numpy() == uses)
            yield curve_up_to(uses), own, documents["rank"].to_numpy()[own]


@dataclass
class _Search:
    """Looks for the cutoff at which one cell reaches `target` tokens, from the sums of its `groups` alone."""

    groups: pl.DataFrame
    used: Floats  # by group, as an average
    most: Integers
    target: int
    room: int  # the most tokens that it may take
    curve: Curve | None  # if any of its documents is ranked
    margin: float  # in uses at first, then in tokens
    aim: float = field(init=False)
    bends: Floats = field(init=False)  # the cutoffs between which the expected tokens rise in a straight line
    reached: Floats = field(init=False)  # the expected tokens at each

    def __post_init__(self) -> None:
        favour, sizes, documents, longest = (
            self.groups[name].to_numpy() for name in ("favour", "tokens", "documents", "longest")
        )
        self.aim, self.margin = self.target, self.margin * sizes.sum() / documents.sum() + 2 * longest.max()
        self.bends = np.unique([self.used / favour, self.most / favour])
        if self.curve:
            self.bends = np.union1d(self.bends, self.curve.epochs)
        self.reached = (self.expected_uses(self.bends) - self.used) @ sizes

    def expected_uses(self, cutoffs: Floats) -> Floats:
        """For each cutoff, a row with the mean uses of each group, those of an earlier phase included."""
        uses = np.outer(cutoffs, self.groups["favour"].to_numpy())
        if self.curve:
            bands = self.groups["band"].to_numpy().astype(float)
            uses = np.where(np.isnan(bands), uses, self.curve.mean_uses(cutoffs, bands))
        return np.asarray(np.clip(uses, self.used, self.most))

    def cutoff_for(self, tokens: float) -> float:
        """The cutoff below which this many tokens are expected."""
        return float(np.interp(tokens, self.reached, self.bends, left=0, right=np.inf))

    def window(self) -> tuple[float, float]:
        return self.cutoff_for(self.aim - self.margin), self.cutoff_for(self.aim + self.margin)

    def settle(self, before: int, uses: pl.DataFrame) -> pl.DataFrame | None:
        """The choice among the `uses` in the window. If the target is not in it, the window moves and grows."""
        inside = int(uses["tokens"].sum())
        if before > self.target or (before + inside <= self.target and self.window()[1] < np.inf):
            self.aim, self.margin = self.aim + self.target - before - inside / 2, self.margin * 2
            return None
        uses = uses.sort("priority", *BY_ID)
        tokens, rounds = uses["tokens"].to_numpy(), uses["priority"].cast(pl.Int64).to_numpy()
        if self.curve:
            rounds = _near_cutoff(tokens, self.target - before)
        return uses[nearest_subset(tokens, rounds, self.target - before, self.room - before)]


def _near_cutoff(tokens: Integers, target: int) -> Integers:
    """Rounds that keep the choice by size near the cutoff, so that it gives up no top document for a poor one."""
    cutoff = np.searchsorted(np.cumsum(tokens), target, side="right")
    left, later = target - tokens[:cutoff].sum(), tokens[cutoff:]
    filled = cutoff + np.searchsorted(np.cumsum(later * (later <= left)), left)
    return np.searchsorted([cutoff - _NEAR, filled + _NEAR], np.arange(len(tokens)), side="right")


def choose(pool: Pool, split: Split, groups: pl.DataFrame, plan: pl.DataFrame, mix: Mix) -> Choice:
    """`groups` are those of `hold_out` that are not held, and `plan` is that of `plan_tokens`."""
    most_uses = np.zeros(pool.cells.height, np.int64)
    most_uses[plan["cell"]] = (plan["allowance"] + plan["tokens"] - 1) // plan["tokens"]  # rounded up
    choice = Choice(split, mix.seed, not mix.anneal.at_least, most_uses)
    searches, margin = {}, min(_MARGIN, max(_ALL_MARGINS // plan.height, _MIN_MARGIN))
    by_cell = groups.partition_by("cell", as_dict=True)
    curves = {cell: curve_up_to(int(most_uses[cell])) for cell in groups.drop_nulls("band")["cell"].unique()}
    for cell, anneal, allowance in plan.select("cell", "anneal", "allowance").iter_rows():
        own = by_cell[cell,]
        most = own["annealable"].to_numpy() * most_uses[cell]
        curve = curves.get(cell) if choice.ranks_anneal else None
        searches[cell] = _Search(own, np.zeros(len(own)), most, anneal, allowance, curve, margin)
    annealed = _cut(pool, choice, "anneal", searches)
    choice = replace(choice, cuts={"anneal": annealed})

    for cell, train, anneal, allowance in plan.select("cell", "train", "anneal", "allowance").iter_rows():
        earlier, room = searches[cell], allowance - annealed.tokens[cell]
        used = earlier.expected_uses(np.array([earlier.cutoff_for(anneal)]))[0]
        # In a plan that takes all there is, what annealing missed by goes to training, and no document is left out.
        target = room if train and train + anneal == allowance else min(train, room)
        most = np.full(len(used), most_uses[cell])
        searches[cell] = _Search(earlier.groups, used, most, target, room, curves.get(cell), margin)
    return replace(choice, cuts={"anneal": annealed, "train": _cut(pool, choice, "train", searches)})


def _cut(pool: Pool, choice: Choice, phase: str, searches: Mapping[int, _Search]) -> Cut:
    cutoffs, tokens, later = (
        np.zeros(pool.cells.height),
        np.zeros(pool.cells.height, np.int64),
        [np.zeros(0, np.int64)],
    )
    waiting = {}
    for cell, search in searches.items():
        taken = sum(cut.tokens[cell] for cut in choice.cuts.values())
        supply = search.most @ search.groups["tokens"].to_numpy() - taken
        if search.target >= supply:
            cutoffs[cell], tokens[cell] = np.inf, supply
        elif search.target:
            waiting[cell] = search
    while waiting:
        windows = np.zeros((len(cutoffs), 2))
        windows[list(waiting)] = [search.window() for search in waiting.values()]
        reducers = {"before": sums("tokens"), "uses": pl.DataFrame.clone}
        found = fold(
            pool.shuffle, _uses_in_window, pool.parts, reducers=reducers, choice=choice, phase=phase, windows=windows
        )
        before, uses = dict(found["before"].rows()), found["uses"].partition_by("cell", as_dict=True)
        for cell, search in list(waiting.items()):
            if (chosen := search.settle(before[cell], uses.get((cell,), found["uses"].clear()))) is not None:
                cutoffs[cell], tokens[cell] = windows[cell, 0], before[cell] + chosen["tokens"].sum()
                later.append(chosen["row"].to_numpy())
                del waiting[cell]
    return Cut(cutoffs, tokens, np.sort(np.concatenate(later)))


def _uses_in_window(part: pl.DataFrame, choice: Choice, phase: str, windows: Floats) -> Frames:
    """The tokens below each cell's window of priorities, and the uses inside it."""
    documents = choice.queued(part)
    first, end = (pl.Series(choice.use_counts(documents, phase, cutoffs)) for cutoffs in windows.T)
    inside = documents.with_columns(first=first, end=end).filter(first < end)
    inside = inside.with_columns(turn=pl.int_ranges("first", "end")).explode("turn")
    turn, draw, favour = (inside[name].to_numpy() for name in ("turn", "draw", "favour"))
    priority = (turn + draw) / favour
    for curve, own, ranks in choice.by_curve(inside, phase):
        priority[own] = curve.priority(turn[own], ranks, draw[own])
    return {
        "before": documents.select("cell", pl.col("tokens") * (first - pl.col("used"))),
        "uses": inside.select("cell", "row", "tokens", *BY_ID, priority=pl.Series(priority)),
    }


def nearest_subset(tokens: Integers, rounds: Integers, target: int, most: int) -> Integers:
    """The indexes of uses whose tokens add up to about `target`, and at most `most`: greedily, then by a few swaps.

    No use is taken from a later round while one of this round is left, so repeats stay even.
    """
    if (first_too_many := np.searchsorted(np.cumsum(tokens), target, side="right")) < len(tokens):
        tokens = tokens[rounds <= rounds[first_too_many]]
    open_round = rounds[: len(tokens)] == rounds[: len(tokens)].max(initial=0)
    chosen = np.zeros(len(tokens), bool)
    fitting, left = np.flatnonzero(tokens <= target), target
    while fitting.size:
        count = np.searchsorted(np.cumsum(tokens[fitting]), left, side="right")
        chosen[fitting[:count]] = True
        left -= int(tokens[fitting[:count]].sum())
        fitting = fitting[count:][tokens[fitting[count:]] <= left]
    for _ in range(_MAX_SWAPS):
        if not (left and (gain := _swap(tokens, chosen, open_round, left, most - target + left))):
            break
        left -= gain
    return np.flatnonzero(chosen)


def _swap(tokens: Integers, chosen: NDArray[np.bool_], allowed: NDArray[np.bool_], wanted: int, room: int) -> int:
    """Add a document, or swap one for another, if the gain comes nearer to `wanted` tokens. Returns the gain.

    With long documents such as books, this meets a share to within a small part of one document.
    """
    given, others = np.flatnonzero(chosen & allowed), np.flatnonzero(~chosen)
    if not others.size:
        return 0
    others = others[np.argsort(tokens[others], kind="stable")]
    lost = np.append(tokens[given], 0)
    above = np.searchsorted(tokens[others], lost + wanted)
    taken = others[np.clip([above - 1, above], 0, len(others) - 1)]
    gains = tokens[taken] - lost
    misses = np.where(gains <= room, np.abs(wanted - gains), abs(wanted))
    side, place = np.unravel_index(misses.argmin(), misses.shape)
    if misses[side, place] >= abs(wanted):
        return 0
    chosen[taken[side, place]], chosen[given[place : place + 1]] = True, False
    return int(gains[side, place])
