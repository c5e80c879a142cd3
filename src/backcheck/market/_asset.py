"""Defines `Asset`: one symbol's bars in a panel, with their dividends and what is known of their clock."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from backcheck.market._bars import Bars
from backcheck.market._exchanges import NEW_YORK, Exchange, find_exchange
from backcheck.market._rows import adjustment
from backcheck.market._sessions import (
    DAY,
    Times,
    as_times,
    dates_of,
    intraday_spans,
    is_stamped_at_end,
    period_dates,
    to_wall,
)
from backcheck.market._timeframe import Timeframe

Floats: TypeAlias = npt.NDArray[np.float64]
Indices: TypeAlias = npt.NDArray[np.intp]


def dividend_factors(table: pd.DataFrame) -> Floats | None:
    """Return Adj Close over Close, or None if they never differ. A bad ratio takes its neighbour's."""
    ratios = adjustment(table)
    if ratios.isna().all() or (ratios == 1).all():
        return None
    return np.asarray(ratios.ffill().bfill(), np.float64)


@dataclass(frozen=True, eq=False)
class Asset:
    """The bars of one symbol and timeframe."""

    bars: Bars
    instants: Times | None = None
    """When intraday bars open in UTC, if their file gives offsets."""
    dividend_factors: Floats | None = None
    """Adj Close over Close, if the two differ."""
    ticker: str | None = None
    """The symbol under which a script asked yfinance for these bars."""
    source: "Asset | None" = None
    """The daily bars from which these weekly or monthly ones were made."""
    longer_timeframes: tuple[Timeframe, ...] = ()
    """The timeframes into which these daily bars were also summed up for a script."""

    @classmethod
    def of(cls, bars: Bars) -> Self:
        """Return the asset with the dividends and the UTC offsets that the bars' file gives."""
        factors = None
        if bars.adj_close is not None:
            factors = dividend_factors(bars.frame.assign(adj_close=bars.adj_close))
        return cls(bars, _file_instants(bars) if bars.timeframe.is_intraday else None, factors)

    @classmethod
    def with_dividends(cls, bars: Bars) -> Self:
        return cls.of(bars)

    @cached_property
    def times(self) -> Times:
        """Each bar's stamp, without a zone."""
        return as_times(self.bars.frame.index)

    @cached_property
    def values(self) -> Floats:
        """Each bar's open, high, low, close and volume, with dividends reinvested."""
        values = self.bars.frame.to_numpy(float, copy=True)
        if self.dividend_factors is not None:
            values[:, :4] *= self.dividend_factors[:, None]
        return values

    @cached_property
    def spans(self) -> tuple[Times, Times]:
        timeframe = self.bars.timeframe
        if timeframe.is_intraday:
            return intraday_spans(self.times if self.instants is None else self.instants, timeframe, None)
        if timeframe.unit == "days":
            return self.times, self.times + DAY
        dates = period_dates(self.times, timeframe, stamped_at_end=is_stamped_at_end(self.times, timeframe))
        return dates.opens, dates.closes + DAY

    @cached_property
    def exchange(self) -> Exchange | None:
        return self.source.exchange if self.source else find_exchange(self.bars, self.ticker)

    @cached_property
    def zone(self) -> str:
        """The zone in which yfinance would stamp these bars: New York's, if nothing tells it."""
        return (self.exchange or NEW_YORK).zone

    @cached_property
    def file_instants(self) -> Times | None:
        """Each bar's stamp in UTC, if its file gives offsets."""
        return self.instants if self.bars.timeframe.is_intraday else _file_instants(self.bars)

    @cached_property
    def dates(self) -> Times:
        """Each bar's date at its exchange. Tokyo's midnight, written in UTC, is stamped a day earlier."""
        if self.exchange and self.file_instants is not None and not self.bars.timeframe.is_intraday:
            local = to_wall(self.file_instants, self.exchange.zone)
            if (local == dates_of(local)).all():
                return local
        return dates_of(self.times)

    @cached_property
    def bar_of_source(self) -> Indices:
        """For each daily bar of `source`, the bar that it went into, or else the nearest."""
        days = self.source.times if self.source else self.times
        return np.maximum(np.searchsorted(self.times, days, "right") - 1, 0)

    def as_served(self, timeframes: Collection[Timeframe], last_day: pd.Timestamp) -> Self:
        """Return the bars as a script saw them, which asked for `timeframes` up to `last_day`.

        A script that saw only weekly bars, say, is tested on weekly bars, although they are made from daily
        ones. The last of them ends on `last_day`, as it did for the script.
        """
        longer = tuple(timeframe for timeframe in timeframes if timeframe != self.bars.timeframe)
        if len(timeframes) > 1 or not longer:
            return replace(self, longer_timeframes=longer)
        [timeframe] = longer
        days = self.bars.frame.assign(factor=1.0 if self.dividend_factors is None else self.dividend_factors)
        periods = timeframe.summarise(days[days.index <= last_day])
        bars = replace(self.bars, timeframe=timeframe, frame=periods.drop(columns="factor"))
        factors = None if self.dividend_factors is None else periods["factor"].to_numpy()
        return type(self)(bars, None, factors, self.ticker, source=self)


def _file_instants(bars: Bars) -> Times | None:
    if bars.origin is None or bars.origin.rows.table["offset"].isna().any():
        return None
    rows = bars.origin.rows.table.dropna(subset="close").drop_duplicates("instant")
    rows = rows[rows["date"].isin(bars.frame.index)]
    if len(rows) != len(bars) or bars.timeframe != bars.origin.rows.timeframe:
        return None
    return as_times(pd.DatetimeIndex(rows["written"] - pd.to_timedelta(rows["offset"])))
