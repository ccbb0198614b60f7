"""Measures a page's lines, in ways that mean the same in every script, and sums them up for the page.

A size is a number of characters, of which an ideograph counts as three, so a line and its translation are about equal.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.buffers import Bytes, Positions, Texts
from corpusmill.core.text.characters import (
    DIGIT,
    IDEOGRAPH,
    PUNCTUATION,
    SENTENCE_END,
    SPACE,
    UPPER,
    classes_of,
    decode,
)
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.lines import last_character, next_line
from corpusmill.core.text.words import combine
from corpusmill.core.trees import Matrix

Sums = NDArray[np.float64]  # running totals

# The columns of `Lines.measures`. A line's neighbours are described by those up to REPEATED.
(
    LOG_SIZE,
    PROSE_SIZE,  # the size of a long line that holds a sentence, else zero
    IS_LABEL,  # short, and ends no sentence
    ENDS_SENTENCE,
    DIGIT_SHARE,
    REPEATED,  # the page has this line more than once, ignoring numbers
    SIZE,
    SEEN_BEFORE,
    SEEN_AFTER,
    ENDS_WITH_COLON,
    TRAILS_OFF,  # ends with an ellipsis or an arrow, as teasers and links do
    STOP_SHARE,
    PUNCTUATION_SHARE,
    CAPITAL_SHARE,
    SEPARATORS,
    CODE_SHARE,
    COPYRIGHT,
    STARTS_WITH_MARKUP,
    STARTS_WITH_DIGIT,
    MEASURE_COUNT,
) = range(20)

MAX_LINES = 20_000  # a longer text is no web page
SAMPLE_BYTES = 256  # of each line; the rest is taken to be alike
_MIN_LABELS = 8
_TOP_LINES, _MIN_TOP_LABELS = 20, 3
_LABEL_SIZE, _PROSE_SIZE = 40, 80
_EDGES = (1, 5, 15, 40)  # numbers of lines at the top and bottom of a page

PAGE_FEATURE_COUNT = MEASURE_COUNT * (2 * len(_EDGES) + 1) + 4

_SEPARATOR, _CODE, _COPYRIGHT, _MARKUP, _COLON, _TRAILING, _CLOSING = (1 << bit for bit in range(7))
_SIGNS = np.zeros(0x10000, np.uint8)
for _sign, _characters in (
    (_SEPARATOR, "|｜│┊丨»›>＞·•_"),
    (_CODE, "={};\\$"),
    (_COPYRIGHT, "©Ⓒⓒ"),
    (_MARKUP, "#-*|`•–+"),
    (_COLON, ":："),
    (_TRAILING, "…»›>→]"),
    (_CLOSING, "\"'”’“)）」』"),
):
    _SIGNS[[ord(character) for character in _characters]] |= _sign


class Lines(NamedTuple):
    spans: Positions  # where each line starts and ends
    measures: Matrix
    sums: Sums  # row `i` adds up the measures of the lines before line `i`


@lean_kernel
def count_page_lines(texts: Texts, counts: Positions) -> None:
    """The number of lines of each text that may be a whole page, and zero for the rest. It reads only line ends.

    A whole page has many short lines that are not Markdown and end no sentence, and some of them near its top.
    """
    data, offsets = texts
    for text in range(len(counts)):
        lines = labels = 0
        first, last = next_line(data, offsets[text], offsets[text + 1])
        while first < last and (lines < _TOP_LINES or labels >= _MIN_TOP_LABELS):
            lines += 1
            if last - first < 2 * _LABEL_SIZE and not _SIGNS[data[first]] & _MARKUP:
                labels += not _ends_sentence(data, first, last)
            first, last = next_line(data, last, offsets[text + 1])
        counts[text] = lines if labels >= _MIN_LABELS and lines <= MAX_LINES else 0


def measure_lines(data: Bytes, start: int, end: int, count: int) -> Lines:
    """Of the text in `data[start:end]`, which has `count` lines."""
    lines = Lines(
        np.empty((count, 2), np.int64),
        np.zeros((count, MEASURE_COUNT), np.float32),
        np.zeros((count + 1, MEASURE_COUNT)),
    )
    _measure_lines(data, start, end, *lines, np.zeros(count, np.uint64), np.full(4 * count, -1))
    return lines


@lean_kernel
def _measure_lines(
    data: Bytes,
    position: int,
    end: int,
    spans: Positions,
    measures: Matrix,
    sums: Sums,
    hashes: NDArray[np.uint64],
    slots: Positions,
) -> None:
    for line in range(len(spans)):
        first, position = next_line(data, position, end)
        spans[line, 0], spans[line, 1] = first, position
        hashes[line] = _measure_line(data, first, position, measures[line])
        slot = np.int64(hashes[line] >> np.uint64(33)) % len(slots)
        while slots[slot] >= 0 and hashes[slots[slot]] != hashes[line]:
            slot = (slot + 1) % len(slots)
        if slots[slot] >= 0:
            measures[line, REPEATED] = measures[line, SEEN_BEFORE] = 1
            measures[slots[slot], REPEATED] = measures[slots[slot], SEEN_AFTER] = 1
        slots[slot] = line
    for line in range(len(spans)):
        for column in range(MEASURE_COUNT):
            sums[line + 1, column] = sums[line, column] + measures[line, column]


@lean_inline
def _measure_line(data: Bytes, first: int, last: int, row: Matrix) -> np.uint64:
    """Fills `row`, and returns a hash of the line."""
    size = digits = stops = punctuation = capitals = separators = code_signs = all_signs = 0
    position, before, state = first, SPACE, np.uint64(1)
    while position < min(last, first + SAMPLE_BYTES):
        code, position = decode(data, position)
        classes, signs = classes_of(code), _signs_of(code)
        if not classes & DIGIT:
            state = combine(state, np.uint64(code))
        size += 3 if classes & IDEOGRAPH else 1
        digits += classes & DIGIT != 0
        stops += classes & SENTENCE_END != 0 and before & DIGIT == 0
        punctuation += classes & PUNCTUATION != 0
        capitals += classes & UPPER != 0
        # Between ideographs, a space separates the items of a menu.
        separators += signs & _SEPARATOR != 0 or (classes & SPACE != 0 and before & IDEOGRAPH != 0)
        code_signs += signs & _CODE != 0
        all_signs |= signs
        before = classes

    whole_size = size * (last - first) / (position - first)
    opening, closing = decode(data, first)[0], last_character(data, last)[0]
    has_dots = last - first > 3 and data[last - 1] == data[last - 2] == ord(".")
    ends_sentence = _ends_sentence(data, first, last) and not has_dots
    is_prose = whole_size >= _PROSE_SIZE and (ends_sentence or stops > 0) and 20 * separators < size
    row[SIZE], row[LOG_SIZE], row[PROSE_SIZE] = whole_size, np.log2(whole_size), whole_size * is_prose
    row[IS_LABEL], row[ENDS_SENTENCE] = whole_size < _LABEL_SIZE and not ends_sentence, ends_sentence
    row[DIGIT_SHARE], row[STOP_SHARE], row[PUNCTUATION_SHARE] = digits / size, stops / size, punctuation / size
    row[CAPITAL_SHARE], row[CODE_SHARE], row[SEPARATORS] = capitals / size, code_signs / size, separators
    row[ENDS_WITH_COLON] = _signs_of(closing) & _COLON != 0
    row[TRAILS_OFF] = has_dots or _signs_of(closing) & _TRAILING != 0
    row[COPYRIGHT] = all_signs & _COPYRIGHT != 0
    row[STARTS_WITH_MARKUP] = _signs_of(opening) & _MARKUP != 0
    row[STARTS_WITH_DIGIT] = classes_of(opening) & DIGIT != 0
    return state


@lean_inline
def _signs_of(code: int) -> int:
    return int(np.int64(_SIGNS[np.uint64(min(code, 0xFFFF))]))


@lean_inline
def _ends_sentence(data: Bytes, first: int, last: int) -> bool:
    code, position = last_character(data, last)
    if _signs_of(code) & _CLOSING and position > first:
        code = last_character(data, position)[0]
    is_unmarked = 0x0E01 <= code <= 0x0FFF and last - first > 3 * _PROSE_SIZE  # Thai, Lao and Tibetan have no full stop
    return bool(classes_of(code) & SENTENCE_END != 0 or is_unmarked)


@lean_kernel
def describe_page(measures: Matrix, sums: Sums, row: Matrix) -> None:
    """The mean of each measure over the top lines, the bottom lines and all lines; and where the prose lies."""
    count = len(measures)
    column = put_means(sums, 0, count, MEASURE_COUNT, row, 0)
    for edge in _EDGES:
        column = put_means(sums, 0, min(edge, count), MEASURE_COUNT, row, column)
        column = put_means(sums, max(count - edge, 0), count, MEASURE_COUNT, row, column)
    first_prose, last_prose, run, longest_run = count, -1, 0, 0
    for line in range(count):
        if measures[line, PROSE_SIZE]:
            first_prose, last_prose = min(first_prose, line), line
        run = run + 1 if measures[line, IS_LABEL] and not measures[line, STARTS_WITH_MARKUP] else 0
        longest_run = max(longest_run, run)
    row[column], row[column + 1] = count, longest_run
    row[column + 2], row[column + 3] = first_prose, count - 1 - last_prose


@lean_inline
def put_means(sums: Sums, first: int, end: int, measures: int, row: Matrix, column: int) -> int:
    """Of the first `measures` measures, over the lines from `first` to `end`. Returns the next free column."""
    scale = 1 / max(end - first, 1)
    for measure in range(measures):
        row[column + measure] = (sums[end, measure] - sums[first, measure]) * scale
    return column + measures
