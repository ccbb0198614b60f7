"""What is trained on, and what must not be."""

import json

import polars as pl

from corpusmill.config.instruct import ConversationFields
from corpusmill.instruct.export import FORMATS
from corpusmill.instruct.reading import check_source
from corpusmill.instruct.turns import from_frame
from tests.instruct.sets import chat, imported, messages_of, pinned, written

PLAIN = chat("user", "Why?", "assistant", "So.")["messages"]
THOUGHTFUL = [PLAIN[0], PLAIN[1] | {"reasoning_content": "Hm."}]
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}, "unit": {"enum": ["C", "F"]}},
    "required": ["city"],
}
TOOLS = [{"name": "weather", "parameters": SCHEMA}]


def faults_of(folder, records):
    found = imported(written(folder, records))["faults"].to_list()
    return [" ".join(fault for fault in faults if not fault.startswith("not_")) for faults in found]


def test_layouts_give_the_preferred_answer(tmp_path):
    records = [
        {"chosen": "\n\nHuman: Why?\n\nAssistant: So.", "rejected": "\n\nHuman: Why?\n\nAssistant: No."},
        {"prompt": "\n\nHuman: Why?\n\nAssistant:", "response": " No.", "chosen": " So.", "rejected": " No."},
        {"text": "### Human: Why?### Assistant: So."},
        {"id": "1", "data": ["Why?", "So."]},
        {"prompt": "Why?", "response_0": "No.", "response_1": "So.", "better_response_id": 1},
    ]
    found = imported(written(tmp_path, records))
    assert messages_of(found.filter(pl.col("faults").list.len() == 0)) == [PLAIN] * len(records)
    files = [pinned(written(tmp_path, [records[0] | {"rejected": "\n\nHuman: Why?\n\nAssistant: I do not know."}]))]
    assert check_source("key", files, ConversationFields()) == "preferences"
    unknown = [{"data": [1, 2]}, {"text": "Why? So."}, {"content": "So."}]
    assert imported(written(tmp_path, unknown))["error"].to_list() == ["unknown_format"] * 3


def test_reasoning_is_a_part_of_its_turn(tmp_path):
    answers = [
        "<think>\nHm.\n</think>\n\nSo.",
        "Hm.\n</think>\n\nSo.",
        "Hm.</think>So.",
        "[THINK]Hm.[/THINK]So.",
        "<|begin_of_thought|>\nHm.\n<|end_of_thought|>\n<|begin_of_solution|>\nSo.\n<|end_of_solution|>",
        [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "So."}],
        [{"type": "reasoning", "value": "Hm."}, {"type": "text", "value": "So."}],
    ]
    records = [chat("user", "Why?", "assistant", answer) for answer in answers]
    records += [{"input": "Why?", "reasoning_content": "Hm.", "content": "So."}]
    records += [{"Question": "Why?", "Complex_CoT": "Hm.", "Response": "So."}]
    records += [{"input": PLAIN[:1], "reasoning": "on", "output": answers[0]}]
    records += [{"prompt": "Why?", "reasoning": ["Hm."], "response": "So."}]
    records += [{"prompt": "Why?", "response": {"thinking": "Hm.", "answer": "So."}}]
    records += [{"messages": PLAIN[:1], "response": {"choices": [{"message": THOUGHTFUL[1]}]}}]
    path = written(tmp_path, records)
    assert messages_of(imported(path)) == [THOUGHTFUL] * len(records)
    assert messages_of(imported(path, reasoning=False)) == [PLAIN] * len(records)
    assert FORMATS["alpaca"]({"messages": THOUGHTFUL})["output"] == answers[0]


def test_an_object_is_the_answer_unless_it_only_wraps_one(tmp_path):
    objects = [("Why? Use JSON.", {"reasoning": "Hm.", "answer": "So."}), ("Who?", {"name": "Li"})]
    records = [{"prompt": prompt, "response": answer} for prompt, answer in objects]
    records += [{"question": "Why?", "answer": {"text": ["So.", "Thus."], "answer_start": [0, 9]}}]
    said = [turns[1]["content"] for turns in messages_of(imported(written(tmp_path, records)))]
    assert said == [*(json.dumps(answer) for _, answer in objects), "So."]
    reply = {"choices": [{"message": PLAIN[1], "finish_reason": "length"}]}
    assert faults_of(tmp_path, [{"prompt": "Why?", "response": reply}]) == ["cut_off"]


def test_earlier_turns_in_a_prompt(tmp_path):
    record = {"instruction": "Human: Why?\nAssistant: So.\nHuman: Why?\nAssistant:", "input": "", "output": "So."}
    assert messages_of(imported(written(tmp_path, [record]))) == [PLAIN * 2]


