"""A change repeats the work whose result it can change, and no other."""

import ast
import io
import shutil
import tokenize
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import pytest
import yaml

from corpusmill.config.load import load_config
from corpusmill.config.signals import Signals
from corpusmill.core import code, fingerprint
from corpusmill.core.blocks import aligned_blocks
from corpusmill.core.engine import LocalEngine
from corpusmill.core.fingerprint import PACKAGE
from corpusmill.core.shards import HashedFile, Shards
from corpusmill.pipeline import planning
from corpusmill.pipeline.graph import read_graph
from corpusmill.pipeline.paths import TEMPLATE, Workspace
from corpusmill.pipeline.stage import Stage
from corpusmill.pipeline.store import Store
from corpusmill.scoring import score_cache
from corpusmill.scoring.rules.fineweb2 import BUILT_IN
from corpusmill.scoring.signals.shard import Measurer
from corpusmill.scoring.transformer import TransformerScorer
from corpusmill.sources import reading
from corpusmill.sources.reading import read_source
from corpusmill.sources.record import Reading


def stripped(source):
    return code.without_comments(source, list(code._statements(ast.parse(source).body)))


def tokens(source):
    found = tokenize.generate_tokens(io.StringIO(source.decode()).readline)
    return [token for token in found if token.type not in (tokenize.COMMENT, tokenize.NL)]


def test_only_comments_and_docstrings_are_left_out_of_our_code():
    """Python's own tokenizer is the reference."""
    for path in [*PACKAGE.rglob("*.py"), *PACKAGE.parent.glob("stages/*.py")]:
        source = path.read_bytes()
        strings = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Expr) and type(n.value) is ast.Constant]
        lines = {line for n in strings if n.value.value is not ... for line in range(n.lineno, n.end_lineno + 1)}
        blocks = (tokenize.INDENT, tokenize.DEDENT)
        expected = [t.string for t in tokens(source) if t.start[0] not in lines and t.type not in blocks]
        found = [t.string for t in tokens(stripped(source)) if t.type not in blocks]
        assert list(filter(None, found)) == list(filter(None, expected)), path


PLAIN = b'def f(x):\n    if x:\n        x = "a # b"\n    return x + """\n\n    # c\n"""\n'


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (b"def", b'"""It\'s a module.\n\nOn "two" lines."""\n\n# It\'s a comment.\ndef', True),
        (b"    if x:\n", b'    """A docstring."""\n\n    # one\n    # two\n    if x:  # "three\n', True),
        (b"# b", b"# B", False),
        (b"# c", b"# C", False),
        (b'"""\n\n', b'"""\n', False),
        (b"    return", b"        return", False),
    ],
)
def test_an_edit_counts_unless_it_is_to_a_comment_or_docstring(old, new, is_same):
    assert (stripped(PLAIN.replace(old, new)) == stripped(PLAIN)) == is_same


class Installation:
    """A workspace whose installed code and libraries can be changed, as far as their hashes go."""

    def __init__(self, root, monkeypatch):
        self.workspace, self.edits, self.upgraded = Workspace(root, root), {}, set()
        shutil.copy(TEMPLATE / "dvc.yaml", root)
        self.workspace.params.write_text("sources: {web: {path: raw}}")
        (root / "raw").mkdir()
        (root / "raw/a.txt").write_text("Some words.")
        read_bytes, version_of = Path.read_bytes, fingerprint.version_of
        monkeypatch.setattr(Path, "read_bytes", lambda path: read_bytes(path) + self.edits.get(path, b""))
        monkeypatch.setattr(
            fingerprint, "version_of", lambda name: "new" if name in self.upgraded else version_of(name)
        )

    def edit(self, name, line="\nCHANGED = True\n"):
        self.edits[PACKAGE / name] = self.edits.get(PACKAGE / name, b"") + line.encode()
        forget_hashes()

    def upgrade(self, *libraries):
        self.upgraded.update(libraries)
        planning._reader_code.cache_clear()

    def stage(self, name):
        config = load_config(self.workspace.params)
        plan = planning.make_plan(self.workspace, read_graph(self.workspace, config)[name], config)
        return Stage(self.workspace, plan, config, LocalEngine(1), Store(self.workspace.store))


def forget_hashes():
    for cached in (code._digest, code._read_module, planning._reader_code):
        cached.cache_clear()


@pytest.fixture
def installed(tmp_path, monkeypatch):
    yield Installation(tmp_path, monkeypatch)
    forget_hashes()


def test_no_stage_runs_again_for_a_comment_or_a_library_that_shapes_nothing(installed):
    before = installed.stage("extract@web").plan.as_json()
    installed.edit("core/errors.py", '\n# A comment.\n"""A docstring."""\n')
    installed.upgrade("psutil", "requests", "tqdm")
    assert installed.stage("extract@web").plan.as_json() == before
    installed.upgrade("pypdfium2")
    assert installed.stage("extract@web").plan.as_json() != before


