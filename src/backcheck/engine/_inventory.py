"""Describes the inputs that a script was served: where each came from, and which bars the script used.

Each input has a key. The key is a file's path, a URL, or a ticker and an interval such as "SPY 1d". A window
is the range of dates that the script asks for.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from backcheck.market import Asset, Panel, Register, Timeframe, UnservedError
from backcheck.storage import Text

_Window = tuple[np.datetime64, np.datetime64]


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


class Origin(NamedTuple):
    """Where an input came from."""

    description: str
    is_synthetic: bool = False
    is_stand_in: bool = False


class Inventory:
    """The record of one script's inputs. `register` holds their contents."""

    def __init__(self, register: Register) -> None:
        self._register = register
        self._origins: dict[str, Origin] = {}
        self.tickers: dict[str, int | None] = {}
        """The index of each ticker's asset, or None if Yahoo has no such bars."""
        self.services: dict[str, str] = {}
        """For each ticker that was asked of a price service and not of yfinance, the service's name."""
        self._used: Mapping[str, tuple[int, int] | None] = {}
        """The `used` argument of the latest call of `account`."""
        self._panel: Panel | None = None

    def record(self, key: str, origin: Origin) -> None:
        """Note where a new input came from."""
        self._origins[key] = origin
        self.forget_panel()

    def forget_panel(self) -> None:
        """Have `panel` built again. Call this when the register's assets have changed."""
        self._panel = None

    @property
    def panel(self) -> Panel:
        """The assets as the script received them, in the run that was last passed to `account`."""
        if self._panel is None:
            assets = self._register.settle()
            windows: list[dict[Timeframe, _Window]] = [{} for _ in assets]
            for key in (key for key in self._origins if key in self._used):
                for index, window in self._windows(key).items():
                    timeframe = assets[index].bars.timeframe
                    windows[index][Timeframe.parse(key.split()[-1]) if key in self.tickers else timeframe] = (
                        window
                    )
            self._panel = Panel(tuple(map(_as_seen, assets, windows)), series=tuple(self._register.series))
        return self._panel

    def untested(self, code: str) -> list[str]:
        """Name the series that are no prices and that `code` may use, and the unaltered inputs."""
        return self._register.untested(self._used.keys(), code)

    def problems(self, keys: Collection[str]) -> list[str]:
        """Return a sentence for each of the inputs `keys` that seems to be dated but cannot be altered.

        Raises `UnservedError` if that leaves the script with no prices at all.
        """
        problems = self._register.problems(keys)
        if problems and not self._register.settle():
            raise UnservedError(problems[0])
        return problems

    def account(self, used: Mapping[str, tuple[int, int] | None]) -> list[Served]:
        """Record which inputs a run used, and describe those that held prices.

        `used` maps each key to the first and last time that the script asked for, in microseconds since 1970,
        or to None if it asked for no window.
        """
        if used != self._used:
            self._used, self._panel = used, None
        all_assets = self._register.settle()
        served = []
        for key, origin in self._origins.items():
            if key not in used or not (key in self.tickers or self._indices(key)):
                continue
            assets = [all_assets[index] for index in self._indices(key)]
            days = [str(time)[:10] for window in self._windows(key).values() for time in window]
            served.append(
                Served(
                    asked=f"{self.services.get(key, 'yfinance')} {key}" if key in self.tickers else key,
                    source=origin.description,
                    symbols=[asset.bars.symbol for asset in assets],
                    timeframe=str(assets[0].bars.timeframe) if assets else None,
                    start=min(days, default=None),
                    end=max(days, default=None),
                    is_synthetic=origin.is_synthetic,
                    is_stand_in=origin.is_stand_in,
                )
            )
        return served

    def _indices(self, key: str) -> list[int]:
        """Return the indices of the assets that an input holds."""
        if key not in self.tickers:
            return self._register.asset_indices(key)
        index = self.tickers[key]
        return [] if index is None else [index]

    def _windows(self, key: str) -> dict[int, _Window]:
        """Return the range of times that the script used of each asset in an input, if it used any bar."""
        windows = {}
        for index in self._indices(key):
            asset = self._register.asset(index)
            if (reported := self._used[key]) is None:
                windows[index] = asset.times[0], max(asset.times[-1], asset.dates[-1])
                continue
            # The script could have forged the window, so it is clipped to the bars that exist.
            start = max(reported[0], int(min(asset.times[0], asset.dates[0]).astype(np.int64)))
            end = min(reported[1], int(max(asset.times[-1], asset.dates[-1]).astype(np.int64)))
            if start <= end:
                windows[index] = np.datetime64(start, "us"), np.datetime64(end, "us")
        return windows


def _as_seen(asset: Asset, windows: dict[Timeframe, _Window]) -> Asset:
    """Return an asset in the timeframes that the script got. An intraday asset is returned as it is."""
    if asset.bars.timeframe.is_intraday:
        return asset
    windows = {
        timeframe: (first, last)
        for timeframe, (first, last) in windows.items()
        if ((asset.dates >= first) & (asset.dates <= last)).any()
    }
    return asset.as_served(windows) if windows else asset
