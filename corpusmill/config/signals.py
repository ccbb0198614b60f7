from corpusmill.config.base import Section


class Signals(Section):
    """What is measured for the rules."""
