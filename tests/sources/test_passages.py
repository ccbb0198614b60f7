import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.sources.passages import split_records, split_text
from corpusmill.sources.reading import to_frame, to_row
from corpusmill.sources.record import Record

ENGLISH, CHINESE = "The tide came in over the flats. " * 3 + "It left.", "潮水漫过了滩涂，又退了下去。" * 3


def split(text, limit):
    return [part.decode() for part in split_text(text.encode(), limit)]


@pytest.mark.parametrize(
    ("heading", "paragraph"), [("## Part {}", ENGLISH), ("CHAPTER {}. The Sea", ENGLISH), ("第{}章 大海", CHINESE)]
)
def test_a_book_is_cut_before_its_headings(heading, paragraph):
    chapters = ["\n\n".join([heading.format(number), *[paragraph] * 5]) for number in range(1, 6)]
    assert split("\n\n".join(chapters), 1000) == chapters


@pytest.mark.parametrize("gap", ["\n\n", "\n"])
def test_without_headings_it_is_cut_between_paragraphs_and_leaves_no_scrap(gap):
    parts = split(gap.join([CHINESE] * 15), 1000)
    assert gap.join(parts) == gap.join([CHINESE] * 15)
    assert len(parts) == 3
    assert all(250 <= len(part.encode()) <= 1000 for part in parts)


@pytest.mark.parametrize(
    "block",
    [
        "```python\n" + "# a comment\n\nx = 1\n" * 100 + "```",
        "\n".join(["| a cell | another |"] * 100),
        "$$\n" + "x + y \\\\\n\n" * 200 + "$$",
        "key: -----BEGIN RSA PRIVATE KEY-----\n\n" + ("A" * 64 + "\n") * 30 + "-----END RSA PRIVATE KEY-----",
        "one long line " * 200 + "ends",
    ],
    ids=["code", "table", "formula", "key", "line"],
)
def test_what_belongs_together_is_not_cut(block):
    parts = split("\n\n".join([*[ENGLISH] * 5, block, *[ENGLISH] * 5]), 1000)
    [holder] = [part for part in parts if block in part]
    assert len(holder) < len(block) + 250


@given(st.lists(st.sampled_from([ENGLISH, CHINESE, "# Title", "```", "| a |", "$$", "", " "]), max_size=80))
def test_only_line_ends_are_lost(lines):
    text = "\n".join(lines)
    assert "".join(split(text, 300)).replace("\n", "") == text.replace("\n", "")


@pytest.mark.parametrize("names", [{}, {"own_id": "b1"}, {"url": "https://example.org/b", "snapshot": True}])
def test_each_passage_has_its_own_key_and_the_first_has_that_of_the_whole(names):
    book = Record(7, "\n\n".join([ENGLISH] * 40), title="Tides", licence="CC0-1.0", **names)
    others = [Record(8, ENGLISH), Record(9, error="invalid_json")]
    *passages, short, failed = split_records([book, *others], 1000)
    assert [short, failed] == others
    assert list(split_records([book], None)) == [book]
    whole, parts = (to_frame([to_row(record, "b", "") for record in records]) for records in ([book], passages))
    assert parts["key"].n_unique() == len(parts) > 3
    assert parts["key"][0] == whole["key"][0]
    assert parts.select("position", "url", "licence", "snapshot").unique().rows() == [(7, book.url, "CC0-1.0", False)]


def test_a_real_novel_is_cut_mostly_at_its_chapters(real_data):
    parts = split(gzip.decompress((real_data / "books/moby_dick.txt.gz").read_bytes()).decode(), 20_000)
    assert max(len(part.encode()) for part in parts) <= 20_000
    assert sum(part.startswith("CHAPTER") for part in parts) > 0.7 * len(parts)


def test_two_editions_of_a_book_have_nearly_the_same_passages():
    paragraphs = [f"{number} tides later, {ENGLISH}" for number in range(1000)]
    first = split("\n\n".join(paragraphs), 4000)
    second = split("\n\n".join([*[CHINESE] * 7, *paragraphs]), 4000)
    assert len(set(first) - set(second)) <= 3 < len(first) / 10
