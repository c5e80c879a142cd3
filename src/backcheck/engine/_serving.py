"""Giving a script the prices that it asks for, and keeping an account of them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from backcheck.errors import InputError
from backcheck.guest.script.job import Cells, File, Job, Prices
from backcheck.market import MAX_ASSETS, Asset, Market, Panel, Source, UnservedError
from backcheck.storage import Text

_ZONES = {"-USD": "UTC", "-EUR": "UTC", "=X": "Europe/London"}


class Served(BaseModel):
    """What a script was given for one thing that it asked for."""

    asked: Text
    source: Text
    symbols: list[Text]
    timeframe: str | None
    start: str | None
    end: str | None
    """The first and the last day that it was given; None if there were no bars."""
    is_synthetic: bool
    is_stand_in: bool
    """The source was picked for a name that is not its own."""


class Serving:
    """Fills in `job` as the script asks. `folder` is the script's own, if it has one."""

    def __init__(self, job: Job, market: Market, folder: Path | None) -> None:
        self._job, self._market, self._folder = job, market, folder
        self._assets: list[Asset] = []
        self._sources: dict[str, tuple[Source | None, list[Asset]]] = {}

    @property
    def panel(self) -> Panel:
        return Panel(tuple(self._assets))

    @property
    def paths(self) -> list[Path]:
        """Return every price file that was read for the script, Yahoo's downloads included."""
        sources = [source for source, _ in self._sources.values() if source]
        return [path for source in sources if (path := source.path or source.cache)]

    def serve(self, wanted: Iterable[tuple[str, str]]) -> None:
        """Raises `UnservedError`."""
        for kind, name in wanted:
            if len(self._job.files) + len(self._job.tickers) + len(self._job.folders) > MAX_ASSETS:
                raise UnservedError(f"It asks for more than the limit of {MAX_ASSETS:,} files and symbols.")
            try:
                if kind == "ticker":
                    self._ticker(name)
                elif kind == "folder":
                    self._job.folders[name] = self._market.list_folder(name, self._folder)
                else:
                    self._file(name, is_needed=kind == "file")
            except InputError as error:
                raise UnservedError(str(error)) from None

    def add(self, asset: Asset, zone: str | None = None) -> int:
        if asset not in self._assets:
            self._assets.append(asset)
            values = np.column_stack([asset.bars.frame.to_numpy(float), asset.values[:, 3]])
            times = asset.times if asset.instants is None else asset.instants
            is_intraday, are_instants = asset.bars.timeframe.is_intraday, asset.instants is not None
            self._job.assets.append(
                Prices(times.tobytes(), values.tobytes(), zone or _zone(asset), is_intraday, are_instants)
            )
        return self._assets.index(asset)

    def account(self, used: Mapping[str, tuple[int, int] | None]) -> list[Served]:
        served = []
        for key, (source, assets) in self._sources.items():
            if key not in used:
                continue
            times = [each.times[at] for each in assets for at in (0, -1)]
            if window := used[key]:
                times = [
                    each for each in times[:1] for each in np.clip(window, 0, 2**62).astype("M8[us]")
                ] * (window[0] <= window[1])
            served.append(
                Served(
                    asked=f"yfinance {key}" if key in self._job.tickers else key,
                    source=source.description if source else "Yahoo",
                    symbols=[each.bars.symbol for each in assets],
                    timeframe=str(assets[0].bars.timeframe) if assets else None,
                    start=str(min(times))[:10] if times else None,
                    end=str(max(times))[:10] if times else None,
                    is_synthetic=bool(source and source.is_synthetic),
                    is_stand_in=bool(source and source.is_stand_in),
                )
            )
        return served

    def _ticker(self, key: str) -> None:
        symbol, _, interval = key.rpartition(" ")
        if (source := self._market.ticker(symbol, interval)) is None:
            self._job.tickers[key], self._sources[key] = None, (None, [])
            return
        assets = [each.asset for each in source.file.listings]
        asset = next((each for each in assets if each.bars.symbol.upper() == symbol), assets[0])
        others = [
            name for name, at in self._job.tickers.items() if at is not None and self._assets[at] is asset
        ]
        if others:
            raise UnservedError(
                f"The script asks for {others[0].rpartition(' ')[0]} and {symbol}, and {source.description} "
                "holds one asset. Give --data a folder with a file for each, such as SPY_1d.csv."
            )
        self._job.tickers[key], self._sources[key] = (
            self.add(asset, source.file.listings[0].rows.zone),
            (source, [asset]),
        )

    def _file(self, path: str, *, is_needed: bool) -> None:
        # A script that can download looks for a file only as its cache, whose layout is its own.
        is_taken = self._market.is_one_file and bool(self._sources)
        may_guess = not is_taken and (is_needed or "yfinance" not in self._job.code)
        try:
            source = self._market.file(path, self._folder, may_guess=may_guess)
        except InputError:
            if is_needed:
                raise
            self._job.files[path] = None
            return
        file = source.file
        cells = [
            Cells(self.add(each.asset), each.columns, each.row_numbers.tolist(), each.bar_of_row.tolist())
            for each in file.listings
        ]
        self._job.files[path] = File(
            file.path.suffix.lower(),
            file.content,
            file.separator,
            file.decimal_point,
            file.encoding,
            file.sheet,
            cells,
        )
        self._sources[path] = source, [each.asset for each in file.listings]


def _zone(asset: Asset) -> str:
    """The exchange's, as far as the symbol or the file's own offsets tell."""
    usual = next(
        (zone for ending, zone in _ZONES.items() if asset.bars.symbol.upper().endswith(ending)),
        "America/New_York",
    )
    if asset.instants is None:
        return usual
    instants = pd.DatetimeIndex(asset.instants, tz="UTC")
    zones = (
        usual,
        "America/New_York",
        "Europe/London",
        "Europe/Berlin",
        "Asia/Kolkata",
        "Asia/Shanghai",
        "Asia/Tokyo",
    )
    return next(
        (zone for zone in zones if (instants.tz_convert(zone).tz_localize(None) == asset.times).all()), "UTC"
    )
