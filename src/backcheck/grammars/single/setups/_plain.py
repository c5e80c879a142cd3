"""Draws single signals on Backtrader's own indicators, which any entry and exit can be paired from.

Level 1 uses only `plain_setup`. Drawing the entry and the exit apart gives it hundreds of structures.
"""

from dataclasses import replace

from backcheck.grammars.single._conditions import Compare, Condition, Cross, grouped
from backcheck.grammars.single._indicators import CLOSE, HIGH, LOW, OPEN, Value
from backcheck.grammars.single.setups._draws import Draws, Setup, Style, earlier


def plain_setup(draw: Draws, style: Style) -> Setup:
    if style == "reversion":
        return _dip(draw), recovery(draw)
    return _rise(draw) if style == "trend" else _breakout(draw), weakness(draw)


def two_averages(draw: Draws) -> tuple[Value, Value]:
    """Return a fast and a slow average of one kind."""
    fast = draw.average(5, 6, 7, 8, 9, 10)
    return fast, draw.indicator(fast.of.name, 15, 18, 20, 21, 25, 30)


def bounce(level: Value) -> Condition:
    """Return the condition that the low dips under a level, and the close is back above it."""
    return grouped("all", Compare(LOW, "below", level), Compare(CLOSE, "above", level))


def _rise(draw: Draws) -> Condition:
    fast, slow = two_averages(draw)
    average, macd, stochastic = draw.average(10, 12, 15, 20, 25), draw.macd(), draw.stochastic()
    return draw.condition(
        Cross(fast, "above", slow),
        Cross(fast, "above", slow),
        Compare(fast, "above", slow),
        Cross(CLOSE, "above", average),
        Compare(CLOSE, "above", average),
        Compare(LOW, "above", average),
        Compare(CLOSE, "above", average, draw.one(2, 3, 4)),
        Compare(average, "above", earlier(average, draw.one(2, 3, 5))),
        Cross(macd, "above", replace(macd, line="signal")),
        Cross(macd, "above", 0),
        Cross(stochastic, "above", replace(stochastic, line="signal")),
        Cross(stochastic, "above", draw.one(50, 55, 60)),
        Cross(draw.indicator("rsi", 7, 9, 10, 14), "above", draw.one(50, 55)),
        Cross(draw.indicator("roc", 5, 8, 10, 12, 15), "above", draw.percent(1, 2, 3)),
        Cross(draw.indicator("momentum", 8, 10, 12, 14), "above", 0),
        Cross(draw.indicator("williams", 10, 14, 20), "above", draw.one(-50, -40)),
    )


def _dip(draw: Draws) -> Condition:
    rsi, level = draw.indicator("rsi", 5, 6, 7, 9, 10, 14), draw.one(30, 35, 40)
    lower, stochastic = draw.bollinger("lower"), draw.stochastic()
    williams, average = draw.indicator("williams", 7, 10, 14, 20), draw.average(8, 10, 15, 20)
    lowest = earlier(draw.indicator("lowest", 5, 7, 10, 15))
    return draw.condition(
        Compare(rsi, "below", level),
        Cross(rsi, "above", level),
        Cross(rsi, "below", level),
        Compare(CLOSE, "below", lower),
        Cross(CLOSE, "above", lower),
        Compare(LOW, "below", lower),
        Compare(stochastic, "below", draw.one(15, 20, 25)),
        Cross(stochastic, "above", draw.one(20, 25, 30)),
        Compare(williams, "below", draw.one(-90, -85, -80)),
        Cross(williams, "above", draw.one(-80, -75)),
        Compare(CLOSE, "below", earlier(CLOSE), draw.one(2, 3, 4)),
        Compare(CLOSE, "below", OPEN, draw.one(2, 3, 4)),
        Compare(CLOSE, "below", draw.shifted(average, -1, 1.5, 2, 3)),
        Compare(draw.indicator("roc", 3, 4, 5), "below", -draw.percent(2, 3, 4)),
        Compare(CLOSE, "below", lowest),
        Compare(HIGH, "below", average),
    )


