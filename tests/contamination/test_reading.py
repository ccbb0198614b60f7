import gzip
import io
import json
import tarfile
import zipfile

import polars as pl
import pytest

from benchmarks.contamination import benchmark_at
from corpusmill.config.contamination import Overlap
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import describe, read_items
from corpusmill.contamination.scan import index_benchmark
from corpusmill.core.errors import BuildError

QUESTIONS = ["Which gas, of all these, do green plants take in by day?", "光合作用吸收的是哪一种气体"]
CHOICES = ["oxygen", "argon", "carbon dioxide", "neon"]
ROWS = [{"question": question, "choices": CHOICES, "answer": 2} for question in QUESTIONS]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


def table(separator=",", header="Question,A,B,C,D,Answer\n"):
    lines = (separator.join([f'"{question}"', *CHOICES, "C"]) + "\n" for question in QUESTIONS)
    return header.replace(",", separator) + "".join(lines)


def packed(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def zipped(name, text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, text)
    return content.getvalue()


def parquet():
    content = io.BytesIO()
    pl.DataFrame(ROWS).write_parquet(content)
    return content.getvalue()


def saved(folder, name, content, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return benchmark_at(folder / name, **options)


FILES = {
    "plain.jsonl": JSONL,
    "packed.jsonl.gz": gzip.compress(JSONL.encode()),
    "array.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"canary": "Do not train on this.", "examples": ROWS}),
    "by-id.json": json.dumps(dict(enumerate(ROWS))),
    "nested.jsonl": "\n".join(
        json.dumps({"question": {"stem": question, "choices": [{"text": text, "label": "A"} for text in CHOICES]}})
        for question in QUESTIONS
    ),
    "hub.parquet": parquet(),
    "header.csv": table(),
    "headerless.csv": table(header=""),
    "numbered.csv": table(header="").replace("C\n", "2\n"),
    "reordered.jsonl": "\n".join(
        json.dumps(dict(zip("DCBA", reversed(CHOICES), strict=True), question=question)) for question in QUESTIONS
    ),
    "tabs.tsv": table("\t"),
    "excel.CSV": table(";", "Our quiz,,,,,\n\n QUESTION ,A,B,C,D,Answer\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.csv": table("\t").encode("utf-16"),
    "files.tar.gz": packed(
        {"README.txt": "About", **{f"test/{n}.json": json.dumps(ROWS[n], indent=1) for n in (0, 1)}}
    ),
    "table.zip": zipped("quiz/test.csv", table()),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_items(tmp_path, name):
    items, _ = read_items(saved(tmp_path, name, FILES[name]))
    assert [(item.questions, item.choices) for item in items] == [([question], CHOICES) for question in QUESTIONS]


@pytest.mark.parametrize("name", ["lines.txt", "column.csv"])
def test_a_question_on_each_line(tmp_path, name):
    items, _ = read_items(saved(tmp_path, name, "\n\n".join(QUESTIONS)))
    assert [item.questions for item in items] == [[question] for question in QUESTIONS]


def test_fields_of_unknown_names_are_all_matched(tmp_path):
    row = {
        "id": "x-1",
        "frage": QUESTIONS[0],
        "link": "https://site.example/how-do-plants-breathe",
        "why": "Because " * 9,
    }
    assert describe(saved(tmp_path, "quiz.jsonl", json.dumps(row))) == "1 item; question: frage; also matched: why"


def test_named_fields_and_encoding(tmp_path):
    content = f"备注,内容\n{QUESTIONS[0].replace(',', '')},{QUESTIONS[1]}\n".encode("gb18030")
    [item], _ = read_items(saved(tmp_path, "quiz.csv", content, fields=("内容",), encoding="gb18030"))
    assert item == ("quiz.csv:2", [QUESTIONS[1]], [], [], [])


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("quiz.jsonl", JSONL, {"fields": ("questoin",)}, "no field 'questoin'.*question, choices, answer"),
        ("quiz.csv", table(), {"fields": ("Question", "solution")}, "no field 'solution'"),
        ("quiz.jsonl", JSONL + "{broken\n" + JSONL, {}, "line 3"),
        ("quiz.jsonl", "", {}, "no items"),
        ("quiz.jsonl", '{"id": 1, "label": 0}\n{"id": 2, "label": 1}', {}, "no field of quiz.jsonl holds a question"),
        ("quiz.jsonl", '{"question": "Why?"}', {}, "long enough to match"),
        ("quiz.jsonl.gz", gzip.compress(JSONL.encode())[:-20], {}, "quiz.jsonl.gz"),
        ("quiz.csv", table().encode("gb18030"), {}, "encoding"),
        ("quiz.csv", 'question,answer\n"Never closed,1\nNext,2\n', {}, "line 2"),
        ("quiz.csv", "question,answer\nOne, with a comma,1\nNext,2\n", {}, "line 2.*more cells"),
        ("quiz.pdf", "%PDF", {}, "not a table"),
        ("quiz.xlsx", "PK", {}, "Save it as CSV"),
    ],
)
def test_a_set_that_cannot_be_read_whole_is_refused(tmp_path, name, content, options, message):
    with pytest.raises(BuildError, match=f"evals.quiz: .*{message}"):
        index_benchmark(saved(tmp_path, name, content, **options), Overlap(), Redact())


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("cmmlu-test.tar.gz", "11,582 items; question: Question; choices: A, B, C, D"),
        ("mmlu-test.tar.gz", "14,042 items; question: question; choices: choice0, choice1, choice2, choice3"),
        ("gsm8k-test.jsonl.gz", "1,319 items; question: question; also matched: answer"),
        ("humaneval.jsonl.gz", "164 items; question: prompt; also matched: entry_point, canonical_solution, test"),
        ("mbpp.jsonl.gz", "974 items; question: text; also matched: code, test_list"),
    ],
)
def test_published_sets_need_no_field_named(real_data, name, description):
    assert describe(benchmark_at(real_data / "evals" / name)).startswith(description)
