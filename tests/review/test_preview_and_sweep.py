import json
import re
from xml.etree import ElementTree

import polars as pl
import pytest

from corpusmill.config.screen import Screen
from corpusmill.config.sources import Source
from corpusmill.review.preview import Narrowed, _passes
from corpusmill.scoring.rules.policy import Policy
from tests.blocks import in_blocks
from tests.review.corpus import alpha_ratio
from tests.workspace import stages_run


def test_preview_agrees_with_the_texts_and_with_the_build(reviewed, command):
    result = command("preview", "filter.alpha_ratio=0.6,0.7,null", "--json")
    looser, same, off = result["trials"]
    ratios = list(map(alpha_ratio, reviewed.corpus.pages.values()))
    assert (
        same["documents"]
        == result["built"]["documents"]
        == reviewed.after.filter(pl.col("stage").ne_missing("filter")).height
    )
    assert same["kept_estimate"] == reviewed.after["kept"].sum()
    assert looser["documents"] - same["documents"] == sum(0.6 <= ratio < 0.7 for ratio in ratios) + 1  # the noisy copy
    assert off["documents"] - looser["documents"] == sum(ratio < 0.6 for ratio in ratios)
    assert looser["kept_estimate"] == pytest.approx(reviewed.before["kept"].sum(), abs=3)


def test_preview_takes_several_keys_presets_and_overrides(command):
    trials = command("preview", "filter.alpha_ratio=0.6,0.7", "+filter.by_source.web.min_words=10,9999", "--json")[
        "trials"
    ]
    assert [trial["documents"] > 0 for trial in trials] == [True, False, True, False]
    result = command("preview", "filter=none", "--json")
    assert result["trials"][0]["documents"] == result["records"]
    assert command("preview", "filter.languages=[zh]", "--json")["trials"][0]["documents"] == 1
    assert "Shadowed for 1 document" in command("preview", "filter.alpha_ratio=0.9")


def test_preview_takes_a_test_of_a_field_whose_values_look_like_paths(command):
    result = command("preview", "+filter.metadata.board.one_of=[/r/ferries],[/other/ferries]", "--json")
    assert [trial["documents"] for trial in result["trials"]] == [result["built"]["documents"], 0]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("filter.alpha_ration=0.5", "Did you mean 'filter.alpha_ratio'?"),
        ("filter.alpha_ratio=70", "for 70%, write 0.7"),
        ("dedup.threshold=0.7", "Build it: dvc exp run -S dedup.threshold=0.7"),
        ("alpha_ratio=0.5", "such as filter.alpha_ratio"),
        ("filter.alpha_ratio", "should be KEY=VALUE"),
        ("filter.alpha_ratio.x=1", "has no keys under it"),
        ("filter.min_words=range(0,1000000000)", "from 1 to 200"),
        ("filter=gofer", "Did you mean 'gopher'?"),
    ],
)
def test_preview_refuses(command, argument, message):
    assert message in command("preview", argument, fails=True)


def test_sweep_lists_the_experiments_of_a_commit_by_value(reviewed, clone, command):
    assert "Run a sweep first" in command("sweep", where=clone, fails=True)
    head = clone.run("git", "rev-parse", "HEAD").strip()
    clone.run("git", "update-ref", f"refs/exps/{head[:2]}/{head[2:]}/looser", "main")
    rows = command("sweep", "--json", where=clone)["experiments"]
    assert [(row["name"], row["values"], row["documents"]) for row in rows] == [
        ("looser", {"filter.alpha_ratio": 0.6}, reviewed.before["kept"].sum()),
        ("HEAD", {"filter.alpha_ratio": 0.7}, reviewed.after["kept"].sum()),
    ]
    line = ElementTree.parse(clone.root / "dvc_plots/sweep.svg").find("{*}polyline")
    (x0, y0), (x1, y1) = (map(float, point.split(",")) for point in line.get("points").split())
    assert x0 < x1
    assert y0 < y1  # SVG counts downwards
    assert re.search(r"looser 0.6 [\d,]+ ", command("sweep", where=clone))
    assert command("diff", "looser", "--json", where=clone)["cause"]["parameters"][0]["before"] == 0.6


def test_the_swept_key_is_shown_beside_an_experiment_that_changed_many(clone, command):
    others = {f"filter.{name}": None for name in ("min_words", "min_characters", "max_html", "max_braces")}
    experiments = {"preset": others, "one": {"filter.max_fragments": 0.5}, "two": {"filter.max_fragments": 0.6}}
    record = clone.root / "reports/review/build.json"
    for name, values in experiments.items():
        clone.run("git", "switch", "--quiet", "--create", name, "change")
        [built] = json.loads(record.read_text())
        for key, value in values.items():
            built["parameters"][key.split(".")[0]][key.split(".")[1]] = value
        record.write_text(json.dumps([built]))
        clone.commit()
    printed = command("sweep", *experiments, "--rev", "change", where=clone)
    assert "more parameters differ" in printed
    assert "Experiment filter.max_fragments" in printed


def test_sweep_compares_instruction_sets_where_there_are_no_documents(workspace, command):
    for count in (40, 10):
        total = {"kept": {"documents": count, "tokens": 7 * count}, "read": {"documents": 50}}
        report = {"total": total, "sources": {"chats": {"retention": count / 50}}, "diversity": {"kept": 0.9}}
        workspace.write_jsonl("reports/instruct/sft.json", [report])
        workspace.set({"instruct.sft": {"sources": {"chats": {"path": "chats.jsonl"}}, "select": {"count": count}}})
        workspace.set({"budgets.max_token_change": 0.5})
        workspace.commit()
    printed = command("sweep", "HEAD", "--rev", "HEAD~", where=workspace)
    assert "instruct.sft.select.count" in printed
    assert "HEAD 10 10 70 −75.0% 20.0%" in printed
    assert "HEAD~ 40 40 280 0.900" in printed
    assert printed.count("not met") == 1


@pytest.mark.heavy
@pytest.mark.thorough
def test_a_queued_sweep_on_ignored_data_shares_the_store(reviewed, command):
    workspace = reviewed.workspace
    workspace.dvc("exp", "run", "--queue", "-S", "filter.alpha_ratio=0.65,0.75", "retention")
    output = workspace.dvc("exp", "run", "--run-all")
    assert "filter" in stages_run(output)
    assert not stages_run(output) & {"extract@web", "clean", "measure", "sign", "tokenize"}

    low, _, high = command("sweep", "--json")["experiments"]
    between = sum(0.65 <= alpha_ratio(text) < 0.75 for text in reviewed.corpus.pages.values())
    documents = command("diff", low["name"], high["name"], "--json")["documents"]
    assert not documents["estimate"]
    assert documents["removed"] == low["documents"] - high["documents"] == pytest.approx(between, abs=8)
    shown = json.loads(workspace.dvc("exp", "show", "--json"))
    assert len(shown[1]["experiments"]) == 2
    assert '"error": {' not in json.dumps(shown)


def test_a_screening_share_is_taken_over_the_survivors_of_every_block():
    scores = pl.DataFrame({"screen_quality": [9.0, 1, 8, 2, 7, 3, 4, 5], "language": "en", "source": "web", "bytes": 1})
    settings = Screen(quality={"model": "m"}, top_quality=0.4, min_quality=None)
    policy = Narrowed.of(Policy(settings, {"web": Source(path="web")}), ["top_quality"])
    survivors = scores["screen_quality"] < 6
    with in_blocks(3, scores.with_columns(error=pl.lit(None, pl.String))) as (_, table):
        assert (survivors & _passes([table], policy, survivors)).arg_true().to_list() == [6, 7]
