"""Finds prices in the source that `--data` names: a file, a folder, Yahoo or a simulation ("synthetic").

There are two kinds of caller. Benchmarks and audits of a strategy ask for clean bars by symbol. A user's
script runs in a sandbox, where it opens files or calls yfinance. To "serve" a script is to answer such a
request with a whole price file.

An impossible price is one that must be a data error, such as a Close of 0 between two normal bars.
`UnscoredError` means that there are no usable bars, so a benchmark leaves the task out of its scores.
"""

import os
import re
import threading
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Self

import pandas as pd

from backcheck.errors import InputError, UnscoredError
from backcheck.market._asset import Asset
from backcheck.market._bars import Bars
from backcheck.market._cells import WORKBOOKS
from backcheck.market._clean_bars import clean_bars
from backcheck.market._corrections import (
    BadPrice,
    adjust_for_splits,
    correct_jumps,
    correct_prices,
    find_bad_prices,
    with_positive_closes,
)
from backcheck.market._names import guess_timeframe, split_name, symbols_in_name
from backcheck.market._price_file import PriceFile, read_price_file
from backcheck.market._stand_ins import convert_file, write_stand_in
from backcheck.market._synthetic import synthetic_bars
from backcheck.market._timeframe import DAILY, Timeframe
from backcheck.market._times import DateOrder
from backcheck.market._window import DateLike, Window, check_date_order, check_timezone
from backcheck.market._yahoo import yahoo_file

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *WORKBOOKS)
# An audit rewrites a script's files with altered prices, so only formats that it can write are served.
_SERVED_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm")
# How much synthetic history precedes a window, for indicators to warm up on.
_WARM_UP = pd.DateOffset(years=5)
_FIRST_SYNTHETIC_DAY = pd.Timestamp("2010-01-01")  # Most scripts download later dates than this.
# Listing a folder reads each file in it, and a script may list any folder. This bounds the time.
_MAX_LISTED_FILES = 500


class UnservedError(InputError):
    """The prices that a script asks for cannot be found."""


@dataclass(frozen=True)
class Source:
    """A price file that answers one request of a script."""

    file: PriceFile
    description: str
    path: Path | None = None
    """The user's file from which the prices were read."""
    cache: Path | None = None
    """The download from Yahoo from which the prices were read."""
    is_synthetic: bool = False
    is_stand_in: bool = False
    """True if the file has another name or symbol than the script asked for."""


