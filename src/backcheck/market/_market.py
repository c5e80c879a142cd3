"""Finds clean bars by symbol in the source that `--data` names, for benchmarks and for audits of a strategy.

An impossible price is one that must be a data error, such as a Close of 0 between two normal bars.
`UnscoredError` means that there are no usable bars, so a benchmark leaves the task out of its scores.
"""

import os
import threading
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Self

import pandas as pd

from backcheck.errors import InputError, UnscoredError
from backcheck.market._bars import Bars
from backcheck.market._clean_bars import clean_bars
from backcheck.market._corrections import (
    BadPrice,
    adjust_for_splits,
    correct_jumps,
    correct_prices,
    find_bad_prices,
    with_positive_closes,
)
from backcheck.market._data_source import DataSource
from backcheck.market._names import split_name
from backcheck.market._price_file import PriceFile, read_price_file
from backcheck.market._synthetic import synthetic_bars
from backcheck.market._timeframe import DAILY, Timeframe
from backcheck.market._times import DateOrder
from backcheck.market._window import DateLike, Window
from backcheck.market._yahoo import yahoo_file

# How much synthetic history precedes a window, for indicators to warm up on.
_WARM_UP = pd.DateOffset(years=5)


class Market:
    """Finds and caches prices. Threads may share a market.

    If `data` is a single file, it is used for every symbol. With `data=None`, bars are synthetic. A whole
    script is served from the same `source` by a `Supply`, which alone uses `symbol`.
    """

    def __init__(
        self,
        data: str | os.PathLike[str] | None = "synthetic",
        *,
        start: DateLike | None = None,
        end: DateLike | None = None,
        adjusted: bool = False,
        timezone: str | None = None,
        date_order: DateOrder | None = None,
        seed: int = 0,
        symbol: str | None = None,
    ) -> None:
        self.name = os.fspath(data or "synthetic")
        self.window = Window.of(start, end)
        self.is_synthetic = data in (None, "synthetic")
        self.is_given = data is not None
        """Whether the user named a source of prices."""
        self.source = DataSource(data, timezone=timezone, date_order=date_order, seed=seed, symbol=symbol)
        self.has_files = self.source.path is not None
        self.is_one_file = self.source.file is not None
        self._adjusted = adjusted
        self._lock = threading.Lock()
        self._files: dict[object, PriceFile] = {}
        """A cache of files. The key is (path, modification time, size)."""
        self._clean_bars: dict[tuple[PriceFile, bool], Bars] = {}
        """A cache of clean bars. The key is (file, whether the prices are adjusted)."""
        self._windows: dict[tuple[str, Timeframe | None, Window], tuple[Bars, list[BadPrice]]] = {}
        """A cache of bars with their impossible prices. The key is (symbol, timeframe, window)."""

    def __getstate__(self) -> dict[str, object]:
        """Pickle the cached windows but not the files. A copy on another machine can reuse those windows."""
        return vars(self) | {"_lock": None, "_files": {}, "_clean_bars": {}}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def bars(self, symbol: str | None, timeframe: Timeframe | None, usual: Window | None = None) -> Bars:
        """Return the bars between the market's `start` and `end`, or within `usual` if neither was given.

        Raises:
            UnscoredError: if there are no such bars, or one of their prices is impossible.
            InputError: if their file cannot be read.
        """
        return _refuse_bad_prices(*self._load_window(symbol, timeframe, usual))

    def excerpt(self, symbol: str, timeframe: Timeframe, start: pd.Timestamp, length: int) -> Bars:
        """Return `length` bars from `start`. Unlike `bars`, this ignores impossible prices on other dates."""
        bars, bad_prices = self._load_window(symbol, timeframe, None)
        bars = replace(bars, frame=bars.between(start, None).frame.iloc[:length])
        return _refuse_bad_prices(bars, [bad for bad in bad_prices if bad.date in bars.frame.index])

    def history(self, symbol: str | None, timeframe: Timeframe | None, scored: Window) -> Bars:
        """Return all bars up to the end of the window `scored`, adjusted for splits.

        `scored` is the period on which a strategy is scored. The bars before it let indicators warm up. An
        impossible price is corrected if it comes before `scored`, and otherwise raises `UnscoredError`.
        """
        bars = self._load_history(symbol, timeframe, scored)
        start = scored.start or pd.Timestamp.min
        _refuse_bad_prices(bars, [bad for bad in find_bad_prices(bars) if bad.date >= start])
        return correct_jumps(correct_prices(bars).bars, with_splits=False).bars

    def audited_history(self, symbol: str | None, timeframe: Timeframe | None) -> Bars:
        """Return the bars as `history` does, but keep impossible prices so that an audit can report them."""
        return with_positive_closes(self._load_history(symbol, timeframe, self.window))

    def adjusted_if_yahoo(self) -> Self:
        """Return a copy of a Yahoo market that adjusts prices by Adj Close, as some published studies do.

        A market with any other source is returned unchanged.
        """
        if self._adjusted or self.source.data != "yahoo":
            return self
        adjusted = copy(self)
        adjusted._adjusted = True
        adjusted._windows = {}
        return adjusted

    def symbols(self, timeframe: Timeframe | None) -> list[str] | None:
        """Return the symbols that a folder has bars for, or None if the data is not a folder."""
        if self.source.folder is None:
            return None
        if not any(named_timeframe for _, named_timeframe in self.source.index):
            raise InputError(
                f"{self.name} has no files named SYMBOL_INTERVAL.csv or .parquet, such as AAPL_1d.csv."
            )
        return [
            symbol for symbol, named_timeframe in self.source.index if named_timeframe == (timeframe or DAILY)
        ]

    @property
    def named_symbols(self) -> list[str]:
        """The symbols in the names of the user's files, of any timeframe."""
        if self.source.file:
            return [split_name(self.source.file)[0].upper()]
        return list(dict.fromkeys(symbol for symbol, _ in self.source.index))

    def _read(self, path: Path) -> PriceFile:
        """Return a parsed price file. The result is cached until the file changes."""
        status = path.stat()
        key = (path.resolve(), status.st_mtime_ns, status.st_size)
        if key not in self._files:
            self._files[key] = read_price_file(
                path, timezone=self.source.timezone, date_order=self.source.date_order
            )
        return self._files[key]

    def _load_window(
        self, symbol: str | None, timeframe: Timeframe | None, usual: Window | None
    ) -> tuple[Bars, list[BadPrice]]:
        window = usual if usual and self.window == Window() else self.window
        key = ((symbol or "").upper(), timeframe, window)
        with self._lock:
            if key not in self._windows:
                bars = self._load(*key)
                # These bars are sent to other processes, which have no use for the whole file.
                self._windows[key] = replace(bars, origin=None), find_bad_prices(bars)
            return self._windows[key]

    def _load_history(self, symbol: str | None, timeframe: Timeframe | None, scored: Window) -> Bars:
        start = scored.start if self.is_synthetic else None
        if start and not (timeframe and timeframe.is_intraday):
            start -= _WARM_UP
        with self._lock:
            return adjust_for_splits(self._load((symbol or "").upper(), timeframe, Window(start, scored.end)))

    def _load(self, symbol: str, timeframe: Timeframe | None, window: Window) -> Bars:
        if self.is_synthetic:
            bars = synthetic_bars(
                symbol or "SYN", timeframe or DAILY, seed=self.source.seed, start=window.start, end=window.end
            )
        else:
            file = self._read(self._only_path(symbol, timeframe or DAILY, window))
            if (key := (file, self._adjusted)) not in self._clean_bars:
                self._clean_bars[key] = clean_bars(file, adjusted=self._adjusted)
            bars = self._clean_bars[key].between(window.start, window.end)
            if timeframe and bars.timeframe != timeframe:
                raise UnscoredError(f"{file.path} holds {bars.timeframe} bars, not {timeframe} bars")
        if not len(bars):
            raise UnscoredError(f"{self.name} has no {bars.symbol} {bars.timeframe} bars {window}")
        return bars

    def _only_path(self, symbol: str, timeframe: Timeframe, window: Window) -> Path:
        """Return the one file that holds a symbol's bars, downloading it if the data is Yahoo."""
        if not symbol and not self.is_one_file:
            raise UnscoredError(f"no symbol is named to look up in {self.name}")
        if self.source.path is None:
            return yahoo_file(symbol, timeframe, until=window.end or pd.Timestamp.max)
        paths = self.source.paths(symbol, timeframe)
        if not paths:
            self.symbols(timeframe)  # This raises `InputError` if the folder has no price files at all.
            raise UnscoredError(f"{self.name} has no {symbol}_{timeframe}.csv or .parquet")
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} both hold {symbol} {timeframe} bars. Keep one.")
        return paths[0]


def _refuse_bad_prices(bars: Bars, bad_prices: list[BadPrice]) -> Bars:
    if bad_prices:
        raise UnscoredError(
            f"{bars.symbol} has an impossible price: {bad_prices[0]}. Correct the file, or choose other dates"
        )
    return bars
