"""Defines the indicators that start afresh with each session, and the floor traders' pivots.

A session is one calendar date. The previous day's prices are plain prices on the daily timeframe.
"""

from collections.abc import Sequence

import numpy as np

from backcheck.grammars.single.indicators._arrays import latest, typical_price
from backcheck.grammars.single.indicators._definition import (
    Convention,
    Data,
    Definition,
    Floats,
    Line,
    band_lines,
)
from backcheck.grammars.single.indicators._periods import MINUTES_IN_A_DAY, SESSION_OPEN, period_starts

_VWAP = """\
class SessionVWAP(bt.Indicator):
    lines = ("mid", "top", "bot")
    params = dict(deviations=0, resets=True)

    def __init__(self):
        self.day = None

    def next(self):
        price = (self.data.high[0] + self.data.low[0] + self.data.close[0]) / 3
        if self.day is None or (self.p.resets and self.day != self.data.datetime.date(0)):
            self.day, self.volume, self.vwap, self.squares = self.data.datetime.date(0), 0, price, 0
        self.volume += self.data.volume[0]
        excess = price - self.vwap
        self.vwap += excess * self.data.volume[0] / self.volume
        self.squares += excess * (price - self.vwap) * self.data.volume[0]
        distance = self.p.deviations * (self.squares / self.volume) ** 0.5
        self.lines.mid[0] = self.vwap
        self.lines.top[0], self.lines.bot[0] = self.vwap + distance, self.vwap - distance"""
_SESSION = """\
class Session(bt.Indicator):
    lines = ("opening", "top", "bottom", "bars")

    def __init__(self):
        self.day = None

    def next(self):
        if self.day != self.data.datetime.date(0):
            self.day, self.first_open, self.bar_count = self.data.datetime.date(0), self.data.open[0], 0
            self.day_high, self.day_low = self.data.high[0], self.data.low[0]
        self.day_high = max(self.day_high, self.data.high[0])
        self.day_low = min(self.day_low, self.data.low[0])
        self.bar_count += 1
        self.lines.opening[0], self.lines.bars[0] = self.first_open, self.bar_count
        self.lines.top[0], self.lines.bottom[0] = self.day_high, self.day_low"""
_OPENING_RANGE = f"""\
class OpeningRange(bt.Indicator):
    lines = ("top", "bottom")
    params = dict(minutes=30)

    def __init__(self):
        self.day = None

    def next(self):
        stamp = self.data.datetime.datetime(0)
        if self.day != stamp.date():
            self.day, self.highs, self.lows = stamp.date(), [], []
        if 60 * stamp.hour + stamp.minute < {SESSION_OPEN} + self.p.minutes:
            self.highs.append(self.data.high[0])
            self.lows.append(self.data.low[0])
        self.lines.top[0] = max(self.highs, default=float("nan"))
        self.lines.bottom[0] = min(self.lows, default=float("nan"))"""
_VWAP_EXPLANATIONS = (
    "VWAP is the sum of (high + low + close) / 3 x volume over the session so far, divided by the session's "
    "volume so far. It restarts each day.",
    "The VWAP resets on every new date, and weights each {bar}'s typical price (hlc3) by its volume, the "
    "current {bar} included.",
    "Anchor the VWAP to each day's first {bar}: cumulative hlc3 x volume over cumulative volume.",
)


def _accumulate(operation: np.ufunc, values: Floats, data: Data) -> Floats:
    """Accumulate the values within each session or, by the other convention, with no reset."""
    starts = np.flatnonzero(period_starts(data.minutes, "1d"))
    sessions = [values] if data.uses_other_convention else np.split(values, starts[1:])
    return np.concatenate([operation.accumulate(session) for session in sessions])


def _vwap_bands(data: Data) -> Sequence[Floats]:
    # Prices are taken from the session's first, since their squares would otherwise cancel to noise.
    first_bars = 0 if data.uses_other_convention else latest(period_starts(data.minutes, "1d"))
    origin = typical_price(data)[first_bars]
    volume, total, squares = (
        _accumulate(np.add, (typical_price(data) - origin) ** power * data.volume, data) for power in range(3)
    )
    vwap = origin + total / volume
    distance = data.width * np.sqrt(np.maximum(squares / volume - (total / volume) ** 2, 0))
    return vwap, vwap + distance, vwap - distance


def _session(data: Data) -> Sequence[Floats]:
    first_bars = latest(period_starts(data.minutes, "1d"))
    return (
        data.open[first_bars],
        _accumulate(np.maximum, data.high, data),
        _accumulate(np.minimum, data.low, data),
        np.arange(len(first_bars)) - first_bars + 1.0,
    )


def _opening_range(data: Data, minutes: int) -> Sequence[Floats]:
    is_inside = data.minutes % MINUTES_IN_A_DAY < SESSION_OPEN + minutes
    return (
        _accumulate(np.fmax, np.where(is_inside, data.high, np.nan), data),
        _accumulate(np.fmin, np.where(is_inside, data.low, np.nan), data),
    )


