"""Renders a prompt. Only its file is compiled: a document is a value, and so is never run as a template."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.shards import HashedFile

# In English and in Chinese. A change to their wording pays for all replies again.
_READY = {
    "label": ("label.en.jinja", "label.zh.jinja"),
    "rephrase": ("rephrase.en.jinja", "rephrase.zh.jinja"),
    "answer": ("answer.en.jinja", "answer.zh.jinja"),
}


class Prompt:
    def __init__(self, key: str, kind: str, own: Sequence[HashedFile] = ()) -> None:
        """The user's `own` file, or else the ready prompt of that kind. `key` is the parameter, for messages."""
        if len(own) > 1:
            raise BuildError(f"{key}: it names {len(own)} files. Name one.")
        self._key = key
        self._environment = ImmutableSandboxedEnvironment(
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=lambda value: "" if value is None else value,
        )
        self._environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
        del self._environment.filters["random"], self._environment.globals["lipsum"]  # each run would pay again
        self.variables: set[str] = set()
        paths = [file.path for file in own] or [Path(__file__).with_name(name) for name in _READY[kind]]
        self._templates = list(map(self._compile, paths))

    def _compile(self, path: Path) -> Template:
        try:
            tree = self._environment.parse(path.read_text(encoding="utf-8-sig"))
            self.variables |= meta.find_undeclared_variables(tree)
            return self._environment.from_string(tree)
        except UnicodeDecodeError:
            raise BuildError(f"{self._key}: {path.name} is not UTF-8. Save it in that encoding.") from None
        except TemplateSyntaxError as error:
            raise BuildError(f"{self._key}: {path.name}, line {error.lineno}: {error.message}") from None

    def check(self, known: Collection[str]) -> None:
        """Refuse a variable that is not `known`."""
        for name in sorted(self.variables.difference(known)):
            raise BuildError(f"{self._key}: there is no variable '{name}'. {suggest(name, known)}")

    def render(self, values: Mapping[str, Any], is_chinese: bool, subject: str) -> str:
        try:
            return self._templates[-1 if is_chinese else 0].render(values).strip()
        except Exception as error:  # an expression of the user's may raise anything
            raise BuildError(f"{self._key}: it fails on {subject}: {error}") from None
