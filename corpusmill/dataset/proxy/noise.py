"""The smallest difference that a few seeds can tell from noise."""

from math import sqrt


def resolution(*samples: tuple[float, int]) -> float:
    """Half the 95% interval, by Student's t, of a mean or of the difference of two. Each is (its sd, its seeds)."""
    freedom = sum(seeds - 1 for _, seeds in samples)
    # A series for the quantile (Abramowitz and Stegun 26.7.5), which is within 1% from two degrees of freedom.
    series = sum(term / freedom**power for power, term in enumerate((1.96, 2.372, 2.823, 2.556, 1.589)))
    return (series if freedom > 1 else 12.706) * sqrt(sum(sd**2 / seeds for sd, seeds in samples))
