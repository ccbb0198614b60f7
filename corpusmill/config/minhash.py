from corpusmill.config.base import Section


class MinHash(Section):
    """The signatures that near duplicates are found by."""
