from typing import Annotated

from pydantic import Field

from corpusmill.config.base import Section


class Overlap(Section):
    """What counts as a match with an evaluation set. Lengths are in words; five Chinese characters count as three."""

    ngram: Annotated[int, Field(ge=6, le=100)] = 13
    """The length of a run that a document must share with an item."""
    min_words: Annotated[int, Field(ge=5, le=100)] = 8
    """The shortest question, alone or with its choices, that is matched whole. Shorter items are only counted."""
    max_items: Annotated[int, Field(ge=1)] = 10
    """A run that more of a set's items share is their template, and is not matched."""
