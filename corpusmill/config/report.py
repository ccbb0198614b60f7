from corpusmill.config.base import Section


class Report(Section):
    """What the reports hold."""
