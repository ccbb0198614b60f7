"""Strips a page before it is parsed, and limits its nesting depth.

Scripts, styles, drawings and most attributes are four fifths of a page, and the parser would build nodes for them all.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.buffers import WIDTH, Bytes
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.windows import copy_bytes
from corpusmill.sources.readers.html.looks import (
    LAYOUTS,
    MASKED,
    PICTURE,
    TYPESET,
    has_script_rule,
    look_of_class,
    look_of_font,
    look_of_tag,
    stands_for_text,
    write_style,
)
from corpusmill.sources.readers.html.markup import (
    CLOSE,
    NEWLINE,
    OPEN,
    SLASH,
    SPACE,
    at,
    contains,
    find,
    find_end_tag,
    is_letter,
    literal,
    read_attribute,
    read_name,
    skip_gap,
    starts_with,
)
from corpusmill.sources.readers.html.names import (
    ATTRIBUTE,
    ATTRIBUTE_TABLE,
    BLOCK,
    SELF_ENDING,
    SPELLINGS,
    TABLE_PART,
    TAG,
    TAG_TABLE,
    TRAITS,
    UNSEEN,
    VOID,
    hash_of,
    look_up,
)

MAX_TAGS = 250_000
MAX_DEPTH = 512  # as in browsers
_MAX_ATTRIBUTES = 16  # a parser compares each with all before it

_IMG, _INPUT, _LINK, _MATH, _META = (TAG[name] for name in ("img", "input", "link", "math-ml", "meta"))
_BR, _HR, _SCRIPT, _STYLE = (TAG[name] for name in ("br", "hr", "script", "style"))
_BODY, _HEAD, _HTML, _TIME, _TITLE = (TAG[name] for name in ("body", "head", "html", "time", "title"))
_LI, _OL, _P, _PRE, _SAMP, _TABLE, _UL = (TAG[name] for name in ("li", "ol", "p", "pre", "samp", "table", "ul"))
_CLASS, _HREF, _MASK, _STYLE_ATTRIBUTE = (ATTRIBUTE[name] for name in ("class", "href", "data-cfemail", "style"))
_PREFIXED_MATH = hash_of("m:math"), hash_of("mml:math")
_FACE, _VALUE, _RETURN = hash_of("face"), hash_of("value"), ord("\r")
_COMMENT, _DASHES, _BANG, _BREAK, _LESS, _BLANK = map(literal, ("<!--", "--", "--!", "<br>", "&lt;", " "))
_BARE_HREF, _LOOK, _END_TAG, _DRAWING = map(literal, (" href", " look=", "</", f"<img look={chr(PICTURE)}>"))
_UNFOLDS, _BARE_UNFOLDS = (ATTRIBUTE["aria-controls"], ATTRIBUTE["aria-expanded"]), literal(" aria-controls")
_COMMONS, _CANONICAL, _LICENSE = map(literal, ("creativecommons.org/", "canonical", "license"))
_LINKED_DATA, _TEX_SCRIPT = map(literal, ("ld+json", "math/tex"))


class Slim(NamedTuple):
    html: bytes
    tags: int
    too_deep: bool  # then the tags below MAX_DEPTH are left out, and their text stays
    has_formulas: bool
    has_looks: bool


def slim_page(html: bytes) -> Slim:
    output = np.empty(5 * len(html) + 16 + WIDTH, np.uint8)  # `<s>` grows most
    room = np.zeros((2, MAX_DEPTH + 1), np.int64), np.zeros(len(TRAITS), np.bool_)
    found = _slim(np.frombuffer(html, np.uint8), output, *room)
    return Slim(output[: found[0]].tobytes(), *found[1:])


@lean_kernel
def _slim(
    data: Bytes, output: Bytes, stack: NDArray[np.int64], never_closed: NDArray[np.bool_]
) -> tuple[int, int, bool, bool, bool]:
    position = size = depth = tags = math_end = int(
        np.int64(0)
    )  # not a literal, for which each helper would be compiled again
    code_depth = MAX_DEPTH + 1  # of the outermost open listing
    too_deep = has_formulas = has_looks = False
    while position < len(data) and tags <= MAX_TAGS:
        start = find(data, position, OPEN)
        size = copy_bytes(data, position, start, output, size)
        closing = at(data, start + 1) == SLASH
        if not is_letter(at(data, start + 1 + closing)):
            position = _skip_comment(data, start)
            if position == start + 1 and start < len(data):
                size = copy_bytes(_LESS, 0, 4, output, size)
            continue

        name, name_end = read_name(data, start + 1 + closing, SLASH)
        tag = look_up(TAG_TABLE, name)
        before, depth_before = size, depth
        size = _write_name(data, start, name_end, tag, output, size)
        look = look_of_tag(data, start, name, tag, closing)
        keeps_all = tag in (_META, _LINK, _TIME, _SCRIPT, _MATH, _OL) or start < math_end or look == PICTURE
        position, size, look, self_closed = _write_attributes(data, name_end, tag, keeps_all, look, output, size)
        has_formulas |= tag == _MATH or name in _PREFIXED_MATH
        has_looks |= look > 0
        if tag == _MATH:
            math_end = start if closing else len(data)

        if TRAITS[tag] & UNSEEN:
            end = position
            if not (closing or self_closed or never_closed[tag]):
                end = find_end_tag(data, position, name)
                never_closed[tag] = end == len(data) and tag not in (_SCRIPT, _STYLE)
                end = position if never_closed[tag] else end
            is_tex = tag == _SCRIPT and contains(output, before, size, _TEX_SCRIPT)
            has_formulas |= is_tex
            is_sheet = tag == _STYLE and has_script_rule(data, position, end)
            has_looks |= is_sheet
            if end > position and (is_tex or is_sheet or tag == _TITLE or contains(output, before, size, _LINKED_DATA)):
                size = copy_bytes(data, position, min(find(data, end, CLOSE) + 1, len(data)), output, size)
            else:
                size = copy_bytes(_DRAWING, 0, len(_DRAWING) if look == PICTURE else 0, output, before)
            position = end
        elif tag in (_BODY, _HEAD, _HTML) or (
            TRAITS[tag] & TABLE_PART and tag != _TABLE and not _in_table(stack, depth)
        ):
            size = size if tag == _BODY and not closing else copy_bytes(_BLANK, 0, 1, output, before)
        elif closing:
            depth = _close(stack, depth, tag, name)
        elif TRAITS[tag] & VOID:
            stated = tag == _LINK and (
                contains(output, before, size, _CANONICAL) or contains(output, before, size, _LICENSE)
            )
            if not stated and tag not in (_BR, _HR, _IMG, _INPUT, _META):
                size = before
        elif self_closed and not tag:
            if start < math_end:  # an empty part of a formula holds a place, as in the base of an isotope's number
                size = copy_bytes(_END_TAG, 0, 2, output, size)
                size = copy_bytes(data, start + 1, name_end, output, size) + 1
                output[size - 1] = CLOSE
            else:
                size = before
        else:
            if TRAITS[tag] & BLOCK:
                depth = _close(stack, depth, _P, name)
            if TRAITS[tag] & SELF_ENDING:
                depth = _close_sibling(stack, depth, tag)
            if depth < MAX_DEPTH:
                depth += 1
                stack[0, depth], stack[1, depth] = tag, name
            else:
                too_deep = True
                size = copy_bytes(_BREAK, 0, 4 if TRAITS[tag] & BLOCK else 0, output, before)
        tags += size > before
        if tag in (_PRE, _SAMP) and not closing:
            code_depth = min(code_depth, depth)
        elif depth < code_depth:
            code_depth = MAX_DEPTH + 1
            if at(data, position) in (NEWLINE, _RETURN):
                position = _skip_indentation(data, position, TRAITS[tag] & BLOCK > 0 and depth != depth_before)
    return size, tags, too_deep, has_formulas, has_looks


@lean_inline
def _skip_comment(data: Bytes, start: int) -> int:
    """Declarations and broken end tags count as comments. A `<` that starts none of them is text."""
    if at(data, start + 1) not in (ord("!"), ord("?"), SLASH):
        return start + 1
    end = find(data, start, CLOSE)
    if starts_with(data, start, _COMMENT):
        while end < len(data) and not (starts_with(data, end - 2, _DASHES) or starts_with(data, end - 3, _BANG)):
            end = find(data, end + 1, CLOSE)
    return end + 1


@lean_inline
def _skip_indentation(data: Bytes, position: int, follows_block: bool) -> int:
    """White space between tags is a third of all nodes, and says nothing beside a block."""
    end = skip_gap(data, position, SPACE)
    if at(data, end) != OPEN:
        return position
    if follows_block:
        return end
    following = TRAITS[look_up(TAG_TABLE, read_name(data, end + 1, SLASH)[0])]
    return end if following & (BLOCK | TABLE_PART) == BLOCK else end - 1


@lean_inline
def _write_name(data: Bytes, start: int, end: int, tag: int, output: Bytes, size: int) -> int:
    size = copy_bytes(data, start, start + 1 + (at(data, start + 1) == SLASH) if tag else end, output, size)
    index = 0
    while SPELLINGS[tag, index]:
        output[size + index] = SPELLINGS[tag, index]
        index += 1
    return size + index


@lean_kernel
def _write_attributes(
    data: Bytes, position: int, tag: int, keeps_all: bool, look: int, output: Bytes, size: int
) -> tuple[int, int, int, bool]:
    """Returns the position and the size after the tag, its look, and whether it ends in `/>`."""
    first, first_size, kept = position, size, 0
    while True:
        start = skip_gap(data, position, SLASH)
        if start >= len(data) or at(data, start) == CLOSE:
            break
        name, value, value_end, position = read_attribute(data, start)
        attribute = look_up(ATTRIBUTE_TABLE, name)
        if tag == _IMG and not look:
            if stands_for_text(data, attribute, value, value_end):
                look, keeps_all, position, size = PICTURE, True, first, first_size
        elif kept == _MAX_ATTRIBUTES or value_end == len(data):
            continue
        elif attribute == _STYLE_ATTRIBUTE:
            size, styled = write_style(data, value, value_end, tag, output, size)
            look, kept = look or styled, kept + 1
        elif attribute == _HREF and not (keeps_all or contains(data, value, min(value_end, value + 33), _COMMONS)):
            size, kept = copy_bytes(_BARE_HREF, 0, len(_BARE_HREF), output, size), kept + 1
        elif name == _FACE:
            look = look or look_of_font(data, value)
        elif attribute in _UNFOLDS:  # only its presence counts
            size, kept = copy_bytes(_BARE_UNFOLDS, 0, len(_BARE_UNFOLDS), output, size), kept + 1
        elif attribute or (keeps_all and name) or (tag == _LI and name == _VALUE):
            output[size] = SPACE
            size, kept = copy_bytes(data, start, position, output, size + 1), kept + 1
            if attribute >= _MASK:
                look = MASKED if attribute == _MASK else TYPESET
            elif attribute == _CLASS and (not look or look in LAYOUTS):
                look = look_of_class(data, value, value_end, tag) or look
    if look:
        size = copy_bytes(_LOOK, 0, len(_LOOK), output, size) + 1
        output[size - 1] = look
    output[size] = CLOSE
    return start + 1, size + 1, look, start > position and at(data, start - 1) == SLASH


@lean_inline
def _close(stack: NDArray[np.int64], depth: int, tag: int, name: int) -> int:
    """The depth after an end tag. As in a parser, an inline one stops at a block, and a block at a table."""
    barrier = 0 if TRAITS[tag] & TABLE_PART else TABLE_PART if TRAITS[tag] & BLOCK and tag != _P else BLOCK
    for level in range(depth, 0, -1):
        if stack[0, level] == tag and (tag or stack[1, level] == name):
            return level - 1
        inner = stack[0, level]
        if TRAITS[inner] & barrier or inner == _TABLE or (tag == _LI and inner in (_OL, _UL)):
            break
    return depth


@lean_inline
def _close_sibling(stack: NDArray[np.int64], depth: int, tag: int) -> int:
    for level in range(depth, 0, -1):
        if stack[0, level] == tag:
            return level - 1
        if stack[0, level] == _TABLE or (TRAITS[stack[0, level]] & BLOCK and not TRAITS[tag] & TABLE_PART):
            break
    return depth


@lean_inline
def _in_table(stack: NDArray[np.int64], depth: int) -> bool:
    while depth and stack[0, depth] != _TABLE:
        depth -= 1
    return depth > 0
