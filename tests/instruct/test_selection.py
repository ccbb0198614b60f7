from pathlib import Path

import numpy as np
import polars as pl
import pytest
from huggingface_hub import snapshot_download

from corpusmill.config.instruct import Select
from corpusmill.core.errors import BuildError
from corpusmill.instruct.diversity import SCALE, embed, mean_distance, to_vectors
from corpusmill.instruct.labels import length_class
from corpusmill.instruct.selection import select
from tests.instruct.sets import chat, imported, pinned, written


@pytest.fixture
def pool():
    chance = np.random.default_rng(1)
    vectors = chance.normal(0.4, 1, (300, 16))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True) * SCALE).round().astype(np.int16)
    language = chance.choice(["en", "zh"], 300)
    task = np.where((language == "en") & (chance.random(300) < 0.2), "code", "other")
    columns = {"quality": chance.random(300), "language": language, "task": task}
    return pl.DataFrame(columns).with_columns(difficulty=pl.lit("easy"), length=pl.lit("short")), vectors


def test_diversity_equals_the_mean_over_all_pairs(pool):
    units = pool[1] / np.linalg.norm(pool[1].astype(float), axis=1, keepdims=True)
    assert mean_distance(pool[1]) == pytest.approx((1 - units @ units.T)[np.triu_indices(300, 1)].mean(), abs=1e-5)
    assert mean_distance(pool[1][:1]) is None


@pytest.mark.parametrize("weight", [0, 0.5, 1])
def test_the_lazy_choice_is_the_plain_greedy_one(pool, weight):
    candidates, vectors = pool[0].with_columns(task=pl.lit("code")), pool[1]
    distances, chosen = 1 - vectors.astype(float) @ vectors.T / SCALE**2, []
    for step in range(40):
        if step <= 20 or step % 2 == 0:
            remote = distances[:, chosen].sum(axis=1)
            remote = (remote - remote.min()) / (np.ptp(remote) or 1)
        novelty = (remote + distances[:, chosen].min(axis=1, initial=1)) / 2
        gains = weight * candidates["quality"].to_numpy() + (1 - weight) * novelty
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
    assert select(candidates, vectors, Select(count=40, quality_weight=weight), "select") == sorted(chosen)


def test_quotas_are_met_together_or_refused(pool):
    quotas = {"language": {"zh": 0.7}, "task": {"code": 0.3}}
    chosen = pool[0][select(*pool, Select(count=50, quotas=quotas), "select")]
    assert sorted(chosen.group_by("language", "task").len().rows()) == [("en", "code", 15), ("zh", "other", 35)]
    for quotas, message in [
        ({"task": {"cdoe": 0.3}}, "Did you mean 'code'"),
        ({"task": {"code": 1}}, "50 conversations must be code"),
        ({"language": {"zh": 0.9}, "task": {"code": 0.3}}, "not met together"),
    ]:
        with pytest.raises(BuildError, match=message):
            select(*pool, Select(count=50, quotas=quotas), "select")


@pytest.mark.parametrize("quotas", [{}, {"language": {"zh": 0.5}}])
def test_hard_prompts_keep_their_share_though_they_are_alike(pool, quotas):
    candidates, vectors = pool[0].with_columns(quality=0.0, task=pl.lit("maths")), pool[1]
    vectors[:60] = vectors[0]
    alike = select(candidates, vectors, Select(count=50, quotas=quotas), "select")
    candidates = candidates.with_columns(difficulty=pl.Series(["hard"] * 60 + ["easy"] * 240))
    hard = select(candidates, vectors, Select(count=50, quotas=quotas), "select")
    assert (sum(row < 60 for row in alike) <= 1, sum(row < 60 for row in hard), len(hard)) == (True, 10, 50)


def test_task_and_difficulty_come_from_the_model_where_it_knows_the_language(tmp_path):
    prompts = {
        "The function $f(x) = x^3 - 3x + a$ has three real roots. Find the sum of all integers $a$.": "maths",
        "Write a Python function that merges two sorted lists.": "code",
        "写一首关于秋天的短诗。": "writing",
        "Schreibe bitte eine kurze Geschichte über einen Hund, der sich im Wald verlaufen hat.": "unknown",
    }
    found = imported(written(tmp_path, [chat("user", prompt, "assistant", "1") for prompt in prompts]))
    assert found["task"].to_list() == list(prompts.values())
    assert found["difficulty"].gather([0, 2, 3]).to_list() == ["hard", "easy", "unknown"]


def test_hashed_embeddings_put_alike_instructions_close(tmp_path):
    prompts = [
        "Write a poem about rain.",
        "Write a short poem about rain!",
        "写一首关于雨的诗",
        "写一首关于秋雨的诗",
        "?",
    ]
    found = imported(written(tmp_path, [chat("user", prompt, "assistant", "Yes.") for prompt in prompts]))
    vectors = to_vectors(embed(found, "", ())["embedding"])
    assert max(mean_distance(vectors[:2]), mean_distance(vectors[2:4])) < 0.3 < 0.8 < mean_distance(vectors[1:3])
    assert np.isfinite(mean_distance(vectors))


def test_a_selection_of_500_is_more_diverse_than_20_random_ones(real_data):
    found = pl.concat(imported(real_data / f"instruct/alpaca-{name}.json.gz") for name in ("en", "zh"))
    vectors, chance = to_vectors(embed(found, "", ())["embedding"]), np.random.default_rng(1)
    found = found.with_columns(quality=chance.random(found.height), length=length_class(pl.col("bytes") // 4))
    chosen = select(found, vectors, Select(count=500), "select")
    drawn = (chance.choice(found.height, 500, replace=False) for _ in range(20))
    assert mean_distance(vectors[chosen]) > max(mean_distance(vectors[rows]) for rows in drawn)


@pytest.mark.heavy
def test_a_sentence_encoder_compares_meaning(tmp_path):
    names = ["config.json", "model.safetensors", "tokenizer.json"]
    folder = Path(snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=names))
    prompts = ["How do I mend a flat bicycle tyre?", "Explain repairing a bike puncture.", "How do I bake flat bread?"]
    found = imported(written(tmp_path, [chat("user", prompt, "assistant", "So.") for prompt in prompts]))
    vectors = to_vectors(embed(found, "select", tuple(pinned(folder / name) for name in names))["embedding"])
    assert mean_distance(vectors[:2]) < mean_distance(vectors[::2])
