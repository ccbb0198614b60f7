"""Recognises the few elements whose plain text is not what a person sees, by tag, class and inline style.

Slimming gives each a `look` attribute, which is one letter. appearance.py then writes its text.
"""

from corpusmill.core.text.buffers import Bytes
from corpusmill.core.text.jit import lean_inline, lean_kernel
from corpusmill.core.text.windows import copy_bytes, find_byte
from corpusmill.sources.readers.html.markup import (
    CLOSE,
    OPEN,
    SLASH,
    SPACE,
    at,
    contains,
    find,
    is_letter,
    literal,
    read_name,
    skip_gap,
    starts_with,
)
from corpusmill.sources.readers.html.names import (
    ATTRIBUTE,
    BLOCK,
    TAG,
    TAG_TABLE,
    TRAITS,
    extend,
    look_up,
    table_of,
)

LOOKS = b"abcdefghijklmnopqrstu"
RAISED, LOWERED, STRUCK, MASKED, PICTURE, TYPESET, LISTING, CODE_CELL, UNSELECTABLE, INDENT, QUOTED = LOOKS[:11]
FRACTION, CENTS, SIDENOTE, INKLESS, CODE_BOX, BLANK, SYMBOLS, OWN_LINE, KEEPS_LINES, SPREAD = LOOKS[11:]
LAYOUTS = (OWN_LINE, KEEPS_LINES, SPREAD)  # any other look says more

_LOOKS_OF_TAGS = {"sup": RAISED, "sub": LOWERED, "q": QUOTED, "u": BLANK, "pre": LISTING, "mjx-container": TYPESET}
_LOOKS_OF_TAGS |= dict.fromkeys(("s", "del", "strike"), STRUCK)
_LOOKS_OF_CLASSES = dict.fromkeys(("sup", "super", "supscript", "superscript"), RAISED) | {"subscript": LOWERED}
_LOOKS_OF_CLASSES |= dict.fromkeys(("katex", "mathjax", "mathjax_svg"), TYPESET)
_LOOKS_OF_CLASSES |= dict.fromkeys(("strike", "strikethrough", "line-through"), STRUCK)
_LOOKS_OF_CLASSES |= dict.fromkeys(("frac", "frac nowrap", "sfrac", "sfrac tion", "fraction", "mathjye"), FRACTION)
_LOOKS_OF_CLASSES |= dict.fromkeys(("cents", "price-cents", "decimals"), CENTS)
_LOOKS_OF_CLASSES |= dict.fromkeys(("sidenote", "marginnote", "footnote"), SIDENOTE)
# The first class of a `div` that holds code without a `pre`.
_CODE_BOXES = "code codebox codeblock code-block blockcode sourcecode w3-code dp-highlighter geshi de1"
_TAG_LOOKS, _CLASS_LOOKS = table_of(_LOOKS_OF_TAGS), table_of(_LOOKS_OF_CLASSES)
_BOX_LOOKS = table_of(dict.fromkeys(_CODE_BOXES.split(), CODE_BOX))

_A, _BOLD, _DIV, _SAMP, _SPAN, _TD = (TAG[name] for name in ("a", "mark", "div", "samp", "span", "td"))
_PICTURES = tuple(TAG[name] for name in ("img", "input", "svg"))
_CLASS, _MASK = ATTRIBUTE["class"], ATTRIBUTE["data-cfemail"]
_COLON, _QUOTES, _BEFORE_PLAIN_LINKS = ord(":"), tuple(b"'\""), tuple(b">[(#-,")
_HIDDEN, _TYPE, _INDENT, _LINK_END = map(literal, (" hidden", " type=", "&nbsp;&nbsp;", "</a"))
_LONGEST_WRAPPER = 300  # bytes of an inline tag around a picture

