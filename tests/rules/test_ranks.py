import math
import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.scoring.rules import ranks

VALUES = st.one_of(st.none(), st.integers(0, 5).map(float), st.floats(allow_nan=False))


def survey_of(*blocks):
    frames = [pl.DataFrame(rows, {"language": pl.String, "score": pl.Float64}, orient="row") for rows in blocks]
    return lambda function: [function(frame) for frame in frames]


@given(st.lists(st.lists(st.tuples(st.sampled_from(["en", "zh"]), VALUES), max_size=40), min_size=1, max_size=4))
def test_every_rank_equals_a_plain_sort(blocks):
    expected = {}
    for language, value in (row for block in blocks for row in block if row[1] is not None):
        expected[language] = sorted([*expected.get(language, []), value])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranks, "SPACING", 3)
        assert (
            ranks.values_at(survey_of(*blocks), pl.col("score"), pl.col("language"), lambda _, count: range(count))
            == expected
        )


def test_only_a_small_share_of_the_values_is_returned():
    rng, returned = random.Random(0), []
    blocks = [[("en", rng.random()) for _ in range(30_000)] for _ in range(3)]

    def survey(function):
        returned.extend(found := survey_of(*blocks)(function))
        return found

    [[median]] = ranks.values_at(survey, pl.col("score"), pl.col("language"), lambda _, count: [count // 2]).values()
    assert median == sorted(value for block in blocks for _, value in block)[45_000]
    assert sum(map(len, returned)) < 2000


def test_a_value_that_is_no_number_comes_last():
    found = ranks.values_at(
        survey_of([("en", math.nan), ("en", 1.0)]), pl.col("score"), pl.col("language"), lambda *_: [0, 1]
    )
    assert str(found) == "{'en': [1.0, nan]}"
