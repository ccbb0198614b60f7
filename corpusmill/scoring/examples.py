"""Reads the files that a model learns from, and keeps a sample of each language that does not depend on their order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from math import isfinite
from typing import TYPE_CHECKING

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.language_codes import UNKNOWN
from corpusmill.config.redact import Redact
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.tables.scores import EXAMPLES
from corpusmill.prepare.cleaning.shard import Cleaner, clean_texts
from corpusmill.prepare.language.identify import LanguageModel, identify
from corpusmill.sources.reading import read_permitted
from corpusmill.sources.record import Reading, Record

if TYPE_CHECKING:
    from tldextract import TLDExtract

Example = tuple[str, float | None, int | None]  # its text, grade and site

LEAST_BYTES = 4000  # of one language, for any model
GRADE_FIELDS = ("grade", "score", "label", "rating", "quality", "评分", "分数", "等级", "标签")
_TRUTHS = {"true": 1.0, "yes": 1.0, "是": 1.0, "false": 0.0, "no": 0.0, "否": 0.0}
_BLANKS = ("none", "", "nan", "na", "n/a", "null", "-")
_BATCH_CHARACTERS = 4 << 20
_BYTES = pl.col("text").str.len_bytes().cast(pl.Int64)


@dataclass(frozen=True)
class Preparation:
    """How the corpus is read, so that a model learns from text like that which it will score."""

    reading: Reading  # for labels, its layout's `metadata` has the fields that may hold the grade
    cleaner: Cleaner
    privacy: Redact
    languages: LanguageModel


def read_examples(files: Sequence[HashedFile], preparation: Preparation, most_bytes: int) -> pl.DataFrame:
    return sample((_prepare(batch, preparation) for batch in _batches(files, preparation.reading)), most_bytes)


def _batches(files: Sequence[HashedFile], reading: Reading) -> Iterator[list[Example]]:
    batch, size = [], 0
    for example in (example for file in files for example in _examples(file, reading)):
        batch.append(example)
        size += len(example[0])
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _examples(file: HashedFile, reading: Reading) -> Iterator[Example]:
    faults: Counter[str] = Counter()
    graded: set[str] = set()  # the fields that held a grade
    for record in read_permitted(file, reading):
        text = record.text.encode(errors="replace").decode()  # a lone surrogate cannot enter a table
        if record.error:
            faults[record.error] += 1
        elif not reading.layout.metadata:
            yield text, None, None
        elif (grade := _grade_of(record, file.name, graded)) is None:
            faults["no_grade"] += 1
        else:
            yield text, grade, site_of(record.url)
    if faults["no_grade"] and not graded:
        raise BuildError(
            f"classifier.labels: {file.name} has no grade in a field called {' or '.join(reading.layout.metadata)}. "
            "Name the right one in `classifier.grade_field`."
        )
    if faults:
        print(f"{file.name}: nothing to learn from in", ", ".join(f"{count} {name}" for name, count in faults.items()))


def _grade_of(record: Record, file: str, graded: set[str]) -> float | None:
    cells = {name: str(value).strip().lower() for name, value in (record.metadata or {}).items()}
    cells = {name: cell for name, cell in cells.items() if cell not in _BLANKS}
    graded.update(cells)
    if len(graded) > 1:
        names = " and ".join(sorted(graded))
        raise BuildError(f"classifier.labels: {file} has {names}. Name the grade in `classifier.grade_field`.")
    for name, cell in cells.items():
        with suppress(ValueError):
            if isfinite(grade := _TRUTHS[cell] if cell in _TRUTHS else float(cell.replace(",", ".").rstrip("%"))):
                return grade
        raise BuildError(
            f"classifier.labels: {file}, record {record.position}: the {name} {cell[:40]!r} is not a number, yes or no."
        )
    return None


@cache
def public_suffixes() -> "TLDExtract":
    from tldextract import TLDExtract

    return TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)


def site_of(url: str | None) -> int | None:
    if not url:
        return None
    host = public_suffixes()(url.lower())
    site = host.top_domain_under_public_suffix or f"{host.subdomain}.{host.domain}"
    return xxh3_64_intdigest(site.encode(errors="replace"))


def _prepare(batch: list[Example], preparation: Preparation) -> pl.DataFrame:
    raw = pl.DataFrame(batch, {name: EXAMPLES.schema[name] for name in ("text", "grade", "site")}, orient="row")
    texts = clean_texts(raw["text"], "web", preparation.cleaner, preparation.privacy)[0]["text"]
    # A text that was graded twice stays twice.
    keys = raw.select(pl.concat_str(texts, "grade", "site", separator=" ", ignore_nulls=True).cast(pl.Binary))
    frame = raw.with_columns(
        hash=pl.Series(map(xxh3_64_intdigest, keys.to_series()), dtype=pl.UInt64),
        language=identify(texts, preparation.languages)["language"],
        text=texts,
    )
    return EXAMPLES.ordered(frame.filter(pl.col("language") != UNKNOWN))


def evenly_graded(labels: pl.DataFrame) -> pl.DataFrame:
    """The distinct grades, evenly spaced from 0 to 1, so that neither their scale nor an outlier matters."""
    steps = pl.col("grade").rank("dense") - 1
    return labels.with_columns(grade=steps / steps.max().clip(1))


def sample(parts: Iterable[pl.DataFrame], most_bytes: int) -> pl.DataFrame:
    """In each language, the distinct texts with the lowest hashes, until they fill `most_bytes`."""
    kept = EXAMPLES.empty()
    for part in parts:
        both = pl.concat([kept, part], how="diagonal").unique("hash").sort("hash")
        kept = both.filter((_BYTES.cum_sum() - _BYTES).over("language") < most_bytes)
        # Copying the texts frees the buffers that they shared with those left out.
        kept = kept.with_columns(pl.Series("text", kept["text"].to_list(), pl.String))
    return kept


def by_language(examples: pl.DataFrame, most_bytes: int, strays: bool) -> dict[str, pl.DataFrame]:
    """The languages that have enough text. One that is a tiny share of the files counts only with `strays`."""
    # The last text is cut to fit, since one book may be larger than the whole allowance.
    room = most_bytes - (_BYTES.cum_sum() - _BYTES).over("language")
    cut = examples.with_columns(pl.col("text").str.head(room * pl.col("text").str.len_chars() // _BYTES))
    least = 0 if strays else min(cut.select(_BYTES.sum()).item() // 20, most_bytes // 2, 500_000)
    enough = cut.filter(_BYTES.sum().over("language") >= max(least, LEAST_BYTES)).sort("language", "hash")
    return {language: part for (language,), part in enough.partition_by("language", as_dict=True).items()}
