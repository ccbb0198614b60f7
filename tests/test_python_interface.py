"""The steps as functions on frames. test_sample.py compares them with a real build."""

import os
import shutil
import subprocess
import sys

import polars as pl
import pytest
from hydra import compose, initialize_config_dir

import corpusmill
from corpusmill import BuildError
from corpusmill.api import frames
from tests.test_docs import SAMPLE, blocks


@pytest.fixture(scope="module")
def articles():
    documents = corpusmill.read(SAMPLE / "encyclopedia")
    passing = corpusmill.deduplicate(corpusmill.filter(documents, languages=["en"])).filter("kept")
    return corpusmill.decontaminate(passing, SAMPLE / "evals").filter("kept")["text"].to_list()


def frame(*texts, **columns):
    return pl.DataFrame({"text": texts, **columns})


@pytest.mark.heavy
def test_the_examples_of_the_manual_run(tmp_path, monkeypatch, articles):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLE, "sample")
    (tmp_path / "pages").mkdir()
    for name, text in {"article": articles[0], "stub": "The tide came in at noon, and went out at six."}.items():
        page = f"<nav><a href='/'>Home</a></nav><article><p>{text}</p></article>"
        (tmp_path / f"pages/{name}.html").write_text(page, "utf-8")
    own_script, all_steps = blocks("python.md", "python")

    exec(own_script, names := {})
    assert names["pages"].select("reason", "limit").rows() == [(None, None), ("min_words", 80)]
    assert pl.read_parquet("good.parquet")["file"].to_list() == ["article.html"]
    exec(all_steps, names)
    assert {None, "filter", "decontaminate", "dedup"} <= set(names["documents"]["stage"])
    assert sorted(os.listdir()) == ["good.parquet", "pages", "sample"]  # noqa: PTH208


def test_importing_the_package_loads_nothing():
    code = "import corpusmill, sys; print([name for name in ('polars', 'pydantic', 'dvc') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
    assert all(callable(getattr(corpusmill, name)) for name in corpusmill.__all__)


def test_rows_keep_their_order_and_columns_in_batches_of_any_size(articles, monkeypatch):
    texts = [articles[0], "x = 1  \n", "", articles[1] + " Write to jo@corp.example.", articles[0].upper()]
    own = frame(*texts, id=[9, 7, 7, None, 3], profile=["web", "code", "web", "prose", "web"], tags=[[1]] * 5)

    def run():
        documents = corpusmill.score(corpusmill.measure(corpusmill.clean(own.lazy())))
        return corpusmill.deduplicate(corpusmill.decontaminate(documents, SAMPLE / "evals"))

    result = run()
    assert result.select("id", "profile", "tags").equals(own.drop("text"))
    assert result["text"][1] == "x = 1  \n"
    assert result["text"][3].endswith("Write to [EMAIL].")
    assert result["duplicate_of"].to_list() == ["3", None, None, None, None]
    monkeypatch.setattr(frames, "_BATCH_BYTES", 5)
    assert run().equals(result)


def test_a_column_of_the_users_is_never_overwritten_or_judged(articles):
    own = frame(articles[0], language=["klingon"], quality=["high"], error=["none"], date=["last week"])
    judged = corpusmill.deduplicate(corpusmill.filter(own, languages=["en"]))
    assert judged.select(own.columns).equals(own)
    assert judged["kept"].item()
    with pytest.raises(BuildError, match='"language": "my_language"'):
        corpusmill.measure(own)
    with pytest.raises(BuildError, match="adds a column 'reason'"):
        corpusmill.filter(frame(articles[0], reason=["mine"]))


def test_redact_changes_nothing_else_and_its_counts_add_up():
    documents = frame("cafÃ©  jo@corp.example", title=["Call 202-555-0143"])
    documents = corpusmill.redact(corpusmill.redact(documents, placeholder="<KIND>"), column="title")
    assert documents.select("text", "title", "redactions").row(0) == ("cafÃ©  <EMAIL>", "Call [PHONE]", 2)
    assert corpusmill.filter(documents, "none", max_redactions=1)["reason"].item() == "max_redactions"


def test_read_accounts_for_every_record_and_redacts_all_but_the_text(tmp_path):
    record = '{"body": "Ask jo@corp.example", "title": "By jo@corp.example", "who": "jo@corp.example"}'
    (tmp_path / "a.jsonl").write_text(record + "\n{broken\n")
    documents = corpusmill.read(tmp_path, text_field="body", metadata=["who"])
    assert documents.select("kept", "stage", "reason").rows() == [
        (True, None, None),
        (False, "extract", "invalid_json"),
    ]
    assert "jo@" not in str(corpusmill.clean(documents).rows())


def test_sources_have_their_own_limits_and_priority(articles):
    documents = frame(*[articles[0]] * 3, source=["a", "b", None])
    judged = corpusmill.filter(documents, by_source={"b": {"min_words": 10_000}})
    assert judged["reason"].to_list() == [None, "min_words", None]
    assert corpusmill.deduplicate(documents, prefer=["b"])["duplicate_of"].to_list() == ["1", None, "1"]
    assert corpusmill.deduplicate(documents, scope="source")["kept"].all()
    assert corpusmill.deduplicate(documents, "none")["kept"].all()


