"""Repairs characters and white space. A quick search first finds the few texts that need each repair."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal

import polars as pl

from corpusmill.config.base import Profile
from corpusmill.config.clean import Clean
from corpusmill.core.tables.cleaned import EDIT_COUNTS
from corpusmill.core.text.buffers import WIDTH, Bytes, Positions, Texts, shortened_by
from corpusmill.core.text.columns import bytes_lost, counts_at, edit_where, replace_found, split_lines
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.lines import last_character
from corpusmill.core.text.markdown import squeeze_blank_lines
from corpusmill.core.text.windows import ONE, equal, first_of, plain_of, store, window_at
from corpusmill.prepare.cleaning.radicals import RADICAL, replace_radicals

# UTF-8's continuation bytes, as Latin-1 and Windows-1252 show them.
_CONTINUATION = r"[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
# Then UTF-8 seen as Mac Roman and as Windows-1251, and Windows-1252 seen as Latin-1.
_MOJIBAKE = rf"[Â-ô]{_CONTINUATION}|‚Ä|√[©§º∂°≥±®†]|вЂ|Р[°ѕµё]|[\x80-\x9f]"
_AFTER_A_WORD = r"[\xa0\xad‘’“”«»‹›…–—®™©°²³¹·•†]"
_FINAL = "[Ä-ÍÒ-ÖØ-Ý]"  # capitals that can end a word, or be one
# Good text whose bytes happen to be UTF-8. ftfy would "repair" it, so a line needs some other sign.
_LOOKS_LIKE_MOJIBAKE = re.compile(
    rf"""(?<=[A-ZÇ])(?:{_FINAL}{_AFTER_A_WORD}|Ã{_AFTER_A_WORD}(?![^\W\d]))  # CAFÉ®, IRMÃ”
    | (?<![a-z]){_FINAL}{_AFTER_A_WORD}(?![^\W\d])  # “É…”, 850 Å²
    | (?<=\d\s)Å{_AFTER_A_WORD} | (?<=\d)Å{_AFTER_A_WORD} | [×Ø][¼½¾\xa0]  # measures
    | (?<=[a-zäöü])[ßàèéìíòó]{_AFTER_A_WORD}++(?!{_CONTINUATION})  # „Spaß“, café…»
    | (?<![a-z])√[∂≥±](?![a-z]{{2}})""",
    re.VERBOSE,
)
_SIGN_OF_MOJIBAKE = re.compile(_MOJIBAKE)
_CONTROL = r"[\x00-\x08\x0e-\x1f\x7f-\x9f]"
_UNWANTED = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u2028\u2029\ufeff]"
_MAY_CHANGE = {
    # Marks, Hangul letters that compose, and characters that have a canonical equivalent.
    "NFC": r"[\p{M}\u0374-\u0387\u0958-\u0fff\u1100-\u11ff\u1f71-\u2001\u2126-\u212b\u2329\u232a\u2adc\uf900-\ufb4e"
    r"\U00010000-\U0001dfff\U0002f800-\U0002fa1d]",
    "NFKC": r"[^\x00-\x7f]",
}


def repair(texts: pl.Series, profile: Profile, settings: Clean) -> tuple[pl.Series, dict[str, pl.Series]]:
    """The texts, and a count for each kind of edit."""
    counts = dict.fromkeys(EDIT_COUNTS, pl.zeros(len(texts), pl.Int32, eager=True))
    texts = normalise_line_ends(texts)
    if profile == "code":  # any other change could alter what a program does
        return texts, counts
    repairs: list[tuple[str, str, Callable[[pl.Series], tuple[pl.Series, pl.Series]]]] = []
    if settings.mojibake:
        repairs.append(("mojibake_lines", _MOJIBAKE, repair_mojibake))
    if settings.control_characters:
        repairs.append(("control_characters", _UNWANTED, remove_controls))
    if form := settings.unicode:
        repairs.append(("unicode_normalised", f"{_MAY_CHANGE[form]}|{RADICAL}", partial(normalise_unicode, form=form)))
    suspects = unusual_characters(texts).str.contains("|".join(sign for _, sign, _ in repairs) or r"\A\z").arg_true()
    for name, sign, edit in repairs:
        if len(rows := suspects.filter(unusual_characters(texts.gather(suspects)).str.contains(sign))):
            found, count = edit(texts.gather(rows))
            texts, counts[name] = texts.clone().scatter(rows, found), counts_at(rows, count, len(texts))
    if settings.white_space:
        before, texts = texts, tidy_white_space(texts)
        counts["white_space_bytes"] = bytes_lost(before, texts)
    return texts, counts


def normalise_line_ends(texts: pl.Series) -> pl.Series:
    texts = edit_where(texts, texts.str.starts_with("\ufeff"), lambda found: found.str.strip_prefix("\ufeff"))
    return replace_found(texts, r"\r?\r\n|\r", "\n", hint="\r")


def repair_mojibake(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The texts, and how many lines of each changed. ftfy is slow, so it sees only suspect lines."""
    lines = split_lines(texts)
    fixed = edit_where(lines["line"], lines["line"].str.contains(_MOJIBAKE), _fix_encoding)
    repaired = (
        lines.with_columns(fixed=fixed)
        .group_by("index", maintain_order=True)
        .agg(pl.col("fixed").str.join("\n"), count=(pl.col("fixed") != pl.col("line")).sum())
    )
    return repaired["fixed"], repaired["count"]


