"""Converts a record in any of the usual formats to conversations in the form that chat templates take.

The format is detected for each record from its field names, in any letter case. Multiple-choice questions may have the
layouts of MMLU, ARC, AQuA, MedQA and C-Eval.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from itertools import takewhile
from string import ascii_uppercase
from typing import Any

from xxhash import xxh3_64_digest

from corpusmill.config.instruct import ConversationFields
from corpusmill.instruct.mapping import mapped
from corpusmill.instruct.rivals import sides_of
from corpusmill.instruct.values import THOUGHT_COLUMNS, THOUGHTS, Unreadable, as_text, first_of, lowered, structured

Message = dict[str, Any]
Conversation = dict[str, Any]  # `messages` and `tools`, and what the record says about itself

TURNS = ("messages", "conversations", "conversation", "dialogue", "dialog", "chat", "items", "turns")
PROMPTS: tuple[str, ...] = ("instruction", "prompt", "question", "problem", "query", "user", "human", "指令", "问题")
PROMPTS += ("input", "inputs", "输入")  # beside one of those, these hold its material
_CONTEXTS = ("input", "context", "passage", "article", "输入")
RESPONSES: tuple[str, ...] = ("output", "response", "completion", "chosen", "solution", "answer", "assistant")
RESPONSES += ("target", "targets", "outputs", "answerkey", "回答", "答案", "回复", "输出")
_FINAL_ANSWERS = ("final_answer", "expected_answer", "answer", "答案")  # beside a worked solution
_CHOICES = ("choices", "options", "选项")
_SYSTEMS = ("system", "system_prompt", "system_message")
_ABOUT = {
    "model": ("model", "generator", "model_name"),
    "family": ("model_family",),
    "task": ("task_type", "task_category", "category"),
    "domain": ("domain", "subject"),
    "difficulty": ("difficulty", "level"),
    "finish": ("finish_reason", "stop_reason"),
}
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "prompter", "用户"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "bot", "model", "ai", "助手"), "assistant"),
    **dict.fromkeys(("tool", "observation", "function", "function_response", "tool_response", "ipython"), "tool"),
    **dict.fromkeys(("function_call", "tool_call"), "call"),
}
_CONTENTS = ("content", "value", "text")
_NO_INPUT = re.compile(r"\s*<no ?input>\s*", re.IGNORECASE)
_LONG = 80  # characters; a shorter input may occur in its instruction by coincidence
_KEPT_KEYS = ("name", "tool_call_id", "reasoning_content", "weight")
_SETTING = re.compile(r"[A-Za-z_/]*")  # such as Nemotron's `reasoning: "on"`, which is no thought
_LOSS_MARKS: tuple[str, ...] = ("weight", "loss_weight", "loss", "loss_scale", "loss_mask", "step_loss_mask")
_LOSS_MARKS += ("train", "training", "trainable", "output_loss")
_VERDICTS = ("label", "kto_tag", "is_correct", "correct", "desirable")
_CHECKS = ("is_safe", "correctness", "is_good", "is_chosen", "thumbs_up")  # count only as true or false
_GOOD = ("true", "1", "good", "chosen", "desirable", "correct", "好")
_BAD = ("false", "0", "-1", "bad", "rejected", "undesirable", "incorrect", "wrong", "差")
_HELPSTEER = {"helpfulness", "correctness", "coherence", "complexity", "verbosity"}  # each from 0 to 4
_SPEAKER = re.compile(r"(?:\A\s*(?:### )?|\n\n(?:### )?|\n?### )(Human|Assistant): ?")
_MEDIA = ("image", "images", "video", "videos", "audio", "audios")  # LLaVA's and LLaMA-Factory's


def to_conversations(record: Any, fields: ConversationFields) -> Iterator[Conversation]:
    """One for each instance of a Self-Instruct task, one for each side of a preference pair, and otherwise one."""
    if isinstance(record, list):
        record = {"messages": record}
    if not isinstance(record, dict):
        raise Unreadable("unknown_format")
    record = mapped(lowered(record), fields)
    if any(record.get(name) for name in _MEDIA) and re.search("<(?:image|video|audio)>", str(record)):
        raise Unreadable("not_text")
    instances = structured(record.get("instances"))
    if isinstance(instances, list) and instances and all(isinstance(one, dict) for one in instances):
        yield from (_conversation(record | lowered(one), fields) | {"format": "self_instruct"} for one in instances)
    elif sides := sides_of(record, fields.response_field):
        yield from _pair(sides, fields)
    else:
        yield _conversation(record, fields)


def _pair(sides: Iterable[dict[str, Any]], fields: ConversationFields) -> Iterator[Conversation]:
    chosen, rejected = (_conversation(side, fields, is_side=True) for side in sides)
    if chosen["messages"] == rejected["messages"]:
        raise Unreadable("no_preference")
    if not any(turn["role"] == "assistant" for turn in rejected["messages"][-1:]):
        yield chosen
    else:
        # Single bytes, since redaction could take a long number or its digits for personal data.
        pair = list(xxh3_64_digest(ascii([chosen["messages"], rejected["messages"], chosen["tools"]]).encode()))
        yield chosen | {"pair": pair}
        yield rejected | {"pair": pair, "rejected": True}


def _conversation(record: dict[str, Any], fields: ConversationFields, is_side: bool = False) -> Conversation:
    record = record if fields.prompt_field and fields.response_field else _with_usual_names(record)
    asked = first_of(record, [fields.prompt_field] if fields.prompt_field else _prompt_fields(record))
    responses = [fields.response_field] if fields.response_field else _filled_first(record, RESPONSES)
    answered = first_of(record, ["chosen"] if is_side else responses)
    if asked is None:
        raise Unreadable("unknown_format")
    if answered and isinstance(record[answered], dict):
        asks_for_json = any("json" in str(record.get(name)).lower() for name in (asked, *_SYSTEMS))
        record = record | _unwrapped(answered, lowered(record[answered]), asks_for_json)
    prompt, response = structured(record[asked]) if asked in TURNS else record[asked], record.get(answered or "")
    if turns := _turns(prompt, is_expected=asked in TURNS):
        kind, messages = "sharegpt" if "from" in lowered(turns[0]) else "messages", _messages(_marked(turns, record))
    elif turns := read_transcript(prompt, is_whole=answered in (None, asked)) or _steerlm_turns(prompt):
        kind, messages = "transcript", turns
    elif isinstance(prompt, list) and asked in TURNS and all(isinstance(one, dict) for one in prompt):
        exchanges = (_conversation(lowered(one), ConversationFields()) for one in prompt)  # as MOSS and XTuner have
        kind, messages = "exchanges", [message for one in exchanges for message in one["messages"]]
    elif isinstance(prompt, list) and asked in TURNS:  # bare texts: the two sides in turn, or MT-Bench's questions
        roles = ("user", "user") if asked == "turns" else ("user", "assistant")
        kind, messages = "turns", [_said(roles[place % 2], text) for place, text in enumerate(prompt)]
    else:
        given = [name for name in _CONTEXTS if name in record and name not in (asked, answered)]
        parts = [as_text(prompt)]
        for text in (as_text(record[name]) for name in given):
            is_quoted = len(text) > _LONG and text.strip() in parts[0]
            parts += [] if is_quoted or _NO_INPUT.fullmatch(text) else [text]
        question = as_text(record.get("question")) if asked == "instruction" and answered != "question" else ""
        if question not in "".join(parts):  # the instruction says only how to answer it
            parts.append(question)
        kind = "alpaca" if given or asked == "instruction" else "pairs"
        prompt = "\n\n".join(part.strip("\n") for part in parts if part.strip())
        prompt, response = with_choices(record, prompt, response)
        messages = [*_history(record), _said("user", prompt)]

    if is_side and asked != answered and messages[-1:] and messages[-1]["role"] == "assistant":
        messages.pop()  # a copy of one side
    if answered not in (None, asked) and messages[-1:] and messages[-1]["role"] != "assistant":
        if isinstance(response, list) and response and isinstance(response[0], str):  # alternatives
            response = response[0]
        later = _messages(_turns(response)) or read_transcript(response if is_side else "", is_whole=True)
        later = later or [_said("assistant", response)]
        # A preference record's `chosen` may repeat the prompt.
        system_turns = [turn for turn in messages[:1] if (turn["role"], later[0]["role"]) == ("system", "user")]
        messages = system_turns + later if later[0]["role"] in ("system", "user") else messages + later
    rest = {name: value for name, value in record.items() if name not in (asked, answered)}
    last = messages[-1] if messages and messages[-1]["role"] == "assistant" else {}
    if (thought := _thought(rest)) not in last.get("content", ""):
        last.setdefault("reasoning_content", thought)
    if _is_zero(rest.get("output_loss")):  # XTuner's mark on a pair
        last["weight"] = 0
    system = as_text(record.get(first_of(record, _SYSTEMS) or ""))
    if system.strip() and messages[:1] and messages[0]["role"] != "system":
        messages.insert(0, _said("system", system))
    about = _about(rest, fields) | {"label": _label(rest, last, answered, fields)}
    return {"format": "preferences" if is_side else kind, "messages": messages, "tools": _tools(record), **about}


def _unwrapped(name: str, answer: dict[str, Any], asks_for_json: bool) -> dict[str, Any]:
    """The fields that replace an answer which is saved as an object. Any other object is the answer, in JSON."""
    match answer:
        case {"choices": [{"message": dict(turn)} as choice, *_]}:  # an API's whole reply
            about = lowered({"finish_reason": choice.get("finish_reason"), "model": answer.get("model")})
            return about | {name: {"role": "assistant"} | turn}
        case {"text": texts, "answer_start": _}:  # SQuAD
            return {name: texts}
    said = [key for key in answer if key not in THOUGHT_COLUMNS]
    if len(said) == 1 and said[0] in (*_CONTENTS, *RESPONSES) and not asks_for_json:
        return {name: {"role": "assistant", "content": answer[said[0]], "reasoning_content": _thought(answer)}}
    return {}


def _thought(record: Mapping[str, Any]) -> str:
    """It may be a list of steps."""
    for name in THOUGHT_COLUMNS:
        found = record.get(name)
        is_text = isinstance(found, str) or (isinstance(found, list) and all(isinstance(step, str) for step in found))
        if is_text and not _SETTING.fullmatch(thought := as_text(found).strip()):
            return thought
    return ""


def _marked(turns: list[Any], record: Mapping[str, Any]) -> list[Any]:
    """Loss marks may be a list beside the turns."""
    marks = structured(record.get(first_of(record, ("loss_mask", "loss_weights", "weights")) or ""))
    if not isinstance(marks, list) or len(marks) != len(turns):
        return turns
    return [one | {"loss": mark} if isinstance(one, dict) else one for one, mark in zip(turns, marks, strict=True)]


def _with_usual_names(record: dict[str, Any]) -> dict[str, Any]:
    """Layouts that are known by several fields together, since each name alone could mean anything."""
    if first_of(record, (*PROMPTS, *TURNS, "chosen")) is None:
        texts = structured(record.get("data"))
        if isinstance(texts, list) and len(texts) > 1 and all(isinstance(text, str) for text in texts):  # UltraChat
            return record | {"dialogue": texts}
        return record | {"chosen": record["text"]} if read_transcript(record.get("text"), is_whole=True) else record
    if first_of(record, RESPONSES):
        return record
    if "tools" in record and isinstance(calls := structured(record.get("answers")), list):  # xLAM
        return record | {"answer": [{"role": "assistant", "tool_calls": calls}]}
    if "content" in record and first_of(record, THOUGHTS):  # the two parts of a reasoning model's reply
        return record | {"answer": record["content"]}
    return record


def read_transcript(text: Any, is_whole: bool) -> list[Message]:
    """The turns of "Human: ... Assistant: ...". A prompt counts as one only if it stops where the answer begins."""
    if not isinstance(text, str) or not _SPEAKER.match(text):
        return []
    if text.rstrip().endswith("\nAssistant:") and "\n\nAssistant:" not in text:  # BELLE has no empty lines
        text = re.sub(r"\n(?=Human:|Assistant:)", "\n\n", text)
    parts = _SPEAKER.split(text)[1:]
    turns = [_said(_ROLES[name.lower()], said) for name, said in zip(parts[::2], parts[1::2], strict=True)]
    if is_whole:
        return turns if len(turns) > 1 else []
    return turns[:-1] if parts[-2] == "Assistant" and not parts[-1].strip() else []


def _steerlm_turns(text: Any) -> list[Message]:
    """HelpSteer2 writes the earlier turns into the prompt."""
    if not isinstance(text, str) or "<extra_id_1>Assistant\n" not in text:
        return []
    parts = ["User", *re.split(r"\n?<extra_id_1>(User|Assistant)\n", text)]
    return [_said(name.lower(), said) for name, said in zip(parts[::2], parts[1::2], strict=True)]


def _is_zero(mark: Any) -> bool:
    return _mark(mark) in ("0", "false")


def _is_masked(turn: Mapping[str, Any]) -> bool:
    return turn.get("masked") is True or any(_is_zero(turn[key]) for key in turn.keys() & _LOSS_MARKS)


def _label(record: Mapping[str, Any], answer: Message, answered: str | None, fields: ConversationFields) -> bool | None:
    """Whether the record calls its answer good. None if it does not say."""
    if fields.label_field:
        if (mark := _mark(record.get("kto_tag"))) not in (*_GOOD, *_BAD):
            raise Unreadable("unclear_label")
        return mark in _GOOD
    if record.keys() >= _HELPSTEER:
        lowest = min(_mark(record["helpfulness"]), _mark(record["correctness"]))
        return {"0": False, "1": False, "3": True, "4": True}.get(lowest)
    said = answer.get("content", "").strip()
    # Beside a word or two, a `label` of 0 is the number of that class, except in KTO's own layout.
    is_class = answered not in (None, "completion") and len(said.split()) <= 3 and len(said.encode()) <= 24
    marks = []
    for name in record.keys() & (*_VERDICTS, *_CHECKS):
        mark = _mark(record[name])
        is_number = name in ("correct", *_CHECKS) or (name == "label" and is_class)  # of a choice, grade or class
        if mark in (("true", "false") if is_number else (*_GOOD, *_BAD)):
            marks.append(mark in _GOOD)
    return all(marks) if marks else None


def _mark(value: Any) -> str:
    return str(value).strip().lower().removesuffix(".0")


def _prompt_fields(record: Mapping[str, Any]) -> list[str]:
    """A list of turns holds the whole conversation, so it comes before a `prompt` beside it."""
    turns = [name for name in TURNS if isinstance(found := structured(record.get(name)), list) and found]
    return [*turns, *_filled_first(record, PROMPTS), "chosen"]


def _filled_first(record: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """In tables that were merged, each row fills the columns of its own format."""
    return sorted(names, key=lambda name: record.get(name) == "")


def _turns(value: Any, is_expected: bool = False) -> list[Any]:
    """Empty for a prompt or an answer that only happens to be JSON with a key `role` or `from`."""
    found = structured(value)
    found = [found] if isinstance(found, dict) else found
    if not _is_dialogue(found):
        return []
    first = lowered(found[0])
    speaks = not first.keys().isdisjoint((*_CONTENTS, "tool_calls", "function_call"))
    return found if is_expected or (speaks and (_role(first) or isinstance(value, list))) else []


def _role(turn: Mapping[str, Any]) -> str | None:
    return _ROLES.get(str(turn.get("role", turn.get("from"))).strip().lower())


def _is_dialogue(value: Any) -> bool:
    def is_turn(turn: Any) -> bool:
        return isinstance(turn, dict) and not lowered(turn).keys().isdisjoint(("role", "from"))

    return isinstance(value, list) and any(map(is_turn, value[:1]))


def _said(role: str, content: Any) -> Message:
    return {"role": role, "content": as_text(content)}


def _history(record: Mapping[str, Any]) -> list[Message]:
    history = structured(record.get("history")) or []
    if _is_dialogue(history):
        return _messages(history)
    if not isinstance(history, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in history):
        raise Unreadable("invalid_turn")
    return [_said(role, text) for pair in history for role, text in zip(("user", "assistant"), pair, strict=True)]


def _messages(turns: list[Any]) -> list[Message]:
    messages: list[Message] = []
    for written in turns:
        if not isinstance(written, dict):
            raise Unreadable("invalid_turn")
        turn = lowered(written)
        if not (role := _role(turn)):
            raise Unreadable("unknown_role")
        turn["reasoning_content"] = turn.get(first_of(turn, THOUGHTS) or "", "")
        content = turn.get(first_of(turn, _CONTENTS) or "")
        is_masked = role in ("assistant", "call") and _is_masked(turn)
        if is_masked and turn.get("weight") != 0:
            turn["weight"] = 0
        if role in ("user", "assistant") and isinstance(content, list):
            results, content = _take_blocks(turn, content)
            messages += results
            if results and not content:
                continue
        if role == "call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append(_said("assistant", ""))
            if isinstance(content, str) and (thought := re.match(r"\s*<think>(.*?)</think>", content, re.DOTALL)):
                messages[-1]["reasoning_content"], content = thought[1].strip(), content[thought.end() :]
            messages[-1].setdefault("tool_calls", []).extend(_calls(content))
            messages[-1] |= {"weight": 0} if is_masked else {}
            continue
        message = _said(role, json.dumps(content, ensure_ascii=False) if _is_result(role, content) else content)
        if calls := turn.get("tool_calls") or turn.get("function_call"):
            message["tool_calls"] = _calls(calls)
        if role != "system" or message["content"].strip():
            messages.append(message | {key: turn[key] for key in _KEPT_KEYS if turn.get(key, "") != ""})
    return messages


def _take_blocks(turn: dict[str, Any], parts: list[Any]) -> tuple[list[Message], list[Any]]:
    """Moves reasoning and calls from a turn's parts to its keys. Returns the tools' results and the other parts."""
    results, others = [], []
    for part in parts:
        match part:
            case {"type": "thinking" | "reasoning"}:
                thought = as_text(part.get(first_of(part, ("thinking", "reasoning", *_CONTENTS)) or ""))
                turn["reasoning_content"] = f"{turn['reasoning_content']}\n\n{thought}".strip()
            case {"type": "tool_use"}:
                turn["tool_calls"] = [*turn.get("tool_calls", []), part | {"arguments": part.get("input")}]
            case {"type": "tool_call", "value": call}:
                turn["tool_calls"] = [*turn.get("tool_calls", []), structured(call)]
            case {"type": "tool_result"}:
                own = {"tool_call_id": part["tool_use_id"]} if "tool_use_id" in part else {}
                results.append(_said("tool", part.get("content")) | own)
            case {"type": "redacted_thinking"}:  # encrypted
                pass
            case _:
                others.append(part)
    return results, others


def _is_result(role: str, content: Any) -> bool:
    """A tool's list of values, as opposed to a list of parts of text."""
    is_list = role == "tool" and isinstance(content, list)
    return is_list and not (content and all(isinstance(part, dict) and "text" in part for part in content))


