import datetime
import gzip
import random
from itertools import pairwise
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from benchmarks.dedup import (
    CHINESE,
    ENGLISH,
    bare_stage,
    deduplicate,
    jaccard,
    on_one_template,
    plant_pairs,
    read_texts,
    share_removed,
)
from corpusmill.config.dedup import Dedup, MinHash
from corpusmill.config.sources import Source
from corpusmill.core import shards
from corpusmill.core.blocks import aligned_blocks
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.verdicts import VERDICTS
from corpusmill.dedup import buckets, candidates, duplicates, large
from corpusmill.dedup.bands import Banding, choose_bands, recall_curve
from corpusmill.dedup.components import add_edges, find_components, members_of
from corpusmill.dedup.duplicates import judge_block, send_duplicates, source_overlap
from corpusmill.dedup.ranking import Ranking


def words(name, count):
    return " ".join(f"{name}x{number}" for number in range(count))


def outcome(documents, **options):
    found = deduplicate(pl.DataFrame(documents) if isinstance(documents, dict) else documents, **options)
    return {row: (reason, kept) for row, reason, kept in found["row", "reason", "kept_row"].rows()}


def days(*numbers):
    return pl.Series([datetime.datetime(2024, 1, number) for number in numbers], dtype=pl.Datetime("ms"))


TEXT = words("a", 200)


def test_a_shared_preamble_makes_no_duplicates():
    assert not outcome([f"{TEXT} {words(f'own{number}', 200)}" for number in range(200)])


@pytest.mark.parametrize(
    ("similarity", "shingles", "count"), [(0.7, 400, 2000), (0.76, 32, 5000), (0.76, 100, 5000), (0.76, 5000, 300)]
)
def test_texts_on_one_template_stay_and_their_copies_go(similarity, shingles, count):
    family = on_one_template(similarity, shingles, count)
    found = outcome([*family, *(f"{text} and more" for text in family[:50])])
    assert sum(row < count for row in found) < count / 100
    assert all(found[count + row] == ("near", row) for row in range(50))


def test_a_new_threshold_reads_no_text():
    texts = [TEXT, f"{TEXT} {words('b', 30)}"]
    with mock.patch.object(candidates, "_shingles", side_effect=AssertionError):
        assert outcome(texts, threshold=0.85) == {1: ("near", 0)}
        assert not outcome(texts, threshold=0.89)


@pytest.mark.parametrize("check", ["signature", "exact"])
def test_a_chain_of_edits_loses_only_texts_close_to_one_that_stays(check):
    chain = [" ".join(f"w{number}" for number in range(6 * step, 6 * step + 200)) for step in range(50)]
    found = outcome(chain, check=check)
    assert 25 < len(found) < 42
    for row, (_, kept) in found.items():
        assert kept not in found
        assert jaccard(chain[row], chain[kept]) >= (0.8 if check == "exact" else 0.78)


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2), st.booleans()), min_size=1, max_size=14))
@settings(max_examples=25)
def test_resolution_equals_a_plain_greedy_pass(documents):
    texts = [" ".join(f"t{topic}w{n}" for n in range(2 * shift, 2 * shift + 60)) for shift, topic, _ in documents]
    stay, expected = [], {}
    for row, text in enumerate(texts):
        if not documents[row][2]:
            continue
        twin = next(other for other in range(row + 1) if texts[other] == text and documents[other][2])
        nearest = max(stay, key=lambda other: jaccard(text, texts[other]), default=None)
        if twin != row:
            expected[row] = expected.get(twin, ("exact", twin))
        elif nearest is not None and jaccard(text, texts[nearest]) >= 0.8:
            expected[row] = ("near", nearest)
        else:
            stay.append(row)
    stages = pl.Series([None if alive else "filter" for *_, alive in documents], dtype=pl.String)
    assert outcome({"text": texts, "stage": stages}, check="exact", bands=64, rows=2, shard_rows=5) == expected


