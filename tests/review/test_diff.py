import json
import re

import polars as pl
import pytest
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from tests.review.corpus import EMAIL, PHONE, alpha_ratio


def kept(documents):
    return dict(documents.filter("kept").select("id", "text").iter_rows())


def edit_record(workspace, name, change):
    path = workspace.root / "reports/review" / name
    [record] = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps([record]))
    (workspace.root / "dvc.lock").unlink(missing_ok=True)


def test_counts_equal_an_independent_count(reviewed, command):
    diff = command("diff", "main", "change", "--json")
    between = sum(0.6 <= alpha_ratio(text) < 0.7 for text in reviewed.corpus.pages.values())
    assert between > 200
    counts = {kind: diff["documents"][kind] for kind in ("added", "removed", "edited", "swapped", "estimate")}
    assert counts == {"added": 1, "removed": between + 1, "edited": 1, "swapped": 1, "estimate": False}

    for side, documents in (("before", reviewed.before), ("after", reviewed.after)):
        assert diff["total"]["documents"][side] == len(kept(documents))
        assert diff["total"]["bytes"][side] == sum(len(text.encode()) for text in kept(documents).values())
        assert diff["sources"]["web"][side]["tokens"] == documents.filter("kept", source="web")["tokens"].sum()
        assert diff["languages"]["zh"][side]["documents"] == 1
        assert diff["stages"]["read"][side]["documents"] == documents.height
    failing = reviewed.after.filter(pl.col("alpha_ratio") < 0.7, pl.col("language") != "zh")
    rule = diff["rules"]["filter.alpha_ratio"]["after"]
    assert rule["fail"] == failing.height
    assert rule["only"] == failing.filter(source="web").height == rule["fail"] - 30


def test_topics_and_formats_are_compared_from_git_alone(reviewed, clone, command):
    diff = command("diff", "main", "change", "--json", where=clone)
    for kind in ("topic", "format"):
        for side, documents in (("before", reviewed.before), ("after", reviewed.after)):
            tokens = documents.filter("kept").drop_nulls(kind).group_by(kind).agg(pl.sum("tokens"))
            found = {name: sides[side]["tokens"] for name, sides in diff[f"{kind}s"].items() if sides[side]}
            assert {name: size for name, size in found.items() if size} == dict(tokens.rows())
    assert re.search(r"Topics, in tokens: .*−", command("diff", "main", "change", where=clone))

    path = clone.root / "reports/retention.json"
    older = {key: value for key, value in json.loads(path.read_text()).items() if key not in ("topics", "formats")}
    path.write_text(json.dumps(older))
    (clone.root / "dvc.lock").unlink()
    assert command("diff", "main", "--json", where=clone)["topics"] is None
    assert "Topics" not in command("diff", "main", where=clone)


def test_the_cause_names_the_parameter_its_shadow_and_the_input(command):
    cause = command("diff", "main", "--json")["cause"]
    shadow = {"key": "filter.by_language.zh.alpha_ratio", "limit": 0.5, "documents": 1}
    assert cause["parameters"] == [{"key": "filter.alpha_ratio", "before": 0.6, "after": 0.7, "shadowed_by": [shadow]}]
    assert [change["key"] for change in cause["inputs"]] == ["sources.web.path"]
    assert cause["code"] == cause["models"] == cause["cutoffs"] == []
    text = command("diff", "main")
    assert "filter.alpha_ratio: 0.6 → 0.7" in text
    assert "Shadowed for 1 document: filter.by_language.zh.alpha_ratio = 0.5" in text


def test_code_models_and_cutoffs_are_causes(clone, command):
    cutoff = {"rule": "top_quality", "language": "en", "setting": 0.1}
    edit_record(clone, "build.json", lambda record: record.update(cutoffs=[cutoff | {"cutoff": 0.81}]))
    clone.commit()

    def change(record):
        record["code"]["clean"] = "other"
        record["files"]["tokenizer.name"]["digest"] = "other"
        record.update(cutoffs=[cutoff | {"cutoff": 0.84}], trained={"classifier-en.bin": "other"})

    edit_record(clone, "build.json", change)
    text = command("diff", where=clone)
    for expected in ("stages changed: clean", "tokenizer.name: changed", "for en moved: 0.81 → 0.84", "classifier-en"):
        assert expected in text