def _breakout(draw: Draws) -> Condition:
    highest, upper = earlier(draw.indicator("highest", 5, 7, 8, 10, 12, 15, 20)), draw.bollinger("upper")
    return draw.condition(
        Compare(CLOSE, "above", highest),
        Compare(CLOSE, "above", highest),
        Compare(HIGH, "above", highest),
        Cross(CLOSE, "above", upper),
        Compare(CLOSE, "above", upper),
        Compare(HIGH, "above", upper),
        Compare(CLOSE, "above", draw.shifted(earlier(CLOSE, draw.one(1, 2, 3)), 1, 1.5, 2, 2.5)),
        Compare(CLOSE, "above", draw.shifted(OPEN, 1, 1, 1.5, 2)),
        Compare(CLOSE, "above", draw.shifted(draw.average(10, 15, 20), 1, 2, 3)),
        Compare(CLOSE, "above", earlier(HIGH)),
        Compare(HIGH, "above", earlier(HIGH), draw.one(2, 3)),
        Compare(CLOSE, "above", earlier(CLOSE), draw.one(3, 4)),
        Compare(draw.indicator("rsi", 7, 9, 14), "above", draw.one(60, 65, 70)),
        Compare(draw.indicator("roc", 3, 5, 10), "above", draw.percent(3, 4, 5)),
        Compare(draw.indicator("williams", 10, 14, 20), "above", draw.one(-20, -15, -10)),
    )


def weakness(draw: Draws) -> Condition:
    """Draw an exit for a position that was opened on strength."""
    fast, slow = two_averages(draw)
    average, macd, stochastic = draw.average(8, 10, 12, 15, 20), draw.macd(), draw.stochastic()
    lowest, rsi = earlier(draw.indicator("lowest", 3, 4, 5, 7, 10)), draw.indicator("rsi", 7, 9, 14)
    return draw.condition(
        Compare(CLOSE, "below", average),
        Cross(CLOSE, "below", average),
        Compare(HIGH, "below", average),
        Compare(CLOSE, "below", average, draw.one(2, 3)),
        Compare(average, "below", earlier(average, draw.one(1, 2, 3))),
        Cross(fast, "below", slow),
        Compare(fast, "below", slow),
        Compare(CLOSE, "below", lowest),
        Compare(LOW, "below", lowest),
        Compare(CLOSE, "below", earlier(LOW)),
        Compare(CLOSE, "below", earlier(CLOSE), draw.one(2, 3)),
        Compare(CLOSE, "below", OPEN, draw.one(2, 3)),
        Compare(CLOSE, "below", draw.bollinger("lower")),
        Compare(rsi, "below", draw.one(40, 45, 50)),
        Cross(rsi, "below", draw.one(45, 50, 55)),
        Cross(macd, "below", replace(macd, line="signal")),
        Compare(stochastic, "below", draw.one(30, 40, 50)),
        Cross(stochastic, "below", replace(stochastic, line="signal")),
        Compare(draw.indicator("roc", 3, 5, 8, 10), "below", -draw.percent(1, 2)),
        Compare(draw.indicator("momentum", 5, 8, 10), "below", 0),
        Compare(draw.indicator("williams", 10, 14), "below", draw.one(-80, -70, -60)),
    )


def recovery(draw: Draws) -> Condition:
    """Draw an exit for a position that was opened on a dip."""
    average, stochastic = draw.average(5, 7, 8, 10, 12), draw.stochastic()
    highest, rsi = earlier(draw.indicator("highest", 3, 4, 5, 7)), draw.indicator("rsi", 5, 7, 9, 14)
    return draw.condition(
        Compare(CLOSE, "above", average),
        Cross(CLOSE, "above", average),
        Compare(LOW, "above", average),
        Compare(CLOSE, "above", draw.shifted(average, 1, 1, 1.5)),
        Compare(CLOSE, "above", earlier(HIGH)),
        Compare(CLOSE, "above", highest),
        Compare(HIGH, "above", highest),
        Compare(CLOSE, "above", earlier(CLOSE), draw.one(2, 3)),
        Compare(CLOSE, "above", OPEN, draw.one(2, 3)),
        Compare(CLOSE, "above", draw.bollinger()),
        Compare(HIGH, "above", draw.bollinger("upper")),
        Compare(rsi, "above", draw.one(50, 55, 60, 65)),
        Cross(rsi, "above", draw.one(50, 55, 60)),
        Compare(stochastic, "above", draw.one(60, 70, 75, 80)),
        Cross(stochastic, "below", replace(stochastic, line="signal")),
        Compare(draw.indicator("williams", 7, 10, 14), "above", draw.one(-50, -30, -20)),
        Compare(draw.indicator("roc", 3, 5), "above", draw.percent(1, 2)),
        Compare(draw.indicator("momentum", 5, 8, 10), "above", 0),
    )
