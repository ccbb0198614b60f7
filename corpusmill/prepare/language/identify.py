"""Each document's three main languages and their shares, by CLD2 or a fastText model.

Most documents are in one language, which their most unusual excerpts show at a fraction of the cost. The others are
read again in full. Code reads as English whatever its author speaks, so it is left out where there is prose beside it.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple, Self

import polars as pl
import pycld2

from corpusmill.config.language_codes import UNKNOWN, codes_of_labels, language_code
from corpusmill.config.signals import Langid
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.tables.signals import LANGUAGE_COLUMNS
from corpusmill.core.text.columns import FileLookup, edit_where
from corpusmill.core.text.fasttext_file import load_classifier
from corpusmill.core.text.markdown import FENCED_CODE
from corpusmill.prepare.language.excerpts import unusual_excerpts

_MAX_CHARACTERS, _PART = 40_000, 200  # a longer text is sampled, in evenly spread parts
_ALONE = 0.96  # of the excerpts, which were chosen to hold all that is foreign: the rest is a name or two
_SHORT = 300  # characters; in a longer text, a language that CLD2 cannot name is one that it does not know
_MIN_PROSE = 60  # ASCII characters; a few of any other script say as much
# An ASCII line that ends, starts or assigns as only code does.
_CODE_LINE = re.compile(
    r"[ \t]*+(?:.*(?:[{}]|[)\]];)$|[\w.\[\]]+ ?[-+:]?= ?\S.*|[\w.]+\(.*[),]$|</?[a-z].*>$|#include.*"
    r"|(?:def|class|if|elif|else|for|while|with|try|except)\b.*:$"
    r"|(?:import|from|package|using) [\w.]+(?:;|$| as | import ).*"
    r"|(?:const|let|var|int|return|raise|public|private|static) .*[=;()].*)"
)
_PART_OF_CODE = re.compile(r"(?:#|//|/\*|  |\t)[ -~\t]*")  # among those: a comment, or an indented line


@dataclass(frozen=True)
class LanguageModel:
    file: HashedFile | None = None  # of a fastText model; CLD2 needs none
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


class _FastText(NamedTuple):
    model: Any
    codes: dict[str, str]  # by label, without its prefix


def identify(texts: pl.Series, model: LanguageModel) -> pl.DataFrame:
    detect = partial(_by_fasttext, _load(model.file)) if model.file else _by_cld2
    texts = edit_where(texts, texts.str.contains("```|~~~"), _without_listings)
    excerpts = unusual_excerpts(texts).to_list() if model.sample else [""] * len(texts)
    size = texts.str.len_bytes()
    has_other_script = (size - texts.str.len_chars() > size // 50 + 20).to_list()  # more than quotes and dashes explain
    rows = []
    for row, excerpt in enumerate(excerpts):
        guess = detect(excerpt, partial(_whole, texts, row, model.sample))
        may_be_code = "en" in dict(guess.shares) and (len(guess.shares) > 1 or has_other_script[row])
        if may_be_code and (prose := _without_code_lines(_whole(texts, row, model.sample))):
            guess = of_prose if (of_prose := detect("", partial(str, prose))).shares else guess
        first, second, third = [*(guess.shares or [(UNKNOWN, 0.0)]), (None, 0.0), (None, 0.0)][:3]
        rows.append((first[0], guess.score, first[1], *second, *third))
    return pl.DataFrame(rows, {name: column.dtype for name, column in LANGUAGE_COLUMNS.items()}, orient="row")


def _without_listings(texts: pl.Series) -> pl.Series:
    prose = texts.str.replace_all(rf"{FENCED_CODE}|`[^`\n]+`", "")
    size = prose.str.len_bytes()
    return prose.zip_with(size + 5 * (size - prose.str.len_chars()) >= _MIN_PROSE, texts)


def _without_code_lines(text: str) -> str | None:
    """For code with no fence, as in a WET file. None if there is no code, or too little else."""
    lines = text.split("\n")
    rest = [line for line in lines if not (len(line) < _PART and line.isascii() and _CODE_LINE.match(line))]
    if len(lines) - len(rest) < 3:
        return None
    prose = "\n".join(line for line in rest if not _PART_OF_CODE.fullmatch(line))
    return prose if 6 * len(prose.encode()) - 5 * len(prose) >= _MIN_PROSE else None


def _whole(texts: pl.Series, row: int, sample: bool) -> str:
    text: str = texts[row]
    if not sample or len(text) <= _MAX_CHARACTERS:
        return text
    starts = range(0, len(text), len(text) * _PART // _MAX_CHARACTERS)
    return " ".join(text[start : start + _PART] for start in starts)


def _by_cld2(excerpts: str, whole: Callable[[], str]) -> Guess:
    if excerpts and (guess := _cld2(excerpts)).score >= _ALONE:
        return Guess(1.0, [(guess.shares[0][0], 1.0)])
    text = whole()
    guess = _cld2(text)
    return guess if guess.shares or len(text) > _SHORT else _cld2(text, best_effort=True)


def _cld2(text: str, best_effort: bool = False) -> Guess:
    """CLD2 gives no probability. The score is the main language's share, halved where CLD2 is unsure."""
    try:
        reliable, _, found = pycld2.detect(text, isPlainText=True, bestEffort=best_effort)
    except pycld2.error:  # it refuses control characters and noncharacters
        printable = "".join(character if character.isprintable() else " " for character in text)
        reliable, _, found = pycld2.detect(printable, isPlainText=True, bestEffort=best_effort)
    percents: dict[str, int] = {}
    for _, label, percent, _ in found:
        if percent and (language := language_code(label)) != UNKNOWN:
            percents[language] = percents.get(language, 0) + percent
    total = sum(percents.values())
    total = total if total >= 97 else 100  # each percentage is rounded down
    shares = sorted(((language, percent / total) for language, percent in percents.items()), key=lambda pair: -pair[1])
    share = shares[0][1] if shares else 0.0
    return Guess(share if reliable and not best_effort else share / 2, shares)


