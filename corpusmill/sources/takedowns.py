"""The committed list of what is taken down, and how records are held against it.

A line of the list is a kind and a hash: `id`, `url`, `domain`, or `text` with a content hash and a sketch. A listed
record loses its text as it is read, before anything stores it.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Self
from urllib.parse import unquote

import numpy as np
import orjson
import polars as pl
from xxhash import xxh3_64_hexdigest

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.tables.records import TAKEN_DOWN
from corpusmill.dedup.content import content_hashes
from corpusmill.dedup.sketches import Sketches, sketches_of
from corpusmill.dedup.urls import canonical_urls
from corpusmill.sources.catalog import id_of

HEADING = "# Documents that every build leaves out, as hashes. Written by `corpusmill takedown`."
_LINE = re.compile(
    r"id [0-9a-f]{20}|(url|domain) [0-9a-f]{16}|text [0-9a-f]{32}( ([\w+/]{16})*([\w+/]{6}==|[\w+/]{11}=)?)?", re.ASCII
)


def host_of(name: str) -> str:
    """One spelling for a host of a canonical URL."""
    with suppress(UnicodeError):
        return unquote(name).encode("idna").decode()
    return name


def _split(urls: pl.Series) -> list[tuple[str, str] | None]:
    parts = (url and url.partition("/") for url in canonical_urls(urls))
    return [(host_of(part[0]) if "%" in part[0] else part[0], part[2]) if part else None for part in parts]


def url_lines(urls: pl.Series) -> list[str | None]:
    """The line that lists each URL."""
    return [parts and f"url {xxh3_64_hexdigest('/'.join(parts).encode())}" for parts in _split(urls)]


@lru_cache(1 << 16)
def domain_lines(host: str) -> tuple[str, ...]:
    """The lines that list a host, then each domain above it."""
    labels = re.sub(r":\d+$", "", host).split(".")[-20:]
    return tuple(f"domain {xxh3_64_hexdigest('.'.join(labels[first:]).encode())}" for first in range(len(labels)))


def address_lines(urls: pl.Series) -> list[tuple[str, ...]]:
    """For each URL, every line that would take it down."""
    pairs = zip(url_lines(urls), _split(urls), strict=True)
    return [(line, *domain_lines(parts[0])) if line and parts else () for line, parts in pairs]


def text_lines(texts: pl.Series) -> list[str | None]:
    """The line that lists each text, with its copies. None for an empty one."""
    return [
        digest and f"text {digest.hex()} {b64encode(sketch.astype('<u4').tobytes()).decode()}".rstrip()
        for digest, sketch in zip(content_hashes(texts), sketches_of(texts), strict=True)
    ]


class Takedowns:
    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = frozenset(lines)
        self._kinds = {line.partition(" ")[0] for line in self.lines}

    @classmethod
    @lru_cache(2)
    def read(cls, files: tuple[HashedFile, ...]) -> Self:
        """A damaged line is refused, since passing over it would bring a document back."""
        lines = []
        for file in files:
            for number, line in enumerate(map(str.strip, file.path.read_text("utf-8-sig", "replace").splitlines()), 1):
                if _LINE.fullmatch(line):
                    lines.append(line)
                elif line and not line.startswith("#"):
                    raise BuildError(
                        f"takedowns/{file.name}, line {number} is not a hash that `corpusmill takedown` wrote. "
                        "Restore the file from git, and add entries with that command."
                    )
        return cls(lines)

    @cached_property
    def _texts(self) -> tuple[pl.Series, Sketches]:
        texts = [[*line.split(" "), ""] for line in sorted(self.lines) if line.startswith("text ")]
        digests = pl.Series([bytes.fromhex(text[1]) for text in texts], dtype=pl.Binary)
        return digests.implode(), Sketches([np.frombuffer(b64decode(text[2]), "<u4") for text in texts])

    def lists_address(self, records: pl.DataFrame) -> pl.Series:
        """For each record, whether its `url`, its domain or, where the frame has one, its `id` is listed."""
        listed = pl.repeat(False, len(records), eager=True)
        if self._kinds & {"url", "domain"}:
            listed |= pl.Series(
                [not self.lines.isdisjoint(lines) for lines in address_lines(records["url"])], dtype=pl.Boolean
            )
        if "id" in records:
            listed |= pl.Series([f"id {name}" in self.lines for name in records["id"]], dtype=pl.Boolean)
        return listed

    def lists_url(self, url: str) -> bool:
        return bool(self.lines) and self.lists_address(pl.DataFrame({"url": [url]})).any()

    def lists_text(self, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        """For each text, whether it is listed itself, and whether it is that or a near copy."""
        if "text" not in self._kinds:
            return (none := pl.repeat(False, len(texts), eager=True)), none
        digests, sketches = self._texts
        exact = content_hashes(texts).is_in(digests).fill_null(False)
        return exact, exact.clone().scatter(sketches.copies_among(texts), True)

    def withhold(self, records: pl.DataFrame, source: str = "") -> pl.DataFrame:
        """A frame of RECORDS, with no text, title or metadata in those that are listed.

        A record that is listed by its address may have a text that the list has not seen. It keeps that text's line in
        `metadata`, so that `clean` can find its copies in all sources.
        """
        addresses = records.select("url")
        if source and "id" in self._kinds:
            addresses = addresses.with_columns(id=id_of(source, records["key"]))
        by_address, (is_known, by_text) = self.lists_address(addresses), self.lists_text(records["text"])
        unseen = (by_address & ~is_known).arg_true()
        notes = [line and orjson.dumps({TAKEN_DOWN: line}).decode() for line in text_lines(records["text"][unseen])]
        metadata = records["metadata"].clear(len(records)).scatter(unseen, pl.Series(notes, dtype=pl.String))
        emptied = {"text": "", "title": None, "raw_bytes": 0, "omitted": 0, "error": TAKEN_DOWN}
        values = {name: pl.lit(value, records.schema[name]) for name, value in emptied.items()}
        goes = pl.lit(by_address | by_text) & pl.col("error").ne_missing(TAKEN_DOWN)
        return records.with_columns(
            pl.when(goes).then(value).otherwise(name).alias(name)
            for name, value in (values | {"metadata": pl.lit(metadata)}).items()
        )


def unlisted_texts(records: pl.LazyFrame) -> list[str]:
    """The lines that `withhold` left in these records."""
    notes = records.filter(error=TAKEN_DOWN).select("metadata").drop_nulls().unique().collect(engine="streaming")
    return sorted(orjson.loads(note)[TAKEN_DOWN] for note in notes["metadata"])


def withhold_copies(records: pl.DataFrame, files: tuple[HashedFile, ...]) -> pl.DataFrame:
    """`files` have the lines of `unlisted_texts`, which this also clears away."""
    metadata = pl.when(pl.col("error").ne_missing(TAKEN_DOWN)).then("metadata")
    return Takedowns.read(files).withhold(records).with_columns(metadata)
