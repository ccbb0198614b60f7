from corpusmill.config.base import Section


class Classifier(Section):
    """The quality classifier."""
