import numpy as np
import polars as pl
import pytest

from corpusmill.config.mix import Mix
from corpusmill.core.errors import BuildError
from corpusmill.dataset.proxy.mixture_fit import Fit, draw_mixtures, spearman
from corpusmill.dataset.proxy.search import Space, row_counts
from tests.mixing.test_mixture import corpus, mixed, shares

NATURAL, SLOPES = np.array([0.7, 0.2, 0.1]), np.array([0.1, 0.2, 0.3])
MIXTURES = draw_mixtures(NATURAL, 30)
NOISE = np.random.default_rng(1).normal(size=(30, 1))
DOCUMENTS = corpus(web=4000, code=1000, wiki=300, spam=200).with_columns(
    topic=pl.when(pl.col("domain") != "code").then("topic")
)


def test_the_search_finds_a_known_optimum_and_keeps_to_a_cap():
    fit = Fit.of(MIXTURES, 3 - np.sqrt(MIXTURES) @ SLOPES[:, None] + NOISE / 10_000)
    assert fit.best(NATURAL, NATURAL / 20, np.ones(3)) == pytest.approx(SLOPES**2 / (SLOPES @ SLOPES), abs=0.01)
    assert fit.best(NATURAL, NATURAL / 20, np.array([1, 1, 0.25])) == pytest.approx([0.15, 0.6, 0.25], abs=0.01)


def test_runs_that_differ_only_by_noise_seldom_move_the_weights():
    fits = [Fit.of(MIXTURES, np.random.default_rng(seed).normal(3, 0.01, (30, 1))) for seed in range(10)]
    assert sum(np.allclose(fit.best(NATURAL, NATURAL / 20, np.ones(3)), NATURAL) for fit in fits) >= 8
    assert np.mean([fit.uncertainty(NATURAL, NATURAL) for fit in fits]) == pytest.approx(0.0196 * 2**0.5, rel=0.15)


def test_fitted_on_regmixs_small_runs_it_ranks_the_large_ones(real_data):
    runs = pl.read_ndjson(real_data / "mixing/regmix-runs.jsonl.gz", infer_schema_length=None)
    runs = runs.with_columns(pl.col("loss").struct.field("metric/the_pile_pile_cc_val_loss").alias("loss"))
    small, large = runs.filter(split="train"), runs.filter(size="1B")
    fit = Fit.of(small["weights"].struct.unnest().to_numpy(), small.select("loss").to_numpy())
    assert spearman(fit.predict(large["weights"].struct.unnest().to_numpy())[:, 0], large["loss"].to_numpy()) > 0.9


@pytest.mark.parametrize(
    ("by", "wanted", "settings", "least"),
    [
        ("domain", "wiki", {"max_epochs": {"wiki": 3}}, 0.43),
        ("domain", "wiki", {"anneal": {"share": 0.1, "weights": {"wiki": 0.5}}}, 0.10),
        ("domain", "wiki", {"languages": {"zh": 0.4}}, 0.06),
        ("topic", "Health", {}, 0.4),
    ],
)
def test_the_proposed_mixture_can_be_built_and_keeps_the_other_settings(by, wanted, settings, least):
    mix = Mix(tokens=400_000, weights={"spam": 0}, **settings)
    trained = DOCUMENTS.join(mixed(DOCUMENTS).filter(phase="train"), on="row", how="semi")
    space = Space.of("search", trained, mix, by)
    mixtures = draw_mixtures(space.natural, 20)
    proposed = space.propose(Fit.of(mixtures, -np.sqrt(mixtures[:, [space.groups.index(wanted)]])))
    preset = space.with_shares(proposed)

    train = mixed(DOCUMENTS, **preset.model_dump()).filter(phase="train")
    found = shares(train.with_columns(pl.col("topic").fill_null("(other)")), by)
    assert found == pytest.approx(dict(zip(space.groups, proposed, strict=True)), abs=1e-3)
    assert found[wanted] > least
    assert "spam" not in train["domain"]
    assert np.array_equal(Space.of("search", trained, preset, by).natural, space.natural)  # so it draws the same runs


def test_a_search_with_nothing_to_choose_is_refused():
    with pytest.raises(BuildError, match=r"no other mixture is possible. Lower mix.tokens"):
        Space.of("search", DOCUMENTS, Mix(), "domain")
    with pytest.raises(BuildError, match=r"only web. Its `by` may be"):
        Space.of("search", DOCUMENTS.filter(domain="web"), Mix(tokens=1000), "domain")


def test_a_proxys_rows_follow_the_shares_in_its_own_tokens():
    assert row_counts(np.array([0.5, 0.5, 0]), np.array([3, 1, 1]), 101) == [76, 25, 0]