class Market:
    """Finds and caches prices. Threads may share a market.

    If `data` is a single file, it is used for every symbol. With `data=None`, bars are synthetic and a
    script's tickers come from Yahoo. If a script reads a file that does not exist, it is served the prices of
    `symbol`, or else of the symbol that the file's name suggests.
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
        self._data = data
        self._path = None if data in (None, "synthetic", "yahoo") else Path(self.name)
        if self._path and not self._path.exists():
            raise InputError(
                f"There is no file or folder named {data}. The data must be a price file, a folder of "
                "SYMBOL_INTERVAL.csv or .parquet files, 'yahoo' or 'synthetic'."
            )
        self.has_files = self._path is not None
        self.is_one_file = self._path is not None and not self._path.is_dir()
        self._folder = None if self.is_one_file else self._path
        self._adjusted = adjusted
        self._timezone = check_timezone(timezone)
        self._date_order = check_date_order(date_order)
        self._seed = seed
        self._symbol = symbol
        self._lock = threading.Lock()
        self._files: dict[object, PriceFile] = {}
        """A cache.

        The key is (path, modification time, size), or (symbol, timeframe, suffix) if synthetic.
        """
        self._clean_bars: dict[tuple[PriceFile, bool], Bars] = {}
        """A cache of clean bars. The key is (file, whether the prices are adjusted)."""
        self._windows: dict[tuple[str, Timeframe | None, Window], tuple[Bars, list[BadPrice]]] = {}
        """A cache of bars with their impossible prices. The key is (symbol, timeframe, window)."""

    def __getstate__(self) -> dict[str, object]:
        """Pickle the cached windows but not the files. A copy on another machine can reuse those windows."""
        return vars(self) | {"_lock": None, "_files": {}, "_clean_bars": {}, "_index": self._index}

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
        if self._adjusted or self._data != "yahoo":
            return self
        adjusted = copy(self)
        adjusted._adjusted = True
        adjusted._windows = {}
        return adjusted

    def symbols(self, timeframe: Timeframe | None) -> list[str] | None:
        """Return the symbols that a folder has bars for, or None if the data is not a folder."""
        if self._folder is None:
            return None
        if not any(named_timeframe for _, named_timeframe in self._index):
            raise InputError(
                f"{self.name} has no files named SYMBOL_INTERVAL.csv or .parquet, such as AAPL_1d.csv."
            )
        return [symbol for symbol, named_timeframe in self._index if named_timeframe == (timeframe or DAILY)]

    @property
    def named_symbols(self) -> list[str]:
        """The symbols in the names of the user's files, of any timeframe."""
        if self._path and self.is_one_file:
            return [split_name(self._path)[0].upper()]
        return list(dict.fromkeys(symbol for symbol, _ in self._index))

    def ticker(self, symbol: str, interval: str, *, until: pd.Timestamp | None = None) -> Source | None:
        """Find the prices that a script downloads, or return None if Yahoo itself has none.

        A cached download that ends before `until` is refreshed.
        """
        try:
            timeframe = Timeframe.parse(interval)
        except ValueError:
            raise UnservedError(
                f"The script asks for {interval!r:.20} bars, which is no timeframe."
            ) from None
        # Weekly and monthly bars are made from daily ones, so that the two still agree when an audit alters
        # the prices.
        timeframe = timeframe if timeframe.is_intraday else DAILY
        if self._data == "synthetic":
            return self._serve_synthetic(symbol, timeframe, ".parquet")
        if self._path is None:
            return self._serve_yahoo(symbol, timeframe, until)
        for path in _servable(self._paths(symbol.upper(), timeframe)):
            file = self._read(path)
            symbols = [split_name(path)[0], *(listing.symbol for listing in file.listings)]
            has_symbol = symbol.upper() in map(str.upper, symbols)
            if file.listings[0].rows.timeframe == timeframe and (has_symbol or len(file.listings) == 1):
                return Source(file, str(path), path, is_stand_in=not has_symbol)
        raise UnservedError(
            f"The script asks for {timeframe} bars of {symbol!r:.40}, and {self._path} has none. "
            f"Give --data a folder with {symbol:.40}_{timeframe}.csv, or leave it out to download them."
        )

    def file(self, asked: str, script_folder: Path | None, *, may_guess: bool = True) -> Source:
        """Find the prices for a path that a script opens, which may be a path on another machine.

        With `may_guess`, a missing file is replaced by prices of the symbol that its name suggests.
        """
        name = PureWindowsPath(asked).name
        candidates = _local_paths(asked, script_folder)
        if self._path:
            candidates.insert(0, self._path / name)
        if script_folder:
            candidates.append(script_folder / name)
        path = next(filter(os.path.isfile, candidates), None)  # Unlike Path.is_file, this never raises.
        if self._path and self.is_one_file and (self._path.name == name or (may_guess and not path)):
            return self._serve_as(self._path, name)
        if path:
            return self._serve_own_file(path, asked)
        if may_guess and _servable([Path(name)]) and (source := self._guess_source(name)):
            return source
        where = f"on this machine or in {self._path}" if self._path else "on this machine"
        raise UnservedError(
            f"The script reads {asked}, which is not {where}. Give the price file with --data, or a folder "
            "that holds it under that name."
        )

    def list_folder(self, asked: str, script_folder: Path | None) -> list[str]:
        """Return the names of the price files in a folder that a script lists.

        If that folder has no price files, return the names of the files in `--data`.
        """
        folder = next(filter(os.path.isdir, _local_paths(asked, script_folder)), None)
        paths = _servable(sorted(folder.iterdir())) if folder else []
        names = []
        for path in paths if folder == self._folder else paths[:_MAX_LISTED_FILES]:
            with suppress(InputError):
                self._read(path)
                names.append(path.name)
        if names or self._path is None:
            return names
        return [
            path.name
            for path in _servable([self._path] if self.is_one_file else sorted(self._path.iterdir()))
        ]

    @cached_property
    def _index(self) -> dict[tuple[str, Timeframe | None], list[Path]]:
        """The paths of the folder's price files, keyed by the symbol and timeframe in each file's name."""
        index: dict[tuple[str, Timeframe | None], list[Path]] = {}
        for path in sorted(self._folder.iterdir()) if self._folder else []:
            if path.suffix.lower() in SUFFIXES:
                symbol, timeframe = split_name(path)
                index.setdefault((symbol.upper(), timeframe), []).append(path)
        return index

    def _paths(self, symbol: str, timeframe: Timeframe) -> list[Path]:
        """Return the user's files that may hold a symbol's bars."""
        if self._path and self.is_one_file:
            return [self._path]
        return self._index.get((symbol, timeframe)) or self._index.get((symbol, None), [])

    def _read(self, path: Path) -> PriceFile:
        """Return a parsed price file. The result is cached until the file changes."""
        status = path.stat()
        key = (path.resolve(), status.st_mtime_ns, status.st_size)
        if key not in self._files:
            self._files[key] = read_price_file(path, timezone=self._timezone, date_order=self._date_order)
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
                symbol or "SYN", timeframe or DAILY, seed=self._seed, start=window.start, end=window.end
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
        if self._path is None:
            return yahoo_file(symbol, timeframe, until=window.end or pd.Timestamp.max)
        paths = self._paths(symbol, timeframe)
        if not paths:
            self.symbols(timeframe)  # This raises `InputError` if the folder has no price files at all.
            raise UnscoredError(f"{self.name} has no {symbol}_{timeframe}.csv or .parquet")
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} both hold {symbol} {timeframe} bars. Keep one.")
        return paths[0]

    def _guess_source(self, name: str) -> Source | None:
        """Find prices by the symbol and timeframe in a name such as `spy_daily.csv`."""
        timeframe, suffix = guess_timeframe(name), Path(name).suffix.lower()
        if self._path is None:
            symbol = self._symbol or re.split(r"[_ .]", Path(name).stem)[0].upper()
            if self._data == "synthetic":
                return self._serve_synthetic(symbol, timeframe or DAILY, suffix)
            if self._data == "yahoo" and (
                source := self._serve_yahoo(symbol, timeframe or DAILY, pd.Timestamp.max)
            ):
                return replace(source, file=convert_file(source.file, suffix), is_stand_in=True)
            return None
        known = {symbol for symbol, _ in self._index}
        symbols = [self._symbol.upper()] if self._symbol else symbols_in_name(name, known)
        if len(symbols) != 1:
            return None
        paths = self._paths(symbols[0], timeframe or DAILY)
        any_timeframe = [files for (symbol, _), files in self._index.items() if symbol == symbols[0]]
        if not paths and not timeframe and len(any_timeframe) == 1:
            [paths] = any_timeframe
        return next((self._serve_as(path, name) for path in _servable(paths)), None)

    def _serve_own_file(self, path: Path, asked: str) -> Source:
        """Serve the file that a script asked for. Raise `UnservedError` if it is not a price file."""
        reason = "Save it as CSV, Parquet or .xlsx."
        try:
            if _servable([path]):
                return Source(self._read(path), str(path), path)
        except InputError as error:
            # An error message may quote the file's content, and the script could have named a private file.
            # So only messages that are known to be harmless are shown.
            is_safe_to_show = "--date-order" in str(error) or "the limit of" in str(error)
            reason = str(error) if is_safe_to_show else f"`backcheck data check {path}` says what is wrong."
        raise UnservedError(
            f"The script reads {asked}, and only price files are served to a script. {reason}"
        )

    def _serve_as(self, path: Path, name: str) -> Source:
        """Serve the file at `path` in place of the file `name`, converting its format if needed."""
        if not _servable([path]):
            raise UnservedError(f"{path} cannot be served to a script. Save it as CSV, Parquet or .xlsx.")
        file = convert_file(self._read(path), Path(name).suffix.lower())
        return Source(file, str(path), path, is_stand_in=path.name != name)

    def _serve_synthetic(self, symbol: str, timeframe: Timeframe, suffix: str) -> Source:
        if (key := (symbol, timeframe, suffix)) not in self._files:
            start = None if timeframe.is_intraday else _FIRST_SYNTHETIC_DAY
            bars = synthetic_bars(symbol, timeframe, seed=self._seed, start=start)
            self._files[key] = write_stand_in(Asset(bars), suffix)
        return Source(self._files[key], "synthetic bars", is_synthetic=True)

    def _serve_yahoo(self, symbol: str, timeframe: Timeframe, until: pd.Timestamp | None) -> Source | None:
        try:
            path = yahoo_file(symbol, timeframe, until=until)
            return Source(self._read(path), "Yahoo", cache=path)
        except UnscoredError:
            return None
        except InputError as error:
            raise UnservedError(
                f"{error} To try the script on made-up prices, give --data synthetic."
            ) from None


def _refuse_bad_prices(bars: Bars, bad_prices: list[BadPrice]) -> Bars:
    if bad_prices:
        raise UnscoredError(
            f"{bars.symbol} has an impossible price: {bad_prices[0]}. Correct the file, or choose other dates"
        )
    return bars


def _servable(paths: list[Path]) -> list[Path]:
    """Return the paths whose format can be served to a script."""
    return [path for path in paths if path.suffix.lower() in _SERVED_SUFFIXES]


def _local_paths(asked: str, script_folder: Path | None) -> list[Path]:
    """Return the places on this machine that a path in a script may refer to.

    A script that was given as text has no folder, and is not allowed to read files by path.
    """
    if script_folder is None or "\0" in asked:
        return []
    path = Path(os.path.expanduser(asked.replace("\\", "/")))  # noqa: PTH111 - unlike pathlib's, it never raises.
    return [path] if path.is_absolute() else [script_folder / path, path]