def test_near_duplicates_and_repeated_lines(articles):
    documents = frame(articles[0], articles[0] + " The end.", articles[1])
    for check in ("signature", "exact"):
        assert corpusmill.deduplicate(documents, check=check)["reason"].to_list() == [None, "near", None]
    footer = "\nThis line stands at the foot of every page."
    documents = frame(articles[0] + footer, articles[1] + footer, footer.strip())
    result = corpusmill.deduplicate(documents, corpusmill.configure(recipe="c4"))
    assert result["text"].to_list()[:2] == [articles[0] + footer, articles[1]]
    assert result["reason"].to_list() == [None, None, "nothing_left"]


def test_a_benchmark_item_is_dropped_or_cut(articles, tmp_path):
    question = (
        "Which of the seven bridges over the northern canal was rebuilt in stone after the great flood of that year?"
    )
    (tmp_path / "quiz.jsonl").write_text(f'{{"question": "{question}"}}\n')
    documents = frame(articles[0], f"{articles[1]}\n\n{question}\n\n{articles[2]}")
    dropped = corpusmill.decontaminate(documents, {"bridges": tmp_path})
    assert dropped["reason"].to_list() == [None, "bridges"]
    cut = corpusmill.decontaminate(documents, tmp_path, action="cut", min_bytes=0, margin_bytes=0)
    assert cut.select("kept", "cut_passages").rows() == [(True, 0), (True, 1)]
    assert cut["text"][1] == f"{articles[1]}\n\n{articles[2]}"


def test_block_lists_and_plugins_are_judged(articles, tmp_path):
    (tmp_path / "hosts.txt").write_text("spam.example\n")
    (tmp_path / "mine.py").write_text("def marks(text):\n    return text.count('!')\n")
    keys = {"harm.block_lists": [tmp_path / "hosts.txt"], "signals.custom.marks": tmp_path / "mine.py"}
    config = corpusmill.configure(keys | {"filter": {"custom.max_marks": 2}})
    texts, urls = [articles[0], articles[0], articles[0] + " Yes!!!"], [None, "https://a.spam.example/", None]
    assert corpusmill.filter(frame(*texts, url=urls), config)["reason"].to_list() == [
        None,
        "blocked_domain",
        "max_marks",
    ]


def test_presets_work_in_a_script_that_uses_hydra(tmp_path):
    (tmp_path / "own.yaml").write_text("steps: 3")
    with initialize_config_dir(str(tmp_path), version_base=None):
        assert corpusmill.configure(recipe="dclm").extract.html == "resiliparse"
        assert compose("own").steps == 3


def test_keys_apply_over_presets():
    config = corpusmill.configure({"filter": {"min_words": 7}}, recipe="fineweb", dedup="exact")
    assert (config.filter.min_words, config.filter.languages, config.dedup.threshold) == (7, ["en"], None)
    assert corpusmill.configure(recipe="fineweb").filter.min_words is None


@pytest.mark.parametrize("step", ["clean", "redact", "measure", "score", "filter", "decontaminate", "deduplicate"])
@pytest.mark.parametrize(
    ("documents", "message"),
    [
        (pl.DataFrame({"body": ["a"]}), "no column 'text'. It has: body"),
        (frame("a", None), "null in 1 of 2 rows, first in row 1"),
        (frame("a").clear(), "no rows"),
        (frame(1), "should hold strings"),
        (["a"], "should be a Polars frame, not a list"),
    ],
)
def test_a_bad_frame_is_explained(step, documents, message):
    with pytest.raises(BuildError, match=message):
        getattr(corpusmill, step)(documents)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda own: corpusmill.filter(own, min_word=3), "Did you mean 'filter.min_words'"),
        (lambda own: corpusmill.filter(own, alpha_ratio=70), r"for 70%, write 0\.7"),
        (lambda own: corpusmill.filter(own, "gofer"), "Did you mean 'gopher'"),
        (lambda own: corpusmill.filter(own, "c4"), "also changes `clean`"),
        (lambda own: corpusmill.filter(own, profile="books"), "no profile 'books'"),
        (lambda own: corpusmill.filter(own, max_redactions=0), "Call `clean` or `redact` first"),
        (lambda own: corpusmill.filter(own, by_source={"wiki": {"min_words": 1}}), "no row has the `source` 'wiki'"),
        (lambda own: corpusmill.clean(own, {"mojibake": False}), "should come from `corpusmill.configure"),
        (lambda own: corpusmill.decontaminate(own), "needs an evaluation set"),
        (lambda own: corpusmill.decontaminate(own, "no/such.jsonl"), "matches no file"),
        (lambda own: corpusmill.read("hf://datasets/a/b"), "local files only"),
        (lambda own: corpusmill.configure(recipe="finweb"), "Did you mean 'fineweb'"),
        (lambda own: corpusmill.configure({"min_words": 3}), "It belongs under"),
    ],
)
def test_a_wrong_parameter_is_explained(call, message):
    with pytest.raises(BuildError, match=message):
        call(frame("The tide came in."))
