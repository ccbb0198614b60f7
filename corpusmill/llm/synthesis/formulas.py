"""The value of a formula in LaTeX or plain text: exact where it is rational, and with set values for its letters.

Nothing is run as code, and no step can take long, so a verdict needs no time limit and is the same on any machine.
"""

import cmath
import math
import re
from collections.abc import Callable
from fractions import Fraction

Value = Fraction | complex

_TOKEN = re.compile(r"\\[a-zA-Z]+|\S")
_NUMBER = re.compile(r"\s*(\d+\.?\d*|\.\d+)")
_MIXED = re.compile(r"(?<![\d.^_])(\d+)\s*(\\frac\s*(?:\{\d+\}|\d)\s*(?:\{\d+\}|\d))")
_CLOSING = {"(": ")", "{": "}", "[": "]"}
_FUNCTIONS: dict[str, Callable[[complex], complex]] = {
    r"\sin": cmath.sin,
    r"\cos": cmath.cos,
    r"\tan": cmath.tan,
    r"\cot": lambda angle: 1 / cmath.tan(angle),
    r"\sec": lambda angle: 1 / cmath.cos(angle),
    r"\csc": lambda angle: 1 / cmath.sin(angle),
    r"\ln": cmath.log,
}
_CONSTANTS: dict[str, Value] = {r"\pi": complex(math.pi), "i": 1j, "e": complex(math.e)}
_MAX_BITS = 20_000
_MAX_FACTORIAL = 1000


def same_value(one: str, other: str) -> bool:
    try:
        return all(_close(_Reader(one, trial).whole(), _Reader(other, trial).whole()) for trial in (1, 2, 3))
    except (ValueError, ArithmeticError, RecursionError):
        return False


def is_multiple(one: str, other: str) -> bool:
    """Whether one formula is the other times a constant that is not 0."""
    try:
        first, *others = (_Reader(one, trial).whole() / _Reader(other, trial).whole() for trial in (1, 2, 3))
    except (ValueError, ArithmeticError, RecursionError):
        return False
    return first != 0 and all(_close(first, ratio) for ratio in others)


def _close(one: Value, other: Value) -> bool:
    if isinstance(one, Fraction) and isinstance(other, Fraction):
        return one == other
    return cmath.isfinite(one) and cmath.isclose(one, other, rel_tol=1e-13)


def _power(base: Value, exponent: Value) -> Value:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        if exponent.denominator == 1:
            if abs(exponent) * max(base.numerator.bit_length(), base.denominator.bit_length()) > _MAX_BITS:
                raise OverflowError
            return base**exponent.numerator
        if base < 0 and exponent.denominator % 2:  # an odd root of a negative number is the real one
            return _power(-base, exponent) * _power(Fraction(-1), Fraction(exponent.numerator))
    return complex(base) ** complex(exponent)


class _Reader:
    def __init__(self, text: str, trial: int) -> None:
        text = re.sub(r"(?<![\\a-z])(sqrt|pi|sin|cos|tan|ln)(?![a-z])", r"\\\1", text)
        if re.search(r"(?<![\\a-zA-Z])[a-zA-Z]{4}|^\s*[a-zA-Z]{3}\s*$", text):
            raise ValueError("a word, whose letters are no factors")
        self._text, self._place, self._trial = _MIXED.sub(r"(\1+\2)", text), 0, trial

    def whole(self) -> Value:
        value = self._sum()
        if self._peek():
            raise ValueError("more follows")
        return value

    def _peek(self) -> str:
        found = _TOKEN.search(self._text, self._place)
        return found[0] if found else ""

    def _take(self) -> str:
        token = self._peek()
        self._place = self._text.index(token, self._place) + len(token)
        return token

    def _sum(self) -> Value:
        value = self._product()
        while self._peek() in ("+", "-"):
            value = value + self._product()  # which takes the sign
        return value

    def _product(self) -> Value:
        value = self._signed()
        while (token := self._peek()) not in ("", "+", "-", *_CLOSING.values()):
            if token.isdigit():
                raise ValueError("two numbers side by side")
            if token in ("*", "/"):
                self._take()
            value = value / self._signed() if token == "/" else value * self._signed()
        return value

    def _signed(self) -> Value:
        if self._peek() in ("+", "-"):
            return -self._signed() if self._take() == "-" else self._signed()
        value = self._atom()
        if self._peek() == "!":
            self._take()
            if (
                not isinstance(value, Fraction)
                or value.denominator > 1
                or value > _MAX_FACTORIAL
                or self._peek() == "!"
            ):
                raise ValueError("no plain factorial")
            value = Fraction(math.factorial(value.numerator))
        if self._peek() == "^":
            self._take()
            value = _power(value, self._signed())
        return value

    def _argument(self) -> Value:
        """Without braces it is one digit, as in `\\frac12`."""
        return Fraction(self._take()) if self._peek().isdigit() else self._atom()

    def _operand(self) -> complex:
        return complex(self._atom() if self._peek() in _CLOSING else self._product())

    def _atom(self) -> Value:
        if number := _NUMBER.match(self._text, self._place):
            self._place = number.end()
            return Fraction(number[1])
        token = self._take()
        if token in _CLOSING:
            value = self._sum()
            if self._take() != _CLOSING[token]:
                raise ValueError("a bracket is not closed")
            return value
        if token == r"\frac":
            return self._argument() / self._argument()
        if token == r"\sqrt":
            degree = self._atom() if self._peek() == "[" else Fraction(2)
            return _power(self._atom(), 1 / degree)
        if token in _FUNCTIONS:
            exponent = self._argument() if self._peek() == "^" and self._take() else Fraction(1)
            if not isinstance(exponent, Fraction) or exponent < 0:
                raise ValueError("an inverse function")
            return _power(_FUNCTIONS[token](self._operand()), exponent)
        if token == r"\log" and self._take() == "_":  # with no base it may be 10 or e
            base = complex(self._atom())
            return cmath.log(self._operand(), base)
        if token in _CONSTANTS:
            return _CONSTANTS[token]
        if re.fullmatch(r"[a-zA-Z]|\\(?:alpha|beta|theta|lambda|omega)", token):
            return Fraction(pow(int.from_bytes(token.encode()), 5 * self._trial, 10_007) + 1, 4001)
        raise ValueError(f"unknown: {token}")
