from corpusmill.config.base import Section


class Dedup(Section):
    """Which duplicates are removed."""
