import re
from collections import Counter
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from corpusmill.config.mix import Mix
from corpusmill.core.blocks import aligned_blocks
from corpusmill.core.errors import BuildError
from corpusmill.core.final_text import final_blocks
from corpusmill.dataset.mixing.cells import Cells
from corpusmill.dataset.mixing.order import mix_documents, put_in_order
from corpusmill.dataset.mixing.pool import Pool
from corpusmill.dataset.mixing.scores import Scores
from tests.blocks import in_blocks


def corpus(seed=0, longest=400, **documents_by_domain):
    random = np.random.default_rng(seed)
    domains = [domain for domain, count in documents_by_domain.items() for _ in range(count)]
    return pl.DataFrame(
        {
            "id": [random.bytes(10).hex() for _ in domains],
            "url_hash": pl.Series([None] * len(domains), dtype=pl.UInt64),
            "content_hash": [random.bytes(16) for _ in domains],
            "domain": domains,
            "language": random.choice(["en", "zh", "de"], len(domains), p=[0.7, 0.2, 0.1]),
            "tokens": random.integers(5, longest, len(domains)),
            "quality": random.random(len(domains)),
            "topic": random.choice(["Health", "Literature", "Games"], len(domains), p=[0.2, 0.3, 0.5]),
        }
    ).with_row_index("row")


DOCUMENTS = corpus(web=20_000, code=4000, wiki=1000)


def order_and_sizes(documents, mix, blocks=3):
    rows = documents.height // blocks + 1
    stored = documents.drop("row").rename({"domain": "source"}).with_columns(stage=pl.lit(None, pl.String))
    languages = ["de", "en", "zh"] if mix.by_language else []
    cells = Cells(
        {domain: domain for domain in documents["domain"].unique()},
        languages,
        {name: sorted(given) for name, given in mix.column_weights.items()},
    )
    with (
        in_blocks(rows, stored, documents.select("row", "content_hash").clear()) as (shuffle, table, rewritten),
        patch("corpusmill.dataset.mixing.order.BLOCK_ROWS", rows),
    ):
        pool = Pool.of(
            shuffle, final_blocks(aligned_blocks(table), rewritten, "content_hash"), cells, Scores(mix, ["git"])
        )
        mixture = mix_documents(pool, mix)
        parts = (put_in_order(*part, mixture.partitions) for part in enumerate(mixture.offsets))
        return pl.concat(shard for part in parts for shard in part), mixture.metadata["phases"]


def mixed(documents=DOCUMENTS, **settings):
    order, _ = order_and_sizes(documents, Mix(**settings))
    return order.join(documents.drop("tokens"), on="row", maintain_order="left")


def shares(order, key="domain"):
    return dict(order.group_by(key).agg(pl.sum("tokens") / order["tokens"].sum()).iter_rows())


@pytest.mark.parametrize("anneal", [0, 0.1])
def test_by_default_every_document_is_used_once(anneal):
    assert sorted(mixed(anneal={"share": anneal})["row"]) == list(range(DOCUMENTS.height))


def test_a_weight_is_a_share_of_tokens_and_null_domains_divide_the_rest_naturally():
    real, natural = shares(mixed(weights={"code": 0.2, "web": None}).filter(phase="train")), shares(DOCUMENTS)
    assert real["code"] == pytest.approx(0.2, abs=1e-4)
    assert real["web"] / real["wiki"] == pytest.approx(natural["web"] / natural["wiki"], rel=0.01)


def test_weights_that_are_all_given_are_normalised():
    real = shares(mixed(weights={"web": 6, "code": 3, "wiki": 1}).filter(phase="train"))
    assert real == pytest.approx({"web": 0.6, "code": 0.3, "wiki": 0.1}, abs=1e-4)


def test_temperature_flattens_the_natural_shares():
    roots = {domain: share**0.5 for domain, share in shares(DOCUMENTS).items()}
    expected = {domain: root / sum(roots.values()) for domain, root in roots.items()}
    assert shares(mixed(temperature=2).filter(phase="train")) == pytest.approx(expected, abs=1e-3)


def test_domain_and_language_weights_are_met_together():
    train = mixed(weights={"code": 0.3}, languages={"zh": 0.5, "de": 0}).filter(phase="train")
    assert shares(train)["code"] == pytest.approx(0.3, abs=1e-3)
    assert shares(train, "language") == pytest.approx({"en": 0.5, "zh": 0.5}, abs=1e-3)


def test_weights_that_contradict_each_other_are_refused():
    documents = DOCUMENTS.with_columns(language=pl.when(domain="code").then(pl.lit("en")).otherwise("language"))
    with pytest.raises(BuildError, match="cannot both be met"):
        mixed(documents, weights={"code": 0.6}, languages={"en": 0.3})


def test_a_weight_for_something_with_no_documents_is_refused():
    with pytest.raises(BuildError, match=r"mix\.languages\.fr is 0\.1, but no such document"):
        mixed(languages={"fr": 0.1})


