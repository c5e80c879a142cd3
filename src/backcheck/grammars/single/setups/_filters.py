"""Draws the conditions that must hold together with an entry signal: on trend, volatility, volume or time."""

from dataclasses import replace

from backcheck.grammars.single._conditions import (
    Compare,
    Condition,
    DateIn,
    NotOnWeekdays,
    Recently,
    TimeOfDay,
    grouped,
)
from backcheck.grammars.single._indicators import CLOSE, OPEN, VOLUME, series
from backcheck.grammars.single.setups._draws import DAILY, INTRADAY, MANY_SESSIONS, Draws, Recipe, earlier


def calendar(draw: Draws) -> Condition:
    """Draw a limit on the days of entries or, on intraday bars, on their times."""
    if draw.timeframe != "1d":
        # Times are in minutes after midnight, so 630 is 10:30. A bar starts then in every intraday timeframe.
        return TimeOfDay(draw.one(630, 690), draw.one(750, 810, 870))
    return draw.condition(
        NotOnWeekdays(draw.one((0,), (4,), (2,), (0, 4), (3, 4))),
        DateIn("weekday", *draw.one((0, 2), (1, 3), (2, 4))),
        DateIn("month", *draw.one((11, 4), (10, 5), (1, 8))),
        DateIn("day", *draw.one((1, 20), (20, 10), (10, 31))),
    )


def squeeze(draw: Draws) -> Condition:
    """Draw a condition that holds when the price has been unusually quiet."""
    width = series("bandwidth", draw.one(10, 14, 20), width=2)
    period = draw.one(14, 20)
    bollinger, keltner = series("bollinger", period, width=2), series("keltner", period, 10, width=1.5)
    return draw.condition(
        Compare(
            width, "below", replace(draw.indicator("sma", 20, 30, of=width), times=draw.one(1, 0.9, 0.8))
        ),
        Compare(width, "below", draw.percent(6, 8)),
        Compare(series("percent_rank", 30, of=[width]), "below", draw.one(25, 35)),
        Compare(draw.indicator("channel_width", 8, 10, 12), "below", draw.atrs(3, 3.5)),
        Compare(replace(bollinger, line="upper"), "below", replace(keltner, line="upper")),
    )


def _trend(draw: Draws) -> Condition:
    slow = draw.average(30, 35, 40, 50, 50)
    return draw.condition(
        Compare(CLOSE, "above", slow),
        Compare(CLOSE, "above", slow),
        Compare(slow, "above", earlier(slow, draw.one(1, 3, 5))),
        Compare(draw.indicator(slow.of.name, 10, 20), "above", slow),
        Compare(CLOSE, "above", earlier(CLOSE, draw.one(10, 15, 20))),
        Recently(Compare(CLOSE, "above", OPEN), 5, at_least=draw.one(2, 3)),
    )


def _momentum(draw: Draws) -> Condition:
    rsi = draw.indicator("rsi", 9, 14, 14)
    return draw.condition(
        Compare(rsi, "below", draw.one(60, 65)),
        Compare(rsi, "above", draw.one(45, 50, 55)),
        grouped("all", Compare(rsi, "above", 40), Compare(rsi, "below", 60)),
        Compare(draw.indicator("momentum", 3, 5, of=rsi), "above", 0),
        Compare(draw.macd("macd_histogram"), "above", 0),
        Compare(draw.indicator("roc", 20, 25, 30), "above", 0),
        Compare(CLOSE, "above", OPEN),
    )


def _trend_strength(draw: Draws) -> Condition:
    return Compare(draw.indicator("adx", 10, 14, 14), draw.one("above", "above", "below"), draw.one(20, 25))


def _volume(draw: Draws) -> Condition:
    average = draw.indicator("volume_average", 10, 15, 20, 20)
    turnover = series("product", of=[VOLUME, CLOSE])
    usual = replace(average, ago=draw.one(0, 0, 1), times=draw.one(1, 1.1, 1.2))
    return draw.condition(
        Compare(VOLUME, "above", usual),
        Compare(VOLUME, "above", usual),
        Compare(series("ratio", of=[VOLUME, average]), draw.one("above", "below"), draw.one(1.1, 1.2)),
        Compare(draw.indicator("volume_average", 3, 5), "above", average),
        Compare(turnover, "above", draw.indicator("sma", 10, 20, of=turnover)),
    )


def _volatility(draw: Draws) -> Condition:
    atr, deviation = draw.indicator("atr", 7, 10, 14, 14), draw.indicator("stddev", 10, 15, 20)
    realised = draw.indicator("stddev", 10, 20, of=series("roc", 1))
    left, right = draw.one(
        (atr, draw.indicator(draw.one("sma", "ema"), 14, 20, 30, of=atr)),
        (atr, draw.indicator("sma", 20, 30, of=atr)),
        (atr, earlier(atr, draw.one(3, 5, 10))),
        (deviation, earlier(deviation, draw.one(3, 5, 10))),
        (realised, draw.indicator("sma", 20, 30, of=realised)),
    )
    relative_atr = series("percent_of", of=[atr, CLOSE])
    return draw.condition(
        Compare(left, draw.one("above", "below"), right),
        Compare(left, draw.one("above", "below"), right),
        Compare(relative_atr, draw.one("above", "below"), draw.percent(1.5, 1.8, 2)),
    )


def _not_stretched(draw: Draws) -> Condition:
    distance = series("distance", of=[CLOSE, draw.average(10, 20)])
    return Compare(distance, "below", draw.atrs(1, 1.5))


def _higher_timeframe(draw: Draws) -> Condition:
    return draw.condition(
        Compare(CLOSE, "above", draw.on_higher_timeframe(draw.one("sma", "ema"))),
        Compare(CLOSE, "above", draw.on_higher_timeframe(draw.one("sma", "ema"))),
        Compare(draw.on_higher_timeframe("rsi"), "above", draw.one(45, 50)),
        Compare(draw.on_higher_timeframe("roc"), "above", 0),
    )


def _last_period(draw: Draws) -> Condition:
    close = draw.of_last_period("close")
    return draw.condition(
        Compare(CLOSE, "above", close),
        Compare(close, "above", series("open", timeframe=close.of.timeframe)),
        Compare(CLOSE, "above", draw.of_last_period("pivot")),
    )


def _session(draw: Draws) -> Condition:
    return Compare(CLOSE, "above", draw.one(series("vwap"), series("vwap"), series("session")))


def _range_left_today(draw: Draws) -> Condition:
    covered = series("distance", of=[series("session", line="high"), series("session", line="low")])
    return Compare(covered, "below", replace(series("atr", draw.one(3, 5), timeframe="1d"), times=0.7))


def _share_price(draw: Draws) -> Condition:
    return Compare(CLOSE, draw.one("above", "below"), draw.one(100, 120, 150))


FILTERS: list[Recipe[Condition]] = [
    Recipe(_trend, 4, is_basic=True),
    Recipe(_momentum, 2, is_basic=True),
    Recipe(_volume, 3, is_basic=True),
    Recipe(_volatility, 3),
    Recipe(_trend_strength, 1.5),
    Recipe(squeeze),
    Recipe(_not_stretched, 0.5),
    Recipe(_higher_timeframe, 2.5),
    Recipe(_last_period, 1, (*DAILY, *MANY_SESSIONS)),
    Recipe(_session, 2.5, INTRADAY),
    Recipe(_range_left_today, 0.7, ("1h", "30m")),
    Recipe(_share_price, 0.5, DAILY),
]
