"""Estimates effects on the bars shown, and turns a forecast into weights. The baselines share this code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.families.research._portfolio import (
    BANDS,
    MARKETS,
    SHOWN_DAYS,
    market_columns,
    mean_variance,
    net_returns,
    sharpe,
)
from backcheck.families.research._signals import Floats, Frames, Signals

FITTED = slice(0, SHOWN_DAYS - 1)
"""The days whose next return is shown."""


class Book(NamedTuple):
    """The weights that a baseline holds in one market."""

    weights: Floats
    returns: Floats
    """The daily returns, after costs, on which the baseline bases its claim."""


class Study:
    """Fits and trades one market. A forecast is the next day's return, in units of the stock's volatility."""

    def __init__(self, bars: Frames) -> None:
        self.signals = Signals(bars)
        self.next_returns = self.signals.returns[1:SHOWN_DAYS]
        self.outcomes = self.next_returns / self.signals.volatility[FITTED]
        self._covariance = np.cov(self.outcomes.T)
        self._precision = np.linalg.inv(self._covariance)

    def regress(self, signals: Sequence[Floats], days: slice) -> tuple[Floats, Floats]:
        """Return the signals' slopes and t-statistics, estimated by generalised least squares."""
        design = np.array([signal[days].ravel() for signal in signals])
        weighted = np.array([(signal[days] @ self._precision).ravel() for signal in signals])
        slope_covariance = np.linalg.inv(weighted @ design.T)
        slopes = slope_covariance @ weighted @ self.outcomes[days].ravel()
        return slopes, slopes / np.sqrt(np.diag(slope_covariance))

    def trade(self, forecast: Floats, days: slice = FITTED) -> Book:
        """Trade the forecast with the no-trade band that suits it best, and report the returns on `days`."""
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
        """Hold nothing in this market."""
        return Book(np.zeros_like(self.signals.returns), np.zeros(len(self.outcomes[days])))


def studies(bars: Frames) -> list[Study]:
    """Return a study of each market."""
    return [
        Study({field: frame.iloc[:, market_columns(market)] for field, frame in bars.items()})
        for market in range(len(MARKETS))
    ]


def combined(books: Sequence[Book], bars: Frames) -> tuple[pd.DataFrame, float]:
    """Return the weights of all markets together, and the Sharpe ratio to claim."""
    close = bars["Close"]
    weights = pd.DataFrame(np.hstack([book.weights for book in books]), close.index, close.columns)
    return weights, sharpe(np.sum([book.returns for book in books], axis=0))
