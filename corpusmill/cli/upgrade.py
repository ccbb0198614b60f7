"""`corpusmill upgrade`"""

import re
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from configobj import ConfigObj, ConfigObjError

from corpusmill.cli.init import DVC_SETTINGS, IGNORED
from corpusmill.config.editing import Values
from corpusmill.config.model import Config
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes
from corpusmill.core.fingerprint import PACKAGE
from corpusmill.pipeline.ignoring import add_lines, ignore_inputs, show_dvc_only_our_names, untrack_inputs
from corpusmill.pipeline.paths import TEMPLATE, Workspace
from corpusmill.pipeline.upgrading.imports import Moves, rewrite_imports
from corpusmill.pipeline.upgrading.merging import Merge, Upgrade, load_yaml, merge_file
from corpusmill.pipeline.upgrading.params import upgrade_params
from corpusmill.pipeline.upgrading.releases import Release, describe_definitions, describe_files, recorded_releases
from corpusmill.pipeline.version import VERSION_FILE, installed_version, workspace_version

_BEFORE_0_3 = ("0.1.0", "0.2.0")
_STAGE_IMPORT = b"from corpusmill.pipeline.stage import Stage"


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "Your values, comments, presets and stages are kept. Review the result with `git diff`."


def run(arguments: Namespace) -> None:
    workspace = Workspace.find()
    root, version = workspace.root, workspace_version(workspace.root)
    if version == installed_version():
        print(f"This workspace is up to date ({version}).")
        return
    if not shutil.which("git"):
        raise BuildError("A workspace is a git repository, and git is not installed.")
    release, files, upgrade = _release_of(root, version), describe_files(TEMPLATE), Upgrade()
    _refuse_clashing_stages(workspace, release, files)
    config = upgrade_params(upgrade, workspace, release)
    for name in release.files | files:
        merge_file(upgrade, root, name, release.files.get(name), files.get(name))
    _upgrade_dvc_config(upgrade, workspace, release)
    _upgrade_own_code(upgrade, workspace, release, config)
    upgrade.to_do += _manual_steps(workspace, release, config)

    version_file = upgrade.files.pop(VERSION_FILE)
    for name, content in upgrade.files.items():
        _write(root / name, content)
    _upgrade_ignore_files(upgrade, workspace, config)
    _write(root / VERSION_FILE, version_file)  # last, so that an interrupted upgrade can be run again

    print(f"Upgraded from {release.version} to {installed_version()}:", *upgrade.changes, sep="\n  ")
    if upgrade.to_do:
        print("Left for you:", *upgrade.to_do, sep="\n  ")
    print("Next:", "git add --all && git commit -m 'Upgrade corpusmill'", "dvc repro", "corpusmill diff", sep="\n  ")


def _release_of(root: Path, version: str | None) -> Release:
    """Without a version file, take the release whose files best match the workspace's."""

    def unedited(release: Release) -> int:
        present = (name for name in release.files if (root / name).is_file())
        return sum((root / name).read_text("utf-8", errors="replace") == release.files[name] for name in present)

    releases = [release for release in recorded_releases() if version in (None, release.version)]
    if not releases:
        raise BuildError(f"{VERSION_FILE} says '{version}', not a known release. Restore it with `git restore`.")
    if not unedited(release := max(releases, key=unedited)):
        raise BuildError(f"{root} has none of the files that `corpusmill init` writes, so it cannot be upgraded.")
    return release


def _stages(dvc_yaml: bytes) -> Values:
    return load_yaml("dvc.yaml", dvc_yaml).get("stages") or {}


def _refuse_clashing_stages(workspace: Workspace, release: Release, files: dict[str, str]) -> None:
    """A user's stage that has the name of a new built-in stage would take its place."""
    yours, new = _stages(workspace.graph.read_bytes()), _stages(files["dvc.yaml"].encode())
    for name in sorted(new.keys() - _stages(release.files["dvc.yaml"].encode()).keys()):
        if yours.get(name, new[name]) != new[name]:
            raise BuildError(
                f"This release has a stage '{name}', and so has your dvc.yaml. Nothing was changed. "
                "Rename your stage, with its file and its folder in data/, and run `corpusmill upgrade` again."
            )


def _upgrade_dvc_config(upgrade: Upgrade, workspace: Workspace, release: Release) -> None:
    try:
        yours = ConfigObj(str(workspace.dvc_config), encoding="utf-8", interpolation=False, indent_type="    ")
    except ConfigObjError as error:
        raise BuildError(f".dvc/config cannot be read: {error}") from None
    new = {section: {key: str(value) for key, value in values.items()} for section, values in DVC_SETTINGS.items()}
    merge = Merge()
    merged = merge.values(ConfigObj(release.dvc_config.splitlines()).dict(), yours.dict(), new)
    if merge.taken:
        yours.merge(merged)
        yours.write(content := BytesIO())
        upgrade.files[".dvc/config"] = content.getvalue()
        upgrade.changes += (f".dvc/config: {key} is now {value}" for key, _, value in merge.taken)


