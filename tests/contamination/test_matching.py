import re
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.contamination import DISGUISES, benchmark_at, build_index, plant, verdicts_on
from benchmarks.dedup import CHINESE, ENGLISH, read_texts
from corpusmill.config.contamination import Overlap
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import Item
from corpusmill.contamination.patterns import make_patterns
from corpusmill.contamination.search import find_hits, make_index
from corpusmill.contamination.spelling import room_for_spelling, spell
from corpusmill.core.text.buffers import to_texts
from corpusmill.core.text.words import room_for_words, split_words
from corpusmill.prepare.privacy.redaction import redact

LONG = "Janet's ducks lay 1,600 eggs per day and she sells the remainder at the \"farmers' market\" for cash. How much?"
NINE = "Which planet in our solar system has most moons?"
ZH = "在农业生产中被当作极其重要的劳动对象发挥作用，最主要的不可替代的基本生产资料是"


def index_of(*items):
    items = [item if isinstance(item, Item) else Item("", [item], [], []) for item in items]
    patterns, _ = make_patterns(items, Overlap(), Redact())
    return make_index(["quiz"], [pl.DataFrame({"item": [str(n) for n in range(len(items))]})], [patterns])


def is_found(item, text):
    return not find_hits(pl.Series([f"Some words before. {text} And some after."]), index_of(item)).is_empty()


@given(st.text("aB1 ,\né红が\u0301\u200bปู่ไ😀Ａ", max_size=30))
def test_spelling_has_the_one_definition_of_a_word(text):
    data, offsets = to_texts(pl.Series([text]))
    words, spelling = room_for_words(offsets), room_for_spelling(offsets)
    count = split_words(data, 0, offsets[1], words)
    assert spell(data, 0, offsets[1], spelling) == count
    assert np.array_equal(spelling.places[:count], words.starts[:count])


VOCABULARY = [f"{first}{second}q" for first in "bcdfg" for second in "aeiou"]


@given(st.lists(st.permutations(VOCABULARY), min_size=1, max_size=3), st.data())
def test_hits_equal_a_plain_search_for_13_grams(items, data):
    cuts = st.tuples(st.sampled_from(items), st.integers(0, 12), st.integers(8, 18))
    words = [
        word for item, first, count in data.draw(st.lists(cuts, max_size=4)) for word in item[first : first + count]
    ]
    expected = set()
    for number, item in enumerate(items):
        ngrams = [item[first : first + 13] for first in range(len(item) - 12)]
        starts = (first for first in range(len(words)) if words[first : first + 13] in ngrams)
        expected |= {(str(number), byte) for first in starts for byte in range(4 * first, 4 * first + 51)}
    hits = find_hits(pl.Series(["", " ".join(words)]), index_of(*map(" ".join, items)))
    assert set(hits["document"]) <= {1}
    assert {(item, byte) for item, *span in hits["item", "start", "end"].rows() for byte in range(*span)} == expected


@pytest.mark.parametrize(
    ("item", "text"),
    [
        (ZH, ZH[3:30].replace("，", ",\n")),
        ("孵化鸡蛋时立体孵化器的最适温度是多少", "孵化鸡蛋时，立体孵化器的最适温度是多少？"),
        (LONG, LONG.upper().replace("'", "’").replace(" ", "\n")),
        (LONG, re.sub(r"[^\w ]", "", LONG).replace("remainder", "re-\nmainder")),
        (NINE, NINE.lower()),
        (
            unicodedata.normalize("NFD", "Où était le café préféré de René à Orléans?"),
            "Où était le café préféré de René à Orléans",
        ),
        (
            "Où était le café préféré de René à Orléans?",
            unicodedata.normalize("NFD", "Où était le café préféré de René à Orléans"),
        ),
        ("Wie groß ist die größte Straße der Stadt Gießen?", "WIE GROSS IST DIE GRÖSSTE STRASSE DER STADT GIESSEN"),
        ("What do Tom &amp; Jerry order at the cafÃ© today?", "What do Tom & Jerry order at the café today?"),
    ],
)
def test_found(item, text):
    assert is_found(item, text)


def test_an_item_with_a_phone_number_is_found_redacted_or_not():
    item = "Who answers when Maria calls +1 202-555-0143 from her office at noon?"
    [redacted] = redact(pl.Series([item]), Redact())[0]
    assert "0143" not in redacted
    assert is_found(item, redacted)
    assert is_found(item, item)


