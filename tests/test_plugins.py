"""Plugins of each kind. The examples are those of docs/extending.md."""

import json
import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import polars as pl
import pytest
import yaml

from corpusmill.config.load import parse_config
from corpusmill.config.pack import Pack
from corpusmill.config.pages import JUNK
from corpusmill.config.sources import Extract, Source
from corpusmill.core.code import code_of
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor
from corpusmill.core.judging import judge_texts
from corpusmill.core.tables.verdicts import VERDICTS
from corpusmill.dataset.packing.format import File, choose_format
from corpusmill.plugins import BUILT_IN, Plugin, built_in
from corpusmill.sources.reading import read_file
from corpusmill.sources.record import Reading
from tests import prose
from tests.rules.judging import configured, judge
from tests.rules.texts import ENGLISH
from tests.test_docs import blocks
from tests.tokens.vocabularies import pinned
from tests.workspace import REPOSITORY, Workspace, stages_run

EXAMPLES = "\n\n".join(blocks("extending.md", "python")[:6])
IMPORTS = """
from corpusmill.dataset.packing.format import FlatFormat
from corpusmill.plugins import batched, returns_columns, returns_drops
import polars as pl
from corpusmill.sources.record import Record
"""


def plugin(folder, code, name="mine", **parameters):
    (folder / "mine.py").write_text(code)
    return Plugin("the.key", name, name, pinned(folder / "mine.py"), parameters=parameters)


def subtitles(*lines):
    return "".join(f"{number}\n00:00:01,000 --> 00:00:02,000\n{line}\n\n" for number, line in enumerate(lines, 1))


def read(folder, reader):
    (folder / "film.srt").write_text(subtitles("Hello.", "Go."))
    reading = Reading(Source(path="raw", kind=reader.name).layout, Extract(), plugin=reader)
    return list(read_file(pinned(folder / "film.srt"), None, reading))


def verdicts_by(*stages, columns=("stage", "reason")):
    """Of four documents in two shards. The filter has dropped the second."""
    earlier = pl.DataFrame({"stage": [None, "filter", None, None], "reason": [None, "min_words", None, None]})
    with Executor.temporary() as executor:
        verdicts = executor.write(VERDICTS, pl.concat([VERDICTS.empty(), earlier], how="diagonal"))
        parts = [
            executor.store.put_table(pl.DataFrame({"text": part, "words": 7})) for part in (["a", "b", "c"], ["d"])
        ]
        texts = type(verdicts)("texts", parts)
        return judge_texts(executor, stages, verdicts, texts).read(*columns).rows()


def test_every_built_in_plugin_loads():
    assert all(built_in(group, name).load() for group, names in BUILT_IN.items() for name in names)


def test_the_code_of_each_built_in_plugin_is_hashed_for_its_stage():
    """The registry names modules in strings, so the stage must also import them."""
    stages = {"cleaners": "clean", "languages": "measure", "measures": "measure", "page_models": "score"}
    for group in ("cleaners", "signals", "stages"):
        for name in BUILT_IN[group]:
            script = REPOSITORY / "stages" / f"{stages.get(name) or stages.get(group, name)}.py"
            assert Path(built_in(group, name).module().__file__) in code_of(script).files


def test_cleaners_and_signals_give_several_columns(tmp_path):
    (mine := tmp_path / "mine.py").write_text(EXAMPLES + "\ndef menus(text): return text")  # a name that we use too
    keys = dict.fromkeys(("clean.custom.tags", "clean.custom.menus", "signals.custom.marks"), str(mine))
    texts = [f"{ENGLISH} #one #two", f"{ENGLISH} Why? How?", ""]
    found = judge(texts, configured(keys | {"filter.custom.max_marks_questions": ENGLISH.count("?") + 1}))
    assert found.select("text", "tags_removed", "custom_edits", "reason").rows() == [
        (ENGLISH, 2, 1, None),
        (texts[1], 0, 0, "max_marks_questions"),
        ("", None, 0, "empty"),
    ]


