import json
import subprocess
import sys

import polars as pl
import pytest

from corpusmill.config.filter import Filter
from corpusmill.config.sources import Source
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.verdicts import FAILURES, VERDICTS
from corpusmill.pipeline.validation import checked
from corpusmill.scoring.rules.decide import decide
from corpusmill.scoring.rules.policy import Policy
from tests.rules.judging import configured

SOURCES = {
    "web": Source(path="w"),
    "wiki": Source(path="k", profile="prose"),
    "git": Source(path="g", profile="code", licence="mit"),
    "old": Source(path="o", reference=True),
}
OFF = dict.fromkeys(Filter().rules)


def decided(settings, **columns):
    common = {"source": pl.lit("web"), "language": pl.lit("en"), "error": pl.lit(None, pl.String), "bytes": 1}
    frame = pl.DataFrame(columns).with_columns(**{k: v for k, v in common.items() if k not in columns})
    decision = decide(frame, Policy(Filter(**OFF | settings), SOURCES))
    checked(VERDICTS, decision.verdicts, "test")
    checked(FAILURES, decision.failures, "test")
    return decision


def kept(settings, **columns):
    return decided(settings, **columns).verdicts["reason"].is_null().to_list()


def test_the_verdict_is_the_first_failure_and_all_failures_are_listed():
    decision = decided(
        {"alpha_ratio": 0.7, "min_words": 5},
        alpha_ratio=pl.Series([0.7, 0.3, None, 0.0], dtype=pl.Float32),
        words=[5, 4, 9, 0],
        error=[None, None, None, "invalid_json"],
    )
    assert decision.verdicts.drop("duplicate_of").rows() == [
        (None, None, None, None),
        ("filter", "min_words", 4, 5),
        (None, None, None, None),
        ("extract", "invalid_json", None, None),
    ]
    assert decision.failures.rows() == [(1, "min_words", 4, 5), (1, "alpha_ratio", 0.3, 0.7)]


def test_a_source_wins_over_a_language_over_a_profile_over_the_global_limit():
    settings = Filter(
        min_characters=1,
        by_profile={"prose": {"min_characters": 2, "min_words": 7}},
        by_language={"zho": {"min_characters": 3}, "de": {"min_characters": None}},
        by_source={"git": {"min_words": 4}, "web": {}},
    )
    policy = Policy(settings, SOURCES)
    pairs = [("en", "web"), ("en", "wiki"), ("zh", "wiki"), ("de", "web"), ("zh", "git")]
    assert [policy.limits(*pair).get("min_characters") for pair in pairs] == [1, 2, 3, None, None]
    assert [policy.limits(*pair)["min_words"] for pair in pairs] == [20, 7, 7, 20, 4]
    policy = Policy(settings.model_copy(update={"by_source": {"wiki": {"min_characters": 5}}}), SOURCES)
    assert policy.origins("zh", "wiki")["min_characters"] == (5, "filter.by_source.wiki.min_characters")


def test_fineweb2s_limits_replace_only_rules_that_are_on():
    policy = Policy(configured({"filter.max_top_3_gram": None}, recipe="fineweb2").filter, SOURCES)
    assert [policy.limits(code, "web")["max_top_2_gram"] for code in ("zh", "de", "en")] == [0.256, 0.169, 0.2]
    assert "max_top_3_gram" not in policy.limits("zh", "web")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            {"filter.by_language.zh.alpha_ration": 0.5},
            "by_language.zh.alpha_ration is not a rule. Did you mean 'alpha_ratio'",
        ),
        ({"filter.by_profile.prose.alpha_ratio": 70}, "by_profile.prose.alpha_ratio is 70"),
        ({"filter.by_source.nowhere.min_words": 1}, "by_source.nowhere: there is no such source"),
        ({"filter.languages": ["english"]}, "should be a language code"),
        ({"filter.languages": ["zh-TW"]}, "no region or script"),
        ({"filter.custom.shouting": 1}, "should be min_shouting or max_shouting"),
        ({"filter.custom.max_shouting": 1}, "`signals.custom` has no 'shouting'"),
    ],
)
def test_a_limit_that_would_do_nothing_is_refused(values, message):
    with pytest.raises(BuildError, match=message):
        configured(values)


