"""The built-in page models. None of these texts is among those that they learnt from."""

import json
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corpusmill
from corpusmill import BuildError
from corpusmill.config.pages import JUNK
from corpusmill.core.text.buffers import to_texts
from corpusmill.scoring.pages import features, linear
from corpusmill.scoring.pages.model import forward, load_model, score_pages
from tests.workspace import Workspace, stages_run

LESSON = (
    "How leaves make sugar\nPhotosynthesis is the process by which plants turn light into chemical energy. Chlorophyll "
    "in the cells of a leaf absorbs sunlight, and the plant uses that energy to split water into hydrogen and oxygen. "
    "The hydrogen is then combined with carbon dioxide from the air to form glucose.\nStudents can observe this in a "
    "simple experiment. If part of a leaf is covered with foil for a day, only the part that received light turns "
    "black with iodine, because only there has the plant stored starch."
)
DIARY = (
    "Well, the weekend flew by again! On Saturday we drove over to my sister's place for her birthday, and I brought "
    "the lemon cake that she always asks for. The kids were wild all afternoon, and honestly I was asleep by nine.\n"
    "Sunday was lazier. I meant to sort out the garage, but I ended up on the sofa with the dog. Maybe next week!"
)
ABOUT_GAMBLING = (
    "The state legislature voted on Tuesday to raise the tax on casinos and online sports betting, after a study found "
    "that calls to the gambling helpline had doubled in three years. The bill now goes to the governor.\nSupporters "
    "said that the money would pay for the treatment of addiction. Casino operators warned that it could cost jobs, "
    "and said that they would ask the courts to review the law if it is signed."
)
ABOUT_AN_ERROR = (
    "A server answers 404 Not Found when it has no resource at the requested path. In our case the cause was a "
    "stray slash in the proxy configuration, so every request was forwarded with its prefix still attached.\nTo find "
    "such a fault, compare the path in the access log of the proxy with the one that the application receives. Once "
    "the two agree, reload the configuration and the page will be served as before."
)
CHINESE_LESSON = (
    "四季是怎样形成的\n地球在绕太阳公转的同时，地轴始终保持倾斜，因此太阳直射点在南北回归线之间来回移动。当太阳直射北半球时，"
    "这里的白昼变长，地面得到的热量增多，于是进入夏季；与此同时，南半球则处于冬季。\n许多学生以为夏天热是因为地球离太阳更近，"
    "其实地球在一月初离太阳最近。决定季节的主要因素是阳光照射的角度和时间，而不是距离。"
)
GOOD = [LESSON, DIARY, ABOUT_GAMBLING, ABOUT_AN_ERROR, CHINESE_LESSON]
CASINO = (
    "Lucky Reef online casino has the slots that players love, with jackpot slots, live roulette and blackjack. Play "
    "casino games for real money and spin to win big. New players at Lucky Reef casino get a welcome bonus on their "
    "deposit, with fast payouts on every bet. Join the best online casino for slots and start winning tonight."
)
MENU = "Home\nAbout us\nOur team\nProducts\nGarden tools\nPower tools\nPaint and brushes\nSpecial offers\nGift cards\n"
MENU += "Store finder\nDelivery\nReturns\nCareers\nPress room\nMy account\nWish list\nSite map\nContact us"
JUNK_PAGES = {
    CASINO: "max_spam",
    "金沙娱乐城官方网站提供真人百家乐、老虎机、时时彩投注，注册即送彩金。金沙娱乐城是亚洲最大的博彩平台，"
    "金沙娱乐城线上开户送体验金，欢迎登录金沙娱乐城网址，澳门赌场在线娱乐，首存优惠多多，提款秒到账。": "max_spam",
    MENU: "max_no_prose",
    "Startseite\nÜber uns\nUnser Team\nProdukte\nGartengeräte\nWerkzeuge\nFarben und Pinsel\nAngebote\nGutscheine\n"
    "Filialen finden\nLieferung\nKarriere\nMein Konto\nMerkzettel\nDatenschutz\nImpressum": "max_no_prose",
    "One more step\nPlease complete the security check to continue to this site. We need to verify that you are not a "
    "robot. Enable JavaScript and cookies in your browser, and then reload the page.": "max_wall",
}


