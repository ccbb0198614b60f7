"""Answers as models and data sets write them. A false reject would make a right answer the worse one of a pair."""

import pytest

from corpusmill.llm.synthesis.answers import final_answer, is_right

RIGHT = [
    ("(3, 2)", "(p, q) = (3, 2)"),
    (r"6 \times 7 = 42", "42"),
    ("1", "|AB| = 1"),
    (r"x_1 = 3, \quad x_2 = -1", "x_1=-1, x_2=3"),
    ("3, -1", "x_{1}=-1,x_{2}=3"),
    ("(7, 11), (11, 7)", "(11,7)or(7,11)"),
    ("{3, 2, 1}", "1, 2, 3"),
    (r"-2 \le x \lt 7", "[-2, 7)"),
    (r"x > 3 \text{ or } x \le 1", r"(-\infty, 1] \cup (3, +\infty)"),
    (r"y = -\frac{1}{2}x + \frac{3}{4}", "2x+4y-3=0"),
    (r"\sec^2 y", r"\tan^2(y) + 1"),
    (r"\log_2 9", r"2\log_{2}3"),
]
WRONG = [
    ("(2, 3)", "(p, q) = (3, 2)"),
    (r"6 \times 8 = 42", "42"),
    ("x + y = 5", "5"),
    ("x = 2, y = 1", "x = 1, y = 2"),
    (r"-2 < x < 7", "[-2, 7)"),
    ("x > 3", r"(-\infty, 3)"),
    ("x > 3", "3"),
    ("y = 2x + 1", "2x + y + 1 = 0"),
    ("x + y = x + y", "x + y = 1"),
    (r"\sin^{-1} x", r"\csc x"),
    (r"\log_3 2", r"\log_2 3"),
    ("a" * 200 + "1 = 5", "5"),
]


def test_other_ways_to_write_an_answer():
    assert [pair for pair in RIGHT if not (is_right(*pair, "") and is_right(*pair[::-1], ""))] == []
    assert [pair for pair in WRONG if is_right(*pair, "") or is_right(*pair[::-1], "")] == []


@pytest.mark.parametrize(
    ("problem", "verdict"),
    [
        ("Find all values of $x$, separated by commas.", True),
        ("解方程 x²+x-2=0。", True),
        ("Give the roots in increasing order.", False),
        ("甲、乙两数分别是多少？", False),
        ("What are the two numbers?", None),
    ],
)
def test_the_problem_says_whether_order_counts(problem, verdict):
    assert is_right("1, -2", "-2, 1", problem) is verdict


def test_a_function_copied_from_the_problem_is_no_answer():
    assert not is_right(r"\log_2 8", "3", r"Evaluate $\log_2 8$.")
    assert is_right(r"\frac{1}{2}", "0.5", r"Which is larger, $\frac{1}{2}$ or 0.4?")


def test_a_stated_answer_ends_with_its_sentence():
    assert final_answer("Final Answer: The final answer is $1.5$. I hope it is correct.") == "$1.5$"
    assert final_answer("答案是 12。希望对你有帮助。") == "12"
