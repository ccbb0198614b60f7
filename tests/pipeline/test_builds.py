"""Whole builds, through real `dvc` commands."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
import yaml

from corpusmill.config.model import Config
from corpusmill.pipeline.paths import TEMPLATE
from tests import prose
from tests.pipeline.outputs import clone, outputs, shards
from tests.workspace import stages_run

BELOW_THRESHOLDS = {
    "filter",
    "screen",
    "decontaminate",
    "dedup",
    "rewrite",
    "retention",
    "audit",
    "mix",
    "pack",
    "report",
}


@pytest.mark.heavy
def test_a_shard_with_no_survivors_and_a_corpus_with_no_duplicates_build(original):
    documents = original.documents()
    assert documents.filter(kept=True).height == 185
    assert set(documents.filter(kept=False)["source"]) == {"numbers"}
    assert original.run("git", "status", "--porcelain") == ""


def test_with_nothing_to_do_only_preflight_runs_even_in_a_renamed_folder(built):
    assert stages_run(built.dvc("repro")) == {"preflight"}


@pytest.mark.heavy
@pytest.mark.thorough
def test_a_new_file_alone_is_read_and_the_bytes_equal_a_clean_build_on_one_worker(built, opened, tmp_path):
    untouched = shards(built, "extract/notes", "records")
    built.write_jsonl("raw/web/ab.jsonl", prose.documents(20, 4))
    built.dvc("repro")
    files = opened()
    assert {name for name in files if name.endswith(".jsonl")} == {"ab.jsonl"}
    assert untouched == shards(built, "extract/notes", "records")

    built.commit()
    fresh = clone(built, tmp_path / "elsewhere")
    fresh.set({"engine.workers": 1})
    fresh.dvc("repro")
    assert outputs(fresh) == outputs(built)
    assert not any(str(tmp_path).encode() in content for content in outputs(built).values())


@pytest.mark.heavy
def test_a_threshold_reruns_only_what_is_below_it_and_setting_it_back_reruns_nothing(built, opened):
    before = outputs(built)
    ran = stages_run(built.dvc("exp", "run", "-S", "filter.alpha_ratio=0.7", "retention"))
    assert {"filter", "retention"} <= ran <= {"preflight", *BELOW_THRESHOLDS}
    files = opened()
    assert shards(built, "measure", "signals") <= files
    assert not files & (shards(built, "clean", "texts") | shards(built, "tokenize", "token_ids"))
    assert {"mix", "pack"} <= stages_run(built.dvc("repro")) <= {"preflight", *BELOW_THRESHOLDS}

    change = json.loads(built.dvc("metrics", "diff", "--json"))["reports/retention.json"]
    assert change["total.kept.documents"] == {"old": 185, "new": 180, "diff": -5}
    assert built.run("git", "diff", "--numstat", "params.yaml").split()[:2] == ["1", "1"]

    assert stages_run(built.dvc("exp", "run", "-S", "filter.alpha_ratio=0.6")) == {"preflight"}
    assert outputs(built) == before


@pytest.mark.heavy
def test_a_mixture_weight_reruns_only_mix_pack_and_report(built):
    assert stages_run(built.dvc("exp", "run", "-S", "mix.weights.notes=0.2")) == {"preflight", "mix", "pack", "report"}
    change = json.loads(built.dvc("metrics", "diff", "--json"))["reports/mixture.json"]
    assert change["train.domains.notes.share"]["new"] == pytest.approx(0.2, abs=0.005)


@pytest.mark.heavy
def test_a_stage_that_runs_without_preflight_is_recorded_with_the_parameters_that_it_read(built):
    before, params = outputs(built), (built.root / "params.yaml").read_bytes()
    built.set({"sources.numbers.profile": "code"})
    built.dvc("repro", "--force", "--single-item", "filter")  # which has `sources` under `meta.reads`
    assert outputs(built)["data/filter/manifest.json"] != before["data/filter/manifest.json"]
    (built.root / "params.yaml").write_bytes(params)
    built.dvc("repro")
    assert outputs(built) == before


def test_dvc_itself_sees_a_change_to_any_section_that_a_stage_reads():
    stages = [
        stage.get("do", stage) for stage in yaml.safe_load((TEMPLATE / "dvc.yaml").read_text())["stages"].values()
    ]
    watched = {key.partition(".")[0] for stage in stages for key in stage.get("params", [])}
    assert watched == Config.model_fields.keys() - {"engine"}


def test_damaged_outputs_are_noticed_and_built_again(built):
    before = outputs(built)
    names = [f"data/clean/{min(shards(built, 'clean', 'texts'))}", "data/dataset/train.bin", "data/dedup/manifest.json"]
    for name in names:  # in place, which also damages the hard links in the store and in DVC's cache
        (built.root / name).chmod(0o644)
        os.truncate(built.root / name, len(before[name]) - 7)
    output = built.dvc("repro")
    assert all(f"{name} is damaged" in output for name in names)
    assert outputs(built) == before


@pytest.mark.heavy
def test_verify_finds_damage_that_left_size_and_time_alone(built):
    before = outputs(built)
    built.dvc("repro")
    assert "match their hashes" in built.corpusmill("verify")
    path = built.root / "data/tokenize" / min(shards(built, "tokenize", "token_ids"))
    status = path.stat()
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert f"{path.name} is damaged" in built.corpusmill("verify")
    assert outputs(built) == before


@pytest.mark.heavy
def test_verify_mends_the_files_of_dvc_that_a_kill_can_cut_short(built):
    before = outputs(built)
    for name in ("dvc.lock", ".dvc/tmp/rwlock"):
        (built.root / name).write_text("")
    built.dvc("repro", fails=True)
    assert stages_run(built.corpusmill("verify")) == {"preflight"}
    assert outputs(built) == before


@pytest.mark.heavy
@pytest.mark.thorough
def test_a_removed_source_leaves_no_trace_and_gc_frees_only_what_no_commit_needs(built):
    before = outputs(built)
    sources = {name: {"path": path} for name, path in {"web": "raw/web", "numbers": "raw/numbers.jsonl"}.items()}
    built.set({"sources": sources})
    built.dvc("repro")
    assert set(built.documents()["source"]) == {"web", "numbers"}
    assert not (built.root / "data/extract/notes").exists()
    assert all(b"notes" not in content for name, content in outputs(built).items() if name.startswith("reports/ret"))
    uncommitted = (built.root / "data/dataset/train.bin").read_bytes()
    assert len(uncommitted) < len(before["data/dataset/train.bin"])

    built.run("git", "checkout", ".")
    built.dvc("checkout", "--force")

    def cached():
        return uncommitted in [path.read_bytes() for path in built.root.glob(".dvc/cache/files/md5/*/*")]

    assert "Nothing was removed" in built.corpusmill("gc")
    assert cached()
    built.corpusmill("gc", "--yes")
    assert not cached()
    shutil.rmtree(built.root / "data")
    built.dvc("checkout")
    assert outputs(built) == before


@pytest.mark.heavy
def test_push_leaves_out_unredacted_text_and_a_clone_that_pulls_computes_no_shard_again(built, opened, tmp_path):
    built.dvc("remote", "add", "--default", "team", tmp_path / "remote")
    built.commit()
    built.dvc("push", "--run-cache")
    pushed = [path.read_bytes() for path in (tmp_path / "remote").rglob("*") if path.is_file()]
    everything = outputs(built)
    assert everything["data/dataset/train.bin"] in pushed
    assert not any(content in pushed for name, content in everything.items() if name.startswith("data/extract/"))

    fresh = clone(built, tmp_path / "colleague")
    fresh.dvc("pull", "--allow-missing")
    assert fresh.documents().equals(built.documents())
    fresh.write_jsonl("raw/web/c.jsonl", prose.documents(5, 5))
    assert "tokenize: 1 of 3 shards computed" in fresh.dvc("repro", "tokenize")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.heavy
@pytest.mark.thorough
def test_an_interrupted_build_leaves_no_process_and_resumes_to_the_same_bytes(original, tmp_path, ending):
    fresh = clone(original, tmp_path / "interrupted")
    build = psutil.Popen(["dvc", "repro", "retention"], cwd=fresh.root, stdout=subprocess.PIPE, start_new_session=True)
    assert any(b"run measure" in line for line in build.stdout)
    while len(family := build.children(recursive=True)) < 3 and build.poll() is None:
        time.sleep(0.01)
    with suppress(ProcessLookupError):
        os.killpg(build.pid, ending)
    build.communicate(timeout=120)
    _, alive = psutil.wait_procs(family, timeout=20)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    fresh.dvc("repro")
    assert outputs(fresh) == outputs(original)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"filter.alpha_ration": 0.7}, "Did you mean 'filter.alpha_ratio'?"),
        ({"filter.alpha_ratio": 70}, "should be between 0 and 1 (for 70%, write 0.7)"),
        ({"sources.web.path": "raw/*.warc.gz"}, "sources.web.path: 'raw/*.warc.gz' matches no file"),
        ({"tokenizer.name": "models/tokenizer.json"}, "tokenizer.name: 'models/tokenizer.json' matches no file"),
        ({"mix.weights.note": 0.2}, "no source has the domain 'note'. Did you mean 'notes'?"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(built, values, message):
    built.set(values)
    output = built.dvc("repro", fails=True)
    assert message in output
    assert stages_run(output) == {"preflight"}
