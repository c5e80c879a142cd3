"""Turns one market's expected returns into weights, and weights into a Sharpe ratio after costs.

The baselines carry this file's text into the sandbox, so it imports only modules that they also carry.
"""

import numpy as np

from backcheck.families.research._signals import Floats

MARKETS = ("A", "B", "C")
STOCKS = 12
"""The number of stocks in each market."""
LIQUID = 8
"""The number of liquid stocks in each market. They come first."""
COSTS = np.array([0.0001] * LIQUID + [0.003] * (STOCKS - LIQUID))
"""Each stock's cost for one unit of weight bought or sold."""
YEAR = 252
SHOWN_DAYS = 10 * YEAR

# A weight is not traded while it stays within a band around its target. These are the half-widths to try for
# the illiquid stocks, as multiples of their cost. The last is so wide that those stocks are never traded.
BANDS = (0.05, 0.1, 0.2, 0.5, 1000.0)
_LIQUID_BAND = 0.5


def market_columns(market: int) -> slice:
    """Return the columns of one market's stocks, in an array of all markets."""
    return slice(market * STOCKS, (market + 1) * STOCKS)


def mean_variance(expected: Floats, volatility: Floats, correlation: Floats, band: float) -> Floats:
    """Return mean-variance weights with no-trade bands. The liquid stocks hedge the illiquid ones."""
    liquid, illiquid = slice(LIQUID), slice(LIQUID, None)
    scores = expected / volatility
    width = COSTS / volatility**2
    target = scores @ np.linalg.inv(correlation) / volatility
    illiquid_weights = _trade_to_band(target[:, illiquid], band * width[:, illiquid])
    remaining_scores = (
        scores[:, liquid] - (illiquid_weights * volatility[:, illiquid]) @ correlation[illiquid, liquid]
    )
    target = remaining_scores @ np.linalg.inv(correlation[liquid, liquid]) / volatility[:, liquid]
    return np.hstack([_trade_to_band(target, _LIQUID_BAND * width[:, liquid]), illiquid_weights])


def net_returns(weights: Floats, returns: Floats) -> Floats:
    """Return the daily returns after costs. Each row of `returns` is what that row of weights then earns."""
    traded = np.abs(np.diff(weights, axis=0, prepend=0))
    return np.asarray((weights * returns - traded * np.resize(COSTS, weights.shape[1])).sum(axis=1))


def sharpe(daily: Floats, variance: float = 0) -> float:
    """Return the annual Sharpe ratio. If `daily` holds expected returns, pass the `variance` around them."""
    risk = np.sqrt(daily.var() + variance)
    return float(np.sqrt(YEAR) * daily.mean() / risk) if risk > 0 else 0.0


def _trade_to_band(target: Floats, width: Floats) -> Floats:
    """Follow the target weights, but trade only as far as the nearer edge of the band around them."""
    weights = np.empty_like(target)
    held = np.zeros(target.shape[1])
    for day, (low, high) in enumerate(zip(target - width, target + width, strict=True)):
        held = weights[day] = np.minimum(np.maximum(held, low), high)
    return weights
