from corpusmill.config.base import Section


class Clean(Section):
    """Edits that make the text that is trained on."""
