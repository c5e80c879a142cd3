"""Computes the Sharpe ratio and other metrics of a series of returns.

The risk-free rate is 0, and returns and drawdowns are fractions, not percentages.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from backcheck.audit._track import TrackRecord, market_returns
from backcheck.market import Bars, Floats, Window
from backcheck.stats.sharpe import sharpe

_MAX_GROWTH = 1e300  # Growth is capped here, so that every metric is finite.
# A Saturday's day number modulo 7. Day 0 is 1 January 1970, a Thursday.
_SATURDAY = 2
# A market is taken to trade seven days a week if more than this fraction of its trading days are Saturdays.
# In such a market the fraction is about 1/7, and in others it is 0.
_MIN_SATURDAY_FRACTION = 0.1


class Metrics(BaseModel):
    """The metrics of a strategy or a benchmark over the bars that are scored."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    sharpe: float
    total_return: float = Field(alias="return")
    annual_return: float
    max_drawdown: float
    """The deepest fall from a peak, as a positive fraction."""
    volatility: float
    exposure: float = 1
    """The fraction of bars in which a position is held."""
    trades: int | None = None
    win_rate: float | None = None
    """The fraction of trades that made a profit after commission."""

    def named(self, name: str) -> float | None:
        """Return the metric whose JSON key is `name`. The key of `total_return` is "return"."""
        value: float | None = self.total_return if name == "return" else getattr(self, name)
        return value


@dataclass(frozen=True)
class BarWindow:
    """A range of `bars`, from the index `start` up to, not including, the index `end`."""

    bars: Bars
    start: int
    end: int
    benchmark: Bars | None = None
    """The asset that --benchmark names, with a bar for each of `bars`. None compares with `bars`."""

    @classmethod
    def of(cls, bars: Bars, window: Window) -> Self:
        """Select the bars between a window's dates. Bar 0 is never selected, because it has no return."""
        times = bars.frame.index
        start = 0 if window.start is None else int(times.searchsorted(window.start))
        end = len(bars) if window.end is None else int(times.searchsorted(window.end))
        return cls(bars, max(start, 1), end)

    def __len__(self) -> int:
        return max(self.end - self.start, 0)

    def cut(self, series: Floats) -> Floats:
        """Slice a series that has one value per bar down to the window."""
        return series[self.start : self.end]

    @property
    def bars_in_a_year(self) -> float:
        timeframe = self.bars.timeframe
        if timeframe.unit in ("weeks", "months"):
            return (52 if timeframe.unit == "weeks" else 12) / timeframe.count
        days, bars_per_day = np.unique(self.bars.frame.index.to_numpy().astype("M8[D]"), return_counts=True)
        trades_every_day = (days.astype(int) % 7 == _SATURDAY).mean() > _MIN_SATURDAY_FRACTION
        return (365 if trades_every_day else 252) * float(np.median(bars_per_day))

    def metrics(self, returns: Floats) -> Metrics:
        """Return the metrics over the window. `returns` has one value per bar, inside the window or not."""
        return compute_metrics(self.cut(returns), self.bars_in_a_year)

    def strategy_metrics(self, track: TrackRecord) -> Metrics:
        """Return a strategy's metrics over the window.

        For a trade that is open at either edge of the window, only the profit made inside the window counts.
        """
        gains_by_trade = (trade.within(self.start, self.end) for trade in track.trades or ())
        profits = [round(float(gains.sum()), 9) for gains in gains_by_trade if len(gains)]
        return self.metrics(track.returns).model_copy(
            update={
                "exposure": float(np.mean(self.cut(track.exposure) != 0)),
                "trades": None if track.trades is None else len(profits),
                "win_rate": sum(profit > 0 for profit in profits) / len(profits) if profits else None,
            }
        )

    @property
    def buy_and_hold_returns(self) -> Floats:
        """The benchmark's return on each bar, inside the window or not."""
        return market_returns(self.bars if self.benchmark is None else self.benchmark)

    def buy_and_hold_metrics(self) -> Metrics:
        return self.metrics(self.buy_and_hold_returns)


def compute_metrics(returns: Floats, bars_per_year: float) -> Metrics:
    """Return the metrics of a series of per-bar returns, annualised with `bars_per_year`."""
    curve = equity(returns)
    with np.errstate(over="ignore"):
        annual = min(float(curve[-1] ** (bars_per_year / len(returns))), _MAX_GROWTH) - 1
    return Metrics(
        sharpe=float(sharpe(returns.mean(), returns.std(), bars_per_year)),
        total_return=float(curve[-1] - 1),
        annual_return=annual,
        max_drawdown=float(drawdown(curve).max()),
        volatility=float(returns.std() * math.sqrt(bars_per_year)),
    )


def equity(returns: Floats) -> Floats:
    """Return the equity curve of an account that starts at 1. An account that falls to 0 stays there."""
    with np.errstate(divide="ignore"):
        growth = np.cumsum(np.log1p(np.maximum(returns, -1)))
    return np.asarray(np.exp(np.minimum(growth, math.log(_MAX_GROWTH))))


def drawdown(curve: Floats) -> Floats:
    """Return the drawdown on each bar, as a fraction of the peak so far. The curve starts from 1."""
    return 1 - curve / np.maximum(np.maximum.accumulate(curve), 1)
