"""Reads and writes `params.yaml`, and turns each fault in it into a message that names the key."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from corpusmill.config.filter import unknown_filter_names
from corpusmill.config.generation import generation_faults
from corpusmill.config.model import Config
from corpusmill.config.sources import domains_of
from corpusmill.errors import BuildError, suggest

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


def read_params(path: Path, *, resolve: bool = True) -> dict[str, Any]:
    """The values as Hydra sees them, unchecked."""
    try:
        values: Any = OmegaConf.to_container(OmegaConf.load(path), resolve=resolve)
    except (yaml.YAMLError, OmegaConfBaseException, OSError, UnicodeError) as error:
        raise BuildError(f"{path.name} cannot be read: {error}") from None
    if not isinstance(values, dict):
        raise BuildError(f"{path.name} must be a map of sections, such as `filter:`.")
    return values


def format_params(values: dict[str, Any]) -> str:
    """The text that `dvc exp run` would write, so that an experiment's diff is one line."""
    return OmegaConf.to_yaml(values)


def load_config(path: Path) -> Config:
    return parse_config(read_params(path))


def parse_config(values: dict[str, Any]) -> Config:
    try:
        config = Config.model_validate(values)
    except ValidationError as error:
        faults = [_describe(fault) for fault in error.errors()]
    else:
        faults = [*_mixture_faults(config), *unknown_filter_names(config.filter, config.sources, config.signals)]
        faults += generation_faults(config)
    if faults:
        raise BuildError("params.yaml is not valid:\n  " + "\n  ".join(faults))
    return config


def _mixture_faults(config: Config) -> Iterator[str]:
    domains = set(domains_of(config.sources).values())
    by_domain: dict[str, dict[str, Any]] = {
        "mix.weights": config.mix.weights,
        "mix.max_epochs": config.mix.max_epochs,
        "mix.anneal.weights": config.mix.anneal.weights,
    }
    for key, values in by_domain.items():
        for domain, value in values.items():
            # A null says nothing, so a source can be removed without touching what `add` wrote here.
            if value is not None and domain not in domains:
                yield f"{key}.{domain}: no source has the domain '{domain}'. {suggest(domain, domains)}"
        given = {domain: Fraction(str(value)) for domain, value in values.items() if value is not None}
        if key.endswith("weights") and sum(given.values()) > 1 and (free := sorted(domains - given.keys())):
            yield (
                f"{key} add up to {float(sum(given.values())):g}, which leaves no share for {', '.join(free)}. "
                "Write shares between 0 and 1, or give every domain a weight."
            )


def _describe(fault: "ErrorDetails") -> str:
    place = [str(part) for part in fault["loc"] if part != "[key]"]
    key, given = ".".join(place), fault["input"]
    if fault["type"] == "extra_forbidden":
        siblings = _declaration(place[:-1]).get("properties", {})
        return f"{key}: unknown key. {suggest(key, ('.'.join([*place[:-1], name]) for name in siblings))}"
    if fault["type"] == "missing":
        return f"{key}: this key is required."
    if fault["type"] == "string_pattern_mismatch" and "[key]" in fault["loc"]:
        return f"{key}: a name starts with a letter, and has only letters, digits, '_' and '-'."
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "should").rstrip(".")
    declared = _declaration(place)
    if fault["type"].startswith(("less", "greater")) and {"minimum", "maximum"} <= declared.keys():
        message = f"should be between {declared['minimum']:g} and {declared['maximum']:g}"
        if declared["maximum"] == 1 and isinstance(given, int | float) and 1 < given <= 100:
            message += f" (for {given:g}%, write {given / 100:g})"
    if fault["type"] == "string_type" and isinstance(given, bool):
        message += " (YAML reads an unquoted no, yes, on or off as a truth value, so quote it)"
    return f"{key}: {message}." if isinstance(given, dict) else f"{key} is {given!r}: {message}."


def _declaration(place: list[str]) -> dict[str, Any]:
    """The JSON schema of the value at a dotted key."""
    schema = Config.model_json_schema()
    node: dict[str, Any] = schema
    for part in place:
        children = [node.get("properties", {}).get(part), *node.get("patternProperties", {}).values()]
        node = next(filter(None, [*children, node.get("additionalProperties"), node.get("items")]), {})
        node = node.get("anyOf", [node])[0]
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    return node
