"""Puts the pieces of a line into writing: superscripts, subscripts, fractions and roots."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from corpusmill.core.text.markdown_writer import END_SCRIPT, LOWER, RAISE, note_mark, write_scripts
from corpusmill.sources.readers.pdf.characters import LARGE_FONT, signs_of
from corpusmill.sources.readers.pdf.runs import Rule

_NOTE = re.compile(f"^{RAISE}(\\d{{1,3}}){END_SCRIPT} ?(?=[A-Z][a-z]{{2}}|[AI] |We |In |http|[\u4e00-\u9fff])")
_ONE_TERM = re.compile(r"[\d.,]*\d|[∂d]?[^\W\d_](?:[_^](?:[^\W_]++|\{[^{}]*\}))*+[!′]?|\([^()]*\)|√(?:\w|\([^()]*\))")
_UNREADABLE = "\ufffd"
_WIDEST = 150  # points from the start of a denominator to the last word of its numerator
_MOST_PIECES = 60  # over and under one bar


class Style(NamedTuple):
    baseline: float
    size: float
    bold: bool
    is_code: bool
    turns: int
    font: bytes
    is_hidden: bool  # as is the text that OCR lays over a scan, whose sizes and baselines are guesses
    is_slanted: bool


class Piece(NamedTuple):
    """Words in one style, or the part of a word that is on one baseline."""

    text: str
    left: float
    right: float
    style: Style
    is_attached: bool  # to the piece before
    has_space_after: bool


def joined(pieces: Iterable[Piece]) -> str:
    return "".join([piece.text if piece.is_attached else f" {piece.text}" for piece in pieces])


def with_scripts(pieces: list[Piece], base: Style) -> str:
    def mark(piece: Piece) -> str:
        if piece.style.size > 0.87 * base.size or piece.style.is_hidden:
            return ""
        rise = (base.baseline - piece.style.baseline) / base.size
        return RAISE if rise > 0.2 else LOWER if rise < -0.08 else ""

    text = ""
    for opening, same in groupby(pieces, mark):
        words = joined(same)
        # A slanted letter leaves a gap before its script.
        gap = (
            " "
            if words[0] == " " and text and not (len(words) < 6 and (text[-1].isalnum() or text[-1] == END_SCRIPT))
            else ""
        )
        text += f"{gap}{opening}{words.lstrip()}{END_SCRIPT}" if opening else words
    return write_scripts(_NOTE.sub(lambda found: f"{note_mark(found[1])} ", text.replace("’’", "”")))


def with_scripts_in_order(pieces: list[Piece]) -> list[Piece]:
    """A browser draws an exponent after the sign that follows it."""
    for place in [at for at, (one, late) in enumerate(pairwise(pieces), 1) if late.right < one.left + 1]:
        _, left, _, (baseline, size, *_), *_ = pieces[place]
        for earlier in range(max(place - 4, 0), place - 1) if size < 0.9 * pieces[place - 1].style.size else ():
            base = pieces[earlier]
            if abs(left - base.right) < 0.2 * size and abs(baseline - base.style.baseline) < 0.6 * base.style.size:
                pieces.insert(earlier + 1, pieces.pop(place))
                break
    return pieces


def with_signs_on_line(pieces: list[Piece]) -> list[Piece]:
    """TeX's large signs hang from their baseline, which would put a sum in the line above its own."""
    of_tex = {font for font in {piece.style.font for piece in pieces} if signs_of(font)}
    for place, sign in enumerate(pieces) if of_tex else ():
        if sign.text == "√" and sign.style.font in of_tex:
            pieces[place] = sign._replace(
                style=sign.style._replace(baseline=sign.style.baseline + 0.75 * sign.style.size)
            )
        elif sign.style.font in of_tex and LARGE_FONT.search(sign.style.font):
            for _, _, _, style, *_ in pieces[max(place - 1, 0) : place + 6]:
                drop = (style.baseline - sign.style.baseline) / sign.style.size
                if style.size > 0.87 * sign.style.size and 0.65 < drop < (1.8 if _UNREADABLE in sign.text else 0.87):
                    pieces[place] = sign._replace(style=style)
                    break
    return pieces


