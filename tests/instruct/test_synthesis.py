import json
import random
import re
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.synthesis import Synthesis
from corpusmill.llm.synthesis import maths, self_instruct, textbook
from corpusmill.llm.synthesis.answers import final_answer, restates, same_answer
from corpusmill.llm.synthesis.outcomes import count_reasons
from corpusmill.llm.synthesis.rouge import gate
from corpusmill.llm.synthesis.seeds import Seed, _tasks
from tests.instruct.chat_server import client_of, completion, serving
from tests.instruct.sets import load, pinned, written


def rouge(one, other):
    row = [0] * (len(other) + 1)
    for word in one:
        before = row.copy()
        for place, rival in enumerate(other):
            row[place + 1] = before[place] + 1 if word == rival else max(before[place + 1], row[place])
    return 2 * row[-1] / (len(one) + len(other) or 1)


@given(st.integers(), st.sampled_from([0, 0.5, 0.7, 1]), st.sampled_from([6, 12, 150]))
def test_the_gate_equals_the_plain_one(seed, limit, longest):
    chance = random.Random(seed)
    texts = [chance.choices("abc雨雪", k=chance.randrange(longest)) for _ in range(3 + 300 // longest)]
    joined = pl.Series([" ".join(words) for words in texts])
    pool = texts[:2]
    for words, member, score in zip(texts[2:], *gate(joined[:2], joined[2:], limit), strict=True):
        assert (member >= 0) == any(rouge(words, other) > limit for other in pool)
        if member >= 0:
            assert score == rouge(words, texts[member])
        else:
            pool.append(words)


def test_the_gate_and_the_filters_are_sound_for_chinese():
    candidates = ["请写一首关于春天的短诗", "解释光合作用的过程", "解释一下光合作用的过程"]
    assert list(gate(pl.Series(["写一首关于秋天的短诗"]), pl.Series(candidates), 0.7).member) == [0, -1, 2]
    faults = {
        "解释光合作用的过程。": None,
        "《红楼梦》的作者是谁？": None,
        "你好": "instruction_length",
        "描述这张图片里的内容。": "not_a_text_task",
        "Write a short profile of a baker.": None,
        "Draw a cat on a mat.": "not_a_text_task",
        "Write a program that sorts.": "instruction_opening",
    }
    assert {task: self_instruct.instruction_fault(task) for task in faults} == faults


SAME = [
    ("$5$;$10$", "5, 10"),
    (r"x \geq -3", r"-3 \le x"),
    ("1/3<x<7", r"\frac{1}{3}<x<7"),
    ("3x-y=0", "y=3x"),
    ("24", r"24\text{（元）}"),
    ("5", r"5\,\mathrm{m}"),
    (r"\log_2 3", r"\log_{2}3"),
    ("5!", "120"),
    ("2 or 3", "3, 2"),
    ("1,200", "$1200.00"),
    ("0.5", r"\dfrac12"),
    (r"1\frac{1}{2}", "3/2"),
    ("1 1/2", "1.5"),
    (r"\sqrt{8}", r"2\sqrt2"),
    (r"\frac{\sqrt{3}}{3}", "1/sqrt(3)"),
    ("(x+1)^2", "x^2 + 2x + 1"),
    (r"\left( 3, \frac{\pi}{2} \right)", "(3, π/2)"),
    (r"1 \pm \sqrt{2}", r"1-\sqrt2, 1+\sqrt2"),
    (r"\text{(C)}", "C"),
    ("x = 5", "5"),
    ("18 eggs", "18"),
    ("４０平方米", "40"),
    (r"90^\circ", "90"),
    (r"\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}", r"\begin{bmatrix} 0.5 \\ 2 \end{bmatrix}"),
]
DIFFERENT = [
    ("10-4 n", "-10-4(n-5)"),
    ("42", r"6 \times 7"),
    ("40, 150", "150, 40"),
    ("0.5", r"0.5\%"),
    ("2", r"2\text{的倒数}"),
    ("x<3", r"x \le 3"),
    ("x<3", "3<x"),
    ("0.333333333333333333", "1/3"),
    ("3.14159", r"\pi"),
    ("-2", "2"),
    ("-2^2", "4"),
    ("(1, 2)", "(2, 1)"),
    ("(1, 2]", "(1, 2)"),
    ("5 million", "5"),
    ("5万", "5"),
    ("5 or 6", "5"),
    ("5 hours", "5 minutes"),
    ("1 2", "12"),
    ("12345678901234567890", "12345678901234567891"),
    ("52_8", "52_7"),
    ("2x", "2y"),
    ("east", "seat"),
    ("9^{9^{9^9}}", "1"),
    ("1/0", "2/0"),
    ("", ""),
]


def test_answers():
    assert [pair for pair in SAME if not same_answer(*pair)] == []
    assert [pair for pair in DIFFERENT if same_answer(*pair)] == []
    endings = {
        "#### Step 1\nSo \\boxed{\\frac{1}{2}}.": r"\frac{1}{2}",
        "\\boxed{3}\nNo, \\boxed{4}": "4",
        "\\boxed{3} or \\boxed{4}": "3, 4",
        "所以答案是：12": "12",
        "It makes 12.": None,
        "\\boxed{12": None,
    }
    assert {text: final_answer(text) for text in endings} == endings


def test_the_verifier_on_gsm8k_and_math(real_data):
    solutions = [
        one["answer"] for name in ("train", "test") for one in load(real_data / f"evals/gsm8k-{name}.jsonl.gz")
    ]
    numbers = [int(solution.rpartition("####")[2].replace(",", "")) for solution in solutions]
    assert all(same_answer(final_answer(one), str(number)) for one, number in zip(solutions, numbers, strict=True))
    assert not any(same_answer(final_answer(one), str(n + 1)) for one, n in zip(solutions, numbers, strict=True))
    pairs = [one["answer"].rpartition("The answer is:")[::2] for one in load(real_data / "evals/math500.jsonl.gz")]
    assert sum(same_answer(final_answer(solution), answer) for solution, answer in pairs) >= 490
    for solution, answer in pairs:
        for digit in re.finditer(r"\d", answer):
            altered = f"{answer[: digit.start()]}{(int(digit[0]) + 1) % 10}{answer[digit.end() :]}"
            assert not same_answer(final_answer(solution), altered)


def run(module, script, seeds, folder, **settings):
    job = Synthesis(kind=module.__name__.rpartition(".")[2], llm="any", seeds="any", **settings)
    with serving(script) as server:
        return list(module.generate(job, seeds, client_of(server, folder))), server.calls


def count_outcomes(outcomes):
    return count_reasons(Counter(one.reason for one in outcomes))


def inventive(prompt, body):
    if prompt.startswith("Task:"):
        return {"label": "", "input": "", "output": "Like this."}
    chance = random.Random(body["seed"])
    shown = re.findall("^- (.*)", prompt, re.MULTILINE)
    if shown[0].isascii():
        new = ["Explain " + " ".join(f"w{chance.randrange(999)}" for _ in range(6)) for _ in "ab"]
    else:
        new = ["解释" + "".join(chr(0x6C00 + chance.randrange(999)) for _ in range(9)) for _ in "ab"]
    return {"tasks": [*new, f"{shown[0]} ok", "Too short"]}


def test_self_instruct_grows_each_language_and_reuses_its_rounds(tmp_path):
    seeds = [Seed("Name three rivers of Europe and their sources."), Seed("写一首关于秋天的短诗")]
    outcomes, _ = run(self_instruct, inventive, seeds, tmp_path, count=6)
    assert count_outcomes(outcomes) == {"kept": 6, "dropped": {"instruction_length": 3, "max_rouge": 3}}
    assert sorted(one.record["instruction"].isascii() for one in outcomes if one.record) == [False] * 2 + [True] * 4
    more, calls = run(self_instruct, inventive, seeds, tmp_path, count=10)
    assert (count_outcomes(more)["kept"], len(calls)) == (10, 4 + 4)


def test_self_instruct_gives_up_on_a_model_with_nothing_new(tmp_path):
    outcomes, calls = run(self_instruct, lambda *_: "No JSON.", [Seed("Name three rivers of Europe.")], tmp_path)
    assert count_outcomes(outcomes) == {"kept": 0, "dropped": {"unparsable": len(calls)}} and len(calls) == 20


def test_the_right_values_in_another_order_are_not_called_wrong(tmp_path):
    reply = r"The two numbers that we want are \boxed{3, 2}."
    outcomes, _ = run(maths, lambda *_: reply, [Seed("Which two numbers?", "2, 3")], tmp_path, samples=1)
    assert [one.reason for one in outcomes] == ["unclear_order"]


def test_only_verified_solutions_are_kept(tmp_path):
    right = r"Six boxes of seven make 6 × 7, which is \boxed{42}."
    replies = [right, right, right.replace("42", "41"), "Six boxes of seven are many.", r"\boxed{42}"]
    replies.append((200, {}, completion(right, "length")))
    outcomes, calls = run(
        maths, lambda _, body: replies[body["seed"] - 1], [Seed("How many?", "42")], tmp_path, samples=6
    )
    assert [one.reason for one in outcomes] == [
        None,
        "duplicate",
        "wrong_answer",
        "no_final_answer",
        "no_working",
        "cut_off",
    ]
    assert not any("42" in call["body"]["messages"][0]["content"] for call in calls)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [("海水蒸发时盐分留了下来，" * 6, None), ("I cannot write that.", "refusal"), ("Salt.", "too_short")],
)
def test_a_passage_for_each_seed_audience_and_style(tmp_path, reply, reason):
    seeds = [Seed("海水", is_topic=True), Seed("A page about salt.")]
    outcomes, calls = run(
        textbook, lambda *_: reply, seeds, tmp_path, audiences=["children", "cooks"], styles=["story"]
    )
    assert [one.reason for one in outcomes] == [reason] * 4
    assert sum("story" in (p := call["body"]["messages"][0]["content"]) and "cooks" in p for call in calls) == 2


def test_the_problems_own_expression_is_no_answer():
    assert restates("(x+1)^2", "x^2+2x+1", "Expand $(x + 1)^2$.")
    assert not restates("(x+1)^2", "x^2+2x+1", "Find the area.") and not restates("2^3", "2^3", "Is 2^3 or 7 larger?")


def test_a_seeds_answer_comes_before_its_solution(tmp_path):
    path = written(tmp_path, [{"problem": "How many?", "solution": "The answer is 56, as is known.", "answer": 56}])
    job = Synthesis(kind="maths", llm="any", seeds="any")
    assert list(_tasks(job, [pinned(path)], "seeds")) == [Seed("How many?", "56")]


def test_reasoning_is_stored_and_kept_with_its_solution(tmp_path):
    message = {"content": r"Six boxes of seven make \boxed{42}.", "reasoning_content": "Six sevens."}
    reply = (200, {}, json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())
    for paid in (1, 0):
        [outcome], calls = run(maths, lambda *_: reply, [Seed("How many?", "42")], tmp_path, samples=1)
        assert (outcome.record["solution"], outcome.record["reasoning_content"], len(calls)) == (
            *message.values(),
            paid,
        )


def test_a_passage_loses_its_wrapper(tmp_path):
    reply = "Sure! Here's a story.\n\n```markdown\n" + (text := "海水蒸发时盐分留了下来，" * 6) + "\n```"
    outcomes, _ = run(textbook, lambda *_: reply, [Seed("海水", is_topic=True)], tmp_path)
    assert [one.record["text"] for one in outcomes] == [text] * 2


def test_factors_after_a_number_are_no_unit():
    assert not any(same_answer(answer, "2") for answer in ("2 ab", "2 xy^2", "2 sin x"))
    assert all(same_answer(answer, "2") for answer in ("2 km", "2 cm^2", "2 ft", "2 in total", "2 dollars"))
    assert final_answer("So.\n#### Final answer: 2") == "2"
