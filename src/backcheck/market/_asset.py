"""Defines `Asset`: one symbol's bars, with their dividends, exchange and time zone.

A script is a user's backtest. When it asks for prices, Backcheck hands it ("serves") some of these bars. In
names, an "instant" is a time in UTC, and a "stamp" is the timestamp that labels a bar.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from backcheck.market._bars import COLUMNS, Bars, Origin
from backcheck.market._exchanges import NEW_YORK, Exchange, find_exchange
from backcheck.market._rows import Rows
from backcheck.market._sessions import (
    Times,
    as_times,
    dates_of,
    to_wall,
)
from backcheck.market._timeframe import AGGREGATIONS, Timeframe

Floats: TypeAlias = npt.NDArray[np.float64]
Indices: TypeAlias = npt.NDArray[np.intp]
_COLUMN_INDEX = pd.Index(COLUMNS)


def _dividend_factors(adj_close: Floats, close: Floats) -> Floats | None:
    """Return Adj Close divided by Close, or None if the two never differ.

    A ratio that is missing or not positive is filled in from a neighbouring row.
    """
    with np.errstate(all="ignore"):
        ratios = adj_close / close
    usable = np.flatnonzero(np.isfinite(ratios) & (ratios > 0))
    if not len(usable) or (ratios == 1).all():
        return None
    return ratios[usable[np.maximum(np.searchsorted(usable, np.arange(len(ratios)), "right") - 1, 0)]]


@dataclass(frozen=True, eq=False)
class Asset:
    """The bars of one symbol and timeframe."""

    bars: Bars
    instants: Times | None = None
    """The opening time of each intraday bar in UTC. None unless the file gives UTC offsets."""
    dividend_factors: Floats | None = None
    """Adj Close over Close, if the two differ."""
    ticker: str | None = None
    """The symbol under which a script asked yfinance for these bars."""
    source: "Asset | None" = None
    """The daily bars from which these weekly or monthly ones were made."""
    period_stamps: Mapping[Timeframe, Times] = field(default_factory=dict)
    """The weekly or monthly timestamps, if a script asked for these bars in several timeframes.

    Each array has an entry for each daily bar: the timestamp of the week or month that contains the day. The
    entry is NaT if the script's weekly or monthly bars did not cover that day.
    """
    first_served: np.datetime64 | None = None
    last_served: np.datetime64 | None = None
    """The dates of the first and the last bar that a script was given."""

    @classmethod
    def of(cls, bars: Bars) -> Self:
        """Return the asset with the dividends and the UTC offsets that the bars' file gives."""
        factors = None
        if bars.adj_close is not None:
            factors = _dividend_factors(bars.adj_close, bars.frame.to_numpy()[:, 3])
        return cls(bars, _file_instants(bars) if bars.timeframe.is_intraday else None, factors)

    @classmethod
    def of_rows(cls, symbol: str, rows: Rows) -> Self:
        """Return the asset as a script sees it: a bar for each time that has a Close, with no corrections."""
        table, positions = rows.arrays, rows.bar_rows
        closes = table["close"][positions]
        values = np.empty((len(COLUMNS), len(closes)))
        for column, name in zip(values, COLUMNS, strict=True):
            column[:] = table[name][positions] if name in table else np.nan
            np.copyto(column, 0.0 if name == "volume" else closes, where=np.isnan(column))
        index = pd.DatetimeIndex(table["date"][positions], name="datetime")
        return cls.of(
            Bars(
                symbol, rows.timeframe, pd.DataFrame(values.T, index, _COLUMN_INDEX, copy=False), Origin(rows)
            )
        )

    def with_price_hint(self, price_hint: int | None) -> Self:
        """Return the asset with the number of decimals to which Yahoo rounds its prices, if that is known."""
        if price_hint is None or self.bars.origin is None:
            return self
        origin = Origin(replace(self.bars.origin.rows, price_hint=price_hint))
        return replace(self, bars=replace(self.bars, origin=origin))

    @cached_property
    def times(self) -> Times:
        """Each bar's timestamp, without a zone."""
        return as_times(self.bars.frame.index)

    @cached_property
    def values(self) -> Floats:
        """Each bar's open, high, low, close and volume, with dividends reinvested."""
        values = self.bars.frame.to_numpy(float, copy=self.dividend_factors is not None)
        if self.dividend_factors is not None:
            values[:, :4] *= self.dividend_factors[:, None]
        return values

    @cached_property
    def exchange(self) -> Exchange | None:
        return self.source.exchange if self.source else find_exchange(self.bars, self.ticker)

    @cached_property
    def zone(self) -> str:
        """The time zone of yfinance's timestamps for these bars. The default is New York."""
        return (self.exchange or NEW_YORK).zone

    @cached_property
    def file_instants(self) -> Times | None:
        """Each bar's timestamp in UTC, if its file gives offsets."""
        return self.instants if self.bars.timeframe.is_intraday else _file_instants(self.bars)

    @cached_property
    def dates(self) -> Times:
        """Each bar's date at its exchange.

        It can differ from the date of the timestamp: midnight in Tokyo, written in UTC, falls on the day
        before.
        """
        if not self.bars.timeframe.is_intraday and self.file_instants is not None and self.exchange:
            local = to_wall(self.file_instants, self.exchange.zone)
            if (local == dates_of(local)).all():
                return local
        return dates_of(self.times)

    @cached_property
    def bar_of_source(self) -> Indices:
        """Maps each daily bar of `source` to the index of its weekly or monthly bar in this asset.

        A day outside this asset's range maps to the first or the last bar.
        """
        return np.maximum(np.searchsorted(self.times, (self.source or self).dates, "right") - 1, 0)

    def as_served(self, windows: Mapping[Timeframe, tuple[np.datetime64, np.datetime64]]) -> Self:
        """Return the asset in the timeframes in which a script received it.

        `windows` maps each of those timeframes to the first and the last day that the script received. If the
        script received only weekly bars, say, the daily bars are resampled to weeks. The first and the last
        week may be incomplete, as they were for the script.
        """
        period_stamps = {}
        for timeframe, (first, last) in windows.items():
            if timeframe == self.bars.timeframe:
                continue
            days = self.bars.frame.assign(
                factor=1.0 if self.dividend_factors is None else self.dividend_factors
            )
            days = days.set_axis(pd.DatetimeIndex(self.dates, name=days.index.name))
            is_served = (self.dates >= first) & (self.dates <= last)
            periods = timeframe.summarise(days[is_served])
            if len(windows) == 1:
                bars = replace(self.bars, timeframe=timeframe, frame=periods.drop(columns="factor"))
                factors = None if self.dividend_factors is None else periods["factor"].to_numpy()
                return type(self)(bars, None, factors, self.ticker, source=self)
            starts = as_times(periods.index)
            rows = np.searchsorted(starts, self.dates, "right") - 1
            period_stamps[timeframe] = np.where(is_served, starts[rows], np.datetime64("NaT"))
        last_served = max(last for _, last in windows.values())
        first_served = min(first for first, _ in windows.values())
        return replace(self, period_stamps=period_stamps, first_served=first_served, last_served=last_served)

    def in_longer_bars(self, timeframe: Timeframe) -> Self:
        """Resample intraday bars into longer ones, aligned to the time at which most days start."""
        times = self.times if self.instants is None else to_wall(self.instants, self.zone)
        since_midnight = pd.Series(times - dates_of(times))
        usual_start = since_midnight.groupby(dates_of(times)).min().mode()[0]
        elapsed = ((since_midnight - usual_start) % pd.Timedelta(minutes=timeframe.count)).to_numpy()
        starts = pd.DatetimeIndex(self.times - elapsed, name=self.bars.frame.index.name)
        frame = self.bars.frame.groupby(starts).agg(AGGREGATIONS)
        instants = None
        if self.instants is not None:
            instants = pd.Series(self.instants - elapsed).groupby(starts).first().to_numpy().astype("M8[us]")
        return type(self)(replace(self.bars, timeframe=timeframe, frame=frame), instants, ticker=self.ticker)


def _file_instants(bars: Bars) -> Times | None:
    """Return each bar's time in UTC, or None if the file's rows do not give it for every bar."""
    if bars.origin is None or pd.isna(bars.origin.rows.arrays["offset"]).any():
        return None
    columns = bars.origin.rows.arrays
    if bars.timeframe == bars.origin.rows.timeframe and np.array_equal(columns["date"], bars.frame.index):
        return np.asarray(columns["written"] - columns["offset"], "M8[us]")
    rows = bars.origin.rows.table.dropna(subset="close").drop_duplicates("instant")
    rows = rows[rows["date"].isin(bars.frame.index)]
    if len(rows) != len(bars) or bars.timeframe != bars.origin.rows.timeframe:
        return None
    return as_times(pd.DatetimeIndex(rows["written"] - pd.to_timedelta(rows["offset"])))
