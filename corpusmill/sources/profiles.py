"""Works out what kind of text a source holds, from its file names and a sample of its documents."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import polars as pl

from corpusmill.build.shards import Pinned
from corpusmill.config.base import Profile
from corpusmill.sources.faults import describe_faults
from corpusmill.sources.kinds import CODE_ENDINGS, ending_of, kind_of
from corpusmill.sources.reading import read_file
from corpusmill.sources.record import Reading, Record

_FILES, _RECORDS, _CHARACTERS = 40, 200, 20_000
_CODE_LINE = re.compile(
    r"[{};]$|^[)\]}]|^(?:def|class|import|func|fn|package|using|return|let|const|var|from [\w.]+ import) .*[^.]$"
    r"|^#include|^//|^[\w.\[\]]+ [-+]?= \S|^(?:if|for|while|with|try|else|elif|except)\b.*:$|^[\w.]+\(.*\)?,?$"
)
_MATH = re.compile(
    r"\\(?:frac|sum|int|sqrt|boxed|cdot|times|[lg]eq?|begin)\b|\$[^$\n]*[\\^_=][^$\n]*\$|\d ?[-+*/×÷=] ?\d.{0,20}="
)
_ENCYCLOPEDIA = re.compile(r"wiki(?!how)|encyclop|baike|book|gutenberg|arxiv|paper", re.IGNORECASE)


def is_source_tree(files: Sequence[Pinned]) -> bool:
    """Whether the files are program text, among which an HTML or JSON file is program text too."""
    code = sum(ending_of(file.name) in CODE_ENDINGS for file in files)
    return code > sum(kind_of(file.name) is not None for file in files) / 2


def guess_profile(name: str, files: Sequence[Pinned], reading: Reading) -> Profile:
    """The profile of most sampled documents. Raises if none can be read."""
    if is_source_tree(files):
        return "code"
    readable = [file for file in files if reading.layout.kind or kind_of(file.name)]
    chosen = readable[:: -(-len(readable) // _FILES)]
    votes: Counter[Profile] = Counter()
    seen: list[tuple[str | None, str, int]] = []
    for file in chosen:
        kind = reading.layout.kind or kind_of(file.name)
        if kind in ("warc", "html"):
            votes["web"] += _RECORDS // len(chosen) if kind == "warc" else 1
            seen.append((None, file.name, 0))
            continue
        for record in islice(read_file(file, None, reading), _RECORDS // len(chosen)):
            seen.append((record.error, file.name, record.position))
            if record.text:
                edited = kind == "text" or bool(_ENCYCLOPEDIA.search(f"{name} {file.name}"))
                votes[_profile_of(record, edited)] += 1
    schema = {"error": pl.String, "file": pl.String, "position": pl.Int64}
    describe_faults(name, pl.LazyFrame(seen, schema=schema, orient="row"))
    return votes.most_common(1)[0][0] if votes else "web"


def _profile_of(record: Record, edited: bool) -> Profile:
    text = record.text[:_CHARACTERS]
    lines = [line.strip()[:200] for line in text.splitlines() if line.strip()]
    if sum(bool(_CODE_LINE.search(line)) for line in lines) > 0.3 * len(lines):
        return "code"
    if len(_MATH.findall(text)) > len(text) / 600:
        return "math"
    return "prose" if edited or (record.title and not record.url) else "web"
