"""What a user's own stage or plugin imports: further files of theirs, and installed distributions."""

import ast
import importlib.util
import re
import site
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from corpusmill.core.fingerprint import PACKAGE
from corpusmill.plugins import Plugin


@dataclass(frozen=True)
class Imports:
    files: frozenset[Path]  # not part of an installed package, so they have no version to track
    distributions: frozenset[str]  # with all that they require


def imports_of(scripts: Iterable[Path], root: Path, plugins: Sequence[Plugin] = ()) -> Imports:
    """Follows the imports of `scripts` and `plugins` as a stage in `root` would resolve them. Nothing is run."""
    files, installed = {*scripts, *(plugin.file.path for plugin in plugins if plugin.file)}, set[str]()
    waiting: list[Iterable[str]] = [_imported_names(path, "") for path in files]
    waiting.append([plugin.module_name for plugin in plugins if plugin.distribution])
    while waiting:
        for name in waiting.pop():
            top = name.partition(".")[0]
            if top == PACKAGE.name:
                continue
            for spec in _specs(name, root):
                if not spec.origin or not spec.has_location:  # built in, or a namespace package
                    continue
                if _is_installed(path := Path(spec.origin)):
                    installed.add(top)
                elif path not in files:
                    files.add(path)
                    waiting.append(_imported_names(path, spec.parent or ""))
    names = [name for module in installed - sys.stdlib_module_names for name in _owners().get(module, [])]
    names += [plugin.distribution for plugin in plugins if plugin.distribution]
    return Imports(frozenset(files), frozenset(_with_requirements(names)))


def _imported_names(path: Path, package: str) -> Iterator[str]:
    # Syntax errors are reported later, by the stage that runs the file.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import(names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module, names, level) if package or not level:
                    with suppress(ImportError):
                        base = importlib.util.resolve_name("." * level + (module or ""), package)
                        yield from (f"{base}.{alias.name}" for alias in names)
                case ast.Call(function, [ast.Constant(str(name)), *_]) if not name.startswith("."):
                    if ast.unparse(function).endswith(("import_module", "__import__")):
                        yield name


def _specs(name: str, root: Path) -> Iterator[ModuleSpec]:
    """The specs of the module and of each package above it."""
    top, *parts = name.split(".")
    spec = PathFinder.find_spec(top, [str(root), *sys.path])
    if spec is None:  # an editable install may bring a finder of its own
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(top)
    while spec:
        yield spec
        if not parts or not (folders := list(spec.submodule_search_locations or ())):
            return
        spec = _inside(folders, f"{spec.name}.{parts.pop(0)}")


def _inside(folders: list[str], name: str) -> ModuleSpec | None:
    """Searches by the last part of the name, since a namespace package's full name would need its parent imported."""
    if spec := PathFinder.find_spec(name.rpartition(".")[2], folders):
        spec.name = name
        if spec.submodule_search_locations is not None:
            spec.submodule_search_locations = list(spec.submodule_search_locations)
    return spec


def _is_installed(path: Path) -> bool:
    standard = Path(ast.__file__).parent
    is_standard = path.is_relative_to(standard)
    return is_standard or any(map(path.is_relative_to, [*site.getsitepackages(), site.getusersitepackages()]))


@cache
def _owners() -> Mapping[str, Sequence[str]]:
    """The distributions behind each importable name, such as scikit-learn for `sklearn`."""
    return metadata.packages_distributions()


def _with_requirements(names: list[str]) -> set[str]:
    found = set[str]()
    while names:
        if (name := re.sub(r"[-_.]+", "-", names.pop()).lower()) not in found:
            with suppress(metadata.PackageNotFoundError):
                needed = [line for line in metadata.requires(name) or [] if not re.search(r";.*\bextra\b", line)]
                names += (re.split(r"[^\w.-]", line)[0] for line in needed)
                found.add(name)
    return found
