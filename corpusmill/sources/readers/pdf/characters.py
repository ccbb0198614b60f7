"""The characters of a page, with ligatures, accents and symbols as a person sees them."""

import ctypes
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import pypdfium2.raw as pdfium

from corpusmill.sources.joining import WIDE
from corpusmill.sources.readers.pdf.calls import character_box, font_of
from corpusmill.sources.symbol_font import decode_symbols

_LIGATURES = {
    0x02: "-",
    0xFFFE: "-",
    0xAD: "-",
    **dict(zip(range(0xFB00, 0xFB05), ["ff", "fi", "fl", "ffi", "ffl"], strict=True)),
}
_ACCENTS = dict(zip("¨´`ˆˇ˜˘˚˝¸", "\u0308\u0301\u0300\u0302\u030c\u0303\u0306\u030a\u030b\u0327", strict=True))
_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")

# Where TeX's fonts have their ligatures, which a font without a character map leaves as control characters.
_TEX_LIGATURES = dict(zip("\x0b\x0c\x0e\x0f\x1b\x1c\x1d\x1e\x1f", "ﬀﬁﬃﬄﬀﬁﬂﬃﬄ", strict=True))
_TEX_LIGATURE = re.compile("[\x0b\x0c\x0e\x0f\x1b-\x1f](?:(?=[a-z]{2})|(?<=[a-z]{2}.))")
_CONTROLS = re.compile("[\x00\x01\x03-\x08\x0e-\x1b]")
_BLANK = re.compile("[\t\x0b\x0c\x1c-\x1f]")  # in TeX's font of large signs, these are tall bars and brackets
_PRIVATE = re.compile("[\uf020-\uf0ff]+")
_SPACED = re.compile(f"(?<={WIDE.pattern}) (?={WIDE.pattern})")

# Where PDFium does not know the name of a sign in TeX's fonts, it gives the letter that has the same code.
LARGE_FONT = re.compile(rb"CMEX|MathExtension|[tp]xex")
_TEX_FONTS = [
    (LARGE_FONT, "[!-'*-Z^-z]", "PXQYRZSTpqrsbcdefg", "∑∑∏∏∫∫⋃⋂√√√√ˆˆˆ˜˜˜"),  # the rest are tall brackets
    (
        re.compile(b"CMSY|MathSymbols"),
        "[!-'0-@a-z\xa1-\xa5\xb2-\xb4\xb8-\xd6]",
        "01234678<=>?9;bcdefghijknpr",
        "′∞∈∋△\u0338\u21a6∀ℜℑ⊤⊥∃∅⌊⌋⌈⌉{}⟨⟩|‖\\√∇",
    ),
    (re.compile(b"CMMI|MathItalic"), "(?![¨¯´µÂÃÊÎÑÔÕÛâãêîñôõû])[\x80-\xff]", "", ""),
]
_NOT_PLAIN = re.compile(f"[\x02\xad\u0338‘′↦\ud800-\ufb04\ufffe]|’’|{WIDE.pattern} ")
_COMPOUND_SIGN = re.compile("\u0338 ?(.)|↦ ?→|′′")


@lru_cache(256)
def signs_of(font: bytes) -> Callable[[str], str] | None:
    """What mends the text of a font, if it may need that."""
    for name, wrong, codes, signs in _TEX_FONTS:
        if name.search(font):
            return partial(re.compile(wrong).sub, partial(_sign, dict(zip(codes, signs, strict=True))))
    return None


def _sign(signs: dict[str, str], code: re.Match[str]) -> str:
    return signs.get(code[0], "\ufffd")


def _compound(parts: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", parts[1] + "\u0338") if parts[1] else "″" if parts[0] == "′′" else "↦"


def plain(text: str) -> str:
    if not _NOT_PLAIN.search(text):
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").translate(_LIGATURES)
    text = _COMPOUND_SIGN.sub(_compound, text)
    text = re.sub("^[\uf000-\uf0ff](?= |$)", "•", text).replace("\uf052", "☑").replace("‘‘", "“").replace("’’", "”")
    words = text.split(" ")
    if sum(len(word) == 1 and bool(WIDE.match(word)) for word in words) > max(1, 0.6 * len(words)):  # letter spacing
        text = _SPACED.sub("", text)
    return text


def characters_of(layer: Any) -> str:
    """One for each of PDFium's indexes."""
    count = max(0, pdfium.FPDFText_CountChars(layer))
    units = (ctypes.c_ushort * (2 * count + 1))()
    if pdfium.FPDFText_GetText(layer, 0, count, units) == count + 1:
        text = bytes(units)[: 2 * count].decode("utf-16-le", "surrogatepass")
        text = text if len(text) == count else "".join(map(chr, units[:count]))  # a surrogate pair has two indexes
    else:
        text = "".join(chr(min(pdfium.FPDFText_GetUnicode(layer, index), 0x10FFFF)) for index in range(count))
    text = _BLANK.sub(lambda found: "\ufffd" if LARGE_FONT.search(font_of(layer, found.start())) else found[0], text)
    text = _CONTROLS.sub("\ufffd", _TEX_LIGATURE.sub(lambda found: _TEX_LIGATURES[found[0]], text))
    text = _PRIVATE.sub(lambda found: _symbols(layer, found), text)
    return _place_accents(layer, text) if _ACCENT.search(text) else text


def _symbols(layer: Any, found: re.Match[str]) -> str:
    name = re.search(rb"(?i)symbol|wingdings(?![ -]?\d)", font_of(layer, found.start()))
    return "".join(decode_symbols(one, name[0].decode(), one) for one in found[0]) if name else found[0]


def _place_accents(layer: Any, text: str) -> str:
    """TeX prints an accent as a character of its own, which PDFium may list far from its letter."""
    characters = list(text)
    for index in [match.start() for match in _ACCENT.finditer(text)][:500]:
        left, top, right, bottom = character_box(layer, index)
        x, y = (left + right) / 2, (top + bottom) / 2
        for near in chain(range(index + 1, min(index + 4, len(text))), range(index - 1, max(index - 100, -1), -1)):
            if text[near].isalpha() and text[near] not in _ACCENTS:
                left, top, right, bottom = character_box(layer, near)
                if left < x < right and bottom < y < top + 3:
                    joined = unicodedata.normalize("NFC", text[near].replace("ı", "i") + _ACCENTS[text[index]])
                    if len(joined) == 1:
                        characters[near], characters[index] = joined, " "
                    break
    return "".join(characters)
