"""Installs a stand-in for the yfinance package, which serves a script its prices without a network.

The stand-in copies the table layouts and the defaults of the installed release. The real library is not run,
for three reasons. It takes eight times as long over each download, in every one of an audit's runs. The
user's own Python (`--python`) may lack it. And it counts periods such as "1y" back from today.
"""

import importlib.machinery
import sys
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import pandas as pd

from backcheck.guest.importing import after_import
from backcheck.guest.script.job import Job, Requests
from backcheck.guest.sources._yahoo_history import (
    CLASSIC_RELEASE,
    History,
    empty_history,
    installed_version,
)
from backcheck.guest.sources._yahoo_ticker import ticker_class

_VERSION = installed_version()
# Each of yfinance's exceptions, with its base class. Scripts import them in order to catch them.
_EXCEPTIONS = {
    "YFException": "Exception",
    "YFDataException": "YFException",
    "YFInvalidPeriodError": "YFException",
    "YFRateLimitError": "YFException",
    "YFTickerMissingError": "YFException",
    "YFTzMissingError": "YFTickerMissingError",
    "YFPricesMissingError": "YFTickerMissingError",
    "YFEarningsDateMissing": "YFTickerMissingError",
    "YFNotImplementedError": "NotImplementedError",
}


class Yahoo:
    """The stand-in for one run of a script.

    `requests` gets this run's prices from the host, and records what the script asks for.
    """

    def __init__(self, job: Job, requests: Requests, version: str = _VERSION) -> None:
        self._history = History(job, requests, version)
        self._version = version

    def install(self) -> None:
        sys.modules.update(self.modules())

    def modules(self) -> dict[str, ModuleType]:
        """Return the package and those of its submodules that scripts import, by their full names."""
        ticker, tickers = self._classes()
        settings = SimpleNamespace(debug=SimpleNamespace(), network=SimpleNamespace())
        contents: dict[str, dict[str, Any]] = {
            "base": {"TickerBase": ticker},
            "config": {"YfConfig": settings},
            "cache": {"set_tz_cache_location": _ignore},
            "exceptions": _exception_classes(),
            "multi": {"download": self.download},
            "shared": {"_ERRORS": {}, "_DFS": {}},
            "ticker": {"Ticker": ticker},
            "tickers": {"Tickers": tickers},
            "utils": {"enable_debug_mode": _ignore, "empty_df": empty_history},
            "version": {"version": self._version},
        }
        submodules = {name: self._module(f"yfinance.{name}", members) for name, members in contents.items()}
        public = {
            **dict.fromkeys(["set_tz_cache_location", "set_config", "enable_debug_mode"], _ignore),
            **{"download": self.download, "Ticker": ticker, "Tickers": tickers, "config": settings},
            "pdr_override": self._override_datareader,
        }
        package_attributes = {
            "__version__": self._version,
            "__author__": "Ran Aroussi",
            "__all__": list(public),
            "__path__": [],
        }
        package = self._module("yfinance", submodules | public | package_attributes)
        return {module.__name__: module for module in (package, *submodules.values())}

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
        back_adjust: bool = False,
        repair: bool = False,
        keepna: bool = False,
        progress: object = True,
        period: str | None = None,
        interval: str = "1d",
        prepost: bool = False,
        rounding: bool = False,
        *,
        multi_level_index: bool = True,
        **_: object,
    ) -> pd.DataFrame:
        """Return the bars of one or more symbols side by side, as `yfinance.download` does."""
        release = self._history.release
        symbols = list(dict.fromkeys(_symbols(tickers)))
        if auto_adjust is None:
            auto_adjust = release >= (0, 2, 51)
        if ignore_tz is None:
            ignore_tz = not interval.endswith(("m", "h"))
        frames = {}
        for symbol in symbols:
            try:
                frames[symbol] = self._history.bars(
                    symbol,
                    period,
                    interval,
                    start,
                    end,
                    prepost,
                    actions,
                    auto_adjust,
                    back_adjust,
                    repair,
                    rounding=rounding,
                )
            except ValueError as error:  # yfinance only logs a symbol's error.
                self._history.remark(f"yfinance gives no bars of {symbol}: {error}")
                frames[symbol] = empty_history()
        frames = self._align_frames(frames, ignore_tz=ignore_tz)
        if len(symbols) == 1 and release < (0, 2, 46):
            return frames[symbols[0]]
        table = pd.concat(frames, axis=1, sort=True, names=["Ticker", "Price"])
        if group_by == "column":
            table = table.swaplevel(axis=1).sort_index(level=0, axis=1)
        if len(symbols) == 1 and (release == (0, 2, 47) or not multi_level_index):
            return table.droplevel("Ticker", axis=1).rename_axis(None, axis=1)
        return table

    def _override_datareader(self) -> None:
        """Make pandas-datareader download through yfinance, as `pdr_override` does.

        A script that calls this was written for a release that has it, so it gets that release's defaults.
        """
        self._history.release = min(self._history.release, CLASSIC_RELEASE)

        def override(data: Any) -> None:
            read = data.DataReader

            def read_or_download(name: Any, *arguments: Any, **options: Any) -> Any:
                source = options.get("data_source", arguments[0] if arguments else None)
                names_source = isinstance(source, str) and not source[:1].isdigit()
                return (read if names_source else self.download)(name, *arguments, **options)

            data.get_data_yahoo = data.get_data_yahoo_actions = self.download
            data.DataReader = read_or_download

        after_import("pandas_datareader.data", override)

    def _align_frames(self, frames: dict[str, pd.DataFrame], *, ignore_tz: bool) -> dict[str, pd.DataFrame]:
        """Convert the frames to one time zone, or to none, and reindex each on the union of their times."""
        release = self._history.release
        non_empty = {symbol: frame for symbol, frame in frames.items() if len(frame)}
        zones = sorted(str(pd.DatetimeIndex(frame.index).tz) for frame in non_empty.values())
        keeps_zone = release >= (1, 4) or (release < (0, 2, 46) and len(set(zones)) == 1)
        index = pd.DatetimeIndex([])
        for position, (symbol, frame) in enumerate(non_empty.items()):
            if not ignore_tz:
                non_empty[symbol] = frame.tz_convert(max(zones, key=zones.count) if keeps_zone else "UTC")
            elif (0, 2, 46) <= release < (0, 2, 50):
                non_empty[symbol] = frame.tz_localize(None).tz_localize("UTC")
            else:
                non_empty[symbol] = frame.tz_localize(None)
            times = pd.DatetimeIndex(non_empty[symbol].index)
            index = index.union(times) if position else times
        return {symbol: frame.reindex(index) for symbol, frame in (frames | non_empty).items()}

    def _classes(self) -> tuple[type, type]:
        """Return the classes `Ticker` and `Tickers`, bound to this run."""
        download, default_period = self.download, self._history.default_period
        ticker = ticker_class(self._history)

        class Tickers:
            def __init__(self, tickers: Any, session: object = None) -> None:
                self.symbols = _symbols(tickers)
                self.tickers = {symbol: ticker(symbol) for symbol in self.symbols}

            def history(
                self,
                period: str | None = default_period,
                interval: str = "1d",
                start: Any = None,
                end: Any = None,
                prepost: bool = False,
                actions: bool = True,
                auto_adjust: bool = True,
                repair: bool = False,
                **options: Any,
            ) -> Any:
                options |= {
                    "auto_adjust": auto_adjust,
                    "repair": repair,
                    "period": period,
                    "interval": interval,
                }
                return download(self.symbols, start, end, actions, **options)

            download = history

        return ticker, Tickers

    def _module(self, name: str, members: dict[str, Any]) -> ModuleType:
        module = ModuleType(name)
        module.__spec__ = importlib.machinery.ModuleSpec(name, None)
        vars(module).update(members, __getattr__=partial(self._history.refuse, name))
        return module


def _ignore(*_: object, **__: object) -> None:
    """Stand in for a function that only configures yfinance."""


def _exception_classes() -> dict[str, type]:
    classes: dict[str, type] = {"Exception": Exception, "NotImplementedError": NotImplementedError}
    for name, base in _EXCEPTIONS.items():
        classes[name] = type(name, (classes[base],), {})
    return classes


def _symbols(tickers: Any) -> list[str]:
    names = tickers if isinstance(tickers, list | set | tuple) else tickers.replace(",", " ").split()
    return [name.upper() for name in names]
