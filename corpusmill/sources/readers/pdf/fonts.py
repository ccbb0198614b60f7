"""Fonts that do not say which characters they draw, or that say it wrongly."""

import re
import unicodedata
from collections import Counter, defaultdict

from corpusmill.core.text.holes import HOLE
from corpusmill.sources.readers.pdf.characters import LARGE_FONT
from corpusmill.sources.readers.pdf.runs import Run

_UNMAPPED = re.compile("[\ufffd\ue000-\uf8df]")
_BRACKET_PARTS = re.compile("[\uf8e0-\uf8ff]")
_WORD = re.compile("[A-Za-z]{4,}")
_UNSPEAKABLE = re.compile("[^aeiouyAEIOUY]{4}|[a-z][A-Z].*[a-z][A-Z]")
_VOWELS = b"aeiouyAEIOUY"
_MARKS = b"!\"#$%&'*+;<=>?@\\^`~"
_LATIN_1 = re.compile("[\x7f-\xff]")
_HAN = re.compile("[\u3400-\u9fff]")
_COMMON_HAN = ("gb2312", "big5", "shift_jis")  # two bytes for each character that is in everyday use
_SAMPLE = 600  # characters of a font on one page


def legible(runs: list[Run]) -> list[Run] | None:
    """The runs, with a hole for what cannot be decoded. None if that is much of the page."""
    by_font = defaultdict(list)
    for run in runs:
        by_font[run.font].append(run)
    lost, total = 0, sum(len(run.text) for run in runs)
    for same in by_font.values():
        if not same[0].is_code and _is_nonsense(" ".join(run.text for run in same)[:_SAMPLE]):
            for run in same:
                run.text = "\ufffd" * len(run.text) + HOLE
    for run in runs:
        if not run.text.isascii():
            text, count = _UNMAPPED.subn(HOLE, _BRACKET_PARTS.sub("", run.text))
            # Alone, such a character is an ornament, or else a tall bracket of a formula.
            is_needed = text.strip(f"{HOLE} ") or count > 8 or LARGE_FONT.search(run.font)
            run.text, lost = text.strip() if is_needed else "", lost + count
    return None if lost > 0.3 * total else [run for run in runs if run.text]


def _is_nonsense(text: str) -> bool:
    """As when the numbers of glyphs, or the bytes of another encoding, are taken for characters."""
    if (length := len(text) - text.count(" ")) < 80:
        return False
    plain = text.encode("ascii", "ignore")
    if len(plain) - len(plain.translate(None, _MARKS)) > 0.3 * length and len(set(plain) & set(_MARKS)) > 7:
        return True
    if len(text) - len(plain) > 0.5 * length:
        if len(han := "".join(_HAN.findall(text))) > 0.5 * length:
            return max(len(han.encode(common, "ignore")) for common in _COMMON_HAN) < 0.7 * 2 * len(han)
        scripts = Counter(unicodedata.name(one, "").partition(" ")[0] for one in set(text) if one.isalpha())
        is_mixed = len(scripts) > 7 and max(scripts.values()) < 0.5 * scripts.total()
        return is_mixed or len(_LATIN_1.findall(text)) > 0.6 * length
    words = set(_WORD.findall(text))
    letters = "".join(words).encode()
    if len(words) < 12 or len(letters) < 0.3 * length or len(set(letters.lower())) < 15:
        return False
    has_few_vowels = len(letters.translate(None, _VOWELS)) > 0.7 * len(letters)
    return has_few_vowels and sum(bool(_UNSPEAKABLE.search(word)) for word in words) > 0.35 * len(words)