@pytest.mark.parametrize(
    "shared",
    [
        "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18",
        ". " * 40,
        "全国人民代表大会常务委员会",
        "one two three four five six seven eight nine ten eleven twelve thirteen fourteen",
        "for i in range(n): for j in range(i + 1, n): if a[i] > a[j]:",
        "ha " * 30,
        "the quick brown foxes jumped over some lazy dogs near that river",
    ],
)
def test_not_a_hit(shared):
    assert not is_found(f"Consider carefully {shared} before giving your answer", shared)


SPEECH = (
    "Four score and seven years ago our fathers brought forth on this continent a new nation, conceived in liberty, "
    "and dedicated to the proposition that all men are created equal."
)
SLOGAN = "人民日益增长的美好生活需要和不平衡不充分的发展之间的矛盾"
ASKED = "Which earlier document does the speaker echo here?"
CHOICES = ["The Mayflower Compact", "The Declaration of Independence", "Common Sense", "The Federalist"]
SOLUTION = (
    "She keeps four hundred eggs for the bakery in town, which leaves twelve hundred for the stall. At ten cents "
    "apiece the stall brings in one hundred and twenty dollars, and nothing else is sold that day."
)


def kinds_of_hit(item, text):
    return set(find_hits(pl.Series([f"Some words before. {text} And some after."]), index_of(item))["own"])


@pytest.mark.parametrize(
    ("item", "text"),
    [
        (Item("", [f"{SPEECH}\n{ASKED}"], CHOICES, []), SPEECH),
        (Item("", [f"{SPEECH}\nWho?"], [], []), SPEECH),
        (Item("", [f'Name who said: "{SPEECH}"'], [], []), SPEECH),
        (Item("", [f"Lincoln began: {SPEECH} In which year did he say so?"], [], []), f"{SPEECH} " * 20),
        (Item("", [NINE], [], [], [SPEECH]), SPEECH),
        (Item("", [f"我国社会主要矛盾是{SLOGAN}，这说明"], ["甲", "乙"], []), f"我国社会主要矛盾是{SLOGAN}。"),
        (Item("", ["我国社会的主要矛盾是"], [SLOGAN, "阶级矛盾"], []), SLOGAN),
        (Item("", [NINE], [], [SOLUTION]), SOLUTION[:75]),
    ],
)
def test_what_an_item_quotes_is_only_a_passage(item, text):
    assert kinds_of_hit(item, text) == {False}


@pytest.mark.parametrize(
    ("item", "text"),
    [
        (Item("", [f"{SPEECH}\n{ASKED}"], CHOICES, []), f"{SPEECH} {ASKED}"),
        (Item("", [f"{SPEECH * 3}\n{ASKED}"], CHOICES, []), " ".join([ASKED, *CHOICES])),
        (Item("", [f"{SOLUTION} {LONG}"], [], []), f"{SOLUTION.replace('four', 'five').replace('ten', 'six')} {LONG}"),
        (Item("", [f"import math\n{SOLUTION}"], [], []), SOLUTION),
        (Item("", [NINE], [], [SOLUTION]), SOLUTION.replace("ten", "10")),
        (Item("", ["我国社会的主要矛盾是"], [SLOGAN, "阶级矛盾"], []), f"我国社会的主要矛盾是 A.{SLOGAN} B.阶级矛盾"),
    ],
)
def test_an_items_question_or_answer_is_its_own(item, text):
    assert kinds_of_hit(item, text) == {True}


def test_the_article_that_a_set_took_its_passage_from_loses_only_that(tmp_path):
    pl.DataFrame({"question": NINE, "context": SPEECH, "solution": SOLUTION}).write_ndjson(tmp_path / "quiz.jsonl")
    index = build_index([benchmark_at(tmp_path / "quiz.jsonl")], Overlap(), Redact())
    drops, cuts = verdicts_on(pl.Series([f"{text} {'More words. ' * 600}" for text in (SPEECH, SOLUTION, NINE)]), index)
    assert (drops["row"].to_list(), cuts.rows()) == ([1, 2], [(0, 0, len(SPEECH) - 1)])


