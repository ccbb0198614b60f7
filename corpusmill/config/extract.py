from corpusmill.config.base import Section


class Extract(Section):
    """How a page's main text is found."""
