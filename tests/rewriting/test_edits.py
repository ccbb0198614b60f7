import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.dedup import bare_stage
from corpusmill.config.contamination import Decontaminate
from corpusmill.config.dedup import Dedup
from corpusmill.config.redact import Redact
from corpusmill.config.sources import Source
from corpusmill.contamination.decisions import decide
from corpusmill.contamination.scan import StoredIndex
from corpusmill.core import shards
from corpusmill.core.blocks import aligned_blocks
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.contamination import SHARD_HITS
from corpusmill.core.tables.verdicts import VERDICTS, add_verdicts
from corpusmill.dataset.audit import check, send_hits, tally_kept
from corpusmill.dedup.ranking import Ranking
from corpusmill.dedup.rewriting import edits
from corpusmill.dedup.rewriting.edits import _join, _widen
from corpusmill.dedup.rewriting.recheck import recheck
from corpusmill.dedup.rewriting.units import find_units
from corpusmill.prepare.privacy.redaction import redact


def units_of(text, by_line, min_bytes=0):
    found = find_units(pl.Series(["", text]), by_line, min_bytes)
    return [(text.encode()[start:end].decode(), hashed) for _, start, end, hashed in found.rows()]


@given(st.text("aAb红 \n", max_size=40), st.booleans(), st.integers(0, 3))
def test_units_equal_a_plain_split(text, by_line, min_bytes):
    parts = (part.strip() for part in re.split(r"\n" if by_line else r"\n\s*\n", text))
    units = units_of(text, by_line, min_bytes)
    assert [unit for unit, _ in units] == [part for part in parts if len(part.encode()) >= max(min_bytes, 1)]
    plain = [("".join(unit.lower().split()), hashed) for unit, hashed in units]
    assert len(set(plain)) == len(dict(plain)) == len({hashed for _, hashed in plain})


@pytest.mark.parametrize(("by_line", "expected"), [(True, ["Text"]), (False, ["| a |\n| b |", "Text"])])
def test_code_headings_and_single_table_rows_stay(by_line, expected):
    text = "# Title\n\n```python\nimport os\n\nimport sys\n\nimport re\n```\n\n| a |\n| b |\n\nText"
    assert [unit for unit, _ in units_of(text, by_line)] == expected


def test_only_a_long_document_with_few_passages_is_cut():
    spans = [(0, 100, 150, 900), (1, 100, 150, 9000), (1, 500, 560, 9000), (1, 8900, 8950, 9000), (2, 0, 5000, 9000)]
    spans += [(3, start, start + 50, 90_000) for start in range(0, 11_000, 1000)]
    hits = pl.DataFrame(spans, ["row", "start", "end", "bytes"], orient="row")
    hits = hits.with_columns(benchmark=pl.lit("quiz"), matches=2, own=True)
    drops, cuts = decide(hits, Decontaminate(action="cut"))
    assert drops.rows() == [(0, "quiz", 2), (2, "quiz", 2), (3, "quiz", 22)]
    assert cuts.rows() == [(1, 0, 760), (1, 8700, 9000)]
    assert decide(hits, Decontaminate())[0]["row"].to_list() == [0, 1, 2, 3]

    drops, cuts = decide(hits.with_columns(own=False), Decontaminate())
    assert drops["row"].to_list() == [2]
    assert cuts.rows() == [span[:3] for span in spans if span[0] != 2]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("One. He said “QUOTE, and so on.” Two.", "One. Two."),
        ("One.\n\nQUOTE. Two.", "One.\n\nTwo."),
        ("One. QUOTE.\n\nTwo.", "One.\n\nTwo."),
        ("# One\n\nQUOTE\n\nTwo.", "# One\n\nTwo."),
        ("- one\n- QUOTE\n- two", "- one\n- two"),
        ("One. It was\nwrapped, QUOTE and\nso on. Two.", "One. Two."),
        ("So QUOTE. Two.", "Two."),
        ("One. So QUOTE", "One."),
        ("第一句。他说：“QUOTE，等等。”第二句。", "第一句。第二句。"),
        ("a " * 300 + "QUOTE" + " b" * 300, "a " * 299 + "a" + " b" * 300),
    ],
)
def test_a_passage_goes_with_its_sentences_and_no_more(text, left):
    start = text.encode().index(b"QUOTE")
    assert _join(text.encode(), [_widen(text.encode(), start, start + 5, "benchmark")]).decode() == left


