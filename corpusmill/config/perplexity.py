from corpusmill.config.base import Section


class Perplexity(Section):
    """The n-gram language model."""
