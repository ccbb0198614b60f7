"""Reads seeds, redacts them, and keeps evaluation problems out of them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from corpusmill.config.instruct import ConversationFields
from corpusmill.config.redact import Redact
from corpusmill.config.sources import Extract, Layout
from corpusmill.config.synthesis import Synthesis
from corpusmill.contamination.items import Benchmark, read_items
from corpusmill.contamination.scan import StoredIndex, scan
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.dedup.content import content_hashes
from corpusmill.instruct.reading import check_source, read_records
from corpusmill.llm.synthesis.answers import known_answer
from corpusmill.llm.synthesis.outcomes import Outcome, draw
from corpusmill.prepare.privacy.redaction import redact
from corpusmill.sources.reading import gather, read_permitted
from corpusmill.sources.record import Reading

_HELD_OUT = re.compile(r"(?i)(?<![a-z])(?:test|math[-_]?500)(?![a-z\d])")
_HAS_FINAL_ANSWER = re.compile(r"\\boxed\{|(?m:^#### ?[-$]?\d[\d,./]*\s*\Z)|\A\s*-?\d[\d,./]*\s*\Z")
_EXCERPT = 2000  # characters of a document
_MARGIN = 4000  # more that are redacted, so that no value is cut in two


class Seed(NamedTuple):
    text: str
    answer: str = ""  # of a problem
    is_topic: bool = False
    earlier: tuple[tuple[str, str], ...] = ()  # the role and content of each turn before a prompt


@dataclass(frozen=True)
class Guard:
    """The evaluation items and the takedown list that seeds are checked against."""

    benchmarks: Sequence[Benchmark]
    index: StoredIndex
    redaction: Redact
    takedowns: tuple[HashedFile, ...] = ()


def choose_seeds(
    job: Synthesis, files: Sequence[HashedFile], extract: Extract, guard: Guard, key: str
) -> tuple[list[Seed], list[Outcome]]:
    """The seeds to use, in an order that is independent of the files' order, and those that may not be used."""
    if job.kind in ("maths", "answer"):
        names = [str(job.seeds).rstrip("/*").rpartition("/")[2], *(file.name for file in files)]
        if held_out := next(filter(_HELD_OUT.search, names), None):
            raise BuildError(
                f"{key}.seeds: {held_out} is named as a test split, and evaluation problems are never used as seeds. "
                "Name the training split alone."
            )
    is_text = job.kind == "textbook" or (job.kind == "answer" and (job.text_field or job.separator))
    read = list(_documents(job, files, extract, guard) if is_text else _tasks(job, files, f"{key}.seeds"))
    refused = [one for one in read if isinstance(one, Outcome)]
    seeds = sorted({one for one in read if isinstance(one, Seed)}, key=lambda seed: (draw(job.seed, *seed[:3]), seed))
    texts, _ = redact(pl.Series([seed.text for seed in seeds], dtype=pl.String), guard.redaction)
    texts = texts.str.head(_EXCERPT) if job.kind == "textbook" else texts
    turns, _ = redact(pl.Series([said for seed in seeds for _, said in seed.earlier], dtype=pl.String), guard.redaction)
    owners = [*range(len(seeds)), *(row for row, seed in enumerate(seeds) for _ in seed.earlier)]
    found = {owners[row] for row in _in_benchmarks(pl.concat([texts, turns]), guard)}
    refused += [Outcome("", reason="evaluation_seed")] * len(found)
    redacted = iter(turns)
    seeds = [
        seed._replace(text=text, earlier=tuple((role, next(redacted)) for role, _ in seed.earlier))
        for seed, text in zip(seeds, texts, strict=True)
    ]
    clean = [seed for row, seed in enumerate(seeds) if row not in found]
    if not clean:
        reasons = ", ".join(sorted({str(one.reason) for one in refused})) or "there are none"
        raise BuildError(f"{key}.seeds: no seed can be used ({reasons}).")
    return (clean if job.kind == "self_instruct" else clean[: job.count]), refused


