"""A document as the report and the browser show it."""

import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from corpusmill.review.browser.search import patterns_of
from corpusmill.review.html.markdown import as_html
from corpusmill.review.html.marking import differences, first_difference, shared_runs

TAGS = "p h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code table thead tbody tr th td hr br em strong span div"
PIECES = [
    *("<img src=x onerror=a>", "![a](//a.example/b)", "[a](javascript:b)", "<http://a.example>", "&#x202e;", "\u202e"),
    *(
        "\n",
        "\n\n",
        "```",
        '"><b>',
        "`",
        "$",
        "$$",
        "**",
        "*",
        "中",
        "# ",
        "> ",
        "- ",
        "1. ",
        "|",
        "|:-|",
        " ",
        "[a]: b",
    ),
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_markdown_has_only_the_tags_of_its_structure(text):
    page = LexborHTMLParser(as_html(text))
    for node in page.css("body *"):
        assert node.tag in TAGS.split()
        assert node.attributes.keys() <= {"class", "start", "style"}
        assert re.fullmatch(r"(text-align:\w+)?", node.attributes.get("style", ""))
    assert "\u202e" not in page.text()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("**注意：**内容", "<strong>注意：</strong>内容"),
        ("$a_1 * b_2 * c$ costs $5 or $6", '<span class="formula">$a_1 * b_2 * c$</span> costs $5 or $6'),
        ("![a](b) &amp;\n\n[c]: d", "![a](b) &amp;amp;</p>\n<p>[c]: d"),
        ("2*3*4 is *it*", "2*3*4 is <em>it</em>"),
        (f"{'> ' * 30}deep", "deep"),
        ("| a |\n|---|\n| b | hidden |", "hidden"),
        ("```not a language, but text\ncode\n```", "not a language, but text"),
    ],
)
def test_markdown_hides_nothing_that_is_trained_on(text, shown):
    assert shown in as_html(text)


SENTENCES = st.lists(
    st.sampled_from(["One two. ", "One three. ", "潮水涨了。", "潮水退了。", "\n", "four"]), max_size=30
)


@given(SENTENCES.map("".join), SENTENCES.map("".join))
def test_differences_cover_both_texts_and_mark_all_that_differs(left, right):
    rows = differences(left, right)
    assert bool(rows) == (left != right)
    for side, text in (("left", left), ("right", right)) if rows else ():
        parts = [f".{{{row.skipped}}}" + re.escape("".join(part for part, _ in getattr(row, side))) for row in rows]
        assert re.fullmatch("".join(parts), text, re.DOTALL)
    for row in rows:
        assert len({"".join(part for part, is_marked in side if not is_marked) for side in (row.left, row.right)}) == 1


def test_chinese_is_compared_by_character_and_an_item_by_its_shared_words():
    [row] = differences("今天潮水涨了。", "今天潮水退了。")
    assert row.right == [("今天潮水", False), ("退", True), ("了。", False)]
    marks = shared_runs("How many  pears are in the box? Seven are.", "so HOW many pears are in the box")
    assert marks == [("How many  pears are in the box", True), ("? Seven are.", False)]


def test_only_what_differs_is_marked_even_in_an_excerpt():
    text = "Ask me, from the fine points of manners to the science of wine.\n\n" + "It goes on and on. " * 30
    edited = text.replace("the", "a", 1).replace("\n\n", "\n")
    for row in (differences(text, edited)[0], first_difference(text, edited, 100)):
        assert [[part for part, is_marked in side if is_marked] for side in (row.left, row.right)] == [
            ["the", "\n"],
            ["a"],
        ]
    assert sum(len(part) for part, _ in row.left) == 101


@given(st.text('a(.*)[]{}\\^$|?+-&~#<b"“ 数據\n', max_size=12))
def test_a_query_finds_itself_in_polars_and_in_python(query):
    for pattern in patterns_of(query):
        assert re.search(pattern, query)
        assert pl.Series([query, ""]).str.contains(pattern).to_list() == [True, False]