@pytest.mark.parametrize(
    ("key", "columns", "result", "message"),
    [
        ("signals.custom.mine", ["score"], "documents.select(score=pl.int_range(2))", "as 'mine_score'"),
        ("signals.custom.mine", ["mine_a"], "documents.select(mine_b='text')", "a frame with the columns mine_a"),
        ("signals.custom.mine", ["mine_a"], "documents.select(mine_a=1)", "returned 1 values for 2 documents"),
        ("signals.custom.mine", ["mine_a"], "documents.select(mine_a='text')", "a finite number or None"),
        ("signals.custom.url", ["url_ratio"], "documents.select(url_ratio='words')", "already a signal 'url_ratio'"),
        ("clean.custom.mine", ["mine_a"], "documents.select(mine_a='text')", "should return the column `text`"),
        ("clean.custom.menu", ["text", "menu_lines"], "documents.with_columns(menu_lines=1)", "already a column"),
    ],
)
def test_faulty_columns_are_reported_with_the_key(tmp_path, key, columns, result, message):
    code = f"@returns_columns(*{columns})\ndef {key.rpartition('.')[2]}(documents): return {result}"
    (tmp_path / "mine.py").write_text(IMPORTS + code)
    with pytest.raises(BuildError, match=f"{key}: .*{message}"):
        judge([ENGLISH] * 2, configured({key: str(tmp_path / "mine.py")}))


def test_a_stage_can_record_a_value_and_a_limit(tmp_path):
    found = verdicts_by(plugin(tmp_path, EXAMPLES, "wordy", most=5), columns=("stage", "reason", "value", "limit"))
    assert found[1:] == [("filter", "min_words", None, None), *[("wordy", "too_long", 7, 5)] * 2]


def test_the_reader_example_reads(tmp_path):
    [record] = read(tmp_path, plugin(tmp_path, EXAMPLES, "srt", separator=" "))
    assert record.text == "Hello. Go."


def test_a_reader_that_meets_damage_keeps_what_came_before(tmp_path):
    code = IMPORTS + "def mine(file, reading):\n    yield Record(1, 'a')\n    raise EOFError"
    assert [(r.text, r.error) for r in read(tmp_path, plugin(tmp_path, code))] == [("a", None), ("", "damaged_file")]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("yield 'text'", "must yield `Record`s, not str"),
        ("yield Record(0, b'text')", "`text` must be str, not bytes"),
        ("yield Record(0, 'text', date='2020')", "`date` must be datetime"),
        ("yield {}['a']", "mine.py, line 6: KeyError"),
    ],
)
def test_a_faulty_reader_is_reported_with_its_file(tmp_path, body, message):
    with pytest.raises(BuildError, match=rf"the\.key, reading film\.srt: .*{message}"):
        read(tmp_path, plugin(tmp_path, f"{IMPORTS}def mine(file, reading): {body}"))


def test_a_stage_sees_only_what_is_still_kept(tmp_path):
    code = "def first(text): return {'a': None, 'c': None, 'd': 'late'}[text]\n"
    code += "def second(text): return {'a': 'early', 'c': None}[text]"
    found = verdicts_by(plugin(tmp_path, code, "first"), plugin(tmp_path, code, "second"))
    assert found == [("second", "early"), ("filter", "min_words"), (None, None), ("first", "late")]


