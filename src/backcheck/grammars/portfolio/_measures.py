"""This module computes the prices and indicators that the portfolio simulator reads, and detects ties.

The values are cached, because many variants of a fund's rules are simulated on one market. A tie is a
comparison so close that floating-point rounding could decide it. A market with a tie is not used for grading.
"""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from backcheck.grammars.portfolio._market import DAYS, Market
from backcheck.grammars.portfolio._rules import Regime, Score
from backcheck.market import Floats

Table: TypeAlias = list[list[float]]
"""A table is indexed by day and then by stock. A day without a bar repeats the last bar's value."""
Series: TypeAlias = Literal["close", "volume", "turnover", "true_range"]

# Values within this relative tolerance could be ordered either way by a correct program.
_TIE_TOLERANCE = 1e-8
# A number of lots this close to a whole number could be rounded either way.
_ROUNDING_TOLERANCE = 1e-6


class TieDetector:
    """Compares and rounds numbers, and sets `has_tie` if floating-point error could change a result."""

    def __init__(self) -> None:
        self.has_tie = False

    def is_above(self, value: float, level: float) -> bool:
        margin = _TIE_TOLERANCE * (1 + abs(level))
        if value > level + margin:
            return True
        if not value < level - margin:  # This is also true if either is NaN.
            self.has_tie = True
        return False

    def floor(self, value: float) -> int:
        if value > 0.5 and abs(value - round(value)) < _ROUNDING_TOLERANCE:
            self.has_tie = True
        return int(value)

    def descending(self, values: dict[int, float]) -> list[int]:
        """Return the keys, sorted by value from high to low."""
        order = sorted(values, key=values.__getitem__, reverse=True)
        for index in range(1, len(order)):
            self.is_above(values[order[index - 1]], values[order[index]])  # Called only to detect ties.
        return order


class Measures:
    """One market's prices and indicators, mostly as lists, which are faster to index than arrays."""

    def __init__(self, market: Market) -> None:
        has_bar, values = market.has_bar[1:], market.values[1:]
        counts = has_bar.cumsum(axis=1)
        self._last_bar = np.maximum(counts - 1, 0)
        """For each stock and day, the index of the stock's latest bar."""
        # Move each stock's bars to the front of its row, so that windows count bars and not days.
        packed = np.take_along_axis(values, np.argsort(~has_bar, axis=1, kind="stable")[..., None], axis=1)
        _, high, low, close, volume = np.moveaxis(packed, 2, 0)
        previous_close = _shifted(close, 1)
        self._by_bar: dict[Series, Floats] = {
            "close": close,
            "volume": volume,
            "turnover": close * volume,
            "true_range": np.maximum(high, previous_close) - np.minimum(low, previous_close),
        }
        self._index = market.values[0, :, 3]
        self._tables: dict[object, Table] = {}
        self.has_bar: list[list[bool]] = has_bar.T.tolist()
        """A flag for each day and stock, which is true if the stock has a bar on that day."""
        self.bar_counts: list[list[int]] = counts.T.tolist()
        self.opens: Table = values[..., 0].T.tolist()
        filled_closes = self._by_day(close)
        self.closes: Table = filled_closes.T.tolist()
        self.daily_returns: Floats = (filled_closes / _shifted(filled_closes, 1) - 1).T
        dates = market.days.to_numpy().astype("M8[D]")
        weeks = (dates.astype(int) + 3) // 7  # 1970 began on a Thursday.
        months = dates.astype("M8[M]").astype(int)
        self.is_first_day_of: dict[str, list[bool]] = {
            "week": (np.diff(weeks, prepend=0) > 0).tolist(),
            "month": (np.diff(months, prepend=0) > 0).tolist(),
        }
        """Maps "week" and "month" to a flag for each day, which is true on the period's first day."""

    def mean(self, series: Series, period: int) -> Table:
        """Return a moving average over `period` bars. The series "turnover" is close times volume."""
        return self._cached_table((series, period), lambda: _moving_means(self._by_bar[series], period))

    def volatility(self, period: int) -> Table:
        return self._cached_table(("volatility", period), lambda: self._volatility(period))

    def score(self, score: Score) -> Table:
        """Return the score of each stock, signed so that higher is better."""
        return self._cached_table((score.kind, score.period, score.skip), lambda: self._score(score))

    def index_deviation(self, regime: Regime) -> list[float]:
        """Return how far the index is above its average on each day, in percent."""
        closes = self._index
        latest = np.arange(DAYS)  # For each day, the position in `closes` of the latest close.
        if regime.timeframe == "weeks":
            starts = np.array(self.is_first_day_of["week"][1:])
            closes = closes[:-1][starts]
            latest = np.append(0, starts.cumsum()) - 1
        deviations = 100 * (closes / _moving_means(closes[None], regime.period)[0] - 1)
        return list(np.where(latest < 0, np.nan, deviations[latest]).tolist())

    def _score(self, score: Score) -> Floats:
        close = self._by_bar["close"]
        change = _shifted(close, score.skip) / _shifted(close, score.period) - 1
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
                return close / _moving_means(close, score.period)

    def _volatility(self, period: int) -> Floats:
        returns = self._by_bar["close"] / _shifted(self._by_bar["close"], 1) - 1
        variance = _moving_means(returns**2, period) - _moving_means(returns, period) ** 2
        return np.asarray(np.sqrt(variance * period / (period - 1)))

    def _by_day(self, by_bar: Floats) -> Floats:
        """Reindex each stock's values from its own bars to the market's days, forward-filling the gaps."""
        return np.take_along_axis(by_bar, self._last_bar, axis=1)

    def _cached_table(self, key: object, compute: Callable[[], Floats]) -> Table:
        if key not in self._tables:
            self._tables[key] = self._by_day(compute()).T.tolist()
        return self._tables[key]


def _shifted(rows: Floats, bars: int) -> Floats:
    return np.concatenate([np.full((len(rows), bars), np.nan), rows], axis=1)[:, : rows.shape[1]]


def _moving_means(rows: Floats, period: int) -> Floats:
    padded = np.concatenate([np.full((len(rows), period - 1), np.nan), rows], axis=1)
    return np.asarray(sliding_window_view(padded, period, axis=1).mean(axis=2))
