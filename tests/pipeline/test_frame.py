"""The guards of the frame, each made to fire."""

import re

import polars as pl
import pytest

from corpusmill.config.load import load_config, parse_config
from corpusmill.config.model import Config
from corpusmill.config.presets import apply_presets, check_hydra_root
from corpusmill.config.references import portable
from corpusmill.core import fingerprint
from corpusmill.core.code import code_of
from corpusmill.core.engine import LocalEngine
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shards
from corpusmill.core.tables.contract import ROW, Column, Table
from corpusmill.core.tables.tokens import TOKEN_COUNTS
from corpusmill.core.tables.verdicts import VERDICTS, add_verdicts
from corpusmill.pipeline.hashing import hash_files
from corpusmill.pipeline.paths import TEMPLATE
from corpusmill.pipeline.store import Store
from corpusmill.pipeline.validation import checked


def test_a_broken_contract_names_the_place_column_and_rows():
    with pytest.raises(BuildError, match=r"(?s)Stage tokenize, shard 3.*column tokens, row 1: -4.*row 2: -5"):
        checked(TOKEN_COUNTS, pl.DataFrame({"tokens": [3, -4, -5]}), "Stage tokenize, shard 3")
    with pytest.raises(BuildError, match="dtype"):
        checked(TOKEN_COUNTS, pl.DataFrame({"tokens": [1.5]}), "here")
    with pytest.raises(BuildError, match="a drop has a reason"):
        checked(VERDICTS, VERDICTS.empty().clear(1).with_columns(stage=pl.lit("filter")), "here")


def test_a_contract_lets_null_pass_a_range_but_hides_no_fault_behind_it():
    table = Table("t", {"row": ROW, "a": Column(pl.Int64, True, least=0), "b": Column(pl.Float64, most=1)}, False)
    frame = pl.DataFrame({"row": [0, 1], "a": [None, None], "b": [0.5, 1]}, table.schema)
    assert checked(table, frame, "here", documents=2).equals(frame)
    with pytest.raises(BuildError, match="column row, row 1: 1 fails at most 0"):
        checked(table, frame, "here", documents=1)
    for wrong in (2.0, float("nan"), None):
        with pytest.raises(BuildError, match="column b"):
            checked(table, frame.with_columns(b=pl.lit(wrong, pl.Float64)), "here")
    with pytest.raises(BuildError, match="column_in_dataframe"):
        checked(table, frame.drop("b"), "here")


def test_a_documents_first_verdict_stands():
    first = add_verdicts(VERDICTS.empty().clear(3), "filter", pl.DataFrame({"row": [1], "reason": "short", "value": 2}))
    second = add_verdicts(first, "dedup", pl.DataFrame({"row": [2, 1], "reason": "exact", "duplicate_of": "a"}))
    assert second.rows() == [(None,) * 5, ("filter", "short", 2, None, None), ("dedup", "exact", None, None, "a")]


def test_a_damaged_shard_is_never_read(tmp_path):
    shard = Store(tmp_path).put_table(pl.DataFrame({"n": range(100)}))
    shard.path.write_bytes(shard.path.read_bytes()[:-7])
    with pytest.raises(BuildError, match=f"{shard.digest} is damaged"):
        shard.read()


def test_a_tables_bytes_do_not_depend_on_how_it_was_put_together(tmp_path):
    whole = pl.DataFrame({"text": [f"document {n}" * 9 for n in range(5000)]})
    pieced = pl.concat([whole.head(7), pl.concat([whole, whole]).slice(7, 4993)], rechunk=False)
    assert Store(tmp_path).put_table(whole).digest == Store(tmp_path).put_table(pieced).digest


@pytest.mark.parametrize("sizes", [[0], [0, 0], [3], [4], [5, 0, 0, 3, 1, 0], [1, 1, 1, 1, 1], [0, 13], [4, 4, 0]])
def test_blocks_hold_the_same_rows_however_a_table_is_sharded(tmp_path, monkeypatch, sizes):
    monkeypatch.setattr("corpusmill.core.shards.BLOCK_ROWS", 4)
    numbers = iter(range(sum(sizes)))
    frames = [pl.DataFrame({"n": [next(numbers) for _ in range(size)]}, {"n": pl.Int64}) for size in sizes]
    shards = Shards("t", [Store(tmp_path).put_table(frame) for frame in frames])
    expected = [list(range(first, min(first + 4, sum(sizes)))) for first in shards.firsts()]
    assert [block.read()["n"].to_list() for block in shards.blocks()] == expected


