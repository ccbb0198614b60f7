"""Self-Instruct (Wang et al., 2023): new instructions from a growing pool, then an input and an answer for each.

Its filters are the paper's, with words counted so that they hold for Chinese too.
"""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import count

import polars as pl

from corpusmill.config.synthesis import Synthesis
from corpusmill.instruct.checks import is_broken, is_refusal, word_count
from corpusmill.llm.asking import Request, Shape, Unusable, fields_of
from corpusmill.llm.client import Client
from corpusmill.llm.replies import Reply
from corpusmill.llm.synthesis.outcomes import Outcome, draw
from corpusmill.llm.synthesis.rouge import gate
from corpusmill.llm.synthesis.seeds import Seed

_TASKS: Shape = {"tasks": list}
_INSTANCE: Shape = {"label": str, "input": str, "output": str}
_MORE_TASKS = """\
These are tasks that people give to an assistant:

{tasks}

Write {count} new tasks in the same language. Make them differ from these and from each other in subject, kind and \
wording. Each must be one that can be done with text alone.

Reply with one JSON object and nothing else, with the key "tasks": a list of the {count} tasks as strings."""
_AN_INSTANCE = """\
Task: {task}

Write one example of this task being done well, in the task's language. Reply with one JSON object and nothing else, \
with these keys:
- "label": if the task is to choose among a few classes, pick any one of them first; otherwise ""
- "input": the material that the task needs, such as a text or a list, fitting the label; "" if it needs none
- "output": the complete, correct answer"""

_SHOWN, _OF_THEM_NEW, _ASKED = 8, 2, 8
_LARGEST_ROUND = 64  # requests
_PATIENCE = 20  # requests in a row that bring nothing new
_NOT_TEXT = re.compile(
    r"(?i)(?<![a-z])(?:images?|graphs?|pictures?|files?|maps?|draw|plot|go to)(?![a-z])"
    r"|图片|图像|图表|照片|地图|文件|绘制|画一|画出"
)
_OPENING = re.compile(r"(?i)write a program|编?写一个程序|[^\w“《「]|_")
_HAN = re.compile("[\u4e00-\u9fff]")


def generate(job: Synthesis, seeds: Sequence[Seed], client: Client) -> Iterator[Outcome]:
    tasks: list[str] = []
    yield from _grow(job, [seed.text for seed in seeds], client, tasks)
    requests = [_instance_request(job, task) for task in tasks]
    client.estimate(requests)
    yield from map(_instance, tasks, client.ask(requests))


def _grow(job: Synthesis, seeds: list[str], client: Client, tasks: list[str]) -> Iterator[Outcome]:
    """Fills `tasks`, and yields the rejected candidates. No round depends on `count`, so raising it reuses them all."""
    numbers, size, fruitless, wanted = count(), 1, 0, job.count or 0
    scripts = {is_han: [seed for seed in seeds if _is_han(seed) == is_han] for is_han in (False, True)}
    while len(tasks) < wanted and fruitless < _PATIENCE:
        made = {is_han: [task for task in tasks if _is_han(task) == is_han] for is_han in scripts}
        requests = []
        for number in (next(numbers) for _ in range(size)):
            generator = random.Random(draw(job.seed, number))
            is_han = _is_han(seeds[number % len(seeds)])  # a prompt shows one language, or the model would mix them
            shown = _some(made[is_han], _OF_THEM_NEW, generator)
            shown = _some(shown + _some(scripts[is_han], _SHOWN - len(shown), generator), _SHOWN, generator)
            prompt = _MORE_TASKS.format(tasks="\n".join(f"- {task}" for task in shown), count=_ASKED)
            requests.append(Request(prompt, job.max_tokens, job.temperature, job.seed + number, _TASKS))
        lacking = wanted - len(tasks)
        client.estimate(requests, [(requests[0], lacking * 2 // _ASKED), (_instance_request(job, seeds[0]), wanted)])

        candidates = []
        for reply in client.ask(requests):
            try:
                written = [" ".join(task.split()) for task in fields_of(reply, _TASKS)["tasks"]]
            except Unusable as fault:
                yield Outcome("", reply.text, str(fault))
                continue
            for task in (re.sub(r"^(?:\d+[.)、]|[-*]) *(?!\d)", "", task) for task in written):
                if reason := instruction_fault(task):
                    yield Outcome("", task, reason)
                else:
                    candidates.append(task)
        pool, before = seeds + tasks, len(tasks)
        closest = gate(pl.Series(pool), pl.Series(candidates, dtype=pl.String), job.max_rouge)
        pool += candidates
        for task, member, score in zip(candidates, *closest, strict=True):
            if member >= 0:
                yield Outcome(pool[member], task, "max_rouge", float(score))
            elif len(tasks) == wanted:
                yield Outcome("", task, "surplus")
            else:
                tasks.append(task)
        fruitless = 0 if len(tasks) > before else fruitless + size
        size = min(2 * size, _LARGEST_ROUND) if len(tasks) > before else min(size, _PATIENCE)
    if len(tasks) < wanted:
        print(f"Only {len(tasks):,} of {wanted:,} instructions were made: the last {fruitless} replies had no new one.")


def _some(items: list[str], most: int, generator: random.Random) -> list[str]:
    """Only `random()` is promised to give the same numbers in every Python, and other prompts would be paid for."""
    places: dict[int, None] = {}
    while len(places) < min(most, len(items)):
        places[int(generator.random() * len(items))] = None
    return [items[place] for place in places]


def _is_han(text: str) -> bool:
    return 5 * len(_HAN.findall(text)) > len(text)


def instruction_fault(task: str) -> str | None:
    if not 3 < word_count(task) <= 150 or len(task) > 2000:
        return "instruction_length"
    if _NOT_TEXT.search(task):
        return "not_a_text_task"
    return "instruction_opening" if _OPENING.match(task) else None


def _instance_request(job: Synthesis, task: str) -> Request:
    return Request(_AN_INSTANCE.format(task=task), job.max_tokens, job.temperature, job.seed, _INSTANCE)


def _instance(task: str, reply: Reply) -> Outcome:
    try:
        fields = fields_of(reply, _INSTANCE)
    except Unusable as fault:
        return Outcome(task, reply.text, str(fault))
    given, answer = fields["input"].strip(), fields["output"].strip()
    faults = {
        "empty": not answer,
        "repeats_the_input": answer in (given, task),
        "cut_off": given.endswith((":", "：")) or answer.endswith((":", "：")),
        "refusal": is_refusal(answer),
        "broken_format": is_broken(answer),
    }
    if reason := next((name for name, applies in faults.items() if applies), None):
        return Outcome(task, answer, reason)
    return Outcome(task, answer, record={"instruction": task, "input": given, "output": answer})
