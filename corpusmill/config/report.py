from typing import Annotated

from pydantic import Field

from corpusmill.config.base import Count, Section


class Report(Section):
    """The HTML report. With both counts at 0, it holds no document's text."""

    kept_documents: Annotated[int, Field(ge=0, le=2000)] = 100
    """Kept documents to read, chosen at random."""
    dropped_documents: Annotated[int, Field(ge=0, le=200)] = 5
    """Dropped documents to read for each reason, chosen at random."""
    characters: Annotated[int, Field(ge=100, le=100_000)] = 4000
    """The most that is shown of one document. A longer one shows its start and its end."""
    seed: Count = 0
    """Another seed chooses other documents."""
