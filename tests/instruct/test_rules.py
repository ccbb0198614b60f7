"""What a set shares with documents: rules, plugins, preview, budgets, the audit and a validation split."""

import json

import numpy as np
import polars as pl
import pytest

import corpusmill
from corpusmill.config.contamination import EvalSet, Overlap
from corpusmill.config.load import parse_config
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import benchmarks_of
from corpusmill.contamination.scan import store_index
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor
from corpusmill.core.shuffle import Shuffle
from corpusmill.instruct import audit as auditing
from corpusmill.instruct.validation import choose_split
from corpusmill.pipeline.paths import Workspace as Paths
from corpusmill.review.builds import Build
from corpusmill.review.instruct_preview import preview_set
from tests.instruct.sets import chat, pinned, written
from tests.workspace import Workspace

ITEM = "Which river runs through the old town of Marrowgate before it reaches the northern sea?"
PLUGINS = """
from corpusmill.plugins import batched

def unsigned(text):
    return text.removesuffix(" Sent from my phone.")

def shouting(text):
    return sum(map(str.isupper, text)) / len(text)

@batched
def off_topic(conversations, word):
    return ["about_" + word if word in answer else None for answer in conversations["answer"]]
"""


def set_with(**keys):
    return parse_config({"instruct": {"sft": {"sources": {"a": {"path": "a"}}, **keys}}}).instruct["sft"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"filter": {"min_word": 3}}, "min_word is not a rule. Did you mean 'min_words'"),
        ({"filter": {"min_words": "many"}}, "min_words is 'many'"),
        ({"filter": {"min_words": False}}, "instruct.sft.filter.min_words is"),
        ({"filter": {"top_quality": 0.1}}, "top_quality is not a rule"),
        ({"filter": {"by_source": {"b": {"min_words": 3}}}}, "instruct.sft.filter.by_source.b: there is no such"),
        ({"filter": {"custom": {"max_noise": 1}}}, "instruct.sft.filter.custom.max_noise: `signals.custom` has no"),
        ({"screen": {"custom": {"judge": "mine.py"}}}, "'judge' is a built-in name"),
        ({"signals": {"custom": {"nowhere": {}}}}, "instruct.sft.signals.custom.nowhere: 'nowhere' is not among"),
    ],
)
def test_mistakes_in_rules_are_named(keys, message):
    with pytest.raises(BuildError, match=message):
        set_with(**keys)


def split_of(prompts, share):
    frame = pl.DataFrame({"instruction_hash": pl.Series(prompts, dtype=pl.UInt64)})
    return (choose_split(frame.with_columns(stage=pl.lit(None, pl.String)), share) == "validation").to_numpy()


