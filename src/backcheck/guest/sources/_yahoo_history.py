"""Imitates yfinance's `Ticker.history` inside the sandbox, using bars that the host process has sent in.

`tests/market/test_yfinance.py` checks that the results equal the real library's. A remark is a sentence for
the user about something that the script asked for and did not get.
"""

import datetime
import importlib.metadata
import re
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from backcheck.guest.prices import Prices
from backcheck.guest.script.job import Job, Requests
from backcheck.guest.tickers import NO_BARS, cash_multipliers, record_window

_PRICE_COLUMNS = ["Open", "High", "Low", "Close", "Adj Close"]
_PERIOD_UNITS = {"d": "days", "wk": "weeks", "mo": "months", "y": "years"}
# Bars longer than a day are resampled from daily ones.
_RESAMPLE_RULES = {"1wk": "W-MON", "1mo": "MS", "3mo": "3MS"}
_INTERVAL_ALIASES = {"60m": "1h", "5d": "1wk"}
_AGGREGATIONS = {"High": np.maximum, "Low": np.minimum}
# The requested dates may reach this far beyond the bars without a remark, to allow for holidays.
_WINDOW_TOLERANCE = pd.Timedelta(7, "D")
_SECOND = pd.Timedelta(1, "s")
_LATEST_RELEASE = "1.9.0"
CLASSIC_RELEASE = (0, 2, 40)
"""The last release that has `pdr_override`. Its `download` gives flat columns, with Adj Close among them."""


def installed_version() -> str:
    """Return the version of the yfinance that is installed, or else one that suits the age of pandas."""
    try:
        return importlib.metadata.version("yfinance")
    except importlib.metadata.PackageNotFoundError:
        return ".".join(map(str, CLASSIC_RELEASE)) if pd.__version__.startswith("1.") else _LATEST_RELEASE


def ticker_key(symbol: str, interval: str) -> str:
    """Return the name under which the host serves a symbol's bars, such as "SPY 1d"."""
    return f"{symbol} {_INTERVAL_ALIASES.get(interval.lower(), interval.lower())}"


def empty_history() -> pd.DataFrame:
    """Return what yfinance gives when Yahoo has no bars."""
    return pd.DataFrame(dict.fromkeys([*_PRICE_COLUMNS, "Volume"], np.nan), pd.Index([], name="Date"))


