"""How far the judges can be trusted: their biases, and their agreement with each other and with people."""

from itertools import combinations
from math import erfc, sqrt
from typing import Any, TypedDict

import polars as pl

from corpusmill.core.tables.conversations import CRITERIA, RATED

SCORE = pl.sum_horizontal(CRITERIA, ignore_nulls=False) / len(CRITERIA)
# A pair has a winner only if it wins in both orders.
OUTCOME = pl.when(pl.col("shown_first") == pl.col("shown_second")).then("shown_first").otherwise(0)

_CHANCE = 0.01  # the p-value below which a preference is reported as a bias
_LEAN = 0.6  # the minimum share of votes for a bias
_CORRELATION = 0.5


class PositionBias(TypedDict):
    first_wins: float | None
    changes_with_order: float | None
    biased: bool


class LengthBias(TypedDict):
    correlation: float | None
    longer_wins: float | None
    padded_wins: float | None
    biased: bool


class JudgeReport(TypedDict):
    scored: int
    unusable: dict[str, int]  # replies, by fault
    mean: dict[str, float | None]  # by criterion
    pairs: int
    unusable_pairs: int
    position: PositionBias
    length: LengthBias


class Agreement(TypedDict):
    correlation: float | None
    within_one_point: float | None


class JudgeAgreement(Agreement):
    scored_by_both: int
    same_winner: float | None


class RatingAgreement(Agreement):
    mean: float | None
    also_judged: int


class JudgesReport(TypedDict):
    judges: dict[str, JudgeReport]
    agreement: dict[str, JudgeAgreement]


class RatingsReport(TypedDict, total=False):
    """Empty if the set has no human ratings."""

    conversations: int
    out_of_date: int
    criteria: dict[str, RatingAgreement]


def assess_judges(judgements: pl.DataFrame, comparisons: pl.DataFrame, sizes: pl.Series) -> JudgesReport:
    """`sizes` is the length of each conversation's answers."""
    scored = judgements.with_columns(score=SCORE, size=sizes.gather(judgements["row"]))
    gap = sizes.gather(comparisons["row"]) - sizes.gather(comparisons["other"])
    # 1 where `row` is the longer. In a probe, the other is.
    compared = comparisons.with_columns(longer=pl.when(pl.col("row") == pl.col("other")).then(-1).otherwise(gap.sign()))
    names = scored["judge"].unique().sort().to_list()
    return {
        "judges": {name: _one_judge(scored.filter(judge=name), compared.filter(judge=name)) for name in names},
        "agreement": {
            f"{one} and {other}": _two_judges(scored, compared, one, other) for one, other in combinations(names, 2)
        },
    }


def _one_judge(scored: pl.DataFrame, compared: pl.DataFrame) -> JudgeReport:
    usable, both = scored.drop_nulls("score"), compared.drop_nulls()
    for_first = pl.concat([both["shown_first"], -both["shown_second"]])
    probes = both.filter(pl.col("row") == pl.col("other"))
    for_padded = -pl.concat([probes["shown_first"], probes["shown_second"]])
    for_longer = both.filter(pl.col("row") != pl.col("other")).select(OUTCOME * pl.col("longer")).to_series()
    length = correlation(usable["score"], usable["size"])
    is_correlated = (
        length is not None and abs(length) >= _CORRELATION and _is_unlikely(length * sqrt(usable.height - 1))
    )
    return {
        "scored": usable.height,
        "unusable": dict(scored.drop_nulls("fault").group_by("fault").len().sort("fault").iter_rows()),
        "mean": {name: _ratio(usable[name].sum(), usable.height) for name in CRITERIA},
        "pairs": both.height,
        "unusable_pairs": compared.height - both.height,
        "position": {
            "first_wins": _share(for_first),
            "changes_with_order": _ratio((both["shown_first"] != both["shown_second"]).sum(), both.height),
            "biased": _leans(for_first) or _leans(-for_first),
        },
        "length": {
            "correlation": length,
            "longer_wins": _share(for_longer),
            "padded_wins": _ratio((for_padded > 0).sum(), len(for_padded)),
            # Which came first cannot decide a probe that is won in both orders.
            "biased": is_correlated or _leans(-probes.select(OUTCOME).to_series()),
        },
    }


def _two_judges(scored: pl.DataFrame, compared: pl.DataFrame, one: str, other: str) -> JudgeAgreement:
    scores = scored.filter(judge=one).join(scored.filter(judge=other), on="row").drop_nulls(["score", "score_right"])
    outcomes = compared.drop_nulls().with_columns(outcome=OUTCOME)
    pairs = outcomes.filter(judge=one).join(outcomes.filter(judge=other), on=["row", "other"])
    return {
        "scored_by_both": scores.height,
        "correlation": correlation(scores["score"], scores["score_right"]),
        "within_one_point": _ratio(((scores["score"] - scores["score_right"]).abs() <= 1).sum(), scores.height),
        "same_winner": _ratio((pairs["outcome"] == pairs["outcome_right"]).sum(), pairs.height),
    }


def assess_ratings(ratings: pl.DataFrame, out_of_date: int, judgements: pl.DataFrame) -> RatingsReport:
    """People's means against the judges' means, which are rescaled from 1-10 to 1-5."""
    judged = judgements.group_by("row").agg(pl.mean(*CRITERIA)).with_columns(overall=SCORE)
    rated = ratings.with_columns(overall=pl.mean_horizontal("overall", pl.mean_horizontal(RATED)))
    figures: dict[str, RatingAgreement] = {}
    for name, own in zip((*RATED, "overall"), (*CRITERIA, "overall"), strict=True):
        both = (
            rated.select("row", people=name).join(judged.select("row", judges=own), on="row").drop_nulls().sort("row")
        )
        gap = (both["people"] - (1 + (both["judges"] - 1) * 4 / 9)).abs()
        figures[name] = {
            "mean": _ratio(rated[name].sum(), rated[name].count()),
            "also_judged": both.height,
            "correlation": correlation(both["people"], both["judges"]),
            "within_one_point": _ratio((gap <= 1).sum(), both.height),
        }
    return {"conversations": ratings.height, "out_of_date": out_of_date, "criteria": figures}


def correlation(one: pl.Series, other: pl.Series) -> float | None:
    """Spearman's rank correlation. None where either side does not vary."""
    if len(one) < 3 or one.n_unique() < 2 or other.n_unique() < 2:
        return None
    return round(float(pl.select(pl.corr(pl.lit(one), pl.lit(other), method="spearman")).item()), 4)


def _ratio(part: Any, whole: int) -> float | None:
    return round(float(part) / whole, 4) if whole else None


def _share(votes: pl.Series) -> float | None:
    """Ties are not counted."""
    return _ratio((votes > 0).sum(), int((votes != 0).sum()))


def _leans(votes: pl.Series) -> bool:
    """A sign test."""
    return (_share(votes) or 0) >= _LEAN and _is_unlikely(float(votes.sum()) / sqrt((votes != 0).sum()))


def _is_unlikely(deviations: float) -> bool:
    return erfc(abs(deviations) / sqrt(2)) < _CHANCE