def test_percentiles_are_taken_per_language_before_other_rules():
    scores = [*range(1, 11), *range(101, 111), None]
    columns = {"perplexity": scores, "quality": scores, "language": ["en"] * 10 + ["zh"] * 11, "words": range(21)}

    def survivors(**settings):
        return [score for score, stays in zip(scores, kept(settings, **columns), strict=True) if stays]

    assert survivors(top_quality=0.2) == [9, 10, 109, 110, None]
    assert survivors(top_quality=0) == [None]
    assert survivors(top_quality=1) == scores
    assert survivors(min_perplexity_percentile=10, max_perplexity_percentile=30) == [2, 3, 102, 103, None]
    assert survivors(max_perplexity_percentile=30, min_words=2) == [3, 101, 102, 103, None]
    assert [(c["language"], c["cutoff"]) for c in decided({"top_quality": 0.2}, **columns).cutoffs] == [
        ("en", 9),
        ("zh", 109),
    ]


@pytest.mark.parametrize(
    ("settings", "survivors"),
    [
        ({"by_source": {"web": {"top_quality": 0.3}}}, [8, 9, 10]),
        ({"top_quality": 0.3, "by_source": {"wiki": {"top_quality": None}}}, [8, 9, 10]),
        ({"top_quality": 0.3, "by_source": {"wiki": {"top_quality": 0.3}}}, [8, 9, 10]),
        ({"by_profile": {"web": {"min_perplexity_percentile": 80}}}, [9, 10]),
        ({"by_source": {"web": {"perplexity_buckets": ["middle"]}}}, [4, 5, 6]),
    ],
)
def test_a_share_is_of_the_documents_that_its_key_judges(settings, survivors):
    scores = [*range(1, 11), *range(100, 190)]
    sources = ["web"] * 10 + ["wiki", "git", "old"] * 30
    stay = kept(settings, quality=scores, perplexity=scores, source=sources)
    assert [score for score, stays in zip(scores[:10], stay, strict=False) if stays] == survivors
    assert all(stay[11::3])


def test_buckets_end_at_the_30th_and_60th_percentiles_of_each_language():
    columns = {"perplexity": [*range(10), *range(100, 120), None, None], "language": ["en"] * 10 + ["zh"] * 21 + ["de"]}
    tenths = ["head"] * 3 + ["middle"] * 3 + ["tail"] * 4
    for bucket in ("head", "middle", "tail", "unknown"):
        expected = [own == bucket for own in (*tenths, *sorted(tenths * 2), "unknown", "unknown")]
        assert kept({"perplexity_buckets": [bucket]}, **columns) == expected


def test_a_threshold_on_a_score_that_nothing_has_is_refused():
    with pytest.raises(BuildError, match=r"filter\.min_quality is set.*set `classifier`"):
        kept({"min_quality": 0.5}, quality=pl.Series([None], dtype=pl.Float64))


def test_licences():
    licences = ["MIT", "MIT OR GPL-2.0-only", "MIT AND GPL-2.0-only", None, None]
    columns = {"licence": licences, "source": ["git"] * 4 + ["web"]}
    assert kept({"licences": ["MIT"]}, **columns) == [True, True, False, True, False]
    assert kept({"licences": ["unknown"]}, **columns) == [False] * 4 + [True]


def test_metadata():
    fields = [{"score": 5, "tags": ["Tea", "milk"]}, {"score": "2", "tags": "coffee"}, {"score": "high"}, {}]
    metadata = [json.dumps(item) for item in fields]
    assert kept({"metadata": {"score": {"least": 3}}}, metadata=metadata) == [True, False, False, True]
    assert kept({"metadata": {"tags": {"one_of": ["tea"]}}}, metadata=metadata) == [True, False, True, True]
    assert kept({"metadata": {"tags": {"none_of": ["milk"]}}}, metadata=metadata) == [False, True, True, True]
    verdicts = decided({"metadata": {"score": {"least": 1, "most": 4}}}, metadata=metadata).verdicts
    assert verdicts.row(0)[:4] == ("filter", "metadata.score", 5, 4)
    with pytest.raises(BuildError, match="no document has that field"):
        kept({"metadata": {"stars": {"least": 1}}}, metadata=metadata)


def test_deciding_loads_no_slow_library():
    check = "import sys, corpusmill.scoring.rules.decide; print({'numba', 'pandera'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
