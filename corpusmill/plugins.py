"""The registry of readers, cleaners, signals, output formats and dropping stages. See docs/extending.md.

A plugin is an object in a module. Ours are listed here, an installed package lists its own as entry points in the same
form, and a workspace names a file in `params.yaml`. Nothing is imported until it is used.
"""

import importlib.util
import inspect
import math
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from corpusmill.core.errors import BuildError, suggest

if TYPE_CHECKING:
    import polars as pl

    from corpusmill.config.base import PluginSettings
    from corpusmill.core.shards import HashedFile
    from corpusmill.core.text.columns import FileLookup

Group = Literal["readers", "cleaners", "signals", "formats", "stages"]  # of entry points: `corpusmill.readers` etc.
Function = TypeVar("Function", bound=Callable[..., object])

BUILT_IN: dict[Group, dict[str, str]] = {
    "readers": {
        "arrow": "corpusmill.sources.readers.arrow:read",
        "code": "corpusmill.sources.readers.code:read",
        "converted": "corpusmill.sources.readers.converted:read",
        "csv": "corpusmill.sources.readers.csv:read",
        "docx": "corpusmill.sources.readers.docx.reader:read",
        "epub": "corpusmill.sources.readers.epub:read",
        "html": "corpusmill.sources.readers.html.reader:read",
        "jats": "corpusmill.sources.readers.jats.reader:read",
        "jsonl": "corpusmill.sources.readers.jsonl:read",
        "latex": "corpusmill.sources.readers.latex.reader:read",
        "mediawiki": "corpusmill.sources.readers.mediawiki.reader:read",
        "parquet": "corpusmill.sources.readers.parquet:read",
        "pdf": "corpusmill.sources.readers.pdf.reader:read",
        "reddit": "corpusmill.sources.readers.reddit:read",
        "stackexchange": "corpusmill.sources.readers.stackexchange:read",
        "text": "corpusmill.sources.readers.text:read",
        "warc": "corpusmill.sources.readers.warc:read",
    },
    "cleaners": {
        "repair": "corpusmill.prepare.cleaning.shard:repaired",
        "boilerplate": "corpusmill.prepare.cleaning.shard:without_boilerplate",
        "menus": "corpusmill.prepare.cleaning.shard:without_menus",
        "lines": "corpusmill.prepare.cleaning.shard:after_line_rules",
    },
    "signals": {
        "languages": "corpusmill.scoring.signals.shard:languages",
        "measures": "corpusmill.scoring.signals.shard:measure_signals",
        "page_models": "corpusmill.scoring.pages.model:score_pages",
    },
    "stages": {  # in the order in which they run
        "filter": "corpusmill.scoring.rules.decide:failed_rules",
        "screen": "corpusmill.scoring.rules.decide:failed_rules",
        "decontaminate": "corpusmill.contamination.decisions:contaminated",
        "dedup": "corpusmill.dedup.duplicates:duplicates_and_references",
        "rewrite": "corpusmill.dedup.rewriting.recheck:empty_or_copied",
    },
    "formats": {
        "huggingface": "corpusmill.dataset.packing.record_formats:HUGGINGFACE",
        "jsonl": "corpusmill.dataset.packing.record_formats:JSONL",
        "llmc": "corpusmill.dataset.packing.flat_formats:LLMC",
        "megatron": "corpusmill.dataset.packing.flat_formats:MEGATRON",
        "nanogpt": "corpusmill.dataset.packing.flat_formats:NANOGPT",
        "nanotron": "corpusmill.dataset.packing.flat_formats:NANOTRON",
        "parquet": "corpusmill.dataset.packing.record_formats:PARQUET",
    },
}
# The sections of params.yaml that list plugins under `custom`.
_CUSTOM: dict[str, Group] = {"clean": "cleaners", "signals": "signals", "screen": "stages"}


def batched(function: Function) -> Function:
    """Marks a plugin that takes a Polars frame of documents, and returns one value for each row."""
    vars(function)["is_batched"] = True
    return function


def returns_columns(*names: str) -> Callable[[Function], Function]:
    """Marks a cleaner or signal that takes a frame of documents, and returns these columns for all of its rows."""

    def mark(function: Function) -> Function:
        vars(function)["columns"] = names
        return function

    return mark


def returns_drops(function: Function) -> Function:
    """Marks a stage that takes a frame of documents, and returns the `row` and `reason` of each one to drop."""
    vars(function)["returns_drops"] = True
    return function


def as_number(value: Any) -> float | None:
    if value is not None and (isinstance(value, str) or not math.isfinite(value)):
        raise ValueError(f"a value must be a finite number or None, not {value!r:.40}")
    return None if value is None else float(value)