def pages(*texts, language="en"):
    nothing = pl.lit(None, pl.String)
    return pl.DataFrame({"text": texts}, {"text": pl.String}).with_columns(
        language=pl.lit(language), url=nothing, whole_page=nothing
    )


def described(text):
    scratch = features.new_scratch()
    return scratch, features.describe(to_texts(pl.Series([text])), 0, load_model().layers.simplified, scratch)


def test_junk_goes_under_its_own_reason_and_pages_about_it_stay():
    judged = corpusmill.filter(pl.DataFrame({"text": [*GOOD, *JUNK_PAGES]}), max_fragments=None)
    assert judged["reason"].to_list() == [None] * len(GOOD) + list(JUNK_PAGES.values())


@pytest.mark.parametrize("choice", [{"profile": "prose"}, {"max_spam": None}, {"config": "code"}])
def test_the_junk_rules_judge_only_web_pages_and_no_preset_has_them(choice):
    assert corpusmill.filter(pl.DataFrame({"text": [CASINO]}), **choice)["kept"].item()


def test_a_lesson_has_more_quality_than_a_diary_and_both_have_their_classes():
    scores = corpusmill.score(pl.DataFrame({"text": [LESSON, CHINESE_LESSON, DIARY]}))
    assert scores["quality"][:2].min() > 0.4 > scores["quality"][2]
    assert scores["topic"][:2].to_list() == ["Science & Technology"] * 2
    assert scores["format"][2] == "Personal Blog"


def test_classes_are_chosen_or_excluded_and_an_unknown_language_passes():
    german = "Der Stadtrat hat am Dienstag beschlossen, die alte Brücke über den Fluss im nächsten Jahr zu erneuern. "
    german += "Die Arbeiten sollen im Frühjahr beginnen und nach Angaben der Verwaltung etwa acht Monate dauern."
    texts = pl.DataFrame({"text": [LESSON, DIARY, german]})
    assert corpusmill.score(texts).select("spam", "wall", "quality", "topic", "format").row(2) == (None,) * 5
    assert corpusmill.filter(texts, topics=["science_technology"])["reason"].to_list() == [None, "topics", None]
    assert corpusmill.filter(texts, exclude_formats=["personal blog"])["kept"].to_list() == [True, False, True]
    with pytest.raises(BuildError, match="Health"):
        corpusmill.filter(texts, topics=["Helth"])


def test_traditional_characters_score_as_simplified_ones():
    scores = score_pages(
        pages("太阳的热量决定季节，学生以为是距离。", "太陽的熱量決定季節，學生以為是距離。", language="zh")
    )
    assert scores.row(0) == scores.row(1)


def test_a_score_does_not_depend_on_the_batch():
    texts = [*GOOD, "", LESSON * 40, *JUNK_PAGES]
    together = score_pages(pages(*texts))
    assert together.equals(pl.concat(score_pages(pages(text)) for text in texts))
    assert together.row(len(GOOD)) == (None,) * together.width
    assert score_pages(pages()).schema == together.schema


words = st.lists(st.sampled_from(["tide", "Moon", "the", "sea", "月", "海"]), max_size=60)


@given(st.lists(words, max_size=8))
def test_terms_and_lines_are_counted_as_a_plain_reference_counts_them(lines):
    scratch, distinct = described("\n".join(map(" ".join, lines)))
    found = {kind: Counter() for kind in range(features.KINDS)}
    for place in range(distinct):
        found[scratch.terms[place] % 4][features.spell_term(scratch, place)] += int(scratch.counts[place])
    lines = [[word.lower() for word in line] for line in lines if line]
    everything = [word for line in lines for word in line]
    assert found[features.WORD] == Counter(everything)
    assert found[features.TITLE] == Counter(everything[:16])
    assert found[features.PAIR] == Counter(
        " ".join(line[max(0, n - 1) : n + 1]) for line in lines for n in range(len(line))
    )

    lengths = [sum(1 if word.isascii() else 0.625 for word in line) for line in lines]
    layout = dict(zip(features.LAYOUT, scratch.layout, strict=True))
    assert layout["words"] ** 8 - 1 == pytest.approx(sum(lengths), abs=0.01)
    assert layout["longest line"] ** 8 - 1 == pytest.approx(max(lengths, default=0), abs=0.01)
    assert layout["short lines"] ** 2 * len(lines) == pytest.approx(sum(n <= 4 for n in lengths), abs=0.01)


