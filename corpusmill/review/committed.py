"""The files in reports/ that let `diff` compare two builds from git alone. They hold no document's text or URL.

Each is declared as a metric, so that DVC's run cache restores it. Those in review/ are JSON lists, which DVC's tables
of metrics leave out.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NotRequired, TypedDict

import orjson
import polars as pl

from corpusmill.core.metadata import Cutoff, FileLimits, FileSummary, Parameters, StagePlan

SUMMARY = "summary.json"
RETENTION = "retention.json"
RETENTION_PAGE = "retention.md"
MIXTURE = "mixture.json"
BUILD = "review/build.json"
DATASET = "review/dataset.json"
SAMPLE = "review/sample.json"
FUNNEL_PLOT = "review/funnel.json"
SIGNALS_PLOT = "review/signals.json"

SAMPLE_COLUMNS = ("id", "source", "text_hash", "stage", "reason", "duplicate_of")
_SAMPLE_SIZE = 1000
_MIN_PER_SOURCE = 50


class Summary(TypedDict):
    """SUMMARY: the first columns of `dvc exp show`."""

    documents: int
    tokens: int
    retention: float
    duplicate_rate: NotRequired[float]  # an instruction set has none


class Provenance(TypedDict):
    parameters: Parameters
    files: dict[str, FileSummary]  # by the parameter that names them
    code: dict[str, str]  # the hash of each stage's code


class BuildRecord(Provenance):
    """BUILD: what the stages up to `retention` were run with."""

    retention: str  # the digest of that stage's manifest
    trained: dict[str, str]  # the hash of each trained model
    cutoffs: list[Cutoff]
    file_limits: FileLimits
    groups: dict[str, int]  # readable documents, by "SOURCE LANGUAGE"
    kept_with_hits: int


class SeedStatistics(TypedDict):
    mean: float
    sd: NotRequired[float]  # a user's trainer may run with one seed


class ProxyScores(TypedDict):
    bits_per_byte: SeedStatistics  # the mean of the tasks
    tasks: NotRequired[dict[str, SeedStatistics]]  # 0.2.0 had none


class Ablation(TypedDict):
    """What reports read of a proxy run. `raw` and `difference` are there if it also trained on uncleaned text.

    A user's own trainer has only `metrics`, `setup` and `seeds`.
    """

    cleaned: NotRequired[ProxyScores]
    raw: NotRequired[ProxyScores]
    difference: NotRequired[ProxyScores]
    metrics: NotRequired[dict[str, SeedStatistics]]
    setup: str  # scores can be compared only where this hash is the same
    seeds: int
    parameters: NotRequired[int]
    tokens: NotRequired[int]


class DatasetRecord(TypedDict):
    """DATASET: what the token files were made with."""

    retention: str  # as in the BuildRecord that they were made from
    inputs: dict[str, str]
    parameters: Parameters
    code: dict[str, str]
    collisions: int
    ablations: NotRequired[dict[str, Ablation]]


def provenance(plans: Mapping[str, StagePlan]) -> Provenance:
    """Combine the parameters, files and code of several stages."""
    parameters: dict[str, Any] = {}
    for key, value in (item for plan in plans.values() for item in plan["parameters"].items()):
        section, _, name = key.partition(".")
        parameters[section] = {**parameters.get(section, {}), name: value} if name else value
    return {
        "parameters": parameters,
        "files": {key: summary for plan in plans.values() for key, summary in plan["files"].items()},
        "code": {stage.partition("@")[0]: plan["code"] for stage, plan in plans.items()},
    }


def lowest_ids(ledger: pl.DataFrame) -> pl.DataFrame:
    """The records of each source with the lowest ids. An id is a hash, so two builds choose the same ones."""
    parts = ledger.partition_by("source") or [ledger]
    return pl.concat(part.bottom_k(max(_SAMPLE_SIZE // len(parts), _MIN_PER_SOURCE), by="id") for part in parts)


def sample(ledger: pl.DataFrame) -> list[tuple[object, ...]]:
    chosen = lowest_ids(ledger.select(SAMPLE_COLUMNS)).sort("source", "id")
    return chosen.with_columns(pl.col("text_hash") % 2**32).rows()


def in_order(metrics: Summary) -> bytes:
    """JSON with unsorted keys, since DVC's columns follow their order."""
    return orjson.dumps(metrics, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def one_to_a_line(rows: Iterable[object]) -> bytes:
    """A JSON list whose changes git shows row by row."""
    return b"[\n" + b",\n".join(map(orjson.dumps, rows)) + b"\n]\n"
