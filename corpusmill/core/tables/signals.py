"""Each document's languages, and the number that each rule is applied to."""

from typing import get_args

import polars as pl

from corpusmill.config.base import Count
from corpusmill.config.rules import declared_rules
from corpusmill.config.text_rules import TextRules
from corpusmill.core.tables.contract import NAME, OPTIONAL_NAME, Column, Table

_SHARE = Column(pl.Float32, least=0, most=1)

LANGUAGE_COLUMNS = {
    "language": NAME,  # ISO 639-1 where there is such a code; `zh` for all Chinese; `und` if unknown
    "language_score": _SHARE,
    "language_share": _SHARE,
    "second_language": OPTIONAL_NAME,
    "second_language_share": _SHARE,
    "third_language": OPTIONAL_NAME,
    "third_language_share": _SHARE,
}

# Null where a measure does not apply, such as a prose measure on a page of code. Null passes every rule.
MEASURE_COLUMNS = {
    rule.column: Column(
        pl.Int64 if Count in get_args(TextRules.model_fields[key].annotation) else pl.Float32, nullable=True, least=0
    )
    for key, rule in declared_rules(TextRules).items()
    if rule.column not in (*LANGUAGE_COLUMNS, "listed_share")  # which `filter` adds up from the shares
}

SIGNALS = Table("signals", LANGUAGE_COLUMNS | MEASURE_COLUMNS, more_columns=Column(pl.Float64, nullable=True))