@pytest.mark.parametrize("scope", ["all", "source"])
def test_an_edited_document_that_became_a_copy_hands_over_its_cluster(monkeypatch, scope):
    monkeypatch.setattr(shards, "BLOCK_ROWS", 1)
    documents = pl.DataFrame(
        {
            "id": [*"abcde"],
            "source": ["web", "web", "web", "web", "books"],
            "date": pl.Series([None] * 5, dtype=pl.Datetime("ms")),
            "content_hash": [b"1111", b"1111", b"2222", b"3333", b"4444"],
            "cluster_size": pl.Series([2, 0, 1, 1, 1], dtype=pl.UInt32),
        }
    )
    earlier = add_verdicts(
        VERDICTS.empty().clear(5), "dedup", pl.DataFrame({"row": 1, "reason": "exact", "duplicate_of": "a"})
    )
    edited = pl.DataFrame({"row": [0, 3, 4], "content_hash": [b"2222", None, b"2222"]})
    ranking = Ranking.of({"web": Source(path=""), "books": Source(path="")})
    with bare_stage() as stage:
        frames = earlier, documents.select("cluster_size"), documents.drop("cluster_size"), edited
        earlier, sizes, documents, edited = (Shards("", [stage.store.put_table(frame)]) for frame in frames)
        final = recheck(stage, earlier, sizes, [documents], edited, ranking, Dedup(scope=scope))
        verdicts, clusters = (table.read() for table in final)
    last = ("exact", "c") if scope == "all" else (None, None)
    assert verdicts["reason", "duplicate_of"].rows() == [
        *[("exact", "c")] * 2,
        (None, None),
        ("nothing_left", None),
        last,
    ]
    assert clusters.to_series().to_list() == ([0, 0, 4, 0, 0] if scope == "all" else [0, 0, 3, 0, 1])


def test_the_audit_fails_on_a_copy_unless_the_user_keeps_it(monkeypatch):
    monkeypatch.setattr(shards, "BLOCK_ROWS", 2)
    hashes = [b"1111", b"2222", b"2222", b"1111"]
    columns = {"id": [*"abcd"], "source": ["web"] * 3 + ["books"], "stage": [None, None, "dedup", None]}
    with bare_stage() as stage, Shuffle.of(stage) as shuffle:
        whole = Shards("", [stage.store.put_table(pl.DataFrame(columns | {"content_hash": hashes}))])
        found = shuffle.spread(send_hits, [stage.store.put_table(SHARD_HITS.empty())], [0])
        tallies = shuffle.spread(tally_kept, aligned_blocks(whole), found=found, edited=None, parts=2)
        with pytest.raises(BuildError, match="such as d and a"):
            check(tallies, 2, whole, True, Dedup(), shuffle)
        for settings in (Dedup(exact=False), Dedup(scope="source")):
            counts = check(tallies, 2, whole, True, settings, shuffle)
            assert counts == {"documents": 3, "collisions": 0, "duplicates": 1}


def test_a_value_that_a_cut_joins_is_redacted(monkeypatch):
    monkeypatch.setattr(edits, "tokenize", lambda frame, _: (frame.select(ids=pl.lit(b"")), frame.select(tokens=0)))
    body = "x7Kq2Lm9Zp4Rt8Vw1Yb6Nc3Hd5Jf0Gs2Qe9Ua7Ti4Oo"
    header, footer, advert = "-----BEGIN PRIVATE " + "KEY-----\n", "\n-----END PRIVATE KEY-----", "点击这里\n"
    start = len(header)
    plan = pl.DataFrame({"row": [0], "start": start, "end": start + 12, "reason": "repeated", "has_copies": False})
    texts = pl.DataFrame({"text": [header + advert + body + footer]})
    assert redact(texts["text"], Redact())[0].equals(texts["text"])
    rewritten, _ = edits.edit_shard(texts, 0, plan, 1, None, StoredIndex((), (), ()), Redact())
    assert rewritten["text"].item() == header + "[PRIVATE_KEY]" + footer
