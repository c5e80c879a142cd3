"""Add dividends to the returns of a strategy that trades on prices not adjusted for dividends.

`factors` is Adj Close divided by Close on each bar, or None if the two never differ.
"""

from dataclasses import replace

import numpy as np

from backcheck.audit._track import TrackRecord, market_returns
from backcheck.engine import Backtest
from backcheck.market import Asset, Bars, Floats


def total_return_bars(bars: Bars, factors: Floats | None) -> Bars:
    """Return the bars with dividends reinvested."""
    return bars if factors is None else bars.with_values(Asset(bars, dividend_factors=factors).values)


def add_dividends(track: TrackRecord, run: Backtest, bars: Bars, factors: Floats | None) -> TrackRecord:
    """Credit a backtest with the dividends on shares held overnight, or charge them if short."""
    if factors is None:
        return track
    dividend_yields = market_returns(total_return_bars(bars, factors)) - market_returns(bars)
    shares_bought = np.zeros(len(bars))
    np.add.at(shares_bought, [fill.bar for fill in run.fills], [fill.size for fill in run.fills])
    # `track.exposure` is the position as a fraction of the account's value at the start of the bar. Dividing
    # by 1 + the bar's return gives the fraction at the close, which is the weight held overnight.
    is_held = (np.cumsum(shares_bought).round(9) != 0) & (track.returns > -1)
    weights = np.divide(track.exposure, 1 + track.returns, out=np.zeros(len(bars)), where=is_held)
    overnight_weights = np.append(0, weights[:-1])
    delayed_returns = track.delayed_returns
    return replace(
        track,
        returns=track.returns + overnight_weights * dividend_yields,
        delayed_returns=None
        if delayed_returns is None
        else delayed_returns + np.append(0, overnight_weights[:-1]) * dividend_yields,
        orders=[(bar, price * factors[bar], is_buy) for bar, price, is_buy in track.orders],
    )
