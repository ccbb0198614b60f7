"""Works out what each entry of a takedown names in the current build, and the lines that list it with its copies."""

import re
from collections import defaultdict
from collections.abc import Iterator, KeysView, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.core.blocks import aligned_blocks, numbered_scans
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shards
from corpusmill.core.tables.records import RECORDS, TAKEN_DOWN
from corpusmill.dedup.urls import canonical_urls
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.paths import Workspace
from corpusmill.scoring.examples import public_suffixes
from corpusmill.sources.catalog import id_of
from corpusmill.sources.takedowns import address_lines, domain_lines, host_of, text_lines, unlisted_texts, url_lines

_ID = re.compile(r"[0-9a-f]{6,20}")
_HOST = r"(?:\[[\da-f:]+\]|[\w-]+(?:\.[\w-]+)+\.?)"
_DOMAIN = re.compile(rf"(?:\*?\.)?({_HOST})", re.IGNORECASE)
_URL = re.compile(rf"(?:https?:)?//[^\s/?#]+(?:[/?#].*)?|{_HOST}(?::\d+)?[/?#].*", re.IGNORECASE)


@dataclass
class Entry:
    typed: str
    kind: Literal["id", "URL", "domain"]
    lines: list[str]  # those that list it even where no record matches
    rows: list[int] = field(default_factory=list)
    copies: int = 0  # records that `dedup` grouped with those rows
    gone: int = 0  # of the rows, those that were taken down before

    @classmethod
    def parse(cls, typed: str) -> "Entry":
        if _URL.fullmatch(bare := typed.strip("<>")) and (line := url_lines(pl.Series([bare]))[0]):
            return cls(typed, "URL", [line])
        if domain := _DOMAIN.fullmatch(bare):
            host = host_of(canonical_urls(pl.Series([domain[1]]))[0].removesuffix("/"))
            if host in public_suffixes().tlds:
                raise BuildError(f"'{typed}' is a public suffix, under which many owners have sites. Name each site.")
            return cls(typed, "domain", [domain_lines(host)[0]])
        return cls(typed, "id", [f"id {typed.lower()}"] if len(typed) == 20 and _ID.fullmatch(typed.lower()) else [])


