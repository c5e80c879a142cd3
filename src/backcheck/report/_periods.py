"""Splits a strategy's returns by calendar year and by holding period, for the tables of an audit's page."""

import numpy as np

from backcheck.audit import BarWindow, TrackRecord, equity, market_returns

_MAX_PERIODS = 200  # Keeps the page small. The template audit.html knows this number too.


def yearly_returns(track: TrackRecord, scored: BarWindow) -> list[tuple[int, float, float]]:
    """Return each calendar year, with the strategy's return and that of buy-and-hold."""
    bar_years = (
        scored.bars.frame.index.to_numpy()[scored.start : scored.end].astype("M8[Y]").astype(int) + 1970
    )
    strategy = scored.cut(track.returns)
    benchmark = scored.cut(market_returns(scored.bars))
    return [
        (year, equity(strategy[bar_years == year])[-1] - 1, equity(benchmark[bar_years == year])[-1] - 1)
        for year in np.unique(bar_years)
    ]


def holding_periods(track: TrackRecord, scored: BarWindow) -> list[tuple[str, str, int, float]]:
    """Return each unbroken long or short position: its first and last bar, its length and its return."""
    side = np.sign(scored.cut(track.exposure))
    starts = (np.flatnonzero(np.diff(side, prepend=0)) + scored.start).tolist()
    periods = [
        (start, end)
        for start, end in zip(starts, [*starts[1:], scored.end], strict=False)
        if track.exposure[start]
    ]
    label = scored.bars.label
    return [
        (label(start), label(end - 1), end - start, equity(track.returns[start:end])[-1] - 1)
        for start, end in periods[:_MAX_PERIODS]
    ]
