"""Score a strategy on total returns. It trades on unadjusted prices, and dividends are added afterwards."""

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
    dividend_yields = market_returns(total_return_bars(bars, factors)) - market_returns(bars)
    shares_bought = np.zeros(len(bars))
    np.add.at(shares_bought, [fill.bar for fill in run.fills], [fill.size for fill in run.fills])
    # `track.exposure` is relative to the account's value at the start of the bar. Dividing by the bar's
    # growth gives the weight at its close, which is what is held overnight.
    is_held = (np.cumsum(shares_bought).round(9) != 0) & (track.returns > -1)
    weights = np.divide(track.exposure, 1 + track.returns, out=np.zeros(len(bars)), where=is_held)
    overnight_weights = np.append(0, weights[:-1])
    delayed = track.delayed_returns
    return replace(
        track,
        returns=track.returns + overnight_weights * dividend_yields,
        delayed_returns=None
        if delayed is None
        else delayed + np.append(0, overnight_weights[:-1]) * dividend_yields,
        orders=[(bar, price * factors[bar], is_buy) for bar, price, is_buy in track.orders],
    )
