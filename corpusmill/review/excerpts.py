"""Documents' text for people to read. Every kind of personal data is redacted in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import orjson
import polars as pl

from corpusmill.config.redact import Redact
from corpusmill.core.final_text import FinalTexts
from corpusmill.core.shards import Shards
from corpusmill.core.tables.contamination import FOUND_ITEMS
from corpusmill.core.tables.rewrites import REMOVED
from corpusmill.core.tables.verdicts import EXCERPTS
from corpusmill.prepare.privacy.fields import redact_fields
from corpusmill.review.display import shortened

_OMISSION = "\n\n[… {:,} characters left out …]\n\n"
_CONTEXT, _LONGEST_PASSAGE, _MOST_MATCHES = 160, 2000, 5


class Match(TypedDict):
    """A benchmark's item, and the passage that holds it with some of the text around that."""

    benchmark: str
    item: str
    item_text: str | None
    before: str
    passage: str  # empty if redaction changed it
    after: str
    was_cut: bool


@dataclass(frozen=True)
class Contamination:
    hits: Shards
    items: Shards | None  # FOUND_ITEMS
    removed: Shards | None

    def hits_of(self, rows: Sequence[int]) -> pl.DataFrame:
        """The longest few of each document, each with its item's `text`, and whether it `was_cut`."""
        chosen, longest = pl.col("row").is_in(rows), (pl.col("start") - pl.col("end"), "start", "benchmark", "item")
        hits = self.hits.scan().filter(chosen).sort(longest).unique(["row", "benchmark", "item"], keep="first")
        hits = hits.sort(longest).group_by("row", maintain_order=True).head(_MOST_MATCHES)
        items = self.items.scan() if self.items else FOUND_ITEMS.empty().lazy()
        removed = self.removed.scan() if self.removed else REMOVED.empty().lazy()
        cut = removed.filter(chosen, reason="benchmark").select("row").collect()["row"].implode()
        found = hits.join(items.unique(["benchmark", "item"], keep="first"), ["benchmark", "item"], "left")
        return found.with_columns(was_cut=pl.col("row").is_in(cut)).sort("row", *longest).collect()


def matches_in(cleaned: str, shown: str, hits: pl.DataFrame) -> list[Match]:
    """`hits` point into the bytes of `cleaned`, and `shown` is that text as it may be shown."""
    content, matches = cleaned.encode(), list[Match]()
    for hit in hits.iter_rows(named=True):
        passage = content[hit["start"] : hit["end"]].decode(errors="ignore")
        before, passage, after = shown.partition(passage)
        matches.append(
            {
                "benchmark": hit["benchmark"],
                "item": hit["item"],
                "item_text": hit["text"],
                "before": f"…{before[-_CONTEXT:]}" if len(before) > _CONTEXT else before,
                "passage": start_and_end(passage, _LONGEST_PASSAGE),
                "after": shortened(after, _CONTEXT),
                "was_cut": hit["was_cut"],
            }
        )
    return matches


def redacted(texts: Sequence[str | None]) -> list[str]:
    """With every kind of personal data replaced, whatever the build's settings. Redact first, and cut afterwards."""
    if not any(texts):
        return [""] * len(texts)
    from corpusmill.prepare.privacy.redaction import redact  # loads Numba

    return redact(pl.Series([text or "" for text in texts]), Redact())[0].to_list()


def redacted_fields(fields: Sequence[str | None]) -> list[str | None]:
    return redact_fields(pl.Series(fields, dtype=pl.String), Redact()).replace("", None).to_list()


def start_and_end(text: str, length: int) -> str:
    """Show both ends of a long text, since that is where navigation and legal notices are."""
    if len(text) <= length:
        return text
    start, end = length - length // 4, length // 4
    return text[:start] + _OMISSION.format(len(text) - length) + text[-end:]


def read_excerpts(
    rows: Sequence[int], texts: FinalTexts, catalog: Shards, found: Contamination, length: int, is_redacted: bool
) -> pl.DataFrame:
    """The EXCERPTS table."""
    hits = found.hits_of(rows)
    matched = hits["row"].unique().sort().to_list()
    stored = [*texts.take(rows), *texts.cleaned.only("text").take(matched)["text"]]
    shown = stored if is_redacted else redacted(stored)
    matches = {
        row: matches_in(stored[place], shown[place], hits.filter(row=row))
        for place, row in enumerate(matched, len(rows))
    }
    urls = redacted_fields(catalog.only("url").take(rows)["url"].to_list())
    excerpts = [
        (row, url, start_and_end(text, length), text != real, orjson.dumps(matches.get(row, [])).decode())
        for row, url, text, real in zip(rows, urls, shown, stored, strict=False)
    ]
    return pl.DataFrame(excerpts, EXCERPTS.schema, orient="row")
