"""Gives a sandboxed script the inputs that it asks for.

The script has no network and cannot open the user's files, so it asks the host during its run. To answer is
called serving. Every file and HTTP reply goes through `Serving.admit`, which finds the dated tables in it, so
that later runs can be given the same input with other numbers.

Each input has a key. The key is a file's path, a URL, or a ticker and an interval such as "SPY 1d". The
`Inventory` describes what was served.
"""

from dataclasses import replace
from functools import partial
from pathlib import PureWindowsPath

import pandas as pd

from backcheck.engine._inventory import Inventory, Origin
from backcheck.engine._packed_prices import pack_prices
from backcheck.engine._project import Project
from backcheck.engine._tickers import find_ticker
from backcheck.errors import InputError
from backcheck.guest.prices import Prices
from backcheck.guest.script.job import Job
from backcheck.guest.tables import Input
from backcheck.market import (
    MAX_ASSETS,
    SUFFIXES,
    Asset,
    Floats,
    Market,
    Panel,
    Register,
    Source,
    Supply,
    UnservedError,
    complete_until,
    with_nearly_zero_prices,
)
from backcheck.storage import Spool

_MAX_ADMITTED_BYTES, _MAX_FRAME_BYTES = 2**31, 2**30
_MAX_RECORDED_BYTES = 2**20  # A larger input is not kept a second time among the recorded answers.


