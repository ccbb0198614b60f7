"""What each kind of synthesis returns, and the file that the kept ones become."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from corpusmill.config.llms import Llm
from corpusmill.core import fingerprint
from corpusmill.core.tables.synthesis import GENERATED
from corpusmill.instruct.checks import is_broken, is_refusal, word_count
from corpusmill.instruct.turns import as_json
from corpusmill.llm.asking import Unusable, text_of
from corpusmill.llm.families import family_of
from corpusmill.llm.replies import Reply

_HAN = re.compile("[\\u4e00-\\u9fff]")


class Outcome(NamedTuple):
    seed: str
    text: str = ""
    reason: str | None = None
    value: float | None = None
    record: dict[str, Any] | None = None
    document: str | None = None  # the id of the one that it was made from


def sound_text(reply: Reply) -> str:
    """Raises `Unusable` for what would fail the checks on an answer."""
    text = text_of(reply)
    if is_refusal(text) or is_broken(text):
        raise Unusable("refusal" if is_refusal(text) else "broken_format")
    return text


def is_chinese(text: str, share: float) -> bool:
    """Whether more than this share of its words are Chinese."""
    return not text.isascii() and _HAN.subn("", text)[1] / 2 > share * word_count(text)


def draw(*keys: object) -> str:
    """A pseudo-random sort key that does not change when other seeds are added or removed."""
    return fingerprint.of_value(keys)


def tabulate(outcomes: Sequence[Outcome], llm: Llm) -> pl.DataFrame:
    """Build the GENERATED table. Each record is marked with its model."""
    mark = {"model": llm.model, "model_family": family_of(llm)}
    rows = [(one.seed[:200], *one[1:4], one.record and as_json(one.record | mark), one.document) for one in outcomes]
    return pl.DataFrame(rows, GENERATED.schema, orient="row")


def count_reasons(reasons: Counter[str | None]) -> dict[str, Any]:
    """An outcome that is kept has the reason None."""
    return {"kept": reasons[None], "dropped": {reason: reasons[reason] for reason in sorted(filter(None, reasons))}}
