"""Defines the measures of volatility, and the bands and channels around the price."""

from collections.abc import Callable, Sequence

import numpy as np

from backcheck.grammars.single.indicators._arrays import deviation, ema, mean, rolling, true_range, wilder
from backcheck.grammars.single.indicators._averages import WILDER_EXPLANATION
from backcheck.grammars.single.indicators._definition import (
    OPTIONAL_INPUT,
    Convention,
    Data,
    Definition,
    Floats,
    Line,
    band_lines,
)

_BANDS_CALL_START = "bt.ind.BollingerBands({input}, period={0}, devfactor={width:g}"
_TO_SAMPLE_DEVIATION = " * ({0} / ({0} - 1)) ** 0.5"
_ATR_OF_BARS = """\
def atr_of(bars, period):
    ranges = [
        max(bar["high"], before["close"]) - min(bar["low"], before["close"])
        for before, bar in zip(bars, bars[1:])
    ]
    atr = sum(ranges[:period]) / period
    for true_range in ranges[period:]:
        atr += (true_range - atr) / period
    return atr"""
_BANDWIDTH = """\
class Bandwidth(bt.Indicator):
    lines = ("width",)
    params = dict(period=20, devfactor=2)

    def __init__(self):
        bands = bt.ind.BollingerBands(self.data, period=self.p.period, devfactor=self.p.devfactor)
        self.lines.width = 100 * (bands.top - bands.bot) / bands.mid"""
_KELTNER = """\
class Keltner(bt.Indicator):
    lines = ("mid", "top", "bot")
    params = dict(period=20, atr_period=10, multiple=2)

    def __init__(self):
        self.lines.mid = middle = bt.ind.EMA(self.data.close, period=self.p.period)
        distance = self.p.multiple * bt.ind.ATR(self.data, period=self.p.atr_period)
        self.lines.top = middle + distance
        self.lines.bot = middle - distance"""


def _bollinger(data: Data, period: int) -> Sequence[Floats]:
    middle, half_width = mean(data.input, period), data.width * deviation(data, period)
    return middle, middle + half_width, middle - half_width


def _keltner(data: Data, period: int, atr_period: int) -> Sequence[Floats]:
    middle, half_width = ema(data.close, period), data.width * wilder(true_range(data), atr_period)
    return middle, middle + half_width, middle - half_width


def _channel(name: str, price: str, reduce: Callable[..., Floats], *, opposite: str) -> Definition:
    return Definition(
        default_input=price,
        values=lambda data, period: rolling(data.input, period, reduce),
        source=f"bt.ind.{name.title()}({{input}}, period={{0}})",
        on_timeframe=Convention(f'{reduce.__name__}(bar["{price}"] for bar in bars[-{{0}}:])'),
        names=[f"the {{0}}-{{bar}} {name} {price}", f"the {name} {price} of {{0}} {{bar}}s"],
        symbols=[f"{name.title()}({price}, {{0}})", f"{name}({price}, {{0}})"],
        previous=f"the {name} {price} of the previous {{0}} {{bar}}s (not counting the current one)",
        opposite=opposite,
    )


def _extreme(name: str, indicator: str, reduce: Callable[..., Floats], *, opposite: str) -> Definition:
    return Definition(
        input_counts=(1,),
        values=lambda data, period: rolling(data.input, period, reduce),
        source=f"bt.ind.{indicator}({{input}}, period={{0}})",
        names=[f"the {{0}}-{{bar}} {name} of {{input}}"],
        symbols=[f"{indicator}({{input}}, {{0}})"],
        previous=f"the {name} of {{input}} over the previous {{0}} {{bar}}s (not counting the current one)",
        opposite=opposite,
    )


