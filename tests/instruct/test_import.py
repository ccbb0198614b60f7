import csv
import json
import random

import numpy as np
import polars as pl
import pytest

from corpusmill.config.dedup import MinHash
from corpusmill.config.instruct import ConversationFields, Export
from corpusmill.core.errors import BuildError
from corpusmill.instruct.checks import is_cut_off
from corpusmill.instruct.export import Exporter
from corpusmill.instruct.formats import to_conversations
from corpusmill.instruct.markup import convert_html
from corpusmill.instruct.matching import sign_conversations
from corpusmill.instruct.reading import check_source
from corpusmill.instruct.turns import from_frame
from corpusmill.sources.readers.html import parsing
from tests.instruct.sets import chat, imported, load, messages_of, pinned, stored, written

PLAIN = chat("user", "Add.\n\n1 and 2", "assistant", "3")["messages"]
CALL = {"name": "dial", "arguments": {"number": 7}}
TOOL = {"name": "dial", "parameters": {"type": "object"}}


def sharegpt(*turns, **fields):
    return {"conversations": [{"from": r, "value": c} for r, c in zip(turns[::2], turns[1::2], strict=True)], **fields}


def test_every_format_gives_the_same_conversation(tmp_path):
    records = [
        {"instruction": "Add.", "input": "1 and 2", "output": "3"},
        {"Instruction": "Add.", "Context": "1 and 2", "Response": 3},
        {"prompt": "Add.\r\n\r\n1 and 2", "completion": " 3\n"},
        {"input": "Add.\n\n1 and 2", "output": "3"},
        {"问题": "Add.\n\n1 and 2", "回答": "3"},
        {"instruction": "Add.", "instances": [{"input": "1 and 2", "output": "3"}] * 2},
        sharegpt("human", "Add.\n\n1 and 2", "gpt", "3", system=""),
        {"messages": PLAIN, "prompt": "Add."},
        {"messages": json.dumps(PLAIN)},
        {"prompt": PLAIN[:1], "chosen": PLAIN[1:], "rejected": ""},
        {"prompt": "Add.\n\n1 and 2", "chosen": PLAIN},
        chat("user", [{"type": "text", "text": "Add.\n\n1 and 2"}], "Assistant", "3"),
    ]
    found = imported(written(tmp_path, records))
    assert messages_of(found) == [PLAIN] * 13
    assert found["id"].n_unique() == 13


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "\ufeffMy tasks;;\r\n\r\nInstruction;Input;OUTPUT\r\nAdd.;1 and 2;3\r\n;;\r\n"),
        ("a.csv", ",instruction,input,output\n7,Add.,1 and 2,3\n"),
        ("a.json", json.dumps({"version": 1, "data": [{"messages": PLAIN}]}, indent=1)),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    assert messages_of(imported(tmp_path / name)) == [PLAIN]


def test_tool_calls_have_one_form(tmp_path):
    call = {"type": "function", "function": CALL | {"arguments": '{"number": 7}'}}
    openai = chat("user", "Ring.", "assistant", None, "tool", "ok", "assistant", "Done.", functions=[TOOL])
    openai["messages"][1]["tool_calls"] = [call]
    turns = ("human", "Ring.", "function_call", json.dumps(CALL), "observation", "ok", "gpt", "Done.")
    found = imported(written(tmp_path, [openai, sharegpt(*turns, tools=json.dumps([TOOL]))]))
    one, other = from_frame(found)
    assert one == other
    assert one["messages"][1]["tool_calls"] == [{"type": "function", "function": CALL}]
    assert found["faults"].to_list() == [["not_alpaca"]] * 2


def test_saved_pages_become_markdown_and_requested_html_stays(tmp_path):
    block = "<pre><div>c<button>Copy code</button><code>if (a)\n  b;</code></div></pre>"
    page = f"<div><p>Use <code>a &lt; b</code>:</p>{block}</div>"
    records = [sharegpt("human", "How?", "gpt", page), sharegpt("human", "Write HTML.", "gpt", "<p>Hi</p>")]
    records.append({"instruction": "Mark it up.", "output": "<p>Hi</p>"})
    answers = [turns[-1]["content"] for turns in messages_of(imported(written(tmp_path, records)))]
    assert answers == ["Use `a < b`:\n\n```\nif (a)\n  b;\n```", "<p>Hi</p>", "<p>Hi</p>"]


