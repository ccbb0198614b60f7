"""Finds the code that a Python file can run, and hashes it. Comments and docstrings do not count."""

import ast
import marshal
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from corpusmill.core import fingerprint
from corpusmill.core.files import write_bytes
from corpusmill.core.fingerprint import PACKAGE

# Strings are matched only to be kept, since a `#` or an empty line inside one is data. This is several times as fast
# as hashing the syntax tree, and gives the same hash under every version of Python.
_CODE_OR_COMMENT = re.compile(
    rb"""
    \ *+\#[^\n]*+                                        # a comment after code
    | \n\ *+(?:\#[^\n]*+)?(?=\n)                         # a line with no code
    | ((?:                                               # all else is kept:
        "{3}(?:[^"\\]++|\\.|"(?!""))*+"{3} | "(?:[^"\\]++|\\.)*+"
        | '{3}(?:[^'\\]++|\\.|'(?!'{2}))*+'{3} | '(?:[^'\\]++|\\.)*+'
        | [^"'\#\n\ ]++ | \ ++(?!\#) | \n(?!\ *+[\#\n])
    )++)
    """,
    re.DOTALL | re.VERBOSE,
)
# Libraries that cannot change a result. Any other counts, with its version.
_WITHOUT_EFFECT = {
    *sys.stdlib_module_names,
    *("botocore", "fsspec", "huggingface_hub", "requests", "s3fs", "tenacity", "upath", "urllib3"),  # they fetch bytes
    "aiohttp",  # so does this
    *("hydra", "omegaconf", "yaml"),  # they read settings, whose values are hashed
    *("distributed", "dvc", "pandera", "psutil", "rich", "tqdm"),  # they run, check or display the work
    "xxhash",  # if its hashes changed, so would every key
}
# Imports whose results depend on distributions with other names.
_DISTRIBUTIONS = {
    "dateutil": ("python-dateutil",),
    "fasttext": ("fasttext-community",),
    "markdown_it": ("markdown-it-py",),
    "trafilatura": ("trafilatura", "lxml", "htmldate"),
}
_PATTERN = re.compile(rb'"(\w+/\*(?:/\w+)?\.py)"')
_OWN_DIGEST = fingerprint.of_file(Path(__file__)).encode()


@dataclass(frozen=True)
class Code:
    """Our modules and their data files, and the top-level names of the other libraries that they import."""

    files: frozenset[Path]
    libraries: frozenset[str]

    @property
    def digest(self) -> str:
        """A hash of the files, without the libraries."""
        return fingerprint.of_value(sorted(map(_digest, self.files)))

    @property
    def versions(self) -> dict[str, str | None]:
        """By distribution, for the libraries that can change a result. None for one that is not installed."""
        names = (name for module in self.libraries - _WITHOUT_EFFECT for name in _DISTRIBUTIONS.get(module, [module]))
        return {name: fingerprint.version_of(name) for name in names}


def code_of(*starts: Path, patterns: bool = True, skip: Collection[Path] = ()) -> Code:
    """Follow the imports of these files through this package, those inside functions too.

    Modules that are imported by a computed name are found through quoted `patterns`, such as `"formats/*.py"`.
    Imports under `if TYPE_CHECKING` are left out, or an edit to any parameter would extract every source again.
    So is this module: a change to it that matters changes the hashes themselves.
    """
    files, libraries, waiting = set(starts), set[str](), list(starts)
    while waiting:
        _, found, matched = _read_module(waiting.pop())
        new = (found.files | matched if patterns else found.files) - files - {Path(__file__), *skip}
        waiting += (path for path in new if path.suffix == ".py")
        files |= new
        libraries |= found.libraries
    return Code(frozenset(files), frozenset(libraries))


@cache
def _digest(path: Path) -> str:
    return _read_module(path)[0] if path.suffix == ".py" else fingerprint.of_file(path)


@cache
def _read_module(path: Path) -> tuple[str, Code, frozenset[Path]]:
    """Its hash; its direct imports, with the files beside it whose names it quotes; and what its patterns match."""
    source = path.read_bytes()
    if path.is_relative_to(PACKAGE) or path.parent == PACKAGE.parent / "stages":
        source, names = _parse_ours(path, source)
    else:  # a user's code may read its own docstrings, or use syntax that `without_comments` does not know
        names = set(_imported_names(list(_statements(ast.parse(source).body))))
    files = {file for name in names for file in _files_of_module(name)}
    quoted = set(os.listdir(os.fsencode(path.parent))).intersection(source.split(b'"'))  # noqa: PTH208
    files.update(filter(Path.is_file, (path.parent / os.fsdecode(name) for name in quoted)))
    matched = frozenset(file for pattern in _PATTERN.findall(source) for file in path.parent.glob(pattern.decode()))
    libraries = frozenset(name.partition(".")[0] for name in names) - {PACKAGE.name}
    return fingerprint.of_bytes(source), Code(frozenset(files), libraries), matched


def _parse_ours(path: Path, source: bytes) -> tuple[bytes, set[str]]:
    """Its code and the names that it imports. They are saved beside its bytecode, since every build needs them."""
    saved, key = path.parent / "__pycache__" / f"{path.stem}.parsed", fingerprint.of_bytes(_OWN_DIGEST + source)
    with suppress(OSError, EOFError, TypeError, ValueError):
        found, code, names = marshal.loads(saved.read_bytes())
        if found == key:
            return code, names
    statements = list(_statements(ast.parse(source).body))
    code, names = without_comments(source, statements), set(_imported_names(statements))
    with suppress(OSError):  # an installation may be read-only
        write_bytes(saved, marshal.dumps((key, code, names)))
    return code, names


@cache
def _files_of_module(name: str) -> list[Path]:
    """Empty unless it is a module of ours."""
    package, *parts = name.split(".")
    if package != PACKAGE.name or not parts:
        return []
    module = PACKAGE.joinpath(*parts)
    return [file for file in (module.with_suffix(".py"), module / "__init__.py") if file.is_file()]


def without_comments(source: bytes, statements: list[ast.stmt]) -> bytes:
    """The source without comments, empty lines, and the docstrings among its `statements`."""
    lines = source.splitlines()
    for node in statements:
        match node:
            case ast.Expr(ast.Constant(str()), lineno=first, end_lineno=int(last)):
                around = lines[first - 1][: node.col_offset] + lines[last - 1][node.end_col_offset :]
                lines[first - 1 : last] = [around] + [b""] * (last - first)
    return b"".join(_CODE_OR_COMMENT.findall(b"\n".join([b"", *lines, b""])))


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """All statements at any depth, except those under `if TYPE_CHECKING`."""
    for node in body:
        yield node
        if not hasattr(node, "body") and not isinstance(node, ast.Match):
            continue
        is_for_types = isinstance(node, ast.If) and getattr(node.test, "id", None) == "TYPE_CHECKING"
        for part in ("orelse",) if is_for_types else ("body", "orelse", "handlers", "finalbody", "cases"):
            yield from _statements(getattr(node, part, []))


def _imported_names(statements: list[ast.stmt]) -> Iterator[str]:
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
