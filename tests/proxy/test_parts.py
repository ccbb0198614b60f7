"""The parts that need no PyTorch."""

import json
import shlex
from collections import Counter
from math import log

import numpy as np
import polars as pl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.load import parse_config
from corpusmill.config.mix import Mix
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import Benchmark
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor, ObjectStore
from corpusmill.core.shards import HashedFile, Shards
from corpusmill.dataset.proxy import results, tasks
from corpusmill.dataset.proxy.answers import right_answers
from corpusmill.dataset.proxy.command import run_trainer
from corpusmill.dataset.proxy.noise import resolution
from corpusmill.dataset.proxy.sampling import Draw, draw_rows, in_proportion
from corpusmill.dataset.proxy.tasks import choose_answers, choose_held_out, scoring_rows
from corpusmill.dataset.proxy.vocabulary import COMMON, SEPARATOR, SIZE, count_bytes, encode
from corpusmill.dataset.proxy.weights import DomainWeights
from corpusmill.pipeline.store import Store
from tests import prose


def test_doremi_matches_a_worked_example():
    weights = DomainWeights(3, step_size=2, smoothing=0.3)
    # Excess is clipped for each token: domain 0 has (ln 3 + 0) / 2, 1 has 0, and 2 has (2 ln 2 + 0 + 0 + 0) / 4.
    # Doubled and exponentiated, that is 3 : 1 : 2. Then 0.7 of those shares, and 0.1 each.
    proxy = np.array([[1 + log(3), 0], [1, 0.5], [1 + 2 * log(2), 1], [0, 1]])
    weights.update(proxy, np.ones((4, 2)), np.array([0, 1, 2, 2]))
    assert weights.current == pytest.approx([27 / 60, 13 / 60, 20 / 60])
    # Domain 2 is absent and keeps its factor of 2; the others have 1 and 5. So 27 : 65 : 40, of 132.
    weights.update(np.array([[1, 1], [1 + log(5), 1]]), np.ones((2, 2)), np.array([0, 1]))
    second = [0.7 * part / 132 + 0.1 for part in (27, 65, 40)]
    assert weights.current == pytest.approx(second)

    # The result is the mean over the steps.
    steps = [(name, value) for step in weights.history for name, value in zip("abc", step, strict=True)]
    curves = pl.DataFrame(
        [(seed, *step) for seed in (0, 1) for step in steps], ["seed", "series", "value"], orient="row"
    )
    expected = [0.3465909, 0.3306818, 0.3227273]
    domains = results.doremi_metrics(curves, {"a": 100, "b": 200, "c": 200})
    assert [found["weight"]["mean"] for found in domains.values()] == pytest.approx(expected, abs=1e-6)
    assert [found["natural"] for found in domains.values()] == [0.2, 0.4, 0.4]

    mix = Mix(weights={"a": None, "b": 0.5, "unwanted": 0}, max_epochs={"a": 4})
    adopted = Mix(**yaml.safe_load(results.mix_preset(mix, {"domains": domains})))
    assert adopted.weights == pytest.approx({"unwanted": 0, **dict(zip("abc", expected, strict=True))}, abs=1e-6)
    assert adopted.max_epochs == {"a": 4}


def test_the_sides_are_compared_seed_by_seed_and_task_by_task():
    rows = [(1, "raw", 4.0), (0, "cleaned", 1.0), (0, "raw", 2.0), (1, "cleaned", 3.0)]
    first = pl.DataFrame(rows, ["seed", "side", "bits_per_byte"], orient="row").with_columns(task=pl.lit("seed"))
    metrics = results.ablation_metrics(pl.concat([first, first.with_columns(bits_per_byte=2.0, task=pl.lit("flat"))]))
    resolved = pytest.approx(4.303 * 2**0.5, rel=0.01)
    assert metrics["cleaned"]["tasks"]["seed"] == {
        "mean": 2,
        "sd": 1.414214,
        "min": 1,
        "max": 3,
        "resolution": resolved,
    }
    assert metrics["raw"]["perplexity"]["mean"] == (4 + 8) / 2
    assert metrics["difference"]["bits_per_byte"] == {"mean": -0.5, "sd": 0, "min": -0.5, "max": -0.5, "resolution": 0}


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_noise_exceeds_the_resolution_one_time_in_twenty(seeds):
    runs = np.random.default_rng(0).normal(size=(5000, 2, seeds))
    limits = [resolution((first, seeds), (second, seeds)) for first, second in runs.std(axis=2, ddof=1)]
    assert np.mean(abs(np.diff(runs.mean(axis=2))[:, 0]) > limits) == pytest.approx(0.05, abs=0.01)


@given(st.text())
def test_the_tokens_spell_any_text(text):
    tokens = encode(text)
    assert count_bytes(tokens) == len(text.encode())
    assert all(SEPARATOR < token < SIZE for token in tokens)


