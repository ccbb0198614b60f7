"""The rules of a finished build: the tables that they read, and the thresholds that they applied."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from corpusmill.config.filter import Filter
from corpusmill.config.rules import Rule
from corpusmill.config.screen import Screen
from corpusmill.config.sources import Source
from corpusmill.core.metadata import Cutoff, FileLimits, Parameters
from corpusmill.core.shards import Shards
from corpusmill.core.tables.scores import SCREEN_SCORES
from corpusmill.core.tables.verdicts import FILTER_INPUTS
from corpusmill.pipeline.manifest import Manifest
from corpusmill.review.display import measure, setting
from corpusmill.scoring.rules.cutoffs import cutoffs_for
from corpusmill.scoring.rules.policy import Policy

Groups = Sequence[tuple[str, str, int]]  # source, language, documents


@dataclass(frozen=True)
class Threshold:
    rule: str
    test: str
    limit: float
    documents: int  # that it applies to
    sources: frozenset[str]
    key: str = ""  # the parameter that set it
    setting: float | None = None  # the share or percentile that came to `limit`
    languages: frozenset[str] = frozenset()


def judged_shards(manifest: Callable[[str], Manifest]) -> list[Shards]:
    tables = [manifest(stage).tables[table.name] for stage, table in FILTER_INPUTS]
    if scores := manifest("screen").tables.get(SCREEN_SCORES.name):  # none when that stage is off
        tables.append(scores)
    return tables


def policies_of(parameters: Parameters, file_limits: FileLimits) -> dict[str, Policy]:
    """By stage, from the parameters that a build recorded."""
    sources = {name: Source.model_validate(source) for name, source in parameters["sources"].items()}
    return {
        "filter": Policy(Filter.model_validate(parameters["filter"]), sources, file_limits),
        "screen": Policy(Screen.model_validate(parameters["screen"]), sources),
    }


def thresholds(policy: Policy, groups: Groups, cutoffs: Sequence[Cutoff]) -> dict[str, list[Threshold]]:
    """The thresholds on each column. Those that apply to most documents come first."""
    rules = policy.settings.rules
    documents, sources = Counter[tuple[str, float, str, float | None]](), defaultdict(set)
    languages = defaultdict(set)
    for source, language, count in groups:
        for name, (given, key) in policy.origins(language, source).items():
            if given is not None and rules[name].test != "one_of" and policy.settings.covers(name, language):
                is_value = rules[name].unit == "value"
                for limit in [given] if is_value else cutoffs_for(cutoffs, policy, name, language, source):
                    documents[bound := (name, limit, key, None if is_value else given)] += count
                    sources[bound].add(source)
                    languages[bound].add(language)
    by_column = defaultdict(list)
    for bound, count in sorted(documents.items(), key=lambda item: (-item[1], item[0][:3])):
        name, limit, key, share = bound
        rule = name if policy.settings.stage == "filter" else f"{policy.settings.stage}.{name}"
        found = Threshold(
            rule, rules[name].test, limit, count, frozenset(sources[bound]), key, share, frozenset(languages[bound])
        )
        by_column[rules[name].column].append(found)
    return dict(by_column)


def requirement(bound: Threshold, column: str) -> str:
    """A share is stated as its key takes it, and then as the score that it came to."""
    limit = f"{'≥' if bound.test == 'least' else '≤'} {measure(bound.limit)}"
    if bound.setting is not None:
        return f"{bound.key} = {setting(bound.setting)}, so {column} {limit} in {', '.join(sorted(bound.languages))}"
    return f"{bound.key} {limit}"


def signal_names(rules: Mapping[str, Rule]) -> list[str]:
    return list(dict.fromkeys(rule.column for rule in rules.values() if rule.test != "one_of"))
