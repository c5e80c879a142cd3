"""What the baselines share: estimating on the bars shown, and trading on a forecast."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.families.research._portfolio import (
    BANDS,
    MARKETS,
    SHOWN_DAYS,
    columns_of,
    mean_variance,
    net_returns,
    sharpe,
)
from backcheck.families.research._signals import Floats, Frames, Signals

FITTED = slice(0, SHOWN_DAYS - 1)
"""The days whose next return is shown."""


class Book(NamedTuple):
    weights: Floats
    daily: Floats
    """The returns, after costs, that its claim rests on."""


class Study:
    """One market. A forecast is of the next day's return, in units of each stock's volatility."""

    def __init__(self, bars: Frames) -> None:
        self.signals = Signals(bars)
        self.next_returns = self.signals.returns[1:SHOWN_DAYS]
        self.outcomes = self.next_returns / self.signals.volatility[FITTED]
        self._covariance = np.cov(self.outcomes.T)
        self._precision = np.linalg.inv(self._covariance)

    def regress(self, signals: Sequence[Floats], days: slice) -> tuple[Floats, Floats]:
        """Slopes and their t-statistics, by generalised least squares."""
        design = np.array([each[days].ravel() for each in signals])
        weighted = np.array([(each[days] @ self._precision).ravel() for each in signals])
        spread = np.linalg.inv(weighted @ design.T)
        slopes = spread @ weighted @ self.outcomes[days].ravel()
        return slopes, slopes / np.sqrt(np.diag(spread))

    def trade(self, forecast: Floats, days: slice = FITTED) -> Book:
        """With the no-trade band that is best if the forecast is right. Its returns are those of `days`."""
        volatility = self.signals.volatility
        expected = forecast * volatility

        def utility(weights: Floats) -> float:
            risks = weights[FITTED] * volatility[FITTED]
            variance = (risks @ self._covariance * risks).sum(axis=1)
            return float((net_returns(weights[FITTED], expected[FITTED]) - variance / 2).mean())

        weights = max(
            (mean_variance(expected, volatility, self._covariance, band) for band in BANDS), key=utility
        )
        return Book(weights, net_returns(weights[days], self.next_returns[days]))

    def stay_out(self, days: slice = FITTED) -> Book:
        return Book(np.zeros_like(self.signals.returns), np.zeros(len(self.outcomes[days])))


def studies(bars: Frames) -> list[Study]:
    return [
        Study({field: frame.iloc[:, columns_of(at)] for field, frame in bars.items()})
        for at in range(len(MARKETS))
    ]


def combined(books: Sequence[Book], bars: Frames) -> tuple[pd.DataFrame, float]:
    """All markets' weights, and the Sharpe ratio to claim."""
    close = bars["Close"]
    weights = pd.DataFrame(np.hstack([each.weights for each in books]), close.index, close.columns)
    return weights, sharpe(np.sum([each.daily for each in books], axis=0))
