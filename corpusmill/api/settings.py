"""Builds a `Config` from presets and keys, and finds the files that it names, without a workspace."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from corpusmill.config.load import parse_config
from corpusmill.config.model import Config
from corpusmill.config.presets import apply_presets
from corpusmill.config.references import file_references
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.text.columns import FileLookup
from corpusmill.pipeline.paths import TEMPLATE, Workspace
from corpusmill.pipeline.pinning import pin


def configure(
    keys: Mapping[str, Any] | None = None,
    *,
    recipe: str | None = None,
    filter: str | None = None,
    dedup: str | None = None,
) -> Config:
    """The default parameters, with the named presets and then `keys` applied over them.

    `keys` are those of `params.yaml`, dotted or nested: `configure({"filter.min_words": 20}, recipe="fineweb")`.
    """
    if not isinstance(keys, Mapping | None):
        raise BuildError(f"`configure` takes a dict of keys, not {keys!r}. Name a preset like this: recipe='fineweb'.")
    values = deepcopy(_preset_values(recipe=recipe, filter=filter, dedup=dedup))
    _merge(values, keys or {})
    if values.get("sources"):
        raise BuildError("`sources` is not used here. Give a source's options to `corpusmill.read`.")
    return _parse(values)


def resolve(config: Config | str | None, section: str, keys: Mapping[str, Any]) -> Config:
    """The parameters of one call: `config`, or the section's preset of that name, with `keys` set in the section."""
    if isinstance(config, str) and section in ("filter", "dedup"):
        name, config = config, _parse(deepcopy(_preset_values(**{section: config})))
        if others := [key for key, default in Config() if key != section and getattr(config, key) != default]:
            raise BuildError(
                f"The preset '{name}' also changes `{'` and `'.join(others)}`, which earlier steps use. "
                f"Make config = corpusmill.configure({section}='{name}'), and pass that to every step."
            )
    if not isinstance(config, Config | None):
        raise BuildError(f"The config should come from `corpusmill.configure(...)`, and is {config!r:.60}.")
    if not keys:
        return config or Config()
    values = config.model_dump(exclude={"sources"}, exclude_unset=True) if config else {}
    _merge(values, {section: keys})
    return _parse(values)


@cache
def _preset_values(**presets: str | None) -> dict[str, Any]:
    if not (chosen := {group: name for group, name in presets.items() if name is not None}):
        return {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "params.yaml").write_text("{}")
        return apply_presets(Path(folder), TEMPLATE / "conf", chosen)


def _merge(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, change in changes.items():
        name, _, rest = str(key).partition(".")
        if rest or isinstance(change, Mapping):
            if not isinstance(values.get(name), dict):
                values[name] = {}
            _merge(values[name], {rest: change} if rest else change)
        else:
            values[name] = _plain(change)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _parse(values: dict[str, Any]) -> Config:
    # `filter.by_source` names values of a frame's `source` column, which `filter` checks. Here they count as declared.
    section = values.get("filter")
    by_source = section.get("by_source") if isinstance(section, dict) else None
    named = {name: {"path": ""} for name in by_source} if isinstance(by_source, dict) else {}
    try:
        return parse_config(values | {"sources": named | values.get("sources", {})})
    except BuildError as error:
        raise BuildError("The parameters are not valid:\n" + str(error).partition("\n")[2]) from None


def local_path(key: str, path: str) -> str:
    """The absolute path. A download needs a workspace to pin and keep it."""
    if "://" in path:
        raise BuildError(f"{key}: the Python interface reads local files only. Download {path} and give its path.")
    return str(Path(path).expanduser().absolute())


@contextmanager
def temporary_workspace() -> Iterator[Workspace]:
    """A place for the cache of file hashes, so that nothing is written to the user's folder."""
    with tempfile.TemporaryDirectory(prefix="corpusmill-") as folder:
        yield Workspace(Path.cwd(), Path(folder))


def files_of(config: Config, *sections: str) -> FileLookup:
    """Finds the files that these sections name, as `Stage.files` does. Paths are relative to the current folder."""
    found: dict[str, Sequence[HashedFile]] = {}
    with temporary_workspace() as workspace:
        for section in sections:
            for key, reference, marker in file_references(getattr(config, section), section):
                path = reference if reference in marker.built_in else local_path(key, reference)
                found[reference] = pin(workspace, key, path, marker).files
    return found.__getitem__
