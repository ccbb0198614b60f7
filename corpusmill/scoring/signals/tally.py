"""Counts all that the signals are made of: characters, tokens, lines, phrases and repeats.

A text over a megabyte is counted piece by piece, which bounds memory. Repeats are then found within each piece.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.text.buffers import WIDTH, Bytes, Hashes, Positions, Texts, to_texts
from corpusmill.core.text.characters import (
    DIGIT,
    GARBLED,
    IDEOGRAPH,
    INVISIBLE,
    LETTER,
    SENTENCE_END,
    SPACE,
    classes_of,
    decode,
)
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.lines import last_character, next_line
from corpusmill.core.text.windows import (
    ONE,
    Mask,
    below,
    between,
    count_of,
    digits_of,
    equal,
    find_byte,
    first_of,
    letters_of,
    plain_of,
    window_at,
)
from corpusmill.core.text.words import Words, combine, room_for_words
from corpusmill.scoring.signals.lexicon import Lexicon, load_dictionary
from corpusmill.scoring.signals.phrases import Lists, count_phrases, count_stop_words
from corpusmill.scoring.signals.repetition import (
    DUPLICATE_SIZES,
    Counter,
    clear,
    count_key,
    count_repeats,
    room_to_count,
)
from corpusmill.scoring.signals.tokens import split_tokens

PIECE_BYTES = 1 << 20
SHORT_LINE, LONG_LINE, FRAGMENT_WORDS = 30, 500, 3

_FIELDS = (
    # `characters` counts a run of white space once. `extra_length` is what syllables and ideographs add to a length.
    *("characters", "extra_length", "hangul", "latin_1", "letters", "digits", "garbled"),
    *("braces", "less_than", "greater_than", "hashes"),
    *("tokens", "words", "alpha_words", "word_characters", "longest_word", "ellipses", "sentences"),
    *("banned_phrases", "ad_phrases", "bad_words", "lorem_ipsum", "stop_words"),
    *("lines", "line_characters", "longest_line", "long_line_characters", "short_lines", "fragment_words"),
    *("bullet_lines", "ellipsis_lines", "punctuated_lines", "sentence_lines"),
    *("duplicate_lines", "duplicate_line_characters"),
    *("paragraphs", "duplicate_paragraphs", "duplicate_paragraph_characters"),
)
_TALLY = np.dtype([(name, np.int64) for name in _FIELDS], align=True)

_BRACE, _LESS, _GREATER, _HASH, _DOT, _DASH, _BULLET, _ELLIPSIS, _LINE_FEED = map(ord, "{<>#.-•…\n")
_CLOSERS = np.array([ord(mark) for mark in "\"')]*_”’“»«」』）】》"])
_TIBETAN_STOP = ord("།")


def tally(texts: pl.Series, lists: Lists, languages: Hashes, *, gopher: bool = True) -> pl.DataFrame:
    """A row of counts for each text. `languages` has the seed of each text's stop words, or zero.

    Stop words and n-grams are counted only for `gopher`.
    """
    buffers = to_texts(texts)
    most = min(int(np.diff(buffers.offsets).max(initial=0)), PIECE_BYTES) + 2
    words, tokens = room_for_words(np.array([0, most])), room_for_words(np.array([0, 2 * most]))
    tallies = np.zeros(len(texts), _TALLY)
    repeated = np.zeros((len(texts), DUPLICATE_SIZES.stop), np.int64)
    lists.last_seen[:] = 0
    room = words, tokens, np.zeros(most + 1, np.int64), room_to_count(most)
    _tally_texts(buffers, load_dictionary(), lists, languages, gopher, *room, tallies, repeated)
    grams = {f"gram_{size}_characters": repeated[:, size] for size in range(2, DUPLICATE_SIZES.stop)}
    return pl.DataFrame({name: tallies[name] for name in _FIELDS} | grams)


@lean_kernel
def _tally_texts(
    texts: Texts,
    dictionary: Lexicon,
    lists: Lists,
    languages: Hashes,
    gopher: bool,
    words: Words,
    tokens: Words,
    before: Positions,
    counter: Counter,
    tallies: NDArray[Any],
    repeated: Positions,
) -> None:
    data, offsets = texts
    for text in range(len(tallies)):
        start, counts = offsets[text], tallies[text]
        while start < offsets[text + 1]:
            end = _end_of_piece(data, start, offsets[text + 1])
            count = split_tokens(data, start, end, dictionary, words, tokens)
            _count_characters(data, start, end, counts)
            _count_tokens(data, tokens, count, before, counts)
            _count_lines(data, start, end, tokens, count, counter, counts)
            count_phrases(tokens.hashes, count, lists.phrases, counts)
            if gopher and languages[text]:
                counts.stop_words += count_stop_words(
                    tokens.hashes, count, lists.stop_words, lists.last_seen, languages[text], text + 1
                )
            if gopher:
                count_repeats(tokens.hashes, before, count, counter, repeated[text])
            start = end


@lean_inline
def _end_of_piece(data: Bytes, start: int, end: int) -> int:
    """Ends the piece at a line end in its second half if there is one, else at a character boundary."""
    if end - start <= PIECE_BYTES:
        return end
    for position in range(start + PIECE_BYTES - 1, start + PIECE_BYTES // 2, -1):
        if data[position] == _LINE_FEED:
            return position + 1
    return last_character(data, start + PIECE_BYTES)[1]


@lean_inline
def _length(data: Bytes, start: int, end: int) -> int:
    length = 0
    for position in range(start, end, WIDTH):
        length += count_of(~between(window_at(data, position, len(data)), 0x80, 0xBF) & below(end - position))
    return length


@lean_kernel
def _count_characters(data: Bytes, start: int, end: int, counts: Any) -> None:
    characters = extra = hangul = latin_1 = letters = digits = garbled = 0
    position, after_space = start, SPACE
    while position < end:
        if 32 <= data[np.uint64(position)] <= 126 or data[np.uint64(position)] == _LINE_FEED:
            window = window_at(data, position, end)
            length = first_of(~plain_of(window))
            spaces, taken = between(window, 10, 32), below(length)
            characters += length - count_of(spaces & (spaces << ONE | Mask(after_space != 0)) & taken)
            letters += count_of(letters_of(window) & taken)
            digits += count_of(digits_of(window) & taken)
            position, after_space = position + length, SPACE * (spaces >> Mask(length - 1) & ONE != 0)
            continue
        code, position = decode(data, position)
        classes = classes_of(code)
        if code >= 0x80:
            if classes & INVISIBLE:
                continue
            latin_1 += code <= 0xFF
            hangul += 0xAC00 <= code < 0xD7A4
            if classes & IDEOGRAPH:
                extra += 1 if 0x3040 <= code < 0x3100 else 2  # kana
        characters += classes & after_space == 0
        after_space = classes & SPACE
        letters += classes & LETTER
        digits += classes & DIGIT != 0
        garbled += classes & GARBLED != 0
    counts.characters += characters - (after_space != 0 and characters > 0)
    counts.extra_length += extra + hangul
    counts.hangul += hangul
    counts.latin_1 += latin_1
    counts.letters += letters
    counts.digits += digits
    counts.garbled += garbled

    counts.braces += _count_byte(data, start, end, _BRACE)
    counts.less_than += _count_byte(data, start, end, _LESS)
    counts.greater_than += _count_byte(data, start, end, _GREATER)
    counts.hashes += _count_byte(data, start, end, _HASH)


@lean_inline
def _count_byte(data: Bytes, start: int, end: int, byte: int) -> int:
    count = 0
    for position in range(start, end, WIDTH):
        count += count_of(equal(window_at(data, position, end), byte))
    return count


@lean_kernel
def _count_tokens(data: Bytes, tokens: Words, count: int, before: Positions, counts: Any) -> None:
    """Also fills `before`, the running total of the tokens' lengths."""
    starts, ends, _, classes = tokens
    words = alpha_words = word_characters = longest = ellipses = 0
    ascii_until = 0
    for index in range(count):
        length = ends[index] - starts[index]
        if ends[index] > ascii_until:
            length = _length(data, starts[index], ends[index])
            ascii_until = find_byte(data, ends[index], ends[count - 1], 0x80, 0xFF)
        before[index + 1] = before[index] + length
        is_word = classes[index] & (LETTER | DIGIT) != 0
        words += is_word
        word_characters += length * is_word
        alpha_words += classes[index] & LETTER
        longest = max(longest, length)
        if (not is_word) & (ends[index] - starts[index] >= 3):
            code = decode(data, starts[index])[0]
            ellipses += length // 3 if code == _DOT else code == _ELLIPSIS
    counts.tokens += count
    counts.words += words
    counts.alpha_words += alpha_words
    counts.word_characters += word_characters
    counts.longest_word = max(counts.longest_word, longest)
    counts.ellipses += ellipses


