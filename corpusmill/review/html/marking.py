"""Cuts texts into the stretches to mark and those between: what two texts share, and where they differ."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from os.path import commonprefix

Marked = list[tuple[str, bool]]  # stretches of a text, in order, and whether each is marked

_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\s+|.", re.DOTALL)  # each ideograph is one
_SPACED_WORD = re.compile(r" ?(?:[^\W\u2e80-\u9fff]+|.)", re.DOTALL)  # spaces by themselves would match anywhere
_SENTENCE_END = re.compile(r"(?<=[\n。！？])|(?<=[.!?] )")
_MOST_PAIRS = 4_000_000  # of words; the time to compare them can grow as their product
_SHORTEST_RUN = 15  # bytes
_CONTEXT = 2  # sentences on each side of a difference


@dataclass(frozen=True)
class Difference:
    """A row of two texts side by side."""

    left: Marked
    right: Marked
    skipped: int = 0  # characters that both have, in place of this row


def marked(text: str, spans: Iterable[tuple[int, int]]) -> Marked:
    """`spans` are sorted, and do not overlap."""
    parts, done = [], 0
    for start, end in spans:
        parts += [(text[done:start], False), (text[start:end], True)]
        done = end
    return [part for part in [*parts, (text[done:], False)] if part[0]]


def shared_runs(text: str, other: str) -> Marked:
    """Marks the runs of words that `other` has too, in any letter case."""
    words, marks = _WORD.findall(text), set[int]()
    folded = [word.lower() if word.strip() else " " for word in words]
    others = [word.lower() if word.strip() else " " for word in _WORD.findall(other)]
    for start, _, length in SequenceMatcher(None, folded, others).get_matching_blocks():
        if len("".join(words[start : start + length]).encode()) >= _SHORTEST_RUN:
            marks.update(range(start, start + length))
    return _joined((word, place in marks) for place, word in enumerate(words))


def differences(left: str, right: str) -> list[Difference]:
    """Compares sentences, and then the words of those that differ. Empty if the texts are the same."""
    if left == right:
        return []
    old, new = _SENTENCE_END.split(left), _SENTENCE_END.split(right)
    rows, done = [], 0
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        if skipped := sum(map(len, old[done : group[0][1]])):
            rows.append(Difference([], [], skipped))
        pairs = [pair for _, a, b, c, d in group for pair in _by_word("".join(old[a:b]), "".join(new[c:d]))]
        rows.append(_row(pairs))
        done = group[-1][2]
    if skipped := sum(map(len, old[done:])):
        rows.append(Difference([], [], skipped))
    return rows


def first_difference(left: str, right: str, length: int) -> Difference:
    """About `length` characters of each text. Both end at the same word, so the cut does not look like an edit."""
    start = max(len(commonprefix([left, right])) - length // 4, 0)  # noqa: RUF071
    pairs, room = [("…", "…")] * bool(start), length
    for old, new in _by_word(*(text[start : start + 8 * length] for text in (left, right))):
        pairs.append((old[:room], new[:room]))
        if (room := room - max(len(old), len(new))) < 0:
            return _row([*pairs, ("…", "…")])
    return _row(pairs)


def _row(pairs: Sequence[tuple[str, str]]) -> Difference:
    was, now = (_joined((pair[side], pair[0] != pair[1]) for pair in pairs) for side in (0, 1))
    return Difference(was, now)


def _by_word(left: str, right: str) -> Iterator[tuple[str, str]]:
    old, new = _SPACED_WORD.findall(left), _SPACED_WORD.findall(right)
    if left == right or len(old) * len(new) > _MOST_PAIRS:
        yield left, right
        return
    for _, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        was, now = "".join(old[a:b]), "".join(new[c:d])
        space = " " * (was[:1] == now[:1] == " ")
        yield from ((space, space), (was[len(space) :], now[len(space) :]))


def _joined(parts: Iterable[tuple[str, bool]]) -> Marked:
    runs = groupby((part for part in parts if part[0]), lambda part: part[1])
    return [("".join(text for text, _ in run), is_marked) for is_marked, run in runs]
