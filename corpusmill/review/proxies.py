"""A proxy run's scores task by task, alone and against those of an earlier build."""

from collections.abc import Mapping
from typing import Any

from corpusmill.dataset.proxy.noise import resolution
from corpusmill.review.committed import Ablation, ProxyScores, SeedStatistics
from corpusmill.review.display import Cell, Grid, Notes, Span, amount, counted, percent

MEAN = "mean of the tasks"
NOISE = "within the spread of the seeds"


def proxy_table(name: str, run: Ablation) -> Grid:
    header = ["Task", "Cleaned", "Resolves"] if "cleaned" in run else ["Metric", "Value", "Resolves"]
    rows: list[list[Cell]] = []
    for task, figure in _figures(run).items():
        rows.append([task, spread(figure), _noise_cell(_noise((figure, run["seeds"]), (figure, run["seeds"])))])
        if "raw" in run:
            difference = _by_task(run["difference"])[task]
            change = _change(difference["mean"], _noise((difference, run["seeds"])), is_loss=True)
            rows[-1] += [spread(_by_task(run["raw"])[task]), change]
    header += ["Raw", "Cleaned − raw"] if "raw" in run else []
    caption = f"{describe_setup(run)} Another build's figure must differ by what this one resolves, at p < 0.05."
    return Grid(f"Proxy model {name}", caption, header, rows)


def change_table(name: str, old: Ablation | None, new: Ablation) -> Grid:
    """It has no rows if nothing changed."""
    if not old or old["setup"] != new["setup"]:
        return proxy_table(name, new)
    before, rows = _figures(old), list[list[Cell]]()
    for task, now in _figures(new).items():
        if (was := before.get(task)) and before != _figures(new):
            noise = _noise((was, old["seeds"]), (now, new["seeds"]))
            change = _change(now["mean"] - was["mean"], noise, is_loss="cleaned" in new)
            rows.append([task, spread(was), spread(now), change, _noise_cell(noise)])
    header = ["Task" if "cleaned" in new else "Metric", "Before", "After", "Change", "Resolves"]
    return Grid(f"Proxy model {name}", describe_setup(new), header, rows)


def change_line(name: str, old: Ablation | None, new: Ablation) -> Cell | None:
    """The verdict on the mean, and the tasks that went the other way. A user's own metrics have no mean."""
    if old and old["setup"] != new["setup"]:
        return f"Proxy model {name}: not comparable, since its settings or its tasks changed"
    if "cleaned" not in new:
        return None
    bits = " → ".join(spread(run["cleaned"]["bits_per_byte"]) for run in (old, new) if run)
    line: list[str | Span] = [f"Proxy model {name}: bits per byte {bits}"]
    if old:
        before = _figures(old)
        verdicts = {
            task: judgement(now["mean"] - before[task]["mean"], (before[task], old["seeds"]), (now, new["seeds"]))
            for task, now in _figures(new).items()
        }
        overall = verdicts.pop(MEAN)
        line += [" (", _coloured(overall, overall), ")"]
        for verdict in ("better", "worse"):
            if verdict != overall and (tasks := [task for task, found in verdicts.items() if found == verdict]):
                line += ["; ", _coloured(verdict, verdict), f" on {', '.join(tasks)}"]
    return line


def describe_setup(run: Ablation) -> str:
    seeds = counted(run["seeds"], "seed")
    if "cleaned" not in run:
        return f"Your own trainer, {seeds}."
    model = f"{amount(run['parameters'])} parameters, {amount(run['tokens'])} tokens"
    return f"Bits per byte; lower is better. {model}, {seeds}."


def spread(figure: SeedStatistics) -> str:
    mean, deviation = float(f"{figure['mean']:.4g}"), float(f"{figure.get('sd', 0):.2g}")
    return f"{mean:,g} ± {deviation:,g}" if deviation else f"{mean:,g}"


def judgement(change: float, *figures: tuple[SeedStatistics, int]) -> str:
    """Of a `change` in loss. Each of the `figures` behind it comes with its number of seeds."""
    return NOISE if abs(change) <= (_noise(*figures) or 0) else "better" if change < 0 else "worse"


def _figures(run: Ablation) -> Mapping[str, SeedStatistics]:
    return _by_task(run["cleaned"]) if "cleaned" in run else run["metrics"]


def _by_task(scores: ProxyScores) -> dict[str, SeedStatistics]:
    return {**scores.get("tasks", {}), MEAN: scores["bits_per_byte"]}


def _noise(*figures: tuple[SeedStatistics, int]) -> float | None:
    if any(seeds < 2 for _, seeds in figures):
        return None
    return resolution(*((figure["sd"], seeds) for figure, seeds in figures))


def _noise_cell(noise: float | None) -> Cell:
    return Span("unknown", "faint") if noise is None else f"{noise:.2g}"


def _change(change: float, noise: float | None, is_loss: bool) -> Cell:
    text = f"{change:+.3g}".replace("-", "−") if change else "0"
    if noise is not None and abs(change) <= noise:
        return Span(f"{text} (noise)", "faint")
    verdict = "better" if change < 0 else "worse"
    return _coloured(f"{text} ({verdict})", verdict) if is_loss else text


def _coloured(text: str, verdict: str) -> Span:
    return Span(text, "up" if verdict == "better" else "down" if verdict == "worse" else "faint")


def search_tables(name: str, search: Mapping[str, Any]) -> tuple[Grid, Grid, Notes]:
    keys = ("natural", "current", "proposed", "most")
    shares: list[list[Cell]] = [[part, *(percent(own[key]) for key in keys)] for part, own in search["shares"].items()]
    caption = "Shares of the tokens. Most is what mix.max_epochs allows under this budget."
    predicted, measured = search["predicted_gain"], search["measured_gain"]
    figures = {**measured["tasks"], MEAN: (overall := measured["bits_per_byte"])}
    changes: list[list[Cell]] = [
        [task, _change(-gain, None, False), _change(-figures[task]["mean"], figures[task]["resolution"], True)]
        for task, gain in {**predicted["tasks"], MEAN: predicted["mean"]}.items()
    ]
    changes[-1][1] = f"{changes[-1][1]} ± {predicted['uncertainty']:.2g}"
    about = f"The change in bits per byte from the current mixture, measured with {counted(search['seeds'], 'seed')}."
    notes = [
        f"The fit ranks its {search['mixtures']} runs at Spearman {search['fit']['spearman']:.2f}, cross-validated.",
        f"To adopt the proposal, copy data/proxy/{name}/mix.yaml to conf/mix/{name}.yaml, and use -S mix={name}."
        if overall["mean"] > overall["resolution"]
        else "The proposal is not clearly better than the current mixture.",
    ]
    return (
        Grid(f"Mixture search {name}", caption, [search["by"].title(), *map(str.title, keys)], shares),
        Grid("Proposed mixture", about, ["Task", "Predicted", "Measured"], changes),
        Notes("Result", notes),
    )
