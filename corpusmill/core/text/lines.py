"""The one definition of a line: the text between line feeds, stripped of white space. Blank lines do not count."""

from corpusmill.core.text.buffers import Bytes
from corpusmill.core.text.characters import SPACE, classes_of, decode
from corpusmill.core.text.jit import lean_inline
from corpusmill.core.text.windows import find_byte


@lean_inline
def last_character(data: Bytes, end: int) -> tuple[int, int]:
    """The code point that ends at `end`, and where it starts."""
    start = end - 1
    while data[start] & 0xC0 == 0x80:
        start -= 1
    return decode(data, start)[0], start


@lean_inline
def next_line(data: Bytes, position: int, end: int) -> tuple[int, int]:
    """The start and end of the first line at or after `position`. Both are `end` when none is left."""
    while position < end:
        code, following = decode(data, position)
        if not classes_of(code) & SPACE:
            break
        position = following
    stop = find_byte(data, position, end, 10, 10)
    while stop > position:
        code, before = last_character(data, stop)
        if not classes_of(code) & SPACE:
            break
        stop = before
    return position, stop
