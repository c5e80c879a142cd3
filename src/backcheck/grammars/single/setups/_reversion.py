"""Draws the setups that buy weakness, and expect the price to come back."""

from dataclasses import replace

from backcheck.grammars.single._conditions import (
    Compare,
    Cross,
    DateIn,
    EveryNthBar,
    FirstBarOf,
    Recently,
    TimeOfDay,
    grouped,
)
from backcheck.grammars.single._indicators import CLOSE, HIGH, LOW, OPEN, series
from backcheck.grammars.single._mirroring import mirrored
from backcheck.grammars.single._patterns import candle, divergence, double_bottom
from backcheck.grammars.single.setups._draws import (
    DAILY,
    INTRADAY,
    MANY_SESSIONS,
    Draws,
    Recipe,
    Setup,
    earlier,
)
from backcheck.grammars.single.setups._plain import bounce, plain_setup, recovery


def _oversold(draw: Draws) -> Setup:
    oscillator, low_level, high_level = draw.one(
        (draw.indicator("rsi", 7, 9, 14), draw.one(30, 35), draw.one(50, 60, 70)),
        (draw.indicator("cci", 10, 14, 20), -100, draw.one(50, 100)),
        (draw.indicator("money_flow", 7, 10, 14), draw.one(20, 25, 30), draw.one(60, 70)),
        (series("stochastic_rsi", 14, draw.one(10, 14), 3), 20, draw.one(70, 80)),
        (series("close_location"), draw.one(10, 15, 20), draw.one(70, 80)),
    )
    entry = draw.condition(Compare(oscillator, "below", low_level), Cross(oscillator, "above", low_level))
    return entry, Compare(oscillator, "above", high_level)


def _stochastic_turn(draw: Draws) -> Setup:
    percent_k = draw.stochastic()
    turn, is_low = Cross(percent_k, "above", replace(percent_k, line="signal")), draw.one(25, 30, 35)
    oversold = Compare(percent_k, "below", is_low)
    entry = grouped("all", turn, draw.condition(oversold, Recently(oversold, 1, ago=1)))
    return entry, Compare(percent_k, "above", draw.one(60, 70, 80))


def _band_dip(draw: Draws) -> Setup:
    lower = draw.one(draw.bollinger("lower"), draw.keltner("lower"))
    entry = draw.condition(Compare(CLOSE, "below", lower), Cross(CLOSE, "above", lower))
    return entry, Compare(CLOSE, "above", replace(lower, line="main"))


def _stretch(draw: Draws) -> Setup:
    average, z_score = draw.average(10, 15, 20), draw.indicator("z_score", 15, 20, 30)
    envelope = series("difference", of=[average, draw.atrs(1.25, 1.5, 2)])
    off_the_high = draw.shifted(draw.indicator("highest", 10, 20), -1, 4, 5, 6)
    return draw.one(
        (Compare(z_score, "below", draw.one(-1.5, -2)), Compare(z_score, "above", draw.one(0, 0.5))),
        (Compare(CLOSE, "below", envelope), Compare(CLOSE, "above", average)),
        (Compare(CLOSE, "below", off_the_high), recovery(draw)),
    )


def _bands_on_an_oscillator(draw: Draws) -> Setup:
    oscillator = draw.one(draw.indicator("rsi", 9, 14), draw.indicator("roc", 5, 10))
    middle = series("bollinger", draw.one(14, 20), width=draw.one(1.5, 2), of=[oscillator])
    return Compare(oscillator, "below", replace(middle, line="lower")), Compare(oscillator, "above", middle)


def _vwap_fade(draw: Draws) -> Setup:
    vwap, band = series("vwap"), series("vwap_bands", width=draw.one(1.5, 2), line="lower")
    stretched = draw.one(
        band, draw.shifted(vwap, -1, 2, 3), series("difference", of=[vwap, draw.atrs(1.5, 2)])
    )
    return Compare(CLOSE, "below", stretched), Compare(CLOSE, "above", vwap)


def _session_fade(draw: Draws) -> Setup:
    opening = series("session")
    return Compare(CLOSE, "below", draw.shifted(opening, -1, 2, 3, 4)), recovery(draw)


def _gap_fade(draw: Draws) -> Setup:
    if draw.timeframe == "1d":
        return Compare(OPEN, "below", draw.shifted(earlier(CLOSE), -1, 0.5, 0.75, 1)), recovery(draw)
    last_close = draw.of_last_period("close")
    gap = Compare(OPEN, "below", replace(last_close, times=draw.one(0.998, 0.999)))
    return grouped("all", FirstBarOf("1d"), gap), recovery(draw)


