"""Ids that are made part by part."""

import random
from collections import Counter

import polars as pl
import pytest
from xxhash import xxh3_128_hexdigest

from benchmarks.dedup import bare_stage
from corpusmill.config.redact import Redact
from corpusmill.core import shards
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.records import ORIGINS
from corpusmill.sources import catalog


def catalog_of(records):
    given = pl.DataFrame(records, ["source", "key", "raw_hash", "url"], orient="row")
    frame = ORIGINS.empty().clear(len(records)).with_columns(given).cast(ORIGINS.schema)
    with bare_stage() as stage, Shuffle.of(stage) as shuffle:
        origins = Shards("", [stage.store.put_table(part) for part in frame.iter_slices(23)])
        ids = catalog.assign_ids(origins, shuffle)
        blocks = zip(origins.blocks(), origins.firsts(), strict=True)
        made = (catalog.catalog_block(block.read(), first, ids, Redact()) for block, first in blocks)
        return pl.concat(catalog.hstack(hashes) for catalog, hashes, _ in made)


def plain_ids(records):
    keys, seen, ids = Counter(record[:2] for record in records), Counter(), {}
    for row, (source, key, text, _) in sorted(enumerate(records), key=lambda item: item[1][3]):
        words = [source, key, *[text] * (keys[source, key] > 1 and key != text)]
        words += [seen[source, key, text]] * (seen[source, key, text] > 0)
        seen[source, key, text] += 1
        ids[row] = xxh3_128_hexdigest(" ".join(map(str, words)).encode())[:20]
    return [ids[row] for row in range(len(records))]


@pytest.mark.parametrize("block_rows", [10, 1000])
def test_ids_equal_their_definition(monkeypatch, block_rows):
    monkeypatch.setattr(shards, "BLOCK_ROWS", block_rows)
    rng = random.Random(0)
    records = [
        (rng.choice("ab"), 1000 + int(rng.expovariate(0.1)), rng.randint(1000, 1002), rng.choice("xyz"))
        for _ in range(150)
    ]
    assert catalog_of(records)["id"].to_list() == plain_ids(records)
    assert len(set(plain_ids(records))) == 150


def test_urls_that_redaction_makes_alike_keep_their_own_hashes():
    found = catalog_of([("a", key, 1, f"https://site.example/?to=jo{key}@corp.example") for key in (1, 2)])
    assert set(found["url"]) == {"https://site.example/?to=[EMAIL]"}
    assert found["url_hash"].n_unique() == 2


def test_a_collision_between_blocks_is_refused(monkeypatch):
    monkeypatch.setattr(shards, "BLOCK_ROWS", 1)
    monkeypatch.setattr(catalog, "xxh3_128_hexdigest", lambda _: "f" * 32)
    with pytest.raises(BuildError, match="two records got the id ffff"):
        catalog_of([("a", 1, 1, "x"), ("a", 2, 2, "x")])


def test_more_records_than_rows_can_number_are_refused():
    catalog.check_size(2**40)
    with pytest.raises(BuildError, match=r"1,099,511,627,777 records.*several workspaces"):
        catalog.check_size(2**40 + 1)