@pytest.mark.parametrize(
    ("code", "parameters", "message"),
    [
        ("def mine(text): return True", {}, "None to keep a document, or a reason"),
        ("def mine(text): return 'Some of the text.'", {}, "None to keep a document, or a reason"),
        ("def mine(text, year=1): pass", {"yaer": 2}, "no parameter 'yaer'. Did you mean 'year'"),
        ("def mine(text, year): pass", {}, "missing 1 required positional argument: 'year'"),
        ("mine = 3", {}, "should be a function"),
        ("@returns_drops\ndef mine(documents): return documents", {}, "the columns `row` and `reason`"),
        ("@returns_drops\ndef mine(_): return pl.select(row=1, reason=None)", {}, "row 1, which is not in its batch"),
        ("@returns_drops\ndef mine(_): return pl.select(row=0, reason=pl.lit('A text.'))", {}, "or a reason"),
        ("@batched\ndef mine(documents): return [None]", {}, "returned 1 values for 2 documents"),
        ("@batched\ndef mine(documents): return documents", {}, "a list or a Series, not DataFrame"),
    ],
)
def test_a_faulty_stage_is_reported_with_its_key(tmp_path, code, parameters, message):
    with pytest.raises(BuildError, match=rf"the\.key: .*{message}"):
        verdicts_by(plugin(tmp_path, IMPORTS + code, **parameters))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("'.bin'", "should be a FlatFormat or a RecordFormat, not str"),
        ("FlatFormat(ending='/../a')", "each look like `.bin`"),
        ("FlatFormat(ending='.a', companions={'.a': None})", "endings must differ"),
        ("FlatFormat(ending='.a', header=lambda file: b'odd')", "its length a multiple of 2"),
    ],
)
def test_a_faulty_format_is_reported_with_its_key(tmp_path, declared, message):
    with pytest.raises(BuildError, match=rf"the\.key: .*{message}"):
        chosen = choose_format(Pack(), plugin(tmp_path, f"{IMPORTS}mine = {declared}"))
        _ = File("train.a", "train", 0, 1, 0, 1, None, "uint16", "gpt2", chosen).header


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"pack": {"format": "megatorn"}}, "pack.format: 'megatorn' is not among .* Did you mean 'megatron'"),
        ({"sources": {"a": {"path": "a", "kind": "jsonll"}}}, "sources.a.kind: .* Did you mean 'jsonl'"),
        ({"sources": {"a": {"path": "a", "kind": "pdf", "plugin": "mine.py"}}}, "'pdf' is built in"),
        ({"sources": {"a": {"path": "a", "plugin": "mine.py"}}}, "its `kind` should be the name of the reader"),
        ({"signals": {"custom": {"mine": {}}}}, "signals.custom.mine: 'mine' is not among"),
        ({"screen": {"custom": {"dedup": "mine.py"}}}, "'dedup' is a built-in stage"),
    ],
)
def test_a_name_that_leads_to_no_plugin_is_refused(values, message):
    with pytest.raises(BuildError, match=message):
        parse_config(values)


def test_a_source_lists_the_options_of_its_kinds_and_those_that_are_set():
    common = {"path", "kind", "exclude", "max_files", "domain", "profile", "licence", "priority", "reference"}
    common.add("split_bytes")
    assert Source(path="a").options_for({"pdf"}).keys() == common | {"ocr", "pdf_converter"}
    assert Source(path="a", ocr="deu").options_for({"docx"}).keys() == common | {"ocr"}
    assert Source(path="s3://a/b").options_for({"epub"}).keys() == common | {"index", "keep_downloads"}
    everything = Source(path="a").model_dump(mode="json")
    assert Source(**everything) == Source(**Source(path="a").options_for({"csv"}))


def install(environment, project):
    """Build the project's wheel and install it, with no network."""
    folder = environment / "wheels" / project.name
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=project, check=True)
    options = ["--quiet", "--offline", "--no-deps", "--no-cache", "--python", environment / "bin/python"]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", *options, max(folder.iterdir())], check=True)


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """A virtual environment with our wheel, and links to the libraries of the present one."""
    folder = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if "corpusmill" not in library.name and library.name != "__pycache__":
            (packages / library.name).symlink_to(library)
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    install(folder, REPOSITORY)
    return folder


def install_package(environment, folder, version, code):
    (folder / "my_plugins").mkdir(parents=True, exist_ok=True)
    (folder / "my_plugins/__init__.py").write_text(code)
    (folder / "pyproject.toml").write_text(blocks("extending.md", "toml")[0].replace('"1.0"', f'"{version}"'))
    install(environment, folder)


