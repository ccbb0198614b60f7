"""Three-way merges: `old` is what the earlier release wrote, `yours` the workspace's, and `new` this release's."""

import json
import subprocess
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from corpusmill.config.editing import Values, edit_yaml
from corpusmill.core.errors import BuildError

ABSENT: Any = object()
# Their lists are merged item by item. Any other list is one value.
_FILES_OF_LISTS = ("dvc.yaml", "conf/config.yaml")
_GENERATED = ("conf/params.schema.json", "conf/version")


@dataclass
class Upgrade:
    """Every change is computed before any is written, so that a refusal leaves the workspace as it was."""

    files: dict[str, bytes | None] = field(default_factory=dict)  # None deletes the file
    changes: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)


@dataclass
class Merge:
    """Takes each of the release's changes unless the user changed the same value."""

    merge_lists: bool = False
    taken: list[tuple[str, Any, Any]] = field(default_factory=list)  # key, your value, the new one
    conflicts: list[tuple[str, Any, Any]] = field(default_factory=list)

    def values(self, old: Any, yours: Any, new: Any, key: str = "") -> Any:
        if isinstance(yours, dict) and isinstance(new, dict):
            return self._maps(old if isinstance(old, dict) else {}, yours, new, key)
        if new in (old, yours):
            return yours
        if yours == old:
            self.taken.append((key, yours, new))
            return new
        if self.merge_lists and all(isinstance(value, list) for value in (old, yours, new)):
            return list(self._maps(_by_name(old), _by_name(yours), _by_name(new), key).values())
        self.conflicts.append((key, yours, new))
        return yours

    def _maps(self, old: Values, yours: Values, new: Values, key: str) -> Values:
        names, place = list(yours), 0
        for name in new:  # a new key goes after the one that precedes it in the release
            if name not in names:
                names.insert(place, name)
            place = names.index(name) + 1
        merged = {}
        for name in names:
            inner = f"{key}.{name}" if key else name
            value = self.values(old.get(name, ABSENT), yours.get(name, ABSENT), new.get(name, ABSENT), inner)
            if value is not ABSENT:
                merged[name] = value
        return merged


def _by_name(items: list[Any]) -> Values:
    """An item of DVC's or Hydra's lists is a name, or a map from a name to its options."""
    named: Values = {}
    for item in items:
        name = str(next(iter(item), "") if isinstance(item, dict) else item)
        named[f"{name} {len(named)}" if name in named else name] = item
    return named


def show(value: Any) -> str:
    return "absent" if value is ABSENT else json.dumps(value, ensure_ascii=False)


def merge_file(upgrade: Upgrade, root: Path, name: str, old: str | None, new: str | None) -> None:
    """`old` or `new` is None where that release has no such file."""
    content = (root / name).read_bytes() if (root / name).is_file() else None
    yours = None if content is None else content.decode(errors="surrogateescape").replace("\r\n", "\n")
    if new in (old, yours):
        return
    if yours == old or name in _GENERATED:
        upgrade.files[name] = None if new is None else new.encode()
        upgrade.changes.append(f"{name}: {'removed' if new is None else 'added' if yours is None else 'updated'}")
    elif content is None or new is None:
        return  # the user deleted the file, or edited one that is now theirs alone
    elif old is None:
        _leave_beside(upgrade, name, new, "this release has a file of the same name")
    else:
        _merge_edits(upgrade, name, old.encode(), content, new.encode())


def _merge_edits(upgrade: Upgrade, name: str, old: bytes, yours: bytes, new: bytes) -> None:
    merged = _merge_lines(old, yours, new)
    conflicts = [] if merged else ["the same lines"]
    if name in _FILES_OF_LISTS or (not merged and name.endswith((".yaml", ".yml"))):
        load = partial(load_yaml, name)
        merge = Merge(merge_lists=name in _FILES_OF_LISTS)
        values = merge.values(load(old), load(yours), load(new))
        try:  # the merge of lines also brings the release's comments
            merged = edit_yaml(name, merged or yours, values, load, _dump_yaml)
        except (BuildError, yaml.YAMLError):
            merged = edit_yaml(name, yours, values, load, _dump_yaml)
        conflicts = [key for key, _, _ in merge.conflicts]
    if merged and merged != yours:
        upgrade.files[name] = merged
        upgrade.changes.append(f"{name}: updated, with your edits kept")
    if conflicts:
        _leave_beside(upgrade, name, new.decode(), f"you and this release both changed {', '.join(conflicts)}")


def _merge_lines(old: bytes, yours: bytes, new: bytes) -> bytes | None:
    """None if the edits overlap."""
    ending = b"\r\n" if b"\r\n" in yours else b"\n"
    sides = {"yours": yours, "old": old.replace(b"\n", ending), "new": new.replace(b"\n", ending)}
    with TemporaryDirectory() as folder:
        for name, content in sides.items():
            Path(folder, name).write_bytes(content)
        done = subprocess.run(["git", "merge-file", "--stdout", *sides], cwd=folder, capture_output=True)
    return None if done.returncode else done.stdout


def _leave_beside(upgrade: Upgrade, name: str, new: str, reason: str) -> None:
    upgrade.files[f"{name}.new"] = new.encode()
    upgrade.to_do.append(f"{name}: {reason}. Yours is kept. Compare it with {name}.new, then delete that file.")


def _dump_yaml(values: Values) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=120)


def load_yaml(name: str, content: bytes) -> Values:
    """As YAML 1.2, which DVC and GitHub read: a workflow's key `on` must not become a boolean."""
    try:
        values = YAML(typ="safe").load(content)
    except YAMLError as error:
        raise BuildError(f"{name} cannot be read: {error}") from None
    if not isinstance(values, dict):
        raise BuildError(f"{name} must be a map of keys to values.")
    return values