class Serving:
    """The inputs of one script. `answer` serves them once, and `altered` gives each run its own copy."""

    def __init__(self, job: Job, market: Market, project: Project) -> None:
        self._job = job
        self._project = project
        self._data = market.source
        self._supply = Supply(market.source)
        self._register = Register(market.source.timezone, market.source.date_order)
        self.inventory = Inventory(self._register)
        self._added: list[int] = []
        """The indices of the assets that came in no file."""
        self._cached_until: dict[int, pd.Timestamp | None] = {}
        """For an asset from the cache of Yahoo's downloads, the time after which bars may be missing."""
        self._checked: dict[str, Source | None] = {}
        """The stand-in, if any, for each path whose existence the script has tested."""
        self._lifted: dict[int, Asset] = {}
        """The assets in which tiny prices have replaced prices of 0."""
        self._packed: dict[Asset, Prices] = {}
        self._admitted_bytes = 0
        self._frames = Spool()
        """The pickled DataFrame that each call of a reader gave. The host never opens these."""

    def admit(
        self,
        key: str,
        content: bytes,
        *,
        source: str,
        name: str | None = None,
        symbol: str | None = None,
        series: str | None = None,
        is_stand_in: bool = False,
        is_synthetic: bool = False,
    ) -> Input:
        """Take in anything that enters the script, and return the handle by which the guest asks for it.

        `source` tells the user where it came from. `name` is its file's name, if that is not `key`. `symbol`
        is that of its asset, if known. `series` is a name that all the pages of one download share.
        """
        if key not in self._register:
            self._admitted_bytes += len(content)
            if self._admitted_bytes > _MAX_ADMITTED_BYTES:
                raise UnservedError(
                    f"The script reads more than the limit of {_MAX_ADMITTED_BYTES >> 30} GB."
                )
            self._register.admit(key, content, name or key.partition("?")[0], symbol, series)
            self.inventory.record(key, Origin(source, is_synthetic, is_stand_in))
        is_constant = len(content) < _MAX_RECORDED_BYTES and not self._register.may_change(key)
        return Input(key, len(content), content if is_constant else None)

    def admit_from_data(self, key: str, file_name: str) -> Input | None:
        """Serve the file in `--data` that has this name or the symbol in it, or return None."""
        if self._data.data is None:
            return None
        try:
            return self._admit_source(key, self._supply.file(file_name, None, may_guess=self._may_guess))
        except UnservedError:
            return None

    def add(self, asset: Asset) -> int:
        """Add an asset that came in no file, unless its bars are already there, and return its index."""
        for index in self._added:
            if self._register.asset(index).bars is asset.bars:
                return index
        if len(self._added) >= MAX_ASSETS:
            raise UnservedError(f"The script asks for more than the limit of {MAX_ASSETS:,} symbols.")
        self._added.append(self._register.add(asset))
        self.inventory.forget_panel()
        return self._added[-1]

    def answer(self, kind: str, name: str, payload: bytes) -> object:
        """Answer a question of a survey. Every later run gets the same answer. Raises `UnservedError`."""
        try:
            match kind:
                case "ticker":
                    return self._serve_ticker(name)
                case "refresh":
                    self._refresh_ticker(name)
                case "folder":
                    return self._supply.list_folder(name, self._project.entry_folder)
                case "check":
                    return self._check_file(name)
                case "file":
                    return self._serve_file(name)
                case "sample":
                    return self._serve_sample(name, payload)
                case "pickled_tables" if name in self._register:
                    self._register.decode_pickle(name, payload)
                case "frame":
                    # An empty frame is not asked for again, and later runs parse that file themselves.
                    self._frames.add(name, payload if self._frames.size < _MAX_FRAME_BYTES else b"")
                case _:
                    raise InputError(f"The script asks for {kind!r:.40}, which is not served.")
        except InputError as error:
            raise UnservedError(str(error)) from None
        return None

    def altered(self, panel: Panel | None, kind: str, name: str) -> object:
        """Return what a run on `panel` alone is given. A survey has no panel."""
        key = name.partition("\0")[0]
        index = int(name) if name.isdecimal() and len(name) < 10 else None
        served = partial(self._served_asset, panel)
        match kind:
            case "content" if key in self._register:
                return self._register.content(key, panel, served)
            case "frame" if key in self._register:
                if name in self._frames and (frame := self._frames.read(name)):
                    return frame, self._register.edits(key, panel, served)
                is_wanted = panel is None and name not in self._frames and self._register.may_change(key)
                return self._register.samples(key) if is_wanted else None
            case "asset_count":
                return len(self._register.settle() if panel is None else panel.assets)
            case "most_bars":
                return self._register.most_rows
            case "prices" if index is not None and served(index):
                prices, multipliers = self.prices(panel, index)
                return prices, None if multipliers is None else multipliers.tobytes()
        raise UnservedError(f"The script asks for {kind!r:.40}, which is not served.")

    def ticker(self, key: str, service: str) -> int | None:
        """Serve a ticker that was asked of a price service, and return its asset's index, if it has one."""
        tickers = self.inventory.tickers
        if key not in tickers:
            self.inventory.services[key] = service
            self.answer("ticker", key, b"")
            if (index := tickers[key]) is not None and self._cached_until[index]:
                self.answer("refresh", key, b"")
        return tickers[key]

    def prices(self, panel: Panel | None, index: int) -> tuple[Prices, Floats | None]:
        """Return an asset's prices and their multipliers, as a run on `panel` is to see them."""
        asset = self._served_asset(panel, index) or self._register.asset(index)
        prices = self._packed.get(asset) or pack_prices(asset, self._cached_until.get(index))
        if index in self._added:  # Hundreds of files would take much memory, and are seldom asked for twice.
            self._packed[asset] = prices
        if panel is None or index >= len(panel.assets):
            return prices, None
        return replace(prices, bar_count=panel.bar_count(index)), panel.multipliers(index)

    def lift_zero_prices(self) -> bool:
        """Replace each impossible price of 0 with a tiny one in later runs. Return whether there was any."""
        for index, asset in enumerate(self._register.settle()):
            if (bars := with_nearly_zero_prices(asset.bars)) is not asset.bars:
                self._lifted[index] = replace(asset, bars=bars)
        return bool(self._lifted)

    def _served_asset(self, panel: Panel | None, index: int) -> Asset | None:
        """Return an asset with any corrected prices that a run on `panel` gets, or None if there is none."""
        if panel is not None and index < len(panel.assets):
            # Weekly or monthly bars have a `source`: the daily bars that the script is really given.
            asset = panel.assets[index].source or panel.assets[index]
            if asset.bars.origin and asset.bars.origin.rows.corrections:
                return asset
        return self._lifted.get(index) or (
            self._register.asset(index) if index < self._register.asset_count else None
        )

    def _serve_ticker(self, key: str) -> int | None:
        if key in self.inventory.tickers:
            return self.inventory.tickers[key]
        if (match := find_ticker(self._supply, key)) is None:
            self.inventory.tickers[key] = None
            self.inventory.record(key, Origin("Yahoo"))
            return None
        source, asset = match
        index = self.add(asset)
        if (earlier := self._register.asset(index).ticker) not in (None, asset.ticker):
            raise UnservedError(
                f"The script asks for {earlier} and {asset.ticker}, and {source.description} holds one "
                "asset. Give --data a folder with a file for each, such as SPY_1d.csv."
            )
        self._cached_until.setdefault(
            index, complete_until(source.cache, asset.bars.timeframe) if source.cache else None
        )
        self.inventory.tickers[key] = index
        self.inventory.record(key, Origin(source.description, source.is_synthetic, source.is_stand_in))
        return index

    def _refresh_ticker(self, key: str) -> None:
        """Replace a cached download that ends before the window which the script asks for."""
        index = self.inventory.tickers.get(key)
        if index is not None and (match := find_ticker(self._supply, key, until=pd.Timestamp.max)):
            self._register.replace(index, match[1])
            self._cached_until[index] = None
            self.inventory.forget_panel()

    @property
    def _may_guess(self) -> bool:
        """False if the user gave a single file, and the script has had prices already."""
        return not (self._data.file and (self.inventory.tickers or self._register.has_prices))

    def _check_file(self, path: str) -> Input | None:
        """Describe the price file from elsewhere that a script tests for, without taking it in yet."""
        # A script that uses yfinance probably looks for its own cache, whose layout is unknown. So it gets no
        # stand-in, and is left to download the prices.
        may_guess = self._may_guess and "yfinance" not in self._job.code
        try:
            source = self._checked[path] = self._supply.file(
                path, self._project.entry_folder, may_guess=may_guess
            )
        except InputError:
            self._checked[path] = None
            return None
        return Input(path, len(source.content))

    def _serve_file(self, path: str) -> Input | None:
        if path in self._checked:
            source = self._checked[path]
            return self._admit_source(path, source) if source else None
        # `--data` comes first, so that a script can be tried on other prices than its own.
        is_replaced = path.lower().endswith(SUFFIXES) and self._supply.named_in_data(path)
        if not is_replaced and (own := self._project.readable(path)):
            try:
                return self.admit(path, own.read_bytes(), source=str(own))
            except OSError as error:
                raise InputError(f"Cannot read {own}: {error.strerror}.") from None
        return self._admit_source(
            path, self._supply.file(path, self._project.entry_folder, may_guess=self._may_guess)
        )

    def _admit_source(self, key: str, source: Source) -> Input:
        if (
            source.path
            and self._data.path not in (source.path, source.path.parent)
            and self._project.is_hidden(source.path)
        ):
            raise UnservedError(f"The script reads {key}, which is a hidden file.")
        return self.admit(
            key,
            source.content,
            source=source.description,
            name=source.name if source.is_stand_in or source.is_synthetic else PureWindowsPath(key).name,
            is_stand_in=source.is_stand_in,
            is_synthetic=source.is_synthetic,
        )

    def _serve_sample(self, name: str, content: bytes) -> Input | None:
        """Take in a file that came with a library, if it holds prices."""
        trial = Register()
        trial.admit(name, content, name)
        return self.admit(name, content, source="the library's own sample") if trial.has_prices else None
