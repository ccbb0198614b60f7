"""A build removes only what a build wrote, and nothing that a user opens can damage the cache or a remote."""

import hashlib
import mmap
import shutil
import subprocess

import pytest

from corpusmill.core.errors import BuildError
from corpusmill.core.files import link, md5_of
from corpusmill.pipeline import gc_roots
from corpusmill.pipeline.gc_roots import owner
from corpusmill.pipeline.paths import TEMPLATE
from corpusmill.pipeline.paths import Workspace as Paths
from corpusmill.pipeline.repair import remove_old_outputs
from corpusmill.pipeline.store import Store
from corpusmill.pipeline.user_files import refuse_foreign_files
from tests import prose
from tests.pipeline.outputs import clone, outputs, shards
from tests.workspace import Workspace, stages_run


def save(root, *names, text="Mine"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return [root / name for name in names]


def scribble(path):
    path.chmod(0o644)
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:4] = b"oops"
    path.chmod(0o444)  # root writes without changing the mode, and DVC trusts a read-only file


def damaged_in(folder):
    files = list(folder.glob("files/md5/*/*"))
    assert files
    return [path for path in files if hashlib.md5(path.read_bytes()).hexdigest() != path.parent.name + path.stem]


@pytest.mark.heavy
def test_a_users_files_outlive_a_build_and_an_experiment(built):
    names = "data/clean/notes.txt", "data/train/a/b.parquet", "data/dataset/meta.pkl", "data/extract/web/.todo"
    mine, beside_plans = save(built.root, *names), save(built.root, "data/plan/notes.txt")
    for command in (["repro"], ["exp", "run", "-S", "filter.alpha_ratio=0.7"]):
        output = built.dvc(*command, fails=True)
        assert all(name in output for name in names)
        assert [path.read_text() for path in mine + beside_plans] == ["Mine"] * 5


@pytest.mark.heavy
def test_an_experiment_saves_an_edited_output_and_stops_at_a_file_with_an_outputs_name(built):
    [mine] = save(built.root, "data/dataset/train.jsonl")
    assert "data/dataset/train.jsonl" in built.dvc("exp", "run", fails=True)
    mine.unlink()
    before = (card := built.root / "data/report/dataset-card.md").read_text()
    card.write_text("Edited")
    built.dvc("exp", "run")
    [kept] = built.root.glob(".corpusmill/changed/*/report/dataset-card.md")
    assert (kept.read_text(), card.read_text()) == ("Edited", before)


@pytest.mark.heavy
def test_a_checkout_spares_a_users_file_beside_the_output_of_a_source_that_is_gone(built):
    built.write_jsonl("raw/more.jsonl", prose.documents(3, 9))
    built.corpusmill("add", "more", "raw/more.jsonl", "--profile", "web")
    built.dvc("repro", "extract@more")
    built.commit()
    [mine] = save(built.root, "data/extract/more/notes.txt")
    built.run("git", "checkout", "--quiet", "HEAD~")
    built.dvc("checkout")
    assert mine.exists()


@pytest.mark.heavy
def test_a_stage_whose_folder_dvc_leaves_guards_it_without_preflight(workspace):
    workspace.write_jsonl("raw/chat.jsonl", [{"prompt": text, "response": text} for text in prose.documents(3, 1)])
    workspace.corpusmill("add", "chat", "raw/chat.jsonl", "--kind", "instruct")
    workspace.dvc("repro", "preflight")
    [stage] = (path.stem for path in workspace.root.glob("data/plan/instruct@*.json"))
    [mine] = save(workspace.root, name := f"data/{stage.replace('@', '/')}/notes.txt")
    assert name in workspace.dvc("repro", "--single-item", stage, fails=True)
    assert mine.exists()


@pytest.mark.heavy
def test_an_experiment_keeps_the_comments_of_params(built):
    params = built.root / "params.yaml"
    params.write_text(before := params.read_text().replace("  alpha_ratio: 0.6\n", "  alpha_ratio: 0.6  # ours\n", 1))
    built.commit()
    built.dvc("exp", "run", "--name", "tried", "-S", "filter.alpha_ratio=0.7", "preflight")
    assert params.read_text() == before.replace("0.6  # ours", "0.7  # ours") != before


def test_files_saved_before_the_first_build_or_beside_a_removed_source_stay(tmp_path):
    paths = Paths(tmp_path, tmp_path)
    (tmp_path / ".dvc").mkdir()
    save(tmp_path, "data/dataset/train.jsonl")
    with pytest.raises(BuildError, match=r"data/dataset/train\.jsonl"):
        refuse_foreign_files(paths, ["pack"])
    mine = save(tmp_path, "data/extract/old/notes.txt") + save(tmp_path, "data/instruct/mine/manifest.json", text="{}")
    [ours] = save(tmp_path, "data/extract/old/manifest.json", text='{"format":1,"tables":{},"files":{},"facts":{}}')
    remove_old_outputs(paths, [])
    assert [path.exists() for path in [*mine, ours]] == [True, True, False]