@lean_kernel
def _count_lines(data: Bytes, start: int, end: int, tokens: Words, count: int, counter: Counter, counts: Any) -> None:
    starts, _, hashes, classes = tokens
    mask = clear(counter.counts, _count_byte(data, start, end, _LINE_FEED) + 1)
    token, paragraph, paragraph_length = 0, np.uint64(0), 0
    first, last = next_line(data, start, end)
    while first < last:
        state, words, after_stop = np.uint64(_sum_of_bytes(data, first, last)), 0, False  # tokens' hashes ignore case
        while token < count and starts[token] < last:
            state = combine(state, hashes[token])
            is_word = classes[token] & (LETTER | DIGIT) != 0
            words += is_word
            counts.sentences += is_word & after_stop
            after_stop = (after_stop | (classes[token] & SENTENCE_END != 0)) & (not is_word)
            token += 1
        length = _length(data, first, last)
        _count_line(data, first, last, length, words, counts)
        if counter.counts[count_key(counter.keys, counter.counts, mask, state)] > 1:
            counts.duplicate_lines += 1
            counts.duplicate_line_characters += length

        paragraph, paragraph_length = combine(paragraph, state), paragraph_length + length + 1
        following, stop = next_line(data, last, end)
        breaks = 0
        for index in range(last, following):
            breaks += data[index] == _LINE_FEED
        if breaks > 1 or following == end:
            counts.paragraphs += 1
            if counter.counts[count_key(counter.keys, counter.counts, mask, paragraph)] > 1:
                counts.duplicate_paragraphs += 1
                counts.duplicate_paragraph_characters += paragraph_length - 1
            paragraph, paragraph_length = np.uint64(0), 0
        first, last = following, stop


