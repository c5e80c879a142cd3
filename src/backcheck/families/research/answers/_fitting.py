"""Regresses returns on signals, and turns a forecast into weights, for the answers in this package.

An answer may be fitted only on the first `SHOWN_DAYS` bars. It is scored on the later bars.
"""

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

FIT_DAYS = slice(0, SHOWN_DAYS - 1)
"""The days that may be fitted on: those whose next day's return is within the bars shown."""


class Holdings(NamedTuple):
    """The daily weights that an answer holds in one market."""

    weights: Floats
    returns: Floats
    """The daily returns, after costs, from which the answer computes the Sharpe ratio that it claims."""


class MarketData:
    """One market's signals and returns, with methods to fit and trade them.

    A forecast is an array of days by stocks, which holds the next day's return divided by volatility.
    """

    def __init__(self, bars: Frames) -> None:
        self.signals = Signals(bars)
        self.next_returns = self.signals.returns[1:SHOWN_DAYS]
        self.scaled_next_returns = self.next_returns / self.signals.volatility[FIT_DAYS]
        self._covariance = np.cov(self.scaled_next_returns.T)
        self._precision = np.linalg.inv(self._covariance)

    def regress(self, signals: Sequence[Floats], days: slice) -> tuple[Floats, Floats]:
        """Return the signals' slopes and t-statistics, estimated by generalised least squares."""
        design = np.array([signal[days].ravel() for signal in signals])
        weighted = np.array([(signal[days] @ self._precision).ravel() for signal in signals])
        slope_covariance = np.linalg.inv(weighted @ design.T)
        slopes = slope_covariance @ weighted @ self.scaled_next_returns[days].ravel()
        return slopes, slopes / np.sqrt(np.diag(slope_covariance))

    def trade(self, forecast: Floats, days: slice = FIT_DAYS) -> Holdings:
        """Return mean-variance weights for the forecast, and their returns on `days`.

        Each no-trade band in `BANDS` is tried, and the one with the highest expected utility is used.
        """
        volatility = self.signals.volatility
        expected = forecast * volatility

        def utility(weights: Floats) -> float:
            risks = weights[FIT_DAYS] * volatility[FIT_DAYS]
            variance = (risks @ self._covariance * risks).sum(axis=1)
            return float((net_returns(weights[FIT_DAYS], expected[FIT_DAYS]) - variance / 2).mean())

        weights = max(
            (mean_variance(expected, volatility, self._covariance, band) for band in BANDS), key=utility
        )
        return Holdings(weights, net_returns(weights[days], self.next_returns[days]))

    def stay_out(self, days: slice = FIT_DAYS) -> Holdings:
        """Hold nothing in this market."""
        return Holdings(np.zeros_like(self.signals.returns), np.zeros(len(self.scaled_next_returns[days])))


def split_markets(bars: Frames) -> list[MarketData]:
    """Split the bars, which hold all markets side by side, into one `MarketData` for each."""
    return [
        MarketData({field: frame.iloc[:, market_columns(market)] for field, frame in bars.items()})
        for market in range(len(MARKETS))
    ]


def combine_markets(all_holdings: Sequence[Holdings], bars: Frames) -> tuple[pd.DataFrame, float]:
    """Return the weights of all markets together, and the Sharpe ratio to claim."""
    close = bars["Close"]
    weights = pd.DataFrame(
        np.hstack([holdings.weights for holdings in all_holdings]), close.index, close.columns
    )
    return weights, sharpe(np.sum([holdings.returns for holdings in all_holdings], axis=0))
