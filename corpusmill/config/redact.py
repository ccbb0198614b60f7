from corpusmill.config.base import Section


class Redact(Section):
    """Personal data to replace."""
