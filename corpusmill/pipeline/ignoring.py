"""Keeps raw inputs out of git, and a user's own files out of DVC's outputs."""

import glob
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from corpusmill.config.generation import synthesis_of
from corpusmill.config.references import file_references
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes
from corpusmill.pipeline.outputs import FOREACH_STAGES, FURTHER_NAMES, OF_EVERY_STAGE
from corpusmill.pipeline.paths import TEMPLATE, Workspace

if TYPE_CHECKING:
    from corpusmill.config.model import Config

# Files that belong in git with params.yaml: plugins, word and block lists, tokenizers, chat templates and trainers.
_SETTINGS = re.compile(
    r"(clean|signals|screen\.custom|pack|sources|tokenizer|harm\.block_lists)\.|instruct\..*\.(template|tokenizer)$"
    r"|proxies\.[^.]*\.files\."
    r"|synthesis\..*\.prompt$|instruct\.[^.]+\.(clean|signals|screen)\."
)
_DVC_BLOCK = "# Written by corpusmill: DVC tracks, and so deletes, only the names that a build uses.", "# End"


def ignore_inputs(workspace: Workspace, config: "Config") -> None:
    """Have git ignore each raw input that lies in the workspace."""
    path = workspace.home / ".gitignore"
    present = {line.rstrip("/") for line in _lines(path)}
    for pattern in _raw_patterns(workspace, config):
        if present.isdisjoint(_with_parents(pattern)):
            add_lines(path, [pattern])
            present.add(pattern)


def refuse_tracked_inputs(workspace: Workspace, config: "Config") -> None:
    """.gitignore has no effect on a file that git already tracks."""
    if tracked := _tracked_inputs(workspace, config):
        first = os.fsdecode(tracked[0])
        raise BuildError(
            f"git tracks {len(tracked):,} raw input files, such as {first!r}, and they are not redacted. "
            "Run `git rm -r --cached PATH` on them or their folder, which leaves the files on disk. Earlier commits "
            "still hold them. To commit them on purpose, put a line `!/PATH` in .gitignore."
        )


def untrack_inputs(workspace: Workspace, config: "Config") -> list[str]:
    """Take raw inputs out of git's index, and return their names. The files stay on disk."""
    if tracked := _tracked_inputs(workspace, config):
        command = ["git", "update-index", "--force-remove", "-z", "--stdin"]
        if subprocess.run(command, input=b"\0".join([*tracked, b""]), cwd=workspace.home).returncode:
            raise BuildError("git could not stop tracking the raw input files, for the reason above.")
    return list(map(os.fsdecode, tracked))


def _tracked_inputs(workspace: Workspace, config: "Config") -> list[bytes]:
    if not (options := [f"--exclude={pattern}" for pattern in _raw_patterns(workspace, config)]):
        return []
    command = ["git", "ls-files", "-z", "--cached", "--ignored", *options]
    names = subprocess.run(command, cwd=workspace.home, capture_output=True).stdout.split(b"\0")[:-1]
    # A symbolic link holds no data, and neither do the files that only tell git or DVC about a folder.
    return [
        name
        for name in names
        if not name.endswith((b".gitignore", b".gitkeep", b".dvc"))
        and not (workspace.home / os.fsdecode(name)).is_symlink()
    ]


def _raw_patterns(workspace: Workspace, config: "Config") -> Iterator[str]:
    """A .gitignore pattern for each input, unless that file names the input or its folder after a `!`."""
    present = {line.rstrip("/") for line in _lines(workspace.home / ".gitignore")}
    for pattern in sorted({pattern for typed in _inputs(config) for pattern in _patterns(workspace, typed)}):
        if present.isdisjoint(f"!{line}" for line in _with_parents(pattern)):
            yield pattern


def _with_parents(pattern: str) -> set[str]:
    return {pattern, *map(str, PurePosixPath(pattern).parents)}


def _inputs(config: "Config") -> Iterator[str]:
    yield from (source.path for source in config.sources.values())
    yield from filter(None, [config.engine.store])  # it holds the text before redaction
    for section in type(config).model_fields:
        for key, reference, marker in file_references(getattr(config, section), section):
            if not _SETTINGS.match(key) and reference not in (*marker.built_in, *dict(marker.aliases)):
                yield reference


def _patterns(workspace: Workspace, typed: str) -> Iterator[str]:
    """For the path as it is written and for where its links lead, as far as those are in the workspace."""
    if "://" in typed or synthesis_of(typed):
        return
    place = workspace.locate(typed)
    # A name such as `notes [2024]` is a glob only where no file has it.
    if not (existing := next((path for path in (place, *place.parents) if path.exists()), None)):
        return
    rest = place.relative_to(existing).parts
    if rest and not glob.has_magic(typed):  # a Hub id, or a mistake
        return
    for start in (Path(os.path.normpath(existing)), existing.resolve()):
        if start.is_relative_to(home := workspace.home.resolve()):
            names = [re.sub(r"[\\*?\[]| $", r"\\\g<0>", name) for name in start.relative_to(home).parts]
            if names or rest:
                yield "/" + "/".join([*names, *rest]).replace("\n", "?")


def show_dvc_only_our_names(workspace: Workspace, declared: Iterable[str] = ()) -> None:
    """Bring our block of .dvcignore up to date. A workspace's own stage may write any name.

    A `foreach` stage's folder is listed only while it is `declared`. `dvc checkout` deletes the folder of a stage
    that is gone, unless it can see a file there that it did not write.
    """
    stages = [script.stem for script in sorted(TEMPLATE.glob("stages/*.py")) if workspace.is_installed(script.stem)]
    names = [stage for stage in stages if stage != "preflight"]
    if "pack" in stages:
        names.insert(0, "dataset")
    block = [f"/data/{name}/*" for name in names if name not in FOREACH_STAGES]
    for stage, _, name in sorted(stage.partition("@") for stage in declared):
        if name and stage in stages:
            block.append(f"/data/{stage}/{name}/*")
    block += ["/data/plan/*", "!/data/plan/*.json", "/data/replies/*/*/*", "!/data/replies/*/*/README"]
    block += [f"!/data/**/{pattern}" for pattern in OF_EVERY_STAGE]
    for name in names:
        folder = f"/data/{name}/*" if name in FOREACH_STAGES else f"/data/{name}"
        block += [f"!{folder}/{pattern}" for pattern in FURTHER_NAMES.get(name, ())]
    first, last = _DVC_BLOCK
    lines = _lines(path := workspace.root / ".dvcignore")
    start = lines.index(first) if first in lines else len(lines)
    end = lines.index(last, start) + 1 if last in lines[start:] else start
    if lines[start:end] != (block := [first, *block, last]):
        write_bytes(path, os.fsencode("\n".join([*lines[:start], *block, *lines[end:], ""])))


def add_lines(path: Path, patterns: Iterable[str]) -> None:
    present = _lines(path)
    if new := [pattern for pattern in patterns if pattern not in present]:
        write_bytes(path, os.fsencode("\n".join([*present, *new, ""])))


def _lines(path: Path) -> list[str]:
    return list(map(os.fsdecode, path.read_bytes().splitlines())) if path.exists() else []
