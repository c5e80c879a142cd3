"""What `--data` names: a price file, a folder of them, Yahoo, or the synthetic market."""

import logging
import os
import threading
import zoneinfo
from copy import copy
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Self, TypeAlias

import pandas as pd

from backcheck.errors import InputError, UnscoredError
from backcheck.market._bars import Bars
from backcheck.market._cells import WORKBOOKS
from backcheck.market._files import read_bars, split_name
from backcheck.market._synthetic import synthetic_bars
from backcheck.market._timeframe import DAILY, Timeframe
from backcheck.market._times import DateOrder, read_times
from backcheck.market._yahoo import shortfall, yahoo_file

_log = logging.getLogger(__name__)

DateLike: TypeAlias = str | date

_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *WORKBOOKS)
_YEARS_OF_HISTORY = 5


@dataclass(frozen=True)
class Window:
    """From `start`, inclusive, to `end`, exclusive, on the exchange's clock. None leaves a side open."""

    start: pd.Timestamp | None = None
    end: pd.Timestamp | None = None

    @classmethod
    def of(cls, start: DateLike | None, end: DateLike | None) -> Self:
        first, last = _moment("start", start), _moment("end", end)
        if first is not None and last is not None and first >= last:
            raise InputError(f"The start ({start}) must be before the end ({end}).")
        return cls(first, last)

    def __str__(self) -> str:
        sides = [f"{word} {side}" for word, side in (("from", self.start), ("before", self.end)) if side]
        return " and ".join(sides).replace(" 00:00:00", "")


class Market:
    """Bars by symbol and timeframe. A single file stands for every symbol. Safe under threads."""

    def __init__(
        self,
        data: str | os.PathLike[str] = "synthetic",
        *,
        start: DateLike | None = None,
        end: DateLike | None = None,
        adjusted: bool = False,
        timezone: str | None = None,
        date_order: DateOrder | None = None,
        seed: int = 0,
    ) -> None:
        self.name = os.fspath(data)
        self.window = Window.of(start, end)
        self._adjusted, self._timezone, self._seed = adjusted, checked_zone(timezone), seed
        self._date_order = checked_order(date_order)
        self.is_synthetic, self._is_yahoo = data == "synthetic", data == "yahoo"
        self._path = None if self.is_synthetic or self._is_yahoo else check_data_exists(data)
        self._named = _named_files(self._path) if self._path and self._path.is_dir() else None
        self._lock = threading.Lock()
        self._files: dict[Path, Bars] = {}
        self._warned: set[str] = set()
        self._found: dict[tuple[str, Timeframe | None, Window], Bars] = {}

    def __getstate__(self) -> dict[str, object]:
        """A copy on another machine has the bars that have been read, and needs no file for them."""
        return vars(self) | {"_lock": None, "_files": {}}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def bars(self, symbol: str | None, timeframe: Timeframe | None, usual: Window | None = None) -> Bars:
        """The bars in the market's own window or, if it was given none, in the `usual` one.

        Raises:
            UnscoredError: if there are no such bars.
            InputError: if their file cannot be read.
        """
        window = usual if usual and self.window == Window() else self.window
        key = ((symbol or "").upper(), timeframe, window)
        with self._lock:
            if key not in self._found:
                # These are cut up and sent to other processes, where the whole file would be dead weight.
                self._found[key] = replace(self._load(*key), origin=None)
            return self._found[key]

    def history(self, symbol: str | None, timeframe: Timeframe | None, scored: Window) -> Bars:
        """All bars before the end of `scored`, so that those before its start can warm indicators up."""
        years = pd.DateOffset(years=_YEARS_OF_HISTORY)
        is_daily = timeframe is None or not timeframe.is_intraday
        start = scored.start - years if scored.start and is_daily else scored.start
        with self._lock:
            return self._load(
                (symbol or "").upper(), timeframe, Window(start if self.is_synthetic else None, scored.end)
            )

    def adjusted_if_yahoo(self) -> Self:
        """For the papers that use adjusted prices. A user's own files stand as they are."""
        if self._adjusted or not self._is_yahoo:
            return self
        twin = copy(self)
        twin._adjusted, twin._found = True, {}
        return twin

    @property
    def is_one_file(self) -> bool:
        return self._path is not None and self._named is None

    def symbols(self, timeframe: Timeframe | None) -> list[str] | None:
        """Those that a folder has bars for; None if any symbol gives bars."""
        return (
            None
            if self._named is None
            else [name for name, each in self._named if each == (timeframe or DAILY)]
        )

    def _load(self, symbol: str, timeframe: Timeframe | None, window: Window) -> Bars:
        if self.is_synthetic:
            bars = synthetic_bars(
                symbol or "SYN", timeframe or DAILY, seed=self._seed, start=window.start, end=window.end
            )
        else:
            path = self._file(symbol, timeframe or DAILY)
            if path not in self._files:
                self._files[path] = read_bars(
                    path, adjusted=self._adjusted, timezone=self._timezone, date_order=self._date_order
                )
            bars = self._files[path].between(window.start, window.end)
            if timeframe and bars.timeframe != timeframe:
                raise UnscoredError(f"{path} holds {bars.timeframe} bars, not {timeframe} bars")
            if self._is_yahoo and (warning := shortfall(path, self._files[path], window.end)):
                if not len(bars):
                    raise UnscoredError(f"there are no bars {window}. {warning.removesuffix('.')}")
                if warning not in self._warned:
                    self._warned.add(warning)
                    _log.warning("%s", warning)
                bars = bars.ending_early(warning)
        if not len(bars):
            raise UnscoredError(f"{self.name} has no {bars.symbol} {bars.timeframe} bars {window}")
        return bars

    def _file(self, symbol: str, timeframe: Timeframe) -> Path:
        if self._path and self._named is None:
            return self._path
        if not symbol:
            raise UnscoredError(f"no symbol is named to look up in {self.name}")
        if self._named is None:
            return yahoo_file(symbol, timeframe)
        paths = self._named.get((symbol, timeframe), [])
        if not paths:
            raise UnscoredError(f"{self.name} has no {symbol}_{timeframe}.csv or .parquet")
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} both hold {symbol} {timeframe} bars. Keep one.")
        return paths[0]


