"""The verifier of maths answers beside `math-verify`: `python -m benchmarks.verifier`."""

import json
import random
import re
import tempfile
import time
from pathlib import Path

from benchmarks.harness import peer_python, run
from benchmarks.instruct import load
from corpusmill.llm.synthesis.answers import final_answer, is_right

# With its default settings, as its README shows.
PEER = """
import json, sys, time
from functools import cache
from math_verify import parse, verify
parse, started = cache(parse), time.process_time()
verdicts = [verify(parse(f"${known}$"), parse(solution)) for solution, known, _ in json.load(open(sys.argv[1]))]
print(json.dumps([time.process_time() - started, verdicts]))
"""


def boxed(answer):
    return f"So the result is $\\boxed{{{answer}}}$."


def with_a_digit_changed(known, rng):
    digit = rng.choice(list(re.finditer(r"\d", known)))
    return f"{known[: digit.start()]}{(int(digit[0]) + 1) % 10}{known[digit.end() :]}"


def cases():
    """By name: whether they are right, and each one's solution, known answer and problem."""
    rng = random.Random(1)
    pairs = list(map(json.loads, Path(__file__).with_name("verifier_pairs.jsonl").read_text("utf-8").splitlines()))
    for right in (True, False):
        own = [(boxed(one["boxed"]), one["known"].replace("$", ""), "") for one in pairs if one["expected"] == right]
        yield f"Tricky pairs, {'equal' if right else 'different'}", right, own
    for name, file, mark in (("GSM8K", "gsm8k-test", "####"), ("MATH-500", "math500", "The answer is:")):
        solved = [(*one["answer"].rpartition(mark)[::2], one["question"]) for one in load(f"evals/{file}.jsonl.gz")]
        solved = [(text, known.strip(), problem) for text, known, problem in solved]
        if name == "GSM8K":  # whose solutions have no box
            solved = [(text + boxed(known), known.replace(",", ""), problem) for text, known, problem in solved]
        yield f"{name}, own solutions", True, solved
        altered = [
            (boxed(with_a_digit_changed(known, rng)), known, problem)
            for _, known, problem in solved
            if re.search(r"\d", known)
        ]
        yield f"{name}, a digit changed", False, altered
    # The longest formula of each problem that asks to work one out.
    copied = [
        (boxed(max(formulas, key=len).strip(" .,?=")), known, problem)
        for _, known, problem in solved
        if re.match(r"Simplify|Evaluate|Compute|Expand|Factor|Calculate|Rationalize", problem)
        and (formulas := [one or other for one, other in re.findall(r"\$([^$]+)\$|\\\[(.+?)\\\]", problem)])
    ]
    yield "MATH-500, the problem's own formula", False, copied


def main():
    groups = list(cases())
    every = [case for _, _, own in groups for case in own]
    started = time.process_time()
    ours = [is_right(final_answer(solution) or "", known, problem) for solution, known, problem in every]
    seconds = time.process_time() - started
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cases.json").write_text(json.dumps(every))
        output = run(peer_python("verifier"), "-c", PEER, Path(folder, "cases.json")).output
    peer_seconds, theirs = json.loads(output.splitlines()[-1])
    verdicts = iter(zip(ours, theirs, strict=True))
    for name, right, own in groups:
        mine, peer = (
            sum(bool(one) != right for one in side) for side in zip(*(next(verdicts) for _ in own), strict=True)
        )
        print(f"{name}: of {len(own):,}, false {'rejects' if right else 'accepts'}: ours {mine}, math-verify {peer}")
    print(f"CPU seconds: ours {seconds:.2f}, math-verify {peer_seconds:.1f}, {peer_seconds / seconds:.0f} times")


if __name__ == "__main__":
    main()
