"""The marker that makes a key of `filter` or `screen` a rule, and what those two sections share.

    max_braces: Annotated[Share | None, Rule("most", "brace_share", profiles=("web",))] = 0.01

The key's value is the limit, null turns the rule off, and the key's name is the reason of a document that fails it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from pydantic import ValidationError, model_validator

from corpusmill.config.base import PROFILES, Profile, Section
from corpusmill.core.errors import suggest
from corpusmill.plugins import BUILT_IN

Limits = dict[str, Any]  # by rule

DECIDING_STAGES = ("extract", *BUILT_IN["stages"])  # in order
PROSE: tuple[Profile, ...] = ("web", "prose")
SCOPES = ("by_profile", "by_language", "by_source")  # a later one wins


@dataclass(frozen=True)
class Rule:
    """`test` says what the key holds: the `least` or `most` that passes, or a list that the value must be `one_of`.

    A null in the column passes a bound, and counts as the value `unknown` for a list.
    """

    test: Literal["least", "most", "one_of"]
    # A column of the catalog, or of the tables of `clean`, `measure`, `score` and `screen`.
    # `licence` falls back on the source's.
    column: str
    # The profiles that it applies to, unless `by_profile` or `by_source` sets it.
    profiles: tuple[Profile, ...] = PROFILES
    # A bound may be a `percentile` from 0 to 100, or the `share` of documents that pass it (the top ones for `least`).
    # A list may name the `bucket` of percentiles that a value falls in. All three are taken before any rule, over the
    # documents of one language that have a value and are judged by the same key.
    unit: Literal["value", "percentile", "share", "bucket"] = "value"
    # What to set if the rule is on and no document has a value. The build stops with this advice.
    needs: str | None = None
    # Reports hide the text of a document that fails it.
    harmful: bool = False
    # For a list: it names the values that fail, and not those that pass.
    excludes: bool = False
    # For a list: a null passes, since it only means that no model covers the document.
    passes_null: bool = False


def declared_rules(section: type[Section]) -> dict[str, Rule]:
    """The rule of each key that has one, in the order of their declaration."""
    fields = section.model_fields.items()
    return {name: marker for name, field in fields for marker in field.metadata if isinstance(marker, Rule)}


class RuleSection(Section):
    """A section of rules. It has a key for each of SCOPES, which overrides their limits for some documents."""

    stage: ClassVar[str]  # that applies them, and the section's key

    @property
    def rules(self) -> dict[str, Rule]:
        """Every rule, on or off, in the order in which they are tried."""
        return declared_rules(type(self))

    def global_limit(self, rule: str) -> tuple[Any, str]:
        """A rule's limit before any override, and the dotted key that holds it."""
        return getattr(self, rule), f"{self.stage}.{rule}"

    def overrides(self, scope: str) -> dict[str, Limits]:
        return dict(getattr(self, scope))

    def covers(self, rule: str, language: str) -> bool:
        """False if no document of that language can have a value for the rule."""
        return True

    def unknown_sources(self, sources: Collection[str]) -> Iterator[str]:
        for name, limits in self.overrides("by_source").items():
            if limits and name not in sources:
                yield f"{self.stage}.by_source.{name}: there is no such source. {suggest(name, sources)}"

    @model_validator(mode="after")
    def _overrides_are_rules(self) -> Self:
        for scope in SCOPES:
            for name, limits in self.overrides(scope).items():
                for key, limit in limits.items():
                    limits[key] = self._checked(f"{scope}.{name}.{key}", key, limit)
        return self

    def _checked(self, place: str, key: str, limit: object) -> object:
        if key not in (known := self._overridable()):
            raise ValueError(f"{place} is not a rule. {suggest(key, known)}")
        try:
            return self._validated(key, limit)
        except ValidationError as error:
            fault = error.errors()[0]["msg"].removeprefix("Value error, ").removeprefix("Input ")
            raise ValueError(f"{place} is {limit!r}: {fault}") from None

    def _overridable(self) -> list[str]:
        return list(declared_rules(type(self)))

    def _validated(self, key: str, limit: object) -> object:
        return getattr(self.model_validate({key: limit}), key)
