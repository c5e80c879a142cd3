"""From one market's expected returns to weights, and from weights to a Sharpe ratio after costs.

The baselines carry this file's text into the sandbox, so it imports only what they carry too.
"""

import numpy as np

from backcheck.families.research._signals import Floats

MARKETS = ("A", "B", "C")
STOCKS, LIQUID = 12, 8
"""In each market. The liquid ones come first."""
COSTS = np.array([0.0001] * LIQUID + [0.003] * (STOCKS - LIQUID))
"""For each unit of weight that is bought or sold."""
YEAR = 252
SHOWN_DAYS = 10 * YEAR

# Half the width of the no-trade band of an illiquid stock, in costs. The widest is never left.
BANDS = (0.05, 0.1, 0.2, 0.5, 1000.0)
_LIQUID_BAND = 0.5


def columns_of(market: int) -> slice:
    return slice(market * STOCKS, (market + 1) * STOCKS)


def mean_variance(expected: Floats, volatility: Floats, correlation: Floats, band: float) -> Floats:
    """Mean-variance weights with no-trade bands. The liquid stocks hedge what the others hold."""
    liquid, illiquid = slice(LIQUID), slice(LIQUID, None)
    scores, width = expected / volatility, COSTS / volatility**2
    target = scores @ np.linalg.inv(correlation) / volatility
    slow = _within_band(target[:, illiquid], band * width[:, illiquid])
    unmet = scores[:, liquid] - (slow * volatility[:, illiquid]) @ correlation[illiquid, liquid]
    target = unmet @ np.linalg.inv(correlation[liquid, liquid]) / volatility[:, liquid]
    return np.hstack([_within_band(target, _LIQUID_BAND * width[:, liquid]), slow])


def net_returns(weights: Floats, returns: Floats) -> Floats:
    """Each day's, for one market or several. `returns` are those that each row of weights goes on to earn."""
    traded = np.abs(np.diff(weights, axis=0, prepend=0))
    return np.asarray((weights * returns - traded * np.resize(COSTS, weights.shape[1])).sum(axis=1))


def sharpe(daily: Floats, variance: float = 0) -> float:
    """Annual. If `daily` are expected returns, `variance` is the mean variance around them."""
    risk = np.sqrt(daily.var() + variance)
    return float(np.sqrt(YEAR) * daily.mean() / risk) if risk > 0 else 0.0


def _within_band(target: Floats, width: Floats) -> Floats:
    """Trade only as far as the band's nearer edge."""
    weights, held = np.empty_like(target), np.zeros(target.shape[1])
    for day, (low, high) in enumerate(zip(target - width, target + width, strict=True)):
        held = weights[day] = np.minimum(np.maximum(held, low), high)
    return weights
