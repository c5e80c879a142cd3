"""A task's markets side by side: the bars, and what any weights are truly worth on the hidden days."""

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
    columns_of,
    mean_variance,
    net_returns,
    sharpe,
)
from backcheck.families.research._signals import Floats, Frames
from backcheck.families.research._simulation import Noise, Simulation

HIDDEN_DAYS = 3 * YEAR
FIRST_SCORED = SHOWN_DAYS - 1
"""The weights at the last close shown earn the first hidden return."""
SYMBOLS = [f"{market}{stock:02}" for market in MARKETS for stock in range(1, STOCKS + 1)]
DECIMALS = 3

# A task's answers arrive together, and would each simulate it. A fork must not inherit a lock that is held.
_locks: dict[int, threading.Lock] = {}


class World:
    """Weights have a row for each day from `FIRST_SCORED` to the last but one."""

    def __init__(self, markets: Sequence[MarketKey], hidden_days: int = HIDDEN_DAYS) -> None:
        self.markets = [Noise(each.seed, SHOWN_DAYS + hidden_days).simulate(each.effects) for each in markets]

    @cached_property
    def bars(self) -> Frames:
        """Shown and hidden."""
        return {
            field: pd.concat([each.bars[field] for each in self.markets], axis=1)
            .set_axis(SYMBOLS, axis=1)
            .round(DECIMALS)
            .clip(lower=10**-DECIMALS)
            for field in self.markets[0].bars
        }

    @property
    def shown(self) -> Frames:
        return first_days(self.bars, SHOWN_DAYS)

    def true_sharpe(self, weights: Floats) -> float:
        """After costs. No realised return enters it."""
        weights = rescaled(weights)
        expected = np.hstack([each.expected[FIRST_SCORED:] for each in self.markets])
        return sharpe(net_returns(weights, expected), sum(self.variances(weights)))

    def variances(self, weights: Floats) -> list[float]:
        """The mean daily variance of what is held in each market. The markets are independent."""
        return [_variance(each, weights[:, columns_of(at)]) for at, each in enumerate(self.markets)]

    @cached_property
    def best_weights(self) -> Floats:
        """Those of a trader who knows every expected return and covariance."""
        return np.hstack([_best_weights(each) for each in self.markets])

    @cached_property
    def best_sharpe(self) -> float:
        return self.true_sharpe(self.best_weights)


def world_of(key: AnswerKey) -> World:
    """Raises `UnscoredError` if it is not the one that the task was built with."""
    with _locks.setdefault(os.getpid(), threading.Lock()):
        return cached_world(key)


@lru_cache(maxsize=8)
def cached_world(key: AnswerKey) -> World:
    world = World(key.markets)
    if not abs(world.best_sharpe - key.best_sharpe) < 1e-3:
        raise UnscoredError("the task's seeds and effects do not give the markets that it was built with")
    return world


def first_days(bars: Frames, count: int) -> Frames:
    return {field: frame.iloc[:count] for field, frame in bars.items()}


def rescaled(weights: Floats) -> Floats:
    """To at most 1. That changes no Sharpe ratio, and keeps squares from overflowing or vanishing."""
    return np.asarray(weights / (np.abs(weights).max() or 1))


def _variance(market: Simulation, weights: Floats) -> float:
    risks = weights * market.volatility[FIRST_SCORED:]
    return float((risks @ market.correlation * risks).sum(axis=1).mean())


def _best_weights(market: Simulation) -> Floats:
    expected, volatility = market.expected[FIRST_SCORED:], market.volatility[FIRST_SCORED:]
    if not expected.any():
        return np.zeros_like(expected)
    return max(
        (mean_variance(expected, volatility, market.correlation, band) for band in BANDS),
        key=lambda weights: net_returns(weights, expected).mean() - _variance(market, weights) / 2,
    )