def components(pairs, documents, parts=3):
    """Each linked row's component, and how many steps were made."""
    ends = np.array([(max(pair), min(pair)) for pair in pairs if pair[0] != pair[1]], np.uint64).reshape(-1, 2)
    with bare_stage() as stage, Shuffle.of(stage) as shuffle:
        edges = shuffle.spread(add_edges, [ends[:, 0]], [ends[:, 1]], parts=parts)
        stars = find_components(edges, parts, shuffle)
        found = pl.concat(members_of(first, stars, parts) for first in range(0, documents, shards.BLOCK_ROWS))
        return dict(found["row", "component"].rows()), len(list(shuffle.folder.iterdir()))


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=24))
def test_components_equal_a_plain_search(pairs):
    expected = list(range(20))
    for one, other in pairs * 20:
        expected[one] = expected[other] = min(expected[one], expected[other])
    with mock.patch.object(shards, "BLOCK_ROWS", 3):
        found, _ = components(pairs, 20)
    assert found == {row: first for row, first in enumerate(expected) if expected.count(first) > 1}


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_long_chain_takes_few_rounds(shuffled):
    rows = random.Random(0).sample(range(140_000), 140_000) if shuffled else range(140_000)
    found, steps = components(pairwise(rows), 140_000)
    assert (len(found), set(found.values())) == (140_000, {0})
    assert steps < 50


