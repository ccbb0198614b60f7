"""Which limit each rule has for a language and a source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from corpusmill.config.filter import Filter
from corpusmill.config.rules import SCOPES, Limits, Rule, RuleSection
from corpusmill.config.sources import Source
from corpusmill.scoring.rules.fineweb2 import BUILT_IN


@dataclass(frozen=True)
class Policy:
    settings: RuleSection
    sources: Mapping[str, Source]
    file_limits: Mapping[str, Limits] = field(default_factory=dict)  # by language, from `signals.fineweb2_files`

    def limits(self, language: str, source: str) -> Limits:
        """The rules that judge such a document, in order, each with its limit as written in the config."""
        return {key: limit for key, (limit, _) in self.origins(language, source).items() if limit is not None}

    def rules_in_use(self) -> dict[str, Rule]:
        """The rules that are on for some language and source, in order."""
        languages = (*self.settings.overrides("by_language"), "any other")
        keys = {key for language in languages for source in self.sources for key in self.limits(language, source)}
        return {key: rule for key, rule in self.settings.rules.items() if key in keys}

    def sources_judged_by(self, column: str) -> list[str]:
        """The sources to which a rule on that column applies, whether or not it has a limit."""
        keys = {key for key, rule in self.settings.rules.items() if rule.column == column}
        return [source for source in sorted(self.sources) if keys & self.origins("any", source).keys()]

    def origins(self, language: str, source: str) -> dict[str, tuple[Any, str]]:
        """For each rule that can apply to such a document, its limit and the dotted key that set it."""
        settings, profile = self.settings, self.sources[source].profile
        rules = settings.rules
        found = {key: settings.global_limit(key) for key, rule in rules.items() if profile in rule.profiles}

        published, origin = self.file_limits.get(language), "signals.fineweb2_files"
        if published is None and isinstance(settings, Filter) and settings.fineweb2_limits and language in BUILT_IN:
            published, origin = BUILT_IN[language].limits, "filter.fineweb2_limits"
        for key, limit in (published or {}).items():
            if key in found and found[key][0] is not None:
                found[key] = limit, origin

        for scope, name in zip(SCOPES, (profile, language, source), strict=True):
            for key, limit in settings.overrides(scope).get(name, {}).items():
                if key in found or scope != "by_language":
                    found[key] = limit, f"{settings.stage}.{scope}.{name}.{key}"
        return {key: found[key] for key in rules if key in found}
