import random

import polars as pl
import pytest

from corpusmill.cli.takedown import _entries_in
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.dedup.sketches import Sketches, _hashes, is_copy, sketches_of
from corpusmill.review.takedown import Entry
from corpusmill.sources.takedowns import Takedowns, text_lines
from tests.prose import documents


def copies(listed, texts):
    return Takedowns(text_lines(pl.Series(listed))).lists_text(pl.Series(texts))[1].to_list()


def edited(text, share, seed=0):
    draw = random.Random(seed)
    return " ".join(f"x{draw.random()}" if draw.random() < share else word for word in text.split())


def test_copies_go_and_pages_that_only_share_a_part_stay():
    text, comments, template, other, *book = documents(40, sentences=30)
    going = [text, text.upper(), edited(text, 0.01), f"{text}\n\n{comments}", text[: len(text) * 2 // 3]]
    staying = [other, edited(text, 0.15), text[:200] + other, " ".join([*book, text]), text[:300], ""]
    assert copies([text], going + staying) == [True] * len(going) + [False] * len(staying)
    assert copies([f"{template} {text}"], [f"{template} {other}"]) == [False]


def test_chinese_and_short_texts():
    draw = random.Random(1)
    text, other = ("".join(chr(draw.randrange(0x4E00, 0x5E00)) for _ in range(600)) for _ in range(2))
    assert copies([text], [f"转载：{text[:300]}的{text[301:]}", other]) == [True, False]
    notice = "This site uses cookies to improve your experience."
    assert copies([notice, "★ ★"], [notice.lower(), f"{notice} {other[:30]}", "★  ★", "☆"]) == [
        True,
        False,
        True,
        False,
    ]


def test_the_probes_find_what_comparing_every_pair_does():
    listed = documents(20, seed=1, sentences=20)
    texts = pl.Series([edited(text, share, seed) for seed, text in enumerate(listed) for share in (0.01, 0.03, 0.05)])
    sketches = sketches_of(pl.Series(listed))
    plain = [place for place, hashes in enumerate(_hashes(texts)) if any(is_copy(hashes, one) for one in sketches)]
    assert 20 <= len(plain) < len(texts)
    assert Sketches(sketches).copies_among(texts) == plain


def test_a_list_of_an_earlier_release_still_matches():
    """Users have committed these hashes."""
    lines = [
        "url f6a084b3d4947d2f",
        "domain ae6837490a555c74",
        "text 7e0e2a207897e3155dc4a1cd9499cc69 2nzOdIV/1IgKv0SO",
    ]
    takedowns = Takedowns(lines)
    urls = pl.DataFrame({"url": ["https://example.org/a/b?x=1", "https://a.example.net/", "https://example.org/"]})
    assert takedowns.lists_address(urls).to_list() == [True, True, False]
    exact, near = takedowns.lists_text(
        pl.Series(["The mill 磨坊 grinds all night.", "The mill 磨坊, grinds all night"])
    )
    assert (exact.to_list(), near.to_list()) == ([True, False], [True, True])


@pytest.mark.parametrize(
    ("typed", "same", "others"),
    [
        (
            "HTTP://WWW.Example.org:80/a%7Eb/?utm_source=x&b=2&a=1#top",
            ["https://example.org/a~b?a=1&b=2"],
            ["https://example.org/a~b", "https://example.org/A~b?a=1&b=2"],
        ),
        ("example.org/新闻", ["https://example.org/%E6%96%B0%E9%97%BB/"], ["https://example.org/新闻/2"]),
        ("https://example.org/", ["http://www.example.org"], ["https://example.org/page"]),
        ("<https://例子.中国/a>", ["https://xn--fsqu00a.xn--fiqs8s/a"], [None]),
        ("*.Example.org", ["https://a.b.example.org:8080/x", "example.org"], ["https://notexample.org/", ""]),
        ("xn--fsqu00a.xn--fiqs8s", ["https://www.例子.中国/a"], ["https://中国/"]),
    ],
)
def test_addresses_in_any_spelling(typed, same, others):
    found = Takedowns(Entry.parse(typed).lines).lists_address(pl.DataFrame({"url": same + others}))
    assert found.to_list() == [True] * len(same) + [False] * len(others)


def test_a_public_suffix_is_refused():
    with pytest.raises(BuildError, match="public suffix"):
        Entry.parse("co.uk")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.txt", "# March\r\n\r\nhttps://a.org/x,y \r\nb.org\r\n".encode("utf-16")),
        ("list.csv", b'"https://a.org/x,y"\nb.org\n'),
        ("list.csv", b"Requests\n\nID;From;Domain;URL\n1;firm.com;a.org;https://a.org/x,y\n;;;\n2;firm.com;b.org;\n"),
        ("list.jsonl", b'{"url": "https://a.org/x,y", "by": "firm.com"}\n{"domain": "b.org"}\n'),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(_entries_in(tmp_path / name)) == ["https://a.org/x,y", "b.org"]


def test_a_table_with_no_known_column_is_refused(tmp_path):
    (path := tmp_path / "list.csv").write_text("firm.com,a.org\nfirm.com,b.org\n")
    with pytest.raises(BuildError, match="Call one column url"):
        list(_entries_in(path))


@pytest.mark.parametrize("line", ["<<<<<<< HEAD", "https://example.org/page", "text " + "0" * 32 + " AAAA"])
def test_a_damaged_list_is_refused(tmp_path, line):
    (path := tmp_path / "a.txt").write_text(f"# note\n{line}\n")
    with pytest.raises(BuildError, match="line 2"):
        Takedowns.read((HashedFile("a.txt", 0, line, path),))
