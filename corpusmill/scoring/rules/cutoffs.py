"""Turns percentiles and top shares into cutoffs, which takes a pass over the corpus. No default rule needs one."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import polars as pl

from corpusmill.config.filter import METADATA
from corpusmill.config.rules import Rule
from corpusmill.core.errors import BuildError
from corpusmill.core.metadata import Cutoff
from corpusmill.core.tables.records import metadata_field
from corpusmill.scoring.rules.policy import Policy
from corpusmill.scoring.rules.ranks import Survey, values_at

Cutoffs = list[Cutoff]
Ranks = Callable[[str, int], Iterable[int]]  # as `values_at` takes them
Ranking = Callable[[Mapping[str, str], Ranks], dict[str, list[float]]]  # it gets the group of each "LANGUAGE SOURCE"

BUCKETS, BUCKET_ENDS = ("head", "middle", "tail"), (30, 60)  # CCNet's, in percentiles
JUDGED = pl.col("error").is_null() & (pl.col("bytes") > 0)


def surveyed_rules(policy: Policy) -> dict[str, Rule]:
    """The rules that need a cutoff, or a check that some document has a value for them."""
    in_use = policy.rules_in_use().items()
    return {key: rule for key, rule in in_use if rule.needs or rule.unit != "value" or key.startswith(METADATA)}


def find_cutoffs(survey: Survey, policy: Policy) -> Cutoffs:
    """Also refuses a rule on something that no document has."""
    if not (rules := surveyed_rules(policy)):
        return []
    groups = pl.concat(list[pl.DataFrame](survey(partial(_which_have_values, rules))))
    pairs = groups.select("language", "source").unique().rows()
    limits = [policy.limits(language, source) for language, source in pairs]
    cutoffs: Cutoffs = []
    for key, rule in rules.items():
        is_set = any(key in own for own in limits)
        if is_set and not groups[key].any():
            if key.startswith(METADATA):
                raise BuildError(
                    f"filter.{key} is set, but no document has that field. List it in its source's `metadata`."
                )
            if rule.needs and groups["judged"].any():
                raise BuildError(f"filter.{key} is set, but no document has a `{rule.column}`. {rule.needs}")
        if is_set and rule.unit != "value":
            cutoffs += rule_cutoffs(partial(_surveyed_values, survey, rule.column), key, policy, pairs)
    return cutoffs


def _which_have_values(rules: Mapping[str, Rule], block: pl.DataFrame) -> pl.DataFrame:
    def has_value(key: str) -> pl.Expr:
        if key.startswith(METADATA):
            return metadata_field(key.removeprefix(METADATA)).is_not_null()
        return JUDGED & pl.col(rules[key].column).is_not_null()

    present = block.select("language", "source", judged=JUDGED, **{key: has_value(key) for key in rules})
    return present.group_by("language", "source").agg(pl.all().any())


def _surveyed_values(survey: Survey, column: str, group_of: Mapping[str, str], ranks: Ranks) -> dict[str, list[float]]:
    group = pl.format("{} {}", "language", "source").replace_strict(group_of, default=None, return_dtype=pl.String)
    return values_at(survey, pl.when(JUDGED).then(column), group, ranks)


def rule_cutoffs(ranking: Ranking, key: str, policy: Policy, pairs: Iterable[tuple[str, str]]) -> Cutoffs:
    """Documents are ranked among those of their language whose limit is set by the same key."""
    rule = policy.settings.rules[key]
    settings: dict[str, list[float]] = {}
    group_of = {}
    for language, source in pairs:
        setting, origin = policy.origins(language, source).get(key, (None, ""))
        if setting is not None and not policy.sources[source].reference:
            group_of[f"{language} {source}"] = name = f"{language} {origin}"
            settings[name] = list(BUCKET_ENDS) if rule.unit == "bucket" else [setting]
    passing: dict[str, list[int]] = {}

    def share(setting: float) -> float:
        if rule.unit == "share":
            return setting
        return 1 - setting / 100 if rule.test == "least" else setting / 100

    def ranks(name: str, count: int) -> list[int]:
        passing[name] = [math.ceil(round(share(setting) * count, 6)) for setting in settings[name]]
        worst = (max(number, 1) for number in passing[name])
        return [count - place if rule.test == "least" else place - 1 for place in worst]

    cutoffs: Cutoffs = []
    for name, values in ranking(group_of, ranks).items():
        language, origin = name.split(" ")
        for setting, number, value in zip(settings[name], passing[name], values, strict=True):
            # If no document may pass, put the cutoff beyond the best value.
            cutoff = value if number else value + (abs(value) + 1) * (1 if rule.test == "least" else -1)
            cutoffs.append({"rule": key, "key": origin, "language": language, "setting": setting, "cutoff": cutoff})
    return cutoffs


def cutoffs_for(cutoffs: Sequence[Cutoff], policy: Policy, key: str, language: str, source: str) -> list[float]:
    """The cutoff of a rule for such a document, or the ends of its buckets. Empty if no such document has a value."""
    _, origin = policy.origins(language, source).get(key, (None, ""))
    return [found["cutoff"] for found in cutoffs if (found["key"], found["language"]) == (origin, language)]
