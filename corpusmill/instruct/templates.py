"""Tokens under a chat template, as `transformers` makes them, and which of them are the assistant's.

A template that marks the assistant's text with `{% generation %}` is trusted. In any other, a turn starts
where the template would have the model begin, and ends with the token that closes it.

Some templates rewrite an answer once others follow it, and take out its reasoning or its stop token. Such an answer is
trained in a sequence of its own, which ends with it.
"""

import datetime
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from os.path import commonprefix
from pathlib import Path
from typing import Any, NoReturn, TypedDict

import numpy as np
import polars as pl
from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.instruct.formats import Conversation, Message
from corpusmill.instruct.reasoning import with_inline_reasoning
from corpusmill.instruct.turns import as_json, from_frame
from corpusmill.prepare.tokens.huggingface import HuggingFaceTokenizer

_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # noncharacters, which Unicode keeps for such uses
_MAX_TURNS = 1000  # each is rendered with all that precede it
_MAX_RENDERED = 500_000_000  # characters, as a conversation's times its turns
_NOTHING = "(?!)"  # a pattern that never matches
_TOOL_TEMPLATE = "additional_chat_templates/tool_use.jinja"

Span = tuple[int, int]


class Sequence(TypedDict):
    input_ids: list[int]
    trained: np.ndarray[Any, Any]


@dataclass(frozen=True)
class ChatChoice:
    """A tokenizer and template as they are sent to workers."""

    key: str
    files: tuple[HashedFile, ...]
    template: tuple[HashedFile, ...]
    date: datetime.date


class Unfit(Exception):
    """The template cannot render a conversation. The argument is the reason in the verdict."""


