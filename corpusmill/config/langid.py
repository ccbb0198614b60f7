from corpusmill.config.base import Section


class Langid(Section):
    """Language identification."""
