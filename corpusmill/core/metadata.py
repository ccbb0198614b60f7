"""The small results that stages publish in their manifests, beside their tables. These are the keys on disk."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

Parameters = Mapping[str, Any]  # params.yaml as JSON. It is not parsed, since another release may have written it.
FileLimits = dict[str, dict[str, float | None]]  # by language, then by rule


class FileSummary(TypedDict):
    """The files that one parameter names."""

    files: int
    bytes: int
    digest: str
    programs: NotRequired[str]  # a hash of the external programs that read them


class StagePlan(TypedDict):
    """What a stage was run with."""

    code: str
    files: dict[str, FileSummary]  # by the parameter that names them
    parameters: Parameters
    first_pass: NotRequired[str]  # for a prompt over documents, a hash of the plans that lead to those


class ExtractMetadata(FileSummary):
    records: int
    takedowns: NotRequired[str]  # a hash of the list, if there is one


class CleanMetadata(TypedDict):
    sources: dict[str, ExtractMetadata]


class MeasureMetadata(TypedDict):
    file_limits: FileLimits


class TokenizeMetadata(TypedDict):
    dtype: str
    vocabulary: int
    start_tokens: list[int]
    end_token: int
    files: dict[str, str]  # their hashes


class BenchmarkCounts(TypedDict):
    items: int
    too_short: int
    items_found: int
    documents: int


class OverlapMetadata(TypedDict):
    benchmarks: dict[str, BenchmarkCounts]


ModelMetrics = dict[str, dict[str, dict[str, float]]]  # by model, language and metric


class TrainMetadata(TypedDict):
    languages: dict[str, list[str]]  # for each table of models, the language of each shard
    metrics: ModelMetrics


class Cutoff(TypedDict):
    """The value that a percentile or share came to in one language."""

    rule: str
    key: str  # the parameter that set it
    language: str
    setting: float
    cutoff: float


class RulesMetadata(TypedDict):
    """Of `filter` and `screen`."""

    cutoffs: NotRequired[list[Cutoff]]


class CurvePoint(TypedDict):
    similarity: float
    compared: float
    removed: float


class SourceOverlap(TypedDict):
    """The documents of `source` that were dropped as copies of one in `kept_source`, by reason."""

    source: str
    kept_source: str
    url: int
    exact: int
    near: int


class DedupMetadata(TypedDict):
    threshold: float | None
    check: str
    bands: int
    rows: int
    curve: list[CurvePoint]
    overlap: list[SourceOverlap]


class RewriteMetadata(TypedDict):
    documents: int
    spans: int


class Sums(TypedDict):
    documents: int
    bytes: int
    tokens: int


Drops = dict[str, dict[str, Sums]]  # by stage, then by rule


class Balance(TypedDict):
    read: Sums
    kept: Sums
    dropped: Sums
    retention: float  # the share of documents kept


class SourceBalance(Balance):
    rules: Drops


class StageBalance(TypedDict):
    dropped: Sums
    left: Sums


class Funnel(TypedDict):
    """Holds no lists, because DVC's metrics drop them."""

    total: Balance
    stages: dict[str, StageBalance]
    sources: dict[str, SourceBalance]
    languages: dict[str, Balance]
    rules: Drops


class FailureCounts(TypedDict):
    fail: int  # documents that fail the rule
    only: int  # those that fail no other


class Retention(Funnel):
    """reports/retention.json."""

    failures: dict[str, FailureCounts]
    redactions: dict[str, int]
    topics: NotRequired[dict[str, Balance]]  # older builds lack this and the next
    formats: NotRequired[dict[str, Balance]]
    models: NotRequired[ModelMetrics]


class RetentionMetadata(TypedDict):
    inputs: dict[str, str]  # the digest of each upstream stage's manifest
    retention: Retention


class AuditMetadata(TypedDict):
    documents: int
    collisions: int
    duplicates: int
    benchmarks: list[str]


class Selection(TypedDict):
    """What ranking did. The means are over scored tokens: those of the phase, and all that it could have had."""

    used: float  # the share of the available tokens that the phase uses at least once
    mean_score: float
    mean_score_of_all: float


class Share(TypedDict):
    """A domain's or language's part of a phase. The validation phase has no plan and no epochs."""

    documents: int
    tokens: int
    share: float
    planned_tokens: NotRequired[int]
    planned_share: NotRequired[float]
    epochs: NotRequired[float]
    selection: NotRequired[Selection]


class Phase(TypedDict):
    documents: int
    tokens: int
    domains: dict[str, Share]
    languages: NotRequired[dict[str, Share]]
    columns: NotRequired[dict[str, dict[str, Share]]]  # those of `mix.weights_by`
    ranked_by: NotRequired[str]
    files: NotRequired[list[Mapping[str, object]]]  # only in the dataset's manifest


class MixMetadata(TypedDict):
    phases: dict[str, Phase]
    most_uses: dict[str, int]  # of any one document, by phase
