"""Defines `Panel`: the bars of one or more assets on one timeline.

The timeline is called the clock, and each point on it is a step: a date or time at which some bar closes. An
audit tests a backtest by running it on copies of a panel with altered prices. A "stamp" is the timestamp that
labels a bar.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from backcheck.market._asset import Asset, Floats, Indices
from backcheck.market._bars import Bars
from backcheck.market._clock import Clock
from backcheck.market._series import Series
from backcheck.market._sessions import DAY, Spans, Times, dates_of
from backcheck.market._stamps import StampReader
from backcheck.market._twins import find_leaders, follow_leaders


@dataclass(frozen=True, eq=False)
class Panel:
    """The bars of several assets on one clock.

    In the methods, the argument `asset` is an index into `assets`. A step is given as its position on the
    clock, counted from 0.
    """

    assets: tuple[Asset, ...]
    factors: Sequence[Floats] | None = None
    """How the prices were altered, or None if they were not.

    Each asset has one array, with a row for each bar. A row holds five ratios of new value to original value,
    for the open, high, low, close and volume. The sequence may compute each array only when it is asked for.
    """
    reinvests: bool = False
    """Whether the prices are adjusted for dividends, as if those were reinvested."""
    series: tuple[Series, ...] = ()
    """The dated inputs that are no prices. They are never traded, and add no step to the clock."""
    series_change: tuple[int, int] | None = None
    """The step after which the values of `series` are replaced, and the seed that draws the new values."""
    last_steps: Mapping[int, int] = field(default_factory=dict)
    """The last step of each asset whose later bars are withheld from the program."""
    cut_step: int | None = None
    """The step after which all inputs are withheld from the program."""
    _timings: dict[int, "_Timing"] = field(default_factory=dict, repr=False)
    """A cache, keyed by the identity of `assets`. Altered copies have the same timestamps, and share it."""

    @property
    def clock(self) -> Clock:
        return self._timing.clock

    @property
    def _timing(self) -> "_Timing":
        timing = self._timings.get(id(self.assets))
        if timing is None or timing.assets is not self.assets:
            timing = self._timings[id(self.assets)] = _Timing(self.assets)
        return timing

    @property
    def closings(self) -> Times:
        """For each step, the time at which its bars close. For daily bars, this is the next midnight."""
        return self.clock.closings

    def __len__(self) -> int:
        return len(self.closings)

    def spans(self, asset: int) -> Spans:
        """Return when each of an asset's bars opens and closes. The times are comparable with `closings`."""
        return self.clock.spans[asset]

    def steps(self, asset: int) -> Indices:
        """Return the step at which each of an asset's bars closes."""
        return self.clock.steps[asset]

    def steps_of(self, stamps: Times) -> Indices:
        """Return the step that each timestamp of a backtest's result, such as its equity curve, refers to."""
        return self._timing.stamp_reader.steps_of(stamps)

    @property
    def clock_groups(self) -> list[tuple[int, ...]]:
        """The assets grouped by exchange. Each group is a tuple of indices into `assets`."""
        return self.clock.groups

    def sessions(self, asset: int) -> Indices:
        """Return the rank of each of an asset's bars among the real closing times of all assets.

        This rank is called the session. It is finer than the step: daily bars of Tokyo and New York with the
        same date share a step, but Tokyo closes first and so has the earlier session.
        """
        return self.clock.sessions[asset]

    @property
    def session_count(self) -> int:
        return 1 + max(int(sessions.max()) for sessions in self.clock.sessions)

    def first_after(self, asset: int, step: int) -> int:
        """Return the index of an asset's first bar that closes later than `step`."""
        return int(np.searchsorted(self.steps(asset), step, "right"))

    @property
    def leaders(self) -> dict[int, int]:
        """Maps each asset that repeats another, as a cache repeats a download, to the asset it follows."""
        return self._timing.leaders

    def altered(self, factors: Sequence[Floats]) -> Self:
        """Return a copy in which each asset's values are multiplied by its `factors`.

        An asset that repeats another takes its leader's factors, wherever both have bars.
        """
        return replace(self, factors=follow_leaders(factors, self.leaders, self.assets, self.clock))

    def with_later_series(self, step: int, seed: int) -> Self:
        """Return a copy in which the series that are no prices have other values after `step`."""
        return replace(self, series_change=(step, seed)) if self.series else self

    def ended(self, last_steps: Mapping[int, int]) -> Self:
        """Return a copy in which each asset in `last_steps` has no bars after its step there.

        Only the program sees the difference. The panel keeps all its bars, so that steps stay comparable.
        """
        return replace(
            self, last_steps={self.leaders.get(asset, asset): step for asset, step in last_steps.items()}
        )

    def cut(self, step: int) -> Self:
        """Return a copy in which every input ends at `step`. As with `ended`, the panel keeps its bars."""
        return replace(self, cut_step=step)

    def bar_count(self, asset: int) -> int | None:
        """Return how many rows of `multipliers` the program may see, or None if the asset is not ended."""
        ends = (
            self.cut_step,
            self.last_steps.get(self.leaders.get(asset, asset)) if self.last_steps else None,
        )
        if ends == (None, None):
            return None
        count = self.first_after(asset, min(step for step in ends if step is not None))
        if self.assets[asset].source:
            return int(np.searchsorted(self.assets[asset].bar_of_source, count))
        return count

    def is_after(self, stamps: Times, step: int) -> np.ndarray:
        """Return whether each timestamp of a series that is no price is surely later than `step`."""
        if step < 0:
            return np.ones(len(stamps), bool)
        if not self.clock.is_intraday:
            return np.asarray(stamps >= self.closings[step])
        if (stamps == dates_of(stamps)).all():  # A date has no time zone, so it may begin a day earlier.
            return np.asarray(stamps >= self.closings[step] + DAY)
        return self.steps_of(stamps) > step

    def series_values(self, index: int) -> Floats | None:
        """Return the altered values of a series that is no price, or None if they are not altered."""
        if self.series_change is None:
            return None
        step, seed = self.series_change
        series = self.series[index]
        return series.redrawn(self.is_after(series.times, step), np.random.default_rng([seed, index]))

    def multipliers(self, asset: int) -> Floats | None:
        """Return the ratios of this panel's values to those in an asset's price file.

        The ratios combine the alterations with any adjustment for dividends. With neither, return None.

        The columns are open, high, low, close, volume and Adj Close. There is a row for each bar of the file.
        So a weekly asset that was resampled from a daily file gets a row for each day.
        """
        multipliers = self._bar_multipliers(asset)
        if multipliers is None or self.assets[asset].source is None:
            return multipliers
        return multipliers[self.assets[asset].bar_of_source]

    def _bar_multipliers(self, asset: int) -> Floats | None:
        """Return the same ratios as `multipliers`, but with a row for each of the asset's own bars."""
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
        for index, asset in enumerate(self.assets):
            closes = asset.values[:, 3] if with_dividends else asset.bars.frame["close"].to_numpy()
            closes = closes * (self.factors[index][:, 3] if self.factors else 1)
            columns.append(closes[np.maximum(np.searchsorted(self.steps(index), steps, "right") - 1, 0)])
        return np.column_stack(columns)

    @property
    def stamps(self) -> Times:
        """A timestamp for each step. If several bars close at a step, the shortest bar's is used."""
        return self._timing.stamps

    def stamps_at(self, steps: Indices) -> Times:
        """Return a timestamp for each of `steps`.

        Assets may label the same step differently. The asset whose bars cover the largest number of `steps`
        is preferred. In a tie, the asset with the longer timeframe is preferred.
        """

        def sort_key(index: int) -> tuple[int, float]:
            return -int(np.isin(steps, self.steps(index)).sum()), -self.assets[index].bars.timeframe.minutes

        return self._timing.stamps_by(sort_key)[steps]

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


class _Timing:
    """All that a panel computes from its unaltered assets, and keeps."""

    def __init__(self, assets: tuple[Asset, ...]) -> None:
        self.assets = assets
        self.clock = Clock(assets)
        self.stamp_reader = StampReader(assets, self.clock)

    @cached_property
    def leaders(self) -> dict[int, int]:
        return find_leaders(self.assets)

    @cached_property
    def stamps(self) -> Times:
        return self.stamps_by(lambda index: self.assets[index].bars.timeframe.minutes)

    def stamps_by(self, sort_key: Callable[[int], Any]) -> Times:
        """Return a timestamp for each step, taken from an asset that has a bar at that step.

        `sort_key` is called with an asset's index. The asset with the lowest key is preferred.
        """
        stamps = self.clock.closings.copy()
        for index in sorted(range(len(self.assets)), key=sort_key)[::-1]:
            stamps[self.clock.steps[index]] = self.assets[index].times
        return stamps