def test_an_ending_that_items_share_is_no_hit():
    ending = f"{SOLUTION} What do you make of that?"
    assert (
        find_hits(pl.Series([ending]), index_of(*(f"About {word}. {ending}" for word in VOCABULARY)))
        .filter("own")
        .is_empty()
    )


def test_untouched_pages_that_quote_what_published_sets_quote_stay(real_data):
    sets = [benchmark_at(real_data / f"evals/{name}-test.tar.gz") for name in ("cmmlu", "mmlu")]
    texts = [*read_texts(real_data / ENGLISH), f"县长在会上说，主要矛盾已经转化为{SLOGAN}，所以要把钱花在教育上。" * 12]
    drops, cuts = verdicts_on(pl.Series(texts), build_index(sets, Overlap(), Redact()))
    assert (drops.height, cuts["row"].n_unique()) == (0, 4)


def test_a_match_ends_with_a_word():
    assert not is_found(NINE, NINE.replace("moons", "moonshine"))


@pytest.mark.parametrize("labels", [["", "", "", ""], ["A.", "B.", "C.", "D."], ["(1)", "(2)", "(3)", "(4)"]])
@pytest.mark.parametrize(
    "question", ["Largest planet?", "Which one of the following statements is not correct?", "最大的行星是"]
)
def test_a_short_or_stock_question_needs_its_choices(question, labels):
    item = Item("", [question], ["Jupiter is", "Saturn is", "Mars is", "Venus is"], [])
    assert not is_found(item, question)
    assert is_found(item, "\n".join([question, *map(" ".join, zip(labels, item.choices, strict=True))]))


def test_a_template_is_no_hit_but_each_item_made_from_it_is():
    template = "Read the passage below with care and then answer the question that follows in your own words:"
    items = [f"{template} {word} {word}s" for word in VOCABULARY]
    hits = find_hits(pl.Series([template, items[7]]), index_of(*items))
    assert hits["document", "item"].rows() == [(1, "7")]


def test_each_of_thousands_of_items_that_open_alike_is_told_apart():
    items = [f"Work out the total price, tax included, of {number} pens" for number in range(1000, 6000)]
    hits = find_hits(pl.Series([*items, items[0].replace("1000", "9999")]), index_of(*items))
    assert hits["document", "item"].rows() == [(number, str(number)) for number in range(5000)]


def test_two_sets_that_share_an_item_are_both_named():
    questions = [[NINE, NINE.replace("moons", "rings")], [NINE.replace("moons", "water"), NINE]]
    patterns = [make_patterns([Item("", [text], [], []) for text in one], Overlap(), Redact())[0] for one in questions]
    index = make_index(["a", "b"], [pl.DataFrame({"item": ["1", "2"]})] * 2, patterns)
    hits = find_hits(pl.Series([*questions[0], questions[1][0]]), index)
    assert hits["document", "benchmark", "item"].rows() == [(0, "a", "1"), (0, "b", "2"), (1, "a", "2"), (2, "b", "1")]


def test_a_question_that_a_set_repeats_is_still_found():
    items = [Item("", [NINE], [], [f"Solution {number}"]) for number in range(30)]
    assert len(make_patterns(items, Overlap(), Redact())[1]) == 30
    assert find_hits(pl.Series([NINE]), index_of(*items))["item"][0] == "0"


def test_items_too_short_to_match_are_known():
    items = [Item("", [question], [], [LONG]) for question in ("What is 2 + 2?", NINE, "…")]
    assert make_patterns(items, Overlap(), Redact())[1].to_list() == [1]


def test_more_hits_than_there_is_room_for_at_first():
    assert find_hits(pl.Series([f"{NINE} no. " * 70_000]), index_of(NINE)).height == 70_000


@pytest.mark.parametrize(
    "name", ["cmmlu-test.tar", "gsm8k-test.jsonl", "humaneval.jsonl", "math500.jsonl", "mbpp.jsonl", "mmlu-test.tar"]
)
@pytest.mark.heavy
def test_published_sets_are_found_in_real_pages(real_data, name):
    def disguise(text):
        return DISGUISES["upper case, wrapped"](DISGUISES["punctuation deleted"](text))

    pages = read_texts(real_data / (CHINESE if "cmmlu" in name else "webtext/c4.jsonl.gz"))
    items, missed = plant(benchmark_at(real_data / f"evals/{name}.gz"), pages, disguise, every=5)
    assert len(items) > 30
    assert not missed