def _pivot(symbol: str, name: str, formula: str, weights: tuple[int, int, int], opposite: str) -> Definition:
    """Define a pivot level. `weights` are those of the high, the low and the close in it, in thirds."""
    code = " + ".join(
        f'{weight} * bars[-1]["{price}"]'
        for weight, price in zip(weights, ("high", "low", "close"), strict=True)
    )
    return Definition(
        period_count=0,
        first_bar=lambda: 1,
        values=lambda data: np.dot(weights, [data.high, data.low, data.close]) / 3,
        source="",  # A pivot exists only on a higher timeframe.
        on_timeframe=Convention(f"({code.replace('+ -', '- ')}) / 3"),
        names=[f"the {name}", f"the floor pivot {symbol}"],
        symbols=[f"pivot {symbol}"],
        explanation=[
            f"Pivots are the classic ones, from the previous {{period}}'s high H, low L and close C: "
            f"P = (H + L + C) / 3{formula}.",
            f"With H, L and C of the last finished {{period}}, the pivot point is P = (H + L + C) / "
            f"3{formula}.",
        ],
        opposite=opposite,
    )


DEFINITIONS = {
    "vwap": Definition(
        period_count=0,
        first_bar=lambda: 1,
        is_by_session=True,
        values=lambda data: _vwap_bands(data)[0],
        source="SessionVWAP(self.data)",
        helper_code=_VWAP,
        other_convention=Convention("SessionVWAP(self.data, resets=False)", "no_reset", _VWAP),
        names=["the session VWAP", "the VWAP", "the day's volume-weighted average price"],
        symbols=["VWAP", "vwap"],
        explanation=_VWAP_EXPLANATIONS,
    ),
    "vwap_bands": Definition(
        period_count=0,
        first_bar=lambda: 1,
        is_by_session=True,
        values=_vwap_bands,
        source="SessionVWAP(self.data, deviations={width:g})",
        helper_code=_VWAP,
        other_convention=Convention(
            "SessionVWAP(self.data, deviations={width:g}, resets=False)", "no_reset", _VWAP
        ),
        lines=band_lines(),
        names=[
            "the {line} VWAP band ({width:g} standard deviations)",
            "the {line} {width:g}-sigma VWAP band",
        ],
        symbols=["VWAPBands({width:g}).{line}"],
        explanation=[
            f"{explanation} Its bands use the volume-weighted population standard deviation of the session's "
            "typical prices about the current VWAP."
            for explanation in _VWAP_EXPLANATIONS
        ],
    ),
    "session": Definition(
        period_count=0,
        first_bar=lambda: 1,
        is_by_session=True,
        values=_session,
        source="Session(self.data)",
        helper_code=_SESSION,
        lines={
            "main": Line(".opening", "open"),
            "high": Line(".top", "high so far", opposite="low"),
            "low": Line(".bottom", "low so far", opposite="high"),
            "bars": Line(".bars", "bar count", is_directional=False),
        },
        names=["the session's {line}", "the current day's {line}"],
        symbols=["session {line}", "today's {line}"],
    ),
    "opening_range": Definition(
        counts_minutes=True,
        first_bar=lambda minutes: 1,
        is_by_session=True,
        values=_opening_range,
        source="OpeningRange(self.data, minutes={0})",
        helper_code=_OPENING_RANGE,
        lines={"main": Line(".top", "high", opposite="low"), "low": Line(".bottom", "low", opposite="main")},
        names=["the {line} of the {0}-minute opening range", "the {0}-minute opening-range {line}"],
        symbols=["OR({0} min).{line}", "ORB({0}m) {line}"],
        explanation=[
            "The opening range spans the highs and lows of the {bar}s that start within {0} minutes of 09:30 "
            "(one that starts exactly {0} minutes later is outside). While it forms, use its extremes so "
            "far.",
            "Each day's opening range (OR) grows with every {bar} of the first {0} minutes, the current one "
            "included, and then stays fixed until the close.",
            "OR high and low: the day's running high and low, frozen once the first {0} minutes of trading "
            "are over.",
        ],
    ),
    "pivot": _pivot("P", "pivot point", "", (1, 1, 1), "pivot"),
    "resistance_1": _pivot("R1", "first pivot resistance (R1)", ", and R1 = 2P - L", (2, -1, 2), "support_1"),
    "support_1": _pivot("S1", "first pivot support (S1)", ", and S1 = 2P - H", (-1, 2, 2), "resistance_1"),
    "resistance_2": _pivot(
        "R2", "second pivot resistance (R2)", ", and R2 = P + (H - L)", (4, -2, 1), "support_2"
    ),
    "support_2": _pivot(
        "S2", "second pivot support (S2)", ", and S2 = P - (H - L)", (-2, 4, 1), "resistance_2"
    ),
}
