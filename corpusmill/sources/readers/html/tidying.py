"""Mends the model's choice of blocks where only the whole page shows the fault."""

import re

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.buffers import Bytes
from corpusmill.core.text.jit import kernel, lean_inline
from corpusmill.sources.readers.html.blocks import INVISIBLE, NAVIGATION, Outline, Rows
from corpusmill.sources.readers.html.markup import at
from corpusmill.sources.readers.html.names import TAG, extend, hash_of

_TABLE, _TR, _TD, _TH, _QUOTE = (TAG[name] for name in ("table", "tr", "td", "th", "blockquote"))
_LONGEST_CELL = 200  # bytes
_LONGEST_LABEL = 50  # a longer heading says something by itself
_SHORTEST_PARAGRAPH = 80
_COLON, _COMMA, _QUESTION = b":,?"
_STOPS = tuple(b'.!?"')
_WIDE_STOPS = tuple(int.from_bytes(stop.encode()) for stop in "。！？”」…：")
_WIDE_COLON, _WIDE_QUESTION = (int.from_bytes(mark.encode()) for mark in "：？")
_CONTENTS = tuple(map(hash_of, ("table of contents", "on this page", "in this article", "文章目录")))
_NOT_WORD = re.compile(r"\W+")


@kernel
def complete_lines(text: Bytes, blocks: Rows, chosen: NDArray[np.bool_]) -> None:
    """A sentence that runs across line breaks is kept whole, and so are the lines between two that are kept."""
    first = 0  # of the sentence
    last_kept = -1  # since the last block tag or blank line
    for index in range(len(blocks)):
        is_next_line = index > 0 and blocks[index]["breaks"] == 1
        if not (is_next_line and _runs_on(text, blocks, index)):
            first = index
        elif chosen[index - 1]:
            chosen[index] = True
        elif chosen[index]:
            chosen[first:index] = True
        last_kept = last_kept if is_next_line else -1
        if chosen[index]:
            if 0 <= last_kept < index - 1:
                chosen[last_kept:index] = True
            last_kept = index


@kernel
def _runs_on(text: Bytes, blocks: Rows, index: int) -> bool:
    """Whether a line continues the sentence of the line before."""
    before, line = blocks[index - 1], blocks[index]
    size, first, last = line["end"] - line["start"], text[line["start"]], text[before["end"] - 1]
    if _ends_sentence(text, before["end"]) or last == _COLON or line["link_bytes"] >= size:
        return False
    second = text[line["start"] + 1]
    is_lower = _is_lower(first) or (first == 0xD0 and second >= 0xB0) or (first in (0xC3, 0xD1) and second >= 0xA0)
    is_wrapped = before["end"] - before["start"] >= _LONGEST_LABEL and (_is_lower(last) or last > 0x7F)
    return bool(is_lower or last == _COMMA or (is_wrapped and _ends_sentence(text, line["end"])))


@lean_inline
def _is_lower(byte: int) -> bool:
    return ord("a") <= byte <= ord("z")


@lean_inline
def asks(text: Bytes, end: int) -> bool:
    return at(text, end - 1) == _QUESTION or _last_three(text, end) == _WIDE_QUESTION


@lean_inline
def _ends_sentence(text: Bytes, end: int) -> bool:
    return at(text, end - 1) in _STOPS or _last_three(text, end) in _WIDE_STOPS


@lean_inline
def _last_three(text: Bytes, end: int) -> int:
    return at(text, end - 3) << 16 | at(text, end - 2) << 8 | at(text, end - 1) if end > 2 else 0


@kernel
def complete_tables(text: Bytes, blocks: Rows, elements: Rows, chosen: NDArray[np.bool_]) -> None:
    """A table of data is kept whole if the text around it is, or a good part of it. Single cells mean nothing."""
    table = rows = cells = 0
    for index in range(1, len(elements) + 1):
        is_past = index == len(elements) or elements[index]["depth"] <= elements[table]["depth"]
        if table and is_past:
            first, end = elements[table]["first_block"], elements[table]["end_block"]
            size = linked = longest = kept = kept_size = 0
            has_prose = False
            for place in range(first, end):
                length = blocks[place]["end"] - blocks[place]["start"]
                size, linked, longest = size + length, linked + blocks[place]["link_bytes"], max(longest, length)
                if chosen[place]:
                    kept, kept_size = kept + 1, kept_size + length
                    has_prose |= length >= _LONGEST_LABEL or _ends_sentence(text, blocks[place]["end"])
                    has_prose |= elements[blocks[place]["element"]]["heading"] > 0
            is_shown = not elements[table]["style"] & (INVISIBLE | NAVIGATION)
            is_grid = end - first <= 1.5 * cells or cells >= 4 * rows  # a post with its name plate is neither
            is_data = is_shown and rows > 2 and 2 * rows - 1 <= end - first and is_grid and longest < _LONGEST_CELL
            is_amid = chosen[max(first - 2, 0) : first].any() and chosen[end : end + 2].any()
            if is_data and (is_amid or 4 * kept > end - first) and (2 * linked < size or (is_amid and kept > 0)):
                chosen[first:end] = True
            elif cells > 3 and 2 * kept_size < size and not has_prose:
                chosen[first:end] = False
            table = 0
        if index < len(elements):
            if elements[index]["tag"] == _TABLE:  # the innermost counts
                table, rows, cells = index, 0, 0
            rows += elements[index]["tag"] == _TR
            cells += elements[index]["tag"] in (_TD, _TH)


