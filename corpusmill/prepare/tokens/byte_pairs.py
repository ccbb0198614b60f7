"""Runs a byte-level BPE tokenizer through tiktoken, where that gives the same tokens as the slower `tokenizers` 0.23.

Both split a text by a pattern, then merge neighbouring tokens within each piece. `tokenizers` takes the first pair in
its list of merges; tiktoken takes any pair that spells the token with the lowest id. The results are the same if

- the merges are listed in the order of the ids that they make, and
- tiktoken is given only the tokens that `tokenizers` makes from their own bytes.

The bytes under a token merge as they would alone, so by induction on its length both reach it through the same pair.
"""

import json
import re
import unicodedata
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# GPT-2's alphabet: a printable byte is its own character, and the others are numbered from U+0100.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + number): byte for number, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}

_GPT2 = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_GPT2_AFTER_DIGITS = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+"
# The two libraries have different regex engines, so only patterns that were compared on both are taken.
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")
# Each version of Unicode adds letters and digits here, and the libraries follow different versions.
_RARE_SCRIPTS = "[\U00010000-\U0001efff]"


class BytePairs:
    def __init__(self, description: dict[str, Any], pattern: str, ranks: dict[bytes, int]) -> None:
        import tiktoken

        self._first_unknown = max(ranks.values()) + 1
        unknown = {bytes([byte]): self._first_unknown + byte for byte in range(256)}  # tiktoken needs every byte
        self._encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=unknown | ranks, special_tokens={})
        self._needs_nfc = bool(description["normalizer"])
        added = [token["content"] for token in description["added_tokens"] if not token["special"]]
        self._needs_library = re.compile("|".join([_RARE_SCRIPTS, *map(re.escape, added)]))

    @classmethod
    def of(cls, tokenizer: Any) -> Self | None:
        """None unless the tokens would be the same."""
        description = json.loads(tokenizer.to_str())
        model, pattern = description["model"], known_pattern(description)
        if not pattern:
            return None
        ids, merged = model["vocab"], [left + right for left, right in model["merges"]]
        if any(ids[first] > ids[second] for first, second in pairwise(merged)):
            return None
        if model.get("ignore_merges"):
            # A piece that is a token is taken whole, as in tiktoken, so none can be left out.
            tokens = list(ids)
            pairs = {(token[:cut], token[cut:]) for token in tokens for cut in range(1, len(token))}
            if {pair for pair in pairs if pair[0] in ids and pair[1] in ids} != set(map(tuple, model["merges"])):
                return None
        else:
            pieces_of = tokenizer.model.tokenize
            tokens = [*(BYTE_OF.keys() & ids.keys()), *(token for token in merged if len(pieces_of(token)) == 1)]
        ranks = {bytes(map(BYTE_OF.__getitem__, token)): ids[token] for token in tokens if BYTE_OF.keys() >= set(token)}
        return cls(description, pattern, ranks)

    def encode(self, text: str) -> NDArray[Any] | None:
        """None for a text that needs `tokenizers`: to normalise it, or for an added token or a rare character."""
        if self._needs_nfc and not unicodedata.is_normalized("NFC", text):
            return None
        if self._needs_library.search(text):
            return None
        ids = self._encoding.encode_to_numpy(text, disallowed_special=())
        return None if np.any(ids >= self._first_unknown) else ids


def known_pattern(description: dict[str, Any]) -> str | None:
    """The pattern of a plain byte-level BPE tokenizer, which normalises to NFC or not at all."""
    model = description["model"]
    if model["type"] != "BPE" or description["normalizer"] not in (None, {"type": "NFC"}):
        return None
    if any(model.get(option) for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix")):
        return None
    return _pattern(description["pre_tokenizer"] or {})


def _pattern(pre_tokenizer: dict[str, Any]) -> str | None:
    """One pattern that splits a text as these steps do."""
    *before, last = pre_tokenizer.get("pretokenizers") or [pre_tokenizer]
    if last.get("type") != "ByteLevel" or last["add_prefix_space"]:
        return None
    if last["use_regex"]:
        if before == [{"type": "Digits", "individual_digits": True}]:
            return _GPT2_AFTER_DIGITS
        return None if before else _GPT2
    for pattern in (LLAMA3_PATTERN, QWEN_PATTERN):
        if before == [{"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}]:
            return pattern
    return None
