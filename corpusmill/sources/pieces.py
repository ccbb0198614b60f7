"""Cuts a source into pieces of work: parts of a large file, one medium file, or a pack of small ones."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl
import xxhash

from corpusmill.core import fingerprint
from corpusmill.core.shards import HashedFile, Shard
from corpusmill.sources.record import Span

SMALL_BYTES = 1 << 20
_PACK_BYTES = 8 << 20  # on average
_MIN_WEIGHT = 1 << 10  # opening a file costs something, however small it is


@dataclass(frozen=True)
class Piece:
    source: str = field(compare=False)
    files: tuple[HashedFile, ...]
    span: tuple[int, ...] | None = None
    code: tuple[str, ...] = ()  # the hashes of its files' readers, so that a change to one repeats only its own work
    # Shards that hold the records of some of `files` already. They save work, and cannot change the result.
    earlier: tuple[Shard, ...] = field(default=(), compare=False)
    stale: frozenset[str] = field(default=frozenset(), compare=False)  # files whose reader has changed since then
    is_contained: bool = field(default=False, compare=False)  # read in a child process, in case a parser crashes
    # All of its records, as they were read under another takedown list. These too only save work.
    previous: tuple[Shard, ...] = field(default=(), compare=False)


def cut_pieces(
    source: str,
    files: Sequence[HashedFile],
    spans: pl.DataFrame,
    earlier: Sequence[Shard],
    reader_of: Callable[[HashedFile], str] = lambda _: "",
    changed_readers: Collection[str] = (),
) -> Iterator[Piece]:
    """`reader_of` gives the hash of a file's reader. The `earlier` records of `changed_readers` are not reused."""
    spans_of: dict[str, list[tuple[int, ...] | None]] = defaultdict(list)
    for name, *span in spans.select("file", *Span._fields).iter_rows():
        spans_of[name].append(tuple(span))
    holders = defaultdict(list)
    for index, shard in enumerate(earlier if any(file.size < SMALL_BYTES for file in files) else ()):
        with suppress(pl.exceptions.PolarsError):  # a damaged shard only means reading its files again
            for digest in shard.scan().select("file_digest").unique().collect().to_series():
                holders[digest].append(index)

    for pack in packs(files):
        readers = list(map(reader_of, pack))
        code = tuple(sorted(set(readers)))
        if pack[0].size >= SMALL_BYTES:
            yield from (Piece(source, pack, span, code) for span in spans_of.get(pack[0].name) or [None])
        else:
            digests = list(map(fingerprint.of_value, pack)) if holders else []
            stale = {digest for digest, reader in zip(digests, readers, strict=False) if reader in changed_readers}
            indexes = sorted({index for digest in digests for index in holders.get(digest, ())})
            yield Piece(source, pack, None, code, tuple(earlier[index] for index in indexes), frozenset(stale))


def packs(files: Sequence[HashedFile]) -> Iterator[tuple[HashedFile, ...]]:
    """Groups small files. The hash of a name decides where a pack ends, so a new file changes only its own pack."""
    pack: list[HashedFile] = []
    size = 0
    for file in files:
        if file.size >= SMALL_BYTES:
            yield (file,)
            continue
        weight = max(file.size, _MIN_WEIGHT)
        pack.append(file)
        size += weight
        if xxhash.xxh3_64_intdigest(file.name.encode()) % _PACK_BYTES < weight or size > 2 * _PACK_BYTES:
            yield tuple(pack)
            pack, size = [], 0
    if pack:
        yield tuple(pack)
