"""An instruction set's own `clean`, `signals`, `filter` and `screen`, which are written as those of documents are."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from corpusmill.config.base import PROFILES, Name, OptionalPlugin, Section
from corpusmill.config.filter import Filter
from corpusmill.config.language_codes import LanguageCode
from corpusmill.config.rules import DECIDING_STAGES, Limits, Rule, RuleSection
from corpusmill.config.signals import Signals
from corpusmill.config.text_rules import TextRules

Role = Literal["system", "user", "assistant", "tool"]
Plugins = dict[Name, OptionalPlugin]

# Columns that a set gains after its signals are measured.
_LATER_COLUMNS = ("set", "split", "score", "length", "harmful", "messages", "tools", "prompt", "answer")


def _none_named(plugins: Plugins, *names: str) -> Plugins:
    if taken := sorted(plugins.keys() & names):
        raise ValueError(f"'{taken[0]}' is a built-in name; give yours another")
    return plugins


class SetCleaners(Section):
    custom: Plugins = Field(default_factory=dict)
    """Cleaners, as in `clean.custom`. Each gets the text of every turn but a tool's, before redaction."""


class SetSignals(Signals):
    roles: Annotated[list[Role], Field(min_length=1)] = Field(default=["user", "assistant"])
    """The turns that make the `text` which rules and plugins judge. `[assistant]` is the answers alone."""

    @field_validator("custom")
    @classmethod
    def _new_columns(cls, plugins: Plugins) -> Plugins:
        return _none_named(plugins, *_LATER_COLUMNS)


class SetStages(Section):
    custom: Plugins = Field(default_factory=dict)
    """Plugins that drop conversations as stages with their own names, as in `screen.custom`."""

    @field_validator("custom")
    @classmethod
    def _new_stages(cls, plugins: Plugins) -> Plugins:
        return _none_named(plugins, "read", "judge", "select", *DECIDING_STAGES)


class SetFilter(RuleSection):
    """Any rule of `filter` on text or languages is a further key. Each is off until it is set here."""

    model_config = ConfigDict(extra="allow")
    stage: ClassVar[str] = "filter"

    custom: dict[Name, float | None] = Field(default_factory=dict)
    """Limits on the set's `signals.custom`, as `min_NAME` or `max_NAME`. Beside this key, write any rule of `filter`
    on text or languages, such as `min_words`. None is on by default."""
    by_language: dict[LanguageCode, Limits] = Field(default_factory=dict)
    """Limits for one language, such as `{zh: {min_words: 10}}`."""
    by_source: dict[Name, Limits] = Field(default_factory=dict)
    """Limits for one of the set's sources. They override all others."""

    @property
    def rules(self) -> dict[str, Rule]:
        on_text = {*TextRules.model_fields, "max_redactions", *self.custom}
        rules = Filter(custom=self.custom).rules
        return {key: replace(rule, profiles=PROFILES) for key, rule in rules.items() if key in on_text}

    def global_limit(self, rule: str) -> tuple[Any, str]:
        if rule in self.custom:
            return self.custom[rule], f"filter.custom.{rule}"
        return (self.model_extra or {}).get(rule), f"filter.{rule}"

    def overrides(self, scope: str) -> dict[str, Limits]:
        return {} if scope == "by_profile" else super().overrides(scope)

    @field_validator("custom")
    @classmethod
    def _bounds(cls, limits: dict[str, float | None]) -> dict[str, float | None]:
        return Filter.check_custom(limits)

    @model_validator(mode="after")
    def _keys_are_rules(self) -> Self:
        for key, limit in (limits := self.model_extra or {}).items():
            if key in self.custom:
                raise ValueError(f"{key} belongs under `custom` alone")
            limits[key] = self._checked(key, key, limit)
        return self

    def _overridable(self) -> list[str]:
        return list(self.rules)

    def _validated(self, key: str, limit: object) -> object:
        return Filter(custom=self.custom)._validated(key, limit)
