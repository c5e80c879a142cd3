"""Defines the moving averages."""

import math

import numpy as np

from backcheck.grammars.single.indicators._arrays import ema, mean, rolling, weighted_mean, wilder
from backcheck.grammars.single.indicators._definition import (
    OPTIONAL_INPUT,
    Convention,
    Data,
    Definition,
    Floats,
)

RUNNING_EMA = """\
class RunningEMA(bt.Indicator):
    lines = ("ema",)
    params = dict(period=30)

    def nextstart(self):
        self.lines.ema[0] = self.data[0]

    def next(self):
        weight = 2 / (self.p.period + 1)
        self.lines.ema[0] = self.lines.ema[-1] + weight * (self.data[0] - self.lines.ema[-1])"""
SMOOTHED = """\
def smoothed(values, period, weight):
    level = sum(values[:period]) / period
    for value in values[period:]:
        level += weight * (value - level)
    return level"""
_KALMAN = """\
class Kalman(bt.Indicator):
    lines = ("estimate",)
    params = dict(noise=10)

    def __init__(self):
        self.addminperiod(2)

    def prenext(self):
        self.lines.estimate[0], self.variance = self.data[0], 1

    def next(self):
        gain = (self.variance + 1) / (self.variance + 1 + self.p.noise)
        self.lines.estimate[0] = self.lines.estimate[-1] + gain * (self.data[0] - self.lines.estimate[-1])
        self.variance = (1 - gain) * (self.variance + 1)"""

EMA_EXPLANATION = (
    "An n-{bar} EMA gives the newest value the weight 2 / (n + 1), and starts from the plain mean of its "
    "first n values."
)
WILDER_EXPLANATION = "Wilder's smoothing (weight 1 / n, starting from the plain mean of the first n)"


def _dema(data: Data, period: int) -> Floats:
    once = ema(data.input, period)
    return 2 * once - ema(once, period)


def _tema(data: Data, period: int) -> Floats:
    once = ema(data.input, period)
    twice = ema(once, period)
    return 3 * once - 3 * twice + ema(twice, period)


