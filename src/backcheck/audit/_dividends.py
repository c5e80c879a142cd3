"""Score a class or a function on total returns. It trades on plain prices, and dividends are added after."""

from dataclasses import replace

import numpy as np

from backcheck.audit._track import TrackRecord, market_returns
from backcheck.engine import Backtest
from backcheck.market import Asset, Bars, Floats


def total_return_bars(bars: Bars, factors: Floats | None) -> Bars:
    """Return the bars with dividends reinvested. `factors` is Adj Close over Close, if they ever differ."""
    return bars if factors is None else bars.with_values(Asset(bars, dividend_factors=factors).values)


def add_dividends(track: TrackRecord, run: Backtest, bars: Bars, factors: Floats | None) -> TrackRecord:
    """Credit a backtest with the dividends on shares held overnight, or charge them if short."""
    if factors is None:
        return track
    yields = market_returns(total_return_bars(bars, factors)) - market_returns(bars)
    bought = np.zeros(len(bars))
    np.add.at(bought, [fill.bar for fill in run.fills], [fill.size for fill in run.fills])
    # The track's exposure is a share of the account at the start of the bar, and is needed at its end.
    is_held = (np.cumsum(bought).round(9) != 0) & (track.returns > -1)
    weights = np.divide(track.exposure, 1 + track.returns, out=np.zeros(len(bars)), where=is_held)
    overnight = np.append(0, weights[:-1])
    delayed = track.delayed_returns
    return replace(
        track,
        returns=track.returns + overnight * yields,
        delayed_returns=None if delayed is None else delayed + np.append(0, overnight[:-1]) * yields,
        orders=[(bar, price * factors[bar], is_buy) for bar, price, is_buy in track.orders],
    )
