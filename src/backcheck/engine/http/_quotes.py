"""Gives the price services' stand-ins the bars of `--data`, altered as one run is to see them."""

import math
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import numpy.typing as npt
import pandas as pd

from backcheck.engine._serving import Serving
from backcheck.engine._tickers import find_ticker
from backcheck.engine.http._errors import UnrecordedError
from backcheck.engine.http.services import DOLLARS, Bar, Pair, pairs_in_text, try_pair
from backcheck.guest.prices import Prices
from backcheck.guest.tickers import NO_BARS, cash_multipliers
from backcheck.market import Floats, Market, Panel, Supply, Timeframe, UnservedError

_Altered = tuple[Prices, Floats | None]

# An exchange lists these when the data does not say which coins it has, as made-up prices do not.
_MAJOR_COINS = ("BTC", "ETH", "BNB", "SOL", "XRP", "ADA", "DOGE", "LTC")
# No exchange closes for a week, so a request that reaches further past the bars asks for more than there is.
_TOLERANCE_SECONDS = 7 * 86_400
_PERIODS = {"weeks": "W-SUN", "months": "M"}


@dataclass(frozen=True)
class _Calendar:
    """When a ticker's bars open. A week or a month is made of several rows of the asset's daily prices."""

    key: str
    asset: int
    zone: str
    times: npt.NDArray[np.int64]
    local_times: npt.NDArray[np.datetime64]
    row_bounds: npt.NDArray[np.intp]
    """The first row of each bar, and then the number of rows."""
    local_row_times: npt.NDArray[np.datetime64]


class Catalogue:
    """Finds the ticker in `--data` that answers each symbol. `code` is the text of the script."""

    def __init__(self, market: Market, serving: Serving, code: str) -> None:
        self._market = market
        self._serving = serving
        self._code = code
        self._calendars: dict[tuple[str | Pair, Timeframe], _Calendar | None] = {}
        self._altered: WeakKeyDictionary[Panel, dict[int, _Altered]] = WeakKeyDictionary()
        self.remarks: dict[str, None] = {}
        """Sentences for the user about prices that were served in place of others."""

    def pairs(self) -> list[Pair]:
        """Return the data's markets, and those that the code names, so that a missing one is reported."""
        pairs = [pair for pair in map(try_pair, self._market.named_symbols) if pair]
        if self._market.is_one_file or not self._market.has_files:
            pairs += [Pair(coin, "USD") for coin in _MAJOR_COINS]
        in_dollars = [
            Pair(base, dollar) for base, quote in pairs if quote in DOLLARS for dollar in DOLLARS[:3]
        ]
        return list(dict.fromkeys([*pairs, *in_dollars, *pairs_in_text(self._code)]))

    def prices(self, panel: Panel | None, asset: int) -> _Altered:
        """Return an asset's prices and multipliers. They are computed once for all the pages of a run."""
        altered = {} if panel is None else self._altered.setdefault(panel, {})
        if asset not in altered:
            altered[asset] = self._serving.prices(panel, asset)
        return altered[asset]

    def calendar(self, symbol: str | Pair, timeframe: Timeframe, service: str | None) -> _Calendar | None:
        """Return the times of a symbol's bars, or None if Yahoo has none.

        `service` names the service that is asked. It is None in a later run, which may ask for nothing new.
        """
        if (symbol, timeframe) not in self._calendars:
            if service is None:
                raise UnrecordedError
            if not (timeframe.is_intraday or timeframe.count == 1 or str(timeframe) == "3mo"):
                raise ValueError(f"{timeframe} bars cannot be made")
            name = self._symbol_for(symbol, timeframe) if isinstance(symbol, Pair) else symbol
            key = f"{name} {timeframe}"
            index = self._serving.ticker(key, service)
            self._calendars[symbol, timeframe] = (
                None if index is None else self._build(key, index, timeframe, isinstance(symbol, Pair))
            )
        return self._calendars[symbol, timeframe]

    def _symbol_for(self, pair: Pair, timeframe: Timeframe) -> str:
        """Return the symbol that answers a market: its own, or else the same coin's in dollars."""
        own_symbols = {symbol: try_pair(symbol) for symbol in self._market.named_symbols}
        own_symbols |= {symbol: pair for symbol in own_symbols if symbol == f"{pair.quote}-{pair.base}"}
        same = [symbol for symbol, named in own_symbols.items() if named == pair]
        same += [symbol for symbol in own_symbols if symbol == f"{pair.base}{pair.quote}=X"]
        in_dollars = [
            symbol
            for symbol, named in own_symbols.items()
            if symbol == pair.base or (named and named.base == pair.base and named.quote in DOLLARS)
        ]
        # A price in another coin moves quite unlike one in dollars. A price in another currency moves alike.
        may_use_dollars = pair.quote not in _MAJOR_COINS
        candidates = same + (in_dollars if may_use_dollars else [])
        if len(candidates) > 1:
            candidates = [symbol for symbol in candidates if self._has_bars(symbol, timeframe)]
        if not candidates:
            return f"{pair.base}-{'USD' if pair.quote in DOLLARS else pair.quote}"
        if (symbol := candidates[0]) not in same and pair.quote not in DOLLARS:
            remark = f"The script asks for {pair.base} in {pair.quote}, and was given {symbol}, in dollars."
            self.remarks[remark] = None
        return symbol

    def _has_bars(self, symbol: str, timeframe: Timeframe) -> bool:
        try:
            return find_ticker(Supply(self._market.source), f"{symbol} {timeframe}") is not None
        except UnservedError:
            return False

    def _build(self, key: str, index: int, timeframe: Timeframe, is_pair: bool) -> _Calendar:
        prices, _ = self._serving.prices(None, index)
        local = instants = pd.DatetimeIndex(prices.times)
        if prices.are_instants:
            local = instants.tz_localize("UTC").tz_convert(prices.zone).tz_localize(None)
        elif prices.is_intraday and not is_pair:  # The times in a file of a coin are in UTC.
            is_summer = np.ones(len(local), bool)
            instants = local.tz_localize(prices.zone, ambiguous=is_summer, nonexistent="shift_forward")
        row_times = local.as_unit("us").to_numpy()
        if period := _PERIODS.get(timeframe.unit):
            local = instants = local.to_period("Q" if timeframe.count > 1 else period).start_time
        seconds = instants.as_unit("s").to_numpy("M8[s]").astype(np.int64)
        rows = np.flatnonzero(np.append(True, seconds[1:] != seconds[:-1]))
        local_times = local.as_unit("us").to_numpy()[rows]
        return _Calendar(
            key, index, prices.zone, seconds[rows], local_times, np.append(rows, len(local)), row_times
        )


