"""Rebuilds corpusmill/instruct/prompt_model.npz, and prints its agreement with labels that it did not learn from.

    python -m scripts.prompt_model DATA_FOLDER WORK_FOLDER

It needs torch and transformers for the vectors of words, and takes about a CPU minute.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy import optimize, special

from corpusmill.instruct.labels import DIFFICULTIES, TASKS
from corpusmill.instruct.prompt_model import MODEL_FILE, OF_DIFFICULTY, OF_TASK, SLOTS, inputs_of, labels_of
from corpusmill.scoring.pages.features import LAYOUT, PAIR
from corpusmill.scoring.pages.linear import Linear
from corpusmill.scoring.pages.model import Network, forward, load_model
from scripts.page_models.layers import Head, Problem, fit_layer, one_hot, vectorise
from scripts.page_models.word_vectors import word_vectors
from scripts.prompt_model.examples import FOLDS, all_examples

_LAYOUT_WEIGHT, _PENALTY = 0.25, 3.0


def problem_of(examples, work):
    everything = np.ones(len(examples), bool)
    vocabulary, matrix = vectorise(examples["text"], everything, load_model().layers.simplified, (1, 2, 2), SLOTS)
    is_pair_of_words = (pl.col("kind") == PAIR) & ~pl.col("spelling").str.contains(r"^\p{Han}{2}$")
    spellings = vocabulary.select(pl.when(~is_pair_of_words).then("spelling").fill_null("")).to_series()
    heads = [
        Head(OF_TASK, one_hot(examples["task"], TASKS), 0.7, (1, 0.8, 0.7), -1, 0.3),
        Head(OF_DIFFICULTY, one_hot(examples["difficulty"], DIFFICULTIES), 1.5, (1, 0.7, 0.4), -0.5, 0.3),
    ]
    return Problem(vocabulary, matrix, word_vectors(spellings, work), heads)


def fit_softmax(inputs, targets):
    """Weights and biases. A rare class counts for more than its share, or `hard` would hardly ever be said."""
    means, scales = inputs.mean(axis=0), 1 / (inputs.std(axis=0) + 0.02)
    scales[: len(LAYOUT)] *= _LAYOUT_WEIGHT
    scaled = np.column_stack([(inputs - means) * scales, np.full(len(inputs), 10)])
    emphasis = targets @ (targets.mean(axis=0) * targets.shape[1]) ** -0.3

    def loss(flat):
        weights = flat.reshape(-1, targets.shape[1])
        logs = special.log_softmax(scaled @ weights, axis=1)
        slope = scaled.T @ (emphasis[:, None] * (np.exp(logs) - targets)) + 2 * _PENALTY * weights
        return _PENALTY * (weights**2).sum() - emphasis @ (targets * logs).sum(axis=1), slope.ravel()

    start = np.zeros(scaled.shape[1] * targets.shape[1])
    fitted = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x
    fitted = fitted.reshape(-1, targets.shape[1])
    weights = fitted[:-1] * scales[:, None]
    return weights, 10 * fitted[-1] - means @ weights


def fit_network(inputs, problem, rows):
    """It has only the linear path: there are too few labels for hidden units."""
    weights, biases = zip(*(fit_softmax(inputs[rows], head.targets[rows]) for head in problem.heads), strict=True)
    first = np.ascontiguousarray(np.hstack(weights), np.float32)
    return Network(first, np.hstack(biases).astype(np.float32), first[:0])


def main(data, work):
    examples = all_examples(data)
    problem, teaches = problem_of(examples, work), (examples["set"] != "mt-bench").to_numpy()
    folds, languages = examples["fold"].to_numpy(), np.zeros(len(examples))
    parts = [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
    order = np.argsort(np.concatenate(parts))

    layers = (fit_layer(problem, teaches & (folds != fold), languages) for fold in range(FOLDS))
    held_out = (
        inputs_of(examples["text"][part], Linear.of(*layer, SLOTS)) for part, layer in zip(parts, layers, strict=True)
    )
    inputs = np.vstack(list(held_out))[order]
    networks = (fit_network(inputs, problem, teaches & (folds != fold)) for fold in range(FOLDS))
    outputs = np.vstack([forward(network, inputs[part]) for part, network in zip(parts, networks, strict=True)])
    report(examples, labels_of(outputs[order]))

    layer = dict(zip(("terms", "rows", "scales"), fit_layer(problem, teaches, languages), strict=True))
    np.savez_compressed(MODEL_FILE, **layer, **fit_network(inputs, problem, teaches)._asdict())


def report(examples, predicted):
    both = examples.hstack(predicted.select(pl.all().name.prefix("predicted_")))
    figures = {"prompts": pl.len()}
    for label in predicted.columns:
        figures[label] = (pl.col(label) == pl.col(f"predicted_{label}")).mean().round(3)
        figures[f"commonest_{label}"] = (pl.col(label).unique_counts().max() / pl.len()).round(3)
    public = both.filter(~pl.col("set").is_in(["written", "gsm8k", "mbpp"]))
    print(pl.concat([both, public.with_columns(set=pl.lit("all labelled"))]).group_by("set").agg(**figures).sort("set"))
    print(public.group_by("difficulty", "predicted_difficulty").len().sort(pl.all()))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
