"""Bars of one or more symbols and timeframes, on one clock."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from backcheck.market._bars import Bars
from backcheck.market._rows import adjustment

Floats: TypeAlias = npt.NDArray[np.float64]
Times: TypeAlias = npt.NDArray[np.datetime64]
Indices: TypeAlias = npt.NDArray[np.intp]

_DAY = np.timedelta64(1, "D")


def dividend_factors(table: pd.DataFrame) -> Floats | None:
    """Adj Close over Close, with a neighbour's in place of one that is unusable; None if all are 1."""
    ratios = adjustment(table)
    is_idle = ratios.isna().all() or (ratios == 1).all()
    return None if is_idle else np.asarray(ratios.ffill().bfill(), np.float64)


@dataclass(frozen=True, eq=False)
class Asset:
    bars: Bars
    instants: Times | None = None
    """When its intraday bars open in UTC, if that is known."""
    dividend_factors: Floats | None = None
    """Adj Close over Close, if the two differ."""

    @classmethod
    def with_dividends(cls, bars: Bars) -> Self:
        if bars.adj_close is None:
            return cls(bars)
        return cls(bars, dividend_factors=dividend_factors(bars.frame.assign(adj_close=bars.adj_close)))

    @cached_property
    def times(self) -> Times:
        return self.bars.frame.index.to_numpy().astype("M8[us]")

    @cached_property
    def values(self) -> Floats:
        """Open, high, low, close and volume, with dividends reinvested."""
        values = self.bars.frame.to_numpy(float, copy=True)
        if self.dividend_factors is not None:
            values[:, :4] *= self.dividend_factors[:, None]
        return values

    @cached_property
    def spans(self) -> tuple[Times, Times]:
        """When each bar opens and closes."""
        timeframe, stamps = self.bars.timeframe, pd.DatetimeIndex(self.times)
        if timeframe.is_intraday:
            opens = self.times if self.instants is None else self.instants
            return opens, opens + np.timedelta64(timeframe.count, "m")
        if timeframe.unit == "days":
            return self.times, self.times + _DAY
        is_late = stamps.day_of_week >= 4 if timeframe.unit == "weeks" else stamps.day > 20
        if is_late.mean() > 0.5:  # Stamped with its last day.
            return (stamps - timeframe.span).to_numpy().astype("M8[us]") + _DAY, self.times + _DAY
        return self.times, (stamps + timeframe.span).to_numpy().astype("M8[us]")


@dataclass(frozen=True, eq=False)
class Panel:
    """A step is a moment at which some bar closes. One asset is a panel of one."""

    assets: tuple[Asset, ...]
    factors: tuple[Floats, ...] | None = None
    """What each asset's values are multiplied by, in a panel that has been altered."""
    reinvests: bool = False
    """Whether plain prices are given as adjusted ones."""
    _clock: dict[str, Times] = field(default_factory=dict, repr=False)

    @property
    def closings(self) -> Times:
        if not self._clock:  # Altered copies share it.
            self._clock["closings"] = np.unique(np.concatenate([each.spans[1] for each in self.assets]))
        return self._clock["closings"]

    def __len__(self) -> int:
        return len(self.closings)

    def steps(self, asset: int) -> Indices:
        """The step at which each of an asset's bars closes."""
        return np.searchsorted(self.closings, self.assets[asset].spans[1])

    def first_after(self, asset: int, step: int) -> int:
        """The first of an asset's bars that closes later than `step`."""
        if step < 0:
            return 0
        return int(np.searchsorted(self.assets[asset].spans[1], self.closings[step], "right"))

    def altered(self, factors: list[Floats]) -> Self:
        return replace(self, factors=tuple(factors))

    def multipliers(self, asset: int) -> Floats | None:
        """For open, high, low, close, volume and Adj Close as the source has them; None if all are 1."""
        dividends = self.assets[asset].dividend_factors if self.reinvests else None
        if self.factors is None and dividends is None:
            return None
        factors = self.factors[asset] if self.factors else np.ones_like(self.assets[asset].values)
        multipliers = factors[:, [0, 1, 2, 3, 4, 3]]
        if dividends is not None:
            multipliers[:, :4] *= dividends[:, None]
        return multipliers

    def bars(self, asset: int = 0) -> Bars:
        bars, multipliers = self.assets[asset].bars, self.multipliers(asset)
        return bars if multipliers is None else bars.with_values(bars.frame.to_numpy() * multipliers[:, :5])

    def closes(self, steps: Indices, *, with_dividends: bool = True) -> Floats:
        """Each asset's latest close at each step; its first, before it starts."""
        columns = []
        for number, asset in enumerate(self.assets):
            closes = asset.values[:, 3] if with_dividends else asset.bars.frame["close"].to_numpy()
            closes = closes * (self.factors[number][:, 3] if self.factors else 1)
            columns.append(closes[np.maximum(np.searchsorted(self.steps(number), steps, "right") - 1, 0)])
        return np.column_stack(columns)

    @property
    def stamps(self) -> Times:
        """For each step, the date or time of a bar that closes then."""
        stamps = self.closings.copy()
        for number, asset in reversed(list(enumerate(self.assets))):
            stamps[self.steps(number)] = asset.times
        return stamps

    def label(self, step: int) -> str:
        is_intraday = any(each.bars.timeframe.is_intraday for each in self.assets)
        return str(self.stamps[step]).replace("T", " ")[: 16 if is_intraday else 10]

    @property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys(each.bars.symbol for each in self.assets))

    @property
    def fingerprint(self) -> str:
        prints = [each.bars.fingerprint for each in self.assets]
        return prints[0] if len(prints) == 1 else hashlib.sha256("".join(prints).encode()).hexdigest()[:16]
