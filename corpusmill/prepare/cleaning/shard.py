"""Cleans one shard of records: repairs, boilerplate, the user's cleaners, redaction, menus, and last the line rules."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.base import Profile
from corpusmill.config.clean import Clean, LineRules
from corpusmill.config.redact import Redact
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.cleaned import EDIT_COUNTS, EDITS
from corpusmill.core.text.columns import FileLookup
from corpusmill.core.text.elision import elide
from corpusmill.plugins import Plugin, as_text, built_in, plugins_of, returns_columns
from corpusmill.prepare.cleaning.boilerplate import remove_boilerplate
from corpusmill.prepare.cleaning.line_rules import apply_line_rules, check_patterns
from corpusmill.prepare.cleaning.menus import remove_menus
from corpusmill.prepare.cleaning.normalise import repair
from corpusmill.prepare.privacy.redaction import redact


@dataclass(frozen=True)
class Cleaner:
    settings: Clean
    plugins: tuple[Plugin, ...] = ()

    @classmethod
    def of(cls, settings: Clean, files: FileLookup) -> Self:
        check_patterns(settings.lines)
        plugins = plugins_of("clean", settings, files)
        return cls(settings.model_copy(update={"custom": {}}), plugins)  # a file counts by content, not by path


def clean(
    records: pl.DataFrame, profile: Profile, cleaner: Cleaner, privacy: Redact
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The texts, edits and redactions of records that have a `text` and a `title`."""
    texts, edits, redactions = clean_texts(records["text"], profile, cleaner, privacy)
    titles, _ = repair(records["title"].fill_null(""), "prose", cleaner.settings)
    titles, _ = redact(titles, privacy)
    size = texts["text"].str.len_bytes().cast(pl.Int64)
    hashes = pl.Series([xxh3_64_intdigest(text) for text in texts["text"].cast(pl.Binary)], dtype=pl.UInt64)
    return texts, edits.with_columns(bytes=size, text_hash=hashes, title=titles.replace("", None)), redactions


def clean_texts(
    texts: pl.Series, profile: Profile, cleaner: Cleaner, privacy: Redact
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The columns of TEXTS; the count of each kind of edit; the count of each kind of personal data."""
    settings, is_web = cleaner.settings, profile == "web"
    counts: dict[str, pl.Series] = {}

    def edited(texts: pl.Series, plugin: Plugin) -> pl.Series:
        result = plugin.apply(texts.to_frame("text"), "text", as_text, pl.String)
        new, columns = result["text"].fill_null(""), result.drop("text").to_dict()
        if not plugin.is_built_in:
            if taken := sorted(columns.keys() & {*EDITS.columns, *counts}):
                raise BuildError(f"{plugin.key}: there is already a column '{taken[0]}'. Rename yours.")
            counts["custom_edits"] += texts != new
        counts.update(columns)
        return new

    texts = edited(texts, built_in("cleaners", "repair", profile=profile, settings=settings))
    if is_web and settings.boilerplate:
        texts = edited(texts, built_in("cleaners", "boilerplate"))
    texts, redactions = redact(reduce(edited, cleaner.plugins, texts), privacy)
    whole_pages = texts
    if is_web and settings.menus:
        texts = edited(texts, built_in("cleaners", "menus"))
        texts, redactions = _redact_again(texts, counts["menu_lines"] > 0, redactions, privacy)
    unedited = texts
    if is_web and settings.lines != LineRules():
        texts = edited(texts, built_in("cleaners", "lines", rules=settings.lines))
        texts, redactions = _redact_again(texts, texts != unedited, redactions, privacy)
    whole_pages = whole_pages.zip_with(counts["menu_lines"] > 0, texts)
    frame = pl.DataFrame({"text": texts, "unedited": elide(unedited, texts), "whole_page": elide(whole_pages, texts)})
    return frame, pl.DataFrame(counts).cast(dict.fromkeys(EDIT_COUNTS, pl.Int32)), redactions


@returns_columns("text", *EDIT_COUNTS)  # it runs first, so it starts every count
def repaired(documents: pl.DataFrame, profile: Profile, settings: Clean) -> pl.DataFrame:
    texts, counts = repair(documents["text"], profile, settings)
    return pl.DataFrame({"text": texts, **counts})


@returns_columns("text", "boilerplate_lines")
def without_boilerplate(documents: pl.DataFrame) -> pl.DataFrame:
    texts, lines = remove_boilerplate(documents["text"])
    return pl.DataFrame({"text": texts, "boilerplate_lines": lines})


@returns_columns("text", "menu_lines")
def without_menus(documents: pl.DataFrame) -> pl.DataFrame:
    texts, lines = remove_menus(documents["text"])
    return pl.DataFrame({"text": texts, "menu_lines": lines})


@returns_columns("text", "citations", "removed_lines")
def after_line_rules(documents: pl.DataFrame, rules: LineRules) -> pl.DataFrame:
    texts, citations, lines = apply_line_rules(documents["text"], rules)
    return pl.DataFrame({"text": texts, "citations": citations, "removed_lines": lines})


def _redact_again(
    texts: pl.Series, is_edited: pl.Series, redactions: pl.DataFrame, privacy: Redact
) -> tuple[pl.Series, pl.DataFrame]:
    """Removing a citation or a line can join the two halves of a value."""
    if (rows := is_edited.arg_true()).is_empty():
        return texts, redactions
    joined, more = redact(texts.gather(rows), privacy)
    totals = [own.clone().scatter(rows, own.gather(rows) + more[own.name]) for own in redactions]
    return texts.clone().scatter(rows, joined), pl.DataFrame(totals)
