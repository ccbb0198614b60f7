"""How two sets of parameters differ, and which overrides hide a changed threshold from some documents."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NotRequired, TypedDict

from corpusmill.config.filter import METADATA
from corpusmill.core.metadata import Parameters
from corpusmill.review.display import Cell, Span, counted, setting
from corpusmill.review.thresholds import Groups
from corpusmill.scoring.rules.policy import Policy

UNSET = "(unset)"  # not the same as null, which in an override turns a rule off


class Shadow(TypedDict):
    """An override that takes precedence over a threshold, and the number of documents that it applies to."""

    key: str
    limit: object
    documents: int


class SettingChange(TypedDict):
    key: str
    before: object
    after: object
    shadowed_by: NotRequired[list[Shadow]]


def changed_settings(before: Parameters, after: Parameters, prefix: str = "") -> Iterator[SettingChange]:
    """Each value that differs. A new source or evaluation set is one change."""
    for name in {**before, **after}:
        old, new = before.get(name, UNSET), after.get(name, UNSET)
        if old == new:
            continue
        whole = prefix in ("sources.", "evals.") and UNSET in (old, new)
        if not whole and all(isinstance(side, dict) or side == UNSET for side in (old, new)):
            yield from changed_settings({} if old == UNSET else old, {} if new == UNSET else new, f"{prefix}{name}.")
        elif not (prefix.startswith("mix.") and old in (None, UNSET) and new in (None, UNSET)):
            yield {"key": f"{prefix}{name}", "before": old, "after": new}


def as_argument(declared: Parameters, key: str, value: str) -> str:
    """For `dvc exp run`, which needs `++` before a key that params.yaml does not spell out."""
    place: object = declared
    for name in key.split("."):
        place = place.get(name, UNSET) if isinstance(place, Mapping) else UNSET
    return f"-S {shlex.quote(('++' if place == UNSET else '') + f'{key}={value}')}"


def shadows(key: str, policies: Mapping[str, Policy], groups: Groups) -> list[Shadow]:
    """The overrides that take precedence over the rule at `key`."""
    section, *scope, rule = key.split(".") if "." in key else ("", key)
    # A test of a field has no overrides, nor has a plugin's parameter.
    if section not in policies or key.startswith((f"filter.{METADATA}", "screen.custom.")):
        return []
    policy = policies[section]
    documents, limits = Counter[str](), dict[str, object]()
    for source, language, count in groups:
        names = {"by_profile": policy.sources[source].profile, "by_language": language, "by_source": source}
        if len(scope) == 2 and not (names[scope[0]] == scope[1] and rule in _override(policy, *scope)):
            continue
        limit, origin = policy.origins(language, source).get(rule, (None, key))
        if origin != key:
            documents[origin] += count
            limits[origin] = limit if limits.get(origin, limit) == limit else "by language"
    return [{"key": origin, "limit": limits[origin], "documents": count} for origin, count in documents.most_common()]


def _override(policy: Policy, scope: str, name: str) -> Mapping[str, object]:
    return policy.settings.overrides(scope).get(name, {})


def change_lines(change: SettingChange) -> Iterator[Cell]:
    key, old, new = Span(change["key"], "code"), change["before"], change["after"]
    if isinstance(old, dict) != isinstance(new, dict) and UNSET in (old, new):
        yield [key, " is added" if old == UNSET else " is removed"]
    else:
        yield [key, ": ", Span(setting(old), "code"), " → ", Span(setting(new), "code")]
    yield from (shadow_line(change["key"], shadow) for shadow in change.get("shadowed_by", []))


def shadow_line(key: str, shadow: Shadow) -> Cell:
    override = Span(f"{shadow['key']} = {setting(shadow['limit'])}", "code")
    documents = counted(shadow["documents"], "document")
    return [Span("Shadowed", "down"), f" for {documents}: ", override, " overrides ", Span(key, "code")]
