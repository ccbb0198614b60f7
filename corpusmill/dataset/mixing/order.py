"""From the kept documents to the order in which each phase uses them.

Each use draws a random position in its phase, and goes to the partition for that range. Each partition is then sorted.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from math import ceil

import numpy as np
import polars as pl

from corpusmill.config.mix import Mix
from corpusmill.core.blocks import part_count, sums
from corpusmill.core.errors import BuildError
from corpusmill.core.metadata import MixMetadata, Phase, Share
from corpusmill.core.shards import BLOCK_ROWS
from corpusmill.core.shuffle import Partitions, PartitionWriter
from corpusmill.core.tables.tokens import PHASES
from corpusmill.dataset.mixing.budget import plan_tokens
from corpusmill.dataset.mixing.cells import label_of
from corpusmill.dataset.mixing.choice import Choice, Integers, choose
from corpusmill.dataset.mixing.curve import Floats
from corpusmill.dataset.mixing.pool import BY_ID, Part, Pool
from corpusmill.dataset.mixing.randomness import uniform
from corpusmill.dataset.mixing.validation import hold_out

_SCORE_UNITS = 1000  # scores are summed as whole numbers, so that no sum depends on how the corpus is cut
_LEAST_PLANNED = 2000  # tokens: a plan for fewer is too small even for ordinary pages
_SUMS = ("documents", "tokens", "distinct", "scored", "score")


@dataclass(frozen=True)
class Mixture:
    partitions: Partitions
    offsets: Integers  # where each partition starts in each of the PHASES
    metadata: MixMetadata


def mix_documents(pool: Pool, mix: Mix) -> Mixture:
    split, groups = hold_out(pool, mix.validation)
    training = groups.filter(~pl.col("held"))
    cells = training.group_by(pool.cells.columns, maintain_order=True).agg(
        pl.sum("documents", "tokens"), annealable=pl.col("tokens").filter("annealable").sum()
    )
    plan = plan_tokens(cells, mix)
    choice = choose(pool, split, training, plan, mix)

    uses = [(plan[phase] / plan["tokens"] * plan["documents"]).sum() for phase in ("train", "anneal")]
    ends = np.cumsum([0, *uses, groups.filter("held")["documents"].sum()])
    parts = part_count(ceil(ends[-1] / BLOCK_ROWS))
    partitions = pool.shuffle.spread(
        _assign_positions, pool.parts, choice=choice, ends=ends / ends[-1] * parts, parts=parts
    )
    lengths = sum(partitions.values("lengths"))
    sizes = sums(*_SUMS)(pl.concat(partitions.values("sizes"))).join(pool.cells, on="cell")
    most_uses = reduce(np.maximum, partitions.values("most_uses")).tolist()

    names = [phase for phase in PHASES if phase != "anneal" or mix.anneal.share]
    phases = {phase: _sizes(phase, sizes.filter(phase=phase), sizes.filter(phase="all"), plan, mix) for phase in names}
    offsets = (np.cumsum(lengths, axis=1) - lengths).T
    return Mixture(partitions, offsets, {"phases": phases, "most_uses": dict(zip(PHASES, most_uses, strict=True))})


def _assign_positions(spill: PartitionWriter, part: Part, choice: Choice, ends: Floats, parts: int) -> None:
    """A document used n times comes once in each n-th of the phase, so its repeats lie as far apart as they can.

    Counted in partitions, the PHASES lie between their `ends`.
    """
    documents = choice.queued(part.read())
    assigned, lengths, sizes = [], [], [_summed(documents, "all", ~documents["held"].to_numpy())]
    for number, phase in enumerate(PHASES):
        times = documents[phase].to_numpy()
        places = np.repeat(np.arange(len(times)), times)
        uses = documents.select("row", "tokens", *BY_ID)[places]
        turn = np.arange(len(places)) - (np.cumsum(times) - times)[places]
        place = (turn + uniform(uses["hash"], phase if phase == "val" else f"{phase} {choice.seed}")) / times[places]
        partition = np.minimum(ends[number] + place * (ends[number + 1] - ends[number]), parts - 1).astype(np.intp)
        assigned.append(uses.with_columns(phase=pl.lit(number, pl.UInt8), place=place, part=partition))
        lengths.append(np.bincount(partition, uses["tokens"], parts))
        sizes.append(_summed(documents, phase, times))
    spill.scatter("uses", pl.concat(assigned))
    spill.add("lengths", np.array(lengths, np.int64))
    spill.add("sizes", pl.concat(sizes))
    spill.add("most_uses", documents.select(PHASES).to_numpy().max(axis=0, initial=0))


def _summed(documents: pl.DataFrame, phase: str, times: Integers) -> pl.DataFrame:
    """The _SUMS of each cell, if each document is used so many `times`."""
    used = np.flatnonzero(times)
    cells, tokens, score = (documents[name].to_numpy()[used] for name in ("cell", "tokens", "score"))
    repeated, is_scored = tokens * times[used], np.isfinite(score)
    units = np.where(is_scored, np.rint(score.astype(float) * _SCORE_UNITS), 0)
    amounts = (times[used], repeated, tokens, repeated * is_scored, repeated * units)
    found = pl.DataFrame({name: np.bincount(cells, amount) for name, amount in zip(_SUMS, amounts, strict=True)})
    found = found.with_columns(pl.exclude("score").cast(pl.Int64), pl.col("score").cast(pl.Float64)).with_row_index(
        "cell"
    )
    return found.filter(pl.col("documents") > 0).with_columns(phase=pl.lit(phase))


def put_in_order(part: int, offsets: Integers, partitions: Partitions) -> Iterator[pl.DataFrame]:
    """One partition as shards of the ORDER table."""
    ordered, uses = [], partitions.part("uses", part)
    for number, phase in enumerate(PHASES):
        own = uses.filter(phase=number).sort("place", *BY_ID)
        offset = pl.col("tokens").cum_sum() - pl.col("tokens") + int(offsets[number])
        ordered.append(own.select("row", "tokens", offset=offset, phase=pl.lit(phase)))
    yield from pl.concat(ordered).iter_slices(BLOCK_ROWS)


def _sizes(phase: str, cells: pl.DataFrame, available: pl.DataFrame, plan: pl.DataFrame, mix: Mix) -> Phase:
    total = int(cells["tokens"].sum())
    if not total:
        raise BuildError(f"The {phase} phase is planned at {plan[phase].sum()} tokens: too few for any document.")

    def shares(key: str) -> dict[str, Share]:
        found = {}
        for name in sorted({*plan[key], *cells[key]}):
            own = cells.filter(pl.col(key) == name)
            documents, size = own.select(pl.sum("documents", "tokens")).row(0)
            found[name] = entry = Share(documents=documents, tokens=size, share=round(size / total, 6))
            if phase != "val":
                planned = plan.filter(pl.col(key) == name)
                entry["planned_tokens"] = int(planned[phase].sum())
                entry["planned_share"] = round(entry["planned_tokens"] / int(plan[phase].sum()), 6)
                entry["epochs"] = round(size / int(planned["tokens"].sum()), 4)
                if own["scored"].sum():
                    entry["selection"] = {
                        "used": round(int(own["distinct"].sum()) / int(planned["tokens"].sum()), 4),
                        "mean_score": _mean_score(own),
                        "mean_score_of_all": _mean_score(available.filter(pl.col(key) == name)),
                    }
        return found

    sizes = Phase(documents=int(cells["documents"].sum()), tokens=total, domains=shares("domain"))
    if phase != "val":
        _refuse_lost_shares(phase, sizes["domains"], mix)
    if cells["language"][0]:
        sizes["languages"] = shares("language")
    if mix.column_weights:
        sizes["columns"] = {column: shares(label_of(column)) for column in mix.column_weights}
    if mix.ranked_by and phase != "val" and cells["scored"].sum():
        sizes["ranked_by"] = mix.ranked_by
    return sizes


def _refuse_lost_shares(phase: str, domains: Mapping[str, Share], mix: Mix) -> None:
    """A smaller miss, or one of a share that nobody asked for, is only a warning."""
    for name, part in domains.items():
        has_weight = mix.weights.get(name) or (phase == "anneal" and mix.anneal.weights.get(name))
        if has_weight and part["planned_tokens"] > max(2 * part["tokens"], _LEAST_PLANNED):
            raise BuildError(
                f"Domain {name} would get {part['tokens']:,} of its {part['planned_tokens']:,} planned tokens in the "
                f"{phase} phase: documents are used whole, and its own are too long. Set split_bytes on its sources, "
                "such as to 20000."
            )


def _mean_score(cells: pl.DataFrame) -> float:
    return round(float(cells["score"].sum()) / int(cells["scored"].sum()) / _SCORE_UNITS, 3)
