"""Finds a record, and gathers all that the build stored about it. This is what `explain --json` prints."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import PurePath
from typing import Any, NotRequired, TypedDict, cast

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.pretrained import Classifier
from corpusmill.config.redact import Redact
from corpusmill.core.blocks import numbered_scans
from corpusmill.core.errors import BuildError
from corpusmill.core.final_text import FinalTexts
from corpusmill.core.tables.cleaned import COUNTS, EDIT_COUNTS, KINDS
from corpusmill.core.tables.tokens import PHASES
from corpusmill.core.text.elision import restore
from corpusmill.dedup.urls import canonical_urls
from corpusmill.prepare.privacy.fields import redact_fields
from corpusmill.review.builds import Build, TablesMissing
from corpusmill.review.display import shortened
from corpusmill.review.excerpts import redacted, redacted_fields, start_and_end
from corpusmill.review.thresholds import judged_shards, policies_of, signal_names
from corpusmill.scoring.pages.explaining import Influence, explain_page
from corpusmill.scoring.pages.model import whole_pages
from corpusmill.scoring.rules.policy import Policy
from corpusmill.sources.catalog import id_of

_ID = re.compile(r"[0-9a-f]{6,20}")
_PLACE = re.compile(r"(.+):(\d[\d,_]{0,22})")

_PASSAGE = 200  # characters
_MOST_PASSAGES = 20


class TokenPlace(TypedDict):
    file: str
    offset: int
    token: int  # the same position, counted from the start of the document


class Record(TypedDict):
    """Columns of the catalog and the ledger."""

    id: str
    source: str
    file: str
    position: int | None
    date: datetime | None
    published: date | None
    licence: str | None
    language: str
    raw_bytes: int
    bytes: int
    tokens: int
    harmful: bool
    kept: bool
    stage: str | None
    reason: str | None
    value: float | None
    limit: float | None


class Passage(TypedDict):
    start: int  # in bytes of the cleaned text
    end: int
    passage: NotRequired[str | None]


class Cut(Passage):
    reason: str


class Hit(Passage):
    benchmark: str
    item: str


class Failure(TypedDict):
    """The last three keys are missing if this release does not know the rule."""

    rule: str
    value: object
    limit: object
    key: NotRequired[str]  # the parameter that set the limit
    signal: NotRequired[str]
    test: NotRequired[str]


class Duplicate(TypedDict):
    id: str
    source: str
    reason: str
    similarity: float | None
    file: str
    position: int | None


class TokenRange(TypedDict):
    file: str
    offset: int
    tokens: int


class PageScore(Influence):
    value: float | str


class History(Record):
    omitted: int
    edits: dict[str, int]
    redactions: dict[str, int]
    cuts: list[Cut]
    failures: list[Failure]
    benchmarks: list[Hit]
    duplicate_of: Duplicate | None
    copies: list[Duplicate]
    places: list[TokenRange] | None  # None without token files
    signals: dict[str, float]
    scores: dict[str, PageScore]
    url: str | None
    text: str | None
    removed_lines: list[str]
    asked: TokenPlace | None


def find_records(build: Build, query: str) -> tuple[list[int], TokenPlace | None]:
    """The rows that match an id, a URL, a raw file or a position in a token file; for the last, also that position."""
    query = query.strip()
    catalog = pl.concat(numbered_scans(build.table("clean", "catalog")))
    place = _PLACE.fullmatch(query)
    file, number = place.groups() if place else (query, None)
    position = None if number is None else min(int(re.sub("[,_]", "", number)), 2**62)
    if position is not None and (found := _at_token(build, PurePath(file).name, position)):
        return found

    parameters = build.record["parameters"]
    # The catalog has a URL or a file's name as the build redacted it.
    urls, files = (
        pl.concat([typed, redact_fields(typed, Redact(**parameters["redact"]))])
        for typed in (pl.Series([query]), pl.Series([file]))
    )
    tests = [pl.col("id").str.starts_with(query.lower())] if _ID.fullmatch(query.lower()) else []
    tests += [pl.col("id").is_in([_id_of(source, query) for source in parameters["sources"]])]
    tests += [pl.col("url").is_in(urls.implode()), pl.col("file").is_in(urls.implode())]
    if position is not None:
        tests.append(pl.col("file").is_in(files.implode()) & (pl.col("position") == position))
    rows = catalog.filter(pl.any_horizontal(tests)).select("row").collect()["row"].to_list()
    for canonical in canonical_urls(urls).drop_nulls().unique(maintain_order=True):
        host = canonical.partition("/")[0]
        near = catalog.filter(pl.col("url").str.contains(f"(?i){pl.escape_regex(host)}")).select("row", "url").collect()
        rows += near.filter(canonical_urls(near["url"]) == canonical)["row"].to_list()
    if not (query and rows):
        raise BuildError(
            f"No record of {build.name} matches '{query}'. Give an id (6 characters or more), a URL, a raw file's name "
            "with or without :POSITION, or a token's position such as train.bin:1000."
        )
    return list(dict.fromkeys(rows)), None


def _id_of(source: str, own_id: str) -> str:
    """The id of the record that has this id in its raw file."""
    return str(id_of(source, pl.Series([xxh3_64_intdigest(own_id.encode())], dtype=pl.UInt64)).item())


def _at_token(build: Build, name: str, offset: int) -> tuple[list[int], TokenPlace] | None:
    if not re.fullmatch(rf"({'|'.join(PHASES)})(-\d+)?(\.(bin|ds))?", name):
        return None
    if not build.dataset:
        raise BuildError(f"The token files of {build.name} are missing or out of date. Run `dvc repro`.")
    places = build.table("pack", "places").scan()
    files = places.select("file").unique().sort("file").collect(engine="streaming")["file"].to_list()
    if not (file := next((file for file in files if name in (PurePath(file).name, PurePath(file).stem)), None)):
        raise BuildError(
            f"The dataset has no file {name}. It has {', '.join(files[:6])}{', …' if len(files) > 6 else ''}."
        )
    own, end = places.filter(file=file), pl.col("offset") + pl.col("tokens")
    for piece in own.filter(pl.col("offset") <= offset, end > offset).collect(engine="streaming").to_dicts():
        return [piece["row"]], TokenPlace(file=file, offset=offset, token=piece["start"] + offset - piece["offset"])
    if offset <= (last := own.select(end.max() - 1).collect(engine="streaming").item()):
        raise BuildError(f"Token {offset:,} of {file} is padding, and belongs to no document.")
    raise BuildError(f"The last document of {file} ends at token {last:,}. Offsets count tokens, from 0.")


def history(build: Build, row: int, length: int, show_harmful: bool, asked: TokenPlace | None = None) -> History:
    """`length` is the maximum number of characters of text to include."""
    tables = [*judged_shards(build.manifest), build.table("retention", "ledger")]
    stored = {name: value for table in tables for name, value in table.take([row]).row(0, named=True).items()}
    policies = policies_of(build.record["parameters"], build.record["file_limits"])
    licence = stored["licence"] or policies["filter"].sources[stored["source"]].licence
    stored["file"], stored["licence"], url = redacted_fields([stored["file"], licence, stored["url"]])
    stored["kept"] = stored["stage"] is None
    signals = [name for policy in policies.values() for name in signal_names(policy.settings.rules)]
    hits = cast(list[Hit], _rows_of(build, "overlap", "hits", row))
    cuts = cast(list[Cut], _rows_of(build, "rewrite", "removed", row))
    survivors = _duplicates(build, pl.col("id") == stored["duplicate_of"]) if stored["duplicate_of"] else []
    is_hidden = stored["harmful"] and not show_harmful
    text, removed_lines = (None, []) if is_hidden else _text_and_removed_lines(build, row, hits, cuts, length)
    return {
        **cast(Record, {name: stored[name] for name in Record.__annotations__}),
        "omitted": stored.get("omitted", 0),  # 0.2.0 did not count them
        "edits": {name: stored[name] for name in EDIT_COUNTS if stored.get(name)},
        "redactions": {kind: stored[name] for kind, name in zip(KINDS, COUNTS, strict=True) if stored[name]},
        "cuts": cuts,
        "failures": [failure for policy in policies.values() for failure in _failures(build, policy, row, stored)],
        "benchmarks": hits,
        "duplicate_of": survivors[0] if survivors else None,
        "copies": _duplicates(build, pl.col("duplicate_of") == stored["id"]) if stored["kept"] else [],
        "places": _places(build, row),
        "signals": {name: stored[name] for name in signals if stored.get(name) is not None},
        "scores": _page_scores(build, row, stored, is_hidden),
        "url": None if is_hidden else url,
        "text": text,
        "removed_lines": removed_lines,
        "asked": asked,
    }


def _page_scores(build: Build, row: int, stored: Mapping[str, Any], is_hidden: bool) -> dict[str, PageScore]:
    """The built-in scores, each with what moved it. Words come from the text as it may be shown."""
    if stored.get("no_prose") is None:
        return {}
    texts = build.table("clean", "texts").take([row])
    page = pl.DataFrame(
        {"text": redacted(texts["text"].to_list()), "language": [stored["language"]], "url": [stored["url"]]},
        schema_overrides={"url": pl.String},
    )
    influences = explain_page(page.with_columns(whole_pages(texts)))
    if Classifier(**build.record["parameters"]["classifier"]) != Classifier():
        influences.pop("quality", None)
    for influence in influences.values() if is_hidden else ():
        influence["words_for"], influence["words_against"] = [], []
    return {name: {"value": stored[name], **influence} for name, influence in influences.items()}


def _failures(build: Build, policy: Policy, row: int, stored: Mapping[str, Any]) -> list[Failure]:
    stage = policy.settings.stage
    failures: list[Failure] = []
    if "failures" in build.manifest(stage).tables:
        failures = cast(list[Failure], _rows_of(build, stage, "failures", row))
    elif stored["stage"] == stage:  # up to 0.2.0, `screen` stored only its verdicts
        failures = [{"rule": stored["reason"], "value": stored["value"], "limit": stored["limit"]}]
    origins = policy.origins(stored["language"], stored["source"])
    for failure in failures:
        if rule := policy.settings.rules.get(failure["rule"]):
            setting, failure["key"] = origins[failure["rule"]]
            failure |= {"signal": rule.column, "test": rule.test}
            if rule.test == "one_of":
                failure |= {"value": stored.get(rule.column, ""), "limit": setting}
                failure["test"] = "none_of" if rule.excludes else "one_of"
    return failures


def _rows_of(build: Build, stage: str, table: str, row: int) -> Sequence[Mapping[str, object]]:
    return build.table(stage, table).scan().filter(row=row).drop("row").collect().to_dicts()


def _duplicates(build: Build, test: pl.Expr) -> list[Duplicate]:
    ledger = pl.concat(numbered_scans(build.table("retention", "ledger")))
    found = ledger.filter(test).sort("id").select("row", "id", "source", "reason", similarity="value").collect()
    origins = build.table("clean", "catalog").only("file", "position").take(found["row"].to_list())
    return cast(list[Duplicate], found.drop("row").hstack(origins).to_dicts())


def _places(build: Build, row: int) -> list[TokenRange] | None:
    with suppress(TablesMissing):
        return cast(list[TokenRange], _rows_of(build, "pack", "places", row)) if build.dataset else None
    return None


def _text_and_removed_lines(
    build: Build, row: int, hits: list[Hit], cuts: list[Cut], length: int
) -> tuple[str, list[str]]:
    """Also fills in the `passage` of the first hits and cuts."""
    texts, rewritten = build.table("clean", "texts"), build.table("rewrite", "rewritten")
    stored = texts.take([row])
    cleaned, unedited = stored["text"].item(), before_edits(stored)
    final = FinalTexts(texts, rewritten).take([row])[0] if cuts else cleaned
    content = cleaned.encode()
    spans: list[Passage] = [*hits, *cuts]
    final, cleaned, unedited = redacted([final, cleaned, unedited])
    for span in spans[:_MOST_PASSAGES]:
        # Show a passage only if redaction left it unchanged: it could hold half of a phone number.
        passage = content[span["start"] : span["end"]].decode(errors="ignore")
        span["passage"] = shortened(passage, _PASSAGE) if passage in cleaned else None
    return start_and_end(final, length), [shortened(line, _PASSAGE) for line in _lost_lines(unedited, cleaned)]


def before_edits(stored: pl.DataFrame) -> str:
    """One row of TEXTS, with the lines that cleaning removed."""
    was_whole_page = "whole_page" in stored and stored["whole_page"].item() is not None  # 0.2.0 has no such column
    return str(restore(stored["whole_page" if was_whole_page else "unedited"], stored["text"]).item())


def _lost_lines(before: str, after: str) -> Iterator[str]:
    staying = Counter(map(str.strip, after.splitlines()))
    for line in before.splitlines():
        staying[words := line.strip()] -= 1
        if staying[words] < 0 and words:
            yield line
