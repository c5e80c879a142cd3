"""Defines the indicators that tell a trend's direction or strength."""

from collections.abc import Sequence

import numpy as np

from backcheck.grammars.single.indicators._arrays import lagged, rolling, true_range, wilder
from backcheck.grammars.single.indicators._averages import WILDER_EXPLANATION
from backcheck.grammars.single.indicators._definition import Convention, Data, Definition, Floats, Line

_MAX_ACCELERATION = 0.2  # Wilder's limit for the Parabolic SAR, which is also Backtrader's default.
_DI_EXPLANATION = (
    "+DM is the rise of the high and -DM the fall of the low; only the larger counts, and only if it is "
    f"positive. +DI and -DI are 100 x their averages over the ATR, all with {WILDER_EXPLANATION}."
)
_SUPERTREND = """\
class Supertrend(bt.Indicator):
    lines = ("supertrend",)
    params = dict(period=10, multiple=3)

    def __init__(self):
        self.atr = bt.ind.ATR(self.data, period=self.p.period)

    def bands(self):
        midpoint = (self.data.high[0] + self.data.low[0]) / 2
        return midpoint - self.p.multiple * self.atr[0], midpoint + self.p.multiple * self.atr[0]

    def nextstart(self):
        self.lower, self.upper = self.bands()
        self.is_up, self.lines.supertrend[0] = False, self.upper

    def next(self):
        lower, upper = self.bands()
        if lower > self.lower or self.data.close[-1] < self.lower:
            self.lower = lower
        if upper < self.upper or self.data.close[-1] > self.upper:
            self.upper = upper
        self.is_up = self.data.close[0] >= self.lower if self.is_up else self.data.close[0] > self.upper
        self.lines.supertrend[0] = self.lower if self.is_up else self.upper"""


def _directional(data: Data, period: int) -> Sequence[Floats]:
    rise, fall = data.high - lagged(data.high, 1), lagged(data.low, 1) - data.low
    is_simple = data.uses_other_convention
    atr = wilder(true_range(data), period, is_simple)
    return [
        100 * wilder(np.maximum(move, 0) * (move > opposite_move), period, is_simple) / atr
        for move, opposite_move in ((rise, fall), (fall, rise))
    ]


def _adx(data: Data, period: int) -> Floats:
    plus, minus = _directional(data, period)
    return 100 * wilder(np.abs(plus - minus) / (plus + minus), period, data.uses_other_convention)


def _supertrend(data: Data, period: int) -> Floats:
    midpoint, distance = (data.high + data.low) / 2, data.width * wilder(true_range(data), period)
    lowers, uppers, closes = (
        (midpoint - distance).tolist(),
        (midpoint + distance).tolist(),
        data.close.tolist(),
    )
    line, is_up = list(uppers), False
    for bar in range(period + 1, len(closes)):
        if closes[bar - 1] >= lowers[bar - 1]:
            lowers[bar] = max(lowers[bar], lowers[bar - 1])
        if closes[bar - 1] <= uppers[bar - 1]:
            uppers[bar] = min(uppers[bar], uppers[bar - 1])
        is_up = closes[bar] > uppers[bar] or (is_up and closes[bar] >= lowers[bar])
        line[bar] = lowers[bar] if is_up else uppers[bar]
    return np.array(line)


def _parabolic_sar(data: Data) -> Floats:
    # A falling trend is a rising one in negated prices, so these are keyed by the trend's direction.
    leading = {1: data.high.tolist(), -1: (-data.low).tolist()}
    trailing = {1: data.low.tolist(), -1: (-data.high).tolist()}
    line = np.full(len(data.close), np.nan)
    if len(line) < 2:
        return line
    # Backtrader starts against the first move, with a stop that the second bar is sure to hit.
    trend = -1 if data.close[1] >= data.close[0] else 1
    stop, extreme, acceleration = np.inf, leading[trend][0], data.width
    for bar in range(1, len(line)):
        if stop >= trailing[trend][bar]:
            trend = -trend
            stop, extreme, acceleration = -extreme, leading[trend][bar], data.width
        line[bar] = trend * stop
        if leading[trend][bar] > extreme:
            extreme, acceleration = leading[trend][bar], min(acceleration + data.width, _MAX_ACCELERATION)
        stop = min(stop + acceleration * (extreme - stop), trailing[trend][bar], trailing[trend][bar - 1])
    return line