def test_examples_are_near_the_threshold_and_redacted(reviewed, command):
    examples = command("diff", "main", "change", "--json")["documents"]["examples"]
    nearest = sorted(ratio for text in reviewed.corpus.pages.values() if (ratio := alpha_ratio(text)) < 0.7)[:-4:-1]
    assert [e["value"] for e in examples if e["reason"] == "alpha_ratio"] == pytest.approx(nearest, abs=1e-4)
    by_change = {example["change"]: example for example in examples}
    assert by_change["swapped"]["id"] == reviewed.record("copy-clean")["id"]
    assert by_change["swapped"]["replaces"] == reviewed.record("copy-noisy")["id"]
    assert by_change["edited"]["text"] == by_change["edited"]["text_before"] + " One more sentence."
    assert PHONE in reviewed.record("fresh")["text"]
    assert "[PHONE]" in by_change["added"]["text"]
    assert not command("diff", "main", "--json", "--examples", "0")["documents"]["examples"]


def test_a_document_stays_text_in_markdown_and_on_the_terminal(command):
    html = MarkdownIt("commonmark").enable("table").render(command("diff", "main", "--markdown"))
    assert "<table>" in html
    assert "@octocat" in html
    outside_code = re.sub(r"<code>.*?</code>", "", html)
    assert not re.search(r"octocat|onerror|x\.example|<img|<a ", outside_code)
    text = command("diff", "main")
    assert "[b]:smile:" in text
    assert "\u202e" not in text


def test_the_reverse_diff_is_the_mirror(command):
    forward, back = (command("diff", *sides, "--json")["documents"] for sides in (("main",), ("workspace", "main")))
    assert (back["added"], back["removed"], back["swapped"]) == (forward["removed"], forward["added"], 1)
    assert "The kept documents are the same." in command("diff")


def test_from_git_alone_totals_are_exact_and_documents_estimated(clone, command):
    exact, rough = command("diff", "main", "--json"), command("diff", "main", "--json", where=clone)
    for part in ("total", "stages", "sources", "languages", "rules", "mixture", "cause"):
        assert rough[part] == exact[part]
    assert rough["documents"]["estimate"]
    assert rough["documents"]["sampled"] < rough["documents"]["records"]
    assert rough["documents"]["removed"] == pytest.approx(exact["documents"]["removed"], abs=10)
    assert "an estimate from the committed sample" in command("diff", "main", where=clone)


def test_data_left_from_another_branch_is_not_mistaken_for_the_build(reviewed, clone, command):
    (clone.root / "data").symlink_to(reviewed.workspace.root / "data")
    clone.run("git", "switch", "main")
    assert command("diff", "change", "--json", where=clone)["documents"]["basis"] == "sample"
    assert "not in DVC's cache" in command("explain", "https://site.example/edited", where=clone, fails=True)


@pytest.mark.parametrize(
    ("budgets", "fault"),
    [
        ({}, None),
        ({"min_retention": 0.3}, "junk keeps 0%, and the minimum is 30%"),
        ({"min_retention": 0.3, "min_source_retention": {"junk": None}}, None),
        ({"min_source_retention": {"web": 0.9}}, "budgets.min_source_retention.web: web keeps"),
        ({"min_source_retention": {"wbe": 0.1}}, "Did you mean 'web'?"),
        ({"min_language_retention": {"zh": 1.0}}, None),
        ({"min_language_retention": {"de": 0.1}}, "de has no documents"),
        ({"max_token_change": 0.05}, "Kept tokens change by −"),
        ({"max_token_change": 0.9}, None),
        ({"max_token_change": 5}, "for 5%, write 0.05"),
    ],
)
def test_budgets(clone, command, budgets, fault):
    clone.set({"budgets": budgets})
    assert (fault or "Within the budgets") in command("diff", "main", "--check", where=clone, fails=bool(fault))


def test_contamination_fails_the_check_with_or_without_an_audit(clone, command):
    edit_record(clone, "dataset.json", lambda record: record.update(collisions=2))
    assert "in 2 kept documents" in command("diff", "--check", where=clone, fails=True)
    assert "in 2 kept documents" in command("diff", where=clone)
    (clone.root / "reports/review/dataset.json").unlink()
    assert "mixtures are not compared" in command("diff", "--check", where=clone)
    edit_record(clone, "build.json", lambda record: record.update(kept_with_hits=1))
    assert "in 1 kept document" in command("diff", "--check", where=clone, fails=True)