def as_text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a cleaner must return a string, not {type(value).__name__}")
    return value.encode().decode()  # refuses a lone surrogate


@dataclass(frozen=True)
class Plugin:
    """Small enough to send to a worker, which loads the code."""

    key: str  # in params.yaml, for messages
    name: str
    target: str  # `module:object`, or only the object's name if there is a `file`
    file: "HashedFile | None" = None
    distribution: str | None = None  # the installed package that declares it
    parameters: dict[str, object] = field(default_factory=dict)

    @property
    def module_name(self) -> str:
        return self.target.rpartition(":")[0]

    @property
    def is_built_in(self) -> bool:
        return not (self.file or self.distribution)

    def module(self) -> ModuleType:
        return _run_file(self.file) if self.file else importlib.import_module(self.module_name)

    def load(self) -> Any:
        module, attribute = self.module(), self.target.rpartition(":")[2]
        if self.file and attribute not in vars(module):
            functions = [name for name, value in vars(module).items() if callable(value)]
            raise BuildError(f"{self.file.name} has no such function. {suggest(attribute, functions)}")
        return reduce(getattr, attribute.split("."), module)

    def function(self, inputs: int) -> "partial[Any]":
        """The plugin with its parameters filled in. The caller passes `inputs` further arguments."""
        if not callable(function := self.load()):
            raise BuildError(f"should be a function, and is of type {type(function).__name__}.")
        if self.parameters and not self.is_built_in:
            declared = list(inspect.signature(function).parameters.values())[inputs:]
            names = [parameter.name for parameter in declared]
            takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared)
            if not takes_any and (unknown := sorted(self.parameters.keys() - names)):
                raise BuildError(f"the function has no parameter '{unknown[0]}'. {suggest(unknown[0], names)}")
        return partial(function, **self.parameters)

    def has_mark(self, name: str) -> bool:
        with self.reporting():
            return hasattr(self.load(), name)

    def apply(
        self,
        documents: "pl.DataFrame",
        column: str | None = None,
        convert: Callable[[Any], object] = as_number,
        dtype: "type[pl.DataType] | None" = None,
    ) -> "pl.DataFrame":
        """The plugin's columns, with a row for each document. A user's are checked, and null where `text` is empty.

        Its main result is called `column`, or after the plugin, and `convert` checks each value of that or raises. Any
        further columns hold numbers.
        """
        import polars as pl

        column, rows = column or self.name, (documents["text"] != "").arg_true()
        with self.reporting():
            function = self.function(inputs=1)
            if names := getattr(function.func, "columns", None):
                frame = function(documents)
                if not isinstance(frame, pl.DataFrame) or sorted(frame.columns) != sorted(names):
                    raise BuildError(f"should return a frame with the columns {', '.join(names)}.")
                _check_count(frame, documents)
                if self.is_built_in:  # the contract of its table checks the values
                    return frame
                self._check_names(names, column)
                results = {name: list(frame[name].gather(rows)) for name in names}
            else:
                results = {column: _values_of(function, documents[rows])}
            checked = [
                pl.Series(name, list(map(convert, values)), dtype or pl.Float64)
                if name == column
                else pl.Series(name, list(map(as_number, values)), pl.Float64)
                for name, values in results.items()
            ]
        return pl.DataFrame([values.clear(len(documents)).scatter(rows, values) for values in checked])

    def _check_names(self, names: Sequence[str], column: str) -> None:
        """Requires the plugin's name as a prefix, so that rules on its columns can be checked without loading it."""
        if column != self.name and column not in names:
            raise BuildError(f"should return the column `{column}`.")
        for name in names:
            if name != column and not name.startswith(f"{self.name}_"):
                raise BuildError(f"its column '{name}' should be named after it, as '{self.name}_{name}'.")

    @contextmanager
    def reporting(self, *expected: type[Exception]) -> Iterator[None]:
        """Turns an exception, unless it is `expected`, into a message with the key and the line of the plugin."""
        try:
            yield
        except Exception as error:  # a user's code can raise anything
            if self.is_built_in or isinstance(error, expected):
                raise
            if isinstance(error, BuildError):
                raise BuildError(f"{self.key}: {error}") from None
            raise BuildError(f"{self.key}: {self._place_of(error)}: {type(error).__name__}: {error}") from None

    def _place_of(self, error: Exception) -> str:
        origin = self.file.name if self.file else self.module_name
        path = str(self.file.path) if self.file else getattr(sys.modules.get(self.module_name), "__file__", None)
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        return f"{origin}, line {lines[-1]}" if lines else origin