def test_both_languages_have_tokens_of_their_own():
    english, chinese = encode("They have been working there for years."), encode("我们已经在这个公司工作了很多年")
    assert len(english) <= 10 and len(chinese) <= 10
    assert english.max() < COMMON <= chinese.min()


ASKED = ["Which is hot?", "Which is cold?"]
PAIRS = [("Which is hot?", " fire"), ("Which is cold?", " ice")]


def answers_in(folder, content, name="set.jsonl", field=None):
    text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
    (path := folder / name).write_text(text, encoding="utf-8")
    return right_answers(Benchmark("quiz", (HashedFile(name, path.stat().st_size, "", path),)), field)


@pytest.mark.parametrize(
    ("common", "field", "given"),
    [
        ({"choices": ["fire", "ice"]}, "gold", [0, 1]),
        ({"endings": ["mud", "fire", "ice", "air"]}, "label", ["1", "2"]),
        ({"option1": "fire", "option2": "ice"}, "answer", ["1", "2"]),
        ({"options": ["fire", "ice"]}, "Answer", ["(a)", "B"]),
        ({"options": ["ice", "fire"]}, "answer", ["fire", "ice"]),
        ({"choices": {"text": ["fire", "ice", "mud"], "label": ["1", "2", "3"]}}, "answerKey", ["1", "2"]),
        ({"distractor1": "mud"}, "correct_answer", ["fire", "ice"]),
        ({}, "answers", [{"text": ["fire", "a fire"]}, {"text": ["ice"]}]),
    ],
)
def test_the_right_answer_is_found_in_each_layout(tmp_path, common, field, given):
    items = [{"question": question, **common, field: one} for question, one in zip(ASKED, given, strict=True)]
    assert answers_in(tmp_path, items) == PAIRS


def test_answers_in_tables_after_passages_and_in_chinese(tmp_path):
    assert answers_in(tmp_path, "Which is hot?,mud,fire,air,B\nWhich is cold?,ice,mud,air,A\n", "set.csv") == PAIRS
    chinese = "题目,A,B,答案\n最热的是,火,冰,A\n最冷的是,火,冰,B\n"
    assert answers_in(tmp_path, chinese, "set.csv") == [("最热的是", "火"), ("最冷的是", "冰")]
    item = {"passage": "The fire was lit at dusk.", "query": "When?", "verdict": "At dusk"}
    assert answers_in(tmp_path, [item], field="Verdict") == [("The fire was lit at dusk.\nWhen?", " At dusk")]
    with pytest.raises(BuildError, match=r"quiz cannot be scored: none of its fields .* passage, query, verdict"):
        answers_in(tmp_path, [item])
    with pytest.raises(BuildError, match="Did you mean 'verdict'"):
        answers_in(tmp_path, [item], field="verdcit")
    with pytest.raises(BuildError, match="most of its answers name no choice"):
        answers_in(tmp_path, [{"question": ASKED[0], "choices": ["fire", "ice"], "label": -1}])


def drawn(folder, texts, rows, times=1, seed=0, shard_rows=7):
    frame = pl.DataFrame({"text": texts, "id": texts, "times": times}).with_row_index("row")
    shards = Shards("texts", [Store(folder).put_table(part.select("text")) for part in frame.iter_slices(shard_rows)])
    draw = Draw(frame.with_columns(bytes=pl.col("text").str.len_bytes().cast(pl.Int64)), rows)
    return draw_rows(shards, [draw], 32, seed, lambda _, tasks: [task() for task in tasks])[0]


def test_a_sample_follows_bytes_and_uses(tmp_path):
    texts = ["\1" * 200_000, "\2" * 50_000, *["\3" * (50 + number % 100) for number in range(1005)]]
    rows = drawn(tmp_path, texts, 6000, times=[1, 2, *[1] * 1005])
    assert rows.shape == (6000, 33)
    counts = Counter(rows[rows != SEPARATOR].tolist())
    assert [counts[token] / counts.total() for token in encode("\1\2\3")] == pytest.approx([0.5, 0.25, 0.25], abs=0.02)


def test_no_text_comes_twice_before_all_has_come_once(tmp_path):
    words = "information people because through different important between children government something business"
    words += " students should before around another during without against number system program world water"
    words += " would could there their about which"
    texts = [f" {word}" * 32 for word in words.split()]  # each is one row, with more bytes a token than is expected
    assert len(set(drawn(tmp_path, texts, 29)[:, 1])) == 29
    assert set(Counter(drawn(tmp_path, texts, 90)[:, 1]).values()) == {3}


def test_a_sample_depends_on_the_seed_and_not_on_order_or_shards(tmp_path):
    texts = [*prose.documents(40), "中文也按字节切分。" * 100]
    first = drawn(tmp_path, texts, 50)
    assert (first == drawn(tmp_path, texts[::-1], 50, shard_rows=100)).all()
    assert (first != drawn(tmp_path, texts, 50, seed=1)).mean() > 0.5


