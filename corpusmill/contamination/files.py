"""The rows of an evaluation set's files. Any damage is refused: an item that is not read would not be looked for."""

import csv
import io
import json
import re
import tarfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl
import webencodings
from xopen import xopen

from corpusmill.build.shards import Pinned
from corpusmill.errors import BuildError
from corpusmill.sources.kinds import ending_of
from corpusmill.sources.streams import DAMAGE

MAX_BYTES = 256 << 20  # of one set, unpacked; the index takes several times as much memory

Rows = list[tuple[int, Any]]  # each with its line, or its place from 1
IsName = Callable[[str], bool]  # whether a field of this name holds the question

_TABLES = ("jsonl", "ndjson", "json", "csv", "tsv", "parquet", "pq")
_ARCHIVES = ("tar", "tgz", "tbz2", "txz", "zip")
_NOT_DATA = re.compile(r"(?i)(^|/)(\.[^./]|__MACOSX/|(readme|licen[cs]e|dataset_infos?|dataset_dict|state)(\.\w+)?$)")
_DAMAGE = (*DAMAGE, tarfile.TarError, zipfile.BadZipFile, RuntimeError)
_HEADER_WITHIN = 10  # rows


def read_files(files: Sequence[Pinned], encoding: str, is_question: IsName) -> Iterator[tuple[str, Rows]]:
    """Text files, with an item on each line, count only in a set that has no table."""
    if not webencodings.lookup(encoding):
        raise BuildError(f"`encoding` is '{encoding}'. It should name one such as gb18030, big5 or windows-1252.")
    contents, room = {}, MAX_BYTES
    for file in files:
        try:
            for name, stream in _members(file):
                if ending_of(name) in (*_TABLES, "txt") and not _NOT_DATA.search(name):
                    with xopen(io.BytesIO(stream.read(room + 1)), "rb", threads=0) as unpacked:
                        contents[name] = unpacked.read(room + 1)
                    if (room := room - len(contents[name])) < 0:
                        raise BuildError(f"it has over {MAX_BYTES >> 20} MB. Name only its test files in `path`.")
        except _DAMAGE as error:
            raise BuildError(f"{file.name} cannot be unpacked: {error}") from None
    if not (names := [name for name in contents if ending_of(name) in _TABLES] or list(contents)):
        raise BuildError(f"it has no file that ends in .{', .'.join(_TABLES)} or .txt, alone or in an archive.")
    for name in sorted(names):
        yield name, _rows(name, contents.pop(name), encoding, is_question)


def _members(file: Pinned) -> Iterator[tuple[str, Any]]:
    if ending_of(file.name) not in _ARCHIVES:
        with file.path.open("rb") as stream:
            yield file.name, stream
    elif ending_of(file.name) == "zip":
        with zipfile.ZipFile(file.path) as zipped:
            yield from ((f"{file.name}/{name}", zipped.open(name)) for name in zipped.namelist())
    else:
        with xopen(file.path, "rb", threads=0) as packed, tarfile.open(fileobj=packed, mode="r|") as tar:
            members = (member for member in tar if member.isfile())
            yield from ((f"{file.name}/{one.name.removeprefix('./')}", tar.extractfile(one)) for one in members)


def _rows(name: str, content: bytes, encoding: str, is_question: IsName) -> Rows:
    ending = ending_of(name)
    try:
        if ending in ("parquet", "pq"):
            return list(enumerate(pl.read_parquet(content).iter_rows(named=True), 1))
        text, _ = webencodings.decode(content, encoding, "strict")
        if ending in ("csv", "tsv"):
            return _csv_rows(text, is_question)
        if ending == "txt":
            return [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
        return _json_rows(text, is_question)
    except UnicodeError:
        raise BuildError(f"{name} is not in {encoding}. Name the set's `encoding`, such as gb18030.") from None
    except (ValueError, RecursionError, csv.Error, pl.exceptions.PolarsError) as error:
        raise BuildError(f"{name} cannot be read: {error}") from None


def _json_rows(text: str, is_question: IsName) -> Rows:
    """JSON Lines, an array, one item, or an object that holds the items."""
    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"[\s\ufeff]*")
    rows, position, line = [], 0, 1
    while (match := gap.match(text, position)) and (start := match.end()) < len(text):
        line += text.count("\n", position, start)
        value, position = decoder.raw_decode(text, start)
        rows.append((line, value))
        line += text.count("\n", start, position)
    if len(rows) != 1:
        return rows
    value = rows[0][1]
    if isinstance(value, dict) and not any(map(is_question, value)):
        lists = [part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], dict)]
        if lists:
            value = [item for part in lists for item in part]
        elif all(isinstance(part, dict) for part in value.values()):
            value = list(value.values())
    return list(enumerate(value if isinstance(value, list) else [value], 1))


def _csv_rows(text: str, is_question: IsName) -> Rows:
    """The header is an early row that names the question. Without one, the columns are numbered."""
    csv.field_size_limit(MAX_BYTES)

    def parse(part: str, separator: str) -> Rows:
        reader = csv.reader(io.StringIO(part, newline=None), delimiter=separator, skipinitialspace=True)
        return [(number, cells) for number, cells in enumerate(reader, 1) if any(map(str.strip, cells))]

    def regularity(separator: str) -> tuple[bool, float]:
        head = parse(text[:100_000], separator)
        widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
        return _header(head, is_question) is not None, max(widths.values(), default=0) / max(len(head), 1)

    separator = max("\t;,|", key=regularity)
    rows = parse(text, separator)
    _check_quotes(text, separator)
    if (header := _header(rows, is_question)) is None:
        if regularity(separator)[1] <= 0.5:  # one column, whose commas are part of its text
            rows = parse(text, "\0")
        return [(number, {f"column{place}": cell for place, cell in enumerate(cells, 1)}) for number, cells in rows]
    names = [cell.strip() for cell in rows[header][1]]
    names = [name if name and name not in names[:place] else f"column{place + 1}" for place, name in enumerate(names)]
    for number, cells in rows[header + 1 :]:
        if len(names) > 1 and any(map(str.strip, cells[len(names) :])):
            raise ValueError(f"row {number} has {len(cells)} cells and the header {len(names)}. Check its quotes.")
    if len(names) == 1:
        rows = parse(text, "\0")
    return [(number, dict(zip(names, cells, strict=False))) for number, cells in rows[header + 1 :]]


def _header(rows: Rows, is_question: IsName) -> int | None:
    return next((place for place, (_, cells) in enumerate(rows[:_HEADER_WITHIN]) if any(map(is_question, cells))), None)


def _check_quotes(text: str, separator: str) -> None:
    """A quote that is never closed would swallow every later row."""
    reader = csv.reader(io.StringIO(f"{text}\n\nend", newline=None), delimiter=separator, skipinitialspace=True)
    number, cells = max(enumerate(reader, 1))
    if cells != ["end"]:
        raise ValueError(f"a quote in row {number} is never closed.")
