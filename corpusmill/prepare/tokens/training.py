"""Trains a byte-level BPE tokenizer on a sample of the kept documents, with rustbpe: `tokenizers` 1.0 cannot train."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import polars as pl
import rustbpe

from corpusmill.core.errors import BuildError
from corpusmill.prepare.tokens.byte_pairs import BYTE_OF, LLAMA3_PATTERN

END_TOKEN = "<|endoftext|>"

_DOCUMENT_BYTES = 100_000  # so that the names in one book do not fill the vocabulary
_FLATTENING = 0.7  # the power of its size by which a source's language counts, as in multilingual BERT
_GROUP = ("source", "language")
# In training, runs are cut. That limits a token's length, and the library's regex engine overflows on a very long run.
_TRAINING_PATTERN = LLAMA3_PATTERN.replace("+", "{1,24}").replace("*", "{0,24}")
_CHARACTER_OF = {byte: character for character, byte in BYTE_OF.items()}


def draw_sample(documents: pl.LazyFrame, most_bytes: int) -> pl.Series:
    """The ids of about `most_bytes` of text. An id is a hash, so the lowest of each group are a random choice."""
    documents = documents.select("id", *_GROUP, size=pl.col("bytes").cast(pl.Int64).clip(1, _DOCUMENT_BYTES))
    groups = documents.group_by(_GROUP).agg(pl.sum("size")).sort("size", *_GROUP).collect(engine="streaming")
    weights, rates, left = groups["size"].to_numpy() ** _FLATTENING, [], float(most_bytes)
    for place, size in enumerate(groups["size"]):  # what a small group cannot supply goes to the larger ones
        rates.append(min(1.0, left * weights[place] / weights[place:].sum() / size))
        left -= rates[-1] * size
    rated = documents.join(groups.select(*_GROUP, rate=pl.Series(rates, dtype=pl.Float64)).lazy(), on=_GROUP)
    drawn = rated.filter(pl.col("id").str.head(12).str.to_integer(base=16) < pl.col("rate") * 16**12)
    return drawn.select("id").collect(engine="streaming")["id"].sort()


def sample_texts(documents: pl.LazyFrame, ids: pl.Series) -> pl.DataFrame:
    """The `id` of each of these documents that exists, and the start of its `text`."""
    text = pl.col("text")
    start = text.str.head(text.str.len_chars().cast(pl.Int64) * _DOCUMENT_BYTES // text.str.len_bytes())
    found = documents.filter(pl.col("id").is_in(ids.implode()))
    return found.select("id", start).collect(engine="streaming").sort("id")


def train_tokenizer(texts: Iterable[str], vocabulary: int) -> dict[str, Any]:
    """A `tokenizer.json`. It splits text as Llama 3's does, and normalises nothing, so every text decodes to itself."""
    trainer = rustbpe.Tokenizer()
    trainer.train_from_iterator(iter(texts), vocabulary - 1, buffer_size=256, pattern=_TRAINING_PATTERN)
    ids = {"".join(_CHARACTER_OF[byte] for byte in token): rank for token, rank in trainer.get_mergeable_ranks()}
    if len(ids) + 1 < vocabulary:
        raise BuildError(
            f"The sample has only enough text for {len(ids) + 1:,} tokens, and not {vocabulary:,}. "
            "Lower --vocabulary, or draw from more text."
        )
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    split = {"type": "Split", "pattern": {"Regex": LLAMA3_PATTERN}, "behavior": "Isolated", "invert": False}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": len(ids), "content": END_TOKEN, "special": True, **flags}],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": ids | {END_TOKEN: len(ids)},
            "merges": [_last_merge(token, ids) for token in ids if len(token) > 1],
        },
    }


def _last_merge(token: str, ids: Mapping[str, int]) -> list[str]:
    """The two tokens that make this one. The library gives only the order in which tokens were made."""
    parts = list(token)
    while len(parts) > 2:
        ranks = [ids.get(left + right, len(ids)) for left, right in pairwise(parts)]
        first = ranks.index(min(ranks))
        parts[first : first + 2] = [parts[first] + parts[first + 1]]
    return parts
