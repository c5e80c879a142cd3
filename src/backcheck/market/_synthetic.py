"""A seeded market that no model can have memorised, with the habits of a real one."""

import hashlib
import math
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd
from pandas.tseries import holiday

from backcheck.errors import InputError
from backcheck.market._bars import COLUMNS, MAX_BARS, Bars
from backcheck.market._timeframe import Timeframe

_Floats: TypeAlias = npt.NDArray[np.float64]

_LAST_DAY = pd.Timestamp("2025-12-31")
_OPEN_MINUTE, _CLOSE_MINUTE = 9 * 60 + 30, 16 * 60
_STEPS_IN_A_BAR = 6
_TAIL_DEGREES = 5
# Each regime's daily drift in units of daily volatility, volatility multiple, and mean length in days.
_REGIMES = np.array([[0.16, 0.8, 70], [-0.14, 1.4, 40], [0.0, 0.9, 50], [-0.1, 2.2, 12]])
_REGIME_ODDS = [0.42, 0.2, 0.3, 0.08]


class _Holidays(holiday.AbstractHolidayCalendar):
    rules = [  # noqa: RUF012 - the base class defines this as a list.
        holiday.Holiday("New Year", month=1, day=1, observance=holiday.sunday_to_monday),
        holiday.USMartinLutherKingJr,
        holiday.USPresidentsDay,
        holiday.GoodFriday,
        holiday.USMemorialDay,
        holiday.Holiday("Independence Day", month=7, day=4, observance=holiday.nearest_workday),
        holiday.USLaborDay,
        holiday.USThanksgivingDay,
        holiday.Holiday("Christmas", month=12, day=25, observance=holiday.nearest_workday),
    ]


def synthetic_bars(
    symbol: str,
    timeframe: Timeframe,
    *,
    seed: int,
    start: pd.Timestamp | None = None,
    end: pd.Timestamp | None = None,
    decimals: int = 2,
) -> Bars:
    """Bars that depend on these arguments alone, from `start` up to, not including, `end`.

    Symbols that end in `-USD` trade round the clock; all others keep the US session and holidays.
    """
    if end is None:
        end = _LAST_DAY if start is None or start < _LAST_DAY else start + _default_span(timeframe)
    start = end - _default_span(timeframe) if start is None else start
    is_continuous = symbol.upper().endswith("-USD")
    days = _trading_days(start.normalize(), end, is_continuous)
    minutes = np.array([0])
    if timeframe.is_intraday:
        minutes = np.arange(*((0, 1440) if is_continuous else (_OPEN_MINUTE, _CLOSE_MINUTE)), timeframe.count)
    if len(days) * len(minutes) > MAX_BARS:
        raise InputError(f"That span holds more {timeframe} bars than the limit of {MAX_BARS:,}.")
    times = (days.to_numpy()[:, None] + minutes.astype("m8[m]")).ravel()
    key = hashlib.sha256(f"{seed}/{symbol.upper()}/{timeframe}".encode()).digest()
    # NumPy promises that RandomState's streams never change, and makes no such promise for Generator.
    random = np.random.RandomState(np.frombuffer(key, "<u4"))
    values = (
        _simulate(random, len(days), len(minutes), has_gaps=not is_continuous, decimals=decimals)
        if len(days)
        else None
    )
    frame = pd.DataFrame(values, pd.DatetimeIndex(times, name="datetime"), list(COLUMNS), dtype=float)
    if not timeframe.is_intraday and timeframe != Timeframe(1, "days"):
        frame = timeframe.summarise(frame)
    return Bars(symbol, timeframe, frame).between(start, end)


def _default_span(timeframe: Timeframe) -> pd.Timedelta:
    """About as much history as QuantCode-Bench gives each timeframe."""
    if not timeframe.is_intraday:
        return _LAST_DAY - pd.Timestamp("2020-01-01")
    return pd.Timedelta(days=730 if timeframe.count >= 60 else 84 if timeframe.count >= 5 else 12)


