"""What to look for, given the items of a set: their n-grams, and each question whole."""

import unicodedata
from collections.abc import Iterator
from string import ascii_lowercase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.overlap import Overlap
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import Item
from corpusmill.contamination.spelling import ANCHOR, Spelling, digest, room_for_spelling, spell
from corpusmill.privacy.redaction import redact
from corpusmill.tables.contamination import PATTERNS
from corpusmill.text.buffers import Bytes, Hashes, Positions, to_texts
from corpusmill.text.characters import IDEOGRAPH, LETTER, UNSPACED, classes_of, decode
from corpusmill.text.jit import inline, kernel

# How much text a word is: Chinese has about five characters to three words, and Thai about three letters to a word.
_WORD, _IDEOGRAPH, _UNSPACED = 15, 9, 5
_LONG_QUESTION = 400  # characters; such a question has n-grams of its own, and needs no choices

# Any quiz may ask a question that has only these words, so it is matched with its choices and not alone.
_STOCK_WORDS = (
    r"(?i)\b(which|what|one|two|of|the|these|those|this|following|below|above|statements?|sentences?|options?|answers?"
    r"|choices?|is|are|isn't|not|true|false|(in)?correct(ly)?|(in)?accurate|best|most|least|likely|an?|all|except|and"
    r"|or|choose|select|would|could|can|be|considered|given|from|among|about|regarding|please|right|wrong)\b"
    r"|[下列以面各项选说法叙描表述论中哪一个些种句子组的是不正确错误对有为恰当最关于请出属词语病没意思解释加点字音全都别]"
)


def make_patterns(items: list[Item], settings: Overlap, redaction: Redact) -> pl.DataFrame:
    schema = pl.Schema({"number": pl.UInt32(), "text": pl.String(), "ngrams": pl.Boolean(), "whole": pl.Boolean()})
    texts = pl.DataFrame(list(_texts(items)), schema, orient="row")
    particular = pl.col("text").str.replace_all(_STOCK_WORDS, "").str.contains(r"\w")
    texts = texts.with_columns(pl.col("whole") & ((pl.col("text").str.len_bytes() > 200) | particular))
    # Items that hold the same text, such as one passage, count as one, and a hit names the first.
    texts = texts.unique(["text", "ngrams", "whole"], keep="first", maintain_order=True)
    texts = _with_variants(texts, redaction)

    data, offsets = to_texts(texts["text"])
    spelling = room_for_spelling(offsets)
    found = np.empty((4, len(data) // 2 + 2 * texts.height), np.uint64)
    room = np.empty((3, len(spelling.starts)), np.int64)
    wanted = texts.select("ngrams", "whole").to_numpy(order="c", writable=True)
    count = _find(data, offsets, wanted, settings.ngram, settings.min_words, spelling, room, found)
    anchors, lengths, digests, owners = found[:, :count]
    patterns = pl.DataFrame(
        {"anchor": anchors, "length": lengths, "digest": digests, "number": texts["number"].gather(owners)}
    ).cast(PATTERNS.schema)
    patterns = patterns.unique(["digest", "number"], maintain_order=True)
    return patterns.filter(pl.len().over("digest") <= settings.max_items).sort("anchor", maintain_order=True)


def _texts(items: list[Item]) -> Iterator[tuple[int, str, bool, bool]]:
    """Each with its item's number, whether its n-grams are wanted, and whether it is wanted whole."""
    for number, item in enumerate(items):
        yield from ((number, question, True, True) for question in item.questions)
        yield from ((number, text, True, False) for text in item.choices + item.others if len(text) >= ANCHOR // 2)
        question = " ".join(item.questions)
        if len(question) > _LONG_QUESTION:
            continue
        if len(item.questions) > 1:
            yield number, question, False, True
        if item.choices:
            for labels in ([""] * 26, ascii_lowercase, range(1, 27)):
                listed = " ".join(f"{label} {choice}" for label, choice in zip(labels, item.choices, strict=False))
                yield number, f"{question} {listed}", False, True
        elif item.others and len(question) < 100:
            yield number, f"{question} {item.others[0]}", False, True


def _with_variants(texts: pl.DataFrame, redaction: Redact) -> pl.DataFrame:
    """Add each text as cleaning may have left it in the corpus."""
    unusual = texts.filter(pl.col("text").str.contains(r"[^\x00-\x7f\p{Han}\p{P}\s]|&#?\w+;"))
    originals = unusual["text"].to_list()
    forms = [[unicodedata.normalize(form, text) for text in originals] for form in ("NFC", "NFKC")]
    if originals:
        import ftfy

        forms.append([ftfy.fix_text(text, unescape_html=True) for text in originals])
    for form in forms:
        normalised = pl.Series("text", form, pl.String)
        texts = pl.concat([texts, unusual.with_columns(normalised).filter(normalised != unusual["text"])])
    redacted, _ = redact(texts["text"], redaction)
    return pl.concat([texts, texts.with_columns(text=redacted).filter(redacted != texts["text"])])


@inline
def _weigh(data: Bytes, start: int, count: int, spelling: Spelling, room: Positions) -> None:
    """Fill in each word's size, what it tells, and its hash. A number or a single letter tells nothing."""
    for word in range(count):
        classes = classes_of(decode(data, start + spelling.places[word])[0])
        length = np.int64(spelling.starts[word + 1]) - np.int64(spelling.starts[word])
        size = _IDEOGRAPH if classes & IDEOGRAPH else _UNSPACED if classes & UNSPACED else _WORD
        room[0, word] = size
        room[1, word] = size if classes & LETTER and (length > 1 or size != _WORD) else 0
        room[2, word] = np.int64(digest(spelling.symbols, np.int64(spelling.starts[word]), length))


@inline
def _measure(room: Positions, first: int, count: int, wanted: int) -> tuple[int, int, int]:
    """Take words from `first` until they are `wanted` in size. Return the end, the size, and what the distinct tell."""
    end, size, information = first, 0, 0
    while end < count and size < wanted:
        is_new = True
        for earlier in range(first, end):
            is_new &= room[2, earlier] != room[2, end]
        end, size, information = end + 1, size + room[0, end], information + room[1, end] * is_new
    return end, size, information


@inline
def _add(spelling: Spelling, first: int, end: int, text: int, found: Hashes, count: int) -> int:
    start = np.int64(spelling.starts[first])
    length = np.int64(spelling.starts[end]) - start
    if length < ANCHOR:
        return count
    found[0, count], found[1, count] = digest(spelling.symbols, start, ANCHOR), length
    found[2, count], found[3, count] = digest(spelling.symbols, start, length), text
    return count + 1


@kernel
def _find(
    data: Bytes,
    offsets: Positions,
    wanted: NDArray[np.bool_],
    ngram: int,
    min_words: int,
    spelling: Spelling,
    room: Positions,
    found: Hashes,
) -> int:
    """An n-gram counts if over half of it is distinct words that tell something, and a whole text if two words do."""
    count = 0
    for text in range(len(offsets) - 1):
        words = spell(data, offsets[text], offsets[text + 1], spelling)
        _weigh(data, offsets[text], words, spelling, room)
        for first in range(words if wanted[text, 0] else 0):
            end, size, information = _measure(room, first, words, ngram * _WORD)
            if size >= ngram * _WORD and 2 * information > ngram * _WORD:
                count = _add(spelling, first, end, text, found, count)
        if wanted[text, 1]:
            _, size, information = _measure(room, 0, words, 200 * _WORD)
            if size >= min(min_words, ngram) * _WORD and information >= 2 * _WORD:
                count = _add(spelling, 0, words, text, found, count)
    return count
