"""Finds the texts that their script alone shows to be Chinese."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.text.buffers import WIDTH, Texts, to_texts
from corpusmill.core.text.jit import lean_kernel
from corpusmill.core.text.windows import ONE, below, between, count_of, equal, letters_of, window_at

_FEWEST = 60  # ideographs; a Japanese heading or address may have no kana
_PER_LATIN_LETTER = 10  # ideographs; the letters are then a name or two
_PASSAGE = 40  # Latin letters in one window


def plainly_chinese(texts: pl.Series) -> NDArray[np.bool_]:
    found = np.zeros(len(texts), np.bool_)
    _mark(to_texts(texts), found)
    return found


@lean_kernel
def _mark(texts: Texts, found: NDArray[np.bool_]) -> None:
    """Characters are told by the first bytes of their UTF-8."""
    data, offsets = texts
    for text in range(len(found)):
        ideographs = letters = others = 0
        for position in range(offsets[text], offsets[text + 1], WIDTH - 1):
            window, own = window_at(data, position, offsets[text + 1]), below(WIDTH - 1)
            kana = equal(window, 0xE3) & between(window, 0x81, 0x83) >> ONE
            others += count_of((kana | between(window, 0xCA, 0xE1) | between(window, 0xEA, 0xED)) & own)
            latin = count_of((letters_of(window) | between(window, 0xC3, 0xC9)) & own)
            letters, others = letters + latin, others + (latin >= _PASSAGE)
            ideographs += count_of(between(window, 0xE4, 0xE9) & own)
            if others:
                break
        found[text] = not others and ideographs >= max(_FEWEST, _PER_LATIN_LETTER * letters)