def test_a_prompt_is_on_one_side_and_stays_there_as_the_set_grows():
    held = split_of(np.arange(20_000) // 2, 0.05)
    assert (held[::2] == held[1::2]).all() and held.mean() == pytest.approx(0.05, abs=0.01)
    assert (split_of(np.arange(4000) // 2, 0.05) == held[:4000]).all()


def test_the_split_is_empty_only_in_a_tiny_set_and_takes_no_common_prompt():
    assert all(split_of(np.arange(200) + 200 * start, 0.005).any() for start in range(20))
    assert not split_of(np.arange(199), 0.005).any() and not split_of(np.arange(500), 0).any()
    assert all(split_of([start, start + 1], 0.5).sum() == 1 for start in range(20))
    assert not any(split_of([common] * 60 + list(range(100, 140)), 0.3)[0] for common in range(20))


def test_the_audit_finds_items_and_copies_in_the_files(tmp_path, monkeypatch):
    evals = {"quiz": EvalSet(path="")}, lambda _: [pinned(written(tmp_path, [{"question": ITEM}], "quiz.jsonl"))]
    records = [chat("user", f"Count to {n}.", "assistant", "No.", id=f"r{n}") for n in range(9)]
    train = written(tmp_path, [*records, chat("user", "Hi", "assistant", ITEM.upper(), id="leak")], "train.jsonl")
    paths = [train, written(tmp_path, [records[4] | {"id": "copy"}], "val.jsonl")]
    with Executor.temporary() as executor, Shuffle.of(executor) as shuffle:
        index = store_index(executor, benchmarks_of(*evals), Overlap(), Redact())
        for size in (37, train.read_text().index("\n") + 1, 1 << 20):
            monkeypatch.setattr(auditing, "_PART_BYTES", size)
            found = auditing.audit(shuffle, paths, index, False, False)
            assert found == {"documents": 11, "collisions": 1, "duplicates": 1, "benchmarks": ["quiz"]}
        with pytest.raises(BuildError, match="of quiz in the export of leak"):
            auditing.audit(shuffle, paths, index, True, False)
        with pytest.raises(BuildError, match="export of copy repeats"):
            auditing.audit(shuffle, paths, index, False, True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    workspace = Workspace.init(tmp_path_factory.mktemp("rules") / "workspace")
    (workspace.root / "mine.py").write_text(PLUGINS)
    answers = [f"There are {n}{' more' * (n % 5)} of them. Sent from my phone." for n in range(40)]
    answers += ["THERE ARE FAR TOO MANY.", "Ask a casino about that.", "Many.", "很多。"]
    records = [{"prompt": f"How many pears are in box {n}?", "response": text} for n, text in enumerate(answers)]
    records[-1]["prompt"] = "这个箱子里面有多少个梨子和苹果？"
    thought = {"role": "assistant", "content": "It is a fine river.", "reasoning_content": "Recall:\n" + ITEM}
    records.append({"messages": [{"role": "user", "content": "Name a river."}, thought]})
    for worse in ("I have not counted them.", "The casino knows it well."):
        records.append(
            {"prompt": f"Count the plums, {worse[:3]}.", "chosen": "There are ten of them.", "rejected": worse}
        )
    workspace.write_jsonl("raw/set.jsonl", records)
    workspace.write_jsonl("raw/quiz.jsonl", [{"question": ITEM}])
    workspace.corpusmill("add", "pears", "raw/set.jsonl", "--kind", "instruct")
    own = {
        "clean.custom.unsigned": "mine.py",
        "signals.custom.shouting": "mine.py",
        "signals.roles": ["assistant"],
        "filter.min_words": 3,
        "filter.by_language.zh": {"min_words": 1},
        "filter.custom.max_shouting": 0.5,
        "screen.custom.off_topic": {"file": "mine.py", "word": "casino"},
        "validation": 0.2,
        "select.count": 20,
    }
    workspace.set({f"instruct.sft.{key}": value for key, value in own.items()})
    workspace.set({"evals.quiz": {"path": "raw/quiz.jsonl"}, "engine.workers": 1})
    workspace.dvc("repro")
    workspace.commit()
    return workspace


def lines_of(workspace, name):
    return list(map(json.loads, (workspace.root / "data/instruct/sft" / name).read_text("utf-8").splitlines()))


@pytest.mark.heavy
def test_rules_and_plugins_decide_and_the_files_follow(built):
    found = corpusmill.conversations(built.root).collect()
    drops = found.filter(~pl.col("reason").is_in(["not_selected", "rejected_answer"])).select("stage", "reason")
    assert drops.rows() == [
        ("filter", "max_shouting"),
        ("off_topic", "about_casino"),
        ("filter", "min_words"),
        ("decontaminate", "quiz"),
    ]
    assert (found["words"][0], found["shouting"][40]) == (5, pytest.approx(18 / 23))
    train, val = ({one["id"] for one in lines_of(built, f"{name}.jsonl")} for name in ("train", "val"))
    assert (len(train), val) == (20, set(found.filter(split="validation")["id"])) and val and not train & val
    exported = "".join(path.read_text("utf-8") for path in (built.root / "data/instruct/sft").glob("*.jsonl"))
    assert "phone" not in exported and "casino" not in exported
    assert "mine.py" in built.run("git", "ls-files")
    page = (built.root / "reports/instruct/sft.md").read_text("utf-8")
    assert "0 with a benchmark item" in page and "about_casino" in page


@pytest.mark.heavy
def test_preview_counts_what_a_build_would_pass(built):
    build = Build(Paths.find(built.root))
    found = preview_set(build, [{"instruct.sft.filter.min_words": words} for words in (None, 3, 7)])
    assert [one["documents"] for one in (found["built"], *found["trials"])] == [45, 46, 45, 25]
    assert found["trials"][2]["shadowed_by"]["filter.min_words"][0]["key"] == "filter.by_language.zh.min_words"
    assert "What passes the filter" in built.corpusmill("preview", "instruct.sft.checks.max_tokens=15,20")
    with pytest.raises(BuildError, match="Only limits can be previewed"):
        preview_set(build, [{"instruct.sft.checks.near_duplicates": 0.5}])


@pytest.mark.heavy
def test_the_report_and_the_budgets_cover_a_workspace_with_only_a_set(built):
    assert "about_casino" in (built.root / "data/report/report.html").read_text("utf-8")
    built.set({"budgets.min_retention": 0.9, "budgets.min_language_retention.zh": 1, "budgets.max_token_change": 0})
    checks = json.loads(built.corpusmill("diff", "--check", "--json"))["budgets"]
    assert len(checks) == 4 and "pears in the set sft keeps 91." in checks[0]["found"]  # 43 of 47

    path = built.root / "reports/instruct/sft.json"
    report = json.loads(path.read_text())
    report["audit"]["collisions"], report["total"]["kept"]["tokens"] = 1, 1
    path.write_text(json.dumps(report))
    built.set({"budgets.min_source_retention.pears": 0.95})
    broken = "budgets.min_source_retention.pears, budgets.max_token_change, budgets.no_contamination."
    assert broken in " ".join(built.corpusmill("diff", "--check", fails=True).split())
