"""Defines `Panel`: the bars of one or more assets on one timeline.

The timeline is called the clock, and each point on it is a step: a date or time at which some bar closes. An
audit tests a backtest by running it on copies of a panel with altered prices. A "stamp" is the timestamp that
labels a bar.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from backcheck.market._asset import Asset, Floats, Indices
from backcheck.market._bars import Bars
from backcheck.market._clock import Clock
from backcheck.market._sessions import Spans, Times
from backcheck.market._stamps import StampReader


@dataclass(frozen=True, eq=False)
class Panel:
    """Assets on one clock. In the methods, `asset` is an index into `assets`, and `step` is an index too."""

    assets: tuple[Asset, ...]
    factors: tuple[Floats, ...] | None = None
    """In an altered panel, the multipliers of each asset's open, high, low, close and volume on each bar."""
    reinvests: bool = False
    """Whether the prices are adjusted for dividends, as if those were reinvested."""
    _clocks: dict[tuple[Asset, ...], tuple[Clock, StampReader]] = field(default_factory=dict, repr=False)
    """A cache, which altered copies share."""

    @property
    def clock(self) -> Clock:
        return self._timing()[0]

    def _timing(self) -> tuple[Clock, StampReader]:
        if self.assets not in self._clocks:
            clock = Clock(self.assets)
            self._clocks[self.assets] = clock, StampReader(self.assets, clock)
        return self._clocks[self.assets]

    @property
    def closings(self) -> Times:
        """The end of each step."""
        return self.clock.closings

    def __len__(self) -> int:
        return len(self.closings)

    def spans(self, asset: int) -> Spans:
        """Return when each of an asset's bars opens and closes, on the same scale as `closings`."""
        return self.clock.spans[asset]

    def steps(self, asset: int) -> Indices:
        """Return the step at which each of an asset's bars closes."""
        return self.clock.steps[asset]

    def steps_of(self, stamps: Times) -> Indices:
        """Return the step that each timestamp of a backtest's result, such as its equity curve, refers to."""
        return self._timing()[1].steps_of(stamps)

    @property
    def clock_groups(self) -> list[tuple[int, ...]]:
        """The numbers of the assets of each exchange."""
        return self.clock.groups

    def sessions(self, asset: int) -> Indices:
        """Return the session number of each of an asset's bars, which orders bars by real closing time.

        Daily bars of Tokyo and New York with the same date share a step, but not a session.
        """
        return self.clock.sessions[asset]

    @property
    def session_count(self) -> int:
        return 1 + max(int(sessions.max()) for sessions in self.clock.sessions)

    def first_after(self, asset: int, step: int) -> int:
        """Return the first of an asset's bars that closes later than `step`."""
        return int(np.searchsorted(self.steps(asset), step, "right"))

    def altered(self, factors: list[Floats]) -> Self:
        """Return a copy in which each asset's values are multiplied by its `factors`."""
        return replace(self, factors=tuple(factors))

    def multipliers(self, asset: int) -> Floats | None:
        """Return the multipliers that turn an asset's original prices into this panel's, or None if equal.

        There is a row for each bar that a script is served, which is daily even if the asset is weekly or
        monthly. The columns are open, high, low, close, volume and Adj Close.
        """
        multipliers = self._bar_multipliers(asset)
        if multipliers is None or self.assets[asset].source is None:
            return multipliers
        return multipliers[self.assets[asset].bar_of_source]

    def _bar_multipliers(self, asset: int) -> Floats | None:
        dividends = self.assets[asset].dividend_factors if self.reinvests else None
        if self.factors is None and dividends is None:
            return None
        factors = self.factors[asset] if self.factors else np.ones_like(self.assets[asset].values)
        multipliers = factors[:, [0, 1, 2, 3, 4, 3]]
        if dividends is not None:
            multipliers[:, :4] *= dividends[:, None]
        return multipliers

    def bars(self, asset: int = 0) -> Bars:
        """Return an asset's bars, with this panel's alterations."""
        bars = self.assets[asset].bars
        multipliers = self._bar_multipliers(asset)
        return bars if multipliers is None else bars.with_values(bars.frame.to_numpy() * multipliers[:, :5])

    def closes(self, steps: Indices, *, with_dividends: bool = True) -> Floats:
        """Return each asset's last close at each step. Before an asset's first bar, use its first close."""
        columns = []
        for number, asset in enumerate(self.assets):
            closes = asset.values[:, 3] if with_dividends else asset.bars.frame["close"].to_numpy()
            closes = closes * (self.factors[number][:, 3] if self.factors else 1)
            columns.append(closes[np.maximum(np.searchsorted(self.steps(number), steps, "right") - 1, 0)])
        return np.column_stack(columns)

    @property
    def stamps(self) -> Times:
        """For each step, the stamp of the shortest bar that closes then."""
        return self._stamps(lambda number: self.assets[number].bars.timeframe.minutes)

    def stamps_at(self, steps: Indices) -> Times:
        """Return a timestamp for each of `steps`, preferring the asset that has bars at the most of them."""

        def rank(number: int) -> tuple[int, float]:
            return -int(np.isin(steps, self.steps(number)).sum()), -self.assets[number].bars.timeframe.minutes

        return self._stamps(rank)[steps]

    def _stamps(self, rank: Callable[[int], Any]) -> Times:
        """Return each step's stamp, taken from the asset of lowest `rank` that has a bar then."""
        stamps = self.closings.copy()
        for number in sorted(range(len(self.assets)), key=rank)[::-1]:
            stamps[self.steps(number)] = self.assets[number].times
        return stamps

    def label(self, step: int) -> str:
        """Return a step's date, with its time if any asset is intraday."""
        date, time = np.datetime_as_string(self.stamps[step], "m").split("T")
        return f"{date} {time}" if self.clock.is_intraday else str(date)

    @property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys(asset.bars.symbol for asset in self.assets))

    @property
    def fingerprint(self) -> str:
        """A hash of the unaltered bars that were read."""
        hashes = [(asset.source or asset).bars.fingerprint for asset in self.assets]
        return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()[:16]