@dataclass
class RunQuotes:
    """The `Quotes` for one request of a run on `panel`. It notes what the request was given."""

    catalogue: Catalogue
    panel: Panel | None
    service: str | None
    windows: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The first and the last local time of the bars given for each ticker, in microseconds."""
    remarks: list[str] = field(default_factory=list)

    def pairs(self) -> list[Pair]:
        return self.catalogue.pairs()

    def zone(self, symbol: str, timeframe: Timeframe) -> str:
        return self._calendar(symbol, timeframe).zone

    def bars(
        self,
        symbol: str | Pair,
        timeframe: Timeframe,
        start: float | None = None,
        end: float | None = None,
        *,
        first: int | None = None,
        last: int | None = None,
    ) -> list[Bar]:
        calendar = self._calendar(symbol, timeframe)
        prices, multipliers = self.catalogue.prices(self.panel, calendar.asset)
        # An experiment may withhold the later rows.
        bounds = calendar.row_bounds
        if prices.bar_count is not None:
            bounds = np.minimum(bounds, prices.bar_count)
        times = calendar.times[: np.searchsorted(bounds, bounds[-1])]
        low = 0 if start is None else int(np.searchsorted(times, math.ceil(start)))
        high = len(times) if end is None else int(np.searchsorted(times, math.floor(end), "right"))
        high = min(high, low + first) if first else high
        low = max(low, high - last) if last else low
        self._remark_on_window(calendar, start, end)
        if low >= high:
            self.windows.setdefault(calendar.key, NO_BARS)
            return []
        given = calendar.local_row_times[[bounds[low], bounds[high] - 1]].astype(np.int64)
        self.windows[calendar.key] = int(given[0]), int(given[1])
        columns = _columns(prices, multipliers, bounds[low : high + 1])
        return list(map(Bar, times[low:high].tolist(), calendar.local_times[low:high].tolist(), *columns))

    def _calendar(self, symbol: str | Pair, timeframe: Timeframe) -> _Calendar:
        if calendar := self.catalogue.calendar(symbol, timeframe, self.service):
            return calendar
        raise ValueError(f"Yahoo has no {timeframe} bars of {symbol!s:.40}")

    def _remark_on_window(self, calendar: _Calendar, start: float | None, end: float | None) -> None:
        earliest, latest = calendar.times[0] - _TOLERANCE_SECONDS, calendar.times[-1] + _TOLERANCE_SECONDS
        # A start of 0 asks for whatever there is.
        if start != 0 and any(time and not earliest <= time <= latest for time in (start, end)):
            days = calendar.local_row_times[[0, -1]].astype("M8[D]")
            symbol = calendar.key.rpartition(" ")[0]
            self.remarks.append(
                f"{symbol} has bars only from {days[0]} to {days[1]}, and the script asked for more."
            )


def _columns(prices: Prices, multipliers: Floats | None, bounds: npt.NDArray[np.intp]) -> list[list[float]]:
    """Return the numbers of `Bar`, by column, for the bars that lie between consecutive rows of `bounds`."""
    rows = slice(bounds[0], bounds[-1])
    starts, ends = bounds[:-1] - bounds[0], bounds[1:] - bounds[0] - 1
    values = np.frombuffer(prices.packed_values).reshape(-1, 6)[rows]
    if multipliers is not None:
        values = values * multipliers[rows]
    dividends = splits = np.zeros(len(values))
    if "Dividends" in prices.actions:
        paid = np.frombuffer(prices.actions["Dividends"])
        dividends = (paid * cash_multipliers(multipliers))[rows]
    if "Stock Splits" in prices.actions:
        splits = np.frombuffer(prices.actions["Stock Splits"])[rows]
    columns = [
        values[starts, 0],
        np.maximum.reduceat(values[:, 1], starts),
        np.minimum.reduceat(values[:, 2], starts),
        values[ends, 3],
        np.add.reduceat(values[:, 4], starts),
        values[ends, 5],
        np.add.reduceat(dividends, starts),
        np.maximum.reduceat(splits, starts),
    ]
    return [column.tolist() for column in columns]
