"""One build's files, as TRL trains on them and as LLaMA-Factory reads them."""

import json

import polars as pl
import pytest

from corpusmill.config.instruct import Export
from corpusmill.instruct.export import Exporter
from tests.instruct.chat_server import judge_by, serving
from tests.instruct.sets import chat, imported, stored, written
from tests.instruct.test_templates import MODEL, in_trainers
from tests.workspace import Workspace

pytestmark = pytest.mark.heavy

RIGHT, WRONG = (rf"Six boxes of seven pears make \boxed{{{count}}}." for count in (42, 41))
RUBRIC = "Canberra is the capital."
CALL = {"name": "dial", "arguments": {"number": 7}}
CORRECTED = chat("user", "Peru?", "assistant", "Quito.", "user", "Wrong.", "assistant", "Lima.")
CORRECTED["messages"][1]["weight"] = 0
RECORDS = [
    chat("system", "Be brief.", "user", "Say 雨.", "assistant", "雨", "user", "Again.", "assistant", "下雨。"),
    CORRECTED,
    {"prompt": "Name a prime.", "chosen": "Seven.", "reasoning": "Try 7.", "rejected": "Nine."},
    {"prompt": "Capital of France?", "completion": "Lyon.", "label": False},
    *({"prompt": "Capital of Australia?", "response": city} for city in ("Canberra.", "Sydney.")),
]
THINKS = "<think>\nTry 7.\n</think>\n\nSeven."
PAIRS = [["Canberra.", "Sydney."], [THINKS, "Nine."], [RIGHT, WRONG]]
BAD = ["Lyon.", "Nine.", WRONG, "Sydney."]


def script(prompt, body):
    if body["model"] != "qwen-judge":
        return (WRONG, RIGHT)[body["seed"] % 2]
    verdict = judge_by(lambda _: 10)(prompt, body)
    # Its mean stays above `min_score`, so only the floor for accuracy drops it.
    return verdict | {"accuracy": 1} if RUBRIC in prompt and "Sydney" in prompt and "safety" in verdict else verdict


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    workspace = Workspace.init(tmp_path_factory.mktemp("trainers") / "workspace")
    workspace.write_jsonl("chats.jsonl", RECORDS)
    workspace.write_jsonl("sums.jsonl", [{"question": "How many pears are in six boxes of seven?", "answer": "42"}])
    with serving(script) as server:
        workspace.set(
            {
                "llms.writer": {"url": server.url, "model": "llama-3"},
                "llms.judge": {"url": server.url, "model": "qwen-judge"},
                "synthesis.sums": {"kind": "answer", "llm": "writer", "seeds": "sums.jsonl", "samples": 2},
                "instruct.sft.sources": {"chats": {"path": "chats.jsonl"}, "sums": {"path": "synthesis:sums"}},
                "instruct.sft.judge": {"llms": ["judge"], "rubric": RUBRIC, "probes": 0},
                "instruct.sft.export": {"tokenizer": MODEL},
                "engine.workers": 1,
            }
        )
        workspace.dvc("repro", "instruct@sft")

    asked = chat("user", "Ring.")["messages"]
    called = [{"role": "assistant", "reasoning_content": "Try 7.", "tool_calls": [CALL]}]
    for form, record in (("alpaca", RECORDS[2]), ("sharegpt", {"prompt": asked, "chosen": called, "rejected": "No."})):
        exporter = exporter_of(workspace.root / form, [record, RECORDS[0]], format=form)
        exporter.targets(pl.Series([0, 2], dtype=pl.UInt32), None)
        exporter.pairs(pl.DataFrame({"row": [0], "other": [1]}).cast(pl.UInt32))
        exporter.labels(pl.DataFrame({"row": [0, 1], "label": [True, False]}).cast({"row": pl.UInt32}))
        exporter.finish("sft")

    # The one call comes after the first 10 MB.
    plain = [chat("user", f"Say {n}.", "assistant", "Rain. " * 20_000) for n in range(100)]
    exporter = exporter_of(workspace.root / "large", [*plain, {"messages": asked + called}])
    for rows in (range(100), [100]):
        exporter.targets(pl.Series(rows, dtype=pl.UInt32), None)
    exporter.finish("sft")
    return in_trainers(TRL + FACTORY, workspace.root)


def exporter_of(folder, records, **settings):
    folder.mkdir()
    frame = imported(written(folder, records))
    return Exporter(frame, stored(frame.select("messages", "tools"), folder), Export(**settings), folder)


