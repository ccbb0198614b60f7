from corpusmill.config.base import Section


class Rewrite(Section):
    """Edits that depend on the whole corpus."""
