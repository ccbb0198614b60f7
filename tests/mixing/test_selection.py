import numpy as np
import polars as pl
import pytest

from corpusmill.config.mix import Mix
from corpusmill.core.errors import BuildError
from corpusmill.dataset.mixing import choice
from corpusmill.dataset.mixing.curve import curve_up_to
from corpusmill.review.summaries import mixture_grid
from tests.mixing.test_mixture import PARTLY_SCORED, RANDOM, corpus, mixed, order_and_sizes, shares

# Every text on health outscores every story, and German has no score.
PAGES = corpus(web=20_000).with_columns(
    quality=pl.when(pl.col("language") != "de").then(pl.col("quality") * 0.4 + (pl.col("topic") == "Health") * 0.5),
    topic=pl.when(pl.col("language") != "de").then("topic"),
    format=pl.when(pl.col("row") % 4 == 0).then(pl.lit("FAQ")).otherwise(pl.lit("Tutorial")),
)
PAGES = PAGES.with_columns(rank=(pl.col("quality").rank() / pl.len()).over("language", "topic"))
TOKENS = PAGES["tokens"].sum()


def test_a_budget_takes_the_best_of_each_language_and_topic_and_keeps_their_shares():
    train = mixed(PAGES, tokens=TOKENS // 4).filter(phase="train")
    assert train["tokens"].sum() == pytest.approx(TOKENS // 4, abs=5)
    assert train["rank"].min() > 0.7
    for key in ("language", "topic"):
        assert shares(train, key) == pytest.approx(shares(PAGES, key), abs=0.015)
    assert mixed(PAGES, tokens=TOKENS // 4, favour=RANDOM).filter(phase="train")["rank"].mean() == pytest.approx(
        0.5, abs=0.02
    )


def test_one_pass_over_everything_is_the_same_with_and_without_ranks():
    assert mixed(PAGES).equals(mixed(PAGES, favour=RANDOM))


@pytest.mark.parametrize("epochs", [0.6, 2, 3.5])
def test_repeats_rise_with_rank_and_unscored_documents_are_used_evenly(epochs):
    order = mixed(PAGES, tokens=int(TOKENS * epochs), max_epochs={"web": 4})
    train = order.filter(phase="train")
    assert train["tokens"].sum() == pytest.approx(int(TOKENS * epochs), abs=5)
    assert shares(train, "language") == pytest.approx(shares(PAGES, "language"), abs=0.01)
    uses = PAGES.join(order.filter(phase="val"), on="row", how="anti").join(
        train.group_by("row").len("uses"), on="row", how="left"
    )
    uses = uses.with_columns(pl.col("uses").fill_null(0))
    by_tenth = uses.drop_nulls("rank").group_by((pl.col("rank") * 9.999).floor()).agg(pl.mean("uses")).sort("rank")
    assert by_tenth["uses"].diff().min() >= 0
    assert by_tenth["uses"].diff().max() <= 1
    assert by_tenth["uses"][-1] - by_tenth["uses"][0] > 1.5
    assert uses["uses"].max() <= 4
    assert set(uses.filter(language="de")["uses"]) <= {np.floor(epochs - 0.01), np.floor(epochs), np.ceil(epochs + 0.1)}


@pytest.mark.parametrize("most", [1, 2, 7, 100])
def test_the_curve_gives_the_epochs_asked_for_and_its_priorities_agree(most):
    curve, (ranks, draws) = curve_up_to(most), np.random.default_rng(most).random((2, 50_000))
    for epochs in np.linspace(0, most, 9)[1:-1]:
        uses = curve.uses(np.array([epochs]), ranks, draws).clip(0, most).astype(int)
        assert uses.mean() == pytest.approx(epochs, rel=0.03)
        assert (curve.priority(uses - 1, ranks, draws)[uses > 0] <= epochs + 1e-9).all()
        assert (curve.priority(uses, ranks, draws)[uses < most] >= epochs - 1e-9).all()


def test_annealing_takes_the_best_and_training_the_next_best():
    order = mixed(PAGES, tokens=TOKENS // 2, anneal={"share": 0.2})
    assert order.filter(phase="anneal")["rank"].min() > 0.85
    assert order.filter(phase="train")["rank"].drop_nulls().is_between(0.45, 0.95).all()


@pytest.mark.parametrize(("epochs", "gate"), [(1, {"quality": 0.3}), (4, {})])
def test_the_cutoffs_are_estimated_well_enough_to_hold_few_uses_in_memory(monkeypatch, epochs, gate):
    settle, held = choice._Search.settle, []
    monkeypatch.setattr(choice, "_MARGIN", 200)
    monkeypatch.setattr(choice._Search, "settle", lambda *given: held.append(len(given[2])) or settle(*given))
    anneal = {"share": 0.1, "at_least": gate}
    mixed(PAGES, tokens=TOKENS * epochs // 2, max_epochs={"web": epochs}, anneal=anneal)
    assert 0 < max(held) < 1000


def test_code_is_not_ranked_by_a_score_of_prose():
    documents = PARTLY_SCORED.with_columns(quality=pl.col("row") / PARTLY_SCORED.height)
    ranked, random = (mixed(documents, tokens=10**6, favour=favour) for favour in ({}, RANDOM))
    assert ranked.filter(domain="git")["row"].equals(random.filter(domain="git")["row"])


def test_equal_scores_and_a_corpus_without_scores_still_meet_the_budget():
    for quality in (0.5, None):
        train = mixed(PAGES.with_columns(quality=pl.lit(quality, pl.Float64)), tokens=10**6).filter(phase="train")
        assert train["tokens"].sum() == pytest.approx(10**6, abs=5)
        assert shares(train, "topic") == pytest.approx(shares(PAGES, "topic"), abs=0.02)


def test_the_lowest_perplexity_is_the_best():
    documents = PAGES.with_columns(perplexity=1000 - 900 * pl.col("rank"))
    assert mixed(documents, tokens=TOKENS // 4, favour={"by": "perplexity"}).filter(phase="train")["rank"].min() > 0.7


def test_the_report_says_what_the_selection_did():
    order, phases = order_and_sizes(PAGES, Mix(tokens=TOKENS // 4))
    train, found = PAGES[order.filter(phase="train")["row"]], phases["train"]["domains"]["web"]["selection"]
    for documents, key in ((train, "mean_score"), (PAGES, "mean_score_of_all")):
        scored = documents.drop_nulls("quality")
        assert found[key] == pytest.approx(np.average(scored["quality"], weights=scored["tokens"]), abs=0.002)
    grid = mixture_grid(phases)
    assert grid.header[-2:] == ["Used", "Mean quality"]
    assert grid.rows[0][-2:] == ["25%", f"{found['mean_score_of_all']:.2f} to {found['mean_score']:.2f}"]


def test_topics_formats_and_languages_are_weighted_together_in_both_phases():
    by = {"topic": {"Health": 0.5, "Games": 0, "Literature": None}, "format": {"FAQ": 0.4}}
    settings = {"weights_by": by, "languages": {"zh": 0.3}, "anneal": {"share": 0.2}, "tokens": 500_000}
    order, (_, phases) = mixed(PAGES, **settings), order_and_sizes(PAGES, Mix(**settings))
    for phase in ("train", "anneal"):
        own = order.filter(phase=phase)
        real = shares(own, "topic") | shares(own, "format") | shares(own, "language")
        assert [real.get(name, 0) for name in ("Health", "Games", "FAQ", "zh")] == pytest.approx(
            [0.5, 0, 0.4, 0.3], abs=1e-3
        )
        assert phases[phase]["columns"]["topic"]["Health"]["share"] == pytest.approx(real["Health"], abs=1e-6)
    assert ["train", "topic: Health"] in [row[:2] for row in mixture_grid(phases).rows]


@pytest.mark.parametrize("anneal", [{}, {"share": 0.2}])
def test_a_rare_pair_of_weighted_values_does_not_limit_the_budget(anneal):
    is_rare = (pl.col("topic") == "Health") & (pl.col("format") == "FAQ")
    documents = PAGES.head(4000).filter(~is_rare.fill_null(False) | (pl.col("row") % 200 == 0))
    documents = documents.drop("row").with_row_index("row")
    settings = {"weights_by": {"topic": {"Health": 0.4}, "format": {"FAQ": 0.4}}, "anneal": anneal}
    with pytest.raises(BuildError, match="runs short") as refusal:
        mixed(documents, tokens=TOKENS, **settings)
    largest = int(str(refusal.value).split()[-1].rstrip("."))
    scarcest = min(documents.filter(**one)["tokens"].sum() for one in ({"topic": "Health"}, {"format": "FAQ"}))
    assert largest > 0.95 * scarcest / 0.4
    for budget in (largest // 2, None):
        order = mixed(documents, tokens=budget, **settings).filter(pl.col("phase") != "val")
        assert order["row"].is_unique().all()
        assert order["tokens"].sum() == pytest.approx(budget or largest, rel=1e-3)
        for own in order.partition_by("phase"):
            for weighted in (own.filter(topic="Health"), own.filter(format="FAQ")):
                assert weighted["tokens"].sum() == pytest.approx(0.4 * own["tokens"].sum(), abs=50)


def test_a_misspelt_topic_is_refused_even_with_no_weight():
    with pytest.raises(ValueError, match=r"no topic 'adult'.*Adult"):
        Mix(weights_by={"topic": {"adult": 0}})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"weights_by": {"topic": {"Health": 0.9}}, "tokens": TOKENS // 2}, "but topic 'Health' runs short"),
        ({"weights_by": {"topic": {"Travel": 0.1}}}, r"mix\.weights_by\.topic\.Travel is 0\.1, but no such document"),
        ({"weights_by": {"topic": {"Health": 60, "Games": 40}}}, "no share for the other documents"),
        ({"weights_by": {"topic": {"Health": 0.6}}, "languages": {"de": 0.6}}, r"weights_by\.topic cannot all be met"),
    ],
)
def test_a_plan_by_topic_that_cannot_be_met_is_refused_with_the_cause(settings, cause):
    with pytest.raises(BuildError, match=cause):
        mixed(PAGES, **settings)
