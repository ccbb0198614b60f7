"""`corpusmill refresh`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import orjson

from corpusmill.config.load import load_config
from corpusmill.config.references import file_references
from corpusmill.core.errors import BuildError, suggest
from corpusmill.pipeline.downloads import Download
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.pinning import make_pin
from corpusmill.pipeline.pins import Pin, write_pin


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "A build reads the remote files that are listed in pins/. This rewrites those lists; commit them."
    about = "a source, an evaluation set, or a key such as langid.model (default: all that is remote)"
    parser.add_argument("names", metavar="NAME", nargs="*", help=about)


def run(arguments: Namespace) -> None:
    workspace = Workspace.find()
    config = load_config(workspace.params)
    pins: dict[str, tuple[Path, Callable[[], Pin]]] = {
        name: (workspace.pin(name), partial(make_pin, workspace, source))
        for name, source in config.sources.items()
        if source.is_remote
    }
    for key, reference, marker in file_references(config, ""):
        if (download := Download.of(workspace, reference, marker)) and not download.is_built_in:
            pins[key.removeprefix(".").removesuffix(".path")] = download.pin_path(), download.make_pin
    if not pins:
        print("No source is remote. Local files are listed by every build.")
        return
    for key in [key for name in arguments.names for key in _keys_named(name, list(pins))] or pins:
        _rewrite(workspace, key, *pins[key])


def _keys_named(name: str, keys: list[str]) -> list[str]:
    """`gsm8k` and `evals` both name `evals.gsm8k`."""
    name = name.removeprefix("sources.").removesuffix(".path")
    if not (found := [name] if name in keys else [key for key in keys if f".{name}." in f".{key}."]):
        raise BuildError(f"'{name}' is not a remote source, set or model. {suggest(name, keys)}")
    return found


def _rewrite(workspace: Workspace, name: str, path: Path, make: Callable[[], Pin]) -> None:
    def checksums() -> dict[str, str]:
        files = orjson.loads(path.read_bytes())["files"]
        return {file.get("withheld", file["name"]): file["checksum"] for file in files}

    before = {}
    with suppress(FileNotFoundError, ValueError, KeyError):
        before = checksums()
    write_pin(workspace, path, make())
    now = checksums()
    changed = sum(before[file] != now[file] for file in before.keys() & now.keys())
    new, gone = len(now.keys() - before.keys()), len(before.keys() - now.keys())
    print(f"{name}: {len(now):,} files pinned; {new:,} new, {changed:,} changed, {gone:,} gone.")
