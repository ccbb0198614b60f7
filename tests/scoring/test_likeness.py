from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.model import Config
from corpusmill.contamination.items import Benchmark
from corpusmill.contamination.scan import store_index
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor
from corpusmill.core.shards import HashedFile
from corpusmill.prepare.cleaning.shard import Cleaner
from corpusmill.prepare.language.identify import LanguageModel
from corpusmill.scoring.classifier_training import describe_texts
from corpusmill.scoring.goals import read_goal
from corpusmill.scoring.likeness import linear_of, score_likeness, train_likeness

ORGANS = ["heart", "liver", "kidney", "lung", "stomach", "thyroid"]
SUBJECTS = ["blood pressure", "enzyme levels", "cell division", "oxygen uptake", "hormone release"]
ENGLISH = [
    f"Which of the following best describes how the {organ} affects {subject} in a healthy patient?"
    for organ, subject in product(ORGANS, SUBJECTS)
]
CHINESE = [
    f"下列关于{organ}对{subject}的影响的说法，哪一项是正确的？"
    for organ, subject in product(["心脏", "肝脏", "肾脏", "肺部", "胃", "甲状腺"], ["血压", "酶", "细胞分裂", "激素"])
]
WEIGHTS = train_likeness([pl.DataFrame({"text": ENGLISH})], "en")


@pytest.mark.parametrize(
    ("language", "examples", "prose", "quiz"),
    [
        (
            "en",
            ENGLISH,
            "Each kidney filters the blood many times a day. It also makes a hormone that tells the marrow to grow "
            "new cells, and it is the first organ that a doctor checks when a patient feels tired for months.",
            "Which of the following best describes the offside rule? Which of the following best describes a penalty?",
        ),
        (
            "zh",
            CHINESE,
            "腎臟每天過濾血液許多次，也分泌激素來調節血壓。病人長期疲倦時，醫生往往先檢查這個器官。",
            "下列关于越位规则的说法，哪一项是正确的？下列关于点球的说法，哪一项是正确的？",
        ),
    ],
)
def test_prose_on_the_subject_beats_questions_on_another(language, examples, prose, quiz):
    linear = linear_of(train_likeness([pl.DataFrame({"text": examples})], language))
    on_subject, other_subject, empty = score_likeness(pl.Series([prose, quiz, ""]), linear)
    assert on_subject > 2 * other_subject
    assert empty == 0


@given(st.lists(st.sampled_from([*ORGANS, *SUBJECTS, "the", "football", ".", "\n", "心脏"])).map(" ".join))
def test_the_kernel_gives_the_mean_weight(text):
    uses = describe_texts(pl.Series([text])).uses.join(WEIGHTS, on="term", how="left").fill_null(0)
    roots = np.sqrt(uses["count"].to_numpy().astype(float))
    mean = 2 * roots @ uses["weight"].to_numpy() / (roots.sum() + 60)
    assert score_likeness(pl.Series([text]), linear_of(WEIGHTS))[0] == pytest.approx(mean / (1 + mean), abs=0.005)


def goal_of(folder, examples, benchmark=()):
    def table(name, rows, section):
        (path := folder / f"{name}.csv").write_text("\n".join(["Question;Answer", *(f"{row};B" for row in rows)]))
        return Benchmark(name, (HashedFile(path.name, path.stat().st_size, name, path),), section=section)

    config = Config()
    with Executor.temporary() as executor:
        sets = [table("exam", benchmark, "evals")] if benchmark else []
        index = store_index(executor, sets, config.overlap, config.redact)
        cleaner, languages = Cleaner.of(config.clean, None), LanguageModel.of(config.langid, lambda _: ())
        return read_goal(table("goal", examples, "aim"), index, cleaner, config.redact, languages)


def test_a_goal_is_read_in_both_languages_whatever_its_order(tmp_path):
    goal = goal_of(tmp_path, [*ENGLISH, *CHINESE, ENGLISH[0], "Wie viele Kammern hat das menschliche Herz eigentlich?"])
    assert dict(goal["language"].value_counts().rows()) == {"en": 30, "zh": 24}
    assert goal.equals(goal_of(tmp_path, [*CHINESE, *ENGLISH[::-1]]))


def test_too_few_examples_or_an_item_of_an_evaluation_set_are_refused(tmp_path):
    with pytest.raises(BuildError, match=r"aim\.goal: it needs at least 20 .* has 5 in en"):
        goal_of(tmp_path, ENGLISH[:5] * 10)
    item = "A train leaves the station at noon and travels north for three hours. How far has it gone by then?"
    with pytest.raises(BuildError, match=r"1 of its 31 examples .*goal\.csv:32 holds exam\.csv:2 of evals\.exam"):
        goal_of(tmp_path, [*ENGLISH, item.upper()], [item])
