"""Documents, evaluation sets and instruction data share one reader, so each form of file is tried on all three."""

import csv
import io
import json
import tarfile

import pytest

from corpusmill.config.instruct import ConversationFields
from corpusmill.contamination.items import Benchmark, describe, read_items
from corpusmill.core.errors import BuildError
from corpusmill.instruct.reading import read_records
from tests.sources.reader import jsonl, outcomes, pinned, tar, write, zipped

TEXTS = ["Who wrote the line about the sea", "第二个问题是什么", "How long is a nail of five inches"]


def documents(path, **layout):
    return outcomes(path, **layout)


def questions(path, **options):
    return [" ".join(item.questions) for item in read_items(Benchmark("set", tuple(pinned(path)), **options))[0]]


def prompts(path, **fields):
    records = read_records(pinned(path), ConversationFields(**fields))
    return [record.error or json.loads(record.text)["messages"][0]["content"] for record in records]


KINDS = pytest.mark.parametrize(("read", "name"), [(documents, "text"), (questions, "question"), (prompts, "prompt")])

# Each takes the rows, and the same values by column.
LAYOUTS = {
    "records": lambda rows, columns: rows,
    "columns": lambda rows, columns: {name: dict(enumerate(cells)) for name, cells in columns.items()},
    "columns by label": lambda rows, columns: {
        name: dict(zip("xyz", cells, strict=True)) for name, cells in columns.items()
    },
    "index": lambda rows, columns: dict(enumerate(rows)),
    "split": lambda rows, columns: {
        "columns": [*columns],
        "index": [0, 1, 2],
        "data": [[*row.values()] for row in rows],
    },
    "table": lambda rows, columns: {"schema": {"pandas_version": "1.4.0"}, "data": rows},
    "lists": lambda rows, columns: columns,
    "two wrappers": lambda rows, columns: {"data": rows[:1], "documents": rows[1:]},
    "splits": lambda rows, columns: {"train": rows[:2], "test": rows[2:]},
    "nested": lambda rows, columns: {"code": "OK", "data": {"total": 3, "items": rows}},
    "wrapped ids": lambda rows, columns: {"version": 1, "data": dict(enumerate(rows))},
    "beside a record": lambda rows, columns: rows[0] | {"data": rows[1:]},
    "questions": lambda rows, columns: {"questions": rows},
}


@KINDS
@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_record_of_a_json_file_is_read(tmp_path, read, name, layout, indent):
    rows = [{name: text, "answer": "yes"} for text in TEXTS]
    value = LAYOUTS[layout](rows, {name: TEXTS, "answer": ["yes"] * 3})
    assert read(write(tmp_path / "a.json", json.dumps(value, indent=indent))) == TEXTS


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "value",
    [
        [[text, "yes"] for text in TEXTS],
        TEXTS,
        {"frage": dict(enumerate(TEXTS))},
        {"data": TEXTS},
        dict(enumerate(TEXTS)),
        {"train": TEXTS[:2], "test": TEXTS[2:]},
    ],
    ids=["values", "texts", "columns", "wrapped", "series", "splits"],
)
def test_items_need_no_known_name(tmp_path, value, indent):
    assert questions(write(tmp_path / "a.json", json.dumps(value, indent=indent))) == TEXTS


def test_records_of_another_shape_and_a_shared_passage_are_matched(tmp_path):
    rows = [{"question": f"{TEXTS[0]} {number}"} for number in range(12)]
    assert questions(write(tmp_path / "a.jsonl", jsonl(*rows, {"frage": TEXTS[2]})))[-1] == TEXTS[2]
    path = write(tmp_path / "a.json", json.dumps({"passage": TEXTS[2], "qas": rows[:2]}))
    assert [item.passages for item in read_items(Benchmark("set", tuple(pinned(path))))[0]] == [[TEXTS[2]], []]


def test_a_record_without_text_among_records_by_id_is_counted(tmp_path):
    value = {"a": {"text": "One"}, "b": {"story": "Two"}, "c": {"text": "Six"}}
    assert documents(write(tmp_path / "a.json", json.dumps(value))) == ["One", "no_text_field", "Six"]


def test_an_array_that_is_cut_between_records_is_counted(tmp_path):
    assert documents(write(tmp_path / "a.json", '[{"text": "One"},\n{"text": "Two"},\n')) == [
        "One",
        "Two",
        "damaged_file",
    ]


def test_every_part_of_a_text_is_read(tmp_path):
    parts = ["one", {"type": "text", "text": "two"}, {"type": "image_url", "image_url": "a.png"}, ["three", 4]]
    path = write(tmp_path / "a.jsonl", jsonl({"content": parts}, {"content": ["one", {"caption": "two"}]}))
    assert documents(path) == ["one\ntwo\nthree\n4", "no_text_field"]


def test_the_turns_of_a_conversation_are_not_taken_for_records(tmp_path):
    exchanges = [{"human": "Name a book.", "assistant": "Emma."}, {"human": "Who wrote it?", "assistant": "Austen."}]
    turns = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello!"}]
    assert prompts(write(tmp_path / "a.jsonl", f"{json.dumps(turns)}\n" * 2)) == ["Hello."] * 2
    [record] = read_records(
        pinned(write(tmp_path / "a.json", jsonl({"conversation": exchanges}))), ConversationFields()
    )
    assert [turn["content"] for turn in json.loads(record.text)["messages"]][1:3] == ["Emma.", "Who wrote it?"]


