"""Searches the text of every record, with no index. Each request scans for a moment, and the page asks for more."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shard
from corpusmill.instruct.turns import said_by
from corpusmill.review.browser.records import READERS, Mask, Records, Rows

if TYPE_CHECKING:
    from opencc import OpenCC

LONGEST_QUERY = 300  # characters
_SECONDS = 0.3
_TERM = re.compile(r'["“]([^"“”]+)["”]|(\S+)')
_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
_NAMES_A_RECORD = re.compile(r"[0-9a-f]{6,20}|\S+[:/]\S+")


def patterns_of(query: str) -> list[str]:
    """One for each word or quoted phrase, in the syntax that Polars, Python and JavaScript share."""
    if len(query) > LONGEST_QUERY:
        raise BuildError(f"A search may have {LONGEST_QUERY} characters. Search for a part of this text.")
    terms = ((phrase or word).split() for phrase, word in _TERM.findall(query))
    return [r"\s+".join(map(_in_either_script, words)) for words in terms if words]


def _in_either_script(word: str) -> str:
    """Simplified and traditional Chinese match each other."""
    spellings = [word, *(converter.convert(word) for converter in (_converters() if _IDEOGRAPH.search(word) else ()))]
    places = (sorted(set(own)) for own in zip(*(own for own in spellings if len(own) == len(word)), strict=True))
    return "".join(
        f"[{''.join(own)}]" if own[1:] else re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", own[0]) for own in places
    )


@cache
def _converters() -> "list[OpenCC]":
    from opencc import OpenCC

    return [OpenCC(name) for name in ("t2s", "s2t", "s2tw")]


@dataclass(frozen=True)
class _Part:
    shard: Shard
    first: int | None  # None for rewritten texts, which have their own `row`


class Search:
    """A record matches if its text has every term in any letter case, or if the query names it as for `explain`."""

    def __init__(self, records: Records, query: str) -> None:
        text = said_by() if records.name else pl.col("text")
        self._test = pl.all_horizontal(True, *(text.str.contains(f"(?i){own}") for own in patterns_of(query)))
        self.found: Mask = np.zeros(records.count, bool)
        self._edited = np.zeros(records.count, bool)
        texts = records.tables["conversations"] if records.name else records.texts.cleaned
        self._waiting = [_Part(shard, first) for shard, first in texts.spans()]
        if not records.name:
            self._waiting += [_Part(shard, None) for shard in records.texts.rewritten if shard.rows]
            self._edited[records.texts.rewritten.read("row")["row"].to_numpy()] = True
        self._parts = len(self._waiting)
        if _NAMES_A_RECORD.fullmatch(query):
            self.found[_named(records, query)] = True

    @property
    def progress(self) -> float:
        return 1 - len(self._waiting) / self._parts

    def advance(self, wanted: Mask) -> None:
        """Shards that hold a wanted record come first. The others only complete the counts beside the filters."""
        self._waiting.sort(
            key=lambda part: part.first is not None and not wanted[part.first :][: part.shard.rows].any()
        )
        deadline, parts = time.monotonic() + _SECONDS, iter(list(self._waiting))
        with ThreadPoolExecutor(READERS) as readers:
            for done in readers.map(lambda _: list(self._scan_until(deadline, parts)), range(READERS)):
                self._waiting = [part for part in self._waiting if part not in done]

    def _scan_until(self, deadline: float, parts: Iterator[_Part]) -> Iterator[_Part]:
        for part in parts:
            self.found[self._matches(part)] = True
            yield part
            if time.monotonic() > deadline:
                return

    def _matches(self, part: _Part) -> Rows:
        texts = part.shard.scan() if part.first is None else part.shard.scan().with_row_index("row", part.first)
        rows = texts.select(pl.col("row").filter(self._test)).collect()["row"].to_numpy()
        return rows if part.first is None else rows[~self._edited[rows]]


def _named(records: Records, query: str) -> list[int]:
    if records.name:
        ids = records.scan("id").with_row_index("row")
        return ids.filter(pl.col("id").str.starts_with(query)).collect()["row"].to_list()
    from corpusmill.review.explain import find_records

    with suppress(BuildError):
        return find_records(records.build, query)[0]
    return []
