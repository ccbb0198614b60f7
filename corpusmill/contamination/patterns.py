"""Turns the items of an evaluation set into the patterns to search for: n-grams, and each question in full.

An item often quotes a common text, such as a constitution or a passage to be read. So one n-gram shows only a shared
passage. A document holds the item itself if it has the whole question, the end of the question, or much of the answer.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from operator import add
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.config.clean import Clean
from corpusmill.config.contamination import Overlap
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import Item
from corpusmill.contamination.spelling import ANCHOR, Spelling, digest, room_for_spelling, spell
from corpusmill.core.tables.contamination import OWN, PATTERNS
from corpusmill.core.text.buffers import Bytes, Hashes, Positions, to_texts
from corpusmill.core.text.characters import IDEOGRAPH, LETTER, UNSPACED, classes_of, decode
from corpusmill.core.text.jit import inline, kernel
from corpusmill.prepare.cleaning.normalise import repair
from corpusmill.prepare.privacy.redaction import redact

# The weight of a word: Chinese has about five characters to three words, and Thai about three letters to a word.
_WORD, _IDEOGRAPH, _UNSPACED = 15, 9, 5
_SIZE, _HASH, _INFORMATION = range(3)

# Any quiz may ask a question that has only these words, so it is matched with its choices and not alone.
_STOCK_WORDS = (
    r"(?i)\b(which|what|one|two|of|the|these|those|this|following|below|above|statements?|sentences?|options?|answers?"
    r"|choices?|is|are|isn't|not|true|false|(in)?correct(ly)?|(in)?accurate|best|most|least|likely|an?|all|except|and"
    r"|or|choose|select|would|could|can|be|considered|given|from|among|about|regarding|please|right|wrong)\b"
    r"|[下列以面各项选说法叙描表述论中哪一个些种句子组的是不正确错误对有为恰当最关于请出属词语病没意思解释加点字音全都别]"
)

# Any text may list these in order, so like digits they carry no information.
_SEQUENCE_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty ii iii iv vi vii viii ix xi xii xiii monday tuesday wednesday thursday friday saturday "
    "sunday january february march april may june july august september october november december "
    "jan feb mar apr jun jul aug sep oct nov dec 〇零一二三四五六七八九十甲乙丙丁戊己庚辛壬癸子丑寅卯辰巳午未申酉戌亥"
)

_LONG_QUESTION = 400  # characters; such a question has n-grams of its own, and needs no choices
_ENDING_BYTES = 120  # a shorter end of a question, such as "What is the most likely diagnosis?", is too common
_DISTINCTIVE_BYTES = 40  # a last sentence and choices of this length identify an item

# The share of a text's n-grams that make a copy of it. One changed word changes thirteen of them.
_ANSWER_SHARE = 1 / 3
_QUESTION_SHARE = 3 / 4

_LABELS = ([" "] * 26, [f" {letter} " for letter in ascii_lowercase], [f" {number} " for number in range(1, 27)])
_SENTENCE_END = re.compile(r"""(?:[.!?]["”']?\s|\n|[。！？]”?)\s*""")
_QUOTATION = re.compile(r'(?<!")"[^"]{40,}"(?!")|“[^”]{13,}”|「[^」]{13,}」|«[^»]{40,}»')


def make_patterns(items: list[Item], settings: Overlap, redaction: Redact) -> tuple[pl.DataFrame, pl.Series]:
    """Returns a frame of PATTERNS, and the numbers of the items whose question can be matched."""
    form = {"text": pl.String(), "ngrams": pl.Boolean(), "whole": pl.Boolean(), "own_from": pl.Float64()}
    texts = pl.DataFrame(list(wordings(items, settings.max_items)), {"number": pl.UInt32(), **form}, orient="row")
    # When looking for templates, items that share a whole text, such as a passage, count once.
    texts = texts.group_by(*form, maintain_order=True).agg(numbers="number").with_row_index("owner")
    particular = pl.col("text").str.replace_all(_STOCK_WORDS, "").str.contains(r"\w")
    found = _hash_patterns(_with_variants(texts.filter(~pl.col("whole") | particular), redaction), settings)

    found = found.with_columns(first=texts["numbers"].list.first().gather(found["owner"]))
    shared = (
        found.select("digest", "first").unique().group_by("digest").len().filter(pl.col("len") > settings.max_items)
    )
    found = found.join(shared, on="digest", how="anti", maintain_order="left")
    asked = texts[found["owner"].unique()].filter("whole")["numbers"].explode().unique()
    found = found.with_columns(evidence=_evidence(found, texts["own_from"].gather(found["owner"])))
    named = found.with_columns(number=texts["numbers"].list.head(settings.max_items).gather(found["owner"]))
    patterns = named.select(list(PATTERNS.columns)).explode("number").cast(PATTERNS.schema)
    # If an item has a pattern twice, keep the last, which has the most evidence.
    is_last = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift(-1)) for name in ("digest", "number"))
    return patterns.sort(*PATTERNS.columns).filter(is_last), asked


