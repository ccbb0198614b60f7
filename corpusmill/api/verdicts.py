"""The steps that drop documents. Each returns every row, with `kept`, `stage` and `reason`. A first verdict stands."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from corpusmill.api.frames import (
    Documents,
    batches,
    checked_frame,
    has_results,
    optional_column,
    profiles_of,
    verdicts_of,
    with_counts,
    with_verdicts,
)
from corpusmill.api.settings import files_of, resolve
from corpusmill.api.texts import custom_signals, scores_of, signals_of
from corpusmill.config.base import Profile
from corpusmill.config.model import Config
from corpusmill.config.screen import Screen
from corpusmill.config.sources import Source
from corpusmill.contamination import decisions
from corpusmill.contamination.items import benchmarks_of
from corpusmill.contamination.scan import StoredIndex, hits_from, scan, store_index
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.executor import Executor
from corpusmill.core.shards import Shards
from corpusmill.core.tables.cleaned import EDITS, TEXTS
from corpusmill.core.tables.contamination import CUTS, HITS
from corpusmill.core.tables.contract import ROW, TEXT, Table
from corpusmill.core.tables.duplicates import CONTENT_HASHES, HASHES, SIGNATURES
from corpusmill.core.tables.records import CATALOG
from corpusmill.core.tables.scores import SCORES
from corpusmill.core.tables.signals import SIGNALS
from corpusmill.core.tables.verdicts import KEPT, VERDICTS, add_verdicts
from corpusmill.dedup.candidates import Corpus, Shingling
from corpusmill.dedup.content import content_hashes
from corpusmill.dedup.duplicates import find_duplicates, judge_duplicates
from corpusmill.dedup.minhash import sign
from corpusmill.dedup.ranking import Ranking
from corpusmill.dedup.rewriting.edits import remove_spans
from corpusmill.dedup.rewriting.planning import plan_edits
from corpusmill.dedup.rewriting.recheck import recheck
from corpusmill.dedup.urls import hash_urls
from corpusmill.scoring.rules.decide import decide
from corpusmill.scoring.rules.policy import Policy
from corpusmill.scoring.signals.shard import Measurer

EvalSets = str | os.PathLike[str] | Mapping[str, str | os.PathLike[str] | Mapping[str, Any]]

_EDITED = Table("edited", {"row": ROW, "text": TEXT, **CONTENT_HASHES.columns}, per_document=False)


def filter(
    documents: Documents, config: Config | str | None = None, *, profile: Profile | None = None, **keys: Any
) -> pl.DataFrame:
    """Judge each document by the rules. `config` may be a preset's name, and `keys` are those of the section `filter`.

    It uses the columns of `measure` and `score` if the frame has them, and otherwise computes them without adding them.
    """
    frame, config = checked_frame(documents), resolve(config, "filter", keys)
    earlier = verdicts_of(frame)
    if config.screen != Screen():
        raise BuildError("The config sets `screen`, whose models and plugins run only in a workspace.")

    # The rules look up a profile by source, so each pair of source and profile becomes a source of its own.
    named = {name: limits for name, limits in config.filter.by_source.items() if limits}
    groups, sources, names = _sources(frame, profiles_of(frame, profile), list(named), "filter.by_source")
    by_source = {group: named[name] for group, name in names.items() if name in named}
    file_limits = Measurer.of(config.signals, files_of(config, "signals")).file_limits
    policy = Policy(config.filter.model_copy(update={"by_source": by_source}), sources, file_limits)

    signal_names = [*SIGNALS.columns, *custom_signals(config)]
    signals = frame.select(signal_names) if has_results(frame, signal_names) else signals_of(frame, config)
    is_scored = has_results(frame, SCORES.columns)
    scores = frame.select(list(SCORES.columns)) if is_scored else scores_of(frame, signals["language"], config)
    columns = signals.with_columns(
        *scores,
        groups,
        optional_column(frame, "licence", pl.String),
        optional_column(frame, "metadata", pl.String),
        optional_column(frame, "redactions", pl.UInt32),
        optional_column(frame, "omitted", pl.Int32),
        bytes=frame["text"].str.len_bytes(),
        error=earlier.select(pl.when(stage="extract").then("reason")).to_series(),
    )
    if "max_redactions" in policy.rules_in_use() and columns["redactions"].has_nulls():
        raise BuildError("filter.max_redactions is set, but nothing was counted. Call `clean` or `redact` first.")
    drops = decide(columns, policy).verdicts.with_row_index("row").filter(stage="filter")
    return with_verdicts(frame, add_verdicts(earlier, "filter", drops))


def decontaminate(
    documents: Documents, evals: EvalSets | None = None, config: Config | None = None, **keys: Any
) -> pl.DataFrame:
    """Drop the documents that hold a benchmark item, and cut shared passages out of `text`, counted in `cut_passages`.

    `evals` is the path of an evaluation set, or a dict from names to paths or to the keys of an entry of `evals`.
    `keys` are those of the section `decontaminate`.
    """
    if isinstance(evals, Config):
        evals, config = None, evals
    sets = evals if isinstance(evals, Mapping) else {"eval": evals} if evals else {}
    entries = {name: entry if isinstance(entry, Mapping) else {"path": entry} for name, entry in sets.items()}
    frame, config = checked_frame(documents), resolve(resolve(config, "evals", entries), "decontaminate", keys)
    verdicts = verdicts_of(frame)
    if not config.evals:
        raise BuildError("`decontaminate` needs an evaluation set. Pass its path as `evals`.")
    if config.decontaminate.action is None:
        raise BuildError("decontaminate.action is null, which only writes a report. Here, use 'drop' or 'cut'.")

    with Executor.temporary() as executor:
        benchmarks = benchmarks_of(config.evals, files_of(config, "evals"))
        index = store_index(executor, benchmarks, config.overlap, config.redact)
        hits, first = HITS.empty(), 0
        for batch in batches(frame.select("text")):
            hits = hits.vstack(hits_from(first, scan(batch, index)))
            first += batch.height
        sizes = verdicts.select("stage", bytes=frame["text"].str.len_bytes().cast(pl.Int64)).with_row_index("row")
        hits = hits.join(sizes.filter(KEPT).drop("stage"), on="row")
        drops, cuts = decisions.decide(hits, config.decontaminate)
        plan = cuts.with_columns(reason=pl.lit("benchmark"), has_copies=False)
        edited, removed = remove_spans(frame, 0, plan, 0, index)

    emptied = edited.filter(text="").select("row", reason=pl.lit("nothing_left"))
    verdicts = add_verdicts(add_verdicts(verdicts, "decontaminate", drops), "rewrite", emptied)
    passages = removed.group_by("row").len()
    counts = pl.zeros(frame.height, pl.UInt32, eager=True).scatter(passages["row"], passages["len"])
    frame = frame.with_columns(frame["text"].clone().scatter(edited["row"], edited["text"]))
    return with_counts(with_verdicts(frame, verdicts), counts.to_frame("cut_passages"))


def deduplicate(
    documents: Documents, config: Config | str | None = None, *, prefer: Sequence[str] = (), **keys: Any
) -> pl.DataFrame:
    """Drop URL, exact and near duplicates. `duplicate_of` is the `id` of the copy that stays, or else its row number.

    `prefer` lists the values of `source` whose copies should stay, the best first. `config` may be a preset's name, and
    `keys` are those of the section `dedup`. If `rewrite.repeated` is set, repeated lines are also cut out of `text`.
    """
    frame, config = checked_frame(documents), resolve(config, "dedup", keys)
    earlier = verdicts_of(frame)
    prefer = [prefer] if isinstance(prefer, str) else list(prefer)
    told_apart = list(prefer)
    if config.dedup.scope == "source":
        told_apart += optional_column(frame, "source", pl.String).drop_nulls().unique().sort().to_list()
    profiles = profiles_of(frame, None if config.rewrite.repeated else "web")
    groups, sources, names = _sources(frame, profiles, told_apart, "prefer")
    for group, name in names.items():
        if name in prefer:
            sources[group] = sources[group].model_copy(update={"priority": len(prefer) - prefer.index(name)})
    ranking = Ranking.of(sources)

    # A user's ids may be of any type, and repeat. Their ranks are unique, and break ties in the same order.
    ids = frame["id"] if "id" in frame else pl.int_range(frame.height, eager=True)
    ranks = ids.arg_sort(nulls_last=True).arg_sort().cast(pl.String).str.zfill(10).alias("id")
    catalog = CATALOG.empty().clear(frame.height)
    catalog = catalog.with_columns(
        ranks,
        groups,
        optional_column(frame, "date", CATALOG.schema["date"]),
        optional_column(frame, "snapshot", pl.Boolean).fill_null(False),
    )
    with Executor.temporary() as executor:
        verdicts, edited = _deduplicate(executor, frame, catalog, earlier, sources, ranking, config)

    drops = verdicts.with_row_index("row").with_columns(
        pl.col("duplicate_of").replace_strict(ranks, ids.cast(pl.String), default=None)
    )
    for stage in ("dedup", "rewrite"):
        earlier = add_verdicts(earlier, stage, drops.filter(stage=stage))
    return with_verdicts(frame.with_columns(frame["text"].clone().scatter(edited["row"], edited["text"])), earlier)


def _deduplicate(
    executor: Executor,
    frame: pl.DataFrame,
    origins: pl.DataFrame,
    verdicts_so_far: pl.DataFrame,
    sources: dict[str, Source],
    ranking: Ranking,
    config: Config,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The stages `sign`, `dedup` and `rewrite`. Returns the VERDICTS, and the `row` and `text` of edited documents."""
    parts = list(batches(frame.select("text")))
    contents, signatures = executor.map(sign, parts, into=[CONTENT_HASHES, SIGNATURES], settings=config.minhash)
    urls = optional_column(frame, "url_hash", pl.UInt64).to_frame()
    if "url_hash" not in frame:
        urls = hash_urls(optional_column(frame, "url", pl.String).to_frame())
    hashes = executor.write(HASHES, urls.hstack(contents.read()))
    catalog = executor.write(CATALOG, origins)
    earlier = executor.write(VERDICTS, verdicts_so_far.with_columns(duplicate_of=pl.lit(None, pl.String)))

    corpus = Corpus(catalog, hashes, signatures, config.minhash)
    needs_texts = config.dedup.check == "exact" or config.rewrite.repeated
    texts = Shards(TEXTS.name, [executor.store.put_table(part) for part in parts if needs_texts])
    if config.dedup.check == "exact":
        sizes = executor.store.put_table(frame.select(bytes=pl.col("text").str.len_bytes().cast(pl.Int64)))
        corpus = replace(corpus, shingling=Shingling(texts, Shards(EDITS.name, [sizes])))
    # A copy that lost no passage to `decontaminate` is preferred. Only their `row` is needed here.
    was_cut = optional_column(frame, "cut_passages", pl.UInt32).fill_null(0) > 0
    cuts = executor.write(CUTS, was_cut.arg_true().to_frame("row").with_columns(start=0, end=1))
    duplicates = find_duplicates(executor, corpus, earlier, ranking, config.dedup, cuts)
    verdicts, clusters, _ = judge_duplicates(executor, duplicates, earlier, catalog, ranking)
    if not config.rewrite.repeated:
        return verdicts.read(), _EDITED.empty()

    catalog, no_cuts = catalog.only("id", "source", "date"), executor.empty(CUTS)
    planned = plan_edits(executor, texts, catalog, verdicts, clusters, no_cuts, ranking, config.rewrite, sources)
    firsts = [first for _, first in texts.spans()]
    [edited] = executor.map(_remove_repeats, texts, firsts, planned, into=[_EDITED], min_bytes=config.rewrite.min_bytes)
    documents = [catalog, hashes.only("content_hash")]
    verdicts, _ = recheck(executor, verdicts, clusters, documents, edited, ranking, config.dedup)
    return verdicts.read(), edited.read()


