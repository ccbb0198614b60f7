import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from corpusmill.config.mix import Mix
from corpusmill.config.model import Config
from corpusmill.core.errors import BuildError
from corpusmill.review.display import Grid, Span, amount, growth, measure, percent, size, to_markdown
from corpusmill.review.funnel import check_accounts, funnel, tally
from corpusmill.review.histograms import empty_histogram, spread
from corpusmill.review.html.charts import columns
from corpusmill.review.report.census import Description
from corpusmill.review.report.checklist import _duplicate_item, proxy_items
from corpusmill.review.summaries import mixture_alerts
from corpusmill.review.thresholds import requirement, thresholds
from corpusmill.scoring.rules.policy import Policy


def phase_of(**epochs):
    return {"domains": {name: {"epochs": used, "share": 0.3, "planned_share": 0.3} for name, used in epochs.items()}}


WEB = phase_of(web=0.1)


def test_rounding_hides_nothing():
    assert [percent(1, 10**6), percent(10**6 - 1, 10**6), percent(0, 0)] == ["<0.1%", ">99.9%", "0.0%"]
    assert [growth(10**9, 10**9 - 1), growth(100, 150), growth(0, 1)] == ["−0.0001%", "+50.0%", "new"]
    assert [measure(0.69996, 0.7), measure(0.7, 0.7), measure(12345.6), measure(0.123456)] == [
        "0.69996",
        "0.7",
        "12,346",
        "0.123",
    ]
    assert [amount(99_999), amount(999_700), amount(1_234_567_890), size(999), size(1500)] == [
        "99,999",
        "1.00M",
        "1.23B",
        "999 B",
        "1.50 kB",
    ]


@given(st.text("`|*_<>![]()&#@~:/\\ ab\n", min_size=1).filter(str.strip), st.sampled_from([None, "code"]))
def test_a_cell_comes_out_of_markdown_as_it_went_in(text, style):
    grid = Grid("Title", "", ["one", "two"], [[Span(text, style) if style else text, "end"]])
    cells = [
        token.children
        for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(to_markdown(grid))
        if token.children
    ]
    assert {part.type for part in cells[-2]} == {"code_inline" if style else "text"}
    assert "".join(part.content for part in cells[-2]) == " ".join(text.split())
    assert cells[-1][0].content == "end"


@given(
    st.lists(st.floats(-1e9, 1e12) | st.integers(0, 200) | st.floats(0, 1), min_size=1),
    st.lists(st.floats(0, 1e6), max_size=2),
)
def test_a_histogram_counts_every_value_where_it_belongs(values, limits):
    values = np.array(values)
    kept = np.arange(len(values)) % 3 > 0
    empty = empty_histogram(spread(values), values.dtype.kind == "i", 20, limits)
    counts = empty.filled(empty.count(values, kept))
    drawn = columns(counts).columns
    assert (sum(bar.kept for bar in drawn), sum(bar.dropped for bar in drawn)) == (kept.sum(), (~kept).sum())
    for place, edge in enumerate(counts.edges()[:-1], 1):
        assert sum(bar.kept + bar.dropped for bar in drawn[:place]) == (values < edge).sum()
    assert all(0 <= place <= 1 for place, _ in columns(counts).ticks)


def test_an_empty_dataset_is_refused_with_the_rule_that_took_most():
    reasons = ["min_words", "alpha_ratio", "alpha_ratio"]
    ledger = pl.DataFrame(
        {"reason": reasons, "source": "web", "language": "en", "stage": "filter", "bytes": 1, "tokens": 1}
    )
    with pytest.raises(BuildError, match=r"would be empty. filter.alpha_ratio dropped the most: 2 of 3"):
        check_accounts(funnel(tally(ledger)), {"web": 3})
    with pytest.raises(BuildError, match="had 4 records, but 3 are accounted for"):
        check_accounts(funnel(tally(ledger)), {"web": 4})


def test_domains_that_go_unused_are_called_out_unless_that_was_asked_for():
    phases = {"train": phase_of(books=0, code=1.0, web=0.04)}
    books, web = mixture_alerts(phases, Mix(weights={"code": 0.5, "web": 0.5}).model_dump())
    assert "books has kept documents but no share" in books
    assert "Only 4.0% of domain web is trained on, because code runs short" in web
    assert not list(mixture_alerts(phases, Mix(weights={"books": 0}, tokens=1000).model_dump()))