# Properties of styles, and their values.
_DISPLAY, _SELECT, _VISIBILITY, _WHITE_SPACE = map(literal, ("display", "select", "visibility", "white-space"))
_ALIGN, _FAMILY, _FONT_SIZE = map(literal, ("vertical-align", "font-family", "font-size"))
_NONE, _BLOCK, _FLEX, _HIDDEN_VALUE, _PRE_VALUE = map(literal, ("none", "block", "flex", "hidden", "pre"))
_SUPER, _SUB, _POINTS, _SYMBOL = map(literal, ("super", "sub", "pt", "symbol"))
_LINE_THROUGH, _LOWER, _UPPER = map(literal, ("line-through", "lower-", "upper-"))

# Words in attributes.
_CODE, _EQUATION, _FORMULA, _MATH_WORD = map(literal, ("code", "equation", "formula", "math"))
_LATEX, _TEX, _YES, _NO = map(literal, ("latex", "tex", "yes", "no"))
_WORD_SHAPE = literal("_x0000_i")  # what Word names a picture in a line of text, such as a formula


@lean_inline
def look_of_tag(data: Bytes, start: int, name: int, tag: int, closing: bool) -> int:
    if tag in _PICTURES and not closing and _is_amid_text(data, start):
        return PICTURE
    if tag == _A and _is_note_link(data, start):
        return RAISED
    if tag == _SAMP and not closing and starts_with(data, find(data, start, CLOSE) + 1, _INDENT):
        return INDENT
    return look_up(_TAG_LOOKS, name)


@lean_inline
def look_of_font(data: Bytes, name: int) -> int:
    return SYMBOLS if starts_with(data, name + (at(data, name) in _QUOTES), _SYMBOL) else 0


@lean_kernel
def write_style(data: Bytes, position: int, end: int, tag: int, output: Bytes, size: int) -> tuple[int, int]:
    """Write the attributes that say the same as an inline style. Returns the size and the look."""
    look, layout, first_size = 0, 0, size
    while True:
        colon = find_byte(data, position, end, _COLON, _COLON)
        if colon == end:
            break
        position = skip_gap(data, colon + 1, SPACE)
        if starts_with(data, position, _NONE):
            if size == first_size and _is_named(data, colon, _DISPLAY):
                size = copy_bytes(_HIDDEN, 0, len(_HIDDEN), output, size)
            elif _is_named(data, colon, _SELECT):
                look = look or UNSELECTABLE
        elif starts_with(data, position, _SUPER) and not is_letter(at(data, position + len(_SUPER))):
            look = RAISED
        elif starts_with(data, position, _SUB) and not is_letter(at(data, position + len(_SUB))):
            look = LOWERED
        elif starts_with(data, position, _LINE_THROUGH):
            look = STRUCK
        elif tag == _SPAN and _leaves_no_ink(data, colon, position):
            look = INKLESS
        elif tag == _SPAN and _is_shifted(data, colon, position):
            look = LOWERED if at(data, position) == ord("-") else RAISED
        elif tag == _SPAN and _is_named(data, colon, _DISPLAY) and starts_with(data, position, _BLOCK):
            layout = OWN_LINE
        elif starts_with(data, position, _FLEX) and _is_named(data, colon, _DISPLAY):
            layout = layout or SPREAD
        elif starts_with(data, position, _PRE_VALUE) and _is_named(data, colon, _WHITE_SPACE):
            layout = KEEPS_LINES
        elif _is_named(data, colon, _FAMILY):
            look = look or look_of_font(data, position)
        elif size == first_size and (starts_with(data, position, _LOWER) or starts_with(data, position, _UPPER)):
            letter = ord("i") if at(data, position + len(_LOWER)) == ord("r") else ord("a")  # roman or alphabetic
            size = copy_bytes(_TYPE, 0, len(_TYPE), output, size) + 1
            output[size - 1] = letter - 32 * starts_with(data, position, _UPPER)
    return size, look or layout


@lean_kernel
def has_script_rule(data: Bytes, position: int, end: int) -> bool:
    """Whether a style sheet sets anything as a superscript or subscript."""
    while True:
        colon = find_byte(data, position, end, _COLON, _COLON)
        if colon == end:
            return False
        position = skip_gap(data, colon + 1, SPACE)
        if (starts_with(data, position, _SUPER) or starts_with(data, position, _SUB)) and _is_named(
            data, colon, _ALIGN
        ):
            return True
        position = colon + 1


