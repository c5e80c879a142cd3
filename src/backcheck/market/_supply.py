"""Finds the prices that a script asks for and that are not among its own project's files.

A script downloads a ticker, or opens a path that may belong to another machine. To "serve" it is to answer
with a whole file: one from `--data`, a download from Yahoo or a simulation. A stand-in is a file that is
served in place of one with another name.
"""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import pandas as pd

from backcheck.errors import InputError, UnscoredError
from backcheck.market._asset import Asset
from backcheck.market._cells import WORKBOOKS, read_content
from backcheck.market._data_source import SUFFIXES, DataSource
from backcheck.market._names import guess_timeframe, split_name, symbols_in_name
from backcheck.market._price_file import read_price_file
from backcheck.market._synthetic import synthetic_bars
from backcheck.market._timeframe import DAILY, Timeframe
from backcheck.market._yahoo import yahoo_file, yahoo_price_hint
from backcheck.market.inputs import Register

_FIRST_SYNTHETIC_DAY = pd.Timestamp("2010-01-01")  # Most scripts download later dates than this.
# Listing a folder reads each file in it, and a script may list any folder. This bounds the time.
_MAX_LISTED_FILES = 500
_MAX_NAME_LENGTH = 100  # A script chooses the symbol.


class UnservedError(InputError):
    """The prices that a script asks for cannot be found."""


@dataclass(frozen=True, eq=False)
class Source:
    """A file that answers one request of a script."""

    name: str
    """The file's own name, which gives its asset's symbol."""
    content: bytes
    description: str
    path: Path | None = None
    """The user's file from which the prices were read."""
    cache: Path | None = None
    """The download from Yahoo from which the prices were read."""
    is_synthetic: bool = False
    is_stand_in: bool = False
    """True if the file has another name or symbol than the script asked for."""


