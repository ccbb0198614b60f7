"""What is summed block by block, against the same taken from whole columns."""

from collections import Counter
from datetime import date

import numpy as np
import polars as pl
import pytest

from corpusmill.config.report import Report
from corpusmill.core.tables.cleaned import COUNTS
from corpusmill.review.committed import sample
from corpusmill.review.funnel import add_up, tally
from corpusmill.review.histograms import signal_histograms
from corpusmill.review.report.census import take_census
from corpusmill.review.thresholds import Threshold
from tests.blocks import in_blocks

SIZE, RANDOM = 3000, np.random.default_rng(0)
REASONS = RANDOM.choice(np.array([None, "short", "odd"]), SIZE, p=[0.7, 0.2, 0.1]).tolist()
HOSTS = [f"h{number}.example" for number in RANDOM.zipf(1.3, SIZE) % 500]
LEDGER = pl.DataFrame(
    {
        "id": [RANDOM.bytes(10).hex() for _ in range(SIZE)],
        "source": ["code"] * 700 + ["web"] * (SIZE - 700),
        "language": RANDOM.choice(["en", "zh"], SIZE),
        "bytes": 9,
        "tokens": RANDOM.integers(1, 99, SIZE),
        "text_hash": 1,
        "stage": [reason and "filter" for reason in REASONS],
        "reason": REASONS,
        "duplicate_of": "",
    }
).cast({"text_hash": pl.UInt64, "bytes": pl.Int64})
KEPT = LEDGER["stage"].is_null()


def rows(*numbers, **columns):
    return pl.DataFrame({"row": pl.Series(numbers, dtype=pl.UInt32), **columns})


def test_the_funnels_sums_are_those_of_the_whole_ledger():
    failures = rows(5, 5, 499, 500, 500, 2999, rule=list("abaabb"))
    redactions = pl.DataFrame(dict.fromkeys(COUNTS, np.full(SIZE, 2, np.uint32)))
    kept, dropped = KEPT.arg_true(), (~KEPT).arg_true()
    hits = rows(*sorted([kept[0], kept[0], kept[900], kept[-1], dropped[400]]))
    removed = rows(kept[0], kept[900], kept[900], reason=["repeated", "repeated", "benchmark"])
    with in_blocks(500, LEDGER, redactions, failures, hits, removed) as tables:
        sums = add_up(*tables)
    assert sums["counts"].equals(tally(LEDGER))
    assert sums["failures"].rows() == [("a", 3, 1), ("b", 3, 1)]
    assert set(sums["redactions"].row(0)) == {2 * SIZE}
    assert sums["kept_with_hits"].item() == 2
    assert sample(sums["sample"]) == sample(LEDGER)


def census(block_rows, **settings):
    forms = ("https://www.{}/a/b/c", "HTTP://user@{}:80?to=//other.example", "{}/page", "//{}")
    catalog = pl.DataFrame({"url": [forms[n % 4].format(host) if n % 9 else None for n, host in enumerate(HOSTS)]})
    catalog = catalog.with_columns(
        file=pl.lit("a"),
        position=0,
        omitted=pl.int_range(SIZE) % 4,
        date=pl.datetime(2020, 2, 1),
        published=pl.when(pl.int_range(SIZE) < 700).then(date(1999, 1, 1)),
        licence=pl.lit(None, pl.String),
    )
    with in_blocks(block_rows, LEDGER, catalog, pl.DataFrame({"cluster_size": np.arange(SIZE) % 700})) as tables:
        return take_census(*tables, Report(**settings))


def test_the_census_counts_each_kept_document_once_and_draws_the_same_whatever_the_blocks():
    found, whole = census(400), census(SIZE)
    tokens = Counter()
    for number in KEPT.arg_true():
        tokens[HOSTS[number]] += LEDGER["tokens"][number] if number % 9 else 0
    assert found.hosts.largest == sorted(tokens.items(), key=lambda host: (-host[1], host[0]))[:10]
    assert (found.hosts.count, found.hosts.tokens) == (len(+tokens), tokens.total())
    assert found.months.rows() == [(KEPT[:700].sum(), 1999 * 12), (KEPT[700:].sum(), 2020 * 12 + 1)]
    assert found.omissions.sort("source").rows() == [("code", 525, 1050), ("web", 1725, 3450)]
    assert found.to_read.equals(whole.to_read)
    assert Counter(found.to_read["part"]) == {"kept": 100, "dropped": 10, "cluster": 8}
    assert set(census(400, kept_documents=0, dropped_documents=0).to_read["part"]) == {"cluster"}


@pytest.mark.parametrize("values", [RANDOM.beta(9, 2, SIZE), RANDOM.lognormal(6, 2, SIZE).astype(int), np.ones(SIZE)])
def test_a_signals_histogram_covers_all_but_the_tails_of_the_sources_that_are_judged(values):
    signals = pl.DataFrame({"x": values}).with_columns(pl.when(pl.int_range(SIZE) < 2500).then("x"), empty=None)
    bounds = {"x": [Threshold("min_x", "least", 0.5, 1, frozenset({"web"}))], "empty": []}
    with in_blocks(400, LEDGER, signals.cast({"empty": pl.Float32})) as (shuffle, ledger, table):
        [found] = signal_histograms(shuffle, ledger, [table], bounds, 20).values()
    judged, bins = values[700:2500], len(found.kept)
    places = [min(int(found.position(value) * bins + 1e-6), bins - 1) for value in judged]
    assert found.kept == np.bincount(places, KEPT[700:2500], bins).tolist()
    assert found.dropped == np.bincount(places, ~KEPT[700:2500], bins).tolist()
    assert found.value(0) <= np.sort(judged)[9] <= np.sort(judged)[-10] <= found.value(1)
