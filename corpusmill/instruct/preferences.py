"""Chooses a set's preference pairs, and its good and bad examples, from the verdicts on its conversations.

Every answer is a conversation of its own. A bad one is dropped, so that it is no target of fine-tuning, and comes back
here as the other side of a good one.
"""

from typing import NamedTuple

import polars as pl

from corpusmill.core.tables.verdicts import KEPT

# These say only that an answer is bad. Any other fault, such as a user's rule, keeps it out of every file.
_ANSWER_FAULTS = ["rejected_answer", "labelled_bad", "empty_answer", "cut_off", "refusal", "broken_format"]
_ANSWER_FAULTS += ["unclosed_thought", "missing_input", "model_identity", "redacted_answer"]
_ANSWER_FAULTS += ["wrong_language", "undeclared_tool", "invalid_arguments"]
_MARGIN = 2  # points of the judges' mean, by which one of two kept answers must lead
_PAIR = ("row", "row_other", "split", "text_hash", "text_hash_other")

_REASON = pl.col("reason")
_IS_REJECTED = pl.col("faults").list.contains("rejected_answer")
_IS_LABELLED_BAD = pl.col("faults").list.contains("labelled_bad") & (pl.col("stage") == "filter")
_IS_JUDGED_BAD = (pl.col("stage") == "judge") & _REASON.str.starts_with("min_")


class Preferences(NamedTuple):
    pairs: pl.DataFrame  # `row` of the chosen answer, `other` of the rejected one, and `split`
    labels: pl.DataFrame  # `row`, `label` and `split`


def find_preferences(documents: pl.DataFrame, failed: pl.DataFrame, *excluded: pl.DataFrame) -> Preferences:
    """`documents` has TRAITS, the verdicts and `split`, and `failed` has every failed check of each `row`.

    A `row` of `excluded`, such as one that matches a benchmark, is in no file, whatever its reason is called.
    """
    is_assessed = pl.any_horizontal(pl.col("pair", "label", "score", "given_score").is_not_null(), _IS_JUDGED_BAD)
    if not documents.select(is_assessed.any()).item():  # as in most sets, which are then spared the copies below
        documents = documents.clear()
    drops = (failed.filter(~_REASON.is_in(_ANSWER_FAULTS)), *excluded)
    barred = pl.concat(part["row"].cast(pl.Int64) for part in drops).implode()
    names = ("row", "id", "source", "split", "stage", "reason", "duplicate_of", "pair", "label", "score", "given_score")
    answers = documents.filter(~pl.col("row").is_in(barred)).select(
        *names,
        "prompt_hash",
        "text_hash",
        is_rejected=_IS_REJECTED,
        is_bad=(~_IS_REJECTED & (_IS_LABELLED_BAD | _IS_JUDGED_BAD)).fill_null(False),
    )
    pairs = pl.concat([_given(answers), _made(answers)]).filter(pl.col("text_hash") != pl.col("text_hash_other"))
    pairs = pairs.unique(["text_hash", "text_hash_other"], keep="first", maintain_order=True)
    return Preferences(pairs.select("row", other="row_other", split="split"), _labels(answers, pairs))


def _given(answers: pl.DataFrame) -> pl.DataFrame:
    """Many sets repeat a chosen answer beside several rejected ones. Its copies are dropped, and their pairs stay."""
    originals = answers.filter(KEPT).select("split", original="id")
    chosen = answers.filter(pl.col("pair").is_not_null(), KEPT | ((pl.col("stage") == "dedup") & (_REASON == "exact")))
    chosen = chosen.drop("split").with_columns(original=pl.coalesce("duplicate_of", "id")).join(originals, "original")
    pairs = chosen.join(answers.filter("is_rejected"), ["pair", "prompt_hash"], suffix="_other")
    pairs = pairs.sort(~KEPT, "id", "id_other").unique(["original", "text_hash_other"], maintain_order=True)
    return pairs.select(_PAIR)


def _made(answers: pl.DataFrame) -> pl.DataFrame:
    """Among the answers to one prompt, the best meets the worst, the second best the second worst, and so on."""
    rivals = answers.filter(KEPT | pl.col("is_bad") | (_REASON == "outranked"))
    rivals = rivals.filter(pl.col("prompt_hash").is_duplicated()).sort("id").unique("text_hash", keep="first")
    merit = (KEPT, ~pl.col("is_bad"), "score", "given_score", "label", "id")
    place = pl.int_range(pl.len()).over("prompt_hash")
    best = rivals.filter(KEPT).sort(*merit, descending=True, nulls_last=True).with_columns(place=place)
    pairs = best.join(rivals.sort(*merit).with_columns(place=place), ["prompt_hash", "place"], suffix="_other")
    lead = pl.col("score") - pl.col("score_other")
    is_scored_higher = (pl.col("source") == pl.col("source_other")) & (
        pl.col("given_score") > pl.col("given_score_other")
    )
    is_better = pl.col("stage_other").is_not_null() | (lead >= _MARGIN) | (is_scored_higher & (lead.fill_null(0) >= 0))
    return pairs.filter(is_better).sort("id").select(_PAIR)


def _labels(answers: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """An answer that nobody assessed is neither good nor bad, and nor is one that wins one pair and loses another."""
    is_assessed = pl.col("label") | pl.col("score").is_not_null() | pl.col("row").is_in(pairs["row"].implode())
    good = answers.filter(KEPT, is_assessed)
    rejected = answers.filter("is_rejected").join(pairs.select("split", row="row_other"), "row", suffix="_pair")
    bad = answers.filter("is_bad").sort("id")
    # Selection takes the same share of the bad examples as it took of the others.
    kept, left_out = answers.filter(KEPT).height, answers.filter(stage="select").height
    bad = bad.head(-(-bad.height * kept // max(kept + left_out, 1)))
    parts = zip((good, rejected.with_columns(split="split_pair"), bad), (True, False, False), strict=True)
    labels = pl.concat(part.select("row", "id", "split", "text_hash", label=pl.lit(label)) for part, label in parts)
    labels = labels.filter(pl.col("label").n_unique().over("text_hash") == 1).sort("id")
    labels = labels.unique("text_hash", keep="first", maintain_order=True).select("row", "label", "split")
    return labels if labels["label"].n_unique() == 2 else labels.clear()
