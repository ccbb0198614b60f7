"""Whole builds through DVC, against a scripted server."""

import csv
import json
import os
import shutil
import signal
import subprocess
import threading

import pytest

from corpusmill.core.tables.conversations import CRITERIA
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.paths import Workspace as Paths
from corpusmill.review.builds import Build
from corpusmill.review.display import to_markdown
from corpusmill.review.instruct_diff import compare_sets, comparison_blocks, explain_conversation, explanation_blocks
from corpusmill.review.instruct_preview import preview_set
from tests.instruct.chat_server import judge_by, serving
from tests.instruct.test_synthesis import inventive
from tests.workspace import REPOSITORY, Workspace

pytestmark = pytest.mark.heavy

QUIZ = json.loads((REPOSITORY / "sample/evals/quiz.jsonl").read_text("utf-8").splitlines()[2])["question"]


def script(prompt, body):
    if body["model"] == "qwen-judge":
        return judge_by(lambda answer: 3 if "Negative" in answer else 8, prefer="A")(prompt, body)
    if "\\boxed" in prompt:
        return rf"Six boxes of seven pears make 6 × 7, which is \boxed{{{41 + body['seed']}}}."
    return (
        f"{prompt[:15]} rise and fall twice in a day. " + " ".join(map(str, range(30)))
        if prompt.startswith("Topic")
        else inventive(prompt, body)
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Its first build is killed while the server holds the eighth of twenty calls."""
    workspace = Workspace.init(tmp_path_factory.mktemp("instruct") / "workspace")
    shutil.copytree(REPOSITORY / "sample/instruct", workspace.root / "raw")
    workspace.write_jsonl("quiz.jsonl", [{"question": QUIZ}, {"question": "What is 2 + 2?"}])
    problems = ["How many pears are in six boxes of seven?", f"Answer this. {QUIZ}", "what is 2 + 2?"]
    workspace.write_jsonl("problems.jsonl", [{"question": text, "answer": "So.\n#### 42"} for text in problems])
    workspace.corpusmill("add", "tasks", "raw/tasks.json", "--kind", "instruct")
    held = threading.Event()

    def holding(prompt, body):
        if len(server.calls) == 8:
            held.set()
            killed.wait(300)
        return script(prompt, body)

    with serving(holding) as server:
        lessons = {"kind": "textbook", "llm": "writer", "topics": [f"Tides {n}" for n in range(10)]}
        workspace.set(
            {
                "evals.quiz": {"path": "quiz.jsonl"},
                "llms.writer": {"url": server.url, "model": "llama-3", "concurrency": 1},
                "llms.judge": {"url": server.url, "model": "qwen-judge"},
                "synthesis.lessons": lessons,
                "synthesis.sums": {"kind": "maths", "llm": "writer", "seeds": "problems.jsonl", "samples": 2},
                "synthesis.more": {"kind": "self_instruct", "llm": "writer", "seeds": "raw/tasks.json", "count": 2},
                "sources.lessons": {"path": "synthesis:lessons", "profile": "prose"},
                "instruct.sft.sources.chats": {"path": "raw/chats.jsonl"},
                "instruct.sft.sources.sums": {"path": "synthesis:sums"},
                "instruct.sft.sources.more": {"path": "synthesis:more"},
                "instruct.sft.judge.llms": ["judge"],
                "engine.workers": 1,
            }
        )
        killed = threading.Event()
        build = subprocess.Popen(["dvc", "repro", "synthesize@lessons"], cwd=workspace.root, start_new_session=True)
        while not held.wait(0.1):
            assert build.poll() is None
        os.killpg(build.pid, signal.SIGKILL)
        build.wait()
        killed.set()
        workspace.printed = workspace.dvc("repro", "clean", "instruct@sft")
        workspace.calls = [call["body"]["messages"][0]["content"] for call in server.calls]
    workspace.commit()
    return workspace


def report_of(workspace, name="instruct/sft"):
    return json.loads((workspace.root / f"reports/{name}.json").read_text())


def exported(workspace):
    return list(map(json.loads, (workspace.root / "data/instruct/sft/train.jsonl").read_text("utf-8").splitlines()))


@pytest.mark.thorough
def test_a_kill_after_7_of_20_replies_leaves_13_calls(built):
    assert sum(prompt.startswith("Topic") for prompt in built.calls) == 8 + 13


def test_generated_data_is_a_source_in_the_same_build_and_is_marked(built):
    catalog = Manifest.read(built.root / "data/clean/manifest.json").tables["catalog"].read()
    assert [json.loads(fields)["model"] for fields in catalog["metadata"]] == ["llama-3"] * 20
    assert sorted(one["source"] for one in exported(built) if one["model"] == "llama-3") == ["more", "more", "sums"]


def test_neither_an_evaluation_problem_nor_personal_data_is_sent(built):
    assert report_of(built, "synthesis/sums")["dropped"] == {"evaluation_seed": 2, "wrong_answer": 1}
    assert not any(text in prompt for prompt in built.calls for text in (QUIZ, "2 + 2", "hedgerow.example"))
    assert any("[EMAIL]" in prompt for prompt in built.calls)


def test_every_record_is_accounted_for_and_the_bias_is_reported(built):
    report = report_of(built)
    drops = {rule: sums["documents"] for rules in report["rules"].values() for rule, sums in rules.items()}
    planted = ("broken_format", "cut_off", "empty_answer", "refusal", "role_order", "exact", "near", "min_score")
    assert drops == dict.fromkeys(planted, 1)
    assert (report["total"]["read"]["documents"], len(exported(built))) == (32, 24)
    assert "Judge judge has a position bias" in (built.root / "reports/instruct/sft.md").read_text()


def test_a_judges_floor_can_be_previewed(built):
    floors = [{f"instruct.sft.judge.min_{name}": floor for name in ("score", *CRITERIA)} for floor in (1, 9)]
    found = preview_set(Build(Paths.find(built.root)), floors)
    assert [one["kept_estimate"] for one in (found["built"], *found["trials"])] == [24, 25, 0]


def test_replies_outlive_everything_and_ratings_and_changes_are_reviewed(built):
    """The server is gone by now, so any call would fail."""
    before = exported(built)
    built.dvc("remote", "add", "--default", "--local", "shelf", built.root.parent / "shelf")
    built.dvc("push", "instruct@sft")
    built.corpusmill("gc", "--yes")
    assert (built.root / ".corpusmill/replies.sqlite").exists()
    (built.root / ".corpusmill/replies.sqlite").unlink()  # as in a clone, which has only what it pulls
    shutil.rmtree(built.root / "data/replies/instruct")
    shutil.rmtree(built.root / ".dvc/cache")
    built.dvc("pull", "instruct@sft")

    built.corpusmill("rate", "--count", "5")
    sheet = built.root / "ratings/sft/sheet-1.csv"
    header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines(keepends=True))
    rows = [[*row[:2], *[1 if before[0]["id"] in row[0] else 4] * 4] for row in rows]
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    built.set({"instruct.sft.select.count": 10, "instruct.sft.select.quotas": {"language": {"zh": 0.4}}})
    for stage in ("preflight", "instruct@sft"):
        built.run("python", "-m", "corpusmill.run", stage)

    report = report_of(built)
    assert (report["coverage"]["language"]["zh"], len(exported(built))) == (4, 10)
    assert report["ratings"]["criteria"]["overall"]["also_judged"] == 5
    workspace = Paths.find(built.root)
    changes = compare_sets(Build.named(workspace, "HEAD"), Build(workspace), 1)
    assert (changes["sft"]["documents"]["removed"], changes["sft"]["stale"]) == (14, None)
    assert "`instruct.sft.select.count`" in "".join(map(to_markdown, comparison_blocks(changes)))
    explained = "".join(
        map(to_markdown, explanation_blocks(explain_conversation(Build(workspace), before[0]["id"][:8])))
    )
    assert "min_rating" in explained and "As scripted." in explained
