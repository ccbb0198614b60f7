"""Which documents were dropped, and why. Each deciding stage adds its verdicts to the earlier ones."""

from collections.abc import Iterable

import polars as pl

from corpusmill.config.rules import DECIDING_STAGES
from corpusmill.core.tables.cleaned import EDITS, REDACTIONS
from corpusmill.core.tables.contract import NAME, OPTIONAL_NAME, ROW, TEXT, Column, Table
from corpusmill.core.tables.records import CATALOG
from corpusmill.core.tables.scores import SCORES
from corpusmill.core.tables.signals import SIGNALS

VERDICTS = Table(
    "verdicts",
    {
        "stage": OPTIONAL_NAME,  # null while the document is kept
        "reason": OPTIONAL_NAME,
        "value": Column(pl.Float64, nullable=True),  # what was measured: a signal, a similarity, a count of matches
        "limit": Column(pl.Float64, nullable=True),
        "duplicate_of": OPTIONAL_NAME,  # the id of the document that stays
    },
    invariants={"a drop has a reason": pl.col("stage").is_null() == pl.col("reason").is_null()},
)

KEPT = pl.col("stage").is_null()


def deciding_stages(found: Iterable[str]) -> list[str]:
    """The built-in stages and any plugins among `found`, in the order in which they run."""
    place = DECIDING_STAGES.index("screen") + 1
    plugins = sorted(set(found).difference(DECIDING_STAGES))
    return [*DECIDING_STAGES[:place], *plugins, *DECIDING_STAGES[place:]]


def add_verdicts(earlier: pl.DataFrame, stage: str, drops: pl.DataFrame) -> pl.DataFrame:
    """Record `drops`, which has `row`, `reason` and any other verdict columns. A document keeps its first verdict.

    `earlier` starts at row 0 unless it has a `row` column.
    """
    later = pl.concat([VERDICTS.empty(), drops.with_columns(stage=pl.lit(stage))], how="diagonal_relaxed")
    later = later.unique("row", keep="first", maintain_order=True).cast({"row": ROW.dtype})
    earlier = earlier if "row" in earlier else earlier.with_row_index("row")
    both = earlier.join(later, on="row", how="left", suffix="_later", maintain_order="left")
    return both.select(pl.when(KEPT).then(f"{name}_later").otherwise(name).alias(name) for name in VERDICTS.columns)


# Each with the stage that makes it.
FILTER_INPUTS = (("clean", CATALOG), ("clean", EDITS), ("clean", REDACTIONS), ("measure", SIGNALS), ("score", SCORES))

# By row, then in the order of the rules. A rule on a list of values has no value or limit.
FAILURES = Table(
    "failures",
    {
        "row": ROW,
        "rule": NAME,
        "value": Column(pl.Float64, nullable=True),
        "limit": Column(pl.Float64, nullable=True),
    },
    per_document=False,
)


LEDGER = Table(
    "ledger",
    {
        "id": NAME,
        "source": NAME,
        "language": NAME,
        "bytes": Column(pl.Int64, least=0),  # as trained on: cleaned, and rewritten if it was
        "tokens": Column(pl.Int64, least=0),
        "text_hash": Column(pl.UInt64),
        **VERDICTS.columns,
        "harmful": Column(pl.Boolean),  # fails a rule about harm, whichever rule dropped it
    },
    invariants={"a kept document has tokens": pl.col("stage").is_not_null() | (pl.col("tokens") > 0)},
)

# The documents that the report shows, redacted and cut to length.
EXCERPTS = Table(
    "excerpts",
    {
        "row": ROW,
        "url": Column(pl.String, nullable=True),
        "text": TEXT,
        "masked": Column(pl.Boolean),  # it has placeholders where the dataset has real values
        "matches": TEXT,  # the benchmark items that it holds, as JSON
    },
    per_document=False,
)
