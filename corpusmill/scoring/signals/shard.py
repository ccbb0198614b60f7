"""Measures one shard of cleaned texts."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import polars as pl

from corpusmill.config.signals import Signals
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.signals import LANGUAGE_COLUMNS, MEASURE_COLUMNS
from corpusmill.core.text.columns import FileLookup
from corpusmill.core.text.elision import restore
from corpusmill.core.text.markdown import prose_of
from corpusmill.plugins import Plugin, built_in, plugins_of, returns_columns
from corpusmill.prepare.language.identify import LanguageModel, identify
from corpusmill.scoring.rules.fineweb2 import BUILT_IN, read_configs
from corpusmill.scoring.signals import phrases
from corpusmill.scoring.signals.measures import OF_PROSE, OF_TEXT, OF_UNEDITED_PROSE
from corpusmill.scoring.signals.tally import tally

_GOPHER_STOP_WORDS: tuple[str, ...] = ("the", "be", "to", "of", "and", "that", "have", "with")
_MIN_PROSE_WORDS = 20


@dataclass(frozen=True)
class Measurer:
    prose_only: bool
    entries: tuple[tuple[int, tuple[str, ...]], ...]  # the phrases of each mark
    stop_words: dict[str, tuple[str, ...]]  # by language
    plugins: tuple[Plugin, ...]
    # The thresholds of `signals.fineweb2_files`, by language. They are for `filter`, and no part of a task's key.
    file_limits: dict[str, dict[str, float | None]] = field(compare=False)

    @classmethod
    def of(cls, settings: Signals, files: FileLookup, section: str = "signals") -> Self:
        def entries_of(key: str) -> tuple[str, ...]:
            return phrases.read_entries(f"{section}.{key}", (f for name in getattr(settings, key) for f in files(name)))

        standard = phrases.standard_ad_phrases() if "standard" in settings.ad_phrases else []
        entries = {
            phrases.BANNED: tuple(settings.banned_phrases),
            phrases.ADVERTISING: (*standard, *entries_of("ad_phrases")),
            phrases.BAD_WORD: entries_of("bad_words"),
            phrases.LOREM_IPSUM: ("lorem ipsum",),
        }
        configs = read_configs(file for name in settings.fineweb2_files for file in files(name))
        stop_words = {language: file.stop_words for language, file in (BUILT_IN | configs).items() if file.stop_words}
        limits = {language: file.limits for language, file in configs.items()}
        plugins = plugins_of(section, settings, files)
        return cls(settings.prose_only, tuple(entries.items()), stop_words, plugins, limits)


def measure(texts: pl.DataFrame, edits: pl.DataFrame, model: LanguageModel, measurer: Measurer) -> pl.DataFrame:
    """`texts` has `text` and `unedited`. `edits` has `control_characters`, and any further columns for plugins."""
    documents = texts.with_columns(*edits, unedited=restore(texts["unedited"], texts["text"]))
    ours = built_in("signals", "languages", model=model), built_in("signals", "measures", measurer=measurer)
    signals: dict[str, pl.Series] = {}
    for plugin in (*ours, *measurer.plugins):
        columns = plugin.apply(documents.with_columns(**signals)).to_dict()
        if taken := sorted(columns.keys() & signals.keys()):
            raise BuildError(f"{plugin.key}: there is already a signal '{taken[0]}'. Rename yours.")
        signals |= columns
    return pl.DataFrame(signals)


def measure_with_origins(
    texts: pl.DataFrame, edits: pl.DataFrame, origins: pl.DataFrame, model: LanguageModel, measurer: Measurer
) -> pl.DataFrame:
    return measure(texts, edits.hstack(origins), model, measurer)


@returns_columns(*LANGUAGE_COLUMNS)
def languages(documents: pl.DataFrame, model: LanguageModel) -> pl.DataFrame:
    return identify(documents["unedited"], model)


@returns_columns(*MEASURE_COLUMNS)
def measure_signals(documents: pl.DataFrame, measurer: Measurer) -> pl.DataFrame:
    """A document has up to four forms: before and after `clean.lines`, whole and as prose. Each is counted once."""
    stop_words = {"en": _GOPHER_STOP_WORDS} | measurer.stop_words
    lists = _make_lists(measurer.entries, tuple(stop_words.items()))
    seeds = documents["language"].replace_strict(
        {language: phrases.seed_of(language) for language in stop_words}, default=0, return_dtype=pl.UInt64
    )

    def counted(form: pl.Series, like: pl.DataFrame | None = None) -> pl.DataFrame:
        """Reuses the counts of `like` for the rows whose text is the same."""
        if like is None:
            counts = tally(form, lists, seeds.to_numpy(writable=True))
        elif (rows := (form != like["text"]).arg_true()).is_empty():
            return like
        else:
            fresh = tally(form.gather(rows), lists, seeds.gather(rows).to_numpy(writable=True), gopher=False)
            counts = pl.DataFrame([like[column.name].clone().scatter(rows, column) for column in fresh])
        return counts.hstack(documents).with_columns(text=form, has_stop_words=seeds > 0)

    text, unedited = documents["text"], documents["unedited"]
    prose = prose_of(unedited) if measurer.prose_only else unedited
    unedited_prose = counted(prose)
    unedited_whole = counted(unedited, unedited_prose)
    whole = counted(text, unedited_whole)
    if not measurer.prose_only:
        edited_prose = whole
    else:
        edited_prose = counted(prose_of(text), whole) if whole is not unedited_whole else unedited_prose

    before, words = unedited_whole["words"], whole["words"]
    signals = pl.DataFrame(
        [
            *whole.select(**OF_TEXT),
            *edited_prose.select(**_where_there_is_prose(OF_PROSE, words)),
            *unedited_prose.select(**_where_there_is_prose(OF_UNEDITED_PROSE, before)),
            before.alias("words_before_edits"),
            ((before - words).clip(0) / before.clip(1)).alias("removed_word_ratio"),
        ]
    ).cast({name: column.dtype for name, column in MEASURE_COLUMNS.items()})
    if not dict(measurer.entries)[phrases.BAD_WORD]:  # or the report would show a check that never ran
        signals = signals.with_columns(pl.when(False).then(pl.col("bad_words", "bad_word_density")).name.keep())
    return signals


@lru_cache(maxsize=1)
def _make_lists(entries: tuple[Any, ...], stop_words: tuple[Any, ...]) -> phrases.Lists:
    return phrases.make_lists(dict(entries), dict(stop_words))


def _where_there_is_prose(measures: dict[str, pl.Expr], all_words: pl.Series) -> dict[str, pl.Expr]:
    """Null for a page of code or tables, which has too little prose to judge."""
    words = pl.col("words")
    enough = (2 * words >= all_words) | ((words >= _MIN_PROSE_WORDS) & (10 * words >= all_words))
    return {name: pl.when(enough).then(measure) for name, measure in measures.items()}
