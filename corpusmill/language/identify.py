"""Each document's three main languages and their shares, by CLD2 or a fastText model.

Most documents are in one language, which evenly spread excerpts show at a fraction of the cost. The others are read
again in full.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple, Self

import polars as pl

from corpusmill.build.shards import Pinned
from corpusmill.config.langid import Langid
from corpusmill.config.language_codes import UNKNOWN, language_code
from corpusmill.errors import BuildError
from corpusmill.tables.signals import LANGUAGE_COLUMNS
from corpusmill.text.columns import FileLookup, replace_found

_EXCERPTS, _EXCERPT_BYTES = 8, 80
_MOST_BYTES = 32_000  # of a longer text, this much is read, in many excerpts
_SHORT_BYTES = 300
# CLD2 raises on control characters and noncharacters.
_REFUSED = r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\p{Noncharacter_Code_Point}]"


@dataclass(frozen=True)
class LanguageModel:
    file: Pinned | None = None  # of a fastText model; CLD2 needs none
    sample: bool = True

    @classmethod
    def of(cls, settings: Langid, files: FileLookup) -> Self:
        found = files(settings.model)
        if len(found) > 1:
            raise BuildError(f"langid.model: '{settings.model}' matches {len(found)} files. Name one fastText model.")
        return cls(found[0] if found else None, settings.sample)


class Guess(NamedTuple):
    score: float
    shares: list[tuple[str, float]]  # the main language first
    alone: bool = False  # sure, and no other language was seen


def identify(texts: pl.Series, model: LanguageModel) -> pl.DataFrame:
    detect: Callable[[str, bool], Guess] = partial(_by_fasttext, _load(model.file)) if model.file else _by_cld2
    texts = replace_found(texts, _REFUSED, " ")
    rows = []
    for text, size in zip(texts, texts.str.len_bytes(), strict=True):
        guess = None
        if model.sample and size > 1.5 * _EXCERPTS * _EXCERPT_BYTES:
            count = min(_EXCERPTS + size // 2000, 100)
            guess = detect(_excerpts(text, count, _EXCERPT_BYTES * len(text) // size), True)
        if not (guess and guess.alone):
            long = model.sample and size > _MOST_BYTES
            guess = detect(_excerpts(text, 160, _MOST_BYTES // 160 * len(text) // size) if long else text, False)
        first, second, third = [*(guess.shares or [(UNKNOWN, 0.0)]), (None, 0.0), (None, 0.0)][:3]
        rows.append((first[0], guess.score, first[1], *second, *third))
    return pl.DataFrame(rows, {name: column.dtype for name, column in LANGUAGE_COLUMNS.items()}, orient="row")


def _excerpts(text: str, count: int, length: int) -> str:
    """One from the middle of each of `count` equal parts."""
    step = len(text) // count
    return " ".join([text[start : start + length] for start in range((step - length) // 2, step * count, step)])


def _by_cld2(text: str, excerpts: bool) -> Guess:
    """CLD2 gives no probability. The score is the main language's share, halved where CLD2 calls it unreliable."""
    import pycld2

    reliable, size, found = pycld2.detect(text, isPlainText=True)
    if not excerpts and found[0][1] == "un" and size < _SHORT_BYTES:
        reliable, found = False, pycld2.detect(text, isPlainText=True, bestEffort=True)[2]
    shares: dict[str, float] = {}
    for _, label, percent, _ in found:
        if percent and label != "un" and (language := language_code(label)) != UNKNOWN:
            shares[language] = shares.get(language, 0) + percent
    total = sum(shares.values())
    total = total if total >= 97 else 100  # each share is rounded down
    ranked = sorted(((language, percent / total) for language, percent in shares.items()), key=lambda pair: -pair[1])
    share = ranked[0][1] if ranked else 0.0
    return Guess(share if reliable else share / 2, ranked, reliable and share == 1)


def _by_fasttext(model: Any, text: str, excerpts: bool) -> Guess:
    """The score is the probability of the whole text's label. Shares come from labelling it piece by piece."""
    if not any(map(str.isalpha, text)):  # fastText is sure of a label for any text
        return Guess(0.0, [])
    text = text.replace("\n", " ")
    main, score = _predict(model, text)
    sizes: Counter[str] = Counter()
    count = max(1, min(len(text) // 150, 4 if excerpts else 50))
    for part in range(count):
        piece = text[len(text) * part // count : len(text) * (part + 1) // count]
        language, probability = _predict(model, piece) if count > 1 else (main, score)
        sizes[language if probability >= 0.5 else main] += len(piece.encode())
    shares = [(main, sizes[main]), *(pair for pair in sizes.most_common() if pair[0] != main)]
    return Guess(score, [(name, size / sizes.total()) for name, size in shares], score >= 0.9 and len(shares) == 1)


def _predict(model: Any, line: str) -> tuple[str, float]:
    [label], [probability] = model.predict(line)
    return language_code(label.removeprefix("__label__")), min(float(probability), 1.0)


@cache
def _load(file: Pinned) -> Any:
    import fasttext

    try:
        model = fasttext.load_model(str(file.path))
    except (ValueError, MemoryError, RuntimeError):
        raise BuildError(f"langid.model: {file.name} is not a fastText model, or is damaged.") from None
    labels = [language_code(label.removeprefix("__label__")) for label in model.get_labels()]
    if labels.count(UNKNOWN) >= len(labels) / 2:
        raise BuildError(f"langid.model: the labels of {file.name} are not language codes, such as __label__en.")
    return model