@pytest.mark.parametrize(
    ("phases", "cause"),
    [({"anneal": {"domains": {}}}, "meets mix.anneal.at_least"), ({"train": WEB | {"languages": {}}}, "a language")],
)
def test_a_dataset_that_shrinks_while_no_domain_runs_short_is_called_out(phases, cause):
    [alert] = mixture_alerts({"train": WEB} | phases, Mix(anneal={"at_least": {"quality": 0.99}}).model_dump())
    assert alert.startswith("Only 10.0% of domain web")
    assert cause in alert


def test_a_language_that_is_left_out_is_not_taken_for_a_shortage():
    train, mix = phase_of(news=0.1, web=1.0), Mix(languages={"zh": 0}).model_dump()
    english = {"tokens": 9, "share": 1.0, "planned_share": 1.0, "epochs": 1.0}
    assert not list(mixture_alerts({"train": train | {"languages": {"en": english}}}, mix))
    [alert] = mixture_alerts({"train": train | {"languages": {"en": english | {"epochs": 0.5}}}}, mix)
    assert "because mix.languages.zh is 0, or because web runs short" in alert


def test_a_share_that_whole_documents_cannot_meet_is_called_out():
    train = phase_of(books=0.6, web=1.0)
    train["domains"]["books"]["share"] = 0.2
    [alert] = mixture_alerts({"train": train}, Mix().model_dump())
    assert "books has 20.0% of the train tokens, and not the planned 30.0%" in alert
    topics = {"Games": {"planned_share": 0.1, "share": 0.098}, "Health": {"planned_share": 0.1, "share": 0.0995}}
    train = phase_of(web=1.0) | {"tokens": 10**7, "columns": {"topic": topics}}
    [alert] = mixture_alerts({"train": train}, Mix().model_dump())
    assert alert.startswith("Topic Games has 9.8%")


def test_a_share_is_stated_as_its_key_takes_it():
    config = Config(sources={"web": {"path": "web"}}, filter={"top_quality": 0.3})
    cutoff = {"rule": "top_quality", "key": "filter.top_quality", "language": "en", "setting": 0.3, "cutoff": 0.42}
    [bound] = thresholds(Policy(config.filter, config.sources), [("web", "en", 3)], [cutoff])["quality"]
    assert requirement(bound, "quality") == "filter.top_quality = 0.3, so quality ≥ 0.42 in en"


def test_with_deduplication_off_the_checklist_gives_the_audits_count():
    parameters = {"dedup": {"exact": False, "threshold": None}}
    item = _duplicate_item(Description(None, {}, {"audit": {"duplicates": 12}}, {}, {}, {}, parameters, {}))
    assert (item.state, item.figure) == ("bad", "Deduplication is off")
    assert "12 documents" in item.advice


def test_a_screening_limit_is_drawn_on_its_score_and_counts_the_languages_of_its_model():
    screen = {"quality": {"model": "m", "languages": ["en"]}, "min_quality": 2.5}
    config = Config(sources={"web": {"path": "web"}}, screen=screen)
    bounds = thresholds(Policy(config.screen, config.sources), [("web", "en", 3), ("web", "zh", 5)], [])
    found = {name: [(b.rule, b.test, b.limit, b.documents) for b in own] for name, own in bounds.items()}
    assert found == {"screen_quality": [("screen.min_quality", "least", 2.5, 3)]}


@pytest.mark.parametrize(("difference", "state"), [(-0.1, "good"), (0.1, "bad"), (0.01, "look")])
def test_the_checklist_holds_a_proxy_model_against_uncleaned_data(difference, state):
    sides = {side: {"bits_per_byte": {"mean": mean, "sd": 0.05}} for side, mean in (("cleaned", 7.5), ("raw", 8.25))}
    run = sides | {"difference": {"bits_per_byte": {"mean": difference, "sd": 0.02}}}
    [item] = proxy_items({"tiny": run | {"seeds": 3, "tokens": 10**6, "parameters": 10**5}})
    assert (item.state, item.figure) == (state, "7.5 ± 0.05")
    assert "Against 8.25 ± 0.05 on uncleaned data" in item.advice