def test_a_bad_record_costs_that_record(tmp_path):
    deep = json.loads("[" * 200 + "]" * 200)
    records = [
        {"colour": "red"},
        chat("narrator", "Hello"),
        chat("user", [{"type": "image_url", "image_url": {}}]),
        sharegpt("human", "Ring.", "function_call", '{"name": "dial", "argu'),
        chat("user", "Hi", "assistant", "Hello", tools=[{"function": deep}]),
        {"messages": PLAIN},
    ]
    path = written(tmp_path, records)
    path.write_text("{broken\n" + path.read_text())
    errors = ["invalid_json", "unknown_format", "unknown_role", "not_text", "invalid_tool_call", "invalid_json", None]
    assert imported(path).select("position", "error").rows() == list(enumerate(errors, 1))


def test_a_source_without_conversations_is_refused_with_its_fields(tmp_path):
    files = [pinned(written(tmp_path, [{"ask": "Why?", "say": "So."}]))]
    with pytest.raises(BuildError, match="'ask', 'say'"):
        check_source("key", files, ConversationFields())
    with pytest.raises(BuildError, match="response_field: no record has the field 'sya'"):
        check_source("key", files, ConversationFields(prompt_field="ask", response_field="sya"))
    with pytest.raises(BuildError, match=r"prompts and no answers.*'say'.*--kind eval"):
        check_source("key", files, ConversationFields(prompt_field="ask"))
    assert check_source("key", files, ConversationFields(prompt_field="ask", response_field="say")) == "pairs"


def test_reasoning_is_kept_under_any_of_its_names_and_a_picture_is_not_passed_over(tmp_path):
    thoughtful = chat("user", "Why?", "assistant", "So.")
    thoughtful["messages"][1]["thinking"] = "Hm."
    pictured = chat("user", "<image>Who is this?", "assistant", "A pilot.") | {"images": ["1.jpg"]}
    found = imported(written(tmp_path, [thoughtful, pictured]))
    assert messages_of(found)[0][1]["reasoning_content"] == "Hm." and found["error"].to_list() == [None, "not_text"]


ANSWERS = {
    "": "empty_answer",
    "The needle is a magnet. It lines up with the": "cut_off",
    "指南针的指针是一块小磁铁，可以自由转动。它会顺着地球磁场的方向": "cut_off",
    "1. Boil the water.\n2. Add the tea.\n3.": "cut_off",
    "I'm sorry, but I can't help with that.": "refusal",
    "As an AI language model, I cannot provide advice.": "refusal",
    "很抱歉，我无法回答这个问题。": "refusal",
    "```python\nprint(1)": "broken_format",
    "Yes.<|im_end|>": "broken_format",
    "It is very good. " * 12: "broken_format",
    '"Friends share a road. They also share the weather on it, and the bread." -C.S. Example Writer': None,
    "I can't help thinking that you are right.": None,
    "I'm sorry to hear that. Try restarting it.": None,
    "Paris": None,
    "- red apples from the market\n- ripe pears from the garden": None,
    "The rails hum low\nsnow lies on my case\nand nobody comes": None,
    "Thank you for the lovely evening that we had at your house.\n\nYours sincerely,": None,
    "床前明月光\n疑是地上霜": None,
}


def test_checks(tmp_path):
    cases = [(chat("user", "Go.", "assistant", answer), fault) for answer, fault in ANSWERS.items()]
    cases += [
        (chat("assistant", "Hi.", "user", "Hi.", "assistant", "Hi."), "role_order"),
        (chat("user", "Hi.", "user", "Hi.", "assistant", "Hi."), "role_order"),
        (chat("user", "Hi.", "assistant", "Hi.", "user", "And?"), "no_answer"),
        (chat("user", " ", "assistant", "Hi."), "empty_prompt"),
        (chat("user", "Hi.", "assistant", "Hi.", label=False), "labelled_bad"),
        (chat("user", "Hi.", "assistant", "Hi.", finish_reason="length"), "cut_off"),
    ]
    found = imported(written(tmp_path, [record for record, _ in cases]))["faults"].to_list()
    assert found == [[fault] if fault else [] for _, fault in cases]


def test_personal_data_is_gone_from_every_part_and_json_stays_valid(tmp_path):
    call = {"name": "mail", "arguments": {"body": "Write to\nli@corp.example", "phone": 13812345678}}
    result = json.dumps({"li@corp.example": "\n请拨打13812345678咨询"})
    turns = (
        "human",
        "请联系li@corp.example获取",
        "function_call",
        json.dumps(call),
        "observation",
        result,
        "gpt",
        "Sent.",
    )
    found = imported(written(tmp_path, [sharegpt(*turns, system="I am li@corp.example", category="li@corp.example")]))
    assert "corp.example" not in str(found.rows()) and "1381234" not in str(found.rows())
    [messages] = messages_of(found)
    assert messages[2]["tool_calls"][0]["function"]["arguments"] == {"body": "Write to\n[EMAIL]", "phone": "[PHONE]"}
    assert json.loads(messages[3]["content"]) == {"[EMAIL]": "\n请拨打[PHONE]咨询"}


