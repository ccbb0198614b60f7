"""What the page models see of a text: its terms with their counts, and measures of its layout.

A term is a word, a word with the word or punctuation mark before it, or a word of the title. In Chinese a character is
a word, and traditional characters count as their simplified forms. Of a long text only an excerpt is read.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.buffers import WIDTH, Bytes, Hashes, Texts
from corpusmill.core.text.characters import (
    DIGIT,
    IDEOGRAPH,
    LETTER,
    PUNCTUATION,
    SENTENCE_END,
    SPACE,
    UNSPACED,
    UPPER,
    classes_of,
    decode,
    fold,
)
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.words import Words, combine, room_for_words, split_words

Floats = NDArray[np.float32]

_OPENING_BYTES, _SAMPLE_BYTES, _SAMPLES = 2560, 768, 4
EXCERPT_BYTES = _OPENING_BYTES + _SAMPLES * (_SAMPLE_BYTES + 1)
_TITLE_WORDS = 16
_LONG_BYTES = 100_000  # all longer texts are alike
_SLOTS, _LINE_SLOTS = 1 << 14, 1 << 10
KINDS = 3
WORD, PAIR, TITLE = range(KINDS)  # the kind of a term is in the two low bits of its hash
SKETCH_BINS = 16
EMPTY_BIN = np.uint64((1 << 64) - 1)

_MARKS = "!\"#$%&'()*+,-./:;<=>?@[\\]_`{|}~"
_OTHER_MARK, _SYMBOL = len(_MARKS), len(_MARKS) + 1
_LINE_LENGTHS = (2, 4, 8, 16, 32, 64)

# Lengths are in words of English, so that a measure means the same in every script.
COUNTS = (
    "length",
    "words",
    "lines",
    "words in lines of prose",
    "longest run of prose",
    "longest line",
    "longest run of short lines",
    "longest run without punctuation",
)
_LENGTH, _WORDS, _LINES, _PROSE, _PROSE_RUN, _LONGEST_LINE, _SHORT_RUN, _LONGEST_CLAUSE = range(len(COUNTS))
PER_WORD = (
    "numbers",
    "capitalised words",
    "sentence ends",
    "words in clauses of 5 or more",
    "words in lines that end a sentence",
    "words in lines that end in an ellipsis",
    "words in repeated lines",
    "words in table rows",
    "words in code",
    "distinct words",
    "distinct pairs of words",
    "pairs of words used 4 times or more",
    "the commonest pair of words",
    *(f"words in lines of up to {length}" for length in _LINE_LENGTHS),
    "words in lines of over 64",
    *(f"the mark {mark}" for mark in _MARKS),
    "other punctuation",
    "symbols",
)
(
    _NUMBERS,
    _CAPITALISED,
    _SENTENCE_ENDS,
    _IN_CLAUSES,
    _IN_SENTENCE_LINES,
    _IN_ELLIPSIS_LINES,
    _IN_REPEATED_LINES,
    _IN_TABLES,
    _IN_CODE,
    _DISTINCT_WORDS,
    _DISTINCT_PAIRS,
    _FREQUENT_PAIRS,
    _TOP_PAIR,
    _BY_LINE_LENGTH,
) = range(len(COUNTS), len(COUNTS) + 14)
_BY_MARK = _BY_LINE_LENGTH + len(_LINE_LENGTHS) + 1
PER_LINE = (
    "short lines",
    "lines that end a sentence",
    "lines that end in an ellipsis",
    "lines that end in a question",
    "lines that end in a number",
    "lines with a colon",
    "headings",
    "bullets",
)
_SHORT_LINES, _SENTENCE_LINES, _ELLIPSIS_LINES, _QUESTIONS, _NUMBER_LINES, _COLON_LINES, _HEADINGS, _BULLETS = range(
    len(COUNTS) + len(PER_WORD), len(COUNTS) + len(PER_WORD) + len(PER_LINE)
)
LAYOUT = (*COUNTS, *PER_WORD, *PER_LINE)

# The marks of other scripts count as the ASCII mark that they are like.
_LIKE = {".": "。।", ",": "、،", '"': "“”「」《》«»", "'": "‘’", "[": "【", "]": "】", "-": "–—", "*": "•·", "?": "؟"}
_MARK_OF = np.full(0x3100, -1, np.int8)
for _number, _mark in enumerate(_MARKS):
    _MARK_OF[list(map(ord, _mark + _LIKE.get(_mark, "")))] = _number
_ELLIPSIS, _NEWLINE = 0x2026, 10
_WORD_SEPARATORS = (0x0F0B, 0x1361)  # Tibetan's and Ethiopic's, which Unicode calls punctuation


class Scratch(NamedTuple):
    """Buffers for one text, reused for each text."""

    excerpt: Bytes
    words: Words
    word_count: NDArray[np.int64]
    slots: NDArray[np.uint16]  # by a term's hash, its place in `terms`
    terms: Hashes
    counts: NDArray[np.uint16]
    first_words: NDArray[np.uint16]  # where each term is first used
    seen_lines: NDArray[np.uint16]
    layout: Floats  # a value for each name in LAYOUT


def new_scratch() -> Scratch:
    words = room_for_words(np.array([0, EXCERPT_BYTES]))
    most = 2 * len(words.starts) + _TITLE_WORDS + 1
    return Scratch(
        np.zeros(EXCERPT_BYTES + 2 * WIDTH, np.uint8),
        words,
        np.zeros(1, np.int64),
        np.zeros(_SLOTS, np.uint16),
        np.zeros(most, np.uint64),
        np.zeros(most, np.uint16),
        np.zeros(most, np.uint16),
        np.zeros(_LINE_SLOTS, np.uint16),
        np.zeros(len(LAYOUT), np.float32),
    )


@lean_kernel
def describe(texts: Texts, index: int, simplified: NDArray[np.uint16], scratch: Scratch) -> int:
    """Fill `scratch` from one text, and return the number of its distinct terms.

    `simplified` maps the code of each Chinese character to that of its simplified form.
    """
    start, end = texts.offsets[index], texts.offsets[index + 1]
    size = _cut_excerpt(texts.data, start, end, scratch.excerpt)
    count = scratch.word_count[0] = split_words(scratch.excerpt, 0, size, scratch.words)
    layout = scratch.layout
    layout[:] = 0
    layout[_LENGTH] = min(end - start, _LONG_BYTES)
    _normalise(scratch.excerpt, scratch.words, count, simplified)
    _tally_layout(scratch.excerpt, size, scratch.words, count, scratch.seen_lines, layout)
    distinct = _count_terms(scratch, count)

    words, lines = max(layout[_WORDS], np.float32(1)), max(layout[_LINES], np.float32(1))
    for column in range(len(COUNTS)):  # an eighth root is close to a logarithm, and rounds alike on every processor
        layout[column] = np.sqrt(np.sqrt(np.sqrt(layout[column] + np.float32(1))))
    for column in range(len(COUNTS), len(LAYOUT)):
        layout[column] = np.sqrt(min(layout[column] / (words if column < _SHORT_LINES else lines), np.float32(2)))
    return distinct


def spell_term(scratch: Scratch, place: int) -> str:
    """A term of the text last described, as it is written there."""
    word = int(scratch.first_words[place])
    start, end = scratch.words.starts[word], scratch.words.ends[word]
    if scratch.terms[place] % 4 == PAIR and word:
        gap = scratch.excerpt[scratch.words.ends[word - 1] : start].tobytes()
        start = scratch.words.starts[word - 1] if gap in (b"", b" ") else start
    return scratch.excerpt[start:end].tobytes().decode().lower()


@lean_inline
def _cut_excerpt(data: Bytes, start: int, end: int, out: Bytes) -> int:
    """A short text whole; of a long one the opening, and samples spread evenly up to its end."""
    if end - start <= EXCERPT_BYTES:
        return _copy(data, start, end, out, 0)
    filled = _copy(data, start, start + _OPENING_BYTES, out, 0)
    for sample in range(1, _SAMPLES + 1):
        stop = start + _OPENING_BYTES + (end - start - _OPENING_BYTES) * sample // _SAMPLES
        out[filled] = ord(" ")
        filled = _copy(data, stop - _SAMPLE_BYTES, stop, out, filled + 1)
    return filled


@lean_inline
def _copy(data: Bytes, start: int, end: int, out: Bytes, filled: int) -> int:
    """Copy the whole characters between two bytes."""
    while start < end and data[start] & 0xC0 == 0x80:
        start += 1
    while start < end < len(data) and data[end] & 0xC0 == 0x80:
        end -= 1
    for step in range(np.uint64(end - start)):
        out[np.uint64(filled) + step] = data[np.uint64(start) + step]
    return filled + end - start


@lean_inline
def _normalise(data: Bytes, words: Words, count: int, simplified: NDArray[np.uint16]) -> None:
    """A number counts by its length alone, so that no model learns a year or a price."""
    for word in range(np.uint64(count)):
        if words.classes[word] & IDEOGRAPH:
            code = np.uint64(decode(data, words.starts[word])[0])
            words.hashes[word] = combine(np.uint64(1), np.uint64(simplified[code]) if code < len(simplified) else code)
        elif not words.classes[word] & LETTER:
            words.hashes[word] = combine(np.uint64(2), np.uint64(min(words.ends[word] - words.starts[word], 8)))


@lean_inline
def _add_term(scratch: Scratch, filled: np.uint64, value: np.uint64, kind: int, word: int) -> np.uint64:
    """Count one use of a term, and return the new number of terms.

    Whether a term is new cannot be predicted, so there is no branch on it. Two terms that share a slot evict each
    other, and may be listed twice. A slot left by an earlier text never matches, so the slots need no clearing.
    """
    term = value & ~np.uint64(3) | np.uint64(kind)
    slot = (term >> np.uint64(8)) % np.uint64(_SLOTS)
    earlier = np.uint64(scratch.slots[slot])
    is_known = (scratch.terms[earlier] == term) & (earlier < filled)
    scratch.terms[filled], scratch.counts[filled], scratch.first_words[filled] = term, 0, word
    place = filled + (earlier - filled) * np.uint64(is_known)
    scratch.counts[place] += 1
    scratch.slots[slot] = place
    return filled + np.uint64(not is_known)


@lean_inline
def _count_terms(scratch: Scratch, count: int) -> int:
    data, (starts, ends, hashes, _), layout = scratch.excerpt, scratch.words, scratch.layout
    filled = np.uint64(0)
    for word in range(np.uint64(count)):
        filled = _add_term(scratch, filled, hashes[word], WORD, word)
    words = filled
    previous, previous_end = np.uint64(_NEWLINE), np.uint64(0)
    for word in range(np.uint64(count)):
        start = np.uint64(starts[word])
        # The last byte of a mark stands for it. Every text opens as if after a line feed.
        is_spaced = (start > previous_end) & (data[start - np.uint64(start > 0)] == ord(" "))
        mark_end = start - np.uint64(is_spaced)
        mark = np.uint64(data[mark_end - np.uint64(mark_end > 0)])
        previous += (mark - previous) * np.uint64(mark_end > previous_end)
        filled = _add_term(scratch, filled, combine(previous * np.uint64(3) + np.uint64(1), hashes[word]), PAIR, word)
        previous, previous_end = hashes[word], np.uint64(ends[word])

    frequent = top = 0
    for uses in scratch.counts[words:filled]:
        frequent, top = frequent + uses * (uses >= 4), max(top, uses)
    each = layout[_WORDS] / max(count, 1)
    layout[_DISTINCT_WORDS], layout[_DISTINCT_PAIRS] = words * each, (filled - words) * each
    layout[_FREQUENT_PAIRS], layout[_TOP_PAIR] = frequent * each, top * each

    for word in range(np.uint64(min(count, _TITLE_WORDS))):
        filled = _add_term(scratch, filled, combine(np.uint64(TITLE), hashes[word]), TITLE, word)
    return int(np.int64(filled))


@lean_inline
def _length_of(classes: int) -> float:
    return 0.625 if classes & IDEOGRAPH else 0.3125 if classes & UNSPACED else 1.0


@lean_inline
def _tally_layout(
    data: Bytes, end: int, words: Words, count: int, seen_lines: NDArray[np.uint16], tally: Floats
) -> None:
    """Goes through the words and the marks between them, and closes a line at each line feed."""
    seen_lines[:] = 0
    line = clause = prose_run = short_run = 0.0
    line_hash = np.uint64(0)
    opening = closing = marks = dots = ticks = numbers = capitalised = 0
    has_colon = is_code = ends_sentence = ends_in_number = False
    position = 0
    for word in range(count + 1):
        gap_end = words.starts[np.uint64(word)] if word < count else end + 1
        if gap_end - position == 1 and word < count and data[np.uint64(position)] == ord(" "):
            position = gap_end
        while position < gap_end:
            code, position = decode(data, position) if position < end else (_NEWLINE, gap_end)
            classes = classes_of(code)
            if (classes & SPACE and code != _NEWLINE) or code in _WORD_SEPARATORS:
                continue
            tally[_IN_CLAUSES] += clause * (clause >= 5)
            tally[_LONGEST_CLAUSE], clause = max(tally[_LONGEST_CLAUSE], clause), 0.0
            if code != _NEWLINE:
                code = fold(code)
                mark = _MARK_OF[code] if code < len(_MARK_OF) else -1
                tally[_BY_MARK + (mark if mark >= 0 else _OTHER_MARK if classes & PUNCTUATION else _SYMBOL)] += 1
                tally[_SENTENCE_ENDS] += classes & SENTENCE_END != 0 and not ends_sentence
                ends_sentence |= classes & SENTENCE_END != 0
                dots += 3 if code == _ELLIPSIS else code == ord(".")
                ticks += code == ord("`") and not line
                has_colon |= code == ord(":")
                opening, closing, marks = opening or code, code, marks + (line > 0)
                continue
            if line:
                is_prose = line >= 12 and (ends_sentence or line >= 30) and dots < 3
                prose_run = prose_run + line if is_prose else prose_run * (line >= 8 or ends_sentence)
                short_run = short_run + 1 if line <= 8 and not ends_sentence else 0.0
                size = 0
                for most in _LINE_LENGTHS:
                    size += line > most
                seen = np.uint64(line_hash % np.uint64(_LINE_SLOTS))
                check = np.uint16(line_hash >> np.uint64(48)) | np.uint16(1)
                tally[_WORDS] += line
                tally[_LINES] += 1
                tally[_PROSE] += line * is_prose
                tally[_PROSE_RUN] = max(tally[_PROSE_RUN], prose_run)
                tally[_SHORT_RUN] = max(tally[_SHORT_RUN], short_run)
                tally[_LONGEST_LINE] = max(tally[_LONGEST_LINE], line)
                tally[_BY_LINE_LENGTH + size] += line
                tally[_IN_SENTENCE_LINES] += line * (ends_sentence and dots < 3)
                tally[_IN_ELLIPSIS_LINES] += line * (dots >= 3)
                tally[_IN_REPEATED_LINES] += line * (seen_lines[seen] == check)
                tally[_IN_TABLES] += line * (opening == ord("|"))
                tally[_IN_CODE] += line * is_code
                tally[_SHORT_LINES] += line <= 4
                tally[_SENTENCE_LINES] += ends_sentence and dots < 3
                tally[_ELLIPSIS_LINES] += dots >= 3
                tally[_QUESTIONS] += closing == ord("?")
                tally[_NUMBER_LINES] += ends_in_number
                tally[_COLON_LINES] += has_colon
                tally[_HEADINGS] += opening == ord("#")
                tally[_BULLETS] += opening == ord("-") or opening == ord("*") or opening == ord("•")
                seen_lines[seen] = check
            is_code ^= ticks >= 3
            line, line_hash = 0.0, np.uint64(0)
            opening = closing = marks = dots = ticks = 0
            has_colon = ends_sentence = False
        if word < count:
            classes = words.classes[np.uint64(word)]
            line, clause = line + _length_of(classes), clause + _length_of(classes)
            line_hash = line_hash * np.uint64(31) + words.hashes[np.uint64(word)]
            ends_in_number, ends_sentence, dots, closing, opening = classes & DIGIT != 0, False, 0, 0, opening or 1
            numbers += ends_in_number
            capitalised += classes & UPPER != 0
            position = words.ends[np.uint64(word)]
    tally[_NUMBERS], tally[_CAPITALISED] = numbers, capitalised


@lean_inline
def fill_sketch(words: Hashes, sketch: Hashes) -> None:
    """The lowest hash in each bin, among the 4-grams of the words."""
    sketch[:] = EMPTY_BIN
    state = np.uint64(0)
    for word in words:
        state = (state << np.uint64(16)) + word  # a word is shifted out after four steps
        gram = combine(np.uint64(1), state)
        place = gram % np.uint64(SKETCH_BINS)
        sketch[place] = min(sketch[place], gram)