def _upgrade_own_code(upgrade: Upgrade, workspace: Workspace, release: Release, config: Config) -> None:
    built_in = _stages(release.files["dvc.yaml"].encode())
    moves = None
    for path in _own_code(workspace, config):
        name, source = path.relative_to(workspace.root).as_posix(), path.read_bytes()
        edited = source
        if b"corpusmill" in source or b"def run(stage" in source:
            moves = moves or Moves(release.definitions, describe_definitions(PACKAGE))
            edited = rewrite_imports(upgrade, name, source, moves)
        starts_run = re.search(rb"^def run\(\s*(stage|workspace)\b", edited, re.MULTILINE)
        if starts_run and path.parent == workspace.own_stages and path.stem in built_in:
            if _STAGE_IMPORT not in edited:  # which marks the file as a stage, and not a script of the same name
                edited = edited.rstrip() + b"\n\n\n" + _STAGE_IMPORT + b"  # marks this file as a stage\n"
                upgrade.changes.append(f"{name}: added `{_STAGE_IMPORT.decode()}`")
            upgrade.to_do.append(f"{name} replaces a built-in stage. Compare it with this release's {TEMPLATE / name}.")
        if release.version in _BEFORE_0_3 and re.search(rb"Column\(pl\.(String|Utf8)(?!.*holds=)", source):
            upgrade.to_do.append(
                f'{name}: string columns are now redacted. Give `holds="name"` to any that must not be.'
            )
        if edited != source:
            upgrade.files[name] = edited


def _own_code(workspace: Workspace, config: Config) -> list[Path]:
    """The Python files at the top, in stages/, and beside those that a stage or function names. Others may be data."""
    root = workspace.root
    named = re.findall(r"[\w./-]+\.py\b", workspace.graph.read_text("utf-8"))
    named += [
        plugin.file
        for plugin in (*config.clean.custom.values(), *config.signals.custom.values())
        if plugin and plugin.file
    ]
    folders = {root, *((root / name).parent.resolve() for name in named)}
    files = {path for folder in folders if folder.is_relative_to(root) for path in folder.glob("*.py")}
    return sorted(filter(Path.is_file, files | set(workspace.own_stages.rglob("*.py"))))


def _manual_steps(workspace: Workspace, release: Release, config: Config) -> Iterator[str]:
    """The changelog's steps that concern this workspace, and that need a person's decision or the network."""
    if release.version == "0.1.0" and config.pack.format == "nanotron":
        yield "Point nanotron's `dataset_folder` at data/dataset/train."
    if release.version not in _BEFORE_0_3:
        return
    if any(b"remote" in path.read_bytes() for path in workspace.dvc_config.parent.glob("config*")):
        yield (
            "Builds pushed before 0.3.0 may hold personal data in file names, titles and metadata. "
            "Build and push, then remove the old builds from the remote with `dvc gc --cloud`."
        )
    if any(workspace.root.glob("pins/*.json")):
        yield "Run `corpusmill refresh`, which rewrites the pins without personal data, and commit pins/."
    if any("wikimedia.org" in source.path for source in config.sources.values()):
        yield "To download from Wikimedia, set CORPUSMILL_CONTACT to your e-mail address or web page."
    if "alpha_ratio" in config.filter.by_language.get("zh", {}):
        yield "filter.by_language.zh.alpha_ratio may no longer be needed: the rule now allows for Chinese."


def _upgrade_ignore_files(upgrade: Upgrade, workspace: Workspace, config: Config) -> None:
    def contents() -> dict[str, bytes]:
        return {name: path.read_bytes() for name in IGNORED if (path := workspace.root / name).exists()}

    before = contents()
    for name, patterns in IGNORED.items():
        add_lines(workspace.root / name, patterns)
    ignore_inputs(workspace, config)
    show_dvc_only_our_names(workspace)
    upgrade.changes += (f"{name}: updated" for name, content in contents().items() if content != before.get(name))
    if untracked := untrack_inputs(workspace, config):
        upgrade.changes.append(f"git no longer tracks {len(untracked):,} raw input files, such as {untracked[0]}")
        upgrade.to_do.append(
            "Earlier commits still hold those raw files, and other clones need their own copies. To go on committing "
            "them, put a line `!/PATH` in .gitignore and `git add` them again."
        )


def _write(path: Path, content: bytes | None) -> None:
    """An edited file keeps its permissions, and a link stays a link."""
    if content is None:
        path.unlink()
        return
    mode = path.stat().st_mode if path.exists() else None
    write_bytes(path.resolve(), content)
    if mode:
        path.chmod(mode)
