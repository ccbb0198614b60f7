"""Reads the text layer of a page."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import pypdfium2.raw as pdfium

from corpusmill.sources.joining import WIDE
from corpusmill.sources.readers.pdf.calls import Box, character_box, font_of, placement
from corpusmill.sources.readers.pdf.characters import characters_of, plain, signs_of
from corpusmill.sources.readers.pdf.pieces import (
    Piece,
    Style,
    flattened,
    joined,
    with_scripts,
    with_scripts_in_order,
    with_signs_on_line,
)
from corpusmill.sources.readers.pdf.runs import FIGURE, Frame, Rule, Run, is_ruled, rows_of

_WORD = re.compile("[^\\s\x02\ufffe]+[\x02\ufffe]?")  # PDFium marks a hyphen at the end of a line, and breaks no line
_BOLD = re.compile(rb"(?i)bold|black|heavy|demi|-medi(?!um)|cmbx|sfbx|simhei|\.b$")
_CODE = re.compile(rb"(?i)courier|mon[ol](?!type)|cm(?:sl|i)?tt|(?:sf|ec)[tsi]t|txtt|consol|menlo|typewriter|codepro")
_CELL_GAP = 0.8  # in font sizes; between words there is about 0.3
_LONGEST_BAR = 300  # of a fraction, in points
_MAY_HIDE_SCRIPT = re.compile(r"[\d>](?=.)|[^\W\d](?=\W+$)")  # inside a word, as in "H2O" or "(xi),"


def read_runs(page: Any, across: Sequence[Rule], down: Sequence[Rule] = ()) -> tuple[list[Run], Frame, list[list[Run]]]:
    """The runs in the page's main direction, and any blocks at an angle to them, such as a table set sideways.

    Other text at an angle, such as a stamp in the margin, is left out, but for a table's upright headings.
    The lines `across` may be bars of fractions. A run ends at any of the lines `down` that passes through it.
    """
    layer = page.get_textpage()
    turned: list[list[Run]] = [[], [], [], []]
    try:
        box = page.get_bbox()
        pieces = with_signs_on_line(with_scripts_in_order(_pieces(layer.raw, box, down)))
        if bars := sorted((rule for rule in across if rule.end - rule.start < _LONGEST_BAR), key=attrgetter("place")):
            pieces = flattened(pieces, bars)
        heights = [Frame(box, turns).height for turns in range(4)]
        for turns, run in _runs(pieces, down):
            if -run.size < run.baseline < heights[turns] + run.size:
                turned[turns].append(run)
    finally:
        layer.close()
    frame = Frame(box, max(range(4), key=lambda turns: sum(len(run.text) for run in turned[turns])))
    runs, blocks = turned[frame.turns], []
    left, right = min((run.left for run in runs), default=0), max((run.right for run in runs), default=0)
    for turns in (turns for turns in range(4) if turns != frame.turns):
        inside = [run for run in turned[turns] if 0.08 < run.baseline / heights[turns] < 0.92]
        if (
            sum(len(run.text) for run in inside if len(run.text) >= 25) > 60
            or sum(len(row) > 2 for row in rows_of(inside)) > 2
        ):
            blocks.append(_tidied(inside))
        elif turns == (frame.turns + 1) % 4:
            runs += [
                Run(run.text, run.baseline - run.size, run.baseline, frame.height - run.left, run.size, run.bold)
                for run in turned[turns]
                if len(run.text) < 25 and left < run.baseline < right
            ]
    return _tidied(runs), frame, blocks


def _tidied(runs: list[Run]) -> list[Run]:
    for run in runs:
        if not (run.text.isascii() and run.text.isprintable()):
            run.text = plain(run.text)
    # Bold is sometimes faked by printing a text twice.
    distinct = {(run.text, round(run.left / 3), round(run.baseline / 3)): run for run in runs}
    return _attach_initials([run for run in distinct.values() if run.text])


def _attach_initials(runs: list[Run]) -> list[Run]:
    """A capital that is several lines high belongs to the first of them."""
    for initial in [run for run in runs if len(run.text) == 1 and run.text.isupper() and run.size > 18][:10]:
        beside = [
            run
            for run in runs
            if -2 < run.left - initial.right < run.size < initial.size / 1.8
            and -2 < initial.baseline - run.baseline < 0.8 * initial.size
        ]
        if len(beside) > 1:
            first = min(beside, key=lambda run: run.baseline)
            first.text, initial.text = initial.text + first.text, ""
            for run in beside:
                run.left = initial.left
    return [run for run in runs if run.text]


def _style(layer: Any, index: int, box: Box, hidden: dict[bytes, bool]) -> Style | None:
    """None for large slanted text, which is a watermark. `hidden` caches whether each font of the page is."""
    scale, a, b, c, d, x, y = placement(layer, index)
    quarters, size = math.atan2(b, a) / (math.pi / 2), abs(scale) * math.hypot(c, d)
    if not math.isfinite(quarters + size + x + y):
        return None
    if (is_slanted := abs(quarters - round(quarters)) > 0.1) and size > 11:
        return None
    turns = 0 if is_slanted else round(quarters) % 4
    baseline = Frame(box, turns).place(x, y)[1] if turns else box[3] - y
    if (name := font_of(layer, index)) not in hidden:
        mode = pdfium.FPDFTextObj_GetTextRenderMode(pdfium.FPDFText_GetTextObject(layer, index))
        hidden[name] = mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
    size, is_bold, is_code = _face(name, size)
    return Style(baseline, size, is_bold, is_code, turns, name, hidden[name], is_slanted)


@lru_cache(256)
def _face(font: bytes, size: float) -> tuple[float, bool, bool]:
    return max(1.0, round(size, 1)), bool(_BOLD.search(font)), bool(_CODE.search(font))


def _pieces(layer: Any, box: Box, down: Sequence[Rule]) -> list[Piece]:
    """Asks PDFium about the ends of each word, and about its font only where the line or font changes."""
    text, level, style, hidden = characters_of(layer), box, None, dict[bytes, bool]()
    pieces: list[Piece] = []

    def is_uneven(other: Box) -> bool:
        return abs(other[3] - bottom) + abs(other[1] - top) > 0.15 * (top - bottom)

    def piece(start: int, end: int, first: Box, last: Box, style: Style, is_attached: bool = False) -> Piece:
        left, right = first[0] if first[0] < last[0] else last[0], first[2] if first[2] > last[2] else last[2]
        if style.turns:
            low, high, frame = min(first[3], last[3]), max(first[1], last[1]), Frame(box, style.turns)
            left, right = sorted([frame.place(left, low)[0], frame.place(right, high)[0]])
        else:
            left, right = left - box[0], right - box[0]
        if style.is_slanted:  # a heading that leans over the next column belongs to the one where it starts
            right = min(right, left + style.size)
        word = text[start:end]
        word = write(word) if (write := signs_of(style.font)) and " " not in word else word
        return Piece(word, left, right, style, is_attached, text[end : end + 1] == " ")

    for start, end, first, last in _phrases(layer, text, are_joined=not down):
        word, (_, top, _, bottom), is_initial = text[start:end], first, False
        is_same = level[1] == top and level[3] == bottom and not (style and signs_of(style.font))
        if (
            not style
            or style.turns
            or not (is_same or (_are_alike(level, first) and font_of(layer, start) == style.font))
        ):
            level = first
            is_initial = top - bottom > max(15, 2 * (last[1] - last[3])) and word[1:].rstrip(",").isalpha()
            is_initial = is_initial and not signs_of(font_of(layer, start))
            style = _style(layer, start + is_initial, box, hidden)
        if not style:
            continue
        whole = piece(start, end, first, last, style)
        if is_initial or end - start == 1 or " " in word:
            pieces.append(whole)
            continue
        may_have_script = (
            style.turns
            or whole.text != word
            or (last[3] != bottom and is_uneven(last))
            or (
                not (word.isalpha() or (word[-1].isdigit() and FIGURE.fullmatch(word)))
                and any(
                    is_uneven(character_box(layer, start + at.start())) for at in _MAY_HIDE_SCRIPT.finditer(word, 1)
                )
            )
        )
        is_crossed = bool(down) and is_ruled(down, whole.left, whole.right, style.baseline, style.size)
        if not (may_have_script or is_crossed or (word[-1].isdigit() and _is_wide_figure(word, first, last))):
            pieces.append(whole)
            continue
        parts: list[tuple[int, Style, bool]] = []  # where each starts, and whether it is attached
        known, boxes = {(top, bottom): style}, [character_box(layer, index) for index in range(start, end)]
        for place, (left, high, _, low) in enumerate(boxes):
            if style.turns or signs_of(style.font) or (high, low) not in known:
                known[high, low] = _style(layer, start + place, box, hidden) or style
            own, before = known[high, low], boxes[place - 1]
            # PDFium puts no space where the gap is made by letter spacing, or between slanted headings.
            if not parts or own.is_slanted:
                is_apart = not parts or abs(low - before[3]) > 1.5 * own.size
            else:
                is_apart = word[place - 1 : place + 1].isdigit() and left - before[2] > 0.4 * own.size
                is_apart &= not own.turns and not own.is_hidden
            if is_apart or (not own.is_slanted and (is_crossed or _are_apart(own, parts[-1][1]))):
                parts.append((place, own, not is_apart))
        for (place, own, is_attached), stop in zip(parts, [*(part[0] for part in parts[1:]), len(word)], strict=True):
            pieces.append(piece(start + place, start + stop, boxes[place], boxes[stop - 1], own, is_attached))
    return pieces


def _phrases(layer: Any, text: str, are_joined: bool) -> Iterator[tuple[int, int, Box, Box]]:
    """Where each word starts and ends, and the boxes of its first and last character.

    Plain words that follow each other in one font come as one, which saves most of the later work on prose.
    """
    held, is_open = None, False
    for word in _WORD.finditer(text):
        start, end = word.span()
        first = character_box(layer, start)
        last = character_box(layer, end - 1) if end - start > 1 else first
        is_plain = are_joined and _are_alike(first, last)
        if is_plain and not word[0].isalpha():
            is_plain = (
                word[0][:-1].isalpha() and text[end - 1] in ",.;:" and _are_alike(last, character_box(layer, end - 2))
            )
        if is_plain and is_open and held and start == held[1] + 1 and text[start - 1] == " ":
            before, height = held[3], first[1] - first[3]
            if 0.1 * height < first[0] - before[2] < 0.48 * height and (
                (before[1] == first[1] and before[3] == first[3])
                or (_are_alike(before, first) and font_of(layer, start) == font_of(layer, start - 2))
            ):
                held = held[0], end, held[2], last
                continue
        if held:
            yield held
        held, is_open = (start, end, first, last), is_plain and end - start > 1
    if held:
        yield held


def _are_alike(one: Box, other: Box) -> bool:
    """Whether two characters may be in one font and line. A tall letter or a tail stretches its box a little."""
    rise, drop = one[1] - other[1], one[3] - other[3]
    return (rise == 0 and -0.2 < drop < 0.2) or (drop == 0 and -0.2 < rise < 0.2)


def _are_apart(one: Style, other: Style) -> bool:
    return one is not other and (
        (round(one.baseline), one.size, signs_of(one.font)) != (round(other.baseline), other.size, signs_of(other.font))
    )


def _is_wide_figure(word: str, first: Box, last: Box) -> bool:
    """Wider than its digits need, so that it may be two. `first` and `last` are the boxes of its ends."""
    digits = len(word) - (word.count(".") + word.count(",")) / 2
    return bool(last[2] - first[0] > (digits + 0.5) * (last[2] - last[0]) and FIGURE.fullmatch(word))


def _runs(stream: list[Piece], down: Sequence[Rule]) -> Iterator[tuple[int, Run]]:
    pieces: list[Piece] = []
    start = end = baseline = size = 0.0
    for piece in stream:
        word, left, right, style, is_attached, _ = piece
        reach = style.size if style.size > size else size
        gap = left - end if left - end > start - right else start - right
        # A small number that opens a line and stands a little apart may be the number of the line.
        is_margin = len(pieces) == 1 and pieces[0].text.isdecimal() and gap > 0.45 * reach and size < 0.9 * style.size
        if (
            pieces
            and not is_margin
            and not (down and gap > 0.02 * reach and is_ruled(down, end - 1, left + 1, baseline, size))
            and style.turns == pieces[0].style.turns
            and (
                is_attached
                or (
                    abs(style.baseline - baseline) < 0.6 * reach
                    and (gap < _CELL_GAP * reach or (gap < 1.1 * reach and _are_spaced(pieces[-1].text, word)))
                )
            )
        ):
            if style.size < 0.9 * size and right < end - size:  # a script that is drawn after the rest of its line
                pieces.insert(
                    sum(other.left < left for other in pieces[-200:]) + max(0, len(pieces) - 200),
                    piece._replace(is_attached=True),
                )
            else:
                touches = abs(gap) < 0.06 * reach and not _overhangs(pieces[-1], word)
                pieces.append(piece._replace(is_attached=True) if touches else piece)
            start, end = start if start < left else left, end if end > right else right
            if style.size > size:  # it began with a superscript
                baseline, size = style[:2]
        else:
            if pieces:
                yield pieces[0].style.turns, _finished(pieces, start, end)
            pieces, start, end, baseline, size = [piece], left, right, style.baseline, style.size
    yield from [(pieces[0].style.turns, _finished(pieces, start, end))] if pieces else []


def _overhangs(before: Piece, word: str) -> bool:
    """An italic f reaches across the space after its word."""
    return before.has_space_after and before.text[1:].endswith("f") and word[0].isalpha()


def _are_spaced(before: str, word: str) -> bool:
    """Two Chinese characters that each stand alone."""
    return len(word) == len(before) == 1 and bool(WIDE.match(word) and WIDE.match(before))


def _finished(pieces: list[Piece], left: float, right: float) -> Run:
    """A run has the baseline and size of most of its characters, and is bold if nearly all are."""
    if len(pieces) == 1 and math.isfinite(right - left):  # as are most cells of a table
        text, _, _, main, _, is_spaced = pieces[0]
        return Run(text, left, right, main.baseline, main.size, main.bold, main.is_code, None, main.font, is_spaced)
    weights: dict[Style, int] = {}
    for piece in pieces:
        weights[piece.style] = weights.get(piece.style, 0) + len(piece.text)
    main, text = max(weights, key=weights.__getitem__), joined(pieces).lstrip()
    if len(weights) > 1 and len({style.size for style in weights}) > 1:
        base = max(weights, key=lambda style: weights[style] * style.size**4)  # an exponent may be longer than its base
        if (marked := with_scripts(pieces, base).lstrip()) != text:
            main, text = base, marked
    run = Run(text, left, right, main.baseline, main.size, font=main.font, has_space_after=pieces[-1].has_space_after)
    run.bold = main.bold and sum(weights[style] for style in weights if style.bold) > 0.9 * sum(weights.values())
    run.is_code = main.is_code and all(style.is_code for style in weights)
    if not math.isfinite(run.width):
        run.left = run.right = 0
    return run
