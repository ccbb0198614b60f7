"""Makes a stage's plan: pins the files that its parameters name, and hashes its code."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from corpusmill.config.base import Files
from corpusmill.config.first_pass import first_pass_of
from corpusmill.config.generation import synthesis_of
from corpusmill.config.model import Config
from corpusmill.config.pack import Pack
from corpusmill.config.proxy import Proxy
from corpusmill.config.references import file_references
from corpusmill.config.sources import Source
from corpusmill.core import fingerprint
from corpusmill.core.code import Code, code_of
from corpusmill.core.errors import BuildError
from corpusmill.core.fingerprint import PACKAGE
from corpusmill.core.shards import HashedFile
from corpusmill.pipeline.graph import Node, ancestors, read_graph
from corpusmill.pipeline.hashing import Workers
from corpusmill.pipeline.imports import imports_of
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.paths import TEMPLATE, Workspace
from corpusmill.pipeline.pinning import AbsentError, pin, pin_source, pin_takedowns
from corpusmill.pipeline.plan import TAKEDOWNS, FirstPass, Listing, Plan
from corpusmill.pipeline.pulled import recorded_listing
from corpusmill.plugins import BUILT_IN, Plugin, built_in, plugin_of, plugins_of
from corpusmill.sources.programs import command_version

_pin_once = cache(pin)


def make_plan(workspace: Workspace, node: Node, config: Config, workers: Workers | None = None) -> Plan:
    parameters: dict[str, Any] = {}
    references: dict[str, str] = {}
    pinned: dict[str, Listing] = {}
    plugins: list[Plugin] = []
    for key in node.parameters:
        section, _, entry = key.partition(".")
        if section not in Config.model_fields:
            continue
        if section == "sources" and entry:  # only its own `extract` stage opens a source's files
            parameters[key] = declared = config.sources[entry]
            references[f"{key}.path"] = declared.path
            pinning = partial(pin_source, workspace, entry, declared, workers)
            pinned[declared.path] = _listing(workspace, node, f"{key}.path", declared.path, pinning)
        else:
            parameters[key] = getattr(config, section)[entry] if entry else getattr(config, section)
        for place, reference, marker in file_references(parameters[key], key) if key != "sources" else ():
            references[place] = reference
            pinning = partial(_pin_once, workspace, place, reference, marker)
            pinned[reference] = _listing(workspace, node, place, reference, pinning)
        if isinstance(parameters[key], Proxy) and (command := parameters[key].command):
            references[f"{key}.command"], pinned[command] = command, _pin_command(workspace, command)
        plugins += plugins_of(key, parameters[key], lambda reference: pinned[reference].files)
    reads_raw_documents = "extract" in node.parameters or node.name.startswith("proxy@")
    if reads_raw_documents and (takedowns := pin_takedowns(workspace)).files:
        references["takedowns"], pinned[TAKEDOWNS] = TAKEDOWNS, takedowns
    script = workspace.script(node.name)
    if not script.exists():
        raise BuildError(f"dvc.yaml has a stage '{node.name}', but there is no stages/{script.name}.")
    is_installed = script.parent == TEMPLATE / "stages"
    imports = imports_of([] if is_installed else [script], workspace.root, plugins)
    own_code = _hashed(imports.files)
    own_libraries = {name: fingerprint.version_of(name) for name in imports.distributions}
    own = [[file.digest for file in own_code], own_libraries]

    starts = [script, *_valid_python(own_code)]  # the user's files may import modules of ours
    code = code_of(*starts)
    # In `extract`, each task adds the code of its own readers to its key.
    is_keyed_by_reader = is_installed and script.stem == "extract"
    shared = code_of(*starts, patterns=False) if is_keyed_by_reader else code
    return Plan(
        node,
        code=fingerprint.of_value([_code_digest(code), own]),
        task_code=fingerprint.of_value([_code_digest(shared), own]),
        reader_code=_reader_code() if is_keyed_by_reader else {},
        code_files=code.files | imports.files,
        libraries=code.versions | own_libraries,
        parameters=parameters,
        references=references,
        pinned=pinned,
        own_code=own_code,
        first_pass=_first_pass(workspace, node, config, workers),
    )


def _listing(workspace: Workspace, node: Node, key: str, reference: str, pinning: Callable[[], Listing]) -> Listing:
    try:
        return _generated(workspace, node, reference) or pinning()
    except AbsentError as error:
        return recorded_listing(workspace, node.name, key, reference, error)


def _first_pass(workspace: Workspace, node: Node, config: Config, workers: Workers | None) -> FirstPass | None:
    stage, _, name = node.name.partition("@")
    if stage != "synthesize" or not config.synthesis[name].reads_documents:
        return None
    config = first_pass_of(config, name)
    graph = read_graph(workspace, config)
    needed = ancestors(graph, "retention") - {"preflight"} | {"retention"}
    stages = tuple(sorted(needed, key=lambda one: (len(ancestors(graph, one)), one)))
    plans = [make_plan(workspace, graph[one], config, workers) for one in stages]
    digest = fingerprint.of_value([plan.as_json() for plan in plans])
    own_code = frozenset(file.path for plan in plans for file in plan.own_code)
    return FirstPass(config.model_dump(mode="json"), stages, digest, own_code)


def _hashed(paths: Iterable[Path]) -> tuple[HashedFile, ...]:
    files = (HashedFile(path.name, path.stat().st_size, fingerprint.of_file(path), path) for path in paths)
    return tuple(sorted(files, key=lambda file: (file.name, file.digest)))


def _pin_command(workspace: Workspace, command: str) -> Listing:
    """The files that it names, the user's files that its Python scripts import, and its program and libraries."""
    named = [path for word in shlex.split(command)[1:] if os.path.isfile(path := workspace.root / word)]  # noqa: PTH113
    imports = [imports_of([path], path.parent) for path in named if path.suffix == ".py"]
    libraries = {name: fingerprint.version_of(name) for one in imports for name in sorted(one.distributions)}
    programs = fingerprint.of_value([command_version(command, workspace.root), libraries])
    return Listing(_hashed({*named, *(path for one in imports for path in one.files)}), programs)


