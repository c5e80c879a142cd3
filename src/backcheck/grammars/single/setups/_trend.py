"""Draws the setups that follow a trend, or that buy a pullback within one."""

from dataclasses import replace

from backcheck.grammars.single._conditions import Compare, Cross, Recently, Vote, grouped
from backcheck.grammars.single._indicators import CLOSE, HIGH, LOW, OPEN, Value, series
from backcheck.grammars.single._patterns import candle
from backcheck.grammars.single.setups._draws import INTRADAY, Draws, Recipe, Setup, earlier
from backcheck.grammars.single.setups._plain import bounce, plain_setup, two_averages, weakness


def _crossing(draw: Draws, left: Value, right: Value | float) -> Setup:
    """Enter when `left` crosses above `right`. Exit on the opposite cross, or on a sign of weakness."""
    opposite = Cross(left, "below", right)
    return Cross(left, "above", right), draw.condition(opposite, opposite, weakness(draw))


def _average_cross(draw: Draws) -> Setup:
    return _crossing(draw, *two_averages(draw))


def _macd_cross(draw: Draws) -> Setup:
    macd = draw.macd()
    return _crossing(draw, macd, replace(macd, line="signal"))


def _histogram_turn(draw: Draws) -> Setup:
    histogram = draw.macd("macd_histogram")
    rises, falls = (
        Compare(histogram, "above", earlier(histogram), 2),
        Compare(histogram, "below", earlier(histogram)),
    )
    return draw.one((rises, falls), _crossing(draw, histogram, 0))


def _trailing_line_flip(draw: Draws) -> Setup:
    supertrend = series("supertrend", draw.one(7, 10, 10, 14), width=draw.one(1.5, 2, 2.5, 3))
    sar = series("parabolic_sar", width=draw.one(0.02, 0.02, 0.01, 0.03))
    chandelier = series("difference", of=[draw.indicator("highest", 10, 14, 22), draw.atrs(2, 2.5, 3)])
    # The Supertrend starts bearish, so its flips and its side give the same trades unless another exit acts.
    by_side = Compare(CLOSE, "above", supertrend), Compare(CLOSE, "below", supertrend)
    return draw.one(by_side, *(_crossing(draw, CLOSE, line) for line in (supertrend, sar, chandelier)))


def _smooth_line_cross(draw: Draws) -> Setup:
    lines = [
        draw.indicator(draw.one("hull", "dema", "tema", "smma", "vwma"), 14, 20, 21),
        draw.indicator("regression", 20, 25, 30),
        draw.indicator("median", 10, 14, 20, of=series("midpoint")),
        draw.indicator("ema", 14, 20, of=series("typical_price")),
        series("kalman", width=draw.one(20, 50, 100)),
    ]
    return _crossing(draw, CLOSE, draw.one(*lines))


def _slope_turn(draw: Draws) -> Setup:
    average = draw.indicator(draw.one("hull", "hull", "ema", "wma"), 9, 14, 16, 20)
    slope = replace(draw.indicator("regression", 10, 14, 20), line="slope")
    return draw.one(_crossing(draw, average, earlier(average)), _crossing(draw, slope, 0))


def _momentum_cross(draw: Draws) -> Setup:
    oscillator = draw.one(
        draw.indicator("trix", 5, 7, 9),
        series("true_strength", *draw.one((25, 13), (13, 7), (15, 5))),
        series("awesome", *draw.one((5, 34), (5, 21))),
        draw.indicator("cci", 10, 14, 20),
    )
    return _crossing(draw, oscillator, 0)


def _signal_line_cross(draw: Draws) -> Setup:
    oscillator = draw.one(
        draw.indicator("rsi", 9, 14), draw.indicator("trix", 5, 7, 9), series("on_balance_volume")
    )
    return _crossing(draw, oscillator, draw.indicator(draw.one("sma", "ema"), 9, 14, 20, of=oscillator))


def _directional_cross(draw: Draws) -> Setup:
    plus = draw.indicator("directional", 7, 10, 14)
    return _crossing(draw, plus, replace(plus, line="minus"))


def _ichimoku(draw: Draws) -> Setup:
    lines = series("ichimoku", *draw.one((9, 26, 52), (7, 22, 44)))
    cloud_top = series("higher", of=[replace(lines, line="span_a"), replace(lines, line="span_b")])
    base = replace(lines, line="base")
    above_cloud = grouped("all", Cross(CLOSE, "above", base), Compare(CLOSE, "above", cloud_top))
    entry = draw.condition(Cross(CLOSE, "above", cloud_top), above_cloud)
    return entry, Compare(CLOSE, "below", draw.one(base, lines))