@pytest.mark.parametrize("edit", [{"filter.min_words": 80}, {"mix.seed": 5}])
def test_parameters_edited_without_a_build_fail_the_check(clone, command, edit):
    clone.set(edit)
    assert f"was built ({next(iter(edit))})" in command("diff", "--check", where=clone, fails=True)


def test_a_lock_committed_without_its_reports_fails_the_check(clone, command):
    clone.run("git", "checkout", "main", "--", "dvc.lock")
    assert "come from different builds" in command("diff", "--check", where=clone, fails=True)


def test_a_first_build_and_names_that_do_not_exist(reviewed, command):
    diff = command("diff", "main~1", "main", "--json")
    assert diff["documents"]["added"] == len(kept(reviewed.before))
    assert "holds no build, so every document counts as added" in command("diff", "main~1", "main", "--markdown")
    assert "holds no build" in command("diff", "main", "main~1", fails=True)
    assert "Did you mean 'main'?" in command("diff", "mian", fails=True)


def test_a_source_that_loses_nearly_everything_is_called_out(reviewed, command):
    report = (reviewed.workspace.root / "data/report/report.html").read_text()
    for text in (reviewed.output, command("diff", "main"), report):
        assert "Source junk loses nearly everything: it keeps 0 of 30 records" in text
        assert "Source web" not in text


def test_committed_reports_are_small_and_hold_no_text_or_url(reviewed):
    files = [path for path in (reviewed.workspace.root / "reports").rglob("*") if path.is_file()]
    content = "".join(path.read_text() for path in files)
    assert len(content) < 120_000
    assert not any(part in content for part in ("site.example", EMAIL, reviewed.record("edited")["text"][:25]))
    assert isinstance(YAML(typ="safe").load(reviewed.workspace.root / "reports/retention.md"), list)
    page = (
        MarkdownIt("commonmark").enable("table").render((reviewed.workspace.root / "reports/retention.md").read_text())
    )
    assert page.count("<table>") == 4


def test_dvc_compares_the_metrics_and_plots(reviewed):
    assert re.search(r"reports/summary.json +documents", metrics := reviewed.workspace.dvc("metrics", "diff", "main"))
    assert not re.search("fail|error|review/", metrics.replace("failures", "").replace(".fail", ""), re.IGNORECASE)
    plots = json.loads(reviewed.workspace.dvc("plots", "diff", "main", "--json"))
    assert not plots.get("errors")
    funnel = plots["data"]["Funnel"][0]["content"]["data"]["values"]
    left = {row["rev"]: row["documents"] for row in funnel if row["stage"] == "dedup"}
    assert left == {"main": len(kept(reviewed.before)), "workspace": len(kept(reviewed.after))}
    signals = plots["data"]["Signals"][0]["content"]["data"]["values"]
    lowest = {
        rev: min(
            row["value"] for row in signals if (row["signal"], row["rev"]) == ("alpha_ratio", rev) and row["kept"] > 1
        )
        for rev in left
    }
    assert lowest == pytest.approx({"main": 0.6, "workspace": 0.7}, abs=0.05)  # the width of a bin


@pytest.mark.parametrize(
    ("mean", "setup", "verdict"),
    [
        (2.9, "a", "3 ± 0.02 → 2.9 ± 0.02 (better); worse on stories"),
        (3.1, "a", "(worse); better on stories"),
        (2.96, "a", "(within the spread"),
        (2.0, "b", "not comparable"),
    ],
)
def test_a_proxy_models_change_is_held_against_its_seeds(clone, command, mean, setup, verdict):
    def ran(mean, setup):
        tasks = {"stories": {"mean": 5 - mean, "sd": 0.001}} if setup == "a" else {}
        scores = {"bits_per_byte": {"mean": mean, "sd": 0.02}, "tasks": tasks}
        run = {"setup": setup, "seeds": 3, "cleaned": scores, "parameters": 10**5, "tokens": 10**6}
        edit_record(clone, "dataset.json", lambda record: record.update(ablations={"tiny": run}))

    ran(3.0, "a")
    clone.commit()
    ran(mean, setup)
    assert verdict in (text := " ".join(command("diff", where=clone).split()))
    assert "0.045" in text  # the smallest difference that three seeds resolve