def _generated(workspace: Workspace, node: Node, reference: str) -> Listing | None:
    """What `synthesis:NAME` stands for, in a stage that waits for it. Empty until that has run."""
    if not (name := synthesis_of(reference)):
        return None
    if "data/synthesize" not in node.dependencies:  # only `train` reads the labels that `classifier` names
        return Listing([]) if "data/train/manifest.json" in node.dependencies else None
    with suppress(BuildError):
        return Listing(list(Manifest.read(workspace.manifest(f"synthesize@{name}")).files.values()))
    return Listing([])


def _code_digest(code: Code) -> str:
    return fingerprint.of_value([code.digest, code.versions])


@cache
def _reader_code() -> dict[str, str]:
    modules = {kind: built_in("readers", kind).module_name for kind in BUILT_IN["readers"]}
    paths = {kind: PACKAGE.parent.joinpath(*name.split(".")).with_suffix(".py") for kind, name in modules.items()}
    return {kind: _code_digest(code_of(path)) for kind, path in paths.items()}


def _valid_python(files: Iterable[HashedFile]) -> Iterator[Path]:
    """Skips files with syntax errors, which the stage that loads them will report."""
    for file in files:
        with suppress(SyntaxError, ValueError):
            code_of(file.path)
            yield file.path


def pinned_plugin(workspace: Workspace, key: str, section: Source | Pack) -> Plugin | None:
    """For a command that uses a source's reader or the dataset's format outside its stage."""
    return plugin_of(key, section, lambda reference: pin(workspace, f"{key}.plugin", reference, Files()).files)