class _Generation(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_marked"), [], [], body).set_lineno(line)

    def _marked(self, caller: Callable[[], str]) -> str:
        return f"{_OPEN}{caller()}{_CLOSE}"


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _load_tokenizer(path: Path, settings: dict[str, Any]) -> HuggingFaceTokenizer:
    described = json.loads(path.read_bytes())
    # `transformers` 5 builds this class anew without the file's step for digits (SmolLM2 has one), and a tuned model is
    # saved and served with what it built.
    if settings.get("tokenizer_class") == "GPT2Tokenizer":
        steps = (described["pre_tokenizer"] or {}).get("pretokenizers", [])
        steps[:] = [step for step in steps if step["type"] != "Digits"]
    return HuggingFaceTokenizer(Tokenizer.from_str(json.dumps(described)), special_as_text=False)


class ChatFormat:
    def __init__(self, choice: ChatChoice) -> None:
        paths = {file.name: file.path for file in choice.files}
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        environment.filters["tojson"] = _to_json
        environment.globals |= {"raise_exception": _refuse, "strftime_now": choice.date.strftime}
        try:
            settings: dict[str, Any] = {}
            for name in paths.keys() & {"tokenizer_config.json"} or paths.keys() & {"special_tokens_map.json"}:
                settings = json.loads(paths[name].read_bytes())
            self._tokenizer = _load_tokenizer(paths.get("tokenizer.json", choice.files[0].path), settings)
            own = choice.template[0].path if choice.template else paths.get("chat_template.jinja")
            written = own.read_text("utf-8-sig") if own else settings.get("chat_template") or []
            named = {"default": written} if isinstance(written, str) else {t["name"]: t["template"] for t in written}
            if _TOOL_TEMPLATE in paths and not choice.template:
                named["tool_use"] = paths[_TOOL_TEMPLATE].read_text("utf-8-sig")
            self._templates = {name: environment.from_string(text) for name, text in named.items()}
        except Exception as error:  # `tokenizers` raises the base class
            raise BuildError(f"{choice.key}: the tokenizer or its chat template cannot be loaded: {error}") from None
        if "default" not in named:
            raise BuildError(f"{choice.key}.tokenizer has no chat template. Name a file with one as `template`.")

        tokens = {name: value for name, value in settings.items() if name.endswith("_token")}
        tokens = {name: value.get("content") if isinstance(value, dict) else value for name, value in tokens.items()}
        self._variables = {name: value for name, value in tokens.items() if isinstance(value, str)}
        special = self._tokenizer.special_tokens()
        self._special = re.compile("|".join(map(re.escape, sorted(special, key=len, reverse=True))) or _NOTHING)
        exchange = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": _OPEN}]
        try:
            probe = self._render(exchange * 2, [])
        except Unfit as fault:
            raise BuildError(f"{choice.key}: the chat template fails on a plain exchange: {fault.__cause__}") from None
        # The last answer may be closed by another token than the earlier ones.
        closings = (self._special.search(rest.partition("Hi")[0]) for rest in probe.split(_OPEN)[1:])
        self._closing = re.compile("|".join(re.escape(found[0]) for found in closings if found) or _NOTHING)
        # GLM has no end token: the model stops by writing the token that opens the next turn.
        after_first, after_last = (self._special.search(rest.partition("Hi")[0]) for rest in probe.split(_OPEN)[-2:])
        self._answer_stop = after_first[0] if after_first and not after_last and _CLOSE not in probe else ""
        self._call_stop = self._answer_stop
        self._arguments_as_text = self._null_content = False
        self.shows_reasoning = False  # from a turn's `reasoning_content`
        self._repeats_calls, self._header, self._not_a_stop = True, "", ""
        with suppress(Unfit):
            asked, prompt = (_unmarked(self._render(exchange[:1], [], prompting)) for prompting in (False, True))
            self._header = prompt.removeprefix(asked) if prompt.startswith(asked) else ""
            # gpt-oss closes earlier answers with the token that closes reasoning, at which the model must go on.
            thinks = _with_both_names(exchange[1] | {"reasoning_content": "Hmm"})
            _, thought, rest = self._render([exchange[0], thinks], []).partition("Hmm")
            self.shows_reasoning, found = bool(thought), self._closing.match(rest)
            if found and after_last and found[0] != after_last[0]:
                self._not_a_stop = found[0]
        with suppress(Unfit):  # many templates know no tools
            self._probe_calls()

    def _probe_calls(self) -> None:
        call = {"id": "123456789", "type": "function", "function": {"name": "dial", "arguments": {"number": 7}}}
        turns: list[Message] = [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "content": "Busy", "tool_call_id": call["id"]},
            {"role": "assistant", "content": "Done"},
        ]
        # DeepSeek's join the arguments to other text, and some show calls only where `content` is null.
        for self._null_content, self._arguments_as_text in product((False, True), repeat=2):
            with suppress(Unfit):
                if "dial" in (called := self._render(turns[:2], []).rstrip()):
                    break
        else:
            self._arguments_as_text = self._null_content = False
            return
        if _CLOSE in called:
            return
        if self._answer_stop:
            following = self._special.search(self._render(turns[:3], []), len(called))
            stop = self._call_stop = following[0] if following else self._answer_stop
        else:  # gpt-oss ends a call with a token of its own
            stop = next((token for token in self._special.findall(called)[-1:] if called.endswith(token)), "")
        if stop:
            self._closing = re.compile(f"{self._closing.pattern}|{re.escape(stop)}")
        # DeepSeek-V3's writes the opening tokens only for the first turn that has calls.
        text = self._render(turns * 3, [])
        first, second = (re.sub(r"\d", "", text[slice(*self._span(turns * 3, place, [], text))]) for place in (1, 5))
        self._repeats_calls = first == second

    def encode(self, conversation: Conversation) -> list[Sequence]:
        """The whole conversation, and then any sequence that ends with an earlier answer."""
        messages, tools = list(map(_with_both_names, conversation["messages"])), conversation["tools"]
        written = as_json([messages, tools])
        # Text that spells out a special token would become that token, and could end a turn or start another's.
        if self._special.search(written) or _OPEN in written or _CLOSE in written:
            raise Unfit("special_token")
        if len(messages) > _MAX_TURNS or len(messages) * len(written) > _MAX_RENDERED:
            raise Unfit("too_large")
        if not messages:
            raise Unfit("template_refuses")
        if not self._repeats_calls and sum("tool_calls" in turn for turn in messages) > 1:
            raise Unfit("template_unclear")
        wanted = [place for place in _answers(messages) if messages[place].get("weight") != 0]
        text, spans = self._spans(messages, tools, _answers(messages))
        _check_shown(messages, text, list(spans.values()))
        sequences = []
        while wanted:
            shown = {place: spans[place] for place in wanted if place in spans}
            shown = {
                place: span for place, span in shown.items() if self._is_whole(messages[place], text[slice(*span)])
            }
            if shown:
                sequences.append(self._sequence(text, list(shown.values())))
            if wanted := [place for place in wanted if place not in shown]:
                if wanted[-1] == len(messages) - 1:
                    raise Unfit("template_omits_reasoning" if _thought(messages[-1]) else "template_unclear")
                messages = messages[: wanted[-1] + 1]
                asked = max((place for place, turn in enumerate(messages) if turn["role"] == "user"), default=0)
                text, spans = self._spans(messages, tools, [place for place in wanted if place >= asked])
        if not sequences:
            raise Unfit("template_unclear")
        return sequences

    def _is_whole(self, answer: Message, shown: str) -> bool:
        return _thought(answer) in shown and not (self._not_a_stop and shown.endswith(self._not_a_stop))

    def _spans(self, messages: list[Message], tools: list[Any], places: list[int]) -> tuple[str, dict[int, Span]]:
        """The text, and where the answers at `places` lie in it."""
        marked = self._render(messages, tools)
        if (thought := _thought(messages[-1])) not in marked:
            messages = list(map(with_inline_reasoning, messages))
            if thought not in (marked := self._render(messages, tools)):
                raise Unfit("template_omits_reasoning")
        text = _unmarked(marked) + (self._call_stop if "tool_calls" in messages[-1] else self._answer_stop)
        if _OPEN not in marked:
            return text, {place: self._span(messages, place, tools, text) for place in places}
        if len(spans := list(_marked_spans(marked))) != len(_answers(messages)):
            raise Unfit("template_unclear")
        return text, {place: self._trimmed(text, *span) for place, span in zip(_answers(messages), spans, strict=True)}

    def _trimmed(self, text: str, start: int, end: int) -> Span:
        """Marks may take in the turn's header and the line break after its stop token, which no model writes."""
        said = text[start:end].rstrip()
        is_closed = any(map(said.endswith, self._closing.findall(said)[-1:]))
        return start + len(self._header) * said.startswith(self._header), start + len(said) if is_closed else end

    def _sequence(self, text: str, spans: list[Span]) -> Sequence:
        ids = self._ids(text)
        trained = np.zeros(len(ids), np.bool_)
        for start, end in spans:
            trained[self._before(text[:start], ids) : self._before(text[:end], ids, partly=True)] = True
        if not trained.any():
            raise Unfit("template_unclear")
        return {"input_ids": ids.tolist(), "trained": trained}

    def _ids(self, text: str) -> np.ndarray[Any, Any]:
        return self._tokenizer.encode(text)

    def _before(self, prefix: str, ids: np.ndarray[Any, Any], partly: bool = False) -> int:
        """How many of `ids` lie within `prefix`, or `partly` so."""
        own = self._ids(prefix)
        shared = min(len(own), len(ids))
        differing = np.flatnonzero(own[:shared] != ids[:shared])
        first = count = int(differing[0]) if len(differing) else shared
        rest = self._text(own[first:])  # the end of a text can be cut into other tokens than the same in its middle
        while rest and count < len(ids) and rest.startswith(self._text(ids[first : count + 1])):
            count += 1
        return count + (partly and self._text(ids[first:count]) != rest)

    def _text(self, ids: np.ndarray[Any, Any]) -> str:
        return self._tokenizer.decode(ids.tolist())

    def _render(self, messages: list[Message], tools: list[Any], prompting: bool = False) -> str:
        template = self._templates.get("tool_use" if tools else "default", self._templates["default"])
        try:
            return template.render(
                messages=[self._with_calls(turn) if "tool_calls" in turn else turn for turn in messages],
                tools=tools or None,
                documents=None,
                add_generation_prompt=prompting,
                **self._variables,
            )
        except (TemplateError, TypeError, ValueError, LookupError, ArithmeticError, RecursionError) as error:
            raise Unfit("template_refuses") from error

    def _with_calls(self, turn: Message) -> Message:
        turn = _with_text_arguments(turn) if self._arguments_as_text else turn
        return turn | {"content": turn["content"] or None} if self._null_content else turn

    def _span(self, messages: list[Message], place: int, tools: list[Any], text: str) -> Span:
        """Some templates show a turn differently once others follow it, so each shortcut is checked against `text`."""
        prompt = self._render(messages[:place], tools, prompting=True)
        if text.startswith(prompt) and prompt != self._render(messages[:place], tools):
            start = len(prompt)
        else:
            start = self._content_start(messages, place, tools, text)
        through = self._render(messages[: place + 1], tools).rstrip()
        is_stable = text.startswith(through)
        end = len(through) if is_stable else self._content_start(messages, place + 1, tools, text)
        tail = messages[place]["content"].strip()[-30:]
        names = [call["function"]["name"] for call in messages[place].get("tool_calls", [])]
        said = start  # gpt-oss closes the reasoning with the same token as a turn
        for part in (_thought(messages[place]), tail, *names[:1]):
            if (found := text.find(part, said, end)) >= 0:
                said = found + len(part)
        if closing := self._closing.search(text, said, len(text) if self._answer_stop else end):
            end = closing.end()
        # Without its stop token an answer would teach the model to run on.
        if not (closing or (is_stable and self._closing.pattern == _NOTHING)) or tail not in text[start:end]:
            raise Unfit("template_unclear")
        return start, end

    def _content_start(self, messages: list[Message], place: int, tools: list[Any], text: str) -> int:
        blanked = [*messages[:place], {"role": messages[place]["role"], "content": _OPEN}, *messages[place + 1 :]]
        return len(commonprefix([self._render(blanked, tools).partition(_OPEN)[0], text]))  # noqa: RUF071