@lean_inline
def _sum_of_bytes(data: Bytes, start: int, end: int) -> int:
    total = 0
    for position in range(np.uint64(start), np.uint64(end)):
        total += data[position]
    return total


@lean_inline
def _count_line(data: Bytes, first: int, last: int, length: int, words: int, counts: Any) -> None:
    counts.lines += 1
    counts.sentences += 1
    counts.line_characters += length
    counts.longest_line = max(counts.longest_line, length)
    counts.long_line_characters += length * (length > LONG_LINE)
    counts.short_lines += length <= SHORT_LINE
    opening = decode(data, first)[0]
    counts.bullet_lines += (opening == _DASH) | (opening == _BULLET)

    closing, position = last_character(data, last)
    dots = last - first >= 3 and data[last - 3] == data[last - 2] == data[last - 1] == _DOT
    counts.ellipsis_lines += dots or closing == _ELLIPSIS
    counts.punctuated_lines += _ends_sentence(closing)
    while position > first and _is_closer(closing):
        closing, position = last_character(data, position)
    counts.sentence_lines += _ends_sentence(closing)
    counts.fragment_words += words * (words <= FRAGMENT_WORDS and not _ends_sentence(closing))


@lean_inline
def _ends_sentence(code: int) -> bool:
    return classes_of(code) & SENTENCE_END != 0 or code == _TIBETAN_STOP


@lean_inline
def _is_closer(code: int) -> bool:
    found = False
    for index in range(len(_CLOSERS)):
        found |= _CLOSERS[index] == code
    return found
