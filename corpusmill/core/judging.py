"""Runs a stage that drops documents, ours or a user's. It sees those that are still kept, and drops under its name."""

import re
from collections.abc import Sequence

import polars as pl

from corpusmill.core.blocks import AlignedBlock
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor
from corpusmill.core.shards import Shards
from corpusmill.core.tables.verdicts import KEPT, VERDICTS, add_verdicts
from corpusmill.plugins import Plugin, as_number

# A reason is a key in committed reports, so it must not be a piece of the document.
_REASON = re.compile(r"[a-z][a-z0-9_]{0,39}")


def judge(documents: pl.DataFrame, plugin: Plugin) -> tuple[pl.DataFrame, ...]:
    """The new VERDICTS, then any further tables of a built-in stage. `documents` has `row` and the verdicts so far."""
    kept = documents.filter(KEPT).drop(list(VERDICTS.columns))
    tables: list[pl.DataFrame] = []
    if plugin.has_mark("returns_drops"):
        with plugin.reporting():
            drops = plugin.function(inputs=1)(kept)
            if not plugin.is_built_in:
                drops = _checked(drops, kept)
            elif isinstance(drops, tuple):
                drops, *tables = drops
    else:
        reasons = plugin.apply(kept.drop("row"), "reason", _as_reason, pl.String)
        drops = kept.select("row", reasons["reason"]).drop_nulls()
    return add_verdicts(documents.select("row", *VERDICTS.columns), plugin.name, drops), *tables


def judge_texts(
    executor: Executor, plugins: Sequence[Plugin], verdicts: Shards, texts: Shards, *columns: Shards
) -> Shards:
    """The verdicts after stages that read text. `columns` are the per-document tables that they see beside it."""
    firsts = [first for _, first in texts.spans()]
    for plugin in plugins:
        blocks = zip(*(table.cut(firsts) for table in (verdicts, *columns, texts)), strict=True)
        [verdicts] = executor.map(_judge, [AlignedBlock(0, block) for block in blocks], into=[VERDICTS], plugin=plugin)
    return verdicts


def _judge(block: AlignedBlock, plugin: Plugin) -> tuple[pl.DataFrame, ...]:
    return judge(block.read(), plugin)


def _checked(drops: object, kept: pl.DataFrame) -> pl.DataFrame:
    if not isinstance(drops, pl.DataFrame) or set(drops.columns) - {"value", "limit"} != {"row", "reason"}:
        raise BuildError("should return a frame with the columns `row` and `reason`, and at most `value` and `limit`.")
    if unknown := set(drops["row"]).difference(kept["row"]):
        raise BuildError(f"returned the row {unknown.pop()!r:.40}, which is not in its batch.")
    numbers = (pl.Series(own.name, list(map(as_number, own)), pl.Float64) for own in drops.drop("row", "reason"))
    reasons = pl.Series("reason", list(map(_as_reason, drops["reason"])), pl.String)
    return drops.with_columns(reasons, *numbers).drop_nulls("reason")


def _as_reason(value: object) -> str | None:
    if value is None or (isinstance(value, str) and _REASON.fullmatch(value)):
        return value
    raise ValueError(f"a stage must return None to keep a document, or a reason such as 'off_topic', not {value!r:.40}")
