from corpusmill.config.base import Section


class Screen(Section):
    """Models too costly for every document."""
