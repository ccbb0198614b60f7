"""Splits long documents into passages, each of which is then a document with its own id, scores and verdict."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

from xxhash import xxh3_64_hexdigest

from corpusmill.core.text.markdown import FENCED_CODE
from corpusmill.sources.record import Record

# The patterns read UTF-8, since bytes are nearer to tokens across languages than characters are.
_HEADING = (
    r"[ \t]*(?:#{1,6} [^\n]*|(?:CHAPTER|Chapter|BOOK|PART) [\dIVXLC]+\b[^\n]{,100}"
    r"|第[\d\x80-\xff]{1,24}?(?:章|回|卷)(?:(?!。|，)[^\n]){,90})$"
)
_UNBROKEN = (
    FENCED_CODE.replace(r"\z", r"\Z"),
    r"^\$\$\n(?s:.*?)(?:^\$\$$|\Z)",
    r"(?:^\|[^\n]*\n)+\|[^\n]*",  # a table
    r"(?i:BEGIN [A-Z\d ]{,40}PRIVATE KEY)(?s:.*?)(?i:END [A-Z\d ]{,40}PRIVATE KEY|\Z)",  # redaction must see it whole
    rf"^{_HEADING}\s*",  # it stays with what follows
)
_BREAK = re.compile("|".join([*_UNBROKEN, r"(?P<gap>\n(?:[ \t\r]*\n)*)"]).encode(), re.M)
_NOT_A_LETTER = re.compile(r"[\W_]+")
_AT_HEADING = re.compile(_HEADING.encode(), re.M)


def split_records(records: Iterable[Record], limit: int | None) -> Iterator[Record]:
    """The first passage of a record keeps its id and title. All keep its place in the file, URL and other fields."""
    for record in records:
        text = record.text.encode(errors="surrogatepass") if limit and not record.error else b""
        if not limit or len(parts := split_text(text, limit)) == 1:
            yield record
            continue
        first, *others = (part.decode(errors="surrogatepass") for part in parts)
        # As snapshots, the passages of one URL would replace each other.
        record = record._replace(snapshot=False, raw=text if record.raw is None else record.raw)
        yield record._replace(text=first)
        name = record.own_id or record.url or xxh3_64_hexdigest(record.raw or b"")
        for number, part in enumerate(others, 2):
            yield record._replace(text=part, own_id=f"{name}#{number}", raw=None, title=None, omitted=0)


def split_text(text: bytes, limit: int) -> list[bytes]:
    """Passages of a quarter of `limit` up to `limit`, cut before a heading, else a paragraph, else a line.

    A passage is longer only where there is no such place. Nothing is lost but the line ends at each cut.
    Among the places, the words that follow decide. So two editions of a book soon have the same cuts, whatever their
    prefaces, and deduplication still finds them.
    """
    if len(text) <= limit:
        return [text]
    gaps = [found for found in _BREAK.finditer(text) if found["gap"]]
    lines = [gap.end() for gap in gaps]
    paragraphs = [gap.end() for gap in gaps if len(gap[0]) > 1]
    headings = [start for start in lines if _AT_HEADING.match(text, start)]
    cuts, last = [0], len(text) - limit // 4
    while len(text) - cuts[-1] > limit:
        low, high = cuts[-1] + limit // 4, min(cuts[-1] + limit, last)
        within = (
            starts[bisect_left(starts, low) : bisect_right(starts, high)] for starts in (headings, paragraphs, lines)
        )
        beyond = bisect_right(lines, high)
        fitting = next(filter(None, within), lines[beyond : beyond + 1])
        if not fitting or fitting[0] > last:
            break
        cuts.append(min(reversed(fitting), key=lambda start: _hash_of_words(text, start)))
    return [text[start:end].rstrip(b"\r\n") for start, end in pairwise([*cuts, len(text)])]


def _hash_of_words(text: bytes, start: int) -> str:
    opening = text[start : start + 120].partition(b"\n")[0].decode(errors="ignore")
    return xxh3_64_hexdigest(_NOT_A_LETTER.sub("", opening).casefold()[:20].encode())