class CurrentBuild:
    """What lies in data/, which may have stopped at any stage after `clean`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.clean = Manifest.read(workspace.manifest("clean"))
        self.catalog = self.clean.tables["catalog"]
        self.sources = list(dict.fromkeys(shard.source or "" for shard in self.clean.tables["texts"]))

    @classmethod
    def of(cls, workspace: Workspace) -> "CurrentBuild | None":
        with suppress(BuildError, KeyError):
            return cls(workspace)
        return None

    def raw_records(self) -> Shards | None:
        """None in a clone, since `extract` is not pushed."""
        with suppress(BuildError):
            read = {name: Manifest.read(self._workspace.manifest(f"extract@{name}")) for name in self.sources}
            if {name: manifest.metadata for name, manifest in read.items()} == self.clean.metadata["sources"]:
                return Shards(RECORDS.name, [shard for one in read.values() for shard in one.tables[RECORDS.name]])
        return None

    def unlisted_texts(self) -> list[str]:
        return unlisted_texts(records.scan()) if (records := self.raw_records()) else []

    def taken_down(self) -> pl.DataFrame:
        return self.catalog.scan().filter(error=TAKEN_DOWN).select("id", "source", "file").collect(engine="streaming")

    def match(self, entries: Sequence[Entry]) -> set[str]:
        """Fills in each entry's matches, and returns the lines that list those records and their copies."""
        self._find(entries)
        named = sorted({row for entry in entries for row in entry.rows})
        groups = self._duplicates(named)
        members, group_of = groups.partition_by("group", as_dict=True), dict(groups.iter_rows())
        records = self.catalog.only("id", "url", "snapshot", "error").take(rows := sorted({*named, *group_of}))
        gone = {row for row, error in zip(rows, records["error"], strict=True) if error == TAKEN_DOWN}
        for entry in entries:
            shared = {group_of[row] for row in entry.rows if row in group_of}
            entry.copies = len({row for group in shared for row in members[group,]["row"]}.difference(entry.rows))
            entry.gone = len(gone.intersection(entry.rows))
        # A crawled page is its URL, so a later version of it goes too, whatever its source and text.
        pages = records.filter("snapshot", pl.Series(rows).is_in(named))["url"]
        return {*(f"id {name}" for name in records["id"]), *filter(None, [*url_lines(pages), *self._text_lines(rows)])}

    def _find(self, entries: Sequence[Entry]) -> None:
        by_line: dict[str, list[Entry]] = defaultdict(list)
        by_id: dict[str, list[Entry]] = defaultdict(list)  # or by the start of one
        keys = pl.Series(
            [xxh3_64_intdigest(entry.typed.encode(errors="replace")) for entry in entries], dtype=pl.UInt64
        )
        for source in self.sources:  # an entry may be the id that a record has in its raw file
            for entry, name in zip(entries, id_of(source, keys), strict=True):
                by_id[name].append(entry)
        for entry in entries:
            if entry.kind != "id":
                by_line[entry.lines[0]].append(entry)
            elif _ID.fullmatch(entry.typed.lower()):
                by_id[entry.typed.lower()].append(entry)
        for row, name in self._with_ids(by_id.keys()):
            for entry in by_id[name]:
                entry.rows.append(row)
        for row, line in self._with_addresses(by_line.keys()):
            for entry in by_line[line]:
                entry.rows.append(row)
        for entry in entries:
            entry.rows = sorted(set(entry.rows))
            if entry.kind == "id" and len(entry.rows) > 1:
                found = self.catalog.only("id", "source").take(entry.rows[:5]).iter_rows()
                raise BuildError(
                    f"'{entry.typed}' matches {len(entry.rows):,} records: "
                    f"{', '.join(f'{name} in {source}' for name, source in found)}. Give the whole id."
                )

    def _with_ids(self, starts: KeysView[str]) -> Iterator[tuple[int, str]]:
        ids = pl.concat(numbered_scans(self.catalog))
        for length in set(map(len, starts)):
            found = ids.select("row", pl.col("id").str.head(length)).filter(pl.col("id").is_in(list(starts)))
            yield from found.collect(engine="streaming").iter_rows()

    def _with_addresses(self, wanted: KeysView[str]) -> Iterator[tuple[int, str]]:
        """The catalog's URLs are redacted, so a URL is also matched by the hash that was taken before that."""
        for block in aligned_blocks(self.catalog.only("url"), self.clean.tables["url_hashes"]) if wanted else ():
            records = block.read()
            for row, url_hash, lines in zip(
                records["row"], records["url_hash"], address_lines(records["url"]), strict=True
            ):
                yield from ((row, line) for line in wanted & {*lines, f"url {url_hash or 0:016x}"})

    def _duplicates(self, rows: list[int]) -> pl.DataFrame:
        """The `row` and `group` of every record that `dedup` grouped with one of these."""
        with suppress(BuildError):
            retention = Manifest.read(self._workspace.manifest("retention"))
            if retention.metadata_as(dict)["inputs"]["clean"] == self.clean.digest:
                ledger, group = retention.tables["ledger"], pl.coalesce("duplicate_of", "id").alias("group")
                wanted = ledger.only("id", "duplicate_of").take(rows).select(group)["group"].implode()
                every = pl.concat(numbered_scans(ledger)).select("row", group)
                return every.filter(pl.col("group").is_in(wanted)).collect(engine="streaming")
        return pl.DataFrame(schema={"row": pl.Int64, "group": pl.String})

    def _text_lines(self, rows: list[int]) -> Iterator[str | None]:
        """Of the text as it was read, since that is what a build compares. A clone has only the cleaned text."""
        texts = (self.raw_records() or self.clean.tables["texts"]).only("text")
        places = pl.Series(rows, dtype=pl.Int64)
        for shard, first in texts.spans():
            if len(own := places.filter(places.is_between(first, first + shard.rows - 1))):
                yield from text_lines(shard.take((own - first).to_list())["text"])
