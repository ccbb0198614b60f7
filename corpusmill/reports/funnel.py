"""Counts documents, bytes and tokens by stage, source, language and rule."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from corpusmill.errors import BuildError
from corpusmill.tables.verdicts import DECIDING_STAGES, KEPT

UNITS = ("documents", "bytes", "tokens")
_KEYS = ("source", "language", "stage", "reason")


def tally(ledger: pl.DataFrame) -> pl.DataFrame:
    """The ledger's sums for each source, language, stage and reason: all that the funnel is made from."""
    return ledger.group_by(_KEYS).agg(pl.len().cast(pl.Int64).alias("documents"), pl.sum("bytes", "tokens")).sort(_KEYS)


def funnel(counts: pl.DataFrame) -> dict[str, Any]:
    """Nested maps and no lists, which DVC's metrics would drop."""
    stages, left = {}, counts
    for stage in DECIDING_STAGES:
        dropped, left = left.filter(stage=stage), left.filter(pl.col("stage").ne_missing(stage))
        stages[stage] = {"dropped": _sums(dropped), "left": _sums(left)}
    return {
        "total": _balance(counts),
        "stages": stages,
        "sources": {name: _balance(part) | {"rules": _by_rule(part)} for name, part in _groups(counts, "source")},
        "languages": {name: _balance(part) for name, part in _groups(counts, "language")},
        "rules": _by_rule(counts),
    }


def check_accounts(retention: Mapping[str, Any], records_read: Mapping[str, int]) -> None:
    """Every record that `extract` read is kept or dropped, and something is kept."""
    for source, records in records_read.items():
        balance = retention["sources"].get(source)
        found = balance["kept"]["documents"] + balance["dropped"]["documents"] if balance else 0
        if found != records:
            raise BuildError(f"Source '{source}' had {records:,} records, but {found:,} are accounted for.")
    if not retention["total"]["kept"]["documents"]:
        rules = retention["rules"]
        most, name = max(
            (sums["documents"], f"{stage}.{rule}") for stage in rules for rule, sums in rules[stage].items()
        )
        raise BuildError(
            f"No document is kept, so the dataset would be empty. {name} took most: "
            f"{most:,} of {retention['total']['read']['documents']:,}."
        )


def _groups(counts: pl.DataFrame, key: str) -> list[tuple[str, pl.DataFrame]]:
    return [(name, part) for (name,), part in counts.drop_nulls(key).partition_by(key, as_dict=True).items()]


def _sums(counts: pl.DataFrame) -> dict[str, int]:
    return {unit: int(counts[unit].sum()) for unit in UNITS}


def _balance(counts: pl.DataFrame) -> dict[str, Any]:
    read, kept = _sums(counts), _sums(counts.filter(KEPT))
    share = round(kept["documents"] / read["documents"], 6)
    return {"read": read, "kept": kept, "dropped": _sums(counts.filter(~KEPT)), "retention": share}


def _by_rule(counts: pl.DataFrame) -> dict[str, dict[str, dict[str, int]]]:
    return {
        stage: {reason: _sums(rows) for reason, rows in _groups(part, "reason")}
        for stage, part in _groups(counts, "stage")
    }
