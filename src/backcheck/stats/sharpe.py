"""Statistics of a Sharpe ratio: the ratio, its sampling error, and the chance that it is a lucky pick."""

import math
from statistics import NormalDist
from typing import cast

import numpy as np
import numpy.typing as npt
import pandas as pd

_Floats = npt.NDArray[np.float64]

MIN_BARS = 60
"""The fewest returns for which `excess_sharpe_interval` and `deflated_sharpe` can be trusted."""

# A standard deviation below this is a rounding error, and the returns are treated as constant.
_MIN_DEVIATION = 1e-12
# This many bootstrap resamples estimate a standard error to within about 2%.
_RESAMPLES = 2000
# The approximate limit on blocks in one resample, which bounds the memory used.
_MAX_BLOCKS = 1000
_NORMAL = NormalDist()


def sharpe(mean: _Floats | float, deviation: _Floats | float, per_year: float) -> _Floats:
    """Return the annual Sharpe ratio, with no risk-free rate. It is 0 where the returns never vary.

    `mean` and `deviation` are the mean and the standard deviation of the returns of single bars, and
    `per_year` is the number of bars in a year.
    """
    varies = np.greater(deviation, _MIN_DEVIATION)
    return np.asarray(math.sqrt(per_year) * mean / np.where(varies, deviation, np.inf))


def excess_sharpe_interval(
    returns: _Floats, benchmark: _Floats, per_year: float, *, seed: int = 0
) -> tuple[float, float]:
    """Return a 95% interval for the Sharpe ratio of `returns` less that of `benchmark`.

    The standard error comes from a circular block bootstrap of the pairs of returns.
    """
    count = len(returns)
    block_length = max(round(count ** (1 / 3)), count // _MAX_BLOCKS)
    block_count = round(count / block_length)
    # A Sharpe ratio needs only two moments, so each block is averaged once and the averages are resampled.
    moments = np.column_stack([returns, benchmark, returns**2, benchmark**2])
    sums = np.cumsum(np.vstack([np.zeros(4), moments, moments[:block_length]]), axis=0)
    block_means = (sums[block_length : block_length + count] - sums[:count]) / block_length
    resampled = block_means[np.random.RandomState(seed).randint(count, size=(_RESAMPLES, block_count))].mean(
        axis=1
    )

    def sharpe_difference(rows: _Floats) -> _Floats:
        means, squares = rows[:, :2], rows[:, 2:]
        ratios = sharpe(means, np.sqrt(np.maximum(squares - means**2, 0)), per_year)
        return np.asarray(ratios[:, 0] - ratios[:, 1])

    # With few blocks, bootstrap percentiles give too narrow an interval. So the standard error is multiplied
    # by a quantile of Student's t, approximated from the normal one.
    z = _NORMAL.inv_cdf(0.975)
    t = z + (z**3 + z) / (4 * (block_count - 1))
    half_width = t * sharpe_difference(resampled).std() * math.sqrt(block_count / (block_count - 1))
    centre = sharpe_difference(moments.mean(axis=0, keepdims=True))[0]
    return float(centre - half_width), float(centre + half_width)


def deflated_sharpe(returns: _Floats, trials: int) -> float:
    """Return the deflated Sharpe ratio: the probability that a strategy has real skill.

    The strategy earned `returns`, and was picked as the best of `trials` strategies. The other strategies'
    returns are unknown. The variance of their Sharpe ratios is assumed to be that of strategies with no
    skill.
    """
    if returns.std() < _MIN_DEVIATION:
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
    """Return the probability that a Sharpe ratio exceeds the best that luck gives in `trials` attempts.

    The formula is Bailey and López de Prado's. `ratio` is the Sharpe ratio per bar, not annualised.
    `variance` is the variance of the Sharpe ratios of all the trials.
    """
    expected_best = 0.0
    if trials > 1:
        lower, upper = (_NORMAL.inv_cdf(1 - 1 / draws) for draws in (trials, trials * math.e))
        expected_best = math.sqrt(variance) * ((1 - np.euler_gamma) * lower + np.euler_gamma * upper)
    variance_factor = max(1 - skew * ratio + (kurtosis - 1) / 4 * ratio**2, _MIN_DEVIATION)
    return _NORMAL.cdf((ratio - expected_best) / math.sqrt(variance_factor / (bars - 1)))
