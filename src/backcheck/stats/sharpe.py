"""Statistics of a Sharpe ratio: the ratio, its sampling error, and the chance that it is a lucky pick."""

import math
from statistics import NormalDist
from typing import cast

import numpy as np
import numpy.typing as npt
import pandas as pd

_Floats = npt.NDArray[np.float64]

MIN_BARS = 60
"""With fewer returns than this, neither statistic can be trusted."""

# A deviation under this is rounding: the returns never vary.
_SMALLEST_DEVIATION = 1e-12
# Enough resamples to know a standard error to 2%. The limit on blocks bounds the memory.
_RESAMPLES = 2000
_MOST_BLOCKS = 1000
_NORMAL = NormalDist()


def sharpe(mean: _Floats | float, deviation: _Floats | float, per_year: float) -> _Floats:
    """Return the annual Sharpe ratio, with no risk-free rate. It is 0 where the returns never vary."""
    varies = np.greater(deviation, _SMALLEST_DEVIATION)
    return np.asarray(math.sqrt(per_year) * mean / np.where(varies, deviation, np.inf))


def excess_sharpe_interval(
    returns: _Floats, benchmark: _Floats, per_year: float, *, seed: int = 0
) -> tuple[float, float]:
    """Return a 95% interval for the Sharpe ratio of `returns` less that of `benchmark`.

    The standard error comes from a circular block bootstrap of the pairs of returns.
    """
    count = len(returns)
    block_length = max(round(count ** (1 / 3)), count // _MOST_BLOCKS)
    blocks = round(count / block_length)
    # A Sharpe ratio needs only two moments, so each block is averaged once and the averages are resampled.
    moments = np.column_stack([returns, benchmark, returns**2, benchmark**2])
    sums = np.cumsum(np.vstack([np.zeros(4), moments, moments[:block_length]]), axis=0)
    block_means = (sums[block_length : block_length + count] - sums[:count]) / block_length
    resampled = block_means[np.random.RandomState(seed).randint(count, size=(_RESAMPLES, blocks))].mean(
        axis=1
    )

    def excess(rows: _Floats) -> _Floats:
        means, squares = rows[:, :2], rows[:, 2:]
        ratios = sharpe(means, np.sqrt(np.maximum(squares - means**2, 0)), per_year)
        return np.asarray(ratios[:, 0] - ratios[:, 1])

    # Percentiles of so few blocks give too narrow an interval, so Student's t is used, to first order.
    z = _NORMAL.inv_cdf(0.975)
    t = z + (z**3 + z) / (4 * (blocks - 1))
    radius = t * excess(resampled).std() * math.sqrt(blocks / (blocks - 1))
    centre = excess(moments.mean(axis=0, keepdims=True))[0]
    return float(centre - radius), float(centre + radius)


def deflated_sharpe(returns: _Floats, trials: int) -> float:
    """Return the probability that the best of `trials` strategies, which made `returns`, has real skill.

    The other trials are not known, so their Sharpe ratios are taken to vary as they would with no skill.
    """
    if returns.std() < _SMALLEST_DEVIATION:
        return 0
    # SciPy has these moments too, but importing it would add a second to every audit.
    series = pd.Series(returns)
    return deflate(
        float(returns.mean() / returns.std()),
        bars=len(returns),
        skew=cast(float, series.skew()),
        kurtosis=cast(float, series.kurt()) + 3,  # pandas gives the excess over a normal's 3.
        trials=trials,
        variance=1 / (len(returns) - 1),
    )


def deflate(ratio: float, *, bars: int, skew: float, kurtosis: float, trials: int, variance: float) -> float:
    """Return Bailey and López de Prado's probability that a Sharpe ratio is above the best that luck gives.

    `ratio` is for one bar, not annual, and `variance` is that of the ratio across the trials.
    """
    expected_best = 0.0
    if trials > 1:
        lower, upper = (_NORMAL.inv_cdf(1 - 1 / draws) for draws in (trials, trials * math.e))
        expected_best = math.sqrt(variance) * ((1 - np.euler_gamma) * lower + np.euler_gamma * upper)
    inflation = max(1 - skew * ratio + (kurtosis - 1) / 4 * ratio**2, _SMALLEST_DEVIATION)
    return _NORMAL.cdf((ratio - expected_best) / math.sqrt(inflation / (bars - 1)))
