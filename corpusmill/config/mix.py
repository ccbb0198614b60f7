from typing import Annotated

from pydantic import Field, field_validator

from corpusmill.config.base import Count, Section
from corpusmill.config.pages import FORMATS, TOPICS
from corpusmill.core.errors import suggest

Weights = dict[str, Annotated[float, Field(ge=0)] | None]
Temperature = Annotated[float, Field(ge=0.1, le=1000)]


class Anneal(Section):
    """A last phase of training with its own mixture, written to `anneal.bin`."""

    share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The annealing phase's share of the training tokens; 0.05 to 0.1 is usual."""
    weights: Weights = Field(default_factory=dict)
    """As `mix.weights`, for this phase. If all are null, `mix.weights` holds here too."""
    at_least: dict[str, float] = Field(default_factory=dict)
    """The minimum value of a score or signal for this phase, such as `{quality: 0.8}`, in place of taking the best.
    Documents without one are admitted at the rate of the scored ones in their domain."""


class Step(Section):
    least: float
    """The value from which this step holds."""
    weight: Annotated[float, Field(ge=0.01, le=100)]
    """How often such a document is used, relative to one of weight 1."""


class Favour(Section):
    """Which documents of a domain come first and more often, within the domain's tokens and `max_epochs`."""

    by: str | None = "auto"
    """A score or signal, or `cluster_size`. Without `steps`, documents are ranked by it, and the highest come first
    (for `perplexity`, the lowest). `auto` ranks by `likeness` if `aim` has examples, and is otherwise `quality`. Null
    chooses at random."""
    steps: list[Step] = Field(default_factory=list)
    """Fixed weights in place of the ranking, such as `[{least: 2, weight: 2}, {least: 5, weight: 5}]`. Below the first
    step the weight is 1."""

    @property
    def score(self) -> str | None:
        """`by`, for a build without `aim`."""
        return "quality" if self.by == "auto" else self.by


class Mix(Section):
    """Which documents are trained on, how often and in what order."""

    weights: Weights = Field(default_factory=dict)
    """Each domain's share of the tokens. Domains left null divide the remainder in their natural proportions.
    Where all are given, they are normalised."""
    temperature: Temperature = 1.0
    """Domains left null get shares in proportion to their tokens to the power 1/temperature."""
    languages: Weights = Field(default_factory=dict)
    """Each language's share of the tokens, in both phases, as for `weights`."""
    language_temperature: Temperature = 1.0
    """As `temperature`, for the languages that have no weight."""
    weights_by: dict[str, Weights] = Field(default_factory=dict)
    """Shares of the tokens by `topic`, `format`, `source`, `licence`, another column of names, or `metadata.FIELD`,
    in both phases: `{topic: {Health: 0.1}}`. All other documents divide the remainder."""
    max_epochs: dict[str, Annotated[float, Field(gt=0, le=1000)] | None] = Field(default_factory=dict)
    """How often a domain's documents may be used, over both phases. Null is once."""
    tokens: Annotated[int, Field(gt=0)] | None = None
    """Training tokens, over both phases. Null is as many as the weights and `max_epochs` allow: with neither
    given, one pass over everything."""
    validation: Annotated[float, Field(gt=0, le=0.5)] = 0.005
    """The share of documents held out for `val.bin`."""
    seed: Count = 0
    """Seeds the choice and order of documents, but not the validation split."""
    favour: Favour = Field(default_factory=Favour)
    anneal: Anneal = Field(default_factory=Anneal)

    @field_validator("weights_by")
    @classmethod
    def _known_classes(cls, columns: dict[str, Weights]) -> dict[str, Weights]:
        for column, known in (("topic", TOPICS), ("format", FORMATS)):
            if unknown := sorted(columns.get(column, {}).keys() - set(known)):
                raise ValueError(f"there is no {column} '{unknown[0]}'. {suggest(unknown[0], known)}")
        return columns

    @property
    def by_language(self) -> bool:
        return self.language_temperature != 1 or any(weight is not None for weight in self.languages.values())

    @property
    def column_weights(self) -> dict[str, dict[str, float]]:
        """`weights_by`, without its nulls."""
        given = {
            column: {value: weight for value, weight in weights.items() if weight is not None}
            for column, weights in sorted(self.weights_by.items())
        }
        return {column: weights for column, weights in given.items() if weights}

    @property
    def ranked_by(self) -> str | None:
        """The score that ranks documents. There is none if the settings ask for one pass over everything."""
        weighted = any(weight is not None for weight in self.weights.values()) or self.temperature != 1
        repeated = any(epochs not in (None, 1) for epochs in self.max_epochs.values())
        has_choice = self.tokens or self.anneal.share or repeated or weighted or self.by_language or self.column_weights
        return self.favour.score if has_choice and not self.favour.steps else None

    @property
    def columns(self) -> dict[str, str]:
        """The stored numbers that the mixture needs values of, each with the key that names it."""
        named = {name: f"mix.anneal.at_least.{name}" for name in self.anneal.at_least}
        is_default = self.favour.score == "quality" and not self.favour.steps  # no document need have a `quality`
        return named | ({self.favour.score: "mix.favour.by"} if self.favour.score and not is_default else {})

    def aimed(self) -> "Mix":
        """These settings in a build whose documents have a `likeness`."""
        if self.favour != Favour():
            return self
        return self.model_copy(update={"favour": Favour(by="likeness")})
