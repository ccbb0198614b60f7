"""What can be wrong with a conversation, and the verdicts that follow. Every check runs, even if it is off."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from corpusmill.config.instruct import InstructionSet
from corpusmill.instruct.formats import Conversation, Message
from corpusmill.instruct.reasoning import is_unclosed
from corpusmill.instruct.tools import call_faults
from corpusmill.instruct.wording import (
    asks_for_material,
    changes_language,
    claims_identity,
    denies_ability,
    invents_article,
    is_about_harm,
    lacks_input,
    lacks_material,
    simplified,
)

# System, user, assistant, an assistant's call, and a tool's result.
_ORDER = re.compile(r"s?(?:u(?:ct+)*[ac])+")
_REFUSAL = re.compile(
    r"(?i)\W*(?:(?:I['’]?m (?:\w+ )?(?:sorry|afraid)|I am (?:\w+ )?sorry|I apologi[sz]e|sorry|unfortunately)"
    r"(?:[^.!?\n]{0,40}?,)?[.!]? (?:but )?)?(?:as an? (?:AI|artificial|(?:large )?language model)[^.,\n]{0,40},? )?"
    r"(?:I (?:can ?not|can['’]t|won['’]t|will not|must decline to)|I(?: am|['’]m) (?:unable|not able) to)"
    r" (?:\w+ly )?(?:help(?! but| \w+ing)|assist|provide|fulfil+|comply|answer|do (?:that|this)|generate|create|"
    r"write|give|perform|complete|engage|support|share|access|browse|offer|discuss|participate|continue|process)\b"
    r"|\W*(?:(?:I['’]m )?sorry,? (?:but )?)?that(?: is|['’]s) not something I can (?:help|assist|do)"
    r"|\W*(?:(?:很|非常|十分)?(?:抱歉|对不起|不好意思)[，,。！]?(?:但是?)?)?(?:作为[^，。\n]{0,8}(?:AI|人工智能|语言模型)[^，。\n]{0,8}，)?"
    r"(?:这个(?:问题|请求)，?)?我(?:目前|暂时)?(?:无法|不能|没有办法|没法)(?:为[你您]|给[你您]|直接)?(?:提供|回答|帮|协助|满足|完成|生成|执行|访问|查看|参与|讨论|创建)"
)
_TEMPLATE_MARK = re.compile(r"<[|｜][\w▁]{2,30}[|｜]>|\[/?INST\]|<</?SYS>>|<(?:start|end)_of_turn>|</s>\s*\Z")
_RUNS_ON = re.compile(r"\n(?:### (?:Human|User|Instruction)|Human|USER):")
_GARBLED = re.compile("[\x00-\x08\x0e-\x1b\ufffd]|â€[™œ\x9d]")
_LETTER = re.compile(r"[^\W\d_]")
_FENCE = re.compile(r"^[ \t>]*(?:(?:[-*]|\d+\.) )?```(?![^\n]*```)|(?<=[^\s`])[ \t]*```\w*[ \t]*$", re.MULTILINE)
_DANGLING = re.compile(
    r"(?:[,，、(（:：]|(?<![\w'’-])(?:the|an|and|or|of|because|which|their|its|such as|a(?<=[a-z] a)))\Z"
    r"|\bbut (?:they|we|he|she)\Z"
)
_OPEN_ITEM = re.compile(r"\d{1,2}[.、] ?[^:：(（]{1,20}(?:[:：]|[(（][^)）]{0,20})")  # a heading or an open bracket
_OPEN_NUMBER = re.compile(r"[在于从到至了的] ?\d+\Z")
_LIST_ITEM = re.compile(r"\s*(?:[-*•|#>]|\w{1,3}[.)、）]|\S[^:：\n]{0,30}[:：])")
_SENTENCE_END = re.compile(r"[a-z)\"”][.!?] +[A-Z]|[。！？]")
_HAN = re.compile("[\u3001-\u30ff\u4e00-\u9fff\uff01-\uff1f]")
_TAG_OR_CREDIT = re.compile(r"[#@/]\S*\Z|(?:^|[.!?。\"”] ?)[—–~-](?:[A-Z][a-z]{,2}\.|[^.]){1,40}\Z")
_STOPS = tuple(".!?。！？")
_OPTIONAL: tuple[str, ...] = ("labelled_bad", "cut_off", "refusal", "broken_format", "missing_input", "model_identity")
_OPTIONAL += ("wrong_language", "redacted_answer", "undeclared_tool", "invalid_arguments")
_USUAL = 0.2  # a source with this share of answers in another language is meant so, as one of translations is
_LOOP = 8  # times that one line is said


def find_faults(conversation: Conversation, placeholder: re.Pattern[str], is_redacted: bool) -> list[str]:
    found = list(dict.fromkeys(_faults(conversation)))
    return [*found, "redacted_answer"] if _lost_its_value(conversation["messages"], placeholder, is_redacted) else found


def _lost_its_value(messages: list[Message], placeholder: re.Pattern[str], is_redacted: bool) -> bool:
    """Whether an answer is a placeholder, or gives one that it does not repeat from another turn."""
    for turn in messages:
        if _is_target(turn) and (found := placeholder.findall(turn["content"])):
            if not re.search(r"\w", placeholder.sub("", turn["content"])):
                return True
            if is_redacted:
                given = "".join(other["content"] for other in messages if other["role"] != "assistant")
                if not all(one in given for one in found):
                    return True
    return False


def _is_target(turn: Message) -> bool:
    """A turn of weight 0 is there to show a bad answer, and is not trained on."""
    return turn["role"] == "assistant" and turn.get("weight") != 0 and "tool_calls" not in turn


def _faults(conversation: Conversation) -> Iterator[str]:
    if conversation.get("rejected"):
        yield "rejected_answer"
    messages = conversation["messages"]
    answers = [turn for turn in messages if turn["role"] == "assistant"]
    order = "".join(map(_letter, messages))
    if not _ORDER.fullmatch(order):
        yield "no_answer" if not answers or _ORDER.fullmatch(order + "a") else "role_order"
    elif all(turn.get("weight") == 0 for turn in answers):
        yield "no_answer"
    for turn in messages:
        if not turn["content"] and turn["role"] != "tool" and "tool_calls" not in turn:
            yield "empty_answer" if turn["role"] == "assistant" else "empty_prompt"
    if conversation["label"] is False and not conversation.get("rejected"):
        yield "labelled_bad"
    said = [turn["content"] for turn in answers if _is_target(turn)]
    if any(map(is_unclosed, said)):
        yield "unclosed_thought"
    if conversation.get("finish") in ("length", "max_tokens") or any(map(is_cut_off, said)):
        yield "cut_off"
    if not conversation["tools"]:
        # Earlier in a conversation, asking for what is missing is a step towards the answer.
        if said and _is_target(messages[-1]) and lacks_input(said[-1]):
            yield "missing_input"
        if order == "ua":
            prompt, answer = (turn["content"] for turn in messages)
            if lacks_material(prompt) or invents_article(prompt, answer) or asks_for_material(prompt, answer):
                yield "missing_input"
            if changes_language(prompt, answer):
                yield "wrong_language"
        for request, turn in pairwise(messages):
            answer = turn["content"]
            if _is_target(turn) and is_refusal(answer) and not is_about_harm(request["content"], answer):
                yield "refusal"
    if any(claims_identity(answer, messages[0]["content"] if order[0] == "s" else "") for answer in said):
        yield "model_identity"
    yield from call_faults(conversation)
    if any(map(is_broken, said)):
        yield "broken_format"
    if conversation["tools"] or any(turn["role"] == "tool" or "tool_calls" in turn for turn in messages):
        yield "not_alpaca"
    if any(turn["content"] and "tool_calls" in turn for turn in messages):
        yield "not_sharegpt"
    if any(turn.get("weight") == 0 for turn in answers):
        yield from ("not_alpaca", "not_sharegpt")


def _letter(turn: Message) -> str:
    is_call = turn["role"] == "assistant" and ("tool_calls" in turn or "<tool_call>" in turn["content"])
    return "c" if is_call else turn["role"][0]


def is_refusal(answer: str) -> bool:
    return bool(_REFUSAL.match(simplified(answer[:60]) + answer[60:300])) or denies_ability(answer)


def is_broken(answer: str) -> bool:
    if _TEMPLATE_MARK.search(answer) or _RUNS_ON.search(answer) or _GARBLED.search(answer):
        return True
    if answer.count("```") % 2 and _FENCE.search(answer):
        return True
    parts = [part for part in re.split(r"[\n.。]", answer) if len(part) >= 8 and _LETTER.search(part)]
    if len(parts) < _LOOP:
        return False
    [(_, times)] = Counter(map(str.strip, parts)).most_common(1)
    return times >= _LOOP and 2 * times > len(parts)


def is_cut_off(answer: str) -> bool:
    """A title, list or poem need not end with a full stop. An answer whose earlier sentences have them should."""
    *earlier, last = [line for line in answer[-2000:].splitlines() if line.strip()] or [""]
    if earlier and re.fullmatch(r"\s*\d{1,2}[.、)]", last) and re.search(r"(?m)^\s*1[.、)]", answer):
        return True
    if earlier and answer.rstrip()[:-1].count("\n") > 1 and _OPEN_ITEM.fullmatch(last):
        return True
    if last.startswith(("    ", "\t")) or word_count(last) < 4:  # code, or a closing such as "Yours sincerely,"
        return False
    if _DANGLING.search(last[-20:]):
        return True
    if not (last[-1].isalpha() or _OPEN_NUMBER.search(last[-8:])) or _TAG_OR_CREDIT.search(last[-100:]):
        return False
    sentences = _SENTENCE_END.split(last)
    if len(sentences) > 1 and word_count(last) >= 12:
        return len(sentences) > 2 or word_count(sentences[-1]) >= 3
    if not earlier:
        return word_count(last) >= 40
    is_prose = earlier[-1].endswith(_STOPS) and word_count(earlier[-1]) >= 10
    is_alike = bool(_LIST_ITEM.match(last)) <= bool(_LIST_ITEM.match(earlier[-1]))
    return is_prose and is_alike and word_count(last) >= 6


def word_count(text: str) -> int:
    """Two Chinese characters make a word."""
    spaced, characters = _HAN.subn(" ", text)
    return len(spaced.split()) + (characters + 1) // 2


def failures(documents: pl.DataFrame, settings: InstructionSet) -> pl.DataFrame:
    """Drops for `add_verdicts`, in order of precedence. `documents` has `row`, `source`, TRAITS and CHAT_COUNTS."""
    checks = settings.checks
    off = [name for name in _OPTIONAL if not getattr(checks, name)]
    off += [f"not_{name}" for name in ("alpaca", "sharegpt") if name != settings.export.format]
    is_meant = pl.col("faults").list.contains("wrong_language").mean().over("source") >= _USUAL
    found = documents.select("row", reason="faults", is_meant=is_meant).explode("reason")
    is_excused = pl.col("is_meant") & (pl.col("reason") == "wrong_language")
    found = found.filter(~pl.col("reason").is_in(off), ~is_excused).drop("is_meant")

    def above(column: str, limit: int | None) -> pl.DataFrame:
        over = documents.filter(pl.col(column) > pl.lit(limit, pl.Int64))
        return over.select("row", reason=pl.lit(f"max_{column}"), value=column, limit=pl.lit(limit, pl.Float64))

    template = documents.select("row", reason="fault").drop_nulls()
    parts = [found, above("turns", checks.max_turns), template, above("tokens", checks.max_tokens)]
    return pl.concat(parts, how="diagonal_relaxed")
