"""A set of word sequences that can be matched at any place in a text: a trie, stored as a hash table of its prefixes.

A slot holds the upper bits of a prefix's hash, and below them the marks of the entries that end there.
"""

import numpy as np

from corpusmill.text.buffers import Hashes
from corpusmill.text.jit import lean_inline
from corpusmill.text.words import combine

MARKS = np.uint64(0x7F)
_TAKEN = np.uint64(0x80)
_HASH = ~np.uint64(0xFF)


def empty_lexicon(prefixes: int) -> Hashes:
    return np.zeros(1 << max(14, (2 * prefixes).bit_length()), np.uint64)


@lean_inline
def find_slot(lexicon: Hashes, prefix: np.uint64) -> np.uint64:
    """Where the prefix is, or the empty slot where it would go."""
    mask = np.uint64(len(lexicon) - 1)
    slot = (prefix >> np.uint64(8)) & mask
    while lexicon[slot] and (lexicon[slot] ^ prefix) & _HASH:
        slot = (slot + np.uint64(1)) & mask
    return slot


@lean_inline
def add_entry(lexicon: Hashes, hashes: Hashes, count: int, seed: np.uint64, mark: np.uint64) -> None:
    prefix = seed
    for index in range(count):
        prefix = combine(prefix, hashes[index])
        lexicon[find_slot(lexicon, prefix)] |= prefix & _HASH | _TAKEN | (mark if index == count - 1 else np.uint64(0))
