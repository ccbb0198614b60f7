"""The section `filter`: thresholds on stored signals and scores."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, field_validator

from corpusmill.config.base import Count, Name, Profile, Section, Share
from corpusmill.config.language_codes import LanguageCode
from corpusmill.config.licences import spdx_id
from corpusmill.config.pages import Format, Topic
from corpusmill.config.rules import PROSE, Limits, Rule, RuleSection, declared_rules
from corpusmill.config.signals import Signals
from corpusmill.config.text_rules import TextRules
from corpusmill.core.errors import suggest

_CLASSIFIER = "The built-in model knows English and Chinese; for other languages, set `classifier`."
_WEB: tuple[Profile, ...] = ("web",)
_LANGUAGE_MODEL = "set `perplexity.text` or `perplexity.models`"

Positive = Annotated[float, Field(gt=0)]
Percentile = Annotated[float, Field(ge=0, le=100)]
Topics = Annotated[list[Topic], Field(min_length=1)]
Formats = Annotated[list[Format], Field(min_length=1)]
Flag = Annotated[int, Field(ge=0, le=1)]
Licence = Annotated[str, AfterValidator(lambda written: spdx_id(written) or "unknown")]


class ScoreRules(Section):
    """The keys of `filter` for model scores, personal data, harm and licences."""

    blocked_domain: Annotated[Flag | None, Rule("most", "blocked_domain", harmful=True)] = 0
    """0 drops a document whose host is in `harm.block_lists`, or lies under an entry there."""
    blocked_url: Annotated[Flag | None, Rule("most", "blocked_url", harmful=True)] = 0
    """0 drops a document whose URL is in `harm.block_lists`, or lies under an entry there."""
    licences: Annotated[Annotated[list[Licence], Field(min_length=1)] | None, Rule("one_of", "licence")] = None
    """The licences that are allowed, as SPDX identifiers. `unknown` allows documents that have none."""
    max_redactions: Annotated[Count | None, Rule("most", "redactions")] = None
    """The maximum number of redactions in a document. 0 drops every document that had any."""
    max_omitted: Annotated[Count | None, Rule("most", "omitted")] = None
    """The maximum number of sentences or blocks that a reader left out because it could not write them in full."""
    max_nsfw: Annotated[Share | None, Rule("most", "nsfw", harmful=True)] = 0.5
    """The maximum probability from `harm.nsfw`, where that is set."""
    max_toxic: Annotated[Share | None, Rule("most", "toxic", harmful=True)] = 0.5
    """The maximum probability from `harm.toxic`, where that is set."""
    max_spam: Annotated[Share | None, Rule("most", "spam", _WEB, harmful=True)] = 0.5
    """The maximum probability that a page is spam: gambling, adult, spun text or stuffed keywords."""
    max_no_prose: Annotated[Share | None, Rule("most", "no_prose", _WEB)] = 0.5
    """The maximum probability that a page has no prose: a menu, an index or a grid of products."""
    max_wall: Annotated[Share | None, Rule("most", "wall", _WEB)] = 0.5
    """The maximum probability that a page is a bot check, a login, an error page or a parked domain."""
    topics: Annotated[Topics | None, Rule("one_of", "topic", PROSE, passes_null=True)] = None
    """Keep only these topics, such as `[Health, Science & Technology]`. A document without a topic passes."""
    exclude_topics: Annotated[Topics | None, Rule("one_of", "topic", PROSE, excludes=True)] = None
    """Drop these topics."""
    formats: Annotated[Formats | None, Rule("one_of", "format", _WEB, passes_null=True)] = None
    """Keep only pages of these formats, such as `[Tutorial, Knowledge Article]`. A page without a format passes."""
    exclude_formats: Annotated[Formats | None, Rule("one_of", "format", _WEB, excludes=True)] = None
    """Drop pages of these formats."""
    min_quality: Annotated[Share | None, Rule("least", "quality", PROSE, needs=_CLASSIFIER)] = None
    """The minimum `quality`. The built-in score is FineWeb-Edu's grade divided by 5, so FineWeb-Edu keeps 0.5."""
    top_quality: Annotated[Share | None, Rule("least", "quality", PROSE, "share", _CLASSIFIER)] = None
    """Keep this share of the scored documents in each language, best first. DCLM keeps 0.1."""
    min_perplexity: Annotated[Positive | None, Rule("least", "perplexity", PROSE, needs=_LANGUAGE_MODEL)] = None
    """The lowest perplexity. Very low ones mark repetition and templates."""
    max_perplexity: Annotated[Positive | None, Rule("most", "perplexity", PROSE, needs=_LANGUAGE_MODEL)] = None
    """The highest perplexity."""
    min_perplexity_percentile: Annotated[
        Percentile | None, Rule("least", "perplexity", PROSE, "percentile", _LANGUAGE_MODEL)
    ] = None
    """The lowest perplexity, as a percentile of its language from 0 to 100."""
    max_perplexity_percentile: Annotated[
        Percentile | None, Rule("most", "perplexity", PROSE, "percentile", _LANGUAGE_MODEL)
    ] = None
    """The highest perplexity, as a percentile of its language from 0 to 100."""
    perplexity_buckets: Annotated[
        Annotated[list[Literal["head", "middle", "tail", "unknown"]], Field(min_length=1)] | None,
        Rule("one_of", "perplexity", PROSE, "bucket", _LANGUAGE_MODEL),
    ] = None
    """CCNet's buckets to keep. In each language `head` ends at the 30th percentile and `middle` at the 60th.
    `unknown` is a language with no model."""


