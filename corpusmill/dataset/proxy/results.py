"""From each seed's results to metrics, a plot and a preset."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import polars as pl

from corpusmill.config.load import format_params
from corpusmill.config.mix import Mix
from corpusmill.dataset.proxy.noise import resolution

_POINTS = 200  # of a plotted curve, at most


def spread(values: Sequence[float]) -> dict[str, float]:
    """Over the seeds. One seed has no `sd`."""
    measures = {"mean": fmean(values), "min": min(values), "max": max(values)}
    measures |= {"sd": stdev(values)} if len(values) > 1 else {}
    return {name: round(value, 6) for name, value in measures.items()}


def comparable(values: Sequence[float], runs: int = 2) -> dict[str, float]:
    """With the smallest difference between two such runs that is not noise. For a difference, `runs` is 1."""
    if len(values) == 1:
        return spread(values)
    return spread(values) | {"resolution": round(resolution(*[(stdev(values), len(values))] * runs), 6)}


def ablation_metrics(scores: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """Each task counts the same in `bits_per_byte`. The two sides of a seed start from the same weights."""
    bits = {
        side: part.sort("seed", "task").pipe(_task_columns)
        for (side,), part in scores.group_by("side", maintain_order=True)
    }
    metrics = {
        side: _by_task(values, 2) | {"perplexity": spread([2 ** fmean(row) for row in values.rows()])}
        for side, values in bits.items()
    }
    return metrics | ({"difference": _by_task(bits["cleaned"] - bits["raw"], 1)} if "raw" in bits else {})


def _task_columns(scores: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({task: part["bits_per_byte"] for (task,), part in scores.group_by("task", maintain_order=True)})


def _by_task(bits: pl.DataFrame, runs: int) -> dict[str, Any]:
    tasks = {task.name: comparable(task.to_list(), runs) for task in bits}
    return {"bits_per_byte": comparable([fmean(row) for row in bits.rows()], runs), "tasks": tasks}


def gain_metrics(before: pl.DataFrame, after: pl.DataFrame) -> dict[str, Any]:
    """The fall in bits per byte. Each table has a row for each seed and a column for each task."""
    return _by_task(before - after, 1)


def doremi_metrics(curves: pl.DataFrame, tokens: Mapping[str, int]) -> dict[str, dict[str, Any]]:
    """Each domain's natural share of the `tokens`, and its weight, which is the mean over all steps."""
    return {
        domain: {
            "natural": round(count / sum(tokens.values()), 6),
            "weight": spread([fmean(run["value"]) for run in curves.filter(series=domain).partition_by("seed")]),
        }
        for domain, count in tokens.items()
    }


def mix_preset(mix: Mix, metrics: Mapping[str, Any]) -> str:
    """The mixture as it stands, with the learned weights."""
    weights = mix.weights | {domain: found["weight"]["mean"] for domain, found in metrics["domains"].items()}
    return "# Weights learned by DoReMi.\n" + format_params(mix.model_dump(mode="json") | {"weights": weights})


def search_preset(mix: Mix) -> str:
    return "# Weights proposed by a mixture search.\n" + format_params(mix.model_dump(mode="json"))


def plot_csv(curves: pl.DataFrame) -> str:
    """Each point is the mean over the seeds and over the steps since the last point."""
    stretch = (pl.col("step") - 1) * _POINTS // pl.col("step").max()
    points = curves.group_by("series", stretch.alias("stretch")).agg(pl.max("step"), pl.mean("value"))
    return points.sort("step", "series").select("step", "series", "value").write_csv(float_precision=4)


def describe_weights(domains: Mapping[str, Any]) -> str:
    return "\n".join(
        f"{domain}: {found['weight']['mean']:.3f} ± {found['weight']['sd']:.3f} of the tokens, "
        f"from a natural share of {found['natural']:.3f}"
        for domain, found in domains.items()
    )