def test_what_conversations_share_besides_their_own_words_does_not_make_them_alike(tmp_path):
    chance = random.Random(1)

    def words(count):
        return " ".join(f"w{chance.randrange(9999)}" for _ in range(count))

    shared, answer = words(900), words(90)
    pairs = {
        "apart": [chat("system", shared, "user", words(8), "assistant", words(30)) for _ in "ab"],
        "pasted": [chat("user", f"{shared} {words(8)}", "assistant", words(30)) for _ in "ab"],
        "labels": [chat("user", f"{shared} {words(3)}", "assistant", "Yes") for _ in "ab"],
        "exact": [chat("system", words(99), "user", prompt, "assistant", answer) for prompt in ("Why so?", "why  SO?")],
        "near": [chat("system", words(99), "user", "Why?", "assistant", f"{answer} {end}") for end in "ab"],
    }
    found = {}
    for name, pair in pairs.items():
        hashes, signatures = sign_conversations(imported(written(tmp_path, pair)), MinHash())
        one, other = (memoryview(value).cast("I") for value in signatures["signature"])
        agreeing = sum(a == b != 0xFFFFFFFF for a, b in zip(one, other, strict=True)) / len(one)
        found[name] = "exact" if hashes["content_hash"].n_unique() == 1 else "near" if agreeing > 0.5 else None
    assert found == {"apart": None, "pasted": None, "labels": None, "exact": "exact", "near": "near"}


@pytest.mark.parametrize("form", ["messages", "alpaca", "sharegpt"])
def test_an_export_imports_as_what_it_was_made_from(tmp_path, form):
    records = [
        chat("system", "Be brief.", "user", f"第{n}问", "assistant", "A.", "user", "B?", "assistant", "C.")
        for n in range(20)
    ]
    if form != "alpaca":
        records.append(sharegpt("human", "Ring.", "function_call", json.dumps(CALL), tools=[TOOL]))
        records.append(sharegpt("human", "Call.", "function_call", f"<think>Hm.</think>{json.dumps(CALL)}"))
    before = imported(written(tmp_path, records))
    exporter = Exporter(before, stored(before.select("messages", "tools"), tmp_path), Export(format=form), tmp_path)
    exporter.targets(before["row"][1:], None)
    file = exporter.finish("sft")[0]
    assert list(from_frame(imported(file.path))) == list(from_frame(before[1:].sort("id")))


def test_the_public_sets_import(real_data):
    sizes = {"alpaca-en": 999, "alpaca-zh": 1000, "messages-en": 300, "mt-bench-gpt4-scores": 320}
    sizes |= {"mt-bench-questions": 80, "self-instruct-seeds": 175, "sharegpt-toolcall-en": 300}
    for path in sorted((real_data / "instruct").iterdir()):
        found, name = imported(path), path.name.partition(".")[0]
        assert (found.height, found["error"].count()) == (sizes[name], 0)
        faults = found["faults"].list.set_difference(["not_alpaca", "labelled_bad"])
        if name.startswith("mt-bench"):  # they hold no answers
            assert faults.to_list() == [["no_answer"]] * found.height
        else:
            assert (faults.list.len() == 0).mean() > 0.92
            assert found.filter(pl.col("language") == ("zh" if "zh" in name else "en")).height > 0.9 * found.height


