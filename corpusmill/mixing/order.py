"""From the kept documents to the order in which each phase uses them."""

from typing import Any

import polars as pl

from corpusmill.config.mix import Favour, Mix
from corpusmill.errors import BuildError
from corpusmill.mixing.budget import plan_tokens
from corpusmill.mixing.choice import times_used
from corpusmill.mixing.randomness import id_hash, uniform
from corpusmill.mixing.validation import held_out

_CELL = ("domain", "cell_language")
_CARRIED = ("row", "id", "hash", "domain", "language", "tokens")


def mix_documents(documents: pl.DataFrame, mix: Mix) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The ORDER table, and each phase's planned and real size.

    `documents` have `row`, `id`, the HASHES, `domain`, `language`, `tokens`, and the columns that `mix` names.
    """
    by_language = mix.language_temperature != 1 or any(weight is not None for weight in mix.languages.values())
    good_enough = ((pl.col(name) >= least).fill_null(True) for name, least in mix.anneal.at_least.items())
    documents = documents.with_columns(
        hash=id_hash(),
        cell_language=pl.col("language") if by_language else pl.lit(""),
        annealable=pl.all_horizontal(True, *good_enough),
        favour=_favour(mix.favour),
    )
    documents = documents.with_columns(draw=uniform(documents["hash"], f"choice {mix.seed}")).sort("draw", "id")
    validation = held_out(documents, mix.validation)
    training = documents.filter(~validation)
    cells = training.group_by(_CELL).agg(pl.sum("tokens"), annealable=pl.col("tokens").filter("annealable").sum())
    plan = plan_tokens(cells.sort(_CELL).rename({"cell_language": "language"}), mix)

    uses: dict[str, list[pl.DataFrame]] = {"train": [], "anneal": []}
    parts = training.partition_by(_CELL, as_dict=True)
    for cell in plan.iter_rows(named=True):
        part = parts[cell["domain"], cell["language"]]
        for phase, times in times_used(part, cell["train"], cell["anneal"], cell["allowance"]).items():
            uses[phase].append(part.select(*_CARRIED, times=times))
    planned = ("train", "anneal") if mix.anneal.share else ("train",)
    phases = {phase: _shuffled(pl.concat(uses[phase]), f"{phase} {mix.seed}") for phase in planned}
    for phase, order in phases.items():
        if order.is_empty():
            raise BuildError(f"The {phase} phase is planned at {plan[phase].sum()} tokens: too few for any document.")
    phases["val"] = _shuffled(documents.filter(validation).select(*_CARRIED, times=1), "val")

    order = pl.concat(part.select("row", "offset", "tokens", phase=pl.lit(phase)) for phase, part in phases.items())
    return order, {phase: _sizes(phase, part, plan, by_language) for phase, part in phases.items()}


def _favour(favour: Favour) -> pl.Expr:
    weight = pl.lit(1.0)
    for step in sorted(favour.steps, key=lambda step: step.least) if favour.by else []:
        weight = pl.when(pl.col(str(favour.by)) >= step.least).then(step.weight).otherwise(weight)
    return weight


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


def _sizes(phase: str, order: pl.DataFrame, plan: pl.DataFrame, by_language: bool) -> dict[str, Any]:
    total = int(order["tokens"].sum())
    sizes: dict[str, Any] = {"documents": order.height, "tokens": total}
    for key in ("domain", "language") if by_language else ("domain",):
        sizes[f"{key}s"] = {}
        for name in sorted({*plan[key], *order[key].unique()}):
            tokens, cells = order["tokens"].filter(order[key] == name), plan.filter(plan[key] == name)
            size = int(tokens.sum())
            entry = sizes[f"{key}s"][name] = {"documents": len(tokens), "tokens": size, "share": round(size / total, 6)}
            if phase != "val":
                entry["planned_tokens"] = int(cells[phase].sum())
                entry["planned_share"] = round(entry["planned_tokens"] / int(plan[phase].sum()), 6)
                entry["epochs"] = round(size / int(cells["tokens"].sum()), 4)
    return sizes
