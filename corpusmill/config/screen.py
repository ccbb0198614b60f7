from typing import Annotated, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from corpusmill.config.base import Files, Name, OptionalPlugin, Profile, Section, Share
from corpusmill.config.language_codes import LanguageCode
from corpusmill.config.pretrained import OneOrMore
from corpusmill.config.rules import DECIDING_STAGES, PROSE, SCOPES, Limits, Rule, RuleSection

_MODEL_FILES = ("config.json", "model.safetensors", "tokenizer.json", "vocab.txt", "tokenizer_config.json")


class Transformer(Section):
    model: Annotated[str, Files(download=True, hub_files=_MODEL_FILES)] | None = None
    """The Hub id or folder of a BERT, DistilBERT, RoBERTa or XLM-RoBERTa classifier with safetensors weights."""
    label: str | None = None
    """The label whose probability is the score. Null is the raw output of a model that has only one."""
    languages: Annotated[list[LanguageCode], OneOrMore] = Field(default_factory=list)
    """The languages that it scores. An empty list means all languages."""
    windows: Annotated[int, Field(ge=1, le=64)] = 1
    """The number of evenly spaced windows to score in a long document, each of the model's full input length. Quality
    is the mean of their scores, and harm is the maximum."""


class Screen(RuleSection):
    """Transformer models and your own stages, which see only the documents that `filter` kept."""

    stage: ClassVar[str] = "screen"

    # Harm comes first, so that it is the stated reason wherever it applies.
    nsfw: Transformer = Field(default_factory=Transformer)
    max_nsfw: Annotated[Share | None, Rule("most", "screen_nsfw", harmful=True)] = 0.5
    """The maximum probability from `screen.nsfw`, where that is set."""
    toxic: Transformer = Field(default_factory=Transformer)
    max_toxic: Annotated[Share | None, Rule("most", "screen_toxic", harmful=True)] = 0.5
    """The maximum probability from `screen.toxic`, where that is set."""
    quality: Transformer = Field(default_factory=Transformer)
    min_quality: Annotated[float | None, Rule("least", "screen_quality", PROSE)] = None
    """The minimum score from `screen.quality`, for web and prose sources. FineWeb-Edu keeps 2.5, which rounds to 3."""
    top_quality: Annotated[Share | None, Rule("least", "screen_quality", PROSE, "share")] = None
    """The share of each language's scored documents to keep, from the highest score down."""
    by_profile: dict[Profile, Limits] = Field(default_factory=dict)
    """Limits for one profile, as in `filter.by_profile`."""
    by_language: dict[LanguageCode, Limits] = Field(default_factory=dict)
    """Limits for one language, such as `{zh: {min_quality: 2}}`."""
    by_source: dict[Name, Limits] = Field(default_factory=dict)
    """Limits for one source, such as `{wiki: {min_quality: null}}`."""
    custom: dict[Name, OptionalPlugin] = Field(default_factory=dict)
    """Plugins that drop documents as stages with their own names, each with its Python file, or a map of `file` and its
    own parameters. They run after the models, in the order of their names."""

    @field_validator("custom")
    @classmethod
    def _new_names(cls, plugins: dict[str, OptionalPlugin]) -> dict[str, OptionalPlugin]:
        if taken := sorted(plugins.keys() & {"read", *DECIDING_STAGES}):
            raise ValueError(f"'{taken[0]}' is a built-in stage; give yours another name")
        return plugins

    @property
    def models(self) -> dict[str, Transformer]:
        """The models that are set, by name."""
        declared = {"nsfw": self.nsfw, "toxic": self.toxic, "quality": self.quality}
        return {name: transformer for name, transformer in declared.items() if transformer.model}

    def covers(self, rule: str, language: str) -> bool:
        model = self.models.get(self.rules[rule].column.removeprefix("screen_"))
        return model is not None and (not model.languages or language in model.languages)

    def _validated(self, key: str, limit: object) -> object:
        return getattr(Screen.model_validate({"quality": self.quality, key: limit}), key)

    @model_validator(mode="after")
    def _limits_have_a_model(self) -> Self:
        overrides = [limits for scope in SCOPES for limits in self.overrides(scope).values()]
        for key in ("min_quality", "top_quality"):
            is_set = getattr(self, key) is not None or any(limits.get(key) is not None for limits in overrides)
            if is_set and not self.quality.model:
                raise ValueError("has a limit on quality but no `quality.model`")
        return self
