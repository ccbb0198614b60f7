"""One build with every kind of removal turned on."""

import random
import shutil
import sys

import numpy as np
import polars as pl
import pytest

from corpusmill.config.load import read_params
from corpusmill.dedup.content import content_hashes
from corpusmill.pipeline.manifest import Manifest
from tests.workspace import Workspace, stages_run

pytestmark = pytest.mark.heavy

QUESTION = "Which narrow stretch of water separates the southern tip of Spain from the northern coast of Morocco?"
SPLIT = ("How many moons did Galileo see", "through his telescope above Padua?")
FOOTER = "Our writers are paid by readers like you, so please consider joining us this year."
MOTTO = "a town that forgets the names of its rivers will soon forget where its own people came from"
CHINESE = "".join(random.Random(0).choices("山水风雨日月天地花草树木春夏秋冬东西南北江河湖海云雪星光。", k=3000))
CHINESE_QUESTION = "把一根筷子斜着插进盛有清水的玻璃杯，从上方看去，筷子好像在水面处折断了"


def prose(seed, paragraphs=3):
    rng = random.Random(seed)
    words = (
        "the of and river stone market garden winter letter window bridge morning quiet old green walked carried found"
    )

    def sentence():
        return " ".join(rng.choices(words.split(), k=14)).capitalize() + "."

    return "\n\n".join(" ".join(sentence() for _ in range(4)) for _ in range(paragraphs))


WEB = {
    "footer": f"{prose(1)}\n\n{FOOTER}\n\n{prose(2)}",
    "stub": f"Hello.\n\n{FOOTER}",
    "stub with a copy": f"Good morning.\n\n{FOOTER}",
    "stub with a copy, again": f"GOOD MORNING.\n\n{FOOTER}",
    "seam": f"{prose(3)}\n\n{SPLIT[0]}\n\n{FOOTER}\n\n{SPLIT[1]}\n\n{prose(4)}",
    "short": f"{prose(5)}\n\n{QUESTION}",
    "long": f"{prose(6, 10)}\n\n{QUESTION.upper()} Gibraltar.\n\n{prose(7, 10)}",
    "long Chinese": f"{CHINESE[:1500]}{CHINESE_QUESTION}{CHINESE[1500:]}",
    "quoting": f"{prose(11)} She wrote that {MOTTO}. {prose(12)}",
    "near": f"{prose(8)} Thanks.",
    "known": prose(9),
}


def manifest(workspace, stage):
    return Manifest.read(workspace.root / "data" / stage / "manifest.json")


def run_stages(workspace, *names):
    return "".join(workspace.run(sys.executable, "-m", "corpusmill.run", name) for name in ("preflight", *names))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    workspace = Workspace.init(tmp_path_factory.mktemp("rewriting") / "workspace")
    books = {"book": prose(8), "holder": f"{prose(10)}\n\n{FOOTER}", **{f"filler {n}": prose(n) for n in range(20, 30)}}
    for name, texts in {"web": WEB, "books": books, "old": {"reference": prose(9)}}.items():
        workspace.write_jsonl(f"{name}.jsonl", [{"url": url, "text": text} for url, text in texts.items()])
    questions = (QUESTION, " ".join(SPLIT), CHINESE_QUESTION, "Why?", f'Who wrote "{MOTTO}" in 1911?')
    workspace.write_jsonl("quiz.jsonl", [{"question": text} for text in questions])
    workspace.set(
        {
            "sources": {
                "web": {"path": "web.jsonl"},
                "books": {"path": "books.jsonl", "priority": 1},
                "old": {"path": "old.jsonl", "reference": True},
            },
            "evals.quiz": {"path": "quiz.jsonl"},
            "decontaminate.action": "cut",
            "rewrite.repeated": "paragraph",
            "engine.workers": 2,
        }
    )
    params = read_params(workspace.root / "params.yaml")
    workspace.set(
        {f"filter.{rule}": None for rule, limit in params["filter"].items() if not isinstance(limit, dict | bool)}
    )
    workspace.dvc("repro")
    return workspace


@pytest.fixture(scope="module")
def documents(built):
    return {row["url"]: row for row in built.documents().to_dicts()}


@pytest.fixture
def copy(built, tmp_path):
    return Workspace(shutil.copytree(built.root, tmp_path / "copy"))


def test_verdicts(documents):
    names = {row["id"]: name for name, row in documents.items()}
    dropped = {
        n: (r["stage"], r["reason"], names.get(r["duplicate_of"])) for n, r in documents.items() if not r["kept"]
    }
    stays, goes = sorted((name for name in WEB if "with a copy" in name), key=dropped.__contains__)
    assert dropped == {
        "reference": ("dedup", "reference", None),
        "known": ("dedup", "exact", "reference"),
        "near": ("dedup", "near", "book"),
        goes: ("dedup", "exact", stays),
        "short": ("decontaminate", "quiz", None),
        "stub": ("rewrite", "nothing_left", None),
    }
    assert documents[stays]["text"] == WEB[stays]