@lean_inline
def _is_named(data: Bytes, colon: int, name: Bytes) -> bool:
    """Whether the property before a colon ends with this name."""
    return starts_with(data, max(colon - len(name), 0), name)


@lean_inline
def _leaves_no_ink(data: Bytes, colon: int, value: int) -> bool:
    """As for the words that sites scatter through a text to spoil copies of it."""
    if at(data, value) == ord("0") and at(data, value + 1) != ord("."):
        return _is_named(data, colon, _FONT_SIZE)
    is_whole_name = at(data, max(colon - len(_VISIBILITY) - 1, 0)) != ord("-")  # not `backface-visibility`
    return is_whole_name and _is_named(data, colon, _VISIBILITY) and starts_with(data, value, _HIDDEN_VALUE)


@lean_inline
def _is_shifted(data: Bytes, colon: int, value: int) -> bool:
    """By whole points, as converters of PDFs write an exponent. Pages nudge their labels by pixels."""
    value += at(data, value) == ord("-")
    is_amount = ord("2") <= at(data, value) <= ord("9") and starts_with(data, value + 1, _POINTS)
    return is_amount and _is_named(data, colon, _ALIGN)


@lean_inline
def look_of_class(data: Bytes, start: int, end: int, tag: int) -> int:
    if tag == _TD:
        return CODE_CELL if contains(data, start, end, _CODE) else 0
    name = 0
    if tag == _DIV:
        while start < end and at(data, start) > SPACE:
            name, start = extend(name, at(data, start)), start + 1
        return look_up(_BOX_LOOKS, name)
    for place in range(start, end if end - start < 14 and not TRAITS[tag] & BLOCK else start):
        name = extend(name, at(data, place))
    return look_up(_CLASS_LOOKS, name)


@lean_kernel
def stands_for_text(data: Bytes, attribute: int, start: int, end: int) -> bool:
    """Whether an attribute of a picture suggests a formula, an emoji, or a tick in a table."""
    end = min(end, start + 60)
    if attribute > _MASK:
        return True
    if attribute == _CLASS:
        is_named = contains(data, start, end, _MATH_WORD) or contains(data, start, end, _EQUATION)
        return is_named or contains(data, start, end, _FORMULA) or starts_with(data, max(end - 3, start), _TEX)
    if (end - start == 3 and starts_with(data, start, _YES)) or (end - start == 2 and starts_with(data, start, _NO)):
        return True
    if starts_with(data, start, _WORD_SHAPE):
        return True
    is_emoji = 0 < end - start < 30 and at(data, start) in (0xE2, 0xF0)
    return is_emoji or find_byte(data, start, end, ord("\\"), ord("^")) < end or contains(data, start, end, _LATEX)


@lean_kernel
def _is_amid_text(data: Bytes, start: int) -> bool:
    """Whether text comes before the tag, with at most the end of bold text and a link or span between."""
    for _ in range(3):
        start -= 1 + (start > 1 and at(data, start - 1) == SPACE)
        if start < 0 or at(data, start) != CLOSE:
            return start >= 0 and at(data, start) > SPACE
        first = max(start - _LONGEST_WRAPPER, 0)
        while start > first and at(data, start) != OPEN:
            start -= 1
        closing = at(data, start + 1) == SLASH
        tag = look_up(TAG_TABLE, read_name(data, start + 1 + closing, SLASH)[0])
        if at(data, start) != OPEN or not (tag == _BOLD if closing else tag in (_A, _SPAN)):
            return False
    return False


@lean_inline
def _is_note_link(data: Bytes, start: int) -> bool:
    """A link that is a small number, and touches the text before it."""
    if start == 0 or at(data, start - 1) <= SPACE or at(data, start - 1) in _BEFORE_PLAIN_LINKS:
        return False
    first = end = find(data, start, CLOSE) + 1
    while ord("0") <= at(data, end) <= ord("9"):
        end += 1
    is_local = 0 < end - first <= 3 and find_byte(data, start, first, ord("#"), ord("#")) < first
    return is_local and starts_with(data, end, _LINK_END)
