import unicodedata

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.clean import Clean
from corpusmill.config.redact import Redact
from corpusmill.core.errors import BuildError
from corpusmill.core.text.elision import restore
from corpusmill.prepare.cleaning.normalise import repair
from corpusmill.prepare.cleaning.shard import Cleaner, clean
from tests.rules.judging import configured, judge
from tests.rules.texts import BY_LANGUAGE, CHINESE, ENGLISH, THAI


@pytest.mark.parametrize(
    ("raw", "cleaned", "edit"),
    [
        ("CafÃ© â€œopenâ€\x9d\nnaïve — fine", "Café “open”\nnaïve — fine", "mojibake_lines"),
        ("中文测试".encode().decode("latin-1"), "中文测试", "mojibake_lines"),
        ("it\x92s", "it’s", "mojibake_lines"),
        ("cafe\u0301，x²", "café，x²", "unicode_normalised"),
        ("a\x00b \x1b[31mred\x1b[0m hy\xadphen\x0cnext", "ab red hyphen\nnext", "control_characters"),
        ("\ufeff\n  a\xa0b  \r\n\r\n\r\n\r\nc\rd\n", "  a b\n\nc\nd", "white_space_bytes"),
        (
            "当前位置：首页 > 小说\n上一章 ← 章节目录 → 下一章\n他翻到下一章。\n当前位置：山顶。\n下一篇：秋天",
            "他翻到下一章。\n当前位置：山顶。",
            "boilerplate_lines",
        ),
        ("One.\n\nADVERTISEMENT\n\nTwo.\nShare this:\n返回顶部", "One.\n\nTwo.", "boilerplate_lines"),
        ("[vc_row][vc_column w=2]\nUse [vc_row].\n[/vc_column] [/vc_row]", "Use [vc_row].", "boilerplate_lines"),
        ("河水又涨了。\n章节错误/点此举报\n相关推荐：山风、海雾、长河、旧城", "河水又涨了。", "boilerplate_lines"),
    ],
)
def test_each_edit_is_made_and_counted(raw, cleaned, edit):
    row = judge([raw]).row(0, named=True)
    assert (row["text"], row["bytes"]) == (cleaned, len(cleaned.encode()))
    assert row[edit] > 0


def test_good_text_is_left_alone():
    texts = [
        *(unicodedata.normalize("NFC", text) for text in BY_LANGUAGE.values()),
        "«Déjà» „weiß“ SÃO PAULO, می\u200cخواهم 👨\u200d👩",
        "An advertisement is a notice.\nThis site uses cookies in a way that we explain. Here is how they work.",
        "```\nwhile True:\n    print(1)\n\n\nLoading...\n```",
    ]
    assert judge(texts)["text"].to_list() == texts


def test_code_changes_only_in_its_line_ends():
    code = 'x = "cafÃ© e\u0301\xa0"  \n\n\n\n\x0c\nAdvertisement\n'
    assert judge(["\ufeff" + code.replace("\n", "\r\n")], profile="code")["text"].item() == code


def test_the_search_for_unnormalised_text_misses_no_character():
    characters = [chr(code) for code in range(0x30000) if not 0xD800 <= code < 0xE000]
    texts = characters + [unicodedata.normalize("NFD", character) for character in characters]
    only_nfc = Clean(mojibake=False, control_characters=False, white_space=False)
    texts = [text for text in texts if text not in "\r\ufeff"]
    assert repair(pl.Series(texts), "web", only_nfc)[0].to_list() == [unicodedata.normalize("NFC", t) for t in texts]


@given(st.lists(st.text("a \t\r\n\xa0\x00\xad\u0301\u2028\ufeff"), max_size=4))
def test_repairing_twice_changes_nothing_more(texts):
    once, _ = repair(pl.Series(texts, dtype=pl.String), "web", Clean())
    assert repair(once, "web", Clean())[0].to_list() == once.to_list()


def test_c4_line_rules():
    kept = ["The tide turned[12] at noon.[citation needed]", CHINESE.split("\n")[4], THAI.split("\n")[0]]
    removed = ["Too short.", "No stop at the end", "It trails off...", "Turn on JavaScript now.", "好。"]
    removed += ["Read our Privacy Policy here.", f"A long {'w' * 1001} word."]
    raw = "\n\n".join([kept[0], *removed, *kept[1:]])
    row = judge([raw], configured(filter="c4")).row(0, named=True)
    assert row["text"].split("\n") == ["The tide turned at noon.", *kept[1:]]
    assert (row["words_before_edits"] > row["words"], row["citations"], row["removed_lines"]) == (True, 2, len(removed))
    assert judge([raw], configured(filter="c4"), "prose")["text"].item() == raw


def test_personal_data_stays_in_no_column():
    records = pl.DataFrame({"text": [f"li@corp.example\n{ENGLISH}"], "title": ["Ask li@corp.example"]})
    texts, edits, _ = clean(records, "web", Cleaner(configured(filter="c4").clean), Redact())
    assert (restore(texts["unedited"], texts["text"]).item(), edits["title"].item()) == (
        f"[EMAIL]\n{ENGLISH}",
        "Ask [EMAIL]",
    )


def test_a_bad_pattern_is_refused_by_name():
    with pytest.raises(BuildError, match=r"remove_matching: '\(a' cannot be used.*unclosed group"):
        judge([ENGLISH], configured({"clean.lines.remove_matching": ["(a"]}))


def test_an_empty_shard_and_an_empty_text():
    assert judge([], configured(recipe="fineweb")).is_empty()
    assert judge([" \n\x00"], configured(filter="none"))["reason"].item() == "empty"