@pytest.mark.heavy
def test_a_write_to_the_dataset_or_the_card_reaches_neither_cache_nor_remote(built, tmp_path):
    before = outputs(built)
    built.dvc("remote", "add", "--default", "team", tmp_path / "remote")

    def others():
        return [built.root / name for name in before if name.startswith("data/") and not name.endswith(".parquet")]

    def copies_of_a_shard():
        path = built.root / "data/clean" / min(shards(built, "clean", "texts"))
        places = [path, *built.root.glob(".dvc/cache/files/md5/*/*"), *built.root.glob(".corpusmill/store/objects/*/*")]
        return len({place.stat().st_ino for place in places if place.read_bytes() == path.read_bytes()})

    assert {path.stat().st_nlink for path in others()} == {1}
    assert copies_of_a_shard() == 1
    shutil.rmtree(built.root / "data")
    built.dvc("checkout")
    assert {path.stat().st_nlink for path in others()} == {1}
    for name in ("dataset/train.bin", "report/dataset-card.md"):
        scribble(built.root / "data" / name)
    built.dvc("push")
    assert damaged_in(tmp_path / "remote") == damaged_in(built.root / ".dvc/cache") == []

    assert stages_run(built.dvc("repro")) == {"preflight"}
    [edited] = built.root.glob(".corpusmill/changed/*/report/dataset-card.md")
    assert edited.read_bytes().startswith(b"oops")
    assert outputs(built) == before
    assert copies_of_a_shard() == 1


@pytest.mark.heavy
def test_verify_restores_the_recorded_bytes_or_stops(built):
    before = outputs(built)

    def cached(name):
        md5 = hashlib.md5(before[name]).hexdigest()
        return built.root / ".dvc/cache/files/md5" / md5[:2] / md5[2:]

    built.set({"pack.format": "jsonl"})
    built.run("python", "-m", "corpusmill.run", "pack")  # outside DVC, so dvc.lock does not record its files
    built.run("git", "checkout", "params.yaml")
    built.corpusmill("verify")
    assert outputs(built) == before

    built.write_jsonl("raw/notes.jsonl", prose.documents(30, 77))
    spans = built.root / "data/dataset/val.spans.npy"
    for path in (spans, built.root / "data/dataset/manifest.json"):
        path.unlink()
    scribble(cached("data/dataset/train.bin"))
    built.corpusmill("verify")
    assert outputs(built) == before
    assert damaged_in(built.root / ".dvc/cache") == []

    for path in (spans, cached("data/dataset/val.spans.npy")):
        path.unlink()
    assert "cannot be built again" in built.corpusmill("verify", fails=True)
    del before["data/dataset/val.spans.npy"]
    assert outputs(built) == before


def test_a_copy_is_another_workspace_and_a_renamed_folder_is_not(tmp_path):
    store, first = Store(tmp_path / "store", is_shared=True), tmp_path / "first"
    name = owner(Paths(first, first), store)
    store.claim(name, "a" * 32, ["b" * 32])
    subprocess.run(["cp", "-a", first, copy := tmp_path / "copy"], check=True)
    renamed = first.rename(tmp_path / "renamed")
    other = owner(Paths(copy, copy), store)
    assert owner(Paths(renamed, renamed), store) == name != other == owner(Paths(copy, copy), store)
    assert {claim.parent.name for claim in store.claims()} == {name, other}


def test_gc_finds_the_shards_that_a_stopped_build_linked_into_dvcs_cache(tmp_path, monkeypatch):
    paths = Paths(tmp_path, tmp_path)
    vars(paths)["dvc_cache"] = tmp_path / ".dvc/cache"
    store = Store(paths.store)
    stopped, claimed, committed = (store.put_file("", text) for text in (b"stopped", b"claimed", b"committed"))
    for file in (stopped, claimed, committed):
        link(file.path, paths.cached(md5_of(file.path)))
    save(paths.dvc_cache, "files/md5/ab/the-users-own")
    store.claim("here", "a" * 32, [claimed.digest])
    monkeypatch.setattr(gc_roots, "_used_by_dvc", lambda _: {"a" * 32, md5_of(committed.path)})
    garbage = gc_roots.find_garbage(paths, store)
    assert set(garbage) == {stopped.path, paths.cached(md5_of(stopped.path)), committed.path}


@pytest.mark.heavy
def test_gc_in_a_copy_spares_the_first_workspaces_build_and_what_is_not_the_stores(original, tmp_path):
    first = clone(original, tmp_path / "first")
    [mine] = save(tmp_path, "store/objects/2024/photo.jpg")
    first.set({"engine.store": str(tmp_path / "store"), "engine.workers": 1})
    first.dvc("repro", "clean")
    first.commit()
    subprocess.run(["cp", "-a", first.root, tmp_path / "copy"], check=True)
    first.write_jsonl("raw/notes.jsonl", prose.documents(30, 20))
    first.dvc("repro", "clean")
    first.commit()
    Workspace(tmp_path / "copy").corpusmill("gc", "--yes")
    assert shards(first, "clean", "texts") <= {f"{path.name}.parquet" for path in tmp_path.glob("store/objects/*/*")}
    assert mine.exists()


@pytest.mark.parametrize(
    ("text", "is_run"),
    [
        ("from corpusmill.loader import TokenDataset\ndef run(config): ...", False),
        ("print 'Python 2'", False),
        ((TEMPLATE / "stages/train.py").read_text(), True),
        ("from corpusmill.core.tables.cleaned import TEXTS\ndef run(stage): ...", True),
    ],
)
def test_only_a_file_that_declares_itself_replaces_a_stage(tmp_path, text, is_run):
    own, new = save(tmp_path, "stages/train.py", "stages/new.py", text=text)
    assert (Paths(tmp_path, tmp_path).script("train") == own) == is_run
    assert Paths(tmp_path, tmp_path).script("new") == new


def test_a_file_that_may_be_a_stage_is_neither_run_nor_passed_over(tmp_path):
    save(tmp_path, "stages/train.py", text="def run(stage): ...")
    with pytest.raises(BuildError, match="add the line"):
        Paths(tmp_path, tmp_path).script("train")


def test_a_projects_own_scripts_are_not_run(built):
    save(built.root, "stages/train.py", "yaml.py", "random.py", text="open('ran', 'w')")
    assert stages_run(built.dvc("repro")) == {"preflight"}
    assert not (built.root / "ran").exists()
