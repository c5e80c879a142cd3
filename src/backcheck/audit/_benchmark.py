"""Compares each result with the asset that --benchmark names, in place of the assets that it trades."""

from dataclasses import replace

import numpy as np
import pandas as pd

from backcheck.audit._findings import Finding
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow
from backcheck.errors import InputError, UnscoredError
from backcheck.market import COLUMNS, DAILY, Asset, Bars, Market

# The benchmark may lack a bar for this long at either end of the period, as over a holiday.
_MAX_MISSING_TIME = pd.Timedelta(days=7)


def compare_with(headline: FirstRun, symbol: str, market: Market) -> None:
    """Make `symbol` the benchmark of a program's results. Raises `InputError` if it has no such bars."""
    for first_run in (headline, *headline.others):
        if first_run.scoring:
            scored = first_run.scoring.stretch
            benchmark = _on_bars_of(scored, _find_asset(first_run, symbol, market))
            first_run.scoring = replace(first_run.scoring, stretch=replace(scored, benchmark=benchmark))
    message = f"Buy-and-hold is that of {symbol}, with its dividends, as --benchmark says."
    headline.findings.append(Finding(level="ok", topic="result", name="benchmark", message=message))


def _find_asset(first_run: FirstRun, symbol: str, market: Market) -> Asset:
    """Return the program's own bars of a symbol if it has any, or else the market's."""
    assert first_run.scoring is not None
    own = first_run.subject.panel.assets if first_run.subject else ()
    if named := [asset for asset in own if asset.bars.symbol.upper() == symbol.upper()]:
        return min(named, key=lambda asset: asset.bars.timeframe.minutes)
    timeframe = first_run.scoring.stretch.bars.timeframe
    try:
        return Asset.of(market.audited_history(symbol, timeframe if timeframe.is_intraday else DAILY))
    except UnscoredError as error:
        raise InputError(f"--benchmark names {symbol}, whose prices cannot be had: {error}") from None


def _on_bars_of(scored: BarWindow, asset: Asset) -> Bars:
    """Return an asset's adjusted close at the end of each scored bar. It must cover the scored period."""
    index, timeframe = pd.DatetimeIndex(scored.bars.frame.index), scored.bars.timeframe
    ends = index
    if timeframe.unit in ("weeks", "months") and asset.bars.timeframe != timeframe:
        # Such a bar may be dated by its first day, or by its last.
        periods = index.to_period(timeframe.unit[0].upper()) + (timeframe.count - 1)
        is_dated_at_start = (
            np.median((periods.end_time - index) / (periods.end_time - periods.start_time)) > 0.5
        )
        ends = periods.end_time if is_dated_at_start else index
    times = pd.DatetimeIndex(asset.times)
    first, last = ends[scored.start], index[scored.end - 1]
    if times[0] > first + _MAX_MISSING_TIME or times[-1] < last - _MAX_MISSING_TIME:
        raise InputError(
            f"--benchmark names {asset.bars.symbol}, whose bars run from {times[0]:%Y-%m-%d} to "
            f"{times[-1]:%Y-%m-%d}. The result runs from {first:%Y-%m-%d} to {last:%Y-%m-%d}."
        )
    closes = asset.values[np.maximum(times.searchsorted(ends, "right") - 1, 0), 3]
    return Bars(asset.bars.symbol, timeframe, pd.DataFrame(dict.fromkeys(COLUMNS, closes), index))