def test_a_budget_too_large_names_the_domain_and_the_largest_that_works():
    settings = {"weights": {"wiki": 0.3}, "max_epochs": {"wiki": 2}}
    with pytest.raises(BuildError, match="domain 'wiki' runs short") as refusal:
        mixed(tokens=10**8, **settings)
    largest = int(re.search(r"works is (\d+)", str(refusal.value))[1])
    assert mixed(tokens=largest, **settings).filter(phase="train")["tokens"].sum() == pytest.approx(largest, abs=20)
    with pytest.raises(BuildError):
        mixed(tokens=largest + 1, **settings)


@given(
    seed=st.integers(0, 1000),
    weights=st.tuples(*[st.integers(1, 9)] * 6),
    caps=st.tuples(*[st.sampled_from([0.5, 1, 1.5, 4])] * 3),
    anneal=st.sampled_from([0, 0.1, 0.5]),
    part=st.sampled_from([0.3, 0.9, 1]),
)
@hypothesis_settings(max_examples=25)
def test_budgets_are_met_and_caps_hold_across_both_phases(seed, weights, caps, anneal, part):
    names, documents = ("a", "b", "c"), corpus(seed, longest=60, a=900, b=500, c=300)
    settings = {
        "weights": dict(zip(names, weights[:3], strict=True)),
        "max_epochs": dict(zip(names, caps, strict=True)),
        "anneal": {"share": anneal, "weights": dict(zip(names, weights[3:], strict=True))},
    }
    _, sizes = order_and_sizes(documents, Mix(**settings))
    most = sum(size.get("planned_tokens", 0) for phase in sizes.values() for size in phase["domains"].values())
    budget = int(part * (most - 3))
    order = mixed(documents, tokens=budget, **settings)
    used, unheld = (
        order.filter(pl.col("phase") != "val"),
        documents.join(order.filter(phase="val"), on="row", how="anti"),
    )

    for phase, size, asked in (("train", 1 - anneal, weights[:3]), ("anneal", anneal, weights[3:])):
        for name, weight in zip(names, asked, strict=True):
            planned = budget * size * weight / sum(asked)
            assert used.filter(phase=phase, domain=name)["tokens"].sum() == pytest.approx(planned, abs=61)
    for name, cap in zip(names, caps, strict=True):
        assert used.filter(domain=name)["tokens"].sum() <= cap * unheld.filter(domain=name)["tokens"].sum()
        assert max(used.filter(domain=name)["row"].value_counts()["count"], default=0) <= np.ceil(cap)


RANDOM = {"by": None}
FAVOUR = {"by": "quality", "steps": [{"least": 0.5, "weight": 3}, {"least": 0.9, "weight": 0.2}]}
ANNEAL = {"share": 0.2, "weights": {"wiki": 0.3}, "at_least": {"quality": 0.3}}
HARD = {"weights": {"code": 0.3}, "max_epochs": {"code": 3.5, "wiki": 6}, "anneal": ANNEAL, "tokens": 4_000_000}


@pytest.mark.parametrize("settings", [{}, HARD, HARD | {"favour": FAVOUR, "languages": {"zh": 0.25}}])
def test_the_order_is_the_same_however_the_corpus_is_cut_and_its_offsets_follow_on(settings):
    (whole, sizes), (cut, same_sizes) = (order_and_sizes(DOCUMENTS, Mix(**settings), blocks) for blocks in (1, 11))
    assert whole.equals(cut)
    assert sizes == same_sizes
    assert whole["offset"].equals(whole.select((pl.cum_sum("tokens") - pl.col("tokens")).over("phase")).to_series())
    real = whole.group_by("phase").agg(pl.len(), pl.sum("tokens")).rows()
    assert sorted(real) == sorted((phase, size["documents"], size["tokens"]) for phase, size in sizes.items())


@pytest.mark.parametrize("favour", [{}, RANDOM, FAVOUR])
def test_a_search_that_starts_far_off_takes_what_one_over_the_whole_queue_does(monkeypatch, favour):
    found = []
    for margin in (1, 10**6):
        monkeypatch.setattr("corpusmill.dataset.mixing.choice._MARGIN", margin)
        found.append(mixed(favour=favour, **HARD))
    narrow, whole = (order.group_by("phase", "domain").agg(pl.sum("tokens")).sort(pl.all()) for order in found)
    assert narrow["tokens"].to_list() == pytest.approx(whole["tokens"].to_list(), abs=200)
    narrow, whole = (Counter(order.select("phase", "row").rows()) for order in found)
    assert ((narrow - whole) + (whole - narrow)).total() < 6 * 12  # at the end of each domain in each phase


def test_a_share_of_a_few_long_books_is_met_to_a_small_part_of_one():
    books = corpus(1, longest=60_000, books=70).with_columns(pl.col("tokens") + 40_000)
    documents = pl.concat([DOCUMENTS, books]).drop("row").with_row_index("row")
    train = mixed(documents, weights={"books": 0.15}, tokens=4_000_000).filter(phase="train")
    assert train.filter(domain="books")["tokens"].sum() == pytest.approx(600_000, abs=500)
    with pytest.raises(BuildError, match=r"books would get 0 of its 3,900 planned tokens .* Set split_bytes"):
        mixed(documents, weights={"books": 0.039}, tokens=100_000)


