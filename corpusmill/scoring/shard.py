"""Scores one shard, each document by the model of its language."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from corpusmill.build.shards import Shard

Scorer = Callable[[pl.Series], pl.Series]
ANY_LANGUAGE = "*"


@dataclass(frozen=True)
class TrainedClassifier:
    weights: Shard

    def __call__(self, texts: pl.Series) -> pl.Series:
        from corpusmill.scoring.classifier import score_quality  # with nothing to score, Numba need not load

        return score_quality(texts, self.weights)


@dataclass(frozen=True)
class TrainedNgrams:
    ngrams: Shard

    def __call__(self, texts: pl.Series) -> pl.Series:
        from corpusmill.scoring.perplexity import score_perplexity

        return score_perplexity(texts, self.ngrams)


def score_shard(texts: pl.DataFrame, languages: pl.DataFrame, scorers: dict[str, Scorer]) -> pl.DataFrame:
    """Null where there is no text, or no model for the language."""
    scores = pl.Series("score", dtype=pl.Float64).extend_constant(None, len(texts))
    documents = texts.hstack(languages).with_row_index("row").filter(pl.col("text") != "")
    for (language,), part in documents.partition_by("language", as_dict=True).items():
        if scorer := scorers.get(language) or scorers.get(ANY_LANGUAGE):
            scores.scatter(part["row"], scorer(part["text"]))
    return scores.to_frame()


def perplexity_buckets(perplexities: pl.Series, languages: pl.Series) -> pl.Series:
    """CCNet's parts of each language, which end at its 30th and 60th percentiles."""
    perplexity = pl.col("perplexity")
    percent_below = ((perplexity.rank("min") - 1).cast(pl.Int64) * 100 // perplexity.count()).over("language")
    bucket = pl.when(percent_below < 30).then(pl.lit("head")).when(percent_below < 60).then(pl.lit("middle"))
    frame = pl.DataFrame({"perplexity": perplexities, "language": languages})
    return frame.select(perplexity_bucket=bucket.when(percent_below >= 60).then(pl.lit("tail"))).to_series()


def describe_unscored(key: str, languages: pl.Series, scorers: dict[str, Scorer]) -> str | None:
    """A rule passes what has no score, which the user should know."""
    left_out = languages.filter(~languages.is_in(list(scorers)))
    if ANY_LANGUAGE in scorers or left_out.is_empty():
        return None
    counts = left_out.value_counts().sort("count", "language", descending=[True, False]).head(5)
    listed = ", ".join(f"{language} {count:,}" for language, count in counts.iter_rows())
    return f"{key} has no model for the language of {len(left_out):,} records ({listed}), so they pass its rules."