@KINDS
@pytest.mark.parametrize("lines", ["{}\tyes\n", "7\t{}\tyes\n", "7\tyes\t{}\n"])
def test_stray_quotes_in_tsv_merge_no_rows(tmp_path, read, name, lines):
    texts = [f'"{TEXTS[0]}', TEXTS[1], f'{TEXTS[2]}"', "A fourth row"]
    header = lines.replace("7", "id").replace("yes", "answer").format(name)
    assert read(write(tmp_path / "a.tsv", header + "".join(map(lines.format, texts)))) == texts


def test_quoted_tsv_may_hold_lines_and_tabs(tmp_path):
    texts = ["def f():\n\treturn 1", "Prices\ntea\t3\nmilk\t2"]
    csv.writer(saved := io.StringIO(), delimiter="\t").writerows([("id", "text"), *enumerate(texts)])
    assert documents(write(tmp_path / "a.tsv", saved.getvalue())) == texts


@KINDS
def test_the_header_is_found_or_named(tmp_path, read, name):
    body = "".join(f"{text};yes;x\n" for text in TEXTS)
    assert read(write(tmp_path / "a.csv", f"Export, May\n\n{name.upper()};answer;{name}x\n{body}")) == TEXTS
    assert read(write(tmp_path / "a.csv", f"{name};answer;{name}\n{body}")) == TEXTS
    assert read(write(tmp_path / "a.csv", f"{name};b;c\n" * 60 + f"{name};answer;c\n{body}"), header_row=61) == TEXTS
    with pytest.raises(BuildError, match="`header_row` is 9"):
        read(write(tmp_path / "a.csv", body), header_row=9)


def test_a_table_without_a_header(tmp_path):
    path = write(tmp_path / "a.csv", "".join(f"{text},yes\n" for text in TEXTS))
    assert documents(path, header_row=0, text_field="column1") == questions(path) == TEXTS
    assert prompts(path, header_row=0, prompt_field="column1", response_field="column2") == TEXTS


def test_records_above_a_header_are_not_taken_for_titles(tmp_path):
    with pytest.raises(BuildError, match="header_row"):
        documents(write(tmp_path / "a.csv", "1,A day out.\nid,text\n2,A night in.\n"))


def test_every_file_of_an_evaluation_set_is_read_or_refused(tmp_path):
    write(tmp_path / "questions.txt", TEXTS[0])
    write(tmp_path / "metadata.json", '{"name": "The quiz of the year"}')
    write(tmp_path / "README.md", "About this set")
    write(tmp_path / "saved/state.json", '{"_data_files": [{"filename": "data 1.arrow"}]}')
    write(tmp_path / "state.json", jsonl({"question": TEXTS[1]}))
    write(tmp_path / "state.jsonl", jsonl({"question": TEXTS[2]}))
    assert questions(tmp_path) == TEXTS
    assert describe(Benchmark("set", tuple(pinned(tmp_path)))).endswith("README.md, metadata.json, saved/state.json")
    write(tmp_path / "z.zip", zipped({"more.xml": "<questions/>", "more.txt": "One more"}))
    with pytest.raises(BuildError, match=r"z\.zip/more\.xml is not a table"):
        questions(tmp_path)
    assert questions(tmp_path, exclude=("*.xml",)) == [*TEXTS, "One more"]


def test_files_of_instruction_data_that_give_nothing_are_counted(tmp_path):
    for name, content in {"a.jsonl": jsonl({"prompt": "Why?"}), "b.xlsx": "PK", "c.jsonl": ""}.items():
        write(tmp_path / name, content)
    assert prompts(tmp_path) == ["Why?", "not_a_table", "no_text"]


def test_hidden_members_and_links_of_an_archive_are_counted(tmp_path):
    row = jsonl({"text": "One", "prompt": "One"})
    path = write(tmp_path / "a.tar", tar({"a.jsonl": row, ".b.jsonl": row, "._a.jsonl": "", ".git/HEAD": ""}))
    with tarfile.open(path, "a") as archive:
        link = tarfile.TarInfo("c.jsonl")
        link.type, link.linkname = tarfile.SYMTYPE, "a.jsonl"
        archive.addfile(link)
    assert documents(path) == prompts(path) == ["One", "hidden", "link"]
    with pytest.raises(BuildError, match=r"\.b\.jsonl: hidden"):
        questions(path)


def test_an_item_without_the_named_field_is_refused_unless_it_is_only_blank(tmp_path):
    rows = [{"q": TEXTS[0], "note": "Checked by Ann"}, {"q": "", "note": "Left blank"}]
    assert questions(write(tmp_path / "a.jsonl", jsonl(*rows)), fields=("q",)) == TEXTS[:1]
    with pytest.raises(BuildError, match=r"a\.jsonl:3 has none of the fields q"):
        questions(write(tmp_path / "a.jsonl", jsonl(*rows, {"frage": TEXTS[2]})), fields=("q",))
