"""A declarative build system for language-model training data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corpusmill.extraction.html import extract_html
    from corpusmill.reports.documents import documents

__all__ = ["documents", "extract_html"]

# Every stage and command starts by importing this package, so it must cost nothing.
_HOMES = {"documents": "corpusmill.reports.documents", "extract_html": "corpusmill.extraction.html"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'corpusmill' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