@pytest.mark.parametrize("check", ["signature", "exact"])
@pytest.mark.heavy
@pytest.mark.thorough
def test_the_result_depends_on_neither_order_nor_shards_nor_parts(monkeypatch, check):
    texts = [" ".join(f"t{n % 20}w{k}" for k in range(n // 20 * 3, n // 20 * 3 + 100)) for n in range(200)] * 2
    frame = pl.DataFrame({"text": texts, "id": [f"{random.Random(n).random()}" for n in range(400)]})

    def by_id(frame, **options):
        found = deduplicate(frame, **options)
        return sorted(found.select(frame["id"].gather(found["row"]), "reason", "value", "duplicate_of").rows())

    expected = by_id(frame, check=check)
    monkeypatch.setattr(candidates, "PART_BYTES", 10_000)
    monkeypatch.setattr(shards, "BLOCK_ROWS", 70)
    assert len(expected) > 300
    assert by_id(frame.sample(fraction=1, shuffle=True, seed=1), shard_rows=37, check=check) == expected


def test_short_texts_and_marks_are_told_apart():
    texts = ["red fox", "blue owl", "你好", "がっこう", "かっこう", "ปู่", "ปี", "má", "mà", "mã", "!!!", "???", "", ""]
    assert not outcome(texts)


@pytest.mark.parametrize("unit", ["word", "character"])
def test_a_chinese_notice_with_one_character_added(unit):
    notice = "".join(random.Random(0).sample([chr(code) for code in range(0x4E00, 0x5800)], 120))
    assert outcome([notice, f"{notice[:60]}请{notice[60:]}"], minhash=MinHash(unit=unit)) == {1: ("near", 0)}


def test_long_unrelated_books_stay_under_character_shingles(real_data):
    moby, alice = (
        gzip.decompress((real_data / f"books/{n}.txt.gz").read_bytes()).decode() for n in ("moby_dick", "alice")
    )
    assert not outcome([moby[:600_000], moby[600_000:], alice], minhash=MinHash(unit="character", ngram=5))


@pytest.mark.heavy
def test_a_hundred_thousand_near_copies_in_one_bucket():
    texts = pl.select(text=words("a", 120) + " " + pl.int_range(100_000).cast(pl.String))
    found = deduplicate(texts)
    assert (found.height, found["kept_row"].n_unique()) == (99_999, 1)


@pytest.mark.parametrize("scope", ["all", "source"])
@pytest.mark.heavy
@pytest.mark.thorough
def test_a_large_component_in_batches_loses_the_same_documents_in_any_order(monkeypatch, scope):
    chain = [" ".join(f"w{number}" for number in range(3 * step, 3 * step + 200)) for step in range(60)]
    texts = [*chain * 3, *[words("page", 80)] * 120, *(words(f"own{number}", 90) for number in range(20))]
    draw = random.Random(1)
    frame = pl.DataFrame({"text": texts, "id": [f"{draw.random()}" for _ in texts]}).with_columns(
        date=days(*(draw.randint(1, 4) for _ in texts)).scatter(range(0, len(texts), 7), None),
        source=pl.Series([draw.choice("ab") for _ in texts]),
        to_cut=pl.Series([draw.random() < 0.2 for _ in texts]),
    )

    def by_id(frame):
        found = deduplicate(frame, scope=scope, check="exact", shard_rows=50)
        return dict(found.select(frame["id"].gather(found["row"]), "duplicate_of").rows())

    expected, sizes, resolve = by_id(frame), [], duplicates._resolve
    monkeypatch.setattr(candidates, "SLICE_ROWS", 24)
    monkeypatch.setattr(large, "_MARKS_PER_BATCH", 8)
    monkeypatch.setattr(
        duplicates, "_resolve", lambda ranked, *rest: sizes.append(len(ranked)) or resolve(ranked, *rest)
    )
    found = by_id(frame)
    assert found.keys() == expected.keys() and len(found) > 250 and max(sizes) < 70
    text_of = dict(frame.select("id", "text").rows())
    assert all(kept not in found and jaccard(text_of[own], text_of[kept]) >= 0.8 for own, kept in found.items())
    assert by_id(frame.sample(fraction=1, shuffle=True, seed=1)) == found


@pytest.mark.heavy
@pytest.mark.thorough
def test_keys_and_edges_in_batches_and_rows_wider_than_a_packed_key_change_nothing(monkeypatch):
    texts = [" ".join(f"t{n % 5}w{k}" for k in range(n // 5 * 3, n // 5 * 3 + 100)) for n in range(50)] * 2
    expected = outcome(texts)
    monkeypatch.setattr(shards, "BLOCK_ROWS", 16)
    monkeypatch.setattr(buckets, "_PACKED_BITS", 3)
    monkeypatch.setattr(buckets, "_KEYS_PER_PARTITION", 100)
    monkeypatch.setattr(buckets, "partition_count", lambda *_: 2)
    monkeypatch.setattr(candidates, "partition_count", lambda *_: 2)
    monkeypatch.setattr("corpusmill.dedup.components._BATCH_EDGES", 4)
    assert outcome(texts, shard_rows=10) == expected != {}


def test_components_of_rows_past_32_bits():
    far, parts = 5 << 32, 2000
    ends = np.array([(far + 1, 7), (far + 2, far + 1), (far + 9, far + 8)], np.uint64)
    with bare_stage() as stage, Shuffle.of(stage) as shuffle:
        edges = shuffle.spread(add_edges, [ends[:, 0]], [ends[:, 1]], parts=parts)
        used = [0, far // shards.BLOCK_ROWS % parts]
        with mock.patch(
            "corpusmill.dedup.components.range", lambda count: used if count == parts else range(count), create=True
        ):
            stars = find_components(edges, parts, shuffle)
        found = pl.concat(members_of(first, stars, parts) for first in (0, far))
    assert dict(found["row", "component"].rows()) == {7: 7, far + 1: 7, far + 2: 7, far + 8: far + 8, far + 9: far + 8}


def test_a_crowded_bucket_hides_no_copy():
    family = [f"{TEXT} {words(f'own{number}', 70)}" for number in range(3000)]
    found = outcome([*family, *(f"{text} more" for text in family[:100])], check="exact")
    assert found == {3000 + number: ("near", number) for number in range(100)}


def test_one_document_of_three_million_words():
    text = pl.int_range(3_000_000, eager=True).cast(pl.String).str.join(" ").item()
    assert outcome([text, f"{text} end"]) == {1: ("near", 0)}


def test_the_newest_snapshot_stays_and_passages_of_one_article_all_do():
    pages = {"text": [words(name, 50) for name in "abc"], "url": "https://site.example/a", "date": days(1, 3, 2)}
    assert outcome(pages | {"snapshot": True}) == {0: ("url", 1), 2: ("url", 1)}
    assert not outcome(pages | {"snapshot": False})
    assert not outcome(pages | {"snapshot": True}, url=False)


def crawled_twice(earlier, later, **options):
    pages = {"text": [earlier, later], "url": "https://site.example/a", "date": days(1, 2), "snapshot": True}
    return outcome(pages, **options)


CHAPTER = words("chapter", 2000)


@pytest.mark.parametrize(
    "wall",
    [
        "Checking your browser before you go on. This is automatic, and may take up to five seconds.",
        "您访问的页面不存在或已被删除，请登录后重试，或返回首页继续浏览。",
        f"{words('chapter', 150)} Melden Sie sich an, um weiterzulesen.",
    ],
)
def test_a_wall_gives_way_to_the_page_whichever_came_first(wall):
    assert crawled_twice(CHAPTER, wall) == {1: ("url", 0)}
    assert crawled_twice(wall, CHAPTER) == {0: ("url", 1)}


def test_a_shorter_page_with_other_text_replaces_nothing():
    assert not crawled_twice(CHAPTER, words("login", 900))
    assert not crawled_twice(words("note", 120), words("login", 50))


def test_a_wall_in_a_preferred_source_replaces_nothing():
    pages = {"text": [CHAPTER, words("wall", 40)], "url": "https://site.example/a", "source": ["old", "new"]}
    sources = {"old": Source(path=""), "new": Source(path="", priority=1)}
    assert not outcome(pages | {"snapshot": True}, sources=sources)


@pytest.mark.parametrize(
    "later", [words("chapter", 600), f"{words('chapter', 700)} {words('new', 300)}", words("new", 1800)]
)
@pytest.mark.parametrize("check", ["signature", "exact"])
def test_a_shortened_edited_or_rewritten_page_replaces_the_old_one(later, check):
    assert crawled_twice(CHAPTER, later, check=check) == {0: ("url", 1)}


def test_a_long_error_page_at_many_urls_replaces_none_of_them():
    texts = [words(name, 60) for name in "bcd"] + [f"{TEXT} request {number}" for number in range(3)]
    urls = [f"https://site.example/{name}" for name in "abcabc"]
    found = outcome({"text": texts, "url": urls, "date": days(1, 1, 1, 2, 2, 2), "snapshot": True})
    assert found == {4: ("near", 3), 5: ("near", 3)}


def test_a_replaced_snapshot_names_a_document_that_stays_and_removes_none():
    urls = [f"https://site.example/{name}" for name in "aabc"]
    pages = {"text": [words("old", 50), TEXT, TEXT, words("old", 50)], "url": urls, "date": days(2, 3, 4, 1)}
    assert outcome(pages | {"snapshot": True}) == {0: ("url", 2), 1: ("exact", 2)}


def test_which_copy_stays():
    sources = {"web": Source(path=""), "books": Source(path="", priority=1)}

    def kept(source, date, ids, **standing):
        columns = {"source": source, "date": days(*date), "id": [*ids], **standing}
        return outcome({"text": [TEXT, f"{TEXT} more"], **columns}, sources=sources)

    second = {0: ("near", 1)}
    assert kept(["web", "books"], [2, 1], "ab", to_cut=[False, True]) == second
    assert kept("web", [2, 1], "ab", to_cut=[True, False]) == second
    assert kept("web", [1, 2], "ab") == second
    assert kept("web", [1, 1], "ba") == second
    assert kept(["web", "books"], [1, 1], "ab", stage=[None, "filter"]) == {}


def test_scope_and_references():
    sources = {"a": Source(path="", priority=9), "b": Source(path=""), "old": Source(path="", reference=True)}
    other = words("b", 200)
    documents = {
        "text": [TEXT, TEXT, TEXT, other, f"{other} more", other, other],
        "source": ["a", "b", "b", "a", "b", "old", "old"],
        "stage": [None] * 5 + ["filter", None],
    }
    known = {3: ("exact", 5), 4: ("near", 5)}
    assert outcome(documents, sources=sources) == {1: ("exact", 0), 2: ("exact", 0), **known}
    assert outcome(documents, sources=sources, scope="source") == {2: ("exact", 1), **known}


def test_verdicts_and_cluster_sizes_across_blocks(monkeypatch):
    monkeypatch.setattr(shards, "BLOCK_ROWS", 3)
    other, ranking = words("b", 200), Ranking.of({"web": Source(path=""), "old": Source(path="", reference=True)})
    found = deduplicate([other, TEXT, "alone", f"{TEXT} more", other, TEXT, "a reference"])
    earlier = VERDICTS.empty().clear(7).with_columns(source=pl.Series(["web"] * 6 + ["old"]))
    with bare_stage() as stage, Shuffle.of(stage) as shuffle:
        partitions = shuffle.spread(send_duplicates, map(stage.store.put_table, found.iter_slices(2)))
        blocks = aligned_blocks(Shards("", [stage.store.put_table(earlier)]))
        judged = pl.concat(pl.DataFrame.hstack(*judge_block(block, partitions, ranking)) for block in blocks)
        assert source_overlap(partitions) == [{"source": "web", "kept_source": "web", "url": 0, "exact": 2, "near": 1}]
    assert judged["reason"].to_list() == [None, None, None, "near", "exact", "exact", "reference"]
    assert judged["limit"].to_list() == [None, None, None, 0.8, None, None, None]
    assert judged["duplicate_of"][3:6].cast(pl.Int64).to_list() == [1, 0, 1]
    assert judged["cluster_size"].to_list() == [2, 3, 1, 0, 0, 0, 0]


def test_the_ends_of_the_threshold():
    texts = [TEXT, TEXT.replace(" ", ", "), f"{TEXT} {words('b', 20)}", TEXT.upper()]
    assert outcome(texts, threshold=1) == {1: ("near", 0), 3: ("exact", 0)}
    assert outcome(texts, threshold=None) == {3: ("exact", 0)}
    assert not outcome(texts, threshold=None, exact=False)
    with pytest.raises(ValidationError, match="greater than 0"):
        Dedup(threshold=0)
    with pytest.raises(BuildError, match="Raise the threshold"):
        choose_bands(Dedup(threshold=0.001), 128)


def test_bands_are_chosen_for_recall_or_given():
    assert choose_bands(Dedup(), 128) == Banding(128, 18, 7)
    assert choose_bands(Dedup(bands=14, rows=8), 112).compared(0.8) == pytest.approx(0.92, abs=0.005)
    with pytest.raises(BuildError, match=r"raise minhash\.permutations"):
        choose_bands(Dedup(bands=20, rows=8), 128)


def test_the_curve_agrees_with_a_simulation():
    rng = np.random.default_rng(0)
    compared = (rng.random((40_000, 9, 13)) < 0.82).all(2).any(1)
    point = recall_curve(Banding(128, 9, 13), Dedup(threshold=0.815))[41]
    assert point["compared"] == pytest.approx(compared.mean(), abs=0.01)
    agreeing = rng.binomial(2048, 0.82, 40_000) / 2048
    assert point["removed"] == pytest.approx((compared & (agreeing >= 0.815)).mean(), abs=0.015)


@pytest.mark.parametrize("path", [ENGLISH, CHINESE])
@pytest.mark.heavy
def test_planted_pairs(real_data, path):
    texts = read_texts(real_data / path)
    pairs = {level: plant_pairs(texts, level, 300) for level in (0.9, 0.85, 0.7, 0.6)}
    assert share_removed(pairs[0.9], "signature") >= 0.99
    assert share_removed(pairs[0.85], "signature") >= 0.98
    assert share_removed(pairs[0.85], "exact") >= 0.98
    assert share_removed(pairs[0.7], "signature") == 0
    assert share_removed(pairs[0.6], "signature") == 0


def test_labelled_pairs(real_data):
    labelled = pl.read_ndjson(real_data / "labelled/near-duplicates.jsonl.gz", infer_schema_length=None)
    found = {frozenset(labelled["id"][[row, kept]]) for row, (_, kept) in outcome(labelled["text"]).items()}
    assert found == {frozenset(pair) for pair in labelled.select("id", "duplicate_of").drop_nulls().rows()}
    assert len(found) == 20