def check_data_exists(data: str | os.PathLike[str]) -> Path:
    if not Path(data).exists():
        raise InputError(
            f"There is no file or folder named {data}. The data must be a price file, a folder of "
            "SYMBOL_INTERVAL.csv or .parquet files, 'yahoo' or 'synthetic'."
        )
    return Path(data)


def parse_timeframe(text: str | None) -> Timeframe | None:
    try:
        return Timeframe.parse(text) if text else None
    except ValueError as error:
        raise InputError(f"The timeframe {text!r:.40} cannot be used: {error}.") from None


def _named_files(folder: Path) -> dict[tuple[str, Timeframe], list[Path]]:
    named: dict[tuple[str, Timeframe], list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _SUFFIXES and (name := split_name(path)):
            named.setdefault((name[0].upper(), name[1]), []).append(path)
    if not named:
        raise InputError(f"{folder} has no files named SYMBOL_INTERVAL.csv or .parquet, such as AAPL_1d.csv.")
    return named


def _moment(name: str, value: DateLike | None) -> pd.Timestamp | None:
    if value is None:
        return None
    try:
        return read_times(pd.Series([str(value)])).clock[0]
    except ValueError as error:
        raise InputError(f"The {name} cannot be used: {error}.") from None


def checked_order(order: DateOrder | None) -> DateOrder | None:
    if order not in (None, "dmy", "mdy"):
        raise InputError(f"The date order must be dmy or mdy, not {order!r:.40}.")
    return order


def checked_zone(timezone: str | None) -> str | None:
    if timezone is None:
        return None
    for known in zoneinfo.available_timezones():
        if known.lower() == timezone.lower():
            return known
    raise InputError(f"{timezone!r} is not a time zone. Use a name such as America/New_York.")