def test_files_are_hashed_in_batches_and_again_only_when_they_change(tmp_path, monkeypatch):
    monkeypatch.setattr("corpusmill.pipeline.hashing._BATCH_BYTES", 100_000)
    names, batches = [f"{number}.txt" for number in range(9)], []

    class Counting(LocalEngine):
        def run(self, title, tasks):
            batches.append(len(tasks))
            return super().run(title, tasks)

    def hashed():
        files = hash_files(tmp_path, names, tmp_path / "memo", workers=lambda: Counting(1))
        return [file.digest for file in files] == [fingerprint.of_bytes((tmp_path / n).read_bytes()) for n in names]

    for name in names:
        (tmp_path / name).write_text(name)
    assert hashed() and hashed()
    (tmp_path / names[4]).write_text("another text")
    assert hashed() and batches == [3, 1]


def test_rows_are_taken_across_shards_in_the_order_asked_for(tmp_path):
    shards = Shards("t", [Store(tmp_path).put_table(pl.DataFrame({"n": range(n, n + 10)})) for n in (0, 10, 20)])
    assert shards.take([29, 0, 10, 0])["n"].to_list() == [29, 0, 10, 0]


def test_a_stages_code_is_what_it_can_import_and_no_more():
    code = code_of(TEMPLATE / "stages/measure.py")
    names = {path.name for path in code.files}
    assert {"words.py", "characters.npz"} <= names
    assert "numba" in code.libraries
    assert not any(path.match("config/filter.py") or path.match("mixing/*") for path in code.files)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("stage.config.filter", "reads `filter`, which dvc.yaml does not list"),
        ("stage.manifest('dedup')", "reads the output of dedup, which dvc.yaml does not list"),
        (
            "stage.write(TOKEN_COUNTS, stage.input('clean', TEXTS).read().select(tokens=2**40).head(1))",
            "1 rows for 188",
        ),
    ],
)
@pytest.mark.heavy
def test_a_workspaces_own_stage_runs_under_the_same_guards(built, script, message):
    (built.root / "stages").mkdir()
    (built.root / "stages/tokenize.py").write_text(
        "from corpusmill.core.tables.cleaned import TEXTS\nfrom corpusmill.core.tables.tokens import TOKEN_COUNTS\n"
        f"def run(stage):\n    {script}\n"
    )
    assert message in built.dvc("repro", "tokenize", fails=True)


def test_a_value_in_hydras_own_file_is_refused(tmp_path):
    (tmp_path / "config.yaml").write_text("defaults: [params]\nfilter: {alpha_ratio: 0.7}\n")
    with pytest.raises(BuildError, match="sets filter"):
        check_hydra_root(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filtr: {}", "Did you mean 'filter'?"),
        ("sources: {web: {pth: x}}", "Did you mean 'sources.web.path'?"),
        ("sources: {my.web: {path: x}}", "a name starts with a letter"),
        ("sources: {a: {path: x}, b: {path: x}}\nmix: {weights: {a: 70}}", "leaves no share for b"),
        ("mix: {seed: 1}\nmix: {seed: 2}", "duplicate key mix"),
        ("mix: [", "cannot be read"),
    ],
)
def test_each_fault_in_params_is_named(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(BuildError, match=re.escape(message)):
        load_config(tmp_path / "params.yaml")


def test_every_preset_gives_a_valid_config(original):
    presets = sorted(original.root.glob("conf/*/*.yaml"))
    assert {"classic", "llama1", "fineweb"} <= {path.stem for path in presets}
    for path in presets:
        values = apply_presets(original.root, original.root / "conf", {path.parent.name: path.stem})
        values["sources"] |= {name: {"path": "x"} for name in values["mix"]["weights"]}
        assert set(parse_config(values).sources) >= {"web", "notes"}
        if path.parent.name in ("dedup", "tokenizer"):  # what is left out would stay as the last preset set it
            section = type(getattr(Config(), path.parent.name))
            assert set(re.findall(r"^(\w+):", path.read_text(), re.MULTILINE)) == set(section.model_fields), path


def test_only_the_paths_of_files_are_cut_short():
    source = {"path": "/raw/web", "exclude": ["/docs/old"], "metadata": ["path"]}
    test = {"path": {"none_of": ["/vendor/a.c", "/own/a.c"]}}
    values = {"sources": {"web": source}, "filter": {"metadata": test}, "signals": {"bad_words": ["/lists/en.txt"]}}
    plain = portable(parse_config(values))
    assert (plain["sources"]["web"]["path"], plain["signals"]["bad_words"]) == ("web", ["en.txt"])
    assert plain["sources"]["web"]["exclude"] == source["exclude"]
    assert plain["filter"]["metadata"]["path"]["none_of"] == test["path"]["none_of"]
