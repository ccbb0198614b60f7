from corpusmill.config.base import Section


class Budgets(Section):
    """Limits that `corpusmill diff --check` enforces."""
