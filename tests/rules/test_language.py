import gzip
import json
import random
import re
from collections import defaultdict

import polars as pl
import pytest

from corpusmill.config.language_codes import codes_of_labels, language_code
from corpusmill.core.errors import BuildError
from corpusmill.prepare.language.han import plainly_chinese
from corpusmill.prepare.language.identify import LanguageModel, identify
from tests import prose
from tests.rules.judging import configured, files, judge, reasons
from tests.rules.texts import BY_LANGUAGE, CHINESE, ENGLISH, GERMAN


def test_languages_are_named():
    texts = [*BY_LANGUAGE.values(), "這個問題我們還沒有討論過，請大家發表意見。", f"\x01\uffff{GERMAN}", "", "12 34"]
    assert identify(pl.Series(texts), LanguageModel())["language"].to_list() == [*BY_LANGUAGE, "zh", "de", "und", "und"]


@pytest.mark.parametrize(
    ("label", "code"),
    [
        ("iw", "he"),
        ("zh-Hant", "zh"),
        ("cmn_Hani", "zh"),
        ("yue", "zh"),
        ("deu_Latn", "de"),
        ("no", "nb"),
        ("hq", "und"),
    ],
)
def test_every_models_labels_become_one_code(label, code):
    assert language_code(label) == code


@pytest.mark.parametrize(("language", "passage"), [("de", GERMAN), ("zh", CHINESE)])
def test_excerpts_find_a_short_passage_wherever_it_is(language, passage):
    parts = prose.documents(7)
    texts = pl.Series([" ".join([*parts[:place], passage, *parts[place:]]) for place in range(8)])
    sampled = identify(texts, LanguageModel())
    assert sampled.equals(identify(texts, LanguageModel(sample=False)))
    assert set(sampled["second_language"]) == {language}
    assert (sampled["second_language_share"] - len(passage.encode()) / texts.str.len_bytes()).abs().max() < 0.04


def test_keeping_by_language_confidence_and_joint_share():
    texts = [ENGLISH, GERMAN, f"{ENGLISH}\n{CHINESE}", f"{ENGLISH}\n{CHINESE}\n{GERMAN}"]
    listed = {"filter.languages": ["EN", "cmn"]}
    assert reasons(texts, configured(listed)) == [None, "languages", None, None]
    joint = configured(listed | {"filter.min_language_share": 0.9})
    assert reasons(texts, joint) == [None, "languages", None, "min_language_share"]
    for rule in ("min_language_share", "min_language_score"):
        assert reasons(texts, configured({f"filter.{rule}": 0.9})) == [None, None, rule, rule]
    assert reasons([GERMAN], joint, "code") == [None]


def test_five_sentences_are_enough(real_data):
    sentences = defaultdict(list)
    for record in map(
        json.loads, gzip.decompress((real_data / "labelled/langid-sentences.jsonl.gz").read_bytes()).splitlines()
    ):
        sentences[record["lang"]].append(record["text"])
    labelled = {" ".join(s[at : at + 5]): code for code, s in sentences.items() for at in range(0, len(s) - 4, 5)}
    found = identify(pl.Series(list(labelled)), LanguageModel())["language"]
    assert (found == pl.Series(list(labelled.values()))).mean() >= 0.97


def test_fasttext_gives_scores_and_shares(real_data):
    [file] = files(real_data.resolve() / "models/lid.176.ftz")
    found = judge([ENGLISH * 3, CHINESE, ENGLISH * 3 + GERMAN * 2, "12 34"], model=LanguageModel(file))
    assert found["language"].to_list() == ["en", "zh", "en", "und"]
    assert 0.9 < found["language_score"][0] < 1
    assert (found["second_language"][2], found["second_language_share"][2]) == ("de", pytest.approx(0.33, abs=0.1))


def test_a_label_means_what_its_models_scheme_says(real_data):
    [file] = files(real_data.resolve() / "models/lid.176.ftz")
    alemannic = "D Schwiiz isch e Land z Mitteleuropa. S het vier Landesspraache und d Hauptstadt isch Bärn."
    assert identify(pl.Series([alemannic]), LanguageModel(file))["language"].item() == "gsw"
    assert codes_of_labels(["en", "eml", "sq"]) == {"en": "en", "eml": "egl", "sq": "sq"}
    assert codes_of_labels(["eng_Latn", "als_Latn"]) == {"eng_Latn": "en", "als_Latn": "sq"}


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "model.bin").write_text("not a model")
    with pytest.raises(BuildError, match=r"langid\.model: model\.bin is not a fastText"):
        identify(pl.Series([ENGLISH]), LanguageModel(*files(tmp_path / "model.bin")))


def test_the_script_alone_tells_only_plain_chinese():
    def reference(text):
        ideographs, letters = (len(re.findall(kind, text)) for kind in ("[\u4000-\u9fff]", "[A-Za-zé]"))
        return not re.search("[の한я]", text) and ideographs >= max(60, 10 * letters)

    choose = random.Random(0)
    pieces = {"河水又涨了": 60, "，": 10, "。\n": 5, "2024": 3, "Go": 3, "é": 1, "の": 0.2, "한": 0.2, "я": 0.2}
    texts = ["".join(choose.choices(list(pieces), pieces.values(), k=choose.randrange(60))) for _ in range(500)]
    found = plainly_chinese(pl.Series(texts)).tolist()
    assert found == list(map(reference, texts))
    assert 100 < sum(found) < 400
    assert not plainly_chinese(pl.Series([CHINESE * 100 + ENGLISH[:200] + CHINESE * 100]))[0]
    assert plainly_chinese(pl.Series([CHINESE * 100]))[0]
