"""A table's name, columns and invariants. `pipeline/validation.py` checks a stage's tables against them.

A table is per document unless it says otherwise: it has one row for every record read, kept or not, in corpus order.
Such tables join by position, and other tables point into them with a `row` column.

Tables are pushed to remotes, so a stage redacts every string column, unless its `holds` says why that is not needed.
"""

from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl

from corpusmill.config.redact import Redact

Conditions = dict[str, pl.Expr]  # by name; each holds for every row, or is null


@dataclass(frozen=True)
class Column:
    dtype: Any
    nullable: bool = False
    least: float | None = None
    most: float | None = None
    unique: bool = False
    one_of: tuple[str, ...] | None = None
    # A `field` is redacted when stored, and so is `json`. The others are stored as they are: a `name` comes from us
    # or the config, `redacted` text has been redacted already, and `raw` data stays on this machine.
    holds: Literal["field", "json", "name", "redacted", "raw"] = "field"

    def conditions(self, name: str) -> Conditions:
        found = {} if self.one_of is None else {f"one of {self.one_of}": pl.col(name).is_in(self.one_of)}
        found |= {} if self.least is None else {f"at least {self.least}": pl.col(name) >= self.least}
        return found | ({} if self.most is None else {f"at most {self.most}": pl.col(name) <= self.most})


ROW = Column(pl.Int64)  # a position in the per-document tables
NAME = Column(pl.String, holds="name")
OPTIONAL_NAME = replace(NAME, nullable=True)
TEXT = Column(pl.String, holds="redacted")


def row_from(first: int, column: str = "row") -> pl.Expr:
    """The `row` of a position within a shard or block that starts at `first`."""
    return (pl.col(column).cast(ROW.dtype) + first).alias("row")


def raw(columns: dict[str, Column]) -> dict[str, Column]:
    """For a table that is never pushed."""
    return {name: replace(column, holds="raw") for name, column in columns.items()}


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Column]
    per_document: bool = True
    more_columns: Column | None = None  # the contract of columns that depend on the config, such as a user's signals
    invariants: Conditions = field(default_factory=dict)
    redaction: Redact = field(default_factory=Redact)

    def under(self, redaction: Redact) -> Self:
        """This table, redacted by the user's settings. Pass them to the task too, so that they are in its cache key."""
        return replace(self, redaction=redaction)

    @property
    def is_raw(self) -> bool:
        return any(column.holds == "raw" for column in self.columns.values())

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: column.dtype for name, column in self.columns.items()})

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.schema)

    def widened(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Accepts unsigned rows, as Polars numbers them and as 0.2.0 stored them."""
        rows = (name for name, column in self.columns.items() if column == ROW)
        unsigned = [name for name in rows if name in frame and frame[name].dtype in (pl.UInt32, pl.UInt64)]
        return frame.cast(dict.fromkeys(unsigned, ROW.dtype)) if unsigned else frame

    def ordered(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The declared columns in their order, then any others by name."""
        return self.widened(frame).select(*self.columns, *sorted(set(frame.columns) - set(self.columns)))


def all_tables() -> dict[str, Table]:
    modules = (import_module(f"{__package__}.{path.stem}") for path in sorted(Path(__file__).parent.glob("[!_]*.py")))
    return {value.name: value for module in modules for value in vars(module).values() if isinstance(value, Table)}