def _hull(data: Data, period: int) -> Floats:
    lead = 2 * weighted_mean(data.input, period // 2) - weighted_mean(data.input, period)
    return weighted_mean(lead, math.isqrt(period))


def _kalman(data: Data) -> Floats:
    estimates, variance = [float(data.close[0])], 1.0
    for close in data.close[1:].tolist():
        predicted_variance = variance + 1
        variance = 1 / (1 / predicted_variance + 1 / data.width)
        estimates.append(variance * (estimates[-1] / predicted_variance + close / data.width))
    return np.array(estimates)


DEFINITIONS = {
    "sma": Definition(
        input_counts=OPTIONAL_INPUT,
        values=lambda data, period: mean(data.input, period),
        source="bt.ind.SMA({input}, period={0})",
        on_timeframe=Convention('sum(bar["close"] for bar in bars[-{0}:]) / {0}'),
        names=["the {0}-{bar} SMA", "the {0}-{bar} simple moving average", "the {0}-period SMA"],
        symbols=["SMA({0})", "sma({0})"],
        mistaken_for="ema",
    ),
    "ema": Definition(
        input_counts=OPTIONAL_INPUT,
        values=lambda data, period: ema(data.input, period, data.uses_other_convention),
        source="bt.ind.EMA({input}, period={0})",
        other_convention=Convention("RunningEMA({input}, period={0})", "indicator_seed", RUNNING_EMA),
        on_timeframe=Convention(
            'smoothed([bar["close"] for bar in bars], {0}, 2 / ({0} + 1))', helper_code=SMOOTHED
        ),
        names=["the {0}-{bar} EMA", "the {0}-{bar} exponential moving average", "the {0}-period EMA"],
        symbols=["EMA({0})", "ema({0})"],
        explanation=[
            EMA_EXPLANATION,
            "Seed an EMA of length n with the simple average of the first n values; after that, alpha is "
            "2 / (n + 1).",
        ],
        mistaken_for="sma",
    ),
    "wma": Definition(
        input_counts=OPTIONAL_INPUT,
        values=lambda data, period: weighted_mean(data.input, period),
        source="bt.ind.WMA({input}, period={0})",
        names=["the {0}-{bar} WMA", "the {0}-{bar} weighted moving average", "the {0}-period WMA"],
        symbols=["WMA({0})", "wma({0})"],
        explanation=["An n-{bar} WMA weights its values 1, 2, ..., n, the newest most."],
        mistaken_for="ema",
    ),
    "smma": Definition(
        values=lambda data, period: wilder(data.input, period),
        source="bt.ind.SMMA({input}, period={0})",
        names=["the {0}-{bar} smoothed moving average", "the {0}-period SMMA"],
        symbols=["SMMA({0})"],
        explanation=[f"The smoothed moving average (SMMA) is {WILDER_EXPLANATION} of the closes."],
        mistaken_for="ema",
    ),
    "dema": Definition(
        first_bar=lambda period: 2 * period - 1,
        values=_dema,
        source="bt.ind.DEMA({input}, period={0})",
        names=["the {0}-{bar} DEMA", "the {0}-period double exponential moving average"],
        symbols=["DEMA({0})"],
        explanation=[f"DEMA is twice the EMA of the close, less the EMA of that EMA. {EMA_EXPLANATION}"],
        mistaken_for="ema",
    ),
    "tema": Definition(
        first_bar=lambda period: 3 * period - 2,
        values=_tema,
        source="bt.ind.TEMA({input}, period={0})",
        names=["the {0}-{bar} TEMA", "the {0}-period triple exponential moving average"],
        symbols=["TEMA({0})"],
        explanation=[
            "TEMA is 3 x E1 - 3 x E2 + E3, where E1 is the EMA of the close, E2 the EMA of E1, and E3 the "
            f"EMA of E2. {EMA_EXPLANATION}"
        ],
        mistaken_for="dema",
    ),
    "hull": Definition(
        first_bar=lambda period: period + math.isqrt(period) - 1,
        values=_hull,
        source="bt.ind.HMA({input}, period={0})",
        names=["the {0}-{bar} Hull moving average", "the {0}-period HMA"],
        symbols=["HMA({0})", "Hull({0})"],
        explanation=[
            "The Hull average of length n is the WMA, over the square root of n, of 2 x WMA(n / 2) - WMA(n). "
            "Lengths are rounded down, and a WMA weights its values 1, 2, 3 and so on, the newest most."
        ],
        mistaken_for="wma",
    ),
    "vwma": Definition(
        values=lambda data, period: mean(data.close * data.volume, period) / mean(data.volume, period),
        source="(bt.ind.SumN(self.data.close * self.data.volume, period={0})"
        " / bt.ind.SumN(self.data.volume, period={0}))",
        names=["the {0}-{bar} volume-weighted moving average", "the {0}-period VWMA"],
        symbols=["VWMA({0})"],
        explanation=[
            "VWMA({0}) is the sum of close x volume over {0} {bar}s, divided by their total volume.",
            "The volume-weighted average weights each of the last {0} closes by that {bar}'s volume.",
            "For the VWMA, take SMA(close x volume, {0}) / SMA(volume, {0}).",
        ],
        mistaken_for="sma",
    ),
    "median": Definition(
        values=lambda data, period: rolling(data.input, period, np.median),
        source="bt.ind.ApplyN({input}, period={0}, func=median)",
        helper_code="""\
def median(values):
    ordered = sorted(values)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2""",
        input_counts=(1,),
        names=["the {0}-{bar} median of {input}", "the median of {input} over {0} {bar}s"],
        symbols=["median({input}, {0})"],
        mistaken_for="sma",
    ),
    "kalman": Definition(
        period_count=0,
        first_bar=lambda: 2,  # On the first bar it equals the close, which would be a tie.
        values=_kalman,
        source="Kalman(self.data.close, noise={width:g})",
        helper_code=_KALMAN,
        names=["the Kalman estimate (R = {width:g})", "the Kalman-filtered price (R = {width:g})"],
        symbols=["Kalman(R={width:g})"],
        explanation=[
            "The Kalman filter starts with x = the first close and P = 1. On each later {bar}: P += 1, "
            "K = P / (P + R), x += K * (close - x), P *= 1 - K. Its value is x.",
            "Use a one-dimensional random-walk Kalman filter on the close, with process variance 1 and "
            "measurement variance R. After the first {bar}, its estimate is that close and its variance is "
            "1.",
        ],
    ),
}
