"""Joins a task's markets into one world, and computes the true Sharpe ratio of weights on its hidden days.

The solver (the model being tested) sees the first `SHOWN_DAYS` of bars, and is scored on the `HIDDEN_DAYS`
that follow. The true Sharpe ratio uses the simulation's expected returns and covariances in place of realised
returns.
"""

import os
import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from backcheck.errors import UnscoredError
from backcheck.families.research._answer_key import AnswerKey, MarketKey
from backcheck.families.research._portfolio import (
    BANDS,
    MARKETS,
    SHOWN_DAYS,
    STOCKS,
    YEAR,
    market_columns,
    mean_variance,
    net_returns,
    sharpe,
)
from backcheck.families.research._signals import Floats, Frames
from backcheck.families.research._simulation import Noise, Simulation

HIDDEN_DAYS = 3 * YEAR
FIRST_SCORED_ROW = SHOWN_DAYS - 1
"""The first scored row of weights. It is the last day shown, whose weights earn the first hidden return."""
SYMBOLS = [f"{market}{stock:02}" for market in MARKETS for stock in range(1, STOCKS + 1)]
DECIMALS = 3

# The allowed difference between the recomputed best Sharpe ratio and the one in the answer key. The key
# stores only four decimals, and floating-point results vary slightly between machines.
_SHARPE_TOLERANCE = 1e-3

# Several threads may grade answers to one task at once, and the lock lets only one of them simulate it. The
# keys are process ids, because a forked process must not inherit a lock that is held.
_locks: dict[int, threading.Lock] = {}


class World:
    """A task's simulated markets, side by side.

    The methods take weights with a column for each symbol, and a row for each day from `FIRST_SCORED_ROW` to
    the second-to-last day.
    """

    def __init__(self, markets: Sequence[MarketKey], hidden_days: int = HIDDEN_DAYS) -> None:
        self.markets = [
            Noise(market.seed, SHOWN_DAYS + hidden_days).simulate(market.effects) for market in markets
        ]

    @cached_property
    def bars(self) -> Frames:
        """The shown and the hidden bars of all markets, rounded as a solver sees them."""
        return {
            field: pd.concat([market.bars[field] for market in self.markets], axis=1)
            .set_axis(SYMBOLS, axis=1)
            .round(DECIMALS)
            .clip(lower=10**-DECIMALS)
            for field in self.markets[0].bars
        }

    @property
    def shown(self) -> Frames:
        return first_days(self.bars, SHOWN_DAYS)

    def true_sharpe(self, weights: Floats) -> float:
        """Return the Sharpe ratio after costs, computed from the expected returns and covariances."""
        weights = rescaled(weights)
        expected = np.hstack([market.expected[FIRST_SCORED_ROW:] for market in self.markets])
        return sharpe(net_returns(weights, expected), sum(self.variances(weights)))

    def variances(self, weights: Floats) -> list[float]:
        """Return the mean daily variance of the holdings in each market. The markets are independent."""
        return [
            _variance(market, weights[:, market_columns(index)]) for index, market in enumerate(self.markets)
        ]

    @cached_property
    def best_weights(self) -> Floats:
        """The weights of a trader who knows every expected return and covariance."""
        return np.hstack([_best_weights(market) for market in self.markets])

    @cached_property
    def best_sharpe(self) -> float:
        return self.true_sharpe(self.best_weights)


def load_world(key: AnswerKey) -> World:
    """Return the task's world. Raises `UnscoredError` if its seeds no longer give the original markets."""
    with _locks.setdefault(os.getpid(), threading.Lock()):
        return cached_world(key)


@lru_cache(maxsize=8)
def cached_world(key: AnswerKey) -> World:
    world = World(key.markets)
    if not abs(world.best_sharpe - key.best_sharpe) < _SHARPE_TOLERANCE:
        raise UnscoredError("the task's seeds and effects do not give the markets that it was built with")
    return world


def first_days(bars: Frames, count: int) -> Frames:
    return {field: frame.iloc[:count] for field, frame in bars.items()}


def rescaled(weights: Floats) -> Floats:
    """Scale the largest weight to 1, so that squares cannot overflow or underflow. Sharpe is unchanged."""
    return np.asarray(weights / (np.abs(weights).max() or 1))


def _variance(market: Simulation, weights: Floats) -> float:
    risks = weights * market.volatility[FIRST_SCORED_ROW:]
    return float((risks @ market.correlation * risks).sum(axis=1).mean())


def _best_weights(market: Simulation) -> Floats:
    """Return the mean-variance weights with whichever no-trade band gives the highest expected utility."""
    expected = market.expected[FIRST_SCORED_ROW:]
    volatility = market.volatility[FIRST_SCORED_ROW:]
    if not expected.any():
        return np.zeros_like(expected)
    return max(
        (mean_variance(expected, volatility, market.correlation, band) for band in BANDS),
        key=lambda weights: net_returns(weights, expected).mean() - _variance(market, weights) / 2,
    )
