"""What an address asks for. It holds the whole view, so Back, reloading and sharing all work."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from typing import Self
from urllib.parse import urlencode

from corpusmill.core.errors import BuildError


@dataclass(frozen=True)
class View:
    path: str
    values: Mapping[str, Sequence[str]]

    def __str__(self) -> str:
        query = urlencode([(name, value) for name in self.values for value in self.all(name)], safe=":/")
        return f"{self.path}?{query}" if query else self.path

    def all(self, name: str) -> list[str]:
        return [value for value in self.values.get(name, ()) if value.strip()]

    def one(self, name: str, default: str = "") -> str:
        return [default, *self.all(name)][-1].strip()

    def number(self, name: str) -> float | None:
        if not (written := self.one(name)):
            return None
        with suppress(ValueError):
            if isfinite(number := float(written.replace("。", "."))):
                return number
        raise BuildError(f"{name} should be a number such as 0.5 or 1000, and is '{written[:40]}'.")

    def place(self, name: str, count: int, default: int = 1) -> int:
        """A page or a part, from 1 to `count`."""
        return max(min(int(self.number(name) or default), count), 1)

    @property
    def shows_harm(self) -> bool:
        return self.one("harmful") == "show"

    def with_harm(self, is_shown: bool) -> Self:
        return type(self)(self.path, {**self.values, "harmful": ["show"] * is_shown})

    def but(self, path: str | None = None, /, **changes: object) -> Self:
        """None removes a value. Any change goes back to the first page."""
        given = {name: [] if value is None else [str(value)] for name, value in changes.items()}
        return type(self)(path or self.path, {**self.values, "page": [], "part": [], "skip": [], **given})

    def toggled(self, name: str, value: str) -> Self:
        chosen = self.all(name)
        chosen = [other for other in chosen if other != value] if value in chosen else [*chosen, value]
        return type(self)(self.path, {**self.but().values, name: chosen})

    def only(self, path: str, /, **changes: object) -> Self:
        """Another page about the same records."""
        kept = {name: self.all(name) for name in ("build", "set", "harmful")}
        return type(self)(path, kept).but(None, **changes)