@lru_cache(maxsize=64)
def _trading_days(start: pd.Timestamp, end: pd.Timestamp, is_continuous: bool) -> pd.DatetimeIndex:
    days = pd.date_range(start, end, inclusive="left")
    if is_continuous or days.empty:
        return days
    return days[(days.day_of_week < 5) & ~days.isin(_Holidays().holidays(start, end))]


def _simulate(
    random: np.random.RandomState, days: int, per_day: int, *, has_gaps: bool, decimals: int
) -> _Floats:
    count = days * per_day
    usual_volatility = random.uniform(0.011, 0.02)
    drift, multiple = _regimes(random, days)
    daily = usual_volatility * multiple * np.exp(_slow_noise(random, days, memory=0.96, spread=0.28))
    activity = np.tile(_session_shape(per_day), days)
    if per_day > 1:
        activity *= np.exp(_slow_noise(random, count, memory=0.9, spread=0.25))
    volatility = np.repeat(daily, per_day) * activity * math.sqrt(0.75 / per_day)

    # One scale for all of a bar's steps gives its return Student's t tails.
    scale = volatility * np.sqrt((_TAIL_DEGREES - 2) / random.chisquare(_TAIL_DEGREES, count))
    steps = random.standard_normal((count, _STEPS_IN_A_BAR)) * scale[:, None] / math.sqrt(_STEPS_IN_A_BAR)
    steps += np.repeat(drift * daily, per_day)[:, None] / (per_day * _STEPS_IN_A_BAR)
    path = steps.cumsum(axis=1)
    gaps = random.standard_normal(count) * volatility * 0.03
    if has_gaps:
        gaps[::per_day] = random.standard_t(4, days) * daily * 0.33
    moves = np.clip(gaps + path[:, -1], -0.3, 0.3)

    close = math.log(random.uniform(40, 220)) + _tethered(moves, pull=0.002 / per_day)
    opening = close - path[:, -1]
    wicks = np.abs(random.standard_normal((2, count))) * scale * 0.25
    high = opening + np.maximum(path.max(axis=1), 0) + wicks[0]
    low = opening + np.minimum(path.min(axis=1), 0) - wicks[1]
    prices = np.maximum(np.exp([opening, high, low, close]).round(decimals), 0.01)

    surprise = np.abs(moves) / (usual_volatility / math.sqrt(per_day))
    interest = _slow_noise(random, count, memory=0.8, spread=0.2) + 0.15 * random.standard_normal(count)
    volume = random.uniform(2e6, 4e7) / per_day * activity * (0.6 + 0.5 * surprise) ** 0.8 * np.exp(interest)
    return np.column_stack([*prices, np.ceil(volume)])


def _regimes(random: np.random.RandomState, days: int) -> tuple[_Floats, _Floats]:
    kinds: list[int] = []
    while len(kinds) < days:
        kind = int(random.choice(len(_REGIMES), p=_REGIME_ODDS))
        kinds += [kind] * int(random.geometric(1 / _REGIMES[kind, 2]))
    return _REGIMES[kinds[:days], 0], _REGIMES[kinds[:days], 1]


def _slow_noise(random: np.random.RandomState, count: int, *, memory: float, spread: float) -> _Floats:
    """An AR(1) series whose standard deviation settles at `spread`."""
    return _tethered(random.standard_normal(count) * spread * math.sqrt(1 - memory**2), pull=1 - memory)


def _tethered(moves: _Floats, *, pull: float) -> _Floats:
    """The running sum of `moves`, drawn back towards zero, which keeps a share affordable."""
    level, levels = 0.0, []
    for move in moves.tolist():
        level = level * (1 - pull) + move
        levels.append(level)
    return np.array(levels)


def _session_shape(per_day: int) -> _Floats:
    """Busy at the open, quiet at midday, busier into the close; its mean square is 1."""
    elapsed = (np.arange(per_day) + 0.5) / per_day
    shape = 0.7 + 1.5 * np.exp(-elapsed / 0.1) + 0.6 * np.exp(-(1 - elapsed) / 0.08)
    return np.asarray(shape / math.sqrt((shape**2).mean()))