def _fix_encoding(lines: pl.Series) -> pl.Series:
    from ftfy import fix_encoding  # slow to load

    return pl.Series(
        [
            fix_encoding(line) if _SIGN_OF_MOJIBAKE.search(_LOOKS_LIKE_MOJIBAKE.sub(" ", line)) else line
            for line in lines
        ]
    )


def normalise_unicode(texts: pl.Series, form: Literal["NFC", "NFKC"]) -> tuple[pl.Series, pl.Series]:
    """The texts, and which changed. Python's unicodedata is not used, since it takes quadratic time over a run of
    marks.
    """
    normal = replace_radicals(texts).str.normalize(form)
    return normal, normal != texts


def remove_controls(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The texts, and how many control characters each had that were no line break or colour code."""
    texts = texts.str.replace_all(r"[\x0b\x0c\x85\u2028\u2029]", "\n")
    texts = _replace_between(texts, "[0-9]", r"\xad+", "-")  # a range, as in `pages 105-117`
    texts = texts.str.replace_all(r"\x1b\[[0-9;]*[mK]|[\xad\ufeff]", "")
    counts = texts.str.count_matches(_CONTROL)
    return edit_where(texts, counts > 0, _without_controls), counts


def _without_controls(texts: pl.Series) -> pl.Series:
    texts = _replace_between(texts, "[A-Za-z]", r"\x19", "’")  # the low byte of U+2019
    return _replace_between(texts, "[0-9]", f"{_CONTROL}+", " ").str.replace_all(_CONTROL, "")


def _replace_between(texts: pl.Series, neighbour: str, pattern: str, replacement: str) -> pl.Series:
    for _ in range(2):  # two matches may share a neighbour, and Polars has no look-around
        texts = replace_found(texts, f"({neighbour}){pattern}({neighbour})", f"${{1}}{replacement}${{2}}", hint=pattern)
    return texts


def tidy_white_space(texts: pl.Series) -> pl.Series:
    texts = squeeze_blank_lines(trim_lines(texts))
    is_padded = texts.str.starts_with("\n") | texts.str.contains(r"\s\z")
    return edit_where(texts, is_padded, lambda found: found.str.strip_chars_end().str.strip_chars_start("\n"))


_LINE_FEED, _SPACE, _TAB, _WIDE_SPACE = map(ord, "\n \t\u3000")
_NO_BREAK_FIRST, _NO_BREAK_SECOND = "\xa0".encode()


def unusual_characters(texts: pl.Series) -> pl.Series:
    """Each text without its printable ASCII and line feeds. English has little else, so this is quick to search."""
    return shortened_by(_keep_unusual, texts)


@lean_kernel
def _keep_unusual(texts: Texts, out: Bytes, ends: Positions) -> None:
    data, offsets = texts
    written = 0
    for text in range(len(ends) - 1):
        position, end = offsets[text], offsets[text + 1]
        while position < end:
            window = window_at(data, position, end)
            plain = plain_of(window)
            if plain & ONE:
                position += first_of(~plain)
            else:
                store(out, written, window)
                length = min(first_of(plain), end - position)
                position, written = position + length, written + length
        ends[text + 1] = written


def trim_lines(texts: pl.Series) -> pl.Series:
    return shortened_by(_trim, texts)


@lean_inline
def _before_spaces(data: Bytes, start: int, end: int) -> int:
    while end > start:
        code, before = last_character(data, end)
        if code != _SPACE and code != _TAB and code != _WIDE_SPACE:
            break
        end = before
    return end


@lean_kernel
def _trim(texts: Texts, out: Bytes, ends: Positions) -> None:
    data, offsets = texts
    written = 0
    for text in range(len(ends) - 1):
        position, end = offsets[text], offsets[text + 1]
        while position < end:
            window = window_at(data, position, end)
            store(out, written, window)
            length = min(first_of(equal(window, _LINE_FEED) | equal(window, _NO_BREAK_FIRST)), end - position)
            position, written = position + length, written + length
            if length == WIDTH or position == end:
                continue
            byte = data[position]
            if byte == _LINE_FEED:
                written = _before_spaces(out, ends[text], written)
            is_no_break = byte == _NO_BREAK_FIRST and data[position + 1] == _NO_BREAK_SECOND
            out[written] = _SPACE if is_no_break else byte
            position, written = position + 1 + is_no_break, written + 1
        ends[text + 1] = written
