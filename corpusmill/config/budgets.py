from typing import Annotated

from pydantic import Field

from corpusmill.config.base import Name, Section, Share
from corpusmill.config.language_codes import LanguageCode


class Budgets(Section):
    """Limits that `corpusmill diff --check` enforces. Those of the second build count."""

    min_retention: Share | None = None
    """The least share of its records that any source must keep."""
    min_source_retention: dict[Name, Share | None] = Field(default_factory=dict)
    """The same for a named source, in place of `min_retention`. Null exempts it."""
    min_language_retention: dict[LanguageCode, Share | None] = Field(default_factory=dict)
    """The least share of its documents that a named language must keep."""
    max_token_change: Annotated[float, Field(ge=0, le=1)] | None = None
    """The largest change, up or down, of the kept tokens and of the training tokens, as a share."""
    no_contamination: bool = True
    """Fail if the kept text holds an item of an evaluation set."""
