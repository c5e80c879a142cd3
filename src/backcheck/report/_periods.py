"""Splits a strategy's returns by calendar year and by holding period, for the tables of an audit's page.

`track` holds the strategy's return and exposure on each bar, and `window` is the range of bars to cover.
"""

import numpy as np

from backcheck.audit import BarWindow, TrackRecord, equity

_MAX_PERIODS = 200  # Keeps the page small. The template audit.html repeats this number.


def yearly_returns(track: TrackRecord, window: BarWindow) -> list[tuple[int, float, float]]:
    """Return each calendar year, with the strategy's return and that of buy-and-hold."""
    bar_years = (
        window.bars.frame.index.to_numpy()[window.start : window.end].astype("M8[Y]").astype(int) + 1970
    )
    strategy = window.cut(track.returns)
    benchmark = window.cut(window.buy_and_hold_returns)
    return [
        (year, equity(strategy[bar_years == year])[-1] - 1, equity(benchmark[bar_years == year])[-1] - 1)
        for year in np.unique(bar_years)
    ]


def holding_periods(track: TrackRecord, window: BarWindow) -> list[tuple[str, str, int, float]]:
    """Return (first timestamp, last timestamp, bar count, return) for each unbroken long or short stretch."""
    side = np.sign(window.cut(track.exposure))
    # These are the bars on which the position changes between long, short and flat.
    starts = (np.flatnonzero(np.diff(side, prepend=0)) + window.start).tolist()
    periods = [
        (start, end)
        for start, end in zip(starts, [*starts[1:], window.end], strict=False)
        if track.exposure[start]
    ]
    label = window.bars.label
    return [
        (label(start), label(end - 1), end - start, equity(track.returns[start:end])[-1] - 1)
        for start, end in periods[:_MAX_PERIODS]
    ]
