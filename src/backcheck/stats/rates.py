"""Computes success rates, 95% confidence intervals and paired tests.

A model may try each task several times (epochs). Those tries are not independent, so each task counts as one
observation.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

from pydantic import BaseModel

# The multiple of the standard error in a two-sided 95% interval.
_Z = NormalDist().inv_cdf(0.975)


class Rate(BaseModel):
    """A mean over tasks, with its 95% confidence interval. `tasks` is the number of tasks."""

    value: float
    low: float
    high: float
    tasks: int


def rate(success_rates: Sequence[float]) -> Rate | None:
    """Return the mean of the tasks' success rates with Wilson's interval, or None if there are no tasks."""
    if not (count := len(success_rates)):
        return None
    value = fmean(success_rates)
    weight = _Z**2 / count
    centre = (value + weight / 2) / (1 + weight)
    half_width = math.sqrt(weight * value * (1 - value) + weight**2 / 4) / (1 + weight)
    low, high = max(centre - half_width, 0), min(centre + half_width, 1)
    return Rate(value=value, low=min(low, value), high=max(high, value), tasks=count)


def mean_interval(values: Sequence[float]) -> Rate | None:
    """Return a mean with Student's interval, which has no width if there is only one value."""
    from scipy.stats import t

    if not (count := len(values)):
        return None
    value = fmean(values)
    half_width = float(t.ppf(0.975, count - 1)) * stdev(values) / math.sqrt(count) if count > 1 else 0
    return Rate(value=value, low=value - half_width, high=value + half_width, tasks=count)


def pass_at(k: int, outcomes: Sequence[bool]) -> float:
    """Return pass@k: the chance that at least one of `k` attempts succeeds.

    The `k` attempts are drawn from `outcomes` without replacement.
    """
    return 1 - math.comb(len(outcomes) - sum(outcomes), k) / math.comb(len(outcomes), k)


def paired_difference(differences: Sequence[float]) -> Rate:
    """Return the mean difference between two models' scores, with Agresti and Min's confidence interval.

    The method adds 0.5 to each cell of the 2x2 table of passes and failures, so that the interval has a width
    even if the models always agree. The four cells add 2 to the count. The two cells in which the models
    disagree add 1 to the sum of squared differences.
    """
    adjusted_count = len(differences) + 2
    centre = sum(differences) / adjusted_count
    variance = (sum(difference**2 for difference in differences) + 1) / adjusted_count - centre**2
    half_width = _Z * math.sqrt(variance / adjusted_count)
    value = fmean(differences)
    low, high = max(centre - half_width, -1), min(centre + half_width, 1)
    return Rate(value=value, low=min(low, value), high=max(high, value), tasks=len(differences))


def sign_test(wins: int, losses: int) -> float:
    """Return the exact two-sided p-value of the sign test. With one try per task, this is McNemar's test."""
    from scipy.stats import binomtest

    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values adjusted by Holm's method, which limits the chance of any false positive."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = min(max(highest, (len(p_values) - rank) * p_values[index]), 1.0)
    return adjusted
