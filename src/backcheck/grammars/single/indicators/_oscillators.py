"""Defines the oscillators that move between fixed bounds or about fixed levels."""

from collections.abc import Sequence

import numpy as np

from backcheck.grammars.single.indicators._arrays import (
    lagged,
    mean,
    percentage,
    rolling,
    typical_price,
    wilder,
)
from backcheck.grammars.single.indicators._averages import WILDER_EXPLANATION
from backcheck.grammars.single.indicators._definition import Convention, Data, Definition, Floats, Line

_CCI_SCALE = 0.015  # Lambert chose it so that most values fall between -100 and 100.
_RSI_OF_BARS = """\
def rsi_of(bars, period):
    changes = [bar["close"] - before["close"] for before, bar in zip(bars, bars[1:])]
    gain = sum(max(change, 0) for change in changes[:period]) / period
    loss = sum(max(-change, 0) for change in changes[:period]) / period
    for change in changes[period:]:
        gain += (max(change, 0) - gain) / period
        loss += (max(-change, 0) - loss) / period
    return 100 * gain / (gain + loss)"""
_STOCHASTIC_RSI = """\
class StochasticRSI(bt.Indicator):
    lines = ("k",)
    params = dict(rsi_period=14, period=14, smoothing=3)

    def __init__(self):
        rsi = bt.ind.RSI(self.data, period=self.p.rsi_period, safediv=True)
        top, bottom = bt.ind.Highest(rsi, period=self.p.period), bt.ind.Lowest(rsi, period=self.p.period)
        raw = 100 * bt.DivByZero(rsi - bottom, top - bottom, 0.5)
        self.lines.k = bt.ind.SMA(raw, period=self.p.smoothing)"""


def _rsi(data: Data, period: int) -> Floats:
    change = data.close - lagged(data.close, 1)
    gain, loss = (
        wilder(np.maximum(move, 0), period, data.uses_other_convention) for move in (change, -change)
    )
    return percentage(gain, gain + loss)


def _place_in_range(values: Floats, highs: Floats, lows: Floats, period: int) -> Floats:
    top, bottom = rolling(highs, period, np.max), rolling(lows, period, np.min)
    return percentage(values - bottom, top - bottom)


def _stochastic(data: Data, period: int, k_period: int, d_period: int) -> Sequence[Floats]:
    percent_k = mean(_place_in_range(data.close, data.high, data.low, period), k_period)
    return percent_k, mean(percent_k, d_period)


def _stochastic_rsi(data: Data, rsi_period: int, period: int, smoothing: int) -> Floats:
    rsi = _rsi(data, rsi_period)
    return mean(_place_in_range(rsi, rsi, rsi, period), smoothing)


def _cci(data: Data, period: int) -> Floats:
    excess = typical_price(data) - mean(typical_price(data), period)
    return excess / (_CCI_SCALE * mean(np.abs(excess), period))


DEFINITIONS = {
    "rsi": Definition(
        first_bar=lambda period: period + 1,
        values=_rsi,
        source="bt.ind.RSI(self.data.close, period={0}, safediv=True)",
        other_convention=Convention("bt.ind.RSI_SMA(self.data.close, period={0}, safediv=True)", "smoothing"),
        on_timeframe=Convention("rsi_of(bars, {0})", helper_code=_RSI_OF_BARS),
        names=["the {0}-{bar} RSI", "the {0}-period RSI", "the {0}-period relative strength index"],
        symbols=["RSI({0})", "rsi({0})"],
        explanation=[
            f"RSI averages the close-to-close gains and losses with {WILDER_EXPLANATION}.",
            "The RSI is Wilder's: the average gain and loss begin as simple means of the first n changes, "
            "and each later change gets the weight 1 / n.",
        ],
        is_oscillator=True,
        centre=50,
    ),
    "stochastic": Definition(
        period_count=3,
        first_bar=lambda *periods: sum(periods) - 2,
        values=_stochastic,
        source="bt.ind.Stochastic(self.data, period={0}, period_dfast={1}, period_dslow={2})",
        lines={"main": Line(".percK", "%K", ignores=(2,)), "signal": Line(".percD", "%D")},
        names=[
            "the slow Stochastic({0}, {1}, {2}) {line}",
            "the {line} of the slow stochastic ({0}, {1}, {2})",
        ],
        symbols=["Stochastic({0}, {1}, {2}) {line}", "SlowStoch({0},{1},{2}).{line}"],
        explanation=[
            "Stochastic(a, b, c) is the slow one: take 100 x (close - lowest low) / (highest high - lowest "
            "low) over a {bar}s; %K is its b-{bar} SMA, and %D is the c-{bar} SMA of %K."
        ],
        is_oscillator=True,
        centre=50,
    ),
    "stochastic_rsi": Definition(
        period_count=3,
        first_bar=lambda *periods: sum(periods) - 1,
        values=_stochastic_rsi,
        source="StochasticRSI(self.data.close, rsi_period={0}, period={1}, smoothing={2})",
        helper_code=_STOCHASTIC_RSI,
        names=["the Stochastic RSI ({0}, {1}, {2})", "the %K of the stochastic RSI ({0}, {1}, {2})"],
        symbols=["StochRSI({0}, {1}, {2})"],
        explanation=[
            "For the Stochastic RSI, take Wilder's RSI({0}), scale it from 0 to 100 between its own lowest "
            "and highest of the last {1} {bar}s, and smooth that with an SMA({2}).",
            "StochRSI = SMA(100 x (RSI - min) / (max - min), {2}), where RSI is the usual {0}-period one, "
            "and min and max are its extremes over {1} {bar}s.",
        ],
        is_oscillator=True,
        centre=50,
    ),
    "williams": Definition(
        values=lambda data, period: _place_in_range(data.close, data.high, data.low, period) - 100,
        source="bt.ind.WilliamsR(self.data, period={0})",
        names=["the {0}-{bar} Williams %R", "the {0}-period Williams percent range"],
        symbols=["Williams %R({0})", "WilliamsR({0})"],
        explanation=[
            "Williams %R is -100 x (highest high - close) / (highest high - lowest low) over its period."
        ],
        is_oscillator=True,
        centre=-50,
    ),
    "cci": Definition(
        first_bar=lambda period: 2 * period - 1,
        values=_cci,
        source="bt.ind.CCI(self.data, period={0})",
        # Backtrader's mean deviation is not the textbook one, so the names say whose CCI is meant.
        names=["the {0}-{bar} CCI from Backtrader", "the built-in {0}-period commodity channel index"],
        symbols=["bt.ind.CCI({0})"],
        explanation=[
            "Backtrader's CCI(n) is d / (0.015 x the n-{bar} SMA of abs(d)), where d is each {bar}'s "
            "(high + low + close) / 3 less the n-{bar} SMA of that."
        ],
    ),
}
