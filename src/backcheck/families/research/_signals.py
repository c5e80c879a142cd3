"""Defines the formulas of the effects that are planted in simulated returns, and computes them from bars.

An effect is a predictable pattern, and its form is its formula without sign or size. A feature's score is its
approximate z-score. A form's signal is computed in three steps: take the score of one feature (the driver),
transform it by the shape (linear, sign only or tails only), and apply the conditions.

The baselines (answers that need no model) include this file's source text, and run in a sandbox without
Backcheck. So this file imports nothing from Backcheck.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

Floats: TypeAlias = npt.NDArray[np.float64]
Frames: TypeAlias = Mapping[str, pd.DataFrame]
StockKind: TypeAlias = Literal["return", "gap", "intraday", "range_position", "volume", "range"]
Shape: TypeAlias = Literal["linear", "sign", "tails"]

# The average high-low range of a day, in standard deviations of the daily return.
_MEAN_RANGE_IN_SIGMAS = 1.35
# Volume and range are compared with their means over about a quarter.
_AVERAGING_DAYS = 60
# Scores are clipped, so that one extreme day cannot make an extreme expected return.
_MAX_SCORE = 2.5
_VOLATILITY_SPAN_DAYS = 20
# These scales give the scores of the "market" and "pair" features a standard deviation near 1.
_MARKET_SCALE = 1.7
_PAIR_SCALE = 0.85
# The fraction of days from the 27th to the 3rd, in a month of average length.
_TURN_OF_MONTH_FRACTION = 7.44 / 30.44


@dataclass(frozen=True)
class Feature:
    """A quantity that is measured over `window` days that ended `lag` days ago."""

    kind: StockKind | Literal["market", "leader", "pair", "weekday", "turn_of_month"]
    window: int = 1
    lag: int = 0
    which: tuple[int, ...] = ()
    """(stock index,) for a "leader", two stock indices for a "pair", or (weekday,) with Monday as 0."""


@dataclass(frozen=True)
class Condition:
    """Multiplies a signal by `above` where the feature exceeds `threshold`, and by `below` elsewhere."""

    feature: Feature
    threshold: float
    above: int
    below: int


@dataclass(frozen=True)
class Form:
    """An effect without its sign and size: the feature that drives it, its shape and its conditions."""

    driver: Feature
    shape: Shape = "linear"
    conditions: tuple[Condition, ...] = ()
    stocks: tuple[int, ...] = ()
    """The stocks that the effect acts on. If this is empty, it acts on all of them."""


class Signals:
    """Computes arrays of days by stocks from one market's bars. No row depends on a later bar."""

    def __init__(self, bars: Frames) -> None:
        self._bars = bars
        self._close = bars["Close"].to_numpy()

    @cached_property
    def returns(self) -> Floats:
        return np.asarray(np.nan_to_num(self._close / _lagged(self._close, 1) - 1))

    @cached_property
    def volatility(self) -> Floats:
        """Each stock's estimated volatility for the next day."""
        return np.asarray(
            pd.DataFrame(self._log_range).ewm(span=_VOLATILITY_SPAN_DAYS).mean() / _MEAN_RANGE_IN_SIGMAS
        )

    def signal(self, form: Form) -> Floats:
        """Return the form's signal. An effect adds a multiple of it to the next day's expected return."""
        score = self.score(form.driver)
        if form.shape == "sign":
            signal = np.sign(score)
        elif form.shape == "tails":
            signal = np.sign(score) * (np.abs(score) > 1)
        else:
            signal = score.clip(-_MAX_SCORE, _MAX_SCORE)
        for condition in form.conditions:
            is_above = self.score(condition.feature) > condition.threshold
            signal = signal * np.where(is_above, condition.above, condition.below)
        if form.stocks:
            signal = signal * np.isin(np.arange(signal.shape[1]), form.stocks)
        return np.asarray(signal)

    def score(self, feature: Feature) -> Floats:
        """Return the feature as an approximate z-score, which is 0 until the feature's window is full."""
        score = np.nan_to_num(_lagged(self._unlagged_score(feature), feature.lag))
        return np.broadcast_to(score, self._close.shape)

    def _unlagged_score(self, feature: Feature) -> Floats:
        window = feature.window
        one_hot = np.eye(self._close.shape[1])
        dates = pd.DatetimeIndex(self._bars["Close"].index)
        match feature.kind:
            case "weekday":
                return _standardised_flag(np.asarray(dates.day_of_week == feature.which[0]), 1 / 5)
            case "turn_of_month":
                return _standardised_flag(
                    np.asarray((dates.day >= 27) | (dates.day <= 3)), _TURN_OF_MONTH_FRACTION
                )
            case "market":
                return _MARKET_SCALE * _scaled_sum(self._scaled_returns.mean(axis=1, keepdims=True), window)
            case "leader":
                # Every other stock gets the leader's score, and the leader itself gets 0.
                leader = feature.which[0]
                return np.asarray(
                    _standardised(_scaled_sum(self._scaled_returns, window))[:, [leader]]
                    * (1 - one_hot[leader])
                )
            case "pair":
                # The first stock gets the score of the spread, and the second gets its negative.
                legs = one_hot[feature.which[0]] - one_hot[feature.which[1]]
                return np.asarray(
                    _PAIR_SCALE * _scaled_sum(self._scaled_returns @ legs[:, None], window) * legs
                )
            case "range_position":
                high = self._bars["High"].rolling(window).max().to_numpy()
                low = self._bars["Low"].rolling(window).min().to_numpy()
                return _standardised((self._close - low) / np.maximum(high - low, 1e-12))
        return _standardised(_scaled_sum(self._daily_values(feature.kind), window))

    def _daily_values(self, kind: str) -> Floats:
        """Return each day's value of a feature that is summed over its window."""
        if kind == "return":
            return self._scaled_returns
        if kind in ("volume", "range"):
            log_values = np.log(self._bars["Volume"].to_numpy() if kind == "volume" else self._log_range)
            return np.asarray(
                log_values - _scaled_sum(log_values, _AVERAGING_DAYS) / np.sqrt(_AVERAGING_DAYS)
            )
        opening = self._bars["Open"].to_numpy()
        ratio = opening / _lagged(self._close, 1) if kind == "gap" else self._close / opening
        return np.asarray((ratio - 1) / _lagged(self.volatility, 1))

    @cached_property
    def _scaled_returns(self) -> Floats:
        return self.returns / _lagged(self.volatility, 1)

    @cached_property
    def _log_range(self) -> Floats:
        ratio = self._bars["High"].to_numpy() / self._bars["Low"].to_numpy()
        return np.asarray(np.maximum(np.log(ratio), 1e-4))


def _lagged(values: Floats, days: int) -> Floats:
    return np.vstack([np.full((days, values.shape[1]), np.nan), values])[: len(values)]


def _scaled_sum(values: Floats, window: int) -> Floats:
    """Return the rolling sum divided by `sqrt(window)`, so that its scale matches one day's."""
    total = np.nan_to_num(values).cumsum(axis=0)
    return np.asarray((total - _lagged(total, window)) / np.sqrt(window))


def _standardised(values: Floats) -> Floats:
    """Return each day's values as z-scores across the stocks."""
    centred = values - values.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(np.sqrt((centred**2).mean(axis=1, keepdims=True)), 1e-12))


def _standardised_flag(is_on: npt.NDArray[np.bool_], frequency: float) -> Floats:
    """Return the z-score of a flag that is true on the fraction `frequency` of days.

    Its mean is 0, so buy-and-hold earns nothing from a calendar effect.
    """
    return np.asarray((is_on[:, None] - frequency) / np.sqrt(frequency * (1 - frequency)))
