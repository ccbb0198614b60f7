"""Lists of domains and URLs, kept as sorted hashes: eight bytes an entry."""

import csv
import re
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl
import webencodings
from numpy.typing import NDArray

from corpusmill.config.pretrained import Harm
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.executor import Executor
from corpusmill.core.shards import HashedFile, Shard
from corpusmill.core.tables.scores import BLOCKED
from corpusmill.core.text.columns import FileLookup
from corpusmill.scoring.url_keys import covering_keys, entry_of, key_of
from corpusmill.sources.kinds import ending_of, identify
from corpusmill.sources.streams import DAMAGE, open_stream
from corpusmill.sources.unpacking import members

_UT1_LISTS = ("domains", "urls")
_NOT_A_LIST = re.compile(
    r"(?i)readme|changelog|(?:licen[cs]e|copying)(?-i:[-_][A-Z\d]+)*(?:\.|\Z)"  # `LICENSE-MIT`, not `licensed.txt`
    r"|(?:\w+_)?(?:usage|expressions?)\Z|.*\.pdf\Z"
)
_PLAIN_DOMAIN = re.compile(r"(?!www\.)[a-z\d-]+(?:\.[a-z\d-]+)+")
# What hosts files, wildcards and ad blockers put around an entry.
_DECORATION = re.compile(r"\A(?:\|\||\*\.|\.|[\"'])+|(?:\^(?:\$.*)?|/\*|[\"',;]+)\Z")
_NULL_HOSTS = ("0.0.0.0", "127.0.0.1", "::", "::1")


def store_lists(executor: Executor, settings: Harm, files_of: FileLookup) -> tuple[Shard, ...]:
    """Read and check the lists, and return their entries as `find_blocked` takes them."""
    lists: list[Shard] = []
    found: set[str] = set()
    categories = [category.lower() for category in settings.categories]
    for path in settings.block_lists:
        files = files_of(path)
        [entries] = executor.map(read_list, files, map(folder_of, files), into=[BLOCKED], categories=categories)
        found |= check_list(path, entries.scan(), categories)
        lists += entries.only("key")
    check_categories(categories, found)
    return tuple(lists)


def read_list(file: HashedFile, folder: str, categories: Sequence[str]) -> pl.DataFrame:
    """The file's entries as a BLOCKED table. A category that is not wanted has only the key 0."""
    frames = [BLOCKED.empty()]
    for _, category, entries in _lists_in(file, folder, categories):
        keys = np.zeros(1, np.uint64) if entries is None else np.unique(np.fromiter(map(key_of, entries), np.uint64))
        frames.append(pl.DataFrame({"key": keys}).select(pl.lit(category).alias("category"), "key"))
    return pl.concat(frames)


def unmatched_entries(file: HashedFile, categories: Sequence[str], matched: set[int]) -> Iterator[tuple[str, str]]:
    """Each entry whose key is not `matched`, as it is compared, after the name of its list."""
    for name, _, entries in _lists_in(file, folder_of(file), categories):
        yield from ((name, entry.rstrip("/?")) for entry in entries or () if key_of(entry) not in matched)


def folder_of(file: HashedFile) -> str:
    """The category of a list that was named alone, as in `adult/domains`."""
    return file.path.parent.name if file.name in _UT1_LISTS else ""


def _lists_in(
    file: HashedFile, folder: str, categories: Sequence[str]
) -> Iterator[tuple[str, str, Iterator[str] | None]]:
    """The name, the category and, if that is wanted, the entries of each list."""
    with tempfile.TemporaryDirectory() as scratch:
        for member in members(file, Path(scratch)) if identify(file) == "archive" else [file]:
            if fault := getattr(member, "error", None):
                raise BuildError(f"harm.block_lists: {member.name} cannot be unpacked ({fault}). Fetch it again.")
            path = PurePosixPath(folder, member.name.removeprefix(f"{file.name}/"))
            if _NOT_A_LIST.match(path.name):
                continue
            category = path.parent.name.lower() if path.name.partition(".")[0] in _UT1_LISTS else ""
            wanted = not category or not categories or category in categories
            yield member.name, category, _read_entries(member.name, _text(member)) if wanted else None


