"""Checks a table against its contract with pandera, and redacts its strings. A stage stores no table any other way."""

from dataclasses import replace
from itertools import starmap
from typing import Any

import polars as pl

from corpusmill.config.redact import Redact
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.contract import Column, Conditions, Table


def checked(table: Table, frame: pl.DataFrame, where: str, documents: int | None = None) -> pl.DataFrame:
    """`frame` redacted, with its columns in their declared order. An error names the column and the first rows.

    If `documents` is given, every `row` must be below it.
    """
    frame, columns = table.widened(frame), dict(table.columns)
    if documents is not None and "row" in columns:
        columns["row"] = replace(columns["row"], most=documents - 1)
    if table.more_columns:
        columns |= {name: table.more_columns for name in sorted(frame.columns) if name not in columns}
    conditions = {name: column.conditions(name) for name, column in columns.items()}
    # Loading pandera takes as long as a small stage's work, so it is asked only once the table is in doubt.
    if not _plainly_holds(frame, columns, [table.invariants, *conditions.values()]) and (
        faults := "\n  ".join(_faults(frame, columns, conditions, table.invariants))
    ):
        raise BuildError(f"{where}: table '{table.name}' breaks its contract:\n  {faults}")
    return pl.DataFrame([_redacted(frame[name], column, table.redaction) for name, column in columns.items()])


def _plainly_holds(frame: pl.DataFrame, columns: dict[str, Column], conditions: list[Conditions]) -> bool:
    """The whole contract as one query."""
    if dict(frame.schema) != {name: column.dtype for name, column in columns.items()}:
        return False
    holds = [holds for group in conditions for holds in group.values()]
    for name, column in columns.items():
        holds += [] if column.nullable else [pl.col(name).is_not_null()]
        holds += [pl.col(name).is_not_nan()] if frame[name].dtype.is_float() and not column.nullable else []
        holds += [pl.col(name).is_unique()] if column.unique else []
    return bool(frame.select(pl.all_horizontal(True, *(each.all() for each in holds))).item())


def _redacted(values: pl.Series, column: Column, settings: Redact) -> pl.Series:
    if column.holds not in ("field", "json") or column.one_of or not _has_strings(values.dtype) or not values.count():
        return values
    from corpusmill.prepare.privacy.fields import redact_fields, redact_json, redact_nested

    if values.dtype == pl.String:
        return (redact_json if column.holds == "json" else redact_fields)(values, settings)
    return pl.Series(values.name, redact_nested(values.to_list(), settings), values.dtype, strict=False)


def _has_strings(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_has_strings(part.dtype) for part in dtype.fields)
    return _has_strings(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype in (pl.String, pl.Categorical)


def _faults(
    frame: pl.DataFrame, columns: dict[str, Column], of_columns: dict[str, Conditions], of_rows: Conditions
) -> list[str]:
    import pandera.polars as pandera
    from pandera.errors import SchemaErrors

    def check(name: str, holds: pl.Expr) -> pandera.Check:
        return pandera.Check(lambda data: data.lazyframe.select(holds), name=name)

    def declared(name: str, column: Column) -> pandera.Column:
        checks = list(starmap(check, of_columns.get(name, {}).items()))
        return pandera.Column(column.dtype, checks, nullable=column.nullable, unique=column.unique)

    by_name = {name: declared(name, column) for name, column in columns.items()}
    try:
        pandera.DataFrameSchema(by_name, list(starmap(check, of_rows.items())), strict=True).validate(frame, lazy=True)
    except SchemaErrors as errors:
        cases = errors.failure_cases.head(5).iter_rows(named=True)
        return [f"column {c['column']}, row {c['index']}: {c['failure_case']!s:.80} fails {c['check']}" for c in cases]
    return []
