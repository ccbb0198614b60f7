"""Reads a sample of a source, and works out what kind of text it holds."""

import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from corpusmill.config.base import Profile
from corpusmill.config.sources import TABLE_KINDS
from corpusmill.core.shards import HashedFile
from corpusmill.sources import unpacking
from corpusmill.sources.kinds import ending_of, identify, kind_of
from corpusmill.sources.reading import gather, read_file, to_frame, to_row
from corpusmill.sources.record import Reading, Span

# Limits on the sample.
_FILES = 20
_DOCUMENTS = 100
_RECORDS = 1000
_POSTS = 20_000  # of each file of a Reddit dump, which gives no thread until all of it is read
_MEMBERS = 300
_CHARACTERS = 20_000
_BOOK_BYTES = 100_000
# Fewer documents of these are sampled.
_SLOW = ("warc", "html", "pdf", "epub", "docx", "latex", "jats", "mediawiki", "archive")
_CODE_LINE = re.compile(
    r"[{};]$|^[)\]}]|^(?:def|class|import|func|fn|package|using|return|let|const|var|from [\w.]+ import) .*[^.]$"
    r"|^#include|^//|^[\w.\[\]]+ [-+]?= \S|^(?:if|for|while|with|try|else|elif|except)\b.*:$|^[\w.]+\(.*\)?,?$"
)
_MATH = re.compile(
    r"\\(?:frac|sum|int|sqrt|boxed|cdot|times|[lg]eq?|begin)\b|\$[^$\n\\^_=]*+[\\^_=][^$\n]*+\$"
    r"|\d ?[-+*/×÷=] ?\d.{0,20}="
)
_ENCYCLOPEDIA = re.compile(r"wiki(?!how)|encyclop|baike|book|gutenberg|arxiv|paper|stack_?exchange", re.IGNORECASE)


def is_source_tree(files: Sequence[HashedFile]) -> bool:
    """Whether the files are program text, among which an HTML or JSON file is program text too."""
    if all(kind_of(file.name) == "archive" for file in files):
        with tempfile.TemporaryDirectory() as folder:
            archive, files = files[0], []
            for member in islice(unpacking.members(archive, Path(folder)), _MEMBERS):
                files.append(member)
                if member.size > 1 << 24:  # no program is so long, and the next member may take minutes as well
                    break
    known = [(kind, file) for file in files if (kind := kind_of(file.name))]
    code = sum(kind == "code" for kind, _ in known)
    # A data set often comes with a script or two.
    data = sum(
        kind != "code" and (file.size > 100_000 or (kind not in ("text", "html") and ending_of(file.name) != "json"))
        for kind, file in known
    )
    return code > len(known) / 4 and code > 2 * data


def is_converted(files: Sequence[HashedFile]) -> bool:
    """Whether the files are what Marker or MinerU wrote: Markdown, with their own files beside it."""
    names = {file.name for file in files}
    stems = [name.removesuffix(".md") for name in names if name.endswith(".md")]
    beside = [f"{stem}_{own}.json" for stem in stems for own in ("meta", "content_list", "middle")]
    beside += [f"{stem.removesuffix('markdown')}middle_json.json" for stem in stems]  # from MinerU 4 on
    return not names.isdisjoint(beside)


def is_reddit(files: Sequence[HashedFile]) -> bool:
    from corpusmill.sources.readers.reddit import is_dump

    tables = [file for file in files if kind_of(file.name) in (None, "jsonl")][:_FILES]
    return any(map(is_dump, tables))


def read_sample(files: Sequence[HashedFile], reading: Reading) -> pl.DataFrame:
    """The first records of files from all over the source, with the `kind` and whole `length` of each."""
    files = gather(files, reading)
    readable = [file for file in files if reading.layout.kind or kind_of(file.name)] or files
    step = -(-len(readable) // _FILES)
    rows, kinds, lengths, documents = [], [], [], 0
    for number, file in enumerate([file for start in range(step) for file in readable[start::step]]):
        if number >= (_FILES if documents >= 3 else _RECORDS):
            break
        kind = identify(file, reading.layout.kind)
        enough = documents + (3 if kind in _SLOW else max(3, _DOCUMENTS // len(readable)))
        for record in islice(read_file(file, Span(0, _POSTS) if kind == "reddit" else None, reading), _RECORDS):
            rows.append(to_row(record._replace(text=record.text[:_CHARACTERS]), file.name, ""))
            kinds.append((reading.layout.kind or kind_of(record.file) or kind) if record.file else kind)
            lengths.append(len(record.text.encode(errors="surrogatepass")))
            if (documents := documents + bool(record.text)) == enough:
                break
    return to_frame(rows).with_columns(
        kind=pl.Series(kinds, dtype=pl.String), length=pl.Series(lengths, dtype=pl.Int64)
    )


def is_of_books(sample: pl.DataFrame, profile: Profile) -> bool:
    """Whether most documents are as long as books. Where many are short, those can meet a share."""
    lengths = sample.filter(pl.col("error").is_null())["length"]
    return profile != "code" and 2 * (lengths > _BOOK_BYTES).sum() > len(lengths)


def guess_profile(name: str, sample: pl.DataFrame) -> Profile:
    """The profile of most sampled documents."""
    documents = sample.filter(pl.col("error").is_null()).select("kind", "file", "text", "title", "url")
    return Counter(_profile_of(name, *document) for document in documents.iter_rows()).most_common(1)[0][0]


def _profile_of(source: str, kind: str | None, file: str, text: str, title: str | None, url: str | None) -> Profile:
    if kind in ("warc", "html", "reddit"):
        return "web"
    if kind == "jats":  # its tables of figures are no maths
        return "prose"
    lines = [line.strip()[:200] for line in text.splitlines() if line.strip()]
    if kind == "code" or sum(bool(_CODE_LINE.search(line)) for line in lines) > 0.3 * len(lines):
        return "code"
    if len(_MATH.findall(text)) > len(text) / 600:
        return "math"
    is_edited = kind not in TABLE_KINDS or _ENCYCLOPEDIA.search(f"{source} {file}") or (title and not url)
    return "prose" if is_edited else "web"
