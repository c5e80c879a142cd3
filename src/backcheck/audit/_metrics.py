"""Figures of a series of returns. There is no risk-free rate, and every share is a fraction."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from backcheck.audit._track import TrackRecord, market_returns
from backcheck.market import Bars, Floats, Window

_LARGEST = 1e300


class Metrics(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    sharpe: float
    total_return: float = Field(alias="return")
    annual_return: float
    max_drawdown: float
    """Of 0 or more."""
    volatility: float
    exposure: float = 1
    """The share of bars in which a position is held."""
    trades: int | None = None
    win_rate: float | None = None

    def named(self, name: str) -> float | None:
        value: float | None = self.total_return if name == "return" else getattr(self, name)
        return value


@dataclass(frozen=True)
class BarWindow:
    """The bars from `start` up to, not including, `end`."""

    bars: Bars
    start: int
    end: int

    @classmethod
    def of(cls, bars: Bars, window: Window) -> Self:
        """The first bar of all is left out, since it has no return."""
        times = bars.frame.index
        start = 0 if window.start is None else int(times.searchsorted(window.start))
        return cls(
            bars, max(start, 1), len(bars) if window.end is None else int(times.searchsorted(window.end))
        )

    def __len__(self) -> int:
        return max(self.end - self.start, 0)

    def cut(self, series: Floats) -> Floats:
        return series[self.start : self.end]

    @property
    def bars_in_a_year(self) -> float:
        timeframe = self.bars.timeframe
        if timeframe.unit in ("weeks", "months"):
            return (52 if timeframe.unit == "weeks" else 12) / timeframe.count
        days, bars_in_each = np.unique(self.bars.frame.index.to_numpy().astype("M8[D]"), return_counts=True)
        trades_every_day = (days.astype(int) % 7 == 2).mean() > 0.1  # Day 2 of 1970 was a Saturday.
        return (365 if trades_every_day else 252) * float(np.median(bars_in_each))

    def figures(self, series: Floats) -> Metrics:
        return figures(self.cut(series), self.bars_in_a_year)

    def of_strategy(self, track: TrackRecord) -> Metrics:
        """A trade that straddles an end of the stretch counts for what it made inside."""
        inside = (each.within(self.start, self.end) for each in track.trades or ())
        profits = [round(float(gains.sum()), 9) for gains in inside if len(gains)]
        return self.figures(track.returns).model_copy(
            update={
                "exposure": float(np.mean(self.cut(track.exposure) != 0)),
                "trades": None if track.trades is None else len(profits),
                "win_rate": sum(profit > 0 for profit in profits) / len(profits) if profits else None,
            }
        )

    def of_buy_and_hold(self) -> Metrics:
        return self.figures(market_returns(self.bars))


def figures(returns: Floats, per_year: float) -> Metrics:
    curve = equity(returns)
    with np.errstate(over="ignore"):
        annual = min(float(curve[-1] ** (per_year / len(returns))), _LARGEST) - 1
    return Metrics(
        sharpe=float(sharpe(returns.mean(), returns.std(), per_year)),
        total_return=float(curve[-1] - 1),
        annual_return=annual,
        max_drawdown=float(drawdown(curve).max()),
        volatility=float(returns.std() * math.sqrt(per_year)),
    )


def equity(returns: Floats) -> Floats:
    """What 1 grows to. An account that is lost stays lost."""
    with np.errstate(divide="ignore"):
        growth = np.cumsum(np.log1p(np.maximum(returns, -1)))
    return np.asarray(np.exp(np.minimum(growth, math.log(_LARGEST))))


def drawdown(curve: Floats) -> Floats:
    return 1 - curve / np.maximum(np.maximum.accumulate(curve), 1)


def sharpe(mean: Floats | float, deviation: Floats | float, per_year: float) -> Floats:
    """0 where the returns never vary."""
    return np.asarray(math.sqrt(per_year) * mean / np.where(np.greater(deviation, 1e-12), deviation, np.inf))