def _text(file: HashedFile) -> str:
    try:
        with open_stream(file.path) as stream:
            return str(webencodings.decode(stream.read(), "utf-8")[0])
    except DAMAGE as error:
        raise BuildError(f"harm.block_lists: {file.name} cannot be unpacked ({error}). Fetch it again.") from None


def _read_entries(name: str, text: str) -> Iterator[str]:
    count, faults, first_fault = 0, 0, ""
    is_table = ending_of(name) in ("csv", "tsv")
    for match in re.finditer(r"[^\r\n]+", text):
        line = match[0].strip().lower()
        if _PLAIN_DOMAIN.fullmatch(line):
            count += 1
            yield line
        elif line.strip(",;") and not line.startswith(("#", "!", "@@", "[adblock")) and not re.search(r"#[#@?]", line):
            entries = _entries(line, is_table)
            count += len(entries)
            yield from entries
            if not entries:
                faults += 1
                first_fault = first_fault or line
    allowed_faults = max(count, 10) if count else 0  # for titles and headers
    if faults > allowed_faults:
        raise BuildError(
            f"harm.block_lists: {name} is not a list with a domain or URL on each line. One line is: {first_fault:.80}"
        )


def _entries(line: str, is_table: bool) -> list[str]:
    """A table's row has one entry, in any column. Any other line has the entries at its start."""
    if is_table:
        [fields] = csv.reader([line[:4096]], delimiter=max(",;\t", key=line.count))
        return list(filter(None, map(_entry, fields)))[:1]
    fields = line.split() if "/" in re.split("[,;]", line)[0] else re.split(r"[\s,;]+", line)
    if fields[0] in _NULL_HOSTS:  # a line of a hosts file
        fields = fields[1:]
    return list(takewhile(bool, map(_entry, fields)))


def _entry(field: str) -> str:
    return entry_of(_DECORATION.sub("", field.strip()))


def check_list(path: str, entries: pl.LazyFrame, categories: Sequence[str]) -> set[str]:
    """The categories in a list. UT1's also has the press, banks and safe sites, so it is never blocked whole."""
    found = set(entries.select("category").unique().collect()["category"])
    if not found:
        raise BuildError(f"harm.block_lists: '{path}' holds no domain or URL.")
    if len(named := sorted(found - {""})) > 1 and not categories:
        raise BuildError(f"harm.categories: name those of '{path}' to block. It has: {', '.join(named)}.")
    return set(named)


def check_categories(categories: Sequence[str], found: set[str]) -> None:
    for category in categories:
        if category not in found:
            raise BuildError(f"harm.categories: the block lists have no '{category}'. {suggest(category, found)}")


@lru_cache(1)
def _load(lists: tuple[Shard, ...]) -> NDArray[np.uint64]:
    return np.sort(np.concatenate([shard.read()["key"].to_numpy() for shard in lists]))


def find_blocked(
    catalog: pl.DataFrame, unredacted: pl.DataFrame, lists: tuple[Shard, ...]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Look up each `url`. Returns LISTED, null where there is no URL, and MATCHED. `unredacted` is the URL_KEYS."""
    blocked, keys, places = _load(lists), array("Q"), array("q")
    for row, (url, as_read) in enumerate(zip(catalog["url"], unredacted["url_keys"].to_list(), strict=True)):
        domains, urls = covering_keys(url or "")
        for column, own in enumerate([domains, urls + (as_read or [])]):
            keys.extend(own)
            places.extend([2 * row + column] * len(own))
    wanted = np.asarray(keys, np.uint64)
    hits = blocked[np.minimum(np.searchsorted(blocked, wanted), len(blocked) - 1)] == wanted
    flags = np.zeros((catalog.height, 2), np.uint8)
    flags.flat[np.asarray(places, np.int64)[hits]] = 1
    frame = pl.DataFrame(flags, ["blocked_domain", "blocked_url"], orient="row")
    listed = frame.select(pl.when(catalog["url"].is_not_null()).then(pl.all()).name.keep())
    return listed, pl.DataFrame({"key": np.unique(wanted[hits])})
