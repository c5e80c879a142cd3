"""Whether an edge could be chance."""

import math
from statistics import NormalDist

import numpy as np

from backcheck.audit._metrics import sharpe
from backcheck.market import Floats

MIN_BARS = 60
_RESAMPLES = 2000
_MOST_BLOCKS = 1000
_EULER = 0.5772156649015329
_NORMAL = NormalDist()


def excess_sharpe_interval(
    returns: Floats, benchmark: Floats, per_year: float, *, seed: int = 0
) -> tuple[float, float]:
    """A 95% interval for the first Sharpe ratio less the second, from a circular block bootstrap of
    the pairs."""
    count = len(returns)
    length = max(round(count ** (1 / 3)), count // _MOST_BLOCKS)
    blocks = round(count / length)
    # A Sharpe ratio needs only two moments, so blocks are summed once and their sums are resampled.
    moments = np.column_stack([returns, benchmark, returns**2, benchmark**2])
    running = np.cumsum(np.vstack([np.zeros(4), moments, moments[:length]]), axis=0)
    means = (running[length : length + count] - running[:count]) / length
    resampled = means[np.random.RandomState(seed).randint(count, size=(_RESAMPLES, blocks))].mean(axis=1)

    def excess(rows: Floats) -> Floats:
        ratios = sharpe(rows[:, :2], np.sqrt(np.maximum(rows[:, 2:] - rows[:, :2] ** 2, 0)), per_year)
        return np.asarray(ratios[:, 0] - ratios[:, 1])

    # Percentiles of so few blocks give too narrow an interval. This is Student's t, to first order.
    z = _NORMAL.inv_cdf(0.975)
    radius = (
        (z + (z**3 + z) / (4 * (blocks - 1))) * excess(resampled).std() * math.sqrt(blocks / (blocks - 1))
    )
    centre = excess(moments.mean(axis=0, keepdims=True))[0]
    return float(centre - radius), float(centre + radius)


def deflated_sharpe(returns: Floats, trials: int) -> float:
    """The trials' Sharpe ratios are not known, so they are taken to vary as those of skill-free
    strategies do."""
    if returns.std() < 1e-12:
        return 0
    standard = (returns - returns.mean()) / returns.std()
    return deflated(
        float(returns.mean() / returns.std()),
        bars=len(returns),
        skew=float(np.mean(standard**3)),
        kurtosis=float(np.mean(standard**4)),
        trials=trials,
        variance=1 / (len(returns) - 1),
    )


def deflated(ratio: float, *, bars: int, skew: float, kurtosis: float, trials: int, variance: float) -> float:
    """Bailey and López de Prado's probability that a ratio, per bar, is above the best that luck gives."""
    luck = 0.0
    if trials > 1:
        luck = (1 - _EULER) * _NORMAL.inv_cdf(1 - 1 / trials) + _EULER * _NORMAL.inv_cdf(
            1 - 1 / (trials * math.e)
        )
    spread = math.sqrt(max(1 - skew * ratio + (kurtosis - 1) / 4 * ratio**2, 1e-12) / (bars - 1))
    return _NORMAL.cdf((ratio - luck * math.sqrt(variance)) / spread)
