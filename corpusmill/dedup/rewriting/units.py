"""The lines or paragraphs of each text that may be removed if they repeat.

Code blocks, table rows and headings may not: the text around them would lose its sense.
"""

import numpy as np
import polars as pl

from corpusmill.core.tables.rewrites import UNITS
from corpusmill.core.text.buffers import Bytes, Hashes, Positions, to_texts
from corpusmill.core.text.characters import INVISIBLE, SPACE, classes_of, decode, fold
from corpusmill.core.text.jit import inline, kernel
from corpusmill.core.text.lines import next_line
from corpusmill.core.text.words import combine

_LINE_FEED, _HASH, _BACKTICK, _BAR = b"\n#`|"


def find_units(texts: pl.Series, by_line: bool, min_bytes: int) -> pl.DataFrame:
    data, offsets = to_texts(texts)
    found = np.empty((int(np.count_nonzero(data == _LINE_FEED)) + len(texts), 4), np.uint64)
    count = _find(data, offsets, by_line, min_bytes, found)
    return pl.DataFrame(found[:count], list(UNITS.columns), orient="row").cast(UNITS.schema)


@inline
def _hash(data: Bytes, position: int, end: int) -> np.uint64:
    """A hash that ignores case, width and white space."""
    state = np.uint64(1)
    while position < end:
        code, position = decode(data, position)
        if not classes_of(code) & (SPACE | INVISIBLE):
            state = combine(state, np.uint64(fold(code)))
    return state


@kernel
def _find(data: Bytes, offsets: Positions, by_line: bool, min_bytes: int, found: Hashes) -> int:
    count = 0
    for document in range(len(offsets) - 1):
        base, end = offsets[document], offsets[document + 1]
        start, stop = next_line(data, base, end)
        first, in_code, protected, only_headings = start, False, False, True
        while start < end:
            fence = stop - start >= 3 and data[start] == data[start + 1] == data[start + 2] == _BACKTICK
            protected |= in_code or fence or (by_line and data[start] == _BAR)
            only_headings &= data[start] == _HASH
            in_code ^= fence
            following, following_stop = next_line(data, stop, end)
            breaks = 0
            for position in range(stop, following):
                breaks += data[position] == _LINE_FEED
            if by_line or breaks > 1 or following == end:
                if not protected and not only_headings and stop - first >= min_bytes:
                    found[count, 0], found[count, 1], found[count, 2] = document, first - base, stop - base
                    found[count, 3] = _hash(data, first, stop)
                    count += 1
                first, protected, only_headings = following, False, True
            start, stop = following, following_stop
    return count
