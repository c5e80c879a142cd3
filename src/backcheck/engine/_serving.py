"""Gives a sandboxed script the prices that it asks for, and records what it was given.

The script has no network and cannot open the user's files. When it tries to download or read prices, the run
stops and reports a request for them. The prices are then added to the job (the data sent into the sandbox),
and the script is run again. This is called serving the prices.

Each request has a key. The key is a file's path, or a ticker and an interval such as "SPY 1d". A window is
the range of dates that the script asks for.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from pydantic import BaseModel

from backcheck.engine._corrected_job import correct_job
from backcheck.engine._packed_prices import pack_prices
from backcheck.engine._project import Project
from backcheck.engine._tickers import find_ticker
from backcheck.errors import InputError
from backcheck.guest.prices import Cells, File, Prices
from backcheck.guest.script.job import Job
from backcheck.market import (
    MAX_ASSETS,
    Asset,
    Floats,
    Market,
    Panel,
    Source,
    Timeframe,
    UnservedError,
    complete_until,
)
from backcheck.storage import Text


class Served(BaseModel):
    """A description of the prices that a script was given for one file or ticker."""

    asked: Text
    """The path, or for a download a text such as "yfinance SPY 1d"."""
    source: Text
    symbols: list[Text]
    timeframe: str | None
    start: str | None
    end: str | None
    """The first and the last day that the script was given, or None if there were no bars."""
    is_synthetic: bool
    is_stand_in: bool
    """True if the prices come from a file or ticker other than the one that the script asked for."""


class Serving:
    """Adds prices to `job` as a script asks for them. `folder` is the script's folder, if it has one."""

    def __init__(self, job: Job, market: Market, project: Project) -> None:
        self._job = job
        self._market = market
        self._folder = project.entry_folder
        self._assets: list[Asset] = []
        self._sources: dict[str, tuple[Source | None, list[int]]] = {}
        """For each key, its source (None if Yahoo has no such bars) and the indices of its assets."""
        self._services: dict[str, str] = {}
        """For each ticker that was asked of a price service and not of yfinance, the service's name."""
        self._used: Mapping[str, tuple[int, int] | None] = {}
        """The `used` argument of the latest call of `account`."""

    @property
    def panel(self) -> Panel:
        """The assets as the script received them, in the run that was last passed to `account`."""
        return Panel(tuple(map(self._as_seen, range(len(self._assets)))))

    def answer(self, kind: str, name: str, payload: bytes) -> object:
        """Serve one request, and return what it added to the job."""
        job = self._job
        before = list(job.assets)
        self.serve([(kind, name)])
        assets = {
            index: prices
            for index, prices in enumerate(job.assets)
            if index >= len(before) or prices is not before[index] or index == job.tickers.get(name)
        }
        tables = (job.tickers, job.files, job.folders)
        return assets, *({name: table[name]} if name in table else {} for table in tables)

    def altered(self, panel: Panel | None, kind: str, name: str) -> object:
        """Return what a run on `panel` alone is given. A survey has no panel."""
        raise UnservedError(f"The script asks for {kind!r:.40}, which is not served.")

    def serve(self, wanted: Iterable[tuple[str, str]]) -> None:
        """Answer a script's requests, each a kind and a name. Raises `UnservedError`.

        The kinds are "ticker" (a download), "refresh" (a cached download that ends too early), "folder" (a
        listing), "file" (a file to read) and "check" (a test of whether a file exists).
        """
        for kind, name in wanted:
            if len(self._job.files) + len(self._job.tickers) + len(self._job.folders) > MAX_ASSETS:
                raise UnservedError(
                    f"The script asks for more than the limit of {MAX_ASSETS:,} files and symbols."
                )
            try:
                if kind == "ticker":
                    if name not in self._job.tickers:
                        self._serve_ticker(name)
                elif kind == "refresh":
                    self._refresh_ticker(name)
                elif kind == "folder":
                    self._job.folders[name] = self._market.list_folder(name, self._folder)
                else:
                    self._serve_file(name, is_needed=kind == "file")
            except InputError as error:
                raise UnservedError(str(error)) from None

    def ticker(self, key: str, service: str) -> int | None:
        """Serve a ticker that was asked of a price service, and return its asset's index, if it has one."""
        if key not in self._job.tickers:
            self._services[key] = service
            self.serve([("ticker", key)])
            if (index := self._job.tickers[key]) is not None and self._job.assets[index].complete_until:
                self.serve([("refresh", key)])
        return self._job.tickers[key]

    def prices(self, panel: Panel | None, index: int) -> tuple[Prices, Floats | None]:
        """Return an asset's prices and their multipliers, as a run on `panel` is to see them."""
        if panel is None:
            return self._job.assets[index], None
        return correct_job(self._job, panel).assets[index], panel.multipliers(index)

    def add(self, asset: Asset, cached_until: pd.Timestamp | None = None) -> int:
        """Add an asset to the job unless its bars are already there, and return its index.

        For bars from the cache of Yahoo's downloads, `cached_until` is the time after which bars may be
        missing.
        """
        served_bars = [served.bars for served in self._assets]
        if asset.bars in served_bars:
            return served_bars.index(asset.bars)
        self._assets.append(asset)
        self._job.assets.append(pack_prices(asset, cached_until))
        return len(self._assets) - 1

    def account(self, used: Mapping[str, tuple[int, int] | None]) -> list[Served]:
        """Record which files and tickers a run used, and return what it was given for each.

        `used` maps each key to the first and last time that the script asked for, in microseconds since 1970,
        or to None if it asked for no window.
        """
        self._used = used
        served = []
        for key, (source, indices) in self._sources.items():
            if key not in used:
                continue
            assets = [self._assets[index] for index in indices]
            window = self._window(key)
            served.append(
                Served(
                    asked=f"{self._services.get(key, 'yfinance')} {key}" if key in self._job.tickers else key,
                    source=source.description if source else "Yahoo",
                    symbols=[asset.bars.symbol for asset in assets],
                    timeframe=str(assets[0].bars.timeframe) if assets else None,
                    start=str(window[0])[:10] if window else None,
                    end=str(window[1])[:10] if window else None,
                    is_synthetic=bool(source and source.is_synthetic),
                    is_stand_in=bool(source and source.is_stand_in),
                )
            )
        return served

    def _window(self, key: str) -> tuple[np.datetime64, np.datetime64] | None:
        """Return the range of times that the script used of a file or ticker, or None if it used no bar."""
        assets = [self._assets[index] for index in self._sources[key][1]]
        if not assets:
            return None
        first = min(min(asset.times[0], asset.dates[0]) for asset in assets)
        last = max(max(asset.times[-1], asset.dates[-1]) for asset in assets)
        if (reported := self._used[key]) is None:
            return min(asset.times[0] for asset in assets), last
        # The script could have forged the window, so it is clipped to the bars that exist.
        start = max(reported[0], int(first.astype(np.int64)))
        end = min(reported[1], int(last.astype(np.int64)))
        if reported[0] > reported[1] or start > end:
            return None
        return np.datetime64(start, "us"), np.datetime64(end, "us")

    def _as_seen(self, index: int) -> Asset:
        """Return an asset in the timeframes that the script got. An intraday asset is returned as it is."""
        asset = self._assets[index]
        if asset.bars.timeframe.is_intraday:
            return asset
        windows = {}
        for key, (_, indices) in self._sources.items():
            window = self._window(key) if key in self._used and index in indices else None
            if window and ((asset.dates >= window[0]) & (asset.dates <= window[1])).any():
                is_ticker = key in self._job.tickers
                windows[Timeframe.parse(key.split()[-1]) if is_ticker else asset.bars.timeframe] = window
        return asset.as_served(windows) if windows else asset

    def _serve_ticker(self, key: str) -> None:
        if (match := find_ticker(self._market, key)) is None:
            self._job.tickers[key] = None
            self._sources[key] = None, []
            return
        source, asset = match
        index = self.add(asset, complete_until(source.cache, asset.bars.timeframe) if source.cache else None)
        if (earlier := self._assets[index].ticker) not in (None, asset.ticker):
            raise UnservedError(
                f"The script asks for {earlier} and {asset.ticker}, and {source.description} holds one "
                "asset. Give --data a folder with a file for each, such as SPY_1d.csv."
            )
        self._job.tickers[key] = index
        self._sources[key] = source, [index]

    def _refresh_ticker(self, key: str) -> None:
        """Replace a cached download that ends before the window which the script asks for."""
        index = self._job.tickers.get(key)
        if index is not None and (match := find_ticker(self._market, key, until=pd.Timestamp.max)):
            self._assets[index] = match[1]
            self._job.assets[index] = pack_prices(match[1], None)

    def _serve_file(self, path: str, *, is_needed: bool) -> None:
        # With `may_guess`, a file of another name may be served in place of the one asked for. That is turned
        # off in two cases. First, the user gave a single file, and something has already been served. Second,
        # a script that uses yfinance only checks whether the file exists. That file is probably the script's
        # own cache, whose layout is unknown, so the script is left to download the prices.
        is_only_file_served = self._market.is_one_file and bool(self._sources)
        may_guess = not is_only_file_served and (is_needed or "yfinance" not in self._job.code)
        try:
            source = self._market.file(path, self._folder, may_guess=may_guess)
        except InputError:
            if is_needed:
                raise
            self._job.files[path] = None
            return
        file = source.file
        cells = [
            Cells(
                self.add(listing.asset),
                listing.columns,
                listing.row_numbers.tolist(),
                listing.bar_of_row.tolist(),
            )
            for listing in file.listings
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
        self._sources[path] = source, [asset_cells.asset for asset_cells in cells]