def _documents(job: Synthesis, files: Sequence[HashedFile], extract: Extract, guard: Guard) -> Iterator[Seed | Outcome]:
    yield from (Seed(topic, is_topic=True) for topic in job.topics)
    reading = Reading(Layout(text_field=job.text_field, separator=job.separator), extract, takedowns=guard.takedowns)
    longest = _EXCERPT + _MARGIN if job.kind == "textbook" else None
    for file in gather(files, reading):
        for record in read_permitted(file, reading):
            text = record.text.strip()[:longest].encode(errors="replace").decode()
            if record.error or not text:
                yield Outcome(f"{file.name}:{record.position}", reason=record.error or "no_text")
            else:
                yield Seed(text, is_topic=len(text.encode()) < 200 and "\n" not in text)


def _tasks(job: Synthesis, files: Sequence[HashedFile], key: str) -> Iterator[Seed | Outcome]:
    fields = ConversationFields()
    try:
        check_source(key, files, fields, answered=job.kind == "maths")
    except BuildError as error:
        if job.kind != "answer":
            raise
        fault = str(error).partition(" Name its `prompt_field`")[0]  # a key of instruction sets
        raise BuildError(
            f'{fault} For plain prompts, set `text_field`, or `separator: "\\n"` for one to a line.'
        ) from None
    for record in read_records(files, fields):
        conversation = json.loads(record.text.encode(errors="replace") or '{"messages": []}')
        if conversation.get("rejected"):  # the other side of its pair has the same prompt
            continue
        said = {turn["role"]: turn["content"].strip() for turn in reversed(conversation["messages"])}
        place = f"{record.file}:{record.position}"
        if not said.get("user"):
            yield Outcome(place, reason=record.error or "no_text")
        elif job.kind == "answer":
            yield _last_prompt(conversation, place)
        elif job.kind == "self_instruct":  # without the input of its instance
            has_input = conversation["format"] in ("alpaca", "self_instruct")
            yield Seed(" ".join((said["user"].partition("\n\n")[0] if has_input else said["user"]).split()))
        elif answer := _known(conversation, said.get("assistant", "")):
            yield Seed(said["user"], answer)
        else:
            yield Outcome(place, reason="no_known_answer")


def _known(conversation: dict[str, Any], solution: str) -> str | None:
    is_wrong = conversation.get("label") is False
    return known_answer(conversation.get("final_answer") or ("" if is_wrong else solution))


def _last_prompt(conversation: dict[str, Any], place: str) -> Seed | Outcome:
    """The last user's turn that follows no unanswered one, with the turns before it.

    Only a number or formula is an answer to check against.
    """
    turns = conversation["messages"]
    if conversation["tools"] or any(turn["role"] == "tool" or "tool_calls" in turn for turn in turns):
        return Outcome(place, reason="needs_tools")
    asked = [index for index, turn in enumerate(turns) if turn["role"] == "user"]
    last = next((index for index in asked if index + 1 in asked), asked[-1])
    if not (text := turns[last]["content"].strip()):
        return Outcome(place, reason="no_text")
    given = turns[-1]["content"] if last == len(turns) - 2 and turns[-1]["role"] == "assistant" else ""
    answer = _known(conversation, given if _HAS_FINAL_ANSWER.search(given) else "")
    return Seed(text, answer or "", earlier=tuple((turn["role"], turn["content"]) for turn in turns[:last]))


def _in_benchmarks(texts: pl.Series, guard: Guard) -> set[int]:
    """By shared runs of words, or whole: a question can be too short to have such a run."""
    if not guard.benchmarks or texts.is_empty():
        return set()
    questions = [" ".join(item.questions) for one in guard.benchmarks for item in read_items(one)[0]]
    known = content_hashes(redact(pl.Series(questions), guard.redaction)[0])
    return {
        *content_hashes(texts).is_in(known.implode()).arg_true(),
        *scan(texts.to_frame("text"), guard.index)["document"],
    }
