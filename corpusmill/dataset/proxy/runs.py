"""One seed's training, as a task. The rows arrive as files, so a run on the same text is never made twice."""

import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from corpusmill.config.proxy import Proxy, Training
from corpusmill.core import fingerprint
from corpusmill.core.executor import Executor
from corpusmill.core.shards import HashedFile, Shard, Shards
from corpusmill.core.tables.contract import Table
from corpusmill.core.tables.tokens import CURVES
from corpusmill.dataset.proxy.model import GPT
from corpusmill.dataset.proxy.tasks import scoring_rows
from corpusmill.dataset.proxy.training import Learner, train_weights
from corpusmill.dataset.proxy.vocabulary import Tokens
from corpusmill.dataset.proxy.weights import DomainWeights


def choose_device(gpu: bool) -> str:
    return "cuda" if gpu and torch.cuda.is_available() else "cpu"


def describe_model(settings: Training, device: str) -> dict[str, object]:
    parameters = sum(part.numel() for part in GPT(settings.layers, settings.width, settings.length).parameters())
    return {"device": device, "parameters": parameters, "tokens": settings.steps * settings.rows * settings.length}


def train_all(
    executor: Executor,
    function: Callable[..., Any],
    runs: Sequence[tuple[object, ...]],
    into: list[Table],
    proxy: Proxy,
    device: str,
    **more: object,
) -> list[Shards]:
    """On a CPU each worker trains a model. A GPU takes one at a time, so that they need not share its memory."""
    groups = [runs] if device == "cpu" else [[one] for one in runs]
    more |= {"settings": proxy.training, "device": device}
    made = [executor.starmap(function, group, into, more) for group in groups]
    return [Shards(table.name, [shard for part in made for shard in part[place]]) for place, table in enumerate(into)]


def train_side(
    seed: int, side: str, rows: HashedFile, *, tasks: Shard, settings: Training, device: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Train one model of an ablation. Returns its CURVES and TASK_SCORES."""
    learner = Learner(settings, seed, device)
    curve = learner.train(_load(rows))
    found = {
        name: learner.bits(*scoring_rows(task, settings.length)) / task["answer"].str.len_bytes().sum()
        for (name,), task in tasks.read().group_by("task", maintain_order=True)
    }
    scores = pl.DataFrame({"seed": seed, "side": side, "task": list(found), "bits_per_byte": list(found.values())})
    scores = scores.cast({"seed": pl.Int64})
    return _curves(seed, pl.DataFrame({side: curve})), scores


def learn_weights(
    seed: int,
    natural: HashedFile,
    interleaved: HashedFile,
    *,
    domains: list[str],
    token_ratios: list[float],
    step_size: float,
    smoothing: float,
    settings: Training,
    device: str,
) -> pl.DataFrame:
    """Learn DoReMi's weights, as CURVES. The reference model learns from the `natural` mixture."""
    reference, weights = Learner(settings, seed, device), DomainWeights(len(domains), step_size, smoothing)
    reference.train(_load(natural))
    train_weights(Learner(settings, seed, device), reference, _load(interleaved), weights, token_ratios)
    return _curves(seed, pl.DataFrame(np.array(weights.history), domains, orient="row"))


def save_rows(folder: Path, rows: Tokens) -> HashedFile:
    np.save(path := folder / f"{uuid.uuid4().hex}.npy", rows)
    return HashedFile("rows", rows.nbytes, fingerprint.of_file(path), path)


def _load(rows: HashedFile) -> Tokens:
    return np.asarray(np.load(rows.path, mmap_mode="r"))


def _curves(seed: int, series: pl.DataFrame) -> pl.DataFrame:
    steps = range(1, series.height + 1)
    return pl.concat(
        pl.DataFrame({"seed": seed, "series": values.name, "step": steps, "value": values}, CURVES.schema)
        for values in series
    )
