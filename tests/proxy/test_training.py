"""Real models, trained in real builds."""

import json
import random
import runpy
import shutil
import string

import numpy as np
import polars as pl
import pytest

from corpusmill.config.load import read_params
from corpusmill.config.presets import apply_presets
from corpusmill.loader import PADDING, TokenDataset
from tests import prose
from tests.workspace import REPOSITORY, Workspace

pytestmark = pytest.mark.heavy

TINY = {"seeds": 2, "layers": 1, "width": 32, "length": 32, "tokens": 12_000, "learning_rate": 0.02, "gpu": False}
DOREMI = TINY | {"method": "doremi", "width": 64, "tokens": 50_000, "learning_rate": 0.006}
HELD_OUT = prose.documents(12, seed=1)
QUIZ = [{"query": text[:200], "choices": ["no", text[200:230]], "gold": 1} for text in prose.documents(20, seed=3)]
TRAINER = """
import json, pathlib, sys
from scale import SCALE

dataset, tasks, seed, metrics = sys.argv[1:]
with open("calls.txt", "a") as calls:
    calls.write(seed)
size, items = pathlib.Path(dataset, "train.bin").stat().st_size, pathlib.Path(tasks).read_text().splitlines()
pathlib.Path(metrics).write_text(json.dumps({"size": size * SCALE, "seen": {"seed": -int(seed), "items": len(items)}}))
"""
OWN = {"command": "python own/train.py {dataset} {tasks} {seed} {metrics}", "seeds": 2}