def test_a_repeated_paragraph_stays_in_the_best_document(documents):
    assert documents["holder"]["text"].endswith(FOOTER)
    assert documents["footer"]["text"] == f"{prose(1)}\n\n{prose(2)}"


def test_a_passage_is_cut_with_its_answer(documents):
    text = documents["long"]["text"]
    assert text.startswith(prose(6, 9))
    assert text.endswith(prose(7, 10)[400:])
    assert "SPAIN" not in text
    assert "Gibraltar" not in text
    assert "筷子" not in documents["long Chinese"]["text"]
    assert len(documents["long Chinese"]["text"]) > 2700


def test_a_quotation_is_cut_with_no_margin(documents):
    assert documents["quoting"]["text"] == f"{prose(11)} {prose(12)}"


def test_an_item_that_an_edit_completes_is_cut_too(documents):
    assert documents["seam"]["text"] == f"{prose(3)}\n\n{prose(4)}"


def test_tokens_and_hashes_are_those_of_the_edited_text(built, documents):
    rewritten = manifest(built, "rewrite").tables["rewritten"].read()
    assert rewritten["content_hash"].equals(content_hashes(rewritten["text"]))
    packed = b"".join((built.root / f"data/dataset/{name}.bin").read_bytes() for name in ("train", "val"))
    assert all(ids in packed for ids in rewritten["ids"])
    assert len(np.frombuffer(packed, np.uint16)) == sum(row["tokens"] for row in documents.values() if row["kept"])
    assert documents["long"]["tokens"] < manifest(built, "tokenize").tables["token_counts"].read()["tokens"][-5]


def test_metadata(built, documents):
    quiz = {"items": 5, "too_short": 1, "items_found": 3, "documents": 4}
    assert manifest(built, "overlap").metadata["benchmarks"] == {"quiz": quiz}
    assert set(manifest(built, "overlap").tables["hits"].read()["item"]) == {f"quiz.jsonl:{n}" for n in (1, 3, 5)}
    overlap = {
        (pair["kept_source"], pair["exact"], pair["near"]) for pair in manifest(built, "dedup").metadata["overlap"]
    }
    assert overlap == {("books", 0, 1), ("old", 1, 0), ("web", 1, 0)}
    sizes = dict(zip(documents, manifest(built, "rewrite").tables["clusters"].read().to_series(), strict=True))
    assert (sizes["book"], sizes["near"], sizes["holder"], sizes["stub"]) == (2, 0, 1, 0)
    kept = sum(row["kept"] for row in documents.values())
    assert manifest(built, "audit").metadata == {
        "documents": kept,
        "collisions": 0,
        "duplicates": 0,
        "benchmarks": ["quiz"],
    }


@pytest.mark.thorough
def test_the_size_of_a_block_changes_no_table(built, copy):
    names = ["clean", "sign", "score", "filter", "decontaminate", "dedup", "rewrite", "audit"]
    script = (
        "import runpy, corpusmill.core.shards as shards; shards.BLOCK_ROWS = 4;"
        "runpy.run_module('corpusmill.run', run_name='__main__')"
    )
    copy.set({"engine.workers": 1})
    run_stages(copy)
    shutil.rmtree(copy.root / ".corpusmill/store/keys")
    for name in names:
        copy.run(sys.executable, "-c", script, name)
        whole, divided = manifest(built, name), manifest(copy, name)
        assert divided.metadata == whole.metadata
        assert all(divided.tables[table].read().equals(shards.read()) for table, shards in whole.tables.items())
    assert len(manifest(copy, "rewrite").tables["verdicts"]) == 6


def test_the_audit_fails_on_what_the_removal_missed(copy):
    copy.set({"rewrite.repeated": None, "decontaminate.action": None})
    run_stages(copy, "decontaminate", "dedup", "rewrite", "audit")
    assert manifest(copy, "audit").metadata["collisions"] == 4

    copy.set({"decontaminate.action": "drop"})  # as if the removal had been on, and had missed them
    run_stages(copy)
    output = copy.run(sys.executable, "-m", "corpusmill.run", "audit", fails=True)
    assert "benchmark text in the tokens of 4 kept documents, such as quiz.jsonl:1 of quiz" in output
    assert "0 of 3 shards computed" in output


def test_a_new_set_and_threshold_repeat_no_other_work_on_text(copy):
    copy.write_jsonl("more.jsonl", [{"problem": prose(25)[:200].rpartition(" ")[0]}])
    copy.set({"evals.more": {"path": "more.jsonl"}, "dedup.threshold": 0.9})
    ran = stages_run(copy.dvc("repro", "retention"))
    assert ran == {"preflight", "overlap", "train", "decontaminate", "dedup", "rewrite", "retention"}
    assert copy.documents().filter(pl.col("reason") == "more")["url"].to_list() == ["filler 25"]
