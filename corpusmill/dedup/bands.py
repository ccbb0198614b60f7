"""How a signature is cut into bands. Two documents are compared if they agree on every value of some band."""

from dataclasses import dataclass
from math import comb
from typing import Any

from corpusmill.config.dedup import Dedup
from corpusmill.errors import BuildError


@dataclass(frozen=True)
class Banding:
    permutations: int
    bands: int  # 0 where near duplicates stay
    rows: int

    def compared(self, similarity: float) -> float:
        """The chance that a pair of this Jaccard similarity shares a band."""
        return 1 - (1 - similarity**self.rows) ** self.bands

    def removed(self, similarity: float, threshold: float) -> float:
        """The chance that it shares a band and that its signatures agree up to the threshold, too."""
        total, chance = self.permutations, 0.0
        for agreeing in (count for count in range(self.rows, total + 1) if count / total >= threshold):
            # Inclusion and exclusion over the bands, in whole numbers: the terms nearly cancel.
            ways = sum(
                (-1) ** (full + 1) * comb(self.bands, full) * comb(total - full * self.rows, total - agreeing)
                for full in range(1, min(self.bands, agreeing // self.rows) + 1)
            )
            chance += ways * similarity**agreeing * (1 - similarity) ** (total - agreeing)
        return chance


def choose_bands(settings: Dedup, permutations: int) -> Banding:
    """The longest bands, and so the fewest comparisons, that reach the recall."""
    if settings.threshold is None:
        return Banding(permutations, 0, 0)
    if settings.bands and settings.rows:
        if settings.bands * settings.rows > permutations:
            raise BuildError(
                f"dedup.bands x dedup.rows is {settings.bands * settings.rows}, but a signature has {permutations} "
                "values. Lower one of them, or raise minhash.permutations."
            )
        return Banding(permutations, settings.bands, settings.rows)
    for rows in range(permutations, 0, -1):
        if (banding := Banding(permutations, permutations // rows, rows)).compared(
            settings.threshold
        ) >= settings.recall:
            return banding
    raise BuildError(
        f"No bands of {permutations} values find {settings.recall:.0%} of the pairs at dedup.threshold "
        f"{settings.threshold}. Raise the threshold or minhash.permutations, or lower dedup.recall."
    )


def recall_curve(banding: Banding, settings: Dedup) -> list[dict[str, Any]]:
    """By true similarity, the chance that a lone pair is compared, and that one of the two is removed."""
    if settings.threshold is None:
        return []
    curve = []
    for similarity in (step / 50 for step in range(51)):
        compared = banding.compared(similarity)
        if settings.check == "exact":
            removed = compared * (similarity >= settings.threshold)
        else:
            removed = banding.removed(similarity, settings.threshold)
        curve.append({"similarity": similarity, "compared": round(compared, 6), "removed": round(removed, 6)})
    return curve