def flattened(pieces: list[Piece], bars: Sequence[Rule]) -> list[Piece]:
    """Each fraction and root as one piece on its line: (a + b)/2, √(n − 1). `bars` is sorted by place."""
    done: list[Piece] = []
    end = 0
    for place, piece in enumerate(pieces):
        if place < end:
            continue
        if done and (last := done[-1]).text.endswith("√"):
            if bar := _bar_over(last.right + 1, piece, piece.style.baseline - 1.8 * piece.style.size, bars):
                inside = _along(bar, pieces[place : place + _MOST_PIECES])
                end, root = place + len(inside), last.text + _term(flattened(inside, bars))
                style = max((one.style for one in inside), key=attrgetter("size"))
                done[-1] = last._replace(text=root, right=bar.end - 1, style=style)
                continue
        elif done and last.left - _WIDEST < piece.left < last.right and (bar := _bar_between(last, piece, bars)):
            start = len(done) - len(_along(bar, done[:-_MOST_PIECES:-1]))
            parts = done[start:] + _along(bar, pieces[place : place + _MOST_PIECES])
            stop = place + len(parts) - (len(done) - start)
            if fraction := _fraction(bar, parts, done[max(start - 1, 0) : start], pieces[stop : stop + 1], bars):
                done[start:], end = [fraction], stop
                continue
        done.append(piece)
    return done


def _bar_between(one: Piece, other: Piece, bars: Sequence[Rule]) -> Rule | None:
    upper, lower = (one, other) if one.style.baseline < other.style.baseline else (other, one)
    bar = _bar_over(upper.left, lower, upper.style.baseline, bars)
    return bar if bar and _along(bar, [upper]) else None


def _bar_over(left: float, piece: Piece, top: float, bars: Sequence[Rule]) -> Rule | None:
    """The highest below `top` that covers the piece and starts by `left`."""
    first, end = (bisect(bars, side, key=attrgetter("place")) for side in (top, piece.style.baseline))
    return next((bar for bar in bars[first:end][:_MOST_PIECES] if bar.start < left + 1 and _along(bar, [piece])), None)


def _along(bar: Rule, pieces: list[Piece]) -> list[Piece]:
    """The first pieces, as far as they lie just over or under the bar."""
    for count, (_, left, right, style, *_) in enumerate(pieces):
        if left < bar.start - 1 or right > bar.end + 1.5 or abs(style.baseline - bar.place) > style.size + 12:
            return pieces[:count]
    return pieces


def _fraction(
    bar: Rule, parts: list[Piece], before: list[Piece], after: list[Piece], bars: Sequence[Rule]
) -> Piece | None:
    """Unlike an underline or a table's rule, the bar is as wide as its text and level with the middle of a line."""
    left, right = min(one.left for one in parts), max(one.right for one in parts)
    beside = [
        one.style
        for one in before + after
        if 0.1 < (one.style.baseline - bar.place) / one.style.size < 0.45
        and -2 < max(left - one.right, one.left - right) < 1.2 * one.style.size
    ]
    if not beside or bar.end - bar.start > right - left + parts[0].style.size:
        return None
    over = [one for one in parts if one.style.baseline < bar.place]
    under = [one for one in parts if one.style.baseline >= bar.place]
    text, size = f"{_term(flattened(over, bars))}/{_term(flattened(under, bars))}", beside[0].size
    is_factor = any(abs(one.left - right) < 0.35 * size and re.match(r"[\w(|‖√∑∫]", one.text) for one in after)
    is_factor |= any(abs(left - one.right) < 0.35 * size and one.text[-1].isalpha() for one in before)
    # It starts at its text, not at its bar, so that it is never joined to a whole number before it.
    return Piece(f"({text})" if is_factor else text, left + 0.1 * size, right + 1.2, beside[0], False, False)


def _term(pieces: list[Piece]) -> str:
    base = max((one.style for one in pieces), key=attrgetter("size"))
    if any(one.style.size > 0.87 * base.size and abs(one.style.baseline - base.baseline) > 2 for one in pieces):
        return _UNREADABLE
    touching = [b._replace(is_attached=b.left - a.right < 0.1 * base.size) for a, b in pairwise(pieces)]
    text = with_scripts([pieces[0], *touching], base).strip()
    return text if _ONE_TERM.fullmatch(text) else f"({text})"
