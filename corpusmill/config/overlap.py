from corpusmill.config.base import Section


class Overlap(Section):
    """What counts as a match with an evaluation set."""