METADATA = "metadata."


class FieldTest(Section):
    """What one field of a document's `metadata` must be. A document without the field passes."""

    least: float | None = None
    """The lowest number that passes. A value that is not a number fails."""
    most: float | None = None
    """The highest number that passes."""
    one_of: list[str | int | bool] | None = None
    """The values that pass, in any letter case. A list passes if any of its items does."""
    none_of: list[str | int | bool] | None = None
    """The values that fail."""


class Filter(ScoreRules, TextRules, RuleSection):
    """Thresholds on the stored signals. Each rule is one key, and null turns it off."""

    stage: ClassVar[str] = "filter"

    custom: dict[Name, float | None] = Field(default_factory=dict)
    """Limits on the functions of `signals.custom`, as `min_NAME` or `max_NAME`. They apply to every profile."""
    metadata: dict[Annotated[str, Field(pattern=r"^[^'\\]+$")], FieldTest | None] = Field(default_factory=dict)
    """Tests of the fields that sources list in `metadata`, such as `{score: {least: 3}}`."""
    fineweb2_limits: bool = False
    """For the rules that are on, use FineWeb-2's limits for Chinese, German, Japanese and Thai."""
    by_profile: dict[Profile, Limits] = Field(default_factory=dict)
    """Limits for one profile, such as `{prose: {alpha_ratio: 0.5}}`. A rule set here applies to that profile."""
    by_language: dict[LanguageCode, Limits] = Field(default_factory=dict)
    """Limits for one language, such as `{zh: {min_words: 100}}`. They override a profile's limits."""
    by_source: dict[Name, Limits] = Field(default_factory=dict)
    """Limits for one source. They override all others, and apply whatever its profile."""

    def global_limit(self, rule: str) -> tuple[Any, str]:
        if rule in self.custom:
            return self.custom[rule], f"filter.custom.{rule}"
        if rule.startswith(METADATA):
            test = self.metadata[rule.removeprefix(METADATA)]
            return (test and test.model_dump(exclude_none=True)) or None, f"filter.{rule}"
        return super().global_limit(rule)

    @property
    def rules(self) -> dict[str, Rule]:
        own = {key: Rule("least" if key.startswith("min_") else "most", key[4:]) for key in sorted(self.custom)}
        fields = {METADATA + name: Rule("one_of", METADATA + name) for name in sorted(self.metadata)}
        return declared_rules(Filter) | own | fields

    @field_validator("custom")
    @classmethod
    def check_custom(cls, limits: dict[str, float | None]) -> dict[str, float | None]:
        for key in limits:
            if not key.startswith(("min_", "max_")):
                raise ValueError(f"'{key}' should be min_{key} or max_{key}")
            if key in cls.model_fields:
                raise ValueError(f"'{key}' is a built-in rule; set filter.{key}, or rename your function")
        return limits

    def _overridable(self) -> list[str]:
        return [*super()._overridable(), *self.custom]

    def _validated(self, key: str, limit: object) -> object:
        if key in self.custom:
            return Filter.model_validate({"custom": {key: limit}}).custom[key]
        return super()._validated(key, limit)


def unknown_signals(limits: Mapping[str, float | None], signals: Signals) -> Iterator[str]:
    known = {*signals.custom, *(rule.column for rule in declared_rules(Filter).values() if rule.test != "one_of")}
    prefixes = tuple(f"{name}_" for name in signals.custom)  # of the columns of a plugin that returns several
    for key, limit in limits.items():
        if limit is not None and key[4:] not in known and not key[4:].startswith(prefixes):
            yield f"filter.custom.{key}: `signals.custom` has no '{key[4:]}'. {suggest(key[4:], signals.custom)}"
