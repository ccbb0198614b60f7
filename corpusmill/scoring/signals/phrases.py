"""Counts the entries of word lists among a text's tokens, so that nothing matches inside a longer word."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import webencodings
from xxhash import xxh3_64_intdigest

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.text.buffers import Hashes, Positions, Texts, to_texts
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.words import Words, combine, room_for_words
from corpusmill.scoring.signals.lexicon import (
    CONTINUES,
    MARKS,
    SEED,
    Lexicon,
    add_entry,
    empty_lexicon,
    find_slot,
    load_dictionary,
)
from corpusmill.scoring.signals.tokens import split_tokens

BANNED, ADVERTISING, BAD_WORD, LOREM_IPSUM = 1, 2, 4, 8


class Lists(NamedTuple):
    phrases: Lexicon
    stop_words: Lexicon  # each language's under its own seed
    last_seen: Positions  # for each slot of `stop_words`, the last text that had it


def read_entries(key: str, files: Iterable[HashedFile]) -> tuple[str, ...]:
    """One to a line. A line that starts with `# ` is a comment."""
    entries: set[str] = set()
    for file in files:
        try:
            text, _ = webencodings.decode(file.path.read_bytes(), "utf-8", errors="strict")
        except UnicodeError:
            raise BuildError(f"{key}: {file.name} is not UTF-8 text. Save it as UTF-8.") from None
        lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("# ")]
        if not lines or "\0" in text:
            raise BuildError(f"{key}: {file.name} holds no words. Write one to a line, as UTF-8.")
        if sum(any(separator in line for separator in ",;\t，、") for line in lines) > len(lines) / 2:
            raise BuildError(f"{key}: {file.name} has several columns. Write one word or phrase to a line.")
        entries.update(line.strip('"') for line in lines)
    return tuple(sorted(entries))


def standard_ad_phrases() -> list[str]:
    return Path(__file__).with_name("ad_phrases.txt").read_text(encoding="utf-8").splitlines()


def seed_of(language: str) -> int:
    return xxh3_64_intdigest(language.encode()) | 1


def make_lists(phrases: Mapping[int, Sequence[str]], stop_words: Mapping[str, Sequence[str]]) -> Lists:
    """`phrases` are by mark, and `stop_words` by language."""
    stops = _make_lexicon([(word, seed_of(language), 1) for language, words in stop_words.items() for word in words])
    marked = _make_lexicon([(entry, int(SEED), mark) for mark, entries in phrases.items() for entry in entries])
    return Lists(marked, stops, np.zeros(len(stops), np.int64))


def _make_lexicon(entries: list[tuple[str, int, int]]) -> Lexicon:
    frame = pl.DataFrame(entries, {"text": pl.String, "seed": pl.UInt64, "mark": pl.UInt64}, orient="row")
    texts = to_texts(frame["text"].str.normalize("NFC"))
    lexicon = empty_lexicon(int(frame["text"].str.len_chars().sum()))
    words, tokens = room_for_words(texts.offsets), room_for_words(2 * texts.offsets)
    seeds, marks = frame["seed"].to_numpy(writable=True), frame["mark"].to_numpy(writable=True)
    _add_phrases(lexicon, texts, seeds, marks, load_dictionary(), words, tokens)
    return lexicon


@lean_kernel
def _add_phrases(
    lexicon: Lexicon, texts: Texts, seeds: Hashes, marks: Hashes, dictionary: Lexicon, words: Words, tokens: Words
) -> None:
    for index in range(len(seeds)):
        count = split_tokens(texts.data, texts.offsets[index], texts.offsets[index + 1], dictionary, words, tokens)
        add_entry(lexicon, tokens.hashes, count, seeds[index], marks[index])


@lean_inline
def count_phrases(hashes: Hashes, count: int, phrases: Lexicon, tally: Any) -> None:
    """A place where several entries of one list start counts once."""
    for first in range(count):
        prefix, found = SEED, np.uint64(0)
        for index in range(first, count):
            prefix = combine(prefix, hashes[index])
            entry = phrases[find_slot(phrases, prefix)]
            found |= entry & MARKS
            if not entry & CONTINUES:
                break
        if found:
            tally.banned_phrases += found & np.uint64(BANNED) != 0
            tally.ad_phrases += found & np.uint64(ADVERTISING) != 0
            tally.bad_words += found & np.uint64(BAD_WORD) != 0
            tally.lorem_ipsum += found & np.uint64(LOREM_IPSUM) != 0


@lean_inline
def count_stop_words(
    hashes: Hashes, count: int, stop_words: Lexicon, last_seen: Positions, seed: np.uint64, text: int
) -> int:
    """The number of stop words not yet seen in this text. `text` is its number, from 1."""
    found = 0
    for index in range(count):
        slot = find_slot(stop_words, combine(seed, hashes[index]))
        found += (stop_words[slot] & MARKS != 0) & (last_seen[slot] != text)  # a branch would often be mispredicted
        last_seen[slot] = text
    return found
