"""Cuts a parsed page into blocks: the runs of text between block tags and line breaks.

The input is the parser's own serialisation, in which every element is closed and only four characters are escaped.
An element holds a range of consecutive blocks, so any total over it is a difference of running sums.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.buffers import Bytes
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.windows import find_byte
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
)
from corpusmill.sources.readers.html.names import (
    AID,
    ATTRIBUTE,
    ATTRIBUTE_TABLE,
    BLOCK,
    FRAME,
    FURNITURE_TABLE,
    HIDDEN,
    MARGIN,
    PANEL,
    ROLE,
    ROLE_TABLE,
    TAG,
    TAG_ROLES,
    TAG_TABLE,
    TRAITS,
    UNSEEN,
    VOID,
    extend,
    look_up,
)

Rows = NDArray[Any]

# An element's style, which it passes on to what it holds.
LINK, BOLD, CODE, PREFORMATTED, FORMULA, SKIPPED, INVISIBLE, NAVIGATION = (1 << bit for bit in range(8))

ELEMENT = np.dtype(
    [
        ("path", "i8"),  # hash of the tags down to it and of the nearest classes; repeated parts of a page share one
        *((name, "i4") for name in ("tag", "parent", "depth", "style", "roles")),
        ("heading", "i4"),  # the level of the heading that it is or lies in
        ("frame", "i4"),  # the innermost list item, quotation or cell that it is or lies in
        ("source", "i4"),  # where its tag starts
        *((name, "i4") for name in ("first_block", "end_block", "first_name", "end_name")),
    ],
    align=True,
)
BLOCK_ROW = np.dtype(
    [
        *((name, "i4") for name in ("start", "end")),  # in the text
        ("element", "i4"),  # the innermost that holds all of it
        ("breaks", "i4"),  # the line breaks before it; 0 where a block tag came between
        *((name, "i4") for name in ("link_bytes", "bold_bytes", "code_bytes", "links")),
        *((name, "i4") for name in ("pictures", "inputs")),  # since the block before
    ]
)

_A, _BR, _BUTTON, _H1, _H6, _IMG, _INPUT = (TAG[name] for name in ("a", "br", "button", "h1", "h6", "img", "input"))
_PRE, _SAMP, _SPAN, _TD, _UL = (TAG[name] for name in ("pre", "samp", "span", "td", "ul"))
_CONTROLS, _EXPANDED = ATTRIBUTE["aria-controls"], ATTRIBUTE["aria-expanded"]
_CONTROL, _COMMENT, _BYLINE = PANEL << 1, 1 << ROLE["comment"], 1 << ROLE["byline"]
_NOT_PANELS = sum(1 << ROLE[name] for name in ("navigation", "overlay", "form", "sharing", "advert"))
_SHORT_TAG = len('<span class="c10 c11"')
_ASKS, _ROLE = literal("？"), literal("role=")
_CLASS, _ITEMPROP, _HIDDEN, _HREF = (ATTRIBUTE[name] for name in ("class", "itemprop", "hidden", "href"))
_STYLES = np.where(TRAITS & UNSEEN, SKIPPED, 0)
for _name, _style in {"mark": BOLD, "samp": CODE, "pre": PREFORMATTED, "tex": FORMULA, "tex-block": FORMULA}.items():
    _STYLES[TAG[_name]] = _style
_STYLES[TAG["nav"]] = NAVIGATION
_STYLES[[TAG["rp"], TAG["rt"]]] = SKIPPED  # readings printed above a word
_AMPERSAND, _SEMICOLON, _BACKTICK = b"&;`"


class Outline(NamedTuple):
    html: Bytes
    text: Bytes
    blocks: Rows
    elements: Rows  # in document order; the first stands for the whole page
    names: NDArray[np.int64]  # hashes of the words in classes, ids and roles


def outline_of(html: bytes) -> Outline:
    data = np.frombuffer(html, np.uint8)
    most = np.count_nonzero(data == OPEN) + 2
    text, blocks, elements = np.empty(len(data) + 8, np.uint8), np.zeros(most, BLOCK_ROW), np.zeros(most, ELEMENT)
    names = np.empty(len(data) // 2 + 1, np.int64)
    size, block_count, element_count, name_count = _cut(data, text, blocks, elements, names)
    return Outline(data, text[:size], blocks[:block_count], elements[:element_count], names[:name_count])


@lean_kernel
def _cut(data: Bytes, text: Bytes, blocks: Rows, elements: Rows, names: NDArray[np.int64]) -> tuple[int, int, int, int]:
    position = size = count = current = shallowest = name_count = int(np.int64(0))
    element_count = 1
    while position < len(data):
        block, style = blocks[count], elements[current]["style"]
        start = find(data, position, OPEN)
        if start > position and not style & SKIPPED:
            before, size = size, _write_text(data, position, start, style & PREFORMATTED, text, block["start"], size)
            if size > before + 1 or (size > before and text[before] > SPACE):
                block["element"] = shallowest = current if not block["element"] else shallowest
                block["link_bytes"] += size - before if style & LINK else 0
                block["bold_bytes"] += size - before if style & BOLD else 0
                block["code_bytes"] += size - before if style & (CODE | PREFORMATTED | FORMULA) else 0
        if start == len(data):
            break

        closing = at(data, start + 1) == SLASH
        name, position = read_name(data, start + 1 + closing, SLASH)
        tag = elements[current]["tag"] if closing else look_up(TAG_TABLE, name)
        if tag == _SAMP and not style & (CODE | PREFORMATTED) and _has_lines(data, position, name):
            tag = _PRE
        if (TRAITS[tag] & BLOCK or tag == _BR) and not style & SKIPPED:
            outermost = closing and not elements[elements[current]["parent"]]["style"] & PREFORMATTED
            if style & PREFORMATTED and not outermost:
                if size > block["start"] and (tag == _BR or text[size - 1] != NEWLINE):
                    text[size], size = NEWLINE, size + 1
            else:
                while size > block["start"] and text[size - 1] <= SPACE:
                    size -= 1
                if block["element"] and size > block["start"]:
                    block["end"], count = size, count + 1
                    blocks[count]["start"], blocks[count]["breaks"] = size, tag == _BR
                else:
                    size, block["element"] = block["start"], 0
                    block["breaks"] += tag == _BR and block["breaks"] > 0
                    block["breaks"] *= tag == _BR
                block = blocks[count]

        if closing:
            element = elements[current]
            element["end_block"] = count + (size > block["start"])
            shallowest = element["parent"] if shallowest == current else shallowest
            current = element["parent"]
            if tag == _SAMP and _starts_code(style, elements[current]["style"]):
                size = _end_code(text, block["start"], size)
            position += 1
            if not style & (CODE | PREFORMATTED) and size > block["start"] and _ends_label(text, size, data, position):
                text[size], size = SPACE, size + 1
            continue
        element = elements[element_count]
        element["tag"], element["parent"], element["source"], element["first_block"] = tag, current, start, count
        position, end_name = _describe(data, position, elements, element_count, names, name_count)
        if tag == _BUTTON and not element["heading"]:
            is_text = not style & PREFORMATTED and _is_text_of_button(data, position, name, size > block["start"])
            element["style"] |= 0 if is_text else SKIPPED
        elif size > block["start"] and tag in (0, _A, _SPAN) and not style & (CODE | PREFORMATTED):
            element["style"] |= SKIPPED if _is_comment_count(text, size, data, position, element["roles"]) else 0
        is_byline = element["roles"] & _BYLINE > 0 and not element["style"] & (CODE | PREFORMATTED | SKIPPED)
        if is_byline and size > block["start"] and _starts_field(text[size - 1], data, start, position):
            text[size], size = SPACE, size + 1
        block["links"] += tag == _A
        block["pictures"] += tag == _IMG
        block["inputs"] += tag in (_INPUT, _BUTTON)
        if TRAITS[tag] & UNSEEN:
            position = find_end_tag(data, position, name)
        if tag == _SAMP and _starts_code(element["style"], style):
            text[size], size = _BACKTICK, size + 1
        if not TRAITS[tag] & VOID:
            current, element_count, name_count = element_count, element_count + 1, end_name
    elements[0]["end_block"] = count
    return size, count, element_count, name_count


@lean_kernel
def _write_text(data: Bytes, position: int, end: int, verbatim: int, text: Bytes, block_start: int, size: int) -> int:
    spaced = size == block_start or text[size - 1] == SPACE
    while position < end:
        byte = at(data, position)
        position += 1
        if byte == _AMPERSAND:
            letter = at(data, position)
            byte = (
                OPEN if letter == ord("l") else CLOSE if letter == ord("g") else SPACE if letter == ord("n") else byte
            )
            position = find(data, position, _SEMICOLON) + 1
        elif byte >= 0xE2 and not verbatim and _is_blank(data, position - 1, size == block_start):
            position += 2
            if byte != 0xE3:
                continue
            byte = SPACE
        text[np.uint64(size)] = byte if verbatim else max(byte, SPACE)
        size += byte > SPACE or not spaced or verbatim > 0
        spaced = byte <= SPACE
    return size


@lean_inline
def _is_blank(data: Bytes, position: int, is_first: bool) -> bool:
    """Ideographic and zero-width spaces, and joiners with nothing to join, which would make blocks of nothing."""
    sequence = at(data, position) << 16 | at(data, position + 1) << 8 | at(data, position + 2)
    return sequence in (0xE38080, 0xE2808B, 0xEFBBBF) or (is_first and 0xE28080 <= sequence <= 0xE2808F)


@lean_kernel
def _describe(
    data: Bytes, position: int, elements: Rows, index: int, names: NDArray[np.int64], count: int
) -> tuple[int, int]:
    """Fill in an element from its attributes and its parent. Returns the position after its tag, and the name count."""
    element = elements[index]
    tag, parent = element["tag"], elements[element["parent"]]
    style, roles, first_class, furniture = parent["style"] | _STYLES[tag], TAG_ROLES[tag], 0, 0
    element["first_name"], is_hidden = count, False
    while at(data, position) == SPACE:
        name, start, end, position = read_attribute(data, position + 1)
        attribute = look_up(ATTRIBUTE_TABLE, name)
        style |= LINK if attribute == _HREF else INVISIBLE if attribute == _HIDDEN else 0
        is_hidden |= attribute == _HIDDEN
        roles |= HIDDEN if attribute == _HIDDEN else _CONTROL if attribute in (_CONTROLS, _EXPANDED) else 0
        roles |= PANEL if attribute == _HIDDEN and at(data, start) == ord("u") else 0  # until-found
        if not _CLASS <= attribute <= _ITEMPROP:
            continue
        whole = word = previous = 0
        for place in range(start, end + 1):
            byte = at(data, place) if place < end else SPACE
            if word and (not is_letter(byte) or byte < ord("a") <= previous):  # camelCase is two words
                roles |= look_up(ROLE_TABLE, extend(word, ord("$")))
                names[count], count, word = word, count + 1, 0
                first_class = first_class or (names[count - 1] if attribute == _CLASS else 0)
            if is_letter(byte):
                word = extend(word, byte)
                roles |= look_up(ROLE_TABLE, word)
            if byte <= SPACE and attribute == _CLASS:
                furniture |= look_up(FURNITURE_TABLE, whole)
            whole, previous = extend(whole, byte) if byte > SPACE else 0, byte
    is_inline = not TRAITS[tag] & BLOCK and tag != 0
    if furniture & AID or (furniture & MARGIN and (tag in (_SPAN, _TD, _UL) or parent["style"] & PREFORMATTED)):
        style |= SKIPPED
    if style & ~parent["style"] & INVISIBLE and not is_inline and _is_panel(elements, index, roles):
        style, roles = style & ~INVISIBLE, roles & ~HIDDEN
    if is_inline and is_hidden:  # it stays hidden even if a script shows its parent
        style |= SKIPPED
    element["style"], element["roles"], element["end_name"], element["depth"] = style, roles, count, parent["depth"] + 1
    element["heading"] = tag - _H1 + 1 if _H1 <= tag <= _H6 else parent["heading"]
    element["frame"] = index if TRAITS[tag] & FRAME else parent["frame"]
    element["path"] = parent["path"] if is_inline else (parent["path"] * 1000003 + tag * 8191 + first_class) % (1 << 40)
    return find(data, position, CLOSE) + 1, count


@lean_inline
def _is_panel(elements: Rows, index: int, roles: int) -> bool:
    """Whether a click shows this hidden element: it is named as a tab or an answer, or follows what unfolds it."""
    parent = elements[index]["parent"]
    around = roles | elements[parent]["roles"]
    for before in range(max(index - 4, parent + 1), index):
        around |= elements[before]["roles"] & _CONTROL
    return around & (PANEL | _CONTROL) > 0 and not around & _NOT_PANELS


@lean_inline
def _has_lines(data: Bytes, position: int, name: int) -> bool:
    """Code that is laid out with line breaks or block tags is a listing, though it lacks a `pre`."""
    end, found = find_end_tag(data, position, name), False
    while position < end and not found:
        position = find(data, position + 1, OPEN)
        tag = look_up(TAG_TABLE, read_name(data, position + 1, SLASH)[0])
        found = TRAITS[tag] & BLOCK > 0 or tag == _BR
    return found


@lean_inline
def _starts_code(style: int, parent_style: int) -> bool:
    return not (parent_style & CODE or style & (PREFORMATTED | SKIPPED))


@lean_inline
def _end_code(text: Bytes, block_start: int, size: int) -> int:
    if size > block_start and text[size - 1] == _BACKTICK:  # it was empty
        return size - 1
    text[size] = _BACKTICK
    return size + 1


@lean_inline
def _ends_label(text: Bytes, size: int, data: Bytes, position: int) -> bool:
    """In `<b>Price</b><i>Free</i>`, only a style sheet keeps the words apart. Likewise two numbers with named parts."""
    if at(data, position) != OPEN or at(data, position + 1) == SLASH:
        return False
    end = find(data, position, CLOSE)
    last, following = text[size - 1], at(data, end + 1)
    if ord("0") <= last <= ord("9") and ord("0") <= following <= ord("9"):  # word processors' classes are short
        return end - position > _SHORT_TAG or contains(data, position, end, _ROLE)
    is_next_price = ord("0") <= last <= ord("9") and following == ord("$")
    return bool(is_next_price or (ord("a") <= last <= ord("z") and ord("A") <= following <= ord("Z")))


@lean_kernel
def _starts_field(last: int, data: Bytes, tag_start: int, position: int) -> bool:
    """Whether a date or a name would run into the word of the element before, as in a comment's header."""
    for _ in range(3):
        position = find(data, position, CLOSE) + 1 if at(data, position) == OPEN else position
    first = at(data, position)
    is_opening = ord("A") <= first <= ord("Z") or ord("0") <= first <= ord("9")
    return is_opening and at(data, tag_start - 1) == CLOSE and (is_letter(last) or last > 0x7F)