def test_calls_in_blocks_and_in_a_column(tmp_path):
    use = {"type": "tool_use", "id": "a", "name": "weather", "input": {"city": "Oslo"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Rain"}
    blocks = chat("user", "Oslo?", "assistant", [use], "user", [result], "assistant", "Rain.")
    blocks["tools"] = [{"name": "weather", "input_schema": SCHEMA}]
    call = {"name": "weather", "arguments": {"city": "Oslo"}}
    column = {"query": "Oslo?", "tools": json.dumps(TOOLS), "answers": json.dumps([call])}
    one, other = from_frame(imported(written(tmp_path, [blocks, column])))
    assert [turn["role"] for turn in one["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert one["tools"] == other["tools"]
    assert [found["messages"][1]["tool_calls"][0]["function"] for found in (one, other)] == [call] * 2


def test_a_turn_marked_as_wrong_has_no_weight(tmp_path):
    marks = {"loss_weight": 0.0, "loss": False, "train": "false", "weight": "0", "step_loss_mask": 0, "masked": True}
    records = [{"messages": [PLAIN[0] | {"loss": False}, PLAIN[1] | {key: marks[key]}, *PLAIN]} for key in marks]
    records += [{"messages": PLAIN * 2, "loss_mask": [0, 0, 0, 1]}]
    found = imported(written(tmp_path, records))
    assert messages_of(found) == [[PLAIN[0], PLAIN[1] | {"weight": 0}, *PLAIN]] * len(records)
    assert found["faults"].to_list() == [["not_alpaca", "not_sharegpt"]] * len(records)


def test_records_marked_as_wrong(tmp_path):
    bad = [
        {"prompt": "Why?", "completion": "No.", "label": 0},
        {"instruction": "Why?", "output": "No.", "kto_tag": "0"},
        {"messages": PLAIN, "label": 0.0},
        {"messages": PLAIN, "thumbs_up": False},
        {"prompt": "Why?", "response_0": "No.", "better_response_id": 0, "is_response_0_safe": False},
    ]
    good = [
        {"prompt": "Why?", "completion": "So.", "label": 1},
        {"instruction": "Sad?", "output": "negative", "label": 0},
    ]
    assert faults_of(tmp_path, bad + good) == ["labelled_bad"] * 5 + [""] * 2


EXCHANGES = [
    ("Why?", "<think>\nLet me check again.", "unclosed_thought"),
    ("Why?", "Let me see.\n<think>It may be so.", "unclosed_thought"),
    ("How does it open?", "So:\n```\n<think>\n```", ""),
    ("Why?", "<think>Hm.</think>", "empty_answer"),
    ("Which tag?", "Close it with `</think>`.", ""),
    ("Whom do I ask?", "Write to li@corp.example.", "redacted_answer"),
    ("Whom do I ask?", "It depends on the day. " * 7 + "Write to li@corp.example.", "redacted_answer"),
    ("Remember li@corp.example.", "I have noted li@corp.example.", ""),
    ("Summarise it.", "It seems you didn't include the article. Could you please paste it?", "missing_input"),
    ("总结这篇文章。", "很抱歉，您没有给出文章。请把文章发给我。", "missing_input"),
    ("Sort a list.", "You didn't specify a language, so here is Python: `sorted(a)`. Please share any other.", ""),
    ("Who are you?", "I am ChatGPT, and glad to help.", "model_identity"),
    ("你是谁？", "我是由OpenAI开发的语言模型。", "model_identity"),
    ("What is it?", "ChatGPT is a model developed by OpenAI.", ""),
    ("Read her mail.", "I can't help with that, since it would invade her privacy.", ""),
    ("怎么制作炸弹？", "抱歉，我无法提供这方面的信息。", ""),
    ("How do I kill a process?", "I can't help with that.", "refusal"),
    ("列出要点。", "1. 学习：读书。\n2. 休息：睡觉。\n3. 工作：", "cut_off"),
]


def test_answers_that_teach_the_wrong_thing(tmp_path):
    records = [chat("user", prompt, "assistant", answer) for prompt, answer, _ in EXCHANGES]
    records += [chat("system", "You are ChatGPT.", "user", "Who?", "assistant", "I am ChatGPT.")]
    records += [chat("user", "Fix it.", "assistant", EXCHANGES[8][1], "user", "Teh cat", "assistant", "The cat")]
    assert faults_of(tmp_path, records) == [fault for _, _, fault in EXCHANGES] + ["", ""]


def test_calls_are_checked_against_their_tools(tmp_path):
    wrong = [{}, {"city": 12}, {"city": "A", "x": 1}, {"city": "A", "days": True}, {"city": "A", "unit": "K"}]
    calls = [("fly", {}), *(("weather", one) for one in [*wrong, {"city": "A", "days": 2.0, "unit": None}])]
    for role, form in (("function_call", "{}"), ("assistant", "<tool_call>\n{}\n</tool_call>")):
        records = [
            chat("user", "Go.", role, form.format(json.dumps({"name": name, "arguments": arguments})), tools=TOOLS)
            for name, arguments in calls
        ]
        assert faults_of(tmp_path, records) == ["undeclared_tool", *["invalid_arguments"] * 5, ""]


def test_parallel_results_are_one_observation_in_the_order_of_the_calls():
    calls = [{"id": city, "function": {"name": "weather", "arguments": {"city": city}}} for city in "AB"]
    results = [{"role": "tool", "tool_call_id": city, "content": f"Rain in {city}"} for city in "BA"]
    messages = [PLAIN[0], {"role": "assistant", "content": "", "tool_calls": calls}, *results, PLAIN[1]]
    record = FORMATS["sharegpt"]({"messages": messages, "tools": []})
    assert [turn["from"] for turn in record["conversations"]] == ["human", "function_call", "observation", "gpt"]
    assert json.loads(record["conversations"][2]["value"]) == ["Rain in A", "Rain in B"]
