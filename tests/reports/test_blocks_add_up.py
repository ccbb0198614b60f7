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
USES = pl.Series(np.arange(SIZE) % 3) * KEPT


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
    clusters = pl.DataFrame({"cluster_size": np.arange(SIZE) % 700 * KEPT.to_numpy()})
    scores = pl.DataFrame({"topic": "Games", "quality": 0.25, "spam": np.arange(SIZE) % 2, "no_prose": 0, "wall": 0})
    used = LEDGER.with_row_index("row").select("row", "tokens", phase=pl.lit("train"))
    order = pl.concat([used.filter(USES > 0), used.filter(USES > 1), used.filter(KEPT & (USES == 0))[:9]]).with_columns(
        phase=pl.when(pl.int_range(pl.len()) >= USES.sum()).then(pl.lit("val")).otherwise("phase")
    )
    redactions, hits = pl.DataFrame({"redactions": [2] * SIZE}), rows(KEPT.arg_true()[7])
    with in_blocks(block_rows, LEDGER, catalog, clusters, scores, redactions, order, hits) as tables:
        return take_census(*tables[:3], tables[3:6], *tables[6:], Report(**settings))


def test_the_census_counts_what_is_trained_on_and_draws_the_same_whatever_the_blocks():
    found, whole = census(400), census(SIZE)
    tokens = Counter()
    for number in KEPT.arg_true():
        tokens[HOSTS[number]] += LEDGER["tokens"][number] * USES[number] if number % 9 else 0
    assert found.hosts.largest == sorted(tokens.items(), key=lambda host: (-host[1], host[0]))[:10]
    assert (found.hosts.count, found.hosts.tokens) == (len(+tokens), tokens.total())
    assert found.months.rows() == [((USES[:700] > 0).sum(), 1999 * 12), ((USES[700:] > 0).sum(), 2020 * 12 + 1)]
    assert found.shares["tokens"].sum() == (LEDGER["tokens"] * USES).sum()
    assert found.totals["junk"].item() == (USES[1::2] > 0).sum()
    assert found.omissions.sort("source").rows() == [("code", 525, 1050), ("web", 1725, 3450)]
    assert found.to_read.equals(whole.to_read)
    parts = Counter(found.to_read["part"])
    assert [parts[name] for name in ("kept", "benchmark", "cluster", "original")] == [100, 1, 8, 8]
    assert (USES[found.to_read.filter(part="kept")["row"]] > 0).all()
    few = census(400, kept_documents=1, dropped_documents=1).to_read
    assert few.filter(pl.col("part").is_in(["kept", "source", "dropped"])).select("source", "reason").n_unique() == 6
    assert set(census(400, kept_documents=0, dropped_documents=0).to_read["part"]) == {"cluster"}


@pytest.mark.parametrize("values", [RANDOM.beta(9, 2, SIZE), RANDOM.lognormal(6, 2, SIZE).astype(int), np.ones(SIZE)])
def test_a_signals_histogram_covers_all_but_the_tails_of_the_sources_that_are_judged(values):
    signals = pl.DataFrame({"x": values}).with_columns(pl.when(pl.int_range(SIZE) < 2500).then("x"), empty=None)
    bounds = {"x": [Threshold("min_x", "least", 0.5, 1, frozenset({"web"}))], "empty": []}
    with in_blocks(400, LEDGER, signals.cast({"empty": pl.Float32})) as (shuffle, ledger, table):
        [found] = signal_histograms(shuffle, ledger, [table], bounds, 20).values()
    judged, kept = values[700:2500], KEPT[700:2500].to_numpy()
    assert found.kept == np.histogram(judged[kept], found.edges())[0].tolist()
    assert found.dropped == np.histogram(judged[~kept], found.edges())[0].tolist()
    assert (sum(found.below), sum(found.above)) == (
        (judged < found.edges()[0]).sum(),
        (judged > found.edges()[-1]).sum(),
    )
    assert found.value(0) <= np.sort(judged)[9] <= np.sort(judged)[-10] <= found.value(1)
