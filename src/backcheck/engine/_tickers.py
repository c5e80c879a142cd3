"""Finds the bars that a script downloads, by their symbol and their interval.

A ticker's key is a text such as "SPY 1d". Bars of an interval for which `--data` has no file are made from
shorter ones.
"""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from backcheck.market import AGGREGATIONS, DAILY, Asset, Source, Supply, Timeframe, UnservedError

# The lengths in minutes of the bars that people keep in files, longest first.
_USUAL_MINUTES = (240, 60, 30, 15, 5, 1)
_WHOLE_DAY = Timeframe(24 * 60, "minutes")


def find_ticker(supply: Supply, key: str, until: pd.Timestamp | None = None) -> tuple[Source, Asset] | None:
    """Return the source and the asset for a key, or None if Yahoo has no such bars.

    A cached download that ends before `until` is refreshed. Raises `UnservedError`.
    """
    symbol, _, interval = key.rpartition(" ")
    try:
        source = supply.ticker(symbol, interval, until=until)
    except UnservedError:
        if supply.has_files and (resampled := _from_shorter_bars(supply, symbol, interval)):
            return resampled
        raise
    return (source, _asset_in(supply, source, symbol)) if source else None


def _asset_in(supply: Supply, source: Source, symbol: str) -> Asset:
    assets = supply.assets(source)
    asset = next((asset for asset in assets if asset.bars.symbol.upper() == symbol), assets[0])
    return replace(asset, ticker=symbol)


def _from_shorter_bars(supply: Supply, symbol: str, interval: str) -> tuple[Source, Asset] | None:
    try:
        timeframe = Timeframe.parse(interval)
    except ValueError:
        return None
    length = timeframe if timeframe.is_intraday else _WHOLE_DAY
    for minutes in _USUAL_MINUTES:
        if minutes >= length.count or length.count % minutes:
            continue
        with suppress(UnservedError):
            if source := supply.ticker(symbol, f"{minutes}m"):
                asset = _asset_in(supply, source, symbol)
                if timeframe.is_intraday:
                    return source, asset.in_longer_bars(timeframe)
                # Only a market that never closes has daily bars that are just the sum of its shorter ones.
                if asset.zone == "UTC":
                    return source, _in_days(asset)
    return None


def _in_days(asset: Asset) -> Asset:
    times = pd.DatetimeIndex(asset.times if asset.instants is None else asset.instants, name="date")
    days = asset.bars.frame.groupby(times.normalize()).agg(AGGREGATIONS)
    return Asset(replace(asset.bars, timeframe=DAILY, frame=days, origin=None), ticker=asset.ticker)
