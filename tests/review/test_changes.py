import random

import polars as pl
import pytest

from corpusmill.core.executor import Executor
from corpusmill.core.shards import Shards
from corpusmill.review.changes import (
    KINDS,
    changes_between,
    count_changes,
    estimate_changes,
    find_changes,
    sample_frame,
)
from corpusmill.review.committed import sample


def ledger(*records):
    """Each record is its id, its text's hash, and None if it is kept, a rule, or `=ID` if it is a duplicate."""
    rows = [
        [
            name,
            "web",
            text,
            *(
                ("dedup", "near", verdict[1:])
                if verdict and verdict[0] == "="
                else (verdict and "filter", verdict, None)
            ),
        ]
        for name, text, verdict in records
    ]
    return sample_frame(rows)


def counts(before, after):
    changes = find_changes(before, after)
    with Executor.temporary() as executor:
        stored = [Shards("ledger", [executor.store.put_table(ledger)]) for ledger in (before, after)]
        assert changes_between(*stored, *before.columns).sort("id").equals(changes.sort("id"))
    found = count_changes(changes)
    return {kind: found[kind] for kind in KINDS if found[kind]}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([("a", 1, None), ("b", 2, "=a")], [("a", 1, "=b"), ("b", 2, None)], {"swapped": 1}),
        ([("a", 1, None), ("b", 2, "=a")], [("b", 2, None)], {"swapped": 1}),
        ([("a", 1, None)], [("a", 1, "=b"), ("b", 2, None)], {"swapped": 1}),
        ([("a", 1, None)], [("b", 1, None)], {"swapped": 1}),
        ([("a", 1, None), ("b", 2, "=a")], [("a", 1, None), ("b", 2, None)], {"added": 1}),
        ([("a", 1, None), ("b", 2, None)], [("a", 1, None), ("b", 2, "=a")], {"removed": 1}),
        (
            [("a", 1, None), ("b", 2, "=a"), ("c", 3, "=a")],
            [("b", 2, None), ("c", 3, None)],
            {"swapped": 1, "added": 1},
        ),
        ([("a", 1, None), ("b", 2, "rule")], [("a", 3, None), ("b", 4, "other")], {"edited": 1}),
        ([("a", 1, None)], [("a", 2, "rule"), ("b", 3, None)], {"added": 1, "removed": 1}),
    ],
)
def test_kinds_of_change(before, after, expected):
    assert counts(ledger(*before), ledger(*after)) == expected


def test_estimates_are_near_the_exact_counts():
    chance, before, after = random.Random(1), [], []
    for number in range(30_000):
        name, twin, draw = f"{chance.getrandbits(80):020x}", f"{chance.getrandbits(80):020x}", chance.random()
        before.append((name, number, "rule" if draw < 0.1 else None))
        after.append((name, number + 10**6 * (draw > 0.8), "rule" if 0.1 < draw < 0.5 else None))
        if 0.4 < draw < 0.5:
            before.append((twin, number + 10**7, f"={name}"))
            after.append((twin, number + 10**7, None))
    sides = ledger(*before), ledger(*after)
    sources = [
        {"web": {"read": {"documents": s.height}, "kept": {"documents": s["stage"].null_count()}}} for s in sides
    ]
    samples = [sample_frame(sample(side)) for side in sides]
    assert [part.height for part in samples] == [1000, 1000]
    estimate = estimate_changes(*samples, *sources)
    assert estimate == pytest.approx(counts(*sides), rel=0.25)
    assert (
        estimate["added"] - estimate["removed"]
        == sources[1]["web"]["kept"]["documents"] - sources[0]["web"]["kept"]["documents"]
    )


def test_a_small_source_is_sampled_beside_a_large_one():
    chance = random.Random(2)
    records = ledger(*((f"{chance.getrandbits(80):020x}", number, None) for number in range(5000)))
    records = records.with_columns(source=pl.when(pl.col("text_hash") < 20).then(pl.lit("small")).otherwise("source"))
    assert sample(records) == sample(records.reverse())
    assert sum(row[1] == "small" for row in sample(records)) == 20
