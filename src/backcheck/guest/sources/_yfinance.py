"""A stand-in for yfinance, with the shapes of the release that is installed, or else of the latest."""

import importlib.machinery
import importlib.metadata
import re
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.script.job import Job, Requests, Variation

_PRICES = ["Open", "High", "Low", "Close"]
_PERIODS = {"d": "days", "wk": "weeks", "mo": "months", "y": "years"}
_LONGER_BARS = {"5d": "W-MON", "1wk": "W-MON", "1mo": "MS", "3mo": "QS"}
_SUMMARIES = {"Open": "first", "High": "max", "Low": "min", "Close": "last", "Adj Close": "last"}
_SMALLEST_DIVIDEND = 1e-4


def _installed_release() -> tuple[int, ...]:
    try:
        return tuple(map(int, re.findall(r"\d+", importlib.metadata.version("yfinance"))[:3]))
    except importlib.metadata.PackageNotFoundError:
        return (1, 9, 0)


_RELEASE = _installed_release()


class Yahoo:
    def __init__(self, job: Job, trial: Variation, requests: Requests) -> None:
        self._job, self._trial, self._requests = job, trial, requests

    def install(self) -> None:
        yahoo = self

        class Ticker:
            def __init__(self, ticker: str, session: object = None) -> None:
                self.ticker = ticker.upper()

            def history(self, *arguments: Any, **options: Any) -> pd.DataFrame:
                return yahoo.history(self.ticker, *arguments, **options)

            def __getattr__(self, name: str) -> Any:
                raise yahoo.refusal(f"Ticker.{name}", name)

        class Tickers:
            def __init__(self, tickers: Any, session: object = None) -> None:
                self.symbols = _symbols(tickers)
                self.tickers = {each: Ticker(each) for each in self.symbols}

            def history(self, period: str | None = None, interval: str = "1d", **options: Any) -> Any:
                options = {"actions": True, "auto_adjust": True} | options
                return yahoo.download(self.symbols, period=period, interval=interval, **options)

            download = history

        def missing(name: str) -> Any:
            raise self.refusal(name, name)

        def nothing(*_: object, **__: object) -> None:
            """There is nothing to set up."""

        module = sys.modules["yfinance"] = ModuleType("yfinance")
        module.__spec__ = importlib.machinery.ModuleSpec("yfinance", None)
        settings = SimpleNamespace(debug=SimpleNamespace(), network=SimpleNamespace())
        vars(module).update(download=self.download, Ticker=Ticker, Tickers=Tickers, config=settings)
        vars(module).update(__getattr__=missing, __version__=".".join(map(str, _RELEASE)))
        for name in ("pdr_override", "set_tz_cache_location", "set_config", "enable_debug_mode"):
            setattr(module, name, nothing)

    def refusal(self, what: str, name: str) -> AttributeError:
        message = f"yfinance's {what} is not served: only download() and Ticker.history() are."
        if not name.startswith("_"):
            self._requests.remarks[message] = None
        return AttributeError(message)

    def download(
        self,
        tickers: Any,
        start: Any = None,
        end: Any = None,
        actions: bool = False,
        threads: object = True,
        ignore_tz: bool | None = None,
        group_by: str = "column",
        auto_adjust: bool | None = None,
        *,
        period: str | None = None,
        interval: str = "1d",
        multi_level_index: bool = _RELEASE >= (0, 2, 47),
        rounding: bool = False,
        **_: object,
    ) -> pd.DataFrame:
        symbols = _symbols(tickers)
        self._requests.want(
            "ticker", [key for each in symbols if (key := _key(each, interval)) not in self._job.tickers]
        )
        auto_adjust = _RELEASE >= (0, 2, 51) if auto_adjust is None else auto_adjust
        if _RELEASE < (0, 2, 62) and not (period or start):
            period = "max"
        frames = {
            each: self.history(
                each, period, interval, start, end, False, actions, auto_adjust, rounding=rounding
            )
            for each in symbols
        }
        zones = [str(frame.index.tz) for frame in frames.values()]  # type: ignore[attr-defined]
        zone = max(sorted(zones), key=zones.count) if _RELEASE >= (1, 4) else "UTC"
        is_naive = not _is_intraday(interval) if ignore_tz is None else ignore_tz
        frames = {
            each: frame.tz_localize(None) if is_naive else frame.tz_convert(zone)
            for each, frame in frames.items()
        }
        if len(symbols) == 1 and not multi_level_index and _RELEASE < (0, 2, 47):
            return frames[symbols[0]]
        table = pd.concat(frames, axis=1, sort=True, names=["Ticker", "Price"])
        if group_by == "column":
            table = table.swaplevel(axis=1).sort_index(level=0, axis=1)
        if len(symbols) == 1 and not multi_level_index:
            table = table.droplevel("Ticker", axis=1).rename_axis(None, axis=1)
        return table

    def history(
        self,
        symbol: str,
        period: str | None = None,
        interval: str = "1d",
        start: Any = None,
        end: Any = None,
        prepost: bool = False,
        actions: bool = True,
        auto_adjust: bool = True,
        *,
        rounding: bool = False,
        **_: object,
    ) -> pd.DataFrame:
        key = _key(symbol, interval)
        self._requests.want("ticker", [key] * (key not in self._job.tickers))
        if (asset := self._job.tickers[key]) is None:
            self._requests.used[key] = (0, -1)
            return pd.DataFrame(
                columns=[*_PRICES, "Adj Close", "Volume"],
                index=pd.DatetimeIndex([], tz="UTC", name="Date"),
                dtype=float,
            )
        frame = self._within(self._frame(asset), key, period, start, end)
        if rule := _LONGER_BARS.get(interval.lower()):
            summaries = {name: _SUMMARIES.get(str(name), "sum") for name in frame}
            frame = frame.resample(rule, label="left", closed="left").agg(summaries).dropna()
        if auto_adjust:
            adjusted = frame.pop("Adj Close")
            for name in _PRICES[:3]:
                frame[name] *= adjusted / frame["Close"]
            frame["Close"] = adjusted
        if not actions:
            frame = frame.loc[:, :"Volume"].copy()
        return frame.round(2) if rounding else frame

    def _frame(self, asset: int) -> pd.DataFrame:
        prices = self._job.assets[asset]
        values, times = prices.values(self._trial.multipliers(asset)), pd.DatetimeIndex(prices.times)
        if prices.are_instants:
            times = times.tz_localize("UTC").tz_convert(prices.zone)
        else:
            times = times.tz_localize(
                prices.zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward"
            )
        factors = values[:, 5] / values[:, 3]
        paid = np.append(0, 1 - factors[:-1] / factors[1:])
        columns = {
            **dict(zip(_PRICES, values.T, strict=False)),
            "Adj Close": values[:, 5],
            "Volume": values[:, 4].round().astype(np.int64),
            "Dividends": np.where(paid > _SMALLEST_DIVIDEND, paid * np.roll(values[:, 3], 1), 0),
            "Stock Splits": 0.0,
        }
        if (
            "Capital Gains" in self._job.code
        ):  # Only funds have it, and a price file does not tell which they are.
            columns["Capital Gains"] = 0.0
        unit = "s" if int(pd.__version__.split(".")[0]) >= 3 else "ns"
        return pd.DataFrame(columns, times.as_unit(unit).rename("Datetime" if prices.is_intraday else "Date"))  # type: ignore[arg-type]

    def _within(
        self, frame: pd.DataFrame, key: str, period: str | None, start: Any, end: Any
    ) -> pd.DataFrame:
        """A period counts back from the last bar, since a file's bars do not reach today."""
        times = pd.DatetimeIndex(frame.index)
        first, last = (_moment(each, times.tz) if each else None for each in (start, end))
        period, latest = (period or ("max" if start else "1mo")).lower(), times[-1] + pd.Timedelta(1, "s")
        if period == "ytd" and first is None:
            first = (last or latest).normalize().replace(month=1, day=1)
        elif period != "max" and not (first and last):
            if not (parts := re.fullmatch(r"(\d+)(d|wk|mo|y)", period)):
                raise ValueError(f"Period '{period}' is invalid")
            length = pd.DateOffset(**{_PERIODS[parts[2]]: int(parts[1])})  # type: ignore[arg-type]
            first, last = (first, first + length) if first else ((last or latest) - length, last)
        week = pd.Timedelta(7, "D")
        if (first and first < times[0] - week) or (last and last > times[-1] + week):
            self._requests.remarks[
                f"{key.split()[0]} has bars only from {times[0].date()} to {times[-1].date()}, and it asked "
                "for more."
            ] = None
        frame = frame[(times >= (first or times[0])) & (times < (last or latest))].copy()
        given = frame.index.tz_localize(None).to_numpy().astype("M8[us]").astype(int).tolist()  # type: ignore[attr-defined]
        given += [each for each in self._requests.used.get(key) or () if each > 0]
        self._requests.used[key] = (min(given), max(given)) if given else (0, -1)
        return frame


def _symbols(tickers: Any) -> list[str]:
    names = tickers if isinstance(tickers, list | set | tuple) else tickers.replace(",", " ").split()
    return list(dict.fromkeys(name.upper() for name in names))


def _is_intraday(interval: str) -> bool:
    return interval.lower().endswith(("m", "h"))


def _key(symbol: str, interval: str) -> str:
    return f"{symbol} {'1d' if interval.lower() in _LONGER_BARS else interval.lower().replace('60m', '1h')}"


def _moment(value: Any, zone: Any) -> pd.Timestamp:
    moment = pd.Timestamp(value, unit="s", tz=zone) if isinstance(value, int) else pd.Timestamp(value)
    return moment.tz_convert(zone) if moment.tzinfo else moment.tz_localize(zone, nonexistent="shift_forward")
