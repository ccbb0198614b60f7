"""Chooses the documents that meet a plan, and shuffles them.

Each domain's documents stand in a seeded order, and the plan takes from its front, so a small change of weights
changes few documents. Documents are never cut: a domain misses its target by less than half of one that was left.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.mix import Mix
from corpusmill.errors import BuildError
from corpusmill.mixing.budget import allowance, plan_tokens
from corpusmill.mixing.randomness import id_hash, uniform
from corpusmill.mixing.validation import held_out


def mix_documents(documents: pl.DataFrame, domains: list[str], mix: Mix) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The ORDER of the kept `documents` (`row`, `id`, `url_hash`, `domain`, `tokens`), and each phase's size."""
    documents = documents.with_columns(hash=id_hash())
    documents = documents.with_columns(draw=uniform(documents["hash"], f"choice {mix.seed}")).sort("draw", "id")
    validation = held_out(documents, mix.validation)
    training = {domain: documents.filter(~validation & (pl.col("domain") == domain)) for domain in domains}
    available = {domain: int(part["tokens"].sum()) for domain, part in training.items()}
    plan = plan_tokens(available, mix)

    uses: dict[str, list[pl.DataFrame]] = {phase: [] for phase in plan}
    for domain, part in training.items():
        tokens = part["tokens"].to_numpy()
        targets = {phase: planned[domain] for phase, planned in plan.items()}
        for phase, times in _times_used(tokens, targets, allowance(domain, available, mix)).items():
            uses[phase].append(part.with_columns(times=times))
    uses["val"] = [documents.filter(validation).with_columns(times=pl.lit(1, pl.Int64))]
    seeds = {phase: f"{phase} {0 if phase == 'val' else mix.seed}" for phase in uses}
    phases = {phase: _shuffled(pl.concat(parts), seeds[phase]) for phase, parts in uses.items()}
    if empty := [phase for phase, order in phases.items() if order.is_empty()]:
        raise BuildError(
            f"The {empty[0]} phase is planned at {sum(plan[empty[0]].values())} tokens: too few for a document."
        )

    sizes = {phase: _sizes(order, domains, plan.get(phase), available) for phase, order in phases.items()}
    order = pl.concat(part.select("row", "offset", "tokens", phase=pl.lit(phase)) for phase, part in phases.items())
    return order, sizes


def _times_used(tokens: NDArray[np.int64], targets: dict[str, int], most: int) -> dict[str, NDArray[np.int64]]:
    """How often each of a domain's documents is used in each phase. Overall, no two differ by more than once."""
    total = int(tokens.sum())
    epochs, rest = divmod(sum(targets.values()), total or 1)
    times = epochs + _nearest_subset(tokens, rest, most - epochs * total)
    annealing = np.zeros_like(times)
    wanted = targets.get("anneal", 0)
    while wanted > 0 and (unused := np.flatnonzero(times > annealing)[::-1]).size:
        annealing[unused] += _nearest_subset(tokens[unused], wanted, 2 * wanted)
        wanted -= int(tokens[unused].sum())
    return {phase: annealing if phase == "anneal" else times - annealing for phase in targets}


def _nearest_subset(tokens: NDArray[np.int64], target: int, most: int) -> NDArray[np.int64]:
    """1 for each document that still fits when its turn comes; then one more, if that comes nearer within `most`."""
    chosen = np.zeros_like(tokens)
    fitting, left = np.flatnonzero(tokens <= target), target
    while fitting.size:
        count = np.searchsorted(np.cumsum(tokens[fitting]), left, side="right")
        chosen[fitting[:count]] = 1
        left -= int(tokens[fitting[:count]].sum())
        fitting = fitting[count:][tokens[fitting[count:]] <= left]
    if (others := np.flatnonzero(chosen == 0)).size:
        shortest = others[tokens[others].argmin()]
        chosen[shortest] = tokens[shortest] < 2 * left and target - left + tokens[shortest] <= most
    return chosen


def _shuffled(documents: pl.DataFrame, seed: str) -> pl.DataFrame:
    """A document used n times comes once in each n-th of the phase, so its repeats lie as far apart as they can."""
    return (
        documents.with_columns(draw=uniform(documents["hash"], seed))
        .filter(pl.col("times") > 0)
        .with_columns(use=pl.int_ranges("times"))
        .explode("use")
        .sort((pl.col("use") + pl.col("draw")) / pl.col("times"), "id")
        .with_columns(offset=pl.col("tokens").cum_sum() - pl.col("tokens"))
    )


def _sizes(
    order: pl.DataFrame, domains: list[str], planned: dict[str, int] | None, available: dict[str, int]
) -> dict[str, Any]:
    total = int(order["tokens"].sum())
    by_domain: dict[str, dict[str, float]] = {}
    for domain in domains:
        tokens = order["tokens"].filter(order["domain"] == domain)
        size = int(tokens.sum())
        by_domain[domain] = {"documents": len(tokens), "tokens": size, "share": round(size / total, 6)}
        if planned:
            by_domain[domain] |= {
                "planned_tokens": planned[domain],
                "planned_share": round(planned[domain] / sum(planned.values()), 6),
                "epochs": round(size / (available[domain] or 1), 4),
            }
    return {"documents": order.height, "tokens": total, "domains": by_domain}
