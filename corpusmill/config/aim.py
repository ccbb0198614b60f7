from corpusmill.config.contamination import EvalSet


class Goal(EvalSet):
    """A few hundred questions or texts, in English or Chinese, that show what the model should be good at. They give
    each document a `likeness`, which a budget favours. `corpusmill add --kind aim` writes these."""