@pytest.mark.heavy
def test_each_kind_of_plugin_works_with_the_installed_wheel(environment, tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    workspace.root.mkdir()
    workspace.run("corpusmill", "init", ".")
    workspace.set({f"filter.max_{kind}": None for kind in JUNK})  # the texts are random words
    assert str(environment) in workspace.run("python", "-c", "import corpusmill; print(corpusmill.__file__)")
    install_package(environment, tmp_path / "package", "1.0", EXAMPLES)
    (workspace.root / "mine.py").write_text(EXAMPLES)

    texts = prose.documents(30)
    records = [{"text": text, "url": f"https://site.example/{n}", "stars": 4} for n, text in enumerate(texts[1:])]
    records[0] |= {"text": texts[1] + "\n--\nSent from my phone"}
    records[1] |= {"stars": 1}
    records[2] |= {"stars": 1, "url": "https://example.org/trusted"}
    records[3] |= {"date": "2010-01-01"}
    records[4] |= {"date": "2018-01-01"}
    workspace.write_jsonl("raw/web.jsonl", records)
    (workspace.root / "raw/films").mkdir()
    (workspace.root / "raw/films/a.srt").write_text(subtitles(*filter(None, texts[0].splitlines())))
    workspace.run("corpusmill", "add", "web", "raw/web.jsonl", "--metadata", "stars")
    assert "-->" not in workspace.run(*shlex.split(blocks("extending.md", "sh")[0]))
    for example in map(yaml.safe_load, blocks("extending.md", "yaml")):
        workspace.set({f"{name}.{key}": value for name, part in example.items() for key, value in part.items()})
    workspace.set(
        {"signals.custom.capitals": {}, "clean.custom.strip_signature": {"file": "mine.py", "marker": "\n--"}}
    )

    assert "stale" in workspace.dvc("repro")
    documents = workspace.documents()
    film, web = documents.filter(source="films"), documents.filter(source="web")
    assert film["text"].item().split() == texts[0].split()
    assert web["text"][0] == texts[1]
    assert web["stars"][:3].to_list() == [4, 1, 5]
    assert documents["capitals"].equals(documents["shouting"]) and documents["capitals"].min() > 0
    assert documents.filter(~pl.col("kept")).select("stage", "reason").rows() == [
        ("filter", "min_stars"),
        ("stale", "too_old"),
    ]
    funnel = json.loads((workspace.root / "reports/retention.json").read_text())
    assert [funnel["stages"][name]["left"]["documents"] for name in ("screen", "stale", "dedup")] == [29, 28, 28]
    assert "dropped by stale.too_old" in workspace.run("corpusmill", "explain", "https://site.example/3")
    written = pl.read_csv(workspace.root / "data/dataset/*/*.csv", has_header=False, infer_schema=False)
    assert sorted(written.rows()) == sorted(documents.filter("kept").select("id", "text").rows())
    assert "The dataset decodes to 28 documents" in workspace.run("corpusmill", "verify")
    assert "train/train.csv" in workspace.dvc("data", "status", "--granular", "--unchanged")
    workspace.commit()
    assert "mine.py" in workspace.run("git", "ls-files")

    ran = stages_run(workspace.dvc("exp", "run", "retention", "-S", "screen.custom.stale.year=2020"))
    assert "screen" in ran and not ran & {"extract@films", "clean", "measure", "filter"}
    difference = workspace.run("corpusmill", "diff")
    assert "screen.custom.stale.year: 2015 → 2020" in difference and "stale.too_old" in difference

    install_package(environment, tmp_path / "package", "1.1", "def shouting(text): return 7")
    assert stages_run(workspace.dvc("repro", "measure")) == {"preflight", "measure"}
    (workspace.root / "mine.py").write_text(EXAMPLES.replace("separator.join(speech)", "'Edited.'"))
    ran = stages_run(workspace.dvc("repro", "retention"))
    assert "extract@films" in ran and "extract@web" not in ran
    assert workspace.documents().filter(source="films").select("text", "capitals").row(0) == ("Edited.", 7)