@given(st.text(max_size=200), st.integers(1, 300))
def test_any_text_gets_scores_in_range(text, repeats):
    scores = score_pages(pages("a" + text * repeats)).select("no_prose", "spam", "wall", "quality").row(0)
    assert 0 <= scores[0] <= 1
    assert scores[1:] == (None,) * 3 or all(0 <= score <= 1 for score in scores[1:])


@pytest.mark.parametrize("text", [LESSON, CHINESE_LESSON * 30, "qzx"])
def test_the_linear_layer_is_a_product_with_normalised_tf_idf(text):
    layer, (scratch, distinct) = load_model().layers.text, described(text)
    outputs = np.empty(linear.OUTPUTS + 2, np.float32)
    linear.project(layer, scratch, distinct, linear.new_projection(scratch), outputs)

    terms, counts = scratch.terms[:distinct], scratch.counts[:distinct]
    entries = layer.slots[linear.slot_of(terms, len(layer.slots))]
    rows = layer.rows[np.where(entries >> 19 == terms >> 51, entries & linear.MAX_TERMS, 0)].astype(float)
    expected = np.zeros(linear.OUTPUTS)
    for kind in range(features.KINDS):
        vector = np.sqrt(counts) * rows[:, linear.IDF] * (terms % 4 == kind)
        weights = rows[:, : linear.OUTPUTS] * rows[:, [linear.GAIN]] * layer.scales[kind]
        expected += vector / max(np.linalg.norm(vector), 1) @ weights
    assert outputs[: linear.OUTPUTS] == pytest.approx(expected, abs=1e-4)


def test_a_network_is_a_hidden_layer_beside_a_linear_path():
    network = load_model().format
    inputs = np.random.default_rng(0).normal(size=(5, len(network.first))).astype(np.float32)
    hidden, direct = np.split(inputs @ network.first + network.first_bias, [len(network.second)], axis=1)
    assert forward(network, inputs) == pytest.approx(hidden.clip(0) @ network.second + direct, abs=1e-3)


def test_the_universal_declaration_is_junk_in_no_language(real_data):
    scores = corpusmill.score(corpusmill.clean(corpusmill.read(real_data / "labelled/langid-udhr.jsonl.gz")))
    assert scores.height > 500
    assert scores.filter(pl.max_horizontal(JUNK) > 0.5)["text"].str.head(40).to_list() == []


@pytest.mark.heavy
def test_a_default_build_drops_junk_explains_it_and_moves_a_threshold_without_the_text(tmp_path):
    workspace = Workspace.init(tmp_path / "workspace", drop_junk=True)
    workspace.write_jsonl("raw/web.jsonl", [*GOOD, *JUNK_PAGES])
    workspace.corpusmill("add", "web", "raw/web.jsonl", "--profile", "web")
    workspace.set({"filter.max_fragments": None})  # which would take the menus first
    workspace.dvc("repro", "retention")
    documents = workspace.documents()
    assert documents["reason"].to_list() == [None] * len(GOOD) + list(JUNK_PAGES.values())
    assert documents["topic"][0] == "Science & Technology"

    lesson, casino = documents["id"][0], documents["id"][len(GOOD)]
    assert re.search(
        r"topic: Science & Technology\s+.*for: .*“(photosynthesis|oxygen|hydrogen)”",
        workspace.corpusmill("explain", lesson),
    )
    assert "casino" not in workspace.corpusmill("explain", casino).replace("raw/", "")
    [shown] = json.loads(workspace.corpusmill("explain", casino, "--json", "--show-harmful"))["records"]
    assert "casino" in shown["scores"]["spam"]["words_for"]

    workspace.set({"filter.max_wall": None, "filter.top_quality": 0.5})
    assert stages_run(workspace.dvc("repro", "filter")) == {"preflight", "filter"}
