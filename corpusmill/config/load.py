"""Reads and writes `params.yaml`, and checks it."""

from collections.abc import Iterator
from fractions import Fraction
from io import BytesIO
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from corpusmill.config.faults import describe, truth_values_as_numbers
from corpusmill.config.filter import unknown_signals
from corpusmill.config.generation import generation_faults
from corpusmill.config.model import Config
from corpusmill.config.sources import domains_of
from corpusmill.core.errors import BuildError, suggest
from corpusmill.plugins import plugin_faults


def read_params(path: Path, *, resolve: bool = True) -> dict[str, Any]:
    """The values as Hydra sees them, unchecked."""
    return params_from(path.read_bytes(), resolve=resolve)


def params_from(content: bytes, *, resolve: bool = True) -> dict[str, Any]:
    stream = BytesIO(content)
    stream.name = "params.yaml"  # for YAML's messages
    try:
        values: Any = OmegaConf.to_container(OmegaConf.load(stream), resolve=resolve)
    except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
        raise BuildError(f"params.yaml cannot be read: {error}") from None
    if not isinstance(values, dict):
        raise BuildError("params.yaml must be a map of sections, such as `filter:`.")
    return values


def format_params(values: dict[str, Any]) -> str:
    """The text that `dvc exp run` would write, so that an experiment's diff is one line."""
    return OmegaConf.to_yaml(values)


def load_config(path: Path) -> Config:
    return parse_config(read_params(path))


def parse_config(values: dict[str, Any], *, proposed: bool = False) -> Config:
    """`proposed` values come from a command's arguments, and are not in the file yet."""
    try:
        config = Config.model_validate(values)
    except ValidationError as error:
        faults = describe(error)
    else:
        faults = [*_mixture_faults(config), *unknown_signals(config.filter.custom, config.signals)]
        faults += [*config.filter.unknown_sources(config.sources), *config.screen.unknown_sources(config.sources)]
        faults += [*generation_faults(config), *truth_values_as_numbers(values, config.model_dump())]
        sections = {f"sources.{name}": source for name, source in config.sources.items()} | dict(config)
        for name, one in config.instruct.items():
            own = [*unknown_signals(one.filter.custom, one.signals), *one.filter.unknown_sources(one.sources)]
            faults += [f"instruct.{name}.{fault}" for fault in own]
            sections[f"instruct.{name}"] = one
        faults += [fault for key, section in sections.items() for fault in plugin_faults(key, section)]
    if faults:
        raise BuildError("\n  ".join([f"params.yaml {'would not be' if proposed else 'is not'} valid:", *faults]))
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
            # Null weights are ignored, so a source can be removed without touching what `add` wrote here.
            if value is not None and domain not in domains:
                yield f"{key}.{domain}: no source has the domain '{domain}'. {suggest(domain, domains)}"
        given = {domain: Fraction(str(value)) for domain, value in values.items() if value is not None}
        if key.endswith("weights") and sum(given.values()) > 1 and (free := sorted(domains - given.keys())):
            yield (
                f"{key} add up to {float(sum(given.values())):g}, which leaves no share for {', '.join(free)}. "
                "Write shares between 0 and 1, or give every domain a weight."
            )
