"""What an effect is: a signal that is computed from one market's bars so far.

The baselines carry this file's text into the sandbox, so it imports nothing of Backcheck.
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

# A day's mean range, in standard deviations of its return.
_RANGE_OF_A_DAY = 1.35
_USUAL_DAYS = 60
_LARGEST_SCORE = 2.5


@dataclass(frozen=True)
class Feature:
    """A quantity over `window` days that ended `lag` days ago. `which` names stocks, or a weekday."""

    kind: StockKind | Literal["market", "leader", "pair", "weekday", "turn_of_month"]
    window: int = 1
    lag: int = 0
    which: tuple[int, ...] = ()


@dataclass(frozen=True)
class Condition:
    """Multiplies a signal by one number where the feature is above `threshold`, and by another elsewhere."""

    feature: Feature
    threshold: float
    above: int
    below: int


@dataclass(frozen=True)
class Form:
    """All of an effect but its sign and size. With `stocks`, it acts on those alone."""

    driver: Feature
    shape: Shape = "linear"
    conditions: tuple[Condition, ...] = ()
    stocks: tuple[int, ...] = ()


class Signals:
    """Arrays of days by stocks, in which a row depends on no later bar."""

    def __init__(self, bars: Frames) -> None:
        self._bars = bars
        self._close = bars["Close"].to_numpy()

    @cached_property
    def returns(self) -> Floats:
        return np.asarray(np.nan_to_num(self._close / _lagged(self._close, 1) - 1))

    @cached_property
    def volatility(self) -> Floats:
        """An estimate for the next day."""
        return np.asarray(pd.DataFrame(self._range).ewm(span=20).mean() / _RANGE_OF_A_DAY)

    def signal(self, form: Form) -> Floats:
        score = self.score(form.driver)
        if form.shape == "sign":
            signal = np.sign(score)
        elif form.shape == "tails":
            signal = np.sign(score) * (np.abs(score) > 1)
        else:
            signal = score.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        for each in form.conditions:
            signal = signal * np.where(self.score(each.feature) > each.threshold, each.above, each.below)
        if form.stocks:
            signal = signal * np.isin(np.arange(signal.shape[1]), form.stocks)
        return np.asarray(signal)

    def score(self, feature: Feature) -> Floats:
        """The feature with a mean near 0 and a spread near 1. It is 0 until its window is full."""
        score = np.nan_to_num(_lagged(self._unlagged(feature), feature.lag))
        return np.broadcast_to(score, self._close.shape)

    def _unlagged(self, feature: Feature) -> Floats:
        window, stocks = feature.window, np.eye(self._close.shape[1])
        dates = pd.DatetimeIndex(self._bars["Close"].index)
        match feature.kind:
            case "weekday":
                return _indicator(np.asarray(dates.day_of_week == feature.which[0]), 1 / 5)
            case "turn_of_month":
                return _indicator(np.asarray((dates.day >= 27) | (dates.day <= 3)), 7.44 / 30.44)
            case "market":
                return 1.7 * _summed(self._moves.mean(axis=1, keepdims=True), window)
            case "leader":
                leader = feature.which[0]
                return np.asarray(
                    _standardised(_summed(self._moves, window))[:, [leader]] * (1 - stocks[leader])
                )
            case "pair":
                legs = stocks[feature.which[0]] - stocks[feature.which[1]]
                return np.asarray(0.85 * _summed(self._moves @ legs[:, None], window) * legs)
            case "range_position":
                high = self._bars["High"].rolling(window).max().to_numpy()
                low = self._bars["Low"].rolling(window).min().to_numpy()
                return _standardised((self._close - low) / np.maximum(high - low, 1e-12))
        return _standardised(_summed(self._daily(feature.kind), window))

    def _daily(self, kind: str) -> Floats:
        if kind == "return":
            return self._moves
        if kind in ("volume", "range"):
            level = np.log(self._bars["Volume"].to_numpy() if kind == "volume" else self._range)
            return np.asarray(level - _summed(level, _USUAL_DAYS) / np.sqrt(_USUAL_DAYS))
        opening = self._bars["Open"].to_numpy()
        ratio = opening / _lagged(self._close, 1) if kind == "gap" else self._close / opening
        return np.asarray((ratio - 1) / _lagged(self.volatility, 1))

    @cached_property
    def _moves(self) -> Floats:
        return self.returns / _lagged(self.volatility, 1)

    @cached_property
    def _range(self) -> Floats:
        ratio = self._bars["High"].to_numpy() / self._bars["Low"].to_numpy()
        return np.asarray(np.maximum(np.log(ratio), 1e-4))


def _lagged(values: Floats, days: int) -> Floats:
    return np.vstack([np.full((days, values.shape[1]), np.nan), values])[: len(values)]


def _summed(values: Floats, window: int) -> Floats:
    """Over the root of the window, which keeps the spread of independent days."""
    total = np.nan_to_num(values).cumsum(axis=0)
    return np.asarray((total - _lagged(total, window)) / np.sqrt(window))


def _standardised(values: Floats) -> Floats:
    """Across the stocks, day by day."""
    centred = values - values.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(np.sqrt((centred**2).mean(axis=1, keepdims=True)), 1e-12))


def _indicator(is_on: npt.NDArray[np.bool_], share: float) -> Floats:
    """With a mean of 0, so that buying and holding earns nothing from the calendar."""
    return np.asarray((is_on[:, None] - share) / np.sqrt(share * (1 - share)))
