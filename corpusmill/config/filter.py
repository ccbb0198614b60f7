from corpusmill.config.base import Section


class Filter(Section):
    """Thresholds on the stored signals."""