TRL = """
import itertools, json, datasets, torch, transformers, trl
tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
config = transformers.AutoConfig.from_pretrained(
    MODEL, num_hidden_layers=1, hidden_size=18, head_dim=2, intermediate_size=16, dtype="float32"
)
transformers.AutoModelForCausalLM.from_config(config).save_pretrained("model")

def load(path):
    return datasets.load_dataset("parquet" if "parquet" in path else "json", data_files=path, split="train")

def runs(labels):
    groups = itertools.groupby(labels, lambda label: label != -100)
    return [tokenizer.decode(list(group)) for is_trained, group in groups if is_trained]

found = {"large": len(load("large/train.jsonl"))}
for name, method, options in [
    ("tokens.parquet", "SFT", {}),
    ("train.jsonl", "SFT", {"assistant_only_loss": True}),
    ("train_masked.jsonl", "SFT", {}),
    ("train_dpo.jsonl", "DPO", {}),
    ("train_kto.jsonl", "KTO", {}),
]:
    settings = getattr(trl, method + "Config")(
        "run", max_steps=1, per_device_train_batch_size=2, use_cpu=True, bf16=False, save_strategy="no",
        report_to="none", **options
    )
    data = load("data/instruct/sft/" + name)
    trainer = getattr(trl, method + "Trainer")("model", args=settings, train_dataset=data, processing_class=tokenizer)
    before = torch.nn.utils.parameters_to_vector(trainer.model.parameters()).clone()
    loss = trainer.train().training_loss
    moved = not torch.equal(before, torch.nn.utils.parameters_to_vector(trainer.model.parameters()))
    trained = {
        "SFT": lambda row: runs(trainer.data_collator([row])["labels"][0].tolist()),
        "DPO": lambda row: [tokenizer.decode(row[side]) for side in ("chosen_ids", "rejected_ids")],
        "KTO": lambda row: [tokenizer.decode(row["completion_ids"]), row["label"]],
    }[method]
    found[name] = {"loss": loss, "moved": moved, "trained": sorted(map(trained, trainer.train_dataset))}
"""
# Only its readers are imported: the rest of it needs older versions of TRL and `transformers`.
FACTORY = """
import sys, types, unittest.mock, llamafactory
sys.modules["peft.utils"] = unittest.mock.Mock(WEIGHTS_NAME="", SAFETENSORS_WEIGHTS_NAME="")
sys.modules["llamafactory.data"] = package = types.ModuleType("llamafactory.data")
package.__path__ = [llamafactory.__path__[0] + "/data"]
from llamafactory.data import converter, formatter, parser
calls = formatter.FunctionFormatter(slots=["{{content}}"], tool_format="qwen")

def said(turn):
    if turn["role"] != "function":
        return turn["content"]
    return "".join(calls.apply(content=turn["content"], thought_words=("<think>\\n", "\\n</think>\\n\\n")))

for form in ("alpaca", "sharegpt"):
    found[form] = []
    for entry in parser.get_dataset_list(["sft", "sft_dpo", "sft_kto"], form):
        rows = map(converter.get_dataset_converter(form, entry, None), load(f"{form}/{entry.dataset_name}"))
        found[form].append(sorted([len(row["_prompt"]), *map(said, row["_response"])] for row in rows))
print(json.dumps(found))
"""


def ended(*answers, end="<|im_end|>\n"):
    """TRL also trains the line break that the template puts after the stop token."""
    return [answer + end for answer in answers]


def test_each_trainer_takes_a_step(found):
    losses = {"tokens.parquet": 10.8, "train.jsonl": 10.8, "train_masked.jsonl": 10.8}  # ln of the vocabulary's size
    for name, loss in (losses | {"train_dpo.jsonl": 0.693, "train_kto.jsonl": 0.5}).items():
        assert found[name]["moved"] and found[name]["loss"] == pytest.approx(loss, rel=0.05)


def test_fine_tuning_trains_the_good_answers_and_their_stop_tokens_alone(found):
    answers = [["雨", "下雨。"], *([chosen] for chosen, _ in PAIRS)]
    assert found["tokens.parquet"]["trained"] == sorted(ended(*one, end="<|im_end|>") for one in [*answers, ["Lima."]])
    assert found["train.jsonl"]["trained"] == sorted(ended(*one) for one in answers)
    assert found["train_masked.jsonl"]["trained"] == [ended("Lima.")]


def test_pairs_and_labels_come_from_the_source_the_judge_and_the_verifier(found):
    assert found["train_dpo.jsonl"]["trained"] == sorted(ended(*pair) for pair in PAIRS)
    labels = dict(found["train_kto.jsonl"]["trained"])
    assert [text for text, label in labels.items() if not label] == ended(*BAD)
    assert all(labels[text] for text in ended(*(chosen for chosen, _ in PAIRS)))


def test_datasets_reads_a_large_file_with_a_rare_kind_of_turn(found):
    assert found["large"] == 101


def test_llama_factory_reads_every_file(found):
    call = f"<think>\nTry 7.\n</think>\n\n<tool_call>\n{json.dumps(CALL)}\n</tool_call>"
    for form, good, bad in (("alpaca", THINKS, "Nine."), ("sharegpt", call, "No.")):
        assert found[form] == [[[1, good], [3, "下雨。"]], [[1, good, bad]], [[1, "", bad], [1, good, ""]]]