def _remove_repeats(texts: pl.DataFrame, first: int, plan: pl.DataFrame, min_bytes: int) -> pl.DataFrame:
    edited, _ = remove_spans(texts, first, plan, min_bytes, StoredIndex((), (), ()))
    return edited.with_columns(content_hashes(edited["text"]))


def _sources(
    frame: pl.DataFrame, profiles: pl.Series, named: list[str], key: str
) -> tuple[pl.Series, dict[str, Source], dict[str, str | None]]:
    """Group the rows by profile and by those values of `source` that are `named`, each group as one `Source`.

    Returns each row's group, and each group's `Source` and value of `source`.
    """
    column = optional_column(frame, "source", pl.String)
    present = set(column.drop_nulls().unique()) if named else set()
    for name in named:
        if name not in present:
            raise BuildError(f"{key}: no row has the `source` '{name}'. {suggest(name, present)}")
    is_named = pl.col("source").is_in(pl.Series(named, dtype=pl.String).implode())
    pairs = pl.DataFrame([column, profiles]).with_columns(source=pl.when(is_named).then("source"))
    groups = pairs.unique(maintain_order=True).with_columns(group=pl.format("group{}", pl.int_range(pl.len())))
    of_rows = pairs.join(groups, on=["source", "profile"], how="left", nulls_equal=True, maintain_order="left")
    sources = {group: Source(path="", profile=profile) for _, profile, group in groups.rows()}
    return of_rows["group"].alias("source"), sources, dict(groups.select("group", "source").rows())
