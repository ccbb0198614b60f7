"""Prompts over documents in one whole build, against a scripted server."""

import json
import re
import zlib

import polars as pl
import pytest

from corpusmill.pipeline.manifest import Manifest
from tests import prose
from tests.instruct.chat_server import serving
from tests.instruct.test_build import exported, report_of
from tests.workspace import Workspace, stages_run

pytestmark = pytest.mark.heavy

LESSON = " The theorem follows from the lemma by induction, as the proof explains."
SUMMARY = {"type": "object", "properties": {"summary": {"type": "string"}}, "required": ["summary"]}


def without_numbers(text):
    return re.sub(r"(?i)\w*(teen|eleven|twel|ty\b|tieth|hundred|thousand|illion)\w*", "some", text)


def script(prompt, body):
    if "<rubric>" in prompt:
        return {"reason": "As scripted.", "score": 4 if "theorem" in prompt else 1}
    if prompt.startswith("Sum up"):
        return {"summary": prompt.splitlines()[0]}
    if found := re.match(r"(?s)<document>\n(.*)\n</document>", prompt):
        seed = zlib.crc32(found[1].encode())
        if "Copy me" in prompt:
            return found[1]
        invention = " It had 7 parts." * ("Invent" in prompt)
        return f"Sure! Here's the article:\n\n{without_numbers(prose.documents(1, seed)[0])}{LESSON * 3}{invention}"
    return "<think>Six sevens.</think>" + rf"Six boxes of seven pears make \boxed{{{41 + body['seed']}}}."


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    workspace = Workspace.init(tmp_path_factory.mktemp("prompts") / "workspace")
    pages = map(without_numbers, prose.documents(120, sentences=14))
    texts = [text + LESSON * 3 * (number % 2) for number, text in enumerate(pages)]
    texts[1] += " Invent a number."
    texts[21] += " Copy me."
    texts[5] += " Write to ada.byron@hedgerow.org."
    workspace.write_jsonl(
        "raw/web.jsonl", [*({"text": text, "shelf": n % 40} for n, text in enumerate(texts)), "Short."]
    )
    workspace.write_jsonl("raw/sums.jsonl", [{"question": "How many pears are in six boxes of seven?", "answer": "42"}])
    (workspace.root / "summary.jinja").write_text("Sum up {{ id }} from shelf {{ metadata.shelf }}.\n{{ text }}")
    with serving(script) as server:
        own = {"kind": "prompt", "prompt": "summary.jinja", "reply_schema": SUMMARY, "where": {"metadata.shelf": 5}}
        workspace.set(
            {
                "llms.local": {"url": server.url, "model": "llama-3"},
                "sources.web": {"path": "raw/web.jsonl", "metadata": ["shelf"]},
                "sources.rephrased": {"path": "synthesis:rephrased", "profile": "prose", "domain": "rephrased"},
                "synthesis.grades": {"kind": "label", "llm": "local", "count": 80},
                "synthesis.rephrased": {"kind": "rephrase", "llm": "local"},
                "synthesis.own": own | {"llm": "local"},
                "synthesis.sums": {"kind": "answer", "llm": "local", "seeds": "raw/sums.jsonl", "samples": 2},
                "classifier": {"labels": ["synthesis:grades"], "from_scratch": True},
                "filter.min_quality": 0.5,
                "instruct.sft.sources.sums": {"path": "synthesis:sums"},
                "mix.weights": {"web": 0.75, "rephrased": 0.25},
                "engine.workers": 1,
            }
        )
        workspace.printed = workspace.dvc("repro")
        workspace.calls = [call["body"]["messages"][0]["content"] for call in server.calls]
    return workspace


def records_of(workspace, name):
    return list(map(json.loads, (workspace.root / f"data/synthesize/{name}/records.jsonl").read_text().splitlines()))


def test_labels_of_a_sample_train_the_classifier_that_filters_the_corpus(built):
    assert sum("<rubric>" in prompt for prompt in built.calls) == len(records_of(built, "grades")) == 80
    web = built.documents().filter(source="web").with_columns(teaches=pl.col("text").str.contains("theorem"))
    assert web.filter("kept")["teaches"].all() and web.filter("teaches")["kept"].mean() > 0.7
    assert re.search(r"classifier, en: Spearman 0\.[89]\d ± \S+ with 80 held-out labels", built.printed)


def test_what_the_classifier_kept_is_rephrased_into_a_source_like_any_other(built):
    report = report_of(built, "synthesis/rephrased")
    documents = built.documents()
    assert (report["seeds"], report["dropped"]) == (
        len(documents.filter("kept", source="web")),
        {"invented_numbers": 1},
    )
    new = documents.filter(source="rephrased")
    origins = [json.loads(fields) for fields in new["metadata"]]
    assert {one["model"] for one in origins} == {"llama-3"} and not new["text"].str.contains("Sure").any()
    assert {one["document"] for one in origins} < set(documents.filter("kept", source="web")["id"])
    [original] = new.filter(pl.col("text").str.contains("Copy me"))["duplicate_of"]
    assert documents.filter(id=original)["source"].to_list() == ["web"]
    assert report_of(built, "mixture")["train"]["domains"]["rephrased"]["share"] == pytest.approx(0.25, abs=0.01)


def test_a_rephrased_text_is_held_out_with_its_document(built):
    hashes = Manifest.read(built.root / "data/clean/manifest.json").tables["url_hashes"].read()
    new = built.documents().hstack(hashes).filter(source="rephrased")
    assert new["url_hash"].to_list() == [int(json.loads(fields)["document"][:16], 16) for fields in new["metadata"]]


def test_your_own_prompt_sees_any_column_and_no_personal_data(built):
    records = records_of(built, "own")
    assert [one["summary"] for one in records] == [f"Sum up {one['document']} from shelf 5." for one in records]
    shelved = built.documents().filter("kept", pl.col("metadata").str.json_path_match("$.shelf") == "5")
    assert records and {one["document"] for one in records} == set(shelved["id"])
    assert any("[EMAIL]" in prompt for prompt in built.calls) and not any("hedgerow" in one for one in built.calls)


def test_a_right_answer_is_exported_with_its_reasoning(built):
    [conversation] = exported(built)
    assert "42" in conversation["messages"][-1]["content"] and "Six sevens." in json.dumps(conversation)


def test_nothing_runs_twice(built):
    assert stages_run(built.dvc("repro")) == {"preflight"}