def _values_of(function: "partial[Any]", documents: "pl.DataFrame") -> list[object]:
    import polars as pl

    if documents.is_empty() or not hasattr(function.func, "is_batched"):
        return list(map(function, documents["text"]))
    returned = function(documents)
    if returned is None or isinstance(returned, str | pl.DataFrame | pl.Expr):
        raise BuildError(f"should return a list or a Series, not {type(returned).__name__}.")
    _check_count(values := list(returned), documents)
    return values


def _check_count(values: Sized, documents: Sized) -> None:
    if len(values) != len(documents):
        raise BuildError(f"returned {len(values):,} values for {len(documents):,} documents.")


def built_in(group: Group, name: str, **parameters: object) -> Plugin:
    return Plugin(name, name, BUILT_IN[group][name], parameters=parameters)


def plugins_of(key: str, section: Any, files: "FileLookup") -> tuple[Plugin, ...]:
    """The plugins, other than ours, that one section of params.yaml uses. `key` is as `clean` or `sources.web`."""
    plugins = []
    for group, place, name, settings in _named_in(key, section):
        parameters = dict(settings.model_extra or {}) if settings else {}
        if settings and settings.file:
            found = files(settings.file)
            if len(found) != 1 or found[0].path.suffix != ".py":
                raise BuildError(f"{place}: '{settings.file}' should be one Python file that defines `{name}`.")
            plugins.append(Plugin(place, name, name, found[0], parameters=parameters))
        else:
            entry = _entry_point(group, place, name)
            package = entry.dist.name if entry.dist else entry.module
            plugins.append(Plugin(place, name, f"{entry.module}:{entry.attr or name}", None, package, parameters))
    return tuple(plugins)


def plugin_of(key: str, section: Any, files: "FileLookup") -> Plugin | None:
    """For a source or `pack`, which use at most one."""
    return next(iter(plugins_of(key, section, files)), None)


def plugin_faults(key: str, section: Any) -> Iterator[str]:
    """A sentence for each name in the section that is neither ours, nor in a file, nor installed."""
    for group, place, name, settings in _named_in(key, section):
        if group not in _CUSTOM.values() and name in BUILT_IN[group]:
            yield f"{place}: '{name}' is built in. Remove `{key}.plugin`, or give your plugin another name."
        elif not (settings and settings.file):
            try:
                _entry_point(group, place, name)
            except BuildError as error:
                yield str(error)


def _named_in(key: str, section: Any) -> Iterator[tuple[Group, str, str, "PluginSettings | None"]]:
    own = key.split(".", 2)[-1] if key.startswith("instruct.") else key  # a set has those sections too
    if key.startswith("instruct.") and key.count(".") == 1:
        for part in _CUSTOM:
            yield from _named_in(f"{key}.{part}", getattr(section, part))
    elif own in _CUSTOM:
        for name, settings in sorted(section.custom.items()):  # the order of keys must not matter
            if settings:
                yield _CUSTOM[own], f"{key}.custom.{name}", name, settings
    elif key == "pack" and (section.plugin or section.format not in BUILT_IN["formats"]):
        yield "formats", "pack.format", section.format, section.plugin
    elif key.startswith("sources.") and section.kind and (section.plugin or section.kind not in BUILT_IN["readers"]):
        yield "readers", f"{key}.kind", section.kind, section.plugin


def _entry_point(group: Group, key: str, name: str) -> metadata.EntryPoint:
    installed = metadata.entry_points(group=f"corpusmill.{group}")
    if not (found := list(installed.select(name=name))):
        ours = [] if group in _CUSTOM.values() else list(BUILT_IN[group])  # those have keys of their own
        raise BuildError(
            f"{key}: '{name}' is not among the {'built-in or ' if ours else ''}installed {group}. "
            f"{suggest(name, [*ours, *installed.names])} "
            "A plugin of your own needs its file named: see docs/extending.md."
        )
    if len(targets := sorted({entry.value for entry in found})) > 1:
        raise BuildError(f"{key}: several installed packages declare '{name}': {', '.join(targets)}. Remove one.")
    return found[0]


@cache
def _run_file(file: "HashedFile") -> ModuleType:
    from corpusmill.core.code import code_of

    # From the source, since Python's bytecode cache misses an edit that keeps the size within one second.
    code = compile(file.path.read_bytes(), file.path, "exec")
    for library in code_of(file.path).libraries:
        found = importlib.util.find_spec(library)
        origin = found and (found.origin or next(iter(found.submodule_search_locations or ()), None))
        if origin and {Path(origin).parent, Path(origin).parent.parent} & {Path.cwd(), file.path.parent}:
            raise BuildError(f"{file.name} imports {library}, whose edits would go unnoticed. Move that code into it.")
    module = sys.modules[f"plugin_{file.digest}"] = ModuleType(f"plugin_{file.digest}")
    module.__file__ = str(file.path)
    exec(code, vars(module))
    return module
