"""Runs a prompt over documents, part by part: the user's own, or the ready one for labels or for rephrasing."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, product
from typing import Any, NamedTuple

from corpusmill.config.synthesis import Synthesis
from corpusmill.instruct.checks import word_count
from corpusmill.llm.asking import Request, Shape, Unusable, fields_of, object_of, thinking_of
from corpusmill.llm.client import Client
from corpusmill.llm.prompts.templates import Prompt
from corpusmill.llm.replies import Reply
from corpusmill.llm.synthesis.numbers import compare_numbers
from corpusmill.llm.synthesis.outcomes import Outcome, is_chinese, sound_text
from corpusmill.llm.synthesis.wrappers import unwrapped
from corpusmill.sources.passages import split_text

Document = dict[str, Any]

COLUMNS = frozenset({"id", "source", "text", "language", "url", "licence"})  # that every record or prompt needs
VARIABLES = frozenset({"part", "parts", "style", "rubric"})  # that are no column

_GRADE: Shape = {"reason": str, "score": range(6)}
_SHORTEST = 0.25  # of a rephrased text's words, as a share of the part's
# A reader of the new text has no document to refer to.
_OF_THE_PROMPT = ("the document", "this document", "document>", "文档", "文檔")
_ENDS = tuple(re.compile(f"(?s).*(?:{end})") for end in (r"\n", r"[.!?]\s|[。！？]", r"\s|[，；]"))


class _Asked(NamedTuple):
    document: Document
    part: int  # from 1
    text: str
    style: str
    sample: int


def generate(
    job: Synthesis, prompt: Prompt, documents: Callable[[], Iterable[Document]], client: Client
) -> Iterator[Outcome]:
    """`documents` is called several times, so that they need not be held in memory."""
    for asked, reply in client.ask_all(lambda: (pair for one in documents() for pair in _requests(job, prompt, one))):
        document = asked.document
        outcome = partial(Outcome, asked.text, document=document["id"])
        try:
            fields = _fields(job, asked, reply)
        except Unusable as fault:
            yield outcome(reply.text, str(fault))
            continue
        origin = {
            "id": "-".join(str(key) for key in (document["id"], asked.part, asked.style, asked.sample) if key),
            "document": document["id"],
            "part": asked.part,
            "url": document["url"],  # so that it falls on the same side of the validation split
            "license": document["licence"],
        }
        yield outcome(reply.text, record=fields | origin)


def _requests(job: Synthesis, prompt: Prompt, document: Document) -> Iterator[tuple[_Asked, Request]]:
    parts = parts_of(document["text"], job.part_bytes, job.max_parts)
    styles = dict.fromkeys(job.styles) if job.kind == "rephrase" else [""]
    shape = _GRADE if job.kind == "label" and not job.reply_schema else None
    for (number, text), style in product(enumerate(parts, 1), styles):
        values = document | {"text": text, "part": number, "parts": len(parts), "style": style, "rubric": job.rubric}
        said = prompt.render(values, document["language"] == "zh", f"document {document['id']}")
        request = Request(
            said, job.max_tokens, job.temperature, shape=shape, schema=job.reply_schema, document=document["id"]
        )
        for sample in range(job.samples):
            yield _Asked(document, number, text, style, sample), request._replace(seed=job.seed + sample)


def parts_of(text: str, limit: int, most: int | None) -> list[str]:
    """The first `most` parts. They end before a heading or paragraph where they can, but a single one is filled."""
    passages = [text] if most == 1 else map(bytes.decode, split_text(text.encode(), limit))
    return list(islice((part for passage in passages for part in _cut(passage, limit)), most))


def _cut(text: str, limit: int) -> Iterator[str]:
    """Parts of at most `limit` bytes. Each is cut in its second half: after a line, else a sentence, else a word."""
    start = 0
    while part := text[start : start + limit].encode()[:limit].decode(errors="ignore"):
        if start + len(part) < len(text):
            if len(rest := text[start : start + 2 * limit].encode()) < 1.25 * limit:  # leave no scrap for the last part
                part = rest[: limit * 3 // 4].decode(errors="ignore")
            ends = (found.end() for pattern in _ENDS if (found := pattern.match(part, len(part) // 2)))
            part = part[: next(ends, None)]
        start += len(part)
        if part.strip():
            yield part.strip("\n")


def _fields(job: Synthesis, asked: _Asked, reply: Reply) -> dict[str, Any]:
    if job.kind == "label":
        found = object_of(reply, job.reply_schema) if job.reply_schema else fields_of(reply, _GRADE)
        return found | {"text": asked.document["text"]}  # the classifier scores whole documents
    if job.kind == "rephrase":
        return {"text": _faithful(unwrapped(sound_text(reply)), asked.text, job.max_lost_numbers), "style": asked.style}
    if job.reply_schema:
        return object_of(reply, job.reply_schema)
    if not (text := unwrapped(sound_text(reply))):
        raise Unusable("empty")
    return {"text": text} | ({"reasoning_content": thought} if (thought := thinking_of(reply)) else {})


def _faithful(text: str, original: str, max_lost: float) -> str:
    if word_count(text) < _SHORTEST * word_count(original):
        raise Unusable("too_short")
    if is_chinese(original, 0.5) > is_chinese(text, 0.1) or is_chinese(text, 0.5) > is_chinese(original, 0.1):
        raise Unusable("wrong_language")
    lower = text.lower()
    if any(words in lower and words.split()[-1] not in original.lower() for words in _OF_THE_PROMPT):
        raise Unusable("mentions_document")
    lost, invented = compare_numbers(original, text)
    if invented or lost > max_lost:
        raise Unusable("invented_numbers" if invented else "lost_numbers")
    return text
