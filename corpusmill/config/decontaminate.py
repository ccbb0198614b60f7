from corpusmill.config.base import Section


class Decontaminate(Section):
    """What to do with a document that holds a benchmark item."""
