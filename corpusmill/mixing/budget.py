"""From weights, epoch caps and a budget to a number of tokens for each domain in each phase.

The arithmetic is in fractions, so that one pass in natural proportions asks for exactly the tokens that there are.
"""

from collections.abc import Mapping
from fractions import Fraction
from math import floor

from corpusmill.config.mix import Mix
from corpusmill.errors import BuildError


def plan_tokens(available: Mapping[str, int], mix: Mix) -> dict[str, dict[str, int]]:
    """The tokens of each phase by domain, given those that each domain has for training."""
    anneal = _exact(mix.anneal.share)
    phases = {"train": (1 - anneal, _shares(mix.weights, available, "mix.weights"))}
    if anneal:
        stated = any(weight is not None for weight in mix.anneal.weights.values())
        phases["anneal"] = (
            anneal,
            _shares(mix.anneal.weights if stated else mix.weights, available, "mix.anneal.weights"),
        )
    overall = {domain: sum(size * shares[domain] for size, shares in phases.values()) for domain in available}
    most, scarce = min(
        (allowance(domain, available, mix) / Fraction(share), domain) for domain, share in overall.items() if share
    )
    if mix.tokens and mix.tokens > most:
        raise BuildError(
            f"mix.tokens is {mix.tokens:,}, but domain '{scarce}' runs short: it would need "
            f"{floor(mix.tokens * overall[scarce]):,} tokens, and has {available[scarce]:,} for at most "
            f"{mix.max_epochs.get(scarce) or 1:g} epochs. The largest budget that works is {floor(most)}. "
            f"Or lower its weight, or raise mix.max_epochs.{scarce}."
        )
    total = mix.tokens or most
    return {
        phase: {domain: floor(total * size * share) for domain, share in shares.items()}
        for phase, (size, shares) in phases.items()
    }


def allowance(domain: str, available: Mapping[str, int], mix: Mix) -> int:
    return floor(available[domain] * _exact(mix.max_epochs.get(domain) or 1))


def _shares(weights: Mapping[str, float | None], available: Mapping[str, int], key: str) -> dict[str, Fraction]:
    given = {domain: _exact(weight) for domain in available if (weight := weights.get(domain)) is not None}
    for domain, share in given.items():
        if share and not available[domain]:
            raise BuildError(f"{key}.{domain} is {float(share):g}, but no document of that domain is left to train on.")
    free = {domain: tokens for domain, tokens in available.items() if domain not in given}
    left, natural = 1 - sum(given.values()), sum(free.values())
    shares = given | {domain: left * Fraction(tokens, natural or 1) for domain, tokens in free.items()}
    if not (total := sum(shares.values())):
        raise BuildError(f"{key} gives no weight to any domain that has documents.")
    return {domain: shares[domain] / total for domain in available}


def _exact(value: float) -> Fraction:
    return Fraction(str(value))