def _heikin_ashi(draw: Draws) -> Setup:
    close, opening = series("heikin_ashi"), series("heikin_ashi", line="open")
    return Compare(close, "above", opening, draw.one(2, 3)), Compare(close, "below", opening)


def _vwap_reclaim(draw: Draws) -> Setup:
    vwap = series("vwap")
    return _crossing(draw, draw.one(CLOSE, CLOSE, draw.indicator("ema", 5, 9)), vwap)


def _higher_timeframe_average(draw: Draws) -> Setup:
    return _crossing(draw, CLOSE, draw.on_higher_timeframe(draw.one("sma", "ema")))


def _stacked_averages(draw: Draws) -> Setup:
    name, periods = draw.one("ema", "sma"), draw.one((5, 8, 13), (8, 13, 21), (5, 10, 20), (9, 21, 34))
    fast, middle, slow = (series(name, period) for period in periods)
    entry = grouped("all", Compare(fast, "above", middle), Compare(middle, "above", slow))
    return entry, Compare(fast, "below", middle)


def _pullback(draw: Draws) -> Setup:
    support = draw.average(10, 15, 20, 21)
    if draw.timeframe in INTRADAY:
        support = draw.one(support, series("vwap"))
    touch, rising = Compare(LOW, "below", support), Compare(CLOSE, "above", support)
    resumption = draw.condition(
        grouped("all", touch, Compare(CLOSE, "above", OPEN)),
        touch,
        grouped("all", Recently(touch, draw.one(2, 3, 4), ago=1), Compare(CLOSE, "above", earlier(HIGH))),
    )
    return grouped("all", resumption, rising), weakness(draw)


def _fibonacci_pullback(draw: Draws) -> Setup:
    bars = draw.one(10, 15, 20, 30)
    move = [series("lowest", bars), series("highest", bars)]
    level = series("retracement", width=draw.one(38.2, 50, 61.8), of=move)
    return draw.condition(bounce(level), Cross(CLOSE, "above", level)), weakness(draw)


def _return_to_zone(draw: Draws) -> Setup:
    """Buy when the price bounces off the floor of the last fair value gap, or clears the last down candle."""
    gap_floor = series("value_when_above", of=[LOW, earlier(HIGH, 2), earlier(HIGH, 2)])
    order_block = series("value_when_below", of=[CLOSE, OPEN, HIGH])
    entry = draw.condition(bounce(gap_floor), bounce(gap_floor), Cross(CLOSE, "above", order_block))
    return entry, weakness(draw)


def _strong_candle(draw: Draws) -> Setup:
    name = draw.one(
        "bullish_soldiers", "bullish_marubozu", "bullish_fair_value_gap", "bullish_fair_value_gap"
    )
    return candle(name), weakness(draw)


def _majority(draw: Draws) -> Setup:
    macd = draw.macd()
    votes = draw.some(
        3,
        Compare(CLOSE, "above", draw.average(20, 30)),
        Compare(macd, "above", replace(macd, line="signal")),
        Compare(draw.indicator("rsi", 9, 14), "above", draw.one(55, 60)),
        Compare(draw.indicator("roc", 5, 10), "above", draw.percent(1, 2)),
        Compare(draw.stochastic(), "above", draw.one(60, 70)),
    )
    return Vote(2, tuple(votes)), weakness(draw)


RECIPES: list[Recipe[Setup]] = [
    Recipe(lambda draw: plain_setup(draw, "trend"), 4, is_basic=True),
    Recipe(_average_cross, 2, is_basic=True),
    Recipe(_macd_cross, is_basic=True),
    Recipe(_histogram_turn, is_basic=True),
    Recipe(_trailing_line_flip, 3, is_basic=True),
    Recipe(_smooth_line_cross, 1.5, is_basic=True),
    Recipe(_slope_turn, is_basic=True),
    Recipe(_momentum_cross, 1.5, is_basic=True),
    Recipe(_signal_line_cross, is_basic=True),
    Recipe(_directional_cross, is_basic=True),
    Recipe(_ichimoku, is_basic=True),
    Recipe(_heikin_ashi, 0.5, is_basic=True),
    Recipe(_vwap_reclaim, 4, INTRADAY, is_basic=True),
    Recipe(_higher_timeframe_average, is_basic=True),
    Recipe(_strong_candle, 1.5, is_basic=True),
    Recipe(_stacked_averages),
    Recipe(_pullback, 3),
    Recipe(_fibonacci_pullback, 1.5),
    Recipe(_return_to_zone, 1.5),
    Recipe(_majority),
]