@lean_kernel
def _is_text_of_button(data: Bytes, position: int, name: int, follows_text: bool) -> bool:
    """A button that is a word of a sentence, or the question of an accordion."""
    end = find_end_tag(data, position, name)
    following = at(data, skip_gap(data, find(data, end, CLOSE) + 1, SPACE))
    is_question = False
    while position < end:
        last = find(data, position, OPEN)
        is_question |= find_byte(data, position, last, ord("?"), ord("?")) < last or contains(
            data, position, last, _ASKS
        )
        position = find(data, last, CLOSE) + 1
    return is_question or ord("a") <= following <= ord("z") or (follows_text and following not in (OPEN, 0))


@lean_kernel
def _is_comment_count(text: Bytes, size: int, data: Bytes, position: int, roles: int) -> bool:
    """A number in an element of its own, between the last sentence of a paragraph and its end."""
    size -= text[size - 1] == SPACE
    is_wide_stop = (
        size > 2 and (text[size - 3] == 0xE3 or text[size - 3] == 0xEF) and text[size - 1] in (0x81, 0x82, 0x9F)
    )
    is_stop = text[size - 1] in (ord("."), ord("!"), ord("?"), ord('"')) or (size > 2 and text[size - 3] == 0xE2)
    if not (is_wide_stop or (is_stop and roles & _COMMENT)):
        return False
    digits, end = 0, min(position + 300, len(data))
    while position < end:
        byte = at(data, position)
        if byte == OPEN:
            if (
                TRAITS[look_up(TAG_TABLE, read_name(data, position + 1 + (at(data, position + 1) == SLASH), SLASH)[0])]
                & BLOCK
            ):
                return 0 < digits < 5
            position = find(data, position, CLOSE)
        elif ord("0") <= byte <= ord("9"):
            digits += 1
        elif byte > SPACE:
            break
        position += 1
    return False
