"""How well the mixture search's fit ranks the real runs that RegMix and Olmix published, beside RegMix's LightGBM."""

import lightgbm
import numpy as np
import polars as pl

from benchmarks.harness import DATA
from corpusmill.dataset.proxy.mixture_fit import Fit, spearman


def arrays(runs: pl.DataFrame, losses: str):
    return runs["weights"].struct.unnest().to_numpy(), runs[losses].struct.unnest()


def ours(mixtures, losses, unseen):
    return Fit.of(mixtures, losses[:, None]).predict(unseen)[:, 0]


def trees(mixtures, losses, unseen):
    settings = {"objective": "regression", "learning_rate": 0.01, "verbosity": -1, "num_threads": 1}
    return lightgbm.train(settings, lightgbm.Dataset(mixtures, losses), 1000).predict(unseen)


def regmix() -> None:
    runs = pl.read_ndjson(DATA / "mixing/regmix-runs.jsonl.gz", infer_schema_length=None)
    mixtures, losses = arrays(runs, "loss")
    small = (runs["split"] == "train").to_numpy()
    tests = {size: (runs["size"] == size).to_numpy() & ~small for size in ("1m", "60m", "1B")}
    targets = {"Pile-CC": losses["metric/the_pile_pile_cc_val_loss"], "mean of 13": losses.mean_horizontal()}
    for name, target in targets.items():
        target = target.to_numpy()
        for method in (ours, trees):
            found = method(mixtures[small], target[small], mixtures)
            ranks = ", ".join(f"{size} {spearman(found[own], target[own]):.3f}" for size, own in tests.items())
            print(f"RegMix, {name}, {method.__name__} on {small.sum()} runs: {ranks}")

        count = 3 * (mixtures.shape[1] + 1)  # as in a search
        draws = [np.random.default_rng(seed).choice(np.flatnonzero(small), count, replace=False) for seed in range(50)]
        fits = [Fit.of(mixtures[drawn], target[drawn, None]) for drawn in draws]
        ranks = [spearman(fit.predict(mixtures[tests["1B"]])[:, 0], target[tests["1B"]]) for fit in fits]
        covered = np.mean([coverage(fit, mixtures[tests["1m"]], target[tests["1m"]]) for fit in fits])
        print(f"  ours on {count} runs, 50 times: 1B {np.mean(ranks):.3f} ± {np.std(ranks):.3f}, covers {covered:.1%}")


def coverage(fit: Fit, mixtures, losses) -> float:
    """The share of pairs of unseen runs whose difference lies in its 95% interval."""
    errors = np.diff(losses - fit.predict(mixtures)[:, 0])
    return np.mean(np.abs(errors) <= list(map(fit.uncertainty, mixtures, mixtures[1:])))


def olmix() -> None:
    runs = pl.read_ndjson(DATA / "mixing/olmix-dclm-runs.jsonl.gz", infer_schema_length=None)
    mixtures, metrics = arrays(runs, "metrics")
    target, folds = metrics.mean_horizontal().to_numpy(), np.arange(len(runs)) % 10
    for method in (ours, trees):
        found = np.empty(len(runs))
        for own in (folds == fold for fold in range(10)):
            found[own] = method(mixtures[~own], target[~own], mixtures[own])
        print(f"Olmix, mean of {metrics.width} tasks, {method.__name__}, ten folds: {spearman(found, target):.3f}")


if __name__ == "__main__":
    regmix()
    olmix()
