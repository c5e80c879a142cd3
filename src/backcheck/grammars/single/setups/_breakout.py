"""Draws the setups that buy a move through a level, or the retest that follows it."""

from dataclasses import replace

from backcheck.grammars.single._conditions import Compare, Cross, EarlierToday, Recently, grouped
from backcheck.grammars.single._indicators import CLOSE, HIGH, OPEN, VOLUME, series
from backcheck.grammars.single._patterns import candle
from backcheck.grammars.single.setups._draws import (
    DAILY,
    INTRADAY,
    MANY_SESSIONS,
    Draws,
    Recipe,
    Setup,
    earlier,
)
from backcheck.grammars.single.setups._filters import squeeze
from backcheck.grammars.single.setups._plain import bounce, plain_setup, weakness


def _channel_break(draw: Draws) -> Setup:
    entry_bars, exit_bars = draw.one(10, 15, 20, 25), draw.one(4, 5, 7, 10)
    ceiling, floor = draw.one(
        (series("highest", entry_bars), series("lowest", exit_bars)),
        (series("maximum", entry_bars, of=[CLOSE]), series("minimum", exit_bars, of=[CLOSE])),
    )
    return Compare(CLOSE, "above", earlier(ceiling)), Compare(CLOSE, "below", earlier(floor))


def _band_break(draw: Draws) -> Setup:
    upper = draw.one(draw.bollinger("upper"), draw.keltner("upper"))
    back_inside = Compare(CLOSE, "below", replace(upper, line="main"))
    return Cross(CLOSE, "above", upper), draw.condition(back_inside, weakness(draw))


def _volatility_break(draw: Draws) -> Setup:
    base = draw.one(earlier(CLOSE), OPEN, earlier(HIGH))
    level = series(
        "sum", of=[base, draw.atrs(0.25, 0.5) if base.of.name == "high" else draw.atrs(0.75, 1, 1.25)]
    )
    return Compare(CLOSE, "above", level), weakness(draw)


def _level_break(draw: Draws) -> Setup:
    level = draw.of_last_period(draw.one("high", "high", "high", "pivot", "resistance_1", "resistance_2"))
    level = draw.one(level, level, level, draw.on_higher_timeframe("highest"))
    return Cross(CLOSE, "above", level), weakness(draw)


def _structure_break(draw: Draws) -> Setup:
    strength = draw.one(2, 3, 4)
    level = series("swing_high", strength, line=draw.one("main", "main", "trendline"))
    lower_low = Compare(CLOSE, "below", series("swing_low", strength))
    return Cross(CLOSE, "above", level), draw.condition(lower_low, weakness(draw))


def _opening_range_break(draw: Draws) -> Setup:
    high, low = draw.opening_range()
    return draw.setup(
        (Compare(CLOSE, "above", high), Compare(CLOSE, "below", low)),
        (Compare(CLOSE, "above", high), Compare(CLOSE, "below", high)),
        (Cross(CLOSE, "above", high), weakness(draw)),
    )


def _opening_range_retest(draw: Draws) -> Setup:
    high, low = draw.opening_range()
    level = draw.one(high, high, series("retracement", width=draw.one(23.6, 38.2, 50), of=[low, high]))
    broke_out = EarlierToday(Compare(CLOSE, "above", high))
    return grouped("all", broke_out, bounce(level)), weakness(draw)


def _new_session_high(draw: Draws) -> Setup:
    return Compare(CLOSE, "above", earlier(series("session", line="high"))), weakness(draw)


def _break_and_retest(draw: Draws) -> Setup:
    level = draw.one(draw.indicator("swing_high", 3, 4), draw.of_last_period("high"), draw.average(20, 30))
    broke_out = Recently(Cross(CLOSE, "above", level), draw.one(3, 4, 5, 6), ago=1)
    return grouped("all", broke_out, bounce(level)), weakness(draw)


def _squeeze_release(draw: Draws) -> Setup:
    ceiling = draw.one(earlier(draw.indicator("highest", 5, 7, 10)), draw.bollinger("upper"))
    was_quiet = Recently(squeeze(draw), draw.one(1, 3, 5), ago=1)
    return grouped("all", was_quiet, Compare(CLOSE, "above", ceiling)), weakness(draw)


def _pattern_break(draw: Draws) -> Setup:
    pause = Recently(candle(draw.one("inside_bar", "inside_bar", "outside_bar")), 1, ago=1)
    return grouped("all", pause, Compare(CLOSE, "above", earlier(HIGH))), weakness(draw)


def _thrust(draw: Draws) -> Setup:
    usual_volume = replace(draw.indicator("volume_average", 10, 20), times=draw.one(1.3, 1.5))
    is_large = draw.condition(
        Compare(series("range"), "above", draw.atrs(1.2, 1.5)),
        Compare(series("body"), "above", replace(draw.indicator("sma", 10, 20, of=series("body")), times=2)),
        Compare(VOLUME, "above", usual_volume),
    )
    closes_well = draw.condition(
        Compare(CLOSE, "above", OPEN), Compare(series("close_location"), "above", draw.one(70, 75))
    )
    return grouped("all", is_large, closes_well), weakness(draw)


def _gap_up(draw: Draws) -> Setup:
    gap = draw.one(earlier(HIGH), draw.shifted(earlier(CLOSE), 1, 0.5, 0.75, 1))
    return Compare(OPEN, "above", gap), weakness(draw)


RECIPES: list[Recipe[Setup]] = [
    Recipe(lambda draw: plain_setup(draw, "breakout"), 3, is_basic=True),
    Recipe(_channel_break, 2, is_basic=True),
    Recipe(_band_break, 2, is_basic=True),
    Recipe(_volatility_break, is_basic=True),
    Recipe(_level_break, 3, (*DAILY, *MANY_SESSIONS), is_basic=True),
    Recipe(_structure_break, 2, is_basic=True),
    Recipe(_opening_range_break, 5, INTRADAY, is_basic=True),
    Recipe(_new_session_high, 0.5, INTRADAY, is_basic=True),
    Recipe(_gap_up, 1.5, DAILY, is_basic=True),
    Recipe(_opening_range_retest, 3, INTRADAY),
    Recipe(_break_and_retest, 2.5),
    Recipe(_squeeze_release, 2.5),
    Recipe(_pattern_break),
    Recipe(_thrust, 1.5),
]