def test_repeats_are_even_and_lie_far_apart():
    order = mixed(weights={"wiki": 0.15}, max_epochs={"wiki": 4}, tokens=4_000_000, favour=RANDOM)
    train = order.filter(phase="train")
    uses = (
        train.with_row_index("place").filter(domain="wiki").group_by("row").agg(pl.len(), pl.col("place").diff().min())
    )
    assert uses["len"].max() - uses["len"].min() <= 1 < uses["len"].min()
    assert uses["place"].min() > train.height / 5


def test_domains_are_spread_over_the_whole_phase():
    train = mixed().filter(phase="train")
    for quarter in train.iter_slices(train.height // 4 + 1):
        assert shares(quarter) == pytest.approx(shares(train), abs=0.025)


def test_a_small_change_of_weight_changes_few_documents():
    before, after = (set(mixed(weights={"code": code}, tokens=2_000_000)["row"]) for code in (0.2, 0.21))
    assert 0 < len(before ^ after) < 0.03 * len(before)


def test_annealing_takes_only_documents_of_the_quality_asked_for():
    order = mixed(anneal={"share": 0.1, "at_least": {"quality": 0.8}})
    assert order.filter(phase="anneal")["quality"].min() >= 0.8 > order.filter(phase="train")["quality"].min()
    with pytest.raises(BuildError, match=r"documents that meet mix\.anneal\.at_least"):
        mixed(anneal={"share": 0.1, "at_least": {"quality": 0.99}}, tokens=4_000_000)


PARTLY_SCORED = corpus(web=20_000, git=5000).with_columns(
    quality=pl.when(domain="git").then(0.01).when(pl.col("language") != "zh").then("quality")
)


def test_a_gate_leaves_code_alone_and_gives_unscored_documents_their_natural_share():
    last = mixed(PARTLY_SCORED, anneal={"share": 0.1, "at_least": {"quality": 0.8}}).filter(phase="anneal")
    assert shares(last) == pytest.approx(shares(PARTLY_SCORED), abs=0.01)
    assert shares(last.filter(domain="web"), "language")["zh"] == pytest.approx(0.2, abs=0.03)
    assert last.filter(domain="web")["quality"].min() >= 0.8
    all_code = {"share": 0.15, "at_least": {"quality": 0.8}, "weights": {"git": 1}}
    assert mixed(PARTLY_SCORED, anneal=all_code, weights={"git": 0}).filter(phase="anneal").height > 3000


@pytest.mark.parametrize(
    "steps", [[{"least": 0.5, "weight": 8}], [{"least": 0, "weight": 0.05}, {"least": 0.8, "weight": 1}]]
)
def test_favour_neither_lifts_nor_sinks_unscored_documents(steps):
    train = mixed(PARTLY_SCORED, favour={"by": "quality", "steps": steps}, tokens=800_000).filter(phase="train")
    assert shares(train.filter(domain="web"), "language")["zh"] == pytest.approx(0.2, abs=0.03)


def test_favoured_documents_are_used_in_proportion_to_their_weight():
    favour = {"by": "quality", "steps": [{"least": 0.5, "weight": 3}]}
    train = mixed(favour=favour, max_epochs=dict.fromkeys(("web", "code", "wiki"), 4), tokens=5_000_000)
    assert (train.filter(phase="train")["quality"] >= 0.5).mean() == pytest.approx(0.75, abs=0.01)


def test_the_order_depends_on_the_seed_but_not_on_the_order_of_the_corpus():
    reversed_corpus = DOCUMENTS.reverse().drop("row").with_row_index("row")
    assert mixed()["id"].equals(mixed(reversed_corpus)["id"])
    assert not mixed()["id"].equals(mixed(seed=1)["id"])


def test_validation_is_stable_and_keeps_the_passages_of_a_url_together():
    documents = DOCUMENTS.with_columns(url_hash=(pl.col("row") // 5).cast(pl.UInt64))
    held = mixed(documents).filter(phase="val")
    assert set(held["url_hash"].value_counts()["count"]) == {5}
    assert held["id"].equals(mixed(documents, seed=7, weights={"code": 0.5}).filter(phase="val")["id"])
    fewer = mixed(documents.head(10_000)).filter(phase="val")
    assert set(fewer["id"]) == set(held.filter(pl.col("row") < 10_000)["id"])


def test_copies_that_deduplication_left_do_not_straddle_the_split():
    order = mixed(DOCUMENTS.with_columns(content_hash=pl.col("content_hash").gather(pl.col("row") // 2)))
    assert set(order.filter(phase="val")["content_hash"].value_counts()["count"]) == {2}


@pytest.mark.parametrize("url", [None, 7])
def test_neither_side_of_the_split_is_ever_empty(url):
    documents = corpus(web=2).with_columns(url_hash=pl.lit(url, pl.UInt64))
    assert sorted(mixed(documents)["phase"]) == ["train", "val"]
    with pytest.raises(BuildError, match="Only one distinct"):
        mixed(documents.head(1))
