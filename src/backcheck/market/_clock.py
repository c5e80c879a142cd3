"""Puts the bars of several assets (a panel) on one timeline, whatever their exchanges and timeframes.

The timeline is called the clock, and each point on it is a step. If no asset is intraday, a step is a trading
date, since that is how a backtest lines up daily bars. Otherwise a step is a moment at which some bar closes.
Exchange calendars are slow to build, so they are used only if the assets differ in exchange or timeframe.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from backcheck.market._asset import Asset, Indices
from backcheck.market._exchanges import NEW_YORK, Exchange
from backcheck.market._sessions import (
    DAY,
    Spans,
    Times,
    have_same_holidays,
    intraday_instants,
    intraday_spans,
    is_stamped_at_end,
    period_dates,
    session_dates,
    session_hours,
    trimmed_to_sessions,
)

# The earliest time in UTC at which any exchange closes on a given date, which is Wellington's.
_EARLIEST_CLOSE = np.timedelta64(3, "h")


class Clock:
    """The steps of a panel, and the step at which each bar closes.

    In the methods, `index` is an asset's position in `assets`. Lists have one entry for each asset.
    """

    def __init__(self, assets: tuple[Asset, ...]) -> None:
        self._assets = assets
        self._has_holidays_of: dict[tuple[Exchange, int], bool] = {}
        """Whether some days fit an exchange, by their hash. Hundreds of assets may have the same days."""

    @cached_property
    def is_intraday(self) -> bool:
        return any(asset.bars.timeframe.is_intraday for asset in self._assets)

    @cached_property
    def exchanges(self) -> list[Exchange | None]:
        """Each asset's exchange. All timeframes of one symbol get the same exchange."""
        known = {asset.bars.symbol: asset.exchange for asset in reversed(self._assets) if asset.exchange}
        return [known.get(asset.bars.symbol) for asset in self._assets]

    @cached_property
    def groups(self) -> list[tuple[int, ...]]:
        """The indices of the assets, grouped by exchange.

        An asset whose exchange is unknown joins a group with the same symbol or the same holidays. If there
        is no such group, the asset forms a new one.
        """
        if len(self._assets) == 1:
            return [(0,)]
        known: dict[Exchange, list[int]] = {}
        for index, exchange in enumerate(self.exchanges):
            if exchange:
                known.setdefault(exchange, []).append(index)
        groups = list(known.values())
        for index in (index for index, exchange in enumerate(self.exchanges) if not exchange):
            group = next((group for group in groups if self._belongs_in(index, group)), None)
            if group is None:
                groups.append([index])
            else:
                group.append(index)
        return sorted(tuple(group) for group in groups)

    @cached_property
    def unknown_symbols(self) -> list[str]:
        """The symbols whose trading hours are unknown. With only one symbol, the list is empty."""
        if len({asset.bars.symbol for asset in self._assets}) == 1:
            return []
        unknown = [
            asset
            for index, asset in enumerate(self._assets)
            if asset.instants is None and not self._exchange(index)
        ]
        return list(dict.fromkeys(asset.bars.symbol for asset in unknown))

    @cached_property
    def instants(self) -> list[Spans | None]:
        """When each asset's bars truly open and close, in UTC. None if that is unknown."""
        return [self._utc_spans(index) for index in range(len(self._assets))]

    @cached_property
    def spans(self) -> list[Spans]:
        """When each asset's bars open and close on the clock.

        Without intraday assets, these are whole dates: a daily bar lasts from midnight to midnight.
        """
        if self.is_intraday:
            return [self._spans_on_intraday_clock(index) for index in range(len(self._assets))]
        has_one_timeframe = len({asset.bars.timeframe for asset in self._assets}) == 1
        dates = map(
            self._calendar_dates if has_one_timeframe else self._trading_dates, range(len(self._assets))
        )
        return [Spans(first, last + DAY) for first, last in dates]

    @cached_property
    def closings(self) -> Times:
        """For each step, the time at which its bars close."""
        return np.sort(pd.unique(np.concatenate([spans.closes for spans in self.spans])))

    @cached_property
    def steps(self) -> list[Indices]:
        """For each asset, the step at which each of its bars closes."""
        return [np.searchsorted(self.closings, spans.closes) for spans in self.spans]

    @cached_property
    def sessions(self) -> list[Indices]:
        """For each asset, the rank of each bar among the real closing times of all assets.

        This rank is called the session. It is finer than the step: daily bars of Tokyo and New York with the
        same date share a step, but Tokyo closes first and so has the earlier session.
        """
        if self.is_intraday or len(self.groups) == 1:
            return self.steps
        closes = {}
        for group_index, group in enumerate(self.groups):
            for index in group:
                if spans := self.instants[index]:
                    closes[index] = spans.closes
                else:  # The hours are unknown. A tiny offset gives each such group sessions of its own.
                    closes[index] = self.spans[index].closes + np.timedelta64(group_index + 1, "us")
        all_closes = np.unique(np.concatenate(list(closes.values())))
        return [np.searchsorted(all_closes, closes[index]) for index in range(len(self._assets))]

    def _group_of(self, index: int) -> tuple[int, ...]:
        return next(group for group in self.groups if index in group)

    def _belongs_in(self, index: int, group: list[int]) -> bool:
        """Return whether an asset of unknown exchange shares a symbol or its holidays with a group."""
        asset = self._assets[index]
        return have_same_holidays(_trading_days(asset), _trading_days(self._assets[group[0]])) or any(
            self._assets[member].bars.symbol == asset.bars.symbol for member in group
        )

    def _exchange(self, index: int) -> Exchange | None:
        """Return an asset's exchange, guessing it if it is unknown.

        The guess is the exchange of the asset's group, or else New York. If the asset's holidays do not match
        the guess, return None.
        """
        if exchange := self.exchanges[index]:
            return exchange
        exchange = self.exchanges[self._group_of(index)[0]] or NEW_YORK
        days = _trading_days(self._assets[index])
        if (key := (exchange, hash(days.tobytes()))) not in self._has_holidays_of:
            self._has_holidays_of[key] = have_same_holidays(days, session_dates(exchange, days))
        return exchange if self._has_holidays_of[key] else None

    def _calendar_dates(self, index: int) -> Spans:
        """Return the first and the last date that each daily or longer bar covers, trading or not."""
        asset = self._assets[index]
        timeframe = asset.bars.timeframe
        if timeframe.unit == "days":
            return Spans(asset.dates, asset.dates)
        return period_dates(asset.dates, timeframe, stamped_at_end=self._is_stamped_at_end(asset))

    def _trading_dates(self, index: int) -> Spans:
        """Return the dates of the first and the last session in each daily or longer bar."""
        dates = self._calendar_dates(index)
        if self._assets[index].bars.timeframe.unit == "days":
            return dates
        return trimmed_to_sessions(dates, self.exchanges[index])

    def _is_stamped_at_end(self, asset: Asset) -> bool:
        """Return whether weekly or monthly bars are dated by their period's last day, and not its first.

        If there are daily bars of the same symbol, both possibilities are compared with the daily closes, and
        the better match wins.
        """
        if asset.source:
            return False
        for daily in self._assets:
            if daily.bars.symbol == asset.bars.symbol and daily.bars.timeframe.unit == "days":
                error_if_end, error_if_start = (
                    _return_mismatch(asset, daily, stamped_at_end=at_end) for at_end in (True, False)
                )
                if error_if_end != error_if_start:
                    return error_if_end < error_if_start
        return is_stamped_at_end(asset.dates, asset.bars.timeframe)

    def _utc_spans(self, index: int) -> Spans | None:
        asset, exchange = self._assets[index], self._exchange(index)
        timeframe = asset.bars.timeframe
        if timeframe.is_intraday and asset.instants is not None:
            return intraday_spans(asset.instants, timeframe, exchange)
        if exchange is None:
            return None
        if timeframe.is_intraday:
            return intraday_spans(intraday_instants(asset.times, exchange), timeframe, exchange)
        first, last = self._trading_dates(index)
        return Spans(session_hours(exchange, first).opens, session_hours(exchange, last).closes)

    @cached_property
    def _needs_no_calendar(self) -> bool:
        """True if the assets have one timeframe, on one exchange, and all or none have UTC offsets."""
        kinds = {(asset.bars.timeframe, asset.instants is None) for asset in self._assets}
        return len(kinds) == 1 and len(self.groups) == 1

    def _spans_on_intraday_clock(self, index: int) -> Spans:
        """Return when an asset's bars open and close, in a panel that has some intraday asset."""
        asset = self._assets[index]
        if not self._needs_no_calendar and (spans := self.instants[index]):
            return spans
        if asset.bars.timeframe.is_intraday:
            opens = asset.times if asset.instants is None else asset.instants
            return intraday_spans(opens, asset.bars.timeframe, None)
        first, last = self._trading_dates(index)
        if any(self._assets[member].bars.timeframe.is_intraday for member in self._group_of(index)):
            return Spans(first, last + DAY)
        # The close could be at any hour, so assume the earliest. Too late a guess could wrongly accuse a
        # backtest of using the close before it was known.
        return Spans(first, last + _EARLIEST_CLOSE)


def _trading_days(asset: Asset) -> Times:
    dates = (asset.source or asset).dates
    return np.compress(np.append(True, dates[1:] > np.maximum.accumulate(dates)[:-1]), dates)


def _return_mismatch(longer: Asset, daily: Asset, *, stamped_at_end: bool) -> float:
    """Return the total gap between the log returns of weekly or monthly bars and those of the daily bars.

    `stamped_at_end` says which days each longer bar is assumed to cover.
    """
    last_dates = period_dates(longer.dates, longer.bars.timeframe, stamped_at_end=stamped_at_end).closes
    is_covered = (longer.dates > daily.dates[0]) & (longer.dates < daily.dates[-1])
    rows = np.searchsorted(daily.dates, last_dates[is_covered], "right") - 1
    with np.errstate(all="ignore"):
        return float(np.nansum(np.abs(np.diff(np.log(longer.values[is_covered, 3] / daily.values[rows, 3])))))