@kernel
def drop_empty_headings(blocks: Rows, elements: Rows, chosen: NDArray[np.bool_]) -> None:
    """Headings whose section was left out, such as "On this page" over a list of links."""
    following, level_after = len(blocks), 1
    for index in range(len(blocks) - 1, -1, -1):
        if not chosen[index]:
            continue
        element = elements[blocks[index]["element"]]
        level, links = element["heading"], 0
        style_after = elements[blocks[following]["element"]]["style"] if following < len(blocks) else 0
        if level > 1 and element["style"] & ~style_after & NAVIGATION:
            chosen[index] = False
            continue
        is_label = blocks[index]["end"] - blocks[index]["start"] < _LONGEST_LABEL and not blocks[index]["link_bytes"]
        if level > 1 and is_label and following > index + 1:
            for place in range(index + 1, following):
                links += 2 * blocks[place]["link_bytes"] > blocks[place]["end"] - blocks[place]["start"]
            holder = elements[element["parent"]]
            heads_links = links == following - index - 1 > 2 and index + 1 < holder["end_block"] <= following
            if 0 < level_after <= level or heads_links:
                chosen[index] = False
                continue
        following, level_after = index, level


@kernel
def drop_lone_labels(text: Bytes, blocks: Rows, elements: Rows, chosen: NDArray[np.bool_]) -> None:
    """Labels that announce what is not there: "Sources:" at the very end, or "Table of contents" over prose."""
    following = len(blocks)
    for index in range(len(blocks) - 1, -1, -1):
        start, end, element = blocks[index]["start"], blocks[index]["end"], elements[blocks[index]["element"]]
        if chosen[index] and end - start < _LONGEST_LABEL and not element["frame"] and not blocks[index]["code_bytes"]:
            if following == len(blocks):
                chosen[index] = text[end - 1] != _COLON and _last_three(text, end) != _WIDE_COLON
            elif element["heading"] > 1:
                name, below = 0, blocks[following]
                for position in range(start, end):
                    name = extend(name, text[position])
                is_prose = below["end"] - below["start"] >= _SHORTEST_PARAGRAPH or elements[below["element"]]["heading"]
                chosen[index] = not (name in _CONTENTS and is_prose and not elements[below["element"]]["frame"])
        following = index if chosen[index] else following


def drop_second_copy(outline: Outline, chosen: NDArray[np.bool_]) -> None:
    """Of an article that the page holds twice, for two sizes of screen. A refrain or a quotation is a smaller share."""
    if not _has_repeats(outline.text, outline.blocks, chosen):
        return
    places = np.flatnonzero(chosen)
    starts, ends = outline.blocks["start"][places], outline.blocks["end"][places]
    texts = [outline.text[start:end].tobytes() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    size = sum(map(len, texts))
    seen: set[bytes] = set()
    run: list[int] = []
    is_quoted = outline.elements["tag"][outline.elements["frame"][outline.blocks["element"][places]]] == _QUOTE
    for index, block in enumerate([*texts, b""]):
        if block in seen and not is_quoted[index]:
            run.append(index)
            continue
        if 4 * sum(len(texts[copy]) for copy in run) > size:
            chosen[places[run]] = False
        seen.add(block)
        run = []


@kernel
def _has_repeats(text: Bytes, blocks: Rows, chosen: NDArray[np.bool_]) -> bool:
    """Whether a third of the paragraphs' bytes may be copies, going by their lengths and openings."""
    seen, size, repeated = np.zeros(1 << 14, np.bool_), 0, 0
    for index in range(len(blocks)):
        start, length = blocks[index]["start"], blocks[index]["end"] - blocks[index]["start"]
        if chosen[index] and length >= _SHORTEST_PARAGRAPH:
            slot = np.int64(length)
            for place in range(start, start + 16):
                slot = (slot * 31 + text[place]) % len(seen)
            size, repeated, seen[slot] = size + length, repeated + length * seen[slot], True
    return 3 * repeated > size


def add_title(outline: Outline, title: str, chosen: NDArray[np.bool_]) -> None:
    """The last heading above the text that says what the page's title says, unless the text opens with that."""
    title = _NOT_WORD.sub("", title.casefold())
    for place, start, end, level in _title_candidates(outline.blocks, outline.elements, chosen).tolist():
        words = _NOT_WORD.sub("", outline.text[start:end].tobytes().decode().casefold())
        if words and words in title and (2 * len(words) > len(title) or (level == 1 and title.startswith(words))):
            chosen[place] = True
            return


@kernel
def _title_candidates(blocks: Rows, elements: Rows, chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The place, start, end and level of the text's first blocks, and then of the headings above it, nearest first."""
    found, count, first = np.empty((12, 4), np.int64), 0, chosen.argmax()
    for step in range(first + 3):
        place = first + step if step < 3 else first + 2 - step
        if place >= len(blocks) or count == len(found):
            continue
        block = blocks[place]
        level = elements[block["element"]]["heading"]
        if chosen[place] and level == 1:
            return found[:0]
        if (chosen[place] or level) and block["end"] - block["start"] < _LONGEST_CELL:
            found[count, 0], found[count, 1], found[count, 2] = place, block["start"], block["end"]
            found[count, 3], count = level, count + 1
    return found[:count]
