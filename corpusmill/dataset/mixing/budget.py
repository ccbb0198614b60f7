"""From weights, epoch caps and a budget to a number of tokens for each cell in each phase.

A cell is a domain, or its part with one language, topic or other value where those are weighted too.
"""

from collections.abc import Mapping
from math import floor

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.mix import Mix
from corpusmill.core.errors import BuildError, suggest
from corpusmill.dataset.mixing.cells import FIELD, OTHER, label_of
from corpusmill.dataset.mixing.stretch import Shares, Stretch, bounds, summed

Constraints = list[tuple[NDArray[np.bool_], float]]  # sets of cells, each with the share that it must have

_BY = "mix.weights_by."
_ROUNDS, _TOLERANCE = 5000, 1e-6


def plan_tokens(cells: pl.DataFrame, mix: Mix) -> pl.DataFrame:
    """Adds the `allowance` of each of the `cells` and its tokens in `train` and `anneal`.

    `cells` has the labels of `Cells.table`, `tokens`, `annealable` (in tokens) and `anneal_scale`.
    """
    epochs = np.array([mix.max_epochs.get(domain) or 1 for domain in cells["domain"]], float)
    allowance = np.floor(cells["tokens"].to_numpy() * epochs + 1e-6)
    train = (1 - mix.anneal.share) * _shares(cells, cells["tokens"], mix.weights, "mix.weights", mix)
    anneal = np.zeros_like(train)
    if mix.anneal.share:
        own = any(weight is not None for weight in mix.anneal.weights.values())
        weights, key = (mix.anneal.weights, "mix.anneal.weights") if own else (mix.weights, "mix.weights")
        anneal = mix.anneal.share * _shares(cells, cells["annealable"] * cells["anneal_scale"], weights, key, mix)

    # Each cell bounds the budget twice: by all of its tokens, and by those good enough to anneal on.
    supply = np.stack([allowance, cells["annealable"].to_numpy() * np.ceil(epochs)])
    demand = np.stack([train + anneal, anneal])
    most = floor(bounds(supply, demand, np.arange(cells.height)).min() * (1 + 1e-13))  # keeps one pass's last token
    labels = ["domain", "language", *map(label_of, mix.column_weights)]
    stretch = Stretch(demand, supply, [cells[label].rank("dense").to_numpy().astype(np.intp) - 1 for label in labels])
    if mix.column_weights and not (mix.tokens and mix.tokens <= most):
        most, demand = stretch.largest(most)
        if mix.tokens and mix.tokens < most and (nearer := stretch.demand_at(mix.tokens)) is not None:
            demand = nearer
    if mix.tokens and mix.tokens > most:
        raise BuildError(
            f"mix.tokens is {mix.tokens:,}, but {_shortage(cells, stretch, mix, mix.tokens)}. "
            f"The largest budget that works is {most}."
        )
    total = mix.tokens or most
    both, last = np.minimum(np.round(total * demand), supply).astype(np.int64)
    return cells.with_columns(allowance=allowance.astype(np.int64), train=both - last, anneal=last)


def _shortage(cells: pl.DataFrame, stretch: Stretch, mix: Mix, budget: int) -> str:
    """Names a weighted value that runs short in all its cells together, or else the first cell that does."""
    supply, demand = stretch.supply * (stretch.demand > 0), stretch.demand
    groups = [*zip(mix.column_weights, stretch.axes[2:], strict=True), (None, np.arange(cells.height))]
    column, axis = next(group for group in groups if not group[0] or bounds(supply, demand, group[1]).min() < budget)
    limits = bounds(supply, demand, axis)
    bound, group = np.unravel_index(limits.argmin(), limits.shape)
    cell = cells.row(int(np.argmax(axis == group)), named=True)
    if column:
        which, epochs = f"{column} '{cell[label_of(column)]}'", "within mix.max_epochs"
    else:
        domain = cell["domain"]
        which = f"domain '{domain}'" + (f" in language {cell['language']}" if cell["language"] else "")
        which += "".join(f" with {name} '{cell[label_of(name)]}'" for name in mix.column_weights)
        epochs = f"with mix.max_epochs.{domain} at {mix.max_epochs.get(domain) or 1:g}"
    return (
        f"{which} runs short{' of documents that meet mix.anneal.at_least' if bound else ''}: it would need "
        f"{budget * summed(demand, axis)[bound, group]:,.0f} tokens, and has {summed(supply, axis)[bound, group]:,.0f} "
        f"{epochs}"
    )


def _shares(cells: pl.DataFrame, supply: pl.Series, weights: Mapping[str, float | None], key: str, mix: Mix) -> Shares:
    """The natural shares, scaled in turn to the domains' weights and the languages' until they meet both."""
    tokens = supply.to_numpy().astype(float)
    if not tokens.any():
        raise BuildError("No document meets mix.anneal.at_least.")
    constraints = _constraints(cells["domain"], tokens, weights, mix.temperature, key)
    constraints += _constraints(cells["language"], tokens, mix.languages, mix.language_temperature, "mix.languages")
    keys = [key, *["mix.languages"] * mix.by_language]
    for column, given in mix.column_weights.items():
        keys.append(_BY + column)
        constraints += _constraints(cells[label_of(column)], tokens, given, 1, keys[-1])
    shares: Shares = tokens / tokens.sum()
    for _ in range(_ROUNDS):
        for members, target in constraints:
            shares[members] *= target / (shares[members].sum() or 1)
        if all(abs(shares[members].sum() - target) < _TOLERANCE for members, target in constraints):
            return shares
    raise BuildError(
        f"{' and '.join(keys)} cannot {'both' if len(keys) == 2 else 'all'} be met: the documents that one of them "
        "asks for belong to groups that another gives too small a share."
    )


def _constraints(
    labels: pl.Series, tokens: Shares, weights: Mapping[str, float | None], temperature: float, key: str
) -> Constraints:
    members = {name: (labels == name).to_numpy() & (tokens > 0) for name in labels.filter(tokens > 0).unique().sort()}
    given = {name: weight for name, weight in sorted(weights.items()) if weight is not None}
    for name, weight in given.items():
        if weight and name not in members:
            advice = _advice(key.removeprefix(_BY)) if key.startswith(_BY) else suggest(name, members)
            raise BuildError(f"{key}.{name} is {weight:g}, but no such document is left. {advice}")
    constraints = [(members[name], weight) for name, weight in given.items() if name in members]
    free = [cells for name, cells in members.items() if name not in given]
    left = round(1 - sum(given.values()), 12)
    if free and left < 0:
        others = ", ".join("the other documents" if name == OTHER else name for name in members if name not in given)
        raise BuildError(f"{key} add up to {1 - left:g}, which leaves no share for {others}. Write shares of 1.")
    if free and temperature == 1:  # one pool, so that the other kind of weight may still shift shares inside it
        constraints.append((np.logical_or.reduce(free), left))
    elif free:
        flattened = np.array([tokens[cells].sum() / tokens.sum() for cells in free]) ** (1 / temperature)
        constraints += zip(free, left * flattened / flattened.sum(), strict=True)
    if not (total := sum(share for _, share in constraints)):
        raise BuildError(f"{key} gives no weight to anything that has documents.")
    return [(cells, share / total) for cells, share in constraints]


def _advice(column: str) -> str:
    """The cells hold only the values that have a weight, so there are no others to suggest."""
    listing = f"The column `{column.partition('.')[0]}` of corpusmill.documents() has each document's value."
    return f"A source keeps only the fields in its `metadata`. {listing}" if column.startswith(FIELD) else listing