def _evidence(found: pl.DataFrame, own_from: pl.Series) -> pl.Series:
    """The weight of each pattern. A whole text reaches OWN alone, and so does the share `own_from` of its n-grams."""
    places = found["place"].to_numpy()
    each: pl.Series = (
        (OWN / (own_from * np.bincount(places)[places])).ceil().clip(None, OWN).fill_null(0).cast(pl.UInt32)
    )
    return each.scatter(found["is_whole"].arg_true(), OWN)


def _with_variants(texts: pl.DataFrame, redaction: Redact) -> pl.DataFrame:
    """Add each text as a web page, upper case or our own cleaning may have left it in the corpus."""
    unusual = texts.filter(pl.col("text").str.contains(r"[^\s -~\p{Han}\p{P}]|&#?\w+;"))
    if unusual.height:
        repaired, _ = repair(pl.Series([html.unescape(text) for text in unusual["text"]]), "prose", Clean())
        plain = repaired.str.normalize("NFKC")
        for form in (repaired, repaired.str.normalize("NFD"), plain, plain.str.to_uppercase()):
            texts = pl.concat([texts, unusual.with_columns(text=form).filter(form != unusual["text"])])
    redacted, _ = redact(texts["text"], redaction)
    return pl.concat([texts, texts.with_columns(text=redacted).filter(redacted != texts["text"])])


