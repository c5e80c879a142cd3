"""Turns one market's expected returns into weights, and weights into a Sharpe ratio after costs.

The baselines (answers that need no model) include this file's source text, and run in a sandbox without
Backcheck. So this file may import only those Backcheck modules whose text is included too.
"""

import numpy as np

from backcheck.families.research._signals import Floats

MARKETS = ("A", "B", "C")
STOCKS = 12
"""The number of stocks in each market."""
LIQUID = 8
"""The number of liquid stocks in each market. They occupy the market's first columns."""
COSTS = np.array([0.0001] * LIQUID + [0.003] * (STOCKS - LIQUID))
"""Each stock's cost for one unit of weight bought or sold."""
YEAR = 252
"""The number of trading days in a year."""
SHOWN_DAYS = 10 * YEAR
"""The number of days shown to the model. Its answer is scored on the hidden days that follow."""

# A position is not rebalanced while its weight stays within a no-trade band around the target weight. `BANDS`
# lists the half-widths to try for the illiquid stocks, as multiples of `cost / variance`. The last band is so
# wide that the illiquid stocks are never traded.
BANDS = (0.05, 0.1, 0.2, 0.5, 1000.0)
_LIQUID_BAND = 0.5


def market_columns(market: int) -> slice:
    """Return the columns of one market's stocks, in an array of all markets."""
    return slice(market * STOCKS, (market + 1) * STOCKS)


def mean_variance(expected: Floats, volatility: Floats, correlation: Floats, band: float) -> Floats:
    """Return mean-variance weights with no-trade bands. The liquid stocks hedge the illiquid ones.

    `expected`, `volatility` and the result are arrays of days by stocks. `band` is one of `BANDS`.
    """
    liquid, illiquid = slice(LIQUID), slice(LIQUID, None)
    expected_over_volatility = expected / volatility
    unit_width = COSTS / volatility**2
    target = expected_over_volatility @ np.linalg.inv(correlation) / volatility
    illiquid_weights = _trade_to_band(target[:, illiquid], band * unit_width[:, illiquid])
    after_hedging = (
        expected_over_volatility[:, liquid]
        - (illiquid_weights * volatility[:, illiquid]) @ correlation[illiquid, liquid]
    )
    target = after_hedging @ np.linalg.inv(correlation[liquid, liquid]) / volatility[:, liquid]
    return np.hstack([_trade_to_band(target, _LIQUID_BAND * unit_width[:, liquid]), illiquid_weights])


def net_returns(weights: Floats, returns: Floats) -> Floats:
    """Return the portfolio's daily returns after costs.

    Row t of `weights` is held from close t to close t + 1. Row t of `returns` must cover that period.
    """
    traded = np.abs(np.diff(weights, axis=0, prepend=0))
    return np.asarray((weights * returns - traded * np.resize(COSTS, weights.shape[1])).sum(axis=1))


def sharpe(daily: Floats, variance: float = 0) -> float:
    """Return the annual Sharpe ratio.

    If `daily` holds expected instead of realised returns, pass the daily `variance` of the realised returns
    around the expected ones.
    """
    risk = np.sqrt(daily.var() + variance)
    return float(np.sqrt(YEAR) * daily.mean() / risk) if risk > 0 else 0.0


def _trade_to_band(target: Floats, width: Floats) -> Floats:
    """Follow the target weights, but trade only as far as the nearer edge of the band around them."""
    weights = np.empty_like(target)
    held = np.zeros(target.shape[1])
    for day, (low, high) in enumerate(zip(target - width, target + width, strict=True)):
        held = weights[day] = np.minimum(np.maximum(held, low), high)
    return weights
