"""Each document's three main languages and their shares, by CLD2 or a fastText model.

Most documents are in one language, which their most unusual excerpts show at a fraction of the cost. The others are
read again in full. Code reads as English whatever its author speaks, so it is left out where there is prose beside it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import pycld2

from corpusmill.config.language_codes import UNKNOWN, codes_of_labels, language_code
from corpusmill.config.signals import Langid
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.tables.signals import LANGUAGE_COLUMNS
from corpusmill.core.text.buffers import Positions
from corpusmill.core.text.columns import FileLookup, edit_where, split_lines
from corpusmill.core.text.fasttext_file import load_classifier
from corpusmill.core.text.fasttext_model import Classifier, Floats
from corpusmill.core.text.markdown import FENCED_CODE
from corpusmill.prepare.language.excerpts import unusual_excerpts
from corpusmill.prepare.language.han import plainly_chinese

_MAX_CHARACTERS, _PART = 40_000, 200  # a longer text is sampled, in evenly spread parts
_ALONE = 0.96  # of the excerpts, which were chosen to hold all that is foreign: the rest is a name or two
_SHORT = 300  # characters; in a longer text, a language that CLD2 cannot name is one that it does not know
_MIN_PROSE = 60  # ASCII characters; a few of any other script say as much
# An ASCII line that ends, starts or assigns as only code does.
_CODE_LINE = (
    r"^[ \t]*(?:.*(?:[{}]|[)\]];)$|[[:word:].\[\]]+ ?[-+:]?= ?\S.*|[[:word:].]+\(.*[),]$|</?[a-z].*>$|#include.*"
    r"|(?:def|class|if|elif|else|for|while|with|try|except)(?-u:\b).*:$"
    r"|(?:import|from|package|using) [[:word:].]+(?:;|$| as | import ).*"
    r"|(?:const|let|var|int|return|raise|public|private|static) .*[=;()].*)"
)
_PART_OF_CODE = r"^(?:#|//|/\*|  |\t)[ -~\t]*$"  # among those: a comment, or an indented line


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
    classifier: Classifier
    languages: list[str]  # of each label, and last that of no label


def identify(texts: pl.Series, model: LanguageModel) -> pl.DataFrame:
    detect = partial(_by_fasttext, _load(model.file)) if model.file else partial(_by_cld2, model.sample)
    texts = edit_where(texts, texts.str.contains("```|~~~"), _without_listings)
    size, length = texts.str.len_bytes(), texts.str.len_chars()
    has_other_script = (size - length > size // 50 + 20).to_list()  # more than quotes and dashes explain
    excerpts = unusual_excerpts(texts) if model.sample else _no_excerpts(len(texts))
    texts = edit_where(texts, (length > _MAX_CHARACTERS) & model.sample, _sampled)
    guesses = list(detect(texts, excerpts))

    may_be_code = [
        row
        for row, (_, shares) in enumerate(guesses)
        if (len(shares) > 1 or has_other_script[row]) and "en" in dict(shares)
    ]
    places, prose = _without_code_lines(texts.gather(may_be_code))
    for place, guess in zip(places, detect(prose, _no_excerpts(len(prose))), strict=True):
        if guess.shares:
            guesses[may_be_code[place]] = guess

    rows = []
    for score, shares in guesses:
        first, second, third = [*(shares or [(UNKNOWN, 0.0)]), (None, 0.0), (None, 0.0)][:3]
        rows.append((first[0], score, first[1], *second, *third))
    return pl.DataFrame(rows, {name: column.dtype for name, column in LANGUAGE_COLUMNS.items()}, orient="row")


def _no_excerpts(count: int) -> pl.Series:
    return pl.Series([""] * count, dtype=pl.String)


def _without_listings(texts: pl.Series) -> pl.Series:
    prose = texts.str.replace_all(rf"{FENCED_CODE}|`[^`\n]+`", "")
    return prose.zip_with(_is_enough(prose), texts)


def _without_code_lines(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """For code with no fence, as in a WET file. Which texts have code and enough prose, and that prose."""
    line, lines = pl.col("line"), split_lines(texts)
    is_short_ascii = (line.str.len_bytes() < _PART) & (line.str.len_bytes() == line.str.len_chars())
    lines = lines.with_columns(is_code=is_short_ascii & line.str.contains(_CODE_LINE))
    rest = lines.filter(pl.sum("is_code").over("index") >= 3).filter(
        ~pl.col("is_code"), ~line.str.contains(_PART_OF_CODE)
    )
    prose = rest.group_by("index", maintain_order=True).agg(line.str.join("\n"))
    prose = prose.filter(_is_enough(prose["line"]))
    return prose["index"], prose["line"]


def _is_enough(prose: pl.Series) -> pl.Series:
    return 6 * prose.str.len_bytes().cast(pl.Int64) - 5 * prose.str.len_chars() >= _MIN_PROSE


def _sampled(texts: pl.Series) -> pl.Series:
    def parts_of(text: str) -> Iterator[str]:
        return (text[start : start + _PART] for start in range(0, len(text), len(text) * _PART // _MAX_CHARACTERS))

    return pl.Series([" ".join(parts_of(text)) for text in texts])


def _by_cld2(by_script: bool, texts: pl.Series, excerpts: pl.Series) -> Iterator[Guess]:
    is_chinese = plainly_chinese(texts).tolist() if by_script else [False] * len(texts)
    for row, excerpt in enumerate(excerpts.to_list()):
        if is_chinese[row]:
            yield Guess(1.0, [("zh", 1.0)])
        elif excerpt and (guess := _cld2(excerpt)).score >= _ALONE:
            yield Guess(1.0, [(guess.shares[0][0], 1.0)])
        else:
            guess = _cld2(text := texts[row])
            yield guess if guess.shares or len(text) > _SHORT else _cld2(text, best_effort=True)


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


def _by_fasttext(model: _FastText, texts: pl.Series, excerpts: pl.Series) -> Iterator[Guess]:
    """Shares come from labelling the text part by part. The score is the main language's probability for all of it."""
    codes, numbers = np.unique(model.languages, return_inverse=True)
    lines = split_lines(excerpts).filter(pl.col("line") != "")
    rows = lines["index"].to_numpy().astype(np.int64)
    labels, probabilities = model.classifier.likeliest(texts, 3)
    of_lines, how_sure = model.classifier.likeliest(lines["line"], 1)
    main = numbers[labels[:, 0]]

    def languages_of(rows: Positions, labels: Positions, probabilities: Floats) -> Positions:
        return np.where(probabilities[:, 0] >= 0.5, numbers[labels[:, 0]], main[rows])

    may_be_mixed = (excerpts == "").to_numpy(writable=True)
    may_be_mixed[rows[languages_of(rows, of_lines, how_sure) != main[rows]]] = True
    counts = np.minimum(texts.str.len_bytes().to_numpy() // _PART, 100).astype(np.int64)
    [mixed] = np.nonzero(may_be_mixed & (counts >= 2))

    parts = pl.Series(
        [part for row in mixed.tolist() for part in _split(texts[row], int(counts[row]))], dtype=pl.String
    )
    rows = np.repeat(mixed, counts[mixed])
    languages = languages_of(rows, *model.classifier.likeliest(parts, 1))
    sizes: dict[int, Counter[int]] = {row: Counter() for row in mixed.tolist()}
    for row, language, size in zip(rows.tolist(), languages.tolist(), parts.str.len_bytes(), strict=True):
        sizes[row][language] += size
    main[mixed] = [own.most_common(1)[0][0] for own in sizes.values()]

    # Labels of one language, such as its scripts, add up.
    scores, names = np.minimum((probabilities * (numbers[labels] == main[:, None])).sum(axis=1), 1), codes.tolist()
    has_letters = texts.str.contains(r"\p{L}")  # fastText gives a confident label to any text
    for row, (score, language, is_text) in enumerate(zip(scores.tolist(), main.tolist(), has_letters, strict=True)):
        if not is_text:
            yield Guess(0.0, [])
        elif own := sizes.get(row):
            yield Guess(score, [(names[number], size / own.total()) for number, size in own.most_common()])
        else:
            yield Guess(score, [(names[language], 1.0)])


def _split(text: str, count: int) -> Iterator[str]:
    return (text[start:end] for start, end in pairwise(len(text) * number // count for number in range(count + 1)))


@cache
def _load(file: HashedFile) -> _FastText:
    classifier = load_classifier("langid.model", file)
    labels = [label.removeprefix("__label__") for label in classifier.labels]
    codes = codes_of_labels(labels)
    if list(codes.values()).count(UNKNOWN) >= len(codes) / 2:
        raise BuildError(f"langid.model: the labels of {file.name} are not language codes, such as __label__en.")
    return _FastText(classifier, [*(codes[label] for label in labels), UNKNOWN])
