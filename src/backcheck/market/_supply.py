"""Finding the prices that a script asks for: by symbol, or by the path of a file."""

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import pandas as pd

from backcheck.errors import InputError, UnscoredError
from backcheck.market._bars import Origin
from backcheck.market._files import split_name
from backcheck.market._price_file import SUFFIXES, PriceFile, read_price_file
from backcheck.market._sources import check_data_exists, checked_order, checked_zone
from backcheck.market._synthetic import synthetic_bars
from backcheck.market._timeframe import DAILY, Timeframe
from backcheck.market._times import DateOrder
from backcheck.market._yahoo import shortfall, yahoo_file

_FIRST_SYNTHETIC_DAY = pd.Timestamp("2010-01-01")
_MOST_FILES = 500


class UnservedError(InputError):
    """The prices that a script asks for cannot be had."""


@dataclass(frozen=True)
class Source:
    file: PriceFile
    origin: str
    """Where it came from, in words."""
    path: Path | None = None
    """The user's file that it was read from."""
    is_synthetic: bool = False
    is_stand_in: bool = False
    """It was picked for a name that is not its own."""


class Supply:
    """`data` is what `--data` names, if anything. `symbol` is for a file whose name gives none."""

    def __init__(
        self,
        data: str | os.PathLike[str] | None,
        *,
        symbol: str | None = None,
        timezone: str | None = None,
        date_order: DateOrder | None = None,
        seed: int = 0,
    ) -> None:
        self._data, self._symbol, self._seed = data, symbol, seed
        self._timezone, self._date_order = checked_zone(timezone), checked_order(date_order)
        self._path = None if data in (None, "synthetic", "yahoo") else check_data_exists(data or "")
        self._read: dict[object, PriceFile] = {}

    @property
    def is_one_file(self) -> bool:
        return self._path is not None and not self._path.is_dir()

    def ticker(self, symbol: str, interval: str) -> Source | None:
        """None if Yahoo itself has no such bars, which the script would have met too."""
        try:
            timeframe = Timeframe.parse(interval)
        except ValueError:
            raise UnservedError(f"It asks for {interval!r:.20} bars, which is no timeframe.") from None
        # Longer bars are made from daily ones, so that the two agree in every experiment.
        timeframe = timeframe if timeframe.is_intraday else DAILY
        if self._data == "synthetic":
            return self._synthetic(symbol, timeframe, ".parquet")
        if self._path is None:
            return self._from_yahoo(symbol, timeframe)
        for path in self._files() if self._path.is_dir() else [self._path]:
            named, its_timeframe = split_name(path) or (path.stem, None)
            is_named = named.upper() == symbol.upper()
            if self.is_one_file or (is_named and its_timeframe in (timeframe, None)):
                file = self._file(path)
                bars = [each.asset.bars for each in file.placed]
                holds_it = is_named or symbol.upper() in (each.symbol.upper() for each in bars)
                if bars[0].timeframe == timeframe and (holds_it or len(bars) == 1):
                    return Source(file, str(path), path, is_stand_in=not holds_it)
        raise UnservedError(
            f"It asks yfinance for {timeframe} bars of {symbol!r:.40}, and {self._path} has none. Give "
            f"--data a folder that holds {symbol:.40}_{timeframe}.csv, or leave it out to fetch from Yahoo."
        )

    def file(self, asked: str, folder: Path | None, *, may_guess: bool = True) -> Source:
        """The prices for a path, which may be of another machine. `folder` is the script's own."""
        name = PureWindowsPath(asked).name
        given = [self._path / name] if self._path else []
        places = [*given, *_places(asked, folder), *([folder / name] if folder else [])]
        found = next((path for path in places if os.path.isfile(path)), None)  # noqa: PTH113 - never raises.
        if self._path and self.is_one_file and (self._path.name == name or (may_guess and not found)):
            return self._as_asked(self._path, name)
        if found:
            try:
                return Source(self._file(found), str(found), found)
            except InputError as error:
                raise UnservedError(
                    f"It reads {asked}, and only price files are served to a script. {_reason(error, found)}"
                ) from None
        if may_guess and Path(name).suffix.lower() in SUFFIXES and (source := self._guessed(name)):
            return source
        raise UnservedError(
            f"It reads {asked}, which is not on this machine{f' or in {self._path}' * bool(self._path)}. "
            "Give the price file with --data, or a folder that holds it under that name."
        )

    def listing(self, asked: str, folder: Path | None) -> list[str]:
        """The names of the price files in a folder that the script lists."""
        found = next((path for path in _places(asked, folder) if os.path.isdir(path)), None)  # noqa: PTH112
        names = []
        for path in self._files(found) if found else []:
            with suppress(InputError):
                names.append(self._file(path).path.name)
        return names or [
            path.name for path in ([self._path] if self._path and self.is_one_file else self._files())
        ]

    def _files(self, folder: Path | None = None) -> list[Path]:
        folder = folder or self._path
        paths = sorted(folder.iterdir()) if folder and folder.is_dir() else []
        return [path for path in paths if path.suffix.lower() in SUFFIXES][
            : None if folder == self._path else _MOST_FILES
        ]

    def _file(self, path: Path) -> PriceFile:
        status = path.stat()
        key = (path.resolve(), status.st_mtime_ns, status.st_size)
        if key not in self._read:
            self._read[key] = read_price_file(path, timezone=self._timezone, date_order=self._date_order)
        return self._read[key]

    def _guessed(self, name: str) -> Source | None:
        """By the symbol and the timeframe in a name such as `spy_daily.csv`."""
        words, suffix = re.findall(r"[A-Z0-9]+", Path(name).stem.upper()), Path(name).suffix.lower()
        timeframe = next(filter(None, map(_timeframe, words[1:])), None)
        if self._path is None:
            symbol = self._symbol or re.split(r"[_ .]", Path(name).stem)[0].upper()
            if self._data == "synthetic":
                return self._synthetic(symbol, timeframe or DAILY, suffix)
            source = self._from_yahoo(symbol, timeframe or DAILY) if self._data == "yahoo" else None
            return source and Source(self._converted(source.file, suffix), source.origin, is_stand_in=True)
        runs = {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}
        runs |= {run.removesuffix("T") for run in runs if run.endswith("USDT")} | {f"{w}USD" for w in words}
        matches: dict[str, dict[Timeframe | None, Path]] = {}
        for path in self._files():
            symbol, its_timeframe = split_name(path) or (path.stem, None)
            bare = re.sub(r"=X$|[^A-Z0-9]", "", symbol.upper())
            if symbol.upper() == self._symbol.upper() if self._symbol else bare in runs:
                matches.setdefault(symbol, {})[its_timeframe] = path
        if len(matches) != 1:
            return None
        [paths] = matches.values()
        only = next(iter(paths.values())) if len(paths) == 1 and not timeframe else None
        found = paths.get(timeframe or DAILY) or paths.get(None) or only
        return self._as_asked(found, name) if found else None

    def _as_asked(self, path: Path, name: str) -> Source:
        file = self._converted(self._file(path), Path(name).suffix.lower())
        return Source(file, str(path), path, is_stand_in=path.name != name)

    def _converted(self, file: PriceFile, suffix: str) -> PriceFile:
        """The file itself, unless the script reads another format."""
        if _format(file.path.suffix.lower()) == _format(suffix):
            return file
        asset = file.placed[0].asset
        frame = asset.bars.frame.assign(**{"adj close": asset.values[:, 3]})
        written = self._written(frame, f"{asset.bars.symbol}_{asset.bars.timeframe}", suffix)
        return _with_origin(written, asset.bars.origin)

    def _written(self, frame: pd.DataFrame, stem: str, suffix: str) -> PriceFile:
        """In the layout of Yahoo's files."""
        if _format(suffix) == "workbook":
            raise UnservedError("It reads an Excel workbook. Give that workbook with --data.")
        frame = frame[["open", "high", "low", "close", "adj close", "volume"]].rename(columns=str.title)
        is_daily = (frame.index == pd.DatetimeIndex(frame.index).normalize()).all()
        frame = frame.rename_axis("Date" if is_daily else "Datetime")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(
                folder, re.sub(r"[^\w^=.-]", "-", stem)[-100:] + (suffix if suffix in SUFFIXES else ".csv")
            )
            (frame.to_parquet if suffix == ".parquet" else frame.to_csv)(path)
            return read_price_file(path, timezone=None, date_order=None)

    def _synthetic(self, symbol: str, timeframe: Timeframe, suffix: str) -> Source:
        key = (symbol, timeframe, suffix)
        if key not in self._read:
            start = None if timeframe.is_intraday else _FIRST_SYNTHETIC_DAY
            frame = synthetic_bars(symbol, timeframe, seed=self._seed, start=start).frame
            frame = frame.assign(**{"adj close": frame["close"]})
            self._read[key] = self._written(frame, f"{symbol or 'SYN'}_{timeframe}", suffix)
        return Source(self._read[key], "synthetic bars", is_synthetic=True)

    def _from_yahoo(self, symbol: str, timeframe: Timeframe) -> Source | None:
        try:
            path = yahoo_file(symbol, timeframe)
            if (file := self._file(path)) not in self._read:
                bars = file.placed[0].asset.bars
                self._read[file] = _with_origin(file, bars.ending_early(shortfall(path, bars, None)).origin)
            return Source(self._read[file], "Yahoo")
        except UnscoredError:
            return None
        except InputError as error:
            raise UnservedError(f"{error} To try it on made-up prices, give --data synthetic.") from None


def _with_origin(file: PriceFile, origin: Origin | None) -> PriceFile:
    """For a file of one asset."""
    [placed] = file.placed
    asset = replace(placed.asset, bars=replace(placed.asset.bars, origin=origin))
    return replace(file, placed=[replace(placed, asset=asset)])


def _places(asked: str, folder: Path | None) -> list[Path]:
    """Where a path may lead on this machine. A script that came as text names no file of ours."""
    if folder is None or "\0" in asked:
        return []
    path = Path(os.path.expanduser(asked.replace("\\", "/")))  # noqa: PTH111 - never raises.
    return [path] if path.is_absolute() else [folder / path, path]


def _reason(error: InputError, path: Path) -> str:
    """A file that was refused is not quoted, since the script chose it."""
    is_about_dates = "--date-order" in str(error) or "limit" in str(error)
    return str(error) if is_about_dates else f"`backcheck data check {path}` says why it is not one."


def _format(suffix: str) -> str:
    return {".parquet": "parquet", ".xlsx": "workbook", ".xlsm": "workbook"}.get(suffix, "text")


def _timeframe(word: str) -> Timeframe | None:
    try:
        return Timeframe.parse(word) if len(word) > 1 else None
    except ValueError:
        return None
