"""What is trained under each documented model's own template, as TRL ships it.

The tokenizer has single bytes and the model's special tokens, so no model is downloaded.
"""

import json
import re

import polars as pl
import pytest

from corpusmill.instruct.templates import load_format
from tests.instruct.sets import chat, imported, messages_of, written
from tests.instruct.test_templates import TRAINERS, choice_of, tokenized, trained_texts

pytestmark = pytest.mark.heavy

DEEPSEEK = "<｜end▁of▁sentence｜>"
THINKS, QWEN_CALL = "<think>\nHm.\n</think>\n\n{}", '<tool_call>\n{"name": "dial", "arguments": {"n": 1}}\n</tool_call>'
DEEPSEEK_CALL = '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>dial\n```json\n{"n": 1}\n```'
DEEPSEEK_CALL += f"<｜tool▁call▁end｜><｜tool▁calls▁end｜>{DEEPSEEK}"
LLAMA = ("<|eot_id|>", THINKS, '{"name": "dial", "parameters": {"n": 1}}<|eot_id|>')
# The token that ends an answer, an answer with reasoning, and a call with its token. None where it is dropped.
TEMPLATES = {
    "smollm2": ("<|im_end|>", THINKS, None),
    "smollm3": ("<|im_end|>", THINKS, None),
    "qwen2_5": ("<|im_end|>", THINKS, QWEN_CALL + "<|im_end|>"),
    "qwen3": ("<|im_end|>", THINKS, QWEN_CALL + "<|im_end|>"),
    "llama3_1": LLAMA,
    "llama3_2": LLAMA,
    "gemma3": ("<end_of_turn>", THINKS, None),
    "phi4": ("<|im_end|>", THINKS, None),
    "glm4moe": (
        "<|user|>",
        "\n<think>Hm.</think>\n{}",
        "\n<think></think>\n<tool_call>dial\n<arg_key>n</arg_key>\n<arg_value>1</arg_value>\n</tool_call><|observation|>",
    ),
    "gptoss": (
        "<|return|>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>{}",
        ' to=functions.dial<|channel|>commentary json<|message|>{"n": 1}<|call|>',
    ),
    "deepseekv3_v4": (DEEPSEEK, THINKS, DEEPSEEK_CALL),  # V3-0324
    "deepseekv3_v3": (DEEPSEEK, THINKS, None),  # V3, which writes no stop token after a single call
    "deepseekv3": (DEEPSEEK, None, DEEPSEEK_CALL),  # R1
}
# What a model writes before an answer that has no reasoning.
OPENING = re.compile(r"\A(?:\n?<think>\s*</think>\n+|<\|channel\|>final<\|message\|>)")


def template_of(name):
    [template] = TRAINERS.glob(f"lib/*/site-packages/trl/chat_templates/{name}.jinja")
    return template


def trained(frame, name, folder):
    """For each conversation, every run of trained tokens in all of its sequences. None if it is dropped."""
    template = template_of(name)
    added = sorted({*re.findall(r"<\|\w+\|>|<｜[^｜]+｜>|<\w+_of_turn>", template.read_text("utf-8")), "<s>"})
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    vocabulary = {
        chr(code): number for number, code in enumerate((*range(33, 127), *range(161, 173), *range(174, 324)))
    }
    tokenizer = {
        "added_tokens": [
            {"id": number, "content": token, "special": "｜" not in token or token == DEEPSEEK} | flags
            for number, token in enumerate(added, 256)
        ],
        "pre_tokenizer": by_bytes,
        "decoder": by_bytes,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "eos_token": TEMPLATES[name][0]}))
    for row in tokenized(frame, folder, template).iter_slices(1):
        sequences = [*row["earlier"][0].struct.unnest().reverse().iter_slices(1), row]
        yield None if row["fault"][0] else [text for one in sequences for text in trained_texts(one, folder)]


@pytest.mark.parametrize("name", TEMPLATES)
def test_reasoning_calls_and_marks(name, tmp_path):
    stop, thinks, call = TEMPLATES[name]
    turns = ("user", "Why?", "assistant", "{}So.", "user", "How?", "assistant", "{}Thus.")
    reasoned, masked = (chat(*(one.format(text) for one in turns)) for text in ("<think>Hm.</think>", ""))
    masked["messages"][1]["weight"] = 0
    called = chat("user", "Ring.", "assistant", "", "tool", "Busy", "assistant", "Done.")
    called["messages"][1]["tool_calls"] = [{"name": "dial", "arguments": {"n": 1}}]
    reasoned, masked, called = trained(imported(written(tmp_path, [reasoned, masked, called])), name, tmp_path)
    has_field = name in ("qwen3", "glm4moe", "gptoss")
    assert load_format(choice_of(tmp_path, template_of(name))).shows_reasoning == has_field
    assert reasoned == (thinks and [thinks.format(answer) + stop for answer in ("So.", "Thus.")])
    assert [OPENING.sub("", text) for text in masked] == ["Thus." + stop]
    assert (called and [called[0], *(OPENING.sub("", text) for text in called[1:])]) == (
        call and [call, "Done." + stop]
    )


@pytest.fixture(scope="module")
def dialogues(real_data):
    """Sixty in English, half of them of several exchanges, and thirty in Chinese."""
    english, chinese = (imported(real_data / f"instruct/{name}.json.gz") for name in ("messages-en", "alpaca-zh"))
    parts = [english.filter(pl.col("turns") > 2), english.filter(turns=2), chinese]
    return pl.concat(part.filter(pl.col("faults").list.len() == 0).head(30) for part in parts)


@pytest.mark.parametrize("name", TEMPLATES)
def test_every_answer_and_its_stop_token_is_trained_and_nothing_else(name, dialogues, tmp_path):
    for turns, texts in zip(messages_of(dialogues), trained(dialogues, name, tmp_path), strict=True):
        answers = [turn["content"] + TEMPLATES[name][0] for turn in turns if turn["role"] == "assistant"]
        assert [OPENING.sub("", text) for text in texts] == answers
