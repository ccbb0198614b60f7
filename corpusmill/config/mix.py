from typing import Annotated

from pydantic import Field

from corpusmill.config.base import Count, Section

Weights = dict[str, Annotated[float, Field(ge=0)] | None]


class Anneal(Section):
    """A last phase of training with its own mixture, written to `anneal.bin`."""

    share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Its share of the training tokens; 0.05 to 0.1 is usual."""
    weights: Weights = Field(default_factory=dict)
    """As `mix.weights`, for this phase. If all are null, `mix.weights` holds here too."""


class Mix(Section):
    """Which documents are trained on, how often and in what order."""

    weights: Weights = Field(default_factory=dict)
    """Each domain's share of the tokens. Domains left null divide the remainder in their natural proportions.
    Where all are given, they are normalised."""
    max_epochs: dict[str, Annotated[float, Field(gt=0, le=1000)] | None] = Field(default_factory=dict)
    """How often a domain's documents may be used, over both phases. Null is once."""
    tokens: Annotated[int, Field(gt=0)] | None = None
    """Training tokens, over both phases. Null is as many as the weights and `max_epochs` allow: with neither
    given, one pass over everything."""
    validation: Annotated[float, Field(gt=0, le=0.5)] = 0.005
    """The share of documents held out for `val.bin`."""
    seed: Count = 0
    """Seeds the choice and order of documents, but not the validation split."""
    anneal: Anneal = Field(default_factory=Anneal)
