"""Every command, on one workspace that uses every feature."""

import csv
import json
import shutil

import pytest
import requests

from corpusmill.cli.main import COMMANDS
from tests import prose
from tests.instruct import chat_server
from tests.instruct.test_build import script
from tests.pipeline.outputs import outputs
from tests.sources.server import serving
from tests.workspace import REPOSITORY, Workspace, stages_run

pytestmark = pytest.mark.heavy
pytest.importorskip("scrapy")
pytest.importorskip("torch")

FUNCTIONS = "def length(text):\n    return len(text)\n\n\ndef trim(text):\n    return text.strip()\n"
FEATURES = {
    "synthesis.lessons": {"kind": "textbook", "llm": "writer", "topics": ["Tides", "Tidal bores"]},
    "synthesis.more": {"kind": "self_instruct", "llm": "writer", "seeds": "inputs/instruct/tasks.json", "count": 2},
    "sources.lessons": {"path": "synthesis:lessons", "profile": "prose"},
    "sources.known": {"path": "inputs/books", "profile": "prose", "reference": True},
    "instruct.sft.sources.more": {"path": "synthesis:more"},
    "instruct.sft.judge.llms": ["judge"],
    "clean.custom": {"trim": "mine.py"},
    "signals.custom": {"length": "mine.py"},
    "filter.custom": {"min_length": 20},
    "classifier.positive": "inputs/encyclopedia",
    "classifier.negative": "inputs/training",
    "perplexity.text": "inputs/encyclopedia",
    "harm.block_lists": ["blocked.txt"],
    "decontaminate.action": "cut",
    "rewrite.repeated": "line",
    "mix.anneal.share": 0.1,
    "pack.format": "nanotron",
    "pack.layout": "best_fit",
    "pack.length": 129,
    "pack.file_tokens": 10_000,
    "proxies.tiny": {"held_out": "inputs/held.jsonl", "tokens": 4000, "width": 32, "rows": 2, "seeds": 2},
    "budgets.max_token_change": 1,
    "engine.workers": 1,
}


def test_every_command_runs(tmp_path):
    workspace, ran = Workspace.init(tmp_path / "workspace"), {"init"}

    def run(command, *arguments):
        ran.add(command)
        return workspace.corpusmill(command, *arguments)

    root, params = workspace.root, workspace.root / "params.yaml"
    shutil.copytree(REPOSITORY / "sample", root / "inputs", ignore=shutil.ignore_patterns("origin", "key.*", "*.md"))
    workspace.write_jsonl("inputs/held.jsonl", prose.documents(30, 5))
    (root / "mine.py").write_text(FUNCTIONS)
    (root / "blocked.txt").write_text("dealheap.example\n")
    pages = {
        "/site/": f"<html><body><p>{prose.documents(1, 6)[0]}</p></body></html>".encode(),
        "/far.jsonl": "".join(json.dumps({"text": text}) + "\n" for text in prose.documents(10, 7)).encode(),
    }
    with serving(pages) as site, chat_server.serving(script) as models:
        run("crawl", "crawled", f"{site.url}/site/", "--delay", "0")
        assert "crawl-" not in workspace.run("git", "status", "--porcelain", "-uall")
        run("add", "crawled", "crawled")
        run("add", "far", f"{site.url}/far.jsonl")
        for name in ("web", "encyclopedia", "code", "maths"):
            run("add", name, f"inputs/{name}")
        run("add", "quiz", "inputs/evals", "--kind", "eval")
        run("add", "tasks", "inputs/instruct", "--kind", "instruct")
        llms = {"writer": {"url": models.url, "model": "llama-3"}, "judge": {"url": models.url, "model": "qwen-judge"}}
        workspace.set({"llms": llms, **FEATURES})
        params.write_text(f"# Our corpus\n{params.read_text()}")
        assert "far: 1 files pinned" in run("refresh")
        workspace.dvc("repro")
        assert "Tokens kept" in run("estimate", "--megabytes", "1")

        run("rate", "--count", "3")
        sheet = root / "ratings/sft/sheet-1.csv"
        header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines(keepends=True))
        with sheet.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *([*row[:2], 4, 4, 4, 4] for row in rows)])
        assert stages_run(workspace.dvc("repro")) >= {"instruct@sft"}
    workspace.commit()
    committed = workspace.run("git", "ls-files").split()
    assert {"mine.py", "blocked.txt", "pins/far.json"} <= set(committed)
    assert [name for name in committed if name.startswith(("inputs/", "crawled/", "ratings/"))] == []

    # DVC has every file: .dvcignore hides none that a stage writes.
    built = outputs(workspace)
    shutil.rmtree(root / "data")
    workspace.dvc("checkout")
    assert outputs(workspace) == built
    assert "keep their contracts" in run("verify")

    first = workspace.documents().filter(kept=True)["id"][0]
    conversation = json.loads((root / "data/instruct/sft/train.jsonl").read_text("utf-8").splitlines()[0])["id"]
    assert all(name in run("explain", name) for name in (first, conversation))
    with workspace.browsing() as address:
        ran.add("browse")
        pages = [
            "",
            f"record/{first}",
            f"record/{conversation}?set=sft",
            "threshold",
            "compare",
            "grade",
            "grade?set=sft",
        ]
        assert [requests.get(f"{address}/{page}").status_code for page in pages] == [200] * len(pages)
    run("unmatched")
    run("tokenizer", "vocabulary", "--vocabulary", "512")
    workspace.run("git", "restore", "params.yaml")
    assert "up to date" in run("upgrade")
    assert "0.8" in run("preview", "filter.alpha_ratio=0.7,0.8")
    workspace.dvc("exp", "run", "--name", "stricter", "-S", "filter.alpha_ratio=0.8", "retention")
    assert "filter.alpha_ratio" in run("diff", "--check")
    assert "stricter" in run("sweep")
    assert params.read_text().startswith("# Our corpus\n")
    workspace.run("git", "restore", "--source=HEAD", "--staged", "--worktree", ".")
    run("gc", "--yes")
    workspace.dvc("checkout")
    assert outputs(workspace) == built
    assert "matched 1 record" in run("takedown", first, "--no-build")
    assert ran == set(COMMANDS)
