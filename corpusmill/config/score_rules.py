from corpusmill.config.base import Section


class ScoreRules(Section):
    """The keys of `filter` for model scores, personal data, harm and licences."""
