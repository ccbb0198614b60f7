"""The kernels that take ASCII a window at a time, on texts long enough to have windows, against plain definitions."""

import re

import numpy as np
import polars as pl
import regex
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.contamination.spelling import room_for_spelling, spell
from corpusmill.core.text.buffers import to_texts
from corpusmill.core.text.characters import DIGIT, LETTER, UPPER
from corpusmill.core.text.elision import elide, restore
from corpusmill.core.text.words import room_for_words, split_words
from corpusmill.prepare.cleaning.normalise import trim_lines, unusual_characters
from corpusmill.prepare.privacy import candidates
from corpusmill.prepare.tokens.spelling import spell_out, token_bytes

PARTS = [
    "a",
    "The",
    "42",
    "x9",
    "incomprehensibilities",
    "w" * 70,
    " ",
    " ",
    "\n",
    ". ",
    "é",
    "’",
    "中",
    "\t",
    "@[`{/:",
]
texts = st.lists(st.sampled_from(PARTS), max_size=90).map("".join)
WORD = regex.compile(r"中|[[\p{L}\d]--中]+", regex.V1)
MULTIPLIER = 0x9E3779B97F4A7C15


def plain_word(word):
    state = MULTIPLIER
    for character in word.lower():
        state = (state ^ ord(character)) * MULTIPLIER % 2**64
        state ^= state >> 32
    classes = (
        LETTER * any(map(str.isalpha, word)) | DIGIT * any(map(str.isdigit, word)) | UPPER * (word != word.lower())
    )
    return word, state, classes


@given(texts, texts)
def test_words_and_their_spelling_do_not_depend_on_where_windows_fall(text, following):
    data, offsets = to_texts(pl.Series([text, following]))
    words, spelling = room_for_words(offsets), room_for_spelling(offsets)
    count = split_words(data, 0, offsets[1], words)
    found = zip(*(column[:count].tolist() for column in words), strict=True)
    assert [
        (text.encode()[start:end].decode(), hashed, classes & (LETTER | DIGIT | UPPER))
        for start, end, hashed, classes in found
    ] == list(map(plain_word, WORD.findall(text)))
    assert spell(data, 0, offsets[1], spelling) == count
    assert spelling.places[:count].tolist() == words.starts[:count].tolist()
    symbols = bytes(spelling.symbols[: spelling.starts[count]])
    assert symbols == "".join(WORD.findall(text)).lower().replace("中", "N-").encode("latin-1")


@given(st.lists(texts, min_size=1, max_size=3))
def test_unusual_characters_are_all_but_plain_ascii(some):
    assert unusual_characters(pl.Series(some)).to_list() == [re.sub("[ -~\n]", "", text) for text in some]


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=3))
def test_an_elided_text_is_restored_whatever_the_edit(pairs):
    fewer_lines = [(before, "\n".join(before.split("\n")[::2])) for before, _ in pairs]
    before, after = map(pl.Series, zip(*pairs, *fewer_lines, ("same", "same"), strict=True))
    assert restore(elide(before, after), after).to_list() == before.to_list()


def test_lines_that_stay_are_not_stored_twice_and_a_whole_text_restores_to_itself():
    before, after = pl.Series(["One line.\n\nMenu\n  Another.", "Same"]), pl.Series(["One line.\nAnother.", "Same"])
    assert elide(before, after).to_list() == [b"\xff\n\nMenu\n  \xff", None]
    assert restore(before, after).to_list() == before.to_list()


@given(st.lists(st.lists(st.sampled_from([*PARTS, "\xa0", "\u3000", "©", " \n"])).map("".join), min_size=1, max_size=3))
def test_lines_are_trimmed_as_a_pattern_trims_them(some):
    expected = [re.sub("[ \t\u3000]+\n", "\n", text.replace("\xa0", " ")) for text in some]
    assert trim_lines(pl.Series(some)).to_list() == expected


@given(st.integers(0, 140), st.integers(18, 90))
def test_a_key_is_a_candidate_once_wherever_it_lies(place, length):
    text = " " * place + ("aB3" * 30)[:length] + " and so on"
    found = candidates.find_candidates(*to_texts(pl.Series([text]))).reshape(-1, 4).tolist()
    assert found == [[0, candidates.TOKEN, place, place + length]] * (length >= candidates.LEAST_TOKEN)


@given(st.lists(st.lists(st.integers(0, 3), max_size=30), min_size=1, max_size=3))
def test_tokens_are_spelt_out_with_broken_characters_replaced(documents):
    spelt = [b" a", b"=" * 128, b"\xc3", b"\xa9"]
    table = token_bytes({"Ġa": 0, "=" * 128: 1, "Ã": 2, "©": 3})
    ids = pl.Series([np.array([*ids, 0], "<u2").tobytes() for ids in documents])
    expected = [b"".join(spelt[token] for token in ids).decode(errors="replace") for ids in documents]
    assert spell_out(ids, np.dtype("<u2"), (0, 1), table).to_list() == expected
