"""What a mixture search may change, and the preset that it proposes."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from corpusmill.config.mix import Mix
from corpusmill.core.errors import BuildError
from corpusmill.dataset.mixing.budget import plan_tokens
from corpusmill.dataset.mixing.cells import OTHER, label_of
from corpusmill.dataset.proxy.mixture_fit import Fit, Floats, spearman

_COLUMNS = ("topic", "format", "source")  # of `weights_by`, those that a search can keep
_LEAST = 0.05  # of its natural share: the tasks may not show what a group is good for
_MARGIN = 0.999  # of a group's tokens, so that rounding its weight does not ask for more than it has
_LEAST_ROOM = 1.02


@dataclass(frozen=True)
class Space:
    """The mixtures that share `mix`'s budget among the `groups`, each a value of the column `by`."""

    mix: Mix
    by: str
    cells: pl.DataFrame  # for `plan_tokens`
    groups: list[str]
    natural: Floats
    current: Floats
    least: Floats
    most: Floats

    @classmethod
    def of(cls, key: str, documents: pl.DataFrame, mix: Mix, by: str) -> Self:
        """The `documents` may be trained on. They have `domain`, `language`, `tokens` and the _COLUMNS."""
        if others := sorted(mix.column_weights.keys() - set(_COLUMNS)):
            raise BuildError(f"{key}: a search cannot keep the shares of mix.weights_by.{others[0]}. Remove them.")
        columns = sorted({*mix.column_weights, by} - {"domain"})
        labels = [pl.col(name).fill_null(OTHER).alias(label_of(name)) for name in columns]
        by_cell = documents.group_by("domain", *labels, language="language" if mix.by_language else pl.lit(""))
        cells = by_cell.agg(pl.sum("tokens")).sort(pl.all()).with_columns(annealable="tokens", anneal_scale=1.0)
        plan = plan_tokens(cells, mix.model_copy(update={"tokens": None}))
        mix = mix.model_copy(update={"tokens": mix.tokens or _total(plan)})

        # A weight of 0 is the user's decision. Annealing takes its part first, if it has weights of its own.
        is_apart = by == "domain" and any(weight is not None for weight in mix.anneal.weights.values())
        scale = (mix.tokens or 1) / _total(plan)
        room = pl.col("allowance") - pl.col("anneal") * scale * is_apart
        by_group = plan.filter(pl.col("train") > 0).group_by(group=by if by == "domain" else label_of(by))
        sizes = by_group.agg(pl.sum("tokens", "train"), room=room.cast(pl.Int64).sum()).sort("group")
        natural, current = (sizes[name].to_numpy() / sizes[name].to_numpy().sum() for name in ("tokens", "train"))
        shared = scale * (int(plan["train"].sum()) if is_apart else _total(plan))
        most = sizes["room"].to_numpy() * _MARGIN / shared
        least = np.minimum(_LEAST * natural, most)
        is_fixed = (sizes["group"] == OTHER).to_numpy()
        least[is_fixed] = most[is_fixed] = current[is_fixed]

        if len(sizes) - is_fixed.sum() < 2:
            raise BuildError(
                f"{key}: a search needs documents of two or more values of `{by}`, and there are only "
                f"{', '.join(sizes['group'])}. Its `by` may be domain, topic or format."
            )
        if most.sum() < _LEAST_ROOM:
            raise BuildError(
                f"{key}: the dataset's {mix.tokens:,} tokens use all that is allowed of every {by}, so no other "
                "mixture is possible. Lower mix.tokens, or raise mix.max_epochs."
            )
        return cls(mix, by, cells, sizes["group"].to_list(), natural, current, least, most)

    def mixture_count(self, key: str, asked: int | None) -> int:
        least = len(self.groups) + 3
        if asked and asked < least:
            raise BuildError(f"{key}.mixtures: a fit of {len(self.groups)} weights needs at least {least} mixtures.")
        return asked or 3 * (len(self.groups) + 2)

    def divide(self, key: str, documents: pl.DataFrame) -> list[pl.DataFrame]:
        """The documents of each group, without those that a weight of 0 leaves out."""
        by_column = self.mix.weights_by | {"domain": self.mix.weights, "language": self.mix.languages}
        for column, weights in by_column.items():
            if left_out := [name for name, weight in weights.items() if weight == 0]:
                documents = documents.filter(~pl.col(column).is_in(left_out).fill_null(False))
        parts = documents.with_columns(pl.col(self.by).fill_null(OTHER)).partition_by(self.by, as_dict=True)
        if missing := [name for name in self.groups if (name,) not in parts]:
            raise BuildError(f"{key}: its tasks overlap every document of {missing[0]}. Give that a weight of 0.")
        return [parts[name,] for name in self.groups]

    def with_shares(self, shares: Floats) -> Mix:
        weights = {name: float(f"{share:.6g}") for name, share in zip(self.groups, shares, strict=True)}
        if self.by == "domain":
            unused = dict.fromkeys(self.cells["domain"].unique().sort(), 0.0)
            return self.mix.model_copy(update={"weights": unused | weights})
        weights = dict.fromkeys(self.cells[label_of(self.by)].unique().sort(), 0.0) | weights
        if OTHER not in self.groups and OTHER in weights:  # those get what is left, so nothing may be
            weights[max(weights, key=weights.__getitem__)] += 1 - sum(weights.values())
        weights.pop(OTHER, None)
        return self.mix.model_copy(update={"weights_by": self.mix.weights_by | {self.by: weights}})

    def propose(self, fit: Fit) -> Floats:
        """The best shares. If with the other weights a cell would run short, the nearest on the way there."""
        best = fit.best(self.natural, self.least, self.most)
        for step in np.linspace(1, 0.05, 20):
            shares = step * best + (1 - step) * self.current
            with suppress(BuildError):
                plan_tokens(self.cells, self.with_shares(shares))
                return np.asarray(shares)
        return self.current


def _total(plan: pl.DataFrame) -> int:
    return int((plan["train"] + plan["anneal"]).sum())


def describe_search(space: Space, proposed: Floats, fit: Fit, losses: pl.DataFrame) -> dict[str, Any]:
    """The metrics that need no more training. A gain is the fall in bits per byte from the current mixture."""
    gains, means = fit.predict(space.current) - fit.predict(proposed), losses.to_numpy().mean(axis=1)
    shares = np.column_stack([space.natural, space.current, proposed, np.minimum(space.most, 1)]).round(6).tolist()
    # A fit that learns nothing predicts each run by the mean of the others, which ranks them in reverse.
    correlation = max(spearman(means, means - fit.errors), 0.0)
    return {
        "by": space.by,
        "mixtures": len(losses),
        "shares": {
            name: dict(zip(("natural", "current", "proposed", "most"), row, strict=True))
            for name, row in zip(space.groups, shares, strict=True)
        },
        "fit": {"spearman": round(correlation, 3), "error": round(fit.error, 6)},
        "predicted_gain": {
            "mean": round(float(gains.mean()), 6),
            "uncertainty": round(fit.uncertainty(space.current, proposed), 6),
            "tasks": dict(zip(losses.columns, gains.round(6).tolist(), strict=True)),
        },
    }


def row_counts(shares: Floats, costs: Floats, rows: int) -> list[int]:
    """Divides a proxy's `rows` among the groups. The `costs` are its tokens for one of the dataset's."""
    ends = np.cumsum(shares * costs)
    return [int(count) for count in np.diff(np.round(ends / ends[-1] * rows), prepend=0)]
