"""Answers a set of prompts, several times if asked. Each distinct answer is a conversation, with its reasoning."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from corpusmill.config.synthesis import Synthesis
from corpusmill.llm.asking import Request, Unusable, text_of, thinking_of
from corpusmill.llm.client import Client
from corpusmill.llm.prompts.templates import Prompt
from corpusmill.llm.synthesis.answers import final_answer, is_right
from corpusmill.llm.synthesis.outcomes import Outcome, draw, is_chinese
from corpusmill.llm.synthesis.seeds import Seed

VARIABLES = ("text", "has_answer")


def generate(job: Synthesis, prompt: Prompt, seeds: Sequence[Seed], client: Client) -> Iterator[Outcome]:
    """Refusals and wrong answers are kept: an instruction set checks them, and may make them the worse of a pair."""

    def requests() -> Iterator[tuple[Seed, Request]]:
        for seed in seeds:
            values = {"text": seed.text, "has_answer": bool(seed.answer)}
            said = prompt.render(values, is_chinese(seed.text, 0.2), repr(seed.text[:60]))
            for sample in range(job.samples):
                yield seed, Request(said, job.max_tokens, job.temperature, job.seed + sample, earlier=seed.earlier)

    for seed, replies in groupby(client.ask_all(requests), key=lambda pair: pair[0]):
        seen = set()
        for sample, (_, reply) in enumerate(replies):
            try:
                text = text_of(reply)
            except Unusable as fault:
                yield Outcome(seed.text, reply.text, str(fault))
                continue
            if (wording := "".join(text.split())) in seen:
                yield Outcome(seed.text, text, "duplicate")
                continue
            seen.add(wording)
            turns = [*seed.earlier, ("user", seed.text), ("assistant", text)]
            messages = [{"role": role, "content": content} for role, content in turns]
            if thought := thinking_of(reply):
                messages[-1]["reasoning_content"] = thought
            record: dict[str, Any] = {"id": f"{draw(*seed)[:20]}-{sample}", "messages": messages}
            if seed.answer:
                given = final_answer(text)
                record["label"] = is_right(given, seed.answer, seed.text) if given else None
                if record["label"] is None:  # it may be right, so it must not be marked as wrong
                    yield Outcome(seed.text, text, "unclear_order" if given else "no_final_answer")
                    continue
            yield Outcome(seed.text, text, record=record)