def _answers(messages: list[Message]) -> list[int]:
    return [place for place, turn in enumerate(messages) if turn["role"] == "assistant"]


def _thought(turn: Message) -> str:
    return str(turn.get("reasoning_content", "")).strip()


def _with_both_names(turn: Message) -> Message:
    """Templates differ in what they call a turn's reasoning, so `transformers` gives them both."""
    return {"thinking": turn["reasoning_content"]} | turn if "reasoning_content" in turn else turn


def _with_text_arguments(turn: Message) -> Message:
    calls = [
        call | {"function": call["function"] | {"arguments": as_json(call["function"]["arguments"])}}
        for call in turn["tool_calls"]
    ]
    return turn | {"tool_calls": calls}


def _unmarked(text: str) -> str:
    return text.replace(_OPEN, "").replace(_CLOSE, "")


def _marked_spans(marked: str) -> Iterator[Span]:
    """Marks that touch are one answer's, and empty ones are no answer."""
    marked = marked.replace(_CLOSE + _OPEN, "").replace(_OPEN + _CLOSE, "")
    for number, found in enumerate(re.finditer(f"{_OPEN}[^{_CLOSE}]*{_CLOSE}", marked)):
        yield found.start() - 2 * number, found.end() - 2 * number - 2


def _check_shown(messages: list[Message], text: str, spans: list[Span]) -> None:
    """Many templates silently omit tool calls or a role. The model would learn to answer with nothing."""
    said = "".join(text[start:end] for start, end in spans)
    names = Counter(call["function"]["name"] for turn in messages for call in turn.get("tool_calls", []))
    words = (word for turn in messages for word in re.findall(r"[^\W_]+", turn["content"][-200:])[-1:])
    if any(said.count(name) < times for name, times in names.items()) or not all(word in text for word in words):
        raise Unfit("template_omits")


load_format = cache(ChatFormat)


def tokenize_chats(conversations: pl.DataFrame, choice: ChatChoice) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Build the CHAT_TOKENS and CHAT_COUNTS tables."""
    import pyarrow as pa

    chat = load_format(choice)
    rows: list[tuple[Any, Any, list[Sequence], str | None]] = []
    for conversation in from_frame(conversations):
        try:
            whole, *earlier = chat.encode(conversation)
            rows.append((whole["input_ids"], whole["trained"], earlier, None))
        except Unfit as fault:
            rows.append(([], [], [], str(fault)))
    sequence = {"input_ids": pa.list_(pa.int32()), "trained": pa.list_(pa.bool_())}
    kinds = sequence | {"earlier": pa.list_(pa.struct(sequence)), "fault": pa.string()}
    found = pl.DataFrame(
        {name: pa.array([row[place] for row in rows], kind) for place, (name, kind) in enumerate(kinds.items())}
    )
    longest = pl.col("earlier").list.eval(pl.element().struct.field("input_ids").list.len()).list.max()
    tokens = pl.max_horizontal(pl.col("input_ids").list.len(), longest).cast(pl.Int64)
    return found.drop("fault"), found.select(tokens.alias("tokens"), "fault")
