"""Replaces personal data by placeholders, and counts it by kind."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl

from corpusmill.config.redact import Redact
from corpusmill.core.tables.cleaned import COUNTS, KINDS
from corpusmill.core.text.buffers import to_texts
from corpusmill.prepare.privacy import addresses, candidates, credentials, identifiers, phones
from corpusmill.prepare.privacy.escapes import DISGUISED, HIDES_A_VALUE, Unescaped
from corpusmill.prepare.privacy.spot import Find, Spot

Found = Iterator[tuple[int, bytes, list[Find]]]  # a text's index, its UTF-8, and spans of bytes, in order and apart
Search = Callable[[pl.Series, frozenset[str]], Found]

_CONTEXT_BYTES = 120
_WEB_TOKEN_BYTES = 1024  # after a part of a JSON web token, to hold its whole signature
_MAX_CACHED_BYTES = 1000  # of a candidate, or the cache would fill memory with pictures in Base64
_plain = candidates.plain.py_func  # type: ignore[attr-defined]
_PLAIN = {chr(code): chr(_plain(code)) for code in (*range(0x3001), *range(0xFF01, 0xFF5F)) if _plain(code) != code}
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")

# If two matches have the same span, the kind listed first wins.
_FINDERS: dict[int, tuple[Callable[[Spot], Iterator[Find]], ...]] = {
    candidates.NUMBER: (
        identifiers.find_ibans,
        identifiers.find_resident_ids,
        identifiers.find_cards,
        identifiers.find_ssns,
        addresses.find_ipv4,
        phones.find_phones,
    ),
    candidates.AT_SIGN: (credentials.find_url_password, addresses.find_email),
    candidates.COLONS: (addresses.find_ipv6,),
    candidates.TOKEN: (credentials.find_api_keys,),
    candidates.KEY_BLOCK: (credentials.find_private_key,),
}
_LEAST_DIGITS: dict[object, int] = {
    identifiers.find_resident_ids: 17,
    identifiers.find_cards: 12,
    identifiers.find_ssns: 9,
}
_MAX_PASSES = 4
# Most long numbers are dates, years, decimals or ISBNs, which the detectors can skip.
_HARMLESS = re.compile(
    rb"(?:19|20)\d\d([./-])\d\d?\1\d\d?(?: \d\d?)?|\d\d?([./-])\d\d?\2(?:19|20)\d\d(?: \d\d?)?"
    rb"|(?:1[5-9]|20)\d\d ?(?:-|\xe2\x80\x93) ?(?:1[5-9]|20)\d\d|0\.\d+|97[89]-\d-[\d-]{9,11}"
)


def redact(texts: pl.Series, settings: Redact, search: Search | None = None) -> tuple[pl.Series, pl.DataFrame]:
    """The texts with placeholders, and a frame of REDACTIONS. Redacting the result again changes nothing."""
    counts = np.zeros((len(texts), len(KINDS)), np.uint32)
    placeholders = {
        kind: settings.placeholder.replace("KIND", kind.upper()).encode() for kind in KINDS if getattr(settings, kind)
    }
    rows = np.arange(len(texts) if placeholders else 0)
    # A placeholder can uncover a value that touched the one it replaced, so changed texts are read again.
    for _ in range(_MAX_PASSES):
        changed = {}
        for index, text, finds in (search or find_all)(texts.gather(rows), frozenset(placeholders)):
            parts, position = [], 0
            for start, end, kind in finds:
                parts += [text[position:start], placeholders[kind]]
                position = end
                counts[rows[index], KINDS.index(kind)] += 1
            changed[rows[index]] = b"".join([*parts, text[position:]]).decode()
        if not changed:
            break
        rows = np.array(list(changed))
        texts = texts.clone().scatter(rows, list(changed.values()))
    frame = pl.DataFrame(counts, schema=list(COUNTS), orient="row")
    return texts, frame.select(pl.sum_horizontal(COUNTS).alias("redactions"), *COUNTS)


@lru_cache(1 << 14)  # most candidates are unchanged in a later pass, and after other edits of their text
def _find_around(sort: int, preceding: bytes, candidate: bytes, following: bytes) -> list[Find]:
    """The matches, with offsets in bytes from the candidate's start."""
    before, inside = preceding.decode(errors="ignore"), candidate.decode()
    window = before + inside + following.decode(errors="ignore")
    plain = window if window.isascii() else _NOT_PLAIN.sub(lambda match: _PLAIN[match[0]], window)
    spot, finds = Spot(plain, len(before), len(before) + len(inside)), []
    digits = len(identifiers.digits_of(plain[spot.start : spot.end + 3]))
    for finder in _FINDERS[sort]:
        if digits >= _LEAST_DIGITS.get(finder, 0) and (found := list(finder(spot))):
            position, offset = 0, -len(before.encode())
            for first, last, kind in sorted(found):
                position, offset = first, offset + len(window[position:first].encode())
                finds.append(Find(offset, offset + len(window[first:last].encode()), kind))
    return finds


def find_all(texts: pl.Series, kinds: frozenset[str] = frozenset(KINDS)) -> Found:
    """Each text that holds personal data, written plainly or with escapes such as `&#64;` and `%40`."""
    rows = (texts.str.contains(HIDES_A_VALUE) | texts.str.contains(DISGUISED)).arg_true().to_list()  # faster apart
    written = dict(zip(rows, texts.gather(rows).cast(pl.Binary), strict=True))
    plain = [Unescaped(text) for text in written.values()]
    hidden = {
        rows[place]: list(map(plain[place].as_written, finds))
        for place, _, finds in find_plain(pl.Series([one.text.decode() for one in plain], dtype=pl.String), kinds)
    }
    for index, text, finds in find_plain(texts, kinds):
        yield index, text, apart(finds + hidden.pop(index, []))
    yield from ((index, written[index], finds) for index, finds in hidden.items())


def find_plain(texts: pl.Series, kinds: frozenset[str]) -> Found:
    if texts.is_empty():
        return
    data, offsets = to_texts(texts)
    found = candidates.find_candidates(data, offsets).reshape(-1, 4)
    found[:, 2:] -= offsets[found[:, :1]]
    for index, group in groupby(map(np.ndarray.tolist, found), itemgetter(0)):
        text = data[offsets[index] : offsets[index + 1]].tobytes()
        finds = [find for _, *candidate in group for find in _examine(text, *candidate)]
        if finds := apart([find for find in finds if find.kind in kinds]):
            yield index, text, finds


def _examine(text: bytes, sort: int, start: int, end: int) -> Iterator[Find]:
    if sort == candidates.NUMBER and _HARMLESS.fullmatch(text, start, end):
        return
    reach = _WEB_TOKEN_BYTES if text.startswith(b"eyJ", start) else _CONTEXT_BYTES
    around = text[max(start - _CONTEXT_BYTES, 0) : start], text[start:end], text[end : end + reach]
    find = _find_around if end - start <= _MAX_CACHED_BYTES else _find_around.__wrapped__
    for first, last, kind in find(sort, *around):
        yield Find(start + first, start + last, kind)


def apart(finds: list[Find]) -> list[Find]:
    """Merge overlapping matches. The result has the kind of the first and longest."""
    merged: list[Find] = []
    for find in sorted(finds, key=lambda find: (find.start, -find.end)):
        if merged and find.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(find.end, merged[-1].end))
        else:
            merged.append(find)
    return merged