def _ichimoku(data: Data, *periods: int) -> Sequence[Floats]:
    conversion, base, slow = (
        (rolling(data.high, period, np.max) + rolling(data.low, period, np.min)) / 2 for period in periods
    )
    return conversion, base, lagged((conversion + base) / 2, periods[1]), lagged(slow, periods[1])


DEFINITIONS = {
    "adx": Definition(
        first_bar=lambda period: 2 * period,
        values=_adx,
        source="bt.ind.ADX(self.data, period={0})",
        other_convention=Convention("bt.ind.ADX(self.data, period={0}, movav=bt.ind.SMA)", "smoothing"),
        names=["the {0}-{bar} ADX", "the {0}-period average directional index"],
        symbols=["ADX({0})", "adx({0})"],
        explanation=[f"{_DI_EXPLANATION} ADX smooths 100 x their distance over their sum in the same way."],
        is_oscillator=True,
        is_directional=False,
    ),
    "directional": Definition(
        first_bar=lambda period: period + 1,
        values=_directional,
        source="bt.ind.DI(self.data, period={0})",
        other_convention=Convention("bt.ind.DI(self.data, period={0}, movav=bt.ind.SMA)", "smoothing"),
        lines={"main": Line(".plusDI", "+DI", opposite="minus"), "minus": Line(".minusDI", "-DI", "main")},
        names=["the {0}-{bar} {line}", "the {line} line of the {0}-period DMI"],
        symbols=["{line}({0})"],
        explanation=[_DI_EXPLANATION],
        is_oscillator=True,
        is_directional=False,
    ),
    "supertrend": Definition(
        first_bar=lambda period: period + 1,
        values=_supertrend,
        source="Supertrend(self.data, period={0}, multiple={width:g})",
        helper_code=_SUPERTREND,
        names=["the Supertrend({0}, {width:g}) line", "the Supertrend (ATR {0}, multiplier {width:g})"],
        symbols=["Supertrend({0}, {width:g})", "supertrend({0}, {width:g})"],
        explanation=[
            "Supertrend's bands are (high + low) / 2 plus and minus {width:g} x ATR({0}). The lower band may "
            "only rise and the upper only fall, unless the previous close was beyond that band's previous "
            "value. The line starts on the upper band, on the ATR's first {bar}; it moves to the lower band "
            "on a close above the updated upper one, and back on a close below the updated lower one.",
            "Supertrend: up = hl2 + {width:g} x ATR({0}) and down = hl2 - {width:g} x ATR({0}). Keep the "
            "previous up if it is smaller and the previous close was not above it; keep the previous down if "
            "it is larger and the previous close was not below it. Then a close above up makes the trend "
            "bullish (line = down), and a close below down makes it bearish (line = up). It begins bearish, "
            "as soon as the ATR exists.",
        ],
    ),
    "parabolic_sar": Definition(
        period_count=0,
        first_bar=lambda: 2,
        values=_parabolic_sar,
        source="bt.ind.PSAR(self.data, af={width:g})",
        names=["the Parabolic SAR (step {width:g}, maximum 0.2)", "the parabolic SAR ({width:g}, 0.2)"],
        symbols=["PSAR({width:g}, 0.2)", "SAR(af={width:g}, max=0.2)"],
        explanation=["The Parabolic SAR is Wilder's, as Backtrader's `bt.ind.PSAR` computes and starts it."],
    ),
    "ichimoku": Definition(
        period_count=3,
        first_bar=lambda *periods: max(periods) + periods[1],
        values=_ichimoku,
        source="bt.ind.Ichimoku(self.data, tenkan={0}, kijun={1}, senkou={2}, senkou_lead={1}, chikou={1})",
        lines={
            "main": Line(".tenkan_sen", "Tenkan-sen", ignores=(1, 2)),
            "base": Line(".kijun_sen", "Kijun-sen", ignores=(0, 2)),
            "span_a": Line(".senkou_span_a", "Senkou Span A", ignores=(2,)),
            "span_b": Line(".senkou_span_b", "Senkou Span B", ignores=(0,)),
        },
        names=["the {line} of the Ichimoku({0}, {1}, {2}, displacement {1})"],
        symbols=["Ichimoku({0}, {1}, {2}, shift {1}) {line}"],
        explanation=[
            "In Ichimoku(a, b, c), Tenkan-sen and Kijun-sen lie halfway between the highest high and the "
            "lowest low of a and of b {bar}s. Span A is their mean, and Span B that halfway point over c "
            "{bar}s; both spans are read as they were computed b {bar}s earlier."
        ],
    ),
}
