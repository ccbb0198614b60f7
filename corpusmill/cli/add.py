"""`corpusmill add`"""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any, get_args

from corpusmill.build.files import write_bytes
from corpusmill.build.paths import Workspace
from corpusmill.build.pinning import list_files
from corpusmill.build.shards import Pinned
from corpusmill.config.base import PROFILES
from corpusmill.config.load import format_params, parse_config, read_params
from corpusmill.config.model import Config
from corpusmill.config.sources import Kind, Source
from corpusmill.errors import BuildError
from corpusmill.sources.kinds import check_readable, kind_of
from corpusmill.sources.profiles import guess_profile, is_source_tree
from corpusmill.sources.record import Reading


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="how reports and parameters refer to it")
    parser.add_argument("path", metavar="PATH", nargs="+", help="a file, a folder, or a glob in quotes")
    parser.add_argument("--kind", choices=(*get_args(Kind), "eval"), help="the format, or eval for an evaluation set")
    parser.add_argument("--domain", help="its part of the mixture (default: NAME)")
    parser.add_argument("--profile", choices=PROFILES, help="the kind of text, which decides the rules that apply")
    parser.add_argument("--text-field", metavar="FIELD", help="the field that holds the text of each record")
    parser.add_argument("--encoding", help="of text and JSONL files that are not UTF-8")
    parser.add_argument("--licence", metavar="SPDX_ID", help="of documents that state none")


def run(arguments: Namespace) -> None:
    if len(arguments.path) > 1:
        raise BuildError(
            "A source has one path. If you gave a glob, put it in quotes so that the shell leaves it whole."
        )
    workspace = Workspace.find()
    values = read_params(workspace.params, resolve=False)
    section = "evals" if arguments.kind == "eval" else "sources"
    declared = values[section] = values.get(section) or {}
    if arguments.name in declared:
        raise BuildError(f"{section}.{arguments.name} exists. Choose another name, or edit it in params.yaml.")
    declared[arguments.name] = {"path": _stored_path(workspace, arguments.path[0])}

    if section == "evals":
        _parse(values)
        if "://" not in arguments.path[0]:
            _find_files(workspace, declared[arguments.name]["path"])
        summary = "an evaluation set"
    else:
        summary = _complete_source(workspace, values, arguments)
    write_bytes(workspace.params, format_params(values).encode())
    print(f"Added {arguments.name}: {summary}.")


def _stored_path(workspace: Workspace, typed: str) -> str:
    """Relative inside the workspace and absolute outside it, so that the workspace can be moved."""
    if "://" in typed:
        return typed
    path = Path(os.path.normpath(Path.cwd() / Path(typed).expanduser()))
    if workspace.root.is_relative_to(path) or path.is_relative_to(workspace.data / "extract"):
        raise BuildError(f"{path} holds the workspace's own files. Name the folder that has only the raw data.")
    return str(path.relative_to(workspace.root) if path.is_relative_to(workspace.root) else path)


def _parse(values: dict[str, Any]) -> Config:
    from omegaconf import OmegaConf

    resolved: Any = OmegaConf.to_container(OmegaConf.create(values), resolve=True)
    return parse_config(resolved)


def _find_files(workspace: Workspace, path: str) -> list[Pinned]:
    if "://" in path:
        raise BuildError(f"A source is read from local files. Download {path}, and add the copy.")
    folder, names = list_files(workspace.locate(path))
    if not names:
        raise BuildError(f"'{path}' matches no file.")
    return [Pinned(name, (folder / name).stat().st_size, "", folder / name) for name in names]


def _complete_source(workspace: Workspace, values: dict[str, Any], arguments: Namespace) -> str:
    """Write out every key, since `dvc exp run -S` can set only those that exist."""
    name, entry = arguments.name, values["sources"][arguments.name]
    files = _find_files(workspace, entry["path"])
    entry |= {
        "kind": arguments.kind or ("text" if is_source_tree(files) else None),
        "domain": arguments.domain or name,
        "text_field": arguments.text_field,
        "encoding": arguments.encoding,
        "licence": arguments.licence,
    }
    config = _parse(values)
    source: Source = config.sources[name]
    check_readable(name, source, [file.name for file in files])
    guessed = guess_profile(name, files, Reading(source.layout, config.extract))  # also proves that it can be read
    profile = arguments.profile or guessed
    values["sources"][name] = {"path": entry["path"]} | source.model_dump() | {"profile": profile}

    mix = values.setdefault("mix", {})
    for parent, key in ((mix, "weights"), (mix, "max_epochs"), (mix.setdefault("anneal", {}), "weights")):
        parent.setdefault(key, {}).setdefault(source.domain, None)
    kinds = Counter(source.kind or kind_of(file.name) or "unreadable" for file in files)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    size = sum(file.size for file in files) / 1e6
    return f"{counts} file{'s' * (len(files) > 1)}, {size:,.1f} MB, domain {source.domain}, profile {profile}"