DEFINITIONS = {
    "atr": Definition(
        first_bar=lambda period: period + 1,
        values=lambda data, period: wilder(true_range(data), period, data.uses_other_convention),
        source="bt.ind.ATR(self.data, period={0})",
        other_convention=Convention("bt.ind.ATR(self.data, period={0}, movav=bt.ind.SMA)", "smoothing"),
        on_timeframe=Convention("atr_of(bars, {0})", helper_code=_ATR_OF_BARS),
        names=["the {0}-{bar} ATR", "the {0}-period ATR", "the {0}-period average true range"],
        symbols=["ATR({0})", "atr({0})"],
        explanation=[
            f"ATR averages the true range, which first exists on the second {{bar}}, with "
            f"{WILDER_EXPLANATION}.",
            "The ATR is Wilder's. It begins as the simple mean of the first n true ranges (the very first "
            "{bar} has none), and each later one gets the weight 1 / n.",
        ],
        is_directional=False,
    ),
    "stddev": Definition(
        input_counts=OPTIONAL_INPUT,
        values=deviation,
        source="bt.ind.StdDev({input}, period={0})",
        other_convention=Convention("bt.ind.StdDev({input}, period={0})" + _TO_SAMPLE_DEVIATION),
        names=["the {0}-{bar} standard deviation", "the {0}-period standard deviation"],
        symbols=["StdDev({0})", "stdev({0})"],
        explanation=["A standard deviation is the population one, and of the closes unless stated."],
        is_directional=False,
    ),
    "bollinger": Definition(
        input_counts=OPTIONAL_INPUT,
        values=_bollinger,
        source=_BANDS_CALL_START + ")",
        other_convention=Convention(_BANDS_CALL_START + _TO_SAMPLE_DEVIATION + ")", "sample_deviation"),
        lines=band_lines(),
        names=[
            "the {line} Bollinger Band({0}, {width:g})",
            "the {line} Bollinger band ({0} {bar}s, {width:g} standard deviations)",
        ],
        symbols=["BB({0}, {width:g}).{line}", "{line} BB({0}, {width:g})"],
        explanation=[
            "Bollinger Bands(n, k) are the n-{bar} SMA (the middle band), plus and minus k population "
            "standard deviations of the same values, which are the closes unless stated."
        ],
    ),
    "bandwidth": Definition(
        values=lambda data, period: 200 * data.width * deviation(data, period) / mean(data.close, period),
        source="Bandwidth(self.data.close, period={0}, devfactor={width:g})",
        helper_code=_BANDWIDTH,
        # The width only scales it, which changes nothing when it is compared with its own past.
        lines={"main": Line(ignores=("width",))},
        names=[
            "the Bollinger bandwidth ({0}, {width:g})",
            "the width of the Bollinger Bands({0}, {width:g})",
        ],
        symbols=["BBW({0}, {width:g})", "bb_width({0}, {width:g})"],
        explanation=[
            "Bollinger width is 100 x (upper band - lower band) / middle band, with population deviations.",
            "Measure the bands' width as a percentage of the middle band, from the lower band to the upper; "
            "the standard deviation is the population one.",
            "The bandwidth (BBW) is the gap between the outer Bollinger bands (population deviation), in "
            "percent of their SMA.",
        ],
        is_percent=True,
        is_directional=False,
    ),
    "keltner": Definition(
        period_count=2,
        first_bar=lambda period, atr_period: max(period, atr_period + 1),
        values=_keltner,
        source="Keltner(self.data, period={0}, atr_period={1}, multiple={width:g})",
        helper_code=_KELTNER,
        lines=band_lines(),
        names=[
            "the {line} Keltner band ({0}, {1}, {width:g})",
            "the {line} line of the Keltner Channel({0}, {1}, {width:g})",
        ],
        symbols=["Keltner({0}, {1}, {width:g}).{line}", "{line} KC({0}, {1}, {width:g})"],
        explanation=[
            "The Keltner Channel is the EMA({0}) of the close, plus and minus {width:g} x ATR({1}).",
            "Keltner's middle line is the {0}-{bar} EMA of the close, and its bands lie {width:g} times the "
            "{1}-{bar} ATR to either side.",
            "Centre the Keltner bands (KC) on EMA(close, {0}), at a distance of {width:g} x Wilder's "
            "ATR({1}).",
        ],
    ),
    "highest": _channel("highest", "high", np.max, opposite="lowest"),
    "lowest": _channel("lowest", "low", np.min, opposite="highest"),
    "maximum": _extreme("maximum", "Highest", np.max, opposite="minimum"),
    "minimum": _extreme("minimum", "Lowest", np.min, opposite="maximum"),
    "channel_width": Definition(
        values=lambda data, period: rolling(data.high, period, np.max) - rolling(data.low, period, np.min),
        source="(bt.ind.Highest(self.data.high, period={0}) - bt.ind.Lowest(self.data.low, period={0}))",
        names=["the height of the {0}-{bar} range", "the width of the {0}-{bar} Donchian channel"],
        symbols=["DonchianWidth({0})"],
        explanation=[
            "The {0}-{bar} range, or Donchian width, is the highest high minus the lowest low of {0} {bar}s.",
            "Measure the range (the Donchian channel's width) from the lowest low to the highest high.",
        ],
        is_directional=False,
    ),
}
