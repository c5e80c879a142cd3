"""Defines the measures of momentum, which are positive when prices rise and negative when they fall."""

from collections.abc import Sequence

import numpy as np

from backcheck.grammars.single.indicators._arrays import ema, lagged, mean
from backcheck.grammars.single.indicators._averages import EMA_EXPLANATION, RUNNING_EMA
from backcheck.grammars.single.indicators._definition import (
    OPTIONAL_INPUT,
    Convention,
    Data,
    Definition,
    Floats,
    Line,
)

_MACD_ARGUMENTS = "self.data.close, period_me1={0}, period_me2={1}, period_signal={2}"
_MACD_EXPLANATION = (
    "MACD(a, b, c) is the a-{bar} EMA of the close less the b-{bar} EMA; its signal line is the c-{bar} EMA "
    "of that."
)


def _macd(data: Data, fast: int, slow: int, signal: int) -> Sequence[Floats]:
    starts_at_once = data.uses_other_convention
    macd_line = ema(data.close, fast, starts_at_once) - ema(data.close, slow, starts_at_once)
    return macd_line, ema(macd_line, signal, starts_at_once)


def _macd_first_bar(fast: int, slow: int, signal: int) -> int:
    return max(fast, slow) + signal - 1


def _trix(data: Data, period: int) -> Floats:
    smooth = ema(ema(ema(data.close, period), period), period)
    return 100 * (smooth / lagged(smooth, 1) - 1)


def _true_strength(data: Data, first: int, second: int) -> Floats:
    change = data.close - lagged(data.close, 1)
    return 100 * ema(ema(change, first), second) / ema(ema(np.abs(change), first), second)


def _awesome(data: Data, fast: int, slow: int) -> Floats:
    midpoint = (data.high + data.low) / 2
    return mean(midpoint, fast) - mean(midpoint, slow)


DEFINITIONS = {
    "macd": Definition(
        period_count=3,
        first_bar=_macd_first_bar,
        values=_macd,
        source=f"bt.ind.MACD({_MACD_ARGUMENTS})",
        other_convention=Convention(
            f"bt.ind.MACD({_MACD_ARGUMENTS}, movav=RunningEMA)", "indicator_seed", RUNNING_EMA
        ),
        lines={"main": Line(".macd", "line", ignores=(2,)), "signal": Line(".signal", "signal line")},
        names=["the MACD({0}, {1}, {2}) {line}", "the {0}/{1}/{2} MACD {line}"],
        symbols=["MACD({0},{1},{2}) {line}"],
        explanation=[f"{_MACD_EXPLANATION} {EMA_EXPLANATION}"],
    ),
    "macd_histogram": Definition(
        period_count=3,
        first_bar=_macd_first_bar,
        values=lambda data, *periods: np.subtract(*_macd(data, *periods)),
        source=f"bt.ind.MACDHisto({_MACD_ARGUMENTS})",
        lines={"main": Line(".histo")},
        names=["the MACD({0}, {1}, {2}) histogram", "the histogram of the {0}/{1}/{2} MACD"],
        symbols=["MACD({0},{1},{2}) histogram", "MACD_hist({0},{1},{2})"],
        explanation=[f"{_MACD_EXPLANATION} The histogram is the MACD less its signal. {EMA_EXPLANATION}"],
    ),
    "roc": Definition(
        first_bar=lambda period: period + 1,
        values=lambda data, period: 100 * (data.close / lagged(data.close, period) - 1),
        source="bt.ind.RateOfChange100(self.data.close, period={0})",
        on_timeframe=Convention('100 * (bars[-1]["close"] / bars[-1 - {0}]["close"] - 1)'),
        names=["the {0}-{bar} rate of change (in percent)", "the {0}-{bar} percentage return"],
        symbols=["ROC%({0})", "ROC100({0})"],
        explanation=[
            "The n-{bar} rate of change (ROC), or return, is in percent: 100 x (close / the close n {bar}s "
            "earlier - 1)."
        ],
        is_percent=True,
    ),
    "momentum": Definition(
        input_counts=OPTIONAL_INPUT,
        first_bar=lambda period: period + 1,
        values=lambda data, period: data.input - lagged(data.input, period),
        source="bt.ind.Momentum({input}, period={0})",
        names=["the {0}-{bar} momentum", "the {0}-period Momentum"],
        symbols=["Momentum({0})", "MOM({0})"],
        explanation=["The n-{bar} momentum is the current value less the value n {bar}s earlier."],
    ),
    "trix": Definition(
        first_bar=lambda period: 3 * period - 1,
        values=_trix,
        source="bt.ind.Trix(self.data.close, period={0})",
        names=["the {0}-{bar} TRIX", "the {0}-period TRIX"],
        symbols=["TRIX({0})"],
        explanation=[
            f"TRIX is the percentage change, over one {{bar}}, of the EMA of the EMA of the EMA of the "
            f"close. {EMA_EXPLANATION}"
        ],
    ),
    "true_strength": Definition(
        period_count=2,
        first_bar=lambda first, second: first + second,
        values=_true_strength,
        source="bt.ind.TSI(self.data.close, period1={0}, period2={1})",
        names=["the True Strength Index ({0}, {1})", "the {0}/{1} TSI"],
        symbols=["TSI({0}, {1})"],
        explanation=[
            "TSI(a, b) smooths the close's change with an EMA(a) and then an EMA(b), and gives it as a "
            f"percentage of the absolute change, smoothed likewise. {EMA_EXPLANATION}"
        ],
    ),
    "awesome": Definition(
        period_count=2,
        first_bar=max,
        values=_awesome,
        source="bt.ind.AwesomeOscillator(self.data, fast={0}, slow={1})",
        names=["the Awesome Oscillator ({0}, {1})"],
        symbols=["AwesomeOscillator({0}, {1})"],
        explanation=["The Awesome Oscillator (a, b) is the SMA(a) less the SMA(b) of (high + low) / 2."],
    ),
}
