"""Joins a paragraph's lines. Whether a break hides a hyphen or a space is told by the rest of the document."""

import re
from collections import Counter
from itertools import pairwise

from corpusmill.sources.joining import join_lines
from corpusmill.sources.readers.pdf.runs import Run

_WORDS = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN = re.compile(r"(?<![^\W\d_])([^\W\d_]++)-\n([^\W\d_]+)")
_FIRST_PARTS = {
    "self",
    "well",
    "non",
    "long",
    "short",
    "high",
    "low",
    "state",
    "cross",
    "so",
    "half",
    "ill",
    "two",
    "three",
}
_LAST_PARTS = re.compile(
    "based|effective|specific|dependent|free|related|known|term|scale|level|driven|oriented|induced|friendly|aware|"
    "quality|dimensional|defined|sized|year|old|owned|resistant|sensitive|intensive|efficient|type|order|purpose"
)
# What is left of a word that was hyphenated: an ending, or letters that begin no word.
_FRAGMENT = re.compile(
    r"(?:\w{,3}(?:ment|[ts]ion|ing|it[yi]e?|[ae]nce|ture|tive|ous|ness|ble|cal|ial|ung|keit|heit|lich)(?:s|ly|al|en)?"
    r"|\w{1,3}(?:ed|ly|er|es|al|en)|[^aeiou]?[aeiouy][^aeiou]?)"
)
_HANGUL = re.compile("[가-힣]")
# Korean particles and endings, which never begin a word.
_ENDING = re.compile(r"(?:[습입합됩]?니다|니까|다(?=\.)|[을를은는의에와과로며고]|에서|에게|으로|부터|까지)(?![가-힣])")
_URL = re.compile(r"(?:https?:|ftp:|\bwww\.|\bdoi\.org/)[!-~]*$")
# More of a path, a file name or a query; not a new address, a date, an abbreviation or "and/or".
_URL_REST = re.compile(
    r"(?!https?:|ftp:|www\.|doi:|and/or|\d+/\d+/\d+\W*$|\d{1,3}\.\d+\W*$)"
    r"[\w%~#?&=+./-]*(?:\w/|/\w|\w[_=]\w|\w\w\.(?:[a-z]{2}|\d))",
    re.ASCII,
)
_DOMAIN = re.compile(r"(?:com|org|net|edu|gov|io|html?|pdf|php)\b")


def splits_url(line: str, following: str) -> bool:
    """An address may also end with its line, so the next word must look like the rest of one."""
    if not (("/" in line or "www." in line or line[-1] == ":") and (url := _URL.search(line.rpartition(" ")[2]))):
        return False
    rest = following.partition(" ")[0]
    if url[0].endswith(("://", "www.", "-", "_", "=", "&", "%", "#", "~")) or rest.startswith("//"):
        return True
    if line[-1] == ".":
        return bool(_DOMAIN.match(rest) or (_URL_REST.match(rest) and not rest[0].isupper()))
    return (line[-1] in "/?" or rest[:1] in "/.?#_") and bool(_URL_REST.match(rest))


class LineJoiner:
    def __init__(self, paragraphs: list[list[Run]]) -> None:
        text = " ".join("\n".join(line.text for line in lines) for lines in paragraphs).lower()
        parts = _BROKEN.split(text)
        self._words = Counter(_WORDS.findall(" ".join(parts[::3])))
        mended = sum(first + second in self._words for first, second in zip(parts[1::3], parts[2::3], strict=True))
        pairs = [pair for lines in paragraphs for pair in pairwise(lines[:-1])]
        is_justified = sum(abs(a.right - b.right) < 1 for a, b in pairs) > 0.5 * len(pairs)
        # Word processors set ragged text, and break a line only at a hyphen that is there already.
        self._hyphenates = is_justified or mended > 0.2 * len(parts[1::3])
        korean = [line for lines in paragraphs for line in lines[:-1] if _HANGUL.match(line.text[-1])]
        self._keeps_spaces = sum(line.has_space_after for line in korean) > 0.1 * len(korean)

    def join(self, lines: list[Run]) -> str:
        texts = [lines[0].text]
        for line, following in pairwise(lines):
            if splits_url(texts[-1], following.text) or self._splits_korean_word(line, following):
                texts[-1] += following.text
            else:
                texts.append(following.text)
        text = join_lines(texts, after_hyphen="\n")
        return _BROKEN.sub(self._mended, text).replace("\n", "") if "\n" in text else text

    def _splits_korean_word(self, line: Run, following: Run) -> bool:
        """Korean may break at any syllable. Most programs leave the space at the end of a line where there was one."""
        if line.has_space_after or not (_HANGUL.match(line.text[-1]) and _HANGUL.match(following.text)):
            return False
        whole = line.text.rpartition(" ")[2] + _WORDS.findall(following.text)[0]
        return self._keeps_spaces or whole in self._words or bool(_ENDING.match(following.text))

    def _mended(self, match: re.Match[str]) -> str:
        first, second, words = match[1].lower(), match[2].lower(), self._words
        whole, parted = words[first + second], words[f"{first}-{second}"]
        if whole or parted:
            return match[1] + ("-" if parted > whole else "") + match[2]
        if second in ("and", "or", "und", "oder") and len(first) > 2:  # as in "pre- and post-war"
            return f"{match[1]}- {match[2]}"
        neighbours = match.string[match.start() - 1], match.string[match.end() : match.end() + 1]
        is_compound = (
            len(first) == 1
            or first in _FIRST_PARTS
            or (len(first) > 3 and _LAST_PARTS.fullmatch(second))
            or (min(len(first), len(second)) > 3 and words[first] and words[second])
            or (match[2][0].isupper() and not match[1].isupper())
            or ("-" in neighbours and max(words[first], words[second]) > 1)
            or not (self._hyphenates or _FRAGMENT.fullmatch(second))
        )
        return match[1] + ("-" if is_compound else "") + match[2]