def _hash_patterns(texts: pl.DataFrame, settings: Overlap) -> pl.DataFrame:
    """Each pattern with the `place` and the `owner` of its text."""
    data, offsets = to_texts(pl.concat([pl.Series("text", [_SEQUENCE_WORDS]), texts["text"]]))
    spelling = room_for_spelling(offsets)
    found = np.empty((5, len(data) // 2 + 2 * texts.height), np.uint64)
    room = np.empty((3, len(spelling.starts)), np.int64)
    wanted = texts.select("ngrams", "whole").to_numpy(order="c", writable=True)
    count = _find(data, offsets, wanted, settings.ngram, settings.min_words, spelling, room, found)
    frame = pl.DataFrame(dict(zip(("anchor", "length", "digest", "place", "is_whole"), found[:, :count], strict=True)))
    return frame.cast({"place": pl.Int64, "is_whole": pl.Boolean}).with_columns(texts["owner"].gather(frame["place"]))


@inline
def _weigh(data: Bytes, start: int, end: int, sequence_words: Positions, spelling: Spelling, room: Positions) -> int:
    """Fill in each word's size, hash and information (0 for a number or single letter). Return the word count."""
    count = spell(data, start, end, spelling)
    for word in range(count):
        classes = classes_of(decode(data, start + spelling.places[word])[0])
        length = np.int64(spelling.starts[word + 1]) - np.int64(spelling.starts[word])
        size = _IDEOGRAPH if classes & IDEOGRAPH else _UNSPACED if classes & UNSPACED else _WORD
        hashed = np.int64(digest(spelling.symbols, np.int64(spelling.starts[word]), length))
        is_informative = classes & LETTER != 0 and (length > 1 or size != _WORD)
        for place in range(len(sequence_words)):
            is_informative &= sequence_words[place] != hashed
        room[_SIZE, word], room[_HASH, word], room[_INFORMATION, word] = size, hashed, size * is_informative
    return count


@inline
def _measure(room: Positions, first: int, count: int, wanted: int) -> tuple[int, int, int]:
    """Take words from `first` up to the size `wanted`. Return the end, the size, and distinct words' information."""
    end, size, information = first, 0, 0
    while end < count and size < wanted:
        is_new = True
        for earlier in range(first, end):
            is_new &= room[_HASH, earlier] != room[_HASH, end]
        end, size, information = end + 1, size + room[_SIZE, end], information + room[_INFORMATION, end] * is_new
    return end, size, information


@inline
def _add(spelling: Spelling, first: int, end: int, text: int, is_whole: bool, found: Hashes, count: int) -> int:
    start = np.int64(spelling.starts[first])
    length = np.int64(spelling.starts[end]) - start
    if length < ANCHOR:
        return count
    found[0, count], found[1, count] = digest(spelling.symbols, start, ANCHOR), length
    found[2, count], found[3, count], found[4, count] = digest(spelling.symbols, start, length), text, is_whole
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
    """An n-gram counts if two fifths of it are distinct words with information, and a whole text if two words are.

    The first text holds the sequence words.
    """
    sequence_words = room[_HASH, : _weigh(data, offsets[0], offsets[1], room[_HASH, :0], spelling, room)].copy()
    count = 0
    for text in range(len(wanted)):
        words = _weigh(data, offsets[text + 1], offsets[text + 2], sequence_words, spelling, room)
        for first in range(words if wanted[text, 0] else 0):
            end, size, information = _measure(room, first, words, ngram * _WORD)
            if size >= ngram * _WORD and 5 * information >= 2 * ngram * _WORD:
                count = _add(spelling, first, end, text, False, found, count)
        if wanted[text, 1]:
            _, size, information = _measure(room, 0, words, 200 * _WORD)
            if size >= min(min_words, ngram) * _WORD and information >= 2 * _WORD:
                count = _add(spelling, 0, words, text, True, found, count)
    return count


class Wording(NamedTuple):
    """One form in which a document may hold an item."""

    number: int  # of its item
    text: str
    ngrams: bool = False  # whether its n-grams are looked for
    whole: bool = False  # whether it is looked for whole, as each form of the question is
    own_from: float | None = None  # the share of its n-grams from which a document holds the item itself


def wordings(items: list[Item], max_items: int) -> Iterator[Wording]:
    distinct = {(" ".join(item.questions), *sorted(item.choices)) for item in items}
    uses = Counter(wording[0] for wording in distinct)
    ending_of = {question: _ending(question) for question in uses}
    endings = Counter(ending_of.values())
    for number, item in enumerate(items):
        question = " ".join(item.questions)
        if uses[question] <= max_items or len(question) > _LONG_QUESTION:  # or it only introduces the choices
            for text in item.questions:
                may_quote = item.choices or _may_be_mostly_quoted(text)
                yield Wording(number, text, ngrams=True, whole=True, own_from=None if may_quote else _QUESTION_SHARE)
        shared = (*item.choices, *item.passages)
        yield from (Wording(number, text, ngrams=True) for text in shared if len(text.encode()) >= ANCHOR)
        yield from (Wording(number, text, ngrams=True, own_from=_ANSWER_SHARE) for text in item.others)
        yield from (Wording(number, text, whole=True) for text in _whole_forms(question, item))
        if (ending := ending_of[question]) and endings[ending] == 1:
            yield Wording(number, ending, whole=True)


def _may_be_mostly_quoted(question: str) -> bool:
    has_lines_to_read = "\n" in question and question.endswith(("?", "？"))
    return has_lines_to_read or 2 * sum(map(len, _QUOTATION.findall(question))) > len(question)


def _whole_forms(question: str, item: Item) -> Iterator[str]:
    """Further forms to match in full: the question's fields joined, and the question with its choices."""
    if len(question) <= _LONG_QUESTION:
        if len(item.questions) > 1:
            yield question
        yield from _with_choices(question, item.choices)
    if len("".join(item.choices).encode()) >= _DISTINCTIVE_BYTES:
        *before, asked = _SENTENCE_END.split(question[-_LONG_QUESTION:].rstrip(" \n.!?。！？"))
        if before and len(asked.encode()) >= _DISTINCTIVE_BYTES:
            yield from _with_choices(asked, item.choices)


def _ending(question: str) -> str:
    """The last words of a long question. Only one that ends with a question mark, and so not with a quotation."""
    if not question.endswith(("?", "？")) or len(encoded := question.encode()) <= _ENDING_BYTES:
        return ""
    return re.sub(r"^[^\s\u3400-\u9fff]*", "", encoded[-_ENDING_BYTES:].decode(errors="ignore"))  # from a word's start


def _with_choices(question: str, choices: list[str]) -> list[str]:
    return [question + "".join(map(add, labels, choices)) for labels in _LABELS] if choices else []
