"""The text that an ablation is scored on. It depends on its own files alone, and on no setting of the build."""

from collections.abc import Iterable

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.cleaning.normalise import normalise_line_ends
from corpusmill.config.overlap import Overlap
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import Item
from corpusmill.contamination.patterns import make_patterns

_PASSAGE = 1000  # characters


def choose_held_out(texts: Iterable[pl.Series], size: int, redaction: Redact) -> tuple[pl.Series, pl.DataFrame]:
    """Distinct passages of at most `size` bytes in all, chosen by their hash, and the PATTERNS that find them.

    A passage too short to be found in the training text is left out.
    """
    chosen = pl.DataFrame(schema={"passage": pl.String, "hash": pl.UInt64})
    fits = pl.col("passage").str.len_bytes().cum_sum() <= size
    for part in texts:
        passages = normalise_line_ends(part).str.strip_chars().str.extract_all(f"(?s).{{1,{_PASSAGE}}}").explode()
        passages = passages.drop_nulls()
        hashes = pl.Series([xxh3_64_intdigest(passage) for passage in passages.cast(pl.Binary)], dtype=pl.UInt64)
        chosen = pl.concat([chosen, pl.DataFrame({"passage": passages, "hash": hashes})]).unique().sort("hash")
        chosen = chosen.filter(fits.shift(fill_value=True))  # the first that does not fit holds back the later ones
    passages = chosen.filter(fits)["passage"]
    items = [Item(str(number), [passage], [], []) for number, passage in enumerate(passages)]
    # What many passages share is no template to be spared here: it would be scored like the rest.
    patterns, matchable = make_patterns(items, Overlap(max_items=len(items) + 1), redaction)
    findable = matchable.sort()
    patterns = patterns.filter(pl.col("number").is_in(findable.implode()))
    return passages.gather(findable), patterns.with_columns(number=findable.search_sorted(patterns["number"]))