def test_most_real_answers_are_noticed_once_cut(real_data):
    chance = random.Random(1)
    for name in ("alpaca-en", "alpaca-zh"):
        answers = [one["output"].strip() for one in load(real_data / f"instruct/{name}.json.gz")]
        answers = [answer for answer in answers if len(answer.encode()) > 300]
        cut = [answer[: chance.randrange(len(answer) // 2, len(answer) - 5)].rstrip() for answer in answers]
        assert sum(map(is_cut_off, answers)) < 0.02 * len(answers) < 0.6 * len(cut) < sum(map(is_cut_off, cut))


@pytest.mark.parametrize(
    "text", ['{"name": "Li", "role": "nurse"}', '{"from": "en", "text": "Hi"}', '[{"role": "user"}]']
)
def test_json_that_is_asked_about_or_answered_is_no_dialogue(tmp_path, text):
    found = imported(written(tmp_path, [{"prompt": text, "response": text}]))
    assert messages_of(found) == [chat("user", text, "assistant", text)["messages"]]


def test_no_part_of_a_prompt_or_answer_is_lost(tmp_path):
    records = [
        {"instruction": "Add.", "question": "1 and 2", "answer": ["3", "three"]},
        {"instruction": "Add.", "input": "1 and 2", "question": "1 and 2", "output": "", "response": "3"},
        {"instruction": "Add.", "input": "", "context": "1 and 2", "output": "3"},
        {"question": "Add.\n\n1 and 2", "a": 1, "b": 2, "options": {"seed": 1, "top_k": 2}, "answer": 3},
        {"question": "Add.\n\n1 and 2", "a": 1, "b": 2, "answer": 3},
        {"question": ["Add.", "", "1 and 2"], "answer": "3"},
        chat("user", ["Add.", "", "1 and 2"], "assistant", "3"),
    ]
    assert messages_of(imported(written(tmp_path, records))) == [PLAIN] * 7


@pytest.mark.parametrize("credit", ["-C.S. Lewis", "- Dr. Seuss", "— John F. Kennedy"])
def test_a_quotation_may_end_in_its_author(credit):
    assert not is_cut_off(f'"It was a long day. We walked on. Nobody said a word until the sun had set." {credit}')


def test_deep_html_in_a_turn_never_reaches_the_parser(monkeypatch):
    assert parsing.LexborHTMLParser  # which is loaded by now, and gets only pages of bounded depth
    monkeypatch.setattr("selectolax.lexbor.LexborHTMLParser", None)
    turns = chat("user", "Hi", "assistant", "<button></button>" + "<div>" * 5000 + "Hello</div>")
    convert_html(turns, html=True)
    assert turns["messages"][1]["content"] == "Hello"


CHOSEN = chat("user", "Which is red?\n\nA. Sky\nB. Blood", "assistant", "B")["messages"]


def test_the_choices_of_a_question_are_shown_and_a_numbered_answer_is_its_letter(tmp_path):
    records = [
        {"choices": ["Sky", "Blood"], "answer": 1},
        {"choices": "['Sky' 'Blood']", "answer": "1"},
        {"options": ["A. Sky", "B. Blood"], "answer": "B"},
        {"options": {"A": "Sky", "B": "Blood", "C": None}, "answer": "B"},
        {"options": "A. Sky\nB. Blood", "answer": "B"},
        {"choices": {"text": ["Sky", "Blood"], "label": ["A", "B"]}, "answerKey": "B"},
        {"choices": str({"text": np.array(["Sky", "Blood"], object), "label": np.array(["A", "B"])}), "answer": "B"},
        {"choices": [{"label": "A", "text": "Sky"}, {"label": "B", "text": "Blood"}], "answerKey": "B"},
        {"A": "Sky", "B": "Blood", "C": "", "answer": "B"},
        {"question": CHOSEN[0]["content"], "choices": ["Sky", "Blood"], "answer": "B"},
    ]
    found = imported(written(tmp_path, [{"question": "Which is red?"} | record for record in records]))
    assert messages_of(found) == [CHOSEN] * len(records)


def test_a_numbered_answer_that_could_be_either_of_two_choices_is_not_guessed(tmp_path):
    unclear = {"question": "How many?", "choices": ["1", "2"], "answer": "1"}
    assert imported(written(tmp_path, [unclear]))["error"].to_list() == ["unclear_answer"]
    from_one = [{"question": "Which?", "choices": ["Sky", "Blood"], "answer": number} for number in (1, 2)]
    with pytest.raises(BuildError, match="from 1"):
        check_source("key", [pinned(written(tmp_path, from_one))], ConversationFields())


def test_text_that_is_not_used_is_named(tmp_path):
    record = {"question": "Who came?", "passage": "A fox came by.", "answer": "A fox", "id": "a-1", "split": "train"}
    record |= {"explanation": "It says so there.", "meta": {"hint": "请再读一遍这段文字"}}
    summary = check_source("key", [pinned(written(tmp_path, [record]))], ConversationFields())
    assert summary == "alpaca, without the text in 'explanation', 'meta.hint'"


def test_a_passage_that_the_prompt_quotes_is_not_said_twice(tmp_path):
    passage = "A fox came by. " * 8
    record = {"prompt": f"{passage}Who came?", "article": passage, "answer": "A fox"}
    assert messages_of(imported(written(tmp_path, [record])))[0][0]["content"] == record["prompt"]


def test_a_label_that_is_the_answer_marks_nothing_as_bad():
    [found] = to_conversations({"question": "Is it?", "label": False}, ConversationFields(response_field="label"))
    assert found["label"] is None


def test_lists_as_pandas_saves_them_in_csv(tmp_path):
    turns = chat("user", "It's \"1\" '2'\n{3} [4]", "assistant", "array(5, dtype=int)")["messages"]
    asked, answered = (turn["content"] for turn in turns)
    with (tmp_path / "a.csv").open("w", newline="") as file:
        cells = [repr(turns), repr([asked, answered]), str(np.array(turns))]
        csv.writer(file).writerows([["Chat"], ["id", "messages"], *enumerate(cells)])
    assert messages_of(imported(tmp_path / "a.csv")) == [turns] * 3
