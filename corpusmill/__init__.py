"""A declarative build system for language-model training data."""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would be a third of the time of a stage that was run ahead
if TYPE_CHECKING:
    from typing import Any

    from corpusmill.api.settings import configure
    from corpusmill.api.texts import clean, measure, read, redact, score
    from corpusmill.api.verdicts import decontaminate, deduplicate, filter
    from corpusmill.core.errors import BuildError
    from corpusmill.review.conversations import conversations
    from corpusmill.review.documents import documents
    from corpusmill.sources.readers.html.extraction import extract_html

__all__ = [
    "BuildError",
    "clean",
    "configure",
    "conversations",
    "decontaminate",
    "deduplicate",
    "documents",
    "extract_html",
    "filter",
    "measure",
    "read",
    "redact",
    "score",
]

# Every stage and command starts by importing this package, so each name is imported only when it is first used.
_MODULES = {
    "BuildError": "corpusmill.core.errors",
    "configure": "corpusmill.api.settings",
    "read": "corpusmill.api.texts",
    "clean": "corpusmill.api.texts",
    "redact": "corpusmill.api.texts",
    "measure": "corpusmill.api.texts",
    "score": "corpusmill.api.texts",
    "filter": "corpusmill.api.verdicts",
    "decontaminate": "corpusmill.api.verdicts",
    "deduplicate": "corpusmill.api.verdicts",
    "documents": "corpusmill.review.documents",
    "conversations": "corpusmill.review.conversations",
    "extract_html": "corpusmill.sources.readers.html.extraction",
}


def __getattr__(name: str) -> "Any":
    if name not in _MODULES:
        raise AttributeError(f"module 'corpusmill' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
