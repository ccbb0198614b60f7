"""Worked solutions by rejection sampling: several for each problem, kept where the final answer is the known one."""

from collections.abc import Iterator, Sequence
from itertools import product

from corpusmill.config.synthesis import Synthesis
from corpusmill.instruct.checks import word_count
from corpusmill.llm.asking import Request, Unusable, thinking_of
from corpusmill.llm.client import Client
from corpusmill.llm.synthesis.answers import final_answer, is_right
from corpusmill.llm.synthesis.outcomes import Outcome, sound_text
from corpusmill.llm.synthesis.seeds import Seed

_SOLVE = "{}\n\nSolve this step by step, in the language of the problem. End with the final answer in \\boxed{{}}."
_FEWEST_WORDS = 6


def generate(job: Synthesis, seeds: Sequence[Seed], client: Client) -> Iterator[Outcome]:
    def requests() -> Iterator[tuple[Seed, Request]]:
        for seed, sample in product(seeds, range(job.samples)):
            yield seed, Request(_SOLVE.format(seed.text), job.max_tokens, job.temperature, job.seed + sample)

    seen = set()
    for seed, reply in client.ask_all(requests):
        try:
            solution = _verified(sound_text(reply), seed)
        except Unusable as fault:
            yield Outcome(seed.text, reply.text, str(fault))
            continue
        if (wording := hash((seed.text, "".join(solution.split())))) in seen:
            yield Outcome(seed.text, solution, "duplicate")
            continue
        seen.add(wording)
        # A source reads `text`, and an instruction set the other two.
        record = {"text": f"{seed.text}\n\n{solution}", "problem": seed.text, "solution": solution}
        if thought := thinking_of(reply):
            record["reasoning_content"] = thought
        yield Outcome(seed.text, solution, record=record | {"answer": seed.answer, "task_type": "maths"})


def _verified(solution: str, seed: Seed) -> str:
    if (answer := final_answer(solution)) is None:
        raise Unusable("no_final_answer")
    if not (verdict := is_right(answer, seed.answer, seed.text)):
        raise Unusable("unclear_order" if verdict is None else "wrong_answer")
    if word_count(solution) < _FEWEST_WORDS:
        raise Unusable("no_working")
    return solution