def _calls(written: Any) -> list[dict[str, Any]]:
    found, calls = structured(written), []
    for call in found if isinstance(found, list) else [found]:
        function = call.get("function") or call if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise Unreadable("invalid_tool_call")
        arguments = structured(function.get("arguments") or function.get("parameters")) or {}
        if not isinstance(arguments, dict):
            raise Unreadable("invalid_tool_call")
        own = {"id": call["id"]} if call.get("id") else {}
        calls.append(own | {"type": "function", "function": {"name": function["name"], "arguments": arguments}})
    return calls


def _tools(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    tools = structured(record.get("tools") or record.get("functions")) or []
    tools = [copy(structured(tool)) for tool in (tools if isinstance(tools, list) else [tools])]
    if not all(isinstance(tool, dict) for tool in tools):
        raise Unreadable("invalid_tools")
    for tool in tools:
        if "input_schema" in tool:  # Anthropic's name
            tool["parameters"] = tool.pop("input_schema")
    return [tool if "function" in tool else {"type": "function", "function": tool} for tool in tools]


def _about(record: Mapping[str, Any], fields: ConversationFields) -> dict[str, Any]:
    stated = {label: record.get(first_of(record, names) or "") for label, names in _ABOUT.items()}
    about: dict[str, Any] = {
        label: str(value).strip() for label, value in stated.items() if isinstance(value, str | int)
    }
    final = as_text(record.get(first_of(record, _FINAL_ANSWERS) or "")).strip()
    if 0 < len(final) <= _LONG and not first_of(record, _CHOICES):  # with choices, it may be an index
        about["final_answer"] = final
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        if math.isfinite(score := float(record[_score_field(record, fields)])):
            about["score"] = score
    return about


def _score_field(record: Mapping[str, Any], fields: ConversationFields) -> str:
    return (fields.score_field or ("helpfulness" if record.keys() >= _HELPSTEER else "")).strip().lower()


def with_choices(record: Mapping[str, Any], prompt: str, answer: Any) -> tuple[str, Any]:
    """The prompt with a line for each choice, and the answer with a choice's label for its number."""
    written = structured(record.get(first_of(record, _CHOICES) or ""))
    if isinstance(written, str) and written.strip():
        return prompt if written.strip() in prompt else f"{prompt}\n\n{written.strip()}", answer
    if not written and re.match(r"[A-J]+\b", str(answer)):  # a column for each, unless `a` and `b` are a sum's terms
        labels = takewhile(lambda label: label.lower() in record, ascii_uppercase)
        written = {label: record[label.lower()] for label in labels}
    choices = {label: choice for label, choice in _by_label(written).items() if as_text(choice).strip()}
    if len(choices) < 2:
        return prompt, answer
    texts = {label: as_text(choice).strip() for label, choice in choices.items()}
    if all(re.match(rf"(?i)\(?{re.escape(label)}[.):、．：]", text) for label, text in texts.items()):
        lines = list(texts.values())
    else:
        lines = [f"{label}. {text}" for label, text in texts.items()]
    if not all(line in prompt for line in lines):
        prompt += "\n\n" + "\n".join(lines)
    return prompt, _labelled(answer, choices)


def _by_label(written: Any) -> dict[str, Any]:
    match written:
        case {"label": list(labels), "text": list(texts)}:
            return dict(zip(map(str, labels), texts, strict=False))
        case dict() if all(len(label) == 1 for label in written):
            return written
        case list() if all(isinstance(one, dict) and {"label", "text"} <= one.keys() for one in written):
            return {str(one["label"]): one["text"] for one in written}
        case list() if not any(isinstance(one, dict) for one in written):
            labels = list(ascii_uppercase if len(written) <= len(ascii_uppercase) else map(str, range(len(written))))
            return dict(zip(labels, written, strict=False))
    return {}


def _labelled(answer: Any, choices: Mapping[str, Any]) -> Any:
    """Choices are counted from 0. A number may also be a choice itself."""
    if not re.fullmatch(r"\d{1,3}", str(answer)) or str(answer) in choices:
        return answer
    is_choice = answer in choices.values()
    if int(answer) >= len(choices):
        if not is_choice:
            raise Unreadable("answer_out_of_range")
        return answer
    label = list(choices)[int(answer)]
    if is_choice and choices[label] != answer:
        raise Unreadable("unclear_answer")
    return label
