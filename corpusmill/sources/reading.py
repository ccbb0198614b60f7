"""Reads a source: runs the right reader on each piece of it, and collects the records into shards."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from types import ModuleType
from typing import Any

import orjson
import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.sources import TABLE_KINDS
from corpusmill.core import fingerprint
from corpusmill.core.child import CrashError
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor
from corpusmill.core.inputs import files_in, steady, unchanged
from corpusmill.core.shards import HashedFile, Shard, Shards
from corpusmill.core.tables.records import RECORDS, SPANS, TAKEN_DOWN
from corpusmill.plugins import Plugin, built_in
from corpusmill.sources import unpacking
from corpusmill.sources.crashes import CRASHED, despite_crashes, records_apart
from corpusmill.sources.fetching.transfer import RemoteFile, fetched
from corpusmill.sources.kinds import identify, kind_of, may_be_wiki
from corpusmill.sources.opted_out_sites import without_opted_out_sites
from corpusmill.sources.passages import split_records
from corpusmill.sources.pieces import SMALL_BYTES, Piece, cut_pieces
from corpusmill.sources.readers.pdf.sandbox import one_child
from corpusmill.sources.record import MAX_DOCUMENT_BYTES, SPAN_BYTES, Reading, Record, Span
from corpusmill.sources.streams import DAMAGE, raise_unless_damage, reason_for_damage

# A reader is imported when a file needs it. Quoting the patterns keeps them all in the code's fingerprint.
_READER_FILES = ("readers/*.py", "readers/*/reader.py")
_MULTI_FILE_KINDS = ("latex", "code", "reddit")  # a document of these may depend on other files
# These have no native parser of markup that could crash, or run it apart themselves. A child would only slow them.
_PLAIN_KINDS = ("code", "converted", "csv", "jsonl", "latex", "pdf", "reddit", "text")
_SHARD_BYTES = 17 << 20  # a little over a span, so that one span is one shard
_ROW_BYTES = 256  # what a row costs besides its text, so that tiny records do not make huge shards
_RAW_BYTES = list(RECORDS.columns).index("raw_bytes")


def read_source(
    executor: Executor,
    name: str,
    files: Sequence[HashedFile],
    reading: Reading,
    reader_code: Mapping[str, str] | None = None,
) -> Shards:
    """`reader_code` has a hash for each kind of file, if the executor's own keys leave the readers out."""
    hashes = reader_code or {}
    any_reader = " ".join(sorted(hashes.values()))

    def reader_of(file: HashedFile) -> str:
        """An archive may need any reader. So may a small or remote file whose name does not tell its kind."""
        is_worth_opening = hashes and file.size >= SMALL_BYTES and not isinstance(file, RemoteFile)
        kind = reading.layout.kind or (identify(file) if is_worth_opening else kind_of(file.name))
        is_unsure = kind == "jsonl" and not is_worth_opening and may_be_wiki(file.name)
        return any_reader if is_unsure else hashes.get(kind or "", any_reader)

    files = gather(files, reading)
    # A download that is not kept is fetched, read and deleted by one task.
    large = [file for file in files if file.size > SPAN_BYTES // 4 and getattr(file, "keep", True)]
    whole_files = [Piece(name, (file,), code=(reader_of(file),)) for file in large]
    plain = replace(reading, takedowns=())
    reading = replace(reading, source=name) if reading.takedowns else reading
    [spans] = executor.map(_split, whole_files, into=[SPANS], reading=plain)

    earlier = executor.earlier(read_piece, RECORDS, reading=reading)
    codes = {*hashes.values(), any_reader}
    changed = {code for code in codes if executor.earlier(read_piece, RECORDS, code, reading=reading) != earlier}
    pieces = list(cut_pieces(name, files, spans.read(), earlier, reader_of, changed))
    # A takedown changes every task's key, and must not cost the extraction of a whole crawl.
    keys = [[executor.code, plain, piece] for piece in pieces]
    pieces = [
        replace(piece, previous=tuple(executor.recall(key)), is_contained=_may_crash(piece, reading))
        for piece, key in zip(pieces, keys, strict=True)
    ]
    [records] = executor.map(read_piece, pieces, into=[RECORDS], reading=reading)
    for call, shards in groupby(records if records.rows else (), lambda shard: shard.call):
        if (made := tuple(shards)) != pieces[call].previous:
            executor.remember(keys[call], made)
    return without_opted_out_sites(executor, records)


def _may_crash(piece: Piece, reading: Reading) -> bool:
    kinds = ((reading.layout.kind or kind_of(file.name), file.name) for file in piece.files)
    return any(kind not in _PLAIN_KINDS or (kind == "jsonl" and may_be_wiki(name)) for kind, name in kinds)


def _split(whole: Piece, reading: Reading) -> pl.DataFrame:
    return split_file(whole.files[0], reading)


def _reader(kind: str) -> ModuleType:
    return built_in("readers", kind).module()


def gather(files: Sequence[HashedFile], reading: Reading) -> Sequence[HashedFile]:
    """The files, each with the others that its document needs."""
    kinds = {reading.layout.kind or kind_of(file.name) for file in files if not isinstance(file, RemoteFile)}
    kinds |= {reading.layout.kind} & {"reddit"}  # its reader fetches the files that it joins
    if kinds.isdisjoint(_MULTI_FILE_KINDS):
        return files
    unread = [file for file in files if getattr(file, "error", None)]
    files = [file for file in files if not getattr(file, "error", None)]
    for kind in _MULTI_FILE_KINDS:
        files = list(_reader(kind).gather(files)) if kind in kinds else files
    return [*files, *unread]


def split_file(file: HashedFile, reading: Reading) -> pl.DataFrame:
    declared = reading.layout.kind
    spans: list[Span] = []
    with fetched(file):
        try:
            if (kind := identify(file, declared)) == "archive":
                spans = unpacking.split(file, lambda name: (declared or kind_of(name)) in _MULTI_FILE_KINDS)
            elif kind and not reading.plugin and hasattr(_reader(kind), "split"):
                spans = list(_reader(kind).split(file, reading))
        except DAMAGE as error:
            raise_unless_damage(error)
            spans = []  # reading it whole reports that
    return pl.DataFrame([(file.name, *span) for span in spans], schema=SPANS.schema, orient="row")


def read_piece(piece: Piece, reading: Reading) -> Iterator[pl.DataFrame]:
    frames = (shard.read() for shard in piece.previous) if _is_whole(piece.previous) else _read_afresh(piece, reading)
    return (_withheld(frame, reading) for frame in frames)


def _is_whole(shards: Sequence[Shard]) -> bool:
    with suppress(BuildError):  # a damaged shard only means reading its files again
        return bool(shards) and not any(TAKEN_DOWN in shard.only("error").read()["error"] for shard in shards)
    return False


def _withheld(records: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    if not reading.takedowns:
        return records
    from corpusmill.sources.takedowns import Takedowns  # loads the kernels of deduplication

    return Takedowns.read(reading.takedowns).withhold(records, reading.source)


def read_permitted(file: HashedFile, reading: Reading) -> Iterator[Record]:
    """As `read_file`, with an error in the place of each record that is taken down."""
    records = read_file(file, None, reading)
    while reading.takedowns and (batch := list(islice(records, 256))):
        errors = _withheld(to_frame([to_row(record, "", "") for record in batch]), reading)["error"]
        for record, error in zip(batch, errors, strict=True):
            yield Record(record.position, error=error) if error == TAKEN_DOWN else record
    yield from records


def _read_afresh(piece: Piece, reading: Reading) -> Iterator[pl.DataFrame]:
    digests = [fingerprint.of_value(file) for file in piece.files]
    reusable = pl.Series([digest for digest in digests if digest not in piece.stale], dtype=pl.String).implode()
    known: dict[str, list[tuple[Any, ...]]] = {}
    with suppress(BuildError):  # a damaged shard only means reading its files again
        for frame in [shard.read().filter(pl.col("file_digest").is_in(reusable)) for shard in piece.earlier]:
            for row, digest in zip(frame.cast({"text": pl.Binary}).iter_rows(), frame["file_digest"], strict=True):
                known.setdefault(digest, []).append(row)

    unread = [(file, digest) for file, digest in zip(piece.files, digests, strict=True) if digest not in known]
    span = Span(*piece.span) if piece.span else None
    fresh = (_contained_rows if piece.is_contained and unread else _rows)(unread, span, reading)
    rows, size = [], 0
    for digest in digests:
        for row in known.get(digest) or iter(fresh.__next__, ()):
            rows.append(row)
            size += max(row[_RAW_BYTES], _ROW_BYTES)
            if size >= _SHARD_BYTES:
                yield to_frame(rows)
                rows, size = [], 0
    next(fresh, None)  # lets it finish
    if rows:
        yield to_frame(rows)


def _rows(files: list[tuple[HashedFile, str]], span: Span | None, reading: Reading) -> Iterator[tuple[Any, ...]]:
    """An empty row ends each file."""
    with one_child():
        for file, digest in files:
            for record in split_records(read_file(file, span, reading), reading.layout.split_bytes):
                yield to_row(record, file.name, digest)
            yield ()


def _contained_rows(
    files: list[tuple[HashedFile, str]], span: Span | None, reading: Reading
) -> Iterator[tuple[Any, ...]]:
    with ExitStack() as downloads:  # a connection would not survive the fork
        for file, _ in files:
            downloads.enter_context(fetched(file))
        files = [(replace(file, keep=True) if isinstance(file, RemoteFile) else file, digest) for file, digest in files]
        yield from despite_crashes(partial(_rows, files, span, reading), is_fresh=bool(reading.plugin))


def read_file(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    """A damaged file gives its records up to the damage, then one that reports it. An empty file gives one too."""
    with fetched(file), steady(file.path) if isinstance(file, RemoteFile) else nullcontext():
        yield from _read_local(file, span, reading)


def _read_local(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    if (fault := getattr(file, "error", None)) or not (kind := identify(file, reading.layout.kind)):
        yield Record(0, error=fault or "unknown_format", own_id=file.digest)
        return
    position = None
    try:
        for record in records_apart(partial(_records, kind, file, span, reading), is_fresh=bool(reading.plugin)):
            position = record.position
            yield record
    except CrashError:
        yield Record(0 if position is None else position + 1, error=CRASHED, own_id=file.digest)
    except DAMAGE as error:
        yield Record(0 if position is None else position + 1, error=reason_for_damage(error), own_id=file.digest)
    else:
        if position is None and span is None:
            yield Record(0, error="no_text", own_id=file.digest)


def _records(kind: str, file: HashedFile, span: Span | None, reading: Reading) -> Iterable[Record]:
    if kind == "archive":
        return _read_archive(file, span, reading)
    if reading.plugin:
        return _read_with_plugin(reading.plugin, file, reading)
    records: Iterable[Record] = _reader(kind).read(file, span, reading)
    return records


def _read_with_plugin(plugin: Plugin, file: HashedFile, reading: Reading) -> Iterator[Record]:
    with replace(plugin, key=f"{plugin.key}, reading {file.name}").reporting(*DAMAGE):
        for record in plugin.function(inputs=2)(file, reading):
            if not isinstance(record, Record):
                raise BuildError(f"a reader must yield `Record`s, not {type(record).__name__}.")
            _check_types(record)
            yield record


def _check_types(record: Record) -> None:
    for name, value in record._asdict().items():
        expected = Record.__annotations__[name] if name != "metadata" else dict | None
        if not isinstance(value, expected):
            wanted = getattr(expected, "__name__", expected)
            raise BuildError(f"a record's `{name}` must be {wanted}, not {type(value).__name__}.")


def _read_archive(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    def read_member(member: HashedFile) -> Iterator[Record]:
        with unchanged(list(files_in(member))):  # it lies in the scratch folder
            yield from (record._replace(file=member.name) for record in read_file(member, None, reading))

    with tempfile.TemporaryDirectory(dir=reading.scratch) as folder:
        held = []  # members that may depend on one another
        for member in unpacking.all_members(file, Path(folder), reading.layout.kind, span):
            kind = reading.layout.kind or identify(member)
            is_plain_text = kind == "text" and "licen" not in member.name.lower()
            if kind in (*TABLE_KINDS, "warc", "html", "jats") or is_plain_text:
                yield from read_member(member)
                member.path.unlink(missing_ok=True)
            else:
                held.append(member)
        for member in gather(held, reading):
            yield from read_member(member)


def to_row(record: Record, file: str, digest: str) -> tuple[Any, ...]:
    """Values in the order of the columns of RECORDS. The text stays encoded, to save Polars that work."""
    position, text, error, own_id, raw, url, date, published, canonical, title, licence, snapshot = record[:12]
    fields, member, omitted = record[12:]
    try:
        encoded = text.encode()
        labels = f"{own_id}{url}{title}{canonical}{licence}"
        if not labels.isascii():
            labels.encode()  # raises on a lone surrogate
        metadata = _as_json(fields) if fields else None
    except RecursionError:
        return to_row(Record(position, error="invalid_json", raw=encoded, file=member), file, digest)
    except UnicodeEncodeError:
        return to_row(Record(*map(_repair_surrogates, record)), file, digest)
    if not error and len(encoded) > MAX_DOCUMENT_BYTES:
        error = "too_large"
    elif not error and (not encoded or text.isspace()):
        error = "no_text"
    raw_hash = xxh3_64_intdigest(encoded if raw is None else raw)
    name = own_id or url
    return (
        xxh3_64_intdigest(name.encode()) if name else raw_hash,
        raw_hash,
        digest,
        member or file,
        position,
        url,
        date,
        published,
        canonical,
        licence,
        snapshot,
        error,
        0 if error else len(encoded),
        omitted,
        metadata,
        title,
        b"" if error else encoded,
    )


def _as_json(fields: dict[str, Any]) -> str:
    try:
        return orjson.dumps(fields, default=str).decode()
    except orjson.JSONEncodeError:  # a lone surrogate, or an integer of over 64 bits
        return orjson.dumps({name: _repair_surrogates(str(value)) for name, value in fields.items()}).decode()


def _repair_surrogates(value: Any) -> Any:
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if isinstance(value, str) else value


def to_frame(rows: list[tuple[Any, ...]]) -> pl.DataFrame:
    columns = dict(zip(RECORDS.columns, zip(*rows, strict=True), strict=True))
    return pl.DataFrame(columns, schema={**RECORDS.schema, "text": pl.Binary}).cast({"text": pl.String})