class Supply:
    """Serves a script from `--data`, and from price files outside its project.

    If the data is a single file, it is used for every symbol. With no data, tickers come from Yahoo. A file
    that does not exist is replaced by the prices of `--symbol`, or else of the symbol in its name.
    """

    def __init__(self, data_source: DataSource) -> None:
        self._data = data_source
        self.has_files = data_source.path is not None
        self._assets: dict[tuple[str, bytes], list[Asset]] = {}
        """A cache of the assets in each file, by its name and the hash of its content."""

    def assets(self, source: Source) -> list[Asset]:
        """Return the assets in a source. Raises `InputError` with the cause if it has none."""
        key = source.name, hashlib.sha256(source.content).digest()
        if key not in self._assets:
            register = Register(self._data.timezone, self._data.date_order)
            register.admit(source.name, source.content, source.name)
            hint = yahoo_price_hint(path) if (path := source.path or source.cache) else None
            self._assets[key] = [asset.with_price_hint(hint) for asset in register.settle()]
        if not self._assets[key] and (path := source.path or source.cache):
            read_price_file(path, timezone=self._data.timezone, date_order=self._data.date_order)
        if not self._assets[key]:
            raise InputError(f"{source.description} has too few prices.")
        return self._assets[key]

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
        if self._data.data == "synthetic":
            return self._synthetic(symbol, timeframe, ".parquet")
        if self._data.path is None:
            return self._from_yahoo(symbol, timeframe, until)
        for path in self._data.paths(symbol.upper(), timeframe):
            assets = self.assets(source := self._read(path))
            symbols = [split_name(path)[0], *(asset.bars.symbol for asset in assets)]
            has_symbol = symbol.upper() in map(str.upper, symbols)
            if assets[0].bars.timeframe == timeframe and (has_symbol or len(assets) == 1):
                return replace(source, is_stand_in=not has_symbol)
        raise UnservedError(
            f"The script asks for {timeframe} bars of {symbol!r:.40}, and {self._data.path} has none. "
            f"Give --data a folder with {symbol:.40}_{timeframe}.csv, or leave it out to download them."
        )

    def named_in_data(self, asked: str) -> Source | None:
        """Return the file in `--data` that has the name of a path that a script opens, whatever it holds."""
        name = PureWindowsPath(asked).name
        path = self._data.folder / name if self._data.folder else self._data.file
        is_there = path and path.name == name and not name.startswith(".") and os.path.isfile(path)  # noqa: PTH113 - unlike pathlib's, it never raises.
        return self._read(path) if path and is_there else None

    def file(self, asked: str, script_folder: Path | None, *, may_guess: bool = True) -> Source:
        """Find the prices for a path that a script opens, which may be a path on another machine.

        With `may_guess`, a missing file is replaced by prices of the symbol that its name suggests.
        """
        if source := self.named_in_data(asked):
            return source
        name = PureWindowsPath(asked).name
        candidates = [*_local_paths(asked, script_folder), *([script_folder / name] if script_folder else [])]
        if path := next(filter(os.path.isfile, candidates), None):  # Unlike Path.is_file, this never raises.
            return self._outside_project(path, asked)
        if may_guess and Path(name).suffix.lower() in SUFFIXES and (source := self._guess(name)):
            return source
        where = f"on this machine or in {self._data.path}" if self._data.path else "on this machine"
        raise UnservedError(
            f"The script reads {asked}, which is not {where}. Give the price file with --data, or a folder "
            "that holds it under that name."
        )

    def list_folder(self, asked: str, script_folder: Path | None) -> list[str]:
        """Return the names of the price files in a folder that a script lists.

        If that folder has no price files, return the names of the files in `--data`.
        """
        folder = next(filter(os.path.isdir, _local_paths(asked, script_folder)), None)
        paths = _price_paths(folder) if folder and folder != self._data.folder else []
        if names := [path.name for path in paths[:_MAX_LISTED_FILES] if self._has_prices(path)]:
            return names
        if self._data.folder:
            return [path.name for path in _price_paths(self._data.folder)]
        return [self._data.file.name] if self._data.file else []

    def _read(self, path: Path) -> Source:
        return Source(path.name, read_content(path), str(path), path)

    def _has_prices(self, path: Path) -> bool:
        try:
            return bool(self._price_file(path))
        except InputError:
            return False

    def _price_file(self, path: Path) -> Source:
        """Read a file that is plainly prices and nothing else, or raise `InputError`.

        Inside a project, any wandering number may be a price. Outside it, that could be a bank balance.
        """
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"{path} is no table of prices.")
        source = self._read(path)
        frames = [asset.bars.frame for asset in self.assets(source)]
        if not any((frame["high"] > frame["low"]).any() for frame in frames):
            # With no highs and lows, only a column's title can show that it holds closes.
            read_price_file(path, timezone=self._data.timezone, date_order=self._data.date_order)
        return source

    def _outside_project(self, path: Path, asked: str) -> Source:
        """Serve a file that a script names outside its root. Raise `UnservedError` if it has no prices."""
        try:
            return self._price_file(path)
        except InputError as error:
            # An error message may quote the file's content, and the script could have named a private file.
            # So only messages that are known to be harmless are shown.
            is_safe_to_show = "--date-order" in str(error) or "the limit of" in str(error)
            reason = str(error) if is_safe_to_show else f"`backcheck data check {path}` says what is wrong."
            raise UnservedError(
                f"The script reads {asked}, and only price files are served from outside its root. Give "
                f"--root a folder that holds the file. {reason}"
            ) from None

    def _guess(self, name: str) -> Source | None:
        """Find prices by the symbol and timeframe in a name such as `spy_daily.csv`."""
        data, timeframe, suffix = self._data, guess_timeframe(name), Path(name).suffix.lower()
        if data.file:
            return self._standing_in(self._read(data.file), suffix)
        if data.path is None:
            symbol = data.symbol or re.split(r"[_ .]", Path(name).stem)[0].upper()
            if data.data == "synthetic":
                return self._synthetic(symbol, timeframe or DAILY, suffix)
            source = self._from_yahoo(symbol, timeframe or DAILY, pd.Timestamp.max) if data.data else None
            return source and self._standing_in(source, suffix)
        known = {symbol for symbol, _ in data.index}
        symbols = [data.symbol.upper()] if data.symbol else symbols_in_name(name, known)
        if len(symbols) != 1:
            return None
        paths = data.paths(symbols[0], timeframe or DAILY)
        any_timeframe = [files for (symbol, _), files in data.index.items() if symbol == symbols[0]]
        if not paths and not timeframe and len(any_timeframe) == 1:
            [paths] = any_timeframe
        return self._standing_in(self._read(paths[0]), suffix) if paths else None

    def _standing_in(self, source: Source, suffix: str) -> Source:
        """Return a source in the format that `suffix` names. A converted file holds only the first asset."""
        if _file_format(Path(source.name).suffix.lower()) != _file_format(suffix):
            source = replace(source, content=_write_stand_in(self.assets(source)[0], suffix))
        return replace(source, is_stand_in=True)

    def _synthetic(self, symbol: str, timeframe: Timeframe, suffix: str) -> Source:
        start = None if timeframe.is_intraday else _FIRST_SYNTHETIC_DAY
        bars = synthetic_bars(symbol, timeframe, seed=self._data.seed, start=start)
        stem = re.sub(r"[^\w^=.-]", "-", f"{bars.symbol or 'SYN'}_{timeframe}")[-_MAX_NAME_LENGTH:]
        return Source(
            stem + suffix, _write_stand_in(Asset(bars), suffix), "synthetic bars", is_synthetic=True
        )

    def _from_yahoo(self, symbol: str, timeframe: Timeframe, until: pd.Timestamp | None) -> Source | None:
        try:
            path = yahoo_file(symbol, timeframe, until=until)
            return Source(path.name, read_content(path), "Yahoo", cache=path)
        except UnscoredError:
            return None
        except InputError as error:
            raise UnservedError(
                f"{error} To try the script on made-up prices, give --data synthetic."
            ) from None


def _write_stand_in(asset: Asset, suffix: str) -> bytes:
    """Return an asset as a file in Yahoo's layout, in the format that `suffix` names."""
    if suffix in WORKBOOKS:
        raise InputError("The script reads an Excel workbook. Give that workbook with --data.")
    frame = asset.bars.frame.rename(columns=str.title)
    frame.insert(frame.columns.tolist().index("Volume"), "Adj Close", asset.values[:, 3])
    frame = frame.rename_axis("Date" if pd.DatetimeIndex(frame.index).is_normalized else "Datetime")
    return frame.to_parquet() if suffix == ".parquet" else frame.to_csv().encode()


def _file_format(suffix: str) -> str:
    if suffix in WORKBOOKS:
        return "workbook"
    return "parquet" if suffix == ".parquet" else "text"


def _price_paths(folder: Path) -> list[Path]:
    paths = sorted(folder.glob("*"))  # Unlike iterdir, this finds nothing in an unreadable folder.
    return [path for path in paths if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")]


def _local_paths(asked: str, script_folder: Path | None) -> list[Path]:
    """Return the places on this machine that a path in a script may refer to.

    A script that was given as text has no folder, and is not allowed to read files by path.
    """
    if script_folder is None or "\0" in asked:
        return []
    path = Path(os.path.expanduser(asked.replace("\\", "/")))  # noqa: PTH111 - unlike pathlib's, it never raises.
    return [path] if path.is_absolute() else [script_folder / path, path]