def test_annealing_comes_last_with_its_share():
    documents = pl.DataFrame({"phase": ["anneal", "train", "train"], "bytes": [50, 300, 300], "times": [2, 1, 2]})
    draws = in_proportion(documents, 101)
    assert [(draw.documents["phase"][0], draw.rows) for draw in draws] == [("train", 91), ("anneal", 10)]


@given(st.lists(st.tuples(st.text(), st.text(min_size=1)), min_size=1), st.integers(2, 40))
def test_each_token_of_an_answer_is_scored_once_and_none_of_a_context(pairs, length):
    rows, spans = scoring_rows(pl.DataFrame(pairs, ["context", "answer"], orient="row"), length)
    scored = np.concatenate([row[start:end] for row, (start, end) in zip(rows, spans, strict=True)])
    assert sorted(scored) == sorted(np.concatenate([encode(answer) for _, answer in pairs]))
    assert spans.min() >= 1


def test_an_answer_follows_the_end_of_its_context():
    [row], [span] = scoring_rows(pl.DataFrame({"context": ["far " * 50 + "in the"], "answer": " water"}), 8)
    assert list(row[-3:]) == list(encode(" in the water")) and list(span) == [8, 9]


def test_the_held_out_set_is_frozen_and_all_of_it_can_be_found(tmp_path):
    shared = (
        "Every one of these pages closes with the very same sentence about winter harvests along the northern coast."
    )
    chinese = "沿海的渔民在冬季修补渔网，等到春天潮水回暖以后再出海捕捞。"
    texts = [*(f"{text[:500]}\n{shared}" for text in prose.documents(30)), chinese, "Too short."]
    passages = choose_held_out("key", [pl.Series(texts)], 100_000, Redact())
    assert sorted(passages["answer"]) == sorted(texts[:-1])
    quiz = choose_answers([("Which gas do the leaves of most green plants give off during the", " day? Oxygen")], 99)
    executor = Executor(ObjectStore(tmp_path), tmp_path)
    tests = tasks.Tests.of(executor, {"text": passages, "quiz": quiz}, Redact())
    probes = [
        shared.upper(),
        f"据说{chinese[:-1]}",
        texts[3][100:300],
        "".join(quiz.row(0)),
        *prose.documents(1, seed=9),
    ]
    stored = Shards("texts", [executor.store.put_table(pl.DataFrame({"text": probes}))])
    assert tests.unseen(executor, stored, stored.read().with_row_index("row"))["row"].to_list() == [4]

    part = choose_held_out("key", [pl.Series(texts)], 10_000, Redact())
    assert 9_900 < part["answer"].str.len_bytes().sum() < 11_000
    resaved = [pl.Series([f"\ufeff{text}\n".replace("\n", "\r\n")]) for text in texts[::-1] + texts]
    assert choose_held_out("key", resaved, 10_000, Redact(email=False)).equals(part)
    with pytest.raises(BuildError, match="key: a score needs at least"):
        choose_held_out("key", [pl.Series(["Too short."])], 10_000, Redact())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "proxies.check: the ablation needs `held_out`"),
        ({"evals": ["arc"]}, "there is no evaluation set 'arc'"),
        ({"held_out": "a", "seeds": 1}, "at least 2 `seeds`"),
        ({"command": "python train.py {dataset}"}, "it needs {dataset}.* and {metrics}"),
        ({"command": "train '{dataset} {metrics}"}, "No closing quotation"),
        ({"method": "doremi", "tokens": 2000}, "`tokens` of at least 20480"),
        ({"method": "doremi", "seed": 2}, "Did you mean 'proxies.check.seeds'"),
    ],
)
def test_a_run_that_cannot_work_is_refused(settings, message):
    with pytest.raises(BuildError, match=message):
        parse_config({"proxies": {"check": settings}}).proxies["check"].check_tasks("proxies.check", {})


def test_a_size_fills_only_the_keys_that_are_left_out():
    proxy = parse_config({"proxies": {"check": {"size": "large", "tokens": 10**7}}}).proxies["check"]
    assert (proxy.width, proxy.tokens) == (384, 10**7)


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("""echo '{"loss": 2, "arc": {"acc": 0.5, "name": "x"}}' > "$0" """, {"loss": 2, "arc.acc": 0.5}),
        ("exit 3", "failed with status 3 on seed 0"),
        ("true", "did not write the file"),
        ('echo loss=2 > "$0"', "did not write JSON"),
        ('echo [2] > "$0"', "must write an object"),
        ("""echo '{"loss": NaN}' > "$0" """, "gave nan for 'loss'"),
    ],
)
def test_a_trainers_metrics_are_read_or_refused(tmp_path, script, outcome):
    call = "key", f"sh -c {shlex.quote(script)} {{metrics}}", tmp_path, {"seed": 0, "metrics": tmp_path / "a b.json"}
    if isinstance(outcome, dict):
        assert run_trainer(*call) == outcome
    else:
        with pytest.raises(BuildError, match=outcome):
            run_trainer(*call)