def _by_fasttext(model: _FastText, excerpts: str, whole: Callable[[], str]) -> Guess:
    """Shares come from labelling the text part by part. The score is the main language's probability for all of it."""
    text = whole().replace("\n", " ")
    if not any(map(str.isalpha, text)):  # fastText gives a confident label to any text
        return Guess(0.0, [])
    scores = _predict(model, text, 3)
    main = next(iter(scores), UNKNOWN)

    def language_of(part: str) -> str:
        return next((language for language, score in _predict(model, part, 1).items() if score >= 0.5), main)

    count = min(len(text.encode()) // _PART, 100)
    if count < 2 or (excerpts and all(language_of(part) == main for part in excerpts.split("\n")[:-1])):
        return Guess(scores.get(main, 0.0), [(main, 1.0)])
    sizes: Counter[str] = Counter()
    for number in range(count):
        part = text[len(text) * number // count : len(text) * (number + 1) // count]
        sizes[language_of(part)] += len(part.encode())
    shares = [(language, size / sizes.total()) for language, size in sizes.most_common()]
    return Guess(scores.get(shares[0][0], 0.0), shares)


def _predict(model: _FastText, line: str, count: int) -> dict[str, float]:
    """The likeliest languages first. Labels of one language, such as its scripts, add up."""
    scores: dict[str, float] = {}
    for label, probability in zip(*model.model.predict(line, count), strict=True):
        language = model.codes[label.removeprefix("__label__")]
        scores[language] = min(scores.get(language, 0) + float(probability), 1.0)
    return scores


@cache
def _load(file: HashedFile) -> _FastText:
    model = load_classifier("langid.model", file)
    codes = codes_of_labels([label.removeprefix("__label__") for label in model.get_labels()])
    if list(codes.values()).count(UNKNOWN) >= len(codes) / 2:
        raise BuildError(f"langid.model: the labels of {file.name} are not language codes, such as __label__en.")
    return _FastText(model, codes)
