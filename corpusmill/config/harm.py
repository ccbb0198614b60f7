from corpusmill.config.base import Section


class Harm(Section):
    """Block lists and classifiers of harmful text."""
