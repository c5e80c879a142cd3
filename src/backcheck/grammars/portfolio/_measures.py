"""What the simulation reads from a market, worked out once for all of a task's mutants."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from backcheck.grammars.portfolio._market import DAYS, Market
from backcheck.grammars.portfolio._rules import Regime, Score
from backcheck.market import Floats

Table: TypeAlias = list[list[float]]
"""By day and stock. A day without a bar has the last bar's value."""
Series: TypeAlias = Literal["close", "volume", "turnover", "true_range"]

_TIE = 1e-8
_ROUNDING_EDGE = 1e-6


class Ties:
    """Comparisons and roundings that note when another correct program might come out the other way."""

    def __init__(self) -> None:
        self.found = False

    def is_above(self, value: float, level: float) -> bool:
        margin = _TIE * (1 + abs(level))
        if value > level + margin:
            return True
        if not value < level - margin:  # Also if either is not a number.
            self.found = True
        return False

    def floor(self, value: float) -> int:
        if value > 0.5 and abs(value - round(value)) < _ROUNDING_EDGE:
            self.found = True
        return int(value)

    def descending(self, values: dict[int, float]) -> list[int]:
        order = sorted(values, key=values.__getitem__, reverse=True)
        for place in range(1, len(order)):
            self.is_above(values[order[place - 1]], values[order[place]])
        return order


class Measures:
    def __init__(self, market: Market) -> None:
        trades, values = market.trades[1:], market.values[1:]
        counts = trades.cumsum(axis=1)
        self._last_bar = np.maximum(counts - 1, 0)
        # Each stock's own bars come first in its row, so that a window never spans a day without one.
        packed = np.take_along_axis(values, np.argsort(~trades, axis=1, kind="stable")[..., None], axis=1)
        _, high, low, close, volume = np.moveaxis(packed, 2, 0)
        before = _ago(close, 1)
        self._own: dict[Series, Floats] = {
            "close": close,
            "volume": volume,
            "turnover": close * volume,
            "true_range": np.maximum(high, before) - np.minimum(low, before),
        }
        self._index = market.values[0, :, 3]
        self._tables: dict[object, Table] = {}
        self.trades: list[list[bool]] = trades.T.tolist()
        self.bar_counts: list[list[int]] = counts.T.tolist()
        self.opens: Table = values[..., 0].T.tolist()
        carried = self._by_day(close)
        self.closes: Table = carried.T.tolist()
        self.daily_returns: Floats = (carried / _ago(carried, 1) - 1).T
        dates = market.days.to_numpy().astype("M8[D]")
        self.starts: dict[str, list[bool]] = {
            "week": (
                np.diff((dates.astype(int) + 3) // 7, prepend=0) > 0
            ).tolist(),  # 1970 began on a Thursday.
            "month": (np.diff(dates.astype("M8[M]").astype(int), prepend=0) > 0).tolist(),
        }

    def mean(self, series: Series, period: int) -> Table:
        return self._table((series, period), lambda: _means(self._own[series], period))

    def volatility(self, period: int) -> Table:
        return self._table(("volatility", period), lambda: self._volatility(period))

    def score(self, score: Score) -> Table:
        """Higher is better."""
        return self._table((score.kind, score.period, score.skip), lambda: self._score(score))

    def index_gap(self, regime: Regime) -> list[float]:
        """By day, how far the index is above its average, in percent."""
        closes, latest = self._index, np.arange(DAYS)
        if regime.timeframe == "weeks":
            starts = np.array(self.starts["week"][1:])
            closes, latest = closes[:-1][starts], np.append(0, starts.cumsum()) - 1
        gaps = 100 * (closes / _means(closes[None], regime.period)[0] - 1)
        return list(np.where(latest < 0, np.nan, gaps[latest]).tolist())

    def _score(self, score: Score) -> Floats:
        close = self._own["close"]
        change = _ago(close, score.skip) / _ago(close, score.period) - 1
        match score.kind:
            case "momentum":
                return change
            case "reversal":
                return -change
            case "low_volatility":
                return -self._volatility(score.period)
            case "risk_adjusted":
                return change / self._volatility(score.period)
            case "trend":
                return close / _means(close, score.period)

    def _volatility(self, period: int) -> Floats:
        returns = self._own["close"] / _ago(self._own["close"], 1) - 1
        variance = _means(returns**2, period) - _means(returns, period) ** 2
        return np.asarray(np.sqrt(variance * period / (period - 1)))

    def _by_day(self, own: Floats) -> Floats:
        return np.take_along_axis(own, self._last_bar, axis=1)

    def _table(self, key: object, compute: Callable[[], Floats]) -> Table:
        if key not in self._tables:
            self._tables[key] = self._by_day(compute()).T.tolist()
        return self._tables[key]


def _ago(rows: Floats, bars: int) -> Floats:
    return np.concatenate([np.full((len(rows), bars), np.nan), rows], axis=1)[:, : rows.shape[1]]


def _means(rows: Floats, period: int) -> Floats:
    padded = np.concatenate([np.full((len(rows), period - 1), np.nan), rows], axis=1)
    return np.asarray(sliding_window_view(padded, period, axis=1).mean(axis=2))
