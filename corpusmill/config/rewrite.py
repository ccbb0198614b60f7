from typing import Annotated, Literal

from pydantic import Field

from corpusmill.config.base import Count, Profile, Section


class Rewrite(Section):
    """Edits that depend on the whole corpus."""

    repeated: Literal["line", "paragraph"] | None = None
    """Remove the lines, or the paragraphs between blank lines, that repeat across documents. Null removes none."""
    max_documents: Annotated[int, Field(ge=1)] = 1
    """How many documents keep a repeated line or paragraph: the first ones, by the rule that ranks duplicates."""
    min_bytes: Count = 30
    """Shorter lines and paragraphs, such as most headings, stay. A document of which less is left is dropped."""
    profiles: tuple[Profile, ...] = ("web", "prose")
    """The kinds of source to edit. Code and worked problems repeat lines that they cannot do without."""
