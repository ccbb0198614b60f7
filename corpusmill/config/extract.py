from typing import Literal

from corpusmill.config.base import Section


class Extract(Section):
    """How a page's main text is found."""

    html: Literal["corpusmill", "trafilatura", "resiliparse", "everything"] = "corpusmill"
    """The extractor. `corpusmill` and `trafilatura` write Markdown, and `resiliparse` plain text.
    `everything` keeps all visible text, boilerplate too, as a WET file does."""
    trafilatura: Literal["markdown", "fineweb"] = "markdown"
    """The settings of trafilatura, where it is the extractor. `fineweb` is its precision mode and plain text, as in
    datatrove, without the cache and the time limit that make datatrove's text depend on order and load."""
