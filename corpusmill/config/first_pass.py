"""The parameters of the first pass: the build whose kept documents a prompt reads.

Labels feed the classifier and rephrased text feeds `extract`, so no prompt can read the final build. It reads a build
of the same parameters, without what depends on the prompt.
"""

from typing import Any

from corpusmill.config.filter import Filter
from corpusmill.config.generation import synthesis_of
from corpusmill.config.model import Config
from corpusmill.config.rules import SCOPES

_AFTER_RETENTION = {"mix", "pack", "instruct", "budgets", "report", "proxies"}


def first_pass_of(config: Config, name: str) -> Config:
    """For `synthesis.NAME`. It has no generated source, and for a label no classifier, rule on quality or `screen`."""
    values: dict[str, Any] = config.model_dump(mode="json", exclude=_AFTER_RETENTION)
    for generated in (own for own, source in config.sources.items() if synthesis_of(source.path)):
        for by_source in (values["sources"], values["filter"]["by_source"], values["screen"]["by_source"]):
            by_source.pop(generated, None)
        for field in config.sources[generated].layout.metadata:  # a rule on a field that no document has is refused
            if not any(field in source.metadata for source in config.sources.values() if not synthesis_of(source.path)):
                values["filter"]["metadata"].pop(field, None)
    if config.synthesis[name].kind != "label":
        labels = set(map(synthesis_of, config.classifier.labels))
        values["synthesis"] = {own: job for own, job in values["synthesis"].items() if own in labels}
        values["llms"] = {job["llm"]: values["llms"][job["llm"]] for job in values["synthesis"].values()}
        return Config.model_validate(values)
    rules = values["filter"]
    for key in (key for key, rule in config.filter.rules.items() if rule.column == "quality"):
        for limits in (rules, rules["custom"], *(own for scope in SCOPES for own in rules[scope].values())):
            limits.pop(key, None)
        if key in Filter.model_fields:
            rules[key] = None
    for scope in SCOPES:
        rules[scope] = {own: limits for own, limits in rules[scope].items() if limits}
    return Config.model_validate(values | {"synthesis": {}, "classifier": {}, "screen": {}})
