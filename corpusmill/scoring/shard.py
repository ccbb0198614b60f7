"""Scores each document by the model of its language, and joins the scores of all models."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from corpusmill.config.pretrained import Classifier, FastText, Harm, Perplexity
from corpusmill.core.blocks import AlignedBlock, sums
from corpusmill.core.shards import Shard
from corpusmill.core.tables.scores import SCORES
from corpusmill.core.text.columns import FileLookup
from corpusmill.scoring.pretrained import PretrainedClassifier, PretrainedKenLM
from corpusmill.scoring.rules.ranks import Survey

Scorer = Callable[[pl.Series], pl.Series]
ANY_LANGUAGE = "*"


@dataclass(frozen=True)
class TrainedClassifier:
    weights: Shard
    language: str

    def __call__(self, texts: pl.Series) -> pl.Series:
        from corpusmill.scoring.classifier import load_classifier, score_quality

        return score_quality(texts, load_classifier(self.weights), self.language)


@dataclass(frozen=True)
class TrainedNgrams:
    ngrams: Shard

    def __call__(self, texts: pl.Series) -> pl.Series:
        from corpusmill.scoring.perplexity import score_perplexity

        return score_perplexity(texts, self.ngrams)


@dataclass(frozen=True)
class TrainedLikeness:
    weights: Shard

    def __call__(self, texts: pl.Series) -> pl.Series:
        from corpusmill.scoring.likeness import load_likeness, score_likeness

        return score_likeness(texts, load_likeness(self.weights))


def pretrained_scorers(
    classifier: Classifier, perplexity: Perplexity, harm: Harm, files: FileLookup
) -> dict[str, dict[str, Scorer]]:
    """For each column of SCORES, the model of each language, of those that need no training.

    The `score` stage and `corpusmill.score` both start here. The built-in page models always run, and are not listed.
    """

    def fasttext(key: str, settings: FastText) -> dict[str, Scorer]:
        if not settings.model:
            return {}
        return dict.fromkeys(settings.languages or [ANY_LANGUAGE], PretrainedClassifier.of(key, settings, files))

    return {
        "quality": fasttext("classifier", classifier),
        "perplexity": {
            language: PretrainedKenLM.of(f"perplexity.models.{language}", settings, files)
            for language, settings in perplexity.models.items()
        },
        "nsfw": fasttext("harm.nsfw", harm.nsfw),
        "toxic": fasttext("harm.toxic", harm.toxic),
    }


def score_shard(texts: pl.DataFrame, languages: pl.DataFrame, column: str, scorers: dict[str, Scorer]) -> pl.DataFrame:
    """Null where there is no text, or no model for the language."""
    scores = pl.Series(column, dtype=pl.Float64).extend_constant(None, len(texts))
    documents = texts.hstack(languages).with_row_index("row").filter(pl.col("text") != "")
    for (language,), part in documents.partition_by("language", as_dict=True).items():
        if scorer := scorers.get(language) or scorers.get(ANY_LANGUAGE):
            scores.scatter(part["row"], scorer(part["text"]))
    return scores.to_frame()


def copy_urls(urls: pl.DataFrame) -> pl.DataFrame:
    """PAGE_URLS. It is rechunked, so that its bytes do not depend on where the catalog's blocks end."""
    return urls.rechunk()


def join_scores(block: AlignedBlock) -> pl.DataFrame:
    """One block of SCORES. A column that no model scored is null."""
    return pl.concat([SCORES.empty(), block.read()], how="diagonal").select(list(SCORES.columns))


_WITHOUT_A_SCORE = {"likeness": "are ranked by quality", "quality": "pass its rules, and a budget takes them at random"}


def describe_unscored(survey: Survey, models: dict[str, dict[str, Scorer]]) -> Iterator[str]:
    """A rule passes what has no score, which the user should know."""
    counts = sums("count")(pl.concat(list[pl.DataFrame](survey(_count_languages)))).sort(-pl.col("count"), "language")
    for column, scorers in models.items():
        left_out = counts.filter(~pl.col("language").is_in(list(scorers)))
        if ANY_LANGUAGE not in scorers and left_out.height:
            listed = ", ".join(f"{language} {count:,}" for language, count in left_out.head(5).iter_rows())
            records = f"{left_out['count'].sum():,} records ({listed})"
            outcome = _WITHOUT_A_SCORE.get(column, "pass its rules")
            yield f"{column} has no model for the language of {records}, so they {outcome}."


def _count_languages(block: pl.DataFrame) -> pl.DataFrame:
    return block.group_by("language").agg(count=pl.len().cast(pl.Int64))