class History:
    """Returns bars as yfinance `version` would, with this run's prices."""

    def __init__(self, job: Job, requests: Requests, version: str) -> None:
        self._job, self._requests = job, requests
        self.release = tuple(map(int, re.findall(r"\d+", version)[:3]))

    @property
    def default_period(self) -> str | None:
        return "1mo" if self.release < (0, 2, 64) else None

    def remark(self, text: str) -> None:
        self._requests.remark(text)

    def refuse(self, owner: str, name: str) -> NoReturn:
        """Raise `AttributeError` for a part of yfinance that is not served.

        Also leave a remark, so that the user is told even if the script catches the error.
        """
        message = f"{owner}.{name} is not served: only prices, dividends and splits are."
        if not name.startswith("_"):
            self.remark(message)
        raise AttributeError(message)

    def bars(
        self,
        symbol: str,
        period: str | None = None,
        interval: str = "1d",
        start: Any = None,
        end: Any = None,
        prepost: bool = False,
        actions: bool = True,
        auto_adjust: bool = True,
        back_adjust: bool = False,
        repair: bool = False,
        keepna: bool = False,
        rounding: bool = False,
        *_: object,
        **__: object,
    ) -> pd.DataFrame:
        """Return a symbol's bars. The other arguments are those of `Ticker.history`."""
        key = ticker_key(symbol, interval)
        record_window(self._requests, key, NO_BARS)
        if (asset := self._requests.ticker(key)) is None:
            return empty_history()
        prices = self._requests.assets[asset]
        frame = self._in_window(self._all_bars(asset), key, prices, period, start, end)
        if (
            self._requests.assets[asset].complete_until != prices.complete_until
        ):  # The host has refreshed the download.
            prices = self._requests.assets[asset]
            frame = self._in_window(self._all_bars(asset), key, prices, period, start, end)
        if prices.bar_count is not None:
            frame = frame[frame.index.isin(_timestamp_index(prices)[: prices.bar_count])]
        if frame.empty:
            return empty_history()
        if rule := _RESAMPLE_RULES.get(key.split()[-1]):
            frame = _resampled(frame, rule)
        frame.index = _with_frequency(pd.DatetimeIndex(frame.index), key.split()[-1])
        if repair:
            frame["Repaired?"] = False
        if auto_adjust or back_adjust:
            adjusted = frame.pop("Adj Close")
            for name in _PRICE_COLUMNS[:3]:
                frame[name] *= adjusted / frame["Close"]
            if auto_adjust:
                frame["Close"] = adjusted
        if rounding:
            frame = frame.round(dict.fromkeys(_PRICE_COLUMNS, prices.price_hint))
        if not actions:
            return frame.drop(columns=["Dividends", "Stock Splits", "Capital Gains"], errors="ignore")
        self._remark_on_missing_actions(symbol, prices)
        return frame

    def _all_bars(self, asset: int) -> pd.DataFrame:
        prices = self._requests.assets[asset]
        multipliers = self._requests.assets.multipliers(asset)
        values = prices.values(multipliers)
        columns: dict[str, Any] = dict(zip(_PRICE_COLUMNS, values[:, [0, 1, 2, 3, 5]].T, strict=True))
        columns["Volume"] = values[:, 4].round().astype(np.int64)
        columns |= {"Dividends": 0.0, "Stock Splits": 0.0}
        # yfinance gives this column only for funds. If the prices came without corporate actions, it is
        # unknown whether the asset is a fund. Then add the column if the script mentions it.
        if "Stock Splits" not in prices.actions and "Capital Gains" in self._job.code:
            columns["Capital Gains"] = 0.0
        for name, packed in prices.actions.items():
            is_cash = name != "Stock Splits"
            columns[name] = np.frombuffer(packed) * (cash_multipliers(multipliers) if is_cash else 1)
        return pd.DataFrame(columns, _timestamp_index(prices))

    def remark_if_missing(self, symbol: str, action: str) -> None:
        """Tell the user if a symbol's daily bars lack a corporate action, such as "Dividends"."""
        key = ticker_key(symbol, "1d")
        if (asset := self._requests.ticker(key)) is not None and action not in self._requests.assets[
            asset
        ].actions:
            self.remark(
                f"The script asks for the {action} of {symbol}, which its prices lack. It was served none."
            )

    def _remark_on_missing_actions(self, symbol: str, prices: Prices) -> None:
        for name in ("Dividends", "Stock Splits"):
            if name not in prices.actions and name in self._job.code:
                self.remark(
                    f"The script names the column {name}, which the prices of {symbol} lack. It was served "
                    "as zeros, so the result may differ on Yahoo's own bars."
                )

    def _in_window(
        self, frame: pd.DataFrame, key: str, prices: Prices, period: str | None, start: Any, end: Any
    ) -> pd.DataFrame:
        """Return the bars that were asked for, and record their range of times as used."""
        times = pd.DatetimeIndex(frame.index)
        first = _parse_time(start, times.tz) if start else None
        last = _parse_time(end, times.tz) if end else None
        first, last = self._window(times, period and period.lower(), first, last)
        complete_until = prices.complete_until
        if complete_until is not None and (
            last is None or last.tz_localize(None) > pd.Timestamp(complete_until)
        ):
            self._requests.ask("refresh", key)
            self._requests.assets.refresh()
        if (first and first < times[0] - _WINDOW_TOLERANCE) or (
            last and last > times[-1] + _WINDOW_TOLERANCE
        ):
            self.remark(
                f"{key.split()[0]} has bars only from {times[0].date()} to {times[-1].date()}, and the "
                "script asked for more."
            )
        frame = frame[(times >= (first or times[0])) & (times < (last or times[-1] + _SECOND))].copy()
        if len(frame):
            earliest, latest = (int(frame.index[row].tz_localize(None).value) // 1000 for row in (0, -1))
            record_window(self._requests, key, (earliest, latest))
        return frame

    def _window(
        self,
        times: pd.DatetimeIndex,
        period: str | None,
        first: pd.Timestamp | None,
        last: pd.Timestamp | None,
    ) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
        """Resolve yfinance's `period`, `start` and `end` into a start and an end. None means no bound."""
        if period == "max":
            return first, last
        if self.release < (0, 2, 64) and (first or period is None):
            return first, last
        if self.release < (0, 2, 64) or not (first or last):
            # Old releases send Yahoo only the period, and then drop only the last bar if it is past the end.
            if period is None:
                self.remark("yfinance gives only the last month when it is given no dates and no period.")
            is_past_end = last is not None and times[-1] >= last
            return _start_of_range(times, period or "1mo"), times[-1] if is_past_end else None
        if self.release == (0, 2, 64) and first and not (last or period):
            return first, first + _period_offset("1mo")
        if first and last and period and self.release > (0, 2, 64):
            raise ValueError("Setting period, start and end is nonsense. Set maximum 2 of them.")
        if first is None and last:
            return last - _period_offset(period or "1mo"), last
        if first and last is None and period:
            return first, first + _period_offset(period)
        return first, last


def _timestamp_index(prices: Prices) -> pd.DatetimeIndex:
    unit = "us" if prices.is_intraday else "s"
    if int(pd.__version__.split(".")[0]) < 3:
        unit = "ns"
    times = pd.DatetimeIndex(
        prices.times.astype(f"M8[{unit}]"), name="Datetime" if prices.is_intraday else "Date"
    )
    if prices.are_instants:
        return times.tz_localize("UTC").tz_convert(prices.zone)
    return times.tz_localize(prices.zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")


def _resampled(days: pd.DataFrame, rule: str) -> pd.DataFrame:
    """Return weekly, monthly or quarterly bars. As at Yahoo, quarters start at the first bar's month."""
    # pandas takes longer to aggregate each column than most scripts take to run.
    counts = days["Close"].resample(rule, label="left", closed="left").size()
    counts = counts[counts > 0]
    ends = counts.to_numpy().cumsum()
    starts = ends - counts.to_numpy()
    columns = {}
    for name in days.columns:
        values = days[name].to_numpy()
        if name == "Open":
            columns[name] = values[starts]
        elif name in ("Close", "Adj Close"):
            columns[name] = values[ends - 1]
        elif name == "Stock Splits":
            splits = np.multiply.reduceat(np.where(values == 0, 1, values), starts)
            columns[name] = np.where(splits == 1, 0, splits)
        else:
            columns[name] = _AGGREGATIONS.get(name, np.add).reduceat(values, starts)
    return pd.DataFrame(columns, counts.index)


def _with_frequency(index: pd.DatetimeIndex, interval: str) -> pd.DatetimeIndex:
    """Return the index with the interval's frequency if no bar is missing, as yfinance does."""
    frequencies = {"1d": "B", "1h": "60min", **_RESAMPLE_RULES, "3mo": f"QS-{index[0]:%b}".upper()}
    frequency: Any = f"{interval}in" if interval.endswith("m") else frequencies.get(interval)
    # pandas is slow to check business days, so a missing day is ruled out first.
    if interval != "1d" or np.busday_count(index[0].date(), index[-1].date()) + 1 == len(index):
        with suppress(ValueError):
            return pd.DatetimeIndex(index, freq=frequency)
    return pd.DatetimeIndex(index, freq=None)  # type: ignore[arg-type]


def _start_of_range(times: pd.DatetimeIndex, period: str) -> pd.Timestamp:
    """Return the time at which a period such as "1y" starts.

    The period is counted back from the last bar, and not from today, since a price file may end earlier.
    """
    if period == "ytd":
        return times[-1].normalize().replace(month=1, day=1)
    if sessions := re.fullmatch(r"([1-9]\d*)d", period):  # Yahoo counts trading days.
        return times.normalize().unique()[-int(sessions[1]) :][0]
    try:
        return times[-1] + _SECOND - _period_offset(period)
    except ValueError:  # yfinance only logs an invalid period, and gives no bars.
        return times[-1] + _SECOND


def _period_offset(period: str) -> pd.DateOffset:
    if not (parts := re.fullmatch(r"(\d+)(d|wk|mo|y)", period)):
        raise ValueError(f"Period '{period}' is invalid")
    return pd.DateOffset(**{_PERIOD_UNITS[parts[2]]: int(parts[1])})  # type: ignore[arg-type]


def _parse_time(value: Any, zone: Any) -> pd.Timestamp:
    """Read a start or an end: seconds since 1970, a date written YYYY-MM-DD, or a date or time object."""
    if isinstance(value, int | np.integer):
        return pd.Timestamp(int(value), unit="s", tz=zone)
    if isinstance(value, str):
        value = datetime.datetime.strptime(value, "%Y-%m-%d")
    if not isinstance(value, datetime.date | np.datetime64):
        raise ValueError(f"Unable to parse input dt {value} of type {type(value)}")
    timestamp = pd.Timestamp(value)
    return (
        timestamp.tz_convert(zone)
        if timestamp.tzinfo
        else timestamp.tz_localize(zone, nonexistent="shift_forward")
    )
