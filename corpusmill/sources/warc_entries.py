"""The entries of WARC and ARC files. After damage, reading goes on at the next entry that is whole."""

import gzip
import itertools
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from fastwarc.warc import ArchiveIterator

from corpusmill.sources.streams import DAMAGE, is_compressed, open_stream, raise_unless_damage

_GZIP = b"\x1f\x8b\x08"
_ARC_LINE = re.compile(rb"(\w+:.*?) [\d.:a-f-]+ (\d{14}) (\S+) (?:.* )?(\d{1,15})\r?\n")
_STORED_BYTES = 65_535  # the most in a block that deflate leaves as it is (RFC 1951, 3.2.4)
_MAX_FAULTS = 1000  # each may cost a pass over the file


class Entry(NamedTuple):
    position: int
    kind: str = ""  # the WARC-Type
    url: str | None = None
    date: str | None = None
    own_id: str | None = None
    content_type: str = ""
    length: int = 0  # as stated
    block: bytes = b""  # up to the limit that was asked for
    damaged: bool = False
    is_segment: bool = False  # the rest of its block is in later entries


class Archive:
    """Positions are offsets in the file, or in the unpacked stream if the file is compressed as a whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self._has_members = file.read(3) == _GZIP
        self._is_arc = False
        with suppress(*DAMAGE), self._open_unpacked(0) as stream:
            self._is_arc = stream.read(11) == b"filedesc://"
        self._has_members = self._has_members and not self._is_arc and not self._is_one_member()
        self.can_seek = not self._is_arc and (self._has_members or not is_compressed(path))

    def entries(self, start: int, end: float, limit: int) -> Iterator[Entry]:
        return self._arc_entries(limit) if self._is_arc else self._warc_entries(start, end, limit)

    def cuts(self, step: int) -> Iterator[int]:
        """Starts of entries, at least `step` bytes apart. Entries inside a crawled archive do not count."""
        if self._has_members:
            yield from self._member_cuts(step)
            return
        last = 0
        with suppress(EOFError):  # reading reports it
            for entry in self.entries(0, math.inf, limit=0):
                if entry.position - last >= step and not entry.damaged:
                    yield (last := entry.position)

    def _member_cuts(self, step: int) -> Iterator[int]:
        """Unpacks little. A crawled archive can show through a member only in stored blocks, which are short."""
        position = step
        while (start := self._find_entry(position)) is not None:
            end = self._end_of_members(start)
            is_cut = end - start > _STORED_BYTES and self._starts_entry(start)
            position = start + step if is_cut else max(end, start + 1)
            if is_cut:
                yield start

    def _end_of_members(self, start: int) -> int:
        """Where the complete gzip members from `start` end. It stops once they exceed the size of a stored block."""
        end = start
        with suppress(zlib.error), self._path.open("rb") as file:
            while end - start <= _STORED_BYTES:
                file.seek(end)
                member = zlib.decompressobj(wbits=31)
                while not member.eof and (block := file.read(1 << 12)):
                    member.decompress(block)
                if not member.eof:
                    break
                end = file.tell() - len(member.unused_data)
        return end

    def _is_one_member(self) -> bool:
        with suppress(*DAMAGE), self._path.open("rb") as file:
            positions = [record.stream_pos for record in itertools.islice(ArchiveIterator(file, parse_http=False), 2)]
            file.seek(positions[-1] if positions else 0)
            return len(positions) == 2 and (not positions[-1] or file.read(3) != _GZIP)
        return False

    @contextmanager
    def _open(self, position: int) -> Iterator[BinaryIO]:
        with self._path.open("rb") if self._has_members else open_stream(self._path) as stream:
            stream.seek(position)
            yield stream

    @contextmanager
    def _open_unpacked(self, position: int) -> Iterator[BinaryIO]:
        with self._open(position) as stream:
            yield gzip.GzipFile(fileobj=stream) if self._has_members else stream  # type: ignore[misc]

    def _warc_entries(self, start: int, end: float, limit: int) -> Iterator[Entry]:
        reported = False
        for _ in range(_MAX_FAULTS):
            # An entry is held back until the next begins where it should, which shows that its length was right.
            held = None
            with _ignore_damage():
                for entry in self._run(start, limit):
                    if held:
                        yield held
                    if entry.position >= end:
                        return
                    held, reported = entry, False
            if held:
                whole, last = self._check_ending(held)
                yield held._replace(damaged=not whole)
                if whole and last:
                    return
                start, reported = held.position, not whole
            following = self._find_entry(start + 1)
            if not reported and (not held or following is None or self._starts_entry(following)):
                yield Entry(start + bool(held), damaged=True)
                reported = True
            if following is None or following >= end:
                return
            start = following
        raise EOFError("too many damaged entries")

    def _run(self, start: int, limit: int) -> Iterator[Entry]:
        with self._open(start) as stream:
            for record in ArchiveIterator(stream, parse_http=False, max_header_len=1 << 20):
                get = record.headers.get
                yield Entry(
                    record.stream_pos,
                    (get("WARC-Type") or "").lower(),
                    (get("WARC-Target-URI") or "").strip("<>") or None,
                    get("WARC-Date"),
                    get("WARC-Record-ID"),
                    (get("Content-Type") or "").lower(),
                    record.content_length,
                    record.reader.read(min(record.content_length, limit)),
                    is_segment=get("WARC-Segment-Number") is not None,
                )

    def _starts_entry(self, position: int) -> bool:
        with _ignore_damage():
            return next(self._run(position, 1 << 16), None) is not None
        return False

    def _check_ending(self, entry: Entry) -> tuple[bool, bool]:
        """Whether the entry ends where it says, and whether the file ends there too."""
        whole = last = False
        with _ignore_damage(), self._open_unpacked(entry.position) as stream:
            while (line := stream.readline(1 << 20)).strip():
                pass
            stream.seek(min(entry.length, 1 << 40) - 1, 1)
            ending = stream.read(5)
            whole = bool(line and ending) and (b"\r\n\r\n".startswith(ending[1:]) or ending[1:3] == b"\n\n")
            last = not stream.read(1 << 12).strip(b"\r\n\0")
        return whole, last

    def _find_entry(self, position: int) -> int | None:
        mark = _GZIP if self._has_members else b"WARC/"
        with _ignore_damage(), self._open(position) as stream:
            window = b""
            while block := stream.read(1 << 16):
                kept = window[1 - len(mark) :]
                position, window = position + len(window) - len(kept), kept + block
                if (found := window.find(mark)) >= 0:
                    return position + found
        return None

    def _arc_entries(self, limit: int) -> Iterator[Entry]:
        """Each is a line (URL, address, date, media type, length) and that many bytes. The first describes the file."""
        position, reported = 0, False
        with self._open(0) as stream:
            while line := stream.readline(1 << 16):
                if fields := _ARC_LINE.fullmatch(line):
                    url, date, content_type, size = (field.decode(errors="replace") for field in fields.groups())
                    block = stream.read(min(length := int(size), limit))
                    cut = len(block) < min(length, limit)
                    kind = "response" if position else "warcinfo"
                    yield Entry(position, kind, url, date, None, content_type.lower(), length, block, cut)
                    if length > limit:
                        stream.seek(length - limit, 1)
                    position, reported = position + length, False
                elif line.strip() and not reported:
                    yield Entry(position, damaged=True)
                    reported = True
                position += len(line)


@contextmanager
def _ignore_damage() -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise_unless_damage(error)
