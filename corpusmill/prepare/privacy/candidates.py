"""One pass over the bytes finds the few places that could hold personal data. Patterns then look only there."""

import string

import numpy as np

from corpusmill.core.text.buffers import WIDTH, Bytes, Positions
from corpusmill.core.text.characters import decode
from corpusmill.core.text.jit import kernel, lean_inline
from corpusmill.core.text.windows import (
    ONE,
    Mask,
    Window,
    below,
    between,
    digits_of,
    equal,
    first_of,
    letters_of,
    rest_of,
    window_at,
)

NUMBER, AT_SIGN, COLONS, TOKEN, KEY_BLOCK = range(5)

LEAST_DIGITS = 7
LEAST_TOKEN = 20
_LONGEST_KEY_BLOCK = 1 << 15

_IN_TOKEN, _HEX, _SEPARATOR, _DIGIT, _CAPITAL, _SMALL = (1 << bit for bit in range(6))
_BYTES = np.zeros(256, np.uint8)
for _flag, _members in {
    _IN_TOKEN: string.ascii_letters + string.digits + "_-+/",
    _HEX: string.hexdigits,
    _SEPARATOR: " .-()/",
    _DIGIT: string.digits,
    _CAPITAL: string.ascii_uppercase,
    _SMALL: string.ascii_lowercase,
}.items():
    _BYTES[list(map(ord, _members))] |= _flag


@lean_inline
def plain(code: int) -> int:
    """The ASCII form of a full-width character, a dash or a fixed space."""
    if 0xFF01 <= code <= 0xFF5E and code not in (0xFF0C, 0xFF1B):
        return code - 0xFEE0
    if 0x2010 <= code <= 0x2014:
        return 45
    return 32 if code in (0xA0, 0x2009, 0x202F, 0x3000) else code


@lean_inline
def _number(data: Bytes, position: int, end: int) -> tuple[int, bool]:
    """Where the digits and short gaps that start here end, and whether they are enough for a phone or an IP address."""
    digits, dots, gap, stop = 0, 0, 0, position
    while position < end and gap <= 3:
        code, position = decode(data, position)
        code = plain(code)
        if 48 <= code <= 57:
            digits, gap, stop = digits + 1, 0, position
        elif code < 128 and _BYTES[code] & _SEPARATOR:
            dots, gap = dots + (code == 46), gap + 1
        else:
            break
    return stop, digits >= LEAST_DIGITS or (dots >= 3 and digits >= 4)


@lean_inline
def _token(data: Bytes, start: int, end: int) -> tuple[int, bool]:
    """Where a run of key characters ends, and whether it could be a key and not a name or a path made of words."""
    stop, digits, capitals, changes, last = start, 0, 0, 0, 0
    while stop < end and _BYTES[data[stop]] & _IN_TOKEN:
        sort = _BYTES[data[stop]] & (_DIGIT | _CAPITAL | _SMALL)
        digits, capitals = digits + (sort == _DIGIT), capitals + (sort == _CAPITAL)
        changes += sort != last and sort != 0 and last != 0 and (last != _CAPITAL or sort != _SMALL)
        stop, last = stop + 1, sort
    length = stop - start
    return stop, (changes >= 4 and (digits > 0 or 8 * changes > length)) or (
        digits + capitals >= length - 1 and capitals > 3
    )


@lean_inline
def _after_dashes(data: Bytes, position: int, end: int) -> int:
    """Where five hyphens that start here end, or the dashes that a typesetter made of them. 0 if there are none."""
    hyphens, is_typeset = 0, False
    while position < end and hyphens < 5:
        code, after = decode(data, position)
        if plain(code) != 45 and code not in (0x2015, 0x2212):
            break
        position, hyphens, is_typeset = after, hyphens + 1, is_typeset or code != 45
    return position if hyphens == 5 or is_typeset else 0


@lean_inline
def _notable(data: Bytes, start: int, position: int, end: int) -> tuple[int, int]:
    """The type and end of a candidate that the punctuation at `position` marks. The end is 0 if there is none."""
    byte = data[position]
    if position == start or position + 3 >= end:
        return 0, 0
    if byte == 64:
        return AT_SIGN, position + 1 if min(data[position - 1], data[position + 1]) > 32 else 0
    if byte == 0xEF and data[position + 1] == 0xBC and data[position + 2] == 0xA0:
        return AT_SIGN, position + 3
    if byte in (40, 91) and data[position + 1] | 32 == 97 and data[position + 2] | 32 == 116:  # [at] or (at)
        return AT_SIGN, position + 4 if data[position + 3] in (41, 93) else 0
    if byte == 58 and position - 4 >= start and 50 <= data[position - 4] <= 51:  # public IPv6 is 2000::/3
        return COLONS, position + 1 if _BYTES[data[position - 1]] & _BYTES[data[position - 2]] & _HEX else 0
    stop = _after_dashes(data, position, end) if data[position - 1] in (75, 89) else 0  # KEY or BLOCK
    if stop:
        last = min(end, position + _LONGEST_KEY_BLOCK)
        while stop < last and data[stop] < 128 and not _after_dashes(data, stop, end):
            stop += 1
        return KEY_BLOCK, stop
    return 0, 0


@lean_inline
def _long_runs(inside: Mask) -> Mask:
    """Marks the position at which each run of set bits reaches the length LEAST_TOKEN."""
    two = inside & inside << ONE
    four = two & two << Mask(2)
    eight = four & four << Mask(4)
    return eight & eight << Mask(8) & four << Mask(16) & ~(inside << Mask(LEAST_TOKEN))


@lean_inline
def _marks(window: Window) -> tuple[Mask, Mask]:
    """Where a run of key characters has become long enough, and the bytes that may mark another candidate."""
    signs = equal(window, 95) | equal(window, 45) | equal(window, 43) | equal(window, 47)  # _ - + /
    notable = between(window, 48, 58) | equal(window, 64) | equal(window, 91) | equal(window, 40) | equal(window, 45)
    notable |= equal(window, 0xEF)  # opens a full-width character
    notable |= equal(window, 0xE2) & (equal(window, 75) | equal(window, 89)) << ONE  # may be a dash after K or Y
    return _long_runs(letters_of(window) | digits_of(window) | signs), notable


@kernel
def find_candidates(data: Bytes, offsets: Positions) -> Positions:
    """Four values for each candidate, in the order of the texts: the text's index, the type, the start and the end."""
    found = [0][:0]
    for index in range(len(offsets) - 1):
        start, end = offsets[index], offsets[index + 1]
        number_end = start
        for first in range(start, end, WIDTH - LEAST_TOKEN):  # windows overlap, so that one holds each run's opening
            runs, notable = _marks(window_at(data, first, end))
            marked = (runs | notable) & ~below(LEAST_TOKEN * (first > start))
            while marked:
                position, is_run = first + first_of(marked), runs & marked & ~rest_of(marked) != 0
                marked = rest_of(marked)
                if is_run:
                    stop, random = _token(data, position + 1 - LEAST_TOKEN, end)
                    if random:
                        found.extend((index, TOKEN, position + 1 - LEAST_TOKEN, stop))
                if 48 <= plain(decode(data, position)[0]) <= 57:
                    if position >= number_end:
                        number_end, enough = _number(data, position, end)
                        if enough:
                            found.extend((index, NUMBER, position, number_end))
                else:
                    sort, stop = _notable(data, start, position, end)
                    if stop:
                        found.extend((index, sort, position, stop))
    return np.array(found)