def _sweep(draw: Draws) -> Setup:
    """Buy when the low runs through a support level, and the close comes back above it."""
    level = draw.one(
        earlier(draw.indicator("lowest", 5, 10, 15, 20)),
        draw.indicator("swing_low", 2, 3, 4),
        draw.of_last_period("low"),
        draw.of_last_period(draw.one("support_1", "support_1", "support_2", "pivot")),
    )
    return bounce(level), recovery(draw)


def _near_support(draw: Draws) -> Setup:
    distance = series("distance", of=[CLOSE, draw.indicator("swing_low", 3, 4, 5)])
    is_near = Compare(distance, "below", draw.atrs(0.5, 0.75))
    return grouped("all", is_near, Compare(CLOSE, "above", OPEN)), recovery(draw)


def _dip_then_turn(draw: Draws) -> Setup:
    dip = draw.condition(
        Compare(draw.indicator("rsi", 7, 9, 14), "below", draw.one(30, 35, 40)),
        Compare(LOW, "below", draw.bollinger("lower")),
        candle("doji"),
    )
    turn = draw.condition(
        Compare(CLOSE, "above", earlier(HIGH)), Cross(CLOSE, "above", draw.average(5, 8, 9))
    )
    return grouped("all", Recently(dip, draw.one(2, 3, 5), ago=1), turn), recovery(draw)


def _reversal_candle(draw: Draws) -> Setup:
    names = ("engulfing", "engulfing", "engulfing", "pin", "pin", "harami", "star", "tweezer")
    pattern = candle(f"bullish_{draw.one(*names)}")
    return pattern, draw.condition(recovery(draw), recovery(draw), mirrored(pattern))


def _rejection_wick(draw: Draws) -> Setup:
    size = draw.one(replace(series("body"), times=draw.one(1.5, 2, 3)), draw.atrs(0.5, 0.6))
    entry = grouped("all", Compare(series("lower_wick"), "above", size), Compare(LOW, "below", earlier(LOW)))
    return entry, recovery(draw)


def _swing_pattern(draw: Draws) -> Setup:
    oscillator = draw.one(draw.indicator("rsi", 7, 9, 14), draw.macd("macd_histogram"))
    strength = draw.one(2, 3)
    return draw.one(divergence(oscillator, strength), double_bottom(strength)), recovery(draw)


def _season(draw: Draws) -> Setup:
    day, weekday, exit_weekday = draw.one(23, 24, 25, 26), draw.one(0, 1), draw.one(3, 4)
    return draw.setup(
        (DateIn("day", day, 31), DateIn("day", draw.one(3, 4, 5), 15)),
        (DateIn("weekday", weekday, weekday), DateIn("weekday", exit_weekday, exit_weekday)),
        (FirstBarOf(draw.one("1mo", "1wk")), recovery(draw)),
        (EveryNthBar(draw.one(7, 10, 15, 21)), recovery(draw)),
    )


def _time_of_day(draw: Draws) -> Setup:
    # A bar starts at 10:30, 11:30 and so on in every intraday timeframe.
    start = draw.one(630, 690, 750)
    return TimeOfDay(start, start), recovery(draw)


RECIPES: list[Recipe[Setup]] = [
    Recipe(lambda draw: plain_setup(draw, "reversion"), 4, is_basic=True),
    Recipe(_oversold, 3, is_basic=True),
    Recipe(_band_dip, 2, is_basic=True),
    Recipe(_stretch, 2.5, is_basic=True),
    Recipe(_bands_on_an_oscillator, 0.5, is_basic=True),
    Recipe(_vwap_fade, 3, INTRADAY, is_basic=True),
    Recipe(_session_fade, 1, INTRADAY, is_basic=True),
    Recipe(_gap_fade, 1.5, ("1d", "1h", "30m", "15m"), is_basic=True),
    Recipe(_reversal_candle, 3, is_basic=True),
    Recipe(_season, 2, DAILY, is_basic=True),
    Recipe(_time_of_day, 0.3, MANY_SESSIONS, is_basic=True),
    Recipe(_stochastic_turn),
    Recipe(_sweep, 3),
    Recipe(_near_support),
    Recipe(_dip_then_turn, 2),
    Recipe(_rejection_wick),
    Recipe(_swing_pattern, 2),
]
