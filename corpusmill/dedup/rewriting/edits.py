"""Removes spans from the documents of one shard."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.redact import Redact
from corpusmill.contamination.scan import StoredIndex, scan
from corpusmill.core.tables.rewrites import REMOVED, REWRITTEN
from corpusmill.prepare.tokens.codecs import TokenizerChoice
from corpusmill.prepare.tokens.documents import tokenize

_MAX_GROWTH = 400  # bytes that a cut may grow by on each side, so as to take whole sentences
# The end of a sentence (not a line end in hard-wrapped text); failing that, of a clause or a word.
_SENTENCE_END = r"""[.!?](?:["')]|”|’)*(?=\s|\Z)|(?:。|！|？)(?:”|’|」|）)*|(?<!\s)(?=\s*\n(?![a-z]))|\Z"""
_BOUNDARIES = [re.compile(pattern.encode()) for pattern in (_SENTENCE_END, r"(?=\s)|，")]
_SPACES = re.compile(rb"\s*")
_BLANK_LINES = re.compile(rb"(?:[ \t\r]*\n)*")

Span = tuple[int, int, str]


def edit_shard(
    texts: pl.DataFrame,
    first: int,
    plan: pl.DataFrame,
    min_bytes: int,
    tokenizer: TokenizerChoice,
    index: StoredIndex,
    privacy: Redact,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Remove the planned spans, then tokenize and hash what is left. Returns frames of REWRITTEN and REMOVED."""
    from corpusmill.dedup.content import content_hashes
    from corpusmill.prepare.privacy.redaction import redact

    frame, removed = remove_spans(texts, first, plan, min_bytes, index)
    frame = frame.with_columns(text=redact(frame["text"], privacy)[0])  # a cut can join the two halves of a value
    ids, counts = tokenize(frame, tokenizer)
    frame = frame.with_columns(*ids, *counts, content_hashes(frame["text"]), bytes=pl.col("text").str.len_bytes())
    hashes = [xxh3_64_intdigest(text) for text in frame["text"].cast(pl.Binary)]
    frame = frame.with_columns(text_hash=pl.Series(hashes, dtype=pl.UInt64))
    return frame.cast(REWRITTEN.schema), removed


def remove_spans(
    texts: pl.DataFrame, first: int, plan: pl.DataFrame, min_bytes: int, index: StoredIndex
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `row` and new `text` of each edited document, and a frame of REMOVED. `texts` starts at row `first`.

    A document that is under `min_bytes` without its repeats loses the rest of its text too.
    """
    edits = plan.group_by("row", "has_copies", maintain_order=True).agg("start", "end", "reason")
    originals = dict(zip(edits["row"], texts["text"].gather(edits["row"] - first).cast(pl.Binary), strict=True))
    removed: dict[int, list[Span]] = {}
    for row, has_copies, *planned in edits.iter_rows():
        text = originals[row]
        spans = [_widen(text, *span) for span in zip(*planned, strict=True)]
        passages = [span for span in spans if span[2] == "benchmark"]
        if len(passages) < len(spans) and len(_join(text, spans)) < max(min_bytes, 1):
            spans = passages if has_copies else [*spans, (0, len(text), "repeated")]
        if spans:
            removed[row] = spans
    _cut_new_matches(originals, removed, index)

    edited = pl.DataFrame(
        {"row": list(removed), "text": [_join(originals[row], spans).decode() for row, spans in removed.items()]},
        {"row": pl.Int64, "text": pl.String},
    )
    rows = [(row, *span) for row, spans in removed.items() for span in sorted(spans)]
    return edited, pl.DataFrame(rows, REMOVED.schema, orient="row")


def _cut_new_matches(originals: dict[int, bytes], removed: dict[int, list[Span]], index: StoredIndex) -> None:
    """Taking text out joins what stood around it, which may complete a benchmark item."""
    rows = list(removed) if index.names else []
    while rows:
        edited = pl.DataFrame({"text": [_join(originals[row], removed[row]).decode() for row in rows]})
        hits = scan(edited, index).group_by("document", maintain_order=True).agg("start", "end")
        for document, starts, ends in hits.rows():
            text, spans = originals[rows[document]], removed[rows[document]]
            pieces = list(_pieces(text, spans))
            places = [0, *accumulate(end - start for start, end in pieces)]
            for start, end in zip(starts, ends, strict=True):
                left, right = (bisect_right(places, place) - 1 for place in (start, end - 1))
                in_original = pieces[left][0] + start - places[left], pieces[right][0] + end - places[right]
                spans.append(_widen(text, *in_original, "benchmark"))
        rows = [rows[document] for document in hits["document"]]


def _widen(text: bytes, start: int, end: int, reason: str) -> Span:
    """Extend a repeat over its indentation and line end, and a passage to whole sentences, or else words."""
    if reason == "benchmark":
        start, end = _sentences(text, start, end)
    else:
        start, end = _line(text, start), text.find(b"\n", end) + 1 or len(text)
    if start == 0 or text.endswith(b"\n\n", 0, start):  # or the blank lines before and after would add up
        end = blank.end() if (blank := _BLANK_LINES.match(text, end)) else end
    return start, end, reason


def _sentences(text: bytes, start: int, end: int) -> tuple[int, int]:
    """Extend a span to whole sentences and the white space on one side, which keeps line and paragraph breaks."""
    behind = (
        [found.end() for found in mark.finditer(text, max(start - _MAX_GROWTH, 0), start + 1) if found.end() <= start]
        for mark in _BOUNDARIES
    )
    ahead = (mark.search(text, end, end + _MAX_GROWTH) for mark in _BOUNDARIES)
    start = max(next(behind) or ([0] if start <= _MAX_GROWTH else next(behind)) or [start])
    end = next((found.end() for found in ahead if found and found.end() < end + _MAX_GROWTH), end)
    while text[start] & 0xC0 == 0x80:
        start -= 1
    while end < len(text) and text[end] & 0xC0 == 0x80:
        end += 1
    before, after = _spaces_at(text, start), _spaces_at(text, end)
    if start and after.count(b"\n") >= before.count(b"\n"):
        return start, end
    return start + len(before), end + len(after)


def _spaces_at(text: bytes, position: int) -> bytes:
    return found[0] if (found := _SPACES.match(text, position)) else b""


def _line(text: bytes, position: int) -> int:
    return text.rfind(b"\n", 0, position) + 1


def _pieces(text: bytes, spans: list[Span]) -> Iterator[tuple[int, int]]:
    position = 0
    for start, end, _ in [*sorted(spans), (len(text), len(text), "")]:
        if start > position:
            yield position, start
        position = max(position, end)


def _join(text: bytes, spans: list[Span]) -> bytes:
    return b"".join(text[start:end] for start, end in _pieces(text, spans)).rstrip()
