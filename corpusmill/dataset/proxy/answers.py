"""The right answers of an evaluation set, each after the text that leads to it."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

from corpusmill.contamination.items import Benchmark, Fields, Roles, is_passage, read_fields
from corpusmill.core.errors import BuildError, suggest

# The names of a field with the right answer or its label, the surest first.
_NAMES = (
    r"gold|answer_?key|(correct|right|best)[ _]?(answer|choice|option)?|正确答案",
    r"answers?(\.text)?|答案",
    r"label|target|continuation|completion|canonical_solution|solution|code|output|response|reference",
)
_CHINESE = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")


class NoAnswersError(BuildError):
    """The set may well have none, as one of prompts does."""


class _Asked(NamedTuple):
    context: str
    choices: dict[str, str]  # by label, or by place from 0
    given: str


def right_answers(benchmark: Benchmark, field: str | None) -> list[tuple[str, str]]:
    """Pairs of context and answer. An item without an answer, as in a hidden test split, is left out."""
    asked, names = [], set[str]()
    for roles, records in read_fields(benchmark):
        own = list(dict.fromkeys(name for record in records for name in record))
        names.update(own)
        if found := _answer_field(own, roles, field):
            asked += [_ask(record, roles, found) for record in records if found in record]
    known = f"Its fields are: {', '.join(sorted(names))}."
    if field and not asked:
        hint = suggest(field, names)
        raise BuildError(f"{benchmark.name} has no field '{field}'. {known} {hint if hint.startswith('Did') else ''}")
    pairs = [(one.context, answer) for one, answer in zip(asked, _resolved(asked), strict=True) if answer]
    if len(pairs) <= len(asked) / 2:
        problem = "most of its answers name no choice" if asked else "none of its fields is named as an answer"
        raise NoAnswersError(f"{benchmark.name} cannot be scored: {problem}. {known} Name the field in `answers`.")
    return [(context, answer if _CHINESE.match(context[-1:]) else f" {answer}") for context, answer in pairs]


def _answer_field(names: Sequence[str], roles: Roles, given: str | None) -> str | None:
    free = [name for name in names if given or name not in roles.questions + roles.choices]
    for pattern in [re.escape(given.strip())] if given else _NAMES:
        if found := [name for name in free if re.fullmatch(pattern, name.strip(), re.IGNORECASE)]:
            return found[0]
    has_no_header = roles.choices and not given and all(name.startswith("column") for name in names)
    return max(free, key=lambda name: (len(name), name), default=None) if has_no_header else None


def _ask(record: Fields, roles: Roles, field: str) -> _Asked:
    passages = [name for name in roles.others if is_passage(name) and name != field]
    context = "\n".join(text for name in passages + roles.questions for text in record.get(name, []))
    texts = [text for name in roles.choices for text in record.get(name, [""])]
    return _Asked(
        context, dict(zip(record.get("choices.label") or map(str, range(99)), texts, strict=False)), record[field][0]
    )


def _resolved(asked: Sequence[_Asked]) -> list[str | None]:
    """An answer may be a choice's label, letter or number, counted from 0 or 1, or be the text itself."""
    choosing = [one for one in asked if one.choices]
    are_texts = all(one.given in one.choices.values() for one in choosing)
    from_one = all(one.given != "0" for one in choosing) and any(one.given == str(len(one.choices)) for one in choosing)

    def answer(one: _Asked) -> str | None:
        label, texts = one.given.strip("().").upper(), list(one.choices.values())
        if not texts or are_texts:
            return one.given
        if "0" not in one.choices:
            return one.choices.get(label)
        if len(label) == 1 and label in ascii_uppercase:
            return one.choices.get(str(ascii_uppercase.index(label)))
        if label.isdecimal():
            return one.choices.get(str(int(label) - from_one))
        return one.given if one.given in texts else None

    return list(map(answer, asked))