def test_a_saved_parse_serves_only_the_same_source(tmp_path):
    path = tmp_path / "module.py"
    for damage, name in ((None, "a"), (None, "a"), (None, "b"), (b"\xff", "b")):
        if damage:
            (tmp_path / "__pycache__/module.parsed").write_bytes(damage)
        assert code._parse_ours(path, b"import %b  # why" % name.encode()) == (f"\nimport {name}\n".encode(), {name})


def test_every_library_that_counts_has_a_version():
    """It would have none if its distribution had another name than its module."""
    for module in code.code_of(*TEMPLATE.glob("stages/*.py")).libraries:
        assert not find_spec(module) or all(code.Code(frozenset(), frozenset([module])).versions.values()), module


def test_the_shared_code_and_the_readers_are_all_that_extract_can_run():
    script = TEMPLATE / "stages/extract.py"
    modules = (planning.built_in("readers", kind).module().__file__ for kind in planning.BUILT_IN["readers"])
    keyed = code.code_of(script, patterns=False).files | code.code_of(*map(Path, modules)).files
    assert {path for path in code.code_of(script).files - keyed if path.name != "__init__.py"} == set()


def test_a_change_to_a_reader_reads_only_its_files_again(installed, monkeypatch):
    raw, opened, read_file = installed.workspace.root / "raw", [], reading.read_file
    (raw / "b.pdf").write_bytes(b"%PDF-1.4")
    (raw / "c.html").write_text("<p>Some other words.</p>")
    (raw / "large_00").write_text('{"text": "%s"}\n' % ("word " * 1_000_000))  # known by its content
    (raw / "c.warc").write_text("WARC/1.0\r\n")  # which might hold pages and PDFs
    shutil.make_archive(raw / "d", "zip", raw, "a.txt")
    monkeypatch.setattr(reading, "read_file", lambda file, *rest: opened.append(file.name) or read_file(file, *rest))
    monkeypatch.setattr(reading, "_may_crash", lambda *_: False)  # or a child process would open them

    def extract():
        opened.clear()
        stage = installed.stage("extract@web")
        how = Reading(stage.config.sources["web"].layout, stage.config.extract)
        return read_source(stage, "web", stage.files("raw"), how, stage.plan.reader_code)

    first, archive = extract(), ["d.zip", "d.zip/a.txt"]  # which might hold any kind
    everything = list(opened)
    installed.edit("sources/readers/pdf/reader.py")
    assert (extract(), opened) == (first, ["b.pdf", "c.warc", *archive])
    installed.upgrade("pypdfium2")
    assert (extract(), opened) == (first, ["b.pdf", "c.warc", *archive])
    installed.edit("sources/readers/html/parsing.py")
    assert (extract(), opened) == (first, ["c.html", "c.warc", *archive])
    installed.edit("sources/readers/jsonl.py")
    assert (extract(), opened) == (first, ["large_00", *archive])
    installed.edit("sources/streams.py")
    assert (extract(), opened) == (first, everything)


def test_a_threshold_in_a_fineweb2_file_measures_nothing_again(tmp_path):
    def measurer(**changes):
        path = tmp_path / "deu_Latn.yml"
        path.write_text(yaml.safe_dump(BUILT_IN["de"].model_dump(mode="json", exclude={"script"}) | changes))
        files = [HashedFile(path.name, 0, fingerprint.of_file(path), path)]
        return Measurer.of(Signals(fineweb2_files=[path.name], ad_phrases=[]), lambda _: files)

    first, stricter = measurer(), measurer(language_score=0.9)
    assert stricter.file_limits["de"]["min_language_score"] == 0.9
    assert fingerprint.of_value(stricter) == fingerprint.of_value(first)
    assert fingerprint.of_value(measurer(stopwords=["der"])) != fingerprint.of_value(first)


def test_a_costly_score_is_kept_until_its_model_or_the_code_that_runs_it_changes(installed, monkeypatch):
    scored = []
    monkeypatch.setattr(score_cache, "device", lambda: "cpu")
    monkeypatch.setattr(
        TransformerScorer, "__call__", lambda _, texts: scored.extend(texts) or texts.str.len_chars().cast(pl.Float64)
    )

    def newly_scored(*texts, output=0):
        scored.clear()
        stage = installed.stage("screen")
        frame = pl.DataFrame({"text": texts}).with_columns(
            stage=pl.lit(None, pl.String), source=pl.lit("web"), text_hash=pl.col("text").hash()
        )
        table, scorer = (
            Shards("t", [stage.store.put_table(frame)]),
            TransformerScorer("m", (), output, "none", 1, False),
        )
        scores = score_cache.score_once(stage, table, aligned_blocks(table), score_cache.Wanted(["web"], []), scorer)
        assert scores.read()["score"].to_list() == list(map(len, texts))
        return list(scored)

    assert newly_scored("a", "bb") == ["a", "bb"]
    installed.upgrade("polars", "pyarrow", "numba")
    installed.edit("core/errors.py")
    assert newly_scored("bb", "ccc") == ["ccc"]
    installed.edit("scoring/rules/decide.py")
    assert newly_scored("a", "ccc") == []
    assert newly_scored("a", output=1) == ["a"]
    installed.edit("scoring/encoder.py")
    assert newly_scored("a") == ["a"]
    installed.upgrade("torch")
    assert newly_scored("a") == ["a"]
