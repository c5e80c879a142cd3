"""This module computes rates, 95% intervals and paired tests.

Each task counts as one observation, since the epochs of a task are not independent.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

from pydantic import BaseModel

# The multiple of the standard error in a two-sided 95% interval.
_Z = NormalDist().inv_cdf(0.975)


class Rate(BaseModel):
    """A rate is a mean over a number of `tasks`, with its 95% interval."""

    value: float
    low: float
    high: float
    tasks: int


def rate(shares: Sequence[float]) -> Rate | None:
    """Return the mean of the tasks' success rates with Wilson's interval, or None if there are no tasks."""
    if not (count := len(shares)):
        return None
    value = fmean(shares)
    weight = _Z**2 / count
    centre = (value + weight / 2) / (1 + weight)
    radius = math.sqrt(weight * value * (1 - value) + weight**2 / 4) / (1 + weight)
    low, high = max(centre - radius, 0), min(centre + radius, 1)
    return Rate(value=value, low=min(low, value), high=max(high, value), tasks=count)


def mean_interval(values: Sequence[float]) -> Rate | None:
    """Return a mean with Student's interval, which has no width if there is only one value."""
    from scipy.stats import t

    if not (count := len(values)):
        return None
    value = fmean(values)
    radius = float(t.ppf(0.975, count - 1)) * stdev(values) / math.sqrt(count) if count > 1 else 0
    return Rate(value=value, low=value - radius, high=value + radius, tasks=count)


def pass_at(k: int, outcomes: Sequence[bool]) -> float:
    """Return the chance that `k` of these tries, drawn without replacement, include a success."""
    return 1 - math.comb(len(outcomes) - sum(outcomes), k) / math.comb(len(outcomes), k)


def paired_difference(differences: Sequence[float]) -> Rate:
    """Return the mean difference with Agresti and Min's interval.

    Half a task is added to each cell of the 2x2 table, so that full agreement never gives a width of zero.
    """
    count = len(differences) + 2
    centre = sum(differences) / count
    variance = (sum(difference**2 for difference in differences) + 1) / count - centre**2
    radius = _Z * math.sqrt(variance / count)
    value = fmean(differences)
    low, high = max(centre - radius, -1), min(centre + radius, 1)
    return Rate(value=value, low=min(low, value), high=max(high, value), tasks=len(differences))


def sign_test(wins: int, losses: int) -> float:
    """Return the two-sided exact p-value, which is McNemar's when each task has one epoch."""
    from scipy.stats import binomtest

    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values adjusted by Holm's method, which limits the chance of any false positive."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = min(max(highest, (len(p_values) - rank) * p_values[index]), 1.0)
    return adjusted