def noise(draw, words):
    return "".join(draw.choices(string.ascii_lowercase + " ", k=6 * words))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Pages whose menus are noise, a domain of noise that no rule stops, and held-out text planted in both."""
    workspace, draw = Workspace.init(tmp_path_factory.mktemp("proxy") / "workspace"), random.Random(0)
    (workspace.root / "pages").mkdir()
    for number, text in enumerate([*prose.documents(100), HELD_OUT[0], *prose.documents(1, seed=2)]):
        menu = "".join(f"<li><a href='/{link}'>{noise(draw, 4).upper()}</a>" for link in range(100))
        footer = f"<a href='/'>{HELD_OUT[1]}</a>" if number == 101 else ""
        page = f"<nav><ul>{menu}</ul></nav><article><p>{text}</p></article><footer>{footer}</footer>"
        (workspace.root / f"pages/{number}.html").write_text(f"<!doctype html><html><body>{page}</body></html>")
    planted = [f"{noise(draw, 200)}\n{HELD_OUT[2]}" for _ in range(3)]
    workspace.write_jsonl("noise.jsonl", [*(noise(draw, 100) for _ in range(60)), *planted])
    workspace.write_jsonl("held_out.jsonl", HELD_OUT)
    workspace.write_jsonl("quiz.jsonl", QUIZ)
    workspace.write_jsonl("prompts.jsonl", [{"prompt": text} for text in prose.documents(3, seed=4)])
    (workspace.root / "own").mkdir()
    (workspace.root / "own/train.py").write_text(TRAINER)
    (workspace.root / "own/scale.py").write_text("SCALE = 1")
    workspace.set(
        {
            "evals": {"quiz": {"path": "quiz.jsonl"}, "prompts": {"path": "prompts.jsonl"}},
            "sources": {"web": {"path": "pages"}, "noise": {"path": "noise.jsonl"}},
            "proxies": {"check": {"held_out": "held_out.jsonl", **TINY}, "weights": DOREMI, "own": OWN},
            "pack": {"layout": "best_fit", "length": 96},
            "extract.html": "resiliparse",  # fixed rules, so that the two sides stay as planned
            "rewrite.repeated": "line",
            "mix.anneal.share": 0.1,
            "engine.workers": 1,
        }
    )
    params = apply_presets(workspace.root, workspace.root / "conf", {"filter": "none"})
    workspace.set({"filter": params["filter"]})
    workspace.dvc("repro")
    return workspace


def metrics(workspace, name):
    return json.loads((workspace.root / f"reports/proxy/{name}.json").read_text())


def test_an_ablation_sees_what_boilerplate_costs(built):
    found = metrics(built, "check")
    assert found["cleaned"]["bits_per_byte"]["max"] < found["raw"]["bits_per_byte"]["min"] < 8
    assert 0 < found["cleaned"]["bits_per_byte"]["sd"] < -found["difference"]["bits_per_byte"]["mean"]
    assert list(found["cleaned"]["tasks"]) == ["held_out", "quiz"]  # the prompts have no answers
    answers = [f" {item['choices'][1].strip()}" for item in QUIZ]
    assert found["held_out_bytes"] == sum(map(len, HELD_OUT + answers))
    # Only the raw side has the footer, and the two repeats of a line that `rewrite` removed.
    assert [found[side]["overlapping_documents"] for side in ("cleaned", "raw")] == [2, 5]
    assert "cleaned.perplexity.mean" in built.dvc("metrics", "show", "reports/proxy/check.json")


def test_a_users_trainer_runs_again_only_when_what_it_reads_changes(built):
    size, found = (built.root / "data/dataset/train.bin").stat().st_size, metrics(built, "own")["metrics"]
    assert {name: one["mean"] for name, one in found.items()} == {"size": size, "seen.seed": -0.5, "seen.items": 20}
    built.set({"proxies.own.seeds": 3})
    built.dvc("repro", "--single-item", "preflight", "proxy@own")
    assert (built.root / "calls.txt").read_text() == "012"
    (built.root / "own/scale.py").write_text("SCALE = 2")
    built.dvc("repro", "--single-item", "preflight", "proxy@own")
    assert metrics(built, "own")["metrics"]["size"]["mean"] == 2 * size


def test_training_again_from_nothing_gives_the_same_bytes(built):
    manifest = built.root / "data/proxy/check/manifest.json"
    before = manifest.read_bytes()
    shutil.rmtree(built.root / ".corpusmill/store/keys")
    built.run("python", "-m", "corpusmill.run", "proxy@check")
    assert manifest.read_bytes() == before


def test_doremi_moves_weight_away_from_noise_and_its_preset_can_be_adopted(built):
    found = metrics(built, "weights")["domains"]
    assert found["noise"]["natural"] > 0.5  # and a half is where the weights start
    assert found["noise"]["weight"]["max"] < 0.45

    plots = json.loads(built.dvc("plots", "show", "--json", "--out", built.root.parent / "plots"))["data"]
    [plot] = plots["reports/proxy/weights.csv"]
    points = pl.DataFrame(plot["content"]["data"]["values"]).filter(series="noise")["value"].cast(pl.Float64)
    assert points.mean() == pytest.approx(found["noise"]["weight"]["mean"], abs=0.001)

    shutil.copyfile(built.root / "data/proxy/weights/mix.yaml", built.root / "conf/mix/doremi.yaml")
    adopted = apply_presets(built.root, built.root / "conf", {"mix": "doremi"})["mix"]
    weights = {domain: part["weight"]["mean"] for domain, part in found.items()}
    assert adopted == read_params(built.root / "params.yaml")["mix"] | {"weights": weights}


def test_attention_does_not_cross_a_boundary(built):
    import torch

    data = TokenDataset(built.root / "data/dataset")
    batch = next(batch for _, batch in data.batches(1) if batch.documents.max() > 0 and PADDING in batch.documents)
    batch = batch._replace(inputs=batch.inputs % 500)  # spares the output layer
    model = runpy.run_path(REPOSITORY / "examples/train.py")["GPT"](500, data.length)
    second = batch.documents[0] == 1
    others_changed = batch._replace(inputs=np.where(second, batch.inputs, (batch.inputs + 1) % 500))
    alone = type(batch)(*(part[:, second] for part in batch))._replace(positions=np.arange(second.sum())[None])

    together = model(batch)[:, second]
    assert torch.equal(model(others_changed)[:, second], together)
    assert torch.allclose(model(alone), together, atol=1e-5)
    # Without the boundaries, the same change is seen.
    leaky = [model(one._replace(documents=batch.documents * 0))[:, second] for one in (batch, others_changed)]
    assert not torch.allclose(*leaky, atol=1e-2)


def test_the_example_learns(built, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["train.py", str(built.root / "data/dataset"), "--rows", "1", "--steps", "8"])
    runpy.run_path(str(REPOSITORY / "examples/train.py"), run_name="__main__")
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(losses) == 8
    assert losses[-1] < losses[0] - 0.1


def test_the_score_is_in_bits_and_the_model_cannot_see_ahead():
    import torch

    from corpusmill.config.proxy import Training
    from corpusmill.dataset.proxy.training import Learner
    from corpusmill.dataset.proxy.vocabulary import SIZE

    settings = Training(layers=1, width=32, length=16, tokens=20_000, learning_rate=0.05)
    learner, generator = Learner(settings, 0, "cpu"), np.random.default_rng(0)
    four = np.array([97, 98, 99, SIZE - 1], np.uint16)  # of both levels of the softmax
    learner.train(generator.choice(four, (settings.steps * settings.rows, 17)))
    assert 1.99 <= learner.bits(generator.choice(four, (300, 17)), np.tile([4, 14], (300, 1))) / 3000 < 2.05

    rows = np.full((2, 17), 97, np.uint16)
    rows[1, 10:] = 98
    losses = learner.token_losses(rows)
    assert torch.allclose(losses[0, :9], losses[1, :9], atol=1e-6)

    endings = torch.stack([torch.full((SIZE,), 97), torch.arange(SIZE)], dim=1)
    assert (-learner.model(endings)).exp().sum().item() == pytest.approx(1, abs=1e-3)


def test_the_fused_loss_has_the_gradients_of_the_plain_one():
    import torch

    from corpusmill.dataset.proxy.model import _CrossEntropy

    torch.manual_seed(0)
    state, weight = torch.randn(9, 5, requires_grad=True), torch.randn(7, 5, requires_grad=True)
    targets, shares = torch.randint(7, (9,)), torch.rand(9)
    plain = torch.nn.functional.cross_entropy(state @ weight.T, targets, reduction="none")
    fused = _CrossEntropy.apply(state, weight, targets)
    torch.testing.assert_close(fused, plain)
    torch.testing.assert_close(*(torch.autograd.grad(losses @ shares, (state, weight)) for losses in (fused, plain)))


def test_doremi_gives_more_tokens_where_a_token_holds_less():
    from corpusmill.config.proxy import Training
    from corpusmill.dataset.proxy.training import Learner, train_weights
    from corpusmill.dataset.proxy.weights import DomainWeights

    settings = Training(layers=1, width=32, length=16, tokens=10_000, learning_rate=0.02)
    text = np.resize(np.frombuffer(" ".join(HELD_OUT).encode(), np.uint8), (settings.steps * settings.rows, 17))
    text[1::2] += 128  # the same language in other letters
    reference, found = Learner(settings, 0, "cpu"), []
    reference.train(text)
    for token_ratios in ([3, 1], [1, 3]):
        weights = DomainWeights(2, 1, 0.001)
        train_weights(Learner(settings, 0, "cpu"), reference, text, weights, token_ratios)
        found.append(np.mean(weights.history, axis=0)[0])
    assert found[0] < 0.4 < 0.6 < found[1]


@pytest.mark.thorough
def test_a_search_gives_up_noise_as_far_as_the_epochs_allow_and_its_preset_builds(built):
    search = TINY | {"method": "search", "held_out": "held_out.jsonl", "mixtures": 6, "seeds": 3}
    budget = built.documents().filter(source="web", kept=True)["tokens"].sum() * 5 // 4
    built.set({"proxies": {"best": search}, "mix.tokens": budget, "mix.weights": {"web": 0.4}})
    assert "-S mix=best" in " ".join(built.dvc("repro", "proxy@best").split())
    found = metrics(built, "best")
    web, gain = found["shares"]["web"], found["measured_gain"]["bits_per_byte"]
    assert web["current"] < web["proposed"] == web["most"] < 1
    assert gain["mean"] == pytest.approx(found["predicted_gain"]["mean"], abs=found["predicted_gain"]["uncertainty"])

    shutil.copyfile(built.root / "data/proxy/best/mix.yaml", built.root / "conf/mix/best.yaml")
    built.set({"mix": apply_presets(built.root, built.root / "conf", {"mix": "best"})["mix"]})
    assert "0 of 6 shards computed" in built.dvc("repro", "proxy@best")
    assert metrics(built, "best")["shares"]["web"]["current"] == pytest.approx(web["proposed"], abs=1e-3)
